//! Modules and launches.

use ur_runtime::{Arg, LaunchOptions, NdRange, Program, QueueFlags, ResultCode, UsmKind};
use ur_tests::kernels::{CALLEE, CALLER, CONSTANT_SPIRV, MAIN};

use crate::setup::{Setup, calls, under};
use crate::{array, assert_says, kernel, launch, new_queue, stir};

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn native_binaries_link_with_spirv() {
    under(&[Setup::NEW], || {
        let queue = new_queue(QueueFlags::empty())?;
        let (context, device) = (queue.context(), queue.device());
        let native = |source: ur_tests::kernels::Source| {
            Program::from_binary(context, device, &source.build(context)?.binary(device)?)
        };
        let caller = CALLER.program(context)?;
        assert_says(caller.build("").unwrap_err(), &["unresolved symbol triple"]);
        caller.compile("")?;
        let linked = Program::link(context, &[native(CALLEE)?, caller, native(MAIN)?], "")?;
        assert_eq!(linked.kernel_names()?.len(), 9);
        let data = array(&queue, UsmKind::Device, &[1, 2])?;
        launch(&queue, &linked.kernel("call")?, 2, &[data.arg()], &[])?;
        stir(&queue, &linked.kernel("stir")?, &data, 1)?;
        assert_eq!(queue.read(data.all())?, [10, 19]);

        assert_ne!(linked.function_address(device, "triple")?, 0);
        let refusal = |name| linked.function_address(device, name).unwrap_err().code();
        assert_eq!(refusal("call"), ResultCode::ERROR_FUNCTION_ADDRESS_NOT_AVAILABLE);
        assert_eq!(refusal("halve"), ResultCode::ERROR_INVALID_KERNEL_NAME);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn constants_and_options_of_a_compilation_reach_the_link() {
    under(&[Setup::NEW], || {
        let queue = new_queue(QueueFlags::empty())?;
        let context = queue.context();
        let objects = [CALLEE.program(context)?, Program::from_il(context, CONSTANT_SPIRV)?];
        let refusal = |id, value| objects[1].set_constant(id, value).unwrap_err().code();
        assert_eq!(refusal(6, &[0; 4]), ResultCode::ERROR_INVALID_SPEC_ID);
        assert_eq!(refusal(5, &[0; 2]), ResultCode::ERROR_INVALID_VALUE);
        objects[1].set_constant(5, &77u32.to_ne_bytes())?;
        objects[0].compile("")?;
        objects[1].compile("-nonsense")?;
        assert_says(
            Program::link(context, &objects, "").unwrap_err(),
            &["unknown option -nonsense"],
        );
        objects[1].compile("-g")?;
        objects[1].set_constant(5, &88u32.to_ne_bytes())?;
        let binary = Program::link(context, &objects, "-ze-opt-disable")?.binary(queue.device())?;
        let program = Program::from_binary(context, queue.device(), &binary)?;
        program.build("")?;
        let out = array(&queue, UsmKind::Device, &[0])?;
        launch(&queue, &program.kernel("constant_value")?, 1, &[out.arg()], &[])?;
        assert_eq!(queue.read(out.all())?, [77]);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn launches_beyond_the_drivers_fields_are_refused_before_they_are_appended() {
    under(&[Setup::NEW], || {
        let queue = new_queue(QueueFlags::empty())?;
        let (add, counter) =
            (kernel(queue.context(), "add")?, array(&queue, UsmKind::Device, &[0])?);
        let try_over = |range: NdRange, cooperative| {
            let options = LaunchOptions { cooperative, ..LaunchOptions::default() };
            let args = [counter.arg(), Arg::value(&1u32)];
            // SAFETY: these are the arguments of `add`.
            unsafe { queue.submit().launch(&add, &range, &args, &options) }
        };
        let groups = |count| NdRange::new(&[count]).with_local(&[1]);
        assert_says(try_over(groups(1 << 32), false).unwrap_err(), &["more than the device's"]);
        assert_says(try_over(groups(1).with_offset(&[1 << 32]), false).unwrap_err(), &["32 bits"]);
        assert_says(try_over(groups(9), true).unwrap_err(), &["only 8 work-groups"]);
        assert_eq!(calls("zeCommandListAppendLaunch"), 0);
        try_over(groups(add.cooperative_groups(queue.device(), 1, 0)? as usize), true)?;
        assert_eq!(queue.read(counter.all())?, [8]);
        Ok(())
    });
}
