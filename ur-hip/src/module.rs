//! Loaded code objects, and what their metadata says.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::Arc;

use parking_lot::Mutex;
use ur_core::{Result, error};
use ur_stream::{Attribute, Function, FunctionFacts, Module};

use crate::api::{call, output};
use crate::binary::{self, CodeObject, Kernel};
use crate::compiler;
use crate::driver::Hip;

/// HIP can neither list a module's kernels nor describe their arguments.
#[derive(Default)]
pub struct Modules(Mutex<HashMap<usize, Arc<Loaded>>>);

pub struct Loaded {
    pub kernels: HashMap<String, Kernel>,
    shared_memory: usize,
    /// HIP does not copy a code object. An image that is not source is kept by `ur-stream`.
    _compiled: Option<Vec<u8>>,
}

impl Modules {
    pub fn get(&self, module: Module) -> Result<Arc<Loaded>> {
        let found = self.0.lock().get(&module.0).cloned();
        found.ok_or_else(|| error!(ERROR_INVALID_PROGRAM, "the module is not loaded"))
    }
}

impl Loaded {
    pub fn kernel(&self, name: &CStr) -> Option<&Kernel> {
        self.kernels.get(name.to_str().ok()?)
    }
}

impl Hip {
    pub fn compile(
        &self,
        device: usize,
        source: &[u8],
        options: &CStr,
        log: &mut String,
    ) -> Result<Vec<u8>> {
        match &self.compiler {
            Some(Ok(rtc)) => {
                compiler::compile(rtc, source, &self.devices[device].architecture, options, log)
            }
            Some(Err(finding)) => Err(error!(ERROR_COMPILER_NOT_AVAILABLE, "{finding}")),
            None => Err(error!(ERROR_INVALID_DEVICE, "HIP has no device")),
        }
    }

    /// # Safety
    /// As for [`ur_stream::Driver::load`].
    pub unsafe fn load_module(
        &self,
        image: &[u8],
        options: &CStr,
        log: &mut String,
    ) -> Result<Module> {
        let device = self.current_device()?;
        let code = match binary::source(image) {
            Some(source) => Cow::Owned(self.compile(device, source, options, log)?),
            None => Cow::Borrowed(image),
        };
        let kernels = CodeObject::parse(&code)?.kernels;
        // SAFETY: the code object is whole, and lives as long as the module.
        let module = unsafe {
            output(|out| call!(self.api => hipModuleLoadData(out, code.as_ptr().cast())))
        }?;
        let loaded = Loaded {
            kernels,
            shared_memory: self.devices[device].attribute(Attribute::SharedMemory) as usize,
            _compiled: if let Cow::Owned(code) = code { Some(code) } else { None },
        };
        self.modules.0.lock().insert(module as usize, Arc::new(loaded));
        Ok(Module(module as usize))
    }

    /// # Safety
    /// As for [`ur_stream::Driver::unload`].
    pub unsafe fn unload_module(&self, module: Module) -> Result<()> {
        // Taken out first, since another thread's new module may get the same handle.
        let _loaded = self.modules.0.lock().remove(&module.0);
        // SAFETY: the caller gives the same guarantee.
        unsafe { call!(self.api => hipModuleUnload(module.0 as _)) }
    }

    /// # Safety
    /// As for [`ur_stream::Driver::function`].
    pub unsafe fn find_function(
        &self,
        module: Module,
        name: &CStr,
    ) -> Result<Option<(Function, FunctionFacts)>> {
        let loaded = self.modules.get(module)?;
        let Some(kernel) = loaded.kernel(name) else { return Ok(None) };
        // SAFETY: the caller vouches for the module.
        let function = unsafe {
            output(|out| call!(self.api => hipModuleGetFunction(out, module.0 as _, name.as_ptr())))
        }?;
        Ok(Some((Function(function as usize), kernel.facts(loaded.shared_memory)?)))
    }
}
