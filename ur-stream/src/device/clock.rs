//! A device's clock in nanoseconds.
//!
//! The driver only gives the time between two events, as a float of milliseconds, which is too
//! coarse over long spans. So each command is measured from an anchor: a recent event whose time
//! is known. Each anchor gets its time from the one before.

use std::sync::Arc;

use parking_lot::Mutex;
use ur_core::{Result, Timestamps};

use super::Gpu;
use crate::driver::{Event, Stream, StreamKind};

/// Over this span a float resolves 8 ns, and the two clocks drift by a few microseconds at most.
const ANCHOR_LIFE: u64 = 100_000_000;
/// How long a submission may wait for a new anchor before it makes do with the old one.
const ANCHOR_WAIT: u64 = 1_000_000;
const SMALL_DOUBT: u64 = 200_000;
const FIRST_TRIES: usize = 16;

pub(crate) struct Anchor {
    gpu: &'static Gpu,
    event: Event,
    at: Timestamps,
    /// The length of the span in which the host saw the event complete.
    doubt: u64,
}

#[derive(Default)]
pub(crate) struct Clock(Mutex<Option<Ticking>>);

struct Ticking {
    stream: Stream,
    anchor: Arc<Anchor>,
    tried_at: u64,
}

/// # Safety
/// Both events are complete and timed, and their device is current.
pub(crate) unsafe fn nanoseconds(gpu: &Gpu, start: Event, end: Event) -> Result<i64> {
    // SAFETY: the caller gives the same guarantee.
    Ok((f64::from(unsafe { gpu.driver.elapsed(start, end) }?) * 1e6).round() as i64)
}

impl Anchor {
    #[inline]
    pub fn is_fresh(&self, host: u64) -> bool {
        host < self.at.host + ANCHOR_LIFE
    }

    /// The device's time at a time of the host.
    #[inline]
    pub fn device_time(&self, host: u64) -> u64 {
        (self.at.device + host).saturating_sub(self.at.host)
    }

    /// When a command began and ended, given when it was submitted and its two events.
    ///
    /// # Safety
    /// Both events are complete and timed, and their device is current.
    pub unsafe fn span(&self, submit: u64, start: Event, end: Event) -> Result<(u64, u64)> {
        // SAFETY: the caller vouches for the events, and the anchor's own is complete.
        let (delay, duration) = unsafe {
            (nanoseconds(self.gpu, self.event, start)?, nanoseconds(self.gpu, start, end)?)
        };
        // Drift must not put the start before the submission, nor change the duration.
        let start = self.at.device.saturating_add_signed(delay).max(submit);
        Ok((start, start + duration.max(0) as u64))
    }

    /// Records an anchor. Gives up if it follows another and the stream is held up.
    fn record(gpu: &'static Gpu, stream: Stream, previous: Option<&Self>) -> Result<Option<Self>> {
        let now = Timestamps::host_now();
        let at = Timestamps { device: now, host: now };
        let mut anchor = Self { gpu, event: gpu.take_event(true)?, at, doubt: 0 };
        // The event completes between these two times of the host.
        let (mut earliest, mut asked) = (now, now);
        // SAFETY: the stream and the events are ours, and the caller made the device current.
        unsafe {
            gpu.driver.record(anchor.event, stream)?;
            while !gpu.driver.query_event(anchor.event)? {
                (earliest, asked) = (asked, Timestamps::host_now());
                if previous.is_some() && asked > now + ANCHOR_WAIT {
                    return Ok(None);
                }
                std::hint::spin_loop();
            }
            let latest = Timestamps::host_now();
            (anchor.at, anchor.doubt) =
                (Timestamps { device: latest, host: latest }, latest - earliest);
            if let Some(Self { event, at, .. }) = previous {
                let passed = nanoseconds(gpu, *event, anchor.event)?;
                anchor.at = Timestamps {
                    device: at.device.saturating_add_signed(passed),
                    // The clocks are taken to have kept in step, as far as what was seen allows.
                    host: at.host.saturating_add_signed(passed).clamp(earliest, latest),
                };
            }
        }
        Ok(Some(anchor))
    }

    /// Records the first anchor, again if the thread was held up while it watched the event.
    fn first(gpu: &'static Gpu, stream: Stream) -> Result<Self> {
        let mut best: Option<Self> = None;
        for _ in 0..FIRST_TRIES {
            best =
                best.into_iter().chain(Self::record(gpu, stream, None)?).min_by_key(|it| it.doubt);
            if best.as_ref().is_some_and(|best| best.doubt <= SMALL_DOUBT) {
                break;
            }
        }
        best.ok_or_else(|| ur_core::error!(ERROR_UNKNOWN, "the clock did not start"))
    }
}

impl Drop for Anchor {
    fn drop(&mut self) {
        self.gpu.return_events(true, [self.event]);
    }
}

impl Clock {
    /// A recent anchor. The device is current.
    pub fn anchor(&self, gpu: &'static Gpu) -> Result<Arc<Anchor>> {
        let mut clock = self.0.lock();
        let now = Timestamps::host_now();
        let Some(ticking) = &mut *clock else {
            let stream = gpu.take_stream(StreamKind::default())?;
            let first = Anchor::first(gpu, stream).inspect_err(|_| gpu.return_stream(stream, None));
            let anchor = Arc::new(first?);
            return Ok(Arc::clone(&clock.insert(Ticking { stream, anchor, tried_at: now }).anchor));
        };
        if now >= ticking.tried_at + ANCHOR_LIFE {
            ticking.tried_at = now;
            if let Some(next) = Anchor::record(gpu, ticking.stream, Some(&ticking.anchor))? {
                ticking.anchor = Arc::new(next);
            }
        }
        Ok(Arc::clone(&ticking.anchor))
    }
}
