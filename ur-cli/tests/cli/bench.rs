//! `ur check` and `ur bench`.

use crate::*;

#[test]
fn check_passes_on_the_built_in_device() {
    let out = printed(&mut ur_on_cpu("check"), 0);
    assert_eq!(row(&out, "ok")[0], "native_cpu:0");
    assert_says(&out, &["kernel, copies and fill", "a buffer", "shared USM"]);
}

#[test]
fn check_fails_with_no_device() {
    printed(ur("check").env("ONEAPI_DEVICE_SELECTOR", "!*:*"), 1);
}

#[test]
fn bench_reports_the_rows_that_the_filter_names() {
    let report = json(&mut ur_on_cpu("bench --json --rounds 1 --filter _1024"), 0);
    assert_eq!(report["subjects"], serde_json::json!(["rust"]));
    let rows = report["rows"].as_array().unwrap();
    let names: Vec<_> = rows.iter().map(|row| row["name"].as_str().unwrap()).collect();
    let ways = ["pinned_to_device", "pageable_to_device", "device_to_pageable"];
    assert_eq!(names, ways.map(|way| format!("copy/{way}_1024")));
    assert!(rows.iter().all(|row| row["values"][0].as_f64().unwrap() > 0.0));
}

#[test]
fn bench_times_a_loader_beside_the_rust_api() {
    let dist = std::env::var("UR_TEST_DIST").expect("`cargo xtask test` sets UR_TEST_DIST");
    let run = |release: &str, status| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ur"));
        command.args(
            "bench --rounds 1 --device opencl:0 --filter mixed/complete5 --loader".split(' '),
        );
        printed(command.arg(format!("{dist}/oneapi-{release}/lib/libur_loader.so.0")), status)
    };
    let out = run("2026.2", 0);
    assert!(
        matches!(row(&out, "mixed/complete5")[..], [_, _, ratio] if ratio.ends_with("x)")),
        "{out}"
    );
    assert_says(&run("2025.3", 2), &["urEnqueueKernelLaunchWithArgsExp", "2026.0 or later"]);
}

#[test]
fn bench_names_what_is_wrong() {
    assert_says(&printed(&mut ur_on_cpu("bench -r 1 --filter nothing"), 2), &["nothing"]);
    assert_says(&printed(&mut ur_on_cpu("bench --device cuda:7"), 2), &["no such device"]);
    let missing =
        printed(&mut ur_on_cpu("bench -r 1 -f query --loader /nowhere/libur_loader.so.0"), 2);
    assert_says(&missing, &["cannot load /nowhere/libur_loader.so.0"]);
}
