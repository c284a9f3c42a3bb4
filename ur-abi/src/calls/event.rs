use ur_core::{Event, Object, Result};
use ur_sys::{ContextHandle, EventInfo, NativeHandle, ProfilingInfo, QueueHandle};

use super::{Runtime, release, retain};
use crate::EventCalls;
use crate::marshal::{InfoOut, Out};

impl EventCalls for Runtime {
    #[inline]
    fn event_retain(event: &Event) -> Result<()> {
        retain(event)
    }

    #[inline]
    fn event_release(event: Event) -> Result<()> {
        release(event)
    }

    #[inline]
    fn event_wait(events: &[Event]) -> Result<()> {
        // The caller takes all the commands to be over, so one failure must not cut the wait short.
        let outcomes = events.iter().map(Event::wait);
        outcomes.reduce(Result::and).unwrap_or(Ok(()))
    }

    fn event_get_info(event: &Event, query: EventInfo, out: InfoOut<'_>) -> Result<()> {
        answer!(out, query, EventInfo, event_info {
            COMMAND_QUEUE => QueueHandle(event.queue().as_raw()),
            CONTEXT => ContextHandle(event.queue().context().as_raw()),
            COMMAND_TYPE => event.command(),
            COMMAND_EXECUTION_STATUS => event.status()?,
            REFERENCE_COUNT => event.reference_count(),
        })
    }

    fn event_get_profiling_info(
        event: &Event,
        query: ProfilingInfo,
        out: InfoOut<'_>,
    ) -> Result<()> {
        answer!(out, query, ProfilingInfo, profiling_info {
            COMMAND_QUEUED => event.times()?.queued,
            COMMAND_SUBMIT => event.submit_time()?,
            COMMAND_START => event.times()?.start,
            COMMAND_END => event.times()?.end,
            COMMAND_COMPLETE => event.times()?.end,
        })
    }

    fn event_get_native_handle(event: &Event, out: Out<'_, NativeHandle>) -> Result<()> {
        event.native_handle().map(|handle| out.write(handle))
    }
}
