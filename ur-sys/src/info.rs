//! Info queries and the C layout of their answers.

use std::ffi::c_void;
use std::fmt::{self, Debug};
use std::marker::PhantomData;
use std::slice;

/// The query `id`, whose answer is a `T`.
pub struct Query<Id, T> {
    pub id: Id,
    answer: PhantomData<fn(T) -> T>,
}

impl<Id, T> Query<Id, T> {
    pub(crate) const fn new(id: Id) -> Self {
        Self { id, answer: PhantomData }
    }
}

impl<Id: Copy, T> Clone for Query<Id, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Id: Copy, T> Copy for Query<Id, T> {}

impl<Id: Debug, T> Debug for Query<Id, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

/// The answer to a query, as C lays it out.
pub trait InfoValue: Sized {
    /// Calls `f` with the answer's bytes. A string's include its terminator.
    fn with_bytes<R>(&self, f: impl FnOnce(&[u8]) -> R) -> R;

    /// Reads an answer, or gives `None` if `bytes` has the wrong length for this type.
    fn from_bytes(bytes: &[u8]) -> Option<Self>;

    /// The answer as text for people.
    fn describe(&self) -> String
    where
        Self: Debug,
    {
        format!("{self:?}")
    }
}

/// Like `bytemuck::Pod`, which pointers are not.
///
/// # Safety
///
/// The type has no padding, and every bit pattern is a value of it.
pub unsafe trait Plain: Copy {}

macro_rules! plain {
    ($($ty:ty),*) => {$(
        // SAFETY: integers, pointers and arrays of them have no padding or invalid values.
        unsafe impl Plain for $ty {}
    )*};
}

plain!(u8, i32, u32, u64, usize, [usize; 3], *mut u8, *mut c_void, *const c_void);

fn bytes_of<T: Plain>(items: &[T]) -> &[u8] {
    // SAFETY: `T` has no padding, so all of the slice's bytes are initialised.
    unsafe { slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) }
}

impl<T: Plain> InfoValue for T {
    fn with_bytes<R>(&self, f: impl FnOnce(&[u8]) -> R) -> R {
        f(bytes_of(slice::from_ref(self)))
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        // SAFETY: there are as many bytes as a `T` has, and any such bytes are a `T`.
        (bytes.len() == size_of::<T>())
            .then(|| unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
    }
}

impl<T: Plain> InfoValue for Vec<T> {
    fn with_bytes<R>(&self, f: impl FnOnce(&[u8]) -> R) -> R {
        f(bytes_of(self))
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.chunks(size_of::<T>()).map(T::from_bytes).collect()
    }
}

impl InfoValue for bool {
    fn with_bytes<R>(&self, f: impl FnOnce(&[u8]) -> R) -> R {
        f(&[u8::from(*self)])
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        u8::from_bytes(bytes).map(|byte| byte != 0)
    }
}

impl InfoValue for String {
    fn with_bytes<R>(&self, f: impl FnOnce(&[u8]) -> R) -> R {
        f(&[self.as_bytes(), &[0]].concat())
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let text = bytes.split(|&byte| byte == 0).next()?;
        Some(Self::from_utf8_lossy(text).into_owned())
    }

    fn describe(&self) -> String {
        self.clone()
    }
}
