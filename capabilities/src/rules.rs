//! The rule files of the backends in this project.

use crate::Error;
use crate::schema::document::Document;
use crate::schema::rule::Rules;

pub use crate::schema::rule::BACKENDS;

/// A backend's rules, as text. An outside backend makes its own with `include_str!`.
#[derive(Clone, Copy, Debug)]
pub struct RuleFile(Document<'static>);

impl RuleFile {
    /// `name` stands for the file in messages.
    pub const fn new(name: &'static str, text: &'static str) -> Self {
        Self(Document { name, text })
    }

    /// Finds any fault in the file without a device, for an outside backend's tests or `build.rs`.
    pub fn check(&self) -> Result<(), Error> {
        self.parse().map(drop)
    }

    pub(crate) fn parse(&self) -> Result<Rules, Error> {
        Rules::of_backend(self.0)
    }
}

macro_rules! embed {
    ($backend:literal) => {
        RuleFile::new(
            concat!("capabilities/rules/", $backend, ".toml"),
            include_str!(concat!("../rules/", $backend, ".toml")),
        )
    };
}

pub const CUDA: RuleFile = embed!("cuda");
pub const HIP: RuleFile = embed!("hip");
pub const LEVEL_ZERO: RuleFile = embed!("level_zero");
pub const NATIVE_CPU: RuleFile = embed!("native_cpu");
pub const OFFLOAD: RuleFile = embed!("offload");
pub const OPENCL: RuleFile = embed!("opencl");

/// The embedded rules of the backend with this `ONEAPI_DEVICE_SELECTOR` name.
pub fn for_backend(backend: &str) -> Option<RuleFile> {
    let name = format!("capabilities/rules/{backend}.toml");
    crate::embedded::RULES.iter().find(|document| document.name == name).copied().map(RuleFile)
}
