//! The safe, typed commands of a queue.

use std::mem::ManuallyDrop;

use bytemuck::Pod;

use super::{Operand, Queue, Submission};
use crate::{Arg, Event, Kernel, LaunchOptions, NdRange, Result, Slice, ensure, error};

/// A copy in flight, which owns its host memory. Dropping it waits for the copy.
#[must_use = "dropping a transfer waits for it"]
#[derive(Debug)]
pub struct Transfer<T> {
    event: Event,
    values: ManuallyDrop<Vec<T>>,
}

impl<T> Transfer<T> {
    /// The copy's event, for other commands to wait for.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// Waits for the copy and gives the host memory back.
    pub fn wait(mut self) -> Result<Vec<T>> {
        self.event.wait()?;
        Ok(std::mem::take(&mut self.values))
    }
}

impl<T> Drop for Transfer<T> {
    fn drop(&mut self) {
        // If the wait fails the device may still use the memory, which therefore leaks.
        if self.values.capacity() != 0 && self.event.wait().is_ok() {
            drop(std::mem::take(&mut *self.values));
        }
    }
}

fn require_same_length(to: usize, from: usize) -> Result<()> {
    ensure!(to == from, ERROR_INVALID_SIZE, "cannot copy {from} values to a place for {to}");
    Ok(())
}

fn host<T>(values: *const T) -> Operand<'static> {
    Operand::Address(values.cast())
}

impl Queue {
    fn signalled<'a>(
        &'a self,
        after: &'a [Event],
        command: impl FnOnce(Submission<'a>) -> Result<Option<Event>>,
    ) -> Result<Event> {
        let event = command(self.submit().after(after).with_event(true))?;
        event.ok_or_else(|| error!(ERROR_UNKNOWN, "the command made no event"))
    }

    /// Copies host values to the device, and returns when that is complete.
    pub fn write<T: Pod>(&self, to: Slice<'_, T>, from: &[T]) -> Result<()> {
        require_same_length(to.len(), from.len())?;
        let target = to.operand(self.context())?;
        // SAFETY: the copy is complete before the borrows end.
        unsafe { self.submit().blocking(true).copy(target, host(from.as_ptr()), to.size()) }
            .map(drop)
    }

    /// Copies device values into host memory, and returns when that is complete.
    pub fn read_into<T: Pod>(&self, to: &mut [T], from: Slice<'_, T>) -> Result<()> {
        require_same_length(to.len(), from.len())?;
        let source = from.operand(self.context())?;
        // SAFETY: the copy is complete before the borrows end, and any bytes make a `T`.
        unsafe { self.submit().blocking(true).copy(host(to.as_mut_ptr()), source, from.size()) }
            .map(drop)
    }

    /// Copies device values into a new vector.
    pub fn read<T: Pod>(&self, from: Slice<'_, T>) -> Result<Vec<T>> {
        let mut values = bytemuck::zeroed_vec(from.len());
        self.read_into(&mut values, from).map(|()| values)
    }

    /// Starts to copy host values to the device.
    pub fn write_async<T: Pod>(
        &self,
        to: Slice<'_, T>,
        from: Vec<T>,
        after: &[Event],
    ) -> Result<Transfer<T>> {
        require_same_length(to.len(), from.len())?;
        let target = to.operand(self.context())?;
        // SAFETY: the transfer keeps the vector's memory until the copy is complete.
        let copy = |command: Submission<'_>| unsafe {
            command.copy(target, host(from.as_ptr()), to.size())
        };
        Ok(Transfer { event: self.signalled(after, copy)?, values: ManuallyDrop::new(from) })
    }

    /// Starts to copy device values into a new vector.
    pub fn read_async<T: Pod>(&self, from: Slice<'_, T>, after: &[Event]) -> Result<Transfer<T>> {
        let source = from.operand(self.context())?;
        let mut values: Vec<T> = bytemuck::zeroed_vec(from.len());
        let target = host(values.as_mut_ptr());
        // SAFETY: the transfer keeps the vector's memory until the copy is complete.
        let copy = |command: Submission<'_>| unsafe { command.copy(target, source, from.size()) };
        Ok(Transfer { event: self.signalled(after, copy)?, values: ManuallyDrop::new(values) })
    }

    /// Starts to copy values within the context.
    pub fn copy<T: Pod>(
        &self,
        to: Slice<'_, T>,
        from: Slice<'_, T>,
        after: &[Event],
    ) -> Result<Event> {
        require_same_length(to.len(), from.len())?;
        let (target, source) = (to.operand(self.context())?, from.operand(self.context())?);
        // SAFETY: the context reuses neither block before the copy is complete.
        self.signalled(after, |command| unsafe { command.copy(target, source, to.size()) })
    }

    /// Starts to set every element to `value`.
    pub fn fill<T: Pod>(&self, to: Slice<'_, T>, value: T, after: &[Event]) -> Result<Event> {
        let (target, pattern) = (to.operand(self.context())?, bytemuck::bytes_of(&value));
        // SAFETY: the context does not reuse the block before the fill is complete.
        self.signalled(after, |command| unsafe { command.fill(target, pattern, to.size()) })
    }

    /// Launches a kernel. [`Queue::submit`] offers options, and launches without an event.
    ///
    /// # Safety
    /// As for [`Submission::launch`].
    #[inline]
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        range: &NdRange,
        args: &[Arg<'_>],
        after: &[Event],
    ) -> Result<Event> {
        let options = LaunchOptions::default();
        // SAFETY: the caller vouches for the launch.
        self.signalled(after, |command| unsafe { command.launch(kernel, range, args, &options) })
    }

    /// An event that completes after `after` or, if that is empty, after all earlier commands.
    pub fn marker(&self, after: &[Event]) -> Result<Event> {
        self.signalled(after, Submission::marker)
    }

    /// A marker that all later commands wait for.
    pub fn barrier(&self, after: &[Event]) -> Result<Event> {
        self.signalled(after, Submission::barrier)
    }
}
