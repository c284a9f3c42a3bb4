//! Our dispatch tables under Intel's real loaders.

use std::path::{Path, PathBuf};

use ur_sys::Backend;
use xshell::{Cmd, cmd};
use xtask::api::{Release, names};

use crate::support::{API, Compiler, intel, ours, stdout};

/// How a loader finds the function to call.
#[derive(Clone, Copy)]
pub enum Dispatch {
    /// With one adapter, in the tables that it copied from the getters.
    ByGetter,
    /// With several, in the table behind the first handle.
    ByHandle,
}

/// Builds `source` against the loader under `prefix`.
pub fn client(compiler: &Compiler, source: &str, prefix: &Path, libraries: &[&str]) -> PathBuf {
    let lib = prefix.join("lib").display().to_string();
    let (loader, search) = (format!("{lib}/libur_loader.so.0"), format!("-Wl,-rpath,{lib}"));
    compiler.build(source, "client", &[&[&*loader, &search, "-ldl"], libraries].concat())
}

pub fn with_adapter<'a>(command: Cmd<'a>, adapter: &Path, dispatch: Dispatch) -> Cmd<'a> {
    let command = command.env("UR_ADAPTERS_FORCE_LOAD", format!("\"{}\"", adapter.display()));
    match dispatch {
        Dispatch::ByGetter => command.env_remove("UR_ENABLE_LOADER_INTERCEPT"),
        Dispatch::ByHandle => command.env("UR_ENABLE_LOADER_INTERCEPT", "1"),
    }
}

/// Calls each function through Intel's loader, and checks that ours of that name is in the slot
/// reached. Our loader library stands in for an adapter: it has the same tables, and also exports
/// each function by name.
fn check_slots(release: &Release, dispatch: Dispatch) {
    let compiler = Compiler::new(&intel(release), release);
    let tables = API.tables(release);
    let getters: String =
        tables.iter().map(|t| format!(" X({})", names::table_getter(t.name))).collect();
    let flags = ["-shared", "-fPIC", "-ldl", &format!("-DTABLES(X)={getters}")];
    let spy = compiler.build(include_str!("c/spy_adapter.c"), "libspy.so", &flags);
    let caller = include_str!("c/call_every_slot.c");
    let caller = client(&compiler, caller, &intel(release), &[spy.to_str().unwrap()]);

    let functions: Vec<_> =
        tables.iter().flat_map(|t| t.slots.iter().flatten()).map(|f| &f.name).collect();
    let command = cmd!(compiler.sh, "{caller}").args(&functions);
    let command = command.env("OURS", ours(release).join("lib/libur_loader.so.0"));
    let output = stdout(with_adapter(command, &spy, dispatch));

    assert_eq!(output.lines().count(), functions.len());
    for (line, name) in output.lines().zip(functions) {
        let route = match dispatch {
            // urAdapterGet takes no handle.
            Dispatch::ByHandle if name != "urAdapterGet" => "by-handle",
            _ => "by-getter",
        };
        assert_eq!(line, format!("{name} right {route}"), "in {}", release.name);
    }
}

#[test]
fn intels_loader_reaches_each_function_through_the_getters() {
    API.releases().iter().for_each(|release| check_slots(release, Dispatch::ByGetter));
}

#[test]
fn intels_loader_reaches_each_function_through_a_handle() {
    API.releases().iter().for_each(|release| check_slots(release, Dispatch::ByHandle));
}

#[test]
fn intels_loader_and_ours_list_the_same_devices() {
    let source = include_str!("c/list_devices.c");
    for release in API.releases() {
        let compiler = Compiler::new(&ours(release), release);
        let program = client(&compiler, source, &ours(release), &[]);
        let all = stdout(cmd!(compiler.sh, "{program}"));

        let program = client(&compiler, source, &intel(release), &[]);
        for (name, backend) in [("native_cpu", Backend::NATIVE_CPU), ("opencl", Backend::OPENCL)] {
            let adapter = ours(release).join(format!("lib/libur_adapter_{name}.so.0"));
            for dispatch in [Dispatch::ByGetter, Dispatch::ByHandle] {
                let listed =
                    stdout(with_adapter(cmd!(compiler.sh, "{program}"), &adapter, dispatch));
                let context = format!("{name} in {}:\n{listed}our loader:\n{all}", release.name);
                assert!(
                    listed.starts_with(&format!("adapter {}\ndevice ", backend.0)),
                    "{context}"
                );
                assert_eq!(listed.matches("adapter ").count(), 1, "{context}");
                assert!(all.contains(&listed), "{context}");
            }
        }
    }
}
