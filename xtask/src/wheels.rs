//! Installs the pinned wheels of `xtask/wheels/` under `target/`, and says how tests find them.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::api::{Api, Release};
use crate::{dist, lock_folder, root, target};

/// The wheel's OpenCL loader and what it needs. Tests get only these on their library path: the
/// wheels' whole `lib/` would also put Intel's adapters there.
const OPENCL_LIBRARIES: [&str; 6] =
    ["libOpenCL.so", "libOpenCL.so.1", "libimf.so", "libintlc.so.5", "libirng.so", "libsvml.so"];

pub fn folder() -> PathBuf {
    target().join("wheels")
}

/// The virtual environment with Intel's `include/` and `lib/` for `release`.
pub fn prefix(release: &Release) -> PathBuf {
    folder().join(release.folder_name())
}

/// Installs whatever is missing or was installed from other pins.
pub fn install(api: &Api) -> Result<()> {
    let sh = Shell::new()?;
    let _lock = lock_folder(&folder())?;
    for release in api.releases() {
        let name = release.folder_name();
        install_release(&sh, release).with_context(|| format!("cannot install {name}'s wheels"))?;
    }
    let links = sh.create_dir(folder().join("opencl"))?;
    for library in OPENCL_LIBRARIES {
        let wanted = PathBuf::from("..").join(newest(api)?.folder_name()).join("lib").join(library);
        let link = links.join(library);
        if fs::read_link(&link).ok().as_ref() != Some(&wanted) {
            fs::remove_file(&link).ok();
            symlink(wanted, link)?;
        }
    }
    Ok(())
}

fn install_release(sh: &Shell, release: &Release) -> Result<()> {
    let pins = root().join(format!("xtask/wheels/{}.txt", release.folder_name()));
    let prefix = prefix(release);
    // Written last, so that an interrupted installation starts again.
    let installed = prefix.join("installed.txt");
    if sh.read_file(&installed).ok() == Some(sh.read_file(&pins)?) {
        return Ok(());
    }
    cmd!(sh, "python3 -m venv --clear {prefix}").run()?;
    let options = ["--no-deps", "--no-cache-dir", "--no-compile", "--disable-pip-version-check"];
    cmd!(
        sh,
        "{prefix}/bin/python -m pip install --quiet {options...} --only-binary :all: -r {pins}"
    )
    .run()?;
    Ok(sh.copy_file(pins, installed)?)
}

/// The variables that tests run with. `docs/c-api.md` lists them.
pub fn test_environment(api: &Api) -> Result<Vec<(&'static str, OsString)>> {
    let newest = prefix(newest(api)?);
    let prepend = |variable, path: PathBuf| {
        let inherited = env::var_os(variable).unwrap_or_default();
        let rest = env::split_paths(&inherited).filter(|p| *p != path && !p.as_os_str().is_empty());
        env::join_paths([path.clone()].into_iter().chain(rest)).map(|value| (variable, value))
    };
    Ok(vec![
        ("UR_TEST_DIST", dist::folder().into()),
        ("UR_TEST_WHEELS", folder().into()),
        ("UR_TEST_PYTHON", newest.join("bin/python").into()),
        // The wheel's own .icd file has a wrong path. Its loader reads /etc/OpenCL/vendors too.
        prepend("OCL_ICD_FILENAMES", newest.join("lib/libintelocl.so"))?,
        prepend("LD_LIBRARY_PATH", folder().join("opencl"))?,
    ])
}

fn newest(api: &Api) -> Result<&Release> {
    api.releases().iter().max_by_key(|release| release.name).context("api/ lists no release")
}
