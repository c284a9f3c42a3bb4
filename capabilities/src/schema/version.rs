//! Versions in vendors' strings, and ranges over them.

use semver::{Version, VersionReq};
use serde::Deserialize;

/// The version in a vendor's string: its first dotted number, or else a number that stands alone.
/// Parts after the third, and suffixes such as `-rc1`, are dropped.
pub fn parse_version(text: &str) -> Option<Version> {
    let dotted = text
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .map(|number| number.trim_matches('.'))
        .find(|number| number.contains('.'));
    let alone = || text.split_whitespace().find(|word| word.bytes().all(|b| b.is_ascii_digit()));
    let mut parts = dotted.or_else(alone)?.split('.').map(str::parse);
    let mut next = || parts.next().unwrap_or(Ok(0)).ok();
    Some(Version::new(next()?, next()?, next()?))
}

/// A semver range in which every comparison states its operator.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct VersionRange(pub VersionReq);

impl TryFrom<String> for VersionRange {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bad = |why: &dyn std::fmt::Display| format!("bad version range `{text}`: {why}");
        // To semver a bare 2.1 means ">=2.1, <3"; to most people it means "=2.1".
        let is_bare = |part: &&str| part.starts_with(|c: char| c.is_ascii_digit());
        if let Some(bare) = text.split(',').map(str::trim).find(is_bare) {
            return Err(bad(&format_args!("write `={bare}` or `>={bare}`")));
        }
        VersionReq::parse(&without_leading_zeros(&text)).map(Self).map_err(|error| {
            bad(&format_args!("{error}; a range looks like `>=2.1` or `>=12.0, <12.4.1`"))
        })
    }
}

/// Drivers print versions such as 580.65.06, which semver refuses.
fn without_leading_zeros(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let starts_number = !kept.ends_with(|last: char| last.is_ascii_digit());
        if !(c == '0' && starts_number && chars.peek().is_some_and(char::is_ascii_digit)) {
            kept.push(c);
        }
    }
    kept
}
