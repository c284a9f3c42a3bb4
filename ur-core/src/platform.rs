//! Groups of devices that can share a context.

use std::ffi::CStr;
use std::sync::{Once, OnceLock};

use ur_sys::{AdapterHandle, InfoValue, PlatformInfo, Query, platform_info};

use crate::backend::{self, InfoTable};
use crate::handle::{Handle, State, object};
use crate::{Adapter, Device, Feature, Object, Result, ensure, info, process};

object! {
    /// Devices of one driver that can share a context. It lives as long as the process.
    Platform(PlatformState)
}

pub(crate) struct PlatformState {
    backend: Box<dyn backend::Platform>,
    adapter: Adapter,
    info: OnceLock<Result<InfoTable<PlatformInfo>>>,
    devices: OnceLock<Result<Vec<Device>>>,
    first_context: Once,
}

impl State for PlatformState {}

/// The options that the SYCL runtime asks to have translated.
const FRONTEND_OPTIONS: [&str; 8] = [
    "",
    "-O0",
    "-O1",
    "-O2",
    "-O3",
    "-ftarget-compile-fast",
    "-foffload-fp32-prec-div",
    "-foffload-fp32-prec-sqrt",
];

impl Platform {
    pub(crate) fn new(adapter: &Adapter, backend: Box<dyn backend::Platform>) -> Self {
        Self(Handle::new(PlatformState {
            backend,
            adapter: adapter.clone(),
            info: OnceLock::new(),
            devices: OnceLock::new(),
            first_context: Once::new(),
        }))
    }

    /// The backend that it belongs to.
    pub fn adapter(&self) -> &Adapter {
        &self.0.adapter
    }

    /// Its devices, whatever the selector says.
    pub fn devices(&self) -> Result<&[Device]> {
        let list = || -> Result<_> {
            let found = self.0.backend.devices()?.into_iter();
            found.map(|backend| Device::new(self, backend, None)).collect()
        };
        let warn = |error: &_| log::warn!("{}: {error}", self.adapter().name());
        self.0.devices.get_or_init(|| list().inspect_err(warn)).as_deref().map_err(Clone::clone)
    }

    /// Answers a query from [`platform_info`].
    pub fn info<T: InfoValue>(&self, query: Query<PlatformInfo, T>) -> Result<T> {
        info::decode(query.id, self.info_bytes(query.id)?)
    }

    /// Answers a query in the C API's layout.
    pub fn info_bytes(&self, id: PlatformInfo) -> Result<&[u8]> {
        let describe = || {
            let mut info = InfoTable::default();
            info.set(platform_info::BACKEND, self.adapter().registration().kind);
            info.set(platform_info::ADAPTER, AdapterHandle(self.adapter().as_raw()));
            info.set(platform_info::PROFILE, "FULL_PROFILE".into());
            info.set(platform_info::EXTENSIONS, String::new());
            self.0.backend.describe(&mut info).map(|()| info)
        };
        self.0.info.get_or_init(describe).as_ref().map_err(Clone::clone)?.bytes(id)
    }

    /// The device compiler's spelling of a SYCL front-end option.
    pub fn compiler_option(&self, frontend: &str) -> Result<&'static CStr> {
        ensure!(
            FRONTEND_OPTIONS.contains(&frontend),
            ERROR_INVALID_VALUE,
            "{frontend:?} is not a front-end option that backends translate"
        );
        Ok(self.0.backend.compiler_option(frontend))
    }

    /// The driver's handle.
    pub fn native_handle(&self) -> Result<usize> {
        self.devices()?.iter().try_for_each(|device| device.require(Feature::NativeHandles))?;
        self.0.backend.native_handle()
    }

    pub(crate) fn create_context(&self, devices: &[Device]) -> Result<Box<dyn backend::Context>> {
        let context = self.0.backend.create_context(devices)?;
        // Some drivers add their exit handlers only now.
        self.0.first_context.call_once(process::watch_exit);
        Ok(context)
    }
}
