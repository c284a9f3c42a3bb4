//! The device queries that follow from a driver's attributes, or hold for all such GPUs.

use ur_core::backend::InfoTable;
use ur_core::sys::device_info::*;
use ur_core::sys::{
    DeviceFpCapabilityFlags as Fp, DeviceInfo, DeviceLocalMemType, DeviceMemCacheType,
    DeviceUsmAccessCapabilityFlags as Usm, MemoryOrderCapabilityFlags, MemoryScopeCapabilityFlags,
};
use ur_core::{DeviceType, Result};

use super::Gpu;
use crate::Attribute;

pub(super) fn describe(gpu: &Gpu, info: &mut InfoTable<DeviceInfo>) -> Result<()> {
    let number = |attribute| gpu.driver.attribute(gpu.ordinal, attribute);
    let limits = &gpu.limits;

    info.set(TYPE, DeviceType::GPU);
    info.set(MAX_COMPUTE_UNITS, number(Attribute::ComputeUnits)? as u32);
    info.set(MAX_CLOCK_FREQUENCY, (number(Attribute::ClockKilohertz)? / 1000) as u32);
    info.set(IS_INTEGRATED_GPU, number(Attribute::Integrated)? != 0);
    info.set(PROFILING_TIMER_RESOLUTION, 1000);
    info.set(ASYNC_BARRIER, false);

    let block = number(Attribute::LargestBlock)? as usize;
    info.set(MAX_WORK_GROUP_SIZE, block);
    info.set(MAX_WORK_ITEM_SIZES, limits.block.into());
    info.set(MAX_WORK_GROUPS_3D, limits.grid);
    info.set(MAX_NUM_SUB_GROUPS, block.div_ceil(limits.warp.max(1)) as u32);
    info.set(SUB_GROUP_SIZES_INTEL, vec![limits.warp as u32]);
    info.set(MAX_REGISTERS_PER_WORK_GROUP, number(Attribute::RegistersPerBlock)? as u32);
    info.set(MAX_PARAMETER_SIZE, limits.parameter_bytes);
    info.set(PRINTF_BUFFER_SIZE, 1 << 20);

    let memory = number(Attribute::GlobalMemory)?;
    info.set(GLOBAL_MEM_SIZE, memory);
    info.set(MAX_MEM_ALLOC_SIZE, memory);
    info.set(GLOBAL_MEM_CACHE_TYPE, DeviceMemCacheType::READ_WRITE_CACHE);
    info.set(GLOBAL_MEM_CACHE_SIZE, number(Attribute::CacheSize)?);
    info.set(GLOBAL_MEM_CACHELINE_SIZE, 128);
    info.set(MEM_BASE_ADDR_ALIGN, ur_core::backend::ALIGNMENT as u32 * 8);
    info.set(MAX_CONSTANT_BUFFER_SIZE, number(Attribute::ConstantMemory)?);
    info.set(MAX_CONSTANT_ARGS, 9);
    info.set(LOCAL_MEM_TYPE, DeviceLocalMemType::LOCAL);
    info.set(LOCAL_MEM_SIZE, limits.shared_memory as u64);
    info.set(ERROR_CORRECTION_SUPPORT, number(Attribute::ErrorCorrection)? != 0);
    info.set(HOST_UNIFIED_MEMORY, number(Attribute::Integrated)? != 0);
    let (kilohertz, bits) =
        (number(Attribute::MemoryClockKilohertz)?, number(Attribute::MemoryBusBits)?);
    info.set(MEMORY_CLOCK_RATE, (kilohertz / 1000) as u32);
    info.set(MEMORY_BUS_WIDTH, bits as u32);
    // The bus carries data on both edges of the clock.
    info.set(MAX_MEMORY_BANDWIDTH, kilohertz * 1000 * 2 * bits / 8);

    let host_atomics = number(Attribute::HostAtomics)? != 0;
    info.set(
        USM_HOST_SUPPORT,
        if host_atomics { Usm::all() } else { Usm::all() - Usm::ATOMIC_CONCURRENT_ACCESS },
    );
    for query in [USM_DEVICE_SUPPORT, USM_SINGLE_SHARED_SUPPORT, USM_CROSS_SHARED_SUPPORT] {
        info.set(query, Usm::all());
    }
    for query in [ATOMIC_MEMORY_ORDER_CAPABILITIES, ATOMIC_FENCE_ORDER_CAPABILITIES] {
        info.set(query, MemoryOrderCapabilityFlags::all());
    }
    for query in [ATOMIC_MEMORY_SCOPE_CAPABILITIES, ATOMIC_FENCE_SCOPE_CAPABILITIES] {
        info.set(query, MemoryScopeCapabilityFlags::all());
    }

    let ieee = Fp::all() - Fp::SOFT_FLOAT;
    info.set(SINGLE_FP_CONFIG, ieee);
    info.set(DOUBLE_FP_CONFIG, ieee - Fp::CORRECTLY_ROUNDED_DIVIDE_SQRT);
    info.set(HALF_FP_CONFIG, Fp::ROUND_TO_NEAREST | Fp::INF_NAN | Fp::DENORM | Fp::FMA);
    // Threads are scalar.
    for query in [
        PREFERRED_VECTOR_WIDTH_CHAR,
        PREFERRED_VECTOR_WIDTH_SHORT,
        PREFERRED_VECTOR_WIDTH_INT,
        PREFERRED_VECTOR_WIDTH_LONG,
        PREFERRED_VECTOR_WIDTH_HALF,
        PREFERRED_VECTOR_WIDTH_FLOAT,
        PREFERRED_VECTOR_WIDTH_DOUBLE,
        NATIVE_VECTOR_WIDTH_CHAR,
        NATIVE_VECTOR_WIDTH_SHORT,
        NATIVE_VECTOR_WIDTH_INT,
        NATIVE_VECTOR_WIDTH_LONG,
        NATIVE_VECTOR_WIDTH_HALF,
        NATIVE_VECTOR_WIDTH_FLOAT,
        NATIVE_VECTOR_WIDTH_DOUBLE,
    ] {
        info.set(query, 1);
    }
    Ok(())
}
