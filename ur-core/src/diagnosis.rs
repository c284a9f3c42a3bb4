//! Why a backend has no device, and what to do about it: the findings that `ur doctor` prints, and the
//! probes that are the same for every vendor.

use std::error::Error;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs, io};

use libloading::Library;

/// A kind of reason for a missing device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The driver's library is not installed, or not on the search path.
    LibraryMissing,
    /// The library is there, but another that it needs is absent or too old.
    DependencyMissing,
    /// The library is there, but is damaged or is for another architecture.
    LibraryBroken,
    DriverTooOld,
    /// An OpenCL `.icd` file names a library that does not exist.
    IcdPointsNowhere,
    /// The user may not open a device node.
    NoPermission,
    /// `ONEAPI_DEVICE_SELECTOR` leaves the device out.
    HiddenBySelector,
    /// A vendor's variable, such as `CUDA_VISIBLE_DEVICES`, leaves the device out.
    HiddenByVariable,
    /// The driver works, and finds no device.
    NoDevice,
    /// The driver failed in some other way.
    DriverFailed,
    /// A capability rule file cannot be used.
    BadRules,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::LibraryMissing => "library missing",
            Self::DependencyMissing => "dependency missing",
            Self::LibraryBroken => "library broken",
            Self::DriverTooOld => "driver too old",
            Self::IcdPointsNowhere => "ICD file points nowhere",
            Self::NoPermission => "no permission",
            Self::HiddenBySelector => "hidden by the selector",
            Self::HiddenByVariable => "hidden by a variable",
            Self::NoDevice => "no device",
            Self::DriverFailed => "driver failed",
            Self::BadRules => "bad rule file",
        })
    }
}

/// One finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    pub cause: Cause,
    /// What was seen: the file, version or variable.
    pub detail: String,
    /// What to do, in the imperative.
    pub advice: String,
}

impl Diagnosis {
    pub fn new(cause: Cause, detail: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { cause, detail: detail.into(), advice: advice.into() }
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}; {}", self.cause, self.detail, self.advice)
    }
}

impl Error for Diagnosis {}

/// Loads the first of a driver's `names` (sonames or paths) that loads, for the life of the process.
///
/// `advice` says how to install the library, and is given when none of the names exists.
pub fn load_library(names: &[&str], advice: &str) -> Result<&'static Library, Diagnosis> {
    let mut fault = None;
    for &name in names {
        // SAFETY: loading runs the library's initialisers. A driver that the user installed is
        // trusted as all its later calls are, and as it is never unloaded no finaliser runs early.
        match unsafe { Library::new(name) } {
            Ok(library) => return Ok(Box::leak(Box::new(library))),
            Err(error) => {
                let message = error.source().unwrap_or(&error).to_string();
                fault = fault.or(fault_in_library(name, &message));
            }
        }
    }
    Err(fault.unwrap_or_else(|| {
        Diagnosis::new(Cause::LibraryMissing, format!("cannot find {}", names.join(" or ")), advice)
    }))
}

/// Reads `dlerror`'s message, which opens with the object at fault. `None` if `name` does not exist.
fn fault_in_library(name: &str, message: &str) -> Option<Diagnosis> {
    let (culprit, problem) = message.split_once(": ").unwrap_or((name, message));
    if Path::new(culprit).file_name() != Path::new(name).file_name() {
        return Some(Diagnosis::new(
            Cause::DependencyMissing,
            format!("{name} needs {message}"),
            format!("install or update {culprit}, or add its folder to LD_LIBRARY_PATH"),
        ));
    }
    (!problem.ends_with("No such file or directory")).then(|| {
        let advice = format!("reinstall the package that provides {name}");
        Diagnosis::new(Cause::LibraryBroken, message, advice)
    })
}

/// The first device node that exists and that this user may not read and write. A path that ends in
/// `*`, such as `/dev/dri/renderD*`, stands for all that begin so. No node is opened.
pub fn device_nodes(paths: &[&str]) -> Option<Diagnosis> {
    let node = paths.iter().flat_map(|path| expand(path)).find(|node| access_is_denied(node))?;
    let metadata = fs::metadata(&node).ok()?;
    let (mode, group) = (metadata.mode() & 0o777, metadata.gid());
    let advice = if mode & 0o060 == 0o060 && group != 0 {
        format!("join group {group} (`sudo usermod -aG {group} $USER`) and log in again")
    } else {
        "have the node's owner or mode changed; in a container, pass the device in".to_owned()
    };
    let detail = format!(
        "this user cannot read and write {} (mode {mode:03o}, owner {}, group {group})",
        node.display(),
        metadata.uid(),
    );
    Some(Diagnosis::new(Cause::NoPermission, detail, advice))
}

fn expand(path: &str) -> Vec<PathBuf> {
    let Some((prefix, (folder, _))) = path.strip_suffix('*').zip(path.rsplit_once('/')) else {
        return vec![path.into()];
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut nodes: Vec<_> = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir()))
        .map(|entry| entry.path())
        .filter(|node| node.as_os_str().as_bytes().starts_with(prefix.as_bytes()))
        .collect();
    nodes.sort();
    nodes
}

fn access_is_denied(node: &Path) -> bool {
    let Ok(node) = CString::new(node.as_os_str().as_bytes()) else { return false };
    // SAFETY: `node` is a terminated string that outlives the call.
    let failed = unsafe { libc::access(node.as_ptr(), libc::R_OK | libc::W_OK) } != 0;
    failed && io::Error::last_os_error().kind() == io::ErrorKind::PermissionDenied
}

/// The first of a vendor's device filters, such as `CUDA_VISIBLE_DEVICES`, that is set. Ask only when
/// the driver shows no device, since a filter that leaves some is doing its job.
pub fn hidden_by_variable(variables: &[&str]) -> Option<Diagnosis> {
    variables.iter().find_map(|name| {
        let value = env::var_os(name)?;
        Some(Diagnosis::new(
            Cause::HiddenByVariable,
            format!("{name} is {value:?}, and the driver shows no device"),
            format!("unset {name}, or make it name a device that exists"),
        ))
    })
}
