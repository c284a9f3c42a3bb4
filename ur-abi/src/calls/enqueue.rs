use std::ffi::{CStr, c_void};

use ur_core::{Event, Program, Queue, Result, Submission};
use ur_sys::ExpEnqueueExtProperties;

use super::{Runtime, enqueue, text};
use crate::EnqueueCalls;
use crate::marshal::Out;

impl EnqueueCalls for Runtime {
    fn enqueue_events_wait(
        queue: &Queue,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        enqueue(queue, after, event, Submission::marker)
    }

    fn enqueue_events_wait_with_barrier(
        queue: &Queue,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        enqueue(queue, after, event, Submission::barrier)
    }

    /// The properties hold only a hint about power.
    unsafe fn enqueue_events_wait_with_barrier_ext(
        queue: &Queue,
        _: Option<&ExpEnqueueExtProperties>,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        enqueue(queue, after, event, Submission::barrier)
    }

    fn enqueue_timestamp_recording_exp(
        queue: &Queue,
        blocking: bool,
        after: &[Event],
        event: Out<'_, Event>,
    ) -> Result<()> {
        enqueue(queue, after, Some(event), |command| command.blocking(blocking).timestamp())
    }

    unsafe fn enqueue_device_global_variable_write(
        queue: &Queue,
        program: &Program,
        name: &CStr,
        blocking: bool,
        size: usize,
        offset: usize,
        from: *const c_void,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        let to = (program, text(name)?, offset);
        // SAFETY: the caller vouches for the host memory.
        enqueue(queue, after, event, |command| unsafe {
            command.blocking(blocking).write_global(to, from, size)
        })
    }

    unsafe fn enqueue_device_global_variable_read(
        queue: &Queue,
        program: &Program,
        name: &CStr,
        blocking: bool,
        size: usize,
        offset: usize,
        to: *mut c_void,
        after: &[Event],
        event: Option<Out<'_, Event>>,
    ) -> Result<()> {
        let from = (program, text(name)?, offset);
        // SAFETY: the caller vouches for the host memory.
        enqueue(queue, after, event, |command| unsafe {
            command.blocking(blocking).read_global(to, from, size)
        })
    }
}
