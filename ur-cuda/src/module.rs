//! Loading and linking device code, and looking into it. The device is current throughout.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::CUjit_option::{self, *};
use cudarc::driver::sys::{CUfunction, CUmodule};
use ur_core::backend::Built;
use ur_core::{Error, Result, ResultCode, error};
use ur_stream::FunctionFacts;

use crate::api::output;
use crate::error::{INVALID_VALUE, unless};
use crate::{Cuda, image};

/// Made by the `build-kernels` script of this crate.
pub const HELPERS: &[u8] = include_bytes!("generated/helpers.fatbin");

const LOG_SIZE: usize = 64 << 10;

/// The options of one run of the driver's compiler, with room for its logs.
struct Jit {
    names: Vec<CUjit_option>,
    values: Vec<*mut c_void>,
}

/// The number in `--maxrregcount=N`, the one option that the driver's compiler has a use for.
fn register_limit(options: &str) -> Result<Option<usize>> {
    let Some((_, rest)) = options.rsplit_once("maxrregcount") else { return Ok(None) };
    let value =
        rest.trim_start_matches(['=', ' ']).split([' ', '"', '\'']).next().unwrap_or_default();
    value
        .parse()
        .map(Some)
        .map_err(|_| error!(ERROR_INVALID_VALUE, "maxrregcount is {value:?}, not a number"))
}

/// Runs the driver's compiler or linker, and collects what it printed.
fn with_jit<T>(options: &CStr, run: impl FnOnce(&mut Jit) -> Result<T>) -> Built<T> {
    let mut logs = [vec![0u8; LOG_SIZE], vec![0u8; LOG_SIZE]];
    let result = register_limit(&options.to_string_lossy()).and_then(|registers| {
        // The last byte of each log stays zero.
        let settings = [
            (CU_JIT_ERROR_LOG_BUFFER, logs[0].as_mut_ptr() as usize),
            (CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, LOG_SIZE - 1),
            (CU_JIT_INFO_LOG_BUFFER, logs[1].as_mut_ptr() as usize),
            (CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, LOG_SIZE - 1),
        ];
        let settings =
            settings.into_iter().chain(registers.map(|count| (CU_JIT_MAX_REGISTERS, count)));
        let (names, values) = settings.map(|(name, value)| (name, value as *mut c_void)).unzip();
        run(&mut Jit { names, values })
    });
    let logs = logs
        .each_ref()
        .map(|log| CStr::from_bytes_until_nul(log).unwrap_or_default().to_string_lossy());
    Built { result, logs: vec![logs.join("\n").trim().into()] }
}

impl Cuda {
    /// # Safety
    /// `image` came from [`image::prepare`].
    pub(crate) unsafe fn load_module(&self, image: &[u8], options: &CStr) -> Built<CUmodule> {
        // The driver reads the headers of an image as words.
        let mut aligned = vec![0u64; image.len().div_ceil(8)];
        // SAFETY: the copy fits, and the options outlive the call.
        with_jit(options, |Jit { names, values }| unsafe {
            aligned.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(image.as_ptr(), image.len());
            let (image, count) = (aligned.as_ptr().cast(), names.len() as u32);
            output(|module| {
                self.api.cuModuleLoadDataEx(
                    module,
                    image,
                    count,
                    names.as_mut_ptr(),
                    values.as_mut_ptr(),
                )
            })
        })
    }

    /// # Safety
    /// The images came from [`image::prepare`].
    pub(crate) unsafe fn link_images(&self, images: &[&[u8]], options: &CStr) -> Built<Vec<u8>> {
        let api = self.api;
        // SAFETY: the options outlive the link, and its cubin is copied before it is destroyed.
        with_jit(options, |Jit { names, values }| unsafe {
            let link = output(|link| {
                api.cuLinkCreate_v2(
                    names.len() as u32,
                    names.as_mut_ptr(),
                    values.as_mut_ptr(),
                    link,
                )
            })?;
            let add = |input: &&[u8]| {
                let (kind, mut data) = (image::kind(input), input.to_vec());
                api.cuLinkAddData_v2(
                    link,
                    kind,
                    data.as_mut_ptr().cast(),
                    data.len(),
                    c"input".as_ptr(),
                    0,
                    null_mut(),
                    null_mut(),
                )
            };
            let mut size = 0;
            let cubin = images
                .iter()
                .try_for_each(add)
                .and_then(|()| output(|cubin| api.cuLinkComplete(link, cubin, &mut size)));
            let cubin =
                cubin.map(|cubin| std::slice::from_raw_parts(cubin.cast::<u8>(), size).to_vec());
            api.cuLinkDestroy(link)?;
            // The driver reports an unresolved symbol as an unknown error.
            cubin.map_err(|error| match error.code() {
                ResultCode::ERROR_OUT_OF_DEVICE_MEMORY => error,
                _ => error.with_code(ResultCode::ERROR_PROGRAM_LINK_FAILURE),
            })
        })
    }

    /// # Safety
    /// The module is alive.
    pub(crate) unsafe fn kernel_names(&self, module: CUmodule) -> Result<Vec<String>> {
        let api = self.api;
        let (Some(count), Some(list), Some(name)) =
            (api.cuModuleGetFunctionCount, api.cuModuleEnumerateFunctions, api.cuFuncGetName)
        else {
            return Err(Error::new(
                ResultCode::ERROR_UNSUPPORTED_ENUMERATION,
                "listing kernels needs a driver with CUDA 12.4",
            ));
        };
        // SAFETY: the list has the room that the driver asked for, and the names are the module's.
        unsafe {
            let count =
                output(|number| api.check(count(number, module), "cuModuleGetFunctionCount"))?;
            let mut functions = vec![null_mut(); count as usize];
            if count > 0 {
                api.check(
                    list(functions.as_mut_ptr(), count, module),
                    "cuModuleEnumerateFunctions",
                )?;
            }
            let name = |function| output(|text| api.check(name(text, function), "cuFuncGetName"));
            functions
                .into_iter()
                .map(|function| Ok(CStr::from_ptr(name(function)?).to_string_lossy().into()))
                .collect()
        }
    }

    /// # Safety
    /// The function is alive.
    pub(crate) unsafe fn function_facts(&self, function: CUfunction) -> Result<FunctionFacts> {
        let api = self.api;
        let number = |attribute| {
            // SAFETY: the caller vouches for the function.
            output(|value| unsafe { api.cuFuncGetAttribute(value, attribute, function) })
                .map(|value| value as usize)
        };
        let parameters = api.cuFuncGetParamInfo.map(|parameter| {
            let size = |index| {
                output(|size| {
                    api.check(
                        // SAFETY: as above; an index past the last parameter is an invalid value.
                        unsafe { parameter(function, index, &mut 0, size) },
                        "cuFuncGetParamInfo",
                    )
                })
            };
            (0..)
                .map_while(|index| unless(INVALID_VALUE, size(index)).transpose())
                .collect::<Result<_>>()
        });
        Ok(FunctionFacts {
            largest_block: number(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            static_shared: number(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            dynamic_shared: number(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?,
            private: number(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            registers: number(CU_FUNC_ATTRIBUTE_NUM_REGS)? as u32,
            parameters: parameters.transpose()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_register_limit_is_found_among_other_options() {
        assert_eq!(register_limit("-O2 -DMAX=4").unwrap(), None);
        assert_eq!(register_limit("-g --maxrregcount=32 -O2").unwrap(), Some(32));
        assert_eq!(register_limit("-maxrregcount 64").unwrap(), Some(64));
        assert!(register_limit("--maxrregcount=many").unwrap_err().message().contains("many"));
    }
}
