//! A lane's graphs: at most one for each length and each way of recording events.
//!
//! Rewriting a node costs a fraction of a launch, even when its function changes, so a graph is
//! never chosen by what it holds.

use std::ops::Range;
use std::sync::Arc;

use ur_core::Result;

use super::batch::Batch;
use crate::device::Gpu;
use crate::driver::{self, Call, Chain, Event, Geometry, Records};
use crate::kernel::Function;

/// The most kernels in a graph. Lengths are powers of two.
pub(super) const LONGEST: usize = 64;
const LENGTHS: usize = LONGEST.ilog2() as usize + 1;
/// A graph is made once this many launches could have used it, which then repay the making.
const DEMAND: usize = 32;

pub(super) struct Graph {
    pub chain: Box<dyn Chain>,
    /// The driver may look at a node's old function when it is rewritten.
    functions: Vec<Arc<Function>>,
    events: Vec<Event>,
}

enum Slot {
    Wanted(usize),
    Ready(Graph),
    /// The driver would not make it.
    Refused,
}

pub(super) struct Chains {
    gpu: &'static Gpu,
    slots: [[Slot; LENGTHS]; 3],
    /// What a record node records when no event is wanted there.
    unused_event: Option<Event>,
    /// The last launch that was issued alone.
    last_single: Option<(driver::Function, Geometry)>,
}

impl Drop for Graph {
    fn drop(&mut self) {
        self.functions.drain(..).for_each(Function::let_go);
    }
}

impl Chains {
    pub fn new(gpu: &'static Gpu) -> Self {
        Self {
            gpu,
            slots: [const { [const { Slot::Wanted(0) }; LENGTHS] }; 3],
            unused_event: None,
            last_single: None,
        }
    }

    /// A graph that holds the launches in `run` and records `events` after all but the last, or
    /// `None` if they are to be launched one by one.
    ///
    /// # Safety
    /// The device is current, and the batch is closed.
    pub unsafe fn prepare(
        &mut self,
        batch: &Batch,
        run: Range<usize>,
        records: Records,
        events: &[Option<Event>],
    ) -> Option<&mut Graph> {
        // For one kernel, a graph is quicker only if nothing but the arguments change.
        let Call { function, geometry, .. } = batch.call(run.start);
        if run.len() == 1
            && self.last_single.replace((function, geometry)) != Some((function, geometry))
        {
            return None;
        }
        let slot = &mut self.slots[records as usize][run.len().ilog2() as usize];
        match slot {
            Slot::Refused => return None,
            Slot::Wanted(demand) if *demand < DEMAND => {
                *demand += run.len();
                return None;
            }
            _ => {}
        }
        let unused = match self.unused_event {
            Some(event) => event,
            None => *self.unused_event.insert(self.gpu.take_event(false).ok()?),
        };
        // SAFETY: the caller gives the same guarantee, and the batch keeps its functions alive.
        unsafe {
            if !matches!(slot, Slot::Ready(_)) {
                let made = self.gpu.driver.create_chain(
                    &batch.call(run.start),
                    run.len(),
                    records,
                    unused,
                );
                let functions = vec![Arc::clone(&batch.nodes[run.start].function); run.len()];
                let events = vec![unused; if records == Records::None { 0 } else { run.len() - 1 }];
                *slot = made
                    .map_or_else(refused, |chain| Slot::Ready(Graph { chain, functions, events }));
            }
            let Slot::Ready(graph) = slot else { return None };
            // A node that is left half-written is written again before the graph's next launch.
            let rewritten =
                graph.rewrite(batch, run, events.iter().map(|event| event.unwrap_or(unused)));
            rewritten
                .inspect_err(|error| log::debug!("a graph did not take a launch: {error}"))
                .ok()
                .map(|()| graph)
        }
    }
}

fn refused(error: ur_core::Error) -> Slot {
    log::debug!("launches are not gathered into a graph: {error}");
    Slot::Refused
}

impl Graph {
    unsafe fn rewrite(
        &mut self,
        batch: &Batch,
        run: Range<usize>,
        events: impl Iterator<Item = Event>,
    ) -> Result<()> {
        for (position, index) in run.enumerate() {
            // SAFETY: the caller made the device current, and both functions are alive.
            unsafe { self.chain.set_call(position, &batch.call(index)) }?;
            let function = &batch.nodes[index].function;
            if !Arc::ptr_eq(function, &self.functions[position]) {
                std::mem::replace(&mut self.functions[position], Arc::clone(function)).let_go();
            }
        }
        for (position, (held, event)) in self.events.iter_mut().zip(events).enumerate() {
            if *held != event {
                // SAFETY: as above, and the lane's events live as long as its graphs.
                unsafe { self.chain.set_event(position, event) }?;
                *held = event;
            }
        }
        Ok(())
    }
}

impl Drop for Chains {
    fn drop(&mut self) {
        let Some(event) = self.unused_event else { return };
        let _current = self.gpu.enter();
        self.slots.iter_mut().flatten().for_each(|slot| *slot = Slot::Refused);
        self.gpu.return_events(false, [event]);
    }
}
