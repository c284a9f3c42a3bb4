//! Calling HIP, and turning its codes into errors.

#![allow(non_upper_case_globals)]

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use hip_sys::*;
use ur_core::{Error, Result, ResultCode};

/// Calls a function of the runtime, and checks its result.
macro_rules! call {
    ($api:expr => $function:ident($($argument:expr),* $(,)?)) => {
        $crate::api::check($api, stringify!($function), ($api.$function)($($argument),*))
    };
}
pub(crate) use call;

#[inline]
pub fn check(api: &Runtime, function: &str, code: hipError_t) -> Result<()> {
    if code == hipSuccess { Ok(()) } else { Err(failure(api, function, code)) }
}

#[cold]
fn failure(api: &Runtime, function: &str, code: hipError_t) -> Error {
    // SAFETY: it takes any number, and gives a static string.
    let name = unsafe { CStr::from_ptr((api.hipGetErrorName)(code)) }.to_string_lossy();
    Error::driver(nearest(code), code as i32, format!("{function} failed with {name}"))
}

fn nearest(code: hipError_t) -> ResultCode {
    match code {
        hipErrorInvalidValue | hipErrorInvalidPitchValue | hipErrorNotFound => {
            ResultCode::ERROR_INVALID_VALUE
        }
        hipErrorOutOfMemory => ResultCode::ERROR_OUT_OF_DEVICE_MEMORY,
        hipErrorNotInitialized | hipErrorDeinitialized | hipErrorInsufficientDriver => {
            ResultCode::ERROR_UNINITIALIZED
        }
        hipErrorInvalidConfiguration | hipErrorCooperativeLaunchTooLarge => {
            ResultCode::ERROR_INVALID_WORK_GROUP_SIZE
        }
        hipErrorNoDevice => ResultCode::ERROR_DEVICE_NOT_FOUND,
        hipErrorInvalidDevice => ResultCode::ERROR_INVALID_DEVICE,
        hipErrorInvalidContext | hipErrorContextIsDestroyed => ResultCode::ERROR_INVALID_CONTEXT,
        hipErrorInvalidDevicePointer => ResultCode::ERROR_INVALID_MEM_OBJECT,
        hipErrorInvalidDeviceFunction => ResultCode::ERROR_INVALID_KERNEL,
        hipErrorInvalidImage | hipErrorNoBinaryForGpu | hipErrorInvalidKernelFile => {
            ResultCode::ERROR_INVALID_BINARY
        }
        hipErrorSharedObjectInitFailed | hipErrorSharedObjectSymbolNotFound => {
            ResultCode::ERROR_PROGRAM_BUILD_FAILURE
        }
        hipErrorLaunchOutOfResources => ResultCode::ERROR_OUT_OF_RESOURCES,
        hipErrorIllegalAddress
        | hipErrorLaunchFailure
        | hipErrorLaunchTimeOut
        | hipErrorECCNotCorrectable
        | hipErrorAssert => ResultCode::ERROR_DEVICE_LOST,
        hipErrorIllegalState => ResultCode::ERROR_INVALID_OPERATION,
        hipErrorNotSupported => ResultCode::ERROR_UNSUPPORTED_FEATURE,
        _ => ResultCode::ERROR_UNKNOWN,
    }
}

/// What a call writes through its output pointer.
///
/// # Safety
/// All zeroes is a valid `T`.
#[inline]
pub unsafe fn output<T>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = MaybeUninit::zeroed();
    // SAFETY: the caller vouches for the zeroes.
    call(value.as_mut_ptr()).map(|()| unsafe { value.assume_init() })
}

/// `None` in place of the error that only means "no".
#[inline]
pub fn unless<T>(code: hipError_t, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.driver_code() == Some(code as i32) => Ok(None),
        result => result.map(Some),
    }
}

/// Reads the answer of a query, which is often "not yet", without making an error of that.
#[inline]
pub fn is_complete(api: &Runtime, function: &str, code: hipError_t) -> Result<bool> {
    if code == hipErrorNotReady { Ok(false) } else { check(api, function, code).map(|()| true) }
}

/// The text in an array, up to its terminator if it has one.
pub fn text(characters: &[c_char]) -> String {
    let bytes: &[u8] = bytemuck::cast_slice(characters);
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}
