//! `cargo xtask`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use clap::Parser;
use xtask::api::Api;
use xtask::{cargo, dist, generate, root, wheels};

/// Generates, packages and tests the project.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Write the Rust types, entry points, export maps, headers and reference from api/.
    Gen {
        /// Write nothing, and fail if anything is out of date.
        #[arg(long)]
        check: bool,
    },
    /// Write `ur` and each oneAPI release's headers and libraries to target/dist.
    Dist(dist::Options),
    /// Link an adapter library from the static library of an outside backend.
    Link(dist::LinkOptions),
    /// Install the pinned wheels, run `dist`, then run all tests.
    Test {
        /// Build the libraries under test without optimisation.
        #[arg(long)]
        debug: bool,
        /// Also run the tests that need packages from Debian and conda-forge, or fail without them.
        #[arg(long)]
        all_drivers: bool,
        /// More arguments for `cargo test --workspace`.
        #[arg(last = true)]
        args: Vec<OsString>,
    },
    /// Install the pinned wheels, then run a command in the environment that tests get.
    Env {
        program: OsString,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
}

fn main() -> Result<()> {
    let task = Task::parse();
    let api = Api::load(&root().join("api"))?;
    match task {
        Task::Gen { check } => generate::run(&api, root(), check),
        Task::Dist(options) => dist::run(&api, &options),
        Task::Link(options) => {
            dist::link_adapter(&api, &options).map(|path| println!("{}", path.display()))
        }
        Task::Test { debug, all_drivers, args } => {
            wheels::install(&api)?;
            dist::run(&api, &dist::Options { debug, ..Default::default() })?;
            let mut tests = Command::new(cargo());
            tests.current_dir(root()).args(["test", "--workspace"]);
            tests.args(all_drivers.then_some("--features=ur-tests/all-drivers"));
            exec(&api, tests.args(args))
        }
        Task::Env { program, args } => {
            wheels::install(&api)?;
            exec(&api, Command::new(program).args(args))
        }
    }
}

/// Becomes `command`, in the test environment.
fn exec(api: &Api, command: &mut Command) -> Result<()> {
    let error = command.envs(wheels::test_environment(api)?).exec();
    Err(error).with_context(|| format!("cannot run {}", command.get_program().display()))
}
