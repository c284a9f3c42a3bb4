//! Queues: which list a command goes to, and what it waits for there.

mod command;
mod event;
mod lane;
mod pieces;
mod relay;

use std::sync::Arc;

use command::Recorder;
use event::Signal;
pub use lane::Step;
use lane::{Lane, Wanted};
use level_zero_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;
use ur_core::backend::{self, Command, Ticket};
use ur_core::sys::EventStatus;
use ur_core::{Error, Event, QueueFlags, Result, Times, UsmKind, error};

use crate::context::{Context, Member};

/// The compute lists among which an out-of-order queue spreads its commands.
const OUT_OF_ORDER_LANES: usize = 4;
/// A smaller copy is over before a change of engines would be.
const COPY_ENGINE_BYTES: usize = 256 << 10;

pub struct Queue {
    state: Mutex<State>,
    context: Context,
    device: usize,
    in_order: bool,
    profiling: bool,
}

struct State {
    /// The compute lanes, then the copy engine's if there is one.
    lanes: Vec<Lane>,
    compute_lanes: usize,
    /// The lane of the last command; out of order, of the last that was not on the copy engine.
    current: usize,
}

/// # Safety
/// A queue of this backend issued the ticket, which is not released during `'a`.
unsafe fn signal<'a>(ticket: Ticket) -> &'a Signal {
    // SAFETY: such a ticket is a reference to a signal.
    unsafe { &*(ticket.0 as *const Signal) }
}

impl Queue {
    pub fn new(context: &Context, device: usize, flags: QueueFlags) -> Result<Self> {
        let Member { gpu, copy_group, .. } = &context.members[device];
        let compute_group =
            gpu.compute_group().ok_or_else(|| Error::unsupported("compute engine"))?;
        let priority = if flags.contains(QueueFlags::PRIORITY_LOW) {
            ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW
        } else if flags.contains(QueueFlags::PRIORITY_HIGH) {
            ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH
        } else {
            ZE_COMMAND_QUEUE_PRIORITY_NORMAL
        };
        let in_order = !flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let compute_lanes = if in_order { 1 } else { OUT_OF_ORDER_LANES };
        let groups = std::iter::repeat_n(compute_group, compute_lanes).chain(*copy_group);
        let mut lanes: Vec<_> =
            groups.map(|group| Lane::new(context, device, group, priority)).collect();
        lanes[0].list()?;
        Ok(Self {
            state: Mutex::new(State { lanes, compute_lanes, current: 0 }),
            context: context.clone(),
            device,
            in_order,
            profiling: flags.contains(QueueFlags::PROFILING_ENABLE),
        })
    }

    fn member(&self) -> &Member {
        &self.context.members[self.device]
    }

    /// Copy engines are for crossing the bus. Within a device, a kernel copies faster.
    #[inline]
    fn suits_copy_engine(&self, command: &Command<'_>) -> Result<bool> {
        let Command::Copy { to, from, size: COPY_ENGINE_BYTES.. } = *command else {
            return Ok(false);
        };
        if self.member().copy_group.is_none() {
            return Ok(false);
        }
        let kind =
            |address| Ok(self.context.locate(address)?.map_or(UsmKind::Host, |found| found.0));
        Ok::<_, Error>((kind(to.raw())?, kind(from.raw())?)).map(|kinds| {
            matches!(kinds, (UsmKind::Host, UsmKind::Device) | (UsmKind::Device, UsmKind::Host))
        })
    }

    /// The signals in a wait list that the queue's own order does not cover.
    fn awaited<'a>(&'a self, after: &'a [Event]) -> impl Iterator<Item = Arc<Signal>> + 'a {
        after.iter().filter_map(move |event| {
            let (queue, ticket) = event.ticket();
            let signal = ticket.0 as *const Signal;
            // SAFETY: an event of this context holds a reference to a signal.
            (!(self.in_order && std::ptr::addr_eq(queue, self))).then(|| unsafe {
                Arc::increment_strong_count(signal);
                Arc::from_raw(signal)
            })
        })
    }
}

impl State {
    /// Picks the lane for a command of an in-order queue, and orders it behind the other lane.
    #[inline]
    fn next_in_order(&mut self, is_marker: bool, on_copy_engine: bool) -> Result<usize> {
        let next = match on_copy_engine {
            _ if is_marker => self.current,
            true if !self.lanes[0].exposed => self.compute_lanes,
            _ => 0,
        };
        if next != self.current {
            self.follow_others(next)?;
            self.current = next;
        }
        Ok(next)
    }

    fn next_out_of_order(&mut self, after: &[Event], on_copy_engine: bool) -> usize {
        // Straight behind a command that it waits for, a command needs no event.
        let ends_with_awaited = |lane: &Lane| {
            let tail = lane.tail().map(|tail| Ticket(Arc::as_ptr(tail) as u64));
            after.iter().any(|event| Some(event.ticket().1) == tail)
        };
        let compute = &self.lanes[..self.compute_lanes];
        if self.lanes[0].exposed {
            return 0;
        } else if on_copy_engine {
            return compute.len();
        }
        let fallback = if self.lanes[self.current].is_known_idle() { 0 } else { 1 };
        let fallback = (self.current + fallback) % compute.len();
        self.current = compute.iter().position(ends_with_awaited).unwrap_or(fallback);
        self.current
    }

    /// Makes a lane's next command wait for all work on the others.
    fn follow_others(&mut self, follower: usize) -> Result<()> {
        for other in (0..self.lanes.len()).filter(|&other| other != follower) {
            if !self.lanes[other].is_known_idle() {
                let (_, end) = self.lanes[other].end()?;
                self.lanes[follower].waits.push(end);
            }
        }
        Ok(())
    }

    /// Makes the other lanes' next commands wait for all work on one. That covers what they waited
    /// for until now, which was an earlier barrier.
    fn lead_others(&mut self, leader: usize) -> Result<()> {
        let (_, end) = self.lanes[leader].end()?;
        for (_, lane) in self.lanes.iter_mut().enumerate().filter(|(other, _)| *other != leader) {
            lane.waits.clear();
            lane.waits.push(Arc::clone(&end));
        }
        Ok(())
    }
}

impl backend::Queue for Queue {
    unsafe fn submit(
        &self,
        command: &Command<'_>,
        after: &[Event],
        signal: bool,
    ) -> Result<Ticket> {
        let timed = signal && (self.profiling || matches!(command, Command::Timestamp));
        let submitted = timed.then(|| self.member().gpu.read_clock()).transpose()?;
        let mut command = command;
        // SAFETY: the caller vouches for the command.
        if !self.member().strangers.is_empty() && unsafe { self.relay(command, after) }? {
            command = &Command::Marker;
        }
        let is_marker = matches!(command, Command::Marker | Command::Barrier | Command::Timestamp);
        let on_copy_engine = self.suits_copy_engine(command)?;

        let state = &mut *self.state.lock();
        let index = if self.in_order {
            state.next_in_order(is_marker, on_copy_engine)?
        } else {
            state.next_out_of_order(after, on_copy_engine)
        };
        if is_marker && after.is_empty() && !self.in_order {
            state.follow_others(index)?;
        }
        let lane = &mut state.lanes[index];
        let standing_waits = lane.waits.len();
        for awaited in self.awaited(after) {
            if !lane.tail().is_some_and(|tail| Arc::ptr_eq(tail, &awaited)) {
                lane.waits.push(awaited);
            }
        }
        let recorder =
            Recorder::new(&self.context, lane, signal, submitted.map(|(_, ticks)| ticks));
        // SAFETY: the caller vouches for the command.
        if let Err(error) = unsafe { recorder.record(command, self.device) } {
            lane.waits.truncate(standing_waits);
            return Err(error);
        }
        let event = lane.tail().filter(|_| signal).cloned();
        if matches!(command, Command::Barrier) && !self.in_order {
            state.lead_others(index)?;
        }
        Ok(event.map_or(Ticket(0), |event| Ticket(Arc::into_raw(event) as u64)))
    }

    unsafe fn run(&self, command: &Command<'_>, after: &[Event]) -> Result<()> {
        // SAFETY: the caller vouches for the command, and the ticket is our own.
        unsafe {
            // The first steps of a command that failed must not outlast the caller's memory.
            let ticket = self.submit(command, after, true).inspect_err(|_| _ = self.finish())?;
            Arc::from_raw(ticket.0 as *const Signal).wait()
        }
    }

    fn finish(&self) -> Result<()> {
        // Waiting on a list itself would shut out other threads, so wait on events.
        let mut ends = SmallVec::<[_; OUT_OF_ORDER_LANES + 1]>::new();
        for (index, lane) in self.state.lock().lanes.iter_mut().enumerate() {
            if lane.is_busy() {
                ends.push((index, lane.end()?));
            }
        }
        ends.into_iter().try_for_each(|(index, (step, end))| {
            end.wait()?;
            self.state.lock().lanes[index].settle(step)
        })
    }

    fn is_empty(&self) -> Result<bool> {
        self.state.lock().lanes.iter_mut().try_fold(true, |idle, lane| Ok(idle && lane.is_idle()?))
    }

    unsafe fn status(&self, ticket: Ticket) -> Result<EventStatus> {
        // SAFETY: the caller vouches for the ticket.
        let complete = unsafe { signal(ticket) }.is_complete()?;
        Ok(if complete { EventStatus::COMPLETE } else { EventStatus::SUBMITTED })
    }

    unsafe fn wait(&self, ticket: Ticket) -> Result<()> {
        // SAFETY: the caller vouches for the ticket.
        unsafe { signal(ticket) }.wait()
    }

    unsafe fn times(&self, ticket: Ticket) -> Result<Times> {
        // SAFETY: the caller vouches for the ticket.
        let signal = unsafe { signal(ticket) };
        signal.times(signal.timing.as_ref().ok_or_else(untimed)?, &self.member().gpu)
    }

    unsafe fn submit_time(&self, ticket: Ticket) -> Result<u64> {
        // SAFETY: the caller vouches for the ticket.
        let timing = unsafe { signal(ticket) }.timing.as_ref().ok_or_else(untimed)?;
        Ok(self.member().gpu.clock.nanoseconds(timing.submitted))
    }

    unsafe fn release(&self, ticket: Ticket) {
        // SAFETY: the ticket is a reference to a signal, which the caller gives up.
        unsafe { Arc::decrement_strong_count(ticket.0 as *const Signal) }
    }

    unsafe fn native_event(&self, ticket: Ticket) -> Result<usize> {
        // SAFETY: the caller vouches for the ticket.
        Ok(unsafe { signal(ticket) }.raw() as usize)
    }

    /// An immediate command list, to which all later commands go.
    fn native_handle(&self) -> Result<usize> {
        let mut state = self.state.lock();
        if !state.lanes[0].exposed {
            state.follow_others(0)?;
            state.lanes[0].append_marker(Wanted::Nothing)?;
            (state.lanes[0].exposed, state.current) = (true, 0);
        }
        Ok(state.lanes[0].list()? as usize)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // After a failed wait there may be work left, whose list and events must not go.
        if let Err(error) = backend::Queue::finish(self)
            && self.state.get_mut().lanes.iter().any(Lane::is_busy)
        {
            log::warn!("leaking a queue that cannot be finished: {error}");
            std::mem::take(&mut self.state.get_mut().lanes).leak();
        }
    }
}

fn untimed() -> Error {
    error!(ERROR_PROFILING_INFO_NOT_AVAILABLE, "the command was not timed")
}
