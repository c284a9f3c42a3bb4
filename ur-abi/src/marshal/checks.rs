//! The checks that entry points make. `name` is always the parameter's name in C.

use std::ffi::c_void;

use ur_core::{Error, Result};
use ur_sys::{MemFlags, RectRegion, ResultCode};

#[cold]
#[inline(never)]
pub(super) fn bad_argument(code: ResultCode, name: &str, fault: &str) -> Error {
    Error::new(code, format!("{name} {fault}"))
}

#[inline]
pub(crate) fn refuse_if(refused: bool, code: ResultCode, reason: &'static str) -> Result<()> {
    if refused { Err(Error::new(code, reason)) } else { Ok(()) }
}

#[inline]
pub(crate) fn required<T>(value: Option<T>, name: &str) -> Result<T> {
    value.ok_or_else(|| bad_argument(ResultCode::ERROR_INVALID_NULL_POINTER, name, "is null"))
}

#[inline]
pub(crate) fn required_handle<T>(value: Option<T>, name: &str) -> Result<T> {
    value.ok_or_else(|| bad_argument(ResultCode::ERROR_INVALID_NULL_HANDLE, name, "is null"))
}

#[inline]
pub(crate) fn non_null<T>(pointer: *const T, name: &str) -> Result<()> {
    required((!pointer.is_null()).then_some(()), name)
}

#[inline]
pub(crate) fn non_null_handle(handle: *mut c_void, name: &str) -> Result<()> {
    required_handle((!handle.is_null()).then_some(()), name)
}

#[inline]
pub(crate) fn known(is_known: bool, name: &str) -> Result<()> {
    let code = ResultCode::ERROR_INVALID_ENUMERATION;
    is_known.then_some(()).ok_or_else(|| bad_argument(code, name, "has an unknown value"))
}

#[inline]
pub(crate) fn dimensions(count: u32, name: &str) -> Result<()> {
    match count {
        1..=3 => Ok(()),
        _ => Err(bad_argument(ResultCode::ERROR_INVALID_WORK_DIMENSION, name, "is not 1, 2 or 3")),
    }
}

// The rest are words for the `when` conditions in `api/`. A pitch of 0 means tightly packed.

pub(crate) fn takes_host_pointer(flags: MemFlags) -> bool {
    flags.intersects(MemFlags::USE_HOST_POINTER | MemFlags::ALLOC_COPY_HOST_POINTER)
}

pub(crate) fn rows_overlap(row_pitch: usize, region: RectRegion) -> bool {
    row_bytes(row_pitch, region) < region.width
}

pub(crate) fn slices_overlap(slice_pitch: usize, row_pitch: usize, region: RectRegion) -> bool {
    let slice = row_bytes(row_pitch, region).saturating_mul(region.height);
    slice_pitch != 0 && (slice_pitch as u64) < slice
}

pub(crate) fn slice_splits_row(slice_pitch: usize, row_pitch: usize, region: RectRegion) -> bool {
    !(slice_pitch as u64).is_multiple_of(row_bytes(row_pitch, region))
}

fn row_bytes(row_pitch: usize, region: RectRegion) -> u64 {
    if row_pitch == 0 { region.width } else { row_pitch as u64 }
}
