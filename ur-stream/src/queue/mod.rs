//! A queue: its lock, and the waits, which never hold it.

mod batch;
mod chains;
mod lane;
mod marks;
mod pacing;
mod spread;
mod state;
mod submit;
mod transfers;

use std::cmp::Ordering;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;
use state::{Point, State};
use submit::Signal;
use ur_core::backend::{self, Command, Ticket};
use ur_core::sys::EventStatus;
use ur_core::{Event, QueueFlags, Result, Times, error};

use crate::background::{Alarm, Gatherer};
use crate::device::Gpu;
use crate::driver::{self, Driver, Stream, StreamKind};

pub(crate) struct Settings {
    pub flags: QueueFlags,
    pub coalesce: bool,
    pub takes_hints: bool,
}

pub(crate) struct Queue {
    gpu: &'static Gpu,
    shared: Arc<Shared>,
    flags: QueueFlags,
    takes_hints: bool,
}

#[repr(align(128))] // Queues on different threads must not share a cache line.
struct Shared {
    state: Mutex<State>,
    alarm: Alarm,
}

/// The locked state. Unlocking it tells the ticker what is left gathered.
struct Locked<'a>(MutexGuard<'a, State>, &'a Arc<Shared>);

impl Locked<'_> {
    #[inline]
    fn set_alarm(&mut self) {
        self.1.alarm.set(self.0.gathered_since(), self.0.last_submission, self.1);
    }

    fn unlocked<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.set_alarm();
        MutexGuard::unlocked(&mut self.0, work)
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        self.set_alarm();
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.0
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        &mut self.0
    }
}

impl Gatherer for Shared {
    fn alarm(&self) -> &Alarm {
        &self.alarm
    }

    fn is_in_use(&self) -> bool {
        self.state.is_locked()
    }

    fn issue(&self) {
        let mut state = self.state.lock();
        // If the device cannot be made current, the next wait meets the same error.
        _ = state.flush();
        self.alarm.clear();
    }
}

impl Queue {
    pub fn new(
        gpu: &'static Gpu,
        Settings { flags, coalesce, takes_hints }: Settings,
    ) -> Result<Self> {
        // Loading a module can wait for running kernels, so it is best done before there are any.
        if gpu.driver.has_prebuilt_helpers()
            && let Err(error) = gpu.helpers()
        {
            log::debug!("the helper kernels did not load: {error}");
        }
        let priorities = [
            (QueueFlags::PRIORITY_HIGH, Ordering::Greater),
            (QueueFlags::PRIORITY_LOW, Ordering::Less),
        ];
        let kind = (!flags.contains(QueueFlags::USE_DEFAULT_STREAM)).then(|| StreamKind {
            priority: priorities
                .into_iter()
                .find(|(flag, _)| flags.contains(*flag))
                .map(|(_, priority)| priority),
            blocking: flags.contains(QueueFlags::SYNC_WITH_DEFAULT_STREAM),
        });
        let out_of_order = flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let state =
            Mutex::new(State::new(gpu, kind, out_of_order, coalesce && gpu.driver.has_chains())?);
        let queue = Self {
            gpu,
            shared: Arc::new(Shared { state, alarm: Alarm::default() }),
            flags,
            takes_hints,
        };
        if flags.contains(QueueFlags::PROFILING_ENABLE) {
            // Starting the clock waits for the device, which a submission should not.
            queue.lock().timing()?;
        }
        Ok(queue)
    }

    #[inline]
    fn lock(&self) -> Locked<'_> {
        Locked(self.shared.state.lock(), &self.shared)
    }

    /// The driver's event that another queue must wait for, to come after a point.
    fn dependency(&self, Point { lane, mark }: Point) -> Result<Option<driver::Event>> {
        let lane = &mut self.lock().lanes[lane];
        let event = lane.unfinished_event(mark)?;
        // A launch that was lost may be the one whose results the other queue needs.
        lane.failure.clone().map_or(Ok(event), Err)
    }

    /// Asks the driver whether a point is complete, by a query or by a wait.
    fn reach(
        &self,
        point: Point,
        ask: impl FnOnce(&dyn Driver, driver::Event) -> Result<bool>,
    ) -> Result<bool> {
        let unfinished = self.lock().lanes[point.lane].unfinished_event(point.mark)?;
        let complete =
            unfinished.map_or(Ok(true), |event| self.gpu.with(|driver| ask(driver, event)))?;
        let mut state = self.lock();
        let lane = &state.lanes[point.lane];
        let (position, failure) = (lane.marks[point.mark].position, lane.failure.clone());
        if complete {
            state.complete(point.lane, position);
        }
        failure.map_or(Ok(complete), Err)
    }

    /// Asks the driver whether the lanes' work so far is complete, by queries or by waits.
    fn drain(
        &self,
        only: Option<usize>,
        ask: impl Fn(&dyn Driver, Stream) -> Result<bool>,
    ) -> Result<(bool, Locked<'_>)> {
        let mut state = self.lock();
        state.flush()?;
        let lanes = state
            .lanes
            .iter()
            .enumerate()
            .filter(|(index, _)| only.is_none_or(|only| only == *index));
        let busy = lanes.filter(|(_, lane)| state.exposed || !lane.is_known_idle());
        let busy: SmallVec<[_; 8]> =
            busy.map(|(index, lane)| (index, lane.stream, lane.submitted())).collect();
        for (lane, stream, position) in busy {
            if !state.unlocked(|| self.gpu.with(|driver| ask(driver, stream)))? {
                return Ok((false, state));
            }
            state.complete(lane, position);
        }
        Ok((true, state))
    }

    fn wait_for_lanes(&self, only: Option<usize>) -> Result<()> {
        let (_, mut state) = self.drain(only, |driver, stream| {
            // SAFETY: the device is current, and the stream lives as long as the queue.
            unsafe { driver.synchronize_stream(stream) }.map(|()| true)
        })?;
        state.spread.forget();
        state.take_failure().map_or(Ok(()), Err)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Not left to the last reference, which may be the ticker's.
        self.lock().close();
    }
}

impl backend::Queue for Queue {
    unsafe fn submit(
        &self,
        command: &Command<'_>,
        after: &[Event],
        signal: bool,
    ) -> Result<Ticket> {
        let timed = self.flags.contains(QueueFlags::PROFILING_ENABLE)
            || matches!(command, Command::Timestamp);
        let signal = match (signal, timed) {
            (false, _) => Signal::Nothing,
            (true, false) => Signal::Completion,
            (true, true) => Signal::Times,
        };
        // SAFETY: the caller gives the same guarantee.
        unsafe { self.dispatch(command, after, signal, false) }.map(|(_, ticket)| ticket)
    }

    unsafe fn run(&self, command: &Command<'_>, after: &[Event]) -> Result<()> {
        // SAFETY: the caller gives the same guarantee.
        let (lane, _) = unsafe { self.dispatch(command, after, Signal::Nothing, true) }?;
        self.wait_for_lanes(Some(lane))
    }

    fn flush(&self) -> Result<()> {
        self.lock().flush()
    }

    fn finish(&self) -> Result<()> {
        self.wait_for_lanes(None)
    }

    fn is_empty(&self) -> Result<bool> {
        let mut state = self.lock();
        let bursting = state.is_bursting();
        if bursting && state.gathered_since().is_some() {
            return Ok(false);
        }
        drop(state);
        // SAFETY: the device is current, and the stream lives as long as the queue.
        let (empty, mut state) =
            self.drain(None, |driver, stream| unsafe { driver.query_stream(stream) })?;
        if bursting && !empty {
            // The time that the driver took is no pause of the caller's.
            state.note_submission();
        }
        Ok(empty)
    }

    unsafe fn status(&self, ticket: Ticket) -> Result<EventStatus> {
        let (Point { lane, mark }, state) = (ticket.into(), self.lock());
        if state.lanes[lane].is_gathered(mark) && state.is_bursting() {
            return Ok(EventStatus::SUBMITTED);
        }
        drop(state);
        // SAFETY: the device is current, and the ticket keeps its event.
        let complete =
            self.reach(ticket.into(), |driver, event| unsafe { driver.query_event(event) })?;
        Ok(if complete { EventStatus::COMPLETE } else { EventStatus::SUBMITTED })
    }

    unsafe fn wait(&self, ticket: Ticket) -> Result<()> {
        if self.flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE) {
            self.lock().spread.forget();
        }
        self.reach(ticket.into(), |driver, event| {
            // SAFETY: the device is current, and the ticket keeps its event.
            unsafe { driver.synchronize_event(event) }.map(|()| true)
        })
        .map(drop)
    }

    unsafe fn times(&self, ticket: Ticket) -> Result<Times> {
        let Point { lane, mark } = ticket.into();
        let state = self.lock();
        let marks = &state.lanes[lane].marks;
        let recorded = marks[mark].timing.as_ref().and_then(|timing| {
            Some((timing, marks[timing.start.unwrap_or(mark)].event?, marks[mark].event?))
        });
        let (timing, start, end) = recorded.ok_or_else(|| {
            error!(ERROR_PROFILING_INFO_NOT_AVAILABLE, "the command was not timed")
        })?;
        // SAFETY: the device is current, and the command is complete.
        let (start, end) =
            self.gpu.with(|_| unsafe { timing.anchor.span(timing.submit, start, end) })?;
        Ok(Times { queued: timing.submit, submit: timing.submit, start, end })
    }

    unsafe fn submit_time(&self, ticket: Ticket) -> Result<u64> {
        let Point { lane, mark } = ticket.into();
        let submit =
            self.lock().lanes[lane].marks[mark].timing.as_ref().map(|timing| timing.submit);
        submit
            .ok_or_else(|| error!(ERROR_PROFILING_INFO_NOT_AVAILABLE, "the command was not timed"))
    }

    unsafe fn release(&self, ticket: Ticket) {
        let Point { lane, mark } = ticket.into();
        self.shared.state.lock().lanes[lane].marks.release(mark);
    }

    unsafe fn native_event(&self, ticket: Ticket) -> Result<usize> {
        let Point { lane, mark } = ticket.into();
        self.gpu.with(|_| self.lock().lanes[lane].native_event(mark)).map(|event| event.0)
    }

    fn native_handle(&self) -> Result<usize> {
        self.lock().expose().map(|stream| stream.0)
    }
}
