//! Copies and fills by the host's own code, for a device whose memory is the host's.
//!
//! They run at once if they are small and the queue is idle, and otherwise as native kernels.

use std::ptr::{self, null};

use ur_core::backend::{Command, Memory, host_memory};
use ur_core::{Rect, Result};

use super::Slot;
use crate::driver::{Raw, call};

#[derive(Clone, Copy)]
pub enum Work<'a> {
    Copy { from: usize, size: usize },
    CopyRect { from: usize, rect: Rect },
    Fill { pattern: &'a [u8], size: usize },
}

impl<'a> Work<'a> {
    /// The destination of a command and what is done to it, if the host can reach its source.
    #[inline]
    pub fn of(command: &Command<'a>) -> Option<(Memory, Self)> {
        match *command {
            Command::Copy { to, from: Memory::Address(from), size } => {
                Some((to, Self::Copy { from, size }))
            }
            Command::CopyRect { to, from: Memory::Address(from), rect } => {
                Some((to, Self::CopyRect { from, rect }))
            }
            Command::Fill { to, pattern, size } => Some((to, Self::Fill { pattern, size })),
            _ => None,
        }
    }

    #[inline]
    pub fn size(&self) -> usize {
        match *self {
            Self::Copy { size, .. } | Self::Fill { size, .. } => size,
            Self::CopyRect { rect, .. } => rect.size(),
        }
    }

    /// # Safety
    /// The memory is valid, and nothing else uses the destination.
    #[inline]
    pub unsafe fn run(self, to: usize) {
        // SAFETY: the caller vouches for the memory, and the core has ruled out an overlap.
        unsafe {
            match self {
                Self::Copy { from, size } => host_memory::copy(to, from, size),
                Self::CopyRect { from, rect } => {
                    rect.rows().for_each(|(written, read)| {
                        host_memory::copy(to + written, from + read, rect.extent[0])
                    });
                }
                Self::Fill { pattern, size } => host_memory::fill(to, pattern, size),
            }
        }
    }

    /// # Safety
    /// The memory, other than a pattern, stays valid until the command completes.
    pub unsafe fn enqueue(self, to: Memory, slot: Slot<'_>) -> Result<()> {
        let (work, pattern) = match self {
            Self::Fill { pattern, size } => (Self::Fill { pattern: &[], size }, pattern),
            work => (work, &[][..]),
        };
        let (buffer, offset) = match to {
            Memory::Address(address) => (None, address),
            Memory::Native { buffer, offset } => (Some(buffer as Raw), offset),
        };
        let job = Job {
            base: buffer.unwrap_or_default() as usize,
            offset,
            work,
            pattern_size: pattern.len(),
        };
        let size = size_of::<Job>() + pattern.len();
        let mut words =
            smallvec::SmallVec::<[usize; 32]>::from_elem(0, size.div_ceil(size_of::<usize>()));
        let block = words.as_mut_ptr().cast::<Job>();
        // The driver copies the block, and puts the buffer's address in the place of `base`.
        let base = block.cast_const().cast();
        let (buffers, places) = buffer
            .as_ref()
            .map_or((null(), null()), |buffer| (ptr::from_ref(buffer), &raw const base));
        // SAFETY: the block has room for the job and the pattern.
        unsafe {
            block.write(job);
            block.add(1).cast::<u8>().copy_from_nonoverlapping(pattern.as_ptr(), pattern.len());
            call!(clEnqueueNativeKernel(
                slot.raw,
                Some(run_job),
                block.cast(),
                size,
                buffer.is_some().into(),
                buffers,
                places,
                slot.count(),
                slot.list(),
                slot.event
            ))
        }
    }
}

/// The argument of a native kernel. A fill's pattern follows it.
#[repr(C)]
struct Job<'a> {
    base: usize,
    offset: usize,
    work: Work<'a>,
    pattern_size: usize,
}

unsafe extern "C" fn run_job(block: Raw) {
    let block = block.cast::<Job>();
    // SAFETY: this is the driver's copy of the block that `enqueue` wrote.
    unsafe {
        let Job { base, offset, mut work, pattern_size } = block.read_unaligned();
        if let Work::Fill { pattern, .. } = &mut work {
            *pattern = std::slice::from_raw_parts(block.add(1).cast(), pattern_size);
        }
        work.run(base + offset);
    }
}
