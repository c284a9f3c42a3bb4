//! Queues. A ticket is liboffload's event or, on the host device, a serial number.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use smallvec::SmallVec;
use ur_core::backend::{self, Command, Ticket, downcast};
use ur_core::sys::EventStatus;
use ur_core::{Error, Event, QueueFlags, Result, Times, Timestamps};

use crate::api::Handle;
use crate::device::Device;
use crate::kernel::Kernel;
use crate::program::Module;
use crate::stream::Stream;

pub struct Queue {
    stream: Stream,
    profiling: bool,
    /// Keeps the steps of one command together.
    submission: Mutex<Submission>,
    clockings: Mutex<HashMap<u64, Arc<Clocking>>>,
}

#[derive(Default)]
struct Submission {
    arguments: Vec<u8>,
    /// The code of the launches since the queue was last seen empty, which must stay loaded.
    modules: SmallVec<[Arc<Module>; 4]>,
    serial: u64,
}

/// The host's clock at each stage of one command.
#[derive(Default)]
struct Clocking {
    submit: u64,
    start: AtomicU64,
    end: AtomicU64,
}

impl Queue {
    pub fn new(device: Device, flags: QueueFlags) -> Result<Self> {
        Ok(Self {
            stream: Stream::new(device)?,
            profiling: flags.contains(QueueFlags::PROFILING_ENABLE),
            submission: Mutex::default(),
            clockings: Mutex::default(),
        })
    }

    fn clock(&self, of: Option<&Arc<Clocking>>, stage: fn(&Clocking) -> &AtomicU64) -> Result<()> {
        let Some(clocking) = of.cloned() else { return Ok(()) };
        self.stream.call(move || stage(&clocking).store(Timestamps::host_now(), Release))
    }

    /// # Safety
    /// As for [`backend::Queue::submit`].
    unsafe fn issue(&self, command: &Command<'_>, submission: &mut Submission) -> Result<()> {
        let stream = &self.stream;
        // SAFETY: the caller vouches for the memory and the arguments.
        unsafe {
            match *command {
                Command::Copy { to, from, size } => stream.copy(to.raw(), from.raw(), size),
                Command::CopyRect { to, from, rect } => {
                    rect.rows().try_for_each(|(written, read)| {
                        stream.copy(to.raw() + written, from.raw() + read, rect.extent[0])
                    })
                }
                Command::Fill { to, pattern, size } => stream.fill(to.raw(), pattern, size),
                Command::Launch(launch) => {
                    let kernel = downcast::<Kernel>(launch.kernel)?;
                    let module = kernel.launch(stream, launch, &mut submission.arguments)?;
                    if !submission.modules.iter().any(|held| Arc::ptr_eq(held, module)) {
                        submission.modules.push(Arc::clone(module));
                    }
                    Ok(())
                }
                Command::Map { .. } | Command::Unmap { .. } => {
                    Err(Error::unsupported("native buffers"))
                }
                // The queue is in order, and takes no hints.
                _ => Ok(()),
            }
        }
    }

    /// Lets go of the code that has run, unless another thread is submitting.
    fn retire_modules(&self) -> Result<()> {
        let Some(mut submission) = self.submission.try_lock() else { return Ok(()) };
        if !submission.modules.is_empty() && self.stream.is_empty()? {
            let modules = std::mem::take(&mut submission.modules);
            // Unloading may block.
            drop((submission, modules));
        }
        Ok(())
    }

    fn clocked(&self, ticket: Ticket) -> Times {
        self.clockings.lock().get(&ticket.0).map_or_else(Times::default, |clocking| Times {
            queued: clocking.submit,
            submit: clocking.submit,
            start: clocking.start.load(Acquire),
            end: clocking.end.load(Acquire),
        })
    }

    /// liboffload's event, which the host device does not have.
    fn event(&self, ticket: Ticket) -> Option<Handle> {
        (self.stream.handle != 0).then_some(ticket.0 as Handle)
    }
}

impl backend::Queue for Queue {
    unsafe fn submit(
        &self,
        command: &Command<'_>,
        after: &[Event],
        signal: bool,
    ) -> Result<Ticket> {
        let is_timed = signal && (self.profiling || matches!(command, Command::Timestamp));
        let clocking = is_timed
            .then(|| Arc::new(Clocking { submit: Timestamps::host_now(), ..Clocking::default() }));
        let mut submission = self.submission.lock();
        self.stream.device.bind(self.stream.handle)?;
        for event in after.iter().filter_map(|event| self.event(event.ticket().1)) {
            // SAFETY: the event is alive, and of this context, so of this platform.
            unsafe { self.stream.device.api.olWaitEvents(self.stream.handle, &event, 1) }?;
        }
        self.clock(clocking.as_ref(), |clocking| &clocking.start)?;
        // SAFETY: the caller vouches for the command.
        let issued = unsafe { self.issue(command, &mut submission) };
        let ticket = issued.and_then(|()| {
            self.clock(clocking.as_ref(), |clocking| &clocking.end)?;
            submission.serial += 1;
            let event = if signal { self.stream.record()? } else { None };
            Ok(Ticket(event.map_or(submission.serial, |event| event as u64)))
        });
        if ticket.is_err() && !matches!(command, Command::Launch(_)) {
            // The caller takes its memory back, though some steps may have been issued.
            _ = self.stream.finish();
        }
        if let (Ok(ticket), Some(clocking)) = (&ticket, clocking) {
            self.clockings.lock().insert(ticket.0, clocking);
        }
        ticket
    }

    fn finish(&self) -> Result<()> {
        self.stream.finish()?;
        self.retire_modules()
    }

    fn is_empty(&self) -> Result<bool> {
        self.stream.is_empty()
    }

    unsafe fn status(&self, ticket: Ticket) -> Result<EventStatus> {
        // SAFETY: the caller vouches for the ticket.
        let is_complete = unsafe { self.stream.is_complete(ticket.0 as Handle) }?;
        Ok(if is_complete { EventStatus::COMPLETE } else { EventStatus::SUBMITTED })
    }

    unsafe fn wait(&self, ticket: Ticket) -> Result<()> {
        let Some(event) = self.event(ticket) else { return Ok(()) };
        // SAFETY: the caller vouches for the ticket.
        unsafe { self.stream.device.api.olSyncEvent(event) }?;
        self.retire_modules()
    }

    unsafe fn times(&self, ticket: Ticket) -> Result<Times> {
        Ok(self.clocked(ticket))
    }

    unsafe fn submit_time(&self, ticket: Ticket) -> Result<u64> {
        Ok(self.clocked(ticket).submit)
    }

    unsafe fn release(&self, ticket: Ticket) {
        // First, since the next event may get the same address.
        self.clockings.lock().remove(&ticket.0);
        // SAFETY: the caller vouches for the ticket.
        let destroy = |event| unsafe { self.stream.device.api.olDestroyEvent(event) };
        if let Some(Err(error)) = self.event(ticket).map(destroy) {
            log::warn!("{error}");
        }
    }

    unsafe fn native_event(&self, ticket: Ticket) -> Result<usize> {
        Ok(ticket.0 as Handle)
    }

    fn native_handle(&self) -> Result<usize> {
        Ok(self.stream.handle)
    }
}
