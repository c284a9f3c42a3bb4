//! The device queries, other than those that follow from features.

use bytemuck::Pod;
use ur_core::backend::InfoTable;
use ur_core::sys::device_info::*;
use ur_core::sys::{
    DeviceFpCapabilityFlags as Fp, DeviceInfo, DevicePartition,
    ExpDevice2dBlockArrayCapabilityFlags as BlockArray, InfoValue,
    MemoryOrderCapabilityFlags as Order, MemoryScopeCapabilityFlags as Scope, Query,
};
use ur_core::{DeviceType, Result};

use super::{Device, Version};
use crate::driver::cl;

type Table = InfoTable<DeviceInfo>;

/// Flags that have the same bits in both APIs, where OpenCL gives them 64.
fn narrow<T: Pod>(bits: cl::cl_bitfield) -> T {
    bytemuck::cast(bits as u32)
}

fn translate<T: FromIterator<T>, const N: usize>(bits: u64, flags: [(u64, T); N]) -> T {
    flags.into_iter().filter(|(bit, _)| bits & bit != 0).map(|(_, flag)| flag).collect()
}

fn float_flags(bits: cl::cl_device_fp_config) -> Fp {
    let flags = [
        (cl::CL_FP_DENORM, Fp::DENORM),
        (cl::CL_FP_INF_NAN, Fp::INF_NAN),
        (cl::CL_FP_ROUND_TO_NEAREST, Fp::ROUND_TO_NEAREST),
        (cl::CL_FP_ROUND_TO_ZERO, Fp::ROUND_TO_ZERO),
        (cl::CL_FP_ROUND_TO_INF, Fp::ROUND_TO_INF),
        (cl::CL_FP_FMA, Fp::FMA),
        (cl::CL_FP_SOFT_FLOAT, Fp::SOFT_FLOAT),
        (cl::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Fp::CORRECTLY_ROUNDED_DIVIDE_SQRT),
    ];
    translate(bits, flags)
}

impl Device {
    pub(super) fn answer(&self, info: &mut Table) -> Result<()> {
        self.answer_limits(info)?;
        self.answer_images(info)?;
        self.answer_kernels(info)?;
        self.answer_atomics(info)?;
        self.answer_memory_and_queues(info)?;
        self.answer_identity(info)
    }

    /// Queries whose answers have the same type in both APIs.
    fn relay<T: InfoValue>(
        &self,
        info: &mut Table,
        queries: &[(Query<DeviceInfo, T>, cl::cl_device_info)],
    ) -> Result<()> {
        queries
            .iter()
            .try_for_each(|&(query, name)| self.ask(name).map(|value| info.set(query, value)))
    }

    fn answer_limits(&self, info: &mut Table) -> Result<()> {
        self.relay(
            info,
            &[
                (MAX_COMPUTE_UNITS, cl::CL_DEVICE_MAX_COMPUTE_UNITS),
                (MAX_WORK_ITEM_DIMENSIONS, cl::CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS),
                (MAX_CLOCK_FREQUENCY, cl::CL_DEVICE_MAX_CLOCK_FREQUENCY),
                (ADDRESS_BITS, cl::CL_DEVICE_ADDRESS_BITS),
                (MEM_BASE_ADDR_ALIGN, cl::CL_DEVICE_MEM_BASE_ADDR_ALIGN),
                (GLOBAL_MEM_CACHELINE_SIZE, cl::CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE),
                (MAX_CONSTANT_ARGS, cl::CL_DEVICE_MAX_CONSTANT_ARGS),
                (PARTITION_MAX_SUB_DEVICES, cl::CL_DEVICE_PARTITION_MAX_SUB_DEVICES),
                (PREFERRED_VECTOR_WIDTH_CHAR, cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR),
                (PREFERRED_VECTOR_WIDTH_SHORT, cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT),
                (PREFERRED_VECTOR_WIDTH_INT, cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT),
                (PREFERRED_VECTOR_WIDTH_LONG, cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG),
                (PREFERRED_VECTOR_WIDTH_FLOAT, cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT),
                (PREFERRED_VECTOR_WIDTH_DOUBLE, cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE),
                (PREFERRED_VECTOR_WIDTH_HALF, cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF),
                (NATIVE_VECTOR_WIDTH_CHAR, cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR),
                (NATIVE_VECTOR_WIDTH_SHORT, cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT),
                (NATIVE_VECTOR_WIDTH_INT, cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_INT),
                (NATIVE_VECTOR_WIDTH_LONG, cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG),
                (NATIVE_VECTOR_WIDTH_FLOAT, cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT),
                (NATIVE_VECTOR_WIDTH_DOUBLE, cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE),
                (NATIVE_VECTOR_WIDTH_HALF, cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF),
            ],
        )?;
        self.relay(
            info,
            &[
                (MAX_MEM_ALLOC_SIZE, cl::CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                (GLOBAL_MEM_SIZE, cl::CL_DEVICE_GLOBAL_MEM_SIZE),
                (GLOBAL_MEM_CACHE_SIZE, cl::CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
                (MAX_CONSTANT_BUFFER_SIZE, cl::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
                (LOCAL_MEM_SIZE, cl::CL_DEVICE_LOCAL_MEM_SIZE),
            ],
        )?;
        self.relay(
            info,
            &[
                (MAX_WORK_GROUP_SIZE, cl::CL_DEVICE_MAX_WORK_GROUP_SIZE),
                (MAX_PARAMETER_SIZE, cl::CL_DEVICE_MAX_PARAMETER_SIZE),
                (PROFILING_TIMER_RESOLUTION, cl::CL_DEVICE_PROFILING_TIMER_RESOLUTION),
                (PRINTF_BUFFER_SIZE, cl::CL_DEVICE_PRINTF_BUFFER_SIZE),
            ],
        )?;
        self.relay(
            info,
            &[
                (PROFILE, cl::CL_DEVICE_PROFILE),
                (EXTENSIONS, cl::CL_DEVICE_EXTENSIONS),
                (BUILT_IN_KERNELS, cl::CL_DEVICE_BUILT_IN_KERNELS),
            ],
        )?;
        for (query, name) in [
            (AVAILABLE, cl::CL_DEVICE_AVAILABLE),
            (COMPILER_AVAILABLE, cl::CL_DEVICE_COMPILER_AVAILABLE),
            (ENDIAN_LITTLE, cl::CL_DEVICE_ENDIAN_LITTLE),
            (ERROR_CORRECTION_SUPPORT, cl::CL_DEVICE_ERROR_CORRECTION_SUPPORT),
            (HOST_UNIFIED_MEMORY, cl::CL_DEVICE_HOST_UNIFIED_MEMORY),
            (PREFERRED_INTEROP_USER_SYNC, cl::CL_DEVICE_PREFERRED_INTEROP_USER_SYNC),
        ] {
            info.set(query, self.ask::<cl::cl_bool>(name)? != 0);
        }
        info.set(MAX_WORK_ITEM_SIZES, self.ask(cl::CL_DEVICE_MAX_WORK_ITEM_SIZES)?);
        // OpenCL limits the work-items of a launch, and not its groups.
        info.set(MAX_WORK_GROUPS_3D, [usize::MAX; 3]);
        Ok(())
    }

    fn answer_images(&self, info: &mut Table) -> Result<()> {
        self.relay(
            info,
            &[
                (MAX_READ_IMAGE_ARGS, cl::CL_DEVICE_MAX_READ_IMAGE_ARGS),
                (MAX_WRITE_IMAGE_ARGS, cl::CL_DEVICE_MAX_WRITE_IMAGE_ARGS),
                (MAX_SAMPLERS, cl::CL_DEVICE_MAX_SAMPLERS),
            ],
        )?;
        self.relay(
            info,
            &[
                (IMAGE2D_MAX_WIDTH, cl::CL_DEVICE_IMAGE2D_MAX_WIDTH),
                (IMAGE2D_MAX_HEIGHT, cl::CL_DEVICE_IMAGE2D_MAX_HEIGHT),
                (IMAGE3D_MAX_WIDTH, cl::CL_DEVICE_IMAGE3D_MAX_WIDTH),
                (IMAGE3D_MAX_HEIGHT, cl::CL_DEVICE_IMAGE3D_MAX_HEIGHT),
                (IMAGE3D_MAX_DEPTH, cl::CL_DEVICE_IMAGE3D_MAX_DEPTH),
                (IMAGE_MAX_BUFFER_SIZE, cl::CL_DEVICE_IMAGE_MAX_BUFFER_SIZE),
                (IMAGE_MAX_ARRAY_SIZE, cl::CL_DEVICE_IMAGE_MAX_ARRAY_SIZE),
            ],
        )?;
        let read_write =
            self.ask_if(self.version >= Version(2, 0), cl::CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS)?;
        info.set(MAX_READ_WRITE_IMAGE_ARGS, read_write);
        Ok(())
    }

    fn answer_kernels(&self, info: &mut Table) -> Result<()> {
        for (query, defined, name) in [
            (SINGLE_FP_CONFIG, true, cl::CL_DEVICE_SINGLE_FP_CONFIG),
            (DOUBLE_FP_CONFIG, true, cl::CL_DEVICE_DOUBLE_FP_CONFIG),
            (HALF_FP_CONFIG, self.lists("cl_khr_fp16"), cl::CL_DEVICE_HALF_FP_CONFIG),
        ] {
            info.set(query, float_flags(self.ask_if(defined, name)?));
        }
        info.set(IL_VERSION, self.il_version()?);
        info.set(EXECUTION_CAPABILITIES, narrow(self.ask(cl::CL_DEVICE_EXECUTION_CAPABILITIES)?));

        let since_2_1 = self.version >= Version(2, 1);
        info.set(MAX_NUM_SUB_GROUPS, self.ask_if(since_2_1, cl::CL_DEVICE_MAX_NUM_SUB_GROUPS)?);
        let progress: cl::cl_bool =
            self.ask_if(since_2_1, cl::CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS)?;
        info.set(SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, progress != 0);
        // A work-item can always count as a sub-group of its own.
        let mut sizes = vec![1usize];
        if self.lists("cl_intel_required_subgroup_size") {
            sizes = self.ask(cl::CL_DEVICE_SUB_GROUP_SIZES_INTEL)?;
        }
        info.set(SUB_GROUP_SIZES_INTEL, sizes.into_iter().map(|size| size as u32).collect());
        let block_io = self.lists("cl_intel_subgroup_2d_block_io");
        let block_io = if block_io { BlockArray::all() } else { BlockArray::empty() };
        info.set(_2D_BLOCK_ARRAY_CAPABILITIES_EXP, block_io);
        Ok(())
    }

    fn answer_atomics(&self, info: &mut Table) -> Result<()> {
        let acquire_release = Order::ACQUIRE | Order::RELEASE | Order::ACQ_REL;
        let group = Scope::WORK_ITEM | Scope::SUB_GROUP | Scope::WORK_GROUP;
        for (orders, scopes, name, in_1_2) in [
            (
                ATOMIC_MEMORY_ORDER_CAPABILITIES,
                ATOMIC_MEMORY_SCOPE_CAPABILITIES,
                cl::CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES,
                0,
            ),
            (
                ATOMIC_FENCE_ORDER_CAPABILITIES,
                ATOMIC_FENCE_SCOPE_CAPABILITIES,
                cl::CL_DEVICE_ATOMIC_FENCE_CAPABILITIES,
                cl::CL_DEVICE_ATOMIC_ORDER_ACQ_REL,
            ),
        ] {
            // OpenCL 2 demands every order and scope; 3.0 made them optional.
            let bits = match self.version {
                Version(1, _) => in_1_2,
                Version(2, _) => u64::MAX,
                _ => self.ask(name)?,
            };
            let stronger = [
                (cl::CL_DEVICE_ATOMIC_ORDER_ACQ_REL, acquire_release),
                (cl::CL_DEVICE_ATOMIC_ORDER_SEQ_CST, Order::SEQ_CST),
            ];
            let wider = [
                (cl::CL_DEVICE_ATOMIC_SCOPE_DEVICE, Scope::DEVICE),
                (cl::CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES, Scope::SYSTEM),
            ];
            info.set(orders, Order::RELAXED | translate(bits, stronger));
            info.set(scopes, group | translate(bits, wider));
        }
        Ok(())
    }

    fn answer_memory_and_queues(&self, info: &mut Table) -> Result<()> {
        info.set(GLOBAL_MEM_CACHE_TYPE, self.ask(cl::CL_DEVICE_GLOBAL_MEM_CACHE_TYPE)?);
        info.set(LOCAL_MEM_TYPE, self.ask(cl::CL_DEVICE_LOCAL_MEM_TYPE)?);
        for (query, name) in [
            (USM_HOST_SUPPORT, cl::CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL),
            (USM_DEVICE_SUPPORT, cl::CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL),
            (USM_SINGLE_SHARED_SUPPORT, cl::CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL),
            (USM_CROSS_SHARED_SUPPORT, cl::CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL),
            (USM_SYSTEM_SHARED_SUPPORT, cl::CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL),
        ] {
            info.set(query, narrow(self.usm_access(name)?));
        }
        let partitions: Vec<usize> = self.ask(cl::CL_DEVICE_PARTITION_PROPERTIES)?;
        let partitions = partitions.into_iter().map(|how| DevicePartition(how as u32));
        info.set(SUPPORTED_PARTITIONS, partitions.filter(|how| how.is_known()).collect());
        info.set(
            PARTITION_AFFINITY_DOMAIN,
            narrow(self.ask(cl::CL_DEVICE_PARTITION_AFFINITY_DOMAIN)?),
        );
        info.set(BUILD_ON_SUBDEVICE, self.is(cl::CL_DEVICE_TYPE_GPU));
        Ok(())
    }

    fn answer_identity(&self, info: &mut Table) -> Result<()> {
        let kinds = [
            (cl::CL_DEVICE_TYPE_CPU, DeviceType::CPU),
            (cl::CL_DEVICE_TYPE_GPU, DeviceType::GPU),
            (cl::CL_DEVICE_TYPE_ACCELERATOR, DeviceType::FPGA),
        ];
        let kind = kinds.into_iter().find(|&(kind, _)| self.is(kind));
        info.set(TYPE, kind.map_or(DeviceType::CUSTOM, |(_, kind)| kind));
        let gpu = self.is(cl::CL_DEVICE_TYPE_GPU);
        info.set(IS_INTEGRATED_GPU, gpu && info.get(HOST_UNIFIED_MEMORY)?);
        let Version(major, minor) = Version::supported(&self.facts.device_version)?;
        info.set(BACKEND_RUNTIME_VERSION, format!("{major}.{minor}"));
        if self.lists("cl_khr_device_uuid") {
            info.set(UUID, self.ask(cl::CL_DEVICE_UUID_KHR)?);
        }
        let pci: Vec<u32> =
            self.ask_if(self.lists("cl_khr_pci_bus_info"), cl::CL_DEVICE_PCI_BUS_INFO_KHR)?;
        if let [domain, bus, device, function] = pci[..] {
            info.set(PCI_ADDRESS, format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"));
        }
        if self.lists("cl_intel_device_attribute_query") {
            self.relay(
                info,
                &[
                    (DEVICE_ID, cl::CL_DEVICE_ID_INTEL),
                    (IP_VERSION, cl::CL_DEVICE_IP_VERSION_INTEL),
                    (GPU_EU_SLICES, cl::CL_DEVICE_NUM_SLICES_INTEL),
                    (GPU_SUBSLICES_PER_SLICE, cl::CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL),
                    (GPU_EU_COUNT_PER_SUBSLICE, cl::CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL),
                    (GPU_HW_THREADS_PER_EU, cl::CL_DEVICE_NUM_THREADS_PER_EU_INTEL),
                ],
            )?;
            // Intel's GPUs call their execution units compute units.
            if gpu {
                info.set(GPU_EU_COUNT, info.get(MAX_COMPUTE_UNITS)?);
                info.set(
                    NUM_COMPUTE_UNITS,
                    info.get(GPU_EU_SLICES)? * info.get(GPU_SUBSLICES_PER_SLICE)?,
                );
            }
        }
        Ok(())
    }
}
