//! Picks the lane for a command of an out-of-order queue.
//!
//! Long kernels need a lane each to overlap, while short ones gain from being gathered on a few.
//! So each launch of a kernel takes a free lane until one of them is seen to be over.
//! Those lanes were enough to hide that kernel's duration, and its later launches share them.

use std::collections::VecDeque;

use smallvec::SmallVec;
use ur_core::{Result, Timestamps};

use super::state::{Point, State};

/// After this many nanoseconds without a command, kernels may take other times than they did.
const PAUSE: u64 = 50_000;

/// What a command is, as far as its lane goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Work {
    /// A launch of the kernel at this address.
    Kernel(usize),
    /// It waits for all lanes, and does nothing.
    Join,
    Other,
}

/// A launch that took a free lane, on which others may have followed it.
struct Probe {
    lane: usize,
    kernel: usize,
}

/// What has been seen since the caller last paused or waited.
#[derive(Default)]
pub(super) struct Spread {
    probes: VecDeque<Probe>,
    short_kernels: SmallVec<[usize; 32]>,
    shared_lanes: Vec<usize>,
    turn: usize,
    last_lane: usize,
}

impl Spread {
    pub fn forget(&mut self) {
        self.probes.clear();
        self.short_kernels.clear();
        self.shared_lanes.clear();
    }
}

impl State {
    pub fn choose_lane(&mut self, after: &[Point], work: Work) -> Result<usize> {
        let ends_lane = |point: &&Point| {
            let lane = &self.lanes[point.lane];
            lane.marks[point.mark].position == lane.submitted()
        };
        self.spread.last_lane = match (after.iter().find(ends_lane), work) {
            // A chain stays on its lane, where the stream orders it.
            (Some(point), _) => point.lane,
            (None, Work::Join) => self.spread.last_lane,
            (None, Work::Kernel(kernel)) if self.lanes[0].chains.is_some() => {
                self.lane_for_kernel(kernel)?
            }
            _ => self.free_lane()?,
        };
        Ok(self.spread.last_lane)
    }

    fn lane_for_kernel(&mut self, kernel: usize) -> Result<usize> {
        if Timestamps::host_now() > self.last_submission + PAUSE {
            self.spread.forget();
        }
        if !self.spread.short_kernels.contains(&kernel) {
            self.check_a_probe()?;
        }
        if self.spread.short_kernels.contains(&kernel) {
            self.spread.turn += 1;
            return Ok(self.spread.shared_lanes[self.spread.turn % self.spread.shared_lanes.len()]);
        }
        let lane = self.free_lane()?;
        if self.spread.probes.len() < self.most_lanes {
            self.spread.probes.push_back(Probe { lane, kernel });
        }
        Ok(lane)
    }

    /// Asks the driver about the probe that has gone unasked the longest.
    fn check_a_probe(&mut self) -> Result<()> {
        let Some(probe) = self.spread.probes.pop_front() else { return Ok(()) };
        let lane = &self.lanes[probe.lane];
        // SAFETY: the device is current, and the stream is the lane's own.
        let is_idle = || self.gpu.with(|driver| unsafe { driver.query_stream(lane.stream) });
        if !lane.batch.nodes.is_empty() || !is_idle()? {
            self.spread.probes.push_back(probe);
            return Ok(());
        }
        self.complete(probe.lane, lane.submitted());
        let Spread { probes, short_kernels, shared_lanes, .. } = &mut self.spread;
        short_kernels.push(probe.kernel);
        let others = probes.iter().filter(|other| other.kernel == probe.kernel);
        shared_lanes.extend(others.map(|other| other.lane).chain([probe.lane]));
        shared_lanes.sort_unstable();
        shared_lanes.dedup();
        probes.retain(|other| other.kernel != probe.kernel);
        Ok(())
    }

    /// A lane with nothing on it that a new command need not wait for; else a new one; else any.
    fn free_lane(&mut self) -> Result<usize> {
        let is_free =
            |&index: &usize| self.lanes[index].is_known_idle() || self.is_behind_barrier(index);
        // The barrier's own lane needs no event to wait for it.
        let mut lanes = self.barrier.map(|point| point.lane).into_iter().chain(0..self.lanes.len());
        if let Some(lane) = lanes.find(is_free) {
            return Ok(lane);
        }
        self.spread.turn += 1;
        Ok(self.add_lane()?.unwrap_or(self.spread.turn % self.lanes.len()))
    }
}
