//! The names, versions and contents of the shared libraries that `dist` writes.

use std::collections::BTreeSet;
use std::path::Path;

use xshell::{Shell, cmd};
use xtask::dist;

use crate::support::{API, assert_same, intel, ours, stdout};

fn inspect(tool: &str, options: &[&str], library: &Path) -> String {
    let sh = Shell::new().unwrap();
    stdout(cmd!(sh, "{tool} {options...} {library}").env("LC_ALL", "C"))
}

/// Each exported function, as `name@@version`.
fn exports(library: &Path) -> BTreeSet<String> {
    let symbols = inspect("nm", &["--dynamic", "--defined-only"], library);
    // The one absolute symbol is the version itself.
    let defined = symbols.lines().filter(|line| !line.contains(" A "));
    defined.map(|line| line.split_once(" T ").map_or(line, |(_, name)| name).to_owned()).collect()
}

#[test]
fn the_loader_exports_what_intels_does_but_for_the_printers() {
    for release in API.releases() {
        let [ours, mut intel] =
            [ours, intel].map(|side| exports(&side(release).join("lib/libur_loader.so.0")));
        intel.retain(|symbol| !symbol.starts_with("urPrint"));
        assert_same(&format!("loader exports of {}", release.name), &ours, &intel);
    }
}

#[test]
fn the_loader_has_all_that_libsycl_imports() {
    let mut checked = 0;
    for release in API.releases() {
        let ours = exports(&ours(release).join("lib/libur_loader.so.0"));
        let imports = inspect(
            "nm",
            &["--dynamic", "--undefined-only"],
            &intel(release).join("lib/libsycl.so"),
        );
        for import in imports.split_whitespace().filter(|word| word.contains("@LIBUR")) {
            assert!(ours.contains(&import.replace('@', "@@")), "{import} in {}", release.name);
            checked += 1;
        }
    }
    assert!(checked > 500, "only {checked} imports were found");
}

#[test]
fn an_adapter_exports_the_getters_that_intels_do_under_its_own_version() {
    for release in API.releases() {
        let intel = exports(&intel(release).join("lib/libur_loader.so.0"));
        let model = exports(&self::intel(release).join("lib/libur_adapter_level_zero.so.0"));
        let (_, model_version) = model.first().unwrap().split_once("@@").unwrap();
        let names = intel.iter().map(|symbol| symbol.split('@').next().unwrap());
        let getters: Vec<_> = names.filter(|name| name.ends_with("ProcAddrTable")).collect();
        for library in dist::libraries().unwrap().iter().filter(|library| !library.is_loader()) {
            let name =
                library.soname.trim_start_matches("libur_adapter_").trim_end_matches(".so.0");
            let version = model_version.replace("LEVEL_ZERO", &name.to_uppercase());
            let expected = getters.iter().map(|getter| format!("{getter}@@{version}")).collect();
            let ours = exports(&ours(release).join("lib").join(&library.soname));
            assert_same(&format!("{name}'s exports in {}", release.name), &ours, &expected);
        }
    }
}

#[test]
fn each_library_has_its_soname_binds_to_itself_and_stays_loaded() {
    for release in API.releases() {
        for library in dist::libraries().unwrap() {
            let dynamic = inspect(
                "readelf",
                &["--dynamic"],
                &ours(release).join("lib").join(&library.soname),
            );
            for expected in [&format!("soname: [{}]", library.soname), "SYMBOLIC", "NODELETE"] {
                assert!(dynamic.contains(expected), "no {expected} in\n{dynamic}");
            }
        }
    }
}

#[test]
fn each_library_holds_the_code_of_exactly_its_backends() {
    let libraries = dist::libraries().unwrap();
    let backends: BTreeSet<_> = libraries.iter().flat_map(|library| &library.features).collect();
    for release in API.releases() {
        for library in &libraries {
            let symbols =
                inspect("nm", &["--demangle"], &ours(release).join("lib").join(&library.soname));
            for backend in &backends {
                let is_inside = symbols.contains(&format!("ur_{}::", backend.replace('-', "_")));
                assert_eq!(
                    is_inside,
                    library.features.contains(backend),
                    "{backend} in {}",
                    library.soname
                );
            }
        }
    }
}
