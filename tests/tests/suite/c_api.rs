//! What the C entry points add to the objects.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use ur_abi::*;
use ur_runtime::sys::*;
use ur_runtime::{Arg, Context, Event, Kernel, Object, Queue};

use crate::rig::{Outcome, Rig};

tests! {
    arguments_come_with_the_launch_or_stay_on_the_kernel,
    a_gap_in_the_arguments_is_named,
    references_are_counted,
    the_logger_and_the_last_error_give_the_cause,
    a_contexts_deleter_runs_at_its_last_release,
}

#[track_caller]
fn succeeds(code: ResultCode) {
    assert_eq!(code, ResultCode::SUCCESS);
}

fn argument(index: u32, arg: Arg<'_>) -> ExpKernelArgProperties {
    let (r#type, size, value) = match arg {
        Arg::Value(bytes) => (
            ExpKernelArgType::VALUE,
            bytes.len(),
            ExpKernelArgValue { value: bytes.as_ptr().cast() },
        ),
        Arg::Pointer(pointer) => (ExpKernelArgType::POINTER, 8, ExpKernelArgValue { pointer }),
        Arg::Local(size) => (ExpKernelArgType::LOCAL, size, ExpKernelArgValue { pointer: null() }),
        Arg::Buffer(buffer, _) => {
            let mem_obj_tuple = ExpKernelArgMemObjTuple {
                mem: MemHandle(buffer.as_raw()),
                flags: MemFlags::READ_WRITE,
            };
            (ExpKernelArgType::MEM_OBJ, 8, ExpKernelArgValue { mem_obj_tuple })
        }
    };
    ExpKernelArgProperties { r#type, index, size, value, ..Default::default() }
}

fn launch(
    queue: &Queue,
    kernel: &Kernel,
    args: &[ExpKernelArgProperties],
    event: *mut EventHandle,
) -> ResultCode {
    let (queue, kernel, count) =
        (QueueHandle(queue.as_raw()), KernelHandle(kernel.as_raw()), args.len() as u32);
    // SAFETY: the handles are alive, and the tests pass the arguments of `add` or too few.
    unsafe {
        urEnqueueKernelLaunchWithArgsExp(
            queue,
            kernel,
            1,
            null(),
            &1,
            null(),
            count,
            args.as_ptr(),
            null(),
            0,
            null(),
            event,
        )
    }
}

/// Launches `add` as oneAPI 2026 does, with the arguments in another order than the kernel's.
pub fn launch_with_arguments(
    queue: &Queue,
    add: &Kernel,
    counter: Arg<'_>,
    amount: u32,
) -> Option<Event> {
    let mut event: Option<Event> = None;
    succeeds(launch(
        queue,
        add,
        &[argument(1, Arg::value(&amount)), argument(0, counter)],
        (&raw mut event).cast(),
    ));
    event
}

/// Launches `add` as oneAPI 2025.3 does.
pub fn launch_with_stored_arguments(queue: &Queue, add: &Kernel, counter: Arg<'_>, amount: u32) {
    let (queue, add) = (QueueHandle(queue.as_raw()), KernelHandle(add.as_raw()));
    // SAFETY: the handles are alive, and these are the arguments of `add`.
    unsafe {
        succeeds(urKernelSetArgValue(add, 1, 4, null(), (&raw const amount).cast()));
        succeeds(match counter {
            Arg::Buffer(buffer, _) => {
                urKernelSetArgMemObj(add, 0, null(), MemHandle(buffer.as_raw()))
            }
            other => urKernelSetArgPointer(add, 0, null(), argument(0, other).value.pointer),
        });
        succeeds(urEnqueueKernelLaunch(
            queue,
            add,
            1,
            null(),
            &1,
            null(),
            null(),
            0,
            null(),
            null_mut(),
        ));
    }
}

pub fn last_error(rig: &Rig) -> String {
    let (mut message, adapter) = (null(), AdapterHandle(rig.device.platform().adapter().as_raw()));
    // SAFETY: the handle is alive, and the message is read before this thread's next error.
    unsafe {
        succeeds(urAdapterGetLastError(adapter, &mut message, &mut 0));
        CStr::from_ptr(message).to_string_lossy().into()
    }
}

fn arguments_come_with_the_launch_or_stay_on_the_kernel(rig: &Rig) -> Outcome {
    for usm in [true, false] {
        let (add, counter) = (rig.kernel("add")?, rig.array_as(usm, &[0u32])?);
        launch_with_arguments(&rig.queue, &add, counter.arg(), 1).expect("an event").wait()?;
        launch_with_stored_arguments(&rig.queue, &add, counter.arg(), 20);
        succeeds(launch(&rig.queue, &add, &[], null_mut()));
        succeeds(launch(&rig.queue, &add, &[argument(1, Arg::value(&300u32))], null_mut()));
        assert_eq!(rig.queue.read(counter.all())?, [341]);
    }
    Ok(())
}

fn a_gap_in_the_arguments_is_named(rig: &Rig) -> Outcome {
    let (add, one) = (rig.kernel("add")?, Arg::value(&1u32));
    assert_eq!(
        launch(&rig.queue, &add, &[argument(1, one)], null_mut()),
        ResultCode::ERROR_INVALID_KERNEL_ARGS
    );
    assert_eq!(last_error(rig), "argument 0 of kernel add is not set");
    let code = launch(&rig.queue, &add, &[argument(u32::MAX, one)], null_mut());
    assert_eq!(code, ResultCode::ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
    Ok(())
}

fn references_are_counted(rig: &Rig) -> Outcome {
    let queue = rig.new_queue(QueueFlags::empty())?;
    let handle = QueueHandle(queue.as_raw());
    let count = || {
        let mut count = 0u32;
        // SAFETY: the handle is alive, and the answer fits.
        succeeds(unsafe {
            urQueueGetInfo(
                handle,
                QueueInfo::REFERENCE_COUNT,
                4,
                (&raw mut count).cast(),
                null_mut(),
            )
        });
        count
    };
    // SAFETY: the handles are alive, and each release follows a retain or is of a root device.
    unsafe {
        succeeds(urQueueRetain(handle));
        assert_eq!(count(), 2);
        succeeds(urQueueRelease(handle));
        assert_eq!(count(), 1);
        (0..100).for_each(|_| succeeds(urDeviceRelease(DeviceHandle(rig.device.as_raw()))));
    }
    assert_eq!(rig.device.info(device_info::REFERENCE_COUNT)?, 1);
    Ok(())
}

fn the_logger_and_the_last_error_give_the_cause(rig: &Rig) -> Outcome {
    unsafe extern "C" fn collect(level: LoggerLevel, message: *const c_char, lines: *mut c_void) {
        // SAFETY: these are the runtime's string and the test's list.
        let (message, lines) =
            unsafe { (CStr::from_ptr(message), &*lines.cast::<Mutex<Vec<_>>>()) };
        lines.lock().expect("no panic").push((level, message.to_string_lossy().into_owned()));
    }
    let lines: &Mutex<Vec<(LoggerLevel, String)>> = Box::leak(Box::default());
    let adapter = AdapterHandle(rig.device.platform().adapter().as_raw());
    let add = rig.kernel("add")?;
    // SAFETY: the handles are alive, and the list lives on.
    let find = || unsafe {
        urKernelCreate(
            ProgramHandle(add.program().as_raw()),
            c"subtract".as_ptr(),
            &mut KernelHandle::default(),
        )
    };
    // SAFETY: as above.
    unsafe {
        succeeds(urAdapterSetLoggerCallback(
            adapter,
            Some(collect),
            std::ptr::from_ref(lines).cast_mut().cast(),
            LoggerLevel::ERROR,
        ));
        assert_eq!(find(), ResultCode::ERROR_INVALID_KERNEL_NAME);
        succeeds(urAdapterSetLoggerCallbackLevel(adapter, LoggerLevel::QUIET));
        assert_eq!(find(), ResultCode::ERROR_INVALID_KERNEL_NAME);
    }
    assert!(last_error(rig).contains("subtract"));
    let lines = lines.lock().expect("no panic");
    assert!(
        matches!(&lines[..], [(LoggerLevel::ERROR, line)] if line.contains("subtract")),
        "{lines:?}"
    );
    Ok(())
}

fn a_contexts_deleter_runs_at_its_last_release(rig: &Rig) -> Outcome {
    unsafe extern "C" fn count(calls: *mut c_void) {
        // SAFETY: this is the test's counter.
        unsafe { *calls.cast::<u32>() += 1 };
    }
    let (context, calls) = (Context::new(rig.context.devices())?, std::cell::Cell::new(0u32));
    // SAFETY: the counter outlives the context.
    succeeds(unsafe {
        urContextSetExtendedDeleter(
            ContextHandle(context.as_raw()),
            Some(count),
            calls.as_ptr().cast(),
        )
    });
    let queue = Queue::new(&context, &rig.device, QueueFlags::empty())?;
    drop(context);
    assert_eq!(calls.get(), 0);
    drop(queue);
    assert_eq!(calls.get(), 1);
    Ok(())
}
