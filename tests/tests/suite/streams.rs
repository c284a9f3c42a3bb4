//! Random streams of commands, over several queues and threads, against a sequential model.

use proptest::prelude::*;
use ur_runtime::sys::EventStatus;
use ur_runtime::{
    Arg, Event, Feature, Kernel, LaunchOptions, NdRange, Queue, QueueFlags, Submission,
};

use crate::rig::{Array, OUT_OF_ORDER, Outcome, Rig, for_all, stirred};

tests! {
    random_streams_match_the_model,
}

const ARRAYS: usize = 4;
const QUEUES: usize = 4;
const LENGTH: usize = 96;

#[derive(Clone, Copy, Debug)]
enum Action {
    /// Launches over the first `items` values.
    Stir {
        items: usize,
    },
    Combine,
    Copy {
        len: usize,
    },
    Fill {
        len: usize,
    },
    Barrier,
    Marker,
    Read,
    /// Frees the array while work may be using it, and allocates another.
    Replace,
    WaitForEvent,
    PollEvent,
    Finish,
    Pause,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    action: Action,
    array: usize,
    other: usize,
    signal: bool,
}

/// Steps that go to one queue, some of them many times over.
type Run = (usize, Vec<Step>, usize);

fn runs() -> impl Strategy<Value = Vec<Run>> {
    let action = prop_oneof![
        // Few sizes, since some drivers compile a kernel for each.
        20 => (1usize..=3).prop_map(|thirds| Action::Stir { items: thirds * LENGTH / 3 }),
        8 => Just(Action::Combine),
        4 => (1..=LENGTH).prop_map(|len| Action::Copy { len }),
        3 => (1..LENGTH / 2).prop_map(|len| Action::Fill { len }),
        1 => Just(Action::Barrier),
        1 => Just(Action::Marker),
        1 => Just(Action::Read),
        1 => Just(Action::Replace),
        1 => Just(Action::WaitForEvent),
        1 => Just(Action::PollEvent),
        1 => Just(Action::Finish),
        1 => Just(Action::Pause),
    ];
    let step = (action, 0..ARRAYS, 1..ARRAYS, any::<bool>());
    let step = step.prop_map(|(action, array, apart, signal)| Step {
        action,
        array,
        other: (array + apart) % ARRAYS,
        signal,
    });
    prop::collection::vec(
        (0..QUEUES, prop::collection::vec(step, 1..6), prop_oneof![Just(1), 2usize..30]),
        1..25,
    )
}

/// An array, what it should come to hold, and the last command that used it.
struct Tracked {
    memory: Array<u32>,
    model: Vec<u32>,
    last: Option<(usize, Option<Event>)>,
}

struct Player<'a> {
    rig: &'a Rig,
    queues: &'a [Queue],
    kernels: &'a [Kernel; 2],
    arrays: Vec<Tracked>,
    counter: u32,
}

impl Player<'_> {
    fn new_array(&mut self) -> anyhow::Result<Tracked> {
        self.counter += 1;
        let model: Vec<_> = (0..LENGTH as u32).map(|at| at ^ self.counter).collect();
        Ok(Tracked {
            memory: self.rig.array_as(!self.counter.is_multiple_of(3), &model)?,
            model,
            last: None,
        })
    }

    /// The events that order a command on `queue` behind the last use of some arrays.
    fn dependencies(&self, queue: usize, arrays: &[usize]) -> anyhow::Result<Vec<Event>> {
        let ordered = |other| other == queue && !self.queues[queue].flags().contains(OUT_OF_ORDER);
        let uses = arrays
            .iter()
            .filter_map(|&array| self.arrays[array].last.as_ref())
            .filter(|(other, _)| !ordered(*other));
        uses.map(|(other, event)| {
            Ok(event.clone().map_or_else(|| self.queues[*other].marker(&[]), Ok)?)
        })
        .collect()
    }

    fn check(&self, queue: usize, array: usize) -> Outcome {
        let Tracked { memory, model, .. } = &self.arrays[array];
        let seen = self.queues[queue]
            .read_async(memory.all(), &self.dependencies(queue, &[array])?)?
            .wait()?;
        anyhow::ensure!(seen == *model, "array {array} holds {seen:?}, not {model:?}");
        Ok(())
    }

    fn command(
        &self,
        command: Submission<'_>,
        Step { action, array, other, .. }: Step,
    ) -> ur_runtime::Result<Option<Event>> {
        let (to, from, options) =
            (&self.arrays[array].memory, &self.arrays[other].memory, LaunchOptions::default());
        let number = Arg::value(&self.counter);
        // SAFETY: the ranges are inside the arrays, and the arguments are those of the kernels.
        unsafe {
            match action {
                Action::Stir { items } => command.launch(
                    &self.kernels[0],
                    &NdRange::new(&[items]),
                    &[to.arg(), Arg::value(&3u32), number],
                    &options,
                ),
                Action::Combine => command.launch(
                    &self.kernels[1],
                    &NdRange::new(&[LENGTH]),
                    &[to.arg(), from.arg()],
                    &options,
                ),
                Action::Copy { len } => {
                    command.copy(to.at(0), from.at((LENGTH - len) * 4), len * 4)
                }
                Action::Fill { len } => {
                    command.fill(to.at(4), bytemuck::bytes_of(&[self.counter, 1]), len * 8)
                }
                Action::Barrier => command.barrier(),
                _ => command.marker(),
            }
        }
    }

    fn apply_to_model(&mut self, Step { action, array, other, .. }: Step) {
        let (from, counter) = (self.arrays[other].model.clone(), self.counter);
        let to = &mut self.arrays[array].model;
        match action {
            Action::Stir { items } => {
                to[..items].iter_mut().for_each(|value| *value = stirred(*value, counter))
            }
            Action::Combine => to
                .iter_mut()
                .zip(from)
                .for_each(|(to, from)| *to = to.wrapping_mul(31).wrapping_add(from)),
            Action::Copy { len } => to[..len].copy_from_slice(&from[LENGTH - len..]),
            Action::Fill { len } => to[1..=len * 2].copy_from_slice(&[counter, 1].repeat(len)),
            _ => {}
        }
    }

    fn play(&mut self, queue: usize, step: Step) -> Outcome {
        match step.action {
            Action::Read => self.check(queue, step.array)?,
            Action::Replace => {
                self.arrays.remove(step.array);
                let new = self.new_array()?;
                self.arrays.insert(step.array, new);
            }
            // Once an event says that it is complete, nothing else orders the array's next use.
            Action::WaitForEvent | Action::PollEvent => {
                if let Some((_, Some(event))) = &self.arrays[step.array].last {
                    if matches!(step.action, Action::WaitForEvent) {
                        event.wait()?;
                    }
                    if event.status()? == EventStatus::COMPLETE {
                        self.arrays[step.array].last = None;
                    }
                }
            }
            Action::Finish => self.queues[queue].finish()?,
            Action::Pause => std::thread::sleep(std::time::Duration::from_micros(150)),
            action => {
                let both = [step.array, step.other];
                let used = if matches!(action, Action::Combine | Action::Copy { .. }) {
                    &both[..]
                } else {
                    &both[..1]
                };
                let after = self.dependencies(queue, used)?;
                self.counter += 1;
                let event = self.command(
                    self.queues[queue].submit().after(&after).with_event(step.signal),
                    step,
                )?;
                self.apply_to_model(step);
                used.iter()
                    .for_each(|&array| self.arrays[array].last = Some((queue, event.clone())));
            }
        }
        Ok(())
    }
}

fn random_streams_match_the_model(rig: &Rig) -> Outcome {
    let profiled = if rig.device.has(Feature::Profiling) {
        QueueFlags::PROFILING_ENABLE
    } else {
        QueueFlags::empty()
    };
    let flags: [_; QUEUES] = [QueueFlags::empty(), QueueFlags::empty(), OUT_OF_ORDER, profiled];
    let queues =
        flags.into_iter().map(|flags| rig.new_queue(flags)).collect::<Result<Vec<_>, _>>()?;
    let kernels = [rig.kernel("stir")?, rig.kernel("combine")?];
    let play = |runs: &Vec<Run>| -> Outcome {
        let mut player =
            Player { rig, queues: &queues, kernels: &kernels, arrays: Vec::new(), counter: 0 };
        player.arrays = (0..ARRAYS).map(|_| player.new_array()).collect::<Result<_, _>>()?;
        for (queue, steps, times) in runs {
            steps
                .iter()
                .cycle()
                .take(steps.len() * times)
                .try_for_each(|&step| player.play(*queue, step))?;
        }
        (0..ARRAYS).try_for_each(|array| player.check(0, array))
    };
    let cases = std::env::var("UR_TEST_STREAMS").map_or(Ok(20), |cases| cases.parse())?;
    for_all(cases, prop::collection::vec(runs(), 1..4), |threads| {
        std::thread::scope(|scope| {
            let players: Vec<_> = threads.iter().map(|runs| scope.spawn(|| play(runs))).collect();
            players.into_iter().try_for_each(|player| player.join().expect("a thread panicked"))
        })
    })
}
