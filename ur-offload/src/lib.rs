//! The backend for LLVM's liboffload 22, which drives NVIDIA's and AMD's GPUs and has a host device.
//!
//! It uses only the public API of `ur-core`. Where liboffload lacks something, it makes do:
//!
//! - A launch takes one packed block of arguments, so their places are read from the binary.
//! - A copy names the device of each side, so allocations are kept in a table.
//! - Events have no times, so host functions in the queue read the host's clock.
//! - The host device can only copy, so it has ordinary memory, no kernels and immediate queues.

mod api;
mod binary;
mod context;
mod device;
mod kernel;
mod memory;
mod program;
mod queue;
mod stream;

use ur_core::backend::{self, Registration};
use ur_core::diagnosis::{self, Cause, Diagnosis};
use ur_core::{Feature, FeatureSet, Result, capabilities, sys};

use crate::device::Vendor;

ur_core::inventory::submit! {
    Registration {
        name: "offload",
        kind: sys::Backend::OFFLOAD,
        rules: &capabilities::rules::OFFLOAD,
        implemented: FeatureSet::of(&[
            Feature::GlobalVariables,
            Feature::Fp64,
            Feature::Atomic64,
            Feature::NativeAssert,
            Feature::WorkGroupMemory,
            Feature::UsmHost,
            Feature::UsmDevice,
            Feature::UsmShared,
            Feature::UsmMemcpy2d,
            Feature::UsmContextMemcpy,
            Feature::Profiling,
            Feature::GlobalTimestamps,
            Feature::TimestampRecording,
            Feature::NativeHandles,
        ]),
        backend: &Offload,
    }
}

struct Offload;

impl backend::Backend for Offload {
    fn platforms(&self) -> Result<Vec<Box<dyn backend::Platform>>> {
        let api = api::get().map_err(|cause| ur_core::error!(ERROR_UNINITIALIZED, "{cause}"))?;
        Ok(device::platforms(api)?.into_iter().map(|platform| Box::new(platform) as _).collect())
    }

    fn diagnose(&self) -> Vec<Diagnosis> {
        let nodes = || diagnosis::device_nodes(&["/dev/nvidia*", "/dev/kfd"]);
        let cause = match api::get().map(device::platforms) {
            Ok(Ok(platforms)) if platforms.iter().all(|one| one.vendor == Vendor::Host) => {
                let filters = ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"];
                missing_link().or_else(nodes).or_else(|| diagnosis::hidden_by_variable(&filters))
            }
            Ok(_) => None,
            Err(cause) if cause.cause == Cause::DriverFailed => nodes().or(Some(cause.clone())),
            Err(cause) => Some(cause.clone()),
        };
        cause.into_iter().collect()
    }
}

/// liboffload opens a vendor's library by a name that only development packages install.
fn missing_link() -> Option<Diagnosis> {
    let loads = |name: &str| diagnosis::load_library(&[name], "").is_ok();
    let mut links = ["libcuda.so", "libhsa-runtime64.so"].into_iter();
    let link = links.find(|link| loads(&format!("{link}.1")) && !loads(link))?;
    Some(Diagnosis::new(
        Cause::DependencyMissing,
        format!("liboffload opens {link}, and there is only {link}.1"),
        format!("put a link of the name {link} to {link}.1 on the library path"),
    ))
}
