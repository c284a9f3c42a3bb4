//! Ranges, arguments and launch options.

use proptest::prelude::*;
use ur_runtime::{Arg, LaunchOptions, NdRange, ResultCode, device_info};
use ur_tests::kernels::Sample;

use crate::rig::{Outcome, Rig, for_all, launch, launch_over, refused};

tests! {
    every_work_item_runs_once_with_its_id,
    an_empty_range_runs_nothing,
    bad_ranges_are_refused,
    values_structs_and_null_pointers_arrive,
    local_arguments_are_aligned_and_apart,
    local_memory_can_be_large,
    bad_arguments_are_refused,
    a_cooperative_launch_runs_its_largest_grid [CooperativeLaunch],
    a_cluster_launch_runs [ClusterLaunch],
    work_group_memory_goes_beside_local_arguments [WorkGroupMemory],
}

fn every_work_item_runs_once_with_its_id(rig: &Rig) -> Outcome {
    let kernel = rig.kernel("coordinates")?;
    let sizes = |most: usize| [1..most, 1..most, 1..most];
    // Some drivers compile the kernel anew for each work-group size.
    for_all(
        12,
        (1usize..=3, sizes(6), sizes(4), sizes(30), any::<[bool; 2]>()),
        |(dimensions, groups, local, offset, given)| {
            let global: Vec<_> = (0..dimensions).map(|axis| groups[axis] * local[axis]).collect();
            let mut range =
                NdRange::new(&global).with_offset(&offset[..if given[0] { dimensions } else { 0 }]);
            range.local = given[1].then(|| range.with_local(&local[..dimensions]).local).flatten();
            let ([width, height, depth], [left, top, front]) = (range.global, range.offset);
            let id = |at| {
                (left
                    + at % width
                    + 100 * (top + at / width % height)
                    + 10000 * (front + at / width / height)) as u32
            };
            let expected: Vec<_> = (0..width * height * depth).map(id).chain([u32::MAX]).collect();
            let out = rig.array(&vec![u32::MAX; expected.len()])?;
            launch_over(&rig.queue, &kernel, &range, &[out.arg()], &[])?;
            anyhow::ensure!(rig.queue.read(out.all())? == expected);
            Ok(())
        },
    )
}

fn an_empty_range_runs_nothing(rig: &Rig) -> Outcome {
    let counter = rig.array(&[5u32])?;
    launch(&rig.queue, &rig.kernel("add")?, 0, &[counter.arg(), Arg::value(&1u32)], &[])?.wait()?;
    assert_eq!(rig.queue.read(counter.all())?, [5]);
    Ok(())
}

fn bad_ranges_are_refused(rig: &Rig) -> Outcome {
    let (kernel, counter) = (rig.kernel("add")?, rig.array(&[0u32])?);
    let go = |range: NdRange| {
        launch_over(&rig.queue, &kernel, &range, &[counter.arg(), Arg::value(&1u32)], &[])
    };
    let too_large = rig.device.info(device_info::MAX_WORK_GROUP_SIZE)? * 2;
    refused(go(NdRange::new(&[])), ResultCode::ERROR_INVALID_WORK_DIMENSION);
    refused(go(NdRange::new(&[1; 4])), ResultCode::ERROR_INVALID_WORK_DIMENSION);
    refused(go(NdRange::new(&[usize::MAX, 2])), ResultCode::ERROR_INVALID_VALUE);
    refused(go(NdRange::new(&[8]).with_local(&[0])), ResultCode::ERROR_INVALID_WORK_GROUP_SIZE);
    refused(
        go(NdRange::new(&[too_large]).with_local(&[too_large])),
        ResultCode::ERROR_INVALID_WORK_GROUP_SIZE,
    );
    go(NdRange::new(&[1009]))?;
    assert_eq!(rig.queue.read(counter.all())?, [1009]);
    Ok(())
}

fn values_structs_and_null_pointers_arrive(rig: &Rig) -> Outcome {
    let (kernel, out, word) =
        (rig.kernel("unpack")?, rig.array(&[0u64; 6])?, rig.array_as(false, &[12u32])?);
    let sample = Sample { large: u64::MAX - 1, medium: 70_000, small: [1, 60_000] };
    for (maybe, expected) in [(word.arg(), 12), (Arg::Pointer(std::ptr::null()), 404)] {
        launch(
            &rig.queue,
            &kernel,
            1,
            &[out.arg(), Arg::value(&200u8), Arg::value(&sample), Arg::value(&(1u64 << 40)), maybe],
            &[],
        )?;
        assert_eq!(
            rig.queue.read(out.all())?,
            [200, u64::MAX - 1, 70_000, 60_000, 1 << 40, expected]
        );
    }
    Ok(())
}

fn check_reverse(rig: &Rig, padding: usize, options: &LaunchOptions) -> Outcome {
    let data = rig.array(&(0..128u32).collect::<Vec<_>>())?;
    let (range, args) = (
        NdRange::new(&[128]).with_local(&[32]),
        [data.arg(), Arg::Local(padding), Arg::Local(32 * 32)],
    );
    // SAFETY: these are the arguments of `reverse`.
    unsafe { rig.queue.submit().launch(&rig.kernel("reverse")?, &range, &args, options) }?;
    assert_eq!(rig.queue.read(data.all())?, (0..128).map(|at| (at ^ 31) + 7).collect::<Vec<_>>());
    Ok(())
}

fn local_arguments_are_aligned_and_apart(rig: &Rig) -> Outcome {
    check_reverse(rig, 4, &LaunchOptions::default())
}

fn local_memory_can_be_large(rig: &Rig) -> Outcome {
    let most = rig.device.info(device_info::LOCAL_MEM_SIZE)? as usize;
    check_reverse(rig, most.saturating_sub(4096).min(100_000), &LaunchOptions::default())
}

fn work_group_memory_goes_beside_local_arguments(rig: &Rig) -> Outcome {
    check_reverse(rig, 4, &LaunchOptions { work_group_memory: 1001, ..LaunchOptions::default() })
}

fn bad_arguments_are_refused(rig: &Rig) -> Outcome {
    let (add, counter, one) = (rig.kernel("add")?, rig.array(&[0u32])?, Arg::value(&1u32));
    let go = |kernel, args: &[Arg<'_>]| launch(&rig.queue, kernel, 1, args, &[]);
    assert!(
        refused(go(&add, &[counter.arg()]), ResultCode::ERROR_INVALID_KERNEL_ARGS)
            .message()
            .contains("add")
    );
    refused(go(&add, &[counter.arg(), one, one]), ResultCode::ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
    refused(
        go(&add, &[counter.arg(), Arg::Value(&vec![1; 2 << 20])]),
        ResultCode::ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
    );
    let reverse = rig.kernel("reverse")?;
    refused(
        go(&reverse, &[counter.arg(), Arg::Local(0), Arg::Local(32)]),
        ResultCode::ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
    );
    go(&add, &[counter.arg(), one])?;
    assert_eq!(rig.queue.read(counter.all())?, [1]);
    Ok(())
}

fn check_count(rig: &Rig, groups: usize, options: &LaunchOptions) -> Outcome {
    let (counter, range) = (rig.array(&[0u32])?, NdRange::new(&[groups * 64]).with_local(&[64]));
    // SAFETY: these are the arguments of `add`.
    unsafe {
        rig.queue.submit().launch(
            &rig.kernel("add")?,
            &range,
            &[counter.arg(), Arg::value(&1u32)],
            options,
        )
    }?;
    assert_eq!(rig.queue.read(counter.all())?, [groups as u32 * 64]);
    Ok(())
}

fn a_cooperative_launch_runs_its_largest_grid(rig: &Rig) -> Outcome {
    let groups = rig.kernel("add")?.cooperative_groups(&rig.device, 64, 0)?;
    assert!(groups >= 1);
    check_count(
        rig,
        groups as usize,
        &LaunchOptions { cooperative: true, ..LaunchOptions::default() },
    )
}

fn a_cluster_launch_runs(rig: &Rig) -> Outcome {
    check_count(rig, 8, &LaunchOptions { cluster: Some([2, 1, 1]), ..LaunchOptions::default() })
}
