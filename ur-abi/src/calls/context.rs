use std::ffi::c_void;

use parking_lot::Mutex;
use ur_core::{Context, Device, Feature, Object, Result};
use ur_sys::{ContextExtendedDeleter, ContextInfo, ContextProperties, DeviceHandle, NativeHandle};

use super::{Runtime, release, retain};
use crate::ContextCalls;
use crate::marshal::{InfoOut, Out};

/// Runs when the context dies, while its memory and its driver's context are still there.
struct Deleter {
    function: ContextExtendedDeleter,
    user_data: usize,
}

impl Drop for Deleter {
    fn drop(&mut self) {
        // SAFETY: the caller registered the function to be called with this data, once.
        unsafe { (self.function)(self.user_data as *mut c_void) }
    }
}

pub(super) fn handles(devices: &[Device]) -> Vec<DeviceHandle> {
    devices.iter().map(|device| DeviceHandle(device.as_raw())).collect()
}

impl ContextCalls for Runtime {
    unsafe fn context_create(
        devices: &[Device],
        _: Option<&ContextProperties>,
        out: Out<'_, Context>,
    ) -> Result<()> {
        Context::new(devices).map(|context| out.write(context))
    }

    fn context_retain(context: &Context) -> Result<()> {
        retain(context)
    }

    fn context_release(context: Context) -> Result<()> {
        release(context)
    }

    fn context_get_info(context: &Context, query: ContextInfo, out: InfoOut<'_>) -> Result<()> {
        answer!(out, query, ContextInfo, context_info {
            NUM_DEVICES => context.devices().len() as u32,
            DEVICES => handles(context.devices()),
            REFERENCE_COUNT => context.reference_count(),
            USM_MEMCPY2D_SUPPORT => context.has(Feature::UsmMemcpy2d),
            USM_FILL2D_SUPPORT => context.has(Feature::UsmFill2d),
        })
    }

    fn context_get_native_handle(context: &Context, out: Out<'_, NativeHandle>) -> Result<()> {
        context.native_handle().map(|handle| out.write(handle))
    }

    unsafe fn context_set_extended_deleter(
        context: &Context,
        function: ContextExtendedDeleter,
        user_data: *mut c_void,
    ) -> Result<()> {
        if let Some(deleters) = context.attachment::<Mutex<Vec<Deleter>>>() {
            deleters.lock().push(Deleter { function, user_data: user_data as usize });
        }
        Ok(())
    }
}
