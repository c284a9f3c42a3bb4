//! Programs. Level Zero has no objects, so compiling only notes the options for the link.

mod module;
mod spirv;

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;

pub use module::Executable;
use ur_core::backend::{self, Build, Built, Source, downcast};
use ur_core::{Global, Goal, KernelHints, Result, ensure, error};

use crate::context::Context;
use crate::kernel::Kernel;

/// SPIR-V or a native binary, and how it is to be built.
#[derive(Clone)]
struct Unit {
    code: Arc<[u8]>,
    options: CString,
    /// The driver reads as many bytes as the module declares, which are at most eight.
    constants: BTreeMap<u32, [u8; 8]>,
}

/// What a program has for one device.
#[derive(Clone, Default)]
struct Target {
    units: Vec<Unit>,
    executable: Option<Arc<Executable>>,
}

pub struct Program {
    context: Context,
    /// One for each device of the context.
    targets: Vec<Target>,
    constants: BTreeMap<u32, [u8; 8]>,
}

fn join_options(first: &CStr, second: &CStr) -> CString {
    CString::new([first.to_bytes(), second.to_bytes()].join(&b' ').trim_ascii()).unwrap_or_default()
}

impl Program {
    fn empty(context: &Context) -> Self {
        let targets = vec![Target::default(); context.members.len()];
        Self { context: context.clone(), targets, constants: BTreeMap::new() }
    }

    pub fn new(context: &Context, source: &Source) -> Self {
        let target = |code: &[u8]| {
            let unit = Unit { code: code.into(), options: c"".into(), constants: BTreeMap::new() };
            Target { units: vec![unit], executable: None }
        };
        let mut program = Self::empty(context);
        match source {
            Source::Il(il) => program.targets.fill(target(il)),
            Source::Binaries(binaries) => {
                binaries.iter().for_each(|(device, code)| program.targets[*device] = target(code));
            }
        }
        program
    }

    pub fn link(
        context: &Context,
        inputs: &[&dyn backend::Program],
        build: &Build<'_>,
    ) -> Built<Box<dyn backend::Program>> {
        let mut program = Self::empty(context);
        for &input in inputs {
            let input = match downcast::<Self>(input) {
                Ok(input) => input,
                Err(error) => return Built::without_log(Err(error)),
            };
            for &device in build.devices {
                program.targets[device].units.extend(input.targets[device].units.iter().cloned());
            }
        }
        for unit in program.targets.iter_mut().flat_map(|target| &mut target.units) {
            unit.options = join_options(&unit.options, build.options);
        }
        let Built { result, logs } = program.make_executable(build.devices);
        Built { result: result.map(|()| Box::new(program) as _), logs }
    }

    fn make_executable(&mut self, devices: &[usize]) -> Built<()> {
        let mut logs = vec![String::new(); devices.len()];
        let result = devices.iter().zip(&mut logs).try_for_each(|(&device, log)| {
            let target = &mut self.targets[device];
            target.executable = Some(Executable::new(&self.context, device, &target.units, log)?);
            Ok(())
        });
        if result.is_err() {
            devices.iter().for_each(|&device| self.targets[device].executable = None);
        }
        Built { result, logs }
    }

    fn executable(&self, device: Option<usize>) -> Result<&Executable> {
        let targets = device.map_or(&self.targets[..], |device| &self.targets[device..=device]);
        let found = targets.iter().find_map(|target| target.executable.as_deref());
        found.ok_or_else(|| error!(ERROR_INVALID_PROGRAM_EXECUTABLE, "the program is not built"))
    }
}

impl backend::Program for Program {
    fn build(&mut self, build: &Build<'_>) -> Built<()> {
        for &device in build.devices {
            let target = &mut self.targets[device];
            target.executable = None;
            for unit in &mut target.units {
                (unit.options, unit.constants) = (build.options.into(), self.constants.clone());
            }
        }
        match build.goal {
            Goal::Object => Built::without_log(Ok(())),
            Goal::Executable => self.make_executable(build.devices),
        }
    }

    fn set_constant(&mut self, id: u32, value: &[u8]) -> Result<()> {
        // The driver would fail the build without a word, or read past a short value.
        let mut units = self.targets.iter().flat_map(|target| &target.units);
        let size = units.next().and_then(|unit| spirv::constant_size(&unit.code, id));
        let size =
            size.ok_or_else(|| error!(ERROR_INVALID_SPEC_ID, "the module has no constant {id}"))?;
        let (mut padded, given) = ([0; 8], value.len());
        ensure!(given == size, ERROR_INVALID_VALUE, "constant {id} has {size} bytes, not {given}");
        padded[..size].copy_from_slice(value);
        self.constants.insert(id, padded);
        Ok(())
    }

    fn binary(&self, device: usize) -> Result<Vec<u8>> {
        match &self.targets[device] {
            Target { executable: Some(executable), .. } => executable.binary(),
            Target { units, .. } => Ok(match &units[..] {
                [unit] if unit.constants.is_empty() => unit.code.to_vec(),
                _ => Vec::new(),
            }),
        }
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        self.executable(None)?.kernel_names()
    }

    fn create_kernel(&self, name: &CStr, hints: &KernelHints) -> Result<Box<dyn backend::Kernel>> {
        let executables = self.targets.iter().map(|target| target.executable.as_ref());
        Ok(Box::new(Kernel::new(executables, name, hints)?))
    }

    fn global(&self, device: usize, symbol: &CStr) -> Result<Global> {
        self.executable(Some(device))?.global(symbol)
    }

    fn function_address(&self, device: usize, name: &CStr) -> Result<usize> {
        self.executable(Some(device))?.function_address(name)
    }

    fn native_handle(&self) -> Result<usize> {
        Ok(self.executable(None)?.only_module()? as usize)
    }
}
