//! The driver as `ur-stream` sees it.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use cudarc::driver::sys::{
    CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CUevent_flags, CUfunc_cache,
    CUfunction_attribute, CUlaunchAttribute, CUlaunchAttributeID, CUlaunchConfig,
    CUmemAttach_flags, CUstream_flags,
};
use ur_core::backend::{Built, InfoTable, MemoryKind};
use ur_core::capabilities::Facts;
use ur_core::sys::{DeviceInfo, KernelCacheConfig, PlatformInfo, UsmAdviceFlags, platform_info};
use ur_core::{Allocation, Error, Rect, Result, UsmKind};
use ur_stream::{
    Attribute, Call, Chain, Context, Driver, Event, Function, FunctionFacts, Geometry, Location,
    Module, Records, Stream, StreamKind,
};

use crate::api::output;
use crate::chain::Graph;
use crate::error::{NOT_FOUND, unless};
use crate::memory::{self, Pointer};
use crate::{Cuda, device, image, management, module};

impl Driver for Cuda {
    fn describe_platform(&self, info: &mut InfoTable<PlatformInfo>) -> Result<()> {
        // Programs look for upstream's name.
        info.set(platform_info::NAME, "NVIDIA CUDA BACKEND".into());
        info.set(platform_info::VENDOR_NAME, device::VENDOR_NAME.into());
        info.set(platform_info::VERSION, self.version_name());
        Ok(())
    }

    fn device_count(&self) -> Result<usize> {
        if !self.has_devices {
            return Ok(0);
        }
        // SAFETY: the driver has started.
        output(|count| unsafe { self.api.cuDeviceGetCount(count) }).map(|count| count as usize)
    }

    fn facts(&self, device: usize) -> Result<Facts> {
        self.device_facts(device)
    }

    fn attribute(&self, device: usize, attribute: Attribute) -> Result<u64> {
        self.device_attribute(device, attribute)
    }

    fn describe(&self, device: usize, info: &mut InfoTable<DeviceInfo>) -> Result<()> {
        self.describe_device(device, info)
    }

    fn live_queries(&self) -> &[DeviceInfo] {
        &management::QUERIES
    }

    fn describe_live(
        &self,
        device: usize,
        query: DeviceInfo,
        info: &mut InfoTable<DeviceInfo>,
    ) -> Result<()> {
        management::describe(&self.pci_address(device)?, query, info)
    }

    fn binary_targets(&self) -> &[&str] {
        &["nvptx64"]
    }

    fn open(&self, device: usize) -> Result<Context> {
        // SAFETY: the driver checks the ordinal.
        let context = output(|context| unsafe {
            self.api.cuDevicePrimaryCtxRetain(context, device as c_int)
        })?;
        Ok(Context(context as usize))
    }

    fn activate(&self, context: Context) -> Result<Option<Context>> {
        // SAFETY: the context is a primary one that we hold, or one that was current a moment ago.
        unsafe {
            let current = output(|current| self.api.cuCtxGetCurrent(current))? as usize;
            if current == context.0 {
                return Ok(None);
            }
            self.api.cuCtxSetCurrent(context.0 as _)?;
            Ok((current != 0).then_some(Context(current)))
        }
    }

    unsafe fn synchronize_device(&self) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuCtxSynchronize() }
    }

    unsafe fn free_memory(&self) -> Result<u64> {
        // SAFETY: the caller keeps the trait's contract.
        output(|free| unsafe { self.api.cuMemGetInfo_v2(free, &mut 0) }).map(|free| free as u64)
    }

    unsafe fn allocate(&self, kind: MemoryKind, size: usize) -> Result<usize> {
        let (api, everywhere) = (self.api, CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32);
        // SAFETY: the caller keeps the trait's contract, and addresses are 64 bits on both sides.
        output(|address: *mut usize| unsafe {
            match kind {
                MemoryKind::Host => api.cuMemHostAlloc(
                    address.cast(),
                    size,
                    CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP,
                ),
                MemoryKind::Shared => api.cuMemAllocManaged(address.cast(), size, everywhere),
                _ => api.cuMemAlloc_v2(address.cast(), size),
            }
        })
    }

    unsafe fn free(&self, kind: MemoryKind, address: usize) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            match kind {
                MemoryKind::Host => self.api.cuMemFreeHost(address as _),
                _ => self.api.cuMemFree_v2(address as u64),
            }
        }
    }

    unsafe fn locate(&self, address: usize) -> Result<Location> {
        self.pointer(address).map(|pointer| pointer.location)
    }

    fn find_allocation(&self, address: usize) -> Result<Option<Allocation<usize>>> {
        let Pointer { location, ordinal, base, size } = self.pointer(address)?;
        let (kind, device) = match location {
            Location::Pageable => return Ok(None),
            Location::Pinned => (UsmKind::Host, None),
            Location::Managed => (UsmKind::Shared, Some(ordinal)),
            Location::Device(_) => (UsmKind::Device, Some(ordinal)),
        };
        Ok(Some(Allocation { kind, base: base as _, size, device }))
    }

    unsafe fn create_stream(&self, kind: StreamKind) -> Result<Stream> {
        let flags = if kind.blocking {
            CUstream_flags::CU_STREAM_DEFAULT
        } else {
            CUstream_flags::CU_STREAM_NON_BLOCKING
        };
        let (mut least, mut greatest) = (0, 0);
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            self.api.cuCtxGetStreamPriorityRange(&mut least, &mut greatest)?;
            let priority = match kind.priority {
                Some(Ordering::Less) => least,
                Some(Ordering::Greater) => greatest,
                _ => 0,
            };
            output(|stream| self.api.cuStreamCreateWithPriority(stream, flags as u32, priority))
                .map(|stream| Stream(stream as usize))
        }
    }

    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuStreamDestroy_v2(stream.0 as _) }
    }

    unsafe fn synchronize_stream(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuStreamSynchronize(stream.0 as _) }
    }

    unsafe fn query_stream(&self, stream: Stream) -> Result<bool> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuStreamQuery(stream.0 as _) }
    }

    unsafe fn wait_for_event(&self, stream: Stream, event: Event) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuStreamWaitEvent(stream.0 as _, event.0 as _, 0) }
    }

    unsafe fn create_event(&self, timed: bool) -> Result<Event> {
        let flags = if timed {
            CUevent_flags::CU_EVENT_DEFAULT
        } else {
            CUevent_flags::CU_EVENT_DISABLE_TIMING
        };
        // SAFETY: the caller keeps the trait's contract.
        output(|event| unsafe { self.api.cuEventCreate(event, flags as u32) })
            .map(|event| Event(event as usize))
    }

    unsafe fn destroy_event(&self, event: Event) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuEventDestroy_v2(event.0 as _) }
    }

    unsafe fn record(&self, event: Event, stream: Stream) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuEventRecord(event.0 as _, stream.0 as _) }
    }

    unsafe fn synchronize_event(&self, event: Event) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuEventSynchronize(event.0 as _) }
    }

    unsafe fn query_event(&self, event: Event) -> Result<bool> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuEventQuery(event.0 as _) }
    }

    unsafe fn elapsed(&self, start: Event, end: Event) -> Result<f32> {
        // SAFETY: the caller keeps the trait's contract.
        output(|time| unsafe { self.api.cuEventElapsedTime(time, start.0 as _, end.0 as _) })
    }

    unsafe fn copy(&self, stream: Stream, to: usize, from: usize, size: usize) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuMemcpyAsync(to as u64, from as u64, size, stream.0 as _) }
    }

    unsafe fn copy_rect(&self, stream: Stream, to: usize, from: usize, rect: &Rect) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.copy_box(stream.0 as _, to, from, rect) }
    }

    unsafe fn set(&self, stream: Stream, to: usize, pattern: &[u8], size: usize) -> Result<()> {
        let (api, to, stream) = (self.api, to as u64, stream.0 as _);
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            match *pattern {
                [byte] => api.cuMemsetD8Async(to, byte, size, stream),
                [a, b] => api.cuMemsetD16Async(to, u16::from_ne_bytes([a, b]), size / 2, stream),
                [a, b, c, d] => {
                    api.cuMemsetD32Async(to, u32::from_ne_bytes([a, b, c, d]), size / 4, stream)
                }
                _ => Err(Error::unsupported("memset of that width")),
            }
        }
    }

    unsafe fn prefetch(
        &self,
        stream: Stream,
        address: usize,
        size: usize,
        device: Option<usize>,
    ) -> Result<()> {
        let device = memory::ordinal(device);
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuMemPrefetchAsync(address as u64, size, device, stream.0 as _) }
    }

    unsafe fn advise(
        &self,
        address: usize,
        size: usize,
        advice: UsmAdviceFlags,
        device: usize,
    ) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.give_advice(address, size, advice, device) }
    }

    fn select_image(&self, _device: usize, binary: &[u8]) -> Result<Vec<u8>> {
        image::prepare(binary)
    }

    fn helper_image(&self, _device: usize) -> Result<Cow<'static, [u8]>> {
        Ok(module::HELPERS.into())
    }

    fn has_prebuilt_helpers(&self) -> bool {
        true
    }

    unsafe fn load(&self, image: &[u8], options: &CStr) -> Built<Module> {
        // SAFETY: the caller keeps the trait's contract.
        let Built { result, logs } = unsafe { self.load_module(image, options) };
        Built { result: result.map(|module| Module(module as usize)), logs }
    }

    unsafe fn link(&self, images: &[&[u8]], options: &CStr) -> Built<Vec<u8>> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.link_images(images, options) }
    }

    unsafe fn unload(&self, module: Module) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuModuleUnload(module.0 as _) }
    }

    unsafe fn function_names(&self, module: Module, _image: &[u8]) -> Result<Vec<String>> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.kernel_names(module.0 as _) }
    }

    unsafe fn function(
        &self,
        module: Module,
        _image: &[u8],
        name: &CStr,
    ) -> Result<Option<(Function, FunctionFacts)>> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            let found = output(|function| {
                self.api.cuModuleGetFunction(function, module.0 as _, name.as_ptr())
            });
            let describe =
                |function| Ok((Function(function as usize), self.function_facts(function)?));
            unless(NOT_FOUND, found)?.map(describe).transpose()
        }
    }

    unsafe fn global(&self, module: Module, name: &CStr) -> Result<Option<(usize, usize)>> {
        let mut size = 0;
        // SAFETY: the caller keeps the trait's contract.
        let found = output(|address| unsafe {
            self.api.cuModuleGetGlobal_v2(address, &mut size, module.0 as _, name.as_ptr())
        });
        Ok(unless(NOT_FOUND, found)?.map(|address| (address as usize, size)))
    }

    unsafe fn allow_shared_memory(&self, function: Function, bytes: usize) -> Result<()> {
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuFuncSetAttribute(function.0 as _, limit, bytes as c_int) }
    }

    unsafe fn prefer_cache(&self, function: Function, config: KernelCacheConfig) -> Result<()> {
        let config = match config {
            KernelCacheConfig::LARGE_SLM => CUfunc_cache::CU_FUNC_CACHE_PREFER_SHARED,
            KernelCacheConfig::LARGE_DATA => CUfunc_cache::CU_FUNC_CACHE_PREFER_L1,
            _ => CUfunc_cache::CU_FUNC_CACHE_PREFER_NONE,
        };
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.api.cuFuncSetCacheConfig(function.0 as _, config) }
    }

    unsafe fn blocks_per_unit(
        &self,
        function: Function,
        threads: usize,
        shared: usize,
    ) -> Result<u32> {
        // SAFETY: the caller keeps the trait's contract.
        let blocks = output(|blocks| unsafe {
            self.api.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                blocks,
                function.0 as _,
                threads as c_int,
                shared,
            )
        });
        blocks.map(|blocks| blocks as u32)
    }

    unsafe fn launch(&self, stream: Stream, call: &Call<'_>) -> Result<()> {
        let Geometry { grid: [x, y, z], block: [width, height, depth], shared } = call.geometry;
        let (function, arguments) = (call.function.0 as _, call.arguments.as_ptr() as _);
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            self.api.cuLaunchKernel(
                function,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared,
                stream.0 as _,
                arguments,
                null_mut(),
            )
        }
    }

    unsafe fn launch_with(
        &self,
        stream: Stream,
        call: &Call<'_>,
        cooperative: bool,
        cluster: Option<[u32; 3]>,
    ) -> Result<()> {
        // Both values are a run of 32-bit integers at the start of the union.
        let attribute = |id, words: [u32; 3]| {
            // SAFETY: zero is a valid attribute, and the union has room for the words.
            unsafe {
                let mut attribute = CUlaunchAttribute { id, ..std::mem::zeroed() };
                (&raw mut attribute.value).cast::<[u32; 3]>().write(words);
                attribute
            }
        };
        let mut attributes = [
            attribute(
                CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                [cooperative.into(), 0, 0],
            ),
            attribute(
                CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                cluster.unwrap_or_default(),
            ),
        ];
        let Geometry { grid, block, shared } = call.geometry;
        let config = CUlaunchConfig {
            gridDimX: grid[0],
            gridDimY: grid[1],
            gridDimZ: grid[2],
            blockDimX: block[0],
            blockDimY: block[1],
            blockDimZ: block[2],
            sharedMemBytes: shared,
            hStream: stream.0 as _,
            attrs: attributes.as_mut_ptr(),
            numAttrs: 1 + u32::from(cluster.is_some()),
        };
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            self.api.cuLaunchKernelEx(
                &config,
                call.function.0 as _,
                call.arguments.as_ptr() as _,
                null_mut(),
            )
        }
    }

    fn has_chains(&self) -> bool {
        true
    }

    unsafe fn create_chain(
        &self,
        call: &Call<'_>,
        length: usize,
        records: Records,
        event: Event,
    ) -> Result<Box<dyn Chain>> {
        // SAFETY: the caller keeps the trait's contract.
        Ok(Box::new(unsafe { Graph::new(self.api, call, length, records, event) }?))
    }
}
