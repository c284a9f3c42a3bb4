//! Decides whether a launch goes to the driver now, or waits for more.
//!
//! Launches are gathered only while they come faster than the driver could take them. A lane's
//! quota doubles through such a burst, so the device never sits idle for longer than its earlier
//! work took to submit.

use ur_core::{Result, Timestamps};

use super::chains::LONGEST;
use super::lane::Lane;
use super::state::State;

/// Commands closer together than this many nanoseconds are a burst.
const BURST_GAP: u64 = 5_000;

/// What becomes of a launch once it is in its lane's batch.
#[derive(Clone, Copy)]
pub(super) enum Pace {
    /// It waits, having come at this time.
    Gather(u64),
    Issue,
}

impl State {
    /// The time now, if a launch on a lane would be gathered.
    #[inline]
    pub fn gathering(&self, index: usize) -> Option<u64> {
        let lane = &self.lanes[index];
        let now = (lane.chains.is_some() && lane.quota > 1).then(Timestamps::host_now);
        now.filter(|&now| now < self.last_submission + BURST_GAP)
    }

    /// Whether a burst is going on. SYCL asks about a queue and its events between submissions, and
    /// that should not issue what is gathered. A caller who polls soon outlasts the burst.
    pub fn is_bursting(&self) -> bool {
        Timestamps::host_now() < self.last_submission + BURST_GAP
    }

    /// Readies a lane's batch for one more launch.
    ///
    /// A full batch is issued only now. By this time most callers have dropped all its events but
    /// the last, and the graph needs no nodes for them.
    #[inline]
    pub fn pace(&mut self, index: usize) -> Result<Pace> {
        let Some(now) = self.gathering(index) else { return Ok(Pace::Issue) };
        let lane = &mut self.lanes[index];
        if lane.batch.nodes.len() < lane.quota {
            return Ok(Pace::Gather(now));
        }
        let _current = self.gpu.enter()?;
        lane.flush();
        lane.quota = (lane.quota * 2).min(LONGEST);
        Ok(Pace::Gather(Timestamps::host_now()))
    }

    /// Does with the launch that was just added what [`State::pace`] decided.
    #[inline]
    pub fn proceed(&mut self, index: usize, pace: Pace) -> Result<()> {
        let lane = &mut self.lanes[index];
        let alone = lane.batch.nodes.len() == 1;
        if let Pace::Gather(now) = pace {
            if alone {
                lane.gathered_at = now;
                self.gathering_lanes |= 1 << index;
            }
            self.last_submission = now;
            return Ok(());
        }
        let _current = self.gpu.enter()?;
        // A launch that goes alone can have its own error.
        let outcome = if alone { lane.issue(Lane::launch_run) } else { Ok(()) };
        lane.flush();
        lane.quota = 2;
        self.note_submission();
        outcome
    }

    /// Notes that a caller's submission is over.
    #[inline]
    pub fn note_submission(&mut self) {
        self.last_submission = Timestamps::host_now();
    }
}
