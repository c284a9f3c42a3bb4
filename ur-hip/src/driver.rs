//! The runtime as `ur-stream` sees it.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use hip_sys::*;
use ur_core::backend::{Built, InfoTable, MemoryKind};
use ur_core::capabilities::Facts;
use ur_core::diagnosis::Diagnosis;
use ur_core::sys::{DeviceInfo, KernelCacheConfig, PlatformInfo, UsmAdviceFlags, platform_info};
use ur_core::{Allocation, Error, Rect, Result, ensure, error};
use ur_stream::{
    Attribute, Call, Chain, Context, Driver, Event, Function, FunctionFacts, Geometry, Location,
    Module, Records, Stream, StreamKind,
};

use crate::api::{call, is_complete, output, unless};
use crate::device::{self, Device};
use crate::discovery::Version;
use crate::graph::Graph;
use crate::module::Modules;
use crate::{binary, memory};

/// The runtime, once it has started.
pub struct Hip {
    pub api: &'static Runtime,
    pub version: Version,
    pub devices: Vec<Device>,
    /// `None` if there is no device to compile for.
    pub compiler: Option<Result<Compiler, Diagnosis>>,
    pub modules: Modules,
    pub graphs: bool,
}

impl Hip {
    #[inline]
    pub fn current_device(&self) -> Result<usize> {
        // SAFETY: the output is an integer.
        unsafe { output(|out| call!(self.api => hipGetDevice(out))) }.map(|device| device as usize)
    }
}

impl Driver for Hip {
    fn describe_platform(&self, info: &mut InfoTable<PlatformInfo>) -> Result<()> {
        // Programs look for upstream's name.
        info.set(platform_info::NAME, "AMD HIP BACKEND".into());
        info.set(platform_info::VENDOR_NAME, device::VENDOR.into());
        info.set(platform_info::VERSION, format!("HIP {}", self.version));
        Ok(())
    }

    fn device_count(&self) -> Result<usize> {
        Ok(self.devices.len())
    }

    fn facts(&self, device: usize) -> Result<Facts> {
        Ok(self.devices[device].facts(self.version, matches!(self.compiler, Some(Ok(_)))))
    }

    fn attribute(&self, device: usize, attribute: Attribute) -> Result<u64> {
        Ok(self.devices[device].attribute(attribute))
    }

    fn largest_range_side(&self) -> usize {
        u32::MAX as usize
    }

    fn describe(&self, device: usize, info: &mut InfoTable<DeviceInfo>) -> Result<()> {
        self.devices[device].describe(self.api, device as i32, info)
    }

    fn binary_targets(&self) -> &[&str] {
        &["amdgcn", "hip_source"]
    }

    fn open(&self, device: usize) -> Result<Context> {
        Ok(self.devices[device].context)
    }

    fn activate(&self, context: Context) -> Result<Option<Context>> {
        let current = self.devices[self.current_device()?].context;
        if current == context {
            return Ok(None);
        }
        let device = self.devices.iter().position(|device| device.context == context);
        let device = device.ok_or_else(|| error!(ERROR_INVALID_CONTEXT, "no device has it"))?;
        // SAFETY: the device exists.
        unsafe { call!(self.api => hipSetDevice(device as i32)) }.map(|()| Some(current))
    }

    unsafe fn synchronize_device(&self) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { call!(self.api => hipDeviceSynchronize()) }
    }

    unsafe fn free_memory(&self) -> Result<u64> {
        // SAFETY: the caller keeps the trait's contract.
        let free = unsafe { output(|out| call!(self.api => hipMemGetInfo(out, &mut 0))) };
        // That is its answer on some consumer GPUs.
        let free = unless(hipErrorInvalidValue, free)?;
        free.map(|free| free as u64).ok_or_else(|| Error::unsupported("count of free memory"))
    }

    unsafe fn allocate(&self, kind: MemoryKind, size: usize) -> Result<usize> {
        let (api, pinned) =
            (self.api, hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent);
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            output(|out: *mut *mut c_void| match kind {
                MemoryKind::Host => call!(api => hipHostMalloc(out, size, pinned)),
                MemoryKind::Shared => call!(api => hipMallocManaged(out, size, hipMemAttachGlobal)),
                _ => call!(api => hipMalloc(out, size)),
            })
        }
        .map(|address| address as usize)
    }

    unsafe fn free(&self, kind: MemoryKind, address: usize) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            match kind {
                MemoryKind::Host => call!(self.api => hipHostFree(address as _)),
                _ => call!(self.api => hipFree(address as _)),
            }
        }
    }

    unsafe fn locate(&self, address: usize) -> Result<Location> {
        memory::locate(self.api, address).map(|(location, _)| location)
    }

    fn find_allocation(&self, address: usize) -> Result<Option<Allocation<usize>>> {
        memory::find_allocation(self.api, address)
    }

    unsafe fn create_stream(&self, kind: StreamKind) -> Result<Stream> {
        let flags = if kind.blocking { hipStreamDefault } else { hipStreamNonBlocking };
        let (mut least, mut greatest) = (0, 0);
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            call!(self.api => hipDeviceGetStreamPriorityRange(&mut least, &mut greatest))?;
            let priority = match kind.priority {
                Some(Ordering::Less) => least,
                Some(Ordering::Greater) => greatest,
                _ => 0,
            };
            output(|out| call!(self.api => hipStreamCreateWithPriority(out, flags, priority)))
                .map(|stream| Stream(stream as usize))
        }
    }

    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { call!(self.api => hipStreamDestroy(stream.0 as _)) }
    }

    unsafe fn synchronize_stream(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { call!(self.api => hipStreamSynchronize(stream.0 as _)) }
    }

    unsafe fn query_stream(&self, stream: Stream) -> Result<bool> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { is_complete(self.api, "hipStreamQuery", (self.api.hipStreamQuery)(stream.0 as _)) }
    }

    unsafe fn wait_for_event(&self, stream: Stream, event: Event) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { call!(self.api => hipStreamWaitEvent(stream.0 as _, event.0 as _, 0)) }
    }

    unsafe fn create_event(&self, timed: bool) -> Result<Event> {
        let flags = if timed { hipEventDefault } else { hipEventDisableTiming };
        // SAFETY: the caller keeps the trait's contract.
        unsafe { output(|out| call!(self.api => hipEventCreateWithFlags(out, flags))) }
            .map(|event| Event(event as usize))
    }

    unsafe fn destroy_event(&self, event: Event) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { call!(self.api => hipEventDestroy(event.0 as _)) }
    }

    unsafe fn record(&self, event: Event, stream: Stream) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { call!(self.api => hipEventRecord(event.0 as _, stream.0 as _)) }
    }

    unsafe fn synchronize_event(&self, event: Event) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { call!(self.api => hipEventSynchronize(event.0 as _)) }
    }

    unsafe fn query_event(&self, event: Event) -> Result<bool> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { is_complete(self.api, "hipEventQuery", (self.api.hipEventQuery)(event.0 as _)) }
    }

    unsafe fn elapsed(&self, start: Event, end: Event) -> Result<f32> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            output(|out| call!(self.api => hipEventElapsedTime(out, start.0 as _, end.0 as _)))
        }
    }

    unsafe fn copy(&self, stream: Stream, to: usize, from: usize, size: usize) -> Result<()> {
        let stream = stream.0 as _;
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            call!(self.api => hipMemcpyAsync(to as _, from as _, size, hipMemcpyDefault, stream))
        }
    }

    unsafe fn copy_rect(&self, stream: Stream, to: usize, from: usize, rect: &Rect) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { memory::copy_box(self.api, stream.0 as _, to, from, rect) }
    }

    unsafe fn set(&self, stream: Stream, to: usize, pattern: &[u8], size: usize) -> Result<()> {
        let (api, to, count, stream) = (self.api, to as _, size / pattern.len(), stream.0 as _);
        let value = pattern.iter().rfold(0, |value, &byte| value << 8 | i32::from(byte));
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            match pattern.len() {
                1 => call!(api => hipMemsetD8Async(to, value as u8, count, stream)),
                2 => call!(api => hipMemsetD16Async(to, value as u16, count, stream)),
                _ => call!(api => hipMemsetD32Async(to, value, count, stream)),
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
        let place = memory::place(device);
        // SAFETY: the caller keeps the trait's contract.
        unsafe { call!(self.api => hipMemPrefetchAsync(address as _, size, place, stream.0 as _)) }
    }

    unsafe fn advise(
        &self,
        address: usize,
        size: usize,
        advice: UsmAdviceFlags,
        device: usize,
    ) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { memory::advise(self.api, address, size, advice, device) }
    }

    fn select_image(&self, device: usize, binary: &[u8]) -> Result<Vec<u8>> {
        binary::select(binary, &self.devices[device].architecture)
    }

    fn helper_image(&self, device: usize) -> Result<Cow<'static, [u8]>> {
        let mut log = String::new();
        let compiled = self.compile(device, ur_stream::HELPER_SOURCE.as_bytes(), c"-O3", &mut log);
        compiled
            .map(Cow::Owned)
            .map_err(|error| error.context(format_args!("compiling the fill kernels {log}")))
    }

    fn has_prebuilt_helpers(&self) -> bool {
        false
    }

    unsafe fn load(&self, image: &[u8], options: &CStr) -> Built<Module> {
        let mut log = String::new();
        // SAFETY: the caller keeps the trait's contract.
        let result = unsafe { self.load_module(image, options, &mut log) };
        Built { result, logs: vec![log] }
    }

    unsafe fn unload(&self, module: Module) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.unload_module(module) }
    }

    unsafe fn function_names(&self, module: Module, _image: &[u8]) -> Result<Vec<String>> {
        Ok(self.modules.get(module)?.kernels.keys().cloned().collect())
    }

    unsafe fn function(
        &self,
        module: Module,
        _image: &[u8],
        name: &CStr,
    ) -> Result<Option<(Function, FunctionFacts)>> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { self.find_function(module, name) }
    }

    fn function_warp(&self, module: Module, name: &CStr) -> Option<usize> {
        Some(self.modules.get(module).ok()?.kernel(name)?.wavefront as usize)
    }

    unsafe fn global(&self, module: Module, name: &CStr) -> Result<Option<(usize, usize)>> {
        let (module, mut size) = (module.0 as _, 0);
        // SAFETY: the caller keeps the trait's contract.
        let found = unsafe {
            output(
                |out| call!(self.api => hipModuleGetGlobal(out, &mut size, module, name.as_ptr())),
            )
        };
        Ok(unless(hipErrorNotFound, found)?.map(|address| (address as usize, size)))
    }

    /// A kernel may have all of it from the start.
    unsafe fn allow_shared_memory(&self, _function: Function, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// On AMD's GPUs shared memory is no part of a cache.
    unsafe fn prefer_cache(&self, _function: Function, _config: KernelCacheConfig) -> Result<()> {
        Ok(())
    }

    unsafe fn blocks_per_unit(
        &self,
        function: Function,
        threads: usize,
        shared: usize,
    ) -> Result<u32> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            output(|out| {
                call!(self.api => hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                    out, function.0 as _, threads as i32, shared,
                ))
            })
        }
        .map(|blocks| blocks as u32)
    }

    unsafe fn launch(&self, stream: Stream, call: &Call<'_>) -> Result<()> {
        let Geometry { grid: [x, y, z], block: [width, height, depth], shared } = call.geometry;
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            call!(self.api => hipModuleLaunchKernel(
                call.function.0 as _, x, y, z, width, height, depth, shared,
                stream.0 as _, call.arguments.as_ptr() as _, null_mut(),
            ))
        }
    }

    unsafe fn launch_with(
        &self,
        stream: Stream,
        call: &Call<'_>,
        _cooperative: bool,
        cluster: Option<[u32; 3]>,
    ) -> Result<()> {
        ensure!(cluster.is_none(), ERROR_UNSUPPORTED_FEATURE, "HIP has no clusters");
        let Geometry { grid: [x, y, z], block: [width, height, depth], shared } = call.geometry;
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            call!(self.api => hipModuleLaunchCooperativeKernel(
                call.function.0 as _, x, y, z, width, height, depth, shared,
                stream.0 as _, call.arguments.as_ptr() as _,
            ))
        }
    }

    fn has_chains(&self) -> bool {
        self.graphs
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
