//! The driver and its devices.

use level_zero_sys::*;
use ur_simulator::{memory, require};

use crate::{SETTINGS, answer, check, enumerate, extension, is_modern, name_field, slice};

pub const LARGEST_GROUP: u32 = 1024;
pub const LOCAL_MEMORY: u32 = 64 << 10;
pub const LARGEST_BLOCK: usize = 1 << 30;
pub const COPY_GROUP: u32 = 0;
/// The longest fill pattern of each queue group.
pub const LONGEST_PATTERN: [usize; 2] = [4, 128];
pub const EVENT_CLOCK_BITS: u32 = 32;
const CLOCK_BITS: u32 = 36;
const FREQUENCY: u64 = 19_200_000;
const DRIVER: ze_driver_handle_t = 1 as _;

/// The counter at a time of the simulator. It first wraps after a quarter of a second.
pub fn ticks(nanoseconds: u64, bits: u32) -> u64 {
    let elapsed = (u128::from(nanoseconds) * u128::from(FREQUENCY) / 1_000_000_000) as u64;
    elapsed.wrapping_sub(FREQUENCY / 4) % (1 << bits)
}

/// A device, whose tile is zero, or one of its two sub-devices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Device {
    pub root: usize,
    tile: usize,
}

impl Device {
    pub fn get(handle: ze_device_handle_t) -> Self {
        let (root, tile) = ((handle as usize >> 8).wrapping_sub(1), (handle as usize & 255) ^ 8);
        require!(root < SETTINGS.devices && tile <= 2, "{handle:p} is no device");
        Self { root, tile }
    }

    pub fn handle(self) -> ze_device_handle_t {
        ((self.root + 1) << 8 | 8 | self.tile) as _
    }

    pub fn reaches(self, other: Self) -> bool {
        self.root == other.root || SETTINGS.peers
    }

    /// Whether `other` is this device or one of its sub-devices.
    pub fn contains(self, other: Self) -> bool {
        self == other || self.tile == 0 && self.root == other.root
    }
}

/// Like [`enumerate`], for items that the caller has given their `stype`.
unsafe fn answer_each<T: Structure>(items: &[T], count: &mut u32, out: *mut T) -> ze_result_t {
    let room = if out.is_null() { 0 } else { *count as usize };
    for (index, item) in items.iter().take(room).enumerate() {
        // SAFETY: the caller has room for `count` items.
        answer(unsafe { &mut *out.add(index) }, *item);
    }
    *count = if room == 0 { items.len() } else { room.min(items.len()) } as u32;
    ZE_RESULT_SUCCESS
}

/// Fills in a structure's extension, if it has an `E`.
pub fn extend<E: Structure>(base: &impl Structure, value: E) {
    if let Some(out) = extension::<E>(base) {
        require!(is_modern(), "a {} was passed to an old driver", std::any::type_name::<E>());
        // SAFETY: the caller's extension is writable.
        answer(unsafe { &mut *out }, value);
    }
}

pub extern "C" fn zeInit(_flags: ze_init_flags_t) -> ze_result_t {
    enter!(zeInit);
    ensure!(SETTINGS.devices != 0, ZE_RESULT_ERROR_UNINITIALIZED);
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn zeInitDrivers(
    count: &mut u32,
    out: *mut ze_driver_handle_t,
    wanted: &ze_init_driver_type_desc_t,
) -> ze_result_t {
    enter!(zeInitDrivers);
    check(wanted);
    ensure!(SETTINGS.devices != 0, ZE_RESULT_ERROR_UNINITIALIZED);
    let has_gpus = wanted.flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU != 0;
    // SAFETY: the caller has room for `count` items.
    unsafe { enumerate(&[DRIVER][..has_gpus.into()], count, out) }
}

pub unsafe extern "C" fn zeDriverGet(count: &mut u32, out: *mut ze_driver_handle_t) -> ze_result_t {
    enter!(zeDriverGet);
    // SAFETY: the caller has room for `count` items.
    unsafe { enumerate(&[DRIVER], count, out) }
}

pub extern "C" fn zeDriverGetApiVersion(_: ze_driver_handle_t, out: &mut u32) -> ze_result_t {
    enter!(zeDriverGetApiVersion);
    *out = SETTINGS.version;
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeDriverGetProperties(
    _: ze_driver_handle_t,
    out: &mut ze_driver_properties_t,
) -> ze_result_t {
    enter!(zeDriverGetProperties);
    answer(out, ze_driver_properties_t { driverVersion: 0x0102_0304, ..Structure::new() })
}

pub unsafe extern "C" fn zeDriverGetExtensionProperties(
    _: ze_driver_handle_t,
    count: &mut u32,
    out: *mut ze_driver_extension_properties_t,
) -> ze_result_t {
    enter!(zeDriverGetExtensionProperties);
    let old = [ZE_MODULE_PROGRAM_EXP_NAME, ZE_GLOBAL_OFFSET_EXP_NAME];
    let new = [
        ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME,
        ZE_PCI_PROPERTIES_EXT_NAME,
        ZE_DEVICE_IP_VERSION_EXT_NAME,
        ZE_EU_COUNT_EXT_NAME,
        ZE_DEVICE_MEMORY_PROPERTIES_EXT_NAME,
        ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME,
        ZE_CACHELINE_SIZE_EXT_NAME,
        ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME,
    ];
    let names = old.iter().chain(new.iter().filter(|_| is_modern()));
    let names = names.map(|name| name_field(name.to_bytes()));
    let version = ZE_API_VERSION_1_0;
    let items: Vec<_> =
        names.map(|name| ze_driver_extension_properties_t { name, version }).collect();
    // SAFETY: the caller has room for `count` items.
    unsafe { enumerate(&items, count, out) }
}

pub unsafe extern "C" fn zeDeviceGet(
    _: ze_driver_handle_t,
    count: &mut u32,
    out: *mut ze_device_handle_t,
) -> ze_result_t {
    enter!(zeDeviceGet);
    let items: Vec<_> =
        (0..SETTINGS.devices).map(|root| Device { root, tile: 0 }.handle()).collect();
    // SAFETY: the caller has room for `count` items.
    unsafe { enumerate(&items, count, out) }
}

pub unsafe extern "C" fn zeDeviceGetSubDevices(
    device: ze_device_handle_t,
    count: &mut u32,
    out: *mut ze_device_handle_t,
) -> ze_result_t {
    enter!(zeDeviceGetSubDevices);
    let Device { root, tile } = Device::get(device);
    let tiles = [1, 2].map(|tile| Device { root, tile }.handle());
    // SAFETY: the caller has room for `count` items.
    unsafe { enumerate(if tile == 0 { &tiles } else { &[] }, count, out) }
}

pub extern "C" fn zeDeviceGetProperties(
    device: ze_device_handle_t,
    out: &mut ze_device_properties_t,
) -> ze_result_t {
    enter!(zeDeviceGetProperties);
    let Device { root, tile } = Device::get(device);
    // The first form, which loaders use, gives the clock's period and not its frequency.
    let stype = std::mem::replace(&mut out.stype, ze_device_properties_t::TYPE);
    let is_first_form = stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES;
    require!(is_first_form || stype == out.stype, "device properties have the stype {stype:#x}");
    let slices = if tile == 0 { 2 } else { 1 };
    let free = memory::available(Device { root, tile }.handle() as usize) as u64;
    extend(
        out,
        ze_device_ip_version_ext_t { ipVersion: 12 << 22 | 60 << 14 | 7, ..Structure::new() },
    );
    extend(out, ze_eu_count_ext_t { numTotalEUs: 30 * slices, ..Structure::new() });
    extend(
        out,
        ze_device_usablemem_size_ext_properties_t { currUsableMemSize: free, ..Structure::new() },
    );
    answer(
        out,
        ze_device_properties_t {
            stype,
            type_: ZE_DEVICE_TYPE_GPU,
            flags: if tile == 0 { 0 } else { ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE },
            subdeviceId: tile.saturating_sub(1) as u32,
            coreClockRate: 1000,
            maxMemAllocSize: LARGEST_BLOCK as u64,
            numThreadsPerEU: 8,
            physicalEUSimdWidth: 8,
            numEUsPerSubslice: 8,
            numSubslicesPerSlice: 4,
            numSlices: slices,
            timerResolution: if is_first_form { 1_000_000_000 / FREQUENCY } else { FREQUENCY },
            timestampValidBits: CLOCK_BITS,
            kernelTimestampValidBits: EVENT_CLOCK_BITS,
            uuid: ze_device_uuid_t { id: (device as u128).to_be_bytes() },
            name: name_field(format!("Level Zero test device {root}").as_bytes()),
            ..Structure::new()
        },
    )
}

pub extern "C" fn zeDeviceGetComputeProperties(
    _: ze_device_handle_t,
    out: &mut ze_device_compute_properties_t,
) -> ze_result_t {
    enter!(zeDeviceGetComputeProperties);
    answer(
        out,
        ze_device_compute_properties_t {
            maxTotalGroupSize: LARGEST_GROUP,
            maxGroupSizeX: LARGEST_GROUP,
            maxGroupSizeY: LARGEST_GROUP,
            maxGroupSizeZ: LARGEST_GROUP,
            maxGroupCountX: u32::MAX,
            maxGroupCountY: u32::MAX,
            maxGroupCountZ: u32::MAX,
            maxSharedLocalMemory: LOCAL_MEMORY,
            numSubGroupSizes: 2,
            subGroupSizes: [16, 32, 0, 0, 0, 0, 0, 0],
            ..Structure::new()
        },
    )
}

pub extern "C" fn zeDeviceGetModuleProperties(
    _: ze_device_handle_t,
    out: &mut ze_device_module_properties_t,
) -> ze_result_t {
    enter!(zeDeviceGetModuleProperties);
    let exact = ZE_DEVICE_FP_FLAG_DENORM
        | ZE_DEVICE_FP_FLAG_INF_NAN
        | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST
        | ZE_DEVICE_FP_FLAG_FMA;
    answer(
        out,
        ze_device_module_properties_t {
            spirvVersionSupported: 0x1_0004,
            flags: ZE_DEVICE_MODULE_FLAG_FP64 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS,
            fp32flags: exact,
            fp64flags: exact,
            maxArgumentsSize: 2048,
            ..Structure::new()
        },
    )
}

pub unsafe extern "C" fn zeDeviceGetCommandQueueGroupProperties(
    _: ze_device_handle_t,
    count: &mut u32,
    out: *mut ze_command_queue_group_properties_t,
) -> ze_result_t {
    enter!(zeDeviceGetCommandQueueGroupProperties);
    let compute = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE
        | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS;
    let groups = [0, 1].map(|ordinal| ze_command_queue_group_properties_t {
        flags: ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY
            | if ordinal == COPY_GROUP { 0 } else { compute },
        maxMemoryFillPatternSize: LONGEST_PATTERN[ordinal as usize],
        numQueues: 1,
        ..Structure::new()
    });
    // SAFETY: the caller has room for `count` items.
    unsafe { answer_each(&groups, count, out) }
}

pub unsafe extern "C" fn zeDeviceGetMemoryProperties(
    _: ze_device_handle_t,
    count: &mut u32,
    out: *mut ze_device_memory_properties_t,
) -> ze_result_t {
    enter!(zeDeviceGetMemoryProperties);
    let rates = ze_device_memory_ext_properties_t {
        readBandwidth: 8,
        writeBandwidth: 8,
        bandwidthUnit: ZE_BANDWIDTH_UNIT_BYTES_PER_CLOCK,
        ..Structure::new()
    };
    let memory = ze_device_memory_properties_t {
        maxClockRate: 2000,
        maxBusWidth: 64,
        totalSize: memory::CAPACITY as u64,
        ..Structure::new()
    };
    // SAFETY: the caller has room for `count` items.
    unsafe {
        slice(out, *count as usize).iter().for_each(|memory| extend(memory, rates));
        answer_each(&[memory], count, out)
    }
}

pub extern "C" fn zeDeviceGetMemoryAccessProperties(
    _: ze_device_handle_t,
    out: &mut ze_device_memory_access_properties_t,
) -> ze_result_t {
    enter!(zeDeviceGetMemoryAccessProperties);
    let access = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    answer(
        out,
        ze_device_memory_access_properties_t {
            hostAllocCapabilities: access | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT,
            deviceAllocCapabilities: access,
            sharedSingleDeviceAllocCapabilities: access | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT,
            sharedCrossDeviceAllocCapabilities: if SETTINGS.peers { access } else { 0 },
            ..Structure::new()
        },
    )
}

pub unsafe extern "C" fn zeDeviceGetCacheProperties(
    _: ze_device_handle_t,
    count: &mut u32,
    out: *mut ze_device_cache_properties_t,
) -> ze_result_t {
    enter!(zeDeviceGetCacheProperties);
    let line = ze_device_cache_line_size_ext_t { cacheLineSize: 128, ..Structure::new() };
    let cache = ze_device_cache_properties_t { cacheSize: 1 << 20, ..Structure::new() };
    // SAFETY: the caller has room for `count` items.
    unsafe {
        slice(out, *count as usize).iter().for_each(|cache| extend(cache, line));
        answer_each(&[cache], count, out)
    }
}

pub extern "C" fn zeDeviceCanAccessPeer(
    device: ze_device_handle_t,
    peer: ze_device_handle_t,
    out: &mut ze_bool_t,
) -> ze_result_t {
    enter!(zeDeviceCanAccessPeer);
    *out = Device::get(device).reaches(Device::get(peer)).into();
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeDeviceGetGlobalTimestamps(
    _: ze_device_handle_t,
    host: &mut u64,
    device: &mut u64,
) -> ze_result_t {
    enter!(zeDeviceGetGlobalTimestamps);
    let now = ur_simulator::now();
    (*host, *device) = (now + 1, ticks(now, CLOCK_BITS));
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeDevicePciGetPropertiesExt(
    device: ze_device_handle_t,
    out: &mut ze_pci_ext_properties_t,
) -> ze_result_t {
    enter!(zeDevicePciGetPropertiesExt);
    require!(is_modern(), "an old driver was asked for PCI properties");
    let bus = 0x1A + Device::get(device).root as u32;
    let address = ze_pci_address_ext_t { domain: 0, bus, device: 0, function: 0 };
    answer(out, ze_pci_ext_properties_t { address, ..Structure::new() })
}
