//! A device that `ur caps` is asked about, live or recorded.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result};
use ur_runtime::Device;
use ur_runtime::capabilities::{Capabilities, Recording, UserRules, rules};
use ur_runtime::sys::DeviceInfo;

use crate::devices;

pub struct Subject {
    pub label: String,
    pub capabilities: Capabilities,
    source: Source,
}

enum Source {
    Live(Device),
    Recorded { unanswered: BTreeSet<String> },
}

impl Subject {
    pub fn live(backends: impl Fn(&str) -> bool) -> Result<Vec<Self>> {
        let subject = |device: Device| Self {
            label: devices::label(&device),
            capabilities: device.capabilities().clone(),
            source: Source::Live(device),
        };
        Ok(devices::visible(backends)?.into_iter().map(subject).collect())
    }

    /// The devices in `files`, or the database's if there are none.
    pub fn recorded(files: &[PathBuf]) -> Result<Vec<Self>> {
        let recordings = match files {
            [] => Recording::all(),
            _ => files.iter().map(|file| Recording::load(file)).collect::<Result<_, _>>()?,
        };
        let mut counts = HashMap::new();
        let subject = |recording: Recording| {
            let backend = &recording.facts.backend;
            let index = counts.entry(backend.clone()).and_modify(|count| *count += 1).or_insert(0);
            Ok(Self {
                label: format!("{backend}:r{index}"),
                capabilities: resolve(&recording)?,
                source: Source::Recorded { unanswered: recording.unanswered },
            })
        };
        recordings.into_iter().map(subject).collect()
    }

    pub fn backend(&self) -> &str {
        &self.capabilities.facts().backend
    }

    pub fn name(&self) -> &str {
        &self.capabilities.facts().name
    }

    /// Tells it from the same processor under another driver.
    pub fn legend(&self) -> Vec<String> {
        let facts = self.capabilities.facts();
        [&self.label, &facts.name, &facts.vendor, &facts.driver_version].map(String::clone).into()
    }

    /// Whether `text` is its label, or a part of its name, vendor or platform version, in any case.
    pub fn matches(&self, text: &str) -> bool {
        let text = text.trim().to_lowercase();
        let facts = self.capabilities.facts();
        let names = [&facts.name, &facts.vendor, &facts.platform_version];
        self.label == text || names.iter().any(|name| name.to_lowercase().contains(&text))
    }

    /// The C names of the device queries that have no answer.
    pub fn unanswered(&self) -> BTreeSet<String> {
        match &self.source {
            Source::Live(device) => {
                let queries =
                    DeviceInfo::VALUES.iter().filter(|&&id| device.info_bytes(id).is_err());
                queries.filter_map(|query| query.name()).map(String::from).collect()
            }
            Source::Recorded { unanswered } => unanswered.clone(),
        }
    }

    pub fn recording(&self) -> Recording {
        Recording {
            implemented: self.capabilities.implemented(),
            unanswered: self.unanswered(),
            facts: self.capabilities.facts().clone(),
        }
    }
}

/// A backend that is linked in says what it implements today; otherwise the recording says.
fn resolve(recording: &Recording) -> Result<Capabilities> {
    let facts = &recording.facts;
    let linked = ur_runtime::adapters().iter().find(|adapter| adapter.name() == facts.backend);
    let (rules, implemented) = linked
        .map(|adapter| (*adapter.registration().rules, adapter.registration().implemented))
        .or_else(|| Some((rules::for_backend(&facts.backend)?, recording.implemented)))
        .with_context(|| {
            format!("{}: this build has no rules for `{}`", facts.name, facts.backend)
        })?;
    Ok(recording.resolve(&rules, &UserRules::from_environment()?, implemented)?)
}
