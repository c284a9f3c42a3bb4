//! One stream of a queue, with the launches that wait to go onto it.
//!
//! Commands are numbered from one. A method that may call the driver needs the device current.

use std::ops::Range;

use smallvec::SmallVec;
use ur_core::{Error, Result};

use super::batch::Batch;
use super::chains::{Chains, LONGEST};
use super::marks::{MarkId, Marks, Timing};
use crate::device::Gpu;
use crate::driver::{Event, Records, Stream};

pub(super) struct Lane {
    gpu: &'static Gpu,
    pub stream: Stream,
    /// `None` if launches are not gathered. Before the marks, whose events the graphs refer to.
    pub chains: Option<Box<Chains>>,
    pub marks: Marks,
    pub batch: Batch,
    /// When the first launch of the batch came.
    pub gathered_at: u64,
    /// How many launches the batch may hold; 1 while the lane is known to be idle.
    pub quota: usize,
    /// How many commands the driver has been given.
    issued: u64,
    /// How many are known to be complete.
    pub completed: u64,
    /// The mark after the last issued command. It is recorded only when that becomes necessary.
    tail: Option<MarkId>,
    /// The first error in issuing launches whose callers had already returned.
    pub failure: Option<Error>,
    /// Whether the lane has been made to wait for the queue's barrier.
    pub follows_barrier: bool,
    /// How many of its commands that barrier waits for.
    pub barred: u64,
}

impl Lane {
    pub fn new(gpu: &'static Gpu, stream: Stream, gathers: bool) -> Self {
        Self {
            gpu,
            stream,
            chains: gathers.then(|| Box::new(Chains::new(gpu))),
            marks: Marks::new(gpu),
            batch: Batch::default(),
            gathered_at: 0,
            quota: 1,
            issued: 0,
            completed: 0,
            tail: None,
            failure: None,
            follows_barrier: false,
            barred: 0,
        }
    }

    #[inline]
    pub fn submitted(&self) -> u64 {
        self.issued + self.batch.nodes.len() as u64
    }

    #[inline]
    pub fn is_known_idle(&self) -> bool {
        self.completed == self.submitted()
    }

    #[inline]
    pub fn is_known_complete(&self, mark: MarkId) -> bool {
        self.marks[mark].position <= self.completed
    }

    /// Whether a mark follows a launch that the driver has not been given.
    pub fn is_gathered(&self, mark: MarkId) -> bool {
        self.marks[mark].position > self.issued
    }

    /// A reference to the mark after all that has been submitted. Calls no driver.
    #[inline]
    pub fn mark_end(&mut self, timing: Option<Timing>) -> MarkId {
        let position = self.submitted();
        let place = self.batch.nodes.last_mut().map_or(&mut self.tail, |node| &mut node.mark);
        let mark = *place.get_or_insert_with(|| self.marks.add(position, timing.is_some(), timing));
        self.marks.retain(mark)
    }

    fn record(&mut self, mark: MarkId) -> Result<Event> {
        let event = self.marks.event_for(mark)?;
        // SAFETY: the event and the stream are the lane's own.
        let recorded = unsafe { self.gpu.driver.record(event, self.stream) };
        recorded.inspect_err(|_| self.marks.unrecord(mark)).map(|()| event)
    }

    /// A reference to a timed mark, recorded now, at which a command is about to begin.
    pub fn mark_start(&mut self) -> Result<MarkId> {
        let mark = self.marks.add(self.issued, true, None);
        self.record(mark).inspect_err(|_| self.marks.release(mark)).map(|_| mark)
    }

    /// The driver's event for a mark that is not known to be complete, recording it if that is still to do.
    pub fn event(&mut self, mark: MarkId) -> Result<Event> {
        if self.is_gathered(mark) {
            self.flush();
        }
        self.marks[mark].event.map_or_else(|| self.record(mark), Ok)
    }

    /// The same for a mark that may be known to be complete, and so have been passed unrecorded.
    pub fn native_event(&mut self, mark: MarkId) -> Result<Event> {
        // A spare event may still be pending, but a new one counts as complete.
        if self.is_known_complete(mark) && self.marks[mark].event.is_none() {
            // SAFETY: the device is current.
            let event = unsafe { self.gpu.driver.create_event(self.marks.is_timed(mark)) }?;
            self.marks[mark].event = Some(event);
        }
        self.event(mark)
    }

    /// The event for a mark, unless that is known to be complete. Makes the device current itself.
    pub fn unfinished_event(&mut self, mark: MarkId) -> Result<Option<Event>> {
        (!self.is_known_complete(mark)).then(|| self.gpu.with(|_| self.event(mark))).transpose()
    }

    /// Records the tail if it is still wanted, since work is about to go behind it.
    #[inline]
    fn seal(&mut self) -> Result<()> {
        let Some(tail) = self.tail.take() else { return Ok(()) };
        let needed = self.marks.is_wanted(tail)
            && self.marks[tail].event.is_none()
            && !self.is_known_complete(tail);
        let recorded = if needed { self.record(tail).map(drop) } else { Ok(()) };
        self.marks.release(tail);
        recorded
    }

    /// Readies the stream for a command that goes to the driver directly, and counts it.
    pub fn begin_direct(&mut self) -> Result<Stream> {
        self.flush();
        self.seal()?;
        self.issued += 1;
        Ok(self.stream)
    }

    /// Holds later commands back until an event is complete.
    pub fn wait_for(&mut self, event: Event) -> Result<()> {
        let stream = self.begin_direct()?;
        // SAFETY: the caller's mark keeps the event from being reused.
        unsafe { self.gpu.driver.wait_for_event(stream, event) }
    }

    /// Issues the batch. A failure is kept for the next wait.
    #[inline]
    pub fn flush(&mut self) {
        if !self.batch.nodes.is_empty()
            && let Err(error) = self.issue(Self::launch_run)
        {
            self.failure.get_or_insert(error);
        }
    }

    /// Issues the batch in runs whose lengths are powers of two, and empties it come what may.
    pub fn issue(
        &mut self,
        mut launch: impl FnMut(&mut Self, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        self.batch.close();
        let count = self.batch.nodes.len();
        let (mut outcome, mut done) = (self.seal(), 0);
        while done < count {
            let run = done..done + (1 << (count - done).min(LONGEST).ilog2());
            done = run.end;
            let last = self.batch.nodes[done - 1].mark;
            outcome = outcome.and(launch(self, run.clone()).inspect_err(|_| {
                let marks = self.batch.nodes[run].iter().filter_map(|node| node.mark);
                marks.for_each(|mark| self.marks.unrecord(mark));
            }));
            // Only the end of the batch can wait, and only if its time does not matter.
            if let Some(mark) = last.filter(|&mark| self.marks.is_wanted(mark))
                && (done < count || self.marks[mark].timing.is_some())
            {
                outcome = outcome.and(self.record(mark).map(drop));
            }
        }
        self.issued += count as u64;
        self.tail = self.batch.nodes.last_mut().and_then(|node| node.mark.take());
        self.batch.clear().for_each(|mark| self.marks.release(mark));
        outcome
    }

    fn wanted_mark(&self, index: usize) -> Option<MarkId> {
        self.batch.nodes[index].mark.filter(|&mark| self.marks.is_wanted(mark))
    }

    /// The mark of a launch whose times somebody can still ask for.
    fn profiled_mark(&self, index: usize) -> Option<MarkId> {
        self.wanted_mark(index).filter(|&mark| self.marks[mark].timing.is_some())
    }

    fn set_start(&mut self, mark: MarkId, start: MarkId) {
        if let Some(timing) = &mut self.marks[mark].timing {
            timing.start = Some(start);
        }
    }

    /// Records the start of a launch, if it is profiled.
    pub fn start_timing(&mut self, index: usize) -> Result<()> {
        let Some(mark) = self.profiled_mark(index) else { return Ok(()) };
        self.mark_start().map(|start| self.set_start(mark, start))
    }

    /// Launches a run, and records the wanted marks between its kernels.
    pub fn launch_run(&mut self, run: Range<usize>) -> Result<()> {
        let mut events = SmallVec::<[Option<Event>; LONGEST]>::new();
        let mut records = Records::None;
        for index in run.start..run.end - 1 {
            // One timed event ends a launch and starts the next.
            if let Some(next) = self.profiled_mark(index + 1) {
                let position = self.issued + index as u64 + 1;
                let boundary = *self.batch.nodes[index]
                    .mark
                    .get_or_insert_with(|| self.marks.add(position, true, None));
                self.marks.make_timed(boundary);
                self.marks.retain(boundary);
                self.set_start(next, boundary);
            }
            let wanted = self.wanted_mark(index);
            events.push(wanted.map(|mark| self.marks.event_for(mark)).transpose()?);
            if let Some(mark) = wanted {
                let in_line = records == Records::Between || self.marks.is_timed(mark);
                records = if in_line { Records::Between } else { Records::Beside };
            }
        }
        let (driver, stream) = (self.gpu.driver, self.stream);
        let start = self
            .profiled_mark(run.start)
            .map(|mark| (mark, self.marks.add(self.issued, true, None)));
        start.into_iter().for_each(|(mark, start)| self.set_start(mark, start));
        let start = start.map(|(_, start)| self.marks.event_for(start)).transpose()?;
        // SAFETY: the handles are the lane's own, and submitters vouch for the launches.
        unsafe {
            let graph = self
                .chains
                .as_mut()
                .and_then(|chains| chains.prepare(&self.batch, run.clone(), records, &events));
            start.map_or(Ok(()), |start| driver.record(start, stream))?;
            if let Some(graph) = graph {
                return graph.chain.launch(stream);
            }
            let launch = |(index, event): (usize, Option<Event>)| {
                let launched = driver.launch(stream, &self.batch.call(index));
                launched.and(event.map_or(Ok(()), |event| driver.record(event, stream)))
            };
            run.zip(events.iter().copied().chain([None])).map(launch).fold(Ok(()), Result::and)
        }
    }
}
