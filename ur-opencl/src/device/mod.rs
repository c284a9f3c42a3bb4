//! Devices and sub-devices.

mod answers;
mod facts;

use std::ptr::null_mut;
use std::sync::Arc;

use ur_core::backend::{self, InfoTable};
use ur_core::capabilities::{Facts, parse_version};
use ur_core::sys::{DeviceInfo, InfoValue};
use ur_core::{Partition, Result, Timestamps, ensure};

use crate::driver::{Api, Owned, Raw, call, cl, query};
use crate::platform::Driver;

/// An OpenCL version, as major and minor.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u64, u64);

impl Version {
    /// Reads a platform's or a device's version, and refuses one that this backend cannot drive.
    pub fn supported(text: &str) -> Result<Self> {
        let version =
            parse_version(text).map_or(Self(0, 0), |found| Self(found.major, found.minor));
        ensure!(
            version >= Self(1, 2),
            ERROR_UNSUPPORTED_VERSION,
            "{text:?} is not OpenCL 1.2 or later"
        );
        Ok(version)
    }
}

#[derive(Clone)]
pub struct Device {
    id: usize,
    driver: Arc<Driver>,
    kind: cl::cl_device_type,
    /// The lower of its own version and its platform's, which says what may be asked of it.
    version: Version,
    facts: Facts,
    targets: Vec<&'static str>,
    _sub_device: Option<Arc<Owned>>,
}

impl Device {
    pub fn new(driver: &Arc<Driver>, id: Raw, sub_device: Option<Owned>) -> Result<Self> {
        let mut device = Self {
            id: id as usize,
            driver: Arc::clone(driver),
            kind: 0,
            version: Version::supported(&driver.version)?,
            facts: Facts::default(),
            targets: Vec::new(),
            _sub_device: sub_device.map(Arc::new),
        };
        device.gather_facts()?;
        device.targets = device.targets()?;
        Ok(device)
    }

    fn targets(&self) -> Result<Vec<&'static str>> {
        let ahead_of_time = [
            (cl::CL_DEVICE_TYPE_CPU, "spir64_x86_64"),
            (cl::CL_DEVICE_TYPE_GPU, "spir64_gen"),
            (cl::CL_DEVICE_TYPE_ACCELERATOR, "spir64_fpga"),
        ];
        // Those are binaries of Intel's drivers.
        let intel = self.driver.name.starts_with("Intel");
        let own = ahead_of_time.into_iter().find(|&(kind, _)| intel && self.is(kind));
        let il = self.il_version()?.contains("SPIR-V").then_some("spir64");
        Ok([own.map(|(_, target)| target), il, Some("opencl_c")].into_iter().flatten().collect())
    }

    pub fn id(&self) -> Raw {
        self.id as Raw
    }

    fn ask<T: InfoValue>(&self, name: cl::cl_device_info) -> Result<T> {
        // SAFETY: the device lives as long as `self`.
        unsafe { query!(clGetDeviceInfo(self.id(), name)) }
            .map_err(|error| error.context(format_args!("query {name:#x}")))
    }

    /// Asks only if the device's version or extensions define the query.
    fn ask_if<T: InfoValue + Default>(&self, defined: bool, name: cl::cl_device_info) -> Result<T> {
        if defined { self.ask(name) } else { Ok(T::default()) }
    }

    fn lists(&self, extension: &str) -> bool {
        self.facts.device_extensions.contains(extension)
    }

    fn is(&self, kind: cl::cl_device_type) -> bool {
        self.kind & kind != 0
    }
}

impl backend::Device for Device {
    fn facts(&self) -> Result<Facts> {
        Ok(self.facts.clone())
    }

    fn describe(&self, info: &mut InfoTable<DeviceInfo>) -> Result<()> {
        self.answer(info)
    }

    fn binary_targets(&self) -> &[&str] {
        &self.targets
    }

    fn timestamps(&self) -> Result<Timestamps> {
        let (mut device, mut host) = (0, 0);
        // SAFETY: the core has checked the feature, and both places take a `cl_ulong`.
        unsafe { call!(clGetDeviceAndHostTimer(self.id(), &raw mut device, &raw mut host)) }?;
        Ok(Timestamps { device, host })
    }

    fn partition(&self, how: &Partition) -> Result<Vec<Box<dyn backend::Device>>> {
        let mut list = match how {
            Partition::Equally(units) => vec![cl::CL_DEVICE_PARTITION_EQUALLY, *units as _],
            Partition::ByCounts(counts) => {
                let counts = counts.iter().map(|&count| count as _);
                let end = cl::CL_DEVICE_PARTITION_BY_COUNTS_LIST_END;
                [cl::CL_DEVICE_PARTITION_BY_COUNTS].into_iter().chain(counts).chain([end]).collect()
            }
            Partition::ByAffinityDomain(domain) => {
                vec![cl::CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, domain.bits() as _]
            }
        };
        list.push(0);
        let mut count = 0;
        // SAFETY: the list is terminated, `ids` has room for `count`, and we own what is put there.
        let parts: Vec<_> = unsafe {
            call!(clCreateSubDevices(self.id(), list.as_ptr(), 0, null_mut(), &raw mut count))?;
            let mut ids = vec![null_mut(); count as usize];
            call!(clCreateSubDevices(
                self.id(),
                list.as_ptr(),
                count,
                ids.as_mut_ptr(),
                null_mut()
            ))?;
            ids.into_iter().map(|id| Owned::new(id, Api::clReleaseDevice)).collect()
        };
        let device =
            |part: Owned| Ok(Box::new(Self::new(&self.driver, part.raw(), Some(part))?) as _);
        parts.into_iter().map(device).collect()
    }

    fn native_handle(&self) -> Result<usize> {
        Ok(self.id)
    }
}
