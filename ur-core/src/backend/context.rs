//! A backend's context: memory, and the making of queues and programs.

use std::any::Any;

use ur_sys::QueueFlags;

use super::{Build, Built, Program, Queue, Source};
use crate::{Allocation, Error, Result, ResultCode};

/// The least alignment of every allocation. The core arranges any stricter one.
pub const ALIGNMENT: usize = 128;

/// What [`Context::allocate`] is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// Host memory that every device of the context can reach.
    Host,
    /// Memory of one device.
    Device,
    /// Memory that moves between the host and the devices.
    Shared,
    /// A native buffer, where the context answers [`Buffers::Native`].
    NativeBuffer,
}

impl MemoryKind {
    /// The code for having run out of this kind.
    pub fn exhausted(self) -> ResultCode {
        match self {
            Self::Host => ResultCode::ERROR_OUT_OF_HOST_MEMORY,
            _ => ResultCode::ERROR_OUT_OF_DEVICE_MEMORY,
        }
    }
}

/// How a context stores buffers.
#[derive(Clone, Copy)]
pub enum Buffers<'a> {
    /// In [`MemoryKind::Device`] blocks, one a device. The core maps and migrates by copying.
    InDeviceMemory,
    /// In one [`MemoryKind::Device`] block that the host and all devices can address.
    InHostMemory,
    /// In objects of the driver that have no address. The driver maps and migrates them.
    Native(&'a dyn NativeBuffers),
}

/// The part of buffers that falls to a driver which has its own. Handles made here are given back
/// to [`Context::free`] as [`MemoryKind::NativeBuffer`], perhaps while commands still use them.
pub trait NativeBuffers {
    /// Makes a buffer that uses the caller's memory.
    ///
    /// # Safety
    /// `host` stays valid for `size` bytes while the buffer is in use.
    unsafe fn wrap(&self, host: *mut u8, size: usize) -> Result<usize>;

    /// Makes a buffer that is a window on another, for use as a kernel argument.
    ///
    /// # Safety
    /// `parent` is a live buffer of this context, and no window itself.
    unsafe fn window(&self, parent: usize, offset: usize, size: usize) -> Result<usize>;
}

/// Devices that share memory and programs.
pub trait Context: Any + Send + Sync {
    /// Allocates from the driver and returns the address, or the handle of a native buffer.
    ///
    /// The core pools what it gets, so this may be slow. `size` is not zero.
    fn allocate(&self, kind: MemoryKind, device: usize, size: usize) -> Result<usize>;

    /// Gives a block back to the driver.
    ///
    /// # Safety
    /// `block` came from [`Context::allocate`] with the other arguments, and no command uses it.
    unsafe fn free(&self, kind: MemoryKind, device: usize, block: usize, size: usize)
    -> Result<()>;

    /// How buffers are stored. The answer never changes.
    fn buffers(&self) -> Buffers<'_> {
        Buffers::InDeviceMemory
    }

    /// Looks up memory that was allocated through the driver directly. The result's
    /// [`Allocation::device`] is `None` for host memory.
    fn find_allocation(&self, _address: usize) -> Result<Option<Allocation<usize>>> {
        Ok(None)
    }

    /// Makes a queue. `flags` holds only what the device supports.
    fn create_queue(&self, device: usize, flags: QueueFlags) -> Result<Box<dyn Queue>>;

    /// Makes a program that is not yet built. The driver has not seen `source`, nor checked it.
    fn create_program(&self, source: &Source) -> Result<Box<dyn Program>>;

    /// Links programs that are compiled for every device of `build`.
    fn link(&self, _inputs: &[&dyn Program], _build: &Build<'_>) -> Built<Box<dyn Program>> {
        Built::without_log(Err(Error::unsupported("linker")))
    }

    /// The driver's handle.
    fn native_handle(&self) -> Result<usize> {
        Err(Error::unsupported("native context handles"))
    }
}
