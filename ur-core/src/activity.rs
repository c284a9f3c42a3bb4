//! Which queues of a context may have work in flight.
//!
//! A kernel can reach any USM, so a block is safe to reuse only once all earlier work of its
//! context is complete. Usually it is, and finding that out costs one load.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use parking_lot::Mutex;
use slab::Slab;

use crate::{Error, Result, backend};

/// The low bit of a timeline's state. The other bits count submissions.
const BUSY: u64 = 1;

/// A backend's queue, and what is known of its progress.
#[repr(align(128))] // Queues on different threads must not share a cache line.
pub(crate) struct Timeline {
    pub backend: Box<dyn backend::Queue>,
    state: AtomicU64,
    /// The native handle is out, so there may always be work that we did not see.
    exposed: AtomicBool,
    /// An error met by a wait on someone else's behalf, kept for the queue's owner.
    failure: Mutex<Option<Error>>,
    has_failure: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Activity {
    busy_timelines: AtomicUsize,
    timelines: Mutex<Timelines>,
}

#[derive(Default)]
struct Timelines {
    all: Slab<Arc<Timeline>>,
    /// Those whose queue was released before its work was complete.
    abandoned: Vec<usize>,
}

impl Activity {
    pub fn add(&self, backend: Box<dyn backend::Queue>) -> (usize, Arc<Timeline>) {
        let timeline = Arc::new(Timeline {
            backend,
            state: AtomicU64::new(0),
            exposed: AtomicBool::new(false),
            failure: Mutex::new(None),
            has_failure: AtomicBool::new(false),
        });
        (self.timelines.lock().all.insert(Arc::clone(&timeline)), timeline)
    }

    /// Drops a timeline once its work is complete, without waiting for that.
    pub fn remove(&self, key: usize, timeline: &Timeline) {
        timeline.exposed.store(false, SeqCst);
        self.timelines.lock().abandoned.push(key);
        self.drop_abandoned();
    }

    fn drop_abandoned(&self) {
        let mut timelines = self.timelines.lock();
        let Timelines { all, abandoned } = &mut *timelines;
        let done: Vec<_> = abandoned.extract_if(.., |key| self.poll(&all[*key])).collect();
        let done: Vec<_> = done.into_iter().map(|key| all.remove(key)).collect();
        drop(timelines);
        drop(done);
    }

    /// Notes a command that the backend has accepted.
    #[inline]
    pub fn submitted(&self, timeline: &Timeline) {
        let mut state = timeline.state.load(Relaxed);
        loop {
            // The count rises before the bit is set, so it is never too low.
            let was_idle = state & BUSY == 0;
            if was_idle {
                self.busy_timelines.fetch_add(1, SeqCst);
            }
            match timeline.state.compare_exchange(state, (state + 2) | BUSY, SeqCst, Relaxed) {
                Ok(_) => return,
                Err(current) => state = current,
            }
            if was_idle {
                self.busy_timelines.fetch_sub(1, SeqCst);
            }
        }
    }

    pub fn expose(&self, timeline: &Timeline) {
        timeline.exposed.store(true, SeqCst);
        self.submitted(timeline);
    }

    /// Notes that all work is complete which had been submitted when the state was `seen`.
    #[inline]
    fn settle(&self, timeline: &Timeline, seen: u64) {
        if seen & BUSY != 0
            && !timeline.exposed.load(SeqCst)
            && timeline.state.compare_exchange(seen, seen & !BUSY, SeqCst, Relaxed).is_ok()
        {
            self.busy_timelines.fetch_sub(1, SeqCst);
        }
    }

    /// Runs `wait`, which covers all of a timeline's work, and notes that the work is complete.
    #[inline]
    pub fn drain(&self, timeline: &Timeline, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        let seen = timeline.state.load(SeqCst);
        wait()?;
        self.settle(timeline, seen);
        Ok(())
    }

    /// Waits for a timeline on behalf of its queue's owner.
    #[inline]
    pub fn finish(&self, timeline: &Timeline) -> Result<()> {
        self.drain(timeline, || timeline.backend.finish())?;
        if timeline.has_failure.load(Relaxed) && timeline.has_failure.swap(false, SeqCst) {
            return timeline.failure.lock().take().map_or(Ok(()), Err);
        }
        Ok(())
    }

    /// Whether a timeline's work is over. Work that the driver can no longer tell about is.
    fn poll(&self, timeline: &Timeline) -> bool {
        let seen = timeline.state.load(SeqCst);
        let over = seen & BUSY == 0 || timeline.backend.is_empty().unwrap_or(true);
        if over {
            self.settle(timeline, seen);
        }
        over
    }

    #[inline]
    pub fn is_known_idle(&self) -> bool {
        self.busy_timelines.load(SeqCst) == 0
    }

    fn busy(&self) -> Vec<Arc<Timeline>> {
        let timelines = self.timelines.lock();
        let all = timelines.all.iter().map(|(_, timeline)| timeline);
        all.filter(|timeline| timeline.state.load(SeqCst) & BUSY != 0).cloned().collect()
    }

    /// Whether all work submitted before this call is complete. Does not block.
    pub fn is_idle(&self) -> bool {
        self.is_known_idle() || self.busy().iter().all(|timeline| self.poll(timeline))
    }

    /// Waits for all work submitted before this call.
    #[inline]
    pub fn wait(&self) {
        if !self.is_known_idle() {
            self.wait_for_busy();
        }
    }

    fn wait_for_busy(&self) {
        for timeline in self.busy() {
            if let Err(error) = self.drain(&timeline, || timeline.backend.finish()) {
                timeline.failure.lock().get_or_insert(error);
                timeline.has_failure.store(true, SeqCst);
            }
        }
        self.drop_abandoned();
    }
}
