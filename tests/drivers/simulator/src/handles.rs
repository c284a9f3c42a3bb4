//! Handles that are checked at each use.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLock;

use crate::{control, violation};

/// The live objects of one kind. A handle is never reused, so a stale one is always noticed.
pub struct Handles<T> {
    kind: &'static str,
    live: RwLock<BTreeMap<usize, Arc<T>>>,
}

impl<T> Handles<T> {
    /// `kind` names the objects in messages.
    pub const fn new(kind: &'static str) -> Self {
        Self { kind, live: RwLock::new(BTreeMap::new()) }
    }

    /// Gives an object a handle, which is no address.
    pub fn add<H>(&self, object: T) -> *mut H {
        static NEXT: AtomicUsize = AtomicUsize::new(16);
        let handle = NEXT.fetch_add(16, Relaxed);
        self.live.write().insert(handle, Arc::new(object));
        control::LIVE_OBJECTS.fetch_add(1, Relaxed);
        handle as *mut H
    }

    /// The object behind a handle, if it is live.
    pub fn find<H>(&self, handle: *mut H) -> Option<Arc<T>> {
        self.live.read().get(&(handle as usize)).cloned()
    }

    /// The object behind a handle, which must be live.
    pub fn get<H>(&self, handle: *mut H) -> Arc<T> {
        self.find(handle).unwrap_or_else(|| violation!("{handle:p} is no live {}", self.kind))
    }

    /// Ends a handle, which must be live. Commands may still hold the object.
    pub fn remove<H>(&self, handle: *mut H) -> Arc<T> {
        let object = self.live.write().remove(&(handle as usize));
        control::LIVE_OBJECTS.fetch_sub(1, Relaxed);
        object.unwrap_or_else(|| violation!("{handle:p} is no live {}", self.kind))
    }

    /// Ends a handle whose object no command and no other object may hold any more.
    pub fn destroy<H>(&self, handle: *mut H) -> T {
        Arc::into_inner(self.remove(handle))
            .unwrap_or_else(|| violation!("a {} was destroyed while in use", self.kind))
    }
}
