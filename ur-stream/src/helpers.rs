//! Fills and small copies as kernels, which run at memory speed and can be gathered.

use std::ffi::CStr;
use std::sync::Arc;

use ur_core::{Result, error};

use crate::device::Gpu;
use crate::driver::Geometry;
use crate::kernel::Function;
use crate::program::Module;

/// The source of the kernels that every device needs, for [`Driver::helper_image`](crate::Driver::helper_image).
pub const SOURCE: &str = include_str!("helpers.cu");

const WORD: usize = 16;
const TILE_WORDS: usize = 16;
const BLOCK: usize = 256;
/// More threads than these fill no faster.
const MOST_THREADS: usize = 1 << 22;
/// Gathering its value costs a thread of `ur_repeat` more, so it should store more.
const MOST_REPEAT_THREADS: usize = 1 << 19;

pub(crate) struct Helpers {
    fill: Arc<Function>,
    repeat: Arc<Function>,
    copy: Arc<Function>,
}

/// A launch of one of the helpers.
pub(crate) struct HelperCall<'a> {
    pub function: &'a Arc<Function>,
    pub geometry: Geometry,
    numbers: smallvec::SmallVec<[u64; 4]>,
    tile: Option<[u8; WORD * TILE_WORDS]>,
}

impl HelperCall<'_> {
    pub fn arguments(&self) -> impl Iterator<Item = &[u8]> {
        self.numbers.iter().map(bytemuck::bytes_of).chain(self.tile.as_ref().map(|tile| &tile[..]))
    }
}

fn geometry(threads: usize) -> Geometry {
    Geometry {
        grid: [threads.div_ceil(BLOCK) as u32, 1, 1],
        block: [BLOCK as u32, 1, 1],
        shared: 0,
    }
}

/// After how many words a pattern of that many bytes starts over.
fn period_in_words(length: usize) -> usize {
    length >> length.trailing_zeros().min(WORD.ilog2())
}

/// How many threads should fill a range: a multiple of `period`, or one for every word.
fn stride(start: usize, size: usize, period: usize, most: usize) -> usize {
    (start % WORD + size).div_ceil(WORD).min(most.next_multiple_of(period))
}

impl Helpers {
    pub fn load(gpu: &'static Gpu) -> Result<Self> {
        let image = gpu.driver.helper_image(gpu.ordinal)?;
        let module = Arc::new(Module::load(gpu, image.into(), c"").result?);
        let find = |name: &CStr| {
            let found = Function::find(&module, name)?;
            found.ok_or_else(|| {
                error!(ERROR_INVALID_KERNEL_NAME, "the helper kernels lack {name:?}")
            })
        };
        Ok(Self { fill: find(c"ur_fill")?, repeat: find(c"ur_repeat")?, copy: find(c"ur_copy")? })
    }

    /// A fill whose pattern travels in the kernel's arguments, if it fits there.
    pub fn fill(&self, to: usize, pattern: &[u8], size: usize) -> Option<HelperCall<'_>> {
        let period = Some(period_in_words(pattern.len())).filter(|&period| period <= TILE_WORDS)?;
        let mut tile = [0; WORD * TILE_WORDS];
        let phase = (pattern.len() * WORD - to % WORD) % pattern.len();
        let bytes = pattern.iter().cycle().skip(phase);
        tile[..period * WORD].iter_mut().zip(bytes).for_each(|(place, byte)| *place = *byte);
        let stride = stride(to, size, period, MOST_THREADS);
        let numbers = [to, to + size, stride, period].map(|number| number as u64).into();
        Some(HelperCall {
            function: &self.fill,
            geometry: geometry(stride),
            numbers,
            tile: Some(tile),
        })
    }

    /// Completes a fill whose first `length` bytes, fewer than `size`, are in place.
    pub fn repeat(&self, to: usize, length: usize, size: usize) -> HelperCall<'_> {
        let stride =
            stride(to + length, size - length, period_in_words(length), MOST_REPEAT_THREADS);
        let numbers = [to + length, to + size, stride, length].map(|number| number as u64).into();
        HelperCall { function: &self.repeat, geometry: geometry(stride), numbers, tile: None }
    }

    pub fn copy(&self, to: usize, from: usize, size: usize) -> HelperCall<'_> {
        let numbers = [to, from, size].into_iter().map(|number| number as u64).collect();
        HelperCall {
            function: &self.copy,
            geometry: geometry(size.div_ceil(WORD)),
            numbers,
            tile: None,
        }
    }
}
