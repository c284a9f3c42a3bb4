//! A set of kernels in every form that a device may take.

use anyhow::Result;
use ur_runtime::{Context, Device, Program};

/// The targets that there are images for.
pub const TARGETS: &[&str] = &[
    "spir64",
    "nvptx64",
    "opencl_c",
    "hip_source",
    #[cfg(feature = "cpu")]
    "ur_cpu",
];

pub struct Images {
    /// OpenCL C that is also HIP.
    pub source: &'static str,
    pub spirv: &'static [u8],
    pub ptx: &'static [u8],
    #[cfg(feature = "cpu")]
    pub cpu: fn() -> ur_runtime::cpu::Module,
}

impl Images {
    /// The image for one of the [`TARGETS`].
    pub fn image(&self, target: &str) -> Vec<u8> {
        match target {
            "spir64" => self.spirv.into(),
            // Some runtimes want the text terminated.
            "nvptx64" => [self.ptx, &[0]].concat(),
            "hip_source" => format!("//!hip\n{}", self.source).into(),
            #[cfg(feature = "cpu")]
            "ur_cpu" => (self.cpu)().register(),
            _ => format!("//!opencl-c\n{}", self.source).into(),
        }
    }

    /// A program that is not yet built, unless the device takes none of the images.
    pub fn program(&self, context: &Context, device: &Device) -> Result<Option<Program>> {
        let Ok(index) = device.select_binary(TARGETS) else { return Ok(None) };
        Ok(Some(match TARGETS[index] {
            "spir64" => Program::from_il(context, self.spirv)?,
            target => Program::from_binary(context, device, &self.image(target))?,
        }))
    }
}
