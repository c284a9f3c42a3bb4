//! Workloads: named lists of what a program needs.

use serde::Deserialize;
use toml::Spanned;

use super::document::Document;
use super::error::Error;
use super::feature::Feature;

/// One thing that a workload needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    Feature(Feature),
    /// A function of the C API.
    EntryPoint(String),
    /// An info query, by its C name.
    Info(String),
}

impl Need {
    pub fn name(&self) -> &str {
        match self {
            Self::Feature(feature) => feature.name(),
            Self::EntryPoint(name) | Self::Info(name) => name,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub name: String,
    pub description: String,
    pub required: Vec<Need>,
    pub optional: Vec<Need>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Syntax {
    name: String,
    description: String,
    required: Needs,
    #[serde(default)]
    optional: Needs,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Needs {
    features: Vec<Feature>,
    entry_points: Vec<Spanned<String>>,
    info: Vec<Spanned<String>>,
}

impl Workload {
    pub(crate) fn parse(document: Document) -> Result<Self, Error> {
        let Syntax { name, description, required, optional } = document.parse()?;
        Ok(Self { name, description, required: required.list(), optional: optional.list() })
    }
}

impl Needs {
    fn list(self) -> Vec<Need> {
        let features = self.features.into_iter().map(Need::Feature);
        let entry_points =
            self.entry_points.into_iter().map(|name| Need::EntryPoint(name.into_inner()));
        let info = self.info.into_iter().map(|name| Need::Info(name.into_inner()));
        features.chain(entry_points).chain(info).collect()
    }
}
