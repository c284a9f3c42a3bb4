//! `cargo xtask dist`: the `ur` command, and each release's headers and shared libraries.
//!
//! rustc cannot give a `cdylib` a soname or symbol versions. So `ur-abi` is built as a static
//! library, once per backend and once with all of them, and linked here once per release.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;
use xshell::{Shell, cmd};

use crate::api::{Api, Release};
use crate::generate::{exports_folder, headers_folder};
use crate::{cargo, lock_folder, root, target};

#[derive(clap::Args, Default)]
pub struct Options {
    /// Build only for this oneAPI release, such as 2026.2. May be repeated.
    #[arg(long = "release-name", value_name = "RELEASE")]
    pub releases: Vec<String>,
    /// Build only this backend's adapter, or with `loader` the loader, and not `ur`. May be repeated.
    #[arg(long = "backend", value_name = "BACKEND")]
    pub backends: Vec<String>,
    /// Build without optimisation, which is quicker.
    #[arg(long)]
    pub debug: bool,
}

#[derive(clap::Args)]
pub struct LinkOptions {
    /// A static library of a backend and `ur-abi`.
    pub archive: PathBuf,
    /// The NAME in libur_adapter_NAME.so.0.
    #[arg(long)]
    pub name: String,
    /// The oneAPI release whose loader will load it, such as 2026.2.
    #[arg(long = "release-name")]
    pub release: String,
    /// The folder to write it to.
    #[arg(long, default_value = ".")]
    pub out: PathBuf,
}

/// One of the shared libraries that each release gets.
pub struct Library {
    /// `loader`, or the Cargo feature of an adapter's backend.
    pub name: String,
    pub features: Vec<String>,
    pub soname: String,
    pub symbol_version: String,
}

impl Library {
    /// The adapter that a Cargo feature gives, under the backend's name.
    fn adapter(feature: &str, backend: &str) -> Self {
        let stem = format!("libur_adapter_{}", backend.replace('-', "_"));
        Self {
            name: feature.to_owned(),
            features: vec![feature.to_owned()],
            soname: format!("{stem}.so.0"),
            symbol_version: format!("{}_0.0", stem.to_uppercase()),
        }
    }

    pub fn is_loader(&self) -> bool {
        self.name == "loader"
    }
}

pub fn folder() -> PathBuf {
    target().join("dist")
}

/// The folder with our `include/` and `lib/` for `release`.
pub fn prefix(release: &Release) -> PathBuf {
    folder().join(release.folder_name())
}

/// An adapter for each of `ur-abi`'s features, and the loader with the default ones.
pub fn libraries() -> Result<Vec<Library>> {
    let manifest: toml::Value =
        toml::from_str(&fs::read_to_string(root().join("ur-abi/Cargo.toml"))?)?;
    let features: Vec<String> = manifest["features"]["default"].clone().try_into()?;
    let upstream_names = &manifest["package"]["metadata"]["adapter-names"];
    let adapter = |feature: &String| {
        let name = upstream_names.get(feature).and_then(toml::Value::as_str).unwrap_or(feature);
        Library::adapter(feature, name)
    };
    let backends = manifest["features"].as_table().into_iter().flat_map(toml::Table::keys);
    let mut libraries: Vec<_> = backends.filter(|name| *name != "default").map(adapter).collect();
    libraries.push(Library {
        name: "loader".to_owned(),
        features,
        soname: "libur_loader.so.0".to_owned(),
        symbol_version: "LIBUR_LOADER_0.12".to_owned(),
    });
    Ok(libraries)
}

pub fn run(api: &Api, options: &Options) -> Result<()> {
    let releases = choose(api.releases(), &options.releases, |release| release.name.to_string())?;
    let libraries = libraries()?;
    let libraries = choose(&libraries, &options.backends, |library| library.name.clone())?;
    let (profile, built) = if options.debug { ("dev", "debug") } else { ("release", "release") };
    let (cargo, built) = (cargo(), target().join(built));
    let sh = Shell::new()?;
    sh.change_dir(root());
    let _shared_target = sh.push_env("CARGO_TARGET_DIR", target());
    // Each build overwrites the archive of the one before.
    let _lock = lock_folder(&folder())?;

    for release in &releases {
        copy_headers(release)?;
    }
    for library in libraries {
        let features = library.features.join(",");
        let only = ["--no-default-features", "--features", &features];
        cmd!(
            sh,
            "{cargo} rustc -p ur-abi --lib --crate-type staticlib --profile {profile} {only...}"
        )
        .run()?;
        for release in &releases {
            let lib = prefix(release).join("lib");
            link(&sh, &built.join("libur_abi.a"), library, release, &lib, options.debug)?;
        }
    }
    if options.backends.is_empty() {
        cmd!(sh, "{cargo} build -p ur-cli --profile {profile}").run()?;
        copy(&built.join("ur"), &folder().join("bin/ur"))?;
    }
    Ok(())
}

/// Makes an adapter library of a backend from outside the project, and gives its path.
pub fn link_adapter(api: &Api, options: &LinkOptions) -> Result<PathBuf> {
    let LinkOptions { archive, name, release, out } = options;
    ensure!(
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)),
        "the name `{name}` may hold only letters, digits, `-` and `_`"
    );
    ensure!(archive.is_file(), "there is no file {}", archive.display());
    let release =
        choose(api.releases(), std::slice::from_ref(release), |one| one.name.to_string())?[0];
    let library = Library::adapter("adapter", name);
    link(&Shell::new()?, archive, &library, release, out, true)?;
    Ok(out.join(library.soname))
}

/// The items with one of the `wanted` names, or all if none is wanted.
fn choose<'a, T>(all: &'a [T], wanted: &[String], name: fn(&T) -> String) -> Result<Vec<&'a T>> {
    let names: Vec<_> = all.iter().map(name).collect();
    for choice in wanted {
        ensure!(names.contains(choice), "`{choice}` is not one of {}", names.join(", "));
    }
    Ok(all.iter().filter(|item| wanted.is_empty() || wanted.contains(&name(item))).collect())
}

fn copy_headers(release: &Release) -> Result<()> {
    let source = root().join(headers_folder(release));
    for entry in WalkDir::new(&source) {
        let path = entry?.into_path();
        if path.is_file() {
            copy(&path, &prefix(release).join("include").join(path.strip_prefix(&source)?))?;
        }
    }
    Ok(())
}

fn link(
    sh: &Shell,
    archive: &Path,
    library: &Library,
    release: &Release,
    lib: &Path,
    debug: bool,
) -> Result<()> {
    let Library { soname, symbol_version, .. } = library;
    let exports = root().join(exports_folder(release));
    let functions = library.is_loader().then(|| exports.join("functions.ld"));
    let scratch = sh.create_temp_dir()?;
    let map = scratch.path().join("exports.map");
    // The linker scripts define every symbol that starts this way.
    sh.write_file(&map, format!("{symbol_version} {{ global: ur[A-Z]*; local: *; }};"))?;
    let flags = [
        // The loader and the adapters export the same names; each must call its own.
        "-Wl,-Bsymbolic",
        // Intel's loader calls dlclose, while our threads and a driver's may still be running.
        "-Wl,-z,nodelete",
        "-Wl,-z,defs,-z,relro,-z,now,--gc-sections,--as-needed",
    ];
    let strip = (!debug).then_some("-Wl,--strip-debug");
    replace(&lib.join(soname), |output| {
        // The whole archive, because nothing refers to the code that registers a backend.
        let command = cmd!(
            sh,
            "cc -shared -o {output} {flags...} {strip...} -Wl,-soname,{soname}
             -Xlinker --version-script={map} {exports}/getters.ld {functions...}
             -Wl,--whole-archive {archive} -Wl,--no-whole-archive -lutil -lrt -lpthread -lm -ldl"
        );
        Ok(command.quiet().run()?)
    })?;
    if library.is_loader() {
        replace(&lib.join("libur_loader.so"), |link| Ok(symlink(soname, link)?))?;
    }
    Ok(())
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    replace(to, |draft| Ok(fs::copy(from, draft).map(drop)?))
}

/// Has `write` make a file and renames it to `path`, so that a process that has the old file
/// mapped is unharmed.
fn replace(path: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let draft = path.with_added_extension("new");
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::remove_file(&draft).ok();
    write(&draft).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(fs::rename(draft, path)?)
}
