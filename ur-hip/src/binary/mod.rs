//! The binaries that a program can be made from, and which part of one a device gets.

mod bundle;
mod code_object;
mod target;

pub use code_object::{CodeObject, Kernel};
use target::Target;
use ur_core::{Result, error};

/// The first line of HIP source that is passed as a binary.
pub const SOURCE_MARK: &str = "//!hip";

/// The text of a binary that is source, without what an editor or a C caller puts around it.
pub fn source(binary: &[u8]) -> Option<&[u8]> {
    let text = binary.strip_prefix("\u{feff}".as_bytes()).unwrap_or(binary);
    let first_line = text.split(|&byte| byte == b'\n').next()?;
    (first_line.trim_ascii() == SOURCE_MARK.as_bytes())
        .then(|| text.strip_suffix(b"\0").unwrap_or(text))
}

/// The source, or the checked code object, that suits a device of that architecture best.
pub fn select(binary: &[u8], architecture: &str) -> Result<Vec<u8>> {
    if source(binary).is_some() {
        return Ok(binary.into());
    }
    let device = Target::parse(architecture)
        .ok_or_else(|| error!(ERROR_INVALID_DEVICE, "{architecture:?} is no AMD GPU"))?;
    let binary = bundle::decompress(binary)?;
    let code = match bundle::entries(&binary)? {
        Some(entries) => best(&entries, &device)?,
        None => &binary,
    };
    // A bundle's label may be wrong, so the code object has the last word.
    best(&[(&CodeObject::parse(code)?.target, code)], &device).map(Vec::from)
}

fn best<'a>(entries: &[(&str, &'a [u8])], device: &Target<'_>) -> Result<&'a [u8]> {
    let targets = || entries.iter().filter_map(|&(id, code)| Some((Target::parse(id)?, code)));
    let fitting = targets().filter_map(|(target, code)| Some((target.fit(device)?, code)));
    fitting.max_by_key(|&(fit, _)| fit).map(|(_, code)| code).ok_or_else(|| {
        let names: Vec<_> = targets().map(|(target, _)| target.name).collect();
        let names = if names.is_empty() { "no AMD GPU".into() } else { names.join(", ") };
        error!(ERROR_INVALID_BINARY, "the binary is for {names}, but the device is {}", device.name)
    })
}
