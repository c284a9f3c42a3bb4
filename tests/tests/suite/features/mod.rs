//! The walk over every feature: one that a device reports has a test that uses it, and one that it
//! lacks makes its entry points refuse.

pub mod devices;
pub mod gates;
pub mod kernels;

use std::ffi::OsString;
use std::io::Write;
use std::process::{Command, Output};
use std::sync::LazyLock;

use anyhow::{Context, ensure};
use ur_runtime::Feature::{self, *};

use crate::rig::{Outcome, Rig};

tests! {
    every_reported_feature_has_a_use_that_runs,
}

/// As it was before any driver was loaded. Khronos's OpenCL loader cuts `OCL_ICD_FILENAMES` short.
pub static ENVIRONMENT: LazyLock<Vec<(OsString, OsString)>> =
    LazyLock::new(|| std::env::vars_os().collect());

/// The test that uses a feature and checks what comes of it.
fn use_of(feature: Feature) -> Option<&'static str> {
    Some(match feature {
        IlProgram | IlProgramCore => "a_spirv_program_runs",
        IlProgramKhr => "a_spirv_program_runs_without_the_core_function",
        ProgramLink => "objects_link",
        MultiDeviceCompile => "a_program_is_built_for_one_of_its_devices",
        SpecializationConstants => "specialization_constants_take_effect",
        GlobalVariables => "global_variables_are_read_and_written",
        Fp16 => "halves_add",
        Fp64 => "doubles_add",
        Bfloat16Conversions => "a_float_rounds_to_bfloat16",
        Atomic64 => "wide_atomics_lose_no_update",
        SubGroups => "a_sub_group_shares_a_value",
        NativeAssert => "only_a_false_assertion_is_reported",
        Esimd => "an_explicit_simd_kernel_runs",
        ClockSubGroup => "the_sub_group_clock_advances",
        ClockWorkGroup => "the_work_group_clock_advances",
        ClockDevice => "the_device_clock_advances",
        CooperativeLaunch => "a_cooperative_launch_runs_its_largest_grid",
        ClusterLaunch => "a_cluster_launch_runs",
        WorkGroupMemory => "work_group_memory_goes_beside_local_arguments",
        UsmHost | UsmDevice | UsmShared => "each_kind_of_usm_holds_its_contents",
        UsmCrossShared => "a_kernel_sees_the_shared_memory_of_other_devices",
        UsmSystemShared => "a_kernel_sees_ordinary_memory",
        UsmConcurrentAccess => "the_host_writes_shared_memory_under_a_running_kernel",
        UsmMemcpy2d => "rectangles_copy_their_rows",
        UsmContextMemcpy => "a_context_copy_is_complete_when_it_returns",
        HostTransfers => "large_fills_reach_every_byte",
        CopyEngine => "large_copies_of_ordinary_memory_arrive_whole",
        CounterBasedEvents => "a_wait_list_orders_two_queues",
        OutOfOrderQueue => "a_wait_list_orders_an_out_of_order_queue",
        ConcurrentMarkers => "random_streams_match_the_model",
        ExactWaits => "a_wait_ends_while_later_work_runs",
        PromptQueueRelease => "work_outlives_its_queue",
        Profiling => "transfers_are_timed_in_order",
        GlobalTimestamps => "commands_fall_between_two_readings_of_the_clock",
        TimestampRecording => "timestamps_bracket_a_pause",
        SubDevices => "sub_devices_share_the_units_and_run_kernels",
        NativeHandles => "native_handles_are_the_drivers_own",
        _ => return None,
    })
}

fn every_reported_feature_has_a_use_that_runs(Rig { device, .. }: &Rig) -> Outcome {
    // Also those that only other hardware has.
    for feature in device.capabilities().implemented().iter() {
        let name = use_of(feature).with_context(|| format!("no test uses {feature}"))?;
        let mut tests = crate::MODULES.iter().copied().flatten();
        let test = tests.find(|test| test.name.rsplit("::").next() == Some(name));
        let test = test.with_context(|| format!("the use of {feature}, {name}, is no test"))?;
        ensure!(
            !device.has(feature) || test.needs.iter().all(|&need| device.has(need)),
            "{feature} is reported, but {name} does not run here"
        );
    }
    Ok(())
}

/// A command that runs one test of this module, on the rig's device, in a process of its own.
fn alone(rig: &Rig, test: &str) -> anyhow::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    let name = format!("{}::features::{test}", crate::label(&rig.device));
    command.envs(ENVIRONMENT.iter().cloned());
    command.args(["--exact", &name, "--nocapture"]);
    Ok(command)
}

fn printed(Output { stdout, stderr, .. }: Output) -> String {
    String::from_utf8_lossy(&[stdout, stderr].concat()).into()
}

/// Runs a test on the rig's device with some features denied.
fn passes_without(rig: &Rig, features: &[Feature], test: &str) -> Outcome {
    let names: Vec<_> = features.iter().map(|feature| feature.name()).collect();
    let mut rules = tempfile::NamedTempFile::new()?;
    write!(rules, "format = 1\n[[rule]]\ndeny = {names:?}\nreason = 'a test does without it'")?;
    let printed = printed(alone(rig, test)?.env("UR_CAPABILITIES", rules.path()).output()?);
    ensure!(printed.contains("ok. 1 passed"), "{printed}");
    Ok(())
}
