//! The kernels of `tests/kernels`, in whichever form a device takes.

mod cpu;

use ur_runtime::{Context, Device, Metadata, Program, Result};

/// One source file of `tests/kernels`.
#[derive(Clone, Copy)]
pub struct Source {
    name: &'static str,
    text: &'static str,
    pub spirv: &'static [u8],
    ptx: &'static [u8],
}

macro_rules! source {
    ($name:literal) => {
        Source {
            name: $name,
            text: concat!(
                include_str!("../../kernels/dialect.h"),
                include_str!(concat!("../../kernels/", $name, ".c"))
            ),
            spirv: include_bytes!(concat!("../../kernels/generated/", $name, ".spv")),
            ptx: include_bytes!(concat!("../../kernels/generated/", $name, ".ptx")),
        }
    };
}

pub const MAIN: Source = source!("main");
pub const VARIABLE: Source = source!("variable");
pub const CALLER: Source = source!("caller");
pub const CALLEE: Source = source!("callee");
pub const FP16: Source = source!("fp16");
pub const FP64: Source = source!("fp64");
pub const ATOMIC64: Source = source!("atomic64");
pub const SUB_GROUPS: Source = source!("sub_groups");
pub const ASSERT: Source = source!("assert");

pub const CONSTANT_SPIRV: &[u8] = include_bytes!("../../kernels/generated/constant.spv");
pub const BFLOAT16_SPIRV: &[u8] = include_bytes!("../../kernels/generated/bfloat16.spv");
pub const ESIMD_SPIRV: &[u8] = include_bytes!("../../kernels/generated/esimd.spv");
pub const SUB_GROUP_CLOCK_SPIRV: &[u8] =
    include_bytes!("../../kernels/generated/clock_sub_group.spv");
pub const WORK_GROUP_CLOCK_SPIRV: &[u8] =
    include_bytes!("../../kernels/generated/clock_work_group.spv");
pub const DEVICE_CLOCK_SPIRV: &[u8] = include_bytes!("../../kernels/generated/clock_device.spv");
pub const VARIABLE_CUBIN: &[u8] = include_bytes!("../../kernels/generated/variable.sm_90.cubin");
pub const VARIABLE_FATBIN: &[u8] = include_bytes!("../../kernels/generated/variable.fatbin");

/// The `Sample` of `main.c`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Sample {
    pub large: u64,
    pub medium: u32,
    pub small: [u16; 2],
}

/// The error's message on a device that has only memory.
pub const NO_KERNELS: &str = "the device runs no kernels";

/// The target of the images that the tests give a device.
pub fn target(device: &Device) -> Result<&'static str> {
    let takes_none = device.backend().binary_targets().is_empty();
    ur_runtime::ensure!(!takes_none, ERROR_INVALID_BINARY, "{NO_KERNELS}");
    let targets = ["ur_cpu", "nvptx64", "spir64", "opencl_c", "hip_source"];
    device.select_binary(&targets).map(|index| targets[index])
}

impl Source {
    /// A program for all devices of the context, not yet built.
    pub fn program(&self, context: &Context) -> Result<Program> {
        self.program_with(context, Metadata::default())
    }

    pub fn program_with(&self, context: &Context, metadata: Metadata) -> Result<Program> {
        let binary = match target(&context.devices()[0])? {
            "spir64" => return Program::from_il_with_metadata(context, self.spirv, metadata),
            "ur_cpu" => cpu::module(self.name).register(),
            "nvptx64" => self.ptx.to_vec(),
            "hip_source" => format!("//!hip\n{}", self.text).into_bytes(),
            _ => format!("//!opencl-c\n{}", self.text).into_bytes(),
        };
        let binaries: Vec<_> =
            context.devices().iter().map(|device| (device, &binary[..])).collect();
        Program::from_binaries(context, &binaries, metadata)
    }

    pub fn build(&self, context: &Context) -> Result<Program> {
        let program = self.program(context)?;
        program.build("").map(|()| program)
    }
}
