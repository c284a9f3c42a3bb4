//! Work that no caller waits for: issuing gathered launches that have waited long enough.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use ur_core::Timestamps;

/// How long a gathered launch may wait before the next tick issues it, in nanoseconds.
const PATIENCE: u64 = 50_000;
const TICK: Duration = Duration::from_micros(50);
/// After this many ticks with nothing gathered a queue is forgotten, and with the last the ticks end.
const IDLE_TICKS: u32 = 200;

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
    /// Issues all that is gathered.
    fn issue(&self);
}

/// Tells the ticker, without a lock, how long a queue's work has been waiting.
#[derive(Default)]
pub(crate) struct Alarm {
    /// When the oldest gathered launch came; zero if there is none.
    since: AtomicU64,
    /// It was set since the last tick.
    active: AtomicBool,
    watched: AtomicBool,
    /// A job to issue the work is on its way.
    ringing: AtomicBool,
}

struct Watched {
    gatherer: Weak<dyn Gatherer>,
    idle_ticks: u32,
}

/// The ticker runs exactly while this is not empty.
static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());

impl Alarm {
    /// Says when the oldest work that is still gathered came. Calls for one alarm do not overlap.
    #[inline]
    pub fn set(&self, since: Option<u64>, owner: &Arc<impl Gatherer + 'static>) {
        if self.since.load(SeqCst) == since.unwrap_or(0) {
            return;
        }
        self.since.store(since.unwrap_or(0), SeqCst);
        if since.is_some() {
            self.active.store(true, std::sync::atomic::Ordering::Relaxed);
            if !self.watched.load(SeqCst) && !self.watched.swap(true, SeqCst) {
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
    watched.push(Watched { gatherer, idle_ticks: 0 });
    if watched.len() == 1 {
        blocking::unblock(tick_while_needed).detach();
    }
}

fn tick_while_needed() {
    loop {
        std::thread::sleep(TICK);
        let mut watched = WATCHED.lock();
        watched.retain_mut(Watched::tick);
        if watched.is_empty() {
            return;
        }
    }
}

impl Watched {
    /// Returns whether to go on watching.
    fn tick(&mut self) -> bool {
        let Some(gatherer) = self.gatherer.upgrade() else { return false };
        let alarm = gatherer.alarm();
        let since = alarm.since.load(SeqCst);
        let active = alarm.active.swap(false, SeqCst) || since != 0;
        self.idle_ticks = if active { 0 } else { self.idle_ticks + 1 };
        if self.idle_ticks > IDLE_TICKS {
            alarm.watched.store(false, SeqCst);
            // Work that came just now may have seen the queue as still watched.
            return alarm.since.load(SeqCst) != 0 && !alarm.watched.swap(true, SeqCst);
        }
        if since != 0
            && Timestamps::host_now() >= since + PATIENCE
            && !alarm.ringing.swap(true, SeqCst)
        {
            // Not on this thread: a full stream makes the driver block, and other queues must go on.
            spawn(move || {
                gatherer.issue();
                gatherer.alarm().ringing.store(false, SeqCst);
            });
        }
        true
    }
}
