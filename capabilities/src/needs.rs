//! Holding a workload's needs against a device.

use std::collections::BTreeSet;

use crate::{Capabilities, Feature, Need};

impl Need {
    /// Why a device does not meet the need, or `None` if it does.
    ///
    /// An entry point is met unless a feature that the device lacks gates it: the core serves the
    /// others on every backend. A device query is met unless it is among the `unanswered` ones.
    pub fn unmet_because(
        &self,
        device: &Capabilities,
        unanswered: &BTreeSet<String>,
    ) -> Option<String> {
        let features = match self {
            Self::Feature(feature) => vec![*feature],
            Self::EntryPoint(name) => Feature::gating(name).collect(),
            Self::Info(name) if unanswered.contains(name) => {
                return Some("the device does not answer this query".to_owned());
            }
            Self::Info(name) if name.starts_with("UR_PROFILING_INFO_") => vec![Feature::Profiling],
            Self::Info(_) => Vec::new(),
        };
        let lacking = features.into_iter().find(|&feature| !device.has(feature))?;
        Some(device.why(lacking).to_string())
    }
}
