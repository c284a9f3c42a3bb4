//! Queues, wait lists and barriers put commands in order.

use ur_runtime::sys::{Command, EventStatus};
use ur_runtime::{Arg, Event, Queue, QueueFlags, ResultCode};

use crate::rig::{Array, OUT_OF_ORDER, Outcome, Rig, launch, refused, stir, stirred};

tests! {
    an_in_order_queue_keeps_its_order,
    a_wait_list_orders_an_out_of_order_queue,
    a_wait_list_orders_two_queues,
    a_marker_follows_all_earlier_commands,
    a_barrier_holds_later_commands_back,
    events_describe_their_commands,
    an_event_of_another_context_is_refused,
    work_outlives_its_queue,
    many_threads_can_be_first_on_a_new_queue,
    contradictory_flags_are_refused,
}

/// Starts a kernel that sets a word only after a while. Returns the word, its value and the event.
fn slow_start(rig: &Rig, queue: &Queue) -> anyhow::Result<(Array<u32>, u32, Event)> {
    let (rounds, data) = (rig.long_rounds()?, rig.array(&[0u32])?);
    let event = launch(queue, &rig.kernel("busy")?, 1, &[data.arg(), Arg::value(&rounds)], &[])?;
    Ok((data, rounds, event))
}

/// Runs a chain of steps on `queues` in turn, with a wait list between them if `linked`.
fn check_chain(rig: &Rig, queues: &[Queue], linked: bool) -> Outcome {
    let kernel = rig.kernel("stir")?;
    let (data, mut expected, mut last) = slow_start(rig, &queues[0])?;
    for (step, queue) in (0..300).zip(queues.iter().cycle().skip(1)) {
        last = stir(
            queue,
            &kernel,
            &data,
            step,
            if linked { std::slice::from_ref(&last) } else { &[] },
        )?;
        expected = stirred(expected, step);
    }
    last.wait()?;
    assert_eq!(rig.queue.read(data.all())?, [expected]);
    Ok(())
}

fn an_in_order_queue_keeps_its_order(rig: &Rig) -> Outcome {
    check_chain(rig, &[rig.new_queue(QueueFlags::PRIORITY_HIGH)?], false)
}

fn a_wait_list_orders_an_out_of_order_queue(rig: &Rig) -> Outcome {
    check_chain(rig, &[rig.new_queue(OUT_OF_ORDER)?], true)
}

fn a_wait_list_orders_two_queues(rig: &Rig) -> Outcome {
    check_chain(rig, &[rig.new_queue(QueueFlags::empty())?, rig.new_queue(OUT_OF_ORDER)?], true)
}

fn a_marker_follows_all_earlier_commands(rig: &Rig) -> Outcome {
    let (queue, other) = (rig.new_queue(OUT_OF_ORDER)?, rig.array(&[0u32])?);
    let (data, expected, slow) = slow_start(rig, &queue)?;
    for _ in 0..20 {
        queue.fill(other.all(), 1, &[])?;
    }
    queue.marker(&[])?.wait()?;
    assert_eq!(
        (slow.status()?, rig.queue.read(data.all())?),
        (EventStatus::COMPLETE, vec![expected])
    );
    Ok(())
}

fn a_barrier_holds_later_commands_back(rig: &Rig) -> Outcome {
    let (queue, add) = (rig.new_queue(OUT_OF_ORDER)?, rig.kernel("add")?);
    for own_queue in [true, false] {
        let (data, first, slow) = slow_start(rig, if own_queue { &queue } else { &rig.queue })?;
        queue.barrier(if own_queue { &[] } else { std::slice::from_ref(&slow) })?;
        for _ in 0..20 {
            launch(&queue, &add, 1, &[data.arg(), Arg::value(&1u32)], &[])?;
        }
        queue.finish()?;
        assert!(queue.is_empty()?);
        assert_eq!(rig.queue.read(data.all())?, [first + 20]);
    }
    Ok(())
}

fn events_describe_their_commands(rig: &Rig) -> Outcome {
    let data = rig.array_as(false, &[1u32, 2])?;
    let events = [
        (stir(&rig.queue, &rig.kernel("stir")?, &data, 0, &[])?, Command::KERNEL_LAUNCH),
        (rig.queue.fill(data.all(), 1, &[])?, Command::MEM_BUFFER_FILL),
        (
            rig.queue.copy(data.all().slice(..1)?, data.all().slice(1..)?, &[])?,
            Command::MEM_BUFFER_COPY,
        ),
        (rig.queue.barrier(&[])?, Command::EVENTS_WAIT_WITH_BARRIER),
    ];
    rig.queue.finish()?;
    for (event, command) in events {
        assert_eq!(
            (event.command(), event.queue(), event.status()?),
            (command, &rig.queue, EventStatus::COMPLETE)
        );
        if rig.device.has(ur_runtime::Feature::Profiling) {
            refused(event.times(), ResultCode::ERROR_PROFILING_INFO_NOT_AVAILABLE);
        }
    }
    Ok(())
}

fn an_event_of_another_context_is_refused(rig: &Rig) -> Outcome {
    let foreign = Rig::new(&rig.device)?.queue.marker(&[])?;
    refused(rig.queue.marker(std::slice::from_ref(&foreign)), ResultCode::ERROR_INVALID_CONTEXT);
    Ok(foreign.wait()?)
}

fn work_outlives_its_queue(rig: &Rig) -> Outcome {
    let queue = rig.new_queue(QueueFlags::empty())?;
    let (data, first, _) = slow_start(rig, &queue)?;
    stir(&queue, &rig.kernel("stir")?, &data, 1, &[])?;
    drop(queue);
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(20);
    while rig.queue.read(data.all())? != [stirred(first, 1)] {
        assert!(std::time::Instant::now() < deadline, "the work never ran");
    }
    Ok(())
}

fn many_threads_can_be_first_on_a_new_queue(rig: &Rig) -> Outcome {
    let (add, counter) = (rig.kernel("add")?, rig.array(&[0u32])?);
    for _ in 0..5 {
        let (queue, start) = (rig.new_queue(OUT_OF_ORDER)?, std::sync::Barrier::new(8));
        let submit = |amount: u32| {
            start.wait();
            for _ in 0..50 {
                launch(&queue, &add, 1, &[counter.arg(), Arg::value(&amount)], &[])
                    .expect("a launch");
            }
        };
        std::thread::scope(|scope| {
            (1..=8).for_each(|amount| _ = scope.spawn(move || submit(amount)))
        });
        queue.finish()?;
    }
    assert_eq!(rig.queue.read(counter.all())?, [5 * 50 * 36]);
    Ok(())
}

fn contradictory_flags_are_refused(rig: &Rig) -> Outcome {
    refused(
        rig.new_queue(QueueFlags::PRIORITY_LOW | QueueFlags::PRIORITY_HIGH),
        ResultCode::ERROR_INVALID_QUEUE_PROPERTIES,
    );
    Ok(())
}
