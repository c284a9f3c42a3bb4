//! Kernels. The driver keeps a launch's arguments in the kernel, so a launch locks it.

use std::ffi::CStr;
use std::ptr::null;
use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::Mutex;
use ur_core::backend::{self, Argument, Launch};
use ur_core::sys::KernelCacheConfig;
use ur_core::{KernelHints, KernelLimits, NdRange, Result, ensure, error};

use crate::api::{Owned, call, list, query, text};
use crate::device::Gpu;
use crate::program::Executable;
use crate::queue::Step;

/// One instance for each device of the context that the program is built for.
pub struct Kernel(Vec<Option<Arc<Instance>>>);

/// A kernel on one device. Lists keep it alive while it runs.
pub struct Instance {
    handle: Owned<_ze_kernel_handle_t>,
    executable: Arc<Executable>,
    arguments: usize,
    limits: KernelLimits,
    takes_offset: bool,
    settings: Mutex<Settings>,
}

/// What the driver's kernel is known to be set to. Arguments are always set again, since the
/// driver looks up the block behind an address, and that may be another one by now.
#[derive(Default)]
struct Settings {
    group: Option<[usize; 3]>,
    offset: Option<[usize; 3]>,
    /// The caller has the handle, and may change it at any time.
    exposed: bool,
}

impl Kernel {
    pub fn new<'a>(
        executables: impl Iterator<Item = Option<&'a Arc<Executable>>>,
        name: &CStr,
        hints: &KernelHints,
    ) -> Result<Self> {
        let instance = |executable| Instance::new(executable, name, hints).map(Arc::new);
        executables.map(|built| built.map(instance).transpose()).collect::<Result<_>>().map(Self)
    }

    #[inline]
    pub fn on(&self, device: usize) -> Result<&Arc<Instance>> {
        self.0[device].as_ref().ok_or_else(|| error!(ERROR_INVALID_KERNEL, "it is not built there"))
    }

    fn first(&self) -> Result<&Arc<Instance>> {
        self.on(self.0.iter().position(Option::is_some).unwrap_or(0))
    }
}

impl Instance {
    fn new(executable: &Arc<Executable>, name: &CStr, hints: &KernelHints) -> Result<Self> {
        let (api, gpu) =
            (executable.context.api, &executable.context.members[executable.device].gpu);
        let description = ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Structure::new() };
        // SAFETY: the module is live, and outlives the kernel, which lists hold while it runs.
        let handle = executable.find(|module| unsafe {
            Owned::new(
                api.zeKernelDestroy,
                |out| call!(api => zeKernelCreate(module, &description, out)),
            )
        })?;
        let any_usm = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
        // SAFETY: the kernel is live, and no other thread has it.
        unsafe { call!(api => zeKernelSetIndirectAccess(handle.raw(), any_usm)) }?;
        let (arguments, limits) = read_limits(gpu, handle.raw(), *hints)?;
        Ok(Self {
            handle,
            executable: Arc::clone(executable),
            arguments,
            limits,
            takes_offset: gpu.driver.has(ZE_GLOBAL_OFFSET_EXP_NAME),
            settings: Mutex::new(Settings { offset: Some([0; 3]), ..Settings::default() }),
        })
    }

    #[inline]
    fn gpu(&self) -> &Gpu {
        &self.executable.context.members[self.executable.device].gpu
    }

    /// Appends a launch to a list.
    ///
    /// # Safety
    /// The list is for this device, and the instance and the arguments' memory outlive the launch.
    #[inline]
    pub unsafe fn launch(&self, launch: &Launch<'_>, step: Step) -> Result<()> {
        let (api, kernel, range) = (self.executable.context.api, self.handle.raw(), launch.range);
        let group = range.group_size(&self.limits, NdRange::PREFERRED_GROUP)?;
        let groups: [usize; 3] = std::array::from_fn(|axis| range.global[axis] / group[axis]);
        let most = self.gpu().most_groups();
        ensure!(
            (0..3).all(|axis| groups[axis] <= most[axis]),
            ERROR_INVALID_WORK_GROUP_SIZE,
            "{groups:?} work-groups are more than the device's {most:?}"
        );
        let mut settings = self.settings.lock();
        self.set_arguments(launch)?;
        self.set_group(&mut settings, group)?;
        self.set_offset(&mut settings, range.offset)?;
        let [x, y, z] = groups.map(|count| count as u32);
        let count = &ze_group_count_t { groupCountX: x, groupCountY: y, groupCountZ: z };
        let Step { list, signal, wait_count, waits } = step;
        if !launch.options.cooperative {
            // SAFETY: the kernel is set up and locked, and the caller vouches for the rest.
            return unsafe {
                call!(api => zeCommandListAppendLaunchKernel(
                    list, kernel, count, signal, wait_count, waits
                ))
            };
        }
        let most = self.most_cooperative_groups(&settings)?;
        ensure!(
            groups.iter().product::<usize>() <= most as usize,
            ERROR_INVALID_WORK_GROUP_SIZE,
            "only {most} work-groups can run at once, not {groups:?}"
        );
        // SAFETY: as above.
        unsafe {
            call!(api => zeCommandListAppendLaunchCooperativeKernel(
                list, kernel, count, signal, wait_count, waits
            ))
        }
    }

    /// The settings are locked.
    #[inline]
    fn set_arguments(&self, launch: &Launch<'_>) -> Result<()> {
        const POINTER: usize = size_of::<usize>();
        let (api, kernel) = (self.executable.context.api, self.handle.raw());
        let room = self.gpu().compute.maxSharedLocalMemory as usize;
        let mut local_memory = self.limits.local_memory;
        for (index, argument) in launch.arguments().enumerate() {
            let address;
            let (size, value) = match argument {
                // Drivers take a null pointer only as no value, which suits a zero as well.
                Argument::Memory(memory) if memory.raw() == 0 => (POINTER, null()),
                Argument::Value(bytes) if *bytes == [0; POINTER] => (POINTER, null()),
                Argument::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
                Argument::Memory(memory) => {
                    address = memory.raw();
                    (POINTER, (&raw const address).cast())
                }
                Argument::Local(size) => {
                    local_memory = local_memory.saturating_add(size);
                    ensure!(
                        local_memory <= room,
                        ERROR_OUT_OF_RESOURCES,
                        "{local_memory} bytes of local memory are more than the device's {room}"
                    );
                    (size, null())
                }
            };
            // SAFETY: the kernel is locked, and `value` is null or holds `size` bytes.
            unsafe { call!(api => zeKernelSetArgumentValue(kernel, index as u32, size, value)) }
                .map_err(|error| error.context(format_args!("argument {index}")))?;
        }
        Ok(())
    }

    #[inline]
    fn set_group(&self, settings: &mut Settings, group: [usize; 3]) -> Result<()> {
        if settings.exposed || settings.group != Some(group) {
            let (api, [x, y, z]) = (self.executable.context.api, group.map(|size| size as u32));
            settings.group = None;
            // SAFETY: the kernel is locked.
            unsafe { call!(api => zeKernelSetGroupSize(self.handle.raw(), x, y, z)) }?;
            settings.group = Some(group);
        }
        Ok(())
    }

    #[inline]
    fn set_offset(&self, settings: &mut Settings, offset: [usize; 3]) -> Result<()> {
        if settings.offset == Some(offset) && !(settings.exposed && self.takes_offset) {
            return Ok(());
        }
        ensure!(self.takes_offset, ERROR_UNSUPPORTED_FEATURE, "the driver has no global offsets");
        let [Ok(x), Ok(y), Ok(z)] = offset.map(u32::try_from) else {
            return Err(error!(ERROR_INVALID_VALUE, "the offset {offset:?} is over 32 bits"));
        };
        let api = self.executable.context.api;
        settings.offset = None;
        // SAFETY: the kernel is locked.
        unsafe { call!(api => zeKernelSetGlobalOffsetExp(self.handle.raw(), x, y, z)) }?;
        settings.offset = Some(offset);
        Ok(())
    }

    fn most_cooperative_groups(&self, _locked: &Settings) -> Result<u32> {
        let api = self.executable.context.api;
        // SAFETY: the kernel is live.
        query(0, |out| unsafe {
            call!(api => zeKernelSuggestMaxCooperativeGroupCount(self.handle.raw(), out))
        })
    }
}

/// The number of arguments, and the limits. Local arguments, once set, would count in them.
fn read_limits(
    gpu: &Gpu,
    kernel: ze_kernel_handle_t,
    mut hints: KernelHints,
) -> Result<(usize, KernelLimits)> {
    // One extension at a time: older Intel drivers never return from a chain of two.
    let ask = |extension| {
        // SAFETY: the kernel is live, and the extension outlives the call.
        query(Structure::extended_by(extension), |out| unsafe {
            call!(gpu.driver.api => zeKernelGetProperties(kernel, out))
        })
    };
    let mut preferred = ze_kernel_preferred_group_size_properties_t::new();
    let properties = ask((&raw mut preferred).cast())?;
    let mut largest = ze_kernel_max_group_size_properties_ext_t {
        maxGroupSize: properties.maxSubgroupSize * properties.maxNumSubgroups,
        ..Structure::new()
    };
    if gpu.driver.has(ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME) {
        ask((&raw mut largest).cast())?;
    }
    let given = |value: u32| (value != 0).then_some(value as usize);
    let ze_kernel_properties_t {
        requiredGroupSizeX: x,
        requiredGroupSizeY: y,
        requiredGroupSizeZ: z,
        ..
    } = properties;
    if x != 0 {
        hints.required_group_size = Some([x, y, z].map(|size| size.max(1) as usize));
    }
    hints.required_sub_group_size =
        given(properties.requiredSubgroupSize).or(hints.required_sub_group_size);
    let device_limit = gpu.compute.maxTotalGroupSize as usize;
    let limits = KernelLimits {
        largest_group: given(largest.maxGroupSize).unwrap_or(device_limit).min(device_limit),
        largest_group_shape: gpu.largest_group_shape(),
        group_multiple: given(preferred.preferredMultiple).unwrap_or(1),
        sub_group_size: properties.maxSubgroupSize as usize,
        local_memory: properties.localMemSize as usize,
        private_memory: properties.privateMemSize as usize,
        spilled_bytes: Some(properties.spillMemSize),
        ..KernelLimits::default()
    };
    Ok((properties.numKernelArgs as usize, limits.with_hints(hints)))
}

impl backend::Kernel for Kernel {
    fn argument_count(&self) -> Option<usize> {
        self.first().ok().map(|instance| instance.arguments)
    }

    fn limits(&self, device: usize) -> Result<KernelLimits> {
        Ok(self.on(device)?.limits)
    }

    fn cooperative_groups(&self, device: usize, items: usize, local_memory: usize) -> Result<u32> {
        let instance = self.on(device)?;
        let group = instance.limits.hints.required_group_size.unwrap_or([items, 1, 1]);
        let mut settings = instance.settings.lock();
        instance.set_group(&mut settings, group)?;
        let most = instance.most_cooperative_groups(&settings)?;
        // The driver cannot be told of local arguments. A subslice has one group's worth at least.
        let Gpu { properties, compute, .. } = instance.gpu();
        let needed = instance.limits.local_memory.saturating_add(local_memory);
        let fitting = (compute.maxSharedLocalMemory as usize).checked_div(needed);
        let subslices = properties.numSlices * properties.numSubslicesPerSlice;
        Ok(fitting.map_or(most, |each| most.min(subslices.saturating_mul(each as u32))))
    }

    fn attributes(&self) -> Result<String> {
        let instance = self.first()?;
        let (api, kernel) = (instance.executable.context.api, instance.handle.raw());
        let found = list(0, |size, mut out| {
            // The function takes the address of the pointer to the characters.
            let out = if out.is_null() { std::ptr::null_mut() } else { &raw mut out };
            // SAFETY: the kernel is live, and there is room for `size` characters.
            unsafe { call!(api => zeKernelGetSourceAttributes(kernel, size, out)) }
        });
        Ok(text(&found?))
    }

    fn prefer_cache(&self, config: KernelCacheConfig) -> Result<()> {
        let flags = match config {
            KernelCacheConfig::LARGE_SLM => ZE_CACHE_CONFIG_FLAG_LARGE_SLM,
            KernelCacheConfig::LARGE_DATA => ZE_CACHE_CONFIG_FLAG_LARGE_DATA,
            _ => 0,
        };
        self.0.iter().flatten().try_for_each(|instance| {
            let (api, _locked) = (instance.executable.context.api, instance.settings.lock());
            // SAFETY: the kernel is locked.
            unsafe { call!(api => zeKernelSetCacheConfig(instance.handle.raw(), flags)) }
        })
    }

    fn native_handle(&self) -> Result<usize> {
        let instance = self.first()?;
        instance.settings.lock().exposed = true;
        Ok(instance.handle.raw() as usize)
    }
}
