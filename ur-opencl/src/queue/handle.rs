//! The driver's queue, and when it is given back.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ur_core::{Feature, Result};

use crate::context::Context;
use crate::driver::{Api, Owned, Raw, cl, create};

/// How long a driver's threads get to let go of a queue whose commands are complete.
const COOLING: Duration = Duration::from_secs(1);

/// Queues that may not be released yet, oldest first. Reusing them keeps their number down.
static RETIRED: Mutex<VecDeque<Retired>> = Mutex::new(VecDeque::new());

struct Retired {
    queue: Owned,
    /// `None` if a caller may still hold it.
    kind: Option<Kind>,
    since: Instant,
}

/// The driver's context and device, which a queue keeps from being reused, and its properties.
type Kind = (usize, usize, cl::cl_command_queue_properties);

pub struct Handle {
    queue: ManuallyDrop<Owned>,
    kind: Kind,
    release_at_once: bool,
    exposed: AtomicBool,
}

impl Handle {
    pub fn new(context: &Context, device: usize, in_order: bool, profiling: bool) -> Result<Self> {
        let order = if in_order { 0 } else { cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE };
        let properties = order | if profiling { cl::CL_QUEUE_PROFILING_ENABLE } else { 0 };
        let (raw, id) = (context.raw(), context.id(device));
        let kind = (raw as usize, id as usize, properties);
        let queue = match reuse(kind) {
            Some(queue) => queue,
            // SAFETY: the device is the context's. Every version from 1.2 on has this function.
            None => unsafe {
                Owned::new(
                    create!(clCreateCommandQueue(raw, id, properties))?,
                    Api::clReleaseCommandQueue,
                )
            },
        };
        let release_at_once = context.devices()[device].has(Feature::PromptQueueRelease);
        Ok(Self { queue: ManuallyDrop::new(queue), kind, release_at_once, exposed: false.into() })
    }

    #[inline]
    pub fn raw(&self) -> Raw {
        self.queue.raw()
    }

    /// Gives the handle to a caller, who may then put work on it unseen.
    pub fn expose(&self) -> Raw {
        self.exposed.store(true, Relaxed);
        self.raw()
    }

    #[inline]
    pub fn is_exposed(&self) -> bool {
        self.exposed.load(Relaxed)
    }
}

fn reuse(kind: Kind) -> Option<Owned> {
    let mut retired = RETIRED.lock();
    // Only the latest are looked at, so that a flood of contexts does not slow this down.
    let age = retired.iter().rev().take(64).position(|old| old.kind == Some(kind))?;
    let index = retired.len() - 1 - age;
    retired.remove(index).map(|old| old.queue)
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let queue = unsafe { ManuallyDrop::take(&mut self.queue) };
        if self.release_at_once {
            return;
        }
        let mut retired = RETIRED.lock();
        let now = Instant::now();
        retired.push_back(Retired {
            queue,
            kind: (!self.is_exposed()).then_some(self.kind),
            since: now,
        });
        let cooled = retired.partition_point(|old| now - old.since >= COOLING);
        let cooled: Vec<_> = retired.drain(..cooled).collect();
        drop(retired);
        drop(cooled);
    }
}
