//! The loader and its drivers, each of which is a platform.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::{Arc, LazyLock};

use level_zero_sys::*;
use ur_core::backend::{self, InfoTable};
use ur_core::diagnosis::{self, Cause, Diagnosis};
use ur_core::sys::{PlatformInfo, platform_info};
use ur_core::{Result, error};

use crate::api::{Handle, call, check, list, query, text, version_text};
use crate::context::Context;
use crate::device::Device;

const LOADER: &str = "libze_loader.so.1";
const INTEL_DRIVER: &str = "libze_intel_gpu.so.1";
/// Names the drivers that the loader takes in place of those it knows.
const DRIVERS_VARIABLE: &str = "ZE_ENABLE_ALT_DRIVERS";
/// The first version that gives a clock's exact frequency.
const OLDEST_VERSION: ze_api_version_t = ZE_API_VERSION_1_2;

pub struct LevelZero;

pub struct Driver {
    pub api: &'static Api,
    pub handle: Handle<_ze_driver_handle_t>,
    pub api_version: ze_api_version_t,
    pub version: String,
    pub extensions: BTreeSet<String>,
}

struct Platform(Arc<Driver>);

static API: LazyLock<Result<Api, Diagnosis>> = LazyLock::new(|| {
    let advice = "install the Level Zero loader (libze1 on Debian and Ubuntu)";
    let library = diagnosis::load_library(&[LOADER], advice)?;
    // SAFETY: that name belongs to the Level Zero loader.
    unsafe { Api::load(library) }.map_err(|function| {
        let detail = format!("{LOADER} has no {function}");
        Diagnosis::new(Cause::DriverTooOld, detail, "update the Level Zero loader")
    })
});

/// Every driver of GPUs, whatever its version.
static DRIVERS: LazyLock<Result<Vec<Arc<Driver>>>> = LazyLock::new(|| {
    let api = API.as_ref().map_err(|finding| error!(ERROR_UNINITIALIZED, "{finding}"))?;
    start_drivers(api)?.into_iter().map(|handle| Driver::new(api, handle).map(Arc::new)).collect()
});

fn start_drivers(api: &Api) -> Result<Vec<ze_driver_handle_t>> {
    if let Some(init) = api.zeInitDrivers {
        let mut wanted =
            ze_init_driver_type_desc_t { flags: ZE_INIT_DRIVER_TYPE_FLAG_GPU, ..Structure::new() };
        let found = list(null_mut(), |count, drivers| {
            // SAFETY: there is room for `count` handles.
            check(unsafe { init(count, drivers, &raw mut wanted) }, "zeInitDrivers")
        });
        // A new loader has the function even if its drivers have not.
        if let Some(found) = found.ok().filter(|found| !found.is_empty()) {
            return Ok(found);
        }
    }
    // SAFETY: there is room for `count` handles.
    let found = unsafe {
        call!(api => zeInit(ZE_INIT_FLAG_GPU_ONLY))
            .and_then(|()| list(null_mut(), |count, out| call!(api => zeDriverGet(count, out))))
    };
    match found {
        // The loader's answer when there is no driver, or no GPU.
        Err(error) if error.code() == ur_core::ResultCode::ERROR_UNINITIALIZED => Ok(Vec::new()),
        found => found,
    }
}

impl Driver {
    fn new(api: &'static Api, handle: ze_driver_handle_t) -> Result<Self> {
        let blank = ze_driver_extension_properties_t { name: [0; 256], version: 0 };
        // SAFETY: the handle is the loader's, and each output has room.
        let (api_version, properties, extensions) = unsafe {
            (
                query(0, |out| call!(api => zeDriverGetApiVersion(handle, out)))?,
                query(Structure::new(), |out| call!(api => zeDriverGetProperties(handle, out)))?,
                list(
                    blank,
                    |count, out| call!(api => zeDriverGetExtensionProperties(handle, count, out)),
                )?,
            )
        };
        // The number is opaque by the specification. This is how Intel's tools print it.
        let [major, minor, high, low] = properties.driverVersion.to_be_bytes();
        Ok(Self {
            api,
            handle: Handle(handle),
            api_version,
            version: format!("{major}.{minor}.{}", u16::from_be_bytes([high, low])),
            extensions: extensions.iter().map(|extension| text(&extension.name)).collect(),
        })
    }

    pub fn has(&self, extension: &CStr) -> bool {
        self.extensions.contains(&*extension.to_string_lossy())
    }

    fn devices(&self) -> Result<Vec<ze_device_handle_t>> {
        // SAFETY: the driver is live, and there is room for `count` handles.
        list(null_mut(), |count, out| unsafe {
            call!(self.api => zeDeviceGet(self.handle.0, count, out))
        })
    }

    fn too_old(&self) -> Option<Diagnosis> {
        (self.api_version < OLDEST_VERSION).then(|| {
            let [has, needed] = [self.api_version, OLDEST_VERSION].map(version_text);
            let detail = format!("driver {} has Level Zero {has}, not {needed}", self.version);
            Diagnosis::new(Cause::DriverTooOld, detail, "update the GPU's driver")
        })
    }
}

impl backend::Backend for LevelZero {
    fn platforms(&self) -> Result<Vec<Box<dyn backend::Platform>>> {
        let drivers = DRIVERS.as_ref().map_err(Clone::clone)?;
        let usable = drivers.iter().filter(|driver| driver.too_old().is_none());
        Ok(usable.map(|driver| Box::new(Platform(Arc::clone(driver))) as _).collect())
    }

    fn diagnose(&self) -> Vec<Diagnosis> {
        if let Err(finding) = &*API {
            return vec![finding.clone()];
        }
        let drivers = DRIVERS.as_deref().unwrap_or_default();
        let mut findings: Vec<_> = drivers.iter().filter_map(|driver| driver.too_old()).collect();
        if matches!(&*DRIVERS, Ok(drivers) if drivers.is_empty()) {
            // The loader does not say why it has none, so try its libraries ourselves.
            let names = std::env::var(DRIVERS_VARIABLE).ok().filter(|names| !names.is_empty());
            let advice = match names {
                Some(_) => format!("correct or unset {DRIVERS_VARIABLE}"),
                None => "install Intel's GPU driver (libze-intel-gpu1 or intel-opencl-icd)".into(),
            };
            let names = names.as_deref().unwrap_or(INTEL_DRIVER).split(',');
            findings
                .extend(names.filter_map(|name| diagnosis::load_library(&[name], &advice).err()));
        }
        if drivers.iter().all(|driver| driver.devices().unwrap_or_default().is_empty()) {
            findings.extend(diagnosis::device_nodes(&["/dev/dri/renderD*"]));
            findings.extend(diagnosis::hidden_by_variable(&["ZE_AFFINITY_MASK"]));
        }
        findings
    }
}

impl backend::Platform for Platform {
    fn describe(&self, info: &mut InfoTable<PlatformInfo>) -> Result<()> {
        let extensions: Vec<_> = self.0.extensions.iter().map(String::as_str).collect();
        info.set(platform_info::NAME, "Unified Runtime over Level-Zero".into());
        info.set(platform_info::VENDOR_NAME, crate::device::INTEL.into());
        info.set(platform_info::VERSION, version_text(self.0.api_version));
        info.set(platform_info::EXTENSIONS, extensions.join(" "));
        Ok(())
    }

    fn devices(&self) -> Result<Vec<Box<dyn backend::Device>>> {
        Device::all(&self.0, self.0.devices()?)
    }

    fn create_context(&self, devices: &[ur_core::Device]) -> Result<Box<dyn backend::Context>> {
        Ok(Box::new(Context::new(&self.0, devices)?))
    }

    fn compiler_option(&self, frontend: &str) -> &'static CStr {
        match frontend {
            "-O0" => c"-ze-opt-disable",
            "-O1" | "-O2" | "-O3" => c"-ze-opt-level=2",
            "-ftarget-compile-fast" => c"-igc_opts 'PartitionUnit=1,SubroutineThreshold=50000'",
            "-foffload-fp32-prec-div" | "-foffload-fp32-prec-sqrt" => {
                c"-ze-fp32-correctly-rounded-divide-sqrt"
            }
            _ => c"",
        }
    }

    fn native_handle(&self) -> Result<usize> {
        Ok(self.0.handle.0 as usize)
    }
}
