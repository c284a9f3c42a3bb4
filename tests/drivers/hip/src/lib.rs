//! A HIP runtime and hipRTC for tests, on [`ur_simulator`]. Tests link to it under the names
//! `libamdhip64.so.N` and `libhiprtc.so.N`. It is never shipped.
//!
//! | Variable | Default | Meaning |
//! | --- | --- | --- |
//! | `UR_TEST_HIP_DEVICES` | `gfx90a:sramecc+:xnack-,gfx1100` | Each device's architecture |
//! | `UR_TEST_HIP_VERSION` | 70051831 | What `hipRuntimeGetVersion` gives |
//!
//! It gives the errors that ROCm gives. It is stricter in one way: nothing waits for the device
//! unless that is its purpose or it touches pageable memory, so `hipFree` does not.

#![allow(non_snake_case, non_upper_case_globals)]

/// Exports functions that have the bindings' types, count their calls and fail on demand. A body
/// ends early with an error by `?`.
macro_rules! entry_points {
    ($table:ident: $(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, clippy::redundant_closure_call)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            const _: fn(&mut $table) = |table| table.$name = $name;
            ur_simulator::control::enter(stringify!($name)).unwrap_or_else(|| {
                let outcome: crate::Outcome = (|| {
                    // SAFETY: the caller passes the pointers that HIP's documentation asks for.
                    unsafe { $body };
                    Ok(())
                })();
                outcome.err().unwrap_or(0)
            })
        }
    )*};
}

/// Returns an error unless a condition holds.
macro_rules! ensure {
    ($holds:expr, $code:expr) => {
        if !$holds {
            return Err($code);
        }
    };
}

mod compiler;
mod device;
mod graph;
mod kernels;
mod memory;
mod module;
mod stream;

use std::ffi::c_char;

use hip_sys::*;

type Outcome<T = ()> = Result<T, hipError_t>;

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(code: hipError_t) -> *const c_char {
    macro_rules! names {
        ($($name:ident)*) => {
            match code {
                $($name => concat!(stringify!($name), "\0"),)*
                _ => "hipErrorUnknown\0",
            }
        };
    }
    let name = names! {
        hipErrorInvalidValue hipErrorOutOfMemory hipErrorInvalidConfiguration hipErrorNoDevice
        hipErrorInvalidDevice hipErrorInvalidImage hipErrorNoBinaryForGpu hipErrorInvalidHandle
        hipErrorNotFound hipErrorNotReady hipErrorIllegalAddress hipErrorLaunchOutOfResources
        hipErrorLaunchFailure hipErrorCooperativeLaunchTooLarge hipErrorNotSupported
    };
    name.as_ptr().cast()
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetErrorString(code: hiprtcResult) -> *const c_char {
    match code {
        HIPRTC_ERROR_COMPILATION => c"HIPRTC_ERROR_COMPILATION".as_ptr(),
        _ => c"HIPRTC_ERROR_INTERNAL_ERROR".as_ptr(),
    }
}
