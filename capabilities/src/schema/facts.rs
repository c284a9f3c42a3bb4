//! What a driver reports about a device.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// The facts that rules test. Text is as the driver gave it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Facts {
    /// Spelled as in `ONEAPI_DEVICE_SELECTOR`: `cuda`, `opencl`, `native_cpu`, ...
    pub backend: String,
    pub name: String,
    pub vendor: String,
    pub vendor_id: u32,
    /// Such as `OpenCL 3.0 NEO`. On CUDA, the compute capability: `9.0`.
    pub device_version: String,
    /// Such as `OpenCL 3.0 PoCL 3.1+debian` or `CUDA 13.0`.
    pub platform_version: String,
    pub driver_version: String,
    /// Such as `sm_90` or `gfx90a:sramecc+:xnack-`.
    pub architecture: String,
    pub device_extensions: BTreeSet<String>,
    pub platform_extensions: BTreeSet<String>,
    /// Those that the backend's rule file declares under `[attributes]`. A flag is 0 or 1.
    pub attributes: BTreeMap<String, i64>,
}
