//! Each cause of a missing device, on a made-up machine that has that one fault.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::{assert_says, printed, ur};

const CUDA: &str = "libcuda.so.1";
const CUDA_ERROR_NO_DEVICE: i32 = 100;
const CUDA_ERROR_UNKNOWN: i32 = 999;

/// A machine with no device nodes, no CUDA driver and no OpenCL driver, until a test adds them.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        let machine = Self(TempDir::new().unwrap());
        fs::create_dir(machine.path("dev")).unwrap();
        machine.set_mode("", 0o755);
        machine.set_mode("dev", 0o755);
        let root = format!("-DROOT={:?}", machine.0.path());
        machine.compile("machine.so", include_str!("machine.c"), &[&root, "-ldl"]);
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    fn write(&self, name: &str, text: &str, mode: u32) {
        fs::write(self.path(name), text).unwrap();
        self.set_mode(name, mode);
    }

    fn compile(&self, library: &str, source: &str, options: &[&str]) {
        self.write("source.c", source, 0o644);
        let mut cc = Command::new("cc");
        cc.current_dir(&self.0).args(["-shared", "-fPIC", "source.c", "-o", library]).args(options);
        printed(&mut cc, 0);
        self.set_mode(library, 0o755);
    }

    /// A driver that has every function that the backend names, and whose `cuInit` fails.
    fn install_cuda(&self, version: i32, init_result: i32) {
        let words = include_str!("../../../../ur-cuda/src/api.rs")
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        let mut others: BTreeSet<_> = words.filter(|word| word.starts_with("cu")).collect();
        others.retain(|&name| name != "cuInit" && name != "cuDriverGetVersion");
        let mut source = format!(
            "int cuDriverGetVersion(int *version) {{ *version = {version}; return 0; }}\n\
             int cuInit(void) {{ return {init_result}; }}\n"
        );
        source.extend(
            others
                .iter()
                .map(|name| format!("int {name}(void) {{ return {CUDA_ERROR_UNKNOWN}; }}\n")),
        );
        self.compile(CUDA, &source, &[]);
    }

    /// A library that is linked against one that has since been removed.
    fn install_without_dependency(&self, library: &str) {
        self.compile("libgone.so", "int gone;", &[]);
        self.compile(
            library,
            "extern int gone; int get(void) { return gone; }",
            &["-L.", "-lgone"],
        );
        fs::remove_file(self.path("libgone.so")).unwrap();
    }

    /// What `ur doctor` says of one backend. The built-in device is there whatever the fault.
    #[track_caller]
    fn doctor(&self, backend: &str, variables: &[(&str, &str)]) -> String {
        let mut command = ur("doctor");
        command.env("LD_PRELOAD", self.path("machine.so")).env("OCL_ICD_VENDORS", self.0.path());
        // Where the system has no OpenCL loader, `cargo xtask test` puts one on this path.
        command.envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"));
        let text = printed(command.envs(variables.iter().copied()), 0);
        assert_says(&text, &["native_cpu: 1 device"]);
        let lines =
            text.lines().skip_while(|line| *line != format!("{backend}: no device")).skip(1);
        let findings: Vec<_> = lines.take_while(|line| line.starts_with(' ')).collect();
        assert_eq!(findings.len(), 2, "not one cause and its fix for {backend}:\n{text}");
        findings.join("\n")
    }
}

#[test]
fn library_missing() {
    let finding = Machine::new().doctor("cuda", &[]);
    assert_says(&finding, &["library missing: cannot find libcuda.so.1", "fix: install NVIDIA's"]);
}

#[test]
fn dependency_missing() {
    let machine = Machine::new();
    machine.install_without_dependency(CUDA);
    machine.write("acme.icd", &format!("{}\n", machine.path(CUDA).display()), 0o644);
    for backend in ["cuda", "opencl"] {
        let finding = machine.doctor(backend, &[]);
        assert_says(&finding, &["dependency missing", "fix: install or update libgone.so"]);
    }
}

#[test]
fn library_broken() {
    let machine = Machine::new();
    machine.write(CUDA, "", 0o755);
    assert_says(&machine.doctor("cuda", &[]), &["library broken", "file too short"]);
}

#[test]
fn driver_too_old() {
    let machine = Machine::new();
    machine.install_cuda(11040, 0);
    assert_says(&machine.doctor("cuda", &[]), &["driver too old", "CUDA 11.4"]);
}

#[test]
fn icd_file_points_nowhere() {
    let machine = Machine::new();
    machine.write("acme.icd", &format!("{}\n", machine.path("libacme.so").display()), 0o644);
    assert_says(
        &machine.doctor("opencl", &[]),
        &["ICD file points nowhere", "acme.icd", "libacme.so"],
    );
}

#[test]
fn no_permission_on_the_device_node() {
    let machine = Machine::new();
    machine.install_cuda(12040, CUDA_ERROR_UNKNOWN);
    machine.write("dev/nvidia0", "", 0o666);
    assert_says(&machine.doctor("cuda", &[]), &["driver failed", "cuInit"]);
    machine.write("dev/nvidiactl", "", 0o444);
    assert_says(&machine.doctor("cuda", &[]), &["no permission", "/dev/nvidiactl (mode 444"]);
}

#[test]
fn hidden_by_a_vendors_variable() {
    let machine = Machine::new();
    machine.install_cuda(12040, CUDA_ERROR_NO_DEVICE);
    assert_says(&machine.doctor("cuda", &[]), &["no device: the driver works"]);
    let finding = machine.doctor("cuda", &[("CUDA_VISIBLE_DEVICES", "")]);
    assert_says(&finding, &["hidden by a variable", "fix: unset CUDA_VISIBLE_DEVICES"]);
}

#[test]
fn hidden_by_the_selector() {
    let doctor = |selector| printed(ur("doctor").env("ONEAPI_DEVICE_SELECTOR", selector), 1);
    assert_says(&doctor("native_cpu:gpu"), &["hidden by the selector", "leaves out native_cpu:0"]);
    assert_says(&doctor("cuda"), &["should be BACKEND:DEVICES", "fix: correct or unset ONEAPI_"]);
}

#[test]
fn bad_rule_file() {
    let machine = Machine::new();
    machine.write("mine.toml", "format = 1\n[[rules]]", 0o644);
    let text = printed(ur("doctor").env("UR_CAPABILITIES", machine.path("mine.toml")), 1);
    assert_says(&text, &["bad rule file", "mine.toml:2: unknown key `rules`"]);
}
