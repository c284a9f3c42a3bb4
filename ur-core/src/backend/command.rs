//! The commands that a backend's queue runs.

use std::cell::Cell;

use ur_sys::{MapFlags, UsmAdviceFlags};

use super::Kernel;
use crate::{Arg, LaunchOptions, NdRange, Rect};

/// Where a command reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// USM or ordinary host memory.
    Address(usize),
    /// A place in a native buffer.
    Native {
        /// The driver's handle.
        buffer: usize,
        /// Bytes from its start.
        offset: usize,
    },
}

impl Memory {
    /// The place `bytes` further on.
    #[must_use]
    #[inline]
    pub fn offset(self, bytes: usize) -> Self {
        match self {
            Self::Address(address) => Self::Address(address + bytes),
            Self::Native { buffer, offset } => Self::Native { buffer, offset: offset + bytes },
        }
    }

    /// The address, or the native buffer's handle. A backend without native buffers always gets
    /// an address.
    #[inline]
    pub fn raw(self) -> usize {
        match self {
            Self::Address(raw) | Self::Native { buffer: raw, .. } => raw,
        }
    }
}

/// One piece of work. No size is zero, and the two sides of a copy do not overlap.
#[allow(missing_docs)]
#[derive(Clone, Copy)]
pub enum Command<'a> {
    /// Completes after its wait list or, if that is empty, after all earlier commands.
    Marker,
    /// A marker that all later commands wait for.
    Barrier,
    /// A marker whose time is recorded, even on a queue without profiling.
    Timestamp,
    Copy {
        to: Memory,
        from: Memory,
        size: usize,
    },
    /// Copies a box whose corners are `to` and `from`. Its rows are not all contiguous.
    CopyRect {
        to: Memory,
        from: Memory,
        rect: Rect,
    },
    /// Repeats a pattern of any length, which divides `size`. `to` has no particular alignment.
    Fill {
        to: Memory,
        pattern: &'a [u8],
        size: usize,
    },
    Launch(&'a Launch<'a>),
    /// A hint about shared memory, which a backend may treat as a marker.
    Prefetch {
        address: usize,
        size: usize,
        to_host: bool,
    },
    /// A hint about shared memory, which a backend may treat as a marker.
    Advise {
        address: usize,
        size: usize,
        advice: UsmAdviceFlags,
    },
    /// Maps part of a native buffer, and sets `mapped` to its host address before returning.
    Map {
        from: Memory,
        size: usize,
        flags: MapFlags,
        mapped: &'a Cell<usize>,
    },
    /// Ends a mapping of a native buffer.
    Unmap {
        buffer: usize,
        mapped: usize,
    },
}

/// A kernel with all that it needs to run. No global size is zero.
pub struct Launch<'a> {
    /// A kernel built for the queue's device.
    pub kernel: &'a dyn Kernel,
    /// The work-items.
    pub range: &'a NdRange,
    /// Options, each of which the device supports.
    pub options: &'a LaunchOptions,
    /// The queue's device.
    pub device: usize,
    pub(crate) args: &'a [Arg<'a>],
}

/// A kernel argument as a backend sees it.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    /// Bytes passed by value.
    Value(&'a [u8]),
    /// An address, perhaps null, or a native buffer with no offset.
    Memory(Memory),
    /// That many bytes of work-group local memory; never zero.
    Local(usize),
}

impl<'a> Launch<'a> {
    /// The arguments in order. Their number is right if [`Kernel::argument_count`] tells it.
    #[inline]
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = Argument<'a>> + Clone + use<'a> {
        let device = self.device;
        self.args.iter().map(move |arg| match *arg {
            Arg::Value(bytes) => Argument::Value(bytes),
            Arg::Pointer(address) => Argument::Memory(Memory::Address(address as usize)),
            Arg::Buffer(buffer, _) => Argument::Memory(buffer.argument(device)),
            Arg::Local(size) => Argument::Local(size),
        })
    }
}
