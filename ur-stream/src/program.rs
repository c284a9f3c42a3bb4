//! Programs: an image for each device, and the module loaded from it.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use parking_lot::Mutex;
use ur_core::backend::dpcpp::OFFSET_SUFFIX;
use ur_core::backend::{self, Build, Built, Source, downcast};
use ur_core::{Error, Global, Goal, KernelHints, Result, ResultCode, error};

use crate::device::Gpu;
use crate::driver;
use crate::kernel::{Entry, Kernel};

/// Loaded code. Its kernels keep it alive, and gathered launches keep those.
pub(crate) struct Module {
    pub gpu: &'static Gpu,
    pub handle: driver::Module,
    pub image: Arc<[u8]>,
}

impl Module {
    pub fn load(gpu: &'static Gpu, image: Arc<[u8]>, options: &CStr) -> Built<Self> {
        // SAFETY: the device is current.
        let Built { result, logs } =
            in_context(gpu, || unsafe { gpu.driver.load(&image, options) });
        Built { result: result.map(|handle| Self { gpu, handle, image }), logs }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: nothing can launch the module's kernels any more, and none is left running.
        self.gpu.clean_up(|driver| unsafe {
            driver.synchronize_device().and_then(|()| driver.unload(self.handle))
        });
    }
}

fn in_context<T>(gpu: &Gpu, tool: impl FnOnce() -> Built<T>) -> Built<T> {
    gpu.with(|_| Ok(tool())).unwrap_or_else(|error| Built::without_log(Err(error)))
}

struct Code {
    gpu: &'static Gpu,
    /// The caller's binary, which may hold images for other devices too.
    binary: Vec<u8>,
    image: Arc<[u8]>,
    module: Option<Arc<Module>>,
    /// Looking a kernel up takes many driver calls.
    entries: Mutex<HashMap<CString, Entry>>,
}

/// The code for each device of the context.
pub(crate) struct Program(Vec<Option<Code>>);

impl Code {
    fn new(gpu: &'static Gpu, binary: Vec<u8>) -> Result<Self> {
        let image = gpu.driver.select_image(gpu.ordinal, &binary)?.into();
        Ok(Self { gpu, binary, image, module: None, entries: Mutex::default() })
    }

    fn load(&mut self, options: &CStr, log: &mut String) -> Result<()> {
        self.module = None;
        self.entries.get_mut().clear();
        let loaded = Module::load(self.gpu, Arc::clone(&self.image), options);
        log.extend(loaded.logs);
        self.module = Some(Arc::new(loaded.result?));
        Ok(())
    }

    fn entry(&self, name: &CStr) -> Result<Option<Entry>> {
        let Some(module) = &self.module else { return Ok(None) };
        let mut entries = self.entries.lock();
        if !entries.contains_key(name) {
            entries.insert(name.into(), Entry::find(module, name)?);
        }
        Ok(entries.get(name).cloned())
    }
}

/// Runs a step for each device of a build, and collects the logs.
fn for_each_device(
    build: &Build<'_>,
    mut step: impl FnMut(usize, &mut String) -> Result<()>,
) -> Built<()> {
    let mut logs = vec![String::new(); build.devices.len()];
    let result =
        build.devices.iter().zip(&mut logs).try_for_each(|(&device, log)| step(device, log));
    Built { result, logs }
}

impl Program {
    pub fn new(gpus: &[&'static Gpu], source: &Source) -> Result<Self> {
        let Source::Binaries(binaries) = source else { return Err(Error::unsupported("SPIR-V")) };
        let mut program = Self(gpus.iter().map(|_| None).collect());
        for (device, binary) in binaries {
            program.0[*device] = Some(Code::new(gpus[*device], binary.clone())?);
        }
        Ok(program)
    }

    pub fn link(
        gpus: &[&'static Gpu],
        inputs: &[&dyn backend::Program],
        build: &Build<'_>,
    ) -> Built<Self> {
        let mut program = Self(gpus.iter().map(|_| None).collect());
        let Built { result, logs } = for_each_device(build, |device, log| {
            let gpu = gpus[device];
            let codes = inputs
                .iter()
                .map(|&input| downcast::<Self>(input)?.code(device))
                .collect::<Result<Vec<_>>>()?;
            let binary = if let [only] = codes[..] {
                // Finished code cannot go through the linker, and alone it need not.
                only.binary.clone()
            } else {
                let images: Vec<_> = codes.iter().map(|code| &*code.image).collect();
                // SAFETY: the device is current.
                let linked = in_context(gpu, || unsafe { gpu.driver.link(&images, build.options) });
                log.extend(linked.logs);
                linked.result?
            };
            program.0[device].insert(Code::new(gpu, binary)?).load(build.options, log)
        });
        Built { result: result.map(|()| program), logs }
    }

    fn code(&self, device: usize) -> Result<&Code> {
        self.0[device]
            .as_ref()
            .ok_or_else(|| error!(ERROR_INVALID_DEVICE, "the program has no code for the device"))
    }

    fn module(&self, device: Option<usize>) -> Result<&Arc<Module>> {
        let codes = device.map_or(&self.0[..], |device| &self.0[device..=device]);
        let module = codes.iter().flatten().find_map(|code| code.module.as_ref());
        module.ok_or_else(|| error!(ERROR_INVALID_PROGRAM_EXECUTABLE, "the program is not built"))
    }
}

impl backend::Program for Program {
    fn build(&mut self, build: &Build<'_>) -> Built<()> {
        for_each_device(build, |device, log| match &mut self.0[device] {
            Some(code) if build.goal == Goal::Executable => code.load(build.options, log),
            // An image is an object already.
            _ => Ok(()),
        })
    }

    fn binary(&self, device: usize) -> Result<Vec<u8>> {
        Ok(self.code(device)?.binary.clone())
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        let Module { gpu, handle, image } = &**self.module(None)?;
        // SAFETY: the device is current, and the module is alive.
        let mut names = gpu.with(|driver| unsafe { driver.function_names(*handle, image) })?;
        names.sort();
        let is_variant = |name: &str| {
            name.strip_suffix(OFFSET_SUFFIX).is_some_and(|plain| {
                names.binary_search_by(|other| other.as_str().cmp(plain)).is_ok()
            })
        };
        Ok(names.iter().filter(|name| !is_variant(name)).cloned().collect())
    }

    fn create_kernel(&self, name: &CStr, hints: &KernelHints) -> Result<Box<dyn backend::Kernel>> {
        let entry = |code: &Option<Code>| code.as_ref().map_or(Ok(None), |code| code.entry(name));
        Ok(Box::new(Kernel::new(self.0.iter().map(entry).collect::<Result<Vec<_>>>()?, hints)))
    }

    fn global(&self, device: usize, symbol: &CStr) -> Result<Global> {
        let module = self.module(Some(device))?;
        // SAFETY: the device is current, and the module is alive.
        let found = module.gpu.with(|driver| unsafe { driver.global(module.handle, symbol) })?;
        let (address, size) =
            found.ok_or_else(|| error!(ERROR_INVALID_VALUE, "the module has no {symbol:?}"))?;
        Ok(Global { address: address as *mut _, size })
    }

    fn function_address(&self, device: usize, name: &CStr) -> Result<usize> {
        let entry = self.code(device)?.entry(name)?;
        let missing =
            || Error::new(ResultCode::ERROR_INVALID_PROGRAM_EXECUTABLE, "the program is not built");
        Ok(entry.ok_or_else(missing)?.plain.handle.0)
    }

    fn native_handle(&self) -> Result<usize> {
        self.module(None).map(|module| module.handle.0)
    }
}
