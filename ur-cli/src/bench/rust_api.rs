//! The Rust API as a subject.

use anyhow::{Context as _, Result};
use ur_runtime::Operand::Address;
use ur_runtime::{
    Arg, Buffer, Context, Device, Event, Kernel, LaunchOptions, NdRange, Program, Queue,
    QueueFlags, UsmKind,
};

use super::subject::{IMAGES, Launch, Subject};

pub struct RustApi {
    device: Device,
    context: Context,
    program: Program,
}

impl RustApi {
    pub fn open() -> Result<Self> {
        let device = ur_runtime::devices()?.into_iter().next().context("there is no device")?;
        let context = Context::new(std::slice::from_ref(&device))?;
        let program = IMAGES
            .program(&context, &device)?
            .context("there are no kernels for the device's target")?;
        program.build("")?;
        Ok(Self { device, context, program })
    }
}

impl Subject for RustApi {
    type Queue = Queue;
    type Kernel = Kernel;
    type Event = Event;

    fn queue(&self, flags: QueueFlags) -> Result<Queue> {
        Ok(Queue::new(&self.context, &self.device, flags)?)
    }

    fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(self.program.kernel(name)?)
    }

    fn allocate(&self, kind: UsmKind, size: usize) -> Result<usize> {
        Ok(self.context.allocate(kind, &self.device, size, 0)? as usize)
    }

    unsafe fn free(&self, address: usize) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        Ok(unsafe { self.context.free(address as _) }?)
    }

    fn cycle_buffer(&self, size: usize) -> Result<()> {
        Ok(Buffer::new(&self.context, size)?.native_handle(&self.device).map(drop)?)
    }

    fn is_device_memory(&self, address: usize) -> Result<bool> {
        Ok(self
            .context
            .find_allocation(address as _)?
            .is_some_and(|found| found.kind == UsmKind::Device))
    }

    unsafe fn launch(
        &self,
        queue: &Queue,
        kernel: &Kernel,
        launch: Launch,
        after: Option<&Event>,
    ) -> Result<Option<Event>> {
        let range = NdRange::new(&[launch.items]).with_local(&[launch.group]);
        let args = [Arg::Pointer(launch.counter as _), Arg::value(&launch.amount)];
        let command =
            queue.submit().after(after.map_or(&[], std::slice::from_ref)).with_event(launch.signal);
        // SAFETY: these are the kernels' arguments, and the caller vouches for the counter.
        Ok(unsafe { command.launch(kernel, &range, &args, &LaunchOptions::default()) }?)
    }

    unsafe fn copy(
        &self,
        queue: &Queue,
        to: usize,
        from: usize,
        size: usize,
        blocking: bool,
    ) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        Ok(unsafe {
            queue.submit().blocking(blocking).copy(Address(to as _), Address(from as _), size)
        }
        .map(drop)?)
    }

    unsafe fn fill(&self, queue: &Queue, to: usize, pattern: &[u8], size: usize) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        Ok(unsafe { queue.submit().fill(Address(to as _), pattern, size) }.map(drop)?)
    }

    fn finish(&self, queue: &Queue) -> Result<()> {
        Ok(queue.finish()?)
    }
}
