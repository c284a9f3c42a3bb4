//! Missing and broken drivers: what is still listed, and the cause that `ur doctor` is given.

use std::fs;

use ur_runtime::diagnosis::Cause;

use crate::{adapter, assert_says, compile, isolated, only_drivers_in, with_test_driver};

#[track_caller]
fn assert_found(cause: Cause, parts: &[&str]) {
    let findings = adapter().diagnose();
    let fitting = findings.iter().filter(|finding| finding.cause == cause);
    assert_says(&fitting.map(|finding| &*finding.detail).collect::<String>(), parts);
}

#[test]
fn broken_platforms_and_devices_hide_no_others() {
    isolated(with_test_driver, |_| {
        assert_eq!((adapter().platforms().unwrap().len(), adapter().devices().count()), (2, 7));
        assert_found(
            Cause::DriverFailed,
            &["broken: clGetDeviceIDs failed with CL_OUT_OF_RESOURCES"],
        );
        assert_found(Cause::DriverFailed, &["old: device 2: query 0x105b: clGetDeviceInfo failed"]);
        assert_found(Cause::DriverTooOld, &["ancient", "OpenCL 1.1"]);
    });
}

#[test]
fn a_loader_without_drivers_has_no_platforms() {
    isolated(only_drivers_in, |_| {
        assert_eq!(adapter().platforms().unwrap().len(), 0);
        assert_found(Cause::HiddenByVariable, &["OCL_ICD_VENDORS", "holds no .icd file"]);
    });
}

#[test]
fn icd_files_whose_drivers_do_not_load() {
    isolated(
        |command, folder| {
            let needed = compile(folder, "libneeded.so", "int needed;", &[]);
            let source = "extern int needed; int get(void) { return needed; }";
            let needy = compile(folder, "libneedy.so", source, &["-L.", "-lneeded"]);
            fs::remove_file(needed).unwrap();
            fs::write(folder.join("needy.icd"), needy.to_str().unwrap()).unwrap();
            fs::write(folder.join("stale.icd"), "/opt/gone/libgone.so\n").unwrap();
            fs::write(folder.join("crlf.icd"), "libm.so.6\r\n").unwrap();
            only_drivers_in(command, folder);
            command.env("OCL_ICD_FILENAMES", "libabsent.so");
        },
        |_| {
            assert_eq!(adapter().platforms().unwrap().len(), 0);
            assert_found(Cause::IcdPointsNowhere, &["stale.icd names \"/opt/gone/libgone.so\""]);
            assert_found(Cause::IcdPointsNowhere, &["crlf.icd names \"libm.so.6\\r\""]);
            assert_found(Cause::IcdPointsNowhere, &["OCL_ICD_FILENAMES names \"libabsent.so\""]);
            assert_found(Cause::DependencyMissing, &["libneedy.so needs libneeded.so"]);
        },
    );
}

#[test]
fn a_loader_that_does_not_load_is_an_error_with_the_reason() {
    isolated(
        |command, folder| {
            fs::write(folder.join("libOpenCL.so.1"), "not a library").unwrap();
            command.env("LD_LIBRARY_PATH", folder);
        },
        |_| {
            assert_says(adapter().platforms().unwrap_err().message(), &["libOpenCL.so.1"]);
            assert_found(Cause::LibraryBroken, &["libOpenCL.so.1"]);
            assert!(!ur_runtime::devices().unwrap().is_empty(), "the other backends work");
        },
    );
}
