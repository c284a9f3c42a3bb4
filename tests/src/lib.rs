//! Tests that span crates.

pub mod isolation;
pub mod kernels;
