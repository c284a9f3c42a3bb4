//! Allocations, and the table that tells whose an address is.
//!
//! `olGetMemInfo` cannot serve: it does not know programs' variables, and it answers ordinary
//! memory with an error, which liboffload files in a table that has no lock.

use std::collections::BTreeMap;

use parking_lot::RwLock;
use ur_core::backend::{MemoryKind, host_memory};
use ur_core::{Result, ResultCode, ensure};

use crate::api::{Handle, alloc_type, output};
use crate::device::Device;

/// What a GPU knows an address to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Ordinary,
    Pinned,
    Device(Handle),
}

/// The end and the place of each block, by its start.
static BLOCKS: RwLock<BTreeMap<usize, (usize, Place)>> = RwLock::new(BTreeMap::new());

pub fn place_of(address: usize) -> Place {
    match BLOCKS.read().range(..=address).next_back() {
        Some((_, &(end, place))) if address < end => place,
        _ => Place::Ordinary,
    }
}

pub fn remember(start: usize, size: usize, place: Place) {
    BLOCKS.write().insert(start, (start + size, place));
}

pub fn forget(start: usize) {
    BLOCKS.write().remove(&start);
}

pub fn allocate(device: &Device, kind: MemoryKind, size: usize) -> Result<usize> {
    if device.is_host() {
        // `olMemAlloc` crashes on it.
        return host_memory::allocate(kind, size);
    }
    let (theirs, place) = match kind {
        MemoryKind::Host => (alloc_type::HOST, Place::Pinned),
        MemoryKind::Shared => (alloc_type::MANAGED, Place::Device(device.handle)),
        _ => (alloc_type::DEVICE, Place::Device(device.handle)),
    };
    // A driver would promise any amount of managed memory.
    ensure!(
        kind != MemoryKind::Shared || size as u64 <= device.memory_size()?,
        ERROR_OUT_OF_DEVICE_MEMORY,
        "{size} bytes are more than the device has"
    );
    // SAFETY: the device is a GPU.
    let block = output(|out| unsafe { device.api.olMemAlloc(device.handle, theirs, size, out) });
    let block = block.map_err(|error| match error.code() {
        ResultCode::ERROR_OUT_OF_DEVICE_MEMORY | ResultCode::ERROR_OUT_OF_RESOURCES => {
            error.with_code(kind.exhausted())
        }
        _ => error,
    })?;
    remember(block, size, place);
    Ok(block)
}

/// # Safety
/// `block` came from [`allocate`] with these arguments, and nothing uses it.
pub unsafe fn free(device: &Device, block: usize, size: usize) -> Result<()> {
    // SAFETY: the caller vouches for the block, which goes back to where it came from.
    unsafe {
        if device.is_host() {
            host_memory::free(block, size);
            return Ok(());
        }
        forget(block);
        device.api.olMemFree(block)
    }
}
