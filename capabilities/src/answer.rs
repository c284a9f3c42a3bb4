//! The verdicts as `urDeviceGetInfo` reports them.

use ur_sys::DeviceInfo;

use crate::{Capabilities, Feature, Report};

/// What the capabilities say about a device query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The whole answer.
    Bool(bool),
    /// The query is a 32-bit flag set or count, of which features decide some or all bits.
    Flags(Flags),
}

/// The bits of a 32-bit answer that features decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags {
    set: u32,
    cleared: u32,
}

impl Flags {
    /// The answer, given the backend's own value for the query (0 if it has none).
    pub fn apply(self, from_backend: u32) -> u32 {
        (from_backend | self.set) & !self.cleared
    }
}

impl Capabilities {
    /// `None` for a query that is the backend's alone, and for the list of extensions, which goes
    /// through [`Capabilities::extensions`].
    pub fn answer(&self, query: DeviceInfo) -> Option<Answer> {
        let mut answer: Option<Flags> = None;
        for (report, supported) in self.reports().filter(|(r, _)| r.device_query() == Some(query)) {
            let (set, cleared) = match (report, supported) {
                (Report::Bool(_), _) => return Some(Answer::Bool(supported)),
                (Report::Flags(_, bits), true) => (bits, 0),
                (Report::Flags(_, bits), false) => (0, bits),
                (Report::ZeroWithout(_), true) => (0, 0),
                (Report::ZeroWithout(_), false) => (0, u32::MAX),
                (Report::Extension(_) | Report::Context(_), _) => continue,
            };
            let flags = answer.get_or_insert(Flags { set: 0, cleared: 0 });
            flags.set |= set;
            flags.cleared |= cleared;
        }
        answer.map(Answer::Flags)
    }

    /// The answer to `UR_DEVICE_INFO_EXTENSIONS`: the backend's space-separated list, in which the
    /// extensions that stand for features follow the verdicts.
    pub fn extensions(&self, from_backend: &str) -> String {
        let mut names: Vec<&str> = from_backend.split_whitespace().collect();
        for (report, supported) in self.reports() {
            match report {
                Report::Extension(name) if !supported => names.retain(|&listed| listed != name),
                Report::Extension(name) if !names.contains(&name) => names.push(name),
                _ => {}
            }
        }
        names.join(" ")
    }

    fn reports(&self) -> impl Iterator<Item = (Report, bool)> {
        Feature::ALL.iter().flat_map(move |&feature| {
            feature.reports().iter().map(move |&report| (report, self.has(feature)))
        })
    }
}
