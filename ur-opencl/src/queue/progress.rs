//! Knowing that a queue is idle, which OpenCL cannot be asked, without a lock or a driver call.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

/// The low bit of `begun`: one thread has the queue to itself.
const CLOSED: u64 = 1;
const STEP: u64 = 2;

/// Three counts of submissions, in steps of [`STEP`]: `begun >= ended >= complete`.
#[derive(Default)]
pub struct Progress {
    begun: AtomicU64,
    ended: AtomicU64,
    complete: AtomicU64,
    /// A ticket whose completion implies that of the first `covered` submissions. The ticket is
    /// written first and read last, so it never seems to cover more than it does.
    covering: AtomicU64,
    covered: AtomicU64,
}

/// A count of submissions that have all reached the driver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position(u64);

/// A submission under way.
pub struct Turn<'a> {
    progress: &'a Progress,
    /// The submissions before it, unless one of them is still under way.
    earlier: Option<u64>,
    alone: bool,
}

/// A queue is closed only for a short copy or an enqueue, so this does not sleep.
#[cold]
fn spin_until(holds: impl Fn() -> bool) {
    while !holds() {
        std::thread::yield_now();
    }
}

impl Progress {
    #[inline]
    pub fn begin(&self) -> Turn<'_> {
        loop {
            let ended = self.ended.load(Acquire);
            let begun = self.begun.fetch_add(STEP, SeqCst);
            if begun & CLOSED == 0 {
                return Turn {
                    progress: self,
                    earlier: (begun == ended).then_some(ended),
                    alone: false,
                };
            }
            self.begun.fetch_sub(STEP, SeqCst);
            spin_until(|| self.begun.load(Acquire) & CLOSED == 0);
        }
    }

    /// Begins a submission that no other overlaps.
    pub fn begin_alone(&self) -> Turn<'_> {
        spin_until(|| self.begun.fetch_or(CLOSED, SeqCst) & CLOSED == 0);
        spin_until(|| self.ended.load(Acquire) == self.begun.load(SeqCst) & !CLOSED);
        self.begun.fetch_add(STEP, SeqCst);
        Turn { progress: self, earlier: Some(self.ended.load(Acquire)), alone: true }
    }

    #[inline]
    pub fn position(&self) -> Position {
        Position(self.ended.load(Acquire))
    }

    /// How much of the queue is complete once `ticket` is, if that is known.
    #[inline]
    pub fn covered_by(&self, ticket: u64) -> Option<Position> {
        let covered = self.covered.load(Acquire);
        (self.covering.load(Relaxed) == ticket).then_some(Position(covered))
    }

    /// Whether `ticket` is known to complete after all that has been submitted.
    #[inline]
    pub fn is_last(&self, ticket: u64) -> bool {
        self.covered_by(ticket) == Some(Position(self.begun.load(Acquire)))
    }

    #[inline]
    pub fn completed(&self, Position(position): Position) {
        self.complete.fetch_max(position, Release);
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.complete.load(Acquire) == self.begun.load(Acquire) & !CLOSED
    }

    /// Runs `command` if the queue is idle, holding other submissions back meanwhile.
    #[inline]
    pub fn run_if_idle(&self, command: impl FnOnce()) -> bool {
        let idle = self.complete.load(Acquire);
        let won = self.begun.compare_exchange(idle, idle | CLOSED, SeqCst, Relaxed).is_ok();
        if won {
            command();
            self.begun.fetch_sub(CLOSED, Release);
        }
        won
    }
}

impl Turn<'_> {
    /// Notes the submission's ticket. `follows_all` says that it runs after all earlier commands.
    #[inline]
    pub fn issued(&self, ticket: u64, follows_all: bool) {
        let Progress { complete, covering, covered, .. } = self.progress;
        if let Some(earlier) = self.earlier
            && (follows_all || complete.load(Acquire) == earlier)
        {
            covering.store(ticket, Relaxed);
            covered.store(earlier + STEP, Release);
        } else if covering.load(Relaxed) == ticket {
            // That was an earlier ticket of the same value, since released.
            _ = covering.compare_exchange(ticket, 0, Relaxed, Relaxed);
        }
    }
}

impl Drop for Turn<'_> {
    #[inline]
    fn drop(&mut self) {
        self.progress.ended.fetch_add(STEP, Release);
        if self.alone {
            self.progress.begun.fetch_sub(CLOSED, Release);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn submit(progress: &Progress, ticket: u64, follows_all: bool) {
        progress.begin().issued(ticket, follows_all);
    }

    fn wait(progress: &Progress, ticket: u64) -> bool {
        progress.covered_by(ticket).into_iter().for_each(|position| progress.completed(position));
        progress.is_idle()
    }

    #[test]
    fn only_the_last_command_in_order_makes_a_queue_idle() {
        let progress = Progress::default();
        submit(&progress, 8, true);
        submit(&progress, 16, true);
        assert!(!wait(&progress, 8) && !progress.run_if_idle(|| panic!("the queue is busy")));
        assert!(wait(&progress, 16) && progress.run_if_idle(|| ()));
    }

    #[test]
    fn a_recycled_ticket_does_not_inherit_what_the_old_one_covered() {
        let progress = Progress::default();
        submit(&progress, 8, false);
        submit(&progress, 8, false);
        assert!(progress.covered_by(8).is_none());
    }

    #[test]
    fn overlapping_submissions_do_not_cover_each_other() {
        let progress = Progress::default();
        let (first, second) = (progress.begin(), progress.begin());
        second.issued(16, true);
        first.issued(8, true);
        drop((first, second));
        assert!(!wait(&progress, 8) && !wait(&progress, 16));
        progress.completed(progress.position());
        assert!(progress.is_idle());
    }
}
