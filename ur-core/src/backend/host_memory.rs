//! Copying and filling host memory on all cores, for devices whose memory is the host's.

use std::ptr;
use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Work is shared between cores in pieces of about this size.
const PIECE: usize = 1 << 20;
/// A fill copies from a block of about this size, which stays in the first-level cache.
const TILE: usize = 8 << 10;

fn in_pieces(size: usize, piece: usize, work: impl Fn(usize, usize) + Sync) {
    // Not rayon's global pool, all of whose threads may be waiting for this very command.
    static WORKERS: LazyLock<Option<ThreadPool>> =
        LazyLock::new(|| ThreadPoolBuilder::new().build().ok());
    let Some(workers) = (size > piece).then(|| WORKERS.as_ref()).flatten() else {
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
