//! The backend, its one platform and its one device.

use ur_core::backend::{self, ALIGNMENT, InfoTable};
use ur_core::capabilities::Facts;
use ur_core::sys::device_info::*;
use ur_core::sys::{
    DeviceFpCapabilityFlags as Fp, DeviceInfo, DeviceLocalMemType, DeviceMemCacheType,
    DeviceUsmAccessCapabilityFlags, MemoryOrderCapabilityFlags, MemoryScopeCapabilityFlags,
    PlatformInfo, platform_info,
};
use ur_core::{DeviceType, Result, Timestamps};

use crate::context::Context;
use crate::memory;

pub const LARGEST_GROUP: usize = 4096;
pub const LOCAL_MEMORY: usize = 1 << 20;
pub const ARGUMENT_BYTES: usize = 1 << 20;

/// The width of the vectors that the Rust compiler may use in kernels.
const VECTOR_BYTES: u32 = if cfg!(target_feature = "avx2") { 32 } else { 16 };

const VENDOR_NAME: &str = "Unified Runtime in Rust";
const RELEASE: &str = env!("CARGO_PKG_VERSION");

pub struct Cpu;

impl backend::Backend for Cpu {
    fn platforms(&self) -> Result<Vec<Box<dyn backend::Platform>>> {
        Ok(vec![Box::new(Self)])
    }
}

impl backend::Platform for Cpu {
    fn describe(&self, info: &mut InfoTable<PlatformInfo>) -> Result<()> {
        info.set(platform_info::NAME, "Built-in CPU".into());
        info.set(platform_info::VENDOR_NAME, VENDOR_NAME.into());
        info.set(platform_info::VERSION, RELEASE.into());
        Ok(())
    }

    fn devices(&self) -> Result<Vec<Box<dyn backend::Device>>> {
        Ok(vec![Box::new(Self)])
    }

    fn create_context(&self, _devices: &[ur_core::Device]) -> Result<Box<dyn backend::Context>> {
        Ok(Box::new(Context))
    }
}

impl backend::Device for Cpu {
    fn facts(&self) -> Result<Facts> {
        Ok(Facts {
            name: format!("Built-in CPU ({})", std::env::consts::ARCH),
            vendor: VENDOR_NAME.into(),
            device_version: RELEASE.into(),
            platform_version: RELEASE.into(),
            driver_version: RELEASE.into(),
            architecture: std::env::consts::ARCH.into(),
            attributes: [("host_compiler".into(), 0)].into(),
            ..Facts::default()
        })
    }

    fn describe(&self, info: &mut InfoTable<DeviceInfo>) -> Result<()> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        info.set(TYPE, DeviceType::CPU);
        info.set(MAX_COMPUTE_UNITS, cores as u32);
        info.set(MAX_WORK_GROUP_SIZE, LARGEST_GROUP);
        info.set(MAX_WORK_ITEM_SIZES, vec![LARGEST_GROUP; 3]);
        info.set(MAX_WORK_GROUPS_3D, [isize::MAX as usize; 3]);
        info.set(MAX_PARAMETER_SIZE, ARGUMENT_BYTES);
        info.set(PROFILING_TIMER_RESOLUTION, 1);

        info.set(GLOBAL_MEM_SIZE, memory::installed() as u64);
        info.set(MAX_MEM_ALLOC_SIZE, memory::installed() as u64);
        info.set(GLOBAL_MEM_CACHE_TYPE, DeviceMemCacheType::READ_WRITE_CACHE);
        info.set(MAX_CONSTANT_BUFFER_SIZE, memory::installed() as u64);
        info.set(MAX_CONSTANT_ARGS, (ARGUMENT_BYTES / size_of::<usize>()) as u32);
        info.set(LOCAL_MEM_TYPE, DeviceLocalMemType::GLOBAL);
        info.set(LOCAL_MEM_SIZE, LOCAL_MEMORY as u64);
        info.set(MEM_BASE_ADDR_ALIGN, ALIGNMENT as u32 * 8);
        info.set(HOST_UNIFIED_MEMORY, true);
        for query in [
            USM_HOST_SUPPORT,
            USM_DEVICE_SUPPORT,
            USM_SINGLE_SHARED_SUPPORT,
            USM_SYSTEM_SHARED_SUPPORT,
        ] {
            info.set(query, DeviceUsmAccessCapabilityFlags::all());
        }

        for (size, queries) in [
            (1, [PREFERRED_VECTOR_WIDTH_CHAR, NATIVE_VECTOR_WIDTH_CHAR]),
            (2, [PREFERRED_VECTOR_WIDTH_SHORT, NATIVE_VECTOR_WIDTH_SHORT]),
            (4, [PREFERRED_VECTOR_WIDTH_INT, NATIVE_VECTOR_WIDTH_INT]),
            (4, [PREFERRED_VECTOR_WIDTH_FLOAT, NATIVE_VECTOR_WIDTH_FLOAT]),
            (8, [PREFERRED_VECTOR_WIDTH_LONG, NATIVE_VECTOR_WIDTH_LONG]),
            (8, [PREFERRED_VECTOR_WIDTH_DOUBLE, NATIVE_VECTOR_WIDTH_DOUBLE]),
        ] {
            queries.into_iter().for_each(|query| info.set(query, VECTOR_BYTES / size));
        }
        for query in [SINGLE_FP_CONFIG, DOUBLE_FP_CONFIG] {
            let rounding = Fp::ROUND_TO_NEAREST | Fp::CORRECTLY_ROUNDED_DIVIDE_SQRT;
            info.set(query, rounding | Fp::INF_NAN | Fp::DENORM | Fp::FMA);
        }
        for query in [ATOMIC_MEMORY_ORDER_CAPABILITIES, ATOMIC_FENCE_ORDER_CAPABILITIES] {
            info.set(query, MemoryOrderCapabilityFlags::all());
        }
        for query in [ATOMIC_MEMORY_SCOPE_CAPABILITIES, ATOMIC_FENCE_SCOPE_CAPABILITIES] {
            info.set(query, MemoryScopeCapabilityFlags::all());
        }
        Ok(())
    }

    fn binary_targets(&self) -> &[&str] {
        // Not `native_cpu`: those images of DPC++ hold function pointers, not a module's name.
        &["ur_cpu"]
    }

    fn timestamps(&self) -> Result<Timestamps> {
        let now = Timestamps::host_now();
        Ok(Timestamps { device: now, host: now })
    }
}
