//! Decides which optional features a device has, from data, and says why.
//!
//! A backend reports [`Facts`] about a device and the [`FeatureSet`] that it implements. [`resolve`]
//! holds them against the backend's [`RuleFile`] and the user's rules, once. The resulting
//! [`Capabilities`] answer the info queries, gate the entry points and explain themselves.
//!
//! A feature is supported when
//! 1. the backend implements it, and the features that it builds on are supported;
//! 2. one of the backend's `allow` rules matches;
//! 3. none of the backend's `deny` rules matches, unless a user's `allow` rule lifts it;
//! 4. none of the user's `deny` rules matches.
//!
//! ```
//! use ur_capabilities::{Facts, Feature, FeatureSet, RuleFile, resolve};
//!
//! const RULES: RuleFile = RuleFile::new("acme.toml", r#"
//!     format = 1
//!
//!     [[rule]]
//!     allow = "fp64"
//!     when.device_version = ">=2.0"
//!     reason = "double precision came with the second generation"
//! "#);
//!
//! let facts = Facts { device_version: "Acme 1.4".into(), ..Facts::default() };
//! let capabilities = resolve(&RULES, FeatureSet::of(&[Feature::Fp64]), &facts)?;
//! assert!(!capabilities.has(Feature::Fp64));
//! assert!(capabilities.why(Feature::Fp64).to_string().contains("acme.toml:4"));
//! # Ok::<(), ur_capabilities::Error>(())
//! ```

mod answer;
mod embedded;
mod needs;
mod resolve;
pub mod rules;
mod schema;
#[path = "generated/unimplemented.rs"]
mod unimplemented;
mod why;

pub use answer::{Answer, Flags};
pub use needs::is_implemented;
pub use resolve::{Capabilities, USER_RULES_VARIABLE, UserRules, resolve, resolve_with};
pub use rules::RuleFile;
pub use schema::error::{Error, unknown_name};
pub use schema::facts::Facts;
pub use schema::feature::{Feature, FeatureSet, Report};
pub use schema::recording::Recording;
pub use schema::version::parse_version;
pub use schema::workload::{Need, Workload};
pub use why::Why;
