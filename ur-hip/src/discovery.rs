//! Finding ROCm, and saying why it shows no device.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::LazyLock;

use hip_sys::{Compiler, Runtime, hipErrorNoDevice};
use libloading::Library;
use libloading::os::unix;
use ur_core::backend::{Backend, Platform};
use ur_core::diagnosis::{self, Cause, Diagnosis};
use ur_core::{Result, error};

use crate::api::{call, output, unless};
use crate::device::Device;
use crate::driver::Hip;

/// ROCm 5 lays out device properties and memory types differently.
const MAJOR_VERSIONS: RangeInclusive<i32> = 6..=7;
const RUNTIMES: [&str; 2] = ["libamdhip64.so.7", "libamdhip64.so.6"];
/// Opened only when there is none of those, to tell the user what they have.
const OTHER_RUNTIMES: [&str; 2] = ["libamdhip64.so.5", "libamdhip64.so"];
const INSTALL: &str = "install the HIP runtime of ROCm 6 or 7, or set ROCM_PATH to where it is";
const GRAPHS_VARIABLE: &str = "UR_HIP_GRAPHS";
const FILTERS: [&str; 4] =
    ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];

pub struct Rocm;

/// What `hipRuntimeGetVersion` gives.
#[derive(Clone, Copy)]
pub struct Version(i32);

impl Version {
    fn major(self) -> i32 {
        self.0 / 10_000_000
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major(), self.0 / 100_000 % 100, self.0 % 100_000)
    }
}

static HIP: LazyLock<Result<Hip, Diagnosis>> = LazyLock::new(|| {
    let library = open_runtime()?;
    let version = version_of(library)?;
    // SAFETY: that is the HIP runtime, in a version that has the header's types.
    let api = unsafe { Runtime::load(library) }.map_err(|name| lacks("libamdhip64", name))?;
    let api = &*Box::leak(Box::new(api));
    let devices = list_devices(api).map_err(|error| {
        let advice = "check that `rocminfo` works; AMD_LOG_LEVEL=3 shows HIP's own log";
        Diagnosis::new(Cause::DriverFailed, error.message(), advice)
    })?;
    // hipRTC brings LLVM with it, which a machine without an AMD GPU need not load.
    let compiler = (!devices.is_empty()).then(|| open_compiler(version));
    Ok(Hip {
        api,
        version,
        devices,
        compiler,
        modules: Default::default(),
        graphs: graphs_wanted()?,
    })
});

/// Graphs are off by default: in ROCm, each rewrite of a node takes memory that only destroying the
/// graph gives back, and each launch of one stalls its stream until a host callback has run.
fn graphs_wanted() -> Result<bool, Diagnosis> {
    ur_stream::switch(GRAPHS_VARIABLE, false).map_err(|error| {
        Diagnosis::new(Cause::HiddenByVariable, error.message(), format!("unset {GRAPHS_VARIABLE}"))
    })
}

/// Opens the first of `names` that the system finds, or else that ROCm's own folder holds.
fn open(names: &[&str], advice: &str) -> Result<&'static Library, Diagnosis> {
    let root = std::env::var_os("ROCM_PATH").filter(|path| !path.is_empty());
    let folder = PathBuf::from(root.unwrap_or("/opt/rocm".into())).join("lib");
    let paths: Vec<_> = names.iter().map(|name| folder.join(name)).collect();
    let paths = paths.iter().filter(|path| path.exists()).filter_map(|path| path.to_str());
    diagnosis::load_library(&names.iter().copied().chain(paths).collect::<Vec<_>>(), advice)
}

fn open_runtime() -> Result<&'static Library, Diagnosis> {
    // A program that calls HIP itself must share its runtime with us.
    let in_use = RUNTIMES.iter().find(|&&name| {
        // SAFETY: this loads nothing, so no initialiser runs.
        unsafe { unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok()
    });
    match open(in_use.map_or(&RUNTIMES[..], std::slice::from_ref), INSTALL) {
        Err(missing) if missing.cause == Cause::LibraryMissing => {
            open(&OTHER_RUNTIMES, INSTALL).or(Err(missing))
        }
        opened => opened,
    }
}

fn version_of(library: &Library) -> Result<Version, Diagnosis> {
    const NAME: &str = "hipRuntimeGetVersion";
    // SAFETY: every ROCm gives the function this type.
    let ask = unsafe { library.get::<unsafe extern "C" fn(*mut i32) -> u32>(NAME) };
    let ask = ask.map_err(|_| lacks("libamdhip64", NAME))?;
    let mut version = Version(0);
    // SAFETY: the output has room.
    let code = unsafe { ask(&raw mut version.0) };
    let (cause, detail) = match version.major() {
        major if MAJOR_VERSIONS.contains(&major) => return Ok(version),
        // ROCm 6 and 7 answer even when they have no device.
        _ if code != 0 => {
            (Cause::DriverTooOld, format!("{NAME} fails with {code}, as before ROCm 6"))
        }
        ..6 => (Cause::DriverTooOld, format!("HIP is version {version}, which is older than 6.0")),
        _ => (Cause::DriverFailed, format!("HIP is version {version}, whose interface is unknown")),
    };
    Err(Diagnosis::new(cause, detail, INSTALL))
}

fn lacks(library: &str, function: &str) -> Diagnosis {
    Diagnosis::new(Cause::LibraryBroken, format!("{library} has no {function}"), "reinstall ROCm")
}

fn open_compiler(version: Version) -> Result<Compiler, Diagnosis> {
    let name = format!("libhiprtc.so.{}", version.major());
    let advice = "install hipRTC, which HIP source and fills with wide patterns need";
    // SAFETY: that name belongs to hipRTC.
    unsafe { Compiler::load(open(&[&name], advice)?) }.map_err(|function| lacks(&name, function))
}

fn list_devices(api: &Runtime) -> Result<Vec<Device>> {
    // SAFETY: the output is an integer.
    let count = unsafe {
        // Without a GPU, the first call can fail in other ways before the second says so.
        let started = call!(api => hipInit(0));
        let count = unless(hipErrorNoDevice, output(|out| call!(api => hipGetDeviceCount(out))))?;
        count.map_or(Ok(0), |count| started.map(|()| count))?
    };
    (0..count).map(|ordinal| Device::new(api, ordinal)).collect()
}

impl Backend for Rocm {
    fn platforms(&self) -> Result<Vec<Box<dyn Platform>>> {
        let hip = HIP.as_ref().map_err(|finding| error!(ERROR_UNINITIALIZED, "{finding}"))?;
        ur_stream::platforms(hip)
    }

    fn diagnose(&self) -> Vec<Diagnosis> {
        let (finding, started) = match &*HIP {
            Ok(hip) if !hip.devices.is_empty() => {
                return hip.compiler.iter().filter_map(|rtc| rtc.as_ref().err()).cloned().collect();
            }
            Ok(_) => (None, true),
            Err(finding) => (Some(finding.clone()), finding.cause == Cause::DriverFailed),
        };
        let mut findings = Vec::from_iter(finding);
        if started {
            findings.extend(diagnosis::device_nodes(&["/dev/kfd", "/dev/dri/renderD*"]));
            findings.extend(diagnosis::hidden_by_variable(&FILTERS));
        }
        if findings.is_empty() && !std::path::Path::new("/dev/kfd").exists() {
            let advice =
                "load the amdgpu kernel module; in a container, pass in /dev/kfd and /dev/dri";
            findings.push(Diagnosis::new(Cause::NoDevice, "there is no /dev/kfd", advice));
        }
        findings
    }
}
