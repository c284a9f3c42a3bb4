//! The part of `OffloadAPI.h` that the backend uses, loaded at run time.

#![allow(non_snake_case, reason = "liboffload's names")]

use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

use bytemuck::Pod;
use ur_core::diagnosis::{self, Cause, Diagnosis};
use ur_core::{Error, Result, ResultCode};

/// Any of liboffload's handles; zero is null.
pub type Handle = usize;

/// Declares constants, and lists them under their C names for the test against the header.
macro_rules! constants {
    ($($module:ident = $prefix:literal { $($name:ident = $value:literal,)* })*) => {
        $(pub mod $module { $(pub const $name: u32 = $value;)* })*

        #[cfg(test)]
        const CONSTANTS: &[(&str, u32)] = &[$($((concat!($prefix, stringify!($name)), $value),)*)*];
    };
}

constants! {
    alloc_type = "OL_ALLOC_TYPE_" { HOST = 0, DEVICE = 1, MANAGED = 2, }
    device_info = "OL_DEVICE_INFO_" {
        PLATFORM = 1, NAME = 2, VENDOR = 5, DRIVER_VERSION = 6, MAX_WORK_GROUP_SIZE = 7,
        MAX_WORK_GROUP_SIZE_PER_DIMENSION = 8, MAX_WORK_SIZE_PER_DIMENSION = 10, VENDOR_ID = 11,
        NUM_COMPUTE_UNITS = 12, MAX_CLOCK_FREQUENCY = 13, MEMORY_CLOCK_RATE = 14,
        GLOBAL_MEM_SIZE = 17, WORK_GROUP_LOCAL_MEM_SIZE = 18, SINGLE_FP_CONFIG = 19,
        DOUBLE_FP_CONFIG = 20,
    }
    errc = "OL_ERRC_" {
        INVALID_BINARY = 3, INVALID_ARGUMENT = 5, NOT_FOUND = 6, OUT_OF_RESOURCES = 7,
        INVALID_SIZE = 8, INVALID_VALUE = 11, UNIMPLEMENTED = 12, UNSUPPORTED = 13,
    }
    event_info = "OL_EVENT_INFO_" { IS_COMPLETE = 1, }
    platform_backend = "OL_PLATFORM_BACKEND_" { CUDA = 1, AMDGPU = 2, HOST = 4, }
    platform_info = "OL_PLATFORM_INFO_" { NAME = 0, VERSION = 2, BACKEND = 3, }
    queue_info = "OL_QUEUE_INFO_" { EMPTY = 1, }
    symbol_info = "OL_SYMBOL_INFO_" { GLOBAL_VARIABLE_ADDRESS = 1, GLOBAL_VARIABLE_SIZE = 2, }
    symbol_kind = "OL_SYMBOL_KIND_" { KERNEL = 0, GLOBAL_VARIABLE = 1, }
}

#[repr(C)]
struct Failure {
    code: u32,
    details: *const c_char,
}

#[repr(C)]
pub struct LaunchSize {
    pub dimensions: usize,
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
    pub local_memory: usize,
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        pub struct Api {
            $($name: unsafe extern "C" fn($($type),*) -> *const Failure,)*
        }

        impl Api {
            fn load() -> Result<Self, Diagnosis> {
                let library = diagnosis::load_library(&[LIBRARY], INSTALL_ADVICE)?;
                Ok(Self { $(
                    // SAFETY: this is the function's type in the release that the soname stands for.
                    $name: *unsafe { library.get(stringify!($name)) }.map_err(|_| {
                        let detail = concat!("it has no ", stringify!($name));
                        Diagnosis::new(Cause::LibraryBroken, format!("{LIBRARY}: {detail}"), INSTALL_ADVICE)
                    })?,
                )* })
            }

            $(
                #[inline]
                pub unsafe fn $name(&self, $($argument: $type),*) -> Result<()> {
                    // SAFETY: the caller keeps the function's contract, and failures live for ever.
                    match unsafe { (self.$name)($($argument),*).as_ref() } {
                        None => Ok(()),
                        Some(failure) => Err(failure.to_error(stringify!($name))),
                    }
                }
            )*
        }
    };
}

functions! {
    olInit();
    olIterateDevices(visit: unsafe extern "C" fn(Handle, *mut c_void) -> bool, data: *mut c_void);
    olGetPlatformInfo(platform: Handle, query: u32, size: usize, out: *mut u8);
    olGetDeviceInfo(device: Handle, query: u32, size: usize, out: *mut u8);
    olMemAlloc(device: Handle, kind: u32, size: usize, out: *mut usize);
    olMemFree(address: usize);
    olMemcpy(queue: Handle, to: usize, to_device: Handle, from: usize, from_device: Handle, size: usize);
    olMemFill(queue: Handle, to: usize, pattern_size: usize, pattern: *const u8, size: usize);
    olCreateQueue(device: Handle, out: *mut Handle);
    olDestroyQueue(queue: Handle);
    olGetQueueInfo(queue: Handle, query: u32, size: usize, out: *mut u8);
    olWaitEvents(queue: Handle, events: *const Handle, count: usize);
    olLaunchHostFunction(queue: Handle, run: unsafe extern "C" fn(*mut c_void), data: *mut c_void);
    olCreateEvent(queue: Handle, out: *mut Handle);
    olDestroyEvent(event: Handle);
    olSyncEvent(event: Handle);
    olGetEventInfo(event: Handle, query: u32, size: usize, out: *mut u8);
    olCreateProgram(device: Handle, image: *const u8, size: usize, out: *mut Handle);
    olDestroyProgram(program: Handle);
    olGetSymbol(program: Handle, name: *const c_char, kind: u32, out: *mut Handle);
    olGetSymbolInfo(symbol: Handle, query: u32, size: usize, out: *mut u8);
    olCalculateOptimalOccupancy(device: Handle, kernel: Handle, local_memory: usize, out: *mut usize);
    olLaunchKernel(queue: Handle, device: Handle, kernel: Handle, arguments: *const u8, size: usize, range: &LaunchSize);
}

/// The API changes with each release of LLVM.
const LIBRARY: &str = "libLLVMOffload.so.22.1";
const OLDER_LIBRARIES: &[&str] = &["libLLVMOffload.so.21.1", "libLLVMOffload.so.20.1"];
const INSTALL_ADVICE: &str = "install LLVM 22's liboffload (liboffload-22 on Debian)";

/// The library, which the first call loads and starts.
pub fn get() -> Result<&'static Api, &'static Diagnosis> {
    static API: LazyLock<Result<Api, Diagnosis>> = LazyLock::new(|| {
        let api = Api::load().map_err(|cause| older_release(&cause).unwrap_or(cause))?;
        // SAFETY: the call has no preconditions.
        unsafe { api.olInit() }.map_err(|error| {
            let advice = "check that the GPU's own driver works";
            Diagnosis::new(Cause::DriverFailed, error.message(), advice)
        })?;
        Ok(api)
    });
    API.as_ref()
}

fn older_release(cause: &Diagnosis) -> Option<Diagnosis> {
    let mut names = OLDER_LIBRARIES.iter().filter(|_| cause.cause == Cause::LibraryMissing);
    let name = names.find(|name| diagnosis::load_library(&[name], "").is_ok())?;
    let detail = format!("there is {name}, and {LIBRARY} is needed");
    Some(Diagnosis::new(Cause::DriverTooOld, detail, INSTALL_ADVICE))
}

impl Failure {
    #[cold]
    fn to_error(&self, function: &str) -> Error {
        // SAFETY: liboffload keeps every message, terminated, for ever.
        let details = (!self.details.is_null()).then(|| unsafe { CStr::from_ptr(self.details) });
        let details = details.unwrap_or_default().to_string_lossy();
        let code = match self.code {
            // Nearly every error of CUDA's comes as an unknown one, with CUDA's words.
            _ if details.contains("out of memory") => ResultCode::ERROR_OUT_OF_DEVICE_MEMORY,
            _ if details.contains("too many resources") => ResultCode::ERROR_OUT_OF_RESOURCES,
            errc::OUT_OF_RESOURCES => ResultCode::ERROR_OUT_OF_RESOURCES,
            errc::INVALID_BINARY => ResultCode::ERROR_INVALID_BINARY,
            errc::INVALID_ARGUMENT => ResultCode::ERROR_INVALID_ARGUMENT,
            errc::INVALID_SIZE => ResultCode::ERROR_INVALID_SIZE,
            errc::INVALID_VALUE | errc::NOT_FOUND => ResultCode::ERROR_INVALID_VALUE,
            errc::UNIMPLEMENTED | errc::UNSUPPORTED => ResultCode::ERROR_UNSUPPORTED_FEATURE,
            _ => ResultCode::ERROR_UNKNOWN,
        };
        Error::driver(code, self.code as i32, format!("{function}: {details}"))
    }
}

/// The word that a call writes through its last parameter.
#[inline]
pub fn output(call: impl FnOnce(*mut usize) -> Result<()>) -> Result<usize> {
    let mut word = 0;
    call(&mut word).map(|()| word)
}

/// The answer of a query that is given a size and a place.
#[inline]
pub fn answer<T: Pod>(query: impl FnOnce(usize, *mut u8) -> Result<()>) -> Result<T> {
    let mut value = T::zeroed();
    query(size_of::<T>(), (&raw mut value).cast()).map(|()| value)
}

/// Room for the answer of a query for a name or a version.
pub type Text = [u8; 1024];

pub fn text(bytes: Text) -> String {
    CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into()
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    #[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
    fn constants_and_layouts_are_the_headers() {
        let size = "ol_kernel_launch_size_args_t";
        let layouts = [
            (format!("sizeof({size})"), size_of::<LaunchSize>()),
            (format!("offsetof({size}, NumGroups)"), std::mem::offset_of!(LaunchSize, groups)),
            (format!("offsetof({size}, GroupSize)"), std::mem::offset_of!(LaunchSize, group_size)),
            ("offsetof(ol_error_struct_t, Details)".into(), std::mem::offset_of!(Failure, details)),
        ];
        let constants = CONSTANTS.iter().map(|&(name, value)| (name.to_owned(), value as usize));
        let mut cc = Command::new("cc");
        cc.args(["-fsyntax-only", "-xc", "-", "-include", "stdbool.h", "-include"]);
        cc.arg("/usr/lib/llvm-22/include/offload/OffloadAPI.h");
        let mut cc = cc.stdin(Stdio::piped()).spawn().unwrap();
        for (theirs, ours) in constants.chain(layouts) {
            let source = cc.stdin.as_mut().unwrap();
            writeln!(source, "_Static_assert({theirs} == {ours}, \"{theirs}\");").unwrap();
        }
        assert!(cc.wait().unwrap().success());
    }
}
