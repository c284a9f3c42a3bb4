//! Which calls reach the driver.

use ur_runtime::{Arg, Feature, QueueFlags, UsmKind};
use ur_tests::isolation::isolated;
use ur_tests::kernels::MAIN;

use crate::setup::{Setup, calls, live_objects, under};
use crate::{array, devices, kernel, launch, new_queue, stir};

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn listing_devices_makes_no_objects() {
    under(Setup::BOTH, || {
        assert_eq!(devices().len(), 2);
        devices()[0].info(ur_runtime::device_info::GLOBAL_MEM_SIZE)?;
        assert_eq!((calls("zeContext"), live_objects()), (0, 0));
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_launch_without_an_event_sets_its_arguments_and_is_appended() {
    under(Setup::BOTH, || {
        let queue = new_queue(QueueFlags::empty())?;
        let (kernel, data) =
            (kernel(queue.context(), "stir")?, array(&queue, UsmKind::Device, &[0])?);
        stir(&queue, &kernel, &data, 1)?;
        let (all, barriers) = (calls("ze"), calls("zeCommandListAppendBarrier"));
        (0..10).try_for_each(|_| stir(&queue, &kernel, &data, 1))?;
        let ordering = if queue.device().has(Feature::CounterBasedEvents) { 0 } else { 10 };
        assert_eq!(calls("zeCommandListAppendBarrier") - barriers, ordering);
        assert_eq!(calls("ze") - all, 10 * (3 + 1) + ordering);
        assert_eq!(queue.read(data.all())?, [(3u32.pow(11) - 1) / 2]);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn events_are_recycled_and_dropped_without_a_call() {
    under(Setup::BOTH, || {
        for flags in [QueueFlags::empty(), QueueFlags::PROFILING_ENABLE, crate::OUT_OF_ORDER] {
            let queue = new_queue(flags)?;
            let (add, counter) =
                (kernel(queue.context(), "add")?, array(&queue, UsmKind::Device, &[0])?);
            let before = calls("zeEventCreate");
            for _ in 0..200 {
                let args = [counter.arg(), Arg::value(&1u32)];
                let first = [launch(&queue, &add, 1, &args, &[])?];
                let second = launch(&queue, &add, 1, &args, &first)?;
                second.wait()?;
                let all = calls("ze");
                second.status()?;
                drop((first, second));
                assert_eq!(calls("ze"), all);
            }
            assert!(calls("zeEventCreate") - before <= 16, "{flags:?}");
            assert_eq!(queue.read(counter.all())?, [400]);
        }
        assert_eq!(calls("zeEventHostReset") == 0, devices()[0].has(Feature::CounterBasedEvents));
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_queue_that_is_never_finished_lets_go_of_old_kernels() {
    under(Setup::BOTH, || {
        let queue = new_queue(QueueFlags::empty())?;
        let (program, data) = (MAIN.build(queue.context())?, array(&queue, UsmKind::Device, &[0])?);
        for _ in 0..100 {
            (0..10).try_for_each(|_| stir(&queue, &program.kernel("stir")?, &data, 1))?;
            queue.read(data.all())?;
        }
        assert!(live_objects() < 100, "{} objects are live", live_objects());
        queue.finish()?;
        assert_eq!(calls("zeKernelDestroy"), 1000);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn only_large_copies_across_the_bus_take_the_copy_engine() {
    under(Setup::BOTH, || {
        let queue = new_queue(QueueFlags::empty())?;
        let values: Vec<u32> = (0..100_000).collect();
        array(&queue, UsmKind::Device, &values[..1000])?;
        let shared = array(&queue, UsmKind::Shared, &values)?;
        assert_eq!(calls("copy_engine"), 0);
        let device = array(&queue, UsmKind::Device, &values)?;
        queue.copy(shared.all(), device.all(), &[])?;
        assert_eq!(calls("copy_engine"), 1);
        assert!(queue.read(device.all())? == values);
        assert_eq!(calls("copy_engine"), 2);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_rule_turns_the_newer_paths_off() {
    isolated(
        |command, folder| {
            let rule = "deny = ['counter_based_events', 'copy_engine']\nreason = 'a test'";
            std::fs::write(folder.join("rules.toml"), format!("format = 1\n[[rule]]\n{rule}"))
                .unwrap();
            Setup::NEW.apply(command.env("UR_CAPABILITIES", folder.join("rules.toml")));
        },
        |_| {
            let (queue, values) = (new_queue(QueueFlags::empty()).unwrap(), vec![7; 100_000]);
            let data = array(&queue, UsmKind::Device, &values).unwrap();
            queue.finish().unwrap();
            assert!(queue.read(data.all()).unwrap() == values);
            assert_eq!([calls("copy_engine"), calls("zeCommandListHostSynchronize")], [0, 0]);
        },
    );
}
