//! Devices and sub-devices, and the properties that never change.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys::*;
use ur_core::backend::{self, InfoTable};
use ur_core::capabilities::Facts;
use ur_core::sys::{DeviceAffinityDomainFlags as Domain, DeviceInfo};
use ur_core::{Partition, Result, Timestamps, ensure};

use crate::api::{Handle, call, list, query, text, version_text};
use crate::clock::Clock;
use crate::platform::Driver;

pub const INTEL: &str = "Intel(R) Corporation";
/// Sub-devices are the tiles of a GPU, each with its own memory.
pub const DOMAINS: Domain = Domain::NUMA.union(Domain::NEXT_PARTITIONABLE);

pub struct Device(pub Arc<Gpu>);

pub struct Gpu {
    pub driver: Arc<Driver>,
    handle: Handle<_ze_device_handle_t>,
    pub properties: ze_device_properties_t,
    pub compute: ze_device_compute_properties_t,
    pub module: ze_device_module_properties_t,
    pub access: ze_device_memory_access_properties_t,
    pub memories: Vec<ze_device_memory_properties_t>,
    /// A group's position is its ordinal.
    pub queue_groups: Vec<ze_command_queue_group_properties_t>,
    pub clock: Clock,
}

// SAFETY: the only pointers in the properties are their `pNext`, which are null.
unsafe impl Send for Gpu {}
// SAFETY: as above.
unsafe impl Sync for Gpu {}

impl Gpu {
    fn new(driver: &Arc<Driver>, handle: ze_device_handle_t) -> Result<Self> {
        macro_rules! one {
            ($function:ident) => {
                // SAFETY: the device is live, and the output is of the function's type.
                query(Structure::new(), |out| unsafe { call!(driver.api => $function(handle, out)) })?
            };
        }
        macro_rules! many {
            ($function:ident) => {
                // SAFETY: the device is live, and there is room for `count` items.
                list(Structure::new(), |count, out| unsafe {
                    call!(driver.api => $function(handle, count, out))
                })?
            };
        }
        let properties = one!(zeDeviceGetProperties);
        Ok(Self {
            driver: Arc::clone(driver),
            handle: Handle(handle),
            clock: Clock::new(&properties),
            properties,
            compute: one!(zeDeviceGetComputeProperties),
            module: one!(zeDeviceGetModuleProperties),
            access: one!(zeDeviceGetMemoryAccessProperties),
            memories: many!(zeDeviceGetMemoryProperties),
            queue_groups: many!(zeDeviceGetCommandQueueGroupProperties),
        })
    }

    #[inline]
    pub fn raw(&self) -> ze_device_handle_t {
        self.handle.0
    }

    /// What an extension adds to the device's properties, if the driver has it.
    pub fn extended<T: Structure>(&self, extension: &CStr) -> Result<Option<T>> {
        let ask = |extra: *mut T| {
            let mut properties = Structure::extended_by(extra.cast());
            // SAFETY: the device is live, and both structs outlive the call.
            unsafe { call!(self.driver.api => zeDeviceGetProperties(self.raw(), &mut properties)) }
        };
        self.driver.has(extension).then(|| query(T::new(), ask)).transpose()
    }

    pub fn ip_version(&self) -> Result<Option<u32>> {
        let found = self.extended::<ze_device_ip_version_ext_t>(ZE_DEVICE_IP_VERSION_EXT_NAME)?;
        Ok(found.map(|found| found.ipVersion))
    }

    pub fn sub_devices(&self) -> Result<Vec<ze_device_handle_t>> {
        // SAFETY: the device is live, and there is room for `count` handles.
        list(null_mut(), |count, out| unsafe {
            call!(self.driver.api => zeDeviceGetSubDevices(self.raw(), count, out))
        })
    }

    /// The ordinal of the first queue group that has all of `with` and none of `without`.
    fn queue_group(&self, with: u32, without: u32) -> Option<usize> {
        self.queue_groups.iter().position(|group| group.flags & (with | without) == with)
    }

    fn cooperative_group(&self) -> Option<usize> {
        let flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE
            | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS;
        self.queue_group(flags, 0)
    }

    pub fn compute_group(&self) -> Option<usize> {
        self.cooperative_group()
            .or(self.queue_group(ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE, 0))
    }

    pub fn copy_group(&self) -> Option<usize> {
        self.queue_group(
            ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY,
            ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE,
        )
    }

    pub fn is_integrated(&self) -> bool {
        self.properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0
    }

    pub fn largest_group_shape(&self) -> [usize; 3] {
        let compute = &self.compute;
        [compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ].map(|n| n as usize)
    }

    pub fn most_groups(&self) -> [usize; 3] {
        let compute = &self.compute;
        [compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ].map(|n| n as usize)
    }

    pub fn memory_size(&self) -> u64 {
        self.memories.iter().map(|memory| memory.totalSize).sum()
    }

    /// The host's time in nanoseconds, and the device's in ticks that never wrap.
    pub fn read_clock(&self) -> Result<(u64, u64)> {
        self.clock.read(|host, device| {
            // SAFETY: the device is live.
            unsafe {
                call!(self.driver.api => zeDeviceGetGlobalTimestamps(self.raw(), host, device))
            }
        })
    }
}

impl Device {
    pub fn all(
        driver: &Arc<Driver>,
        handles: Vec<ze_device_handle_t>,
    ) -> Result<Vec<Box<dyn backend::Device>>> {
        let device = |handle| Ok(Box::new(Self(Arc::new(Gpu::new(driver, handle)?))) as _);
        handles.into_iter().map(device).collect()
    }
}

impl backend::Device for Device {
    fn facts(&self) -> Result<Facts> {
        let gpu = &*self.0;
        let Gpu { driver, properties, module, access, .. } = gpu;
        let has = |flag| i64::from(module.flags & flag != 0);
        let reaches = |flags| i64::from(flags & ZE_MEMORY_ACCESS_CAP_FLAG_RW != 0);
        let shared = access.sharedSingleDeviceAllocCapabilities;
        let attributes = [
            ("spirv", (module.spirvVersionSupported != 0).into()),
            ("fp16", has(ZE_DEVICE_MODULE_FLAG_FP16)),
            ("fp64", has(ZE_DEVICE_MODULE_FLAG_FP64)),
            ("int64_atomics", has(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS)),
            ("host_access", reaches(access.hostAllocCapabilities)),
            ("device_access", reaches(access.deviceAllocCapabilities)),
            ("shared_access", reaches(shared)),
            (
                "shared_concurrent_access",
                (shared & ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT != 0).into(),
            ),
            ("cross_shared_access", reaches(access.sharedCrossDeviceAllocCapabilities)),
            ("system_access", reaches(access.sharedSystemAllocCapabilities)),
            ("cooperative_kernels", gpu.cooperative_group().is_some().into()),
            ("copy_engine", gpu.copy_group().is_some().into()),
            ("integrated", gpu.is_integrated().into()),
            ("list_synchronize", driver.api.zeCommandListHostSynchronize.is_some().into()),
            ("sub_devices", gpu.sub_devices()?.len() as i64),
        ];
        // Intel packs a design's architecture, release and revision into the number.
        let design =
            gpu.ip_version()?.map(|ip| format!("{}.{}.{}", ip >> 22, ip >> 14 & 255, ip & 63));
        Ok(Facts {
            name: text(&properties.name),
            vendor: match properties.vendorId {
                0x8086 => INTEL.into(),
                other => format!("PCI vendor {other:#06x}"),
            },
            vendor_id: properties.vendorId,
            device_version: design.clone().unwrap_or_else(|| version_text(driver.api_version)),
            platform_version: version_text(driver.api_version),
            driver_version: driver.version.clone(),
            architecture: design.unwrap_or_default(),
            platform_extensions: driver.extensions.clone(),
            attributes: attributes.map(|(name, value)| (name.into(), value)).into(),
            ..Facts::default()
        })
    }

    fn describe(&self, info: &mut InfoTable<DeviceInfo>) -> Result<()> {
        crate::info::describe(&self.0, info)
    }

    fn binary_targets(&self) -> &[&str] {
        &["spir64_gen", "spir64"]
    }

    fn free_memory(&self) -> Result<Option<u64>> {
        let usable: Option<ze_device_usablemem_size_ext_properties_t> =
            self.0.extended(ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME)?;
        Ok(usable.map(|usable| usable.currUsableMemSize))
    }

    fn timestamps(&self) -> Result<Timestamps> {
        let (host, ticks) = self.0.read_clock()?;
        Ok(Timestamps { device: self.0.clock.nanoseconds(ticks), host })
    }

    fn partition(&self, how: &Partition) -> Result<Vec<Box<dyn backend::Device>>> {
        ensure!(
            matches!(*how, Partition::ByAffinityDomain(domain) if DOMAINS.intersects(domain)),
            ERROR_DEVICE_PARTITION_FAILED,
            "a Level Zero device splits only into its NUMA nodes, not {how:?}"
        );
        Self::all(&self.0.driver, self.0.sub_devices()?)
    }

    fn native_handle(&self) -> Result<usize> {
        Ok(self.0.raw() as usize)
    }
}
