//! The reference-counted pointer behind every object, which is also its C handle.

use std::any::Any;
use std::ffi::c_void;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::{Arc, OnceLock};

use crate::process::Epoch;

/// What the first word of every handle points to. Loaders call through it; `ur-abi` fills it.
pub static DISPATCH_TABLE: [AtomicPtr<c_void>; 512] =
    [const { AtomicPtr::new(ptr::null_mut()) }; 512];

/// An object that can cross the C API.
///
/// # Safety
/// The type has the layout of the non-null pointer that [`Object::as_raw`] returns.
pub unsafe trait Object: Clone {
    /// The C handle, borrowed.
    fn as_raw(&self) -> *mut c_void;

    /// How many references there are, those of child objects included.
    fn reference_count(&self) -> u32;

    /// Data that a layer above keeps with the object, made on first use and dropped before the
    /// object's own state. An object has room for one type; asking for another gives `None`.
    fn attachment<T: Any + Default + Send + Sync>(&self) -> Option<&T>;

    /// The attachment, if it has been made.
    fn existing_attachment<T: Any>(&self) -> Option<&T>;
}

#[repr(C)]
pub(crate) struct Header<T> {
    dispatch: &'static [AtomicPtr<c_void>; 512],
    epoch: Epoch,
    pub attachment: OnceLock<Box<dyn Any + Send + Sync>>,
    state: T,
}

/// The memory of a dead object, which a new one can move into.
pub(crate) struct Shell<T>(Arc<MaybeUninit<Header<T>>>);

pub(crate) trait State: Sized + Send + Sync {
    /// The memory for a new object.
    #[inline]
    fn shell() -> Shell<Self> {
        Shell::new()
    }

    /// Gives up one reference.
    #[inline]
    fn release(object: Arc<Header<Self>>) {
        drop(object);
    }
}

/// An `Arc` that points at its data rather than at its counts.
#[repr(transparent)]
pub(crate) struct Handle<T: State>(NonNull<Header<T>>);

// SAFETY: a handle is an `Arc` of a `Send + Sync` state.
unsafe impl<T: State> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T: State> Sync for Handle<T> {}

impl<T> Shell<T> {
    pub fn new() -> Self {
        Self(Arc::new_uninit())
    }

    /// Drops the object and keeps its memory, if this is the last reference.
    #[inline]
    pub fn vacate(object: Arc<Header<T>>) -> Option<Self> {
        // There are no weak references, so a count of one cannot rise again.
        if Arc::strong_count(&object) != 1 {
            return None;
        }
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        let header = Arc::into_raw(object).cast_mut();
        // SAFETY: nobody else can reach the object, and from here on it counts as uninitialised.
        unsafe {
            ptr::drop_in_place(header);
            Some(Self(Arc::from_raw(header.cast())))
        }
    }
}

impl<T: State> Handle<T> {
    #[inline]
    pub fn new(state: T) -> Self {
        let header = Arc::into_raw(T::shell().0).cast_mut().cast::<Header<T>>();
        let (dispatch, epoch, attachment) = (&DISPATCH_TABLE, Epoch::now(), OnceLock::new());
        // SAFETY: a shell is the only reference to its memory, and an `Arc` is never null.
        unsafe {
            header.write(Header { dispatch, epoch, attachment, state });
            Self(NonNull::new_unchecked(header))
        }
    }

    #[inline]
    pub fn header(&self) -> &Header<T> {
        // SAFETY: this handle keeps the object alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn arc(&self) -> ManuallyDrop<Arc<Header<T>>> {
        // SAFETY: the pointer came from `Arc::into_raw`, and the copy is not dropped.
        ManuallyDrop::new(unsafe { Arc::from_raw(self.0.as_ptr()) })
    }

    #[inline]
    pub fn as_raw(&self) -> *mut c_void {
        self.0.as_ptr().cast()
    }

    pub fn reference_count(&self) -> u32 {
        Arc::strong_count(&self.arc()).try_into().unwrap_or(u32::MAX)
    }

    /// Whether the driver that made the object has gone, by exit or by fork.
    #[inline]
    pub fn is_orphaned(&self) -> bool {
        self.header().epoch.is_over()
    }
}

impl<T: State> Deref for Handle<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.header().state
    }
}

impl<T: State> Clone for Handle<T> {
    #[inline]
    fn clone(&self) -> Self {
        std::mem::forget(Arc::clone(&self.arc()));
        Self(self.0)
    }
}

impl<T: State> Drop for Handle<T> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_orphaned() {
            T::release(ManuallyDrop::into_inner(self.arc()));
        }
    }
}

/// How many dead objects of one type a thread keeps the memory of.
pub(crate) const SPARE_LIMIT: usize = 4096;

/// Implements [`State`] for objects that come and go so fast that their memory is worth keeping.
macro_rules! recycled {
    ($state:ty) => {
        const _: () = {
            use $crate::handle::{Header, SPARE_LIMIT, Shell, State};

            thread_local! {
                static SPARES: ::std::cell::RefCell<Vec<Shell<$state>>> =
                    const { ::std::cell::RefCell::new(Vec::new()) };
            }

            // A thread that is ending has no spares, and allocates and frees as usual.
            impl State for $state {
                #[inline]
                fn shell() -> Shell<Self> {
                    let spare = SPARES.try_with(|spares| spares.borrow_mut().pop());
                    spare.ok().flatten().unwrap_or_else(Shell::new)
                }

                #[inline]
                fn release(object: ::std::sync::Arc<Header<Self>>) {
                    let Some(shell) = Shell::vacate(object) else { return };
                    _ = SPARES.try_with(|spares| {
                        let mut spares = spares.borrow_mut();
                        if spares.len() < SPARE_LIMIT {
                            spares.push(shell);
                        }
                    });
                }
            }
        };
    };
}
pub(crate) use recycled;

/// Declares a public object around a [`Handle`]. Objects are equal when they are the same one.
macro_rules! object {
    ($(#[$doc:meta])* $name:ident($state:ty)) => {
        $(#[$doc])*
        #[derive(Clone)]
        #[repr(transparent)]
        pub struct $name(pub(crate) $crate::handle::Handle<$state>);

        // SAFETY: the object is transparent over a handle, which is transparent over the pointer.
        unsafe impl $crate::Object for $name {
            #[inline]
            fn as_raw(&self) -> *mut ::std::ffi::c_void {
                self.0.as_raw()
            }

            fn reference_count(&self) -> u32 {
                self.0.reference_count()
            }

            fn attachment<T: ::std::any::Any + Default + Send + Sync>(&self) -> Option<&T> {
                self.0.header().attachment.get_or_init(|| Box::new(T::default())).downcast_ref()
            }

            #[inline]
            fn existing_attachment<T: ::std::any::Any>(&self) -> Option<&T> {
                self.0.header().attachment.get()?.downcast_ref()
            }
        }

        impl PartialEq for $name {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                self.0.as_raw() == other.0.as_raw()
            }
        }

        impl Eq for $name {}

        impl ::std::fmt::Debug for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                write!(f, "{}({:p})", stringify!($name), self.0.as_raw())
            }
        }
    };
}
pub(crate) use object;
