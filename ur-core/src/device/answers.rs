//! Puts a device's answers together: common defaults, then the backend's, then the features'.

use ur_capabilities::Answer;
use ur_sys::device_info::*;
use ur_sys::{
    DeviceAffinityDomainFlags, DeviceExecCapabilityFlags, DeviceHandle, DeviceInfo,
    DevicePartition, DevicePartitionProperty, DevicePartitionValue, PlatformHandle, QueueFlags,
};

use super::{Device, Partition};
use crate::backend::InfoTable;
use crate::{Feature, Object, Result, info};

type Table = InfoTable<DeviceInfo>;

pub(super) fn collect(device: &Device) -> Result<Table> {
    let mut info = Table::default();
    add_defaults(&mut info);
    add_identity(&mut info, device);
    device.backend().describe(&mut info)?;
    add_synonyms(&mut info);
    add_features(&mut info, device)?;
    Ok(info)
}

fn add_defaults(info: &mut Table) {
    for query in [AVAILABLE, COMPILER_AVAILABLE, PREFERRED_INTEROP_USER_SYNC, BUILD_ON_SUBDEVICE] {
        info.set(query, true);
    }
    for query in [HOST_UNIFIED_MEMORY, ERROR_CORRECTION_SUPPORT, ASYNC_BARRIER] {
        info.set(query, false);
    }
    for query in [EXTENSIONS, BUILT_IN_KERNELS, IL_VERSION] {
        info.set(query, String::new());
    }
    for query in
        [MAX_READ_IMAGE_ARGS, MAX_WRITE_IMAGE_ARGS, MAX_READ_WRITE_IMAGE_ARGS, MAX_SAMPLERS]
    {
        info.set(query, 0);
    }
    for query in [
        IMAGE2D_MAX_WIDTH,
        IMAGE2D_MAX_HEIGHT,
        IMAGE3D_MAX_WIDTH,
        IMAGE3D_MAX_HEIGHT,
        IMAGE3D_MAX_DEPTH,
        IMAGE_MAX_BUFFER_SIZE,
        IMAGE_MAX_ARRAY_SIZE,
        MAX_IMAGE_LINEAR_WIDTH_EXP,
        MAX_IMAGE_LINEAR_HEIGHT_EXP,
        MAX_IMAGE_LINEAR_PITCH_EXP,
    ] {
        info.set(query, 0);
    }
    info.set(IMAGE_PITCH_ALIGN_EXP, 0);
    info.set(MIPMAP_MAX_ANISOTROPY_EXP, 0);
    info.set(_2D_BLOCK_ARRAY_CAPABILITIES_EXP, Default::default());
    info.set(ENDIAN_LITTLE, cfg!(target_endian = "little"));
    info.set(ADDRESS_BITS, usize::BITS);
    info.set(PROFILE, "FULL_PROFILE".into());
    info.set(MAX_WORK_ITEM_DIMENSIONS, 3);
    info.set(MAX_COMPUTE_QUEUE_INDICES, 1);
    info.set(EXECUTION_CAPABILITIES, DeviceExecCapabilityFlags::KERNEL);
    info.set(QUEUE_ON_DEVICE_PROPERTIES, QueueFlags::empty());
    info.set(COMPONENT_DEVICES, Vec::new());
    info.set(COMPOSITE_DEVICE, DeviceHandle::NULL);
    info.set(SUPPORTED_PARTITIONS, Vec::new());
    info.set(PARTITION_AFFINITY_DOMAIN, DeviceAffinityDomainFlags::empty());
    info.set(SUB_GROUP_SIZES_INTEL, Vec::new());
}

fn add_identity(info: &mut Table, device: &Device) {
    let facts = device.capabilities().facts();
    info.set(NAME, facts.name.clone());
    info.set(VENDOR, facts.vendor.clone());
    info.set(VENDOR_ID, facts.vendor_id);
    info.set(VERSION, facts.device_version.clone());
    info.set(BACKEND_RUNTIME_VERSION, facts.device_version.clone());
    info.set(DRIVER_VERSION, facts.driver_version.clone());
    info.set(PLATFORM, PlatformHandle(device.platform().as_raw()));
    info.set(
        PARENT_DEVICE,
        device.parent().map_or(DeviceHandle::NULL, |parent| DeviceHandle(parent.as_raw())),
    );
    info.set(PARTITION_TYPE, device.0.parent.iter().flat_map(|(_, how)| properties(how)).collect());
}

fn properties(how: &Partition) -> Vec<DevicePartitionProperty> {
    let property = |r#type, value| DevicePartitionProperty { r#type, value };
    match *how {
        Partition::Equally(equally) => {
            vec![property(DevicePartition::EQUALLY, DevicePartitionValue { equally })]
        }
        Partition::ByCounts(ref counts) => counts
            .iter()
            .map(|&count| property(DevicePartition::BY_COUNTS, DevicePartitionValue { count }))
            .collect(),
        Partition::ByAffinityDomain(affinity_domain) => {
            vec![property(
                DevicePartition::BY_AFFINITY_DOMAIN,
                DevicePartitionValue { affinity_domain },
            )]
        }
    }
}

/// Answers that follow from another, unless the backend gave its own.
fn add_synonyms(info: &mut Table) {
    for (query, same_as) in [
        (NUM_COMPUTE_UNITS, MAX_COMPUTE_UNITS),
        (PREFERRED_VECTOR_WIDTH_LONG_LONG, PREFERRED_VECTOR_WIDTH_LONG),
        (NATIVE_VECTOR_WIDTH_LONG_LONG, NATIVE_VECTOR_WIDTH_LONG),
    ] {
        if let Ok(value) = info.get(query).or_else(|_| info.get(same_as)) {
            info.set(query, value);
        }
    }
    if let (Err(_), Ok(groups)) = (info.get(MAX_WORK_GROUPS), info.get(MAX_WORK_GROUPS_3D)) {
        info.set(MAX_WORK_GROUPS, groups.into_iter().fold(1, usize::saturating_mul));
    }
}

fn add_features(info: &mut Table, device: &Device) -> Result<()> {
    let capabilities = device.capabilities();
    for &id in DeviceInfo::VALUES {
        match capabilities.answer(id) {
            Some(Answer::Bool(supported)) => info.set_bytes(id, vec![supported.into()]),
            Some(Answer::Flags(flags)) => {
                let own = info.bytes(id).map_or(Ok(0), |bytes| info::decode(id, bytes))?;
                info.set_bytes(id, flags.apply(own).to_ne_bytes().to_vec());
            }
            None => {}
        }
    }
    info.set(EXTENSIONS, capabilities.extensions(&info.get(EXTENSIONS)?));
    if !device.has(Feature::IlProgram) {
        info.set(IL_VERSION, String::new());
    }
    if !device.has(Feature::SubDevices) {
        info.set(SUPPORTED_PARTITIONS, Vec::new());
        info.set(PARTITION_AFFINITY_DOMAIN, DeviceAffinityDomainFlags::empty());
    }
    Ok(())
}
