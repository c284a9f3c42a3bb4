//! Backends stand alone: the project's own behind their features, and the example outside it.

use std::collections::BTreeSet;

use xshell::{Shell, cmd};
use xtask::{cargo, dist, root, target};

use crate::loaders::{Dispatch, client, with_adapter};
use crate::support::{API, Compiler, intel, ours, stdout};

/// The crates that building a package with only those features takes.
fn crates(package: &str, features: &str) -> BTreeSet<String> {
    let (sh, cargo) = (Shell::new().unwrap(), cargo());
    let only = ["--no-default-features", "--features", features];
    let tree = stdout(cmd!(sh, "{cargo} tree -p {package} {only...} -e no-dev --prefix none"));
    tree.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect()
}

#[test]
fn each_backend_builds_alone_with_only_its_own_dependencies() {
    let mut adapters = dist::libraries().unwrap();
    adapters.retain(|library| !library.is_loader());
    let backends: BTreeSet<_> = adapters.iter().map(|one| format!("ur-{}", one.name)).collect();
    let bare = ["ur-runtime", "ur-abi", "ur-cli"].map(|package| (package, crates(package, "")));
    for adapter in &adapters {
        // `dist` made this from a build with that one feature.
        assert!(ours(&API.releases()[0]).join("lib").join(&adapter.soname).exists());
        let backend = format!("ur-{}", adapter.name);
        let own = crates(&backend, "");
        for (package, bare) in &bare {
            let all = crates(package, &adapter.name);
            assert_eq!(all, bare | &own, "{package} with {backend}");
            assert_eq!(&all & &backends, [backend.clone()].into(), "{package}");
        }
        for (bindings, user) in [
            ("cudarc", "ur-cuda"),
            ("hip-sys", "ur-hip"),
            ("level-zero-sys", "ur-level-zero"),
            ("opencl3", "ur-opencl"),
        ] {
            let is_used =
                own.contains(bindings) || bare.iter().any(|(_, bare)| bare.contains(bindings));
            assert_eq!(is_used, user == backend, "{bindings} with {backend}");
        }
    }
}

#[test]
fn the_example_works_as_a_plugin_and_as_an_adapter_under_intels_loaders() {
    let (sh, cargo) = (Shell::new().unwrap(), cargo());
    sh.change_dir(root().join("examples/backend"));
    // The same versions in the same folder, so that Cargo can reuse what it has built.
    sh.copy_file(root().join("Cargo.lock"), "Cargo.lock").unwrap();
    sh.set_var("CARGO_TARGET_DIR", target());

    let printed = stdout(cmd!(sh, "{cargo} run --example plugin"));
    for part in ["acme: [1, 9, 9, 4]", "acme.toml:10", "banks is 1", "native_cpu: [1, 9, 9, 4]"] {
        assert!(printed.contains(part), "{part:?} is not in:\n{printed}");
    }

    stdout(cmd!(sh, "{cargo} rustc --lib --features adapter --crate-type staticlib"));
    let source = sh.read_file("examples/client.c").unwrap();
    for release in API.releases() {
        let compiler = Compiler::new(&intel(release), release);
        let options = dist::LinkOptions {
            archive: target().join("debug/libur_acme.a"),
            name: "acme".into(),
            release: release.name.to_string(),
            out: compiler.sh.current_dir(),
        };
        let adapter = dist::link_adapter(&API, &options).unwrap();
        let program = client(&compiler, &source, &intel(release), &[]);
        for dispatch in [Dispatch::ByGetter, Dispatch::ByHandle] {
            let printed = stdout(with_adapter(cmd!(compiler.sh, "{program}"), &adapter, dispatch));
            assert_eq!(printed, "Acme Copier: 1 9 9 4\n", "in {}", release.name);
        }
    }
}
