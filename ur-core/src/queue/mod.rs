//! Queues of commands.

mod commands;
mod submission;
mod transfers;

use std::sync::Arc;

pub use commands::Operand;
pub use submission::Submission;
pub use transfers::Transfer;

use crate::activity::{Activity, Timeline};
use crate::handle::{Handle, State, object};
use crate::{Context, Device, Feature, QueueFlags, Result, backend, ensure};

object! {
    /// Commands for one device, run in order unless the queue is made out-of-order.
    ///
    /// Work starts without a flush. Dropping the queue neither waits for it nor cancels it.
    Queue(QueueState)
}

pub(crate) struct QueueState {
    timeline: Arc<Timeline>,
    key: usize,
    context: Context,
    pub device: usize,
    flags: QueueFlags,
}

impl State for QueueState {}

impl Drop for QueueState {
    fn drop(&mut self) {
        self.context.0.pool.activity.remove(self.key, &self.timeline);
    }
}

impl Queue {
    /// Makes a queue for a device of the context.
    ///
    /// A device without out-of-order queues runs the commands of one in order, which is a valid
    /// schedule.
    pub fn new(context: &Context, device: &Device, flags: QueueFlags) -> Result<Self> {
        let index = context.index_of(device)?;
        for both in [
            QueueFlags::PRIORITY_LOW | QueueFlags::PRIORITY_HIGH,
            QueueFlags::SUBMISSION_BATCHED | QueueFlags::SUBMISSION_IMMEDIATE,
        ] {
            ensure!(
                !flags.contains(both),
                ERROR_INVALID_QUEUE_PROPERTIES,
                "{both:?} contradict each other"
            );
        }
        ensure!(
            !flags.intersects(QueueFlags::ON_DEVICE | QueueFlags::ON_DEVICE_DEFAULT),
            ERROR_INVALID_QUEUE_PROPERTIES,
            "queues that kernels submit to are not supported"
        );
        if flags.contains(QueueFlags::PROFILING_ENABLE) {
            device.require(Feature::Profiling)?;
        }
        let mut supported = flags;
        if !device.has(Feature::OutOfOrderQueue) {
            supported.remove(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        }
        let backend = context.backend().create_queue(index, supported)?;
        let (key, timeline) = context.0.pool.activity.add(backend);
        let context = context.clone();
        Ok(Self(Handle::new(QueueState { timeline, key, context, device: index, flags })))
    }

    /// The context that it belongs to.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// The device that runs its commands.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.context().devices()[self.0.device]
    }

    /// The flags that it was made with.
    #[inline]
    pub fn flags(&self) -> QueueFlags {
        self.0.flags
    }

    /// Hands any batched work to the device, without waiting for it.
    pub fn flush(&self) -> Result<()> {
        self.backend().flush()
    }

    /// Waits for all commands submitted so far.
    #[inline]
    pub fn finish(&self) -> Result<()> {
        if self.0.is_orphaned() {
            // The driver may be gone, and with it the reason for any error.
            _ = self.backend().finish();
            return Ok(());
        }
        self.activity().finish(&self.0.timeline)
    }

    /// Whether all commands submitted so far are complete.
    pub fn is_empty(&self) -> Result<bool> {
        self.backend().is_empty()
    }

    /// The driver's handle. Work put on it directly counts as the queue's own.
    pub fn native_handle(&self) -> Result<usize> {
        self.device().require(Feature::NativeHandles)?;
        let handle = self.backend().native_handle()?;
        self.activity().expose(&self.0.timeline);
        Ok(handle)
    }

    #[inline]
    pub(crate) fn backend(&self) -> &dyn backend::Queue {
        &*self.0.timeline.backend
    }

    #[inline]
    fn activity(&self) -> &Activity {
        &self.context().0.pool.activity
    }
}
