//! A backend's programs and kernels.

use std::any::Any;
use std::ffi::CStr;

use ur_sys::KernelCacheConfig;

use crate::{Error, Global, Goal, KernelHints, KernelLimits, Result};

/// What a program is made from.
#[derive(Clone, Debug)]
pub enum Source {
    /// A SPIR-V module, for every device of the context.
    Il(Vec<u8>),
    /// A binary for each of some devices. None is empty.
    Binaries(Vec<(usize, Vec<u8>)>),
}

/// One run of a compiler or linker.
pub struct Build<'a> {
    /// The devices to build for; never empty.
    pub devices: &'a [usize],
    /// The caller's options, as text.
    pub options: &'a CStr,
    /// What to make.
    pub goal: Goal,
}

/// The outcome of a [`Build`], which has a log whether or not it worked.
pub struct Built<T> {
    /// The product, or why there is none.
    pub result: Result<T>,
    /// What the tools printed, for each of the build's devices in turn. May be empty.
    pub logs: Vec<String>,
}

impl<T> Built<T> {
    /// An outcome about which no tool printed anything.
    pub fn without_log(result: Result<T>) -> Self {
        Self { result, logs: Vec::new() }
    }
}

/// Device code. Kernels that are still running must survive its being dropped or rebuilt.
pub trait Program: Any + Send + Sync {
    /// Compiles the program or makes it executable.
    fn build(&mut self, build: &Build<'_>) -> Built<()>;

    /// Sets a specialization constant for later builds.
    fn set_constant(&mut self, _id: u32, _value: &[u8]) -> Result<()> {
        Err(Error::unsupported("specialization constants"))
    }

    /// A binary from which [`Source::Binaries`] makes the same program; empty if there is none.
    fn binary(&self, device: usize) -> Result<Vec<u8>>;

    /// The kernels of an executable.
    fn kernel_names(&self) -> Result<Vec<String>>;

    /// Finds a kernel of an executable, or fails with `ERROR_INVALID_KERNEL_NAME`.
    ///
    /// The kernel may reach any USM of the context, through pointers in memory too.
    fn create_kernel(&self, name: &CStr, hints: &KernelHints) -> Result<Box<dyn Kernel>>;

    /// Finds a variable of an executable by its symbol, or fails with `ERROR_INVALID_VALUE`.
    fn global(&self, _device: usize, _symbol: &CStr) -> Result<Global> {
        Err(Error::unsupported("global variables"))
    }

    /// The device address of a function of an executable.
    fn function_address(&self, _device: usize, _name: &CStr) -> Result<usize> {
        Err(Error::unsupported("function addresses"))
    }

    /// The driver's handle.
    fn native_handle(&self) -> Result<usize> {
        Err(Error::unsupported("native program handles"))
    }
}

/// An entry point of a program. Several threads may launch it at once, and it may be dropped
/// while it runs.
pub trait Kernel: Any + Send + Sync {
    /// How many arguments it takes, if the driver tells. Called once.
    fn argument_count(&self) -> Option<usize>;

    /// What it needs and allows on a device that it is built for.
    fn limits(&self, device: usize) -> Result<KernelLimits>;

    /// How many work-groups of that size and dynamic local memory can run at once.
    fn cooperative_groups(
        &self,
        _device: usize,
        _items: usize,
        _local_memory: usize,
    ) -> Result<u32> {
        Err(Error::unsupported("cooperative launches"))
    }

    /// The attributes of its declaration, as text.
    fn attributes(&self) -> Result<String> {
        Ok(String::new())
    }

    /// A hint on how to split a cache that also holds local memory.
    fn prefer_cache(&self, _config: KernelCacheConfig) -> Result<()> {
        Ok(())
    }

    /// The driver's handle.
    fn native_handle(&self) -> Result<usize> {
        Err(Error::unsupported("native kernel handles"))
    }
}
