//! Asynchronous work, scheduled so that a missing wait gives a wrong answer.
//!
//! Nothing runs when it is submitted. A wait runs the task and what it depends on, and no more.
//! Work that nobody waits for starts after [`DELAY`], newest first.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

const DELAY: Duration = Duration::from_millis(4);
/// Kernels may spin on the host or on each other, so one thread would not do.
const MOST_WORKERS: usize = 16;

/// Nanoseconds of the device's clock.
pub fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

/// Nanoseconds that this thread has run. Commands are timed by it, so a busy host lengthens none.
pub(crate) fn running_time() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// One command. A stream is a chain of tasks, each submitted after the one before.
#[derive(Clone)]
pub struct Task {
    id: u64,
    times: Arc<OnceLock<[u64; 2]>>,
}

struct Pending {
    work: Option<Box<dyn FnOnce() + Send>>,
    times: Arc<OnceLock<[u64; 2]>>,
    after: Vec<u64>,
    unmet: usize,
    dependents: Vec<u64>,
    due: Instant,
    wanted: bool,
}

struct Scheduler {
    next_id: u64,
    pending: BTreeMap<u64, Pending>,
    /// The tasks that could start. Those that are waited for sort last.
    ready: BTreeSet<(bool, u64)>,
    workers: usize,
    idle: usize,
}

static SCHEDULER: Mutex<Scheduler> = Mutex::new(Scheduler {
    next_id: 0,
    pending: BTreeMap::new(),
    ready: BTreeSet::new(),
    workers: 0,
    idle: 0,
});
static WORK_READY: Condvar = Condvar::new();
static WORK_DONE: Condvar = Condvar::new();

impl Task {
    /// Submits `work` to run after some tasks. If it panics, that is a violation.
    pub fn submit(after: &[Self], work: impl FnOnce() + Send + 'static) -> Self {
        let mut scheduler = SCHEDULER.lock();
        let id = scheduler.next_id;
        scheduler.next_id += 1;
        let mut unmet = 0;
        for earlier in after {
            if let Some(earlier) = scheduler.pending.get_mut(&earlier.id) {
                earlier.dependents.push(id);
                unmet += 1;
            }
        }
        let times = Arc::new(OnceLock::new());
        let pending = Pending {
            work: Some(Box::new(work)),
            times: Arc::clone(&times),
            after: after.iter().map(|task| task.id).collect(),
            unmet,
            dependents: Vec::new(),
            due: Instant::now() + DELAY,
            wanted: false,
        };
        scheduler.pending.insert(id, pending);
        if unmet == 0 {
            scheduler.ready.insert((false, id));
            scheduler.call_worker();
        }
        Self { id, times }
    }

    /// Whether it has run. Asking does not hurry it.
    pub fn is_complete(&self) -> bool {
        self.times().is_some()
    }

    /// When it began and ended by [`now`], once it is complete.
    pub fn times(&self) -> Option<[u64; 2]> {
        self.times.get().copied()
    }

    /// Waits until it is complete.
    pub fn wait(&self) {
        self.wait_for(Duration::MAX);
    }

    /// Waits at most `timeout`, and tells whether it is complete.
    pub fn wait_for(&self, timeout: Duration) -> bool {
        if !self.is_complete() && !timeout.is_zero() {
            let mut scheduler = SCHEDULER.lock();
            scheduler.want(self.id);
            WORK_DONE.wait_while_for(&mut scheduler, |_| !self.is_complete(), timeout);
        }
        self.is_complete()
    }
}

impl Scheduler {
    fn want(&mut self, id: u64) {
        let mut stack = vec![id];
        while let Some(id) = stack.pop() {
            if let Some(task) = self.pending.get_mut(&id).filter(|task| !task.wanted) {
                task.wanted = true;
                stack.append(&mut task.after);
                if self.ready.remove(&(false, id)) {
                    self.ready.insert((true, id));
                }
            }
        }
        self.call_worker();
    }

    fn call_worker(&mut self) {
        if self.idle > 0 {
            WORK_READY.notify_one();
        } else if self.workers < MOST_WORKERS {
            self.workers += 1;
            self.idle += 1;
            std::thread::spawn(work);
        }
    }

    /// The task to start now, or else when to look again.
    fn choose(&mut self) -> Result<u64, Option<Instant>> {
        let (Some(&(_, oldest)), Some(&(wanted, newest))) = (self.ready.first(), self.ready.last())
        else {
            return Err(None);
        };
        let due = self.pending[&oldest].due;
        if !wanted && Instant::now() < due {
            return Err(Some(due));
        }
        self.ready.pop_last();
        Ok(newest)
    }

    fn complete(&mut self, id: u64, times: [u64; 2]) {
        let Some(task) = self.pending.remove(&id) else { return };
        task.times.get_or_init(|| times);
        for id in task.dependents {
            if let Some(dependent) = self.pending.get_mut(&id) {
                dependent.unmet -= 1;
                if dependent.unmet == 0 {
                    self.ready.insert((dependent.wanted, id));
                }
            }
        }
        if task.wanted {
            WORK_DONE.notify_all();
        }
    }
}

fn work() {
    let mut scheduler = SCHEDULER.lock();
    loop {
        match scheduler.choose() {
            Err(None) => WORK_READY.wait(&mut scheduler),
            Err(Some(due)) => _ = WORK_READY.wait_until(&mut scheduler, due),
            Ok(id) => {
                scheduler.idle -= 1;
                if !scheduler.ready.is_empty() {
                    scheduler.call_worker();
                }
                let work = scheduler.pending.get_mut(&id).and_then(|task| task.work.take());
                let times = MutexGuard::unlocked(&mut scheduler, || {
                    let (start, ran) = (now(), running_time());
                    let outcome = catch_unwind(AssertUnwindSafe(|| work.map(|work| work())));
                    crate::require!(outcome.is_ok(), "a command faulted");
                    let (ran, end) = (running_time() - ran, now());
                    [end.saturating_sub(ran).max(start), end]
                });
                scheduler.idle += 1;
                scheduler.complete(id, times);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    /// What a reader sees of a writer that was submitted before it.
    fn seen(with_wait: bool) -> u32 {
        let [cell, copy] = [(); 2].map(|()| Arc::new(AtomicU32::new(0)));
        let (written, copied) = (Arc::clone(&cell), Arc::clone(&copy));
        let writer = [Task::submit(&[], move || written.store(1, SeqCst))];
        let after = if with_wait { &writer[..] } else { &[] };
        Task::submit(after, move || copied.store(cell.load(SeqCst), SeqCst)).wait();
        copy.load(SeqCst)
    }

    #[test]
    fn only_a_wait_orders_tasks() {
        assert!((0..50).all(|_| seen(true) == 1));
        assert!((0..50).any(|_| seen(false) == 0));
    }

    #[test]
    fn work_makes_progress_without_a_wait() {
        let (sender, receiver) = std::sync::mpsc::channel();
        Task::submit(&[Task::submit(&[], || ())], move || sender.send(7).unwrap());
        assert_eq!(receiver.recv_timeout(Duration::from_secs(60)), Ok(7));
    }
}
