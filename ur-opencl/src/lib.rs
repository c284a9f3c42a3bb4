//! The OpenCL backend, for OpenCL 1.2 to 3.x, with or without USM and SPIR-V.
//!
//! Objects are thin owners of the driver's handles, and an event's ticket is its `cl_event`.
//! Whatever is optional is decided by `capabilities/rules/opencl.toml`: the code here reports
//! facts and tests features.
//!
//! A device that takes no SPIR-V gets kernels as OpenCL C: a "binary" whose first line is
//! `//!opencl-c` is compiled as source.

mod context;
mod device;
mod doctor;
mod driver;
mod extensions;
mod kernel;
mod platform;
mod program;
mod queue;

use ur_core::backend::Registration;
use ur_core::{Feature, FeatureSet, capabilities, sys};

ur_core::inventory::submit! {
    Registration {
        name: "opencl",
        kind: sys::Backend::OPENCL,
        rules: &capabilities::rules::OPENCL,
        implemented: FeatureSet::of(&[
            Feature::IlProgramCore,
            Feature::IlProgramKhr,
            Feature::IlProgram,
            Feature::ProgramLink,
            Feature::MultiDeviceCompile,
            Feature::SpecializationConstants,
            Feature::GlobalVariables,
            Feature::Fp16,
            Feature::Fp64,
            Feature::Bfloat16Conversions,
            Feature::Atomic64,
            Feature::SubGroups,
            Feature::NativeAssert,
            Feature::Esimd,
            Feature::ClockSubGroup,
            Feature::ClockWorkGroup,
            Feature::ClockDevice,
            Feature::UsmHost,
            Feature::UsmDevice,
            Feature::UsmShared,
            Feature::UsmCrossShared,
            Feature::UsmSystemShared,
            Feature::UsmConcurrentAccess,
            Feature::UsmMemcpy2d,
            Feature::UsmContextMemcpy,
            Feature::HostTransfers,
            Feature::OutOfOrderQueue,
            Feature::ConcurrentMarkers,
            Feature::ExactWaits,
            Feature::PromptQueueRelease,
            Feature::Profiling,
            Feature::GlobalTimestamps,
            Feature::TimestampRecording,
            Feature::SubDevices,
            Feature::NativeHandles,
        ]),
        backend: &platform::OpenCl,
    }
}
