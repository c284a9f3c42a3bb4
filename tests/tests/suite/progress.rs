//! Work advances by itself, and calls wait for no more than they must.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use ur_runtime::sys::EventStatus;
use ur_runtime::{Arg, Event, Queue, QueueFlags, Usm, UsmKind};

use crate::rig::{Outcome, Rig, launch};

tests! {
    launches_run_without_a_flush_or_a_wait [UsmHost, UsmConcurrentAccess],
    flushing_and_asking_do_not_wait [UsmHost, UsmConcurrentAccess],
    an_event_does_not_wait_for_later_work [UsmHost, UsmConcurrentAccess],
}

const PATIENCE: Duration = Duration::from_secs(20);

/// Two words of host memory for the `hold` kernel.
struct Flags(Usm<u32>);

impl Flags {
    fn new(rig: &Rig) -> anyhow::Result<Self> {
        let flags = Self(rig.usm(UsmKind::Host, 2)?);
        rig.queue.write(flags.0.all(), &[0, 0])?;
        Ok(flags)
    }

    fn word(&self, at: usize) -> &AtomicU32 {
        // SAFETY: the host can reach the word, while kernels do too.
        unsafe { AtomicU32::from_ptr(self.0.as_ptr().add(at)) }
    }

    /// Runs `test`, which starts `hold`, and then lets that kernel end. Fails if `test` waited for it.
    fn while_held<T>(&self, test: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
        let (done, watch) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            let watchdog = scope.spawn(move || {
                let stuck = watch.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout);
                self.word(0).store(1, Ordering::Release);
                stuck
            });
            let outcome = test();
            drop(done);
            anyhow::ensure!(
                watchdog.join().is_ok_and(|stuck| !stuck),
                "a call waited for the held kernel"
            );
            outcome
        })
    }
}

fn launches_run_without_a_flush_or_a_wait(rig: &Rig) -> Outcome {
    let (flags, busy) = (Flags::new(rig)?, rig.kernel("busy")?);
    let mut last = 0;
    for count in [1, 2, 3, 6, 100, 37] {
        for _ in 0..count {
            last += 1;
            launch(&rig.queue, &busy, 1, &[flags.0.arg(), Arg::value(&last)], &[])?;
        }
        let deadline = Instant::now() + PATIENCE;
        while flags.word(0).load(Ordering::Acquire) != last {
            assert!(Instant::now() < deadline, "the last of {count} launches never ran");
            std::thread::yield_now();
        }
        // Long enough for whatever keeps watch to go back to sleep.
        std::thread::sleep(Duration::from_millis(if count == 100 { 100 } else { 0 }));
    }
    Ok(())
}

fn flushing_and_asking_do_not_wait(rig: &Rig) -> Outcome {
    let (flags, hold) = (Flags::new(rig)?, rig.kernel("hold")?);
    let queue = rig.new_queue(QueueFlags::empty())?;
    let held = flags.while_held(|| {
        let held = launch(&queue, &hold, 1, &[flags.0.arg()], &[])?;
        queue.flush()?;
        anyhow::ensure!(!queue.is_empty()? && held.status()? != EventStatus::COMPLETE);
        Ok(held)
    })?;
    held.wait()?;
    assert_eq!(flags.word(1).load(Ordering::Acquire), 1);
    Ok(())
}

fn an_event_does_not_wait_for_later_work(rig: &Rig) -> Outcome {
    let (add, hold, counter) = (rig.kernel("add")?, rig.kernel("hold")?, rig.array(&[0u32])?);
    let add_one = |queue: &Queue| launch(queue, &add, 1, &[counter.arg(), Arg::value(&1u32)], &[]);
    let mut total = 0;
    // At every place in a burst, and often enough for any batching to have set in.
    for before in (1..=40).chain([70, 100, 1, 2, 5]) {
        let flags = Flags::new(rig)?;
        flags.while_held(|| {
            let events = (0..before).map(|_| add_one(&rig.queue)).collect::<Result<Vec<_>, _>>()?;
            launch(&rig.queue, &hold, 1, &[flags.0.arg()], &[])?;
            (0..8).try_for_each(|_| add_one(&rig.queue).map(drop))?;
            Ok(events.iter().rev().try_for_each(Event::wait)?)
        })?;
        total += before + 8;
        assert_eq!(rig.queue.read(counter.all())?, [total]);
    }
    Ok(())
}
