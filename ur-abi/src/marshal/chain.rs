//! Extension chains.

use std::ffi::c_void;

use ur_sys::{BaseDesc, Tagged};

/// The first `T` in the chain that starts at `next`. Structs of other types are passed over.
///
/// # Safety
///
/// `next` is null or starts a finite chain of structs that live for `'a`, each of the type that
/// its `stype` names.
pub unsafe fn find_in_chain<'a, T: Tagged>(mut next: *const c_void) -> Option<&'a T> {
    // SAFETY: every extensible struct starts with the fields of a `BaseDesc`.
    while let Some(link) = unsafe { next.cast::<BaseDesc>().as_ref() } {
        if link.stype == T::STYPE {
            // SAFETY: its `stype` says that it is a `T`.
            return unsafe { next.cast::<T>().as_ref() };
        }
        next = link.next;
    }
    None
}
