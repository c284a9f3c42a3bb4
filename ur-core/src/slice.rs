//! Typed, bounds-checked views of device memory, on which the safe copies and fills work.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use bytemuck::Pod;

use crate::{Context, Operand, Result, error};

/// A run of `T`s in a [`Usm`](crate::Usm) or a [`Buffer`](crate::Buffer).
#[derive(Clone, Copy, Debug)]
pub struct Slice<'a, T> {
    context: &'a Context,
    start: Operand<'a>,
    len: usize,
    element: PhantomData<T>,
}

impl<'a, T: Pod> Slice<'a, T> {
    pub(crate) fn new(context: &'a Context, start: Operand<'a>, len: usize) -> Self {
        Self { context, start, len, element: PhantomData }
    }

    /// How many values it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Some of its values.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&at) => Some(at),
            Bound::Excluded(&at) => at.checked_add(1),
            Bound::Unbounded => Some(0),
        };
        let end = match range.end_bound() {
            Bound::Included(&at) => at.checked_add(1),
            Bound::Excluded(&at) => Some(at),
            Bound::Unbounded => Some(self.len),
        };
        let inside = start.zip(end).filter(|&(start, end)| start <= end && end <= self.len);
        let (start, end) = inside.ok_or_else(|| {
            let bounds = (range.start_bound(), range.end_bound());
            error!(ERROR_INVALID_SIZE, "the range {bounds:?} is outside {} values", self.len)
        })?;
        Ok(Self::new(self.context, self.start.offset(start * size_of::<T>()), end - start))
    }

    pub(crate) fn size(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// Where it starts, provided that it is in `context`: only there does freeing wait for use.
    pub(crate) fn operand(&self, context: &Context) -> Result<Operand<'a>> {
        context.require_same(self.context, "memory").map(|()| self.start)
    }
}
