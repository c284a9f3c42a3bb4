//! Large copies of pageable memory.
//!
//! The driver moves such memory through its own pinned stage with one thread, whose `memcpy` is
//! several times slower than the bus. Here several threads each keep two stages busy.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use ur_core::backend::MemoryKind;
use ur_core::{Error, Result};

use super::Gpu;
use super::crew::Crew;
use crate::driver::{Event, Stream};

const STAGE_SIZE: usize = 2 << 20;
const SMALLEST_PIECE: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    ToDevice,
    ToHost,
}

/// Pinned memory, and the event of the last transfer that used it.
#[derive(Clone, Copy)]
struct Stage {
    address: usize,
    event: Event,
}

#[derive(Default)]
pub(crate) struct Staging {
    /// A pair for each worker: at most 48 MiB a device, allocated as copies need them.
    pairs: Mutex<Vec<[Stage; 2]>>,
    crew: Crew,
}

struct Job {
    gpu: &'static Gpu,
    stream: Stream,
    direction: Direction,
    host: usize,
    device: usize,
    size: usize,
    piece: usize,
    next: AtomicUsize,
    pairs: Vec<[Stage; 2]>,
    failure: Mutex<Option<Error>>,
}

impl Staging {
    /// Below this size the driver's own staging is as fast.
    pub const SMALLEST_COPY: usize = 1 << 20;

    /// Copies through the stages, and returns once the host memory is read or written. Returns
    /// `false`, having done nothing, if the stages are in use or cannot be had.
    ///
    /// # Safety
    /// The device is current, and both ranges are valid and ready to be copied.
    pub unsafe fn copy(
        &'static self,
        gpu: &'static Gpu,
        stream: Stream,
        direction: Direction,
        (host, device, size): (usize, usize, usize),
    ) -> Result<bool> {
        let workers = (size / SMALLEST_PIECE).min(Crew::most_workers());
        let Some(mut pairs) = self.pairs.try_lock().filter(|_| workers > 1) else {
            return Ok(false);
        };
        while pairs.len() < workers {
            // SAFETY: the device is current.
            let Ok(pair) = (unsafe { new_pair(gpu) }) else { return Ok(false) };
            pairs.push(pair);
        }
        let job = Arc::new(Job {
            gpu,
            stream,
            direction,
            host,
            device,
            size,
            piece: (size / (workers * 4)).next_multiple_of(4096).clamp(SMALLEST_PIECE, STAGE_SIZE),
            next: AtomicUsize::new(0),
            pairs: pairs.clone(),
            failure: Mutex::new(None),
        });
        let shared = Arc::clone(&job);
        self.crew.run(workers, move |seat| {
            // SAFETY: the caller vouches for the ranges, and each seat has its own pair.
            if let Err(error) = gpu.with(|_| unsafe { shared.work(&shared.pairs[seat]) }) {
                *shared.failure.lock() = Some(error);
            }
        });
        job.failure.lock().take().map_or(Ok(true), Err)
    }
}

/// # Safety
/// The device is current.
unsafe fn new_pair(gpu: &Gpu) -> Result<[Stage; 2]> {
    let first = gpu.take_event(false)?;
    let second = gpu.take_event(false).inspect_err(|_| gpu.return_events(false, [first]))?;
    // SAFETY: the caller gives the same guarantee.
    let address = unsafe { gpu.driver.allocate(MemoryKind::Host, 2 * STAGE_SIZE) };
    let address = address.inspect_err(|_| gpu.return_events(false, [first, second]))?;
    Ok([Stage { address, event: first }, Stage { address: address + STAGE_SIZE, event: second }])
}

impl Job {
    /// The offset and size of a piece that no other worker has.
    fn claim(&self) -> Option<(usize, usize)> {
        let offset = self.next.fetch_add(self.piece, Relaxed);
        (offset < self.size).then(|| (offset, self.piece.min(self.size - offset)))
    }

    unsafe fn work(&self, pair: &[Stage; 2]) -> Result<()> {
        let driver = self.gpu.driver;
        let mut stages = pair.iter().cycle();
        let mut arriving = None;
        // SAFETY: a piece is inside both ranges and fits a stage, and the host touches a stage only
        // once its last transfer is complete.
        unsafe {
            loop {
                let claimed = stages.next().zip(self.claim());
                if let Some((stage, (offset, size))) = claimed {
                    driver.synchronize_event(stage.event)?;
                    if self.direction == Direction::ToDevice {
                        fill_stage(
                            stage.address as *mut u8,
                            (self.host + offset) as *const u8,
                            size,
                        );
                        driver.copy(self.stream, self.device + offset, stage.address, size)?;
                    } else {
                        driver.copy(self.stream, stage.address, self.device + offset, size)?;
                    }
                    driver.record(stage.event, self.stream)?;
                }
                let next = claimed.filter(|_| self.direction == Direction::ToHost);
                if let Some((stage, (offset, size))) = std::mem::replace(&mut arriving, next) {
                    driver.synchronize_event(stage.event)?;
                    ptr::copy_nonoverlapping(
                        stage.address as *const u8,
                        (self.host + offset) as *mut u8,
                        size,
                    );
                }
                if claimed.is_none() {
                    return Ok(());
                }
            }
        }
    }
}

/// Copies past the processor's caches, from which the device would have to fetch the bytes slowly.
///
/// # Safety
/// Both ranges are valid and apart, and `stage` is aligned to 16 bytes.
unsafe fn fill_stage(stage: *mut u8, from: *const u8, size: usize) {
    let streamed = if cfg!(target_arch = "x86_64") { size / 16 * 16 } else { 0 };
    // SAFETY: the caller vouches for the ranges, and every x86-64 has SSE2.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
            for at in (0..streamed).step_by(16) {
                _mm_stream_si128(stage.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
            }
            _mm_sfence();
        }
        ptr::copy_nonoverlapping(from.add(streamed), stage.add(streamed), size - streamed);
    }
}
