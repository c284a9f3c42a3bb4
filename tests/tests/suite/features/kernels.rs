//! Uses of the features that show in programs and inside kernels.

use anyhow::ensure;
use bytemuck::Pod;
use ur_runtime::{Feature, NdRange, Program};
use ur_tests::kernels::{self, MAIN};

use super::{alone, passes_without, printed};
use crate::rig::{Outcome, Rig, launch_over, stir};

tests! {
    a_spirv_program_runs [IlProgram],
    a_spirv_program_runs_without_the_core_function [IlProgramKhr],
    halves_add [Fp16],
    doubles_add [Fp64],
    a_float_rounds_to_bfloat16 [Bfloat16Conversions, IlProgram],
    wide_atomics_lose_no_update [Atomic64],
    a_sub_group_shares_a_value [SubGroups],
    only_a_false_assertion_is_reported [NativeAssert],
    an_explicit_simd_kernel_runs [Esimd],
    the_sub_group_clock_advances [ClockSubGroup, IlProgram],
    the_work_group_clock_advances [ClockWorkGroup, IlProgram],
    the_device_clock_advances [ClockDevice, IlProgram],
}

/// Runs a program's only kernel over an array, in work-groups of at most 64, and gives the array.
fn run<T: Pod>(rig: &Rig, program: &Program, items: usize, values: &[T]) -> anyhow::Result<Vec<T>> {
    let (kernel, array) = (program.kernel(&program.kernel_names()?[0])?, rig.array(values)?);
    let range = NdRange::new(&[items]).with_local(&[items.min(64)]);
    launch_over(&rig.queue, &kernel, &range, &[array.arg()], &[])?.wait()?;
    Ok(rig.queue.read(array.all())?)
}

fn from_spirv(rig: &Rig, spirv: &[u8], options: &str) -> ur_runtime::Result<Program> {
    let program = Program::from_il(&rig.context, spirv)?;
    program.build(options).map(|()| program)
}

fn a_spirv_program_runs(rig: &Rig) -> Outcome {
    let data = rig.array(&[1, 2])?;
    stir(&rig.queue, &from_spirv(rig, MAIN.spirv, "")?.kernel("stir")?, &data, 10, &[])?;
    assert_eq!(rig.queue.read(data.all())?, [13, 16]);
    Ok(())
}

fn a_spirv_program_runs_without_the_core_function(rig: &Rig) -> Outcome {
    passes_without(rig, &[Feature::IlProgramCore], "kernels::a_spirv_program_runs")
}

fn halves_add(rig: &Rig) -> Outcome {
    // 1.5 + 2.25 = 3.75
    let sum = run(rig, &kernels::FP16.build(&rig.context)?, 1, &[0x3e00u16, 0x4080])?;
    assert_eq!(sum, [0x4380, 0x4080]);
    Ok(())
}

fn doubles_add(rig: &Rig) -> Outcome {
    let sum = run(rig, &kernels::FP64.build(&rig.context)?, 1, &[1.0, f64::EPSILON])?;
    assert_eq!(sum[0], 1.0f64.next_up());
    Ok(())
}

fn a_float_rounds_to_bfloat16(rig: &Rig) -> Outcome {
    let program = from_spirv(rig, kernels::BFLOAT16_SPIRV, "")?;
    assert_eq!(run(rig, &program, 1, &[std::f32::consts::PI])?, [3.140625]);
    Ok(())
}

fn wide_atomics_lose_no_update(rig: &Rig) -> Outcome {
    // Each addition carries into the upper half.
    let step = (1u64 << 33) - 1;
    let values = run(rig, &kernels::ATOMIC64.build(&rig.context)?, 4096, &[0, step, 0])?;
    assert_eq!(values, [4096 * step, step, step + 4095]);
    Ok(())
}

fn a_sub_group_shares_a_value(rig: &Rig) -> Outcome {
    let program = kernels::SUB_GROUPS.build(&rig.context)?;
    let size = program.kernel("follow_leader")?.limits(&rig.device)?.sub_group_size as u32;
    ensure!(size > 0, "the kernel has no sub-group size");
    let ids: Vec<u32> = (0..128).collect();
    let leaders: Vec<_> = ids.iter().map(|id| id - id % size.min(64)).collect();
    assert_eq!(run(rig, &program, ids.len(), &ids)?, leaders);
    Ok(())
}

fn only_a_false_assertion_is_reported(rig: &Rig) -> Outcome {
    const FAIL: &str = "UR_TEST_FALSE_ASSERTION";
    let program = kernels::ASSERT.build(&rig.context)?;
    assert_eq!(run(rig, &program, 1, &[21u32])?, [42]);
    if std::env::var_os(FAIL).is_some() {
        return run(rig, &program, 1, &[100u32]).map(drop);
    }
    // A false one can end the process, or leave the device unusable for it.
    let mut command = alone(rig, "kernels::only_a_false_assertion_is_reported")?;
    let printed = printed(command.env(FAIL, "1").output()?);
    ensure!(printed.contains("small < 100"), "{printed}");
    Ok(())
}

fn an_explicit_simd_kernel_runs(rig: &Rig) -> Outcome {
    let (program, words) = (from_spirv(rig, kernels::ESIMD_SPIRV, "-vc-codegen")?, [21u32; 17]);
    assert_eq!(run(rig, &program, 1, &words)?, [&[42; 16][..], &[21]].concat());
    Ok(())
}

fn clock_advances(rig: &Rig, spirv: &[u8]) -> Outcome {
    let times = run(rig, &from_spirv(rig, spirv, "")?, 1, &[0u64; 3])?;
    ensure!(times[0] < times[1] && times[2] == 100_000, "{times:?}");
    Ok(())
}

fn the_sub_group_clock_advances(rig: &Rig) -> Outcome {
    clock_advances(rig, kernels::SUB_GROUP_CLOCK_SPIRV)
}

fn the_work_group_clock_advances(rig: &Rig) -> Outcome {
    clock_advances(rig, kernels::WORK_GROUP_CLOCK_SPIRV)
}

fn the_device_clock_advances(rig: &Rig) -> Outcome {
    clock_advances(rig, kernels::DEVICE_CLOCK_SPIRV)
}
