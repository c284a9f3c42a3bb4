//! Devices: what they are, and what they can do.

mod answers;

use std::borrow::Cow;
use std::sync::{LazyLock, OnceLock};

use ur_capabilities::{Capabilities, UserRules};
use ur_sys::{DeviceAffinityDomainFlags, DeviceInfo, InfoValue, Query};

use crate::backend::{self, InfoTable};
use crate::handle::{Handle, State, object};
use crate::{DeviceType, Error, Feature, Platform, Result, device_info, ensure, error, info};

object! {
    /// A processor that runs kernels. One that a platform lists lives as long as the process.
    Device(DeviceState)
}

pub(crate) struct DeviceState {
    capabilities: Capabilities,
    backend: Box<dyn backend::Device>,
    platform: Platform,
    parent: Option<(Device, Partition)>,
    info: OnceLock<Result<InfoTable<DeviceInfo>>>,
}

impl State for DeviceState {}

/// The device's and the host's clock at one moment, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamps {
    /// The clock of [`Times`](crate::Times).
    pub device: u64,
    /// A clock that never goes back.
    pub host: u64,
}

impl Timestamps {
    /// The host's clock, for backends whose driver has none.
    pub fn host_now() -> u64 {
        static START: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
        // Callers take a time of zero to mean that there is none.
        START.elapsed().as_nanos() as u64 + 1
    }
}

/// How to split a device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Partition {
    /// Into as many parts of this many compute units as fit.
    Equally(u32),
    /// Into parts of these numbers of compute units.
    ByCounts(Vec<u32>),
    /// Into parts that share a cache or a NUMA node.
    ByAffinityDomain(DeviceAffinityDomainFlags),
}

fn bad_rules(error: ur_capabilities::Error) -> Error {
    error!(ERROR_INVALID_VALUE, "{error}")
}

/// The rules in the file that `UR_CAPABILITIES` names.
pub(crate) fn user_rules() -> Result<UserRules> {
    UserRules::from_environment().map_err(bad_rules)
}

impl Device {
    pub(crate) fn new(
        platform: &Platform,
        backend: Box<dyn backend::Device>,
        parent: Option<(Self, Partition)>,
    ) -> Result<Self> {
        let registration = platform.adapter().registration();
        let mut facts = backend.facts()?;
        facts.backend = registration.name.into();
        let resolved =
            ur_capabilities::resolve(registration.rules, registration.implemented, &facts);
        let (capabilities, platform) = (resolved.map_err(bad_rules)?, platform.clone());
        let info = OnceLock::new();
        Ok(Self(Handle::new(DeviceState { capabilities, backend, platform, parent, info })))
    }

    /// Its name, as the driver gives it.
    pub fn name(&self) -> &str {
        &self.capabilities().facts().name
    }

    /// The platform that it belongs to.
    pub fn platform(&self) -> &Platform {
        &self.0.platform
    }

    /// The device that it is part of, if it is a sub-device.
    pub fn parent(&self) -> Option<&Self> {
        self.0.parent.as_ref().map(|(parent, _)| parent)
    }

    /// Whether it is of a type, counting `ALL` and `DEFAULT` as any type.
    pub fn is_of_type(&self, wanted: DeviceType) -> bool {
        matches!(wanted, DeviceType::ALL | DeviceType::DEFAULT)
            || self.info(device_info::TYPE) == Ok(wanted)
    }

    /// Its features, each with the reason why it has or lacks it.
    pub fn capabilities(&self) -> &Capabilities {
        &self.0.capabilities
    }

    /// Whether it has a feature.
    #[inline]
    pub fn has(&self, feature: Feature) -> bool {
        self.0.capabilities.has(feature)
    }

    /// Fails with the reason unless it has a feature.
    #[inline]
    pub fn require(&self, feature: Feature) -> Result<()> {
        if self.has(feature) { Ok(()) } else { Err(self.lacks(feature)) }
    }

    #[cold]
    fn lacks(&self, feature: Feature) -> Error {
        let reason = self.capabilities().why(feature).reason();
        error!(ERROR_UNSUPPORTED_FEATURE, "{} lacks {feature}: {reason}", self.name())
    }

    /// Answers a query from [`device_info`].
    pub fn info<T: InfoValue>(&self, query: Query<DeviceInfo, T>) -> Result<T> {
        info::decode(query.id, &self.info_bytes(query.id)?)
    }

    /// Answers a query in the C API's layout.
    pub fn info_bytes(&self, id: DeviceInfo) -> Result<Cow<'_, [u8]>> {
        match id {
            DeviceInfo::GLOBAL_MEM_FREE => {
                if let Some(free) = self.free_memory()? {
                    return Ok(free.to_ne_bytes().to_vec().into());
                }
            }
            DeviceInfo::REFERENCE_COUNT => {
                let count = if self.parent().is_some() { self.0.reference_count() } else { 1 };
                return Ok(count.to_ne_bytes().to_vec().into());
            }
            _ if self.0.backend.live_queries().contains(&id) => {
                let mut info = InfoTable::default();
                self.0.backend.describe_live(id, &mut info)?;
                return Ok(info.bytes(id)?.to_vec().into());
            }
            _ => {}
        }
        let table = self.0.info.get_or_init(|| answers::collect(self));
        table.as_ref().map_err(Clone::clone)?.bytes(id).map(Cow::Borrowed)
    }

    pub(crate) fn free_memory(&self) -> Result<Option<u64>> {
        self.0.backend.free_memory()
    }

    /// Reads the clock that profiling uses, and the host's with it.
    pub fn timestamps(&self) -> Result<Timestamps> {
        self.require(Feature::GlobalTimestamps)?;
        self.0.backend.timestamps()
    }

    /// Which of some device images suits it best, given their targets (`spir64`, `nvptx64`, ...).
    pub fn select_binary(&self, targets: &[&str]) -> Result<usize> {
        let mut wanted = self.0.backend.binary_targets().to_vec();
        wanted.retain(|&target| target != "spir64" || self.has(Feature::IlProgram));
        let found =
            wanted.iter().find_map(|wanted| targets.iter().position(|target| target == wanted));
        found.ok_or_else(|| {
            error!(
                ERROR_INVALID_BINARY,
                "{} runs {wanted:?}, but the images are {targets:?}",
                self.name()
            )
        })
    }

    /// Splits it into sub-devices.
    pub fn partition(&self, how: &Partition) -> Result<Vec<Self>> {
        self.require(Feature::SubDevices)?;
        let units = u64::from(self.info(device_info::MAX_COMPUTE_UNITS)?);
        let counts = match how {
            Partition::Equally(count) => std::slice::from_ref(count),
            Partition::ByCounts(counts) => counts,
            Partition::ByAffinityDomain(_) => &[1],
        };
        ensure!(
            !counts.contains(&0)
                && (1..=units).contains(&counts.iter().map(|&count| u64::from(count)).sum()),
            ERROR_INVALID_DEVICE_PARTITION_COUNT,
            "{units} compute units cannot be split {how:?}"
        );
        let child =
            |backend| Self::new(self.platform(), backend, Some((self.clone(), how.clone())));
        self.0.backend.partition(how)?.into_iter().map(child).collect()
    }

    /// The driver's handle.
    pub fn native_handle(&self) -> Result<usize> {
        self.require(Feature::NativeHandles)?;
        self.0.backend.native_handle()
    }

    /// For backends: their own object behind this device.
    pub fn backend(&self) -> &dyn backend::Device {
        &*self.0.backend
    }
}
