//! Where a call writes its results. The memory may be uninitialised, so it is never read.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::NonNull;

use ur_core::{Error, Result};
use ur_sys::{InfoValue, Query, ResultCode};

use super::checks::refuse_if;

/// The place for one result.
pub struct Out<'a, T> {
    place: NonNull<T>,
    call: PhantomData<&'a mut T>,
}

impl<T> Out<'_, T> {
    /// `None` if `place` is null.
    ///
    /// # Safety
    ///
    /// `place` is null or may be written while the result lives.
    #[inline]
    pub unsafe fn new(place: *mut T) -> Option<Self> {
        NonNull::new(place).map(|place| Self { place, call: PhantomData })
    }

    /// Gives `value` to the caller. For an object, the caller then owns our reference.
    #[inline]
    pub fn write(self, value: T) {
        // SAFETY: `new` was promised that the place may be written.
        unsafe { self.place.write(value) }
    }
}

/// Sets a handle output to null, unless `place` itself is null.
///
/// # Safety
///
/// As for [`Out::new`].
pub(crate) unsafe fn clear<H: Default>(place: *mut H) {
    // SAFETY: the caller gives the same guarantee.
    if let Some(out) = unsafe { Out::new(place) } {
        out.write(H::default());
    }
}

/// The place for a list: an array to fill, a total to report, or both.
pub struct OutList<'a, T> {
    capacity: u32,
    array: *mut T,
    total: Option<Out<'a, u32>>,
}

impl<T> OutList<'_, T> {
    /// # Safety
    ///
    /// While the result lives, `array` is null or has room for `capacity` items, and `total` is
    /// null or may be written.
    pub unsafe fn new(capacity: u32, array: *mut T, total: *mut u32) -> Self {
        // SAFETY: the caller vouches for `total`.
        Self { capacity, array, total: unsafe { Out::new(total) } }
    }

    /// How many items the caller says it has room for.
    pub fn capacity(&self) -> usize {
        self.capacity as usize
    }

    pub fn has_array(&self) -> bool {
        !self.array.is_null()
    }

    pub fn has_total(&self) -> bool {
        self.total.is_some()
    }

    /// Gives the caller as many of `items` as fit, drops the rest, and reports how many there are.
    pub fn write(self, items: impl IntoIterator<Item = T>) {
        let mut count = 0;
        for item in items {
            if self.has_array() && count < self.capacity {
                // SAFETY: the array has room for `capacity` items.
                unsafe { self.array.add(count as usize).write(item) };
            }
            count += 1;
        }
        if let Some(total) = self.total {
            total.write(count);
        }
    }
}

/// The place for the answer to an info query: a buffer, a size to report, or both.
pub struct InfoOut<'a> {
    capacity: usize,
    buffer: Option<NonNull<c_void>>,
    size: Option<Out<'a, usize>>,
}

impl InfoOut<'_> {
    /// # Safety
    ///
    /// While the result lives, `buffer` is null or has room for `capacity` bytes, and `size` is
    /// null or may be written.
    #[inline]
    pub unsafe fn new(capacity: usize, buffer: *mut c_void, size: *mut usize) -> Result<Self> {
        let code = ResultCode::ERROR_INVALID_NULL_POINTER;
        refuse_if(
            buffer.is_null() && capacity != 0,
            code,
            "pPropValue is null but propSize is not 0",
        )?;
        refuse_if(
            buffer.is_null() && size.is_null(),
            code,
            "pPropValue and pPropSizeRet are both null",
        )?;
        // SAFETY: the caller vouches for `size`.
        Ok(Self { capacity, buffer: NonNull::new(buffer), size: unsafe { Out::new(size) } })
    }

    /// For the few queries that do not state the size of their buffer.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new), where a `buffer` that is not null has room for the answer.
    pub unsafe fn unsized_at(buffer: *mut c_void, size: *mut usize) -> Result<Self> {
        let capacity = if buffer.is_null() { 0 } else { usize::MAX };
        // SAFETY: nothing but the answer is written, and there is room for that.
        unsafe { Self::new(capacity, buffer, size) }
    }

    #[inline]
    pub(crate) fn refuse_empty_buffer(&self, code: ResultCode) -> Result<()> {
        let is_empty = self.buffer.is_some() && self.capacity == 0;
        refuse_if(is_empty, code, "pPropValue is given but propSize is 0")
    }

    /// Answers `query`, whose only part here is to make the compiler check the type of `value`.
    #[inline]
    pub fn answer<Id, T: InfoValue>(self, _query: Query<Id, T>, value: &T) -> Result<()> {
        value.with_bytes(|bytes| self.bytes(bytes))
    }

    /// Answers with `bytes`, which are in C's layout already.
    #[inline]
    pub fn bytes(self, bytes: &[u8]) -> Result<()> {
        if let Some(buffer) = self.reserve(bytes.len())? {
            // SAFETY: `reserve` found room for this many bytes.
            unsafe { buffer.cast::<u8>().as_ptr().copy_from(bytes.as_ptr(), bytes.len()) };
        }
        Ok(())
    }

    /// Reports an answer of `len` bytes, and gives the caller's buffer if there is one. This is
    /// for queries that read the buffer, such as a program's binaries.
    #[inline]
    pub fn reserve(self, len: usize) -> Result<Option<NonNull<c_void>>> {
        if self.buffer.is_some() && self.capacity < len {
            return Err(too_small(self.capacity, len));
        }
        if let Some(size) = self.size {
            size.write(len);
        }
        Ok(self.buffer)
    }
}

#[cold]
fn too_small(capacity: usize, len: usize) -> Error {
    let message = format!("propSize is {capacity}, but the answer takes {len} bytes");
    Error::new(ResultCode::ERROR_INVALID_SIZE, message)
}
