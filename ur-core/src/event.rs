//! The progress of one command.

use ur_sys::{Command, EventStatus};

use crate::backend::{self, Ticket};
use crate::handle::{Handle, object, recycled};
use crate::{Feature, Queue, QueueFlags, Result, ensure};

object! {
    /// The progress of one command. Dropping it neither waits for the command nor cancels it.
    Event(EventState)
}

pub(crate) struct EventState {
    queue: Queue,
    ticket: Ticket,
    command: Command,
}

/// When a command passed each stage, in nanoseconds of the device's clock; never descending.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    /// The caller enqueued it.
    pub queued: u64,
    /// It was handed to the device.
    pub submit: u64,
    /// It began to run.
    pub start: u64,
    /// It was complete.
    pub end: u64,
}

recycled!(EventState);

impl Drop for EventState {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the event owns a ticket of this queue.
        unsafe { self.queue.backend().release(self.ticket) }
    }
}

impl Event {
    /// Takes over a ticket that `queue`'s backend issued.
    #[inline]
    pub(crate) fn new(queue: &Queue, ticket: Ticket, command: Command) -> Self {
        Self(Handle::new(EventState { queue: queue.clone(), ticket, command }))
    }

    /// The queue that the command went to.
    #[inline]
    pub fn queue(&self) -> &Queue {
        &self.0.queue
    }

    /// What kind of command it is.
    pub fn command(&self) -> Command {
        self.0.command
    }

    /// For backends: the queue that issued the event, and its ticket, live while the event is.
    #[inline]
    pub fn ticket(&self) -> (&dyn backend::Queue, Ticket) {
        (self.queue().backend(), self.0.ticket)
    }

    /// How far the command has come.
    pub fn status(&self) -> Result<EventStatus> {
        let (queue, ticket) = self.ticket();
        // SAFETY: the event owns the ticket.
        unsafe { queue.status(ticket) }
    }

    /// Waits until the command is complete.
    #[inline]
    pub fn wait(&self) -> Result<()> {
        let (queue, ticket) = self.ticket();
        // SAFETY: the event owns the ticket.
        unsafe { queue.wait(ticket) }
    }

    /// Waits for the command and tells when it ran. It needs a profiling queue, unless it is a
    /// [`timestamp`](crate::Submission::timestamp).
    pub fn times(&self) -> Result<Times> {
        self.require_times()?;
        self.wait()?;
        let (queue, ticket) = self.ticket();
        // SAFETY: the event owns the ticket.
        unsafe { queue.times(ticket) }
    }

    /// [`Times::submit`], without waiting for the command where the driver allows.
    pub fn submit_time(&self) -> Result<u64> {
        self.require_times()?;
        let (queue, ticket) = self.ticket();
        // SAFETY: the event owns the ticket.
        unsafe { queue.submit_time(ticket) }
    }

    fn require_times(&self) -> Result<()> {
        if self.command() == Command::TIMESTAMP_RECORDING_EXP {
            return Ok(());
        }
        self.queue().device().require(Feature::Profiling)?;
        ensure!(
            self.queue().flags().contains(QueueFlags::PROFILING_ENABLE),
            ERROR_PROFILING_INFO_NOT_AVAILABLE,
            "the event's queue was made without profiling"
        );
        Ok(())
    }

    /// The driver's handle, valid while the event lives.
    pub fn native_handle(&self) -> Result<usize> {
        self.queue().device().require(Feature::NativeHandles)?;
        let (queue, ticket) = self.ticket();
        // SAFETY: the event owns the ticket.
        unsafe { queue.native_event(ticket) }
    }
}
