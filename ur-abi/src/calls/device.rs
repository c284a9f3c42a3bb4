use ur_core::{Device, DeviceType, Partition, Platform, Result, ensure, error};
use ur_sys::{DeviceBinary, DeviceInfo, DevicePartition, DevicePartitionProperties, NativeHandle};

use super::{Runtime, release, retain, text};
use crate::DeviceCalls;
use crate::marshal::{InfoOut, Out, OutList, string};

/// Those of `devices` that are of a type. The default device is the first.
pub(super) fn of_type(
    devices: impl Iterator<Item = Device>,
    wanted: DeviceType,
) -> impl Iterator<Item = Device> {
    let most = if wanted == DeviceType::DEFAULT { 1 } else { usize::MAX };
    devices.filter(move |device| device.is_of_type(wanted)).take(most)
}

/// # Safety
/// `properties` points to as many entries as it says.
unsafe fn partition(properties: &DevicePartitionProperties) -> Result<Partition> {
    // SAFETY: the caller vouches for the list, and the entry point has refused a null one.
    let list = unsafe { std::slice::from_raw_parts(properties.properties, properties.prop_count) };
    let first = list
        .first()
        .ok_or_else(|| error!(ERROR_INVALID_VALUE, "the partition has no properties"))?;
    ensure!(
        list.iter().all(|entry| entry.r#type == first.r#type),
        ERROR_INVALID_VALUE,
        "the partition mixes types"
    );
    // SAFETY: every member of the union is a 32-bit integer.
    unsafe {
        match first.r#type {
            DevicePartition::EQUALLY => Ok(Partition::Equally(first.value.equally)),
            DevicePartition::BY_COUNTS => {
                Ok(Partition::ByCounts(list.iter().map(|entry| entry.value.count).collect()))
            }
            DevicePartition::BY_AFFINITY_DOMAIN => {
                Ok(Partition::ByAffinityDomain(first.value.affinity_domain))
            }
            other => Err(error!(ERROR_INVALID_VALUE, "devices cannot be split by {other:?}")),
        }
    }
}

impl DeviceCalls for Runtime {
    fn device_get(platform: &Platform, wanted: DeviceType, out: OutList<'_, Device>) -> Result<()> {
        out.write(of_type(platform.devices()?.iter().cloned(), wanted));
        Ok(())
    }

    fn device_get_info(device: &Device, query: DeviceInfo, out: InfoOut<'_>) -> Result<()> {
        out.bytes(&device.info_bytes(query)?)
    }

    // Only sub-devices are counted: callers may release the others any number of times.

    fn device_retain(device: &Device) -> Result<()> {
        if device.parent().is_some() { retain(device) } else { Ok(()) }
    }

    fn device_release(device: Device) -> Result<()> {
        if device.parent().is_some() {
            return release(device);
        }
        std::mem::forget(device);
        Ok(())
    }

    unsafe fn device_partition(
        device: &Device,
        properties: &DevicePartitionProperties,
        out: OutList<'_, Device>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the properties.
        device.partition(&unsafe { partition(properties) }?).map(|parts| out.write(parts))
    }

    unsafe fn device_select_binary(
        device: &Device,
        binaries: &[DeviceBinary],
        out: Out<'_, u32>,
    ) -> Result<()> {
        let target = |binary: &DeviceBinary| {
            // SAFETY: each target is null or a string of the caller's.
            text(unsafe { string(binary.device_target_spec) }.unwrap_or_default())
        };
        let targets = binaries.iter().map(target).collect::<Result<Vec<_>>>()?;
        device.select_binary(&targets).map(|index| out.write(index as u32))
    }

    fn device_get_native_handle(device: &Device, out: Out<'_, NativeHandle>) -> Result<()> {
        device.native_handle().map(|handle| out.write(handle))
    }

    fn device_get_global_timestamps(
        device: &Device,
        device_time: Option<Out<'_, u64>>,
        host_time: Option<Out<'_, u64>>,
    ) -> Result<()> {
        let now = device.timestamps()?;
        device_time.into_iter().for_each(|out| out.write(now.device));
        host_time.into_iter().for_each(|out| out.write(now.host));
        Ok(())
    }
}
