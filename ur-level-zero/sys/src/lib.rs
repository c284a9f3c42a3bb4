//! Bindings to the part of Level Zero that the Unified Runtime uses, under the names of `ze_api.h`.
//!
//! Nothing is linked: [`Api::load`] finds the functions in a loader that is already open. Enums are
//! integers, so a value from a newer driver is harmless.

#![allow(non_camel_case_types, non_snake_case)]

use core::ffi::c_void;

use libloading::Library;

/// A struct that opens with `stype` and `pNext`.
///
/// # Safety
/// It opens as [`ze_base_desc_t`] does, and all zeroes is a valid value.
pub unsafe trait Structure: Copy {
    /// The value of its `stype`.
    const TYPE: ze_structure_type_t;

    /// A value with its `stype` set and all else zero.
    fn new() -> Self {
        Self::extended_by(core::ptr::null())
    }

    /// The same, with `pNext` set.
    fn extended_by(next: *const c_void) -> Self {
        // SAFETY: the implementor vouches for the zeroes and for the first two fields.
        unsafe {
            let mut value: Self = core::mem::zeroed();
            let base = (&raw mut value).cast::<ze_base_desc_t>();
            ((*base).stype, (*base).pNext) = (Self::TYPE, next);
            value
        }
    }
}

macro_rules! structures {
    ($($name:ident = $stype:ident,)*) => {$(
        // SAFETY: the header gives each this opening, then integers and raw pointers.
        unsafe impl crate::Structure for $name {
            const TYPE: ze_structure_type_t = $stype;
        }
    )*};
}

/// # Safety
/// `F` is the type of the function, and the library is never unloaded.
unsafe fn find<F: Copy>(library: &'static Library, name: &str) -> Option<F> {
    // SAFETY: the caller vouches for the type.
    unsafe { library.get::<F>(name) }.ok().map(|symbol| *symbol)
}

macro_rules! functions {
    (
        required { $($name:ident($($parameter:ident: $type:ty),* $(,)?);)* }
        optional { $($newer:ident($($newer_parameter:ident: $newer_type:ty),* $(,)?);)* }
    ) => {
        /// The type of each function.
        pub mod pfn {
            use super::*;
            $(pub type $name = unsafe extern "C" fn($($parameter: $type),*) -> ze_result_t;)*
            $(pub type $newer =
                unsafe extern "C" fn($($newer_parameter: $newer_type),*) -> ze_result_t;)*
        }

        /// A loader's functions. Those that an older loader lacks are optional.
        pub struct Api {
            $(pub $name: pfn::$name,)*
            $(pub $newer: Option<pfn::$newer>,)*
        }

        impl Api {
            /// Looks the functions up, or names a required one that is missing.
            ///
            /// # Safety
            /// `library` is a Level Zero loader.
            pub unsafe fn load(library: &'static crate::Library) -> Result<Self, &'static str> {
                // SAFETY: a loader's symbols have the header's types.
                unsafe {
                    Ok(Self {
                        $($name: crate::find(library, stringify!($name)).ok_or(stringify!($name))?,)*
                        $($newer: crate::find(library, stringify!($newer)),)*
                    })
                }
            }
        }
    };
}

mod generated;

pub use generated::*;
