//! Allocations, copies and fills.

use std::ffi::c_void;
use std::ptr::null_mut;

use hip_sys::*;
use ur_simulator::memory::{self, Kind, Span};
use ur_simulator::require;

use crate::stream::Stream;
use crate::{Outcome, device};

/// ROCm stages a pageable source up to this size, and waits for the copy of a larger one.
const LARGEST_STAGED: usize = 1 << 20;

fn allocate(kind: Kind, size: usize) -> Outcome<*mut c_void> {
    ensure!(size > 0, hipErrorInvalidValue);
    Ok(memory::allocate(kind, device::current(), size).ok_or(hipErrorOutOfMemory)? as _)
}

fn free(address: *mut c_void, host: bool) -> Outcome {
    let kind = memory::find(address as usize).ok_or(hipErrorInvalidValue)?.kind;
    require!((kind == Kind::Host) == host, "{kind:?} memory is freed by the wrong function");
    ensure!(memory::free(address as usize), hipErrorInvalidValue);
    Ok(())
}

fn span(address: *const c_void, size: usize) -> Outcome<Span> {
    let address = address as usize;
    let fits = memory::find(address).is_none_or(|block| size <= block.base + block.size - address);
    ensure!(address != 0 && fits, hipErrorInvalidValue);
    Ok(Span::new(address, size))
}

fn set(to: hipDeviceptr_t, pattern: Vec<u8>, count: usize, stream: hipStream_t) -> Outcome {
    require!((to as usize).is_multiple_of(pattern.len()), "a memset of {to:p} is misaligned");
    let to = span(to, count * pattern.len())?;
    ensure!(to.block.is_some(), hipErrorInvalidValue);
    // SAFETY: the driver allocated the memory.
    Stream::get(stream).submit(None, move || unsafe { to.fill(&pattern) });
    Ok(())
}

fn check_hint(address: *const c_void, size: usize, place: i32) -> Outcome {
    if place != hipCpuDeviceId {
        device::checked(place)?;
    }
    let managed =
        span(address, size)?.block.is_some_and(|block| matches!(block.kind, Kind::Shared(_)));
    ensure!(size > 0 && managed, hipErrorInvalidValue);
    Ok(())
}

entry_points! { Runtime:
    fn hipMemGetInfo(free: *mut usize, total: *mut usize) {
        (*free, *total) = (memory::available(device::current()), memory::CAPACITY);
    }

    fn hipMalloc(out: *mut *mut c_void, size: usize) {
        *out = allocate(Kind::Device(device::current()), size)?;
    }

    fn hipHostMalloc(out: *mut *mut c_void, size: usize, flags: u32) {
        require!(flags & hipHostMallocPortable != 0, "host memory must serve every device");
        *out = allocate(Kind::Host, size)?;
    }

    fn hipMallocManaged(out: *mut *mut c_void, size: usize, flags: u32) {
        ensure!(flags == hipMemAttachGlobal, hipErrorInvalidValue);
        *out = allocate(Kind::Shared(device::current()), size)?;
    }

    fn hipFree(address: *mut c_void) {
        free(address, false)?;
    }

    fn hipHostFree(address: *mut c_void) {
        free(address, true)?;
    }

    fn hipPointerGetAttributes(out: *mut hipPointerAttribute_t, address: *const c_void) {
        ensure!(!address.is_null(), hipErrorInvalidValue);
        let found = memory::find(address as usize);
        let found = found.as_deref();
        let type_ = match found.map(|found| found.kind) {
            None => hipMemoryTypeUnregistered,
            Some(Kind::Host) => hipMemoryTypeHost,
            Some(Kind::Device(_)) => hipMemoryTypeDevice,
            Some(Kind::Shared(_)) => hipMemoryTypeManaged,
        };
        *out = hipPointerAttribute_t {
            type_,
            device: found.map_or(-2, |found| found.owner as i32),
            devicePointer: found.map_or(null_mut(), |_| address.cast_mut()),
            hostPointer: null_mut(),
            isManaged: (type_ == hipMemoryTypeManaged).into(),
            allocationFlags: 0,
        };
    }

    fn hipMemGetAddressRange(base: *mut hipDeviceptr_t, size: *mut usize, address: hipDeviceptr_t) {
        let block = memory::find(address as usize).ok_or(hipErrorNotFound)?;
        (*base, *size) = (block.base as _, block.size);
    }

    fn hipMemcpyAsync(
        to: *mut c_void,
        from: *const c_void,
        size: usize,
        kind: hipMemcpyKind,
        stream: hipStream_t,
    ) {
        ensure!(kind == hipMemcpyDefault, hipErrorInvalidMemcpyDirection);
        let (to, mut from, stream) = (span(to, size)?, span(from, size)?, Stream::get(stream));
        let mut stage = Vec::new();
        if from.block.is_none() && to.block.is_some() && size <= LARGEST_STAGED {
            stage = std::slice::from_raw_parts(from.pointer(), size).to_vec();
            from = Span::new(stage.as_ptr() as usize, size);
        }
        let blocks = to.block.is_none() || (from.block.is_none() && stage.is_empty());
        let copy = stream.submit(None, move || {
            to.copy(0, &from, 0, size);
            drop(stage);
        });
        if blocks {
            copy.wait();
        }
    }

    fn hipMemcpy2DAsync(
        to: *mut c_void,
        to_pitch: usize,
        from: *const c_void,
        from_pitch: usize,
        width: usize,
        height: usize,
        kind: hipMemcpyKind,
        stream: hipStream_t,
    ) {
        ensure!(kind == hipMemcpyDefault, hipErrorInvalidMemcpyDirection);
        ensure!(width <= to_pitch.min(from_pitch), hipErrorInvalidPitchValue);
        let side = |address, pitch| span(address, (height - 1) * pitch + width);
        let (to, from) = (side(to, to_pitch)?, side(from, from_pitch)?);
        // Here ROCm waits only for a pageable destination.
        let blocks = to.block.is_none();
        let copy = Stream::get(stream).submit(None, move || {
            (0..height).for_each(|row| to.copy(row * to_pitch, &from, row * from_pitch, width));
        });
        if blocks {
            copy.wait();
        }
    }

    fn hipMemsetD8Async(to: hipDeviceptr_t, value: u8, count: usize, stream: hipStream_t) {
        set(to, value.to_ne_bytes().into(), count, stream)?;
    }

    fn hipMemsetD16Async(to: hipDeviceptr_t, value: u16, count: usize, stream: hipStream_t) {
        set(to, value.to_ne_bytes().into(), count, stream)?;
    }

    fn hipMemsetD32Async(to: hipDeviceptr_t, value: i32, count: usize, stream: hipStream_t) {
        set(to, value.to_ne_bytes().into(), count, stream)?;
    }

    fn hipMemPrefetchAsync(address: *const c_void, size: usize, place: i32, stream: hipStream_t) {
        check_hint(address, size, place)?;
        let claim = span(address, size)?;
        Stream::get(stream).submit(None, move || drop(claim));
    }

    fn hipMemAdvise(address: *const c_void, size: usize, advice: hipMemoryAdvise, place: i32) {
        ensure!(matches!(advice, 1..=6 | 100 | 101), hipErrorInvalidValue);
        check_hint(address, size, place)?;
    }
}
