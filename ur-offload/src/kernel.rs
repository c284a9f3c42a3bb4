//! Kernels, and the packing of a launch's arguments by the conventions of DPC++.

use std::ffi::CString;
use std::sync::Arc;

use ur_core::backend::dpcpp::{self, LocalMemory, OFFSET_SUFFIX};
use ur_core::backend::{self, Argument, Launch};
use ur_core::{KernelHints, KernelLimits, NdRange, Result, ensure, error};

use crate::api::{Handle, LaunchSize, device_info as query, output, symbol_kind};
use crate::binary::Parameter;
use crate::device::Vendor;
use crate::program::Module;
use crate::stream::Stream;

struct Function {
    symbol: Handle,
    parameters: Vec<Parameter>,
}

/// A kernel on one device.
struct Entry {
    plain: Function,
    with_offset: Option<Function>,
    limits: KernelLimits,
    /// The limits for a work-group size that the caller chose. liboffload tells only a size that
    /// works, not the largest, so the driver has the last word.
    outer_limits: KernelLimits,
    grid: [usize; 3],
    local_memory: usize,
    module: Arc<Module>,
}

/// An entry for each device of the context that the program is built for.
pub struct Kernel(Vec<Option<Entry>>);

impl Function {
    fn find(module: &Module, name: &str) -> Result<Option<Self>> {
        let Some(signature) = module.kernels.get(name) else { return Ok(None) };
        let parameters = signature.clone()?;
        let symbol = module.symbol(&CString::new(name).unwrap_or_default(), symbol_kind::KERNEL)?;
        Ok(Some(Self { symbol, parameters }))
    }
}

impl Entry {
    fn new(module: &Arc<Module>, name: &str, hints: &KernelHints) -> Result<Self> {
        let missing = || error!(ERROR_INVALID_KERNEL_NAME, "the binary has no such kernel");
        let plain = Function::find(module, name)?.ok_or_else(missing)?;
        let with_offset = Function::find(module, &format!("{name}{OFFSET_SUFFIX}"))?;
        let device = module.device;
        let outer = KernelLimits {
            largest_group: device.info::<u32>(query::MAX_WORK_GROUP_SIZE)? as usize,
            largest_group_shape: device.sizes(query::MAX_WORK_GROUP_SIZE_PER_DIMENSION)?,
            group_multiple: if device.vendor == Vendor::Cuda { 32 } else { 64 },
            ..KernelLimits::default()
        };
        let mut limits = outer;
        for Function { symbol, .. } in [&plain].into_iter().chain(&with_offset) {
            // SAFETY: the symbol is a kernel of a live program, and its device is current.
            let size = output(|out| unsafe {
                device.api.olCalculateOptimalOccupancy(device.handle, *symbol, 0, out)
            });
            // AMD's plugin has no answer.
            limits.largest_group =
                limits.largest_group.min(size.unwrap_or(NdRange::PREFERRED_GROUP));
        }
        Ok(Self {
            plain,
            with_offset,
            limits: limits.with_hints(*hints),
            outer_limits: outer.with_hints(*hints),
            grid: device.sizes(query::MAX_WORK_SIZE_PER_DIMENSION)?,
            local_memory: device.info::<u64>(query::WORK_GROUP_LOCAL_MEM_SIZE)? as usize,
            module: Arc::clone(module),
        })
    }

    fn size(&self, range: &NdRange, local_memory: usize) -> Result<LaunchSize> {
        let is_given = range.local.or(self.limits.hints.required_group_size).is_some();
        let limits = if is_given { &self.outer_limits } else { &self.limits };
        let group = range.group_size(limits, NdRange::PREFERRED_GROUP)?;
        let groups: [usize; 3] = std::array::from_fn(|axis| range.global[axis] / group[axis]);
        // AMD's limit is on work-items, and NVIDIA's on work-groups.
        let counted = if self.module.device.vendor == Vendor::Cuda { groups } else { range.global };
        ensure!(
            counted.iter().zip(self.grid).all(|(&count, most)| count <= most),
            ERROR_INVALID_VALUE,
            "a grid of {counted:?} is larger than the device's {:?}",
            self.grid
        );
        ensure!(
            local_memory <= self.local_memory,
            ERROR_OUT_OF_RESOURCES,
            "{local_memory} bytes of local memory are more than the device's {}",
            self.local_memory
        );
        let [groups, group_size] = [groups, group].map(|sizes| sizes.map(|size| size as u32));
        Ok(LaunchSize { dimensions: range.dimensions, groups, group_size, local_memory })
    }
}

/// Puts argument `index` at its place in `block`.
fn pack(block: &mut Vec<u8>, parameters: &[Parameter], index: usize, bytes: &[u8]) -> Result<()> {
    let declared = parameters.get(index).copied().unwrap_or_default();
    ensure!(
        declared.size == bytes.len(),
        ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
        "argument {index} has {} bytes, but the kernel takes {}",
        bytes.len(),
        declared.size
    );
    block.resize(declared.offset, 0);
    block.extend_from_slice(bytes);
    Ok(())
}

impl Kernel {
    pub fn new<'a>(
        modules: impl Iterator<Item = Option<&'a Arc<Module>>>,
        name: &str,
        hints: &KernelHints,
    ) -> Result<Self> {
        let entries =
            modules.map(|module| module.map(|one| Entry::new(one, name, hints)).transpose());
        entries.collect::<Result<_>>().map(Self)
    }

    fn on(&self, device: usize) -> Result<&Entry> {
        let entry = self.0[device].as_ref();
        entry.ok_or_else(|| {
            error!(ERROR_INVALID_PROGRAM_EXECUTABLE, "it is not built for the device")
        })
    }

    /// Launches, packing the arguments in `block`. Gives the module, which must outlive the run.
    ///
    /// # Safety
    /// The arguments suit the kernel, and the stream's device is current.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        launch: &Launch<'_>,
        block: &mut Vec<u8>,
    ) -> Result<&Arc<Module>> {
        let (entry, range) = (self.on(launch.device)?, launch.range);
        let variant = entry.with_offset.as_ref().filter(|_| range.offset != [0; 3]);
        let Function { symbol, parameters } = variant.unwrap_or(&entry.plain);
        let mut local = LocalMemory::new(launch);
        block.clear();
        for (index, argument) in launch.arguments().enumerate() {
            match argument {
                Argument::Value(bytes) => pack(block, parameters, index, bytes),
                Argument::Memory(memory) => {
                    pack(block, parameters, index, &memory.raw().to_le_bytes())
                }
                Argument::Local(size) => {
                    // DPC++ declares the offset with 32 bits.
                    let is_narrow = parameters.get(index).is_some_and(|one| one.size == 4);
                    let offset = (local.place(size) as u64).to_le_bytes();
                    pack(block, parameters, index, &offset[..if is_narrow { 4 } else { 8 }])
                }
            }?;
        }
        if variant.is_some() {
            let offset = dpcpp::offset_argument(range)?;
            pack(block, parameters, launch.arguments().len(), bytemuck::bytes_of(&offset))?;
        }
        let (size, device) = (entry.size(range, local.size())?, stream.device);
        // SAFETY: the block is laid out as the binary declares, and liboffload copies it.
        unsafe {
            device.api.olLaunchKernel(
                stream.handle,
                device.handle,
                *symbol,
                block.as_ptr(),
                block.len(),
                &size,
            )
        }?;
        Ok(&entry.module)
    }
}

impl backend::Kernel for Kernel {
    fn argument_count(&self) -> Option<usize> {
        self.0.iter().flatten().next().map(|entry| entry.plain.parameters.len())
    }

    fn limits(&self, device: usize) -> Result<KernelLimits> {
        self.on(device).map(|entry| entry.limits)
    }

    fn native_handle(&self) -> Result<usize> {
        let built = self.0.iter().position(Option::is_some).unwrap_or_default();
        self.on(built).map(|entry| entry.plain.symbol)
    }
}
