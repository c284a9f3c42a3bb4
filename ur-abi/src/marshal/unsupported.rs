//! The answer of a function that has no implementation.

use ur_core::{Device, Error, Feature, error};

/// Says which feature the call needs and, if it concerns `devices`, why one of them lacks that.
#[cold]
pub(crate) fn unsupported(function: &str, devices: &[Device]) -> Error {
    let features: Vec<_> = Feature::gating(function).collect();
    let refusal = |device: &Device| features.iter().find_map(|&one| device.require(one).err());
    if let Some(refusal) = devices.iter().find_map(refusal) {
        return refusal.context(function);
    }
    let names: Vec<_> = features.iter().map(|feature| feature.name()).collect();
    let needs = if names.is_empty() { "" } else { ", and no device has " };
    error!(
        ERROR_UNSUPPORTED_FEATURE,
        "{function} is not implemented{needs}{}",
        names.join(" with ")
    )
}
