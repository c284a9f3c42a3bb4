use std::ffi::c_void;

use ur_core::Operand::Address;
use ur_core::{Event, Queue, RectSide, Result};
use ur_sys::{UsmAdviceFlags, UsmMigrationFlags};

use super::{Runtime, bytes, enqueue};
use crate::EnqueueUsmCalls;
use crate::marshal::Out;

impl EnqueueUsmCalls for Runtime {
    unsafe fn enqueue_usm_fill(
        queue: &Queue,
        to: *mut c_void,
        pattern_size: usize,
        pattern: *const c_void,
        size: usize,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the pattern and the memory.
        enqueue(queue, after, event, |command| unsafe {
            command.fill(Address(to), bytes(pattern, pattern_size, "the pattern")?, size)
        })
    }

    #[inline]
    unsafe fn enqueue_usm_memcpy(
        queue: &Queue,
        blocking: bool,
        to: *mut c_void,
        from: *const c_void,
        size: usize,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        enqueue(queue, after, event, |command| unsafe {
            command.blocking(blocking).copy(Address(to), Address(from), size)
        })
    }

    unsafe fn enqueue_usm_memcpy_2d(
        queue: &Queue,
        blocking: bool,
        to: *mut c_void,
        to_pitch: usize,
        from: *const c_void,
        from_pitch: usize,
        width: usize,
        height: usize,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        let side =
            |address, row_pitch| (Address(address), RectSide { row_pitch, ..RectSide::default() });
        let (to, from) = (side(to.cast_const(), to_pitch), side(from, from_pitch));
        // SAFETY: the caller vouches for both rectangles.
        enqueue(queue, after, event, |command| unsafe {
            command.blocking(blocking).copy_rect(to, from, [width, height, 1])
        })
    }

    unsafe fn enqueue_usm_prefetch(
        queue: &Queue,
        address: *const c_void,
        size: usize,
        flags: UsmMigrationFlags,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        let to_host = flags == UsmMigrationFlags::DEVICE_TO_HOST;
        enqueue(queue, after, event, |command| command.prefetch(address, size, to_host))
    }

    unsafe fn enqueue_usm_advise(
        queue: &Queue,
        address: *const c_void,
        size: usize,
        advice: UsmAdviceFlags,
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        enqueue(queue, &[], event, |command| command.advise(address, size, advice))
    }
}
