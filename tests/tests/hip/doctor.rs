//! Missing, broken and unsuitable runtimes: what is still listed, and the cause that `ur doctor` gets.
//!
//! The tests that need `--all-drivers` would find a ROCm that is on the system's search path.

use std::fs;

use ur_runtime::diagnosis::Cause;
use ur_runtime::{QueueFlags, ResultCode, Usm, UsmKind};

use crate::*;

#[track_caller]
pub fn assert_found(cause: Cause, parts: &[&str]) {
    let findings = adapter().diagnose();
    let fitting = findings.iter().filter(|finding| finding.cause == cause);
    assert_says(&fitting.map(ToString::to_string).collect::<String>(), parts);
}

#[track_caller]
fn assert_refused(cause: Cause, parts: &[&str]) {
    assert_says(adapter().platforms().unwrap_err().message(), parts);
    assert_found(cause, parts);
    assert!(!ur_runtime::devices().unwrap().is_empty(), "the other backends work");
}

#[test]
fn a_working_runtime_has_no_findings() {
    isolated(with_test_library, |_| {
        assert_eq!((devices().len(), adapter().diagnose()), (2, vec![]))
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn no_runtime() {
    isolated(
        |command, folder| install(command, folder, &[]),
        |_| assert_refused(Cause::LibraryMissing, &["libamdhip64.so.6", "ROCM_PATH"]),
    );
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn rocm_6_is_found_through_rocm_path() {
    isolated(
        |command, folder| {
            fs::create_dir(folder.join("lib")).unwrap();
            install(command, folder, &["lib/libamdhip64.so.6", "lib/libhiprtc.so.6"]);
            command.env("UR_TEST_HIP_VERSION", "60032831");
        },
        |_| {
            assert_eq!(devices()[0].capabilities().facts().platform_version, "HIP 6.0.32831");
            assert_eq!(adapter().diagnose(), []);
        },
    );
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_damaged_runtime() {
    isolated(
        |command, folder| {
            fs::write(folder.join("libamdhip64.so.6"), "not a library").unwrap();
            install(command, folder, &[]);
        },
        |_| assert_refused(Cause::LibraryBroken, &["libamdhip64.so.6"]),
    );
}

#[test]
fn rocm_5_is_refused_before_any_other_call() {
    isolated(with("UR_TEST_HIP_VERSION", "50731921"), |_| {
        assert_refused(Cause::DriverTooOld, &["5.7.31921", "ROCm 6 or 7"]);
        assert_eq!(calls(c"hip"), 1);
    });
}

#[test]
fn an_unknown_major_version_is_refused() {
    isolated(with("UR_TEST_HIP_VERSION", "80000001"), |_| {
        assert_refused(Cause::DriverFailed, &["8.0.1", "ROCm 6 or 7"]);
    });
}

#[test]
fn a_runtime_that_fails_to_start() {
    isolated(with("UR_SIMULATOR_FAIL", "hipInit=101"), |_| {
        assert_refused(Cause::DriverFailed, &["hipInit failed with hipErrorInvalidDevice"]);
    });
}

#[test]
fn no_device_is_no_error() {
    isolated(with("UR_TEST_HIP_DEVICES", ""), |_| {
        assert_eq!(adapter().platforms().unwrap().len(), 0)
    });
}

#[test]
fn devices_hidden_by_a_variable() {
    isolated(with("HIP_VISIBLE_DEVICES", "7"), |_| {
        assert_eq!(devices().len(), 0);
        assert_found(Cause::HiddenByVariable, &["HIP_VISIBLE_DEVICES is \"7\""]);
    });
}

#[test]
fn a_mistyped_switch() {
    isolated(with("UR_HIP_GRAPHS", "maybe"), |_| {
        assert_refused(Cause::HiddenByVariable, &["UR_HIP_GRAPHS is \"maybe\"", "0 or 1"]);
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn without_hiprtc_only_what_needs_a_compiler_fails() {
    isolated(
        |command, folder| install(command, folder, &["libamdhip64.so.7"]),
        |_| {
            assert_found(Cause::LibraryMissing, &["libhiprtc.so.7"]);
            let queue = queue_on(&devices()[0], QueueFlags::empty());
            let data =
                Usm::<u32>::new(queue.context(), queue.device(), UsmKind::Device, 3).unwrap();
            queue.fill(data.all(), 0x8765_4321, &[]).unwrap();
            assert_eq!(queue.read(data.all()).unwrap(), [0x8765_4321; 3]);
            let error = build(queue.context(), KERNELS.as_bytes(), "").unwrap_err();
            assert_says(error.message(), &["libhiprtc.so.7"]);
            assert_ne!(error.code(), ResultCode::ERROR_UNKNOWN);
        },
    );
}
