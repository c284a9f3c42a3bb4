use std::ffi::c_void;

use ur_core::{Context, Device, Feature, Object, Result, UsmKind, error};
use ur_sys::{DeviceHandle, UsmAllocInfo, UsmDesc, UsmPoolHandle, UsmType};

use super::Runtime;
use crate::UsmCalls;
use crate::marshal::{InfoOut, Out};

#[inline]
fn allocate(
    context: &Context,
    kind: UsmKind,
    device: &Device,
    (description, pool): (Option<&UsmDesc>, UsmPoolHandle),
    size: usize,
    out: Out<'_, *mut c_void>,
) -> Result<()> {
    if !pool.is_null() {
        device.require(Feature::UsmPools)?;
    }
    let align = description.map_or(0, |description| description.align as usize);
    context.allocate(kind, device, size, align).map(|address| out.write(address))
}

impl UsmCalls for Runtime {
    #[inline]
    unsafe fn usm_host_alloc(
        context: &Context,
        description: Option<&UsmDesc>,
        pool: UsmPoolHandle,
        size: usize,
        out: Out<'_, *mut c_void>,
    ) -> Result<()> {
        let devices = context.devices();
        let device =
            devices.iter().find(|device| device.has(Feature::UsmHost)).unwrap_or(&devices[0]);
        allocate(context, UsmKind::Host, device, (description, pool), size, out)
    }

    #[inline]
    unsafe fn usm_device_alloc(
        context: &Context,
        device: &Device,
        description: Option<&UsmDesc>,
        pool: UsmPoolHandle,
        size: usize,
        out: Out<'_, *mut c_void>,
    ) -> Result<()> {
        allocate(context, UsmKind::Device, device, (description, pool), size, out)
    }

    #[inline]
    unsafe fn usm_shared_alloc(
        context: &Context,
        device: &Device,
        description: Option<&UsmDesc>,
        pool: UsmPoolHandle,
        size: usize,
        out: Out<'_, *mut c_void>,
    ) -> Result<()> {
        allocate(context, UsmKind::Shared, device, (description, pool), size, out)
    }

    #[inline]
    unsafe fn usm_free(context: &Context, address: *mut c_void) -> Result<()> {
        // SAFETY: the caller is done with the memory.
        unsafe { context.free(address) }
    }

    #[inline]
    unsafe fn usm_get_mem_alloc_info(
        context: &Context,
        address: *const c_void,
        query: UsmAllocInfo,
        out: InfoOut<'_>,
    ) -> Result<()> {
        let found = context.find_allocation(address)?;
        let allocation = || {
            found.ok_or_else(|| {
                error!(ERROR_INVALID_MEM_OBJECT, "{address:p} is not USM of this context")
            })
        };
        answer!(out, query, UsmAllocInfo, usm_alloc_info {
            TYPE => match found.map(|allocation| allocation.kind) {
                Some(UsmKind::Host) => UsmType::HOST,
                Some(UsmKind::Device) => UsmType::DEVICE,
                Some(UsmKind::Shared) => UsmType::SHARED,
                None => UsmType::UNKNOWN,
            },
            BASE_PTR => allocation()?.base,
            SIZE => allocation()?.size,
            DEVICE => allocation()?.device.map_or(DeviceHandle::NULL, |device| DeviceHandle(device.as_raw())),
        })
    }

    unsafe fn usm_context_memcpy_exp(
        context: &Context,
        to: *mut c_void,
        from: *const c_void,
        size: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { context.copy(to, from, size) }
    }
}
