//! Notices when the drivers stop being usable: at exit, and in the child of a fork.
//!
//! Callers release handles from static destructors, after a driver may have shut down. An object
//! remembers the epoch that it was made in, and leaks rather than call a driver in a later one.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

static EPOCH: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
pub(crate) struct Epoch(u32);

impl Epoch {
    #[inline]
    pub fn now() -> Self {
        Self(EPOCH.load(Ordering::Relaxed))
    }

    #[inline]
    pub fn is_over(self) -> bool {
        self.0 != Self::now().0
    }
}

extern "C" fn end_epoch() {
    EPOCH.fetch_add(1, Ordering::Relaxed);
}

/// Ends the epoch at exit, before the exit handlers of the drivers that have started so far.
pub(crate) fn watch_exit() {
    // SAFETY: the handler only touches an atomic, and our libraries are never unloaded.
    unsafe { libc::atexit(end_epoch) };
    static WATCH_FORK: Once = Once::new();
    WATCH_FORK.call_once(|| {
        #[cfg(unix)]
        // SAFETY: as above; an atomic add is safe in the child of a fork.
        unsafe {
            libc::pthread_atfork(None, None, Some(end_epoch));
        }
    });
}
