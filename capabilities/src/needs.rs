//! Holding a workload's needs against a device.

use std::collections::BTreeSet;

use crate::{Capabilities, Feature, Need};

/// Whether a device meets a need.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NeedStatus {
    Met,
    /// With the reason.
    Unmet(String),
}

impl Need {
    /// An entry point is met unless a feature that the device lacks gates it: the core serves all
    /// others on every backend. A device query is met unless it is among the `unanswered` ones.
    pub fn status(&self, device: &Capabilities, unanswered: &BTreeSet<String>) -> NeedStatus {
        let features = match self {
            Self::Feature(feature) => vec![*feature],
            Self::EntryPoint(name) => Feature::gating(name).collect(),
            Self::Info(name) if unanswered.contains(name) => {
                return NeedStatus::Unmet("the device does not answer this query".to_owned());
            }
            Self::Info(name) if name.starts_with("UR_PROFILING_INFO_") => vec![Feature::Profiling],
            Self::Info(_) => Vec::new(),
        };
        match features.into_iter().find(|&feature| !device.has(feature)) {
            Some(lacking) => NeedStatus::Unmet(device.why(lacking).to_string()),
            None => NeedStatus::Met,
        }
    }
}
