use std::fs;
use std::path::PathBuf;

use serde_json::json;
use tempfile::TempDir;
use ur_runtime::Feature;
use ur_runtime::capabilities::Recording;

use crate::{assert_says, json, printed, row, ur, ur_on_cpu};

fn file(text: &str) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("mine.toml");
    fs::write(&path, text).unwrap();
    (folder, path)
}

fn denial(feature: &str) -> (TempDir, PathBuf) {
    file(&format!(
        "\u{feff}format = 1\r\n[[rule]]\r\ndeny = '{feature}'\r\nreason = 'a \"test\"'\r\n"
    ))
}

#[test]
fn json_gives_every_feature_with_its_reason() {
    let devices = json(&mut ur_on_cpu("caps --json"), 0);
    let [device] = &devices.as_array().unwrap()[..] else { panic!("{devices}") };
    assert_eq!(device["backend"], "native_cpu");
    assert_eq!(device["features"].as_object().unwrap().len(), Feature::ALL.len());
    assert_eq!(device["features"]["usm_device"]["supported"], true);
    assert_eq!(
        device["features"]["esimd"],
        json!({ "supported": false, "reason": "the native_cpu backend does not implement it" })
    );
}

#[test]
fn filters_narrow_the_table() {
    let table = printed(&mut ur("caps -b native_cpu -d native_cpu:0 -f fp64,esimd"), 0);
    let rows: Vec<_> = table.lines().skip(2).collect();
    assert_eq!(rows, ["Feature  native_cpu:0", "fp64     yes", "esimd    no"]);
    assert_eq!(json(&mut ur_on_cpu("caps --json --device no-such-device"), 1), json!([]));
}

#[test]
fn a_misspelt_name_gets_the_nearest() {
    for (arguments, nearest) in [
        ("caps --feature il_programs", "`il_program`"),
        ("caps --why usm_shard", "`usm_shared`"),
        ("caps --backend level-zero", "`level_zero`"),
        ("caps --workload benchmarks", "`compute-benchmarks`"),
    ] {
        assert_says(&printed(&mut ur_on_cpu(arguments), 2), &[nearest]);
    }
}

#[test]
fn a_users_rule_changes_the_verdict_and_the_query() {
    let (_folder, rules) = denial("fp64");
    let why = printed(ur_on_cpu("caps --why fp64").env("UR_CAPABILITIES", &rules), 0);
    assert_says(&why, &["fp64 is not supported", "mine.toml:2: a \"test\""]);
    let info = printed(ur_on_cpu("devices -v").env("UR_CAPABILITIES", &rules), 0);
    assert_eq!(row(&info, "NATIVE_VECTOR_WIDTH_DOUBLE"), ["0"]);
    assert!(!info.contains("cl_khr_fp64"));
}

#[test]
fn a_bad_rule_file_is_never_ignored() {
    let (_folder, rules) = denial("fp46");
    for arguments in ["devices", "caps", "caps --recorded"] {
        let error = printed(ur_on_cpu(arguments).env("UR_CAPABILITIES", &rules), 2);
        assert_says(&error, &["mine.toml:3: unknown feature `fp46`", "`fp64`"]);
    }
    let error = printed(ur_on_cpu("caps").env("UR_CAPABILITIES", rules.with_extension("x")), 2);
    assert_says(&error, &["mine.x: cannot be read", "UR_CAPABILITIES"]);
}

#[test]
fn a_recording_answers_as_its_device_does_and_overwrites_nothing() {
    let folder = TempDir::new().unwrap();
    let record = || printed(ur_on_cpu("caps --record").arg(folder.path()), 0).trim().to_owned();
    let path = record();
    assert_eq!(
        json(ur("caps --json --recorded").arg(&path), 0),
        json(&mut ur_on_cpu("caps --json"), 0)
    );

    assert_eq!(record(), path);
    fs::write(&path, "my notes").unwrap();
    assert_eq!(record(), path.replace(".toml", "-2.toml"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "my notes");
}

#[test]
fn a_recording_follows_what_its_backend_implements_today() {
    let (_folder, path) = file(
        "format = 1\nimplemented = []\nunanswered = []\n[facts]\nbackend = 'native_cpu'\nname = 'Old'",
    );
    let table = printed(ur("caps --recorded").arg(&path), 0);
    assert_eq!(row(&table, "usm_device"), ["yes"]);
}

#[test]
fn intels_opencl_takes_il_and_pocl_does_not() {
    for (device, supported, seen) in [
        ("intel(r)", true, "il_versions is 5"),
        ("PoCL", false, "the device lacks cl_khr_il_program"),
    ] {
        let devices = json(ur("caps --json --recorded -b opencl --device").arg(device), 0);
        let verdict = &devices[0]["features"]["il_program"];
        assert_eq!(verdict["supported"], supported, "{devices:#}");
        assert_says(verdict["reason"].as_str().unwrap(), &[seen]);
    }
}

#[test]
fn the_databases_recordings_hold_every_fact_that_decides() {
    let devices = json(&mut ur("caps --recorded --json"), 0);
    assert_eq!(devices.as_array().unwrap().len(), Recording::all().len());
    for device in devices.as_array().unwrap() {
        for verdict in device["features"].as_object().unwrap().values() {
            let reason = verdict["reason"].as_str().unwrap();
            let is_stale =
                reason.contains("was not reported") || reason.contains("holds no version");
            assert!(!is_stale, "record {} again: {reason}", device["name"]);
        }
    }
}

#[test]
fn a_workload_needs_one_device_that_meets_all_it_requires() {
    let workload = || ur("caps --workload compute-benchmarks --recorded --backend opencl");
    let text = printed(&mut workload(), 0);
    assert_says(&text, &[" meets all", " does not meet all", "the device lacks cl_khr_il_program"]);

    let (_folder, optional) = denial("global_timestamps");
    printed(workload().env("UR_CAPABILITIES", optional), 0);

    let (_folder, required) = denial("usm_host");
    for device in
        json(workload().arg("--json").env("UR_CAPABILITIES", required), 1).as_array().unwrap()
    {
        assert_eq!([&device["met"], &device["needs"]["urUSMHostAlloc"]["met"]], [false, false]);
        assert_eq!(device["needs"]["urQueueCreate"]["met"], true);
    }
}
