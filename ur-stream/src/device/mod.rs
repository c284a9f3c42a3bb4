//! The platform and its devices.

mod answers;
mod clock;
mod crew;
mod gpu;
mod staging;

pub(crate) use clock::Anchor;
pub(crate) use gpu::Gpu;
pub(crate) use staging::{Direction, Staging};
use ur_core::backend::{self, InfoTable, downcast};
use ur_core::capabilities::Facts;
use ur_core::sys::{DeviceInfo, PlatformInfo};
use ur_core::{Result, ResultCode, Timestamps};

use crate::Driver;
use crate::context::Context;

/// The platform of a driver that has started: one, or none if it shows no device.
pub fn platforms(driver: &'static dyn Driver) -> Result<Vec<Box<dyn backend::Platform>>> {
    let platform = (driver.device_count()? > 0).then(|| Box::new(Platform(driver)) as _);
    Ok(platform.into_iter().collect())
}

struct Platform(&'static dyn Driver);

struct Device(&'static Gpu);

impl backend::Platform for Platform {
    fn describe(&self, info: &mut InfoTable<PlatformInfo>) -> Result<()> {
        self.0.describe_platform(info)
    }

    fn devices(&self) -> Result<Vec<Box<dyn backend::Device>>> {
        // Devices live as long as the process.
        let device =
            |ordinal| Ok(Box::new(Device(Box::leak(Box::new(Gpu::new(self.0, ordinal)?)))) as _);
        (0..self.0.device_count()?).map(device).collect()
    }

    fn create_context(&self, devices: &[ur_core::Device]) -> Result<Box<dyn backend::Context>> {
        let gpu = |device: &ur_core::Device| Ok(downcast::<Device>(device.backend())?.0);
        Ok(Box::new(Context::new(devices.iter().map(gpu).collect::<Result<_>>()?, devices)?))
    }
}

impl backend::Device for Device {
    fn facts(&self) -> Result<Facts> {
        self.0.driver.facts(self.0.ordinal)
    }

    fn describe(&self, info: &mut InfoTable<DeviceInfo>) -> Result<()> {
        answers::describe(self.0, info)?;
        self.0.driver.describe(self.0.ordinal, info)
    }

    fn live_queries(&self) -> &[DeviceInfo] {
        self.0.driver.live_queries()
    }

    fn describe_live(&self, query: DeviceInfo, info: &mut InfoTable<DeviceInfo>) -> Result<()> {
        self.0.driver.describe_live(self.0.ordinal, query, info)
    }

    fn binary_targets(&self) -> &[&str] {
        self.0.driver.binary_targets()
    }

    fn free_memory(&self) -> Result<Option<u64>> {
        // SAFETY: the device is current.
        match self.0.with(|driver| unsafe { driver.free_memory() }) {
            Err(error) if error.code() == ResultCode::ERROR_UNSUPPORTED_FEATURE => Ok(None),
            free => free.map(Some),
        }
    }

    fn timestamps(&self) -> Result<Timestamps> {
        let anchor = self.0.with(|_| self.0.clock.anchor(self.0))?;
        let host = Timestamps::host_now();
        Ok(Timestamps { device: anchor.device_time(host), host })
    }

    fn native_handle(&self) -> Result<usize> {
        Ok(self.0.ordinal)
    }
}
