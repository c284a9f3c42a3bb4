//! Holding a workload's needs against a device.

use std::collections::BTreeSet;

use crate::unimplemented::UNIMPLEMENTED;
use crate::{Capabilities, Feature, Need};

/// Whether the runtime has code for a function of the C API. The others always refuse.
pub fn is_implemented(entry_point: &str) -> bool {
    !UNIMPLEMENTED.iter().any(|name| name.eq_ignore_ascii_case(entry_point))
}

impl Need {
    /// Why a device does not meet the need, or `None` if it does.
    ///
    /// An entry point is met if the runtime implements it and the device has the features that gate
    /// it. A device query is met unless it is among the `unanswered` ones.
    pub fn unmet_because(
        &self,
        device: &Capabilities,
        unanswered: &BTreeSet<String>,
    ) -> Option<String> {
        let features = match self {
            Self::Feature(feature) => vec![*feature],
            Self::EntryPoint(name) if !is_implemented(name) => {
                return Some("the runtime does not implement this entry point".to_owned());
            }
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
