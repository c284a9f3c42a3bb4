//! Kernels, and their launch.

use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use parking_lot::Mutex;
use smallvec::SmallVec;
use ur_core::backend::{self, Argument, Launch, Memory};
use ur_core::sys::InfoValue;
use ur_core::{Error, Feature, KernelHints, KernelLimits, Result, ResultCode, device_info, ensure};

use crate::context::Context;
use crate::driver::{Owned, Raw, call, cl, query};
use crate::queue::Slot;

/// The size of work-group to aim for when it must be chosen here.
const PREFERRED_GROUP: usize = 256;

pub struct Kernel {
    handle: Owned,
    context: Context,
    hints: KernelHints,
    count: usize,
    limits: Box<[OnceLock<KernelLimits>]>,
    /// Held from the first argument to the launch, since they are state of the `cl_kernel`.
    held: Mutex<Held>,
}

/// The arguments that the driver holds, which a launch need not set again.
struct Held {
    arguments: Box<[Known]>,
    /// The context's memory generation in which they were set.
    generation: Option<u64>,
    /// The native handle is out, so they may change unseen.
    exposed: bool,
}

#[derive(Clone, PartialEq)]
enum Known {
    Nothing,
    Value(SmallVec<[u8; 32]>),
    Memory(Memory),
    Local(usize),
}

impl Known {
    #[inline]
    fn is(&self, argument: Argument<'_>) -> bool {
        match (self, argument) {
            (Self::Value(known), Argument::Value(bytes)) => known[..] == *bytes,
            (Self::Memory(known), Argument::Memory(memory)) => *known == memory,
            (Self::Local(known), Argument::Local(size)) => *known == size,
            _ => false,
        }
    }

    #[inline]
    fn set(&mut self, argument: Argument<'_>) {
        match (&mut *self, argument) {
            (Self::Value(known), Argument::Value(bytes)) if known.len() == bytes.len() => {
                known.copy_from_slice(bytes);
            }
            (_, Argument::Value(bytes)) => *self = Self::Value(SmallVec::from_slice(bytes)),
            (_, Argument::Memory(memory)) => *self = Self::Memory(memory),
            (_, Argument::Local(size)) => *self = Self::Local(size),
        }
    }
}

/// Whether an argument may name memory. A value may be a native buffer's handle.
#[inline]
fn may_name_memory(argument: Argument<'_>) -> bool {
    match argument {
        Argument::Value(bytes) => bytes.len() == size_of::<Raw>(),
        Argument::Memory(_) => true,
        Argument::Local(_) => false,
    }
}

impl Kernel {
    /// `device` is one that the kernel is built for.
    pub fn new(
        context: &Context,
        handle: Owned,
        device: usize,
        hints: KernelHints,
    ) -> Result<Self> {
        let (raw, yes) = (handle.raw(), cl::CL_TRUE);
        for (feature, access) in [
            (Feature::UsmHost, cl::CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL),
            (Feature::UsmDevice, cl::CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL),
            (Feature::UsmShared, cl::CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL),
        ] {
            if context.any_has(feature) {
                // SAFETY: the USM extension defines these settings, each a `cl_bool`.
                unsafe {
                    call!(clSetKernelExecInfo(
                        raw,
                        access,
                        size_of_val(&yes),
                        (&raw const yes).cast()
                    ))
                }?;
            }
        }
        // SAFETY: the kernel is live.
        let count: u32 = unsafe { query!(clGetKernelInfo(raw, cl::CL_KERNEL_NUM_ARGS)) }?;
        let arguments = vec![Known::Nothing; count as usize].into();
        let mut kernel = Self {
            handle,
            context: context.clone(),
            hints,
            count: count as usize,
            limits: context.devices().iter().map(|_| OnceLock::new()).collect(),
            held: Mutex::new(Held { arguments, generation: None, exposed: false }),
        };
        let declared: [usize; 3] = kernel.ask(device, cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?;
        if declared[0] != 0 {
            kernel.hints.required_group_size = Some(declared);
        }
        Ok(kernel)
    }

    fn ask<T: InfoValue>(&self, device: usize, name: cl::cl_kernel_work_group_info) -> Result<T> {
        // SAFETY: the kernel is live.
        unsafe {
            query!(clGetKernelWorkGroupInfo(self.handle.raw(), self.context.id(device), name))
        }
    }

    fn ask_sub_groups(
        &self,
        device: usize,
        name: cl::cl_kernel_sub_group_info,
        input: &[usize],
    ) -> Result<usize> {
        let (raw, id, mut answer) = (self.handle.raw(), self.context.id(device), 0usize);
        let start = if input.is_empty() { null() } else { input.as_ptr().cast() };
        let (size, place) = (size_of_val(&answer), (&raw mut answer).cast());
        // SAFETY: the device has sub-groups, and both sizes are right.
        unsafe {
            call!(clGetKernelSubGroupInfo(
                raw,
                id,
                name,
                size_of_val(input),
                start,
                size,
                place,
                null_mut()
            ))
        }?;
        Ok(answer)
    }

    fn limits_on(&self, device: usize) -> Result<&KernelLimits> {
        if let Some(limits) = self.limits[device].get() {
            return Ok(limits);
        }
        let (owner, mut hints) = (&self.context.devices()[device], self.hints);
        let shape = owner.info(device_info::MAX_WORK_ITEM_SIZES)?;
        let mut limits = KernelLimits {
            largest_group: self.ask(device, cl::CL_KERNEL_WORK_GROUP_SIZE)?,
            largest_group_shape: std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(1)),
            group_multiple: self.ask(device, cl::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)?,
            local_memory: self.own_local_memory(device)?,
            private_memory: self.ask::<u64>(device, cl::CL_KERNEL_PRIVATE_MEM_SIZE)? as usize,
            ..KernelLimits::default()
        };
        if owner.has(Feature::SubGroups) {
            let group = [limits.largest_group.min(limits.largest_group_shape[0]), 1, 1];
            let group = hints.required_group_size.unwrap_or(group);
            limits.sub_group_size =
                self.ask_sub_groups(device, cl::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, &group)?;
            if owner
                .capabilities()
                .facts()
                .device_extensions
                .contains("cl_intel_required_subgroup_size")
            {
                // PoCL 5 lists the extension, and does not know its queries.
                let if_known = |answer: Result<usize>| match answer {
                    Err(error) if error.driver_code() == Some(cl::CL_INVALID_VALUE) => Ok(None),
                    other => other.map(Some),
                };
                let required =
                    self.ask_sub_groups(device, cl::CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, &[]);
                hints.required_sub_group_size = if_known(required)?.filter(|&size| size != 0);
                let spilled = self.ask::<u64>(device, cl::CL_KERNEL_SPILL_MEM_SIZE_INTEL);
                let spilled = if_known(spilled.map(|bytes| bytes as usize))?;
                limits.spilled_bytes = spilled.and_then(|bytes| bytes.try_into().ok());
            }
        }
        Ok(self.limits[device].get_or_init(|| limits.with_hints(hints)))
    }

    /// The driver's figure includes the local arguments that are set.
    fn own_local_memory(&self, device: usize) -> Result<usize> {
        let held = self.held.lock();
        let total = self.ask::<u64>(device, cl::CL_KERNEL_LOCAL_MEM_SIZE)? as usize;
        let size = |known: &Known| if let Known::Local(size) = known { *size } else { 0 };
        Ok(held.arguments.iter().map(size).fold(total, usize::saturating_sub))
    }

    /// # Safety
    /// The arguments suit the kernel, and the slot is on a queue of the launch's device.
    #[inline]
    pub unsafe fn launch(&self, launch: &Launch<'_>, slot: Slot<'_>) -> Result<()> {
        let range = launch.range;
        // The driver does not know the limits that only the program's metadata states.
        let local =
            if self.hints.max_group_size.is_some() || self.hints.max_linear_group_size.is_some() {
                Some(range.group_size(self.limits_on(launch.device)?, PREFERRED_GROUP)?)
            } else {
                range.local.or(self.hints.required_group_size)
            };
        let offset = if range.offset == [0; 3] { null() } else { range.offset.as_ptr() };

        let mut held = self.held.lock();
        let generation = self.context.memory_generation();
        let same_memory = generation.is_some() && generation == held.generation;
        // Stays unset if an argument is refused, since those after it are then not renewed.
        held.generation = None;
        let (exposed, mut local_bytes) = (held.exposed, 0usize);
        for (index, (known, argument)) in
            held.arguments.iter_mut().zip(launch.arguments()).enumerate()
        {
            if let Argument::Local(size) = argument {
                local_bytes = local_bytes.saturating_add(size);
                slot.queue.require_local_memory(local_bytes)?;
            }
            if exposed || !known.is(argument) || (!same_memory && may_name_memory(argument)) {
                // SAFETY: the caller vouches for the argument.
                if let Err(error) = unsafe { self.set(index as u32, argument) } {
                    *known = Known::Nothing;
                    return Err(error.context(format_args!("argument {index}")));
                }
                known.set(argument);
            }
        }
        held.generation = generation;
        // SAFETY: the arrays have three sizes, and the arguments are set.
        let launched = unsafe {
            call!(clEnqueueNDRangeKernel(
                slot.raw,
                self.handle.raw(),
                range.dimensions as u32,
                offset,
                range.global.as_ptr(),
                local.as_ref().map_or(null(), |local| local.as_ptr()),
                slot.count(),
                slot.list(),
                slot.event
            ))
        };
        drop(held);
        launched.map_err(|error| self.explain(error, launch))
    }

    /// Says what is wrong with a work-group that the driver refused.
    #[cold]
    fn explain(&self, error: Error, launch: &Launch<'_>) -> Error {
        let limits = self.limits_on(launch.device).ok();
        let limits = limits.filter(|_| error.code() == ResultCode::ERROR_INVALID_WORK_GROUP_SIZE);
        match limits.and_then(|limits| launch.range.group_size(limits, PREFERRED_GROUP).err()) {
            Some(fault) => error.context(fault.message()),
            None => error,
        }
    }

    /// # Safety
    /// The lock is held, and the argument suits the parameter.
    #[inline]
    unsafe fn set(&self, index: u32, argument: Argument<'_>) -> Result<()> {
        let (raw, usm) = (self.handle.raw(), self.context.extensions());
        // SAFETY: each size is that of what the pointer points to.
        unsafe {
            match argument {
                Argument::Value(bytes) => {
                    call!(clSetKernelArg(raw, index, bytes.len(), bytes.as_ptr().cast()))
                }
                Argument::Local(size) => call!(clSetKernelArg(raw, index, size, null())),
                Argument::Memory(Memory::Address(address)) if self.context.has_usm() => {
                    call!(usm.clSetKernelArgMemPointerINTEL(raw, index, address as Raw))
                }
                Argument::Memory(Memory::Address(address)) => {
                    ensure!(
                        address == 0,
                        ERROR_UNSUPPORTED_FEATURE,
                        "a device without USM takes no pointer but null"
                    );
                    call!(clSetKernelArg(raw, index, size_of::<Raw>(), (&raw const address).cast()))
                }
                Argument::Memory(Memory::Native { buffer, .. }) => {
                    call!(clSetKernelArg(raw, index, size_of::<Raw>(), (&raw const buffer).cast()))
                }
            }
        }
    }
}

impl backend::Kernel for Kernel {
    fn argument_count(&self) -> Option<usize> {
        Some(self.count)
    }

    fn limits(&self, device: usize) -> Result<KernelLimits> {
        self.limits_on(device).copied()
    }

    fn attributes(&self) -> Result<String> {
        // SAFETY: the kernel is live.
        unsafe { query!(clGetKernelInfo(self.handle.raw(), cl::CL_KERNEL_ATTRIBUTES)) }
    }

    fn native_handle(&self) -> Result<usize> {
        self.held.lock().exposed = true;
        Ok(self.handle.raw() as usize)
    }
}
