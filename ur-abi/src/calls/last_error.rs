//! Each thread's last error, for `urAdapterGetLastError`.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use ur_core::Error;
use ur_sys::ResultCode;

thread_local! {
    static LAST: RefCell<Option<(CString, i32)>> = const { RefCell::new(None) };
}

/// Text for C, where a NUL would end it early.
pub(super) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Keeps the cause of a failed call, and gives the code that it returns.
#[cold]
pub(crate) fn record_error(error: Error) -> ResultCode {
    // Callers probe with queries that have no answer.
    let routine = error.code() == ResultCode::ERROR_UNSUPPORTED_ENUMERATION;
    log::log!(if routine { log::Level::Debug } else { log::Level::Error }, "{error}");
    let last = (c_text(error.message()), error.driver_code().unwrap_or(error.code().0 as i32));
    // A thread that is ending has nowhere to keep it.
    _ = LAST.try_with(|slot| slot.replace(Some(last)));
    error.code()
}

/// The message, valid until this thread's next error, and the driver's code or else our own.
pub(super) fn last_error() -> (*const c_char, i32) {
    let last =
        LAST.try_with(|slot| slot.borrow().as_ref().map(|(text, code)| (text.as_ptr(), *code)));
    last.ok().flatten().unwrap_or((c"".as_ptr(), 0))
}
