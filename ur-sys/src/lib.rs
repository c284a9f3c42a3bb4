//! The types of the Unified Runtime's C API, generated from `api/` for all supported oneAPI
//! releases at once.
//!
//! - `ur_device_type_t` is [`DeviceType`], and `UR_DEVICE_TYPE_GPU` is [`DeviceType::GPU`].
//! - Enumerations are integer newtypes, so any value that C passes is a valid one in Rust.
//! - A struct's [`Default`] is zeroed but for its `stype`.
//! - Each info query has a constant that carries the type of its answer, such as
//!   [`device_info::NAME`].

mod generated;
mod info;
mod macros;

pub use generated::*;
pub use info::{InfoValue, Query};

/// An extensible struct: it starts with an `stype` and a `next` pointer.
pub trait Tagged {
    /// What the struct's `stype` holds.
    const STYPE: StructureType;
}
