//! Immediate command lists. In one that is not in-order, only barriers and events order commands.

use std::sync::Arc;
use std::time::Duration;

use level_zero_sys::*;
use parking_lot::{Mutex, MutexGuard};
use ur_simulator::memory::Span;
use ur_simulator::{Handles, Task, require, violation};

use crate::device::{COPY_GROUP, Device, LONGEST_PATTERN};
use crate::event::{EVENTS, readiness};
use crate::kernel::{self, KERNELS};
use crate::memory::{CONTEXTS, Context};
use crate::{Address, SETTINGS, check, is_modern, slice};

static LISTS: Handles<List> = Handles::new("command list");

pub struct List {
    pub context: Arc<Context>,
    pub device: Device,
    ordinal: u32,
    in_order: bool,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// What every later command follows.
    barrier: Option<Task>,
    /// The commands that no barrier has waited for.
    open: Vec<Task>,
}

/// The last three parameters of an append.
struct Events(ze_event_handle_t, u32, *const ze_event_handle_t);

impl List {
    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.try_lock().unwrap_or_else(|| violation!("two threads use one list"))
    }

    fn span(&self, address: Address, size: usize) -> Span {
        self.context.span(self.device, address as usize, size)
    }

    /// # Safety
    /// The wait list is as long as its count.
    unsafe fn append(
        &self,
        Events(signal, count, waits): Events,
        is_barrier: bool,
        work: impl FnOnce() + Send + 'static,
    ) -> ze_result_t {
        let mut progress = self.progress();
        let mut after = Vec::from_iter(progress.barrier.clone());
        if self.in_order || is_barrier && count == 0 {
            after.append(&mut progress.open);
        }
        // SAFETY: the caller vouches for the list.
        let waits = unsafe { slice(waits, count as usize) };
        let mut events: Vec<_> = waits.iter().map(|&event| EVENTS.get(event)).collect();
        for event in &events {
            let Some((task, device)) = event.signaller.lock().clone() else {
                violation!("a command waits for an event that nothing signals")
            };
            let is_reached = !event.pool.counter_based || self.device.reaches(device);
            require!(is_reached, "a command waits for the counter of a device that is no peer");
            after.push(task);
        }
        let signal = (!signal.is_null()).then(|| EVENTS.get(signal));
        events.extend(signal.clone());
        for pool in events.iter().map(|event| &event.pool) {
            require!(Arc::ptr_eq(&pool.context, &self.context), "an event is of another context");
            let is_visible = pool.devices.iter().any(|device| device.contains(self.device));
            require!(is_visible || pool.devices.is_empty(), "an event is not visible to a device");
        }
        // A command copies a counter-based event's state, and needs any other event until it ends.
        events.retain(|event| !event.pool.counter_based);
        let task = Task::submit(&after, move || {
            work();
            drop(events);
        });
        if let Some(event) = signal {
            let earlier = event.signaller.lock().replace((task.clone(), self.device));
            if event.pool.counter_based {
                require!(self.in_order, "a counter-based event is signalled by a plain list");
            } else {
                require!(earlier.is_none(), "an event is signalled again without a reset");
            }
        }
        if is_barrier {
            progress.barrier = Some(task.clone());
        }
        progress.open.push(task);
        ZE_RESULT_SUCCESS
    }
}

pub extern "C" fn zeCommandListCreateImmediate(
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    description: &ze_command_queue_desc_t,
    out: &mut ze_command_list_handle_t,
) -> ze_result_t {
    enter!(zeCommandListCreateImmediate);
    check(description);
    let &ze_command_queue_desc_t { ordinal, index, flags, .. } = description;
    let in_order = flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0;
    ensure!(is_modern() || !in_order, ZE_RESULT_ERROR_INVALID_ENUMERATION);
    ensure!(
        (ordinal as usize) < LONGEST_PATTERN.len() && index == 0,
        ZE_RESULT_ERROR_INVALID_ARGUMENT
    );
    let (context, device) = (CONTEXTS.get(context), Device::get(device));
    *out = LISTS.add(List { context, device, ordinal, in_order, progress: Mutex::default() });
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeCommandListDestroy(list: ze_command_list_handle_t) -> ze_result_t {
    let open = LISTS.destroy(list).progress.into_inner().open;
    require!(open.iter().all(Task::is_complete), "a list was destroyed before its work was done");
    enter!(zeCommandListDestroy);
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeCommandListHostSynchronize(
    list: ze_command_list_handle_t,
    timeout: u64,
) -> ze_result_t {
    enter!(zeCommandListHostSynchronize);
    let list = LISTS.get(list);
    readiness(list.progress().open.iter().all(|task| task.wait_for(Duration::from_nanos(timeout))))
}

pub unsafe extern "C" fn zeCommandListAppendBarrier(
    list: ze_command_list_handle_t,
    signal: ze_event_handle_t,
    count: u32,
    waits: *const ze_event_handle_t,
) -> ze_result_t {
    enter!(zeCommandListAppendBarrier);
    // SAFETY: the caller gives `count` events.
    unsafe { LISTS.get(list).append(Events(signal, count, waits), true, || ()) }
}

pub unsafe extern "C" fn zeCommandListAppendMemoryCopy(
    list: ze_command_list_handle_t,
    to: Address,
    from: Address,
    size: usize,
    signal: ze_event_handle_t,
    count: u32,
    waits: *const ze_event_handle_t,
) -> ze_result_t {
    enter!(zeCommandListAppendMemoryCopy);
    let list = LISTS.get(list);
    if list.ordinal == COPY_GROUP {
        enter!(copy_engine);
    }
    let (to, from) = (list.span(to, size), list.span(from, size));
    // SAFETY: the caller gives `count` events, and keeps the memory valid.
    unsafe { list.append(Events(signal, count, waits), false, move || to.copy(0, &from, 0, size)) }
}

pub unsafe extern "C" fn zeCommandListAppendMemoryFill(
    list: ze_command_list_handle_t,
    to: Address,
    pattern: *const u8,
    length: usize,
    size: usize,
    signal: ze_event_handle_t,
    count: u32,
    waits: *const ze_event_handle_t,
) -> ze_result_t {
    enter!(zeCommandListAppendMemoryFill);
    let list = LISTS.get(list);
    let fits = length.is_power_of_two() && length <= LONGEST_PATTERN[list.ordinal as usize];
    ensure!(fits && size.is_multiple_of(length), ZE_RESULT_ERROR_INVALID_SIZE);
    ensure!((to as usize).is_multiple_of(length), ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT);
    let to = list.span(to, size);
    ensure!(to.block.is_some(), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    // SAFETY: the caller gives the pattern and `count` events.
    unsafe {
        let pattern = slice(pattern, length).to_vec();
        list.append(Events(signal, count, waits), false, move || to.fill(&pattern))
    }
}

pub unsafe extern "C" fn zeCommandListAppendMemoryCopyRegion(
    list: ze_command_list_handle_t,
    to: Address,
    to_region: &ze_copy_region_t,
    to_row: u32,
    to_slice: u32,
    from: Address,
    from_region: &ze_copy_region_t,
    from_row: u32,
    from_slice: u32,
    signal: ze_event_handle_t,
    count: u32,
    waits: *const ze_event_handle_t,
) -> ze_result_t {
    enter!(zeCommandListAppendMemoryCopyRegion);
    let list = LISTS.get(list);
    let extent = |region: &ze_copy_region_t| {
        [region.width, region.height, region.depth.max(1)].map(|size| size as usize)
    };
    let [width, height, depth] = extent(to_region);
    ensure!(
        extent(to_region) == extent(from_region) && width * height != 0,
        ZE_RESULT_ERROR_INVALID_SIZE
    );
    let side = |address, region: ze_copy_region_t, row: u32, slice: u32| {
        let offset = move |y: usize, z: usize| {
            (region.originZ as usize + z) * slice as usize
                + (region.originY as usize + y) * row as usize
                + region.originX as usize
        };
        (list.span(address, offset(height - 1, depth - 1) + width), offset)
    };
    let (to, to_offset) = side(to, *to_region, to_row, to_slice);
    let (from, from_offset) = side(from, *from_region, from_row, from_slice);
    let rows = (0..depth).flat_map(move |z| (0..height).map(move |y| (y, z)));
    // SAFETY: the caller gives `count` events, and keeps the memory valid.
    unsafe {
        list.append(Events(signal, count, waits), false, move || {
            rows.for_each(|(y, z)| to.copy(to_offset(y, z), &from, from_offset(y, z), width));
        })
    }
}

pub extern "C" fn zeCommandListAppendMemoryPrefetch(
    list: ze_command_list_handle_t,
    address: Address,
    size: usize,
) -> ze_result_t {
    enter!(zeCommandListAppendMemoryPrefetch);
    // A hint about memory out of reach is ignored, as Intel's driver does.
    let list = LISTS.get(list);
    let _locked = list.progress();
    ensure!(Span::new(address as usize, size).block.is_some(), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeCommandListAppendMemAdvise(
    list: ze_command_list_handle_t,
    device: ze_device_handle_t,
    address: Address,
    size: usize,
    advice: ze_memory_advice_t,
) -> ze_result_t {
    enter!(zeCommandListAppendMemAdvise);
    let last = match SETTINGS.version {
        ZE_API_VERSION_1_7.. => ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION,
        _ => ZE_MEMORY_ADVICE_BIAS_UNCACHED,
    };
    ensure!(advice <= last, ZE_RESULT_ERROR_INVALID_ENUMERATION);
    let (list, _) = (LISTS.get(list), Device::get(device));
    let _locked = list.progress();
    ensure!(Span::new(address as usize, size).block.is_some(), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    ZE_RESULT_SUCCESS
}

unsafe fn launch(
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    groups: [u32; 3],
    events: Events,
) -> ze_result_t {
    let list = LISTS.get(list);
    require!(list.ordinal != COPY_GROUP, "a kernel was launched on a copy engine");
    // SAFETY: the caller gives the events.
    unsafe { list.append(events, false, KERNELS.get(kernel).prepare(&list, groups)) }
}

pub unsafe extern "C" fn zeCommandListAppendLaunchKernel(
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    groups: &[u32; 3],
    signal: ze_event_handle_t,
    count: u32,
    waits: *const ze_event_handle_t,
) -> ze_result_t {
    enter!(zeCommandListAppendLaunchKernel);
    // SAFETY: the caller gives `count` events.
    unsafe { launch(list, kernel, *groups, Events(signal, count, waits)) }
}

pub unsafe extern "C" fn zeCommandListAppendLaunchCooperativeKernel(
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    groups: &[u32; 3],
    signal: ze_event_handle_t,
    count: u32,
    waits: *const ze_event_handle_t,
) -> ze_result_t {
    enter!(zeCommandListAppendLaunchCooperativeKernel);
    let total: u32 = groups.iter().product();
    require!(total <= kernel::COOPERATIVE_GROUPS, "{total} work-groups cannot run at once");
    // SAFETY: the caller gives `count` events.
    unsafe { launch(list, kernel, *groups, Events(signal, count, waits)) }
}
