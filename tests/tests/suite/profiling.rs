//! The times of commands.

use std::time::{Duration, Instant};

use ur_runtime::{Arg, Event, QueueFlags, Times};

use crate::rig::{OUT_OF_ORDER, Outcome, Rig, launch};

tests! {
    every_kind_of_command_has_ascending_times [Profiling],
    each_launch_of_a_burst_gets_its_own_duration [Profiling],
    commands_fall_between_two_readings_of_the_clock [Profiling, GlobalTimestamps],
    timestamps_bracket_a_kernel_on_any_queue [TimestampRecording],
}

/// What two clocks that are kept in step may differ by.
const SLACK: u64 = 1_000_000;

fn ascending(event: &Event) -> anyhow::Result<Times> {
    let times = event.times()?;
    anyhow::ensure!(
        [1, times.queued, times.submit, times.start, times.end].is_sorted(),
        "{:?}: {times:?}",
        event.command()
    );
    assert_eq!(event.submit_time()?, times.submit);
    Ok(times)
}

fn every_kind_of_command_has_ascending_times(rig: &Rig) -> Outcome {
    let (busy, data) = (rig.kernel("busy")?, rig.array(&[0u32; 4])?);
    for flags in [QueueFlags::empty(), OUT_OF_ORDER] {
        let queue = rig.new_queue(flags | QueueFlags::PROFILING_ENABLE)?;
        ascending(&queue.fill(data.all(), 3, &[])?)?;
        ascending(&queue.copy(data.all().slice(..2)?, data.all().slice(2..)?, &[])?)?;
        ascending(queue.read_async(data.all(), &[])?.event())?;
        let kernel =
            ascending(&launch(&queue, &busy, 1, &[data.arg(), Arg::value(&1000u32)], &[])?)?;
        assert!(kernel.start < kernel.end);
    }
    Ok(())
}

fn each_launch_of_a_burst_gets_its_own_duration(rig: &Rig) -> Outcome {
    let (busy, data, long) = (rig.kernel("busy")?, rig.array(&[0u32])?, rig.long_rounds()?);
    let queue = rig.new_queue(QueueFlags::PROFILING_ENABLE)?;
    for slow in [0, 5, 40, 41, 62, 99] {
        let began = Instant::now();
        let start = |index| {
            launch(
                &queue,
                &busy,
                1,
                &[data.arg(), Arg::value(&if index == slow { long } else { 1 })],
                &[],
            )
        };
        // Events that are dropped at once must not disturb their neighbours' times.
        let events = (0..100)
            .map(|index| start(index).map(|event| (index % 7 != 3).then_some((index, event))));
        let events: Vec<_> = events.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        let times = events
            .iter()
            .map(|(index, event)| Ok((*index, ascending(event)?)))
            .collect::<anyhow::Result<Vec<_>>>()?;
        let (longest, Times { start, end, .. }) =
            *times.iter().max_by_key(|(_, times)| times.end - times.start).expect("events");
        assert_eq!(longest, slow);
        assert!(
            (Duration::from_millis(1)..began.elapsed())
                .contains(&Duration::from_nanos(end - start))
        );
        assert!(
            times.is_sorted_by(|earlier, later| earlier.1.end <= later.1.start + SLACK),
            "{times:?}"
        );
    }
    Ok(())
}

fn commands_fall_between_two_readings_of_the_clock(rig: &Rig) -> Outcome {
    let (queue, data) = (rig.new_queue(QueueFlags::PROFILING_ENABLE)?, rig.array(&[0u32; 64])?);
    for _ in 0..3 {
        let before = rig.device.timestamps()?;
        let times = ascending(&queue.fill(data.all(), 1, &[])?)?;
        let after = rig.device.timestamps()?;
        assert!(
            before.device <= times.submit + SLACK && times.end <= after.device + SLACK,
            "{before:?} {times:?} {after:?}"
        );
        std::thread::sleep(Duration::from_millis(120));
        let later = rig.device.timestamps()?;
        let (device, host) = (later.device - after.device, later.host - after.host);
        assert!(
            host >= 120_000_000 && device.abs_diff(host) < host / 10,
            "{device} against {host}"
        );
    }
    Ok(())
}

fn timestamps_bracket_a_kernel_on_any_queue(rig: &Rig) -> Outcome {
    let (busy, data, rounds) = (rig.kernel("busy")?, rig.array(&[0u32])?, rig.long_rounds()?);
    let stamp =
        || anyhow::Context::context(rig.queue.submit().with_event(true).timestamp()?, "no event");
    let (began, first) = (Instant::now(), stamp()?);
    launch(&rig.queue, &busy, 1, &[data.arg(), Arg::value(&rounds)], &[])?;
    let span = ascending(&stamp()?)?.end - ascending(&first)?.end;
    assert!(
        (Duration::from_millis(1)..began.elapsed()).contains(&Duration::from_nanos(span)),
        "{span}"
    );
    Ok(())
}
