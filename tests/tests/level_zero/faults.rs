//! Driver calls that fail.

use level_zero_sys::*;
use ur_runtime::{Arg, Context, Program, Queue, QueueFlags, Result, ResultCode, UsmKind};
use ur_tests::isolation::isolated_as;
use ur_tests::kernels::{CALLEE, CALLER};

use crate::setup::{Setup, fail, live_objects, recover, under};
use crate::{OUT_OF_ORDER, array, assert_says, devices, kernel, launch, new_queue, stir};

/// Uses a little of everything, and gives a result that depends on all of it.
fn tour() -> Result<Vec<u32>> {
    let context = Context::new(&devices())?;
    let first = Queue::new(&context, &context.devices()[0], QueueFlags::PROFILING_ENABLE)?;
    let second = Queue::new(&context, &context.devices()[1], OUT_OF_ORDER)?;
    let objects = [CALLER.program(&context)?, CALLEE.program(&context)?];
    objects.iter().try_for_each(|object| object.compile(""))?;
    let call = Program::link(&context, &objects, "")?.kernel("call")?;
    let stirrer = kernel(&context, "stir")?;
    let large = array(&first, UsmKind::Device, &vec![1; 66_000])?;
    let small = array(&second, UsmKind::Host, &[0; 6])?;
    // SAFETY: the array outlives the queue's work.
    let filled = unsafe {
        let to = ur_runtime::Operand::Address(large.as_ptr().cast());
        first.submit().with_event(true).fill(to, bytemuck::bytes_of(&[1u32, 2, 3]), 120_000)
    }?;
    let copied = [first.copy(small.all(), large.slice(29_997..30_003)?, &[])?];
    second.barrier(&copied)?;
    stir(&second, &stirrer, &small, 1)?;
    let marker = [second.marker(&[])?];
    let args: [Arg; 1] = [small.arg()];
    launch(&first, &call, 6, &args, &marker)?;
    filled.iter().try_for_each(|event| event.times().map(drop))?;
    let result = first.read(small.all())?;
    first.finish().and(second.finish()).map(|()| result)
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn whichever_call_fails_there_is_an_error_or_the_right_answer_and_no_leak() {
    let body = |_: &_| {
        assert_eq!(tour(), Ok(vec![12, 21, 30, 12, 12, 12]));
        for spared in 0.. {
            fail("ze", spared, ZE_RESULT_ERROR_DEVICE_LOST);
            let outcome = tour();
            let was_spared = recover();
            match outcome {
                Ok(result) => assert_eq!(result, [12, 21, 30, 12, 12, 12], "call {spared}"),
                Err(error) => assert_says(error, &["failed with ZE_RESULT_ERROR_DEVICE_LOST"]),
            }
            assert_eq!(live_objects(), 0, "call {spared}");
            if was_spared {
                return assert!(spared > 80);
            }
        }
    };
    // The loader's leak checker does not count a destructor that reports a failure.
    for setup in Setup::BOTH {
        let name = std::any::type_name_of_val(&body);
        if isolated_as(name, |command, _| setup.apply(command), body).is_none() {
            return;
        }
    }
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_failed_launch_gives_the_nearest_code_and_leaves_the_queue_usable() {
    under(Setup::BOTH, || {
        let queue = new_queue(QueueFlags::empty())?;
        let (kernel, data) =
            (kernel(queue.context(), "stir")?, array(&queue, UsmKind::Device, &[0])?);
        for (code, ours, name) in [
            (
                ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
                ResultCode::ERROR_OUT_OF_DEVICE_MEMORY,
                "ZE_RESULT_ERROR_OUT_OF",
            ),
            (
                ZE_RESULT_ERROR_UNKNOWN,
                ResultCode::ERROR_ADAPTER_SPECIFIC,
                "ZE_RESULT_ERROR_UNKNOWN",
            ),
            (0x7123_4567, ResultCode::ERROR_ADAPTER_SPECIFIC, "0x71234567"),
        ] {
            stir(&queue, &kernel, &data, 1)?;
            fail("zeCommandListAppendLaunchKernel", 0, code);
            let error = stir(&queue, &kernel, &data, 100).unwrap_err();
            assert_eq!((error.code(), error.driver_code()), (ours, Some(code as i32)));
            assert_says(error, &["launching stir", "zeCommandListAppendLaunchKernel", name]);
        }
        assert_eq!(queue.read(data.all())?, [13]);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_block_that_cannot_be_made_resident_is_given_back() {
    under(&[Setup::NEW], || {
        let queue = new_queue(QueueFlags::empty())?;
        let before = live_objects();
        fail("zeContextMakeMemoryResident", 0, ZE_RESULT_ERROR_DEVICE_LOST);
        assert_says(
            array(&queue, UsmKind::Device, &[1]).err().unwrap(),
            &["zeContextMakeMemoryResident"],
        );
        assert_eq!(live_objects(), before);
        Ok(())
    });
}
