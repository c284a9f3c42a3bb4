//! How a test watches and steers a driver: through C functions that every test driver exports.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::violation;

/// `FUNCTION=CODE`, with the code in decimal: every call of that function fails.
pub const FAIL_VARIABLE: &str = "UR_SIMULATOR_FAIL";

pub(crate) static LIVE_OBJECTS: AtomicUsize = AtomicUsize::new(0);
static CALLS: Mutex<Calls> = Mutex::new(Calls { counts: BTreeMap::new(), fault: None });

struct Calls {
    counts: BTreeMap<&'static str, u64>,
    fault: Option<Fault>,
}

struct Fault {
    prefix: String,
    spared: u64,
    code: u32,
}

/// Counts a call of a driver's function, and gives the code that it must fail with, if any.
pub fn enter(function: &'static str) -> Option<u32> {
    static ALWAYS: LazyLock<Option<(String, u32)>> = LazyLock::new(|| {
        let text = std::env::var(FAIL_VARIABLE).ok()?;
        let parsed = text.split_once('=').and_then(|(name, code)| Some((name, code.parse().ok()?)));
        let (name, code) = parsed.unwrap_or_else(|| violation!("{FAIL_VARIABLE} is {text:?}"));
        Some((name.into(), code))
    });
    let mut calls = CALLS.lock();
    *calls.counts.entry(function).or_default() += 1;
    if let Some((_, code)) = ALWAYS.as_ref().filter(|(name, _)| name == function) {
        return Some(*code);
    }
    let fault = calls.fault.as_mut().filter(|fault| function.starts_with(&fault.prefix))?;
    match fault.spared.checked_sub(1) {
        Some(left) => {
            fault.spared = left;
            None
        }
        None => calls.fault.take().map(|fault| fault.code),
    }
}

/// Lets `spared` calls of functions whose names begin with `prefix` pass, and fails the next.
///
/// # Safety
/// `prefix` is a terminated string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simulator_fail(prefix: *const c_char, spared: u64, code: u32) {
    // SAFETY: the caller vouches for the string.
    let prefix = unsafe { CStr::from_ptr(prefix) }.to_string_lossy().into();
    CALLS.lock().fault = Some(Fault { prefix, spared, code });
}

/// Withdraws the failure that [`simulator_fail`] planned, and tells whether it was still to come.
#[unsafe(no_mangle)]
pub extern "C" fn simulator_recover() -> bool {
    CALLS.lock().fault.take().is_some()
}

/// How often the functions whose names begin with `prefix` have been called.
///
/// # Safety
/// `prefix` is a terminated string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn simulator_calls(prefix: *const c_char) -> u64 {
    // SAFETY: the caller vouches for the string.
    let prefix = unsafe { CStr::from_ptr(prefix) }.to_string_lossy();
    let calls = CALLS.lock();
    calls.counts.iter().filter(|(name, _)| name.starts_with(&*prefix)).map(|(_, count)| count).sum()
}

/// How many handles and blocks of memory the caller has not given back.
#[unsafe(no_mangle)]
pub extern "C" fn simulator_live_objects() -> usize {
    LIVE_OBJECTS.load(Relaxed)
}
