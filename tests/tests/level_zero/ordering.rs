//! Order across lists, engines and devices.

use std::ptr::null_mut;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use ur_runtime::{Arg, Context, Event, Operand, Queue, QueueFlags, RectSide, Usm, UsmKind};

use crate::setup::{Setup, api, under};
use crate::{OUT_OF_ORDER, array, devices, kernel, launch, new_queue, stir};

/// Enough values for a copy engine.
const LARGE: usize = 66_000;

fn address<T: bytemuck::Pod>(usm: &Usm<T>) -> Operand<'static> {
    Operand::Address(usm.as_ptr().cast())
}

/// Shows that the other tests would notice a missing wait.
#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn without_a_wait_the_test_driver_gives_a_wrong_answer() {
    under(Setup::BOTH, || {
        let writer = new_queue(QueueFlags::empty())?;
        let reader = Queue::new(writer.context(), writer.device(), QueueFlags::empty())?;
        let (data, mut stale) = (array(&writer, UsmKind::Device, &[0])?, 0);
        for value in 1..=50 {
            writer.fill(data.all(), value, &[])?;
            stale += u32::from(reader.read(data.all())? != [value]);
            writer.finish()?;
        }
        assert_ne!(stale, 0);
        Ok(())
    });
}

/// How a command comes to follow the one before, which may be on another queue.
#[derive(Clone, Copy, Debug)]
enum Link {
    WaitList,
    Marker,
    Barrier,
}

/// Plays a chain of commands on one array, each of which needs the one before.
fn play(steps: &[(usize, Link, u8)]) -> anyhow::Result<()> {
    let context = Context::new(&devices())?;
    let flags = [QueueFlags::empty(), OUT_OF_ORDER | QueueFlags::PROFILING_ENABLE, OUT_OF_ORDER];
    let queues = (0..4).map(|at| Queue::new(&context, &context.devices()[at % 2], flags[at % 3]));
    let queues = queues.collect::<Result<Vec<_>, _>>()?;
    let kernel = kernel(&context, "stir")?;
    let mut expected = vec![1; LARGE];
    let places =
        [UsmKind::Host, UsmKind::Device].map(|kind| array(&queues[0], kind, &expected).unwrap());
    let (mut at, mut last, mut previous): (_, Option<Event>, _) = (0, None, 0);
    for (number, &(index, link, action)) in (0u32..).zip(steps) {
        let queue = &queues[index];
        let after = match link {
            Link::WaitList => last,
            Link::Marker => Some(queues[previous].marker(&[])?),
            Link::Barrier if index == previous => queue.submit().barrier()?,
            Link::Barrier => queue.submit().after(last.as_slice()).barrier()?,
        };
        let (after, head) = (after.as_slice(), places[at].slice(..9)?);
        last = Some(match action {
            0 => {
                at = 1 - at;
                queue.copy(places[at].all(), places[1 - at].all(), after)?
            }
            // Kernels and fills cannot reach the memory of a device that is no peer.
            _ if at == 1 && index % 2 == 1 => queue.marker(after)?,
            1 => {
                let pattern = [number, expected[0], 7];
                expected[..9].copy_from_slice(&pattern.repeat(3));
                let command = queue.submit().after(after).with_event(true);
                // SAFETY: the array outlives the queue's work.
                unsafe { command.fill(address(&places[at]), bytemuck::bytes_of(&pattern), 36) }?
                    .unwrap()
            }
            _ => {
                expected[..9]
                    .iter_mut()
                    .for_each(|value| *value = value.wrapping_mul(3).wrapping_add(number));
                let args = [places[at].arg(), Arg::value(&3u32), Arg::value(&number)];
                launch(queue, &kernel, head.len(), &args, after)?
            }
        });
        previous = index;
    }
    let seen = queues[0].read_async(places[at].all(), last.as_slice())?.wait()?;
    anyhow::ensure!(seen == expected, "{:?} is not {:?}", &seen[..9], &expected[..9]);
    Ok(())
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn chains_across_queues_engines_and_devices_keep_their_order() {
    under(&[Setup::NEW, Setup::OLD, Setup::STRANGERS], || {
        let link = prop::sample::select(&[Link::WaitList, Link::Marker, Link::Barrier][..]);
        let steps = prop::collection::vec((0usize..4, link, 0u8..4), 1..40);
        let config = Config {
            cases: 60,
            rng_seed: RngSeed::Fixed(6),
            failure_persistence: None,
            ..Config::default()
        };
        let played = TestRunner::new(config).run(&steps, |steps| {
            play(&steps).map_err(|error| TestCaseError::fail(error.to_string()))
        });
        Ok(played?)
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn an_in_order_queue_keeps_its_order_across_engines_without_events() {
    under(Setup::BOTH, || {
        let queue = new_queue(QueueFlags::empty())?;
        let kernel = kernel(queue.context(), "stir")?;
        let [host, device] =
            [UsmKind::Host, UsmKind::Device].map(|kind| array(&queue, kind, &[0; LARGE]).unwrap());
        for _ in 0..3 {
            for (to, from) in [(&device, &host), (&host, &device)] {
                stir(&queue, &kernel, from, 1)?;
                // SAFETY: the arrays outlive the queue's work.
                unsafe { queue.submit().copy(address(to), address(from), 4 * LARGE) }?;
            }
        }
        assert!(queue.read(host.all())? == [364; LARGE]);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn copies_reach_a_device_that_is_no_peer() {
    under(&[Setup::STRANGERS], || {
        let context = Context::new(&devices())?;
        let [near, far] = [0, 1]
            .map(|at| Queue::new(&context, &context.devices()[at], QueueFlags::empty()).unwrap());
        // More than one stage of the relay.
        let values: Vec<u32> = (0..5 << 20).collect();
        let source = array(&far, UsmKind::Device, &values)?;
        let target = Usm::new(&context, near.device(), UsmKind::Device, values.len())?;
        near.copy(target.all(), source.all(), &[])?;
        assert!(near.read(target.all())? == values);

        let side = |origin, row_pitch| RectSide { origin, row_pitch, slice_pitch: 0 };
        let (to, from) = (side([0; 3], 12), side([4, 1, 0], 40));
        // SAFETY: both boxes are inside their arrays.
        unsafe {
            near.submit().copy_rect((address(&source), to), (address(&target), from), [8, 2, 1])
        }?;
        assert_eq!(near.read(source.slice(..6)?)?, [11, 12, 2, 21, 22, 5]);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn work_put_on_the_native_list_is_ordered_with_the_queues_own() {
    under(Setup::BOTH, || {
        let (api, queue) = (api(), new_queue(QueueFlags::empty())?);
        let (kernel, data) =
            (kernel(queue.context(), "stir")?, array(&queue, UsmKind::Device, &[0; LARGE])?);
        let copy = array(&queue, UsmKind::Host, &[0])?;
        let written = queue.write_async(data.all(), vec![5; LARGE], &[])?;
        let list = queue.native_handle()? as _;
        // SAFETY: the list is live, and the arrays outlive its work.
        let copy_natively = || unsafe {
            let (to, from) = (copy.as_ptr().cast(), data.as_ptr().cast());
            (api.zeCommandListAppendMemoryCopy)(list, to, from, 4, null_mut(), 0, null_mut())
        };
        // SAFETY: the host can read the array, and does so only when the queue is idle.
        let copied = || unsafe { copy.as_ptr().read_volatile() };
        assert_eq!(copy_natively(), 0);
        stir(&queue, &kernel, &data, 1)?;
        queue.finish()?;
        assert_eq!(copied(), 5);
        stir(&queue, &kernel, &data, 2)?;
        assert_eq!(copy_natively(), 0);
        while !queue.is_empty()? {}
        assert_eq!(copied(), 50);
        // SAFETY: the event is live.
        assert_eq!(unsafe { (api.zeEventQueryStatus)(written.event().native_handle()? as _) }, 0);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn times_ascend_across_the_wrap_of_the_clock() {
    under(Setup::BOTH, || {
        const WRAP: u64 = ((1u128 << 36) * 1_000_000_000 / 19_200_000) as u64;
        let first = devices()[0].timestamps()?;
        let queue = new_queue(QueueFlags::PROFILING_ENABLE)?;
        let (busy, out) = (kernel(queue.context(), "busy")?, array(&queue, UsmKind::Device, &[0])?);
        let times =
            launch(&queue, &busy, 1, &[out.arg(), Arg::value(&1_500_000u32)], &[])?.times()?;
        let last = queue.device().timestamps()?;
        assert!([first.device, times.submit, times.start, times.end, last.device].is_sorted());
        assert!(times.end - times.start >= 299_000_000, "{times:?}");
        assert!(first.device < WRAP && WRAP < last.device, "{first:?} to {last:?}");
        assert!((last.device - first.device).abs_diff(last.host - first.host) < 1000);
        Ok(())
    });
}
