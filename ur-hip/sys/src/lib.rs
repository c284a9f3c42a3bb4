//! Bindings to the part of HIP and hipRTC that the Unified Runtime uses, under the headers' names.
//! All of it is the same in ROCm 6 and 7.
//!
//! Nothing is linked: [`Runtime::load`] and [`Compiler::load`] find the functions in a library that
//! is already open. Enums are integers, so a value from a newer runtime is harmless.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

/// Stands for the host where a function takes a device.
pub const hipCpuDeviceId: i32 = -1;

macro_rules! functions {
    ($(#[$doc:meta])* $table:ident {
        $($name:ident($($parameter:ident: $type:ty),* $(,)?) -> $result:ty;)*
    }) => {
        $(#[$doc])*
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter: $type),*) -> $result,)*
        }

        impl $table {
            /// Looks the functions up, or names one that is missing.
            ///
            /// # Safety
            /// `library` is the one that the type's description names.
            pub unsafe fn load(library: &'static libloading::Library) -> Result<Self, &'static str> {
                Ok(Self {$(
                    // SAFETY: the library's symbols have the header's types, and it stays loaded.
                    $name: *unsafe { library.get(stringify!($name)) }.or(Err(stringify!($name)))?,
                )*})
            }
        }
    };
}

mod generated;

pub use generated::*;
