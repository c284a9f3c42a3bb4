//! Intel's real driver in its no-GPU mode, which compiles, checks and accepts, and executes nothing.

use ur_runtime::capabilities::Recording;
use ur_runtime::sys::{DeviceInfo, ProgramBuildStatus, UsmAdviceFlags};
use ur_runtime::{
    Arg, DeviceType, LaunchOptions, NdRange, Operand, Program, Queue, QueueFlags, RectSide,
    ResultCode, Usm, UsmKind, device_info,
};
use ur_tests::kernels::{CALLEE, CALLER, CONSTANT_SPIRV, MAIN, Sample, VARIABLE};

use crate::setup::{Loader, Setup, api, under};
use crate::{OUT_OF_ORDER, array, assert_says, devices, launch, new_queue, stir};

const CURRENT: Setup = Setup {
    loader: Loader::Current,
    intel: true,
    variables: &[
        ("NEOReadDebugKeys", "1"),
        ("SetCommandStreamReceiver", "1"),
        ("ProductFamilyOverride", "tgllp"),
        ("AUBDumpCaptureFileName", "/dev/null"),
    ],
};
const LOADERS: &[Setup] = &[CURRENT, Setup { loader: Loader::Debian, ..CURRENT }];

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn the_device_answers_as_it_was_recorded() {
    under(LOADERS, || {
        let device = devices().remove(0);
        let mut facts = device.capabilities().facts().clone();
        facts.name += " (simulated)";
        // This one is about the loader.
        facts.attributes.insert("list_synchronize".into(), 0);
        let recording =
            Recording::all().into_iter().find(|found| found.facts.name == facts.name).unwrap();
        assert_eq!(facts, recording.facts);
        for &query in DeviceInfo::VALUES {
            match device.info_bytes(query) {
                Ok(bytes) => assert!(query.format(&bytes).is_some(), "{query:?} is {bytes:?}"),
                Err(error) => {
                    assert_eq!(error.code(), ResultCode::ERROR_UNSUPPORTED_ENUMERATION, "{error}");
                    assert!(recording.unanswered.contains(query.name().unwrap()), "{query:?}");
                }
            }
        }
        assert_eq!(device.info(device_info::TYPE)?, DeviceType::GPU);
        assert_eq!(device.info(device_info::SUB_GROUP_SIZES_INTEL)?, [8, 16, 32]);
        assert_eq!(device.info(device_info::LOCAL_MEM_SIZE)?, 64 << 10);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn spirv_builds_and_links_or_leaves_a_log() {
    under(LOADERS, || {
        let queue = new_queue(QueueFlags::empty())?;
        let (context, device) = (queue.context(), queue.device());
        let objects = [CALLER.program(context)?, CALLEE.program(context)?];
        let error = objects[0].build("").unwrap_err();
        let report = objects[0].report(device)?;
        assert_eq!(
            (error.code(), report.status),
            (ResultCode::ERROR_PROGRAM_BUILD_FAILURE, ProgramBuildStatus::ERROR)
        );
        assert_says(report.log, &["triple"]);
        objects.iter().try_for_each(|object| object.compile(""))?;
        let binary = Program::link(context, &objects, "")?.binary(device)?;
        let program = Program::from_binary(context, device, &binary)?;
        program.build("")?;
        assert_eq!(program.kernel("call")?.argument_count(), Some(1));
        assert_eq!(
            program.kernel("other").unwrap_err().code(),
            ResultCode::ERROR_INVALID_KERNEL_NAME
        );
        let garbage = Program::from_binary(context, device, b"no device runs this")?.build("");
        assert_eq!(garbage.unwrap_err().code(), ResultCode::ERROR_INVALID_BINARY);

        let specialized = |value: u32| {
            let program = Program::from_il(context, CONSTANT_SPIRV)?;
            program.set_constant(5, &value.to_ne_bytes())?;
            program.build(device.platform().compiler_option("-O2")?.to_str().unwrap())?;
            program.binary(device)
        };
        let marked = 0x1234_ABCDu32;
        assert!(specialized(marked)?.windows(4).any(|bytes| bytes == marked.to_ne_bytes()));

        let program = VARIABLE.build(context)?;
        assert_eq!(program.global(device, "tally")?.size, 16);
        assert_eq!(
            program.global(device, "total").unwrap_err().code(),
            ResultCode::ERROR_INVALID_VALUE
        );
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn every_command_is_accepted() {
    under(LOADERS, || {
        let first = new_queue(QueueFlags::empty())?;
        let (context, device) = (first.context(), first.device());
        let program = MAIN.build(context)?;
        let [stirrer, reverse, unpack] =
            ["stir", "reverse", "unpack"].map(|name| program.kernel(name).unwrap());
        let limits = stirrer.limits(device)?;
        assert!(
            limits.largest_group >= 256
                && limits.largest_group.is_multiple_of(limits.sub_group_size)
        );
        assert_eq!(unpack.argument_count(), Some(5));
        // Debian's validation layer refuses the specified way to ask for the text's size.
        if api().zeInitDrivers.is_some() {
            assert!(!stirrer.attributes()?.contains("reqd_work_group_size"));
        }
        // With no GPU, an older driver has no clock and so no profiling.
        let profiling = match device.timestamps() {
            Ok(_) => QueueFlags::PROFILING_ENABLE,
            Err(error) => {
                assert_eq!(error.code(), ResultCode::ERROR_DEVICE_LOST);
                QueueFlags::empty()
            }
        };
        for (flags, kind) in [
            (QueueFlags::empty(), UsmKind::Device),
            (OUT_OF_ORDER | QueueFlags::PRIORITY_HIGH, UsmKind::Shared),
            (profiling | QueueFlags::PRIORITY_LOW, UsmKind::Host),
        ] {
            let queue = Queue::new(context, device, flags)?;
            let data = array(&queue, kind, &vec![0; 1 << 21])?;
            let at = |byte| Operand::Address(data.as_ptr().wrapping_byte_add(byte).cast());
            let other = Usm::<u32>::new(context, device, UsmKind::Device, data.len())?;
            let copied = [first.copy(other.all(), data.all(), &[])?];
            stir(&queue, &stirrer, &data, 1)?;
            let sample = Sample { large: 1, medium: 2, small: [3, 4] };
            let null = Arg::Pointer(std::ptr::null());
            let args = [data.arg(), Arg::value(&1u8), Arg::value(&sample), Arg::value(&0u64), null];
            let unpacked = [launch(&queue, &unpack, 1, &args, &copied)?];
            let range = NdRange::new(&[128]).with_local(&[64]).with_offset(&[64]);
            let side = RectSide { row_pitch: 100, ..RectSide::default() };
            // SAFETY: all ranges are inside the array, and those are the kernels' arguments.
            unsafe {
                queue.launch(
                    &reverse,
                    &range,
                    &[data.arg(), Arg::Local(4), Arg::Local(2048)],
                    &unpacked,
                )?;
                let options = LaunchOptions { cooperative: true, ..LaunchOptions::default() };
                let groups = stirrer.cooperative_groups(device, 64, 0)? as usize;
                let range = NdRange::new(&[groups * 64]).with_local(&[64]);
                let args = [data.arg(), Arg::value(&3u32), Arg::value(&1u32)];
                queue.submit().launch(&stirrer, &range, &args, &options)?;
                for pattern in [1, 2, 3, 8, 1024]
                    .map(|length| Vec::from_iter((0..length).map(|at| (at % 251) as u8)))
                {
                    queue.submit().fill(at(0), &pattern, 3072)?;
                    queue.submit().fill(at(2), &pattern, pattern.len())?;
                }
                queue.submit().copy_rect((at(0), side), (at(8000), side), [10, 5, 2])?;
            }
            queue.submit().prefetch(data.as_ptr().cast(), 4096, false)?;
            queue.submit().advise(data.as_ptr().cast(), 4096, UsmAdviceFlags::SET_READ_MOSTLY)?;
            queue.barrier(&[])?.wait()?;
            queue.finish()?;
            assert!(queue.is_empty()?);
        }
        Ok(())
    });
}
