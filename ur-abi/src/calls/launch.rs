//! The three forms of a launch that the oneAPI releases have.

use ur_core::{Event, Kernel, LaunchOptions, NdRange, Queue, Result, error};
use ur_sys::{
    ExpKernelArgProperties, KernelLaunchClusterProperty, KernelLaunchExtProperties,
    KernelLaunchFlags, KernelLaunchProperty, KernelLaunchPropertyId as Id,
    KernelLaunchWorkgroupProperty,
};

use super::arguments::with_arguments;
use super::{Runtime, enqueue};
use crate::LaunchCalls;
use crate::marshal::{Out, find_in_chain};

#[inline]
pub(super) fn nd_range(
    offset: Option<&[usize]>,
    global: &[usize],
    local: Option<&[usize]>,
) -> NdRange {
    let range = NdRange::new(global).with_offset(offset.unwrap_or_default());
    local.map_or(range, |local| range.with_local(local))
}

/// # Safety
/// The properties start a valid chain.
#[inline]
unsafe fn options(properties: Option<&KernelLaunchExtProperties>) -> LaunchOptions {
    let Some(KernelLaunchExtProperties { flags, next, .. }) = properties else {
        return LaunchOptions::default();
    };
    // SAFETY: the caller vouches for the chain.
    let (cluster, memory) = unsafe {
        (
            find_in_chain::<KernelLaunchClusterProperty>(*next),
            find_in_chain::<KernelLaunchWorkgroupProperty>(*next),
        )
    };
    LaunchOptions {
        cooperative: flags.contains(KernelLaunchFlags::COOPERATIVE),
        cluster: cluster.map(|cluster| cluster.cluster_dim),
        work_group_memory: memory.map_or(0, |memory| memory.workgroup_mem_size),
    }
}

#[inline]
fn options_2025_3(properties: &[KernelLaunchProperty]) -> Result<LaunchOptions> {
    let mut options = LaunchOptions::default();
    for KernelLaunchProperty { id, value } in properties {
        // SAFETY: the id says which member of the union is set.
        unsafe {
            match *id {
                Id::COOPERATIVE => options.cooperative = value.cooperative != 0,
                Id::CLUSTER_DIMENSION => options.cluster = Some(value.cluster_dim),
                Id::WORK_GROUP_MEMORY => options.work_group_memory = value.workgroup_mem_size,
                // The second allows an overlap and does not demand one.
                Id::IGNORE | Id::OPPORTUNISTIC_QUEUE_SERIALIZE => {}
                other => {
                    return Err(error!(
                        ERROR_INVALID_ENUMERATION,
                        "{other:?} is no launch property"
                    ));
                }
            }
        }
    }
    Ok(options)
}

/// # Safety
/// The caller of the C function vouches for the kernel and its arguments.
#[inline]
unsafe fn launch(
    queue: &Queue,
    kernel: &Kernel,
    range: &NdRange,
    given: &[ExpKernelArgProperties],
    options: &LaunchOptions,
    after: &[Event],
    event: Option<Out<'_, Event>>,
) -> Result<()> {
    // SAFETY: the caller gives the same guarantee.
    enqueue(queue, after, event, |command| unsafe {
        with_arguments(kernel, given, |args| command.launch(kernel, range, args, options))
    })
}

impl LaunchCalls for Runtime {
    #[inline]
    unsafe fn enqueue_kernel_launch_with_args_exp(
        queue: &Queue,
        kernel: &Kernel,
        offset: Option<&[usize]>,
        global: &[usize],
        local: Option<&[usize]>,
        args: &[ExpKernelArgProperties],
        properties: Option<&KernelLaunchExtProperties>,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the launch.
        unsafe {
            launch(
                queue,
                kernel,
                &nd_range(offset, global, local),
                args,
                &options(properties),
                after,
                event,
            )
        }
    }

    unsafe fn enqueue_kernel_launch(
        queue: &Queue,
        kernel: &Kernel,
        offset: Option<&[usize]>,
        global: &[usize],
        local: Option<&[usize]>,
        properties: Option<&KernelLaunchExtProperties>,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the launch.
        unsafe {
            launch(
                queue,
                kernel,
                &nd_range(offset, global, local),
                &[],
                &options(properties),
                after,
                event,
            )
        }
    }

    fn enqueue_kernel_launch_2025_3(
        queue: &Queue,
        kernel: &Kernel,
        offset: Option<&[usize]>,
        global: &[usize],
        local: Option<&[usize]>,
        properties: &[KernelLaunchProperty],
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        let options = options_2025_3(properties)?;
        // SAFETY: the caller vouches for the launch.
        unsafe {
            launch(queue, kernel, &nd_range(offset, global, local), &[], &options, after, event)
        }
    }
}
