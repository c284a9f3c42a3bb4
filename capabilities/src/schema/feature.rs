//! What can be asked of a feature, and sets of features.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use strum::{EnumMessage, VariantArray};
use ur_sys::{ContextInfo, DeviceInfo};
use wildmatch::WildMatch;

pub use super::catalog::Feature;
use super::error::unknown_name;

/// How a feature shows in an info query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// A boolean device query is the verdict.
    Bool(DeviceInfo),
    /// These flags of a device query are set exactly when the feature is supported.
    Flags(DeviceInfo, u32),
    /// A 32-bit device query is zero without the feature.
    ZeroWithout(DeviceInfo),
    /// `UR_DEVICE_INFO_EXTENSIONS` lists this name exactly when the feature is supported.
    Extension(&'static str),
    /// A boolean context query says whether all the context's devices have the feature.
    Context(ContextInfo),
}

impl Report {
    /// The device query in which the feature shows, unless it is a context query.
    pub fn device_query(self) -> Option<DeviceInfo> {
        match self {
            Self::Bool(query) | Self::Flags(query, _) | Self::ZeroWithout(query) => Some(query),
            Self::Extension(_) => Some(DeviceInfo::EXTENSIONS),
            Self::Context(_) => None,
        }
    }
}

impl Feature {
    /// Every feature, each after those that it builds on.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The name in rule files and on the command line.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The feature called `name`, or a message that offers the nearest valid name.
    pub fn named(name: &str) -> Result<Self, String> {
        name.parse().map_err(|_| unknown_name("feature", name, Self::ALL.iter().map(|f| f.name())))
    }

    pub fn description(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }

    /// The features that show in a device query.
    pub fn for_query(query: DeviceInfo) -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(move |feature| {
            feature.reports().iter().any(|report| report.device_query() == Some(query))
        })
    }

    /// The features without which an entry point, such as `urProgramLink`, refuses.
    pub fn gating(entry_point: &str) -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(move |feature| feature.gates(entry_point))
    }

    /// Whether the entry point refuses without this feature.
    pub fn gates(self, entry_point: &str) -> bool {
        let mut patterns = self.entry_points().iter();
        patterns.any(|pattern| WildMatch::new_case_insensitive(pattern).matches(entry_point))
    }
}

impl Serialize for Feature {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Feature {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Only an error from within a visitor gets the name's own line rather than its list's.
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = Feature;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a feature's name")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Feature, E> {
                Feature::named(name).map_err(E::custom)
            }
        }

        deserializer.deserialize_str(Visitor)
    }
}

/// A set of features, a bit each.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<Feature>", into = "Vec<Feature>")]
pub struct FeatureSet(u128);

impl FeatureSet {
    pub const EMPTY: Self = Self(0);
    pub const ALL: Self = Self::of(Feature::ALL);

    pub const fn of(mut features: &[Feature]) -> Self {
        let mut set = Self::EMPTY;
        while let [first, rest @ ..] = features {
            set = set.with(*first);
            features = rest;
        }
        set
    }

    #[inline]
    pub const fn contains(self, feature: Feature) -> bool {
        self.0 & (1 << feature as u32) != 0
    }

    #[must_use]
    pub const fn with(self, feature: Feature) -> Self {
        Self(self.0 | (1 << feature as u32))
    }

    #[must_use]
    pub const fn without(self, feature: Feature) -> Self {
        Self(self.0 & !(1 << feature as u32))
    }

    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[must_use]
    pub const fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL.iter().copied().filter(move |&feature| self.contains(feature))
    }
}

impl FromIterator<Feature> for FeatureSet {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        features.into_iter().fold(Self::EMPTY, Self::with)
    }
}

impl From<Vec<Feature>> for FeatureSet {
    fn from(features: Vec<Feature>) -> Self {
        Self::of(&features)
    }
}

impl From<FeatureSet> for Vec<Feature> {
    fn from(set: FeatureSet) -> Self {
        set.iter().collect()
    }
}

impl fmt::Debug for FeatureSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
