//! Kernels, and how a launch is laid out by the conventions of DPC++.

use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use ur_core::backend::dpcpp::{LocalMemory, OFFSET_SUFFIX, offset_argument};
use ur_core::backend::{self, Argument, Launch};
use ur_core::sys::KernelCacheConfig;
use ur_core::{KernelHints, KernelLimits, NdRange, Result, ensure, error};

use crate::driver::{self, Attribute, FunctionFacts, Geometry};
use crate::program::Module;

pub(crate) struct Function {
    pub handle: driver::Function,
    facts: FunctionFacts,
    warp: usize,
    /// The dynamic shared memory that the driver lets it have.
    allowed_shared: AtomicUsize,
    module: Arc<Module>,
}

/// A kernel, and the variant that DPC++ adds if it reads its global offset.
#[derive(Clone)]
pub(crate) struct Entry {
    pub plain: Arc<Function>,
    with_offset: Option<Arc<Function>>,
}

/// An entry and its limits for each device of the context that the program is built for.
pub(crate) struct Kernel(Vec<Option<(Entry, KernelLimits)>>);

impl Function {
    pub fn find(module: &Arc<Module>, name: &CStr) -> Result<Option<Arc<Self>>> {
        // SAFETY: the device is current, and the module is alive.
        let found = module
            .gpu
            .with(|driver| unsafe { driver.function(module.handle, &module.image, name) })?;
        Ok(found.map(|(handle, facts)| {
            let allowed_shared = facts.dynamic_shared.into();
            let gpu = module.gpu;
            let warp = gpu.driver.function_warp(module.handle, name).unwrap_or(gpu.limits.warp);
            Arc::new(Self { handle, facts, warp, allowed_shared, module: Arc::clone(module) })
        }))
    }

    /// Drops a reference on a path that must not block, as unloading a module does.
    #[inline]
    pub fn let_go(self: Arc<Self>) {
        if let Some(module) = Arc::into_inner(self).and_then(|last| Arc::into_inner(last.module)) {
            // If the job never runs, the process is exiting and must leave the driver alone.
            let module = std::mem::ManuallyDrop::new(module);
            crate::background::spawn(move || drop(std::mem::ManuallyDrop::into_inner(module)));
        }
    }

    #[inline]
    fn make_room(&self, shared: usize) -> Result<()> {
        if shared <= self.allowed_shared.load(Acquire) {
            return Ok(());
        }
        let gpu = self.module.gpu;
        let most = gpu.limits.shared_memory.saturating_sub(self.facts.static_shared);
        ensure!(
            shared <= most,
            ERROR_OUT_OF_RESOURCES,
            "{shared} bytes of local memory are more than the {most} left to it"
        );
        // SAFETY: the device is current, and the function is alive.
        gpu.with(|driver| unsafe { driver.allow_shared_memory(self.handle, most) })?;
        self.allowed_shared.store(most, Release);
        Ok(())
    }
}

impl Entry {
    pub fn find(module: &Arc<Module>, name: &CStr) -> Result<Self> {
        let plain = Function::find(module, name)?;
        let plain = plain
            .ok_or_else(|| error!(ERROR_INVALID_KERNEL_NAME, "the module has no such kernel"))?;
        let variant =
            CString::new([name.to_bytes(), OFFSET_SUFFIX.as_bytes()].concat()).unwrap_or_default();
        Ok(Self { plain, with_offset: Function::find(module, &variant)? })
    }

    fn functions(&self) -> impl Iterator<Item = &Arc<Function>> {
        [&self.plain].into_iter().chain(&self.with_offset)
    }

    fn limits(&self) -> KernelLimits {
        let (facts, device) = (&self.plain.facts, &self.plain.module.gpu.limits);
        KernelLimits {
            largest_group: self
                .functions()
                .map(|function| function.facts.largest_block)
                .min()
                .unwrap_or(1),
            largest_group_shape: device.block,
            group_multiple: self.plain.warp,
            sub_group_size: self.plain.warp,
            local_memory: facts.static_shared,
            private_memory: facts.private,
            registers: Some(facts.registers),
            ..KernelLimits::default()
        }
    }
}

impl Kernel {
    pub fn new(entries: Vec<Option<Entry>>, hints: &KernelHints) -> Self {
        let with_limits = |entry: Entry| {
            let limits = entry.limits().with_hints(*hints);
            (entry, limits)
        };
        Self(entries.into_iter().map(|entry| entry.map(with_limits)).collect())
    }

    #[inline]
    fn on(&self, device: usize) -> Result<&(Entry, KernelLimits)> {
        self.0[device].as_ref().ok_or_else(|| {
            error!(ERROR_INVALID_PROGRAM_EXECUTABLE, "it is not built for the device")
        })
    }

    /// Checks all that the driver would check of a launch, and passes each argument to `push`.
    #[inline]
    pub fn lay_out(
        &self,
        launch: &Launch<'_>,
        mut push: impl FnMut(&[u8]),
    ) -> Result<(&Arc<Function>, Geometry)> {
        let (entry, limits) = self.on(launch.device)?;
        let (range, device) = (launch.range, &entry.plain.module.gpu.limits);
        let block = range.group_size(limits, NdRange::PREFERRED_GROUP)?;
        let grid: [usize; 3] = std::array::from_fn(|axis| range.global[axis] / block[axis]);
        ensure!(
            (0..3).all(|axis| grid[axis] <= device.grid[axis]),
            ERROR_INVALID_VALUE,
            "{grid:?} work-groups are more than the device's {:?}",
            device.grid
        );
        ensure!(
            range.global.iter().all(|&side| side <= device.range_side),
            ERROR_INVALID_VALUE,
            "a side of {:?} is more than the device's {} work-items",
            range.global,
            device.range_side
        );

        let sizes = entry.plain.facts.parameters.as_deref();
        let (mut shared, mut total) = (LocalMemory::new(launch), 0usize);
        for (index, argument) in launch.arguments().enumerate() {
            let declared = sizes.and_then(|sizes| sizes.get(index).copied());
            let word;
            let bytes = match argument {
                Argument::Value(bytes) => bytes,
                Argument::Memory(memory) => {
                    word = (memory.raw() as u64).to_le_bytes();
                    &word
                }
                Argument::Local(size) => {
                    word = (shared.place(size) as u64).to_le_bytes();
                    // DPC++ declares the offset with 32 bits.
                    if declared == Some(4) { &word[..4] } else { &word }
                }
            };
            total = total.saturating_add(bytes.len());
            ensure!(
                declared.is_none_or(|declared| declared == bytes.len())
                    && total <= device.parameter_bytes,
                ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
                "argument {index} has {} bytes, but the kernel takes {}",
                bytes.len(),
                declared
                    .map_or(format!("{} in all", device.parameter_bytes), |size| size.to_string())
            );
            push(bytes);
        }

        let mut function = &entry.plain;
        if let Some(variant) = entry.with_offset.as_ref().filter(|_| range.offset != [0; 3]) {
            push(bytemuck::bytes_of(&offset_argument(range)?));
            function = variant;
        }
        let shared = shared.size();
        function.make_room(shared)?;
        let narrow = |sizes: [usize; 3]| sizes.map(|size| size as u32);
        Ok((function, Geometry { grid: narrow(grid), block: narrow(block), shared: shared as u32 }))
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().flatten().map(|(entry, _)| entry)
    }
}

impl backend::Kernel for Kernel {
    fn argument_count(&self) -> Option<usize> {
        self.entries().next()?.plain.facts.parameters.as_ref().map(Vec::len)
    }

    fn limits(&self, device: usize) -> Result<KernelLimits> {
        Ok(self.on(device)?.1)
    }

    fn cooperative_groups(&self, device: usize, items: usize, local_memory: usize) -> Result<u32> {
        let function = &self.on(device)?.0.plain;
        let gpu = function.module.gpu;
        if local_memory.saturating_add(function.facts.static_shared) > gpu.limits.shared_memory {
            return Ok(0);
        }
        function.make_room(local_memory)?;
        // SAFETY: the device is current, and the function is alive.
        let each = gpu.with(|driver| unsafe {
            driver.blocks_per_unit(function.handle, items, local_memory)
        })?;
        Ok(each * gpu.driver.attribute(gpu.ordinal, Attribute::ComputeUnits)? as u32)
    }

    fn prefer_cache(&self, config: KernelCacheConfig) -> Result<()> {
        self.entries().flat_map(Entry::functions).try_for_each(|function| {
            // SAFETY: the device is current, and the function is alive.
            function
                .module
                .gpu
                .with(|driver| unsafe { driver.prefer_cache(function.handle, config) })
        })
    }

    fn native_handle(&self) -> Result<usize> {
        let entry =
            self.entries().next().ok_or_else(|| error!(ERROR_INVALID_KERNEL, "it is not built"))?;
        Ok(entry.plain.handle.0)
    }
}
