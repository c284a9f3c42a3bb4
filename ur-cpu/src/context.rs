//! The context, which has no state: all memory is the host's.

use ur_core::backend::{self, Buffers, Build, Built, MemoryKind, Source};
use ur_core::{Error, QueueFlags, Result};

use crate::memory::{self, Block};
use crate::program::Program;
use crate::queue::Queue;

pub struct Context;

impl backend::Context for Context {
    fn allocate(&self, kind: MemoryKind, _device: usize, size: usize) -> Result<usize> {
        let block = (size <= memory::installed()).then(|| Block::new(size)).flatten();
        block.map(Block::into_address).ok_or_else(|| {
            Error::new(kind.exhausted(), format!("the system has no {size} bytes to give"))
        })
    }

    unsafe fn free(
        &self,
        _kind: MemoryKind,
        _device: usize,
        block: usize,
        _size: usize,
    ) -> Result<()> {
        // SAFETY: the caller gives back what `allocate` returned.
        drop(unsafe { Block::from_address(block) });
        Ok(())
    }

    fn buffers(&self) -> Buffers<'_> {
        Buffers::InHostMemory
    }

    fn create_queue(&self, _device: usize, flags: QueueFlags) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(Queue::new(flags)?))
    }

    fn create_program(&self, source: &Source) -> Result<Box<dyn backend::Program>> {
        Ok(Box::new(Program::new(source)?))
    }

    fn link(
        &self,
        inputs: &[&dyn backend::Program],
        _build: &Build<'_>,
    ) -> Built<Box<dyn backend::Program>> {
        Built::without_log(Program::link(inputs).map(|program| Box::new(program) as _))
    }
}
