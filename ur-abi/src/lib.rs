//! The Unified Runtime's C API over the safe objects of `ur-core`.
//!
//! A call passes through three layers:
//!
//! 1. A generated entry point, such as [`urQueueCreate`], checks its arguments and catches panics.
//! 2. `marshal` turns the arguments into references, slices and typed outputs.
//! 3. A hand-written method in `calls`, such as [`QueueCalls::queue_create`], does the work.
//!
//! The entry points and [`tables`] of every oneAPI release are compiled in, under private symbol
//! names. `cargo xtask dist` picks one release's when it links a shared library.

mod calls;
mod dispatch;
mod generated;
pub mod marshal;

pub use generated::*;
// Naming the crate keeps its backends from being dropped at link time.
use ur_runtime as _;
