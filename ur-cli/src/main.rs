//! The `ur` command: lists, explains and checks devices.

mod bench;
mod caps;
mod check;
mod devices;
mod doctor;
mod images;
mod table;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

/// Lists, explains and checks the devices of the Unified Runtime.
#[derive(Parser)]
#[command(name = "ur", version)]
#[command(after_help = "Exit status: 0 for yes, 1 for no, 2 for an error.")]
enum Command {
    /// List the devices
    Devices {
        /// Print the answer to every info query
        #[arg(short, long)]
        verbose: bool,
    },
    /// Run a kernel and copies on each device, and verify the results
    Check,
    /// Show which features each device has, and why
    Caps(Box<caps::Options>),
    /// Say why a backend has no device, and what to do
    Doctor,
    /// Time launches, allocations and copies, beside other implementations
    Bench(bench::Options),
}

fn main() -> ExitCode {
    // SAFETY: no other thread runs yet, and the default action needs no handler. With it a closed
    // pipe ends the command quietly, where Rust's own setting would make printing fail.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };

    let out = &mut io::stdout();
    let answer = match Command::parse() {
        Command::Devices { verbose } => devices::run(out, verbose),
        Command::Check => check::run(out),
        Command::Caps(options) => caps::run(out, &options),
        Command::Bench(options) => bench::run(out, &options),
        Command::Doctor => doctor::run(out),
    };
    match answer {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            let _ = writeln!(io::stderr(), "ur: {error:#}");
            ExitCode::from(2)
        }
    }
}
