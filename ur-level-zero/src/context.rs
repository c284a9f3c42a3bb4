//! Contexts and their memory.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys::*;
use ur_core::backend::{self, ALIGNMENT, Build, Built, MemoryKind, Source, downcast};
use ur_core::{Allocation, Error, Feature, QueueFlags, Result, ResultCode, UsmKind};

use crate::api::{Owned, call, query};
use crate::device::{Device, Gpu};
use crate::platform::Driver;
use crate::program::Program;
use crate::queue::Queue;

/// Every object made in a context holds a clone.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

pub struct Shared {
    handle: Owned<_ze_context_handle_t>,
    pub api: &'static Api,
    pub members: Vec<Member>,
    /// Whether lists are in-order ones, and events counter-based.
    pub counter_based: bool,
}

/// A device of a context.
pub struct Member {
    pub gpu: Arc<Gpu>,
    /// The queue group for large copies.
    pub copy_group: Option<usize>,
    /// The devices whose memory it cannot reach.
    pub strangers: Vec<usize>,
}

impl std::ops::Deref for Context {
    type Target = Shared;

    #[inline]
    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Context {
    pub fn new(driver: &Driver, devices: &[ur_core::Device]) -> Result<Self> {
        let api = driver.api;
        let gpus = devices.iter().map(|device| Ok(&downcast::<Device>(device.backend())?.0));
        let gpus = gpus.collect::<Result<Vec<_>>>()?;
        let mut members = Vec::new();
        for (&gpu, device) in gpus.iter().zip(devices) {
            let mut strangers = Vec::new();
            for (index, peer) in gpus.iter().enumerate().filter(|(_, peer)| peer.raw() != gpu.raw())
            {
                // SAFETY: both devices are live.
                let ask = |out| unsafe {
                    call!(api => zeDeviceCanAccessPeer(gpu.raw(), peer.raw(), out))
                };
                if query(0, ask)? == 0 {
                    strangers.push(index);
                }
            }
            let copy_group = gpu.copy_group().filter(|_| device.has(Feature::CopyEngine));
            members.push(Member { gpu: Arc::clone(gpu), copy_group, strangers });
        }
        // A counter is in its device's memory, where every device that waits must reach it.
        let counter_based = devices.iter().all(|device| device.has(Feature::CounterBasedEvents))
            && members.iter().all(|member| member.strangers.is_empty());
        // SAFETY: the driver is live, and the context's objects keep it alive.
        let handle = unsafe {
            Owned::new(
                api.zeContextDestroy,
                |out| call!(api => zeContextCreate(driver.handle.0, &Structure::new(), out)),
            )
        }?;
        Ok(Self(Arc::new(Shared { handle, api, members, counter_based })))
    }

    pub fn raw(&self) -> ze_context_handle_t {
        self.handle.raw()
    }

    /// Drivers otherwise back a block at its first use, when a shortage can no longer be mended.
    ///
    /// # Safety
    /// The block is a live one of that device.
    unsafe fn make_resident(
        &self,
        device: ze_device_handle_t,
        block: *mut c_void,
        size: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the block.
        let made = unsafe {
            call!(self.api => zeContextMakeMemoryResident(self.raw(), device, block, size))
        };
        made.or_else(|error| match error.code() {
            // The driver cannot do it ahead of time, and will for each command.
            ResultCode::ERROR_UNINITIALIZED | ResultCode::ERROR_UNSUPPORTED_FEATURE => Ok(()),
            // Older Intel drivers say this of a device that is full.
            ResultCode::ERROR_OUT_OF_HOST_MEMORY => {
                Err(error.with_code(ResultCode::ERROR_OUT_OF_DEVICE_MEMORY))
            }
            _ => Err(error),
        })
    }

    /// The kind of USM at an address, and the device of the context that it belongs to.
    pub fn locate(&self, address: usize) -> Result<Option<(UsmKind, Option<usize>)>> {
        let (address, mut owner) = (address as *const c_void, null_mut());
        // SAFETY: the context is live, and any address may be asked about.
        let found = query(Structure::new(), |out| unsafe {
            call!(self.api => zeMemGetAllocProperties(self.raw(), address, out, &mut owner))
        })?;
        let owner = self.members.iter().position(|member| member.gpu.raw() == owner);
        Ok(match found.type_ {
            ZE_MEMORY_TYPE_HOST => Some((UsmKind::Host, None)),
            ZE_MEMORY_TYPE_DEVICE => Some((UsmKind::Device, owner)),
            ZE_MEMORY_TYPE_SHARED => Some((UsmKind::Shared, owner)),
            _ => None,
        })
    }
}

/// Kernels reach further into a block only if they were all compiled for that.
fn check_size(gpu: &Gpu, kind: MemoryKind, size: usize) -> Result<()> {
    let (size, largest) = (size as u64, gpu.properties.maxMemAllocSize);
    let code = match kind {
        _ if size <= largest => return Ok(()),
        MemoryKind::Device | MemoryKind::Shared if size > gpu.memory_size() => {
            ResultCode::ERROR_OUT_OF_DEVICE_MEMORY
        }
        _ => ResultCode::ERROR_INVALID_USM_SIZE,
    };
    Err(Error::new(code, format!("the device's largest allocation is {largest} bytes, not {size}")))
}

impl backend::Context for Context {
    fn allocate(&self, kind: MemoryKind, device: usize, size: usize) -> Result<usize> {
        let (api, context, gpu) = (self.api, self.raw(), &self.members[device].gpu);
        check_size(gpu, kind, size)?;
        let (device, on_device, on_host) = (gpu.raw(), &Structure::new(), &Structure::new());
        // SAFETY: the context and the device are live.
        let block = query(null_mut(), |out| unsafe {
            match kind {
                MemoryKind::Host => {
                    call!(api => zeMemAllocHost(context, on_host, size, ALIGNMENT, out))
                }
                MemoryKind::Shared => call!(api => zeMemAllocShared(
                    context, on_device, on_host, size, ALIGNMENT, device, out
                )),
                _ => {
                    call!(api => zeMemAllocDevice(context, on_device, size, ALIGNMENT, device, out))
                }
            }
        })?;
        if kind == MemoryKind::Device {
            // SAFETY: the block is new, and no command uses it.
            unsafe {
                self.make_resident(device, block, size)
                    .inspect_err(|_| _ = call!(api => zeMemFree(context, block)))?;
            }
        }
        Ok(block as usize)
    }

    unsafe fn free(&self, _: MemoryKind, _device: usize, block: usize, _size: usize) -> Result<()> {
        // SAFETY: the caller gives back an idle block of this context.
        unsafe { call!(self.api => zeMemFree(self.raw(), block as *mut c_void)) }
    }

    fn find_allocation(&self, address: usize) -> Result<Option<Allocation<usize>>> {
        let Some((kind, device)) = self.locate(address)? else { return Ok(None) };
        let (address, mut base, mut size) = (address as *const c_void, null_mut(), 0);
        // SAFETY: the context is live, and the address is in one of its blocks.
        unsafe {
            call!(self.api => zeMemGetAddressRange(self.raw(), address, &mut base, &mut size))
        }?;
        Ok(Some(Allocation { kind, base, size, device }))
    }

    fn create_queue(&self, device: usize, flags: QueueFlags) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(Queue::new(self, device, flags)?))
    }

    fn create_program(&self, source: &Source) -> Result<Box<dyn backend::Program>> {
        Ok(Box::new(Program::new(self, source)))
    }

    fn link(
        &self,
        inputs: &[&dyn backend::Program],
        build: &Build<'_>,
    ) -> Built<Box<dyn backend::Program>> {
        Program::link(self, inputs, build)
    }

    fn native_handle(&self) -> Result<usize> {
        Ok(self.raw() as usize)
    }
}
