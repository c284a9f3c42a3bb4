//! The `ur` command, run as a user runs it.
#![cfg(all(feature = "cpu", feature = "cuda", feature = "level-zero", feature = "opencl"))]

mod bench;
mod caps;
mod devices;
mod doctor;
mod feature_table;

use std::process::Command;

/// `ur` with these arguments, and none of the settings of whoever runs the tests.
fn ur(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ur"));
    command.env_clear().args(arguments.split_whitespace());
    command
}

/// [`ur`] with only the built-in device visible, which every machine has.
fn ur_on_cpu(arguments: &str) -> Command {
    let mut command = ur(arguments);
    command.env("ONEAPI_DEVICE_SELECTOR", "native_cpu:*");
    command
}

/// Checks the exit status, and gives what was printed: the output, or for status 2 the error.
#[track_caller]
fn printed(command: &mut Command, status: i32) -> String {
    let output = command.output().unwrap();
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{out}\n{error}");
    if status == 2 { error } else { out }
}

#[track_caller]
fn json(command: &mut Command, status: i32) -> serde_json::Value {
    serde_json::from_str(&printed(command, status)).unwrap()
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// The words after `name` on the line that it begins.
#[track_caller]
fn row<'a>(table: &'a str, name: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let row = rows.find(|words| words.first() == Some(&name));
    row.unwrap_or_else(|| panic!("no row {name} in:\n{table}"))[1..].to_vec()
}
