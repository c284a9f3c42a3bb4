//! What is timed: the few calls that the rows are made of, through one way into one runtime.

use anyhow::Result;
use ur_runtime::{QueueFlags, UsmKind};

use crate::images::Images;

/// How many `add_N` kernels there are.
pub const ADDERS: usize = 20;

pub const IMAGES: Images = Images {
    source: include_str!("kernels.c"),
    spirv: include_bytes!("generated/kernels.spv"),
    ptx: include_bytes!("generated/kernels.ptx"),
    #[cfg(feature = "cpu")]
    cpu: cpu_module,
};

#[cfg(feature = "cpu")]
fn cpu_module() -> ur_runtime::cpu::Module {
    use std::sync::atomic::{AtomicU32, Ordering};

    use ur_runtime::cpu::{Group, Module};

    let add = |group: &Group<'_>, extra: u32| {
        if group.id == [0; 3] {
            // SAFETY: the first argument is a counter that only these kernels use.
            unsafe { AtomicU32::from_ptr(group.pointer(0)) }
                .fetch_add(group.value::<u32>(1) + extra, Ordering::Relaxed);
        }
    };
    let slow = Module::new("ur bench").kernel("add_slowly", 2, move |group| {
        (0..group.value::<u32>(1)).for_each(|round| _ = std::hint::black_box(round));
        add(group, 0);
    });
    (0..ADDERS as u32)
        .fold(slow, |module, n| module.kernel(&format!("add_{n}"), 2, move |group| add(group, n)))
}

/// One launch of a kernel of `kernels.c`.
#[derive(Clone, Copy)]
pub struct Launch {
    pub items: usize,
    pub group: usize,
    pub counter: usize,
    pub amount: u32,
    pub signal: bool,
}

/// A device with a context and the built kernels. Objects are released when they are dropped.
///
/// # Safety
/// Addresses passed to `unsafe` methods are valid for as long as the work takes.
#[allow(clippy::missing_safety_doc)]
pub trait Subject: Sync {
    type Queue: Send;
    type Kernel: Send;
    type Event;

    fn queue(&self, flags: QueueFlags) -> Result<Self::Queue>;
    fn kernel(&self, name: &str) -> Result<Self::Kernel>;
    fn allocate(&self, kind: UsmKind, size: usize) -> Result<usize>;
    unsafe fn free(&self, address: usize) -> Result<()>;
    /// Makes a buffer, has it take its device memory, and releases it.
    fn cycle_buffer(&self, size: usize) -> Result<()>;
    fn is_device_memory(&self, address: usize) -> Result<bool>;
    unsafe fn launch(
        &self,
        queue: &Self::Queue,
        kernel: &Self::Kernel,
        launch: Launch,
        after: Option<&Self::Event>,
    ) -> Result<Option<Self::Event>>;
    unsafe fn copy(
        &self,
        queue: &Self::Queue,
        to: usize,
        from: usize,
        size: usize,
        blocking: bool,
    ) -> Result<()>;
    unsafe fn fill(
        &self,
        queue: &Self::Queue,
        to: usize,
        pattern: &[u8],
        size: usize,
    ) -> Result<()>;
    fn finish(&self, queue: &Self::Queue) -> Result<()>;
}

/// USM that is freed when it is dropped.
pub struct Block<'a, S: Subject> {
    subject: &'a S,
    pub address: usize,
}

impl<'a, S: Subject> Block<'a, S> {
    #[inline]
    pub fn new(subject: &'a S, kind: UsmKind, size: usize) -> Result<Self> {
        Ok(Self { subject, address: subject.allocate(kind, size)? })
    }
}

impl<S: Subject> Drop for Block<'_, S> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the block is not used again. If freeing fails, so will the next allocation.
        _ = unsafe { self.subject.free(self.address) };
    }
}
