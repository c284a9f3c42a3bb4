//! The entry points of features that a device lacks, called as `api/` describes them.

use std::any::Any;
use std::ffi::c_void;

use anyhow::ensure;
use ur_abi::*;
use ur_runtime::capabilities::is_implemented;
use ur_runtime::sys::*;
use ur_runtime::{Buffer, Feature, Object};

use super::passes_without;
use crate::c_api::last_error;
use crate::rig::{Outcome, Rig};

tests! {
    what_a_device_lacks_is_refused_with_the_reason,
    what_a_user_denies_is_refused_with_the_reason,
    no_backend_offers_what_the_c_api_lacks,
}

/// A valid argument of each type whose default is not one.
#[derive(Default)]
struct Samples(Vec<Box<dyn Any>>);

impl Samples {
    fn add<T: Any>(&mut self, sample: T) -> &mut Self {
        self.0.push(Box::new(sample));
        self
    }

    fn value<T: Any + Copy + Default>(&self) -> T {
        self.0.iter().find_map(|sample| sample.downcast_ref().copied()).unwrap_or_default()
    }

    fn pointer<T: Any + Copy + Default>(&self) -> *mut T {
        Box::leak(Box::new(self.value()))
    }

    fn absent<T: Default>(&self) -> T {
        T::default()
    }

    /// A callback, or the handle of an object that cannot exist without the feature.
    fn opaque<T>(&self) -> T {
        extern "C" fn never_called() {}
        assert_eq!(size_of::<T>(), size_of::<usize>());
        // SAFETY: `T` is a handle or a function pointer, and a refused call uses neither.
        unsafe { std::mem::transmute_copy(&(never_called as extern "C" fn())) }
    }
}

type Call = unsafe fn(&Samples) -> ResultCode;

macro_rules! calls {
    ($($name:literal = $entry:ident($($argument:ident),*);)*) => {
        #[allow(unused_variables, reason = "a function may have no parameter")]
        const CALLS: &[(&str, Call)] = &[$(
            // SAFETY: the caller keeps the samples' objects alive, and expects a refusal.
            ($name, |samples| unsafe { $entry($(samples.$argument()),*) }),
        )*];
    };
}

include!("../generated/calls.rs");

fn what_a_device_lacks_is_refused_with_the_reason(rig: &Rig) -> Outcome {
    let (device, buffer) = (&rig.device, Buffer::new(&rig.context, 64)?);
    let (event, mut memory) = (rig.queue.marker(&[])?, [0u64; 8]);
    let kernel = rig.runs_kernels().then(|| rig.kernel("add")).transpose()?;
    let mut halves = DevicePartitionProperty {
        r#type: DevicePartition::EQUALLY,
        value: DevicePartitionValue { equally: 1 },
    };
    let mut samples = Samples::default();
    let command = samples.opaque();
    samples.add(1u32).add(1u64).add(1usize).add(c"tally".as_ptr());
    samples.add(memory.as_mut_ptr().cast::<c_void>()).add(memory[4..].as_ptr().cast::<c_void>());
    samples.add(PlatformHandle(device.platform().as_raw())).add(DeviceHandle(device.as_raw()));
    samples.add(ContextHandle(rig.context.as_raw())).add(QueueHandle(rig.queue.as_raw()));
    samples.add(EventHandle(event.as_raw())).add(MemHandle(buffer.as_raw()));
    if let Some(kernel) = &kernel {
        samples.add(KernelHandle(kernel.as_raw())).add(ProgramHandle(kernel.program().as_raw()));
    }
    samples.add(RectRegion { width: 1, height: 1, depth: 1 });
    samples.add(SpecializationConstantInfo { id: 5, size: 4, value: memory.as_ptr().cast() });
    samples.add(VirtualMemGranularityInfo::MINIMUM);
    samples.add(ExpCommandBufferUpdateKernelLaunchDesc { command, ..Default::default() });
    samples.add(DevicePartitionProperties {
        properties: &mut halves,
        prop_count: 1,
        ..Default::default()
    });

    let mut faults = Vec::new();
    for (name, call) in CALLS {
        let lacking: Vec<_> = Feature::gating(name).filter(|&one| !device.has(one)).collect();
        if lacking.is_empty() {
            continue;
        }
        // SAFETY: the objects and the memory are alive.
        let (code, message) = (unsafe { call(&samples) }, last_error(rig));
        if kernel.is_none()
            && ["hKernel ", "hProgram ", "phPrograms "].iter().any(|name| message.starts_with(name))
        {
            continue;
        }
        // A call that has no object of ours can only name the feature.
        let explains = |&feature: &Feature| {
            message.contains(&device.capabilities().why(feature).reason())
                || message.contains(&format!("no device has {feature}"))
        };
        if code != ResultCode::ERROR_UNSUPPORTED_FEATURE || !lacking.iter().any(explains) {
            faults.push(format!("{name} without {lacking:?}: {code:?}, {message}"));
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

/// Reaches the gates of the features that every device here has.
fn what_a_user_denies_is_refused_with_the_reason(rig: &Rig) -> Outcome {
    // Some devices have no other way to the kernel that the calls take.
    let gates =
        |feature: &Feature| !feature.entry_points().is_empty() && *feature != Feature::IlProgram;
    let features: Vec<_> = Feature::ALL.iter().copied().filter(gates).collect();
    passes_without(rig, &features, "gates::what_a_device_lacks_is_refused_with_the_reason")
}

fn no_backend_offers_what_the_c_api_lacks(Rig { device, .. }: &Rig) -> Outcome {
    let offered = device.capabilities().implemented();
    for (name, _) in CALLS.iter().filter(|(name, _)| !is_implemented(name)) {
        // A queued allocation has two gates, of which one being shut is enough.
        let gates: Vec<_> = Feature::gating(name).collect();
        ensure!(
            gates.is_empty() || !gates.iter().all(|&feature| offered.contains(feature)),
            "the backend has {gates:?}, but {name} is not implemented"
        );
    }
    Ok(())
}
