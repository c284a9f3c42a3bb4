//! Turns a command into steps of a list.

use std::ffi::c_void;
use std::sync::Arc;

use level_zero_sys::*;
use ur_core::backend::{Command, downcast};
use ur_core::sys::UsmAdviceFlags as Advice;
use ur_core::{Error, Rect, Result};

use super::event::{Signal, Timing};
use super::lane::{Lane, Step, Wanted};
use super::pieces;
use crate::api::call;
use crate::context::Context;
use crate::kernel::Kernel;

/// How much of a fill that the driver cannot do is written from the host, to be doubled from there.
const SEED_BYTES: usize = 64 << 10;

const ADVICE: [(Advice, ze_memory_advice_t); 10] = [
    (Advice::SET_READ_MOSTLY, ZE_MEMORY_ADVICE_SET_READ_MOSTLY),
    (Advice::CLEAR_READ_MOSTLY, ZE_MEMORY_ADVICE_CLEAR_READ_MOSTLY),
    (Advice::SET_PREFERRED_LOCATION, ZE_MEMORY_ADVICE_SET_PREFERRED_LOCATION),
    (Advice::CLEAR_PREFERRED_LOCATION, ZE_MEMORY_ADVICE_CLEAR_PREFERRED_LOCATION),
    (Advice::SET_NON_ATOMIC_MOSTLY, ZE_MEMORY_ADVICE_SET_NON_ATOMIC_MOSTLY),
    (Advice::CLEAR_NON_ATOMIC_MOSTLY, ZE_MEMORY_ADVICE_CLEAR_NON_ATOMIC_MOSTLY),
    (Advice::BIAS_CACHED, ZE_MEMORY_ADVICE_BIAS_CACHED),
    (Advice::BIAS_UNCACHED, ZE_MEMORY_ADVICE_BIAS_UNCACHED),
    (Advice::SET_PREFERRED_LOCATION_HOST, ZE_MEMORY_ADVICE_SET_SYSTEM_MEMORY_PREFERRED_LOCATION),
    (
        Advice::CLEAR_PREFERRED_LOCATION_HOST,
        ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION,
    ),
];

/// Appends one command. If that needs an event, it is the lane's tail afterwards.
pub struct Recorder<'a> {
    context: &'a Context,
    lane: &'a mut Lane,
    needs_event: bool,
    /// The device's clock before the command, if it is timed.
    submitted: Option<u64>,
    /// The event of a timed command's first step.
    first_step: Option<Arc<Signal>>,
}

impl<'a> Recorder<'a> {
    #[inline]
    pub fn new(
        context: &'a Context,
        lane: &'a mut Lane,
        needs_event: bool,
        submitted: Option<u64>,
    ) -> Self {
        Self { context, lane, needs_event, submitted, first_step: None }
    }

    /// # Safety
    /// The memory that the command names stays valid until it completes.
    #[inline]
    pub unsafe fn record(mut self, command: &Command<'_>, device: usize) -> Result<()> {
        let api = self.context.api;
        match *command {
            Command::Marker | Command::Barrier | Command::Timestamp => self.marker(),
            Command::Launch(launch) => {
                let kernel = downcast::<Kernel>(launch.kernel)?.on(device)?;
                self.lane.hold_kernel(kernel);
                // SAFETY: the lane holds the kernel, and the caller vouches for its arguments.
                self.step(true, |step| unsafe { kernel.launch(launch, step) })
            }
            // SAFETY: the caller vouches for the memory.
            Command::Copy { to, from, size } => unsafe { self.copy(true, to.raw(), from.raw(), size) },
            // SAFETY: as above.
            Command::CopyRect { to, from, rect } => unsafe { self.copy_rect(to.raw(), from.raw(), rect) },
            // SAFETY: as above.
            Command::Fill { to, pattern, size } => unsafe { self.fill(to.raw(), pattern, size) },
            // Level Zero prefetches only to a device.
            Command::Prefetch { to_host: true, .. } => self.marker(),
            // SAFETY: the range is in a live block.
            Command::Prefetch { address, size, .. } => self.hint(|list| unsafe {
                call!(api => zeCommandListAppendMemoryPrefetch(list, address as *const c_void, size))
            }),
            Command::Advise { address, size, advice } => {
                let gpu = &self.context.members[device].gpu;
                // The advice about the host came with Level Zero 1.7.
                let known = if gpu.driver.api_version < ZE_API_VERSION_1_7 { 8 } else { ADVICE.len() };
                let mut given = ADVICE[..known].iter().filter(|(flag, _)| advice.contains(*flag));
                let (device, address) = (gpu.raw(), address as *const c_void);
                self.hint(|list| {
                    // SAFETY: the range is in a live block.
                    given.try_for_each(|&(_, advice)| unsafe {
                        call!(api => zeCommandListAppendMemAdvise(list, device, address, size, advice))
                    })
                })
            }
            Command::Map { .. } | Command::Unmap { .. } => Err(Error::unsupported("native buffers")),
        }
    }

    #[inline]
    fn wanted(&mut self, is_last: bool) -> Wanted {
        match self.submitted {
            Some(at) if is_last || self.first_step.is_none() => {
                Wanted::Timed(Timing::new(at, self.first_step.take()))
            }
            _ if is_last && self.needs_event => Wanted::Plain,
            _ => Wanted::Nothing,
        }
    }

    #[inline]
    fn step(&mut self, is_last: bool, record: impl FnOnce(Step) -> Result<()>) -> Result<()> {
        let wanted = self.wanted(is_last);
        let is_timed = matches!(wanted, Wanted::Timed(_));
        self.lane.append(wanted, record)?;
        if is_timed && !is_last {
            self.first_step = self.lane.tail().cloned();
        }
        Ok(())
    }

    fn marker(&mut self) -> Result<()> {
        match self.wanted(true) {
            Wanted::Nothing if self.lane.waits.is_empty() => Ok(()),
            Wanted::Plain => self.lane.end().map(drop),
            wanted => self.lane.append_marker(wanted),
        }
    }

    /// Hints take no events, and a list sends them off only with its next command.
    fn hint(&mut self, record: impl FnOnce(ze_command_list_handle_t) -> Result<()>) -> Result<()> {
        if !self.lane.waits.is_empty() {
            self.lane.append_marker(Wanted::Nothing)?;
        }
        record(self.lane.list()?)?;
        let wanted = self.wanted(true);
        self.lane.append_marker(wanted)
    }

    #[inline]
    unsafe fn copy(&mut self, is_last: bool, to: usize, from: usize, size: usize) -> Result<()> {
        let (api, to, from) = (self.context.api, to as *mut c_void, from as *const c_void);
        // SAFETY: the caller vouches for the memory.
        self.step(is_last, |Step { list, signal, wait_count, waits }| unsafe {
            call!(api => zeCommandListAppendMemoryCopy(list, to, from, size, signal, wait_count, waits))
        })
    }

    unsafe fn copy_rect(&mut self, to: usize, from: usize, rect: Rect) -> Result<()> {
        let api = self.context.api;
        let mut pieces = pieces::split(rect, u32::MAX as usize).peekable();
        while let Some((to_offset, from_offset, extent)) = pieces.next() {
            let (to, from, is_last) = (to + to_offset, from + from_offset, pieces.peek().is_none());
            if let [size, 1, 1] = extent {
                // SAFETY: the caller vouches for the memory.
                unsafe { self.copy(is_last, to, from, size) }?;
                continue;
            }
            let [width, height, depth] = extent.map(|size| size as u32);
            let region =
                &ze_copy_region_t { originX: 0, originY: 0, originZ: 0, width, height, depth };
            // The slice pitch of a single slice may not fit, and means nothing.
            let pitches = |[row, slice]: [usize; 2]| {
                (row as u32, if depth == 1 { row as u32 * height } else { slice as u32 })
            };
            let ((to_row, to_slice), (from_row, from_slice)) =
                (pitches(rect.to_pitch), pitches(rect.from_pitch));
            let (to, from) = (to as *mut c_void, from as *const c_void);
            // SAFETY: the caller vouches for the memory.
            self.step(is_last, |Step { list, signal, wait_count, waits }| unsafe {
                call!(api => zeCommandListAppendMemoryCopyRegion(
                    list, to, region, to_row, to_slice, from, region, from_row, from_slice, signal,
                    wait_count, waits
                ))
            })?;
        }
        Ok(())
    }

    unsafe fn fill(&mut self, to: usize, pattern: &[u8], size: usize) -> Result<()> {
        let (api, length) = (self.context.api, pattern.len());
        let longest = self.lane.longest_pattern();
        if length.is_power_of_two() && length <= longest && to.is_multiple_of(length) {
            let (to, pattern) = (to as *mut c_void, pattern.as_ptr().cast());
            // SAFETY: the caller vouches for the memory, and the driver copies the pattern.
            return self.step(true, |Step { list, signal, wait_count, waits }| unsafe {
                call!(api => zeCommandListAppendMemoryFill(
                    list, to, pattern, length, size, signal, wait_count, waits
                ))
            });
        }
        let seed = pattern.repeat((SEED_BYTES.min(size) / length).max(1));
        let (mut from, mut count, mut filled) = (seed.as_ptr() as usize, seed.len(), 0);
        self.lane.hold_bytes(seed);
        while filled < size {
            // SAFETY: the lane holds the seed, and all else is within the caller's range.
            unsafe { self.copy(filled + count == size, to + filled, from, count) }?;
            filled += count;
            (from, count) = (to, filled.min(size - filled));
        }
        Ok(())
    }
}
