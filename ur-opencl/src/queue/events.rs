//! Tickets, which hold the driver's events.

use std::ptr::null_mut;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use ur_core::backend::Ticket;
use ur_core::sys::EventStatus;
use ur_core::{Result, Times};

use crate::driver::{Api, Owned, Raw, call, cl, query};

/// The ticket of a command that the host ran during its submission, which has no event.
pub const DONE: Ticket = Ticket(0);

/// Set in a ticket that points to a [`Span`] rather than to an event.
const SPAN: u64 = 1;

/// About what it costs to sleep and be woken.
const POLL_BEFORE_SLEEP: Duration = Duration::from_micros(50);

/// A timed command of several steps.
struct Span {
    start: Start,
    last: Owned,
}

/// The event that times a command, where that is not its last.
pub enum Start {
    /// The first step.
    First(Owned),
    /// The step whose end is the moment that a timestamp records.
    Moment(Owned),
}

/// # Safety
/// The caller gives up a reference to an event.
#[inline]
pub unsafe fn own(event: Raw) -> Owned {
    // SAFETY: as the caller vouches.
    unsafe { Owned::new(event, Api::clReleaseEvent) }
}

#[inline]
pub fn ticket(start: Option<Start>, last: Owned) -> Ticket {
    match start {
        None => Ticket(last.into_raw() as u64),
        Some(start) => Ticket(Box::into_raw(Box::new(Span { start, last })) as u64 | SPAN),
    }
}

/// # Safety
/// The ticket is live for `'a`.
#[inline]
unsafe fn span<'a>(Ticket(ticket): Ticket) -> Option<&'a Span> {
    // SAFETY: a live span points to its box.
    (ticket & SPAN != 0).then(|| unsafe { &*((ticket & !SPAN) as *const Span) })
}

/// The event at which a command completes.
///
/// # Safety
/// The ticket is live, and is not [`DONE`].
#[inline]
pub unsafe fn last(ticket: Ticket) -> Raw {
    // SAFETY: as the caller vouches.
    unsafe { span(ticket) }.map_or(ticket.0 as Raw, |span| span.last.raw())
}

/// # Safety
/// The ticket is live, and is not used again.
#[inline]
pub unsafe fn release(ticket: Ticket) {
    // SAFETY: the ticket owns what it points to.
    unsafe {
        if ticket.0 & SPAN != 0 {
            drop(Box::from_raw((ticket.0 & !SPAN) as *mut Span));
        } else if ticket != DONE {
            drop(own(ticket.0 as Raw));
        }
    }
}

/// # Safety
/// The event is live.
#[inline]
pub unsafe fn status(event: Raw) -> Result<EventStatus> {
    let (name, mut status) = (cl::CL_EVENT_COMMAND_EXECUTION_STATUS, cl::CL_QUEUED);
    let (size, place) = (size_of_val(&status), (&raw mut status).cast());
    // SAFETY: the answer is a `cl_int`.
    unsafe { call!(clGetEventInfo(event, name, size, place, null_mut())) }?;
    Ok(match status {
        cl::CL_COMPLETE => EventStatus::COMPLETE,
        cl::CL_RUNNING => EventStatus::RUNNING,
        // Every command is flushed, and SYCL has no name for queued.
        cl::CL_SUBMITTED | cl::CL_QUEUED => EventStatus::SUBMITTED,
        _ => EventStatus::ERROR,
    })
}

/// # Safety
/// The event is live.
#[inline]
pub unsafe fn wait(event: Raw) -> Result<()> {
    // SAFETY: as the caller vouches.
    unsafe { call!(clWaitForEvents(1, &raw const event)) }
}

/// Waits without lending the thread to the driver, which might run later commands on it.
///
/// # Safety
/// The event is live.
pub unsafe fn wait_passively(event: Raw) -> Result<()> {
    unsafe extern "C" fn wake(_event: Raw, _status: cl::cl_int, sender: Raw) {
        // SAFETY: this is the box made below, and the driver calls once.
        drop(unsafe { Box::<Sender<()>>::from_raw(sender.cast()) });
    }
    let deadline = Instant::now() + POLL_BEFORE_SLEEP;
    loop {
        // SAFETY: the event is live, and the callback takes over the box.
        unsafe {
            match status(event)? {
                EventStatus::COMPLETE => return Ok(()),
                EventStatus::ERROR => return wait(event),
                _ if Instant::now() < deadline => std::thread::yield_now(),
                _ => {
                    let (sender, woken) = mpsc::channel::<()>();
                    let sender = Box::into_raw(Box::new(sender)).cast();
                    call!(clSetEventCallback(event, cl::CL_COMPLETE, Some(wake), sender))?;
                    _ = woken.recv();
                }
            }
        }
    }
}

/// # Safety
/// The ticket is live, and its command is timed and complete.
pub unsafe fn times(ticket: Ticket) -> Result<Times> {
    let time = |event: Raw, name| -> Result<u64> {
        // SAFETY: the ticket keeps its events alive.
        unsafe { query!(clGetEventProfilingInfo(event, name)) }
    };
    // SAFETY: as the caller vouches.
    let (start, last) = unsafe { (span(ticket).map(|span| &span.start), last(ticket)) };
    let first = match start {
        None => last,
        Some(Start::First(first)) => first.raw(),
        Some(Start::Moment(event)) => {
            let end = time(event.raw(), cl::CL_PROFILING_COMMAND_END)?;
            let queued = end.min(time(event.raw(), cl::CL_PROFILING_COMMAND_QUEUED)?);
            return Ok(Times { queued, submit: queued, start: end, end });
        }
    };
    // Some drivers read the host's clock for the first two stages, which drifts from the device's.
    let start = time(first, cl::CL_PROFILING_COMMAND_START)?;
    let submit = start.min(time(first, cl::CL_PROFILING_COMMAND_SUBMIT)?);
    let queued = submit.min(time(first, cl::CL_PROFILING_COMMAND_QUEUED)?);
    Ok(Times { queued, submit, start, end: start.max(time(last, cl::CL_PROFILING_COMMAND_END)?) })
}
