//! The answers to device queries.

use level_zero_sys::*;
use ur_core::backend::{ALIGNMENT, InfoTable};
use ur_core::sys::device_info::*;
use ur_core::sys::{
    DeviceFpCapabilityFlags as Fp, DeviceInfo, DeviceLocalMemType, DeviceMemCacheType,
    DevicePartition, DeviceUsmAccessCapabilityFlags as Usm, MemoryOrderCapabilityFlags,
    MemoryScopeCapabilityFlags,
};
use ur_core::{DeviceType, Result};

use crate::api::{call, check, list, query, version_text};
use crate::device::{DOMAINS, Gpu};

type Table = InfoTable<DeviceInfo>;

/// Of every Intel GPU whose driver is too old to tell.
const CACHE_LINE: usize = 64;

pub fn describe(gpu: &Gpu, info: &mut Table) -> Result<()> {
    identity(gpu, info)?;
    execution(gpu, info)?;
    arithmetic(gpu, info);
    memory(gpu, info)
}

fn identity(gpu: &Gpu, info: &mut Table) -> Result<()> {
    let Gpu { driver, properties, .. } = gpu;
    let kind = match properties.type_ {
        ZE_DEVICE_TYPE_CPU => DeviceType::CPU,
        ZE_DEVICE_TYPE_FPGA => DeviceType::FPGA,
        ZE_DEVICE_TYPE_MCA => DeviceType::MCA,
        ZE_DEVICE_TYPE_VPU => DeviceType::VPU,
        _ => DeviceType::GPU,
    };
    info.set(TYPE, kind);
    info.set(DEVICE_ID, properties.deviceId);
    info.set(UUID, properties.uuid.id.into());
    info.set(BACKEND_RUNTIME_VERSION, driver.version.clone());
    info.set(IS_INTEGRATED_GPU, gpu.is_integrated());
    info.set(IL_VERSION, format!("SPIR-V_{}", version_text(gpu.module.spirvVersionSupported)));
    let mut extensions = "cl_khr_il_program cl_khr_subgroups cl_intel_subgroups \
        cl_intel_subgroups_short cl_intel_required_subgroup_size"
        .to_owned();
    if gpu.module.flags & ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS != 0 {
        extensions += " cl_khr_int64_base_atomics cl_khr_int64_extended_atomics";
    }
    info.set(EXTENSIONS, extensions);
    if let Some(version) = gpu.ip_version()? {
        info.set(IP_VERSION, version);
    }
    let pci =
        driver.api.zeDevicePciGetPropertiesExt.filter(|_| driver.has(ZE_PCI_PROPERTIES_EXT_NAME));
    // SAFETY: the device is live.
    let pci =
        pci.map(|get| query(Structure::new(), |out| check(unsafe { get(gpu.raw(), out) }, "")));
    // A driver that cannot find the device on a bus answers with an error, or with all ones.
    if let Some(Ok(pci)) = pci
        && pci.address.bus != u32::MAX
    {
        let ze_pci_address_ext_t { domain, bus, device, function } = pci.address;
        info.set(PCI_ADDRESS, format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"));
    }
    info.set(SUPPORTED_PARTITIONS, vec![DevicePartition::BY_AFFINITY_DOMAIN]);
    info.set(PARTITION_AFFINITY_DOMAIN, DOMAINS);
    info.set(PARTITION_MAX_SUB_DEVICES, gpu.sub_devices()?.len() as u32);
    Ok(())
}

fn execution(gpu: &Gpu, info: &mut Table) -> Result<()> {
    let Gpu { properties, compute, module, .. } = gpu;
    let subslices = properties.numSlices * properties.numSubslicesPerSlice;
    let units = gpu.extended::<ze_eu_count_ext_t>(ZE_EU_COUNT_EXT_NAME)?;
    let units = units.map_or(subslices * properties.numEUsPerSubslice, |units| units.numTotalEUs);
    for (query, value) in [
        (MAX_COMPUTE_UNITS, units),
        (NUM_COMPUTE_UNITS, subslices),
        (GPU_EU_COUNT, units),
        (GPU_EU_SIMD_WIDTH, properties.physicalEUSimdWidth),
        (GPU_EU_SLICES, properties.numSlices),
        (GPU_EU_COUNT_PER_SUBSLICE, properties.numEUsPerSubslice),
        (GPU_SUBSLICES_PER_SLICE, properties.numSubslicesPerSlice),
        (GPU_HW_THREADS_PER_EU, properties.numThreadsPerEU),
        (MAX_CLOCK_FREQUENCY, properties.coreClockRate),
    ] {
        info.set(query, value);
    }
    info.set(MAX_WORK_GROUP_SIZE, compute.maxTotalGroupSize as usize);
    info.set(MAX_WORK_ITEM_SIZES, gpu.largest_group_shape().into());
    info.set(MAX_WORK_GROUPS_3D, gpu.most_groups());
    info.set(MAX_PARAMETER_SIZE, module.maxArgumentsSize as usize);
    info.set(PRINTF_BUFFER_SIZE, module.printfBufferSize as usize);
    info.set(PROFILING_TIMER_RESOLUTION, gpu.clock.nanoseconds(1).max(1) as usize);

    let sizes = compute.subGroupSizes.into_iter().take(compute.numSubGroupSizes as usize);
    let smallest = sizes.clone().min().unwrap_or(1).max(1);
    info.set(SUB_GROUP_SIZES_INTEL, sizes.collect());
    info.set(MAX_NUM_SUB_GROUPS, compute.maxTotalGroupSize / smallest);
    info.set(SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, false);
    Ok(())
}

fn arithmetic(gpu: &Gpu, info: &mut Table) {
    for (query, flags) in [
        (HALF_FP_CONFIG, gpu.module.fp16flags),
        (SINGLE_FP_CONFIG, gpu.module.fp32flags),
        (DOUBLE_FP_CONFIG, gpu.module.fp64flags),
    ] {
        let meanings = [
            (ZE_DEVICE_FP_FLAG_DENORM, Fp::DENORM),
            (ZE_DEVICE_FP_FLAG_INF_NAN, Fp::INF_NAN),
            (ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST, Fp::ROUND_TO_NEAREST),
            (ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO, Fp::ROUND_TO_ZERO),
            (ZE_DEVICE_FP_FLAG_ROUND_TO_INF, Fp::ROUND_TO_INF),
            (ZE_DEVICE_FP_FLAG_FMA, Fp::FMA),
            (ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT, Fp::CORRECTLY_ROUNDED_DIVIDE_SQRT),
            (ZE_DEVICE_FP_FLAG_SOFT_FLOAT, Fp::SOFT_FLOAT),
        ];
        info.set(query, translate(flags, meanings));
    }
    // The widths that Intel's OpenCL driver gives for the same hardware.
    for (preferred, native, width) in [
        (PREFERRED_VECTOR_WIDTH_CHAR, NATIVE_VECTOR_WIDTH_CHAR, 16),
        (PREFERRED_VECTOR_WIDTH_SHORT, NATIVE_VECTOR_WIDTH_SHORT, 8),
        (PREFERRED_VECTOR_WIDTH_INT, NATIVE_VECTOR_WIDTH_INT, 4),
        (PREFERRED_VECTOR_WIDTH_LONG, NATIVE_VECTOR_WIDTH_LONG, 1),
        (PREFERRED_VECTOR_WIDTH_HALF, NATIVE_VECTOR_WIDTH_HALF, 8),
        (PREFERRED_VECTOR_WIDTH_FLOAT, NATIVE_VECTOR_WIDTH_FLOAT, 1),
        (PREFERRED_VECTOR_WIDTH_DOUBLE, NATIVE_VECTOR_WIDTH_DOUBLE, 1),
    ] {
        info.set(preferred, width);
        info.set(native, width);
    }
    for query in [ATOMIC_MEMORY_ORDER_CAPABILITIES, ATOMIC_FENCE_ORDER_CAPABILITIES] {
        info.set(query, MemoryOrderCapabilityFlags::all());
    }
    for query in [ATOMIC_MEMORY_SCOPE_CAPABILITIES, ATOMIC_FENCE_SCOPE_CAPABILITIES] {
        info.set(query, MemoryScopeCapabilityFlags::all());
    }
}

fn memory(gpu: &Gpu, info: &mut Table) -> Result<()> {
    let Gpu { driver, properties, access, memories, .. } = gpu;
    info.set(GLOBAL_MEM_SIZE, gpu.memory_size());
    info.set(MAX_MEM_ALLOC_SIZE, properties.maxMemAllocSize);
    // Constants are ordinary global memory, passed by pointer.
    info.set(MAX_CONSTANT_BUFFER_SIZE, properties.maxMemAllocSize);
    info.set(MAX_CONSTANT_ARGS, gpu.module.maxArgumentsSize / size_of::<usize>() as u32);
    info.set(MEM_BASE_ADDR_ALIGN, ALIGNMENT as u32 * u8::BITS);
    info.set(LOCAL_MEM_TYPE, DeviceLocalMemType::LOCAL);
    info.set(LOCAL_MEM_SIZE, gpu.compute.maxSharedLocalMemory.into());
    info.set(HOST_UNIFIED_MEMORY, gpu.is_integrated());
    info.set(ERROR_CORRECTION_SUPPORT, properties.flags & ZE_DEVICE_PROPERTY_FLAG_ECC != 0);
    if let Some(memory) = memories.first() {
        info.set(MEMORY_CLOCK_RATE, memory.maxClockRate);
        info.set(MEMORY_BUS_WIDTH, memory.maxBusWidth);
    }
    if let Some(bandwidth) = bandwidth(gpu)? {
        info.set(MAX_MEMORY_BANDWIDTH, bandwidth);
    }

    let mut line =
        ze_device_cache_line_size_ext_t { cacheLineSize: CACHE_LINE, ..Structure::new() };
    let mut blank = ze_device_cache_properties_t::new();
    if driver.has(ZE_CACHELINE_SIZE_EXT_NAME) {
        blank.pNext = (&raw mut line).cast();
    }
    // SAFETY: the device is live, there is room for `count` items, and `line` outlives the call.
    let caches = list(blank, |count, out| unsafe {
        call!(driver.api => zeDeviceGetCacheProperties(gpu.raw(), count, out))
    })?;
    info.set(GLOBAL_MEM_CACHE_TYPE, DeviceMemCacheType::READ_WRITE_CACHE);
    info.set(
        GLOBAL_MEM_CACHE_SIZE,
        caches.iter().map(|cache| cache.cacheSize).max().unwrap_or(0) as u64,
    );
    info.set(GLOBAL_MEM_CACHELINE_SIZE, line.cacheLineSize as u32);

    for (query, flags) in [
        (USM_HOST_SUPPORT, access.hostAllocCapabilities),
        (USM_DEVICE_SUPPORT, access.deviceAllocCapabilities),
        (USM_SINGLE_SHARED_SUPPORT, access.sharedSingleDeviceAllocCapabilities),
        (USM_CROSS_SHARED_SUPPORT, access.sharedCrossDeviceAllocCapabilities),
        (USM_SYSTEM_SHARED_SUPPORT, access.sharedSystemAllocCapabilities),
    ] {
        let meanings = [
            (ZE_MEMORY_ACCESS_CAP_FLAG_RW, Usm::ACCESS),
            (ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC, Usm::ATOMIC_ACCESS),
            (ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT, Usm::CONCURRENT_ACCESS),
            (ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC, Usm::ATOMIC_CONCURRENT_ACCESS),
        ];
        info.set(query, translate(flags, meanings));
    }
    Ok(())
}

/// Bytes a second, over all of the device's memories.
fn bandwidth(gpu: &Gpu) -> Result<Option<u64>> {
    if !gpu.driver.has(ZE_DEVICE_MEMORY_PROPERTIES_EXT_NAME) {
        return Ok(None);
    }
    let mut extras = vec![ze_device_memory_ext_properties_t::new(); gpu.memories.len()];
    let chain = |extra: &mut ze_device_memory_ext_properties_t| {
        Structure::extended_by(std::ptr::from_mut(extra).cast())
    };
    let mut memories: Vec<ze_device_memory_properties_t> = extras.iter_mut().map(chain).collect();
    let (mut count, out) = (memories.len() as u32, memories.as_mut_ptr());
    // SAFETY: the device is live, and there is room for `count` items and their extensions.
    unsafe { call!(gpu.driver.api => zeDeviceGetMemoryProperties(gpu.raw(), &mut count, out)) }?;
    let rates = memories.iter().zip(&extras).map(|(memory, extra)| {
        let per_second = match extra.bandwidthUnit {
            ZE_BANDWIDTH_UNIT_BYTES_PER_NANOSEC => 1_000_000_000,
            ZE_BANDWIDTH_UNIT_BYTES_PER_CLOCK => u64::from(memory.maxClockRate) * 1_000_000,
            _ => 0,
        };
        u64::from(extra.readBandwidth) * per_second
    });
    Ok(Some(rates.sum()).filter(|&rate| rate != 0))
}

fn translate<T: FromIterator<T>>(flags: u32, meanings: impl IntoIterator<Item = (u32, T)>) -> T {
    meanings.into_iter().filter(|(flag, _)| flags & flag != 0).map(|(_, meaning)| meaning).collect()
}
