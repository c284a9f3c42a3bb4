//! The one path by which commands reach a backend.

use parking_lot::MutexGuard;
use ur_sys::Command as Kind;

use super::Queue;
use crate::backend::Command;
use crate::{Access, Buffer, Event, QueueFlags, Result};

/// How one command is to be submitted. The methods that name the command submit it.
///
/// They return an event exactly when [`Submission::with_event`] asked for one. The safe methods
/// of [`Queue`] cover the common cases.
#[must_use]
pub struct Submission<'a> {
    pub(crate) queue: &'a Queue,
    after: &'a [Event],
    blocking: bool,
    signal: bool,
    migration: Option<MutexGuard<'a, ()>>,
}

impl Queue {
    /// Starts a command that waits for no event, does not block and makes no event.
    #[inline]
    pub fn submit(&self) -> Submission<'_> {
        Submission { queue: self, after: &[], blocking: false, signal: false, migration: None }
    }
}

impl<'a> Submission<'a> {
    /// Holds the command back until these events, all of the queue's context, are complete.
    #[inline]
    pub fn after(self, after: &'a [Event]) -> Self {
        Self { after, ..self }
    }

    /// Whether to return only when the command is complete.
    #[inline]
    pub fn blocking(self, blocking: bool) -> Self {
        Self { blocking, ..self }
    }

    /// Whether to make an event for the command.
    #[inline]
    pub fn with_event(self, signal: bool) -> Self {
        Self { signal, ..self }
    }

    /// Brings a buffer's contents to the queue's device.
    #[inline]
    pub(crate) fn use_buffer(&mut self, buffer: &Buffer, access: Access) -> Result<()> {
        let context = self.queue.context();
        context.require_same(buffer.context(), "buffer")?;
        if buffer.migrates() && self.migration.is_none() {
            self.migration = Some(context.0.migration.lock());
        }
        buffer.prepare(self.queue.0.device, access)
    }

    /// Submits a command that does nothing but keep its place in the order.
    pub(crate) fn nothing(self, kind: Kind) -> Result<Option<Event>> {
        // SAFETY: a marker names no memory.
        unsafe { self.send(kind, &Command::Marker) }
    }

    /// # Safety
    /// The memory that the command names stays valid until it completes.
    #[inline]
    pub(crate) unsafe fn send(self, kind: Kind, command: &Command<'_>) -> Result<Option<Event>> {
        let Self { queue, after, blocking, signal, migration } = self;
        for event in after {
            queue.context().require_same(event.queue().context(), "event in the wait list")?;
        }
        let (backend, timeline) = (queue.backend(), &*queue.0.timeline);
        if blocking && !signal && migration.is_none() {
            // SAFETY: the caller vouches for the command.
            let run = || unsafe { backend.run(command, after) };
            let in_order = !queue.flags().contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
            let outcome = if in_order { queue.activity().drain(timeline, run) } else { run() };
            return outcome.inspect_err(|_| queue.activity().submitted(timeline)).map(|()| None);
        }
        // SAFETY: the caller vouches for the command.
        let ticket = unsafe { backend.submit(command, after, signal || blocking) };
        // Even a command that failed may have enqueued part of its work.
        queue.activity().submitted(timeline);
        drop(migration);
        let ticket = ticket?;
        let event = (signal || blocking).then(|| Event::new(queue, ticket, kind));
        if let Some(event) = event.as_ref().filter(|_| blocking) {
            event.wait()?;
        }
        Ok(event.filter(|_| signal))
    }
}
