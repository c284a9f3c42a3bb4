//! The oneAPI Unified Runtime for Rust programs: the objects of `ur-core`, and a Cargo feature
//! for each backend. Drivers are loaded at run time, so building needs no SDK.
//!
//! ```
//! use ur_runtime::{Buffer, Context, Queue, QueueFlags};
//!
//! for device in ur_runtime::devices()? {
//!     let context = Context::new(&[device.clone()])?;
//!     let queue = Queue::new(&context, &device, QueueFlags::empty())?;
//!     let buffer = Buffer::from_slice(&context, &[1u32, 2, 3, 4])?;
//!     queue.fill(buffer.all::<u32>().slice(1..3)?, 9, &[])?;
//!     assert_eq!(queue.read(buffer.all::<u32>())?, [1, 9, 9, 4]);
//! }
//! # Ok::<(), ur_runtime::Error>(())
//! ```

pub use ur_core::*;
// A crate that nothing names is dropped at link time, and its registration with it.
#[cfg(feature = "cpu")]
pub use ur_cpu as cpu;
#[cfg(feature = "cuda")]
use ur_cuda as _;
#[cfg(feature = "hip")]
use ur_hip as _;
#[cfg(feature = "level-zero")]
use ur_level_zero as _;
#[cfg(feature = "offload")]
use ur_offload as _;
#[cfg(feature = "opencl")]
use ur_opencl as _;
