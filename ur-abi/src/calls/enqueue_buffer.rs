use std::ffi::c_void;

use ur_core::{Buffer, Event, Operand, Queue, RectSide, Result};
use ur_sys::{MapFlags, RectOffset, RectRegion};

use super::{Runtime, bytes, enqueue};
use crate::EnqueueBufferCalls;
use crate::marshal::Out;

/// One side of a rectangular copy. `pitches` are those of a row and of a slice.
fn side(operand: Operand<'_>, origin: RectOffset, pitches: [usize; 2]) -> (Operand<'_>, RectSide) {
    let origin = [origin.x, origin.y, origin.z].map(|at| at as usize);
    (operand, RectSide { origin, row_pitch: pitches[0], slice_pitch: pitches[1] })
}

fn extent(region: RectRegion) -> [usize; 3] {
    [region.width, region.height, region.depth].map(|size| size as usize)
}

impl EnqueueBufferCalls for Runtime {
    unsafe fn enqueue_mem_buffer_read(
        queue: &Queue,
        buffer: &Buffer,
        blocking: bool,
        offset: usize,
        size: usize,
        host: *mut c_void,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        let (to, from) = (Operand::Address(host), Operand::Buffer(buffer, offset));
        // SAFETY: the caller vouches for the host memory.
        enqueue(queue, after, event, |command| unsafe {
            command.blocking(blocking).copy(to, from, size)
        })
    }

    unsafe fn enqueue_mem_buffer_write(
        queue: &Queue,
        buffer: &Buffer,
        blocking: bool,
        offset: usize,
        size: usize,
        host: *const c_void,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        let (to, from) = (Operand::Buffer(buffer, offset), Operand::Address(host));
        // SAFETY: the caller vouches for the host memory.
        enqueue(queue, after, event, |command| unsafe {
            command.blocking(blocking).copy(to, from, size)
        })
    }

    fn enqueue_mem_buffer_copy(
        queue: &Queue,
        from: &Buffer,
        to: &Buffer,
        from_offset: usize,
        to_offset: usize,
        size: usize,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        let (to, from) = (Operand::Buffer(to, to_offset), Operand::Buffer(from, from_offset));
        // SAFETY: no operand is an address.
        enqueue(queue, after, event, |command| unsafe { command.copy(to, from, size) })
    }

    unsafe fn enqueue_mem_buffer_read_rect(
        queue: &Queue,
        buffer: &Buffer,
        blocking: bool,
        buffer_origin: RectOffset,
        host_origin: RectOffset,
        region: RectRegion,
        buffer_row: usize,
        buffer_slice: usize,
        host_row: usize,
        host_slice: usize,
        host: *mut c_void,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        let to = side(Operand::Address(host), host_origin, [host_row, host_slice]);
        let from = side(Operand::Buffer(buffer, 0), buffer_origin, [buffer_row, buffer_slice]);
        // SAFETY: the caller vouches for the host memory.
        enqueue(queue, after, event, |command| unsafe {
            command.blocking(blocking).copy_rect(to, from, extent(region))
        })
    }

    unsafe fn enqueue_mem_buffer_write_rect(
        queue: &Queue,
        buffer: &Buffer,
        blocking: bool,
        buffer_origin: RectOffset,
        host_origin: RectOffset,
        region: RectRegion,
        buffer_row: usize,
        buffer_slice: usize,
        host_row: usize,
        host_slice: usize,
        host: *mut c_void,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        let to = side(Operand::Buffer(buffer, 0), buffer_origin, [buffer_row, buffer_slice]);
        let from = side(Operand::Address(host), host_origin, [host_row, host_slice]);
        // SAFETY: the caller vouches for the host memory.
        enqueue(queue, after, event, |command| unsafe {
            command.blocking(blocking).copy_rect(to, from, extent(region))
        })
    }

    fn enqueue_mem_buffer_copy_rect(
        queue: &Queue,
        from: &Buffer,
        to: &Buffer,
        from_origin: RectOffset,
        to_origin: RectOffset,
        region: RectRegion,
        from_row: usize,
        from_slice: usize,
        to_row: usize,
        to_slice: usize,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        let to = side(Operand::Buffer(to, 0), to_origin, [to_row, to_slice]);
        let from = side(Operand::Buffer(from, 0), from_origin, [from_row, from_slice]);
        // SAFETY: no operand is an address.
        enqueue(queue, after, event, |command| unsafe {
            command.copy_rect(to, from, extent(region))
        })
    }

    unsafe fn enqueue_mem_buffer_fill(
        queue: &Queue,
        buffer: &Buffer,
        pattern: *const c_void,
        pattern_size: usize,
        offset: usize,
        size: usize,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the pattern.
        enqueue(queue, after, event, |command| unsafe {
            command.fill(
                Operand::Buffer(buffer, offset),
                bytes(pattern, pattern_size, "the pattern")?,
                size,
            )
        })
    }

    fn enqueue_mem_buffer_map(
        queue: &Queue,
        buffer: &Buffer,
        blocking: bool,
        flags: MapFlags,
        offset: usize,
        size: usize,
        after: &[Event],
        event: Option<Out<'_, Event>>,
        mapped: Out<'_, *mut c_void>,
    ) -> Result<()> {
        enqueue(queue, after, event, |command| {
            let (address, event) = command.blocking(blocking).map(buffer, offset, size, flags)?;
            mapped.write(address);
            Ok(event)
        })
    }

    unsafe fn enqueue_mem_unmap(
        queue: &Queue,
        buffer: &Buffer,
        mapped: *mut c_void,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        enqueue(queue, after, event, |command| command.unmap(buffer, mapped))
    }
}
