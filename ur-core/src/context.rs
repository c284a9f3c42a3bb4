//! Devices that share memory and programs.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::backend::{self, Command, lazily};
use crate::handle::{Handle, State, object};
use crate::pool::Pool;
use crate::{Device, Feature, Platform, QueueFlags, Result, ensure, error};

object! {
    /// One or more devices of a platform, with the memory and programs that they share.
    Context(ContextState)
}

pub(crate) struct ContextState {
    /// A queue a device for the runtime's own copies. Before the pool, so that they drop first.
    service_queues: Vec<OnceLock<Box<dyn backend::Queue>>>,
    pub pool: Arc<Pool>,
    /// Held from a buffer's move to a device until the command that needs it there is submitted.
    pub migration: Mutex<()>,
}

impl State for ContextState {}

impl Context {
    /// Makes a context. A device that is named twice counts once.
    pub fn new(devices: &[Device]) -> Result<Self> {
        let first = devices.first();
        let first = first.ok_or_else(|| error!(ERROR_INVALID_SIZE, "a context needs a device"))?;
        let mut distinct: Vec<Device> = Vec::new();
        for device in devices {
            ensure!(
                device.platform() == first.platform(),
                ERROR_INVALID_DEVICE,
                "{} and {} are on different platforms, so they cannot share a context",
                first.name(),
                device.name()
            );
            if !distinct.contains(device) {
                distinct.push(device.clone());
            }
        }
        Ok(Self(Handle::new(ContextState {
            service_queues: distinct.iter().map(|_| OnceLock::new()).collect(),
            pool: Pool::new(first.platform().create_context(&distinct)?, distinct)?,
            migration: Mutex::new(()),
        })))
    }

    /// Its devices; never empty.
    #[inline]
    pub fn devices(&self) -> &[Device] {
        &self.0.pool.devices
    }

    /// The platform of its devices.
    pub fn platform(&self) -> &Platform {
        self.devices()[0].platform()
    }

    /// Whether every device of the context has a feature.
    pub fn has(&self, feature: Feature) -> bool {
        self.devices().iter().all(|device| device.has(feature))
    }

    /// Fails with the first device that lacks a feature, and the reason.
    #[inline]
    pub fn require(&self, feature: Feature) -> Result<()> {
        self.devices().iter().try_for_each(|device| device.require(feature))
    }

    /// Gives the driver all memory that the context keeps for reuse.
    pub fn trim_pool(&self) {
        self.0.pool.trim();
    }

    /// Sets how many bytes of each kind of memory the context keeps for reuse on each device,
    /// and gives back what it keeps now.
    pub fn set_pool_limit(&self, bytes: usize) {
        self.0.pool.set_limit(bytes);
    }

    /// How many bytes the context keeps for reuse.
    pub fn pooled_bytes(&self) -> usize {
        self.0.pool.cached_bytes()
    }

    /// The driver's handle.
    pub fn native_handle(&self) -> Result<usize> {
        self.require(Feature::NativeHandles)?;
        self.backend().native_handle()
    }

    #[inline]
    pub(crate) fn backend(&self) -> &dyn backend::Context {
        &*self.0.pool.backend
    }

    /// The position of a device in the context.
    #[inline]
    pub(crate) fn index_of(&self, device: &Device) -> Result<usize> {
        let position = self.devices().iter().position(|own| own == device);
        position
            .ok_or_else(|| error!(ERROR_INVALID_DEVICE, "{} is not in this context", device.name()))
    }

    /// Fails unless `other`, the context of the `what` that a call was given, is this one.
    #[inline]
    pub(crate) fn require_same(&self, other: &Self, what: &str) -> Result<()> {
        ensure!(self == other, ERROR_INVALID_CONTEXT, "the {what} belongs to another context");
        Ok(())
    }

    /// Runs a command of the runtime's own to completion.
    ///
    /// # Safety
    /// The memory that the command names is valid.
    pub(crate) unsafe fn run(&self, device: usize, command: &Command<'_>) -> Result<()> {
        let make = || self.backend().create_queue(device, QueueFlags::empty());
        let queue = lazily(&self.0.service_queues[device], make)?;
        // SAFETY: the caller vouches for the command.
        unsafe { queue.run(command, &[]) }
    }
}
