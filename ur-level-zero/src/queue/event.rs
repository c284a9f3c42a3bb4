//! The driver's events, and their recycling.

use std::ptr::null;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

use level_zero_sys::*;
use ur_core::{Result, Times};

use crate::api::{Owned, call, is_ready, query};
use crate::context::Context;
use crate::device::Gpu;

/// Events in one pool of the driver.
const POOL_SIZE: u32 = 256;

/// An event of the driver, in one use. It is used again once only its [`Signals`] holds it, so
/// letting go of one takes neither a lock nor a call.
pub struct Signal {
    handle: Owned<_ze_event_handle_t>,
    pool: Arc<Pool>,
    /// The device writes to the event itself, so it must be held while commands name it.
    pub has_state: bool,
    complete: AtomicBool,
    pub timing: Option<Timing>,
}

/// What a timed command's times are worked out from.
pub struct Timing {
    /// The device's clock before the command was appended.
    pub submitted: u64,
    /// The event of its first step, if it has several.
    first_step: Option<Arc<Signal>>,
    times: OnceLock<Times>,
}

struct Pool {
    handle: Owned<_ze_event_pool_handle_t>,
    context: Context,
}

/// A list's supply of events, either all timed or all plain.
#[derive(Default)]
pub struct Signals {
    free: Vec<Arc<Signal>>,
    used: Vec<Arc<Signal>>,
    /// How many to make before the next sweep, so that sweeps take constant time for each event.
    allowance: usize,
    /// The newest pool, and its first unused index.
    pool: Option<(Arc<Pool>, u32)>,
}

impl Timing {
    pub fn new(submitted: u64, first_step: Option<Arc<Signal>>) -> Self {
        Self { submitted, first_step, times: OnceLock::new() }
    }
}

impl Signal {
    #[inline]
    pub fn raw(&self) -> ze_event_handle_t {
        self.handle.raw()
    }

    #[inline]
    pub fn is_known_complete(&self) -> bool {
        self.complete.load(Acquire)
    }

    pub fn is_complete(&self) -> Result<bool> {
        // SAFETY: the event is live.
        self.ask("zeEventQueryStatus", |api| unsafe { (api.zeEventQueryStatus)(self.raw()) })
    }

    /// Tells whether the command is complete after at most that many nanoseconds.
    pub fn wait_for(&self, timeout: u64) -> Result<bool> {
        // SAFETY: the event is live.
        self.ask("zeEventHostSynchronize", |api| unsafe {
            (api.zeEventHostSynchronize)(self.raw(), timeout)
        })
    }

    pub fn wait(&self) -> Result<()> {
        while !self.wait_for(u64::MAX)? {}
        Ok(())
    }

    fn ask(&self, function: &str, call: impl FnOnce(&Api) -> ze_result_t) -> Result<bool> {
        if !self.is_known_complete() && is_ready(call(self.pool.context.api), function)? {
            self.complete.store(true, Release);
        }
        Ok(self.is_known_complete())
    }

    fn stamps(&self) -> Result<ze_kernel_timestamp_data_t> {
        let blank = ze_kernel_timestamp_data_t { kernelStart: 0, kernelEnd: 0 };
        let blank = ze_kernel_timestamp_result_t { global: blank, context: blank };
        let api = self.pool.context.api;
        // SAFETY: the event is live, and from a pool with timestamps.
        let ask = |out| unsafe { call!(api => zeEventQueryKernelTimestamp(self.raw(), out)) };
        Ok(query(blank, ask)?.global)
    }

    /// The command is complete, and `timing` is its own.
    pub fn times(&self, timing: &Timing, gpu: &Gpu) -> Result<Times> {
        if let Some(times) = timing.times.get() {
            return Ok(*times);
        }
        let last = self.stamps()?;
        let first = timing.first_step.as_ref().map_or(Ok(last), |first| first.stamps())?;
        let (_, now) = gpu.read_clock()?;
        let [start, end] =
            gpu.clock.place([first.kernelStart, last.kernelEnd], timing.submitted, now);
        let [submit, start, end] =
            [timing.submitted, start, end].map(|at| gpu.clock.nanoseconds(at));
        Ok(*timing.times.get_or_init(|| Times { queued: submit, submit, start, end }))
    }
}

impl Pool {
    fn new(context: &Context, timed: bool) -> Result<Arc<Self>> {
        let counter = ze_event_pool_counter_based_exp_desc_t {
            flags: ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE,
            ..Structure::new()
        };
        let next = if context.counter_based { (&raw const counter).cast() } else { null() };
        let stamps = if timed { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 };
        let description = ze_event_pool_desc_t {
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE | stamps,
            count: POOL_SIZE,
            ..Structure::extended_by(next)
        };
        let mut devices: Vec<_> = context.members.iter().map(|member| member.gpu.raw()).collect();
        devices.sort_unstable();
        devices.dedup();
        let (api, count, devices) = (context.api, devices.len() as u32, devices.as_mut_ptr());
        // SAFETY: the context and the devices are live, and events keep the pool alive.
        let handle = unsafe {
            Owned::new(
                api.zeEventPoolDestroy,
                |out| call!(api => zeEventPoolCreate(context.raw(), &description, count, devices, out)),
            )
        }?;
        Ok(Arc::new(Self { handle, context: context.clone() }))
    }
}

impl Signals {
    /// Whether to [`Signals::sweep`] before taking an event.
    #[inline]
    pub fn is_exhausted(&self) -> bool {
        self.free.is_empty() && self.allowance == 0
    }

    /// Collects the events that nothing else holds.
    pub fn sweep(&mut self) {
        let is_unused = |signal: &mut Arc<Signal>| {
            Arc::get_mut(signal).map(|signal| signal.timing = None).is_some()
        };
        self.free.extend(self.used.extract_if(.., is_unused));
        self.allowance = (self.used.len() / 2).saturating_sub(self.free.len());
    }

    /// An event that is ready to be signalled.
    #[inline]
    pub fn take(&mut self, context: &Context, timing: Option<Timing>) -> Result<Arc<Signal>> {
        let mut signal = match self.free.pop() {
            Some(signal) if context.counter_based => signal,
            Some(signal) => {
                // SAFETY: the event is live, and no command names it any more.
                unsafe { call!(context.api => zeEventHostReset(signal.raw())) }?;
                signal
            }
            None => self.create(context, timing.is_some())?,
        };
        if let Some(signal) = Arc::get_mut(&mut signal) {
            (signal.complete, signal.timing) = (false.into(), timing);
        }
        self.used.push(Arc::clone(&signal));
        Ok(signal)
    }

    #[cold]
    fn create(&mut self, context: &Context, timed: bool) -> Result<Arc<Signal>> {
        let (pool, index) = match &mut self.pool {
            Some(newest) if newest.1 < POOL_SIZE => newest,
            full => full.insert((Pool::new(context, timed)?, 0)),
        };
        let description = ze_event_desc_t {
            index: *index,
            signal: ZE_EVENT_SCOPE_FLAG_HOST,
            wait: ZE_EVENT_SCOPE_FLAG_DEVICE,
            ..Structure::new()
        };
        // SAFETY: the pool is live and ours alone, and lists hold the event while they need it.
        let handle = unsafe {
            Owned::new(
                context.api.zeEventDestroy,
                |out| call!(context.api => zeEventCreate(pool.handle.raw(), &description, out)),
            )
        }?;
        *index += 1;
        self.allowance = self.allowance.saturating_sub(1);
        let (pool, has_state) = (Arc::clone(pool), timed || !context.counter_based);
        Ok(Arc::new(Signal { handle, pool, has_state, complete: false.into(), timing: None }))
    }
}
