//! Real SYCL software on our adapters, from the wheels that `cargo xtask test` installs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Only our runtime reads capability rules, so a device that obeys this one is served by us.
/// The list of loaded files would not tell, as oneAPI 2026.2 has an OpenCL adapter built in.
const RULE: &str = "format = 1\n[[rule]]\ndeny = 'fp16'\nreason = 'to mark our devices'";

fn path(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("no {variable}: run `cargo xtask test`")).into()
}

/// The lines that `dpnp_answers.py` prints, on `adapter` or else on Intel's own.
fn dpnp_answers(adapter: Option<PathBuf>) -> Vec<String> {
    let rules = tempfile::NamedTempFile::new().unwrap();
    fs::write(&rules, RULE).unwrap();
    let output = Command::new(path("UR_TEST_PYTHON"))
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("clients/dpnp_answers.py"))
        .env("UR_CAPABILITIES", rules.path())
        .env_remove("ONEAPI_DEVICE_SELECTOR")
        .env_remove("UR_ADAPTERS_FORCE_LOAD")
        .envs(adapter.map(|adapter| ("UR_ADAPTERS_FORCE_LOAD", adapter)))
        .output()
        .unwrap();
    let [printed, errors] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "{}\n{printed}\n{errors}", output.status);
    printed.lines().map(String::from).collect()
}

#[test]
fn dpnp_gets_numpys_answers_through_our_opencl_adapter() {
    let adapter = path("UR_TEST_DIST").join("oneapi-2026.2/lib/libur_adapter_opencl.so.0");
    let (ours, intels) = (dpnp_answers(Some(adapter)), dpnp_answers(None));
    for name in ["elementwise", "sum", "sort", "matmul"] {
        assert!(ours.contains(&format!("{name}: right, fp16=False")), "{ours:?}");
        assert!(intels.contains(&format!("{name}: right, fp16=True")), "{intels:?}");
    }
}
