//! What a backend implements.
//!
//! A backend **trusts its caller**. Before a method here is called, the core has checked ranges,
//! feature gates, and that all objects belong to the same context. It also keeps a parent alive
//! until its children are dropped. Methods with a default body are optional.
//!
//! A `device: usize` is a position in the list that the context was created with.
//!
//! A backend registers with `ur_core::inventory::submit!` and a [`Registration`].

mod command;
mod context;
pub mod dpcpp;
pub mod host_memory;
mod program;
mod queue;

use std::any::Any;
use std::ffi::CStr;
use std::sync::OnceLock;

pub use command::{Argument, Command, Launch, Memory};
pub use context::{ALIGNMENT, Buffers, Context, MemoryKind, NativeBuffers};
pub use program::{Build, Built, Kernel, Program, Source};
pub use queue::{Queue, Ticket};
use ur_capabilities::{Facts, FeatureSet, RuleFile};
use ur_sys::{DeviceInfo, PlatformInfo};

use crate::diagnosis::Diagnosis;
pub use crate::info::InfoTable;
use crate::{Error, Partition, Result, Timestamps};

/// A backend's entry in the registry.
pub struct Registration {
    /// The name, as `ONEAPI_DEVICE_SELECTOR` spells it.
    pub name: &'static str,
    /// What the adapter and its platforms call themselves in the C API.
    pub kind: ur_sys::Backend,
    /// The rules that decide each device's features.
    pub rules: &'static RuleFile,
    /// The features that the backend has code for. No rule can add to them.
    pub implemented: FeatureSet,
    /// The way in.
    pub backend: &'static dyn Backend,
}

inventory::collect!(Registration);

/// One vendor API.
pub trait Backend: Sync {
    /// Loads the driver and lists its platforms, or says why it cannot. Called once.
    ///
    /// A driver that works but has no device gives an empty list.
    fn platforms(&self) -> Result<Vec<Box<dyn Platform>>>;

    /// What keeps this backend from showing devices, for `ur doctor`.
    fn diagnose(&self) -> Vec<Diagnosis> {
        Vec::new()
    }
}

/// A group of devices that can share a context.
pub trait Platform: Any + Send + Sync {
    /// Gives the name, vendor, version, extensions and profile.
    fn describe(&self, info: &mut InfoTable<PlatformInfo>) -> Result<()>;

    /// Lists the devices, without taking any of their memory. Called once.
    fn devices(&self) -> Result<Vec<Box<dyn Device>>>;

    /// Makes a context for one or more distinct devices of this platform.
    fn create_context(&self, devices: &[crate::Device]) -> Result<Box<dyn Context>>;

    /// The compiler's spelling of a SYCL front-end option such as `-O0`; empty if it needs none.
    fn compiler_option(&self, _frontend: &str) -> &'static CStr {
        c""
    }

    /// The driver's handle.
    fn native_handle(&self) -> Result<usize> {
        Err(Error::unsupported("native platform handles"))
    }
}

/// One device.
pub trait Device: Any + Send + Sync {
    /// What the capability rules test. The core fills in the backend's name.
    fn facts(&self) -> Result<Facts>;

    /// Answers the device queries. Called once, when the first answer is needed.
    ///
    /// The table starts out with the facts and the answers that most devices share. Afterwards
    /// the core overrides all that follows from the device's features.
    fn describe(&self, info: &mut InfoTable<DeviceInfo>) -> Result<()>;

    /// The queries whose answers change or cost much, which [`Device::describe_live`] gives.
    fn live_queries(&self) -> &[DeviceInfo] {
        &[]
    }

    /// Answers one of [`Device::live_queries`], each time that it is asked.
    fn describe_live(&self, _query: DeviceInfo, _info: &mut InfoTable<DeviceInfo>) -> Result<()> {
        Ok(())
    }

    /// The targets of the device images that it runs, best first, such as `spir64`.
    fn binary_targets(&self) -> &[&str];

    /// The bytes of device memory that are free now, if the driver tells.
    fn free_memory(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Reads the clock that profiling uses, and the host's clock with it.
    fn timestamps(&self) -> Result<Timestamps> {
        Err(Error::unsupported("global timestamps"))
    }

    /// Splits the device into sub-devices.
    fn partition(&self, _how: &Partition) -> Result<Vec<Box<dyn Device>>> {
        Err(Error::unsupported("sub-devices"))
    }

    /// The driver's handle.
    fn native_handle(&self) -> Result<usize> {
        Err(Error::unsupported("native device handles"))
    }
}

/// Recovers a backend's own type from one of the trait objects of this module.
#[inline]
pub fn downcast<T: Any>(object: &dyn Any) -> Result<&T> {
    object.downcast_ref().ok_or_else(|| {
        crate::error!(ERROR_INVALID_ARGUMENT, "the object belongs to another backend")
    })
}

/// The value in `cell`, made on first need. A failure is not kept, and of two threads that both
/// make a value, one drops its own.
pub fn lazily<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
