//! Modules and their logs.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::*;
use ur_simulator::memory::{self, Kind, Span};
use ur_simulator::{Handles, require};

use crate::device::Device;
use crate::image::Image;
use crate::memory::{CONTEXTS, Context};
use crate::{answer, enumerate, extension, slice, string};

pub static MODULES: Handles<Module> = Handles::new("module");
static LOGS: Handles<CString> = Handles::new("build log");

pub struct Module {
    pub context: Arc<Context>,
    pub device: Device,
    pub image: Image,
    /// Each variable's address.
    pub variables: BTreeMap<String, usize>,
    pub is_linked: AtomicBool,
    kernel_names: Vec<CString>,
}

impl Module {
    fn new(context: Arc<Context>, device: Device, image: Image) -> Self {
        let place = |(name, value): (&String, &Vec<u8>)| {
            let address =
                memory::allocate(Kind::Device(device.handle() as usize), context.id(), value.len());
            let address = address.expect("no room for a variable");
            // SAFETY: the block is the simulator's own.
            unsafe { Span::new(address, value.len()).fill(value) };
            (name.clone(), address)
        };
        Self {
            variables: image.variables.iter().map(place).collect(),
            is_linked: image.imports.is_empty().into(),
            kernel_names: image.kernels.keys().flat_map(|name| CString::new(&**name)).collect(),
            context,
            device,
            image,
        }
    }
}

fn leave_log(out: Option<&mut ze_module_build_log_handle_t>, text: String) {
    if let Some(out) = out {
        *out = LOGS.add(CString::new(text).unwrap_or_default());
    }
}

/// # Safety
/// The pointers are as `ze_module_desc_t` describes them.
unsafe fn compile(
    image: &mut Image,
    code: &[u8],
    options: *const c_char,
    constants: *const ze_module_constants_t,
) -> Result<(), String> {
    // SAFETY: the caller vouches for the pointers.
    let (options, given) = unsafe {
        let given = constants.as_ref().map_or(BTreeMap::new(), |table| {
            let count = table.numConstants as usize;
            let values = slice(table.pConstantValues, count).iter();
            slice(table.pConstantIds, count).iter().zip(values).collect()
        });
        (string(options), given)
    };
    let is_known =
        |option: &&str| ["-ze-", "-cl-", "-g", "-D"].iter().any(|known| option.starts_with(known));
    if let Some(option) = options.split_whitespace().find(|option| !is_known(option)) {
        return Err(format!("error: unknown option {option}"));
    }
    image.add(code, |id, bytes| {
        if let Some(value) = given.get(&id) {
            // SAFETY: a value is as large as the module declares.
            bytes.copy_from_slice(unsafe { slice(value.cast(), bytes.len()) });
        }
    })?;
    let unknown = given.keys().find(|id| !image.constants.contains_key(id));
    unknown.map_or(Ok(()), |id| Err(format!("error: there is no constant {id}")))
}

/// # Safety
/// The description's pointers are valid.
unsafe fn build(description: &ze_module_desc_t) -> Result<Image, (ze_result_t, String)> {
    let several = extension::<ze_module_program_exp_desc_t>(description);
    let mut image = Image::default();
    // SAFETY: the caller vouches for the pointers.
    let outcome = unsafe {
        let code = slice(description.pInputModule, description.inputSize);
        match several.map(|several| &*several) {
            _ if description.format == ZE_MODULE_FORMAT_NATIVE => {
                require!(description.pConstants.is_null(), "a native module was given constants");
                let invalid = (ZE_RESULT_ERROR_INVALID_NATIVE_BINARY, String::new());
                return Image::from_native(code).filter(|_| several.is_none()).ok_or(invalid);
            }
            None => compile(&mut image, code, description.pBuildFlags, description.pConstants),
            Some(several) => (0..several.count as usize).try_for_each(|index| {
                let code = slice(*several.pInputModules.add(index), *several.inputSizes.add(index));
                let constants =
                    (!several.pConstants.is_null()).then(|| *several.pConstants.add(index));
                compile(
                    &mut image,
                    code,
                    *several.pBuildFlags.add(index),
                    constants.unwrap_or_default(),
                )
            }),
        }
    };
    outcome.map(|()| image).map_err(|log| (ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, log))
}

pub unsafe extern "C" fn zeModuleCreate(
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    description: &ze_module_desc_t,
    out: &mut ze_module_handle_t,
    log: Option<&mut ze_module_build_log_handle_t>,
) -> ze_result_t {
    enter!(zeModuleCreate);
    // SAFETY: the caller vouches for the description.
    let built = unsafe { build(description) }.map(|image| {
        *out = MODULES.add(Module::new(CONTEXTS.get(context), Device::get(device), image));
    });
    let (result, text) = built.err().unwrap_or((ZE_RESULT_SUCCESS, String::new()));
    leave_log(log, text);
    result
}

pub extern "C" fn zeModuleDestroy(module: ze_module_handle_t) -> ze_result_t {
    MODULES.destroy(module).variables.into_values().for_each(|address| _ = memory::free(address));
    enter!(zeModuleDestroy);
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn zeModuleDynamicLink(
    count: u32,
    modules: *const ze_module_handle_t,
    log: Option<&mut ze_module_build_log_handle_t>,
) -> ze_result_t {
    enter!(zeModuleDynamicLink);
    // SAFETY: the caller gives `count` modules.
    let modules = unsafe { slice(modules, count as usize) };
    let modules: Vec<_> = modules.iter().map(|&module| MODULES.get(module)).collect();
    let imports = modules.iter().flat_map(|module| &module.image.imports);
    let missing =
        imports.filter(|name| !modules.iter().any(|module| module.image.exports.contains(*name)));
    let text: String = missing.map(|name| format!("error: unresolved symbol {name}\n")).collect();
    let is_complete = text.is_empty();
    leave_log(log, text);
    ensure!(is_complete, ZE_RESULT_ERROR_MODULE_LINK_FAILURE);
    modules.iter().for_each(|module| module.is_linked.store(true, Relaxed));
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeModuleBuildLogDestroy(log: ze_module_build_log_handle_t) -> ze_result_t {
    LOGS.destroy(log);
    enter!(zeModuleBuildLogDestroy);
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn zeModuleBuildLogGetString(
    log: ze_module_build_log_handle_t,
    size: &mut usize,
    out: *mut u8,
) -> ze_result_t {
    enter!(zeModuleBuildLogGetString);
    // SAFETY: the caller has room for `size` bytes.
    unsafe { enumerate(LOGS.get(log).as_bytes_with_nul(), size, out) }
}

pub unsafe extern "C" fn zeModuleGetNativeBinary(
    module: ze_module_handle_t,
    size: &mut usize,
    out: *mut u8,
) -> ze_result_t {
    enter!(zeModuleGetNativeBinary);
    // SAFETY: the caller has room for `size` bytes.
    unsafe { enumerate(&MODULES.get(module).image.to_native(), size, out) }
}

pub unsafe extern "C" fn zeModuleGetGlobalPointer(
    module: ze_module_handle_t,
    name: *const c_char,
    size: &mut usize,
    address: &mut usize,
) -> ze_result_t {
    enter!(zeModuleGetGlobalPointer);
    // SAFETY: the caller gives a string.
    let (module, name) = (MODULES.get(module), unsafe { string(name) });
    ensure!(module.variables.contains_key(&name), ZE_RESULT_ERROR_INVALID_GLOBAL_NAME);
    (*address, *size) = (module.variables[&name], module.image.variables[&name].len());
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn zeModuleGetKernelNames(
    module: ze_module_handle_t,
    count: &mut u32,
    out: *mut *const c_char,
) -> ze_result_t {
    enter!(zeModuleGetKernelNames);
    let names: Vec<_> = MODULES.get(module).kernel_names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the caller has room for `count` names.
    unsafe { enumerate(&names, count, out) }
}

pub extern "C" fn zeModuleGetProperties(
    module: ze_module_handle_t,
    out: &mut ze_module_properties_t,
) -> ze_result_t {
    enter!(zeModuleGetProperties);
    let flags = if MODULES.get(module).image.imports.is_empty() {
        0
    } else {
        ZE_MODULE_PROPERTY_FLAG_IMPORTS
    };
    answer(out, ze_module_properties_t { flags, ..Structure::new() })
}

pub unsafe extern "C" fn zeModuleGetFunctionPointer(
    module: ze_module_handle_t,
    name: *const c_char,
    out: &mut *const u8,
) -> ze_result_t {
    enter!(zeModuleGetFunctionPointer);
    // SAFETY: the caller gives a string.
    let (module, name) = (MODULES.get(module), unsafe { string(name) });
    let is_function =
        !module.image.kernels.contains_key(&name) && !module.variables.contains_key(&name);
    let Some(function) = module.image.exports.get(&name).filter(|_| is_function) else {
        return ZE_RESULT_ERROR_INVALID_FUNCTION_NAME;
    };
    *out = function.as_ptr();
    ZE_RESULT_SUCCESS
}
