//! Work that no caller waits for: issuing gathered launches that have waited long enough.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use ur_core::Timestamps;

/// A tick issues a queue's gathered launches once none has come for this many nanoseconds.
const QUIET: u64 = 20_000;
/// The same if they keep coming, but the oldest has waited this long.
const PATIENCE: u64 = 200_000;
const TICK: Duration = Duration::from_micros(50);
/// A queue that has gathered nothing for this long is forgotten, and with the last the ticks end.
const IDLE: u64 = 20_000_000;

static EXITING: RwLock<bool> = RwLock::new(false);

/// Runs a job on another thread, unless the process starts to exit first.
pub(crate) fn spawn(job: impl FnOnce() + Send + 'static) {
    extern "C" fn stop() {
        // A job that is stuck in the driver must not keep the process from exiting.
        if let Some(mut exiting) = EXITING.try_write_for(Duration::from_secs(1)) {
            *exiting = true;
        }
    }
    static WATCH_EXIT: Once = Once::new();
    // SAFETY: our libraries are never unloaded. The driver has started, so this runs before its handlers.
    WATCH_EXIT.call_once(|| _ = unsafe { libc::atexit(stop) });
    blocking::unblock(|| {
        let exiting = EXITING.read_recursive();
        if !*exiting {
            job();
        }
    })
    .detach();
}

/// Something that gathers work.
pub(crate) trait Gatherer: Send + Sync {
    fn alarm(&self) -> &Alarm;
    /// Whether a caller is at work on it, perhaps issuing a batch.
    fn is_in_use(&self) -> bool;
    /// Issues all that is gathered.
    fn issue(&self);
}

/// Tells the ticker, without a lock, how long a queue's work has been waiting.
#[derive(Default)]
pub(crate) struct Alarm {
    /// When the oldest gathered launch came; zero if there is none.
    since: AtomicU64,
    /// When the newest came.
    latest: AtomicU64,
    watched: AtomicBool,
    /// A job to issue the work is on its way.
    ringing: AtomicBool,
}

/// The ticker runs exactly while this is not empty.
static WATCHED: Mutex<Vec<Weak<dyn Gatherer>>> = Mutex::new(Vec::new());

impl Alarm {
    /// Says when the oldest work that is still gathered came, and when the newest. Calls for one
    /// alarm do not overlap.
    #[inline]
    pub fn set(&self, since: Option<u64>, latest: u64, owner: &Arc<impl Gatherer + 'static>) {
        if since.is_some() {
            self.latest.store(latest, Relaxed);
        }
        if self.since.load(Relaxed) != since.unwrap_or(0) {
            self.since.store(since.unwrap_or(0), SeqCst);
            if since.is_some() && !self.watched.load(SeqCst) && !self.watched.swap(true, SeqCst) {
                watch(Arc::downgrade(owner) as _);
            }
        }
    }

    pub fn clear(&self) {
        self.since.store(0, SeqCst);
    }
}

#[cold]
fn watch(gatherer: Weak<dyn Gatherer>) {
    let mut watched = WATCHED.lock();
    watched.push(gatherer);
    if watched.len() == 1 {
        blocking::unblock(tick_while_needed).detach();
    }
}

fn tick_while_needed() {
    loop {
        std::thread::sleep(TICK);
        let mut watched = WATCHED.lock();
        watched.retain(|gatherer| gatherer.upgrade().is_some_and(tick));
        if watched.is_empty() {
            return;
        }
    }
}

/// Returns whether to go on watching.
fn tick(gatherer: Arc<dyn Gatherer>) -> bool {
    let (alarm, now) = (gatherer.alarm(), Timestamps::host_now());
    let (since, latest) = (alarm.since.load(SeqCst), alarm.latest.load(Relaxed));
    if since == 0 && now > latest + IDLE {
        alarm.watched.store(false, SeqCst);
        // Work that came just now may have seen the queue as still watched.
        return alarm.since.load(SeqCst) != 0 && !alarm.watched.swap(true, SeqCst);
    }
    let quiet = || !gatherer.is_in_use() && now >= alarm.latest.load(SeqCst) + QUIET;
    let overdue = since != 0 && (now >= since + PATIENCE || quiet());
    if overdue && !alarm.ringing.swap(true, SeqCst) {
        // Not on this thread: a full stream makes the driver block, and other queues must go on.
        spawn(move || {
            gatherer.issue();
            gatherer.alarm().ringing.store(false, SeqCst);
        });
    }
    true
}
