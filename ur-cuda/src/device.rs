//! What the driver tells about a device. None of it needs a context.

use std::ffi::{CStr, c_char, c_int};

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use ur_core::Result;
use ur_core::backend::InfoTable;
use ur_core::capabilities::Facts;
use ur_core::sys::device_info::*;
use ur_core::sys::{
    DeviceInfo, DeviceUsmAccessCapabilityFlags as Usm, MemoryOrderCapabilityFlags as Order,
    MemoryScopeCapabilityFlags as Scope,
};
use ur_stream::Attribute;

use crate::api::output;
use crate::{Cuda, version_text};

pub const VENDOR_NAME: &str = "NVIDIA Corporation";
const NVIDIA: u32 = 0x10de;

/// The attributes that capabilities/rules/cuda.toml tests.
const RULE_ATTRIBUTES: [(&str, CUdevice_attribute); 8] = [
    ("unified_addressing", CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING),
    ("managed_memory", CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY),
    ("concurrent_managed_access", CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS),
    ("pageable_memory_access", CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS),
    ("cooperative_launch", CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH),
    ("cluster_launch", CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH),
    ("virtual_memory_management", CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED),
    ("ipc_event", CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED),
];

fn string(read: impl FnOnce(*mut c_char, c_int) -> Result<()>) -> Result<String> {
    let mut text = [0u8; 256];
    read(text.as_mut_ptr().cast(), text.len() as c_int - 1)?;
    Ok(CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into())
}

impl Cuda {
    pub(crate) fn version_name(&self) -> String {
        format!("CUDA {}", version_text(self.version))
    }

    fn number(&self, device: usize, attribute: CUdevice_attribute) -> Result<u32> {
        // SAFETY: the driver checks the ordinal.
        output(|value| unsafe { self.api.cuDeviceGetAttribute(value, attribute, device as c_int) })
            .map(|value| value as u32)
    }

    fn compute_capability(&self, device: usize) -> Result<(u32, u32)> {
        let major = self.number(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok((major, self.number(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?))
    }

    pub(crate) fn pci_address(&self, device: usize) -> Result<String> {
        // SAFETY: the driver writes at most `room` bytes.
        string(|text, room| unsafe { self.api.cuDeviceGetPCIBusId(text, room, device as c_int) })
    }

    pub(crate) fn device_facts(&self, device: usize) -> Result<Facts> {
        let (major, minor) = self.compute_capability(device)?;
        let attribute = |(name, attribute): (&str, _)| {
            Ok((name.into(), self.number(device, attribute)?.into()))
        };
        // The backend takes no SPIR-V, so it does not look for NVRTC.
        let attributes =
            RULE_ATTRIBUTES.into_iter().map(attribute).chain([Ok(("nvrtc".into(), 0))]);
        Ok(Facts {
            // SAFETY: the driver writes at most `room` bytes.
            name: string(|text, room| unsafe {
                self.api.cuDeviceGetName(text, room, device as c_int)
            })?,
            vendor: VENDOR_NAME.into(),
            vendor_id: NVIDIA,
            device_version: format!("{major}.{minor}"),
            platform_version: self.version_name(),
            driver_version: self.version_name(),
            architecture: format!("sm_{major}{minor}"),
            attributes: attributes.collect::<Result<_>>()?,
            ..Facts::default()
        })
    }

    pub(crate) fn device_attribute(&self, device: usize, attribute: Attribute) -> Result<u64> {
        let own = match attribute {
            Attribute::ComputeUnits => CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
            Attribute::WarpSize => CU_DEVICE_ATTRIBUTE_WARP_SIZE,
            Attribute::LargestBlock => CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
            Attribute::LargestBlockSide(0) => CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
            Attribute::LargestBlockSide(1) => CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
            Attribute::LargestBlockSide(_) => CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
            Attribute::LargestGridSide(0) => CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            Attribute::LargestGridSide(1) => CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            Attribute::LargestGridSide(_) => CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
            Attribute::RegistersPerBlock => CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK,
            Attribute::SharedMemory => CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            Attribute::ConstantMemory => CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY,
            Attribute::CacheSize => CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
            Attribute::ClockKilohertz => CU_DEVICE_ATTRIBUTE_CLOCK_RATE,
            Attribute::MemoryClockKilohertz => CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
            Attribute::MemoryBusBits => CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
            Attribute::ErrorCorrection => CU_DEVICE_ATTRIBUTE_ECC_ENABLED,
            Attribute::Integrated => CU_DEVICE_ATTRIBUTE_INTEGRATED,
            Attribute::HostAtomics => CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED,
            Attribute::GlobalMemory => {
                // SAFETY: the driver checks the ordinal.
                let bytes =
                    output(|bytes| unsafe { self.api.cuDeviceTotalMem_v2(bytes, device as c_int) });
                return bytes.map(|bytes| bytes as u64);
            }
            Attribute::ParameterBytes => {
                let large = self.version >= 12010 && self.compute_capability(device)?.0 >= 7;
                return Ok(if large { 32764 } else { 4096 });
            }
        };
        self.number(device, own).map(u64::from)
    }

    pub(crate) fn describe_device(
        &self,
        device: usize,
        info: &mut InfoTable<DeviceInfo>,
    ) -> Result<()> {
        let (major, _) = self.compute_capability(device)?;
        // SAFETY: the driver checks the ordinal.
        let uuid = output(|uuid| unsafe { self.api.cuDeviceGetUuid_v2(uuid, device as c_int) })?;
        info.set(UUID, uuid.bytes.map(|byte| byte as u8).into());
        info.set(PCI_ADDRESS, self.pci_address(device)?);
        info.set(DEVICE_ID, self.number(device, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?);
        info.set(SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, major >= 7);
        info.set(ASYNC_BARRIER, major >= 8);
        if major < 7 {
            // PTX got its memory model with Volta.
            info.set(ATOMIC_MEMORY_ORDER_CAPABILITIES, Order::all() - Order::SEQ_CST);
            info.set(ATOMIC_FENCE_ORDER_CAPABILITIES, Order::all() - Order::SEQ_CST);
            info.set(ATOMIC_MEMORY_SCOPE_CAPABILITIES, Scope::all() - Scope::SYSTEM);
        }
        if major < 6 {
            for query in [USM_HOST_SUPPORT, USM_SINGLE_SHARED_SUPPORT, USM_CROSS_SHARED_SUPPORT] {
                info.set(query, Usm::ACCESS | Usm::ATOMIC_ACCESS);
            }
        }
        Ok(())
    }
}
