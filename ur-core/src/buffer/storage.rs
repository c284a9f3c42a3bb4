//! Where a buffer's bytes are, and how they follow it from device to device.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ur_sys::MapFlags;

use crate::backend::{Buffers, Command, Memory, MemoryKind};
use crate::pool::{Heap, Lease};
use crate::{Access, Context, Result};

/// The buffer's copy on one device.
#[derive(Default)]
pub(super) struct Replica {
    lease: OnceLock<Lease>,
    current: AtomicBool,
}

enum Place {
    /// One block, which every device of the context can use.
    Pooled(Lease),
    /// The caller's memory itself, or a native buffer around it.
    Borrowed(usize),
    /// A block on each device that has used the buffer. The context's migration lock guards them.
    Replicated(Box<[Replica]>),
}

pub(super) struct Storage {
    place: Place,
    native: bool,
    /// The caller's memory, which shows the contents while mapped and after the last release.
    pub host: Option<usize>,
    /// Some command has named the buffer.
    used: AtomicBool,
    /// A command may have written what `host` does not show yet.
    pub written: AtomicBool,
}

impl Storage {
    /// # Safety
    /// `host` is valid for `size` bytes while the buffer is in use.
    #[inline]
    pub unsafe fn new(context: &Context, size: usize, host: Option<usize>) -> Result<Self> {
        let lease = |kind| context.0.pool.lease(Heap { kind, device: 0 }, size).map(Place::Pooled);
        let model = context.backend().buffers();
        let place = match (model, host) {
            (Buffers::Native(driver), Some(host)) => {
                // SAFETY: the caller vouches for the memory.
                Place::Borrowed(unsafe { driver.wrap(host as *mut u8, size) }?)
            }
            (Buffers::Native(_), None) => lease(MemoryKind::NativeBuffer)?,
            (Buffers::InHostMemory, Some(host)) => Place::Borrowed(host),
            (Buffers::InDeviceMemory, _) if context.devices().len() > 1 => {
                Place::Replicated(context.devices().iter().map(|_| Replica::default()).collect())
            }
            _ => lease(MemoryKind::Device)?,
        };
        let native = matches!(model, Buffers::Native(_));
        Ok(Self { place, native, host, used: false.into(), written: false.into() })
    }

    pub fn is_borrowed(&self) -> bool {
        matches!(self.place, Place::Borrowed(_))
    }

    #[inline]
    pub fn migrates(&self) -> bool {
        matches!(self.place, Place::Replicated(_))
    }

    /// The bytes as `device` sees them, once [`Storage::bring_to`] has put them there.
    #[inline]
    pub fn memory(&self, device: usize) -> Memory {
        let raw = match &self.place {
            Place::Pooled(lease) => lease.base,
            Place::Borrowed(raw) => *raw,
            Place::Replicated(replicas) => {
                replicas[device].lease.get().map_or(0, |lease| lease.base)
            }
        };
        if self.native { Memory::Native { buffer: raw, offset: 0 } } else { Memory::Address(raw) }
    }

    #[inline]
    pub fn note_use(&self, access: Access) {
        self.used.store(true, Relaxed);
        if access == Access::Write {
            self.written.store(true, Relaxed);
        }
    }

    /// A device that has the current contents.
    fn home(&self) -> Option<usize> {
        match &self.place {
            Place::Replicated(replicas) => {
                replicas.iter().position(|replica| replica.current.load(Relaxed))
            }
            _ => Some(0),
        }
    }

    /// Makes the contents current on a device.
    #[inline]
    pub fn bring_to(
        &self,
        context: &Context,
        size: usize,
        device: usize,
        access: Access,
    ) -> Result<()> {
        let Place::Replicated(replicas) = &self.place else { return Ok(()) };
        let replica = &replicas[device];
        if replica.lease.get().is_none() {
            let lease = context.0.pool.lease(Heap { kind: MemoryKind::Device, device }, size)?;
            replica.lease.get_or_init(|| lease);
        }
        if !replica.current.load(Relaxed)
            && let Some(home) = self.home()
        {
            // Commands on other devices may write to other parts, with no event between them.
            context.0.pool.activity.wait();
            let (to, from) = (self.memory(device), self.memory(home));
            // SAFETY: both blocks are ours, hold `size` bytes, and are idle.
            unsafe { context.run(device, &Command::Copy { to, from, size }) }?;
        }
        if access == Access::Write {
            replicas.iter().for_each(|other| other.current.store(false, Relaxed));
        }
        replica.current.store(true, Relaxed);
        Ok(())
    }

    /// Makes the caller's memory show what devices have written.
    fn write_back(&self, context: &Context, size: usize, host: usize) -> Result<()> {
        context.0.pool.activity.wait();
        let Some(device) = self.home() else { return Ok(()) };
        let from = self.memory(device);
        // SAFETY: the caller's memory is valid until the last release, which this is part of.
        unsafe {
            if self.native {
                let mapped = Cell::new(0);
                context.run(
                    device,
                    &Command::Map { from, size, flags: MapFlags::READ, mapped: &mapped },
                )?;
                context.run(device, &Command::Unmap { buffer: from.raw(), mapped: mapped.get() })
            } else if self.is_borrowed() {
                Ok(())
            } else {
                context.run(device, &Command::Copy { to: Memory::Address(host), from, size })
            }
        }
    }

    /// Gives everything back. Called once, at the last release.
    #[inline]
    pub fn release(&self, context: &Context, size: usize) {
        if let Some(host) = self.host.filter(|_| self.written.load(Relaxed))
            && let Err(error) = self.write_back(context, size, host)
        {
            log::error!("a buffer's contents did not reach its host memory: {error}");
        }
        let used = self.used.load(Relaxed);
        match &self.place {
            Place::Pooled(lease) => context.0.pool.release(*lease, used),
            Place::Borrowed(handle) if self.native => free_native(context, *handle, size),
            Place::Borrowed(_) => {}
            Place::Replicated(replicas) => {
                let leases = replicas.iter().filter_map(|replica| replica.lease.get());
                leases.for_each(|lease| context.0.pool.release(*lease, used));
            }
        }
    }
}

/// Frees a handle that [`NativeBuffers`](crate::backend::NativeBuffers) made.
pub(super) fn free_native(context: &Context, handle: usize, size: usize) {
    // SAFETY: the handle's only owner is being dropped, and the driver defers the free past its use.
    if let Err(error) = unsafe { context.backend().free(MemoryKind::NativeBuffer, 0, handle, size) }
    {
        log::warn!("could not free a native buffer: {error}");
    }
}
