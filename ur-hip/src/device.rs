//! What HIP says about a device.
//!
//! All of it comes from the versioned properties struct, since the numbers of
//! `hipDeviceGetAttribute` move between releases.

use hip_sys::{Runtime, hipDeviceProp_tR0600};
use ur_core::Result;
use ur_core::backend::InfoTable;
use ur_core::capabilities::Facts;
use ur_core::sys::{DeviceInfo, device_info};
use ur_stream::{Attribute, Context};

use crate::api::{call, output, text};
use crate::discovery::Version;

pub const VENDOR: &str = "AMD Corporation";
const VENDOR_ID: u32 = 0x1002;
/// The runtime has no query for this. It is the limit of the HIP language.
const PARAMETER_BYTES: u64 = 4096;

pub struct Device {
    /// In ROCm this only names the device: taking it allocates nothing.
    pub context: Context,
    /// The processor and its features, such as `gfx90a:sramecc+:xnack-`.
    pub architecture: String,
    properties: Box<hipDeviceProp_tR0600>,
}

// SAFETY: the properties never change, and the addresses of registers among them are not used.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

impl Device {
    pub fn new(api: &Runtime, ordinal: i32) -> Result<Self> {
        // SAFETY: the outputs are integers and raw pointers.
        let (properties, context) = unsafe {
            (
                output(|out| call!(api => hipGetDevicePropertiesR0600(out, ordinal)))?,
                output(|out| call!(api => hipDevicePrimaryCtxRetain(out, ordinal)))?,
            )
        };
        Ok(Self {
            context: Context(context as usize),
            architecture: text(&properties.gcnArchName),
            properties: Box::new(properties),
        })
    }

    pub fn facts(&self, version: Version, has_compiler: bool) -> Facts {
        let properties = &self.properties;
        let attributes = [
            ("managed_memory", properties.managedMemory),
            ("concurrent_managed_access", properties.concurrentManagedAccess),
            ("pageable_memory_access", properties.pageableMemoryAccess),
            ("cooperative_launch", properties.cooperativeLaunch),
            ("hiprtc", has_compiler.into()),
        ];
        // The marketing name comes from a table in libdrm, which lacks many boards.
        let name = Some(text(&properties.name)).filter(|name| !name.is_empty());
        Facts {
            name: name.unwrap_or_else(|| format!("AMD {}", self.architecture)),
            vendor: VENDOR.into(),
            vendor_id: VENDOR_ID,
            // SYCL reads the architecture from this, and in 2025.3 fails to if features follow.
            device_version: self.architecture.split(':').take(1).collect(),
            platform_version: format!("HIP {version}"),
            driver_version: format!("HIP {version}"),
            architecture: self.architecture.clone(),
            attributes: attributes.map(|(name, value)| (name.into(), value.into())).into(),
            ..Facts::default()
        }
    }

    pub fn attribute(&self, attribute: Attribute) -> u64 {
        let properties = &self.properties;
        let number = match attribute {
            Attribute::SharedMemory => return properties.sharedMemPerBlock as u64,
            Attribute::GlobalMemory => return properties.totalGlobalMem as u64,
            Attribute::ConstantMemory => return properties.totalConstMem as u64,
            Attribute::ParameterBytes => return PARAMETER_BYTES,
            Attribute::ComputeUnits => properties.multiProcessorCount,
            Attribute::WarpSize => properties.warpSize,
            Attribute::LargestBlock => properties.maxThreadsPerBlock,
            Attribute::LargestBlockSide(axis) => properties.maxThreadsDim[axis],
            Attribute::LargestGridSide(axis) => properties.maxGridSize[axis],
            Attribute::RegistersPerBlock => properties.regsPerBlock,
            Attribute::CacheSize => properties.l2CacheSize,
            Attribute::ClockKilohertz => properties.clockRate,
            Attribute::MemoryClockKilohertz => properties.memoryClockRate,
            Attribute::MemoryBusBits => properties.memoryBusWidth,
            Attribute::ErrorCorrection => properties.ECCEnabled,
            Attribute::Integrated => properties.integrated,
            Attribute::HostAtomics => properties.hostNativeAtomicSupported,
        };
        number.try_into().unwrap_or(0)
    }

    pub fn describe(
        &self,
        api: &Runtime,
        ordinal: i32,
        info: &mut InfoTable<DeviceInfo>,
    ) -> Result<()> {
        let mut address = [0; 32];
        // SAFETY: the array has that much room.
        unsafe {
            call!(api => hipDeviceGetPCIBusId(address.as_mut_ptr(), address.len() as i32, ordinal))
        }?;
        let hipDeviceProp_tR0600 { major, minor, .. } = *self.properties;
        info.set(device_info::BACKEND_RUNTIME_VERSION, format!("{major}.{minor}"));
        info.set(device_info::PCI_ADDRESS, text(&address));
        info.set(device_info::UUID, bytemuck::cast_slice(&self.properties.uuid.bytes).into());
        info.set(device_info::SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, true);
        Ok(())
    }
}
