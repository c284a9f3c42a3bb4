//! Workloads: named lists of what a program needs.

use serde::Deserialize;
use toml::Spanned;
use ur_sys::Function;

use super::document::Document;
use super::error::{Error, unknown_name};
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
        let (required, optional) = (required.check(document)?, optional.check(document)?);
        Ok(Self { name, description, required, optional })
    }
}

impl Needs {
    fn check(self, document: Document) -> Result<Vec<Need>, Error> {
        let mut needs: Vec<_> = self.features.into_iter().map(Need::Feature).collect();
        let functions = entry_point_names();
        for name in self.entry_points {
            if !functions.iter().any(|function| function.eq_ignore_ascii_case(name.get_ref())) {
                let valid = functions.iter().map(String::as_str);
                let message = unknown_name("entry point", name.get_ref(), valid);
                return Err(document.error(name.span(), message));
            }
            needs.push(Need::EntryPoint(name.into_inner()));
        }
        for name in self.info {
            if !query_names().any(|query| query == name.get_ref()) {
                let message = unknown_name("query", name.get_ref(), query_names());
                return Err(document.error(name.span(), message));
            }
            needs.push(Need::Info(name.into_inner()));
        }
        Ok(needs)
    }
}

/// The API's functions, right but for their case: `UR_FUNCTION_USM_FREE` gives `urUsmFree`.
fn entry_point_names() -> Vec<String> {
    let capitalised = |word: &str| word[..1].to_owned() + &word[1..].to_lowercase();
    let names = Function::VALUES.iter().filter_map(|function| function.name());
    names
        .map(|name| format!("ur{}", name.split('_').skip(2).map(capitalised).collect::<String>()))
        .collect()
}

fn query_names<'a>() -> impl Iterator<Item = &'a str> {
    macro_rules! names {
        ($($id:ident),*) => {
            std::iter::empty()$(.chain(ur_sys::$id::VALUES.iter().filter_map(|query| query.name())))*
        };
    }
    names!(
        AdapterInfo,
        PlatformInfo,
        DeviceInfo,
        ContextInfo,
        QueueInfo,
        EventInfo,
        ProfilingInfo,
        MemInfo,
        UsmAllocInfo,
        ProgramInfo,
        ProgramBuildInfo,
        KernelInfo,
        KernelGroupInfo,
        KernelSubGroupInfo,
        KernelExecInfo
    )
}
