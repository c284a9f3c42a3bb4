//! `cargo xtask`.

use anyhow::Result;
use clap::Parser;
use xtask::{generate, root};

/// Generates, packages and tests the project.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Write the Rust types, entry points, export maps, headers and reference from api/.
    Gen {
        /// Write nothing, and fail if anything is out of date.
        #[arg(long)]
        check: bool,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Gen { check } => generate::run(root(), check),
    }
}
