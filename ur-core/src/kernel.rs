//! Entry points of programs.

use std::ffi::CString;

use ur_sys::KernelCacheConfig;

use crate::handle::{Handle, State, object};
use crate::{Arg, Device, Feature, KernelHints, NdRange, Program, Result, backend, ensure, error};

object! {
    /// An entry point of a program. It holds no arguments: each launch brings its own.
    Kernel(KernelState)
}

pub(crate) struct KernelState {
    pub backend: Box<dyn backend::Kernel>,
    program: Program,
    name: String,
    argument_count: Option<usize>,
    /// For each device of the context, whether the program was executable there.
    runs_on: Vec<bool>,
}

impl State for KernelState {}

/// What a kernel needs and allows on one device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelLimits {
    /// The most work-items in a work-group.
    pub largest_group: usize,
    /// The most work-items in each dimension of a work-group.
    pub largest_group_shape: [usize; 3],
    /// Work-group sizes that are multiples of this run best.
    pub group_multiple: usize,
    /// The most work-items in a sub-group; zero if there are no sub-groups.
    pub sub_group_size: usize,
    /// Bytes of local memory that it uses, not counting local arguments.
    pub local_memory: usize,
    /// Bytes of private memory for each work-item.
    pub private_memory: usize,
    /// Registers for each work-item, if the driver tells.
    pub registers: Option<u32>,
    /// Bytes of registers spilled to memory, if the driver tells.
    pub spilled_bytes: Option<u32>,
    /// What its source asks for.
    pub hints: KernelHints,
}

impl KernelLimits {
    /// For backends: adds what the program's metadata says, and narrows the limits to match.
    #[must_use]
    pub fn with_hints(mut self, hints: KernelHints) -> Self {
        for (limit, most) in
            self.largest_group_shape.iter_mut().zip(hints.max_group_size.iter().flatten())
        {
            *limit = (*limit).min(*most);
        }
        self.largest_group =
            self.largest_group.min(hints.max_linear_group_size.unwrap_or(usize::MAX));
        Self { hints, ..self }
    }
}

impl Program {
    /// Finds a kernel by name. The program must be built.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let symbol = CString::new(name)
            .map_err(|_| error!(ERROR_INVALID_KERNEL_NAME, "{name:?} holds a NUL"))?;
        let code = self.0.code.read();
        let backend = code.executable(None)?.create_kernel(&symbol, &self.0.metadata.hints(name));
        let backend = backend.map_err(|error| error.context(format_args!("kernel {name}")))?;
        Ok(Kernel(Handle::new(KernelState {
            argument_count: backend.argument_count(),
            backend,
            program: self.clone(),
            name: name.into(),
            runs_on: code.reports.iter().map(|report| report.is_executable()).collect(),
        })))
    }
}

impl Kernel {
    /// Its name in the program.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The program that it is part of.
    #[inline]
    pub fn program(&self) -> &Program {
        &self.0.program
    }

    /// How many arguments it takes, if the driver tells.
    #[inline]
    pub fn argument_count(&self) -> Option<usize> {
        self.0.argument_count
    }

    /// What it needs and allows on a device.
    pub fn limits(&self, device: &Device) -> Result<KernelLimits> {
        let device = self.program().context().index_of(device)?;
        self.require_built_for(device)?;
        self.0.backend.limits(device)
    }

    /// A good work-group size for a range.
    pub fn suggest_group_size(&self, device: &Device, range: &NdRange) -> Result<[usize; 3]> {
        range.check()?;
        let range = NdRange { local: None, global: range.global.map(|size| size.max(1)), ..*range };
        range.group_size(&self.limits(device)?, NdRange::PREFERRED_GROUP)
    }

    /// The most work-groups of `items` work-items, each with `local_memory` bytes from arguments,
    /// that a cooperative launch can have.
    pub fn cooperative_groups(
        &self,
        device: &Device,
        items: usize,
        local_memory: usize,
    ) -> Result<u32> {
        device.require(Feature::CooperativeLaunch)?;
        ensure!(items != 0, ERROR_INVALID_WORK_GROUP_SIZE, "a work-group cannot be empty");
        if items > self.limits(device)?.largest_group {
            return Ok(0);
        }
        self.0.backend.cooperative_groups(
            self.program().context().index_of(device)?,
            items,
            local_memory,
        )
    }

    /// The attributes of its declaration, as text.
    pub fn attributes(&self) -> Result<String> {
        self.0.backend.attributes()
    }

    /// Hints how to split a cache that also holds local memory.
    pub fn prefer_cache(&self, config: KernelCacheConfig) -> Result<()> {
        self.0.backend.prefer_cache(config)
    }

    /// The driver's handle.
    pub fn native_handle(&self) -> Result<usize> {
        self.program().context().require(Feature::NativeHandles)?;
        self.0.backend.native_handle()
    }

    #[inline]
    pub(crate) fn require_built_for(&self, device: usize) -> Result<()> {
        ensure!(
            self.0.runs_on[device],
            ERROR_INVALID_PROGRAM_EXECUTABLE,
            "kernel {} is not built for {}",
            self.name(),
            self.program().context().devices()[device].name()
        );
        Ok(())
    }

    #[inline]
    pub(crate) fn check_arguments(&self, args: &[Arg<'_>]) -> Result<()> {
        if let Some(count) = self.argument_count().filter(|&count| count != args.len()) {
            let error = error!(
                ERROR_INVALID_KERNEL_ARGS,
                "kernel {} takes {count} arguments, not {}",
                self.name(),
                args.len()
            );
            let surplus = crate::ResultCode::ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
            return Err(if args.len() > count { error.with_code(surplus) } else { error });
        }
        match args.iter().position(|arg| matches!(arg, Arg::Local(0) | Arg::Value([]))) {
            Some(index) => Err(error!(
                ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
                "argument {index} of kernel {} has size zero",
                self.name()
            )),
            None => Ok(()),
        }
    }
}
