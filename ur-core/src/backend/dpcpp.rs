//! How DPC++ passes local memory and the global offset to kernels for NVIDIA's and AMD's GPUs.

use super::Launch;
use crate::{NdRange, Result, ensure};

/// Ends the name of a kernel's variant that takes [`offset_argument`] after its own arguments.
pub const OFFSET_SUFFIX: &str = "_with_offset";

/// A local argument's type is unknown, so it is aligned for the largest that its size allows.
const LARGEST_ALIGNMENT: usize = 128;

/// A launch's one block of dynamic local memory. A local argument is an offset into it.
pub struct LocalMemory(usize);

impl LocalMemory {
    /// The block starts with the memory that the kernel reaches without an argument.
    #[inline]
    pub fn new(launch: &Launch<'_>) -> Self {
        Self(launch.options.work_group_memory)
    }

    /// Makes room for a local argument, and gives its offset.
    #[inline]
    pub fn place(&mut self, size: usize) -> usize {
        let alignment = size.min(LARGEST_ALIGNMENT).next_power_of_two();
        let offset = self.0.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
        self.0 = offset.saturating_add(size);
        offset
    }

    /// The bytes so far, or `usize::MAX` if they overflow.
    #[inline]
    pub fn size(&self) -> usize {
        self.0
    }
}

/// A range's offset as the variant takes it.
#[inline]
pub fn offset_argument(range: &NdRange) -> Result<[u32; 3]> {
    ensure!(
        range.offset.iter().all(|&offset| u32::try_from(offset).is_ok()),
        ERROR_INVALID_VALUE,
        "the global offset {:?} does not fit the 32 bits that the kernel has for it",
        range.offset
    );
    Ok(range.offset.map(|offset| offset as u32))
}
