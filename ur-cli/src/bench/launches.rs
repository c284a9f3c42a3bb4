//! The rows that launch kernels. Every launch adds to a counter, which is checked at the end.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use ur_runtime::{QueueFlags, UsmKind};

use super::subject::{ADDERS, Block, Launch, Subject};
use super::timer::Timer;

const IN_ORDER: QueueFlags = QueueFlags::empty();
const OUT_OF_ORDER: QueueFlags = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;

/// With these an H100 takes about a millisecond.
const SLOW_ROUNDS: u32 = 75_000;

/// What a stream does with events.
#[derive(Clone, Copy, PartialEq)]
enum Events {
    None,
    /// Each is dropped after the next launch.
    Brief,
    /// Each is the next launch's wait list.
    Chained,
    /// All are kept until the stream ends.
    Kept,
}

/// A queue, its kernels and their counter.
struct Lane<'a, S: Subject> {
    subject: &'a S,
    queue: S::Queue,
    kernels: Vec<S::Kernel>,
    counter: Block<'a, S>,
    expected: u32,
    random: fastrand::Rng,
}

impl<'a, S: Subject> Lane<'a, S> {
    fn with_kernels(
        subject: &'a S,
        flags: QueueFlags,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self> {
        let (queue, counter) = (subject.queue(flags)?, Block::new(subject, UsmKind::Device, 4)?);
        // SAFETY: both sides hold four bytes, and the copy blocks.
        unsafe { subject.copy(&queue, counter.address, [0u32].as_ptr() as usize, 4, true) }?;
        let kernels =
            names.into_iter().map(|name| subject.kernel(name.as_ref())).collect::<Result<_>>()?;
        Ok(Self {
            subject,
            queue,
            kernels,
            counter,
            expected: 0,
            random: fastrand::Rng::with_seed(1),
        })
    }

    fn new(subject: &'a S, flags: QueueFlags) -> Result<Self> {
        Self::with_kernels(subject, flags, ["add_0"])
    }

    #[inline]
    fn launch(
        &mut self,
        kernel: usize,
        [groups, group]: [usize; 2],
        amount: u32,
        signal: bool,
        after: Option<&S::Event>,
    ) -> Result<Option<S::Event>> {
        self.expected = self.expected.wrapping_add(amount + kernel as u32);
        let launch =
            Launch { items: groups * group, group, counter: self.counter.address, amount, signal };
        // SAFETY: freeing the counter waits for the launch.
        unsafe { self.subject.launch(&self.queue, &self.kernels[kernel], launch, after) }
    }

    /// Launches with changing arguments. With several kernels, the kernel and the range change too.
    fn stream(&mut self, count: usize, events: Events) -> Result<()> {
        let (mut previous, mut kept) = (None, Vec::new());
        for _ in 0..count {
            let (kernel, shape) = match self.kernels.len() {
                1 => (0, [1, 1]),
                kernels => (
                    self.random.usize(..kernels),
                    [self.random.usize(1..9), 32 << self.random.usize(..3)],
                ),
            };
            let (amount, after) =
                (self.random.u32(1..8), previous.as_ref().filter(|_| events == Events::Chained));
            let event = self.launch(kernel, shape, amount, events != Events::None, after)?;
            let older = std::mem::replace(&mut previous, event);
            kept.extend(older.filter(|_| events == Events::Kept));
        }
        if events == Events::Kept { self.finish() } else { Ok(()) }
    }

    fn finish(&self) -> Result<()> {
        self.subject.finish(&self.queue)
    }

    fn complete(&mut self, count: usize, events: Events) -> Result<()> {
        self.stream(count, events).and_then(|()| self.finish())
    }

    fn verify(self) -> Result<()> {
        let mut seen = 0u32;
        self.finish()?;
        // SAFETY: both sides hold four bytes, and the copy blocks.
        unsafe {
            self.subject.copy(&self.queue, &raw mut seen as usize, self.counter.address, 4, true)
        }?;
        ensure!(seen == self.expected, "the launches added up to {seen}, not {}", self.expected);
        Ok(())
    }
}

pub fn time(subject: &impl Subject, timer: &mut Timer<'_>) -> Result<()> {
    one_kernel(subject, timer)?;
    real_streams(subject, timer)?;
    many_queues(subject, timer)?;
    if timer.asks_for("endurance") { endurance(subject, timer) } else { Ok(()) }
}

fn one_kernel(subject: &impl Subject, timer: &mut Timer<'_>) -> Result<()> {
    for (kind, flags, events) in [
        ("in_order", IN_ORDER, Events::None),
        ("in_order_events", IN_ORDER, Events::Brief),
        ("in_order_profiled", QueueFlags::PROFILING_ENABLE, Events::Brief),
        ("out_of_order_events", OUT_OF_ORDER, Events::Brief),
        ("out_of_order_chain", OUT_OF_ORDER, Events::Chained),
    ] {
        let mut lane = Lane::new(subject, flags)?;
        timer.time_and(
            &format!("submit10/{kind}"),
            (500, 10),
            &mut lane,
            |lane| lane.stream(10, events),
            |lane| lane.finish(),
        )?;
        timer.time(&format!("complete1000/{kind}"), (15, 1000), || lane.complete(1000, events))?;
        timer.time(&format!("round_trip/{kind}"), (1000, 1), || lane.complete(1, events))?;
        lane.verify()?;
    }
    for (kind, flags) in
        [("kept_events", IN_ORDER), ("kept_profiled", QueueFlags::PROFILING_ENABLE)]
    {
        let mut lane = Lane::new(subject, flags)?;
        timer.time(&format!("complete1000/{kind}"), (15, 1000), || {
            lane.stream(1000, Events::Kept)
        })?;
        lane.verify()?;
    }
    Ok(())
}

fn real_streams(subject: &impl Subject, timer: &mut Timer<'_>) -> Result<()> {
    let mut lane = Lane::with_kernels(subject, IN_ORDER, (0..ADDERS).map(|n| format!("add_{n}")))?;
    let scratch = Block::new(subject, UsmKind::Device, 8192)?;
    timer.time("mixed/round_trip", (1000, 1), || lane.complete(1, Events::None))?;
    timer.time("mixed/complete5", (500, 5), || lane.complete(5, Events::None))?;
    timer.time("mixed/complete1000", (15, 1000), || lane.complete(1000, Events::None))?;
    timer.time("mixed/kept_events", (15, 1000), || lane.stream(1000, Events::Kept))?;
    timer.time("mixed/with_copies_and_fills", (15, 1000), || {
        for _ in 0..200 {
            lane.stream(3, Events::Brief)?;
            // SAFETY: both halves are inside the block, and freeing it waits.
            unsafe {
                subject.fill(&lane.queue, scratch.address, &lane.expected.to_ne_bytes(), 4096)?;
                subject.copy(&lane.queue, scratch.address + 4096, scratch.address, 4096, false)?;
            }
        }
        lane.finish()
    })?;
    // Too far apart to be gathered. The pauses are part of the time.
    timer.time("mixed/10us_apart", (15, 200), || {
        for _ in 0..200 {
            lane.stream(1, Events::None)?;
            let resume = Instant::now() + Duration::from_micros(10);
            while Instant::now() < resume {}
        }
        lane.finish()
    })?;
    lane.verify()?;

    for (kind, flags) in [("in_order", IN_ORDER), ("out_of_order", OUT_OF_ORDER)] {
        let mut lane = Lane::with_kernels(subject, flags, ["add_slowly"])?;
        timer.time(&format!("long_kernels/{kind}"), (7, 32), || {
            (0..32).try_for_each(|_| lane.launch(0, [1, 1], SLOW_ROUNDS, false, None).map(drop))?;
            lane.finish()
        })?;
        lane.verify()?;
    }
    Ok(())
}

fn many_queues(subject: &impl Subject, timer: &mut Timer<'_>) -> Result<()> {
    let threads = std::thread::available_parallelism()?.get().min(8);
    let mut lanes =
        (0..threads).map(|_| Lane::new(subject, IN_ORDER)).collect::<Result<Vec<_>>>()?;
    timer.time("complete1000/queue_per_thread", (9, 1000 * threads), || {
        std::thread::scope(|scope| {
            let running: Vec<_> = lanes
                .iter_mut()
                .map(|lane| scope.spawn(|| lane.complete(1000, Events::Brief)))
                .collect();
            running
                .into_iter()
                .try_for_each(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?)
        })
    })?;
    lanes.into_iter().try_for_each(Lane::verify)?;
    timer.time("queue/create_launch_release", (101, 1), || {
        let mut lane = Lane::new(subject, IN_ORDER)?;
        lane.stream(1, Events::None).and_then(|()| lane.verify())
    })
}

/// Whether costs stay flat over ten million launches, and among many queues and allocations.
fn endurance(subject: &impl Subject, timer: &mut Timer<'_>) -> Result<()> {
    let resident = || {
        memory_stats::memory_stats()
            .map(|stats| stats.physical_mem as f64 / 1024.0)
            .context("no memory statistics")
    };
    let mut lane = Lane::new(subject, IN_ORDER)?;
    for million in 1..=10 {
        let start = Instant::now();
        lane.complete(1_000_000, Events::Brief)?;
        if matches!(million, 1 | 5 | 10) {
            timer.report(&format!("endurance/million_{million}"), start.elapsed().as_secs_f64())?;
            timer.report(&format!("endurance/KiB_resident_after_{million}"), resident()?)?;
        }
    }

    for (queues, allocations) in [(10, 1000), (100, 10_000), (1000, 100_000)] {
        let mut others =
            (0..queues).map(|_| Lane::new(subject, IN_ORDER)).collect::<Result<Vec<_>>>()?;
        others.iter_mut().try_for_each(|other| other.complete(1, Events::None))?;
        let _live = (0..allocations)
            .map(|_| Block::new(subject, UsmKind::Device, 256))
            .collect::<Result<Vec<_>>>()?;
        let crowd = format!("{queues}_queues_{allocations}_allocations");
        timer.time(&format!("endurance/launch_among_{crowd}"), (15, 1000), || {
            lane.complete(1000, Events::Brief)
        })?;
        timer.time(&format!("endurance/allocate_launch_free_among_{crowd}"), (301, 1), || {
            let _block = Block::new(subject, UsmKind::Device, 256)?;
            lane.stream(1, Events::None)
        })?;
    }
    lane.verify()
}
