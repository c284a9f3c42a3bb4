//! Holds the C API against Intel's headers and loaders, for every oneAPI release, and tests
//! the layer between it and the hand-written methods.
//!
//! All but `checks` and `marshal` need the wheels and the artefacts that `cargo xtask test` puts under `target/`.

mod artefacts;
mod backends;
mod checks;
mod headers;
mod loaders;
mod marshal;
mod rust_types;
mod support;
