//! Compiling, building and linking, and the report that each leaves.

use std::ffi::CString;

use ur_sys::{ProgramBinaryType, ProgramBuildStatus};

use super::{Code, Metadata, Program};
use crate::backend::{Build, Built, Source};
use crate::{Context, Device, Feature, Result, ResultCode, ensure, error, pool};

/// What a build makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// An object, to be linked.
    Object,
    /// A program whose kernels can run.
    Executable,
}

/// How the last build for a device went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildReport {
    /// Whether there was one, and whether it worked.
    pub status: ProgramBuildStatus,
    /// What it made.
    pub product: ProgramBinaryType,
    /// The caller's options.
    pub options: String,
    /// What the tools printed.
    pub log: String,
}

impl Default for BuildReport {
    fn default() -> Self {
        Self {
            status: ProgramBuildStatus::NONE,
            product: ProgramBinaryType::NONE,
            options: String::new(),
            log: String::new(),
        }
    }
}

impl BuildReport {
    pub(crate) fn is_executable(&self) -> bool {
        self.product == ProgramBinaryType::EXECUTABLE
    }
}

/// Runs `tool` for some devices of a context and files its reports. An error carries the logs.
fn run_tool<T>(
    devices: &[usize],
    options: &str,
    goal: Goal,
    reports: &mut [BuildReport],
    mut tool: impl FnMut(&Build<'_>) -> Built<T>,
) -> Result<T> {
    ensure!(!devices.is_empty(), ERROR_INVALID_SIZE, "a build needs a device");
    let text = CString::new(options)
        .map_err(|_| error!(ERROR_INVALID_VALUE, "the options {options:?} hold a NUL"))?;
    let mut logs = Vec::new();
    let result = pool::with_relief(|_| {
        let built = tool(&Build { devices, options: &text, goal });
        logs = built.logs;
        built.result
    });
    let (status, product) = match (&result, goal) {
        (Err(_), _) => (ProgramBuildStatus::ERROR, ProgramBinaryType::NONE),
        (Ok(_), Goal::Object) => (ProgramBuildStatus::SUCCESS, ProgramBinaryType::COMPILED_OBJECT),
        (Ok(_), Goal::Executable) => (ProgramBuildStatus::SUCCESS, ProgramBinaryType::EXECUTABLE),
    };
    for (position, &device) in devices.iter().enumerate() {
        let printed = logs.get(position).filter(|log| !log.trim().is_empty()).cloned();
        let log = printed.or_else(|| result.as_ref().err().map(|error| error.message().into()));
        let (options, log) = (options.into(), log.unwrap_or_default());
        reports[device] = BuildReport { status, product, options, log };
    }
    logs.dedup();
    result.map_err(|error| match logs.join("\n").trim() {
        "" => error,
        log => error.context(log),
    })
}

fn positions(context: &Context, devices: &[Device]) -> Result<Vec<usize>> {
    let mut positions =
        devices.iter().map(|device| context.index_of(device)).collect::<Result<Vec<_>>>()?;
    positions.sort_unstable();
    positions.dedup();
    Ok(positions)
}

impl Program {
    /// Makes the program executable on all its devices. An error's message holds the log.
    pub fn build(&self, options: &str) -> Result<()> {
        self.build_for(&self.devices(), options, Goal::Executable)
    }

    /// Compiles the program on all its devices, for [`Program::link`].
    pub fn compile(&self, options: &str) -> Result<()> {
        self.build_for(&self.devices(), options, Goal::Object)
    }

    /// Builds or compiles the program for some of its devices.
    pub fn build_for(&self, devices: &[Device], options: &str, goal: Goal) -> Result<()> {
        let positions = positions(self.context(), devices)?;
        if let Some(&missing) = positions.iter().find(|device| !self.0.devices.contains(device)) {
            let name = self.context().devices()[missing].name();
            return Err(error!(ERROR_INVALID_DEVICE, "the program has no code for {name}"));
        }
        let Code { backend, reports } = &mut *self.0.code.write();
        let backend = backend.as_mut().filter(|_| self.0.source.is_some());
        let backend = backend.ok_or_else(|| {
            error!(ERROR_INVALID_OPERATION, "a program that came from a link cannot be built again")
        })?;
        run_tool(&positions, options, goal, reports, |build| backend.build(build))
    }

    /// Links compiled programs into an executable for all devices of the first.
    pub fn link(context: &Context, inputs: &[Self], options: &str) -> Result<Self> {
        let devices = inputs.first().map(Self::devices).unwrap_or_default();
        let (program, outcome) = Self::link_for(context, &devices, inputs, options)?;
        outcome.map(|()| program)
    }

    /// Links for some devices. If the linker ran there is a program, to hold its report, and
    /// the inner result says whether it worked.
    pub fn link_for(
        context: &Context,
        devices: &[Device],
        inputs: &[Self],
        options: &str,
    ) -> Result<(Self, Result<()>)> {
        ensure!(!inputs.is_empty(), ERROR_INVALID_SIZE, "a link needs a program");
        devices.iter().try_for_each(|device| device.require(Feature::ProgramLink))?;
        let positions = positions(context, devices)?;
        let mut metadata = Metadata::default();
        // The same program may be given twice.
        let codes: Vec<_> = inputs.iter().map(|input| input.0.code.read_recursive()).collect();
        let mut backends = Vec::new();
        for (index, (input, code)) in inputs.iter().zip(&codes).enumerate() {
            context.require_same(input.context(), "program")?;
            let built =
                |&device: &usize| code.reports[device].status == ProgramBuildStatus::SUCCESS;
            let from_binaries = matches!(input.0.source, Some(Source::Binaries(_)))
                && positions.iter().all(|device| input.0.devices.contains(device));
            let backend =
                code.backend.as_deref().filter(|_| from_binaries || positions.iter().all(built));
            backends.push(backend.ok_or_else(|| {
                error!(
                    ERROR_INVALID_OPERATION,
                    "program {index} of the link is not compiled for every device"
                )
            })?);
            metadata.merge(&input.0.metadata);
        }
        let mut reports = vec![BuildReport::default(); context.devices().len()];
        let linked = run_tool(&positions, options, Goal::Executable, &mut reports, |build| {
            context.backend().link(&backends, build)
        });
        let (backend, outcome) = match linked {
            Ok(backend) => (Some(backend), Ok(())),
            Err(error) if error.code() == ResultCode::ERROR_PROGRAM_BUILD_FAILURE => {
                (None, Err(error.with_code(ResultCode::ERROR_PROGRAM_LINK_FAILURE)))
            }
            Err(error) => (None, Err(error)),
        };
        Ok((Self::assemble(context, None, positions, metadata, Code { backend, reports }), outcome))
    }

    /// How the last build for a device went.
    pub fn report(&self, device: &Device) -> Result<BuildReport> {
        Ok(self.0.code.read().reports[self.context().index_of(device)?].clone())
    }
}
