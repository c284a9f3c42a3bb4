//! What every test starts with.

use std::fmt::Debug;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};
use ur_runtime::{
    Arg, Buffer, Context, Device, Error, Event, Feature, Kernel, NdRange, Operand, Program, Queue,
    QueueFlags, Result, ResultCode, Slice, Usm, UsmKind,
};
use ur_tests::kernels;

pub type Outcome = anyhow::Result<()>;

pub const OUT_OF_ORDER: QueueFlags = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;

/// A new context for one device, and an in-order queue.
pub struct Rig {
    pub device: Device,
    pub context: Context,
    pub queue: Queue,
    program: OnceLock<Program>,
}

/// Device memory of either kind.
pub enum Array<T> {
    Usm(Usm<T>),
    Buffer(Buffer),
}

impl<T: bytemuck::Pod> Array<T> {
    pub fn all(&self) -> Slice<'_, T> {
        match self {
            Self::Usm(usm) => usm.all(),
            Self::Buffer(buffer) => buffer.all(),
        }
    }

    pub fn arg(&self) -> Arg<'_> {
        match self {
            Self::Usm(usm) => usm.arg(),
            Self::Buffer(buffer) => buffer.arg(),
        }
    }

    pub fn at(&self, byte: usize) -> Operand<'_> {
        match self {
            Self::Usm(usm) => Operand::Address(usm.as_ptr().wrapping_byte_add(byte).cast()),
            Self::Buffer(buffer) => Operand::Buffer(buffer, byte),
        }
    }
}

impl Rig {
    pub fn new(device: &Device) -> Result<Self> {
        let context = Context::new(std::slice::from_ref(device))?;
        let queue = Queue::new(&context, device, QueueFlags::empty())?;
        Ok(Self { device: device.clone(), context, queue, program: OnceLock::new() })
    }

    pub fn new_queue(&self, flags: QueueFlags) -> Result<Queue> {
        Queue::new(&self.context, &self.device, flags)
    }

    /// False for a device that has only memory.
    pub fn runs_kernels(&self) -> bool {
        !self.device.backend().binary_targets().is_empty()
    }

    /// A kernel of `tests/kernels/main.c`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        if self.program.get().is_none() {
            _ = self.program.set(kernels::MAIN.build(&self.context)?);
        }
        self.program.wait().kernel(name)
    }

    pub fn usm<T: bytemuck::Pod>(&self, kind: UsmKind, len: usize) -> Result<Usm<T>> {
        Usm::new(&self.context, &self.device, kind, len)
    }

    /// An array that holds `values`: USM if that is wanted and the device has it, else a buffer.
    pub fn array_as<T: bytemuck::Pod>(&self, usm: bool, values: &[T]) -> Result<Array<T>> {
        if !(usm && self.device.has(Feature::UsmDevice)) {
            return Buffer::from_slice(&self.context, values).map(Array::Buffer);
        }
        let array = self.usm(UsmKind::Device, values.len())?;
        self.queue.write(array.all(), values).map(|()| Array::Usm(array))
    }

    pub fn array<T: bytemuck::Pod>(&self, values: &[T]) -> Result<Array<T>> {
        self.array_as(true, values)
    }

    /// The rounds for which the `busy` kernel takes some tens of milliseconds.
    pub fn long_rounds(&self) -> Result<u32> {
        let (busy, out) = (self.kernel("busy")?, self.array(&[0u32])?);
        let takes = |rounds: u32| {
            let start = Instant::now();
            launch(&self.queue, &busy, 1, &[out.arg(), Arg::value(&rounds)], &[])?
                .wait()
                .map(|()| start.elapsed())
        };
        takes(1)?;
        let mut rounds = 1 << 14;
        // A busy machine can make any one launch slow.
        while takes(rounds)?.min(takes(rounds)?).min(takes(rounds)?) < Duration::from_millis(10) {
            assert!(rounds < 1 << 30, "the busy kernel takes no time");
            rounds *= 4;
        }
        Ok(rounds)
    }
}

/// Launches one of the tests' kernels over `items` work-items.
pub fn launch(
    queue: &Queue,
    kernel: &Kernel,
    items: usize,
    args: &[Arg<'_>],
    after: &[Event],
) -> Result<Event> {
    launch_over(queue, kernel, &NdRange::new(&[items]), args, after)
}

pub fn launch_over(
    queue: &Queue,
    kernel: &Kernel,
    range: &NdRange,
    args: &[Arg<'_>],
    after: &[Event],
) -> Result<Event> {
    // SAFETY: the tests give each kernel what it declares, or something that the runtime refuses.
    unsafe { queue.launch(kernel, range, args, after) }
}

/// Launches `stir`, whose effect [`stirred`] gives.
pub fn stir(
    queue: &Queue,
    kernel: &Kernel,
    data: &Array<u32>,
    addend: u32,
    after: &[Event],
) -> Result<Event> {
    launch(
        queue,
        kernel,
        data.all().len(),
        &[data.arg(), Arg::value(&3u32), Arg::value(&addend)],
        after,
    )
}

pub fn stirred(value: u32, addend: u32) -> u32 {
    value.wrapping_mul(3).wrapping_add(addend)
}

/// Bytes with no short period.
pub fn noise(len: usize, seed: u32) -> Vec<u8> {
    (0..len as u32)
        .map(|at| (at.wrapping_add(seed).wrapping_mul(0x9e37_79b1) >> 21) as u8)
        .collect()
}

/// The error of a call that must fail with `code`.
#[track_caller]
pub fn refused<T: Debug>(outcome: Result<T>, code: ResultCode) -> Error {
    let error = outcome.expect_err("the call should have failed");
    assert_eq!(error.code(), code, "{error}");
    error
}

/// Runs a seeded property test.
pub fn for_all<S: Strategy>(
    cases: u32,
    strategy: S,
    test: impl Fn(S::Value) -> Outcome,
) -> Outcome {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 64,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        test(value).map_err(|error| TestCaseError::fail(format!("{error:#}")))
    });
    outcome.map_err(|error| anyhow::anyhow!("{error}"))
}
