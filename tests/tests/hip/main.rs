//! What is particular to the HIP backend, on `tests/drivers/hip` and on ROCm's real libraries. These
//! tests also stand in for a GPU under `ur-stream`.

mod binaries;
mod devices;
mod doctor;
mod faults;
mod gathering;
mod rocm;
mod transfers;

use std::ffi::{CStr, c_char};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, slice};

use libloading::os::unix::Library;
use ur_runtime::{Adapter, Context, Device, Program, Queue, QueueFlags};
use ur_tests::isolation::{driver_library, isolated, succeed, suite};

const KERNELS: &str = concat!(
    "//!hip\n",
    include_str!("../../kernels/dialect.h"),
    include_str!("../../kernels/main.c"),
    include_str!("../../kernels/variable.c"),
);

fn adapter() -> &'static Adapter {
    ur_runtime::adapters().iter().find(|adapter| adapter.name() == "hip").unwrap()
}

fn devices() -> Vec<Device> {
    adapter().platforms().unwrap();
    adapter().devices().cloned().collect()
}

fn queue_on(device: &Device, flags: QueueFlags) -> Queue {
    Queue::new(&Context::new(slice::from_ref(device)).unwrap(), device, flags).unwrap()
}

fn build(context: &Context, binary: &[u8], options: &str) -> ur_runtime::Result<Program> {
    let binaries: Vec<_> = context.devices().iter().map(|device| (device, binary)).collect();
    let program = Program::from_binaries(context, &binaries, Default::default())?;
    program.build(options).map(|()| program)
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

fn test_library() -> PathBuf {
    driver_library("hip_test_driver")
}

/// Puts the test library in `folder` under some names, and has the command look there first.
fn install(command: &mut Command, folder: &Path, names: &[&str]) {
    names.iter().for_each(|name| symlink(test_library(), folder.join(name)).unwrap());
    let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let path = [folder.into()].into_iter().chain(env::split_paths(&inherited));
    command.env("LD_LIBRARY_PATH", env::join_paths(path).unwrap()).env("ROCM_PATH", folder);
}

/// Makes the test library ROCm 7, with two devices.
fn with_test_library(command: &mut Command, folder: &Path) {
    install(command, folder, &["libamdhip64.so.7", "libhiprtc.so.7"]);
}

/// The same, with a variable set.
fn with(variable: &str, value: &str) -> impl FnOnce(&mut Command, &Path) {
    move |command, folder| with_test_library(command.env(variable, value), folder)
}

fn with_graphs(command: &mut Command, folder: &Path) {
    with_test_library(command.env("UR_HIP_GRAPHS", "1"), folder);
}

/// A function of the test library.
///
/// # Safety
/// `F` is its type.
unsafe fn function<F: Copy>(name: &str) -> F {
    // SAFETY: the library has no initialisers.
    static LIBRARY: LazyLock<Library> =
        LazyLock::new(|| unsafe { Library::new(test_library()) }.unwrap());
    // SAFETY: the caller vouches for the type, and the library stays loaded.
    *unsafe { LIBRARY.get(name) }.unwrap()
}

/// How often the functions whose names begin so have been called.
fn calls(prefix: &CStr) -> u64 {
    // SAFETY: that is the function's type, and the string is terminated.
    unsafe {
        function::<unsafe extern "C" fn(*const c_char) -> u64>("simulator_calls")(prefix.as_ptr())
    }
}

#[test]
fn the_suite_passes_with_and_without_coalescing() {
    // One after the other, since the suite times kernels that share the CPU.
    for coalesce in ["1", "0"] {
        let (mut command, folder) = (suite(), tempfile::tempdir().unwrap());
        command.env("ONEAPI_DEVICE_SELECTOR", "hip:*").env("UR_TEST_PLATFORMS", "AMD HIP");
        with_graphs(command.env("UR_COALESCE", coalesce), folder.path());
        assert_says(&succeed(&mut command), &["hip:0::streams::", "hip:1::streams::"]);
    }
}

/// `cargo xtask dist` builds the backend so, for its adapter library.
#[test]
fn the_feature_brings_in_no_other_backend() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["tree", "--package=ur-runtime", "--no-default-features", "--features=hip"]);
    let tree = succeed(cargo.args(["--edges=normal,build", "--prefix=none"]));
    let crates: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(crates.contains(&"ur-hip") && crates.contains(&"hip-sys"), "{tree}");
    for other in ["cuda", "opencl", "level-zero", "offload", "ur-cpu", "simulator"] {
        assert!(!crates.iter().any(|name| name.contains(other)), "{other} is in {tree}");
    }
}
