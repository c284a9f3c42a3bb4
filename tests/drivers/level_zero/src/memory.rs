//! Contexts and their memory.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::*;
use ur_simulator::memory::{self, Block, Kind, Span};
use ur_simulator::{Handles, require};

use crate::device::{Device, LARGEST_BLOCK};
use crate::{Address, answer, check};

pub static CONTEXTS: Handles<Context> = Handles::new("context");

#[derive(Default)]
pub struct Context {
    blocks: AtomicUsize,
}

impl Context {
    /// What its blocks have as their owner.
    pub fn id(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    pub fn find(&self, address: usize) -> Option<Arc<Block>> {
        memory::find(address).filter(|block| block.owner == self.id())
    }

    /// Claims memory for a command on a device, which must be able to reach it.
    pub fn span(&self, device: Device, address: usize, size: usize) -> Span {
        let span = Span::new(address, size);
        if let Some(block) = &span.block {
            let is_foreign_device_memory = span.device().is_some() && block.owner != self.id();
            require!(!is_foreign_device_memory, "{address:#x} is of another context");
            let reached = owner(block).is_none_or(|owner| device.reaches(Device::get(owner)));
            require!(reached, "{address:#x} is on a device that is no peer");
        }
        span
    }
}

fn owner(block: &Block) -> Option<ze_device_handle_t> {
    match block.kind {
        Kind::Host => None,
        Kind::Device(device) | Kind::Shared(device) => Some(device as _),
    }
}

pub extern "C" fn zeContextCreate(
    _: ze_driver_handle_t,
    description: &ze_context_desc_t,
    out: &mut ze_context_handle_t,
) -> ze_result_t {
    enter!(zeContextCreate);
    check(description);
    *out = CONTEXTS.add(Context::default());
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeContextDestroy(context: ze_context_handle_t) -> ze_result_t {
    let blocks = CONTEXTS.destroy(context).blocks.into_inner();
    require!(blocks == 0, "a context was destroyed before {blocks} of its blocks");
    enter!(zeContextDestroy);
    ZE_RESULT_SUCCESS
}

fn allocate(
    context: ze_context_handle_t,
    kind: Kind,
    size: usize,
    alignment: usize,
    out: &mut Address,
) -> ze_result_t {
    let context = CONTEXTS.get(context);
    ensure!((1..=LARGEST_BLOCK).contains(&size), ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
    ensure!(
        alignment.count_ones() <= 1 && alignment <= 4096,
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT
    );
    let Some(address) = memory::allocate(kind, context.id(), size) else {
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    };
    context.blocks.fetch_add(1, Relaxed);
    *out = address as Address;
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeMemAllocShared(
    context: ze_context_handle_t,
    on_device: &ze_device_mem_alloc_desc_t,
    on_host: &ze_host_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    device: ze_device_handle_t,
    out: &mut Address,
) -> ze_result_t {
    enter!(zeMemAllocShared);
    check(on_device);
    check(on_host);
    allocate(context, Kind::Shared(Device::get(device).handle() as usize), size, alignment, out)
}

pub extern "C" fn zeMemAllocDevice(
    context: ze_context_handle_t,
    description: &ze_device_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    device: ze_device_handle_t,
    out: &mut Address,
) -> ze_result_t {
    enter!(zeMemAllocDevice);
    check(description);
    allocate(context, Kind::Device(Device::get(device).handle() as usize), size, alignment, out)
}

pub extern "C" fn zeMemAllocHost(
    context: ze_context_handle_t,
    description: &ze_host_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    out: &mut Address,
) -> ze_result_t {
    enter!(zeMemAllocHost);
    check(description);
    allocate(context, Kind::Host, size, alignment, out)
}

pub extern "C" fn zeMemFree(context: ze_context_handle_t, address: Address) -> ze_result_t {
    let context = CONTEXTS.get(context);
    let is_ours = context.find(address as usize).is_some();
    require!(is_ours && memory::free(address as usize), "{address:p} is no block of the context");
    context.blocks.fetch_sub(1, Relaxed);
    enter!(zeMemFree);
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeContextMakeMemoryResident(
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    address: Address,
    size: usize,
) -> ze_result_t {
    enter!(zeContextMakeMemoryResident);
    let span = CONTEXTS.get(context).span(Device::get(device), address as usize, size);
    ensure!(span.block.is_some(), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeMemGetAllocProperties(
    context: ze_context_handle_t,
    address: Address,
    out: &mut ze_memory_allocation_properties_t,
    device: Option<&mut ze_device_handle_t>,
) -> ze_result_t {
    enter!(zeMemGetAllocProperties);
    let block = CONTEXTS.get(context).find(address as usize);
    if let Some(device) = device {
        *device = block.as_deref().and_then(owner).unwrap_or(null_mut());
    }
    let type_ = block.map_or(ZE_MEMORY_TYPE_UNKNOWN, |block| match block.kind {
        Kind::Host => ZE_MEMORY_TYPE_HOST,
        Kind::Device(_) => ZE_MEMORY_TYPE_DEVICE,
        Kind::Shared(_) => ZE_MEMORY_TYPE_SHARED,
    });
    answer(out, ze_memory_allocation_properties_t { type_, pageSize: 4096, ..Structure::new() })
}

pub extern "C" fn zeMemGetAddressRange(
    context: ze_context_handle_t,
    address: Address,
    base: &mut usize,
    size: &mut usize,
) -> ze_result_t {
    enter!(zeMemGetAddressRange);
    let Some(block) = CONTEXTS.get(context).find(address as usize) else {
        return ZE_RESULT_ERROR_ADDRESS_NOT_FOUND;
    };
    (*base, *size) = (block.base, block.size);
    ZE_RESULT_SUCCESS
}
