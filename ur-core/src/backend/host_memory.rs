//! Allocating host memory, and copying and filling it on all cores, for devices that use it.

use std::alloc::{self, Layout};
use std::ptr;
use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{ALIGNMENT, MemoryKind};
use crate::{Error, Result};

/// Work is shared between cores in pieces of about this size.
const PIECE: usize = 1 << 20;
/// A fill copies from a block of about this size, which stays in the first-level cache.
const TILE: usize = 8 << 10;

/// The bytes of memory in the machine.
pub fn installed() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let (pages, page) =
        unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    pages.saturating_mul(page).try_into().unwrap_or(0)
}

/// Serves [`Context::allocate`](super::Context::allocate) from the host's heap.
pub fn allocate(kind: MemoryKind, size: usize) -> Result<usize> {
    let layout = Layout::from_size_align(size, ALIGNMENT).ok();
    let layout = layout.filter(|_| (1..=installed()).contains(&size));
    // SAFETY: the size is not zero.
    let block = layout.map(|layout| unsafe { alloc::alloc(layout) } as usize);
    block.filter(|&block| block != 0).ok_or_else(|| {
        Error::new(kind.exhausted(), format!("the system has no {size} bytes to give"))
    })
}

/// Gives a block back.
///
/// # Safety
/// `block` came from [`allocate`] with this size, and is not used again.
pub unsafe fn free(block: usize, size: usize) {
    // SAFETY: `allocate` made the block with this layout.
    unsafe { alloc::dealloc(block as *mut u8, Layout::from_size_align_unchecked(size, ALIGNMENT)) }
}

/// Threads for all cores, unless they cannot be started. They are not rayon's global pool, all of
/// whose threads may be waiting for the very command that is to run.
pub fn workers() -> Option<&'static ThreadPool> {
    static WORKERS: LazyLock<Option<ThreadPool>> =
        LazyLock::new(|| ThreadPoolBuilder::new().build().ok());
    WORKERS.as_ref()
}

fn in_pieces(size: usize, piece: usize, work: impl Fn(usize, usize) + Sync) {
    let Some(workers) = (size > piece).then(workers).flatten() else {
        return work(0, size);
    };
    let offsets = (0..size.div_ceil(piece)).into_par_iter().map(|index| index * piece);
    workers.install(|| offsets.for_each(|offset| work(offset, piece.min(size - offset))));
}

/// Copies `size` bytes.
///
/// # Safety
/// Both ranges are valid, and do not overlap.
pub unsafe fn copy(to: usize, from: usize, size: usize) {
    in_pieces(size, PIECE, |offset, size| {
        // SAFETY: the piece is inside both ranges.
        unsafe {
            ptr::copy_nonoverlapping((from + offset) as *const u8, (to + offset) as *mut u8, size)
        }
    });
}

/// Repeats a pattern over `size` bytes.
///
/// # Safety
/// The range is valid, and a whole number of patterns.
pub unsafe fn fill(to: usize, pattern: &[u8], size: usize) {
    in_pieces(size, PIECE.next_multiple_of(pattern.len()), |offset, size| {
        let start = (to + offset) as *mut u8;
        // SAFETY: every copy stays inside the piece, and reads only what is already filled.
        unsafe {
            if let [byte] = pattern {
                return start.write_bytes(*byte, size);
            }
            start.copy_from_nonoverlapping(pattern.as_ptr(), pattern.len());
            let (mut filled, mut tile) = (pattern.len(), pattern.len());
            while filled < size {
                let step = tile.min(size - filled);
                start.add(filled).copy_from_nonoverlapping(start, step);
                filled += step;
                if tile < TILE {
                    tile = filled;
                }
            }
        }
    });
}
