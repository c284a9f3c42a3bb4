//! Missing and broken drivers: what is still listed, and the cause that `ur doctor` is given.

use std::fs;
use std::path::Path;
use std::process::Command;

use ur_runtime::diagnosis::Cause;
use ur_tests::isolation::{isolated, succeed};

use crate::setup::{Loader, Setup, under};
use crate::{adapter, assert_says};

#[track_caller]
fn assert_found(cause: Cause, parts: &[&str]) {
    let findings = adapter().diagnose();
    let fitting = findings.iter().filter(|finding| finding.cause == cause);
    assert_says(fitting.map(ToString::to_string).collect::<String>(), parts);
    assert_eq!(adapter().devices().count(), 0);
    assert!(!ur_runtime::devices().unwrap().is_empty(), "the other backends work");
}

fn compile(folder: &Path, name: &str, source: &str, flags: &[&str]) {
    fs::write(folder.join("source.c"), source).unwrap();
    succeed(
        Command::new("cc")
            .current_dir(folder)
            .args(["-shared", "-fPIC", "source.c", "-o", name])
            .args(flags),
    );
}

#[test]
fn a_loader_that_does_not_load() {
    isolated(
        |command, folder| {
            fs::write(folder.join("libze_loader.so.1"), "not a library").unwrap();
            command.env("LD_LIBRARY_PATH", folder);
        },
        |_| {
            assert_says(adapter().platforms().unwrap_err(), &["libze_loader.so.1"]);
            assert_found(Cause::LibraryBroken, &["libze_loader.so.1"]);
        },
    );
}

#[test]
fn a_loader_that_lacks_a_function() {
    isolated(
        |command, folder| {
            compile(folder, "libze_loader.so.1", "int zeInit(int flags) { return 0; }", &[]);
            command.env("LD_LIBRARY_PATH", folder);
        },
        |_| assert_found(Cause::DriverTooOld, &["has no zeDriverGet", "update"]),
    );
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn drivers_that_the_loader_cannot_load() {
    isolated(
        |command, folder| {
            compile(folder, "libneeded.so", "int needed;", &[]);
            let source = "extern int needed; int get(void) { return needed; }";
            compile(folder, "libneedy.so", source, &["-L.", "-lneeded"]);
            fs::remove_file(folder.join("libneeded.so")).unwrap();
            let drivers = format!("{0}/libneedy.so,{0}/libgone.so", folder.display());
            command.env("ZE_ENABLE_ALT_DRIVERS", drivers);
        },
        |_| {
            assert_eq!(adapter().platforms().unwrap().len(), 0);
            assert_found(Cause::DependencyMissing, &["libneedy.so needs libneeded.so"]);
            assert_found(Cause::LibraryMissing, &["libgone.so", "unset ZE_ENABLE_ALT_DRIVERS"]);
        },
    );
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_driver_that_is_too_old() {
    under(&[Setup::with(&[("UR_TEST_ZE_VERSION", "1")])], || {
        assert_found(Cause::DriverTooOld, &["has Level Zero 1.1, not 1.2"]);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_mask_that_leaves_no_device() {
    const MASKED: Setup = Setup::with(&[("UR_TEST_ZE_DEVICES", "0"), ("ZE_AFFINITY_MASK", "7")]);
    under(&[MASKED, Setup { loader: Loader::Debian, ..MASKED }], || {
        assert_eq!(adapter().platforms()?.len(), 0);
        assert_found(Cause::HiddenByVariable, &["ZE_AFFINITY_MASK is \"7\""]);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_driver_that_fails_gives_its_error() {
    under(&[Setup::with(&[("UR_SIMULATOR_FAIL", "zeDriverGetApiVersion=1879048193")])], || {
        let parts = ["zeDriverGetApiVersion", "ZE_RESULT_ERROR_DEVICE_LOST"];
        assert_says(adapter().platforms().unwrap_err(), &parts);
        Ok(())
    });
}
