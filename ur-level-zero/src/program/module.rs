//! The driver's modules: making and linking them, and finding what is in them.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use level_zero_sys::*;
use ur_core::{Global, Result, ResultCode, error};

use super::{Unit, join_options, spirv};
use crate::api::{Owned, call, list, query, text};
use crate::context::Context;

type Module = Owned<_ze_module_handle_t>;

/// A program built for one device: one module, or several that are linked dynamically.
pub struct Executable {
    modules: Vec<Module>,
    pub context: Context,
    pub device: usize,
}

impl Executable {
    /// Links all SPIR-V into one module. Each native binary stays a module of its own.
    pub(super) fn new(
        context: &Context,
        device: usize,
        units: &[Unit],
        log: &mut String,
    ) -> Result<Arc<Self>> {
        let mut this = Self { modules: Vec::new(), context: context.clone(), device };
        let (il, native): (Vec<_>, Vec<_>) =
            units.iter().partition(|unit| spirv::is_spirv(&unit.code));
        if !il.is_empty() {
            this.add_module(ZE_MODULE_FORMAT_IL_SPIRV, &il, log)?;
        }
        for unit in native {
            this.add_module(ZE_MODULE_FORMAT_NATIVE, &[unit], log)?;
        }
        this.resolve_imports(log)?;
        Ok(Arc::new(this))
    }

    fn add_module(
        &mut self,
        format: ze_module_format_t,
        units: &[&Unit],
        log: &mut String,
    ) -> Result<()> {
        fn each<T, U>(items: &[T], map: impl FnMut(&T) -> U) -> Vec<U> {
            items.iter().map(map).collect()
        }
        let mut tables: Vec<(Vec<u32>, Vec<*const c_void>)> = each(units, |unit| {
            unit.constants.iter().map(|(&id, value)| (id, value.as_ptr().cast())).unzip()
        });
        let describe = |(ids, values): &mut (Vec<u32>, Vec<_>)| ze_module_constants_t {
            numConstants: ids.len() as u32,
            // The validation layer reads the first of each, however many there are.
            pConstantIds: if ids.is_empty() { null() } else { ids.as_ptr() },
            pConstantValues: if ids.is_empty() { null_mut() } else { values.as_mut_ptr() },
        };
        let tables: Vec<_> = tables.iter_mut().map(describe).collect();
        let specialized = tables.iter().any(|table| table.numConstants != 0);
        let mut constants = each(&tables, std::ptr::from_ref);
        let sizes = each(units, |unit| unit.code.len());
        let mut inputs = each(units, |unit| unit.code.as_ptr());
        let options = each(units, |unit| {
            // Without it, Intel's compiler leaves variables out of the symbol table.
            let symbols =
                spirv::exports_variables(&unit.code).then_some(c"-ze-take-global-address");
            join_options(&unit.options, symbols.unwrap_or_default())
        });
        let mut options = each(&options, |options| options.as_ptr());
        let several = ze_module_program_exp_desc_t {
            count: units.len() as u32,
            inputSizes: sizes.as_ptr(),
            pInputModules: inputs.as_mut_ptr(),
            pBuildFlags: options.as_mut_ptr(),
            pConstants: if specialized { constants.as_mut_ptr() } else { null_mut() },
            ..Structure::new()
        };
        let description = ze_module_desc_t {
            format,
            inputSize: sizes[0],
            pInputModule: inputs[0],
            pBuildFlags: options[0],
            pConstants: if specialized { constants[0] } else { null() },
            ..Structure::extended_by(if units.len() > 1 {
                (&raw const several).cast()
            } else {
                null()
            })
        };
        let (api, context) = (self.context.api, self.context.raw());
        let device = self.context.members[self.device].gpu.raw();
        // SAFETY: all that the description points to is alive, and kernels keep the module alive.
        let module = with_log(api, log, |log| unsafe {
            Owned::new(
                api.zeModuleDestroy,
                |out| call!(api => zeModuleCreate(context, device, &description, out, log)),
            )
        });
        // Intel's drivers blame the argument, or the build, for a binary that is not their own.
        self.modules.push(module.map_err(|error| match error.code() {
            ResultCode::ERROR_INVALID_ARGUMENT | ResultCode::ERROR_PROGRAM_BUILD_FAILURE
                if format == ZE_MODULE_FORMAT_NATIVE =>
            {
                error.with_code(ResultCode::ERROR_INVALID_BINARY)
            }
            _ => error,
        })?);
        Ok(())
    }

    /// A module with unresolved symbols is made without complaint; only a link names them.
    fn resolve_imports(&self, log: &mut String) -> Result<()> {
        let api = self.context.api;
        let mut modules: Vec<_> = self.modules.iter().map(Owned::raw).collect();
        let mut flags = 0;
        for &module in &modules {
            // SAFETY: the module is live.
            let ask = |out| unsafe { call!(api => zeModuleGetProperties(module, out)) };
            flags |= query(Structure::new(), ask)?.flags;
        }
        if flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS == 0 {
            return Ok(());
        }
        // SAFETY: the modules are live, and no other thread has them yet.
        with_log(api, log, |log| unsafe {
            call!(api => zeModuleDynamicLink(modules.len() as u32, modules.as_mut_ptr(), log))
        })
    }

    /// The first answer of a module, or else the last error.
    pub fn find<T>(&self, mut ask: impl FnMut(ze_module_handle_t) -> Result<T>) -> Result<T> {
        let mut modules = self.modules.iter();
        let first =
            modules.next().ok_or_else(|| error!(ERROR_INVALID_PROGRAM, "it has no code"))?;
        modules.fold(ask(first.raw()), |found, module| found.or_else(|_| ask(module.raw())))
    }

    pub fn only_module(&self) -> Result<ze_module_handle_t> {
        match &self.modules[..] {
            [module] => Ok(module.raw()),
            _ => Err(error!(ERROR_INVALID_OPERATION, "the program is several linked modules")),
        }
    }

    pub fn binary(&self) -> Result<Vec<u8>> {
        let Ok(module) = self.only_module() else { return Ok(Vec::new()) };
        // SAFETY: the module is live, and there is room for `size` bytes.
        list(0, |size, out| unsafe {
            call!(self.context.api => zeModuleGetNativeBinary(module, size, out))
        })
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for module in &self.modules {
            // SAFETY: the module is live, there is room for `count` names, and it owns the strings.
            unsafe {
                let found = list(
                    null(),
                    |count, out| call!(self.context.api => zeModuleGetKernelNames(module.raw(), count, out)),
                )?;
                names.extend(
                    found.into_iter().map(|name| CStr::from_ptr(name).to_string_lossy().into()),
                );
            }
        }
        Ok(names)
    }

    pub fn global(&self, symbol: &CStr) -> Result<Global> {
        let (api, symbol) = (self.context.api, symbol.as_ptr());
        let (mut size, mut address) = (0, null_mut());
        // SAFETY: the module is live.
        let found = self.find(|module| unsafe {
            call!(api => zeModuleGetGlobalPointer(module, symbol, &mut size, &mut address))
        });
        found.map(|()| Global { address, size }).map_err(|error| match error.code() {
            ResultCode::ERROR_INVALID_ARGUMENT => error.with_code(ResultCode::ERROR_INVALID_VALUE),
            _ => error,
        })
    }

    pub fn function_address(&self, name: &CStr) -> Result<usize> {
        let mut address = null_mut();
        // SAFETY: the module is live.
        let found = self.find(|module| unsafe {
            call!(self.context.api => zeModuleGetFunctionPointer(module, name.as_ptr(), &mut address))
        });
        let Err(error) = found else { return Ok(address as usize) };
        // Drivers give one error for a kernel, which has no address, and for an unknown name.
        Err(error.clone().with_code(match error.code() {
            ResultCode::ERROR_INVALID_ARGUMENT
            | ResultCode::ERROR_FUNCTION_ADDRESS_NOT_AVAILABLE => {
                if self.kernel_names()?.iter().any(|kernel| kernel.as_bytes() == name.to_bytes()) {
                    ResultCode::ERROR_FUNCTION_ADDRESS_NOT_AVAILABLE
                } else {
                    ResultCode::ERROR_INVALID_KERNEL_NAME
                }
            }
            code => code,
        }))
    }
}

/// Runs a call that may leave a log, whether or not it works, and adds the log to `text_so_far`.
fn with_log<T>(
    api: &Api,
    text_so_far: &mut String,
    run: impl FnOnce(*mut ze_module_build_log_handle_t) -> Result<T>,
) -> Result<T> {
    let mut log = null_mut();
    let result = run(&raw mut log);
    if !log.is_null() {
        // SAFETY: the log is ours, and there is room for `size` characters.
        unsafe {
            let read = list(0, |size, out| call!(api => zeModuleBuildLogGetString(log, size, out)));
            text_so_far.push_str(&text(&read.unwrap_or_default()));
            _ = call!(api => zeModuleBuildLogDestroy(log));
        }
    }
    result
}
