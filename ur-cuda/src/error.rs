//! The driver's codes as ours.

use std::ffi::{CStr, c_char, c_int};

use cudarc::driver::sys::CUresult::*;
use ur_core::{Error, Result, ResultCode as Code};

use crate::api::Api;

pub const NO_DEVICE: i32 = CUDA_ERROR_NO_DEVICE as i32;
pub const INVALID_VALUE: i32 = CUDA_ERROR_INVALID_VALUE as i32;
pub const NOT_FOUND: i32 = CUDA_ERROR_NOT_FOUND as i32;
const NOT_READY: i32 = CUDA_ERROR_NOT_READY as i32;

const NEAREST: &[(Code, &[cudarc::driver::sys::CUresult])] = &[
    (
        Code::ERROR_INVALID_VALUE,
        &[CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_INVALID_HANDLE, CUDA_ERROR_NOT_FOUND],
    ),
    (Code::ERROR_OUT_OF_DEVICE_MEMORY, &[CUDA_ERROR_OUT_OF_MEMORY]),
    (
        Code::ERROR_UNINITIALIZED,
        &[CUDA_ERROR_NOT_INITIALIZED, CUDA_ERROR_DEINITIALIZED, CUDA_ERROR_STUB_LIBRARY],
    ),
    (Code::ERROR_DEVICE_NOT_FOUND, &[CUDA_ERROR_NO_DEVICE]),
    (
        Code::ERROR_DEVICE_NOT_AVAILABLE,
        &[CUDA_ERROR_DEVICE_UNAVAILABLE, CUDA_ERROR_DEVICE_NOT_LICENSED],
    ),
    (Code::ERROR_INVALID_DEVICE, &[CUDA_ERROR_INVALID_DEVICE]),
    (Code::ERROR_INVALID_CONTEXT, &[CUDA_ERROR_INVALID_CONTEXT, CUDA_ERROR_CONTEXT_IS_DESTROYED]),
    (Code::ERROR_INVALID_OPERATION, &[CUDA_ERROR_NOT_PERMITTED, CUDA_ERROR_ILLEGAL_STATE]),
    (Code::ERROR_UNSUPPORTED_FEATURE, &[CUDA_ERROR_NOT_SUPPORTED]),
    (
        Code::ERROR_OUT_OF_RESOURCES,
        &[CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE],
    ),
    (Code::ERROR_INVALID_WORK_GROUP_SIZE, &[CUDA_ERROR_INVALID_CLUSTER_SIZE]),
    (
        Code::ERROR_COMPILER_NOT_AVAILABLE,
        &[CUDA_ERROR_JIT_COMPILER_NOT_FOUND, CUDA_ERROR_JIT_COMPILATION_DISABLED],
    ),
    (Code::ERROR_INVALID_BINARY, &[CUDA_ERROR_INVALID_IMAGE, CUDA_ERROR_NO_BINARY_FOR_GPU]),
    (
        Code::ERROR_PROGRAM_BUILD_FAILURE,
        &[
            CUDA_ERROR_INVALID_PTX,
            CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
            CUDA_ERROR_INVALID_SOURCE,
            CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND,
        ],
    ),
    // After any of these the context is unusable.
    (
        Code::ERROR_DEVICE_LOST,
        &[
            CUDA_ERROR_ILLEGAL_ADDRESS,
            CUDA_ERROR_ILLEGAL_INSTRUCTION,
            CUDA_ERROR_MISALIGNED_ADDRESS,
            CUDA_ERROR_INVALID_ADDRESS_SPACE,
            CUDA_ERROR_INVALID_PC,
            CUDA_ERROR_HARDWARE_STACK_ERROR,
            CUDA_ERROR_LAUNCH_FAILED,
            CUDA_ERROR_LAUNCH_TIMEOUT,
            CUDA_ERROR_ASSERT,
            CUDA_ERROR_ECC_UNCORRECTABLE,
        ],
    ),
];

/// `None` for a call that failed with the code `expected`.
#[inline]
pub fn unless<T>(expected: i32, outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.driver_code() == Some(expected) => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Api {
    #[inline]
    pub fn check(&self, code: c_int, function: &'static str) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(self.error(code, function)) }
    }

    /// The answer of a query, which is polled and so must not make an error of "not yet".
    #[inline]
    pub fn is_complete(&self, code: c_int, function: &'static str) -> Result<bool> {
        if code == NOT_READY { Ok(false) } else { self.check(code, function).map(|()| true) }
    }

    #[cold]
    fn error(&self, code: c_int, function: &'static str) -> Error {
        let text = |lookup: Option<unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int>| {
            let mut text = std::ptr::null();
            // SAFETY: the driver gives a static string, or null for a code that it does not know.
            unsafe {
                (lookup?(code, &mut text) == 0 && !text.is_null())
                    .then(|| CStr::from_ptr(text).to_string_lossy())
            }
        };
        let name = text(self.cuGetErrorName).unwrap_or_else(|| format!("code {code}").into());
        let meaning =
            text(self.cuGetErrorString).map(|meaning| format!(", {meaning}")).unwrap_or_default();
        let nearest =
            NEAREST.iter().find(|(_, codes)| codes.iter().any(|&known| known as c_int == code));
        Error::driver(
            nearest.map_or(Code::ERROR_ADAPTER_SPECIFIC, |nearest| nearest.0),
            code,
            format!("{function}: {name}{meaning}"),
        )
    }
}
