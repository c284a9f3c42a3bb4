//! The memory calls that take more than a line. The device is current throughout.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};

use cudarc::driver::sys::CUmem_advise::*;
use cudarc::driver::sys::CUpointer_attribute::*;
use cudarc::driver::sys::{CUDA_MEMCPY3D, CUmemorytype, CUstream};
use ur_core::sys::UsmAdviceFlags as Advice;
use ur_core::{Rect, Result};
use ur_stream::{Hint, Location};

use crate::Cuda;

/// The driver's number for a device, or for the host.
pub fn ordinal(device: Option<usize>) -> c_int {
    device.map_or(-1, |device| device as c_int)
}

/// What the driver knows about an address.
pub struct Pointer {
    pub location: Location,
    pub ordinal: usize,
    pub base: usize,
    pub size: usize,
}

impl Cuda {
    pub(crate) fn pointer(&self, address: usize) -> Result<Pointer> {
        let (mut kind, mut managed, mut ordinal, mut base, mut size) =
            (0u32, 0u32, 0i32, 0usize, 0usize);
        let mut attributes = [
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            CU_POINTER_ATTRIBUTE_IS_MANAGED,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        let mut values: [*mut c_void; 5] = [
            (&raw mut kind).cast(),
            (&raw mut managed).cast(),
            (&raw mut ordinal).cast(),
            (&raw mut base).cast(),
            (&raw mut size).cast(),
        ];
        // SAFETY: each value has its attribute's type. An unknown address is no error, and gives zeros.
        unsafe {
            self.api.cuPointerGetAttributes(
                5,
                attributes.as_mut_ptr(),
                values.as_mut_ptr(),
                address as u64,
            )
        }?;
        let ordinal = ordinal.max(0) as usize;
        let location = match kind {
            _ if managed != 0 => Location::Managed,
            kind if kind == CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 => Location::Device(ordinal),
            kind if kind == CUmemorytype::CU_MEMORYTYPE_HOST as u32 => Location::Pinned,
            _ => Location::Pageable,
        };
        Ok(Pointer { location, ordinal, base, size })
    }

    /// # Safety
    /// As for [`ur_stream::Driver::copy_rect`].
    pub(crate) unsafe fn copy_box(
        &self,
        stream: CUstream,
        to: usize,
        from: usize,
        rect: &Rect,
    ) -> Result<()> {
        let Rect { extent: [width, height, depth], to_pitch, from_pitch } = *rect;
        let copy = CUDA_MEMCPY3D {
            srcXInBytes: 0,
            srcY: 0,
            srcZ: 0,
            srcLOD: 0,
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            srcHost: null(),
            srcDevice: from as u64,
            srcArray: null_mut(),
            reserved0: null_mut(),
            srcPitch: from_pitch[0],
            srcHeight: from_pitch[1] / from_pitch[0],
            dstXInBytes: 0,
            dstY: 0,
            dstZ: 0,
            dstLOD: 0,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            dstHost: null_mut(),
            dstDevice: to as u64,
            dstArray: null_mut(),
            reserved1: null_mut(),
            dstPitch: to_pitch[0],
            dstHeight: to_pitch[1] / to_pitch[0],
            WidthInBytes: width,
            Height: height,
            Depth: depth,
        };
        // SAFETY: the caller vouches for both boxes.
        unsafe { self.api.cuMemcpy3DAsync_v2(&copy, stream) }
    }

    /// # Safety
    /// As for [`ur_stream::Driver::advise`].
    pub(crate) unsafe fn give_advice(
        &self,
        address: usize,
        size: usize,
        advice: Advice,
        device: usize,
    ) -> Result<()> {
        ur_stream::hints(advice, device).try_for_each(|(hint, set, place)| {
            let [unset_word, set_word] = match hint {
                Hint::ReadMostly => {
                    [CU_MEM_ADVISE_UNSET_READ_MOSTLY, CU_MEM_ADVISE_SET_READ_MOSTLY]
                }
                Hint::PreferredLocation => {
                    [CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, CU_MEM_ADVISE_SET_PREFERRED_LOCATION]
                }
                Hint::AccessedBy => {
                    [CU_MEM_ADVISE_UNSET_ACCESSED_BY, CU_MEM_ADVISE_SET_ACCESSED_BY]
                }
                Hint::NonCoherent => return Ok(()),
            };
            let word = if set { set_word } else { unset_word };
            // SAFETY: the caller vouches for the range.
            unsafe { self.api.cuMemAdvise(address as u64, size, word, ordinal(place)) }
        })
    }
}
