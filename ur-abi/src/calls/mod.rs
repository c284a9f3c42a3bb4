//! The hand-written side of each entry point: C's conventions in, calls of `ur-core` out.
//!
//! An `unsafe` method here relies on its caller keeping the C function's contract.

/// Answers an info query. Each arm is the name of a query and its value, of that query's type.
macro_rules! answer {
    ($out:ident, $id:ident, $ids:ident, $queries:ident { $($name:ident => $value:expr,)* }) => {
        match $id {
            $(ur_sys::$ids::$name => $out.answer(ur_sys::$queries::$name, &$value),)*
            other => Err($crate::calls::no_answer(other)),
        }
    };
}

mod adapter;
mod arguments;
mod buffer;
mod context;
mod device;
mod enqueue;
mod enqueue_buffer;
mod enqueue_usm;
mod event;
mod kernel;
mod last_error;
mod launch;
mod loader;
mod logger;
mod platform;
mod program;
mod queue;
mod usm;

use std::ffi::{CStr, c_void};
use std::fmt::Debug;

pub(crate) use last_error::record_error;
use ur_core::{Error, Event, Object, Queue, Result, Submission, ensure, error};

use crate::generated::*;
use crate::marshal::Out;

/// Implements every `...Calls` trait.
pub(crate) struct Runtime;

impl BindlessImageCalls for Runtime {}
impl CommandBufferCalls for Runtime {}
impl CommandBufferAppendCalls for Runtime {}
impl ExternalCalls for Runtime {}
impl GraphCalls for Runtime {}
impl ImageCalls for Runtime {}
impl IpcCalls for Runtime {}
impl MemoryExportCalls for Runtime {}
impl PeerCalls for Runtime {}
impl SamplerCalls for Runtime {}
impl UsmPoolCalls for Runtime {}
impl VirtualMemoryCalls for Runtime {}

#[cold]
fn no_answer(query: impl Debug) -> Error {
    error!(ERROR_UNSUPPORTED_ENUMERATION, "there is no answer to {query:?}")
}

#[inline]
fn retain(object: &impl Object) -> Result<()> {
    std::mem::forget(object.clone());
    Ok(())
}

#[inline]
fn release(object: impl Object) -> Result<()> {
    drop(object);
    Ok(())
}

/// Submits a command, and gives the caller its event if there is a place for one.
#[inline]
fn enqueue<'a>(
    queue: &'a Queue,
    after: &'a [Event],
    event: Option<Out<'_, Event>>,
    command: impl FnOnce(Submission<'a>) -> Result<Option<Event>>,
) -> Result<()> {
    let made = command(queue.submit().after(after).with_event(event.is_some()))?;
    if let Some((place, made)) = event.zip(made) {
        place.write(made);
    }
    Ok(())
}

fn text(string: &CStr) -> Result<&str> {
    string.to_str().map_err(|_| error!(ERROR_INVALID_VALUE, "{string:?} is not UTF-8"))
}

/// # Safety
/// `data` is null, or valid for `size` bytes during `'a`.
#[inline]
unsafe fn bytes<'a>(data: *const c_void, size: usize, what: &str) -> Result<&'a [u8]> {
    ensure!(!data.is_null(), ERROR_INVALID_NULL_POINTER, "{what} is null");
    ensure!(isize::try_from(size).is_ok(), ERROR_INVALID_SIZE, "{what} cannot have {size} bytes");
    // SAFETY: the caller vouches for a pointer that is not null.
    Ok(unsafe { std::slice::from_raw_parts(data.cast(), size) })
}
