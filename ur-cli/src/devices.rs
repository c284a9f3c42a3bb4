//! `ur devices`.

use std::io::{self, Write};
use std::iter::once;

use anyhow::Result;
use ur_runtime::sys::{DeviceInfo, platform_info};
use ur_runtime::{Adapter, Device, ResultCode, Selector, device_info};

use crate::table;

/// The devices that the selector leaves of the `wanted` backends; no other driver is loaded.
///
/// A backend without a driver is ordinary, but a platform that cannot list its devices is reported.
pub fn visible(wanted: impl Fn(&str) -> bool) -> Result<Vec<Device>> {
    ur_runtime::capabilities::UserRules::from_environment()?;
    let selector = Selector::from_environment()?;
    let adapters = ur_runtime::adapters().iter();
    let mut devices = Vec::new();
    for adapter in adapters.filter(|one| wanted(one.name()) && selector.admits_backend(one.name()))
    {
        for error in platform_errors(adapter) {
            writeln!(io::stderr(), "ur: {}: {error}", adapter.name())?;
        }
        devices.extend(selector.devices_of(adapter));
    }
    Ok(devices)
}

pub fn platform_errors(adapter: &Adapter) -> impl Iterator<Item = ur_runtime::Error> {
    adapter.platforms().unwrap_or_default().iter().filter_map(|platform| platform.devices().err())
}

/// The term of `ONEAPI_DEVICE_SELECTOR` that picks the device; for a sub-device, it and its siblings.
pub fn label(device: &Device) -> String {
    if let Some(parent) = device.parent() {
        return format!("{}.*", label(parent));
    }
    let adapter = device.platform().adapter();
    let index = adapter.devices().take_while(|other| *other != device).count();
    format!("{}:{index}", adapter.name())
}

/// Answers whether there is any device.
pub fn run(out: &mut impl Write, verbose: bool) -> Result<bool> {
    let devices = visible(|_| true)?;
    if devices.is_empty() {
        writeln!(io::stderr(), "ur: there is no device; `ur doctor` says why")?;
        return Ok(false);
    }
    let header = ["Device", "Type", "Name", "Platform", "Driver"].map(String::from).into();
    table::print(out, once(header).chain(devices.iter().map(summary)))?;
    if verbose {
        for device in &devices {
            writeln!(out, "\n{} {}", label(device), device.name())?;
            table::print(out, DeviceInfo::VALUES.iter().map(|&query| answer(device, query)))?;
        }
    }
    Ok(true)
}

fn summary(device: &Device) -> Vec<String> {
    let kind = device.info(device_info::TYPE).ok().and_then(|kind| kind.name()).unwrap_or("?");
    vec![
        label(device),
        kind.trim_start_matches("UR_DEVICE_TYPE_").to_lowercase(),
        device.name().to_owned(),
        device.platform().info(platform_info::NAME).unwrap_or_else(|_| "?".to_owned()),
        device.capabilities().facts().driver_version.clone(),
    ]
}

fn answer(device: &Device, query: DeviceInfo) -> Vec<String> {
    let value = match device.info_bytes(query) {
        Ok(bytes) => query.format(&bytes).unwrap_or_else(|| format!("(malformed: {bytes:?})")),
        Err(error) if error.code() == ResultCode::ERROR_UNSUPPORTED_ENUMERATION => {
            "(unsupported)".to_owned()
        }
        Err(error) => format!("(failed: {error})"),
    };
    vec![format!("{query:?}").replace("UR_DEVICE_INFO_", "  "), value]
}
