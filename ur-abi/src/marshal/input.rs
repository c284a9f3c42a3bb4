//! Views of a caller's handles, arrays and strings. None of them copies.

use std::ffi::{CStr, c_char, c_void};
use std::{ptr, slice};

use ur_core::{Object, Result};
use ur_sys::ResultCode;

use super::checks::bad_argument;

/// The object behind `handle`, with its reference count untouched; `None` for a null handle.
///
/// # Safety
///
/// `handle` is null or a handle of a `T` that stays alive while the result is used.
#[inline]
pub unsafe fn borrow<T: Object>(handle: &*mut c_void) -> Option<&T> {
    const { assert!(size_of::<T>() == size_of::<*mut c_void>()) };
    // SAFETY: an object is a transparent wrapper of its non-null handle.
    (!handle.is_null()).then(|| unsafe { &*ptr::from_ref(handle).cast() })
}

/// The objects behind `handles`. A null handle among them is refused with `code`.
///
/// # Safety
///
/// `H` is the handle type of `T`, and each of `handles` is as [`borrow`] requires.
#[inline]
pub unsafe fn borrow_all<'a, T: Object, H: Default + PartialEq>(
    handles: &'a [H],
    code: ResultCode,
    name: &str,
) -> Result<&'a [T]> {
    const { assert!(size_of::<T>() == size_of::<H>()) };
    if handles.contains(&H::default()) {
        return Err(bad_argument(code, name, "holds a null handle"));
    }
    // SAFETY: an object is a transparent wrapper of its non-null handle.
    Ok(unsafe { slice::from_raw_parts(handles.as_ptr().cast(), handles.len()) })
}

/// The array at `items`, or `None` if that is null.
///
/// # Safety
///
/// `items` is null or points to `len` values that do not change during `'a`.
#[inline]
pub unsafe fn optional_array<'a, T>(items: *const T, len: u32) -> Option<&'a [T]> {
    // SAFETY: the caller vouches for a pointer that is not null.
    (!items.is_null()).then(|| unsafe { slice::from_raw_parts(items, len as usize) })
}

/// The array at `items`, which is empty if that is null.
///
/// # Safety
///
/// As for [`optional_array`].
#[inline]
pub unsafe fn array<'a, T>(items: *const T, len: u32) -> &'a [T] {
    // SAFETY: the caller gives the same guarantee.
    unsafe { optional_array(items, len) }.unwrap_or_default()
}

/// Like [`array()`], but refuses with `code` unless `items` is null exactly when `len` is 0.
///
/// # Safety
///
/// As for [`optional_array`].
#[inline]
pub unsafe fn exact_array<'a, T>(
    items: *const T,
    len: u32,
    code: ResultCode,
    name: &str,
) -> Result<&'a [T]> {
    if items.is_null() != (len == 0) {
        return Err(bad_argument(code, name, "must be null if, and only if, its count is 0"));
    }
    // SAFETY: the caller gives the same guarantee.
    Ok(unsafe { array(items, len) })
}

/// The string at `text`, or `None` if that is null.
///
/// # Safety
///
/// `text` is null or a terminated string that does not change during `'a`.
#[inline]
pub unsafe fn string<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller vouches for a pointer that is not null.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}
