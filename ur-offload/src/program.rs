//! Programs: a binary for each device, and the module loaded from it.

use std::ffi::CStr;
use std::sync::Arc;

use parking_lot::Mutex;
use ur_core::backend::dpcpp::OFFSET_SUFFIX;
use ur_core::backend::{self, Build, Built, Source};
use ur_core::{Error, Global, Goal, KernelHints, Result, ResultCode, error};

use crate::api::{Handle, answer, output, symbol_info, symbol_kind};
use crate::binary::{self, Signatures};
use crate::device::Device;
use crate::kernel::Kernel;
use crate::memory::{self, Place};

/// liboffload's lists of images and of errors have no locks of their own.
static LOADER: Mutex<()> = Mutex::new(());

/// Loaded code.
pub struct Module {
    pub device: Device,
    pub kernels: Arc<Signatures>,
    handle: Handle,
    /// The addresses of the variables that have been looked up.
    variables: Mutex<Vec<usize>>,
}

struct Code {
    device: Device,
    binary: Vec<u8>,
    kernels: Arc<Signatures>,
    module: Option<Arc<Module>>,
}

/// The code for each device of the context.
pub struct Program(Vec<Option<Code>>);

impl Module {
    fn load(Code { device, binary, kernels, .. }: &Code) -> Result<Self> {
        let (_loader, image) = (LOADER.lock(), binary::image(binary));
        // SAFETY: the device is a GPU, and the image is whole. liboffload copies and terminates it.
        let handle = output(|out| unsafe {
            device.api.olCreateProgram(device.handle, image.as_ptr(), image.len(), out)
        });
        let handle = handle.map_err(|error| match error.code() {
            ResultCode::ERROR_OUT_OF_DEVICE_MEMORY => error,
            _ => error.with_code(ResultCode::ERROR_PROGRAM_BUILD_FAILURE),
        })?;
        Ok(Self {
            device: *device,
            kernels: Arc::clone(kernels),
            handle,
            variables: Mutex::default(),
        })
    }

    /// A symbol, which lives as long as the module. Leaves the device current.
    pub fn symbol(&self, name: &CStr, kind: u32) -> Result<Handle> {
        let _loader = LOADER.lock();
        self.device.bind(0)?;
        // SAFETY: the program is alive.
        output(|out| unsafe { self.device.api.olGetSymbol(self.handle, name.as_ptr(), kind, out) })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.variables.get_mut().drain(..).for_each(memory::forget);
        let _loader = LOADER.lock();
        // SAFETY: queues hold a module while its kernels run.
        let unload = |()| unsafe { self.device.api.olDestroyProgram(self.handle) };
        // liboffload can unload only ELF files.
        if let Err(error) = self.device.bind(0).and_then(unload) {
            log::debug!("a program stays loaded: {error}");
        }
    }
}

impl Program {
    pub fn new(devices: &[Device], source: &Source) -> Result<Self> {
        let Source::Binaries(binaries) = source else { return Err(Error::unsupported("SPIR-V")) };
        let mut codes: Vec<_> = devices.iter().map(|_| None).collect();
        for (index, binary) in binaries {
            let device = devices[*index];
            let kernels = Arc::new(binary::signatures(device.vendor, binary)?);
            codes[*index] = Some(Code { device, binary: binary.clone(), kernels, module: None });
        }
        Ok(Self(codes))
    }

    fn modules(&self) -> impl Iterator<Item = Option<&Arc<Module>>> {
        self.0.iter().map(|code| code.as_ref()?.module.as_ref())
    }

    /// The module of a device, or else of any.
    fn module(&self, device: Option<usize>) -> Result<&Arc<Module>> {
        let mut modules = self.modules().enumerate();
        let found =
            modules.find_map(|(at, module)| module.filter(|_| device.is_none_or(|one| one == at)));
        found.ok_or_else(|| error!(ERROR_INVALID_PROGRAM_EXECUTABLE, "the program is not built"))
    }
}

impl backend::Program for Program {
    fn build(&mut self, build: &Build<'_>) -> Built<()> {
        Built::without_log(build.devices.iter().try_for_each(|&device| {
            // A binary is an object already.
            if let Some(code) = self.0[device].as_mut().filter(|_| build.goal == Goal::Executable) {
                code.module = Some(Arc::new(Module::load(code)?));
            }
            Ok(())
        }))
    }

    fn binary(&self, device: usize) -> Result<Vec<u8>> {
        Ok(self.0[device].as_ref().map(|code| code.binary.clone()).unwrap_or_default())
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        let kernels = &self.module(None)?.kernels;
        let is_variant = |name: &str| {
            name.strip_suffix(OFFSET_SUFFIX).is_some_and(|plain| kernels.contains_key(plain))
        };
        Ok(kernels.keys().filter(|name| !is_variant(name)).cloned().collect())
    }

    fn create_kernel(&self, name: &CStr, hints: &KernelHints) -> Result<Box<dyn backend::Kernel>> {
        Ok(Box::new(Kernel::new(self.modules(), &name.to_string_lossy(), hints)?))
    }

    fn global(&self, device: usize, symbol: &CStr) -> Result<Global> {
        let module = self.module(Some(device))?;
        let (symbol, device) =
            (module.symbol(symbol, symbol_kind::GLOBAL_VARIABLE)?, module.device);
        let ask = |query| {
            // SAFETY: the symbol is a variable of a live program.
            answer(|size, out| unsafe { device.api.olGetSymbolInfo(symbol, query, size, out) })
        };
        let address: usize = ask(symbol_info::GLOBAL_VARIABLE_ADDRESS)?;
        let size = ask(symbol_info::GLOBAL_VARIABLE_SIZE)?;
        let mut variables = module.variables.lock();
        if !variables.contains(&address) {
            variables.push(address);
            memory::remember(address, size, Place::Device(device.handle));
        }
        Ok(Global { address: address as *mut _, size })
    }

    fn native_handle(&self) -> Result<usize> {
        self.module(None).map(|module| module.handle)
    }
}
