//! One of liboffload's queues, which are in order. The host device has none, and works at once.

use std::ffi::c_void;

use ur_core::Result;
use ur_core::backend::host_memory;

use crate::api::{Handle, answer, event_info, output, queue_info};
use crate::device::Device;
use crate::memory::{Place, place_of};

/// A fill starts from about this many bytes of its pattern.
const SEED: usize = 32 << 10;

pub struct Stream {
    pub device: Device,
    /// Null on the host device.
    pub handle: Handle,
}

impl Stream {
    pub fn new(device: Device) -> Result<Self> {
        // SAFETY: the device is a GPU.
        let create = || output(|out| unsafe { device.api.olCreateQueue(device.handle, out) });
        Ok(Self { device, handle: if device.is_host() { 0 } else { create()? } })
    }

    /// An event for all the work so far; `None` on the host device, whose work is complete.
    #[inline]
    pub fn record(&self) -> Result<Option<Handle>> {
        // SAFETY: the queue is alive.
        let create = || output(|out| unsafe { self.device.api.olCreateEvent(self.handle, out) });
        (self.handle != 0).then(create).transpose()
    }

    /// Not `olSyncQueue`, which keeps other threads from submitting until it returns.
    pub fn finish(&self) -> Result<()> {
        let (api, Some(event)) = (self.device.api, self.record()?) else { return Ok(()) };
        // SAFETY: the event is ours.
        unsafe { api.olSyncEvent(event).and(api.olDestroyEvent(event)) }
    }

    pub fn is_empty(&self) -> Result<bool> {
        let api = self.device.api;
        // SAFETY: the queue is alive.
        let ask =
            |size, out| unsafe { api.olGetQueueInfo(self.handle, queue_info::EMPTY, size, out) };
        Ok(self.handle == 0 || answer::<u8>(ask)? != 0)
    }

    /// # Safety
    /// On a GPU, the event is a live one of this queue.
    pub unsafe fn is_complete(&self, event: Handle) -> Result<bool> {
        let api = self.device.api;
        // SAFETY: the caller vouches for the event.
        let ask =
            |size, out| unsafe { api.olGetEventInfo(event, event_info::IS_COMPLETE, size, out) };
        Ok(self.handle == 0 || answer::<u8>(ask)? != 0)
    }

    /// Runs `job` in its turn, on a thread of the driver's. It may neither panic nor use the driver.
    pub fn call<F: FnOnce() + Send + 'static>(&self, job: F) -> Result<()> {
        unsafe extern "C" fn run<F: FnOnce()>(job: *mut c_void) {
            // SAFETY: this is the box below, and the driver calls once.
            (unsafe { Box::from_raw(job.cast::<F>()) })();
        }
        if self.handle == 0 {
            job();
            return Ok(());
        }
        // After a failure the job leaks, as earlier work may still use what it owns.
        let job = Box::into_raw(Box::new(job)).cast();
        // SAFETY: the queue is alive.
        unsafe { self.device.api.olLaunchHostFunction(self.handle, run::<F>, job) }
    }

    /// # Safety
    /// Both ranges are valid until the copy is complete.
    pub unsafe fn copy(&self, to: usize, from: usize, size: usize) -> Result<()> {
        let Device { api, host, .. } = self.device;
        let (queue, to_device, from_device) = match (place_of(to), place_of(from)) {
            (Place::Device(to), Place::Device(from)) => (self.handle, to, from),
            (Place::Device(to), _) => (self.handle, to, host),
            (_, Place::Device(from)) => (self.handle, host, from),
            // No queue copies from host to host.
            (Place::Pinned, _) => {
                // SAFETY: the caller vouches for the ranges.
                return self.call(move || unsafe { host_memory::copy(to, from, size) });
            }
            // Not in a host function: CUDA may read the ordinary source of a later copy at once.
            _ => self.finish().map(|()| (0, host, host))?,
        };
        // SAFETY: the caller vouches for the ranges.
        unsafe { api.olMemcpy(queue, to, to_device, from, from_device, size) }
    }

    /// # Safety
    /// The range is valid until the fill is complete, and a whole number of patterns.
    pub unsafe fn fill(&self, to: usize, pattern: &[u8], size: usize) -> Result<()> {
        let is_uniform = pattern.iter().all(|&byte| byte == pattern[0]);
        let pattern = if is_uniform { &pattern[..1] } else { pattern };
        // SAFETY: every step stays inside the range, and the seed outlives its copy.
        unsafe {
            match place_of(to) {
                Place::Ordinary => {
                    return self.finish().map(|()| host_memory::fill(to, pattern, size));
                }
                Place::Pinned => {
                    let pattern = pattern.to_vec();
                    return self.call(move || host_memory::fill(to, &pattern, size));
                }
                Place::Device(_) => {}
            }
            if matches!(pattern.len(), 1 | 2 | 4) && to.is_multiple_of(pattern.len()) {
                let mut word = 0u32;
                bytemuck::bytes_of_mut(&mut word)[..pattern.len()].copy_from_slice(pattern);
                let word = (&raw const word).cast();
                return self.device.api.olMemFill(self.handle, to, pattern.len(), word, size);
            }
            // `olMemFill` would pass over the whole range for each word of the pattern.
            let seed = pattern.repeat(size.min(SEED).div_ceil(pattern.len()));
            let mut filled = seed.len();
            self.copy(to, seed.as_ptr() as usize, filled)?;
            self.call(move || drop(seed))?;
            while filled < size {
                let step = filled.min(size - filled);
                self.copy(to + filled, to, step)?;
                filled += step;
            }
            Ok(())
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the queue is ours, and its events are gone.
        let destroy = || unsafe { self.device.api.olDestroyQueue(self.handle) };
        if let Some(Err(error)) = (self.handle != 0).then(destroy) {
            log::warn!("{error}");
        }
    }
}
