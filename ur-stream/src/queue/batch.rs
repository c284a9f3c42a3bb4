//! Launches that have been checked and captured, and not yet given to the driver.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use super::marks::MarkId;
use crate::driver::{Call, Geometry};
use crate::kernel::Function;

pub(super) struct Node {
    pub function: Arc<Function>,
    geometry: Geometry,
    /// Its part of the batch's arguments.
    arguments: Range<usize>,
    /// The mark just after it.
    pub mark: Option<MarkId>,
}

/// The vectors keep their room, so a warm launch allocates nothing.
#[derive(Default)]
pub(super) struct Batch {
    pub nodes: Vec<Node>,
    bytes: Vec<u8>,
    /// Where each argument starts in `bytes`.
    offsets: Vec<usize>,
    addresses: Vec<*const c_void>,
}

// SAFETY: the addresses point into the batch's own bytes.
unsafe impl Send for Batch {}

impl Batch {
    /// Starts a launch, dropping the arguments of any that was refused half-way.
    #[inline]
    pub fn begin(&mut self) -> usize {
        let first = self.nodes.last().map_or(0, |node| node.arguments.end);
        if let Some(&stale) = self.offsets.get(first) {
            self.bytes.truncate(stale);
            self.offsets.truncate(first);
        }
        first
    }

    #[inline]
    pub fn push_argument(&mut self, bytes: &[u8]) {
        self.offsets.push(self.bytes.len());
        self.bytes.extend_from_slice(bytes);
    }

    /// Ends the launch for which [`Batch::begin`] returned `first`.
    #[inline]
    pub fn end(&mut self, first: usize, function: &Arc<Function>, geometry: Geometry) {
        let arguments = first..self.offsets.len();
        self.nodes.push(Node { function: Arc::clone(function), geometry, arguments, mark: None });
    }

    /// Readies [`Batch::call`], once no more launches come.
    pub fn close(&mut self) {
        self.addresses.clear();
        self.addresses
            .extend(self.offsets.iter().map(|&offset| self.bytes[offset..].as_ptr().cast()));
    }

    #[inline]
    pub fn call(&self, index: usize) -> Call<'_> {
        let Node { function, geometry, arguments, .. } = &self.nodes[index];
        Call {
            function: function.handle,
            geometry: *geometry,
            arguments: &self.addresses[arguments.clone()],
        }
    }

    /// Empties the batch, and yields the marks that it held.
    pub fn clear(&mut self) -> impl Iterator<Item = MarkId> {
        self.bytes.clear();
        self.offsets.clear();
        self.nodes.drain(..).filter_map(|node| {
            node.function.let_go();
            node.mark
        })
    }
}
