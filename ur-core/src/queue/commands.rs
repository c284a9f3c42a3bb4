//! Each command's checks, and its translation for backends.

use std::ffi::c_void;

use ur_sys::{Command as Kind, UsmAdviceFlags};

use super::Submission;
use crate::backend::{Command, Launch, Memory};
use crate::pool::Found;
use crate::rect::{self, Span};
use crate::{
    Access, Arg, Buffer, Event, Feature, Kernel, LaunchOptions, NdRange, Program, Rect, RectSide,
    Result, UsmKind, ensure,
};

/// Where a command reads or writes.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// USM or ordinary host memory.
    Address(*const c_void),
    /// A buffer, and a byte offset into it.
    Buffer(&'a Buffer, usize),
}

impl Operand<'_> {
    pub(crate) fn offset(self, bytes: usize) -> Self {
        match self {
            Self::Address(address) => Self::Address(address.wrapping_byte_add(bytes)),
            Self::Buffer(buffer, offset) => Self::Buffer(buffer, offset.saturating_add(bytes)),
        }
    }

    /// The positions of two operands in one address space, if they share one.
    #[inline]
    fn beside(self, other: Self) -> Option<(usize, usize)> {
        match (self, other) {
            (Self::Address(one), Self::Address(other)) => Some((one as usize, other as usize)),
            (Self::Buffer(one, at), Self::Buffer(other, other_at)) => {
                let ((one, start), (other, other_start)) = (one.root(), other.root());
                (one == other).then(|| (start + at, other_start + other_at))
            }
            _ => None,
        }
    }
}

/// What the C API calls a copy between two operands: plain, and rectangular.
#[inline]
fn copy_kinds(to: Operand<'_>, from: Operand<'_>) -> [Kind; 2] {
    use Operand::{Address, Buffer};
    match (to, from) {
        (Address(_), Address(_)) => [Kind::USM_MEMCPY, Kind::USM_MEMCPY_2D],
        (Address(_), Buffer(..)) => [Kind::MEM_BUFFER_READ, Kind::MEM_BUFFER_READ_RECT],
        (Buffer(..), Address(_)) => [Kind::MEM_BUFFER_WRITE, Kind::MEM_BUFFER_WRITE_RECT],
        (Buffer(..), Buffer(..)) => [Kind::MEM_BUFFER_COPY, Kind::MEM_BUFFER_COPY_RECT],
    }
}

impl Submission<'_> {
    #[inline]
    fn resolve(&mut self, operand: Operand<'_>, size: usize, access: Access) -> Result<Memory> {
        match operand {
            Operand::Address(address) => {
                ensure!(
                    !address.is_null() || size == 0,
                    ERROR_INVALID_NULL_POINTER,
                    "the address is null"
                );
                ensure!(
                    (address as usize).checked_add(size).is_some(),
                    ERROR_INVALID_SIZE,
                    "{size} bytes from {address:p} overflow"
                );
                Ok(Memory::Address(address as usize))
            }
            Operand::Buffer(buffer, offset) => {
                buffer.check_range(offset, size)?;
                self.use_buffer(buffer, access)?;
                Ok(buffer.memory(self.queue.0.device).offset(offset))
            }
        }
    }

    /// Completes after the wait list or, if that is empty, after all earlier commands.
    pub fn marker(self) -> Result<Option<Event>> {
        self.nothing(Kind::EVENTS_WAIT)
    }

    /// A marker that all later commands wait for.
    pub fn barrier(self) -> Result<Option<Event>> {
        // SAFETY: a barrier names no memory.
        unsafe { self.send(Kind::EVENTS_WAIT_WITH_BARRIER, &Command::Barrier) }
    }

    /// A marker whose event has [`times`](Event::times), even on a queue without profiling.
    pub fn timestamp(self) -> Result<Option<Event>> {
        self.queue.device().require(Feature::TimestampRecording)?;
        // SAFETY: a timestamp names no memory.
        unsafe { self.send(Kind::TIMESTAMP_RECORDING_EXP, &Command::Timestamp) }
    }

    /// Copies `size` bytes. The two ranges are the same or do not overlap.
    ///
    /// # Safety
    /// Each address is valid for `size` bytes, and left alone, until the command completes.
    #[inline]
    pub unsafe fn copy(
        self,
        to: Operand<'_>,
        from: Operand<'_>,
        size: usize,
    ) -> Result<Option<Event>> {
        // SAFETY: the caller vouches for the operands.
        unsafe { self.copy_as(copy_kinds(to, from)[0], to, from, size) }
    }

    #[inline]
    unsafe fn copy_as(
        mut self,
        kind: Kind,
        to: Operand<'_>,
        from: Operand<'_>,
        size: usize,
    ) -> Result<Option<Event>> {
        if matches!(kind, Kind::USM_MEMCPY | Kind::USM_MEMCPY_2D) {
            self.queue.device().require(Feature::UsmDevice)?;
        }
        let source = self.resolve(from, size, Access::Read)?;
        let target = self.resolve(to, size, Access::Write)?;
        match to.beside(from) {
            _ if size == 0 => return self.nothing(kind),
            Some((to, from)) if to == from => return self.nothing(kind),
            Some((to, from)) => rect::require_disjoint(to, from, size)?,
            None => {}
        }
        // SAFETY: the caller vouches for addresses; a buffer's block outlasts the work that uses it.
        unsafe { self.send(kind, &Command::Copy { to: target, from: source, size }) }
    }

    /// Copies a box of `extent`: bytes, rows and slices. The two boxes do not overlap.
    ///
    /// # Safety
    /// Each address is valid for its box, and left alone, until the command completes.
    pub unsafe fn copy_rect(
        mut self,
        (to, to_side): (Operand<'_>, RectSide),
        (from, from_side): (Operand<'_>, RectSide),
        extent: [usize; 3],
    ) -> Result<Option<Event>> {
        let kind = copy_kinds(to, from)[1];
        if kind == Kind::USM_MEMCPY_2D {
            self.queue.device().require(Feature::UsmMemcpy2d)?;
        }
        let (rect, written, read) = Rect::new(&to_side, &from_side, extent)?;
        let (to, from) = (to.offset(written.offset), from.offset(read.offset));
        let contiguous = |span: Span| span.size == rect.size();
        if contiguous(written) && contiguous(read) {
            // SAFETY: the caller vouches for the operands.
            return unsafe { self.copy_as(kind, to, from, rect.size()) };
        }
        let source = self.resolve(from, read.size, Access::Read)?;
        let target = self.resolve(to, written.size, Access::Write)?;
        if let Some((to, from)) = to.beside(from)
            && to < from + read.size
            && from < to + written.size
        {
            rect.require_disjoint(to, from)?;
        }
        // SAFETY: as for a plain copy.
        unsafe { self.send(kind, &Command::CopyRect { to: target, from: source, rect }) }
    }

    /// Fills `size` bytes with a pattern of any length that divides `size`.
    ///
    /// # Safety
    /// An address is USM that is valid for `size` bytes until the command completes.
    pub unsafe fn fill(
        mut self,
        to: Operand<'_>,
        pattern: &[u8],
        size: usize,
    ) -> Result<Option<Event>> {
        let kind = match to {
            Operand::Address(_) => {
                self.queue.device().require(Feature::UsmDevice).map(|()| Kind::USM_FILL)?
            }
            Operand::Buffer(..) => Kind::MEM_BUFFER_FILL,
        };
        ensure!(
            !pattern.is_empty() && size.is_multiple_of(pattern.len()),
            ERROR_INVALID_SIZE,
            "{size} bytes are not a whole number of {}-byte patterns",
            pattern.len()
        );
        let to = self.resolve(to, size, Access::Write)?;
        if size == 0 {
            return self.nothing(kind);
        }
        // SAFETY: as for a copy.
        unsafe { self.send(kind, &Command::Fill { to, pattern: shortest_period(pattern), size }) }
    }

    /// Launches a kernel. The arguments are captured before this returns.
    ///
    /// # Safety
    /// The arguments have the types that the kernel declares, and with them the kernel touches
    /// only memory that is valid until it completes.
    #[inline]
    pub unsafe fn launch(
        mut self,
        kernel: &Kernel,
        range: &NdRange,
        args: &[Arg<'_>],
        options: &LaunchOptions,
    ) -> Result<Option<Event>> {
        let device = self.queue.0.device;
        self.queue.context().require_same(kernel.program().context(), "kernel")?;
        kernel.require_built_for(device)?;
        kernel.check_arguments(args)?;
        range.check()?;
        if options.cooperative {
            self.queue.device().require(Feature::CooperativeLaunch)?;
        }
        if options.cluster.is_some() {
            self.queue.device().require(Feature::ClusterLaunch)?;
        }
        if options.work_group_memory != 0 {
            self.queue.device().require(Feature::WorkGroupMemory)?;
        }
        for arg in args {
            if let Arg::Buffer(buffer, access) = *arg {
                self.use_buffer(buffer, buffer.kernel_access(access))?;
            }
        }
        if range.global.contains(&0) {
            return self.nothing(Kind::KERNEL_LAUNCH);
        }
        let launch = Launch { kernel: &*kernel.0.backend, range, options, device, args };
        // SAFETY: the caller vouches for the kernel and its arguments.
        let sent = unsafe { self.send(Kind::KERNEL_LAUNCH, &Command::Launch(&launch)) };
        sent.map_err(|error| error.context(format_args!("launching {}", kernel.name())))
    }

    /// Copies host memory into a program's variable, from byte `offset` of the variable on.
    ///
    /// # Safety
    /// `from` is valid for `size` bytes, and the program lives, until the command completes.
    pub unsafe fn write_global(
        self,
        (program, name, offset): (&Program, &str, usize),
        from: *const c_void,
        size: usize,
    ) -> Result<Option<Event>> {
        let to = self.global(program, name, offset, size)?;
        // SAFETY: the range is inside the variable, and the caller vouches for the rest.
        unsafe {
            self.copy_as(Kind::DEVICE_GLOBAL_VARIABLE_WRITE, to, Operand::Address(from), size)
        }
    }

    /// Copies a program's variable, from byte `offset` of it on, into host memory.
    ///
    /// # Safety
    /// `to` is valid for `size` bytes, and the program lives, until the command completes.
    pub unsafe fn read_global(
        self,
        to: *mut c_void,
        (program, name, offset): (&Program, &str, usize),
        size: usize,
    ) -> Result<Option<Event>> {
        let from = self.global(program, name, offset, size)?;
        // SAFETY: the range is inside the variable, and the caller vouches for the rest.
        unsafe { self.copy_as(Kind::DEVICE_GLOBAL_VARIABLE_READ, Operand::Address(to), from, size) }
    }

    fn global(
        &self,
        program: &Program,
        name: &str,
        offset: usize,
        size: usize,
    ) -> Result<Operand<'static>> {
        self.queue.context().require_same(program.context(), "program")?;
        let global = program.global(self.queue.device(), name)?;
        ensure!(
            offset.checked_add(size).is_some_and(|end| end <= global.size),
            ERROR_INVALID_VALUE,
            "{size} bytes at offset {offset} are outside {name}, which has {}",
            global.size
        );
        Ok(Operand::Address(global.address).offset(offset))
    }

    /// Hints that shared memory will next be used on the queue's device, or on the host.
    pub fn prefetch(
        self,
        address: *const c_void,
        size: usize,
        to_host: bool,
    ) -> Result<Option<Event>> {
        let address = address as usize;
        self.hint(Kind::USM_PREFETCH, address, size, &Command::Prefetch { address, size, to_host })
    }

    /// Hints how shared memory will be used.
    pub fn advise(
        self,
        address: *const c_void,
        size: usize,
        advice: UsmAdviceFlags,
    ) -> Result<Option<Event>> {
        let address = address as usize;
        // The advice would otherwise pass to the block's next owner.
        self.queue.context().0.pool.forbid_reuse(address);
        self.hint(Kind::USM_ADVISE, address, size, &Command::Advise { address, size, advice })
    }

    /// Passes a hint on if it is about shared memory. For other memory it means nothing.
    fn hint(
        self,
        kind: Kind,
        address: usize,
        size: usize,
        hint: &Command<'_>,
    ) -> Result<Option<Event>> {
        self.queue.device().require(Feature::UsmDevice)?;
        let Found::Usm(allocation) = self.queue.context().0.pool.find(address) else {
            return self.nothing(kind);
        };
        let room = allocation.size - (address - allocation.base as usize);
        ensure!(
            size <= room,
            ERROR_INVALID_SIZE,
            "the allocation ends after {room} of the {size} bytes"
        );
        if allocation.kind != UsmKind::Shared || size == 0 {
            return self.nothing(kind);
        }
        // SAFETY: the range is inside a live allocation, and freeing that waits for the command.
        unsafe { self.send(kind, hint) }
    }
}

/// Halves a pattern while it repeats itself, since drivers fill short ones fastest.
fn shortest_period(mut pattern: &[u8]) -> &[u8] {
    loop {
        let (front, back) = pattern.split_at(pattern.len() / 2);
        if front != back {
            return pattern;
        }
        pattern = front;
    }
}
