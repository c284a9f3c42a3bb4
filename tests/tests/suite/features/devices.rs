//! Uses of the features of memory, queues and whole devices.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail, ensure};
use ur_runtime::diagnosis::load_library;
use ur_runtime::sys::{DevicePartition, EventStatus, ProgramBuildStatus};
use ur_runtime::{
    Arg, Buffer, Context, Device, Feature, Goal, Partition, Queue, QueueFlags, Usm, UsmKind,
    device_info,
};
use ur_tests::kernels::MAIN;

use crate::rig::{Array, Outcome, Rig, launch, stir};

tests! {
    a_program_is_built_for_one_of_its_devices [MultiDeviceCompile],
    each_kind_of_usm_holds_its_contents,
    a_kernel_sees_the_shared_memory_of_other_devices [UsmCrossShared],
    a_kernel_sees_ordinary_memory [UsmSystemShared],
    the_host_writes_shared_memory_under_a_running_kernel [UsmConcurrentAccess],
    a_wait_ends_while_later_work_runs [ExactWaits],
    transfers_are_timed_in_order [Profiling],
    timestamps_bracket_a_pause [TimestampRecording],
    sub_devices_share_the_units_and_run_kernels [SubDevices],
    native_handles_are_the_drivers_own [NativeHandles],
}

/// The device in two or more parts, split whichever way it can be.
fn parts(device: &Device) -> anyhow::Result<Vec<Device>> {
    let how = if device.info(device_info::SUPPORTED_PARTITIONS)?.contains(&DevicePartition::EQUALLY)
    {
        Partition::Equally(device.info(device_info::MAX_COMPUTE_UNITS)? / 2)
    } else {
        Partition::ByAffinityDomain(ur_runtime::sys::DeviceAffinityDomainFlags::NEXT_PARTITIONABLE)
    };
    Ok(device.partition(&how)?)
}

/// A context of several devices if there are any, whose last is the rig's or a part of it.
fn company(Rig { device, .. }: &Rig) -> anyhow::Result<(Context, Device)> {
    let mut devices = device.platform().devices()?.to_vec();
    devices.sort_by_key(|other| other == device);
    if devices.len() == 1 && device.has(Feature::SubDevices) {
        devices = parts(device)?;
    }
    Ok((Context::new(&devices)?, devices.pop().context("no device")?))
}

fn a_program_is_built_for_one_of_its_devices(rig: &Rig) -> Outcome {
    let (context, device) = company(rig)?;
    let program = MAIN.program(&context)?;
    program.build_for(std::slice::from_ref(&device), "", Goal::Executable)?;
    for other in context.devices() {
        let is_built = program.report(other)?.status == ProgramBuildStatus::SUCCESS;
        assert_eq!(is_built, *other == device);
    }
    let queue = Queue::new(&context, &device, QueueFlags::empty())?;
    let data = Array::Buffer(Buffer::from_slice(&context, &[1u32, 2])?);
    stir(&queue, &program.kernel("stir")?, &data, 10, &[])?;
    assert_eq!(queue.read(data.all())?, [13, 16]);
    Ok(())
}

fn each_kind_of_usm_holds_its_contents(rig: &Rig) -> Outcome {
    let kinds = [
        (Feature::UsmHost, UsmKind::Host),
        (Feature::UsmDevice, UsmKind::Device),
        (Feature::UsmShared, UsmKind::Shared),
    ];
    for (feature, kind) in kinds {
        let usm = rig.usm::<u32>(kind, 3);
        assert_eq!(usm.is_ok(), rig.device.has(feature), "{kind:?}");
        let Ok(usm) = usm else { continue };
        rig.queue.write(usm.all(), &[1, 2, 3])?;
        rig.queue.fill(usm.slice(1..)?, 9, &[])?;
        assert_eq!(rig.queue.read(usm.all())?, [1, 9, 9]);
        if kind != UsmKind::Device {
            // SAFETY: the host can reach the three words, and no command uses them.
            assert_eq!(unsafe { usm.as_ptr().cast::<[u32; 3]>().read() }, [1, 9, 9]);
        }
    }
    Ok(())
}

fn a_kernel_sees_the_shared_memory_of_other_devices(rig: &Rig) -> Outcome {
    let (context, device) = company(rig)?;
    let queue = Queue::new(&context, &device, QueueFlags::empty())?;
    let kernel = MAIN.build(&context)?.kernel("stir")?;
    for owner in context.devices() {
        let data = Array::Usm(Usm::new(&context, owner, UsmKind::Shared, 2)?);
        queue.write(data.all(), &[1, 2])?;
        stir(&queue, &kernel, &data, 10, &[])?;
        assert_eq!(queue.read(data.all())?, [13, 16]);
    }
    Ok(())
}

fn a_kernel_sees_ordinary_memory(rig: &Rig) -> Outcome {
    let mut values = vec![1u32, 2];
    let args = [Arg::Pointer(values.as_mut_ptr().cast()), Arg::value(&3u32), Arg::value(&10u32)];
    launch(&rig.queue, &rig.kernel("stir")?, 2, &args, &[])?.wait()?;
    assert_eq!(values, [13, 16]);
    Ok(())
}

fn the_host_writes_shared_memory_under_a_running_kernel(rig: &Rig) -> Outcome {
    let flags = rig.usm::<u32>(UsmKind::Shared, 2)?;
    rig.queue.write(flags.all(), &[0, 0])?;
    let held = launch(&rig.queue, &rig.kernel("hold")?, 1, &[flags.arg()], &[])?;
    std::thread::sleep(Duration::from_millis(20));
    let status = held.status();
    // SAFETY: the host can reach the word, while the kernel does too.
    unsafe { AtomicU32::from_ptr(flags.as_ptr()) }.store(7, Ordering::Release);
    assert_ne!(status?, EventStatus::COMPLETE);
    assert_eq!(rig.queue.read(flags.all())?, [7, 7]);
    Ok(())
}

fn a_wait_ends_while_later_work_runs(rig: &Rig) -> Outcome {
    let (busy, out, rounds) = (rig.kernel("busy")?, rig.array(&[0u32])?, rig.long_rounds()?);
    let start = || launch(&rig.queue, &busy, 1, &[out.arg(), Arg::value(&rounds)], &[]);
    // This thread may be held up until both are complete.
    for _ in 0..20 {
        let (first, later) = (start()?, start()?);
        first.wait()?;
        let was_running = later.status()? != EventStatus::COMPLETE;
        assert_eq!(rig.queue.read(out.all())?, [rounds]);
        if was_running {
            return Ok(());
        }
    }
    bail!("every wait lasted until the later kernel was complete")
}

fn transfers_are_timed_in_order(rig: &Rig) -> Outcome {
    let queue = rig.new_queue(QueueFlags::PROFILING_ENABLE)?;
    let (data, began) = (rig.array(&vec![0u32; 1 << 20])?, Instant::now());
    let [first, second] = [1, 2].map(|value| queue.fill(data.all(), value, &[])?.times());
    let (first, second) = (first?, second?);
    ensure!([first.submit, first.start, first.end, second.end].is_sorted(), "{first:?} {second:?}");
    ensure!((1..began.elapsed().as_nanos() as u64).contains(&(second.end - first.start)));
    Ok(())
}

fn timestamps_bracket_a_pause(rig: &Rig) -> Outcome {
    let stamp = || -> anyhow::Result<u64> {
        let event = rig.queue.submit().with_event(true).timestamp()?.context("no event")?;
        Ok(event.times()?.end)
    };
    let (began, first) = (Instant::now(), stamp()?);
    std::thread::sleep(Duration::from_millis(20));
    let span = Duration::from_nanos(stamp()? - first);
    ensure!((Duration::from_millis(18)..began.elapsed().mul_f32(1.1)).contains(&span), "{span:?}");
    Ok(())
}

fn sub_devices_share_the_units_and_run_kernels(Rig { device, .. }: &Rig) -> Outcome {
    let (parts, mut units) = (parts(device)?, 0);
    for part in &parts {
        assert_eq!(part.parent(), Some(device));
        units += part.info(device_info::MAX_COMPUTE_UNITS)?;
        let rig = Rig::new(part)?;
        let data = rig.array(&[1, 2])?;
        stir(&rig.queue, &rig.kernel("stir")?, &data, 10, &[])?;
        assert_eq!(rig.queue.read(data.all())?, [13, 16]);
    }
    ensure!(parts.len() >= 2 && units <= device.info(device_info::MAX_COMPUTE_UNITS)?);
    Ok(())
}

/// Asks the driver itself for the name of a device.
fn name_behind(handle: usize, backend: &str) -> anyhow::Result<String> {
    type Query = unsafe extern "C" fn(usize, u32, usize, *mut u8, usize) -> usize;
    fn function<F: Copy>(libraries: &[&str], name: &str) -> anyhow::Result<F> {
        // SAFETY: each caller below gives the function's own type.
        Ok(*unsafe { load_library(libraries, "")?.get(name) }?)
    }
    let mut answer = [0u64; 512];
    let (room, at) = (size_of_val(&answer), answer.as_mut_ptr().cast::<u8>());
    // SAFETY: the handle is a device of that driver, and every answer fits.
    let name = unsafe {
        match backend {
            "opencl" => {
                function::<Query>(&["libOpenCL.so.1"], "clGetDeviceInfo")?(
                    handle, 0x102b, room, at, 0,
                );
                at
            }
            "offload" => {
                function::<Query>(&["libLLVMOffload.so.22.1"], "olGetDeviceInfo")?(
                    handle, 2, room, at, 0,
                );
                at
            }
            "cuda" => {
                type Name = unsafe extern "C" fn(*mut u8, i32, i32) -> i32;
                function::<Name>(&["libcuda.so.1"], "cuDeviceGetName")?(at, 256, handle as i32);
                at
            }
            "hip" => {
                type Properties = unsafe extern "C" fn(*mut u8, i32) -> i32;
                let libraries = ["libamdhip64.so.7", "libamdhip64.so.6"];
                function::<Properties>(&libraries, "hipGetDevicePropertiesR0600")?(
                    at,
                    handle as i32,
                );
                at
            }
            "level_zero" => {
                use level_zero_sys::{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, ze_device_properties_t};
                type Properties = unsafe extern "C" fn(usize, *mut u8) -> u32;
                at.cast::<u32>().write(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
                function::<Properties>(&["libze_loader.so.1"], "zeDeviceGetProperties")?(
                    handle, at,
                );
                at.add(std::mem::offset_of!(ze_device_properties_t, name))
            }
            other => bail!("the test cannot ask {other}'s driver"),
        }
    };
    // SAFETY: the answer was zeroed, and is longer than any name.
    Ok(unsafe { CStr::from_ptr(name.cast::<c_char>()) }.to_string_lossy().trim().into())
}

fn native_handles_are_the_drivers_own(rig: &Rig) -> Outcome {
    let (device, platform) = (&rig.device, rig.device.platform());
    assert_eq!(name_behind(device.native_handle()?, platform.adapter().name())?, device.name());
    // CUDA and HIP have no object for a platform.
    let has_platform = !matches!(platform.adapter().name(), "cuda" | "hip");
    assert_eq!(platform.native_handle().is_ok_and(|handle| handle != 0), has_platform);
    let (kernel, buffer) = (rig.kernel("stir")?, Buffer::from_slice(&rig.context, &[1u32, 2])?);
    let data = Array::Buffer(buffer.clone());
    let event = stir(&rig.queue, &kernel, &data, 10, &[])?;
    let handles = || -> ur_runtime::Result<_> {
        Ok(BTreeSet::from([
            0,
            rig.context.native_handle()?,
            rig.queue.native_handle()?,
            event.native_handle()?,
            buffer.native_handle(device)?,
            kernel.program().native_handle()?,
            kernel.native_handle()?,
        ]))
    };
    assert_eq!((handles()?.len(), handles()?), (7, handles()?));
    assert_eq!(rig.queue.read(data.all())?, [13, 16]);
    Ok(())
}
