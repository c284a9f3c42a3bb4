//! Checked memory. The address of device memory is a range that faults when touched; its bytes are
//! elsewhere, and only commands find them. New memory holds rubbish.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::{MmapOptions, MmapRaw};
use parking_lot::RwLock;

use crate::control::LIVE_OBJECTS;
use crate::{require, violation};

/// The bytes of memory that each device has.
pub const CAPACITY: usize = 2 << 30;
const RUBBISH: u8 = 0xCD;
/// Further bytes are left alone, so that a large block costs nothing until it is used.
const RUBBISH_BYTES: usize = 1 << 20;

static BLOCKS: RwLock<BTreeMap<usize, Arc<Block>>> = RwLock::new(BTreeMap::new());

/// Where a block lives. A device is a number of the driver's choosing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Host,
    Device(usize),
    Shared(usize),
}

/// One allocation.
pub struct Block {
    pub kind: Kind,
    /// What the driver ties it to, such as a context.
    pub owner: usize,
    /// Its address, on a page boundary.
    pub base: usize,
    pub size: usize,
    bytes: MmapRaw,
    _addresses: Option<MmapRaw>,
}

/// Memory that a command will use. Freeing its block meanwhile is a violation.
pub struct Span {
    /// `None` for memory that the driver did not allocate.
    pub block: Option<Arc<Block>>,
    address: usize,
    size: usize,
}

fn map(size: usize) -> Option<MmapRaw> {
    MmapOptions::new().len(size).no_reserve_swap().map_anon().ok().map(MmapRaw::from)
}

fn used(blocks: &BTreeMap<usize, Arc<Block>>, device: usize) -> usize {
    blocks.values().filter(|block| block.kind == Kind::Device(device)).map(|block| block.size).sum()
}

/// The bytes of a device's memory that are free.
pub fn available(device: usize) -> usize {
    CAPACITY - used(&BLOCKS.read(), device)
}

/// Gives the address of a new block, or `None` if there is no room.
pub fn allocate(kind: Kind, owner: usize, size: usize) -> Option<usize> {
    let bytes = map(size)?;
    // SAFETY: the mapping is new, and at least that long.
    unsafe { bytes.as_mut_ptr().write_bytes(RUBBISH, size.min(RUBBISH_BYTES)) };
    let mut blocks = BLOCKS.write();
    let mut addresses = None;
    if let Kind::Device(device) = kind {
        if size > CAPACITY - used(&blocks, device) {
            return None;
        }
        // The extra byte keeps the end of one block from being the start of another.
        let range = addresses.insert(map(size + 1)?);
        // SAFETY: nothing refers to the new mapping.
        unsafe { libc::mprotect(range.as_mut_ptr().cast(), range.len(), libc::PROT_NONE) };
    }
    let base = addresses.as_ref().unwrap_or(&bytes).as_ptr() as usize;
    blocks.insert(base, Arc::new(Block { kind, owner, base, size, bytes, _addresses: addresses }));
    LIVE_OBJECTS.fetch_add(1, Relaxed);
    Some(base)
}

/// Frees the block at `base`, which no command may be using. False if there is none.
pub fn free(base: usize) -> bool {
    let Some(block) = BLOCKS.write().remove(&base) else { return false };
    require!(Arc::strong_count(&block) == 1, "{base:#x} was freed while a command uses it");
    LIVE_OBJECTS.fetch_sub(1, Relaxed);
    true
}

/// The block that holds an address.
pub fn find(address: usize) -> Option<Arc<Block>> {
    let blocks = BLOCKS.read();
    let (_, block) = blocks.range(..=address).next_back()?;
    (address - block.base < block.size).then(|| Arc::clone(block))
}

impl Span {
    /// Claims `size` bytes, which must not run past the end of a block.
    pub fn new(address: usize, size: usize) -> Self {
        let block = find(address);
        if let Some(block) = block.as_ref().filter(|block| size > block.base + block.size - address)
        {
            violation!("{size} bytes at {address:#x} overrun a block of {}", block.size);
        }
        Self { block, address, size }
    }

    /// Where the bytes really are.
    pub fn pointer(&self) -> *mut u8 {
        match &self.block {
            Some(block) => block.bytes.as_mut_ptr().wrapping_add(self.address - block.base),
            None => self.address as *mut u8,
        }
    }

    /// The device whose own memory this is.
    pub fn device(&self) -> Option<usize> {
        match self.block.as_ref()?.kind {
            Kind::Device(device) => Some(device),
            _ => None,
        }
    }

    /// Copies `size` bytes from an offset in `from` to an offset in this span.
    ///
    /// # Safety
    /// Memory that the driver did not allocate is valid.
    pub unsafe fn copy(&self, at: usize, from: &Self, from_at: usize, size: usize) {
        require!(at + size <= self.size && from_at + size <= from.size, "a copy leaves its span");
        let apart = (self.address + at).abs_diff(from.address + from_at);
        require!(apart >= size, "the two sides of a copy overlap");
        // SAFETY: both ranges are inside valid spans, and apart.
        unsafe {
            self.pointer().add(at).copy_from_nonoverlapping(from.pointer().add(from_at), size)
        }
    }

    /// Repeats a pattern, whose length divides the span's.
    ///
    /// # Safety
    /// Memory that the driver did not allocate is valid.
    pub unsafe fn fill(&self, pattern: &[u8]) {
        let mut filled = pattern.len().min(self.size);
        // SAFETY: the span is valid, and each copy doubles what is filled without leaving it.
        unsafe {
            self.pointer().copy_from_nonoverlapping(pattern.as_ptr(), filled);
            while filled < self.size {
                let size = filled.min(self.size - filled);
                self.copy(filled, self, 0, size);
                filled += size;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn device_memory_is_reached_by_commands_and_is_finite() {
        let address = allocate(Kind::Device(0), 0, 12).unwrap();
        let mut seen = [0u8; 12];
        let (device, host) = (Span::new(address + 2, 9), Span::new(seen.as_mut_ptr() as usize, 12));
        // SAFETY: `seen` outlives the spans.
        unsafe {
            device.fill(&[1, 2, 3]);
            host.copy(0, &Span::new(address, 12), 0, 12);
        }
        assert_eq!(seen, [RUBBISH, RUBBISH, 1, 2, 3, 1, 2, 3, 1, 2, 3, RUBBISH]);
        assert_ne!(device.pointer() as usize, address + 2);
        assert_eq!(allocate(Kind::Device(0), 0, CAPACITY), None);
        drop(device);
        assert!(free(address) && !free(address));
    }
}
