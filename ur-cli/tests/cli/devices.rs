use std::fs::File;
use std::os::unix::process::ExitStatusExt;

use ur_runtime::sys::DeviceInfo;

use crate::{assert_says, printed, row, ur, ur_on_cpu};

#[test]
fn a_label_selects_its_device() {
    let table = printed(ur("devices").env("ONEAPI_DEVICE_SELECTOR", "native_cpu:0"), 0);
    assert_eq!(table.lines().count(), 2, "{table}");
    assert_eq!(row(&table, "native_cpu:0")[0], "cpu");
}

#[test]
fn verbose_prints_every_query() {
    let text = printed(&mut ur_on_cpu("devices --verbose"), 0);
    assert_eq!(
        text.lines().filter(|line| line.starts_with("  ")).count(),
        DeviceInfo::VALUES.len()
    );
    assert_eq!(row(&text, "ADDRESS_BITS"), ["64"]);
    assert_eq!(row(&text, "GPU_EU_COUNT"), ["(unsupported)"]);
    assert!(!text.contains("(malformed") && !text.contains("(failed"), "{text}");
}

#[test]
fn no_device_and_a_bad_selector_differ() {
    assert_eq!(printed(ur("devices").env("ONEAPI_DEVICE_SELECTOR", "native_cpu:gpu"), 1), "");
    let error = printed(ur("devices").env("ONEAPI_DEVICE_SELECTOR", "cdua:*"), 2);
    assert_says(&error, &["ONEAPI_DEVICE_SELECTOR", "`cuda`"]);
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_an_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = ur_on_cpu("devices --verbose").stdout(writer).output().unwrap();
    // A child that another test is starting may hold the reader for a moment longer.
    assert!(output.status.signal() == Some(libc::SIGPIPE) || output.status.success());
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");

    let error = printed(ur_on_cpu("devices").stdout(File::create("/dev/full").unwrap()), 2);
    assert_says(&error, &["No space left"]);
}
