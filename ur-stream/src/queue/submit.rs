//! How each kind of command gets onto a lane.

use smallvec::SmallVec;
use ur_core::backend::{Command, Launch, Ticket, downcast};
use ur_core::{Event, QueueFlags, Result};

use super::lane::Lane;
use super::pacing::Pace;
use super::spread::Work;
use super::state::{Point, State};
use super::{Locked, Queue};
use crate::driver::{self, Stream};
use crate::helpers::HelperCall;
use crate::kernel::Kernel;

/// What the caller wants to know of a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Signal {
    Nothing,
    Completion,
    Times,
}

/// A command that has its lane and its place in the order, and the queue locked.
pub(super) struct Placed<'a> {
    queue: &'a Queue,
    state: Locked<'a>,
    lane: usize,
    signal: Signal,
}

impl Queue {
    /// Locks the queue, and orders a command behind its wait list.
    #[inline]
    pub(super) fn place(&self, after: &[Event], signal: Signal, work: Work) -> Result<Placed<'_>> {
        let mut own = SmallVec::<[Point; 16]>::new();
        let mut foreign = SmallVec::<[driver::Event; 16]>::new();
        for (queue, ticket) in after.iter().map(Event::ticket) {
            let queue: &Self = downcast(queue)?;
            if !std::ptr::eq(queue, self) {
                // Before our own lock, so that no thread holds two.
                foreign.extend(queue.dependency(ticket.into())?);
            } else if self.flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE) {
                own.push(ticket.into());
            }
        }
        let mut state = self.lock();
        let lane = state.place(&own, &foreign, work)?;
        Ok(Placed { queue: self, state, lane, signal })
    }

    /// # Safety
    /// As for [`ur_core::backend::Queue::submit`]. If `blocking`, the caller waits right after.
    #[inline]
    pub(super) unsafe fn dispatch(
        &self,
        command: &Command<'_>,
        after: &[Event],
        signal: Signal,
        blocking: bool,
    ) -> Result<(usize, Ticket)> {
        let work = match command {
            Command::Launch(launch) => Work::Kernel(std::ptr::from_ref(launch.kernel).addr()),
            Command::Marker | Command::Barrier | Command::Timestamp if after.is_empty() => {
                Work::Join
            }
            _ => Work::Other,
        };
        let mut placed = self.place(after, signal, work)?;
        let lane = placed.lane;
        let gpu = self.gpu;
        // SAFETY: the caller vouches for the memory, and `direct` makes the device current.
        let ticket = unsafe {
            match *command {
                Command::Launch(launch) => placed.launch(launch),
                Command::Copy { to, from, size } => {
                    self.copy(placed, to.raw(), from.raw(), size, blocking)
                }
                Command::Fill { to, pattern, size } => self.fill(placed, to.raw(), pattern, size),
                Command::CopyRect { to, from, ref rect } => {
                    placed.direct(|stream| gpu.driver.copy_rect(stream, to.raw(), from.raw(), rect))
                }
                Command::Prefetch { address, size, to_host } if self.takes_hints => {
                    placed.direct(|stream| {
                        gpu.driver.prefetch(
                            stream,
                            address,
                            size,
                            (!to_host).then_some(gpu.ordinal),
                        )
                    })
                }
                Command::Advise { address, size, advice } if self.takes_hints => {
                    placed.direct(|_| gpu.driver.advise(address, size, advice, gpu.ordinal))
                }
                _ => {
                    if after.is_empty() {
                        placed.state.join(lane)?;
                    }
                    if matches!(command, Command::Barrier) {
                        placed.state.raise_barrier(lane, after.is_empty());
                    }
                    placed.end(None)
                }
            }
        }?;
        Ok((lane, ticket))
    }
}

impl Placed<'_> {
    fn lane(&mut self) -> &mut Lane {
        &mut self.state.lanes[self.lane]
    }

    /// Whether a kernel would now be gathered with others.
    pub fn would_gather(&self) -> bool {
        self.state.gathering(self.lane).is_some()
    }

    #[inline]
    fn launch(mut self, launch: &Launch<'_>) -> Result<Ticket> {
        let kernel: &Kernel = downcast(launch.kernel)?;
        let (cooperative, cluster) = (launch.options.cooperative, launch.options.cluster);
        let alone = cooperative || cluster.is_some();
        let pace = if alone {
            self.state.flush().map(|()| Pace::Issue)
        } else {
            self.state.pace(self.lane)
        }?;
        let batch = &mut self.lane().batch;
        let first = batch.begin();
        let (function, geometry) =
            kernel.lay_out(launch, |argument| batch.push_argument(argument))?;
        batch.end(first, function, geometry);
        if !alone {
            return self.issue(|state, lane| state.proceed(lane, pace));
        }
        let gpu = self.queue.gpu;
        self.issue(|state, lane| {
            let _current = gpu.enter()?;
            state.lanes[lane].issue(|lane, _| {
                lane.start_timing(0)?;
                // SAFETY: the device is current, and the submitter vouches for the launch.
                unsafe {
                    gpu.driver.launch_with(lane.stream, &lane.batch.call(0), cooperative, cluster)
                }
            })
        })
    }

    pub fn launch_helper(mut self, call: &HelperCall<'_>) -> Result<Ticket> {
        let pace = self.state.pace(self.lane)?;
        let batch = &mut self.lane().batch;
        let first = batch.begin();
        call.arguments().for_each(|argument| batch.push_argument(argument));
        batch.end(first, call.function, call.geometry);
        self.issue(|state, lane| state.proceed(lane, pace))
    }

    /// Marks the launch that was just added to the batch, and lets `go` decide when it is issued.
    #[inline]
    fn issue(mut self, go: impl FnOnce(&mut State, usize) -> Result<()>) -> Result<Ticket> {
        let lane = self.lane;
        let timing = (self.signal == Signal::Times).then(|| self.state.timing()).transpose();
        let timing = timing.inspect_err(|_| _ = self.lane().batch.nodes.pop())?;
        let mark = (self.signal != Signal::Nothing).then(|| self.lane().mark_end(timing));
        let mut outcome = go(&mut self.state, lane);
        if let Some(mark) = mark.filter(|_| self.state.exposed && outcome.is_ok()) {
            // Work that others put on the stream must not get ahead of the record.
            outcome = self.queue.gpu.with(|_| self.lane().event(mark)).map(drop);
        }
        outcome
            .inspect_err(|_| mark.into_iter().for_each(|mark| self.lane().marks.release(mark)))?;
        Ok(mark.map_or(Ticket::default(), |mark| Point { lane, mark }.into()))
    }

    /// Makes driver calls on the lane's stream, with the device current. They may block, so the
    /// queue is unlocked meanwhile.
    pub fn direct(mut self, calls: impl FnOnce(Stream) -> Result<()>) -> Result<Ticket> {
        let gpu = self.queue.gpu;
        let _current = gpu.enter()?;
        let stream = self.lane().begin_direct()?;
        let mut timing = (self.signal == Signal::Times).then(|| self.state.timing()).transpose()?;
        if let Some(timing) = &mut timing {
            timing.start = Some(self.lane().mark_start()?);
        }
        // Counted again afterwards, since a wait in between may have missed it.
        let enqueued = self.state.unlocked(|| calls(stream));
        let in_flight = enqueued.is_ok();
        let outcome = enqueued.and(self.lane().begin_direct());
        self.state.note_submission();
        if let (Err(_), Some(start)) = (&outcome, timing.as_ref().and_then(|timing| timing.start)) {
            self.lane().marks.release(start);
        }
        let ticket = outcome.and_then(move |_| self.end(timing));
        if in_flight && ticket.is_err() {
            // A caller that is told of a failure may free the command's memory at once.
            // SAFETY: the device is current, and the stream lives as long as the queue.
            _ = unsafe { gpu.driver.synchronize_stream(stream) };
        }
        ticket
    }

    /// The ticket of a command that ends where the lane now does.
    fn end(mut self, timing: Option<super::marks::Timing>) -> Result<Ticket> {
        let lane = self.lane;
        if self.signal == Signal::Nothing {
            return Ok(Ticket::default());
        }
        if self.signal == Signal::Completion && !self.state.exposed {
            return Ok(Point { lane, mark: self.lane().mark_end(None) }.into());
        }
        // A time must be taken now, and on an exposed stream the end is not where we last saw it.
        let _current = self.queue.gpu.enter()?;
        let timing = match timing {
            None if self.signal == Signal::Times => Some(self.state.timing()?),
            timing => timing,
        };
        self.lane().begin_direct()?;
        let mark = self.lane().mark_end(timing);
        self.lane().event(mark).inspect_err(|_| self.lane().marks.release(mark))?;
        Ok(Point { lane, mark }.into())
    }
}
