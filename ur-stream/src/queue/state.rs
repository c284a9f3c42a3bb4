//! What a queue's lock guards: its lanes, and the order between them.

use std::sync::Arc;

use ur_core::backend::Ticket;
use ur_core::{Error, Result, Timestamps};

use super::lane::Lane;
use super::marks::{MarkId, Timing};
use super::spread::{Spread, Work};
use crate::device::{Anchor, Gpu};
use crate::driver::{Event, Stream, StreamKind};

/// The streams of an out-of-order queue: as many as a device runs kernels at once.
pub(super) const MOST_LANES: usize = 128;
/// Only long kernels need more lanes than these, and they gain nothing from graphs.
const GATHERING_LANES: usize = u8::BITS as usize;

/// A mark in a lane, which is what a ticket names.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub lane: usize,
    pub mark: MarkId,
}

impl From<Point> for Ticket {
    #[inline]
    fn from(point: Point) -> Self {
        Self((point.mark.0 * MOST_LANES + point.lane) as u64)
    }
}

impl From<Ticket> for Point {
    #[inline]
    fn from(ticket: Ticket) -> Self {
        Self { lane: ticket.0 as usize % MOST_LANES, mark: MarkId(ticket.0 as usize / MOST_LANES) }
    }
}

pub(super) struct State {
    pub gpu: &'static Gpu,
    pub lanes: Vec<Lane>,
    /// `None` if the only lane is the default stream.
    kind: Option<StreamKind>,
    pub most_lanes: usize,
    pub spread: Spread,
    pub barrier: Option<Point>,
    /// A bit for each lane that may have gathered launches.
    pub gathering_lanes: u8,
    /// When the last command was submitted.
    pub last_submission: u64,
    /// Others can put work on the first lane's stream, or wait for it.
    pub exposed: bool,
    anchor: Option<Arc<Anchor>>,
}

impl State {
    pub fn new(
        gpu: &'static Gpu,
        kind: Option<StreamKind>,
        out_of_order: bool,
        gathers: bool,
    ) -> Result<Self> {
        let stream = kind.map_or(Ok(Stream(0)), |kind| gpu.take_stream(kind))?;
        let exposed = kind.is_none_or(|kind| kind.blocking);
        Ok(Self {
            gpu,
            lanes: vec![Lane::new(gpu, stream, gathers && !exposed)],
            kind,
            most_lanes: if out_of_order && !exposed { MOST_LANES } else { 1 },
            spread: Spread::default(),
            gathering_lanes: 0,
            barrier: None,
            last_submission: 0,
            exposed,
            anchor: None,
        })
    }

    /// Picks the lane for a command that follows `after`, and makes it wait for those and for
    /// `foreign`, the events of other queues.
    #[inline]
    pub fn place(&mut self, after: &[Point], foreign: &[Event], work: Work) -> Result<usize> {
        let lane = if self.most_lanes == 1 { 0 } else { self.choose_lane(after, work)? };
        let barrier = self.barrier.filter(|_| !self.lanes[lane].follows_barrier);
        for &point in after.iter().chain(&barrier) {
            self.order(lane, point)?;
        }
        self.lanes[lane].follows_barrier = true;
        if !foreign.is_empty() {
            let _current = self.gpu.enter()?;
            foreign.iter().try_for_each(|&event| self.lanes[lane].wait_for(event))?;
        }
        Ok(lane)
    }

    /// The index of a new lane, unless the queue has all that it may.
    pub fn add_lane(&mut self) -> Result<Option<usize>> {
        let Some(kind) = self.kind.filter(|_| self.lanes.len() < self.most_lanes) else {
            return Ok(None);
        };
        let gathers = self.lanes[0].chains.is_some() && self.lanes.len() < GATHERING_LANES;
        self.lanes.push(Lane::new(self.gpu, self.gpu.take_stream(kind)?, gathers));
        Ok(Some(self.lanes.len() - 1))
    }

    /// Whether the queue's barrier waits for all of a lane's work.
    pub fn is_behind_barrier(&self, lane: usize) -> bool {
        self.lanes[lane].barred == self.lanes[lane].submitted()
    }

    /// Makes a lane's later commands wait for a point.
    #[inline]
    fn order(&mut self, lane: usize, point: Point) -> Result<()> {
        if point.lane == lane || self.lanes[point.lane].is_known_complete(point.mark) {
            return Ok(());
        }
        let _current = self.gpu.enter()?;
        let event = self.lanes[point.lane].event(point.mark)?;
        self.lanes[lane].wait_for(event)
    }

    /// Makes a lane that follows the barrier wait for all that the queue has been given.
    pub fn join(&mut self, lane: usize) -> Result<()> {
        for other in 0..self.lanes.len() {
            if other == lane || self.lanes[other].is_known_idle() || self.is_behind_barrier(other) {
                continue;
            }
            let mark = self.lanes[other].mark_end(None);
            let ordered = self.order(lane, Point { lane: other, mark });
            self.lanes[other].marks.release(mark);
            ordered?;
        }
        Ok(())
    }

    /// Makes all later commands wait for what a lane has been given. If it was `joined`, that is
    /// all that the queue has been given.
    pub fn raise_barrier(&mut self, lane: usize, joined: bool) {
        if self.most_lanes > 1 {
            let mark = self.lanes[lane].mark_end(None);
            if let Some(earlier) = self.barrier.replace(Point { lane, mark }) {
                self.lanes[earlier.lane].marks.release(earlier.mark);
            }
            for (index, other) in self.lanes.iter_mut().enumerate() {
                other.follows_barrier = index == lane;
                if joined || index == lane {
                    other.barred = other.submitted();
                }
            }
        }
    }

    /// From now on the first lane's stream holds all the queue's work, in order and at once.
    pub fn expose(&mut self) -> Result<Stream> {
        self.flush()?;
        self.barrier.map_or(Ok(()), |barrier| self.order(0, barrier))?;
        self.join(0)?;
        self.gpu.with(|_| self.lanes[0].begin_direct())?;
        (self.exposed, self.most_lanes) = (true, 1);
        self.lanes[0].chains = None;
        Ok(self.lanes[0].stream)
    }

    /// What a profiled command that is submitted now starts out with.
    #[inline]
    pub fn timing(&mut self) -> Result<Timing> {
        let anchor = match &self.anchor {
            Some(anchor) if anchor.is_fresh(Timestamps::host_now()) => anchor,
            _ => self.anchor.insert(self.gpu.with(|_| self.gpu.clock.anchor(self.gpu))?),
        };
        Ok(Timing {
            submit: anchor.device_time(Timestamps::host_now()),
            anchor: Arc::clone(anchor),
            start: None,
        })
    }

    /// When the oldest launch that is still gathered came.
    #[inline]
    pub fn gathered_since(&mut self) -> Option<u64> {
        let (mut oldest, mut unseen) = (None, self.gathering_lanes);
        while unseen != 0 {
            let (index, bit) = (unseen.trailing_zeros() as usize, unseen & unseen.wrapping_neg());
            unseen ^= bit;
            match self.lanes.get(index).filter(|lane| !lane.batch.nodes.is_empty()) {
                Some(lane) => oldest = Some(lane.gathered_at.min(oldest.unwrap_or(u64::MAX))),
                None => self.gathering_lanes ^= bit,
            }
        }
        oldest
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.gathered_since().is_some() {
            let _current = self.gpu.enter()?;
            self.lanes.iter_mut().for_each(Lane::flush);
        }
        Ok(())
    }

    /// Notes that a lane's first `position` commands are complete.
    pub fn complete(&mut self, lane: usize, position: u64) {
        let lane = &mut self.lanes[lane];
        lane.completed = lane.completed.max(position);
        if lane.is_known_idle() {
            lane.quota = 1;
        }
    }

    /// The error of a launch that failed after its caller had returned.
    pub fn take_failure(&mut self) -> Option<Error> {
        self.lanes.iter_mut().filter_map(|lane| lane.failure.take()).reduce(|first, _| first)
    }

    /// Gives the driver's objects back. All work is complete.
    pub fn close(&mut self) {
        for lane in self.lanes.drain(..).filter(|_| self.kind.is_some()) {
            self.gpu.return_stream(lane.stream, self.kind.filter(|_| !self.exposed));
        }
        self.anchor = None;
    }
}
