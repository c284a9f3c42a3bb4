//! Host memory: allocating it, and copying and filling it on all cores.

use std::ptr;

use rayon::prelude::*;
use ur_core::backend::ALIGNMENT;

/// Work is shared between cores in pieces of about this size.
const PIECE: usize = 1 << 20;
/// A fill copies from a block of about this size, which stays in the first-level cache.
const TILE: usize = 8 << 10;

pub fn installed() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let (pages, page) =
        unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    pages.saturating_mul(page).try_into().unwrap_or(0)
}

/// Zeroed, aligned memory.
pub struct Block(usize);

impl Block {
    pub fn new(size: usize) -> Option<Self> {
        // Unlike an aligned allocation, `calloc` leaves large blocks untouched. The address that
        // it gave is kept just before the aligned one.
        // SAFETY: `calloc` takes any size.
        let raw = unsafe { libc::calloc(size.checked_add(ALIGNMENT)?, 1) } as usize;
        let address = (raw != 0).then(|| (raw + size_of::<usize>()).next_multiple_of(ALIGNMENT))?;
        // SAFETY: the word before `address` is inside the allocation.
        unsafe { (address as *mut usize).sub(1).write(raw) };
        Some(Self(address))
    }

    pub fn address(&self) -> usize {
        self.0
    }

    pub fn into_address(self) -> usize {
        std::mem::ManuallyDrop::new(self).0
    }

    /// # Safety
    /// `address` came from [`Block::into_address`], and is not used again.
    pub unsafe fn from_address(address: usize) -> Self {
        Self(address)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` left the address of the allocation here.
        unsafe { libc::free((self.0 as *const *mut libc::c_void).sub(1).read()) }
    }
}

fn in_pieces(size: usize, piece: usize, work: impl Fn(usize, usize) + Sync) {
    if size <= piece {
        return work(0, size);
    }
    let offsets = (0..size.div_ceil(piece)).into_par_iter().map(|index| index * piece);
    offsets.for_each(|offset| work(offset, piece.min(size - offset)));
}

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
