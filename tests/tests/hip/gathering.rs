//! Launches that `ur-stream` gathers into graphs.

use std::thread::sleep;
use std::time::Duration;

use ur_runtime::sys::EventStatus;
use ur_runtime::{Arg, Event, Kernel, NdRange, Result, Usm, UsmKind};

use crate::*;

/// A value on a device that each launch changes in a way that shows their order.
pub struct Burst {
    pub queue: Queue,
    kernels: [Kernel; 2],
    pub data: Usm<u32>,
    pub model: u32,
}

impl Burst {
    pub fn new(queue: Queue, program: &Program) -> Result<Self> {
        let data = Usm::new(queue.context(), queue.device(), UsmKind::Shared, 1)?;
        queue.write(data.all(), &[1])?;
        Ok(Self {
            kernels: [program.kernel("stir")?, program.kernel("add")?],
            queue,
            data,
            model: 1,
        })
    }

    pub fn on(flags: QueueFlags) -> Self {
        let queue = queue_on(&devices()[1], flags);
        let program = build(queue.context(), KERNELS.as_bytes(), "").unwrap();
        Self::new(queue, &program).unwrap()
    }

    /// Gives the events that were wanted, each with the value that the model had by then.
    pub fn launch(
        &mut self,
        count: u32,
        wanted: impl Fn(u32) -> bool,
    ) -> Result<Vec<(Event, u32)>> {
        let (mut events, range) = (Vec::with_capacity(count as usize), NdRange::new(&[1]));
        for step in 0..count {
            let arguments = [self.data.arg(), Arg::value(&3u32), Arg::value(&step)];
            let (kernel, arguments, next) = match step % 5 {
                0 | 3 => (&self.kernels[1], &arguments[..2], self.model.wrapping_add(3)),
                _ => (
                    &self.kernels[0],
                    &arguments[..],
                    self.model.wrapping_mul(3).wrapping_add(step),
                ),
            };
            let submission = self.queue.submit().with_event(wanted(step));
            // SAFETY: those are the kernel's arguments, and the memory covers the range.
            let event =
                unsafe { submission.launch(kernel, &range, arguments, &Default::default()) }?;
            self.model = next;
            events.extend(event.map(|event| (event, next)));
        }
        Ok(events)
    }

    pub fn assert_right(&self) {
        assert_eq!(self.queue.read(self.data.all()).unwrap(), [self.model]);
    }

    /// Repeats `round` until graphs have carried some launches, which depends on how fast they came.
    fn until_gathered(&mut self, mut round: impl FnMut(&mut Self)) {
        let gathered = (0..100).any(|_| {
            let before = launches_saved();
            round(self);
            launches_saved() > before + 100
        });
        assert!(gathered, "launches are not gathered");
    }
}

/// How many more kernels have gone into graphs than graphs have been launched.
fn launches_saved() -> u64 {
    let graphs = calls(c"hipGraphLaunch");
    calls(c"hipGraphExecKernelNodeSetParams") - graphs
}

#[test]
fn graphs_are_off_by_default() {
    isolated(with_test_library, |_| assert_launched_singly());
}

#[test]
fn the_general_switch_turns_graphs_off() {
    isolated(
        |command, folder| with_graphs(command.env("UR_COALESCE", "0"), folder),
        |_| assert_launched_singly(),
    );
}

fn assert_launched_singly() {
    let mut burst = Burst::on(QueueFlags::empty());
    burst.launch(500, |_| false).unwrap();
    assert_eq!([c"hipGraph", c"hipModuleLaunchKernel", c"hipEventRecord"].map(calls), [0, 500, 0]);
    burst.assert_right();
}

#[test]
fn gathered_launches_keep_their_order_and_need_no_flush() {
    isolated(with_graphs, |_| {
        Burst::on(QueueFlags::empty()).until_gathered(|burst| {
            burst.launch(301, |_| false).unwrap();
            let arrived = (0..30_000).any(|_| {
                sleep(Duration::from_millis(1));
                // SAFETY: the host may read managed memory at any time.
                unsafe { burst.data.as_ptr().read_volatile() == burst.model }
            });
            assert!(arrived);
        });
    });
}

#[test]
fn an_event_in_a_graph_covers_its_launch_and_no_later_one() {
    isolated(with_graphs, |_| {
        let mut burst = Burst::on(QueueFlags::empty());
        let (context, device) = (burst.queue.context().clone(), burst.queue.device().clone());
        let hold = burst.kernels[0].program().kernel("hold").unwrap();
        let flags = Usm::<u32>::new(&context, &device, UsmKind::Host, 2).unwrap();
        let other = Queue::new(&context, &device, QueueFlags::empty()).unwrap();
        burst.until_gathered(|burst| {
            other.write(flags.all(), &[0, 0]).unwrap();
            let before = burst.launch(205, |step| step % 3 == 0).unwrap();
            // SAFETY: that is the kernel's argument.
            unsafe { burst.queue.launch(&hold, &NdRange::new(&[1]), &[flags.arg()], &[]) }.unwrap();
            let after = burst.launch(100, |_| true).unwrap();
            let (last, value) = before.last().unwrap();
            let read = other.read_async(burst.data.all(), slice::from_ref(last)).unwrap();
            assert_eq!(read.wait().unwrap(), [*value]);
            assert!(
                before.iter().all(|(event, _)| event.status().unwrap() == EventStatus::COMPLETE)
            );
            assert!(
                after.iter().all(|(event, _)| event.status().unwrap() != EventStatus::COMPLETE)
            );
            other.write(flags.slice(..1).unwrap(), &[1]).unwrap();
            burst.assert_right();
        });
    });
}

#[test]
fn gathered_launches_have_times_in_order() {
    isolated(with_graphs, |_| {
        Burst::on(QueueFlags::PROFILING_ENABLE).until_gathered(|burst| {
            let events = burst.launch(300, |step| step % 7 != 2).unwrap();
            burst.assert_right();
            let times: Vec<_> = events.iter().map(|(event, _)| event.times().unwrap()).collect();
            assert!(times.iter().all(|it| it.submit <= it.start && it.start < it.end), "{times:?}");
            assert!(times.is_sorted_by_key(|it| it.submit));
        });
    });
}

#[test]
fn a_failure_of_gathered_launches_comes_out_of_the_next_wait() {
    isolated(
        |command, folder| {
            with_graphs(command.env("UR_SIMULATOR_FAIL", "hipGraphLaunch=701"), folder)
        },
        |_| {
            let mut burst = Burst::on(QueueFlags::empty());
            burst.until_gathered(|burst| {
                let before = calls(c"hipGraphLaunch");
                let launched = burst.launch(300, |_| false).map(drop);
                match launched.and(burst.queue.finish()) {
                    Ok(()) => assert_eq!(calls(c"hipGraphLaunch"), before),
                    Err(error) => assert_says(error.message(), &["hipErrorLaunchOutOfResources"]),
                }
            });
            burst.queue.finish().unwrap();
        },
    );
}
