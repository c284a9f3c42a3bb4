//! The loaders and drivers that a test's process can get, and the test driver's controls.

use std::ffi::{CString, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;

use ur_tests::isolation::{driver_library, isolated_as};

/// Where conda-forge's `level-zero` is installed.
const CURRENT_LOADER: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../target/drivers/level-zero/lib");

#[derive(Clone, Copy, PartialEq)]
pub enum Loader {
    Debian,
    Current,
}

#[derive(Clone, Copy)]
pub struct Setup {
    pub loader: Loader,
    /// Intel's driver, and not the test driver.
    pub intel: bool,
    pub variables: &'static [(&'static str, &'static str)],
}

impl Setup {
    pub const NEW: Self = Self::with(&[]);
    pub const OLD: Self = Self::with(&[("UR_TEST_ZE_VERSION", "3")]);
    pub const STRANGERS: Self = Self::with(&[("UR_TEST_ZE_PEERS", "0")]);
    pub const BOTH: &[Self] = &[Self::NEW, Self::OLD];

    pub const fn with(variables: &'static [(&'static str, &'static str)]) -> Self {
        Self { loader: Loader::Current, intel: false, variables }
    }

    pub fn apply(self, command: &mut Command) {
        command.env("ZE_ENABLE_VALIDATION_LAYER", "1").env("ZE_ENABLE_PARAMETER_VALIDATION", "1");
        if self.loader == Loader::Current {
            assert!(Path::new(CURRENT_LOADER).exists(), "level-zero is not in {CURRENT_LOADER}");
            command
                .env("LD_LIBRARY_PATH", CURRENT_LOADER)
                .env("ZEL_ENABLE_BASIC_LEAK_CHECKER", "1");
        }
        if !self.intel {
            command.env("ZE_ENABLE_ALT_DRIVERS", test_driver());
        }
        command.envs(self.variables.iter().copied());
    }

    /// Reads the leak checker's report.
    pub fn check(self, printed: &str) {
        let reported = printed.contains("Check balance of create/destroy calls");
        assert!(
            reported == (self.loader == Loader::Current) && !printed.contains("LEAK"),
            "{printed}"
        );
    }
}

pub fn test_driver() -> PathBuf {
    driver_library("ze_test_driver")
}

/// Runs the body of a test in a process of each setup, which must then have leaked nothing.
pub fn under(setups: &[Setup], body: impl Fn() -> anyhow::Result<()>) {
    let name = std::any::type_name_of_val(&body);
    for setup in setups {
        match isolated_as(name, |command, _| setup.apply(command), |_| body().unwrap()) {
            Some(printed) => setup.check(&printed),
            None => return,
        }
    }
}

/// # Safety
/// `F` is the type of the test driver's function.
unsafe fn control<F: Copy>(name: &str) -> F {
    let library = ur_runtime::diagnosis::load_library(&[test_driver().to_str().unwrap()], "");
    // SAFETY: the caller vouches for the type.
    *unsafe { library.unwrap().get(name) }.unwrap()
}

/// How often the driver's functions whose names begin with `prefix` have been called.
pub fn calls(prefix: &str) -> u64 {
    let prefix = CString::new(prefix).unwrap();
    // SAFETY: that is the function's type.
    unsafe { control::<extern "C" fn(*const c_char) -> u64>("simulator_calls")(prefix.as_ptr()) }
}

/// Lets `spared` such calls pass, and fails the next.
pub fn fail(prefix: &str, spared: u64, code: u32) {
    let prefix = CString::new(prefix).unwrap();
    // SAFETY: that is the function's type.
    let fail = unsafe { control::<extern "C" fn(*const c_char, u64, u32)>("simulator_fail") };
    fail(prefix.as_ptr(), spared, code);
}

/// Withdraws the planned failure, and tells whether it was still to come.
pub fn recover() -> bool {
    // SAFETY: that is the function's type.
    unsafe { control::<extern "C" fn() -> bool>("simulator_recover")() }
}

pub fn live_objects() -> usize {
    // SAFETY: that is the function's type.
    unsafe { control::<extern "C" fn() -> usize>("simulator_live_objects")() }
}

/// The loader's functions, for a test that goes behind the backend's back.
pub fn api() -> level_zero_sys::Api {
    let library = ur_runtime::diagnosis::load_library(&["libze_loader.so.1"], "").unwrap();
    // SAFETY: that name belongs to the Level Zero loader.
    unsafe { level_zero_sys::Api::load(library) }.unwrap()
}
