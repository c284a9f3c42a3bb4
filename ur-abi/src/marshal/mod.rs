//! From C arguments to Rust values and back. Nothing here allocates or locks unless a call fails.

mod chain;
mod checks;
mod guard;
mod input;
mod output;
mod unsupported;

pub use chain::find_in_chain;
pub(crate) use checks::*;
pub(crate) use guard::guard;
pub use input::*;
pub(crate) use output::clear;
pub use output::{InfoOut, Out, OutList};
pub(crate) use unsupported::unsupported;
