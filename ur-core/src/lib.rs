//! The safe objects of the Unified Runtime, and the traits that backends implement.
//!
//! The objects ([`Device`], [`Context`], [`Queue`], [`Buffer`], [`Program`], ...) hold all logic
//! that is not specific to a vendor: reference counts, validation, feature gates, memory pools and
//! buffer migration. Below them a [`backend`] talks to one driver and trusts its caller.
//!
//! Every object is a cheap, cloneable reference that any thread may use. Children own their
//! parents. Programs usually depend on `ur-runtime`, which adds the backends.

mod activity;
mod adapter;
pub mod backend;
mod buffer;
mod context;
mod device;
pub mod diagnosis;
mod error;
mod event;
mod handle;
mod info;
mod kernel;
mod launch;
mod platform;
mod pool;
mod process;
mod program;
mod queue;
mod rect;
mod selector;
mod slice;
mod usm;

pub use adapter::{Adapter, adapters, devices};
pub use buffer::{Buffer, HostData};
pub use context::Context;
pub use device::{Device, Partition, Timestamps};
pub use error::{Error, Result};
pub use event::{Event, Times};
pub use handle::{DISPATCH_TABLE, Object};
pub use kernel::{Kernel, KernelLimits};
pub use launch::{Access, Arg, LaunchOptions, NdRange};
pub use platform::Platform;
pub use program::{BuildReport, Global, Goal, KernelHints, Metadata, MetadataValue, Program};
pub use queue::{Operand, Queue, Submission, Transfer};
pub use rect::{Rect, RectSide};
pub use selector::Selector;
pub use slice::Slice;
pub use ur_capabilities::{self as capabilities, Feature, FeatureSet};
pub use ur_sys::{self as sys, DeviceType, MemFlags, QueueFlags, ResultCode, device_info};
pub use usm::{Allocation, Usm, UsmKind};

/// Lets a backend register itself with `inventory::submit!`.
pub use inventory;
