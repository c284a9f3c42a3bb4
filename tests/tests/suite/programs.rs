//! Building, linking, and what programs hold.

use ur_runtime::sys::{ProgramBinaryType, ProgramBuildStatus};
use ur_runtime::{Arg, Feature, Program, ResultCode};
use ur_tests::kernels::{self, CALLEE, CALLER, MAIN, VARIABLE};

use crate::rig::{Outcome, Rig, launch, refused, stir};

tests! {
    a_program_lists_its_kernels_once_it_is_built,
    a_programs_binary_makes_the_same_program,
    garbage_is_refused_with_a_reason,
    spirv_is_refused_or_taken_as_the_device_says,
    objects_link [ProgramLink],
    a_failed_link_leaves_a_log [ProgramLink],
    a_kernel_outlives_its_callers_references,
    specialization_constants_take_effect [IlProgram, SpecializationConstants],
    global_variables_are_read_and_written [GlobalVariables],
}

fn a_program_lists_its_kernels_once_it_is_built(rig: &Rig) -> Outcome {
    let program = MAIN.program(&rig.context)?;
    refused(program.kernel("add"), ResultCode::ERROR_INVALID_PROGRAM_EXECUTABLE);
    assert_eq!(program.report(&rig.device)?.status, ProgramBuildStatus::NONE);
    program.build("")?;
    let report = program.report(&rig.device)?;
    assert_eq!(
        (report.status, report.product),
        (ProgramBuildStatus::SUCCESS, ProgramBinaryType::EXECUTABLE)
    );
    let mut names = program.kernel_names()?;
    names.sort();
    assert_eq!(
        names,
        ["add", "busy", "combine", "coordinates", "hold", "reverse", "stir", "unpack"]
    );
    assert_eq!(program.kernel("unpack")?.argument_count(), Some(5));
    assert!(
        refused(program.kernel("subtract"), ResultCode::ERROR_INVALID_KERNEL_NAME)
            .message()
            .contains("subtract")
    );
    Ok(())
}

fn a_programs_binary_makes_the_same_program(rig: &Rig) -> Outcome {
    let binary = MAIN.build(&rig.context)?.binary(&rig.device)?;
    let program = Program::from_binary(&rig.context, &rig.device, &binary)?;
    program.build("")?;
    let data = rig.array(&[1, 2])?;
    stir(&rig.queue, &program.kernel("stir")?, &data, 10, &[])?;
    assert_eq!(rig.queue.read(data.all())?, [13, 16]);
    Ok(())
}

fn garbage_is_refused_with_a_reason(rig: &Rig) -> Outcome {
    for garbage in [&b"no device runs this"[..], b".version 7.0\nand then nonsense"] {
        let built = Program::from_binary(&rig.context, &rig.device, garbage)
            .and_then(|program| program.build(""));
        let error = built.expect_err("garbage");
        let codes = [ResultCode::ERROR_INVALID_BINARY, ResultCode::ERROR_PROGRAM_BUILD_FAILURE];
        assert!(codes.contains(&error.code()) && !error.message().is_empty(), "{error}");
    }
    Ok(())
}

fn spirv_is_refused_or_taken_as_the_device_says(rig: &Rig) -> Outcome {
    if rig.device.has(Feature::IlProgram) {
        assert_eq!(Program::from_il(&rig.context, MAIN.spirv)?.il(), Some(MAIN.spirv));
        refused(Program::from_il(&rig.context, &MAIN.spirv[1..]), ResultCode::ERROR_INVALID_BINARY);
    } else {
        let error = refused(
            Program::from_il(&rig.context, MAIN.spirv),
            ResultCode::ERROR_UNSUPPORTED_FEATURE,
        );
        assert!(
            error.message().contains(rig.device.name()) && error.message().contains("il_program"),
            "{error}"
        );
    }
    Ok(())
}

fn objects(rig: &Rig, sources: &[kernels::Source]) -> ur_runtime::Result<Vec<Program>> {
    let compile = |source: &kernels::Source| {
        let program = source.program(&rig.context)?;
        program.compile("").map(|()| program)
    };
    sources.iter().map(compile).collect()
}

fn objects_link(rig: &Rig) -> Outcome {
    let objects = objects(rig, &[CALLER, CALLEE])?;
    assert_eq!(objects[0].report(&rig.device)?.product, ProgramBinaryType::COMPILED_OBJECT);
    let (program, data) =
        (Program::link(&rig.context, &objects, "")?, rig.array(&[1u32, 20, 300])?);
    drop(objects);
    launch(&rig.queue, &program.kernel("call")?, 3, &[data.arg()], &[])?;
    assert_eq!(rig.queue.read(data.all())?, [3, 60, 900]);
    Ok(())
}

fn a_failed_link_leaves_a_log(rig: &Rig) -> Outcome {
    // A Rust kernel cannot lack a symbol, but it can be there twice.
    let (sources, symbol) = if kernels::target(&rig.device)? == "ur_cpu" {
        (&[CALLER, CALLER][..], "call")
    } else {
        (&[CALLER][..], "triple")
    };
    let (program, outcome) =
        Program::link_for(&rig.context, rig.context.devices(), &objects(rig, sources)?, "")?;
    refused(outcome, ResultCode::ERROR_PROGRAM_LINK_FAILURE);
    let report = program.report(&rig.device)?;
    assert_eq!(report.status, ProgramBuildStatus::ERROR);
    // PoCL gives no program, and so no log, when a link fails. The log is then the error.
    assert!(
        report.log.contains(symbol) || report.log.contains("LINK_PROGRAM_FAILURE"),
        "{}",
        report.log
    );
    Ok(())
}

fn a_kernel_outlives_its_callers_references(rig: &Rig) -> Outcome {
    let (rounds, out) = (rig.long_rounds()?, rig.array(&[0u32])?);
    let (busy, add) =
        (MAIN.build(&rig.context)?.kernel("busy")?, MAIN.build(&rig.context)?.kernel("add")?);
    launch(&rig.queue, &busy, 1, &[out.arg(), Arg::value(&rounds)], &[])?;
    for _ in 0..100 {
        launch(&rig.queue, &add, 1, &[out.arg(), Arg::value(&1u32)], &[])?;
    }
    drop((add, busy));
    assert_eq!(rig.queue.read(out.all())?, [rounds + 100]);
    Ok(())
}

fn specialization_constants_take_effect(rig: &Rig) -> Outcome {
    let out = rig.array(&[0u32])?;
    for value in [None, Some(42u32)] {
        let program = Program::from_il(&rig.context, kernels::CONSTANT_SPIRV)?;
        value.map_or(Ok(()), |value| program.set_constant(5, &value.to_ne_bytes()))?;
        program.build("")?;
        launch(&rig.queue, &program.kernel("constant_value")?, 1, &[out.arg()], &[])?;
        assert_eq!(rig.queue.read(out.all())?, [value.unwrap_or(10)]);
    }
    Ok(())
}

fn global_variables_are_read_and_written(rig: &Rig) -> Outcome {
    let mut programs = vec![VARIABLE.program(&rig.context)?];
    if kernels::target(&rig.device)? == "nvptx64" {
        let cubin = (rig.device.capabilities().facts().architecture == "sm_90")
            .then_some(kernels::VARIABLE_CUBIN);
        for binary in cubin.into_iter().chain([kernels::VARIABLE_FATBIN]) {
            refused(
                Program::from_binary(&rig.context, &rig.device, &binary[..binary.len() / 2]),
                ResultCode::ERROR_INVALID_BINARY,
            );
            programs.push(Program::from_binary(&rig.context, &rig.device, binary)?);
        }
    }
    for program in &programs {
        program.build("")?;
        assert_eq!(program.global(&rig.device, "tally")?.size, 16);
        refused(program.global(&rig.device, "total"), ResultCode::ERROR_INVALID_VALUE);
        let (new, mut seen) = (50u32, [0u32; 4]);
        let new = std::ptr::from_ref(&new).cast();
        // SAFETY: the host memory outlives the blocking read, which follows the write.
        unsafe {
            rig.queue.submit().write_global((program, "tally", 4), new, 4)?;
            refused(
                rig.queue.submit().write_global((program, "tally", 13), new, 4),
                ResultCode::ERROR_INVALID_VALUE,
            );
            launch(&rig.queue, &program.kernel("bump")?, 3, &[Arg::value(&100u32)], &[])?;
            rig.queue.submit().blocking(true).read_global(
                seen.as_mut_ptr().cast(),
                (program, "tally", 0),
                16,
            )?;
        }
        assert_eq!(seen, [101, 150, 103, 4]);
    }
    Ok(())
}
