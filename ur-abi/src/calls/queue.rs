use ur_core::{Context, Device, Object, Queue, QueueFlags, Result};
use ur_sys::{
    ContextHandle, DeviceHandle, NativeHandle, QueueInfo, QueueNativeDesc, QueueProperties,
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
        _: Option<&QueueNativeDesc>,
        out: Out<'_, NativeHandle>,
    ) -> Result<()> {
        queue.native_handle().map(|handle| out.write(handle))
    }

    #[inline]
    fn queue_finish(queue: &Queue) -> Result<()> {
        queue.finish()
    }

    fn queue_flush(queue: &Queue) -> Result<()> {
        queue.flush()
    }
}
