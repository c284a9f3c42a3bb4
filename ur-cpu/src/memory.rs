//! Host memory.

use ur_core::backend::ALIGNMENT;
pub use ur_core::backend::host_memory::{copy, fill, installed};

/// Zeroed, aligned memory.
pub struct Block(usize);

impl Block {
    pub fn new(size: usize) -> Option<Self> {
        // Unlike an aligned allocation, `calloc` leaves large blocks untouched. The address that
        // it gave is kept just before the aligned one.
        // SAFETY: `calloc` takes any size.
        let raw = unsafe { libc::calloc(size.checked_add(ALIGNMENT)?, 1) } as usize;
        let address = (raw != 0).then(|| (raw + size_of::<usize>()).next_multiple_of(ALIGNMENT))?;
        // SAFETY: the word before `address` is inside the allocation.
        unsafe { (address as *mut usize).sub(1).write(raw) };
        Some(Self(address))
    }

    pub fn address(&self) -> usize {
        self.0
    }

    pub fn into_address(self) -> usize {
        std::mem::ManuallyDrop::new(self).0
    }

    /// # Safety
    /// `address` came from [`Block::into_address`], and is not used again.
    pub unsafe fn from_address(address: usize) -> Self {
        Self(address)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` left the address of the allocation here.
        unsafe { libc::free((self.0 as *const *mut libc::c_void).sub(1).read()) }
    }
}
