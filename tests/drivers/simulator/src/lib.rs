//! The vendor-neutral part of the test drivers: a device that really executes, on the CPU, and
//! takes every liberty that a GPU may take. It is never shipped.
//!
//! - [`Task`]s run late, and in the least convenient order that their dependencies allow.
//! - [`memory`] on a device cannot be touched by the host, and every access is checked.
//! - [`kernels`] are Rust functions, found by name.
//! - [`control`] lets a test count calls, make them fail and look for leaks.
//!
//! A mistake for which a specification names an error gets that error from the driver. One that it
//! leaves undefined is a [`violation!`], which ends the process.

pub mod control;
mod handles;
pub mod kernels;
pub mod memory;
mod task;

pub use handles::Handles;
pub use task::{Task, now};

/// Reports a caller's breach of the specification, and aborts.
#[macro_export]
macro_rules! violation {
    ($($message:tt)+) => {{
        ::std::eprintln!("test driver: {}", ::std::format_args!($($message)+));
        ::std::process::abort()
    }};
}

/// A [`violation!`] unless a condition holds.
#[macro_export]
macro_rules! require {
    ($holds:expr, $($message:tt)+) => {
        if !$holds {
            $crate::violation!($($message)+)
        }
    };
}
