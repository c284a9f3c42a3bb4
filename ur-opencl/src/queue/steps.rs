//! One command as a chain of OpenCL commands; usually a chain of one.

use std::ptr::{null, null_mut};

use ur_core::Result;
use ur_core::backend::Ticket;

use super::Queue;
use super::events::{self, Start};
use crate::driver::{Owned, Raw, call, cl};

/// What every `clEnqueue*` function takes: a queue, a wait list and a place for the event.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub queue: &'a Queue,
    pub raw: Raw,
    pub after: &'a [Raw],
    pub event: *mut Raw,
}

impl Slot<'_> {
    #[inline]
    pub fn count(&self) -> u32 {
        self.after.len() as u32
    }

    #[inline]
    pub fn list(&self) -> *const Raw {
        if self.after.is_empty() { null() } else { self.after.as_ptr() }
    }

    pub fn marker(self) -> Result<()> {
        // SAFETY: the queue and the events are live.
        unsafe {
            call!(clEnqueueMarkerWithWaitList(self.raw, self.count(), self.list(), self.event))
        }
    }

    pub fn barrier(self) -> Result<()> {
        // SAFETY: the queue and the events are live.
        unsafe {
            call!(clEnqueueBarrierWithWaitList(self.raw, self.count(), self.list(), self.event))
        }
    }
}

/// The first step waits for the command's wait list, and each other for the one before.
pub struct Steps<'a> {
    pub queue: &'a Queue,
    after: &'a [Raw],
    signal: bool,
    /// Whether even a step that looks like the last needs an event.
    chained: bool,
    start: Option<Start>,
    latest: Option<Owned>,
}

impl<'a> Steps<'a> {
    #[inline]
    pub fn new(queue: &'a Queue, after: &'a [Raw], signal: bool) -> Self {
        Self { queue, after, signal, chained: signal, start: None, latest: None }
    }

    /// Enqueues the step that ends the command.
    #[inline]
    pub fn last(&mut self, enqueue: impl FnOnce(Slot<'_>) -> Result<()>) -> Result<()> {
        self.enqueue(self.queue.handle.raw(), self.chained, enqueue)
    }

    /// Lets more steps follow [`Steps::last`], for a command that is made of other commands.
    pub fn chain_all(&mut self) {
        self.chained = true;
    }

    /// Enqueues a step that another may follow.
    pub fn step(&mut self, enqueue: impl FnOnce(Slot<'_>) -> Result<()>) -> Result<()> {
        self.enqueue(self.queue.handle.raw(), true, enqueue)
    }

    /// Enqueues a step on a device's side queue, between markers that keep its place in ours.
    /// Gives the step's event.
    pub fn aside(
        &mut self,
        device: usize,
        enqueue: impl FnOnce(Slot<'_>) -> Result<()>,
    ) -> Result<Owned> {
        let side = self.queue.side_queue(device)?;
        self.step(|slot| slot.marker())?;
        self.queue.push()?;
        self.enqueue(side, true, enqueue)?;
        let event = self.latest.as_ref().map_or(null_mut(), Owned::raw);
        // SAFETY: the queue and the event are live, and we take a reference of our own.
        let event = unsafe {
            call!(clFlush(side))?;
            call!(clRetainEvent(event)).map(|()| events::own(event))?
        };
        self.step(|slot| slot.marker()).map(|()| event)
    }

    #[inline]
    fn enqueue(
        &mut self,
        raw: Raw,
        signal: bool,
        enqueue: impl FnOnce(Slot<'_>) -> Result<()>,
    ) -> Result<()> {
        let (mut event, previous) = (null_mut(), self.latest.as_ref().map(Owned::raw));
        let after = previous.as_ref().map_or(self.after, std::slice::from_ref);
        enqueue(Slot {
            queue: self.queue,
            raw,
            after,
            event: if signal { &raw mut event } else { null_mut() },
        })?;
        // SAFETY: the driver has made the event for us.
        let previous =
            std::mem::replace(&mut self.latest, signal.then(|| unsafe { events::own(event) }));
        if self.queue.profiling && self.start.is_none() {
            self.start = previous.map(Start::First);
        }
        Ok(())
    }

    /// Runs `steps`, which may use `memory`, and frees that when all that they enqueued is over.
    pub fn with_memory(
        &mut self,
        mut memory: Vec<u8>,
        steps: impl FnOnce(&mut Self, usize) -> Result<()>,
    ) -> Result<()> {
        unsafe extern "C" fn free(_event: Raw, _status: cl::cl_int, memory: Raw) {
            // SAFETY: this is the box made below, and the driver calls once.
            drop(unsafe { Box::<Vec<u8>>::from_raw(memory.cast()) });
        }
        let outcome = steps(self, memory.as_mut_ptr() as usize);
        if let Some(event) = &self.latest {
            let memory = Box::into_raw(Box::new(memory)).cast();
            // SAFETY: the event is live. If the call fails the memory leaks, as it may be in use.
            unsafe { call!(clSetEventCallback(event.raw(), cl::CL_COMPLETE, Some(free), memory)) }?;
        }
        outcome
    }

    /// Makes the command a timestamp of the moment at which `step` ends.
    pub fn time_by(&mut self, step: Owned) {
        self.start = Some(Start::Moment(step));
    }

    #[inline]
    pub fn into_ticket(self) -> Ticket {
        let Self { signal, start, latest, .. } = self;
        latest.filter(|_| signal).map_or(events::DONE, |last| events::ticket(start, last))
    }
}
