//! The HIP backend, for AMD's GPUs under ROCm 6 and 7. The runtime is opened at run time.
//!
//! It is a [`ur_stream::Driver`], so queues, events and launches are that crate's. What is here is
//! finding ROCm, choosing and reading code objects, and one HIP call for each of the trait's methods.

mod api;
mod binary;
mod compiler;
mod device;
mod discovery;
mod driver;
mod graph;
mod memory;
mod module;

use ur_core::backend::Registration;
use ur_core::{capabilities, sys};

ur_core::inventory::submit! {
    Registration {
        name: "hip",
        kind: sys::Backend::HIP,
        rules: &capabilities::rules::HIP,
        implemented: ur_stream::FEATURES,
        backend: &discovery::Rocm,
    }
}
