//! The project's chores: generating from the API description, packaging and testing.

pub mod api;
pub mod generate;

use std::path::Path;

/// The repository's root.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the repository")
}
