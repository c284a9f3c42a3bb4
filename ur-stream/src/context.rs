//! A context is a list of devices, each used through its primary context.

use ur_core::backend::{self, Build, Built, MemoryKind, Source};
use ur_core::{Allocation, Feature, QueueFlags, Result, ResultCode, error};

use crate::device::Gpu;
use crate::program::Program;
use crate::queue::{Queue, Settings};

const COALESCE_VARIABLE: &str = "UR_COALESCE";

pub(crate) struct Context {
    gpus: Vec<&'static Gpu>,
    /// For each device, whether managed memory moves page by page, which hints need.
    takes_hints: Vec<bool>,
    coalesce: bool,
}

/// Reads an environment variable that turns something on or off.
pub fn switch(variable: &str, default: bool) -> Result<bool> {
    let value = std::env::var_os(variable).unwrap_or_default();
    match value.to_string_lossy().trim().to_lowercase().as_str() {
        "" => Ok(default),
        "1" | "on" | "true" | "yes" => Ok(true),
        "0" | "off" | "false" | "no" => Ok(false),
        _ => Err(error!(ERROR_INVALID_VALUE, "{variable} is {value:?}; it should be 0 or 1")),
    }
}

impl Context {
    pub fn new(gpus: Vec<&'static Gpu>, devices: &[ur_core::Device]) -> Result<Self> {
        let takes_hints =
            devices.iter().map(|device| device.has(Feature::UsmConcurrentAccess)).collect();
        Ok(Self { gpus, takes_hints, coalesce: switch(COALESCE_VARIABLE, true)? })
    }
}

impl backend::Context for Context {
    fn allocate(&self, kind: MemoryKind, device: usize, size: usize) -> Result<usize> {
        // SAFETY: the device is current.
        let allocated = self.gpus[device].with(|driver| unsafe { driver.allocate(kind, size) });
        allocated.map_err(|error| {
            match (kind, error.code()) {
                (MemoryKind::Host, ResultCode::ERROR_OUT_OF_DEVICE_MEMORY) => {
                    error.with_code(ResultCode::ERROR_OUT_OF_HOST_MEMORY)
                }
                _ => error,
            }
            .context(format_args!("allocating {size} bytes"))
        })
    }

    unsafe fn free(
        &self,
        kind: MemoryKind,
        device: usize,
        block: usize,
        _size: usize,
    ) -> Result<()> {
        // SAFETY: the device is current, and the caller vouches for the block.
        self.gpus[device].with(|driver| unsafe { driver.free(kind, block) })
    }

    fn find_allocation(&self, address: usize) -> Result<Option<Allocation<usize>>> {
        let Some(found) = self.gpus[0].driver.find_allocation(address)? else { return Ok(None) };
        let Some(ordinal) = found.device else { return Ok(Some(found)) };
        let device = self.gpus.iter().position(|gpu| gpu.ordinal == ordinal);
        Ok(device.map(|_| Allocation { device, ..found }))
    }

    fn create_queue(&self, device: usize, flags: QueueFlags) -> Result<Box<dyn backend::Queue>> {
        let settings =
            Settings { flags, coalesce: self.coalesce, takes_hints: self.takes_hints[device] };
        Ok(Box::new(Queue::new(self.gpus[device], settings)?))
    }

    fn create_program(&self, source: &Source) -> Result<Box<dyn backend::Program>> {
        Ok(Box::new(Program::new(&self.gpus, source)?))
    }

    fn link(
        &self,
        inputs: &[&dyn backend::Program],
        build: &Build<'_>,
    ) -> Built<Box<dyn backend::Program>> {
        let Built { result, logs } = Program::link(&self.gpus, inputs, build);
        Built { result: result.map(|program| Box::new(program) as _), logs }
    }

    fn native_handle(&self) -> Result<usize> {
        self.gpus[0].context().map(|context| context.0)
    }
}
