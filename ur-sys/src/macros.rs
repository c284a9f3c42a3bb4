//! What each kind of generated type has in common, and what generated files import.

pub(crate) use std::ffi::{CStr, c_char, c_void};

macro_rules! c_handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub *mut c_void);

        impl $name {
            pub const NULL: Self = Self(std::ptr::null_mut());

            pub const fn is_null(self) -> bool {
                self.0.is_null()
            }
        }

        // SAFETY: it is a transparent wrapper of a raw pointer.
        unsafe impl $crate::info::Plain for $name {}
        // SAFETY: a handle is only an address, and the API lets any thread use it.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}
    };
}

/// An enumerator's name in C, where it may start with a digit.
macro_rules! c_name {
    ($prefix:literal, $value:ident) => {
        concat!($prefix, stringify!($value))
    };
    ($prefix:literal, $value:ident, $c_name:literal) => {
        concat!($prefix, $c_name)
    };
}

macro_rules! c_enum {
    (
        $(#[$doc:meta])*
        $name:ident($prefix:literal) {
            $($(#[$value_doc:meta])* $value:ident $(as $c_name:literal)? = $number:literal,)*
        }
    ) => {
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(bytemuck::Pod, bytemuck::Zeroable)]
        pub struct $name(pub u32);

        impl $name {
            $($(#[$value_doc])* pub const $value: Self = Self($number);)*

            /// The values of all releases.
            pub const VALUES: &[Self] = &[$(Self::$value),*];

            /// The value's name in C.
            #[allow(unreachable_patterns, reason = "a value may have two names")]
            #[inline]
            pub const fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$value => Some(c_name!($prefix, $value $(, $c_name)?)),)*
                    _ => None,
                }
            }

            /// Whether any release defines the value.
            #[inline]
            pub const fn is_known(self) -> bool {
                self.name().is_some()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.name() {
                    Some(name) => f.pad(name),
                    None => write!(f, "{}({})", stringify!($name), self.0),
                }
            }
        }

        // SAFETY: it is a transparent wrapper of an integer.
        unsafe impl $crate::info::Plain for $name {}
    };
}

macro_rules! c_flags {
    ($(#[$doc:meta])* $name:ident { $($(#[doc = $flag_doc:literal])* $flag:ident = $bits:expr,)* }) => {
        bitflags::bitflags! {
            $(#[$doc])*
            #[repr(transparent)]
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
            #[derive(bytemuck::Pod, bytemuck::Zeroable)]
            pub struct $name: u32 {
                $($(#[doc = $flag_doc])* const $flag = $bits;)*
            }
        }

        impl $name {
            /// Whether each bit that is set is defined by some release.
            #[inline]
            pub const fn is_known(self) -> bool {
                Self::all().contains(self)
            }
        }

        // SAFETY: it is a transparent wrapper of an integer.
        unsafe impl $crate::info::Plain for $name {}
    };
}

macro_rules! c_struct {
    ($name:ident $(, $stype:ident)?) => {
        impl Default for $name {
            fn default() -> Self {
                // SAFETY: fields are numbers, booleans and raw pointers, for which zero is valid.
                let zeroed: Self = unsafe { std::mem::zeroed() };
                $(let zeroed = Self { stype: StructureType::$stype, ..zeroed };)?
                zeroed
            }
        }

        $(impl Tagged for $name {
            const STYPE: StructureType = StructureType::$stype;
        })?
    };
}

macro_rules! c_union {
    ($name:ident) => {
        c_struct!($name);

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

/// Makes a struct of 32-bit fields an [`InfoValue`](crate::InfoValue).
macro_rules! packed_answer {
    ($name:ident, $($field:ident),*) => {
        const _: () = assert!(size_of::<$name>() == 4 * [$(stringify!($field)),*].len());
        // SAFETY: its fields are 32-bit integers with, as just asserted, nothing between them.
        unsafe impl $crate::info::Plain for $name {}
    };
}

/// Makes a struct an [`InfoValue`](crate::InfoValue) field by field, with zeros for its padding.
macro_rules! padded_answer {
    ($name:ident, $($field:ident),*) => {
        impl InfoValue for $name {
            fn with_bytes<R>(&self, f: impl FnOnce(&[u8]) -> R) -> R {
                let mut bytes = [0; size_of::<Self>()];
                $(self.$field.with_bytes(|field| {
                    bytes[std::mem::offset_of!(Self, $field)..][..field.len()].copy_from_slice(field)
                });)*
                f(&bytes)
            }

            fn from_bytes(bytes: &[u8]) -> Option<Self> {
                let bytes: &[u8; size_of::<Self>()] = bytes.try_into().ok()?;
                let shape = Self::default();
                Some(Self {$(
                    $field: InfoValue::from_bytes(
                        &bytes[std::mem::offset_of!(Self, $field)..][..size_of_val(&shape.$field)],
                    )?,
                )*})
            }
        }
    };
}

macro_rules! queries {
    ($module:ident($id:ident) { $($(#[$doc:meta])* $query:ident: $answer:ty,)* }) => {
        #[doc = concat!("Each [`", stringify!($id), "`] query with the type of its answer.")]
        pub mod $module {
            use super::*;

            $($(#[$doc])* pub const $query: Query<$id, $answer> = Query::new($id::$query);)*
        }

        impl $id {
            /// Prints `bytes` in this query's declared type, if they are an answer of that type.
            pub fn format(self, bytes: &[u8]) -> Option<String> {
                match self {
                    $(Self::$query => <$answer>::from_bytes(bytes).as_ref().map(InfoValue::describe),)*
                    _ => None,
                }
            }
        }
    };
}

pub(crate) use {
    c_enum, c_flags, c_handle, c_name, c_struct, c_union, packed_answer, padded_answer, queries,
};
