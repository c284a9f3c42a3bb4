//! Calling the driver: errors, handles, and its idioms for lists and text.

use std::ffi::c_char;
use std::ptr::null_mut;

use level_zero_sys::*;
use ur_core::{Error, Result, ResultCode};

/// Calls `api.function(arguments)`, and turns a failure into an [`Error`].
macro_rules! call {
    ($api:expr => $function:ident($($argument:expr),* $(,)?)) => {
        $crate::api::check(($api.$function)($($argument),*), stringify!($function))
    };
}
pub(crate) use call;

#[inline]
pub fn check(result: ze_result_t, function: &str) -> Result<()> {
    if result == ZE_RESULT_SUCCESS { Ok(()) } else { Err(failure(result, function)) }
}

/// The answer of a call that polls or waits.
#[inline]
pub fn is_ready(result: ze_result_t, function: &str) -> Result<bool> {
    if result == ZE_RESULT_NOT_READY { Ok(false) } else { check(result, function).map(|()| true) }
}

#[cold]
fn failure(result: ze_result_t, function: &str) -> Error {
    use ResultCode as Ur;
    let code = match result {
        ZE_RESULT_NOT_READY => Ur::ERROR_PROFILING_INFO_NOT_AVAILABLE,
        ZE_RESULT_ERROR_DEVICE_LOST => Ur::ERROR_DEVICE_LOST,
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY => Ur::ERROR_OUT_OF_HOST_MEMORY,
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY => Ur::ERROR_OUT_OF_DEVICE_MEMORY,
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE | ZE_RESULT_ERROR_MODULE_LINK_FAILURE => {
            Ur::ERROR_PROGRAM_BUILD_FAILURE
        }
        ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => Ur::ERROR_DEVICE_REQUIRES_RESET,
        ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE => Ur::ERROR_DEVICE_IN_LOW_POWER_STATE,
        ZE_RESULT_ERROR_NOT_AVAILABLE => Ur::ERROR_DEVICE_NOT_AVAILABLE,
        ZE_RESULT_ERROR_UNINITIALIZED => Ur::ERROR_UNINITIALIZED,
        ZE_RESULT_ERROR_UNSUPPORTED_VERSION => Ur::ERROR_UNSUPPORTED_VERSION,
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE => Ur::ERROR_UNSUPPORTED_FEATURE,
        ZE_RESULT_ERROR_INVALID_ARGUMENT => Ur::ERROR_INVALID_ARGUMENT,
        ZE_RESULT_ERROR_INVALID_NULL_HANDLE => Ur::ERROR_INVALID_NULL_HANDLE,
        ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE => Ur::ERROR_HANDLE_OBJECT_IN_USE,
        ZE_RESULT_ERROR_INVALID_NULL_POINTER => Ur::ERROR_INVALID_NULL_POINTER,
        ZE_RESULT_ERROR_INVALID_SIZE => Ur::ERROR_INVALID_SIZE,
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE => Ur::ERROR_UNSUPPORTED_SIZE,
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT => Ur::ERROR_UNSUPPORTED_ALIGNMENT,
        ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT => Ur::ERROR_INVALID_EVENT,
        ZE_RESULT_ERROR_INVALID_ENUMERATION => Ur::ERROR_INVALID_ENUMERATION,
        ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION => Ur::ERROR_UNSUPPORTED_ENUMERATION,
        ZE_RESULT_ERROR_INVALID_NATIVE_BINARY => Ur::ERROR_INVALID_BINARY,
        ZE_RESULT_ERROR_INVALID_GLOBAL_NAME | ZE_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE => {
            Ur::ERROR_INVALID_VALUE
        }
        ZE_RESULT_ERROR_INVALID_KERNEL_NAME => Ur::ERROR_INVALID_KERNEL_NAME,
        ZE_RESULT_ERROR_INVALID_FUNCTION_NAME => Ur::ERROR_FUNCTION_ADDRESS_NOT_AVAILABLE,
        ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION => Ur::ERROR_INVALID_WORK_GROUP_SIZE,
        ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION => Ur::ERROR_INVALID_WORK_DIMENSION,
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX => Ur::ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE => Ur::ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
        ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED => Ur::ERROR_INVALID_PROGRAM_EXECUTABLE,
        ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS | ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE => {
            Ur::ERROR_INVALID_OPERATION
        }
        ZE_RESULT_ERROR_OVERLAPPING_REGIONS => Ur::ERROR_OVERLAPPING_REGIONS,
        _ => Ur::ERROR_ADAPTER_SPECIFIC,
    };
    let name = result_name(result).map_or_else(|| format!("error {result:#x}"), String::from);
    Error::driver(code, result as i32, format!("{function} failed with {name}"))
}

/// A handle of the driver. Its holder keeps to the specification's rules for threads.
#[repr(transparent)]
pub struct Handle<T>(pub *mut T);

// SAFETY: no Level Zero object is tied to a thread.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: sharing the value does nothing; each call that takes it is unsafe.
unsafe impl<T> Sync for Handle<T> {}

/// A handle that is destroyed when dropped. Declare it before the fields that own its parents.
pub struct Owned<T> {
    handle: Handle<T>,
    destroy: unsafe extern "C" fn(*mut T) -> ze_result_t,
}

impl<T> Owned<T> {
    /// Takes over the handle that `create` writes.
    ///
    /// # Safety
    /// `destroy` is the handle's destructor, and may be called when the result is dropped.
    pub unsafe fn new(
        destroy: unsafe extern "C" fn(*mut T) -> ze_result_t,
        create: impl FnOnce(*mut *mut T) -> Result<()>,
    ) -> Result<Self> {
        let mut raw = null_mut();
        create(&raw mut raw).map(|()| Self { handle: Handle(raw), destroy })
    }

    #[inline]
    pub fn raw(&self) -> *mut T {
        self.handle.0
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the maker vouched for the destructor.
        if let Err(error) = check(unsafe { (self.destroy)(self.raw()) }, "a destructor") {
            log::warn!("{}: {error}", std::any::type_name::<T>());
        }
    }
}

/// The value that a call writes over `blank`.
#[inline]
pub fn query<T>(mut blank: T, ask: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    ask(&raw mut blank).map(|()| blank)
}

/// Asks for a count, then for that many items.
pub fn list<T: Clone, Count: Copy + Default + TryInto<usize>>(
    blank: T,
    mut ask: impl FnMut(*mut Count, *mut T) -> Result<()>,
) -> Result<Vec<T>> {
    let length = |count: Count| count.try_into().unwrap_or(0);
    let mut count = query(Count::default(), |count| ask(count, null_mut()))?;
    let mut items = vec![blank; length(count)];
    if !items.is_empty() {
        ask(&raw mut count, items.as_mut_ptr())?;
    }
    items.truncate(length(count));
    Ok(items)
}

/// The text in a buffer, up to its terminator.
pub fn text(buffer: &[c_char]) -> String {
    let bytes: &[u8] = bytemuck::cast_slice(buffer);
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or(bytes)).into()
}

/// A version that holds its major number in the upper half, as `1.3`.
pub fn version_text(version: u32) -> String {
    format!("{}.{}", version >> 16, version & 0xFFFF)
}
