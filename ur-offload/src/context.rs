//! liboffload has no contexts: ours is a list of devices.

use ur_core::backend::{self, Buffers, MemoryKind, Source};
use ur_core::{QueueFlags, Result};

use crate::device::Device;
use crate::memory;
use crate::program::Program;
use crate::queue::Queue;

pub struct Context(pub Vec<Device>);

impl backend::Context for Context {
    fn allocate(&self, kind: MemoryKind, device: usize, size: usize) -> Result<usize> {
        memory::allocate(&self.0[device], kind, size)
    }

    unsafe fn free(&self, _: MemoryKind, device: usize, block: usize, size: usize) -> Result<()> {
        // SAFETY: the caller gives back what `allocate` returned.
        unsafe { memory::free(&self.0[device], block, size) }
    }

    fn buffers(&self) -> Buffers<'_> {
        if self.0[0].is_host() { Buffers::InHostMemory } else { Buffers::InDeviceMemory }
    }

    fn create_queue(&self, device: usize, flags: QueueFlags) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(Queue::new(self.0[device], flags)?))
    }

    fn create_program(&self, source: &Source) -> Result<Box<dyn backend::Program>> {
        Ok(Box::new(Program::new(&self.0, source)?))
    }

    fn native_handle(&self) -> Result<usize> {
        Ok(self.0[0].platform)
    }
}
