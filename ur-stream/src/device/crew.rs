//! Threads that help with a job if they arrive in time.
//!
//! Waking a thread can take longer than a whole copy. So the caller works too and never waits for
//! a helper that has not begun, and helpers stay awake for a moment in case another job follows.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};

use crate::background;

/// With more, the bus is the limit.
const MOST_WORKERS: usize = 12;
const LINGER: Duration = Duration::from_micros(200);

struct Shift {
    work: Box<dyn Fn(usize) + Send + Sync>,
    seats: usize,
    taken: AtomicUsize,
    /// Helpers read this while they work, so closing the shift waits for them.
    open: RwLock<bool>,
}

#[derive(Default)]
pub(super) struct Crew {
    shift: Mutex<Option<Arc<Shift>>>,
    shifts_begun: AtomicU64,
    /// The helpers that have been called and have not left.
    present: AtomicUsize,
}

impl Crew {
    /// How many threads can gain on this machine, the caller's included.
    pub fn most_workers() -> usize {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        MOST_WORKERS.min(*CORES)
    }

    /// Calls `work(0)`, and on other threads `work` with some of the other seats. The job must be
    /// done once all those calls have returned, which they have when this does. Calls do not overlap.
    pub fn run(&'static self, seats: usize, work: impl Fn(usize) + Send + Sync + 'static) {
        let shift =
            Arc::new(Shift { work: Box::new(work), seats, taken: 1.into(), open: true.into() });
        *self.shift.lock() = Some(Arc::clone(&shift));
        self.shifts_begun.fetch_add(1, Release);
        for _ in self.present.load(Relaxed)..seats - 1 {
            self.present.fetch_add(1, Relaxed);
            background::spawn(|| self.help());
        }
        (shift.work)(0);
        // Helpers have one piece left at most, which takes less time than going to sleep.
        let mut open = loop {
            match shift.open.try_write() {
                Some(open) => break open,
                None => std::thread::yield_now(),
            }
        };
        *open = false;
    }

    fn help(&self) {
        let (mut seen, mut idle_since) = (0, Instant::now());
        while idle_since.elapsed() < LINGER {
            let begun = self.shifts_begun.load(Acquire);
            if std::mem::replace(&mut seen, begun) == begun {
                std::thread::yield_now();
                continue;
            }
            let Some(shift) = self.shift.lock().clone() else { continue };
            let seat = shift.taken.fetch_add(1, Relaxed);
            if seat < shift.seats {
                if let Some(_open) = shift.open.try_read().filter(|open| **open) {
                    (shift.work)(seat);
                }
                idle_since = Instant::now();
            }
        }
        self.present.fetch_sub(1, Relaxed);
    }
}
