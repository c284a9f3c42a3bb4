//! Tests that span crates.

pub mod kernels;
