//! Loading the ICD loader, and its platforms.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::sync::{Arc, LazyLock};

use ur_core::backend::{self, InfoTable};
use ur_core::diagnosis::{self, Cause, Diagnosis};
use ur_core::sys::{InfoValue, PlatformInfo, platform_info};
use ur_core::{Error, Result, ResultCode};

use crate::context::Context;
use crate::device::{Device, Version};
use crate::doctor;
use crate::driver::{Raw, cl, failure, query};
use crate::extensions::Extensions;

pub struct OpenCl;

/// What the loader offers. A platform or device that fails a query is left out with a fault on
/// record, so that it hides no other: SYCL gives up on all of them at the first error.
#[derive(Default)]
struct Listing {
    platforms: Vec<Platform>,
    faults: Vec<Error>,
}

static LISTING: LazyLock<Result<Listing, Diagnosis>> = LazyLock::new(list);

fn list() -> Result<Listing, Diagnosis> {
    if let Err(error) = cl3::load_library() {
        let advice = "install an OpenCL ICD loader, such as the package ocl-icd-libopencl1";
        let cause = diagnosis::load_library(&["libOpenCL.so.1"], advice).err();
        return Err(cause
            .unwrap_or_else(|| Diagnosis::new(Cause::LibraryBroken, error.to_string(), advice)));
    }
    let mut listing = Listing::default();
    let ids = match cl3::platform::get_platform_ids() {
        Ok(ids) => ids,
        Err(cl::CL_PLATFORM_NOT_FOUND_KHR) => Vec::new(),
        Err(status) => return Err(doctor::failed(&failure("clGetPlatformIDs", status))),
    };
    for (index, id) in ids.into_iter().enumerate() {
        match Platform::new(id, &mut listing.faults) {
            Ok(platform) => listing.platforms.push(platform),
            Err(error) => listing.faults.push(error.context(format_args!("platform {index}"))),
        }
    }
    listing.faults.iter().for_each(|fault| log::warn!("opencl: {fault}"));
    Ok(listing)
}

impl backend::Backend for OpenCl {
    fn platforms(&self) -> Result<Vec<Box<dyn backend::Platform>>> {
        let unusable =
            |cause: &Diagnosis| Error::new(ResultCode::ERROR_UNINITIALIZED, cause.to_string());
        let Listing { platforms, faults } = LISTING.as_ref().map_err(unusable)?;
        match faults.first() {
            Some(fault) if platforms.is_empty() => Err(fault.clone()),
            _ => Ok(platforms.iter().map(|platform| Box::new(platform.clone()) as _).collect()),
        }
    }

    fn diagnose(&self) -> Vec<Diagnosis> {
        match &*LISTING {
            Ok(Listing { platforms, faults }) => {
                let any_device = platforms.iter().any(|platform| !platform.devices.is_empty());
                doctor::examine(faults, any_device)
            }
            Err(cause) => vec![cause.clone()],
        }
    }
}

/// What a platform's devices and contexts need of it.
pub struct Driver {
    id: usize,
    pub name: String,
    pub version: String,
    pub extension_names: BTreeSet<String>,
    pub extensions: Extensions,
}

impl Driver {
    pub fn id(&self) -> Raw {
        self.id as Raw
    }

    pub fn ask<T: InfoValue>(&self, name: cl::cl_platform_info) -> Result<T> {
        ask(self.id(), name)
    }
}

fn ask<T: InfoValue>(platform: Raw, name: cl::cl_platform_info) -> Result<T> {
    // SAFETY: the loader listed the platform.
    unsafe { query!(clGetPlatformInfo(platform, name)) }
        .map_err(|error| error.context(format_args!("query {name:#x}")))
}

/// The names in a list that spaces separate.
pub fn names(list: &str) -> BTreeSet<String> {
    list.split_whitespace().map(String::from).collect()
}

#[derive(Clone)]
struct Platform {
    driver: Arc<Driver>,
    devices: Vec<Device>,
}

impl Platform {
    fn new(id: Raw, faults: &mut Vec<Error>) -> Result<Self> {
        let name: String = ask(id, cl::CL_PLATFORM_NAME)?;
        let named = |error: Error| error.context(&name);
        let version: String = ask(id, cl::CL_PLATFORM_VERSION).map_err(named)?;
        Version::supported(&version).map_err(named)?;
        let driver = Arc::new(Driver {
            id: id as usize,
            name: name.clone(),
            version,
            extension_names: names(&ask::<String>(id, cl::CL_PLATFORM_EXTENSIONS).map_err(named)?),
            // SAFETY: the loader listed the platform.
            extensions: unsafe { Extensions::of(id) },
        });
        let ids = cl3::device::get_device_ids(id, cl::CL_DEVICE_TYPE_ALL)
            .map_err(|status| named(failure("clGetDeviceIDs", status)))?;
        let mut devices = Vec::new();
        for (index, id) in ids.into_iter().enumerate() {
            match Device::new(&driver, id, None) {
                Ok(device) => devices.push(device),
                Err(error) => faults.push(named(error.context(format_args!("device {index}")))),
            }
        }
        Ok(Self { driver, devices })
    }
}

impl backend::Platform for Platform {
    fn describe(&self, info: &mut InfoTable<PlatformInfo>) -> Result<()> {
        info.set(platform_info::NAME, self.driver.name.clone());
        info.set(platform_info::VERSION, self.driver.version.clone());
        info.set(platform_info::VENDOR_NAME, self.driver.ask(cl::CL_PLATFORM_VENDOR)?);
        info.set(platform_info::EXTENSIONS, self.driver.ask(cl::CL_PLATFORM_EXTENSIONS)?);
        info.set(platform_info::PROFILE, self.driver.ask(cl::CL_PLATFORM_PROFILE)?);
        Ok(())
    }

    fn devices(&self) -> Result<Vec<Box<dyn backend::Device>>> {
        Ok(self.devices.iter().map(|device| Box::new(device.clone()) as _).collect())
    }

    fn create_context(&self, devices: &[ur_core::Device]) -> Result<Box<dyn backend::Context>> {
        Ok(Box::new(Context::new(&self.driver, devices)?))
    }

    fn compiler_option(&self, frontend: &str) -> &'static CStr {
        match frontend {
            "-O0" => c"-cl-opt-disable",
            // SYCL passes this on to Intel's GPUs only.
            "-ftarget-compile-fast" => c"-igc_opts 'PartitionUnit=1,SubroutineThreshold=50000'",
            "-foffload-fp32-prec-div" | "-foffload-fp32-prec-sqrt" => {
                c"-cl-fp32-correctly-rounded-divide-sqrt"
            }
            _ => c"",
        }
    }

    fn native_handle(&self) -> Result<usize> {
        Ok(self.driver.id)
    }
}
