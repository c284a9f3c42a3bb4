//! Recorded devices: what `ur caps --record` writes.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::document::{self, Document, FORMAT};
use super::error::Error;
use super::facts::Facts;
use super::feature::FeatureSet;

/// A device's facts, kept so that it can be queried where it is not installed. It holds no verdicts:
/// those come from today's rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    /// What the backend implemented at the time, for callers that do not have the backend to ask.
    pub implemented: FeatureSet,
    /// The device queries, by C name, that had no answer.
    pub unanswered: BTreeSet<String>,
    pub facts: Facts,
}

impl Recording {
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::parse(Document { name: &path.display().to_string(), text: &document::read(path)? })
    }

    pub fn to_toml(&self) -> String {
        let body = toml::to_string_pretty(self).expect("TOML can hold every field of a recording");
        format!("# Written by `ur caps --record`.\nformat = {FORMAT}\n{body}")
    }

    pub(crate) fn parse(document: Document) -> Result<Self, Error> {
        let recording: Self = document.parse()?;
        if recording.facts.backend.is_empty() || recording.facts.name.is_empty() {
            return Err(Error::new(
                document.name,
                None,
                "`[facts]` needs a `backend` and a `name`",
            ));
        }
        Ok(recording)
    }
}
