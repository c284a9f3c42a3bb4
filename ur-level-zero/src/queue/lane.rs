//! One immediate command list, kept in order, and all that its unfinished commands need.

use std::collections::{HashMap, VecDeque};
use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys::*;
use ur_core::Result;

use super::event::{Signal, Signals, Timing};
use crate::api::{Handle, Owned, call, is_ready};
use crate::context::Context;
use crate::kernel::Instance;

/// With more kernels held, a new one makes the lane find out which have finished.
const MANY_KERNELS: usize = 32;
/// Nanoseconds for a barrier to pass through a list that is idle.
const PROBE_TIMEOUT: u64 = 1_000_000;

/// The arguments that every append takes.
#[derive(Clone, Copy)]
pub struct Step {
    pub list: ze_command_list_handle_t,
    pub signal: ze_event_handle_t,
    pub wait_count: u32,
    pub waits: *mut ze_event_handle_t,
}

/// The event that a step is to signal.
pub enum Wanted {
    Nothing,
    Plain,
    Timed(Timing),
}

enum Held {
    /// The event that the step signals, which also shows that all steps before it are complete.
    Checkpoint(Arc<Signal>),
    Awaited(#[expect(dead_code)] Arc<Signal>),
    Bytes(#[expect(dead_code)] Vec<u8>),
}

pub struct Lane {
    /// Made at the first use.
    list: Option<Owned<_ze_command_list_handle_t>>,
    context: Context,
    device: usize,
    ordinal: usize,
    priority: ze_command_queue_priority_t,
    /// The caller has the list's handle, so it may hold work that we did not see.
    pub exposed: bool,
    /// What the next step waits for.
    pub waits: Vec<Arc<Signal>>,
    raw_waits: Vec<Handle<_ze_event_handle_t>>,
    /// The number of the last step that was appended, and of the last known to be complete.
    appended: u64,
    completed: u64,
    /// The event of the last step, if it has one.
    tail: Option<Arc<Signal>>,
    /// The last step is a barrier, which no later one can overtake.
    fenced: bool,
    /// Something is held that only a checkpoint can set free.
    needs_checkpoint: bool,
    /// Each with the number of the step that needs it, in that order.
    held: VecDeque<(u64, Held)>,
    /// By address, each with its last step, so that repeated launches add nothing.
    kernels: HashMap<usize, (u64, Arc<Instance>)>,
    /// Plain events, and timed ones.
    signals: [Signals; 2],
}

impl Lane {
    pub fn new(
        context: &Context,
        device: usize,
        ordinal: usize,
        priority: ze_command_queue_priority_t,
    ) -> Self {
        Self {
            list: None,
            context: context.clone(),
            device,
            ordinal,
            priority,
            exposed: false,
            waits: Vec::new(),
            raw_waits: Vec::new(),
            appended: 0,
            completed: 0,
            tail: None,
            fenced: true,
            needs_checkpoint: false,
            held: VecDeque::new(),
            kernels: HashMap::new(),
            signals: Default::default(),
        }
    }

    #[inline]
    pub fn list(&mut self) -> Result<ze_command_list_handle_t> {
        if let Some(list) = &self.list {
            return Ok(list.raw());
        }
        let Self { context, .. } = self;
        let description = ze_command_queue_desc_t {
            ordinal: self.ordinal as u32,
            flags: if context.counter_based { ZE_COMMAND_QUEUE_FLAG_IN_ORDER } else { 0 },
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            priority: self.priority,
            ..Structure::new()
        };
        let (api, device) = (context.api, context.members[self.device].gpu.raw());
        // SAFETY: the context and the device are live, and a queue is idle when it is dropped.
        let list = unsafe {
            Owned::new(
                api.zeCommandListDestroy,
                |out| call!(api => zeCommandListCreateImmediate(context.raw(), device, &description, out)),
            )
        }?;
        Ok(self.list.insert(list).raw())
    }

    /// The longest pattern that the list fills with.
    pub fn longest_pattern(&self) -> usize {
        self.context.members[self.device].gpu.queue_groups[self.ordinal].maxMemoryFillPatternSize
    }

    /// Keeps a kernel until the next step is complete.
    #[inline]
    pub fn hold_kernel(&mut self, kernel: &Arc<Instance>) {
        let (step, count) = (self.appended + 1, self.kernels.len());
        let entry = self.kernels.entry(Arc::as_ptr(kernel) as usize);
        entry.or_insert_with(|| (step, Arc::clone(kernel))).0 = step;
        self.needs_checkpoint |= self.kernels.len() > count.max(MANY_KERNELS);
    }

    /// Keeps bytes until the next step is complete.
    pub fn hold_bytes(&mut self, bytes: Vec<u8>) {
        self.held.push_back((self.appended + 1, Held::Bytes(bytes)));
        self.needs_checkpoint = true;
    }

    /// Appends what `record` does, after all earlier steps and after [`Lane::waits`].
    #[inline]
    pub fn append(
        &mut self,
        wanted: Wanted,
        record: impl FnOnce(Step) -> Result<()>,
    ) -> Result<()> {
        self.append_step(wanted, false, record)?;
        if self.exposed && !self.context.counter_based {
            // What the caller appends itself must not overtake the step.
            self.fence()?;
        }
        Ok(())
    }

    pub fn append_marker(&mut self, wanted: Wanted) -> Result<()> {
        let api = self.context.api;
        // SAFETY: the list and the events are live.
        self.append_step(wanted, true, |Step { list, signal, wait_count, waits }| unsafe {
            call!(api => zeCommandListAppendBarrier(list, signal, wait_count, waits))
        })
    }

    #[inline]
    fn append_step(
        &mut self,
        wanted: Wanted,
        is_barrier: bool,
        record: impl FnOnce(Step) -> Result<()>,
    ) -> Result<()> {
        let list = self.list()?;
        self.waits.retain(|signal| !signal.is_known_complete());
        self.needs_checkpoint |= self.waits.iter().any(|signal| signal.has_state);
        let signal = match wanted {
            Wanted::Nothing if !self.needs_checkpoint => None,
            Wanted::Nothing | Wanted::Plain => Some(self.take_signal(None)?),
            Wanted::Timed(timing) => Some(self.take_signal(Some(timing))?),
        };
        // A barrier waits for all earlier commands, but only if it has no wait list.
        if !(self.context.counter_based || is_barrier && self.waits.is_empty()) {
            self.keep_order()?;
        }
        self.raw_waits.clear();
        self.raw_waits.extend(self.waits.iter().map(|signal| Handle(signal.raw())));
        record(Step {
            list,
            signal: signal.as_ref().map_or(null_mut(), |signal| signal.raw()),
            wait_count: self.waits.len() as u32,
            waits: if self.waits.is_empty() {
                null_mut()
            } else {
                self.raw_waits.as_mut_ptr().cast()
            },
        })?;
        self.appended += 1;
        for awaited in self.waits.drain(..).filter(|signal| signal.has_state) {
            self.held.push_back((self.appended, Held::Awaited(awaited)));
        }
        if let Some(signal) =
            signal.as_ref().filter(|signal| signal.has_state || self.needs_checkpoint)
        {
            self.held.push_back((self.appended, Held::Checkpoint(Arc::clone(signal))));
        }
        (self.tail, self.fenced, self.needs_checkpoint) = (signal, is_barrier, false);
        Ok(())
    }

    /// Makes the next step of a plain list follow the last one, at no call if that has an event.
    fn keep_order(&mut self) -> Result<()> {
        match &self.tail {
            _ if self.exposed => return self.fence(),
            _ if self.fenced || self.is_known_idle() => {}
            Some(tail) => self.waits.push(Arc::clone(tail)),
            None => return self.fence(),
        }
        Ok(())
    }

    fn fence(&mut self) -> Result<()> {
        let (api, list) = (self.context.api, self.list()?);
        // SAFETY: the list is live.
        unsafe { call!(api => zeCommandListAppendBarrier(list, null_mut(), 0, null_mut())) }
    }

    #[inline]
    fn take_signal(&mut self, timing: Option<Timing>) -> Result<Arc<Signal>> {
        let kind = usize::from(timing.is_some());
        if self.signals[kind].is_exhausted() {
            self.poll_checkpoints()?;
            self.signals[kind].sweep();
        }
        self.signals[kind].take(&self.context, timing)
    }

    /// Asks the newest checkpoint, which usually settles it, and else the oldest ones in turn.
    fn poll_checkpoints(&mut self) -> Result<()> {
        let mut checkpoints = self.held.iter().filter_map(|(step, held)| match held {
            Held::Checkpoint(signal) => Some((*step, signal)),
            _ => None,
        });
        let Some((mut reached, newest)) = checkpoints.next_back() else { return Ok(()) };
        if !newest.is_complete()? {
            reached = self.completed;
            for (step, signal) in checkpoints {
                if !signal.is_complete()? {
                    break;
                }
                reached = step;
            }
        }
        self.reach(reached);
        Ok(())
    }

    /// Lets go of all that the steps up to `step`, which are complete, needed.
    fn reach(&mut self, step: u64) {
        if step > self.completed {
            self.completed = step;
            while self.held.pop_front_if(|(needed_by, _)| *needed_by <= step).is_some() {}
            self.kernels.retain(|_, (needed_by, _)| *needed_by > step);
        }
    }

    /// The event of the last step, if it has one.
    #[inline]
    pub fn tail(&self) -> Option<&Arc<Signal>> {
        self.tail.as_ref()
    }

    /// Whether steps were appended since the lane was last found idle.
    pub fn is_busy(&self) -> bool {
        self.exposed || self.completed < self.appended
    }

    pub fn is_known_idle(&self) -> bool {
        !self.is_busy() || !self.exposed && self.tail().is_some_and(|tail| tail.is_known_complete())
    }

    /// The last step's number and an event that follows all work so far, which may take a marker.
    pub fn end(&mut self) -> Result<(u64, Arc<Signal>)> {
        if self.exposed || !self.waits.is_empty() {
            self.tail = None;
        }
        loop {
            match &self.tail {
                Some(tail) => return Ok((self.appended, Arc::clone(tail))),
                None => self.append_marker(Wanted::Plain)?,
            }
        }
    }

    /// Notes that the event from [`Lane::end`] is complete.
    pub fn settle(&mut self, step: u64) -> Result<()> {
        let mut outcome = Ok(None);
        if step == self.appended {
            // Only now does the driver print what kernels printed, and unpin host memory.
            outcome = self.synchronize(if self.exposed { 0 } else { u64::MAX });
        }
        self.reach(step);
        outcome.map(drop)
    }

    /// Whether the list is idle, if the driver can tell.
    fn synchronize(&mut self, timeout: u64) -> Result<Option<bool>> {
        let function = self.context.api.zeCommandListHostSynchronize;
        let Some(function) = function.filter(|_| self.context.counter_based) else {
            return Ok(None);
        };
        // SAFETY: the list is live, and no other thread has it.
        is_ready(unsafe { function(self.list()?, timeout) }, "zeCommandListHostSynchronize")
            .map(Some)
    }

    pub fn is_idle(&mut self) -> Result<bool> {
        if !self.is_busy() {
            return Ok(true);
        }
        let idle = match self.tail().map(|tail| tail.is_complete()).transpose()? {
            Some(false) => false,
            Some(true) if !self.exposed => self.synchronize(u64::MAX).map(|_| true)?,
            _ => match self.synchronize(0)? {
                Some(idle) => idle,
                None => self.end()?.1.wait_for(PROBE_TIMEOUT)?,
            },
        };
        if idle {
            self.reach(self.appended);
        }
        Ok(idle)
    }
}
