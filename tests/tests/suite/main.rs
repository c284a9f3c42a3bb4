//! One suite for every device that is found. A test names the features that it needs, and is
//! ignored on a device that lacks one.
//!
//! `UR_TEST_PLATFORMS` lists parts of platform names, with commas between; each must be found.

/// Lists a module's tests. Each is a function of a [`Rig`], with the features that it needs.
macro_rules! tests {
    ($($test:ident $([$($feature:ident),*])?,)*) => {
        pub const TESTS: &[crate::Test] = &[$(crate::Test {
            name: concat!(module_path!(), "::", stringify!($test)),
            needs: &[$($(ur_runtime::Feature::$feature),*)?],
            run: $test,
        }),*];
    };
}

mod allocations;
mod buffers;
mod c_api;
mod devices;
mod features;
mod launches;
mod ordering;
mod profiling;
mod programs;
mod progress;
mod rig;
mod streams;
mod transfers;
mod usm;

use libtest_mimic::{Arguments, Completion, Trial};
use rig::{Outcome, Rig};
// Not through the feature of `ur-runtime`, which would switch it on for every crate under test.
use ur_offload as _;
use ur_runtime::sys::platform_info;
use ur_runtime::{Device, Feature};
use ur_tests::kernels::NO_KERNELS;

pub struct Test {
    name: &'static str,
    needs: &'static [Feature],
    run: fn(&Rig) -> Outcome,
}

const MODULES: &[&[Test]] = &[
    devices::TESTS,
    usm::TESTS,
    buffers::TESTS,
    transfers::TESTS,
    programs::TESTS,
    launches::TESTS,
    ordering::TESTS,
    progress::TESTS,
    profiling::TESTS,
    streams::TESTS,
    allocations::TESTS,
    c_api::TESTS,
    features::TESTS,
    features::gates::TESTS,
    features::kernels::TESTS,
    features::devices::TESTS,
];

fn expected_platforms_are_found(devices: &[Device]) -> Outcome {
    let names = devices.iter().map(|device| device.platform().info(platform_info::NAME));
    let names = names.collect::<Result<Vec<_>, _>>()?;
    anyhow::ensure!(!names.is_empty(), "no device was found");
    for wanted in std::env::var("UR_TEST_PLATFORMS").unwrap_or_default().split(',') {
        anyhow::ensure!(
            names.iter().any(|name| name.contains(wanted)),
            "{wanted:?} is not among {names:?}"
        );
    }
    Ok(())
}

/// What the names of a device's tests begin with.
fn label(device: &Device) -> String {
    let adapter = device.platform().adapter();
    let number = adapter.devices().position(|other| other == device).unwrap_or_default();
    format!("{}:{number}", adapter.name())
}

fn trial(name: String, run: impl FnOnce() -> Outcome + Send + 'static) -> Trial {
    Trial::ignorable_test(name, || match run() {
        Ok(()) => Ok(Completion::Completed),
        Err(error) if error.to_string().contains(NO_KERNELS) => {
            Ok(Completion::ignored_with(NO_KERNELS))
        }
        Err(error) => Err(format!("{error:?}").into()),
    })
}

fn main() -> anyhow::Result<std::process::ExitCode> {
    // Some tests occupy a device until they release it.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    std::sync::LazyLock::force(&features::ENVIRONMENT);
    let devices = ur_runtime::devices()?;
    let found = devices.clone();
    let mut trials = vec![trial("expected_platforms_are_found".into(), move || {
        expected_platforms_are_found(&found)
    })];
    for device in &devices {
        for test in MODULES.iter().copied().flatten() {
            let name = test.name.replacen("suite", &label(device), 1);
            let lacking = !test.needs.iter().all(|&feature| device.has(feature));
            let device = device.clone();
            trials.push(
                trial(name, move || (test.run)(&Rig::new(&device)?)).with_ignored_flag(lacking),
            );
        }
    }
    Ok(libtest_mimic::run(&arguments, trials).exit_code())
}
