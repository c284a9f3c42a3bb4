//! `ur caps --record`.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ur_runtime::capabilities::Recording;

/// Keeps a file's name well under every file system's limit.
const LONGEST_STEM: usize = 100;

/// Writes a file named after the device. One that says the same is reused, and one that differs is
/// left alone: the new file gets a number.
pub fn write(folder: &Path, recording: &Recording) -> Result<PathBuf> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let stem = stem(&format!("{} {}", recording.facts.backend, recording.facts.name));
    let mut path = folder.join(format!("{stem}.toml"));
    let mut number = 1;
    loop {
        match File::create_new(&path)
            .and_then(|mut file| file.write_all(recording.to_toml().as_bytes()))
        {
            Ok(()) => return Ok(path),
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                return Err(error).with_context(|| format!("cannot write {}", path.display()));
            }
            Err(_) if Recording::load(&path).as_ref() == Ok(recording) => return Ok(path),
            Err(_) => number += 1,
        }
        path = folder.join(format!("{stem}-{number}.toml"));
    }
}

fn stem(name: &str) -> String {
    let name = name.to_lowercase().replace("(r)", "").replace("(tm)", "");
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    stem.truncate(LONGEST_STEM);
    stem
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_devices_name_stays_within_the_folder() {
        assert_eq!(super::stem("opencl Intel(R) Xeon(R) @ 2.6GHz"), "opencl-intel-xeon-2-6ghz");
        assert_eq!(super::stem("cuda ../../é/x"), "cuda-x");
    }
}
