//! Contexts, and the memory that they allocate.

use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use ur_core::backend::{
    self, ALIGNMENT, Buffers, Build, Built, MemoryKind, NativeBuffers, Source, downcast,
};
use ur_core::{Allocation, Feature, QueueFlags, Result, ResultCode, UsmKind, device_info, ensure};

use crate::device::Device;
use crate::driver::{Api, Owned, Raw, call, cl, create, query, recode};
use crate::extensions::Extensions;
use crate::platform::Driver;
use crate::program::Program;
use crate::queue::Queue;

/// Cheap to clone, so that queues, programs and kernels can hold it.
#[derive(Clone)]
pub struct Context(Arc<State>);

struct State {
    handle: Owned,
    driver: Arc<Driver>,
    devices: Vec<ur_core::Device>,
    ids: Vec<usize>,
    memory_changes: AtomicU64,
    /// The native handle is out, so memory may come and go unseen.
    exposed: AtomicBool,
}

impl Context {
    pub fn new(driver: &Arc<Driver>, devices: &[ur_core::Device]) -> Result<Self> {
        let id = |device: &ur_core::Device| Ok(downcast::<Device>(device.backend())?.id() as usize);
        let ids = devices.iter().map(id).collect::<Result<Vec<_>>>()?;
        let properties = [cl::CL_CONTEXT_PLATFORM, driver.id() as _, 0];
        // SAFETY: the list is terminated, and the devices are the platform's.
        let handle = unsafe {
            let (count, ids) = (ids.len() as u32, ids.as_ptr().cast());
            let raw = create!(clCreateContext(properties.as_ptr(), count, ids, None, null_mut()))?;
            Owned::new(raw, Api::clReleaseContext)
        };
        Ok(Self(Arc::new(State {
            handle,
            driver: Arc::clone(driver),
            devices: devices.to_vec(),
            ids,
            memory_changes: AtomicU64::new(0),
            exposed: AtomicBool::new(false),
        })))
    }

    #[inline]
    pub fn raw(&self) -> Raw {
        self.0.handle.raw()
    }

    #[inline]
    pub fn extensions(&self) -> &Extensions {
        &self.0.driver.extensions
    }

    #[inline]
    pub fn devices(&self) -> &[ur_core::Device] {
        &self.0.devices
    }

    pub fn id(&self, device: usize) -> Raw {
        self.0.ids[device] as Raw
    }

    pub fn all_have(&self, feature: Feature) -> bool {
        self.devices().iter().all(|device| device.has(feature))
    }

    pub fn any_has(&self, feature: Feature) -> bool {
        self.devices().iter().any(|device| device.has(feature))
    }

    pub fn has_usm(&self) -> bool {
        [Feature::UsmHost, Feature::UsmDevice, Feature::UsmShared, Feature::UsmSystemShared]
            .into_iter()
            .any(|feature| self.any_has(feature))
    }

    /// While this stays the same, an address or a buffer's handle means the same memory.
    #[inline]
    pub fn memory_generation(&self) -> Option<u64> {
        (!self.0.exposed.load(Relaxed)).then(|| self.0.memory_changes.load(Relaxed))
    }

    /// Called for all new memory before its address or handle is given out, as that may be one
    /// that other memory had.
    pub fn note_new_memory(&self) {
        self.0.memory_changes.fetch_add(1, Relaxed);
    }

    /// # Safety
    /// `host` is what `flags` call for.
    pub unsafe fn create_buffer(
        &self,
        flags: cl::cl_mem_flags,
        size: usize,
        host: Raw,
    ) -> Result<Owned> {
        // SAFETY: the caller vouches for the memory.
        let buffer = unsafe {
            Owned::new(
                create!(clCreateBuffer(self.raw(), flags, size, host))?,
                Api::clReleaseMemObject,
            )
        };
        self.note_new_memory();
        Ok(buffer)
    }

    fn allocate_buffer(&self, size: usize) -> Result<Raw> {
        // Drivers that allocate at the first use grant any size, and then fail that command.
        let memory = self.devices().iter().map(|device| device.info(device_info::GLOBAL_MEM_SIZE));
        let most = memory.collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or(0);
        ensure!(size as u64 <= most, ERROR_OUT_OF_DEVICE_MEMORY, "the device has {most} bytes");
        // SAFETY: there is no host memory.
        unsafe { self.create_buffer(cl::CL_MEM_READ_WRITE, size, null_mut()) }.map(Owned::into_raw)
    }
}

impl backend::Context for Context {
    fn allocate(&self, kind: MemoryKind, device: usize, size: usize) -> Result<usize> {
        let (usm, context, device) = (self.extensions(), self.raw(), self.id(device));
        let align = ALIGNMENT as u32;
        // SAFETY: the core has checked that the device has this kind of memory.
        let block = unsafe {
            match kind {
                MemoryKind::Host => create!(usm.clHostMemAllocINTEL(context, null(), size, align)),
                MemoryKind::Device => {
                    create!(usm.clDeviceMemAllocINTEL(context, device, null(), size, align))
                }
                MemoryKind::Shared => {
                    create!(usm.clSharedMemAllocINTEL(context, device, null(), size, align))
                }
                MemoryKind::NativeBuffer => self.allocate_buffer(size),
            }
        };
        self.note_new_memory();
        let exhausted = match kind {
            MemoryKind::Host => ResultCode::ERROR_OUT_OF_HOST_MEMORY,
            _ => ResultCode::ERROR_OUT_OF_DEVICE_MEMORY,
        };
        let no_room =
            [cl::CL_INVALID_BUFFER_SIZE, cl::CL_OUT_OF_RESOURCES, cl::CL_OUT_OF_HOST_MEMORY];
        block.map(|block| block as usize).map_err(|error| {
            recode(error, &no_room, exhausted).context(format_args!("allocating {size} bytes"))
        })
    }

    unsafe fn free(
        &self,
        kind: MemoryKind,
        _device: usize,
        block: usize,
        _size: usize,
    ) -> Result<()> {
        // The system's allocator may reuse the address, and some devices can reach its memory.
        self.note_new_memory();
        let usm = self.extensions();
        // SAFETY: the caller gives back what this context made.
        unsafe {
            match kind {
                MemoryKind::NativeBuffer => call!(clReleaseMemObject(block as Raw)),
                _ => call!(usm.clMemBlockingFreeINTEL(self.raw(), block as Raw)),
            }
        }
    }

    fn buffers(&self) -> Buffers<'_> {
        Buffers::Native(self)
    }

    fn find_allocation(&self, address: usize) -> Result<Option<Allocation<usize>>> {
        if !self.has_usm() {
            return Ok(None);
        }
        let (usm, context, address) = (self.extensions(), self.raw(), address as Raw);
        // SAFETY: these queries take any address.
        unsafe {
            let kind = match query!(usm.clGetMemAllocInfoINTEL(
                context,
                address,
                cl::CL_MEM_ALLOC_TYPE_INTEL
            ))? {
                cl::CL_MEM_TYPE_HOST_INTEL => UsmKind::Host,
                cl::CL_MEM_TYPE_DEVICE_INTEL => UsmKind::Device,
                cl::CL_MEM_TYPE_SHARED_INTEL => UsmKind::Shared,
                _ => return Ok(None),
            };
            let word = |name| -> Result<usize> {
                query!(usm.clGetMemAllocInfoINTEL(context, address, name))
            };
            let owner = word(cl::CL_MEM_ALLOC_DEVICE_INTEL)?;
            Ok(Some(Allocation {
                kind,
                base: word(cl::CL_MEM_ALLOC_BASE_PTR_INTEL)? as Raw,
                size: word(cl::CL_MEM_ALLOC_SIZE_INTEL)?,
                device: self.0.ids.iter().position(|&id| id == owner),
            }))
        }
    }

    fn create_queue(&self, device: usize, flags: QueueFlags) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(Queue::new(self, device, flags)?))
    }

    fn create_program(&self, source: &Source) -> Result<Box<dyn backend::Program>> {
        Ok(Box::new(Program::new(self, source)?))
    }

    fn link(
        &self,
        inputs: &[&dyn backend::Program],
        build: &Build<'_>,
    ) -> Built<Box<dyn backend::Program>> {
        let mut logs = Vec::new();
        let result = Program::link(self, inputs, build, &mut logs);
        Built { result: result.map(|program| Box::new(program) as _), logs }
    }

    fn native_handle(&self) -> Result<usize> {
        self.0.exposed.store(true, Relaxed);
        Ok(self.raw() as usize)
    }
}

impl NativeBuffers for Context {
    unsafe fn wrap(&self, host: *mut u8, size: usize) -> Result<usize> {
        let flags = cl::CL_MEM_READ_WRITE | cl::CL_MEM_USE_HOST_PTR;
        // SAFETY: the caller vouches for the memory.
        Ok(unsafe { self.create_buffer(flags, size, host.cast()) }?.into_raw() as usize)
    }

    unsafe fn window(&self, parent: usize, origin: usize, size: usize) -> Result<usize> {
        let (by_region, region) =
            (cl::CL_BUFFER_CREATE_TYPE_REGION, cl::cl_buffer_region { origin, size });
        // SAFETY: the caller vouches for the parent.
        let window = unsafe {
            create!(clCreateSubBuffer(parent as Raw, 0, by_region, (&raw const region).cast()))
        }?;
        self.note_new_memory();
        Ok(window as usize)
    }
}
