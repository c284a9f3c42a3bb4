//! The built-in CPU device. It needs no driver, and runs kernels that are Rust functions.
//!
//! A kernel is called once for each work-group, on all cores. It loops over the group's items
//! itself, so the end of one such loop is a barrier.
//!
//! ```
//! use ur_core::{Arg, Context, NdRange, Program, Queue, QueueFlags, Usm, UsmKind};
//!
//! let binary = ur_cpu::Module::new("example")
//!     .kernel("scale", 2, |group| {
//!         let (values, factor) = (group.pointer::<f32>(0), group.value::<f32>(1));
//!         // SAFETY: the launch below has an item for each value.
//!         group.items().for_each(|item| unsafe { *values.add(item.global[0]) *= factor });
//!     })
//!     .register();
//!
//! let device = ur_core::devices()?.remove(0);
//! let context = Context::new(&[device.clone()])?;
//! let queue = Queue::new(&context, &device, QueueFlags::empty())?;
//! let program = Program::from_binary(&context, &device, &binary)?;
//! program.build("")?;
//!
//! let values = Usm::new(&context, &device, UsmKind::Device, 3)?;
//! queue.write(values.all(), &[1.0f32, 2.0, 3.0])?;
//! let args = [values.arg(), Arg::value(&10.0f32)];
//! // SAFETY: the arguments are the ones that `scale` reads.
//! unsafe { queue.launch(&program.kernel("scale")?, &NdRange::new(&[3]), &args, &[])? };
//! assert_eq!(queue.read(values.all())?, [10.0, 20.0, 30.0]);
//! # Ok::<(), ur_core::Error>(())
//! ```

mod context;
mod device;
mod group;
mod job;
mod memory;
mod module;
mod program;
mod queue;

pub use group::{Group, Item};
pub use module::Module;
use ur_core::backend::Registration;
use ur_core::{Feature, FeatureSet, capabilities, sys};

ur_core::inventory::submit! {
    Registration {
        name: "native_cpu",
        kind: sys::Backend::NATIVE_CPU,
        rules: &capabilities::rules::NATIVE_CPU,
        implemented: FeatureSet::of(&[
            Feature::ProgramLink,
            Feature::GlobalVariables,
            Feature::Fp64,
            Feature::Atomic64,
            Feature::NativeAssert,
            Feature::WorkGroupMemory,
            Feature::UsmHost,
            Feature::UsmDevice,
            Feature::UsmShared,
            Feature::UsmSystemShared,
            Feature::UsmConcurrentAccess,
            Feature::UsmMemcpy2d,
            Feature::UsmContextMemcpy,
            Feature::OutOfOrderQueue,
            Feature::Profiling,
            Feature::GlobalTimestamps,
            Feature::TimestampRecording,
        ]),
        backend: &device::Cpu,
    }
}
