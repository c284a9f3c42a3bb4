//! Runs tests in processes of their own, since drivers and rules are read once in each.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const FOLDER: &str = "UR_TEST_ISOLATED_FOLDER";

/// Runs `body`, a closure written in a test, in a new process. `prepare` gets that process's command
/// and an empty folder, which `body` gets too. Gives what the process printed, or `None` within it.
pub fn isolated(
    prepare: impl FnOnce(&mut Command, &Path),
    body: impl FnOnce(&Path),
) -> Option<String> {
    isolated_as(std::any::type_name_of_val(&body), prepare, body)
}

/// The same, for a `body` that wraps the closure whose type has the name `closure`.
pub fn isolated_as(
    closure: &str,
    prepare: impl FnOnce(&mut Command, &Path),
    body: impl FnOnce(&Path),
) -> Option<String> {
    if let Some(folder) = env::var_os(FOLDER) {
        body(Path::new(&folder));
        return None;
    }
    let test = closure.split_once("::").unwrap().1.trim_end_matches("::{{closure}}");
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", test, "--include-ignored"]).env(FOLDER, folder.path());
    prepare(&mut command, folder.path());
    let printed = succeed(&mut command);
    assert!(printed.contains(" 1 passed"), "{printed}");
    Some(printed)
}

/// Runs a command that must succeed, and gives all that it printed.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}: {}\n{printed}", output.status);
    printed
}

/// A command that runs the common suite. Under `cargo xtask test` that is built already.
pub fn suite() -> Command {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["test", "--workspace", "--test=suite", "--no-run", "--message-format=json"]);
        cargo.args(cfg!(feature = "all-drivers").then_some("--features=ur-tests/all-drivers"));
        let printed = succeed(&mut cargo);
        let mut messages = printed.lines().flat_map(serde_json::from_str::<serde_json::Value>);
        let suite = messages.find(|message| message["target"]["name"] == "suite").unwrap();
        suite["executable"].as_str().unwrap().into()
    });
    Command::new(&*PATH)
}

/// The shared library of a test driver that the tests depend on.
pub fn driver_library(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(format!("lib{name}.so"))
}
