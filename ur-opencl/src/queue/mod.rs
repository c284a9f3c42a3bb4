//! Queues.

mod commands;
mod events;
mod handle;
mod host;
mod progress;
mod steps;
mod transfers;

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use handle::Handle;
use host::Work;
use parking_lot::Mutex;
use progress::Progress;
use smallvec::SmallVec;
pub use steps::Slot;
use steps::Steps;
use ur_core::backend::{self, Command, Memory, Ticket, lazily};
use ur_core::sys::EventStatus;
use ur_core::{Event, Feature, QueueFlags, Result, Times, device_info, ensure};

use crate::context::Context;
use crate::driver::{Owned, Raw, call, cl, create};

/// The most bytes that the host moves during a submission: about the cost of submitting them.
const DIRECT_WHEN_SUBMITTED: usize = 64 << 10;
/// The same for a caller that waits anyway. It bounds how long other submissions are held back.
const DIRECT_WHEN_BLOCKING: usize = 1 << 20;
/// How long a driver gets to pass a marker through an idle queue.
const MARKER_GRACE: Duration = Duration::from_micros(200);

pub struct Queue {
    handle: Handle,
    progress: Progress,
    device: usize,
    in_order: bool,
    profiling: bool,
    host_transfers: bool,
    exact_waits: bool,
    /// Only launches may enter the driver together, since any other command may hold a marker.
    fragile_markers: bool,
    local_memory: u64,
    /// The marker by which `is_empty` last asked.
    probe: Mutex<Option<Ticket>>,
    /// For each device, a profiling queue for the steps that cannot run on this one.
    side_queues: Box<[OnceLock<Handle>]>,
    /// Stands for the commands that the host ran, where OpenCL needs an event.
    done: OnceLock<Owned>,
    /// What timestamps write to.
    scratch: OnceLock<Owned>,
    context: Context,
}

impl Queue {
    pub fn new(context: &Context, device: usize, flags: QueueFlags) -> Result<Self> {
        let in_order = !flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let profiling = flags.contains(QueueFlags::PROFILING_ENABLE);
        Ok(Self {
            handle: Handle::new(context, device, in_order, profiling)?,
            progress: Progress::default(),
            device,
            in_order,
            profiling,
            host_transfers: context.all_have(Feature::HostTransfers),
            fragile_markers: !in_order
                && !context.devices()[device].has(Feature::ConcurrentMarkers),
            exact_waits: context.devices()[device].has(Feature::ExactWaits),
            local_memory: context.devices()[device].info(device_info::LOCAL_MEM_SIZE)?,
            probe: Mutex::new(None),
            side_queues: context.devices().iter().map(|_| OnceLock::new()).collect(),
            done: OnceLock::new(),
            scratch: OnceLock::new(),
            context: context.clone(),
        })
    }

    /// Some drivers abort the process if the local arguments do not fit.
    #[inline]
    pub fn require_local_memory(&self, size: usize) -> Result<()> {
        let most = self.local_memory;
        ensure!(
            size as u64 <= most,
            ERROR_OUT_OF_RESOURCES,
            "the local arguments need {size} bytes, and the device has {most}"
        );
        Ok(())
    }

    fn side_queue(&self, device: usize) -> Result<Raw> {
        let in_order =
            self.in_order || !self.context.devices()[device].has(Feature::OutOfOrderQueue);
        lazily(&self.side_queues[device], || Handle::new(&self.context, device, in_order, true))
            .map(Handle::raw)
    }

    /// The event at which a ticket of this context completes.
    ///
    /// # Safety
    /// The ticket is live.
    #[inline]
    unsafe fn event(&self, ticket: Ticket) -> Result<Raw> {
        // SAFETY: the caller vouches for the ticket, and the user event is ours to complete.
        unsafe {
            if ticket != events::DONE {
                return Ok(events::last(ticket));
            }
            lazily(&self.done, || {
                let event = events::own(create!(clCreateUserEvent(self.context.raw()))?);
                call!(clSetUserEventStatus(event.raw(), cl::CL_COMPLETE)).map(|()| event)
            })
            .map(Owned::raw)
        }
    }

    /// OpenCL promises progress, and waits between queues, only for commands that are flushed.
    #[inline]
    fn push(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(clFlush(self.handle.raw())) }
    }

    /// Runs a command on this thread, if it is the host's to run and nothing must precede it.
    ///
    /// # Safety
    /// The memory that the command names is valid.
    #[inline]
    unsafe fn run_directly(&self, command: &Command<'_>, after: &[Event], most: usize) -> bool {
        let Some((Memory::Address(to), work)) = Work::of(command) else { return false };
        self.host_transfers
            && work.size() <= most
            && !self.handle.is_exposed()
            && after.iter().all(|event| event.status() == Ok(EventStatus::COMPLETE))
            // SAFETY: the caller vouches for the memory.
            && self.progress.run_if_idle(|| unsafe { work.run(to) })
    }

    /// # Safety
    /// As for [`backend::Queue::submit`].
    #[inline]
    unsafe fn enqueue(
        &self,
        command: &Command<'_>,
        after: &[Event],
        signal: bool,
    ) -> Result<Ticket> {
        let mut list = SmallVec::<[Raw; 16]>::new();
        for event in after {
            // SAFETY: an event keeps its ticket alive.
            list.push(unsafe { self.event(event.ticket().1) }?);
        }
        let alone = self.fragile_markers && !matches!(command, Command::Launch(_));
        let turn = if alone { self.progress.begin_alone() } else { self.progress.begin() };
        let mut steps = Steps::new(self, &list, signal);
        // SAFETY: the caller vouches for the command.
        let enqueued = unsafe { steps.command(command) };
        enqueued.and(self.push())?;
        let ticket = steps.into_ticket();
        if signal {
            let waits_for_all =
                after.is_empty() && matches!(command, Command::Marker | Command::Barrier);
            turn.issued(ticket.0, self.in_order || waits_for_all);
        }
        Ok(ticket)
    }

    /// Asks the driver about a ticket. If it is complete, so is the work that it follows.
    #[inline]
    fn observe(
        &self,
        ticket: Ticket,
        ask: impl FnOnce() -> Result<EventStatus>,
    ) -> Result<EventStatus> {
        if ticket == events::DONE {
            return Ok(EventStatus::COMPLETE);
        }
        let (covered, status) = (self.progress.covered_by(ticket.0), ask()?);
        if let Some(position) = covered.filter(|_| status == EventStatus::COMPLETE) {
            self.progress.completed(position);
        }
        Ok(status)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Some(marker) = self.probe.get_mut().take() {
            // SAFETY: the probe owns its ticket.
            unsafe { events::release(marker) }
        }
    }
}

impl backend::Queue for Queue {
    #[inline]
    unsafe fn submit(
        &self,
        command: &Command<'_>,
        after: &[Event],
        signal: bool,
    ) -> Result<Ticket> {
        let is_timed = signal && self.profiling;
        // SAFETY: the caller vouches for the command.
        unsafe {
            if !is_timed && self.run_directly(command, after, DIRECT_WHEN_SUBMITTED) {
                return Ok(events::DONE);
            }
            self.enqueue(command, after, signal)
        }
    }

    unsafe fn run(&self, command: &Command<'_>, after: &[Event]) -> Result<()> {
        // SAFETY: the caller vouches for the command, and the ticket is our own.
        unsafe {
            if self.run_directly(command, after, DIRECT_WHEN_BLOCKING) {
                return Ok(());
            }
            let ticket = self.enqueue(command, after, true)?;
            let outcome = self.wait(ticket);
            self.release(ticket);
            outcome
        }
    }

    fn flush(&self) -> Result<()> {
        self.push()
    }

    fn finish(&self) -> Result<()> {
        let position = self.progress.position();
        if !self.handle.is_exposed() && self.progress.is_idle() {
            return Ok(());
        }
        // SAFETY: a marker names no memory, and the queue is live.
        unsafe {
            // The marker inside `clFinish` could be kept apart only by blocking all submissions.
            if self.fragile_markers {
                return self.run(&Command::Marker, &[]);
            }
            call!(clFinish(self.handle.raw()))?;
        }
        self.progress.completed(position);
        Ok(())
    }

    fn is_empty(&self) -> Result<bool> {
        let exposed = self.handle.is_exposed();
        let known_idle = || !exposed && self.progress.is_idle();
        if known_idle() {
            return Ok(true);
        }
        let is_over = |marker| -> Result<bool> {
            // SAFETY: the probe's ticket is live.
            let status = unsafe { self.status(marker) }?;
            Ok(matches!(status, EventStatus::COMPLETE | EventStatus::ERROR))
        };
        let mut probe = self.probe.lock();
        if let Some(marker) = *probe {
            if !is_over(marker)? {
                return Ok(false);
            }
            *probe = None;
            // SAFETY: that was its only owner.
            unsafe { events::release(marker) };
            if known_idle() {
                return Ok(true);
            }
        }
        // SAFETY: a marker names no memory.
        let marker = *probe.insert(unsafe { self.enqueue(&Command::Marker, &[], true) }?);
        // Unseen work makes each marker stale by the next call, so this one has to tell.
        let deadline = Instant::now() + if exposed { MARKER_GRACE } else { Duration::ZERO };
        while !is_over(marker)? {
            if Instant::now() >= deadline {
                return Ok(false);
            }
            std::thread::yield_now();
        }
        Ok(true)
    }

    unsafe fn status(&self, ticket: Ticket) -> Result<EventStatus> {
        // SAFETY: the caller vouches for the ticket.
        self.observe(ticket, || unsafe { events::status(events::last(ticket)) })
    }

    unsafe fn wait(&self, ticket: Ticket) -> Result<()> {
        // With nothing behind the command, a driver that puts this thread to work is quickest.
        let is_last = || !self.handle.is_exposed() && self.progress.is_last(ticket.0);
        // SAFETY: the caller vouches for the ticket.
        let wait = || unsafe {
            let event = events::last(ticket);
            if self.exact_waits || is_last() {
                events::wait(event)
            } else {
                events::wait_passively(event)
            }
        };
        self.observe(ticket, || wait().map(|()| EventStatus::COMPLETE)).map(drop)
    }

    unsafe fn times(&self, ticket: Ticket) -> Result<Times> {
        // SAFETY: the caller vouches for the ticket, and a timed command has events.
        unsafe { events::times(ticket) }
    }

    #[inline]
    unsafe fn release(&self, ticket: Ticket) {
        // SAFETY: the caller gives the ticket up.
        unsafe { events::release(ticket) }
    }

    unsafe fn native_event(&self, ticket: Ticket) -> Result<usize> {
        // SAFETY: the caller vouches for the ticket.
        unsafe { self.event(ticket) }.map(|event| event as usize)
    }

    fn native_handle(&self) -> Result<usize> {
        Ok(self.handle.expose() as usize)
    }
}
