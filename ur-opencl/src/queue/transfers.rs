//! Copies and fills by the driver, for every mix of addresses and buffers.

use ur_core::backend::Context as _;
use ur_core::backend::Memory::{self, Address, Native};
use ur_core::{Rect, Result, UsmKind, error};

use super::{Slot, Steps};
use crate::driver::{Raw, call, cl};

/// Drivers fill patterns of up to this size at memory speed. Some are slow with wider ones.
const FAST_PATTERN: usize = 4;
/// The widest pattern that OpenCL fills.
const WIDEST_PATTERN: usize = 128;
/// How much of a fill comes from the pattern itself, before it grows by copying.
const SEED: usize = 256 << 10;

impl Slot<'_> {
    /// # Safety
    /// The memory stays valid until the copy completes.
    #[inline]
    unsafe fn copy(self, to: Memory, from: Memory, size: usize) -> Result<()> {
        let (usm, queue, no) = (self.queue.context.extensions(), self.raw, cl::CL_FALSE);
        let (count, list, event) = (self.count(), self.list(), self.event);
        let (target, source) = (to.raw() as Raw, from.raw() as Raw);
        // SAFETY: the caller vouches for the memory.
        unsafe {
            match (to, from) {
                (Address(_), Address(_)) => {
                    call!(
                        usm.clEnqueueMemcpyINTEL(
                            queue, no, target, source, size, count, list, event
                        )
                    )
                }
                (Address(_), Native { offset, .. }) => {
                    call!(clEnqueueReadBuffer(
                        queue, source, no, offset, size, target, count, list, event
                    ))
                }
                (Native { offset, .. }, Address(_)) => {
                    call!(clEnqueueWriteBuffer(
                        queue, target, no, offset, size, source, count, list, event
                    ))
                }
                (Native { offset: to, .. }, Native { offset: from, .. }) => {
                    call!(clEnqueueCopyBuffer(
                        queue, source, target, from, to, size, count, list, event
                    ))
                }
            }
        }
    }

    /// # Safety
    /// As for a plain copy. One side is a buffer.
    unsafe fn copy_rect(self, to: Memory, from: Memory, rect: &Rect) -> Result<()> {
        let corner = |memory, [row, slice]: [usize; 2]| match memory {
            Address(_) => [0; 3],
            Native { offset, .. } => [offset % slice % row, offset % slice / row, offset / slice],
        };
        let corners = [corner(to, rect.to_pitch), corner(from, rect.from_pitch)];
        let (written, read, extent) =
            (corners[0].as_ptr(), corners[1].as_ptr(), rect.extent.as_ptr());
        let ([to_row, to_slice], [from_row, from_slice]) = (rect.to_pitch, rect.from_pitch);
        let (queue, count, list, event) = (self.raw, self.count(), self.list(), self.event);
        let (target, source, no) = (to.raw() as Raw, from.raw() as Raw, cl::CL_FALSE);
        // SAFETY: the caller vouches for the memory.
        unsafe {
            match (to, from) {
                (Address(_), _) => call!(clEnqueueReadBufferRect(
                    queue, source, no, read, written, extent, from_row, from_slice, to_row,
                    to_slice, target, count, list, event
                )),
                (_, Address(_)) => call!(clEnqueueWriteBufferRect(
                    queue, target, no, written, read, extent, to_row, to_slice, from_row,
                    from_slice, source, count, list, event
                )),
                _ => call!(clEnqueueCopyBufferRect(
                    queue, source, target, read, written, extent, from_row, from_slice, to_row,
                    to_slice, count, list, event
                )),
            }
        }
    }

    /// # Safety
    /// As for a copy. The pattern's size is one that OpenCL takes, and `to` is aligned to it.
    pub(super) unsafe fn fill(self, to: Memory, pattern: &[u8], size: usize) -> Result<()> {
        let (usm, target) = (self.queue.context.extensions(), to.raw() as Raw);
        let (queue, count, list, event) = (self.raw, self.count(), self.list(), self.event);
        let (bytes, width) = (pattern.as_ptr().cast(), pattern.len());
        // SAFETY: the caller vouches for the memory, and the driver copies the pattern.
        unsafe {
            match to {
                Address(_) => {
                    call!(usm.clEnqueueMemFillINTEL(
                        queue, target, bytes, width, size, count, list, event
                    ))
                }
                Native { offset, .. } => {
                    call!(clEnqueueFillBuffer(
                        queue, target, bytes, width, offset, size, count, list, event
                    ))
                }
            }
        }
    }
}

impl Steps<'_> {
    /// The device that owns an address, if the queue's own cannot reach it.
    #[inline]
    fn foreign_owner(&self, memory: Memory) -> Result<Option<usize>> {
        let queue = self.queue;
        match memory {
            Address(address) if queue.context.devices().len() > 1 => {
                let allocation = queue.context.find_allocation(address)?;
                let on_device = allocation.filter(|allocation| allocation.kind == UsmKind::Device);
                Ok(on_device
                    .and_then(|allocation| allocation.device)
                    .filter(|&owner| owner != queue.device))
            }
            _ => Ok(None),
        }
    }

    /// # Safety
    /// The memory stays valid until the copy completes.
    #[inline]
    pub(super) unsafe fn copy(&mut self, to: Memory, from: Memory, size: usize) -> Result<()> {
        let owners = [self.foreign_owner(from)?, self.foreign_owner(to)?];
        if owners == [None; 2] {
            // SAFETY: the caller vouches for the memory.
            return self.last(|slot| unsafe { slot.copy(to, from, size) });
        }
        let mut stage = Vec::new();
        stage.try_reserve_exact(size).map_err(|_| {
            error!(ERROR_OUT_OF_HOST_MEMORY, "no room to pass {size} bytes between devices")
        })?;
        self.with_memory(stage, |steps, stage| {
            let legs = [(Address(stage), from), (to, Address(stage))];
            legs.into_iter().zip(owners).try_for_each(|((to, from), owner)| {
                // SAFETY: the caller vouches for its memory, and the stage outlasts the steps.
                let copy = |slot: Slot<'_>| unsafe { slot.copy(to, from, size) };
                match owner {
                    Some(device) => steps.aside(device, copy).map(drop),
                    None => steps.step(copy),
                }
            })
        })
    }

    /// # Safety
    /// The memory stays valid until the copy completes.
    pub(super) unsafe fn copy_rect(&mut self, to: Memory, from: Memory, rect: &Rect) -> Result<()> {
        let has_buffer = !matches!((to, from), (Address(_), Address(_)));
        if has_buffer && self.foreign_owner(from)?.or(self.foreign_owner(to)?).is_none() {
            // SAFETY: the caller vouches for the memory.
            let outcome = self.last(|slot| unsafe { slot.copy_rect(to, from, rect) });
            // OpenCL refuses two pitches in one buffer, and drivers judge overlap by whole rows.
            let refusal = outcome.as_ref().err().and_then(|error| error.driver_code());
            if !matches!(refusal, Some(cl::CL_INVALID_VALUE | cl::CL_MEM_COPY_OVERLAP)) {
                return outcome;
            }
        }
        self.chain_all();
        rect.rows().try_for_each(|(written, read)| {
            // SAFETY: each row is inside both boxes.
            unsafe { self.copy(to.offset(written), from.offset(read), rect.extent[0]) }
        })
    }

    /// What the driver cannot fill quickly starts as a seed, and doubles by copying.
    ///
    /// # Safety
    /// The memory stays valid until the fill completes.
    pub(super) unsafe fn fill(&mut self, to: Memory, pattern: &[u8], size: usize) -> Result<()> {
        let width = pattern.len();
        let start = match to {
            Address(start) | Native { offset: start, .. } => start,
        };
        let suits_driver =
            width.is_power_of_two() && width <= WIDEST_PATTERN && start.is_multiple_of(width);
        let mut filled = size.min(SEED.next_multiple_of(width));
        // SAFETY: every step stays inside the range, and copies from what is already filled.
        unsafe {
            if suits_driver && (width <= FAST_PATTERN || filled == size) {
                return self.last(|slot| slot.fill(to, pattern, size));
            } else if suits_driver {
                self.step(|slot| slot.fill(to, pattern, filled))?;
            } else {
                self.with_memory(pattern.repeat(filled / width), |steps, seed| {
                    steps.step(|slot| slot.copy(to, Address(seed), filled))
                })?;
            }
            while filled < size {
                let more = filled.min(size - filled);
                self.step(|slot| slot.copy(to.offset(filled), to, more))?;
                filled += more;
            }
        }
        Ok(())
    }
}
