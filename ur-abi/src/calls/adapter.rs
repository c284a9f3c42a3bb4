use std::ffi::{c_char, c_void};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use ur_core::{Adapter, Object, Result, Selector};
use ur_sys::{AdapterInfo, LoggerCallback, LoggerLevel};

use super::{Runtime, last_error, logger};
use crate::AdapterCalls;
use crate::marshal::{InfoOut, Out, OutList};

/// Adapters never die, so callers' references are counted apart, where a surplus release is harmless.
fn count(adapter: &Adapter, change: i32) -> u32 {
    let apply = |count: u32| count.saturating_add_signed(change);
    let counter = adapter.attachment::<AtomicU32>();
    counter
        .and_then(|counter| counter.fetch_update(Relaxed, Relaxed, |count| Some(apply(count))).ok())
        .map_or(0, apply)
}

impl AdapterCalls for Runtime {
    fn adapter_get(out: OutList<'_, Adapter>) -> Result<()> {
        // As in upstream's loader, a selector that does not parse is left for its user to report.
        let selector = Selector::from_environment().unwrap_or_default();
        let mut adapters = ur_core::adapters().to_vec();
        if adapters.len() > 1 {
            adapters.retain(|adapter| selector.admits_backend(adapter.name()));
        }
        if out.has_array() {
            adapters.iter().take(out.capacity()).for_each(|adapter| _ = count(adapter, 1));
        }
        out.write(adapters);
        Ok(())
    }

    fn adapter_retain(adapter: &Adapter) -> Result<()> {
        count(adapter, 1);
        Ok(())
    }

    fn adapter_release(adapter: Adapter) -> Result<()> {
        if count(&adapter, -1) == 0 {
            logger::remove(adapter.name());
        }
        std::mem::forget(adapter);
        Ok(())
    }

    fn adapter_get_last_error(
        _: &Adapter,
        message: Out<'_, *const c_char>,
        code: Out<'_, i32>,
    ) -> Result<()> {
        let last = last_error::last_error();
        message.write(last.0);
        code.write(last.1);
        Ok(())
    }

    fn adapter_get_info(adapter: &Adapter, query: AdapterInfo, out: InfoOut<'_>) -> Result<()> {
        answer!(out, query, AdapterInfo, adapter_info {
            BACKEND => adapter.registration().kind,
            REFERENCE_COUNT => count(adapter, 0),
            VERSION => 1,
        })
    }

    unsafe fn adapter_set_logger_callback(
        adapter: &Adapter,
        callback: LoggerCallback,
        user_data: *mut c_void,
        level: LoggerLevel,
    ) -> Result<()> {
        // SAFETY: the caller keeps the callback usable while it holds the adapter.
        unsafe { logger::set(adapter.name(), callback, user_data, level) };
        Ok(())
    }

    fn adapter_set_logger_callback_level(adapter: &Adapter, level: LoggerLevel) -> Result<()> {
        logger::set_level(adapter.name(), level);
        Ok(())
    }
}
