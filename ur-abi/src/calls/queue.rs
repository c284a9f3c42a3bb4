use ur_core::{Context, Device, Object, Queue, QueueFlags, Result};
use ur_sys::{
    Backend, ContextHandle, DeviceHandle, NativeHandle, QueueInfo, QueueNativeDesc, QueueProperties,
};

use super::{Runtime, release, retain};
use crate::QueueCalls;
use crate::marshal::{InfoOut, Out};

impl QueueCalls for Runtime {
    unsafe fn queue_create(
        context: &Context,
        device: &Device,
        properties: Option<&QueueProperties>,
        out: Out<'_, Queue>,
    ) -> Result<()> {
        let flags = properties.map_or(QueueFlags::empty(), |properties| properties.flags);
        Queue::new(context, device, flags).map(|queue| out.write(queue))
    }

    fn queue_retain(queue: &Queue) -> Result<()> {
        retain(queue)
    }

    fn queue_release(queue: Queue) -> Result<()> {
        release(queue)
    }

    fn queue_get_info(queue: &Queue, query: QueueInfo, out: InfoOut<'_>) -> Result<()> {
        answer!(out, query, QueueInfo, queue_info {
            CONTEXT => ContextHandle(queue.context().as_raw()),
            DEVICE => DeviceHandle(queue.device().as_raw()),
            FLAGS => queue.flags(),
            REFERENCE_COUNT => queue.reference_count(),
            EMPTY => queue.is_empty()?,
        })
    }

    unsafe fn queue_get_native_handle(
        queue: &Queue,
        description: Option<&QueueNativeDesc>,
        out: Out<'_, NativeHandle>,
    ) -> Result<()> {
        out.write(queue.native_handle()?);
        // Level Zero has two kinds of handle, and 1 says that this is an immediate command list.
        if queue.context().platform().adapter().registration().kind == Backend::LEVEL_ZERO
            && let Some(kind) = description
                .map(|description| description.native_data)
                .filter(|kind| !kind.is_null())
        {
            // SAFETY: on that backend the caller passes room for an `int32_t`.
            unsafe { kind.cast::<i32>().write_unaligned(1) };
        }
        Ok(())
    }

    #[inline]
    fn queue_finish(queue: &Queue) -> Result<()> {
        queue.finish()
    }

    fn queue_flush(queue: &Queue) -> Result<()> {
        queue.flush()
    }
}
