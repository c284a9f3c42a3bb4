//! The backend for drivers built on streams, which CUDA and HIP share.
//!
//! A vendor crate implements [`Driver`], which is one driver call a method, and hands it to
//! [`platforms`]. All the logic is here, and none of it asks which vendor it serves:
//!
//! - A queue is one stream, or a few if it is out-of-order. Streams and events are recycled.
//! - An event is a position in a stream. The driver records it only if it is still referred to
//!   when the next command is issued, or if somebody asks about it.
//! - Launches that come faster than the driver takes them are gathered and issued together,
//!   through cached graphs whose nodes are rewritten.
//! - Large copies of pageable memory go through pinned stages, on several threads.
//! - Kernels follow the conventions of DPC++: a local argument is an offset into dynamic shared
//!   memory, and `NAME_with_offset` takes the global offset as a last argument.

mod background;
mod context;
mod device;
mod driver;
mod helpers;
mod hints;
mod kernel;
mod program;
mod queue;

pub use context::switch;
pub use device::platforms;
pub use driver::*;
pub use helpers::SOURCE as HELPER_SOURCE;
pub use hints::{Hint, hints};
use ur_core::{Feature, FeatureSet};

/// The features that this crate gives any driver. A vendor adds those of its compiler and hardware.
pub const FEATURES: FeatureSet = FeatureSet::of(&[
    Feature::GlobalVariables,
    Feature::Fp16,
    Feature::Fp64,
    Feature::Atomic64,
    Feature::SubGroups,
    Feature::NativeAssert,
    Feature::CooperativeLaunch,
    Feature::WorkGroupMemory,
    Feature::UsmHost,
    Feature::UsmDevice,
    Feature::UsmShared,
    Feature::UsmCrossShared,
    Feature::UsmConcurrentAccess,
    Feature::UsmMemcpy2d,
    Feature::UsmContextMemcpy,
    Feature::OutOfOrderQueue,
    Feature::Profiling,
    Feature::GlobalTimestamps,
    Feature::TimestampRecording,
    Feature::NativeHandles,
]);
