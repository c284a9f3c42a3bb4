//! `ur doctor`.

use std::io::{self, Write};

use anyhow::Result;
use ur_runtime::capabilities::{USER_RULES_VARIABLE, UserRules};
use ur_runtime::diagnosis::{Cause, Diagnosis};
use ur_runtime::{Adapter, Device, Selector, adapters};

use crate::devices::{label, platform_errors};

/// Answers whether a program would find a device.
pub fn run(out: &mut impl Write) -> Result<bool> {
    let selector = match settings() {
        Ok(selector) => selector,
        Err(finding) => {
            writeln!(out, "all backends: no device")?;
            print(out, &finding)?;
            return Ok(false);
        }
    };
    let mut any_device = false;
    for adapter in adapters() {
        let visible = selector.devices_of(adapter);
        match visible.len() {
            0 => writeln!(out, "{}: no device", adapter.name())?,
            1 => writeln!(out, "{}: 1 device", adapter.name())?,
            count => writeln!(out, "{}: {count} devices", adapter.name())?,
        }
        for device in &visible {
            writeln!(out, "  {} {}", label(device), device.name())?;
        }
        findings(adapter, &visible).iter().try_for_each(|finding| print(out, finding))?;
        any_device |= !visible.is_empty();
    }
    Ok(any_device)
}

/// A fault in either variable keeps every backend from showing devices.
fn settings() -> Result<Selector, Diagnosis> {
    UserRules::from_environment().map_err(|error| {
        let advice = format!("correct the file, or unset {USER_RULES_VARIABLE}");
        Diagnosis::new(Cause::BadRules, error.to_string(), advice)
    })?;
    Selector::from_environment().map_err(|error| {
        let advice = format!("correct or unset {}", Selector::VARIABLE);
        Diagnosis::new(Cause::HiddenBySelector, error.message(), advice)
    })
}

fn findings(adapter: &Adapter, visible: &[Device]) -> Vec<Diagnosis> {
    let failed = |error: ur_runtime::Error| {
        Diagnosis::new(Cause::DriverFailed, error.to_string(), "update or reinstall the driver")
    };
    let mut findings = adapter.diagnose();
    // The backend's own account of a failure is better than its bare error.
    if findings.is_empty() {
        findings.extend(adapter.platforms().err().map(failed));
    }
    findings.extend(platform_errors(adapter).map(failed));
    let is_visible = |device| visible.iter().any(|shown| root(shown) == device);
    findings.extend(adapter.devices().filter(|&device| !is_visible(device)).map(hidden));
    if findings.is_empty() && visible.is_empty() {
        findings.push(Diagnosis::new(
            Cause::NoDevice,
            "the driver works, and lists no device",
            "check that the hardware is present and that its own driver is installed",
        ));
    }
    findings
}

fn root(device: &Device) -> &Device {
    device.parent().map_or(device, root)
}

fn hidden(device: &Device) -> Diagnosis {
    let (variable, label) = (Selector::VARIABLE, label(device));
    let value = std::env::var_os(variable).unwrap_or_default();
    Diagnosis::new(
        Cause::HiddenBySelector,
        format!("{variable} is {value:?}, which leaves out {label} {}", device.name()),
        format!("unset {variable}, or let it accept {label}"),
    )
}

fn print(out: &mut impl Write, finding: &Diagnosis) -> io::Result<()> {
    writeln!(out, "  {}: {}\n    fix: {}", finding.cause, finding.detail, finding.advice)
}
