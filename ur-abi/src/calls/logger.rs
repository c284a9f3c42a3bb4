//! Passes the runtime's log records to the callbacks that C callers have set.

use std::collections::BTreeMap;
use std::ffi::c_void;

use log::{Level, LevelFilter};
use parking_lot::Mutex;
use ur_sys::{LoggerCallback, LoggerLevel};

use super::last_error::c_text;

#[derive(Clone, Copy)]
struct Sink {
    callback: LoggerCallback,
    user_data: usize,
    level: LevelFilter,
}

/// A sink for each adapter that has one, by name. Each gets the records of the whole library.
struct Sinks(Mutex<BTreeMap<&'static str, Sink>>);

static SINKS: Sinks = Sinks(Mutex::new(BTreeMap::new()));

fn filter(level: LoggerLevel) -> LevelFilter {
    match level {
        LoggerLevel::DEBUG => LevelFilter::Debug,
        LoggerLevel::INFO => LevelFilter::Info,
        LoggerLevel::WARN => LevelFilter::Warn,
        LoggerLevel::ERROR => LevelFilter::Error,
        _ => LevelFilter::Off,
    }
}

fn change(edit: impl FnOnce(&mut BTreeMap<&'static str, Sink>)) {
    let mut sinks = SINKS.0.lock();
    edit(&mut sinks);
    // A Rust program that links this crate may have a logger of its own, which stays.
    if log::set_logger(&SINKS).is_ok() || std::ptr::addr_eq(log::logger(), &SINKS) {
        log::set_max_level(sinks.values().map(|sink| sink.level).max().unwrap_or(LevelFilter::Off));
    }
}

/// # Safety
/// `callback` can be called with `user_data` from any thread until it is removed or replaced.
pub(super) unsafe fn set(
    adapter: &'static str,
    callback: LoggerCallback,
    user_data: *mut c_void,
    level: LoggerLevel,
) {
    let sink = Sink { callback, user_data: user_data as usize, level: filter(level) };
    change(|sinks| _ = sinks.insert(adapter, sink));
}

pub(super) fn set_level(adapter: &str, level: LoggerLevel) {
    change(|sinks| sinks.get_mut(adapter).into_iter().for_each(|sink| sink.level = filter(level)));
}

pub(super) fn remove(adapter: &str) {
    SINKS.0.lock().remove(adapter);
}

impl log::Log for Sinks {
    fn enabled(&self, _metadata: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        // Copied out, since a callback may call the API.
        let mut sinks: Vec<_> =
            self.0.lock().values().filter(|sink| record.level() <= sink.level).copied().collect();
        sinks.dedup_by_key(|sink| (sink.callback as usize, sink.user_data));
        let level = match record.level() {
            Level::Error => LoggerLevel::ERROR,
            Level::Warn => LoggerLevel::WARN,
            Level::Info => LoggerLevel::INFO,
            Level::Debug | Level::Trace => LoggerLevel::DEBUG,
        };
        for sink in sinks {
            let message = c_text(&record.args().to_string());
            // SAFETY: `set` was promised this.
            unsafe { (sink.callback)(level, message.as_ptr(), sink.user_data as *mut c_void) };
        }
    }

    fn flush(&self) {}
}
