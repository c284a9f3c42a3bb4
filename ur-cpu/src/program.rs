//! Programs and kernels.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Arc;

use ur_core::backend::{self, Build, Built, Source, downcast};
use ur_core::{Error, Global, KernelHints, KernelLimits, Result, ensure, error};

use crate::device::LARGEST_GROUP;
use crate::memory::{self, Block};
use crate::module::{self, Function, Module};

pub struct Program {
    modules: Vec<Arc<Module>>,
    image: Arc<Image>,
}

/// One build of a program. Launches keep it alive.
#[derive(Default)]
pub struct Image {
    kernels: BTreeMap<String, Arc<Function>>,
    /// Each variable's memory and size.
    pub globals: BTreeMap<String, (Block, usize)>,
}

pub struct Kernel {
    pub(crate) function: Arc<Function>,
    pub image: Arc<Image>,
    pub limits: KernelLimits,
}

impl Image {
    fn new(modules: &[Arc<Module>]) -> Result<Arc<Self>> {
        let mut image = Self::default();
        for module in modules {
            for (name, function) in &module.kernels {
                let earlier = image.kernels.insert(name.clone(), Arc::clone(function));
                ensure!(
                    earlier.is_none(),
                    ERROR_PROGRAM_BUILD_FAILURE,
                    "kernel {name} is defined twice"
                );
            }
            for (name, value) in &module.globals {
                let block = Block::new(value.len());
                let block =
                    block.ok_or_else(|| error!(ERROR_OUT_OF_HOST_MEMORY, "no room for {name}"))?;
                // SAFETY: the block is new, and as large as the value.
                unsafe { memory::copy(block.address(), value.as_ptr() as usize, value.len()) };
                let earlier = image.globals.insert(name.clone(), (block, value.len()));
                ensure!(
                    earlier.is_none(),
                    ERROR_PROGRAM_BUILD_FAILURE,
                    "variable {name} is defined twice"
                );
            }
        }
        Ok(Arc::new(image))
    }
}

impl Program {
    pub fn new(source: &Source) -> Result<Self> {
        let Source::Binaries(binaries) = source else { return Err(Error::unsupported("SPIR-V")) };
        Ok(Self { modules: module::decode(&binaries[0].1)?, image: Arc::default() })
    }

    pub fn link(inputs: &[&dyn backend::Program]) -> Result<Self> {
        let mut modules = Vec::new();
        for &input in inputs {
            modules.extend(downcast::<Self>(input)?.modules.iter().cloned());
        }
        Ok(Self { image: Image::new(&modules)?, modules })
    }
}

impl backend::Program for Program {
    fn build(&mut self, _build: &Build<'_>) -> Built<()> {
        Built::without_log(Image::new(&self.modules).map(|image| self.image = image))
    }

    fn binary(&self, _device: usize) -> Result<Vec<u8>> {
        Ok(module::encode(&self.modules))
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(self.image.kernels.keys().cloned().collect())
    }

    fn create_kernel(&self, name: &CStr, hints: &KernelHints) -> Result<Box<dyn backend::Kernel>> {
        let function = self.image.kernels.get(&*name.to_string_lossy()).cloned();
        let function =
            function.ok_or_else(|| error!(ERROR_INVALID_KERNEL_NAME, "no module has it"))?;
        let limits = KernelLimits {
            largest_group: LARGEST_GROUP,
            largest_group_shape: [LARGEST_GROUP; 3],
            group_multiple: 1,
            ..KernelLimits::default()
        };
        Ok(Box::new(Kernel {
            function,
            image: Arc::clone(&self.image),
            limits: limits.with_hints(*hints),
        }))
    }

    fn global(&self, _device: usize, symbol: &CStr) -> Result<Global> {
        let found = self.image.globals.get(&*symbol.to_string_lossy());
        let (block, size) = found.ok_or_else(|| error!(ERROR_INVALID_VALUE, "no module has it"))?;
        Ok(Global { address: block.address() as *mut _, size: *size })
    }
}

impl backend::Kernel for Kernel {
    fn argument_count(&self) -> Option<usize> {
        Some(self.function.arguments)
    }

    fn limits(&self, _device: usize) -> Result<KernelLimits> {
        Ok(self.limits)
    }
}
