//! The queries that only NVIDIA's management library answers. It is loaded when one is first asked.

use std::sync::LazyLock;

use nvml_wrapper::Nvml;
use nvml_wrapper::bitmasks::device::ThrottleReasons as Reason;
use nvml_wrapper::error::NvmlError;
use ur_core::backend::InfoTable;
use ur_core::sys::{DeviceInfo, DeviceThrottleReasonsFlags as Throttle, device_info};
use ur_core::{Result, error};

pub const QUERIES: [DeviceInfo; 4] = [
    DeviceInfo::CURRENT_CLOCK_THROTTLE_REASONS,
    DeviceInfo::FAN_SPEED,
    DeviceInfo::MIN_POWER_LIMIT,
    DeviceInfo::MAX_POWER_LIMIT,
];

static NVML: LazyLock<Result<Nvml, NvmlError>> =
    LazyLock::new(|| Nvml::builder().lib_path("libnvidia-ml.so.1".as_ref()).init());

fn throttle_flags(reasons: Reason) -> Throttle {
    let meanings = [
        (Reason::SW_POWER_CAP, Throttle::POWER_CAP),
        (Reason::SW_THERMAL_SLOWDOWN | Reason::HW_THERMAL_SLOWDOWN, Throttle::THERMAL_LIMIT),
        (Reason::HW_POWER_BRAKE_SLOWDOWN, Throttle::PSU_ALERT),
        (Reason::APPLICATIONS_CLOCKS_SETTING, Throttle::SW_RANGE),
        (Reason::SYNC_BOOST | Reason::DISPLAY_CLOCK_SETTING, Throttle::OTHER),
    ];
    meanings
        .into_iter()
        .filter(|(reason, _)| reasons.intersects(*reason))
        .map(|(_, flag)| flag)
        .collect()
}

pub fn describe(
    pci_address: &str,
    query: DeviceInfo,
    info: &mut InfoTable<DeviceInfo>,
) -> Result<()> {
    let unanswered =
        |cause: &NvmlError| error!(ERROR_UNSUPPORTED_ENUMERATION, "NVML has no {query:?}: {cause}");
    let answer =
        NVML.as_ref().map_err(unanswered)?.device_by_pci_bus_id(pci_address).and_then(|device| {
            match query {
                DeviceInfo::FAN_SPEED => {
                    info.set(device_info::FAN_SPEED, device.fan_speed(0)? as i32)
                }
                DeviceInfo::CURRENT_CLOCK_THROTTLE_REASONS => {
                    let flags = throttle_flags(device.current_throttle_reasons()?);
                    info.set(device_info::CURRENT_CLOCK_THROTTLE_REASONS, flags);
                }
                _ => {
                    let milliwatts = device.power_management_limit_constraints()?;
                    info.set(device_info::MIN_POWER_LIMIT, milliwatts.min_limit as i32);
                    info.set(device_info::MAX_POWER_LIMIT, milliwatts.max_limit as i32);
                }
            }
            Ok(())
        });
    answer.map_err(|cause| unanswered(&cause))
}
