//! What the data files may say, and their parsers. `build.rs` compiles this module too, so nothing in
//! it may refer to the rest of the crate.

mod catalog;
pub mod condition;
pub mod document;
pub mod error;
pub mod facts;
pub mod feature;
pub mod recording;
pub mod rule;
pub mod version;
pub mod workload;
