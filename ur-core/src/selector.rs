//! `ONEAPI_DEVICE_SELECTOR`: which devices a program sees.
//!
//! A selector is a list of terms such as `cuda:0,1;!*:cpu;level_zero:*.*`. A device is visible if a
//! term accepts it and none that starts with `!` names it. With only such terms, all are accepted.

use std::str::FromStr;

use ur_sys::DeviceAffinityDomainFlags;

use crate::{Adapter, Device, DeviceType, Error, Partition, Result, adapters, ensure, error};

/// A parsed `ONEAPI_DEVICE_SELECTOR`. The default one accepts every device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector {
    accepted: Vec<Term>,
    discarded: Vec<Term>,
}

/// `None` stands for `*` throughout.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Term {
    backend: Option<String>,
    kind: Option<DeviceType>,
    /// The device's number within its backend, then its sub-device's, and so on.
    path: Vec<Option<usize>>,
}

const DEEPEST_PATH: usize = 3;

fn number(text: &str) -> Result<Option<usize>> {
    match text {
        "*" => Ok(None),
        _ => text.parse().map(Some).map_err(|_| {
            error!(ERROR_INVALID_VALUE, "{text:?} is not *, a number, cpu, gpu or fpga")
        }),
    }
}

impl Term {
    fn parse(backend: &str, device: &str) -> Result<Self> {
        let mut parts: Vec<_> = device.split('.').map(str::trim).collect();
        ensure!(parts.len() <= DEEPEST_PATH, ERROR_INVALID_VALUE, "{device:?} has too many levels");
        let kind = match parts[0] {
            "cpu" => Some(DeviceType::CPU),
            "gpu" => Some(DeviceType::GPU),
            "fpga" | "acc" => Some(DeviceType::FPGA),
            _ => None,
        };
        if kind.is_some() {
            parts[0] = "*";
        }
        let backend = (backend != "*").then(|| backend.into());
        Ok(Self { backend, kind, path: parts.into_iter().map(number).collect::<Result<_>>()? })
    }

    fn names_backend(&self, name: &str) -> bool {
        self.backend.as_ref().is_none_or(|own| own == name)
    }

    /// Whether the term names the device at `path`, or one that it is part of.
    fn covers(
        &self,
        backend: &str,
        is_of_type: impl Fn(DeviceType) -> bool,
        path: &[usize],
    ) -> bool {
        self.names_backend(backend)
            && self.path.len() <= path.len()
            && self.path.iter().zip(path).all(|(own, at)| own.is_none_or(|own| own == *at))
            && self.kind.is_none_or(is_of_type)
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut selector = Self::default();
        let linked = adapters().iter().map(Adapter::name);
        let known: Vec<_> =
            ur_capabilities::rules::BACKENDS.iter().copied().chain(linked).collect();
        for term in text.to_lowercase().split(';').map(str::trim).filter(|term| !term.is_empty()) {
            let (terms, term) = match term.strip_prefix('!') {
                Some(rest) => (&mut selector.discarded, rest),
                None => (&mut selector.accepted, term),
            };
            let (backend, devices) = term.split_once(':').ok_or_else(|| {
                error!(
                    ERROR_INVALID_VALUE,
                    "{term:?} should be BACKEND:DEVICES, such as \"cuda:*\""
                )
            })?;
            let backend = backend.trim();
            ensure!(
                backend == "*" || known.contains(&backend),
                ERROR_INVALID_VALUE,
                "{}",
                ur_capabilities::unknown_name("backend", backend, known.iter().copied())
            );
            for device in devices.split(',') {
                terms.push(Term::parse(backend, device)?);
            }
        }
        Ok(selector)
    }
}

impl Selector {
    /// The variable that holds the selector.
    pub const VARIABLE: &str = "ONEAPI_DEVICE_SELECTOR";

    /// Reads the variable. Unset or empty, it accepts every device.
    pub fn from_environment() -> Result<Self> {
        let text = std::env::var_os(Self::VARIABLE).unwrap_or_default();
        text.to_string_lossy().parse().map_err(|error: Error| error.context(Self::VARIABLE))
    }

    /// Whether any device of a backend can be visible. If not, its driver need not be loaded.
    pub fn admits_backend(&self, name: &str) -> bool {
        let whole =
            |term: &Term| term.names_backend(name) && term.kind.is_none() && term.path == [None];
        (self.accepted.is_empty() || self.accepted.iter().any(|term| term.names_backend(name)))
            && !self.discarded.iter().any(whole)
    }

    fn admits(
        &self,
        backend: &str,
        is_of_type: impl Fn(DeviceType) -> bool + Copy,
        path: &[usize],
    ) -> bool {
        let covers = |term: &Term| term.covers(backend, is_of_type, path);
        let names = |term: &Term| term.path.len() == path.len() && covers(term);
        let accepted = if self.accepted.is_empty() {
            path.len() == 1
        } else {
            self.accepted.iter().any(names)
        };
        accepted && !self.discarded.iter().any(covers)
    }

    /// The visible devices of all backends.
    pub fn devices(&self) -> Vec<Device> {
        adapters().iter().flat_map(|adapter| self.devices_of(adapter)).collect()
    }

    /// The visible devices of one backend.
    pub fn devices_of(&self, adapter: &Adapter) -> Vec<Device> {
        let mut visible = Vec::new();
        if self.admits_backend(adapter.name()) {
            self.collect(adapter.name(), adapter.devices().cloned().collect(), &[], &mut visible);
        }
        visible
    }

    fn collect(
        &self,
        backend: &str,
        devices: Vec<Device>,
        parent: &[usize],
        visible: &mut Vec<Device>,
    ) {
        for (index, device) in devices.into_iter().enumerate() {
            let path = [parent, &[index]].concat();
            if self.admits(backend, |kind| device.is_of_type(kind), &path) {
                visible.push(device.clone());
            }
            let deeper = |term: &Term| term.names_backend(backend) && term.path.len() > path.len();
            if self.accepted.iter().any(deeper) {
                let how =
                    Partition::ByAffinityDomain(DeviceAffinityDomainFlags::NEXT_PARTITIONABLE);
                // A device that cannot be split has no sub-devices to select.
                self.collect(backend, device.partition(&how).unwrap_or_default(), &path, visible);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of a CPU, a GPU and that GPU's second half, all on OpenCL, a selector shows.
    fn shown(text: &str) -> [bool; 3] {
        let selector: Selector = text.parse().unwrap();
        [(DeviceType::CPU, &[0][..]), (DeviceType::GPU, &[1]), (DeviceType::GPU, &[1, 1])].map(
            |(own, path)| {
                selector.admits_backend("opencl")
                    && selector.admits("opencl", |kind| kind == own, path)
            },
        )
    }

    #[test]
    fn terms_accept_and_discard() {
        assert_eq!(shown(""), [true, true, false]);
        assert_eq!(shown("cuda:*"), [false, false, false]);
        assert_eq!(shown(" OpenCL:GPU ;"), [false, true, false]);
        assert_eq!(shown("*:0,1.1"), [true, false, true]);
        assert_eq!(shown("opencl:*.*;!opencl:1.1"), [false, false, false]);
    }

    #[test]
    fn a_discarded_type_leaves_the_rest_of_its_backend() {
        assert_eq!(shown("!opencl:fpga"), [true, true, false]);
        assert_eq!(shown("!*:cpu"), [false, true, false]);
        assert_eq!(shown("!opencl:*"), [false, false, false]);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, hint) in [
            ("cuda", "BACKEND:DEVICES"),
            ("opencI:0", "opencl"),
            ("cuda:gpus", "gpus"),
            ("*:0.0.0.0", "levels"),
        ] {
            let message = text.parse::<Selector>().unwrap_err().to_string();
            assert!(message.contains(hint), "{message}");
        }
    }
}
