//! Holds the C API against Intel's headers and loaders, for every oneAPI release.
//!
//! These tests need the wheels and the artefacts that `cargo xtask test` puts under `target/`.

mod artefacts;
mod headers;
mod loaders;
mod rust_types;
mod support;
