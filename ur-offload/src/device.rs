//! Platforms and devices.

use std::ffi::c_void;

use bytemuck::Pod;
use ur_core::backend::{self, ALIGNMENT, InfoTable, downcast, host_memory};
use ur_core::capabilities::Facts;
use ur_core::sys::device_info::*;
use ur_core::sys::{
    DeviceFpCapabilityFlags, DeviceInfo, DeviceLocalMemType, MemoryOrderCapabilityFlags as Order,
    MemoryScopeCapabilityFlags as Scope, PlatformInfo, platform_info,
};
use ur_core::{DeviceType, Result, Timestamps};

use crate::api::{self, Api, Handle, answer, device_info as query, platform_backend, text};
use crate::context::Context;

/// What every CUDA device and driver takes, and every AMD one.
pub const ARGUMENT_BYTES: usize = 4096;

/// The plugin of liboffload's that drives a platform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Host,
    Cuda,
    Amdgpu,
    /// A plugin whose binaries we cannot read.
    Other,
}

pub struct Platform {
    pub vendor: Vendor,
    devices: Vec<Device>,
}

#[derive(Clone, Copy)]
pub struct Device {
    pub api: &'static Api,
    pub handle: Handle,
    pub platform: Handle,
    pub vendor: Vendor,
    /// The device that stands for ordinary memory in a copy.
    pub host: Handle,
}

/// liboffload lists only devices, platform by platform, and the host's is among them.
pub fn platforms(api: &'static Api) -> Result<Vec<Platform>> {
    unsafe extern "C" fn collect(device: Handle, list: *mut c_void) -> bool {
        // SAFETY: this is the list below.
        unsafe { &mut *list.cast::<Vec<Handle>>() }.push(device);
        true
    }
    let mut handles: Vec<Handle> = Vec::new();
    // SAFETY: the list outlives the call.
    unsafe { api.olIterateDevices(collect, (&raw mut handles).cast()) }?;
    let mut devices = Vec::new();
    for handle in handles {
        let mut device = Device { api, handle, platform: 0, vendor: Vendor::Other, host: 0 };
        device.platform = device.info(query::PLATFORM)?;
        device.vendor = match device.platform_info(api::platform_info::BACKEND)? {
            platform_backend::HOST => Vendor::Host,
            platform_backend::CUDA => Vendor::Cuda,
            platform_backend::AMDGPU => Vendor::Amdgpu,
            _ => Vendor::Other,
        };
        devices.push(device);
    }
    let host = devices.iter().find(|device| device.is_host()).map_or(0, |host| host.handle);
    devices.iter_mut().for_each(|device| device.host = host);
    let groups = devices.chunk_by(|one, next| one.platform == next.platform);
    Ok(groups.map(|group| Platform { vendor: group[0].vendor, devices: group.into() }).collect())
}

impl backend::Platform for Platform {
    fn describe(&self, info: &mut InfoTable<PlatformInfo>) -> Result<()> {
        let ask = |query| self.devices[0].platform_info(query).map(text);
        info.set(platform_info::NAME, format!("LLVM Offload ({})", ask(api::platform_info::NAME)?));
        info.set(platform_info::VENDOR_NAME, "LLVM".into());
        info.set(platform_info::VERSION, ask(api::platform_info::VERSION)?);
        Ok(())
    }

    fn devices(&self) -> Result<Vec<Box<dyn backend::Device>>> {
        Ok(self.devices.iter().map(|&device| Box::new(device) as _).collect())
    }

    fn create_context(&self, devices: &[ur_core::Device]) -> Result<Box<dyn backend::Context>> {
        let devices = devices.iter().map(|device| downcast(device.backend()).copied());
        Ok(Box::new(Context(devices.collect::<Result<_>>()?)))
    }

    fn native_handle(&self) -> Result<usize> {
        Ok(self.devices[0].platform)
    }
}

impl Device {
    pub fn is_host(&self) -> bool {
        self.vendor == Vendor::Host
    }

    pub fn info<T: Pod>(&self, query: u32) -> Result<T> {
        // SAFETY: devices live for ever, and liboffload checks the size.
        answer(|size, out| unsafe { self.api.olGetDeviceInfo(self.handle, query, size, out) })
    }

    fn platform_info<T: Pod>(&self, query: u32) -> Result<T> {
        // SAFETY: as above.
        answer(|size, out| unsafe { self.api.olGetPlatformInfo(self.platform, query, size, out) })
    }

    pub fn sizes(&self, query: u32) -> Result<[usize; 3]> {
        self.info::<[u32; 3]>(query).map(|sizes| sizes.map(|size| size as usize))
    }

    pub fn memory_size(&self) -> Result<u64> {
        // The host device claims to have none.
        if self.is_host() {
            Ok(host_memory::installed() as u64)
        } else {
            self.info(query::GLOBAL_MEM_SIZE)
        }
    }

    /// Makes the device current on this thread. The CUDA plugin does so for a copy, but forgets to
    /// for launches, symbols and unloading. Without a queue it also waits for an idle stream.
    #[inline]
    pub fn bind(&self, queue: Handle) -> Result<()> {
        if self.vendor != Vendor::Cuda {
            return Ok(());
        }
        // SAFETY: the queue is this device's or null, and a copy of nothing touches no memory.
        unsafe { self.api.olMemcpy(queue, ALIGNMENT, self.handle, ALIGNMENT, self.host, 0) }
    }
}

impl backend::Device for Device {
    fn facts(&self) -> Result<Facts> {
        let mut driver_version = text(self.info(query::DRIVER_VERSION)?);
        // The CUDA plugin gives 12.4 as 12040.
        if let (Vendor::Cuda, Ok(number)) = (self.vendor, driver_version.parse::<u32>()) {
            driver_version = format!("{}.{}", number / 1000, number % 1000 / 10);
        }
        let plugins = [("host", Vendor::Host), ("cuda", Vendor::Cuda), ("amdgpu", Vendor::Amdgpu)];
        let version = text(self.platform_info(api::platform_info::VERSION)?);
        Ok(Facts {
            name: text(self.info(query::NAME)?),
            vendor: text(self.info(query::VENDOR)?),
            vendor_id: self.info(query::VENDOR_ID)?,
            device_version: version.clone(),
            platform_version: format!("liboffload {version}"),
            driver_version,
            attributes: plugins
                .map(|(name, one)| (name.into(), (self.vendor == one).into()))
                .into(),
            ..Facts::default()
        })
    }

    fn describe(&self, info: &mut InfoTable<DeviceInfo>) -> Result<()> {
        info.set(TYPE, if self.is_host() { DeviceType::CPU } else { DeviceType::GPU });
        info.set(HOST_UNIFIED_MEMORY, self.is_host());
        info.set(MAX_COMPUTE_UNITS, self.info(query::NUM_COMPUTE_UNITS)?);
        info.set(MAX_WORK_GROUP_SIZE, self.info::<u32>(query::MAX_WORK_GROUP_SIZE)? as usize);
        info.set(MAX_WORK_ITEM_SIZES, self.sizes(query::MAX_WORK_GROUP_SIZE_PER_DIMENSION)?.into());
        // Whatever its name, this is the limit of CUDA's grid.
        info.set(MAX_WORK_GROUPS_3D, self.sizes(query::MAX_WORK_SIZE_PER_DIMENSION)?);
        info.set(MAX_PARAMETER_SIZE, ARGUMENT_BYTES);
        info.set(PROFILING_TIMER_RESOLUTION, 1);

        info.set(GLOBAL_MEM_SIZE, self.memory_size()?);
        info.set(MAX_MEM_ALLOC_SIZE, self.memory_size()?);
        info.set(LOCAL_MEM_SIZE, self.info(query::WORK_GROUP_LOCAL_MEM_SIZE)?);
        info.set(MEM_BASE_ADDR_ALIGN, ALIGNMENT as u32 * 8);
        // The flags have the same values in both APIs.
        for (ours, theirs) in [
            (SINGLE_FP_CONFIG, query::SINGLE_FP_CONFIG),
            (DOUBLE_FP_CONFIG, query::DOUBLE_FP_CONFIG),
        ] {
            info.set(ours, DeviceFpCapabilityFlags::from_bits_truncate(self.info(theirs)?));
        }
        if self.is_host() {
            // Its clock rates are placeholders.
            info.set(LOCAL_MEM_TYPE, DeviceLocalMemType::NONE);
            return Ok(());
        }
        info.set(LOCAL_MEM_TYPE, DeviceLocalMemType::LOCAL);
        for (ours, theirs) in [
            (MAX_CLOCK_FREQUENCY, query::MAX_CLOCK_FREQUENCY),
            (MEMORY_CLOCK_RATE, query::MEMORY_CLOCK_RATE),
        ] {
            // A plugin leaves out what its driver does not tell.
            self.info(theirs).into_iter().for_each(|rate| info.set(ours, rate));
        }
        // liboffload has no query for these. They are the least that its GPUs have.
        let scopes = Scope::WORK_ITEM | Scope::SUB_GROUP | Scope::WORK_GROUP | Scope::DEVICE;
        info.set(ATOMIC_MEMORY_ORDER_CAPABILITIES, Order::RELAXED);
        info.set(ATOMIC_FENCE_ORDER_CAPABILITIES, Order::all().difference(Order::SEQ_CST));
        info.set(ATOMIC_MEMORY_SCOPE_CAPABILITIES, scopes);
        info.set(ATOMIC_FENCE_SCOPE_CAPABILITIES, scopes);
        Ok(())
    }

    fn binary_targets(&self) -> &[&str] {
        match self.vendor {
            Vendor::Cuda => &["nvptx64"],
            Vendor::Amdgpu => &["amdgcn"],
            Vendor::Host | Vendor::Other => &[],
        }
    }

    fn timestamps(&self) -> Result<Timestamps> {
        let now = Timestamps::host_now();
        Ok(Timestamps { device: now, host: now })
    }

    fn native_handle(&self) -> Result<usize> {
        Ok(self.handle)
    }
}
