//! The functions that only a loader has. Ours has its backends built in, so it loads nothing.

use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use ur_core::{Device, DeviceType, Error, Platform, Result, Selector, ensure};
use ur_sys::{CodeLocationCallback, DeviceInitFlags, LoaderConfigHandle, LoaderConfigInfo};

use super::{Runtime, device};
use crate::LoaderCalls;
use crate::marshal::{InfoOut, Out, OutList};

/// The one layer, which is always on.
const PARAMETER_VALIDATION: &str = "UR_LAYER_PARAMETER_VALIDATION";

/// A configuration holds only its reference count, since nothing in it can change the loader.
///
/// # Safety
/// `handle` came from `urLoaderConfigCreate` and is alive.
unsafe fn config(handle: LoaderConfigHandle) -> ManuallyDrop<Arc<u8>> {
    // SAFETY: the caller vouches for the handle, and the copy does not own it.
    ManuallyDrop::new(unsafe { Arc::from_raw(handle.0.cast()) })
}

impl LoaderCalls for Runtime {
    fn loader_config_create(out: Out<'_, LoaderConfigHandle>) -> Result<()> {
        out.write(LoaderConfigHandle(Arc::into_raw(Arc::new(0u8)).cast_mut().cast()));
        Ok(())
    }

    unsafe fn loader_config_retain(handle: LoaderConfigHandle) -> Result<()> {
        // SAFETY: the caller vouches for the handle.
        std::mem::forget(Arc::clone(&*unsafe { config(handle) }));
        Ok(())
    }

    unsafe fn loader_config_release(handle: LoaderConfigHandle) -> Result<()> {
        // SAFETY: the caller gives up a reference.
        drop(ManuallyDrop::into_inner(unsafe { config(handle) }));
        Ok(())
    }

    unsafe fn loader_config_get_info(
        handle: LoaderConfigHandle,
        query: LoaderConfigInfo,
        out: InfoOut<'_>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the handle.
        let config = unsafe { config(handle) };
        answer!(out, query, LoaderConfigInfo, loader_config_info {
            AVAILABLE_LAYERS => PARAMETER_VALIDATION.into(),
            REFERENCE_COUNT => Arc::strong_count(&config) as u32,
        })
    }

    unsafe fn loader_config_enable_layer(_: LoaderConfigHandle, name: &CStr) -> Result<()> {
        ensure!(
            name.to_bytes() == PARAMETER_VALIDATION.as_bytes(),
            ERROR_LAYER_NOT_PRESENT,
            "there is no layer {name:?}, only {PARAMETER_VALIDATION}"
        );
        Ok(())
    }

    /// Only a tracing layer would call it.
    unsafe fn loader_config_set_code_location_callback(
        _: LoaderConfigHandle,
        _: CodeLocationCallback,
        _: *mut c_void,
    ) -> Result<()> {
        Ok(())
    }

    unsafe fn loader_config_set_mocking_enabled(_: LoaderConfigHandle, enable: bool) -> Result<()> {
        if enable { Err(Error::unsupported("mock adapter")) } else { Ok(()) }
    }

    unsafe fn loader_init(_: DeviceInitFlags, _: LoaderConfigHandle) -> Result<()> {
        Ok(())
    }

    /// Drivers are never unloaded.
    fn loader_tear_down() -> Result<()> {
        Ok(())
    }

    fn device_get_selected(
        platform: &Platform,
        wanted: DeviceType,
        out: OutList<'_, Device>,
    ) -> Result<()> {
        platform.devices()?;
        let selected = Selector::from_environment()?.devices_of(platform.adapter());
        out.write(device::of_type(
            selected.into_iter().filter(|device| device.platform() == platform),
            wanted,
        ));
        Ok(())
    }
}
