//! The CUDA backend: `ur-stream` over NVIDIA's driver API, version 12.0 or later.
//!
//! Programs are PTX, cubins or fatbins. The driver is loaded at run time.

mod api;
mod chain;
mod device;
mod driver;
mod error;
mod image;
mod management;
mod memory;
mod module;

use std::sync::LazyLock;

use api::Api;
use ur_core::backend::{self, Registration};
use ur_core::diagnosis::{self, Cause, Diagnosis};
use ur_core::{Feature, Result, capabilities, sys};
use ur_stream::Driver;

ur_core::inventory::submit! {
    Registration {
        name: "cuda",
        kind: sys::Backend::CUDA,
        rules: &capabilities::rules::CUDA,
        implemented: ur_stream::FEATURES.with(Feature::ProgramLink).with(Feature::ClusterLaunch),
        backend: &Backend,
    }
}

/// The driver, once it has started.
struct Cuda {
    api: &'static Api,
    /// As the driver gives it: 12040 is 12.4.
    version: i32,
    has_devices: bool,
}

static CUDA: LazyLock<Result<Cuda, Diagnosis>> = LazyLock::new(Cuda::start);

const OLDEST_VERSION: i32 = 12000;
const UPDATE_ADVICE: &str = "install NVIDIA's driver, release 525 or later";

impl Cuda {
    fn start() -> Result<Self, Diagnosis> {
        let library = diagnosis::load_library(&["libcuda.so.1"], UPDATE_ADVICE)?;
        let broken = |detail: String| {
            Diagnosis::new(Cause::LibraryBroken, detail, "reinstall NVIDIA's driver")
        };
        let version = api::driver_version(library).map_err(broken)?;
        if version < OLDEST_VERSION {
            let detail =
                format!("the driver has CUDA {}, and 12.0 is needed", version_text(version));
            return Err(Diagnosis::new(Cause::DriverTooOld, detail, UPDATE_ADVICE));
        }
        let api = &*Box::leak(Box::new(Api::load(library).map_err(broken)?));
        // SAFETY: the call has no preconditions.
        let has_devices = match unsafe { api.cuInit(0) } {
            Ok(()) => true,
            Err(error) if error.driver_code() == Some(error::NO_DEVICE) => false,
            Err(error) => {
                let advice = "check that `nvidia-smi` works, and that libcuda.so.1 is the kernel module's own";
                return Err(Diagnosis::new(Cause::DriverFailed, error.message(), advice));
            }
        };
        Ok(Self { api, version, has_devices })
    }
}

fn version_text(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

struct Backend;

impl backend::Backend for Backend {
    fn platforms(&self) -> Result<Vec<Box<dyn backend::Platform>>> {
        ur_stream::platforms(
            CUDA.as_ref().map_err(|cause| ur_core::error!(ERROR_UNINITIALIZED, "{cause}"))?,
        )
    }

    fn diagnose(&self) -> Vec<Diagnosis> {
        let nodes = || diagnosis::device_nodes(&["/dev/nvidia*"]);
        let cause = match &*CUDA {
            Ok(cuda) if cuda.device_count().is_ok_and(|count| count > 0) => None,
            Ok(_) => diagnosis::hidden_by_variable(&["CUDA_VISIBLE_DEVICES"]).or_else(nodes),
            Err(cause) if cause.cause == Cause::DriverFailed => {
                nodes().or_else(|| Some(cause.clone()))
            }
            Err(cause) => Some(cause.clone()),
        };
        cause.into_iter().collect()
    }
}
