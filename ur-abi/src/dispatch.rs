//! Hands dispatch tables to a loader.

use std::ffi::c_void;
use std::sync::atomic::Ordering;

use ur_core::DISPATCH_TABLE;
pub(crate) use ur_sys::{ApiVersion, ResultCode};

/// The address of an entry point.
pub(crate) struct Slot(pub *mut c_void);

// SAFETY: it points to code, which is never written through it.
unsafe impl Sync for Slot {}

/// Defines a release's tables and, under a symbol that starts with `$prefix`, the getter of each.
macro_rules! dispatch_tables {
    ($prefix:literal; $($position:literal: $getter:ident => [$($entry:ident,)*])*) => {
        static TABLES: &[&[Slot]] = &[$(&[$(Slot($entry as *mut std::ffi::c_void)),*]),*];

        const _: () = assert!([$($(stringify!($entry),)*)*].len() <= CAPACITY);

        $(
            /// Copies this table's entry points to `table`.
            #[unsafe(export_name = concat!($prefix, stringify!($getter)))]
            pub unsafe extern "C" fn $getter(
                version: ApiVersion,
                table: *mut *mut std::ffi::c_void,
            ) -> ResultCode {
                // SAFETY: the caller passes this release's table of this name, or null.
                unsafe { get_table(TABLES, $position, version, table) }
            }
        )*
    };
}

pub(crate) use dispatch_tables;

/// How many slots the table behind every handle has.
pub(crate) const CAPACITY: usize = DISPATCH_TABLE.len();

/// Fills a slot that a release's binaries have and its headers lack.
pub(crate) extern "C" fn hidden_slot() -> ResultCode {
    ResultCode::ERROR_UNSUPPORTED_FEATURE
}

/// Copies one table to `out`, and all of them to where a handle's first word points. A loader
/// with one adapter calls through the first; a loader with several, through the second.
///
/// # Safety
///
/// `out` is null or has room for `tables[position]`.
pub(crate) unsafe fn get_table(
    tables: &[&[Slot]],
    position: usize,
    version: ApiVersion,
    out: *mut *mut c_void,
) -> ResultCode {
    if out.is_null() {
        return ResultCode::ERROR_INVALID_NULL_POINTER;
    }
    if version != ApiVersion::CURRENT {
        return ResultCode::ERROR_UNSUPPORTED_VERSION;
    }
    for (shared, slot) in DISPATCH_TABLE.iter().zip(tables.iter().copied().flatten()) {
        shared.store(slot.0, Ordering::Release);
    }
    for (index, slot) in tables[position].iter().enumerate() {
        // SAFETY: `out` has room for the whole table.
        unsafe { out.add(index).write(slot.0) };
    }
    ResultCode::SUCCESS
}
