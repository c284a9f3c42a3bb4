//! What is particular to the OpenCL backend, on real drivers and on `tests/drivers/opencl.c`.

mod doctor;
mod programs;
mod queues;
mod test_driver;
mod transfers;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ur_runtime::{Adapter, Context, Device, Program, Queue, QueueFlags, sys};
use ur_tests::isolation::isolated;

fn adapter() -> &'static Adapter {
    ur_runtime::adapters().iter().find(|adapter| adapter.name() == "opencl").unwrap()
}

/// The devices of the real drivers.
fn devices() -> Vec<Device> {
    let devices: Vec<_> = adapter().devices().cloned().collect();
    assert!(!devices.is_empty(), "there is no OpenCL device: run `cargo xtask test`");
    devices
}

fn device_of(platform: &str) -> Option<Device> {
    let name = |device: &Device| device.platform().info(sys::platform_info::NAME).unwrap();
    devices().into_iter().find(|device| name(device) == platform)
}

fn queue_on(device: &Device, flags: QueueFlags) -> Queue {
    Queue::new(&Context::new(std::slice::from_ref(device)).unwrap(), device, flags).unwrap()
}

fn program(context: &Context, code: &str) -> Program {
    let text = format!("//!opencl-c\n{code}");
    let texts: Vec<_> = context.devices().iter().map(|device| (device, text.as_bytes())).collect();
    Program::from_binaries(context, &texts, Default::default()).unwrap()
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

/// Leaves the loader only the `.icd` files in `folder`.
fn only_drivers_in(command: &mut Command, folder: &Path) {
    command.env("OCL_ICD_VENDORS", folder).env_remove("OCL_ICD_FILENAMES");
}

/// Builds a shared library in `folder`.
fn compile(folder: &Path, name: &str, source: &str, flags: &[&str]) -> PathBuf {
    fs::write(folder.join("source.c"), source).unwrap();
    let mut cc = Command::new("cc");
    cc.current_dir(folder).args(["-shared", "-fPIC", "-Wl,-Bsymbolic", "source.c", "-o", name]);
    assert!(cc.args(flags).status().unwrap().success());
    folder.join(name)
}

/// Makes the test driver the only one.
fn with_test_driver(command: &mut Command, folder: &Path) {
    let library = compile(folder, "libtest.so", include_str!("../../drivers/opencl.c"), &[]);
    fs::write(folder.join("test.icd"), format!("{}\n", library.display())).unwrap();
    only_drivers_in(command.env("ICD_CALLS", folder.join("calls")), folder);
}

/// Makes the CPU drivers copy and fill as a GPU's must.
fn without_host_transfers(command: &mut Command, folder: &Path) {
    let rule = "format = 1\n[[rule]]\ndeny = 'host_transfers'\nreason = 'to test the others'";
    fs::write(folder.join("rules.toml"), rule).unwrap();
    command.env("UR_CAPABILITIES", folder.join("rules.toml"));
}
