//! Why the loader shows fewer devices than the machine has.

use std::path::{Path, PathBuf};
use std::{env, fs};

use ur_core::diagnosis::{self, Cause, Diagnosis};
use ur_core::{Error, ResultCode};

const VENDORS: &str = "/etc/OpenCL/vendors";
const VENDORS_VARIABLE: &str = "OCL_ICD_VENDORS";
const LIBRARIES_VARIABLE: &str = "OCL_ICD_FILENAMES";

/// The device filters of the drivers of NVIDIA, AMD, Intel and PoCL.
const FILTERS: [&str; 5] = [
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ROCR_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK",
    "POCL_DEVICES",
];

/// The loader passes over a driver that does not load without a word, so this loads each itself.
pub fn examine(faults: &[Error], any_device: bool) -> Vec<Diagnosis> {
    let vendors = env::var_os(VENDORS_VARIABLE).filter(|value| !value.is_empty());
    let place = vendors.as_ref().map_or(Path::new(VENDORS), Path::new);
    let files = icd_files(place);
    let listed = env::var(LIBRARIES_VARIABLE).unwrap_or_default();
    let listed: Vec<_> = listed.split(':').filter(|library| !library.is_empty()).collect();

    let mut findings: Vec<_> = faults.iter().map(failed).collect();
    findings.extend(files.iter().filter_map(|file| examine_file(file)));
    findings
        .extend(listed.iter().filter_map(|library| examine_driver(LIBRARIES_VARIABLE, library)));
    if any_device {
        return findings;
    }
    if files.is_empty() && listed.is_empty() {
        let detail = format!("{} holds no .icd file", place.display());
        findings.push(match vendors {
            Some(_) => Diagnosis::new(
                Cause::HiddenByVariable,
                format!("{VENDORS_VARIABLE} is set, and {detail}"),
                format!(
                    "unset {VENDORS_VARIABLE}, or make it name the folder of a driver's .icd file"
                ),
            ),
            None => Diagnosis::new(
                Cause::LibraryMissing,
                format!("no OpenCL driver is registered: {detail}"),
                "install your device's OpenCL driver, or pocl-opencl-icd for the CPU",
            ),
        });
    } else {
        findings.extend(diagnosis::hidden_by_variable(&FILTERS));
        findings.extend(diagnosis::device_nodes(&[
            "/dev/dri/renderD*",
            "/dev/kfd",
            "/dev/nvidia*",
        ]));
    }
    findings
}

pub fn failed(error: &Error) -> Diagnosis {
    let cause = match error.code() {
        ResultCode::ERROR_UNSUPPORTED_VERSION => Cause::DriverTooOld,
        _ => Cause::DriverFailed,
    };
    Diagnosis::new(cause, error.message(), "update or reinstall the driver")
}

/// The `.icd` files in a folder. One of the loaders also takes a single file in its place.
fn icd_files(place: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(place).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = entries.chain(place.is_file().then(|| place.into())).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "icd"));
    files.sort();
    files
}

fn examine_file(file: &Path) -> Option<Diagnosis> {
    let name = file.display().to_string();
    match fs::read(file) {
        // Loaders drop the line feed and nothing else, so a carriage return is part of the name.
        Ok(bytes) => examine_driver(&name, String::from_utf8_lossy(&bytes).split('\n').next()?),
        Err(error) => Some(Diagnosis::new(
            Cause::IcdPointsNowhere,
            format!("cannot read {name}: {error}"),
            format!("make {name} readable, or remove it"),
        )),
    }
}

/// `origin` is the file or the variable that names `library`.
fn examine_driver(origin: &str, library: &str) -> Option<Diagnosis> {
    let nowhere = || {
        Diagnosis::new(
            Cause::IcdPointsNowhere,
            format!("{origin} names {library:?}, which does not exist"),
            format!("put the full path of the driver's library in {origin}, or remove it"),
        )
    };
    if library.is_empty() {
        return Some(nowhere());
    }
    let finding = diagnosis::load_library(&[library], "").err()?;
    Some(if finding.cause == Cause::LibraryMissing { nowhere() } else { finding })
}
