//! The liboffload backend: the common suite on its host device, and what `ur doctor` is told.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use ur_offload as _;
use ur_runtime::diagnosis::Cause;
use ur_tests::isolation::{isolated_as, succeed, suite};

const LIBRARY: &str = "libLLVMOffload.so.22.1";

/// A machine on which the library is not found, whatever is installed.
const HIDE: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
void *dlopen(const char *name, int flags) {
  void *(*next)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
  int hidden = name && !strcmp(name, "libLLVMOffload.so.22.1");
  return next(hidden ? "/nonexistent/libLLVMOffload.so.22.1" : name, flags);
}"#;

fn compile(folder: &Path, name: &str, source: &str) {
    fs::write(folder.join("source.c"), source).unwrap();
    let arguments = ["-shared", "-fPIC", "source.c", "-ldl", "-o", name];
    succeed(Command::new("cc").current_dir(folder).args(arguments));
}

fn hide_the_library(command: &mut Command, folder: &Path) {
    compile(folder, "hide.so", HIDE);
    command.env("LD_PRELOAD", folder.join("hide.so"));
}

/// Checks the one finding in a process whose library path is the folder that `prepare` fills.
fn finds(cause: Cause, detail: &str, prepare: impl FnOnce(&mut Command, &Path)) {
    isolated_as(
        std::any::type_name_of_val(&prepare),
        |command, folder| prepare(command.env("LD_LIBRARY_PATH", folder), folder),
        |_| {
            let adapter = ur_runtime::adapters().iter().find(|one| one.name() == "offload");
            let findings = adapter.unwrap().diagnose();
            assert!(
                matches!(&findings[..], [one] if one.cause == cause && one.detail.contains(detail)),
                "{findings:?}"
            );
            assert!(!ur_runtime::devices().unwrap().is_empty(), "the other backends work");
        },
    );
}

#[test]
fn a_missing_library() {
    // The closure's type names the test.
    #[allow(clippy::redundant_closure)]
    finds(Cause::LibraryMissing, LIBRARY, |command, folder| {
        hide_the_library(command, folder);
    });
}

#[test]
fn an_older_release() {
    finds(Cause::DriverTooOld, "libLLVMOffload.so.21.1", |command, folder| {
        hide_the_library(command, folder);
        compile(folder, "libLLVMOffload.so.21.1", "");
    });
}

#[test]
fn a_library_that_lacks_a_function() {
    finds(Cause::LibraryBroken, "olInit", |_, folder| compile(folder, LIBRARY, ""));
}

#[test]
fn a_library_that_does_not_start() {
    finds(Cause::DriverFailed, "olInit: the GPU is on fire", |_, folder| {
        let bindings = include_str!("../../../ur-offload/src/api.rs");
        let names = regex::Regex::new(r"\bol[A-Z]\w+").unwrap();
        let names: BTreeSet<_> = names.find_iter(bindings).map(|name| name.as_str()).collect();
        let mut source =
            r#"struct { int code; char *text; } failure = {1, "the GPU is on fire"};"#.to_owned();
        source.extend(names.iter().map(|name| format!("void *{name}() {{ return &failure; }}")));
        compile(folder, LIBRARY, &source);
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_gpu_driver_without_the_name_that_liboffload_opens() {
    finds(Cause::DependencyMissing, "libcuda.so", |_, folder| {
        // An installed CUDA toolkit would supply the link.
        fs::write(folder.join("libcuda.so"), "").unwrap();
        compile(folder, "libcuda.so.1", "");
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_variable_that_hides_the_gpus() {
    finds(Cause::HiddenByVariable, "CUDA_VISIBLE_DEVICES", |command, _| {
        command.env("CUDA_VISIBLE_DEVICES", "").env("ROCR_VISIBLE_DEVICES", "");
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn the_host_device_passes_the_suites_memory_tests() {
    let mut command = suite();
    command.env("ONEAPI_DEVICE_SELECTOR", "offload:cpu");
    let printed = succeed(command.env("UR_TEST_PLATFORMS", "LLVM Offload (Host)"));
    let passed =
        |part| printed.lines().filter(move |line| line.contains(part) && line.ends_with("ok"));
    // The rest of these modules' tests launch kernels.
    for (module, least) in [("::usm::", 7), ("::buffers::", 2), ("::transfers::", 8)] {
        assert!(passed(module).count() >= least, "too few of {module} ran:\n{printed}");
    }
}
