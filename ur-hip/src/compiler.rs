//! Compiling HIP source with hipRTC.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use hip_sys::{Compiler, HIPRTC_SUCCESS, hiprtcProgram, hiprtcResult};
use ur_core::{Error, Result, ResultCode, error};

use crate::api::{output, text};

macro_rules! call {
    ($rtc:expr => $function:ident($($argument:expr),*)) => {
        check($rtc, stringify!($function), ($rtc.$function)($($argument),*))
    };
}

fn check(rtc: &Compiler, function: &str, code: hiprtcResult) -> Result<()> {
    if code == HIPRTC_SUCCESS {
        return Ok(());
    }
    // SAFETY: it takes any number, and gives a static string.
    let name = unsafe { CStr::from_ptr((rtc.hiprtcGetErrorString)(code)) }.to_string_lossy();
    let message = format!("{function} failed with {name}");
    Err(Error::driver(ResultCode::ERROR_PROGRAM_BUILD_FAILURE, code as i32, message))
}

/// Makes a code object for one architecture, and adds what the compiler printed to `log`.
pub fn compile(
    rtc: &Compiler,
    source: &[u8],
    architecture: &str,
    options: &CStr,
    log: &mut String,
) -> Result<Vec<u8>> {
    let source = CString::new(source)
        .map_err(|error| error!(ERROR_INVALID_BINARY, "the source is not text: {error}"))?;
    let mut words = shlex::bytes::split(options.to_bytes()).ok_or_else(|| {
        error!(ERROR_PROGRAM_BUILD_FAILURE, "{options:?} ends inside a quotation or an escape")
    })?;
    words.push(format!("--offload-arch={architecture}").into());
    words.iter_mut().for_each(|word| word.push(0));
    let mut words: Vec<_> = words.iter().map(|word| word.as_ptr().cast()).collect();
    // SAFETY: the strings are terminated and outlive the program, which is used until destroyed.
    unsafe {
        let (name, none) = (c"source.hip".as_ptr(), null_mut());
        let mut program = output(
            |out| call!(rtc => hiprtcCreateProgram(out, source.as_ptr(), name, 0, none, none)),
        )?;
        let compiled =
            call!(rtc => hiprtcCompileProgram(program, words.len() as i32, words.as_mut_ptr()));
        let logged = read_log(rtc, program).map(|printed| log.push_str(&printed));
        let code = compiled.and(logged).and_then(|()| read_code(rtc, program));
        _ = (rtc.hiprtcDestroyProgram)(&raw mut program);
        code
    }
}

unsafe fn read_log(rtc: &Compiler, program: hiprtcProgram) -> Result<String> {
    // SAFETY: the program is live, and the buffer has room for a terminator that the size omits.
    unsafe {
        let mut log =
            vec![0; output(|out| call!(rtc => hiprtcGetProgramLogSize(program, out)))? + 1];
        call!(rtc => hiprtcGetProgramLog(program, log.as_mut_ptr())).map(|()| text(&log))
    }
}

unsafe fn read_code(rtc: &Compiler, program: hiprtcProgram) -> Result<Vec<u8>> {
    // SAFETY: the program is compiled, and the buffer has the size that it asks for.
    unsafe {
        let mut code = vec![0u8; output(|out| call!(rtc => hiprtcGetCodeSize(program, out)))?];
        call!(rtc => hiprtcGetCode(program, code.as_mut_ptr().cast())).map(|()| code)
    }
}
