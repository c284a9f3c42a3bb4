//! Device code.

mod build;
mod metadata;

use std::ffi::{CString, c_void};

pub use build::{BuildReport, Goal};
pub use metadata::{KernelHints, Metadata, MetadataValue};
use parking_lot::RwLock;

use crate::backend::{self, Source};
use crate::handle::{Handle, State, object};
use crate::{Context, Device, Feature, Result, ensure, error};

object! {
    /// Device code: made from SPIR-V or binaries, then built, or compiled and linked.
    Program(ProgramState)
}

pub(crate) struct ProgramState {
    pub code: RwLock<Code>,
    context: Context,
    /// `None` if it came from a link.
    source: Option<Source>,
    devices: Vec<usize>,
    pub metadata: Metadata,
}

impl State for ProgramState {}

pub(crate) struct Code {
    /// `None` after a link that failed.
    backend: Option<Box<dyn backend::Program>>,
    /// One for each device of the context.
    pub reports: Vec<BuildReport>,
}

/// A program's variable on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Global {
    /// Its address, which works like device USM while the program lives.
    pub address: *mut c_void,
    /// Its size in bytes.
    pub size: usize,
}

const SPIRV_MAGIC: u32 = 0x0723_0203;
const SPIRV_HEADER_SIZE: usize = 20;

impl Code {
    /// The backend's program, if it is executable on `device`, or on any device for `None`.
    pub fn executable(&self, device: Option<usize>) -> Result<&dyn backend::Program> {
        let reports = device.map_or(&self.reports[..], |device| &self.reports[device..=device]);
        let backend =
            self.backend.as_deref().filter(|_| reports.iter().any(BuildReport::is_executable));
        backend.ok_or_else(|| error!(ERROR_INVALID_PROGRAM_EXECUTABLE, "the program is not built"))
    }

    fn backend(&self) -> Result<&dyn backend::Program> {
        self.backend
            .as_deref()
            .ok_or_else(|| error!(ERROR_INVALID_PROGRAM, "the program's link failed"))
    }
}

fn symbol(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| error!(ERROR_INVALID_VALUE, "the name {name:?} holds a NUL"))
}

impl Program {
    /// Makes a program from a SPIR-V module, for every device of the context.
    pub fn from_il(context: &Context, il: &[u8]) -> Result<Self> {
        Self::new(context, Source::Il(il.to_vec()), Metadata::default())
    }

    /// Makes a program from a binary in the device's own format, such as PTX.
    pub fn from_binary(context: &Context, device: &Device, binary: &[u8]) -> Result<Self> {
        Self::from_binaries(context, &[(device, binary)], Metadata::default())
    }

    /// Makes a program from a binary for each of some devices, and their compiler's metadata.
    pub fn from_binaries(
        context: &Context,
        binaries: &[(&Device, &[u8])],
        metadata: Metadata,
    ) -> Result<Self> {
        let own = |&(device, binary): &(_, &[u8])| Ok((context.index_of(device)?, binary.to_vec()));
        Self::new(
            context,
            Source::Binaries(binaries.iter().map(own).collect::<Result<_>>()?),
            metadata,
        )
    }

    /// Like [`Program::from_il`], with the compiler's metadata.
    pub fn from_il_with_metadata(context: &Context, il: &[u8], metadata: Metadata) -> Result<Self> {
        Self::new(context, Source::Il(il.to_vec()), metadata)
    }

    fn new(context: &Context, source: Source, metadata: Metadata) -> Result<Self> {
        let devices = match &source {
            Source::Il(il) => {
                context.require(Feature::IlProgram)?;
                ensure!(
                    il.starts_with(&SPIRV_MAGIC.to_ne_bytes())
                        && il.len() >= SPIRV_HEADER_SIZE
                        && il.len().is_multiple_of(4),
                    ERROR_INVALID_BINARY,
                    "the {} bytes given as IL are not a SPIR-V module",
                    il.len()
                );
                (0..context.devices().len()).collect()
            }
            Source::Binaries(binaries) => {
                let mut devices = Vec::new();
                for (device, binary) in binaries {
                    let name = context.devices()[*device].name();
                    ensure!(
                        !binary.is_empty(),
                        ERROR_INVALID_SIZE,
                        "the binary for {name} is empty"
                    );
                    ensure!(
                        !devices.contains(device),
                        ERROR_INVALID_DEVICE,
                        "{name} has two binaries"
                    );
                    devices.push(*device);
                }
                ensure!(!devices.is_empty(), ERROR_INVALID_SIZE, "a program needs a binary");
                devices
            }
        };
        let backend = Some(context.backend().create_program(&source)?);
        let reports = vec![BuildReport::default(); context.devices().len()];
        Ok(Self::assemble(context, Some(source), devices, metadata, Code { backend, reports }))
    }

    fn assemble(
        context: &Context,
        source: Option<Source>,
        devices: Vec<usize>,
        metadata: Metadata,
        code: Code,
    ) -> Self {
        let (code, context) = (RwLock::new(code), context.clone());
        Self(Handle::new(ProgramState { code, context, source, devices, metadata }))
    }

    /// The context that it belongs to.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// The devices that it has code for.
    pub fn devices(&self) -> Vec<Device> {
        self.0.devices.iter().map(|&device| self.context().devices()[device].clone()).collect()
    }

    /// The SPIR-V that it was made from, if it was.
    pub fn il(&self) -> Option<&[u8]> {
        match &self.0.source {
            Some(Source::Il(il)) => Some(il),
            _ => None,
        }
    }

    /// Sets a specialization constant of a SPIR-V program, for the builds that follow.
    pub fn set_constant(&self, id: u32, value: &[u8]) -> Result<()> {
        self.context().require(Feature::SpecializationConstants)?;
        ensure!(!value.is_empty(), ERROR_INVALID_VALUE, "constant {id} was given no bytes");
        let mut code = self.0.code.write();
        let backend = code.backend.as_mut().filter(|_| self.0.source.is_some());
        let backend = backend
            .ok_or_else(|| error!(ERROR_INVALID_PROGRAM, "a linked program has no constants"))?;
        backend.set_constant(id, value)
    }

    /// A binary for [`Program::from_binary`]; empty if the program has none for the device yet.
    pub fn binary(&self, device: &Device) -> Result<Vec<u8>> {
        let device = self.context().index_of(device)?;
        if !self.0.devices.contains(&device) {
            return Ok(Vec::new());
        }
        self.0.code.read().backend()?.binary(device)
    }

    /// The names of its kernels. The program must be built.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        self.0.code.read().executable(None)?.kernel_names()
    }

    /// Finds a variable by its symbol, or by the name that the metadata gives it.
    pub fn global(&self, device: &Device, name: &str) -> Result<Global> {
        device.require(Feature::GlobalVariables)?;
        let device = self.context().index_of(device)?;
        let symbol = symbol(self.0.metadata.symbol(name).unwrap_or(name))?;
        let found = self.0.code.read().executable(Some(device))?.global(device, &symbol);
        found.map_err(|error| error.context(format_args!("global variable {name}")))
    }

    /// The device address of a function.
    pub fn function_address(&self, device: &Device, name: &str) -> Result<usize> {
        let device = self.context().index_of(device)?;
        self.0.code.read().executable(Some(device))?.function_address(device, &symbol(name)?)
    }

    /// The driver's handle.
    pub fn native_handle(&self) -> Result<usize> {
        self.context().require(Feature::NativeHandles)?;
        self.0.code.read().backend()?.native_handle()
    }
}
