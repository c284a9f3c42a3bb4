//! Calling the ICD loader: its errors, its queries and the ownership of its handles.
//!
//! Calls go to the table of functions under `opencl3`'s wrappers. Those make an event for every
//! command, drop the log of a failed link, and pass several binaries wrongly.

use std::ffi::c_void;
use std::ptr::null_mut;

pub use cl3::{OpenCl as Api, ext as cl};
use opencl3::error_codes::{DLOPEN_FUNCTION_NOT_AVAILABLE, error_text};
use ur_core::sys::InfoValue;
use ur_core::{Error, Result, ResultCode, error};

/// Any OpenCL object.
pub type Raw = *mut c_void;

/// The loader's functions, each of which answers `None` if the loader lacks it.
///
/// # Safety
/// The functions look safe, but are called only as the OpenCL specification allows.
#[inline]
pub unsafe fn api() -> Option<&'static Api> {
    cl3::load_library().as_deref().ok()
}

/// Calls a function of the loader, or one of `extensions.`, and gives what it returns, if anything.
macro_rules! invoke {
    ($function:ident($($argument:expr),*)) => {
        $crate::driver::api().and_then(|api| api.$function($($argument),*))
    };
    ($extensions:ident.$function:ident($($argument:expr),*)) => {
        $extensions.$function.map(|function| function($($argument),*))
    };
}

/// Calls a function that returns a status.
macro_rules! call {
    ($first:ident $(.$second:ident)?($($argument:expr),* $(,)?)) => {
        $crate::driver::check(
            $crate::driver::name!($first $($second)?),
            $crate::driver::invoke!($first $(.$second)?($($argument),*)),
        )
    };
}

/// Calls a function that returns a pointer, adding the last argument, which takes its status.
macro_rules! create {
    ($first:ident $(.$second:ident)?($($argument:expr),* $(,)?)) => {{
        let mut status = $crate::driver::cl::CL_SUCCESS;
        let made = $crate::driver::invoke!($first $(.$second)?($($argument,)* &raw mut status));
        $crate::driver::check_made($crate::driver::name!($first $($second)?), made, status)
    }};
}

/// Calls a `clGet*Info` function, adding the last three arguments, which take the answer.
macro_rules! query {
    ($first:ident $(.$second:ident)?($($argument:expr),* $(,)?)) => {
        $crate::driver::answer(|size, value, needed| {
            $crate::driver::call!($first $(.$second)?($($argument,)* size, value, needed))
        })
    };
}

macro_rules! name {
    ($function:ident) => {
        stringify!($function)
    };
    ($extensions:ident $function:ident) => {
        stringify!($function)
    };
}

pub(crate) use {call, create, invoke, name, query};

#[inline]
pub fn check(function: &str, status: Option<cl::cl_int>) -> Result<()> {
    match status {
        Some(cl::CL_SUCCESS) => Ok(()),
        status => Err(failure(function, status.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE))),
    }
}

pub fn check_made(function: &str, made: Option<Raw>, status: cl::cl_int) -> Result<Raw> {
    check(function, made.map(|_| status))?;
    // Some allocators report exhaustion by the null pointer alone.
    made.filter(|made| !made.is_null())
        .ok_or_else(|| error!(ERROR_OUT_OF_RESOURCES, "{function} returned nothing"))
}

/// Asks for an answer's size, and then for the answer.
pub fn answer<T: InfoValue>(ask: impl Fn(usize, Raw, *mut usize) -> Result<()>) -> Result<T> {
    let mut size = 0;
    ask(0, null_mut(), &raw mut size)?;
    // Words, since the driver may store aligned values.
    let mut words = smallvec::SmallVec::<[u64; 4]>::from_elem(0, size.div_ceil(size_of::<u64>()));
    if size != 0 {
        ask(size, words.as_mut_ptr().cast(), null_mut())?;
    }
    T::from_bytes(&bytemuck::cast_slice(&words)[..size]).ok_or_else(|| {
        let wanted = std::any::type_name::<T>();
        error!(ERROR_ADAPTER_SPECIFIC, "the driver answered with {size} bytes for a {wanted}")
    })
}

#[cold]
pub fn failure(function: &str, status: cl::cl_int) -> Error {
    let message = match status {
        DLOPEN_FUNCTION_NOT_AVAILABLE => format!("the OpenCL driver has no {function}"),
        _ => format!("{function} failed with {} ({status})", error_text(status)),
    };
    Error::driver(nearest_code(status), status, message)
}

/// Gives an error another code if the driver's is one of `statuses`.
pub fn recode(error: Error, statuses: &[cl::cl_int], code: ResultCode) -> Error {
    let applies = error.driver_code().is_some_and(|status| statuses.contains(&status));
    if applies { error.with_code(code) } else { error }
}

fn nearest_code(status: cl::cl_int) -> ResultCode {
    use ResultCode as Ur;
    match status {
        cl::CL_DEVICE_NOT_FOUND => Ur::ERROR_DEVICE_NOT_FOUND,
        cl::CL_DEVICE_NOT_AVAILABLE => Ur::ERROR_DEVICE_NOT_AVAILABLE,
        cl::CL_COMPILER_NOT_AVAILABLE | cl::CL_LINKER_NOT_AVAILABLE => {
            Ur::ERROR_COMPILER_NOT_AVAILABLE
        }
        cl::CL_MEM_OBJECT_ALLOCATION_FAILURE => Ur::ERROR_OUT_OF_DEVICE_MEMORY,
        cl::CL_OUT_OF_RESOURCES => Ur::ERROR_OUT_OF_RESOURCES,
        cl::CL_OUT_OF_HOST_MEMORY => Ur::ERROR_OUT_OF_HOST_MEMORY,
        cl::CL_PROFILING_INFO_NOT_AVAILABLE => Ur::ERROR_PROFILING_INFO_NOT_AVAILABLE,
        cl::CL_MEM_COPY_OVERLAP => Ur::ERROR_OVERLAPPING_REGIONS,
        cl::CL_BUILD_PROGRAM_FAILURE | cl::CL_COMPILE_PROGRAM_FAILURE => {
            Ur::ERROR_PROGRAM_BUILD_FAILURE
        }
        cl::CL_LINK_PROGRAM_FAILURE => Ur::ERROR_PROGRAM_LINK_FAILURE,
        cl::CL_MISALIGNED_SUB_BUFFER_OFFSET => Ur::ERROR_MISALIGNED_SUB_BUFFER_OFFSET,
        cl::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => Ur::ERROR_IN_EVENT_LIST_EXEC_STATUS,
        cl::CL_DEVICE_PARTITION_FAILED => Ur::ERROR_DEVICE_PARTITION_FAILED,
        cl::CL_INVALID_VALUE
        | cl::CL_INVALID_ARG_VALUE
        | cl::CL_INVALID_PROPERTY
        | cl::CL_INVALID_GLOBAL_OFFSET
        | cl::CL_INVALID_GLOBAL_WORK_SIZE
        | cl::CL_INVALID_BUILD_OPTIONS
        | cl::CL_INVALID_COMPILER_OPTIONS
        | cl::CL_INVALID_LINKER_OPTIONS => Ur::ERROR_INVALID_VALUE,
        cl::CL_INVALID_PLATFORM => Ur::ERROR_INVALID_PLATFORM,
        cl::CL_INVALID_DEVICE => Ur::ERROR_INVALID_DEVICE,
        cl::CL_INVALID_CONTEXT => Ur::ERROR_INVALID_CONTEXT,
        cl::CL_INVALID_QUEUE_PROPERTIES => Ur::ERROR_INVALID_QUEUE_PROPERTIES,
        cl::CL_INVALID_COMMAND_QUEUE => Ur::ERROR_INVALID_QUEUE,
        cl::CL_INVALID_HOST_PTR => Ur::ERROR_INVALID_HOST_PTR,
        cl::CL_INVALID_MEM_OBJECT => Ur::ERROR_INVALID_MEM_OBJECT,
        cl::CL_INVALID_BINARY => Ur::ERROR_INVALID_BINARY,
        cl::CL_INVALID_PROGRAM => Ur::ERROR_INVALID_PROGRAM,
        cl::CL_INVALID_PROGRAM_EXECUTABLE => Ur::ERROR_INVALID_PROGRAM_EXECUTABLE,
        cl::CL_INVALID_KERNEL_NAME => Ur::ERROR_INVALID_KERNEL_NAME,
        cl::CL_INVALID_KERNEL => Ur::ERROR_INVALID_KERNEL,
        cl::CL_INVALID_ARG_INDEX => Ur::ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
        cl::CL_INVALID_ARG_SIZE => Ur::ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
        cl::CL_INVALID_KERNEL_ARGS => Ur::ERROR_INVALID_KERNEL_ARGS,
        cl::CL_INVALID_WORK_DIMENSION => Ur::ERROR_INVALID_WORK_DIMENSION,
        cl::CL_INVALID_WORK_GROUP_SIZE | cl::CL_INVALID_WORK_ITEM_SIZE => {
            Ur::ERROR_INVALID_WORK_GROUP_SIZE
        }
        cl::CL_INVALID_EVENT_WAIT_LIST => Ur::ERROR_INVALID_EVENT_WAIT_LIST,
        cl::CL_INVALID_EVENT => Ur::ERROR_INVALID_EVENT,
        cl::CL_INVALID_OPERATION => Ur::ERROR_INVALID_OPERATION,
        cl::CL_INVALID_BUFFER_SIZE => Ur::ERROR_INVALID_BUFFER_SIZE,
        cl::CL_INVALID_DEVICE_PARTITION_COUNT => Ur::ERROR_INVALID_DEVICE_PARTITION_COUNT,
        cl::CL_INVALID_SPEC_ID => Ur::ERROR_INVALID_SPEC_ID,
        DLOPEN_FUNCTION_NOT_AVAILABLE => Ur::ERROR_UNSUPPORTED_FEATURE,
        _ => Ur::ERROR_ADAPTER_SPECIFIC,
    }
}

type Release = fn(&Api, Raw) -> Option<cl::cl_int>;

/// One reference to an OpenCL object.
pub struct Owned {
    raw: usize,
    release: Release,
}

impl Owned {
    /// # Safety
    /// The caller gives up a reference to `raw`, which is of the kind that `release` takes.
    #[inline]
    pub unsafe fn new(raw: Raw, release: Release) -> Self {
        Self { raw: raw as usize, release }
    }

    #[inline]
    pub fn raw(&self) -> Raw {
        self.raw as Raw
    }

    #[inline]
    pub fn into_raw(self) -> Raw {
        std::mem::ManuallyDrop::new(self).raw()
    }
}

impl Drop for Owned {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is the reference that `new` was given.
        let status = unsafe { api() }.and_then(|api| (self.release)(api, self.raw()));
        if let Err(error) = check("releasing an object", status) {
            log::warn!("{error}");
        }
    }
}
