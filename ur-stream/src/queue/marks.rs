//! Positions in a stream that something refers to, and the driver's events that stand for them.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use slab::Slab;
use ur_core::Result;

use crate::device::{Anchor, Gpu};
use crate::driver::Event;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct MarkId(pub usize);

/// The point in a lane after its first `position` commands.
pub(super) struct Mark {
    pub position: u64,
    /// Set once the driver has been told to record it.
    pub event: Option<Event>,
    /// Present if it ends a profiled command.
    pub timing: Option<Timing>,
    /// Whether its event has a time.
    timed: bool,
    references: usize,
}

pub(super) struct Timing {
    pub anchor: Arc<Anchor>,
    pub submit: u64,
    /// The mark at which the command began, which is often the end of the one before. Without it
    /// the command took no time.
    pub start: Option<MarkId>,
}

/// The marks of one lane. Its events are not destroyed while it lives, since graphs refer to them.
pub(super) struct Marks {
    gpu: &'static Gpu,
    all: Slab<Mark>,
    /// Those without a time, and those with one.
    spare_events: [Vec<Event>; 2],
}

impl Marks {
    pub fn new(gpu: &'static Gpu) -> Self {
        Self { gpu, all: Slab::new(), spare_events: Default::default() }
    }

    /// A mark with one reference.
    #[inline]
    pub fn add(&mut self, position: u64, timed: bool, timing: Option<Timing>) -> MarkId {
        MarkId(self.all.insert(Mark { position, event: None, timing, timed, references: 1 }))
    }

    #[inline]
    pub fn retain(&mut self, id: MarkId) -> MarkId {
        self[id].references += 1;
        id
    }

    #[inline]
    pub fn release(&mut self, id: MarkId) {
        let mut next = Some(id);
        while let Some(id) = next {
            self[id].references -= 1;
            if self[id].references > 0 {
                return;
            }
            let mark = self.all.remove(id.0);
            self.spare_events[usize::from(mark.timed)].extend(mark.event);
            next = mark.timing.and_then(|timing| timing.start);
        }
    }

    /// Whether anything refers to a mark beside its lane.
    #[inline]
    pub fn is_wanted(&self, id: MarkId) -> bool {
        self[id].references > 1
    }

    pub fn is_timed(&self, id: MarkId) -> bool {
        self[id].timed
    }

    /// Has a mark that is not recorded yet keep its time.
    pub fn make_timed(&mut self, id: MarkId) {
        self[id].timed = true;
    }

    /// Gives a mark its event, which the caller then has the driver record.
    pub fn event_for(&mut self, id: MarkId) -> Result<Event> {
        let timed = self[id].timed;
        let spare = self[id].event.or_else(|| self.spare_events[usize::from(timed)].pop());
        Ok(*self.all[id.0].event.insert(spare.map_or_else(|| self.gpu.take_event(timed), Ok)?))
    }

    /// Takes back the event of a mark that the driver did not record. It stands for an older point,
    /// or for none, so it would pass for complete.
    #[cold]
    pub fn unrecord(&mut self, id: MarkId) {
        let mark = &mut self.all[id.0];
        self.spare_events[usize::from(mark.timed)].extend(mark.event.take());
    }
}

impl Drop for Marks {
    fn drop(&mut self) {
        for mark in self.all.drain() {
            self.spare_events[usize::from(mark.timed)].extend(mark.event);
        }
        for (timed, events) in [false, true].into_iter().zip(&mut self.spare_events) {
            if !events.is_empty() {
                self.gpu.return_events(timed, events.drain(..));
            }
        }
    }
}

impl Index<MarkId> for Marks {
    type Output = Mark;

    #[inline]
    fn index(&self, id: MarkId) -> &Mark {
        &self.all[id.0]
    }
}

impl IndexMut<MarkId> for Marks {
    #[inline]
    fn index_mut(&mut self, id: MarkId) -> &mut Mark {
        &mut self.all[id.0]
    }
}
