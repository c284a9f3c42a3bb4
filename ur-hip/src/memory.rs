//! The memory calls that take more than a line.

#![allow(non_upper_case_globals)]

use hip_sys::*;
use ur_core::sys::UsmAdviceFlags;
use ur_core::{Allocation, Rect, Result, UsmKind};
use ur_stream::{Hint, Location};

use crate::api::{call, output, unless};

/// Where an address points, and the device that it was allocated on.
pub fn locate(api: &Runtime, address: usize) -> Result<(Location, usize)> {
    // SAFETY: the output is integers and raw pointers, and the address is only looked up.
    let found = unsafe { output(|out| call!(api => hipPointerGetAttributes(out, address as _))) };
    // Memory that HIP does not know has a type of its own, but null is an error.
    let Some(found) = unless(hipErrorInvalidValue, found)? else {
        return Ok((Location::Pageable, 0));
    };
    let device = found.device.max(0) as usize;
    let location = match found.type_ {
        _ if found.isManaged != 0 => Location::Managed,
        hipMemoryTypeHost => Location::Pinned,
        hipMemoryTypeDevice => Location::Device(device),
        _ => Location::Pageable,
    };
    Ok((location, device))
}

pub fn find_allocation(api: &Runtime, address: usize) -> Result<Option<Allocation<usize>>> {
    let (kind, device) = match locate(api, address)? {
        (Location::Pageable, _) => return Ok(None),
        (Location::Pinned, _) => (UsmKind::Host, None),
        (Location::Managed, device) => (UsmKind::Shared, Some(device)),
        (Location::Device(_), device) => (UsmKind::Device, Some(device)),
    };
    let mut size = 0;
    // SAFETY: the output is a raw pointer, and the address is only looked up.
    let base =
        unsafe { output(|out| call!(api => hipMemGetAddressRange(out, &mut size, address as _))) };
    // Registered host memory, and memory of other ROCm clients, have no base.
    let base = unless(hipErrorNotFound, base)?.filter(|base| !base.is_null());
    Ok(base.map(|base| Allocation { kind, base, size, device }))
}

/// Copies a box as rectangles. `hipMemcpy3DAsync` counts only the whole slices of an allocation
/// when it checks bounds, and limits pitches, so it refuses some valid boxes.
///
/// # Safety
/// As for [`ur_stream::Driver::copy_rect`].
pub unsafe fn copy_box(
    api: &Runtime,
    stream: hipStream_t,
    to: usize,
    from: usize,
    rect: &Rect,
) -> Result<()> {
    let Rect { extent: [width, height, depth], to_pitch, from_pitch } = *rect;
    // The rows of a rectangle run along one axis, and the rectangles along the other.
    let evenly_spaced = [to_pitch, from_pitch].iter().all(|[row, slice]| row * height == *slice);
    let (rows, count, axis) = match () {
        () if evenly_spaced => (height * depth, 1, 0),
        () if height < depth => (depth, height, 1),
        () => (height, depth, 0),
    };
    (0..count).try_for_each(|index| {
        let (to, from) = (to + index * to_pitch[1 - axis], from + index * from_pitch[1 - axis]);
        // SAFETY: the rectangle is inside the box, for which the caller vouches.
        unsafe {
            call!(api => hipMemcpy2DAsync(
                to as _, to_pitch[axis], from as _, from_pitch[axis],
                width, rows, hipMemcpyDefault, stream,
            ))
        }
    })
}

/// # Safety
/// As for [`ur_stream::Driver::advise`].
pub unsafe fn advise(
    api: &Runtime,
    address: usize,
    size: usize,
    advice: UsmAdviceFlags,
    device: usize,
) -> Result<()> {
    ur_stream::hints(advice, device).try_for_each(|(hint, set, device)| {
        let [unset_word, set_word] = match hint {
            Hint::ReadMostly => [hipMemAdviseUnsetReadMostly, hipMemAdviseSetReadMostly],
            Hint::PreferredLocation => {
                [hipMemAdviseUnsetPreferredLocation, hipMemAdviseSetPreferredLocation]
            }
            Hint::AccessedBy => [hipMemAdviseUnsetAccessedBy, hipMemAdviseSetAccessedBy],
            Hint::NonCoherent => [hipMemAdviseUnsetCoarseGrain, hipMemAdviseSetCoarseGrain],
        };
        let word = if set { set_word } else { unset_word };
        // SAFETY: the caller vouches for the range.
        unsafe { call!(api => hipMemAdvise(address as _, size, word, place(device))) }
    })
}

/// HIP's number for a device, or for the host.
pub fn place(device: Option<usize>) -> i32 {
    device.map_or(hipCpuDeviceId, |device| device as i32)
}
