//! The registered backends.

use std::sync::{LazyLock, OnceLock};

use crate::backend::Registration;
use crate::diagnosis::Diagnosis;
use crate::handle::{Handle, State, object};
use crate::{Device, Platform, Result, Selector, process};

object! {
    /// A registered backend. It lives as long as the process.
    Adapter(AdapterState)
}

pub(crate) struct AdapterState {
    registration: &'static Registration,
    platforms: OnceLock<Result<Vec<Platform>>>,
}

impl State for AdapterState {}

/// Every backend linked into the program, in the order of their names. Loads no driver.
pub fn adapters() -> &'static [Adapter] {
    static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
        let mut registrations: Vec<_> = inventory::iter::<Registration>().collect();
        registrations.sort_by_key(|registration| registration.name);
        let state = |registration| AdapterState { registration, platforms: OnceLock::new() };
        registrations.into_iter().map(|found| Adapter(Handle::new(state(found)))).collect()
    });
    &ADAPTERS
}

/// The devices of all backends that `ONEAPI_DEVICE_SELECTOR` leaves visible.
///
/// A backend whose driver is missing or broken adds none: [`Adapter::platforms`] and
/// [`Adapter::diagnose`] tell why. A bad selector or a bad `UR_CAPABILITIES` file is an error.
pub fn devices() -> Result<Vec<Device>> {
    crate::device::user_rules()?;
    Ok(Selector::from_environment()?.devices())
}

impl Adapter {
    /// The backend's name, as `ONEAPI_DEVICE_SELECTOR` spells it.
    pub fn name(&self) -> &'static str {
        self.0.registration.name
    }

    /// What the backend registered.
    pub fn registration(&self) -> &'static Registration {
        self.0.registration
    }

    /// The driver's platforms, or why the driver cannot be used. The first call loads it.
    pub fn platforms(&self) -> Result<&[Platform]> {
        let load = || {
            let found = self.0.registration.backend.platforms();
            process::watch_exit();
            let found = found.inspect_err(|error| log::info!("{}: {error}", self.name()))?;
            Ok(found.into_iter().map(|backend| Platform::new(self, backend)).collect())
        };
        self.0.platforms.get_or_init(load).as_deref().map_err(Clone::clone)
    }

    /// The devices of all platforms that work, whatever the selector says.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        let platforms = self.platforms().unwrap_or_default();
        platforms.iter().flat_map(|platform| platform.devices().unwrap_or_default())
    }

    /// What keeps the backend from showing devices, and what to do about it.
    pub fn diagnose(&self) -> Vec<Diagnosis> {
        self.0.registration.backend.diagnose()
    }
}
