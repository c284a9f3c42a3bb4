//! Events and their pools.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use level_zero_sys::*;
use parking_lot::Mutex;
use ur_simulator::{Handles, Task, require, violation};

use crate::device::{Device, EVENT_CLOCK_BITS, ticks};
use crate::memory::{CONTEXTS, Context};
use crate::{check, extension, is_modern, slice};

static POOLS: Handles<Pool> = Handles::new("event pool");
pub static EVENTS: Handles<Event> = Handles::new("event");

pub struct Pool {
    pub context: Arc<Context>,
    pub devices: Vec<Device>,
    pub counter_based: bool,
    flags: ze_event_pool_flags_t,
    size: u32,
    taken: Mutex<BTreeSet<u32>>,
}

pub struct Event {
    pub pool: Arc<Pool>,
    index: u32,
    reaches_host: bool,
    /// The command that signals it, and that command's device.
    pub signaller: Mutex<Option<(Task, Device)>>,
}

impl Event {
    fn task(&self) -> Option<Task> {
        self.signaller.lock().as_ref().map(|(task, _)| task.clone())
    }
}

pub fn readiness(is_ready: bool) -> ze_result_t {
    if is_ready { ZE_RESULT_SUCCESS } else { ZE_RESULT_NOT_READY }
}

pub unsafe extern "C" fn zeEventPoolCreate(
    context: ze_context_handle_t,
    description: &ze_event_pool_desc_t,
    count: u32,
    devices: *const ze_device_handle_t,
    out: &mut ze_event_pool_handle_t,
) -> ze_result_t {
    enter!(zeEventPoolCreate);
    let counter_based = extension::<ze_event_pool_counter_based_exp_desc_t>(description).is_some();
    require!(is_modern() || !counter_based, "an old driver was asked for counter-based events");
    ensure!(description.count != 0, ZE_RESULT_ERROR_INVALID_SIZE);
    // SAFETY: the caller gives `count` devices.
    let devices = unsafe { slice(devices, count as usize) };
    *out = POOLS.add(Pool {
        context: CONTEXTS.get(context),
        devices: devices.iter().map(|&device| Device::get(device)).collect(),
        counter_based,
        flags: description.flags,
        size: description.count,
        taken: Mutex::default(),
    });
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeEventPoolDestroy(pool: ze_event_pool_handle_t) -> ze_result_t {
    POOLS.destroy(pool);
    enter!(zeEventPoolDestroy);
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeEventCreate(
    pool: ze_event_pool_handle_t,
    description: &ze_event_desc_t,
    out: &mut ze_event_handle_t,
) -> ze_result_t {
    enter!(zeEventCreate);
    check(description);
    let (pool, index) = (POOLS.get(pool), description.index);
    require!(index < pool.size && pool.taken.lock().insert(index), "event {index} is not free");
    let reaches_host = pool.flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE != 0
        && description.signal & ZE_EVENT_SCOPE_FLAG_HOST != 0;
    *out = EVENTS.add(Event { pool, index, reaches_host, signaller: Mutex::new(None) });
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeEventDestroy(event: ze_event_handle_t) -> ze_result_t {
    let event = EVENTS.destroy(event);
    event.pool.taken.lock().remove(&event.index);
    enter!(zeEventDestroy);
    ZE_RESULT_SUCCESS
}

fn wait(event: ze_event_handle_t, timeout: u64) -> ze_result_t {
    let event = EVENTS.get(event);
    require!(event.reaches_host, "the host waits for an event that is not visible to it");
    match event.task() {
        Some(task) => readiness(task.wait_for(Duration::from_nanos(timeout))),
        None if event.pool.counter_based => ZE_RESULT_SUCCESS,
        None if timeout == u64::MAX => {
            violation!("the host waits for an event that nothing signals")
        }
        None => ZE_RESULT_NOT_READY,
    }
}

pub extern "C" fn zeEventHostSynchronize(event: ze_event_handle_t, timeout: u64) -> ze_result_t {
    let result = wait(event, timeout);
    enter!(zeEventHostSynchronize);
    result
}

pub extern "C" fn zeEventQueryStatus(event: ze_event_handle_t) -> ze_result_t {
    enter!(zeEventQueryStatus);
    wait(event, 0)
}

pub extern "C" fn zeEventHostReset(event: ze_event_handle_t) -> ze_result_t {
    enter!(zeEventHostReset);
    let event = EVENTS.get(event);
    require!(!event.pool.counter_based, "a counter-based event was reset");
    require!(Arc::strong_count(&event) == 2, "an event was reset while a command names it");
    *event.signaller.lock() = None;
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeEventQueryKernelTimestamp(
    event: ze_event_handle_t,
    out: &mut ze_kernel_timestamp_result_t,
) -> ze_result_t {
    enter!(zeEventQueryKernelTimestamp);
    let event = EVENTS.get(event);
    require!(event.pool.flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP != 0, "the event is not timed");
    let Some(times) = event.task().and_then(|task| task.times()) else {
        return ZE_RESULT_NOT_READY;
    };
    let [kernelStart, kernelEnd] = times.map(|time| ticks(time, EVENT_CLOCK_BITS));
    out.global = ze_kernel_timestamp_data_t { kernelStart, kernelEnd };
    // A context's clock is unrelated to the device's.
    out.context = ze_kernel_timestamp_data_t { kernelStart: 0, kernelEnd: 1 };
    ZE_RESULT_SUCCESS
}
