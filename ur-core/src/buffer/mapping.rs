//! Showing part of a buffer in host memory.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use ur_sys::{Command as Kind, MapFlags};

use super::Buffer;
use crate::backend::{Buffers, Command, Memory, MemoryKind};
use crate::pool::{Heap, Lease};
use crate::{Access, Context, Event, Result, Submission, error};

pub(super) struct Mapping {
    address: usize,
    offset: usize,
    size: usize,
    writable: bool,
    /// The host block that stands in for device memory, unless the caller's own does.
    staging: Option<Lease>,
}

impl Mapping {
    /// Ends a mapping that is still open at the last release of its buffer, stored in `memory`.
    #[cold]
    pub fn abandon(self, context: &Context, memory: Memory) {
        if let Some(lease) = self.staging {
            context.0.pool.release(lease, true);
        }
        // The pool must not hand out a native buffer that its driver thinks is mapped.
        if let Memory::Native { buffer, .. } = memory {
            context.0.pool.activity.wait();
            // SAFETY: the mapping is live, and is one of this buffer.
            let ended = unsafe { context.run(0, &Command::Unmap { buffer, mapped: self.address }) };
            _ = ended.inspect_err(|error| log::warn!("could not unmap a buffer: {error}"));
        }
    }
}

impl Submission<'_> {
    /// Maps `size` bytes of a buffer from `offset` on. The host may use the address from when the
    /// command completes until it is given to [`Submission::unmap`].
    pub fn map(
        mut self,
        buffer: &Buffer,
        offset: usize,
        size: usize,
        flags: MapFlags,
    ) -> Result<(*mut c_void, Option<Event>)> {
        buffer.check_range(offset, size)?;
        crate::ensure!(size != 0, ERROR_INVALID_SIZE, "a mapping cannot be empty");
        self.use_buffer(buffer, Access::Read)?;
        let (context, kind) = (buffer.context(), Kind::MEM_BUFFER_MAP);
        let (root, start) = buffer.root();
        let from = buffer.memory(self.queue.0.device).offset(offset);
        let mut staging = None;
        let (address, event) = match context.backend().buffers() {
            Buffers::InHostMemory => (from.raw(), self.nothing(kind)?),
            Buffers::Native(_) => {
                let mapped = Cell::new(0);
                // SAFETY: the range is inside the buffer.
                let event = unsafe {
                    self.send(kind, &Command::Map { from, size, flags, mapped: &mapped })
                }?;
                (mapped.get(), event)
            }
            Buffers::InDeviceMemory => {
                let address = match buffer.storage().host {
                    Some(host) => host + start + offset,
                    None => {
                        let heap = Heap { kind: MemoryKind::Host, device: 0 };
                        staging.insert(context.0.pool.lease(heap, size)?).base
                    }
                };
                let sent = if flags == MapFlags::WRITE_INVALIDATE_REGION {
                    self.nothing(kind)
                } else {
                    // SAFETY: the host side is the caller's block, or one that outlasts the copy.
                    unsafe {
                        self.send(kind, &Command::Copy { to: Memory::Address(address), from, size })
                    }
                };
                let undo = |_: &_| {
                    staging.into_iter().for_each(|lease| context.0.pool.release(lease, true))
                };
                (address, sent.inspect_err(undo)?)
            }
        };
        if size == root.size() {
            buffer.storage().written.store(false, Relaxed);
        }
        let writable = flags != MapFlags::READ;
        buffer.0.mappings.lock().push(Mapping { address, offset, size, writable, staging });
        Ok((address as *mut c_void, event))
    }

    /// Ends a mapping. If it was writable, the buffer gets what the host wrote.
    pub fn unmap(self, buffer: &Buffer, address: *mut c_void) -> Result<Option<Event>> {
        let mut mappings = buffer.0.mappings.lock();
        let position = mappings.iter().rposition(|mapping| mapping.address == address as usize);
        let mapping = mappings.remove(position.ok_or_else(|| {
            error!(ERROR_INVALID_MEM_OBJECT, "{address:p} is not a mapping of this buffer")
        })?);
        drop(mappings);
        let sent = self.end(buffer, &mapping);
        match (&sent, mapping.staging) {
            (Err(_), _) => buffer.0.mappings.lock().push(mapping),
            (Ok(_), Some(lease)) => buffer.context().0.pool.release(lease, true),
            (Ok(_), None) => {}
        }
        sent
    }

    fn end(mut self, buffer: &Buffer, mapping: &Mapping) -> Result<Option<Event>> {
        let Mapping { address, offset, size, writable, .. } = *mapping;
        // The host has these bytes already, so they do not count as written by a device.
        self.use_buffer(buffer, Access::Read)?;
        if writable {
            buffer.bring_to(self.queue.0.device, Access::Write)?;
        }
        let to = buffer.memory(self.queue.0.device).offset(offset);
        let command = match buffer.context().backend().buffers() {
            Buffers::Native(_) => Command::Unmap { buffer: to.raw(), mapped: address },
            Buffers::InDeviceMemory if writable => {
                Command::Copy { to, from: Memory::Address(address), size }
            }
            _ => Command::Marker,
        };
        // SAFETY: the mapping is live, and its staging block is reused only after the copy.
        unsafe { self.send(Kind::MEM_UNMAP, &command) }
    }
}
