//! A backend's queue, and the tickets that stand for its events.

use std::any::Any;

use ur_sys::EventStatus;

use super::Command;
use crate::{Error, Event, Result, Times};

/// A backend's whole share of an event: a word that only the issuing queue understands, such as a
/// driver's handle or a position in a stream. The core keeps it in an object that it recycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ticket(pub u64);

/// A queue of commands for one device.
///
/// Submitted work must make progress without a flush or a wait. When a queue is dropped, all its
/// work is complete and all its tickets are released.
///
/// # Safety
/// A ticket passed to any method was issued by this queue and has not been released.
#[allow(clippy::missing_safety_doc)]
pub trait Queue: Any + Send + Sync {
    /// Enqueues `command` to run once the events in `after`, all of this context, are complete.
    ///
    /// The ticket matters only if `signal` is set, and is then released later. A warm launch
    /// should allocate nothing and take at most one lock.
    ///
    /// # Safety
    /// The memory that `command` names stays valid until it completes. Patterns and argument
    /// values are the exception: the backend copies them now.
    unsafe fn submit(&self, command: &Command<'_>, after: &[Event], signal: bool)
    -> Result<Ticket>;

    /// Like [`Queue::submit`], but returns when the command is complete.
    unsafe fn run(&self, command: &Command<'_>, after: &[Event]) -> Result<()> {
        // SAFETY: the caller vouches for the command, and the ticket is our own.
        unsafe {
            let ticket = self.submit(command, after, true)?;
            let outcome = self.wait(ticket);
            self.release(ticket);
            outcome
        }
    }

    /// Hands any batched work to the device, without waiting for it.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Waits for all work submitted so far. Other threads can submit meanwhile.
    fn finish(&self) -> Result<()>;

    /// Whether all work submitted so far is complete. Does not block.
    fn is_empty(&self) -> Result<bool>;

    /// How far a command has come.
    unsafe fn status(&self, ticket: Ticket) -> Result<EventStatus>;

    /// Waits for a command, and for nothing that was submitted after it.
    unsafe fn wait(&self, ticket: Ticket) -> Result<()>;

    /// When a complete command ran. The queue is a profiling one, or the command is
    /// [`Command::Timestamp`].
    unsafe fn times(&self, _ticket: Ticket) -> Result<Times> {
        Err(Error::unsupported("profiling"))
    }

    /// When a command was submitted, which is known before it completes.
    unsafe fn submit_time(&self, ticket: Ticket) -> Result<u64> {
        // SAFETY: the caller vouches for the ticket.
        unsafe { self.wait(ticket).and_then(|()| self.times(ticket)).map(|times| times.submit) }
    }

    /// Forgets a ticket, whose command may still be running.
    unsafe fn release(&self, ticket: Ticket);

    /// The driver's handle of an event, valid until the ticket is released.
    unsafe fn native_event(&self, _ticket: Ticket) -> Result<usize> {
        Err(Error::unsupported("native event handles"))
    }

    /// The driver's handle. From now on the caller may put work on it unseen.
    fn native_handle(&self) -> Result<usize> {
        Err(Error::unsupported("native queue handles"))
    }
}
