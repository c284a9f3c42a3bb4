//! The tests that a rule makes of a device's facts.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, de};
use toml::Spanned;
use wildmatch::WildMatch;

use super::document::{OneOrMore, squeeze};
use super::facts::Facts;
use super::feature::{Feature, FeatureSet};
use super::version::{VersionRange, parse_version};

/// A rule's `when` or `unless` table. It holds when each of its keys does.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    pub backend: Option<Spanned<OneOrMore<String>>>,
    name: Option<OneOrMore<Pattern>>,
    vendor: Option<OneOrMore<Pattern>>,
    vendor_id: Option<u32>,
    architecture: Option<OneOrMore<Pattern>>,
    /// Matches the text of the platform's version, which is where a driver names itself.
    platform: Option<OneOrMore<Pattern>>,
    device_version: Option<VersionRange>,
    platform_version: Option<VersionRange>,
    driver_version: Option<VersionRange>,
    device_extensions: Option<OneOrMore<Extension>>,
    platform_extensions: Option<OneOrMore<Extension>>,
    pub attributes: BTreeMap<Spanned<String>, Bounds>,
    pub features: Option<Spanned<OneOrMore<Feature>>>,
}

/// Ordered so that the least of several is their conjunction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    No,
    /// The fact is missing or unreadable. That never allows a feature, and never lifts a denial.
    Unknown,
    Yes,
}

impl From<Option<bool>> for Truth {
    fn from(holds: Option<bool>) -> Self {
        holds.map_or(Self::Unknown, |holds| if holds { Self::Yes } else { Self::No })
    }
}

impl std::ops::Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Unknown => Self::Unknown,
            Self::Yes => Self::No,
        }
    }
}

/// One condition beside the fact that it tests. Prints as what was seen.
pub enum Check<'a> {
    Backend(&'a str, &'a [String]),
    Text(&'static str, &'a str, &'a [Pattern]),
    VendorId(u32, u32),
    Version(&'static str, &'a str, &'a VersionRange),
    Extension(&'static str, &'a BTreeSet<String>, &'a str),
    Attribute(&'a str, Option<i64>, Bounds),
    Feature(Feature, bool),
}

impl Conditions {
    /// `supported` holds the verdicts on the features that come before the rule's own.
    pub fn checks<'a>(&'a self, facts: &'a Facts, supported: FeatureSet) -> Vec<Check<'a>> {
        let mut checks = Vec::new();
        if let Some(backends) = &self.backend {
            checks.push(Check::Backend(&facts.backend, &backends.get_ref().0));
        }
        for (key, fact, patterns) in [
            ("name", &facts.name, &self.name),
            ("vendor", &facts.vendor, &self.vendor),
            ("architecture", &facts.architecture, &self.architecture),
            ("platform", &facts.platform_version, &self.platform),
        ] {
            checks.extend(patterns.iter().map(|patterns| Check::Text(key, fact, &patterns.0)));
        }
        checks.extend(self.vendor_id.map(|wanted| Check::VendorId(facts.vendor_id, wanted)));
        for (key, fact, range) in [
            ("platform_version", &facts.platform_version, &self.platform_version),
            ("device_version", &facts.device_version, &self.device_version),
            ("driver_version", &facts.driver_version, &self.driver_version),
        ] {
            checks.extend(range.iter().map(|range| Check::Version(key, fact, range)));
        }
        for (owner, listed, wanted) in [
            ("platform", &facts.platform_extensions, &self.platform_extensions),
            ("device", &facts.device_extensions, &self.device_extensions),
        ] {
            let wanted = wanted.iter().flat_map(|names| &names.0);
            checks.extend(wanted.map(|name| Check::Extension(owner, listed, &name.0)));
        }
        checks.extend(self.attributes.iter().map(|(name, &bounds)| {
            let name = name.get_ref();
            Check::Attribute(name, facts.attributes.get(name).copied(), bounds)
        }));
        let features = self.features.iter().flat_map(|features| &features.get_ref().0);
        checks
            .extend(features.map(|&feature| Check::Feature(feature, supported.contains(feature))));
        checks
    }

    pub fn truth(&self, facts: &Facts, supported: FeatureSet) -> Truth {
        self.checks(facts, supported).iter().map(Check::truth).min().unwrap_or(Truth::Yes)
    }
}

impl Check<'_> {
    pub fn truth(&self) -> Truth {
        Truth::from(match *self {
            Self::Backend(fact, names) => Some(names.iter().any(|name| name == fact)),
            Self::Text(_, fact, any) => Some(any.iter().any(|one| one.0.matches(&squeeze(fact)))),
            Self::VendorId(fact, wanted) => Some(fact == wanted),
            Self::Version(_, fact, range) => parse_version(fact).map(|v| range.0.matches(&v)),
            Self::Extension(_, listed, name) => Some(listed.contains(name)),
            Self::Attribute(_, fact, bounds) => fact.map(|value| bounds.admit(value)),
            Self::Feature(_, supported) => Some(supported),
        })
    }
}

impl fmt::Display for Check<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let holds = self.truth() == Truth::Yes;
        let is = if holds { "is" } else { "is not" };
        match *self {
            Self::Backend(fact, _) => write!(f, "the backend is {fact}"),
            Self::Text(key, fact, patterns) => {
                let patterns: Vec<_> = patterns.iter().map(|one| one.0.pattern()).collect();
                write!(f, "{key} {fact:?} {is} like {}", patterns.join(" or "))
            }
            Self::VendorId(fact, _) if holds => write!(f, "vendor_id is {fact:#x}"),
            Self::VendorId(fact, wanted) => write!(f, "vendor_id is {fact:#x}, not {wanted:#x}"),
            Self::Version(key, fact, range) => match parse_version(fact) {
                Some(_) => write!(f, "{key} {fact:?} {is} {}", range.0),
                None => write!(f, "{key} {fact:?} holds no version to compare with {}", range.0),
            },
            Self::Extension(owner, _, name) => {
                write!(f, "the {owner} {} {name}", if holds { "has" } else { "lacks" })
            }
            Self::Attribute(name, None, _) => write!(f, "{name} was not reported"),
            Self::Attribute(name, Some(value), _) if holds => write!(f, "{name} is {value}"),
            Self::Attribute(name, Some(value), bounds) => {
                write!(f, "{name} is {value}, not {bounds}")
            }
            Self::Feature(feature, _) => write!(f, "{feature} {is} supported"),
        }
    }
}

/// Matches a whole string, in any case, with `*` and `?` as wildcards.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(WildMatch);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(format!("`{text}` is not valid UTF-8; save the file as UTF-8"));
        }
        match squeeze(&text) {
            text if text.is_empty() => Err("the pattern is empty; `*` matches anything".to_owned()),
            text => Ok(Self(WildMatch::new_case_insensitive(&text))),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Extension(String);

impl TryFrom<String> for Extension {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim();
        if name.is_empty() || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_') {
            return Err(format!(
                "`{text}` is not one extension's whole name; list several as [\"a\", \"b\"]"
            ));
        }
        Ok(Self(name.to_owned()))
    }
}

/// The values of an attribute that a rule accepts.
#[derive(Clone, Copy, Debug)]
pub enum Bounds {
    NonZero,
    Between(i64, i64),
}

impl Bounds {
    fn admit(self, value: i64) -> bool {
        match self {
            Self::NonZero => value != 0,
            Self::Between(min, max) => (min..=max).contains(&value),
        }
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::NonZero => f.write_str("true"),
            Self::Between(min, max) if min == max => write!(f, "{min}"),
            Self::Between(min, i64::MAX) => write!(f, "at least {min}"),
            Self::Between(i64::MIN, max) => write!(f, "at most {max}"),
            Self::Between(min, max) => write!(f, "from {min} to {max}"),
        }
    }
}

impl<'de> Deserialize<'de> for Bounds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Limits {
            min: Option<i64>,
            max: Option<i64>,
        }

        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Bounds;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("true, false, an integer or a range such as { min = 2, max = 8 }")
            }

            fn visit_bool<E>(self, set: bool) -> Result<Bounds, E> {
                Ok(if set { Bounds::NonZero } else { Bounds::Between(0, 0) })
            }

            fn visit_i64<E>(self, value: i64) -> Result<Bounds, E> {
                Ok(Bounds::Between(value, value))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Bounds, A::Error> {
                let limits = Limits::deserialize(MapAccessDeserializer::new(map))?;
                let (min, max) = (limits.min.unwrap_or(i64::MIN), limits.max.unwrap_or(i64::MAX));
                if min > max {
                    return Err(de::Error::custom(format!(
                        "bad range: min {min} exceeds max {max}"
                    )));
                }
                Ok(Bounds::Between(min, max))
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}
