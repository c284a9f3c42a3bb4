//! The Level Zero backend, for Intel's GPUs. The loader is opened at run time.
//!
//! A queue is a few immediate command lists, each kept in order: by the driver where it has
//! counter-based events, and by barriers and pooled events where it has not. Level Zero counts no
//! references, so each list holds on to the kernels, events and bytes that its commands still need.

mod api;
mod clock;
mod context;
mod device;
mod info;
mod kernel;
mod platform;
mod program;
mod queue;

use ur_core::backend::Registration;
use ur_core::{Feature, FeatureSet, capabilities, sys};

ur_core::inventory::submit! {
    Registration {
        name: "level_zero",
        kind: sys::Backend::LEVEL_ZERO,
        rules: &capabilities::rules::LEVEL_ZERO,
        implemented: FeatureSet::of(&[
            Feature::IlProgram,
            Feature::ProgramLink,
            Feature::MultiDeviceCompile,
            Feature::SpecializationConstants,
            Feature::GlobalVariables,
            Feature::Fp16,
            Feature::Fp64,
            Feature::Atomic64,
            Feature::SubGroups,
            Feature::Esimd,
            Feature::CooperativeLaunch,
            Feature::UsmHost,
            Feature::UsmDevice,
            Feature::UsmShared,
            Feature::UsmCrossShared,
            Feature::UsmSystemShared,
            Feature::UsmConcurrentAccess,
            Feature::UsmMemcpy2d,
            Feature::UsmContextMemcpy,
            Feature::CounterBasedEvents,
            Feature::CopyEngine,
            Feature::OutOfOrderQueue,
            Feature::Profiling,
            Feature::GlobalTimestamps,
            Feature::TimestampRecording,
            Feature::SubDevices,
            Feature::NativeHandles,
        ]),
        backend: &platform::LevelZero,
    }
}
