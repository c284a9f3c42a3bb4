use ur_core::{Buffer, Context, Device, HostData, MemFlags, Object, Result};
use ur_sys::{
    BufferCreateType, BufferProperties, BufferRegion, ContextHandle, MemInfo, NativeHandle,
};

use super::{Runtime, release, retain};
use crate::BufferCalls;
use crate::marshal::{InfoOut, Out};

impl BufferCalls for Runtime {
    #[inline]
    unsafe fn mem_buffer_create(
        context: &Context,
        flags: MemFlags,
        size: usize,
        properties: Option<&BufferProperties>,
        out: Out<'_, Buffer>,
    ) -> Result<()> {
        let host = properties.map_or(std::ptr::null_mut(), |properties| properties.host);
        let data = if flags.contains(MemFlags::USE_HOST_POINTER) {
            HostData::Use(host)
        } else if flags.contains(MemFlags::ALLOC_COPY_HOST_POINTER) {
            HostData::Copy(host)
        } else {
            HostData::None
        };
        // SAFETY: the caller vouches for the host memory.
        unsafe { Buffer::with_host_data(context, size, flags, data) }
            .map(|buffer| out.write(buffer))
    }

    unsafe fn mem_buffer_partition(
        buffer: &Buffer,
        flags: MemFlags,
        _: BufferCreateType,
        region: &BufferRegion,
        out: Out<'_, Buffer>,
    ) -> Result<()> {
        buffer.sub_buffer(region.origin, region.size, flags).map(|part| out.write(part))
    }

    fn mem_retain(buffer: &Buffer) -> Result<()> {
        retain(buffer)
    }

    #[inline]
    fn mem_release(buffer: Buffer) -> Result<()> {
        release(buffer)
    }

    fn mem_get_info(buffer: &Buffer, query: MemInfo, out: InfoOut<'_>) -> Result<()> {
        answer!(out, query, MemInfo, mem_info {
            SIZE => buffer.size(),
            CONTEXT => ContextHandle(buffer.context().as_raw()),
            REFERENCE_COUNT => buffer.reference_count(),
        })
    }

    #[inline]
    fn mem_get_native_handle(
        buffer: &Buffer,
        device: Option<&Device>,
        out: Out<'_, NativeHandle>,
    ) -> Result<()> {
        let device = device.unwrap_or(&buffer.context().devices()[0]);
        buffer.native_handle(device).map(|handle| out.write(handle))
    }
}
