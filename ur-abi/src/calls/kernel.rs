use std::ffi::{CStr, c_void};

use ur_core::{
    Arg, Buffer, Device, Feature, Kernel, MemFlags, Object, Program, Queue, Result, ensure, error,
};
use ur_sys::{
    ContextHandle, ExpKernelArgProperties, InfoValue, KernelArgLocalProperties,
    KernelArgMemObjProperties, KernelArgPointerProperties, KernelArgValueProperties,
    KernelCacheConfig, KernelExecInfo, KernelExecInfoProperties, KernelGroupInfo, KernelInfo,
    KernelSubGroupInfo, NativeHandle, ProgramHandle,
};

use super::arguments::{buffer_arg, store};
use super::launch::nd_range;
use super::{Runtime, bytes, no_answer, release, retain, text};
use crate::KernelCalls;
use crate::marshal::{InfoOut, Out, OutList};

impl KernelCalls for Runtime {
    fn kernel_create(program: &Program, name: &CStr, out: Out<'_, Kernel>) -> Result<()> {
        program.kernel(text(name)?).map(|kernel| out.write(kernel))
    }

    fn kernel_retain(kernel: &Kernel) -> Result<()> {
        retain(kernel)
    }

    fn kernel_release(kernel: Kernel) -> Result<()> {
        release(kernel)
    }

    fn kernel_get_info(kernel: &Kernel, query: KernelInfo, out: InfoOut<'_>) -> Result<()> {
        let unknown = || no_answer(query);
        let devices = || kernel.program().devices().into_iter();
        let limits = || devices().filter_map(|device| kernel.limits(&device).ok());
        answer!(out, query, KernelInfo, kernel_info {
            FUNCTION_NAME => kernel.name().into(),
            NUM_ARGS => kernel.argument_count().ok_or_else(unknown)? as u32,
            REFERENCE_COUNT => kernel.reference_count(),
            CONTEXT => ContextHandle(kernel.program().context().as_raw()),
            PROGRAM => ProgramHandle(kernel.program().as_raw()),
            ATTRIBUTES => kernel.attributes()?,
            NUM_REGS => limits().find_map(|limits| limits.registers).ok_or_else(unknown)?,
            SPILL_MEM_SIZE => limits().map(|limits| limits.spilled_bytes).collect::<Option<_>>().ok_or_else(unknown)?,
        })
    }

    fn kernel_get_group_info(
        kernel: &Kernel,
        device: &Device,
        query: KernelGroupInfo,
        out: InfoOut<'_>,
    ) -> Result<()> {
        let limits = kernel.limits(device)?;
        answer!(out, query, KernelGroupInfo, kernel_group_info {
            GLOBAL_WORK_SIZE => {
                let groups = device.info(ur_core::device_info::MAX_WORK_GROUPS_3D)?;
                std::array::from_fn(|axis| groups[axis].saturating_mul(limits.largest_group_shape[axis]))
            },
            WORK_GROUP_SIZE => limits.largest_group,
            COMPILE_WORK_GROUP_SIZE => limits.hints.required_group_size.unwrap_or_default(),
            LOCAL_MEM_SIZE => limits.local_memory,
            PREFERRED_WORK_GROUP_SIZE_MULTIPLE => limits.group_multiple,
            PRIVATE_MEM_SIZE => limits.private_memory,
            COMPILE_MAX_WORK_GROUP_SIZE => limits.hints.max_group_size.unwrap_or_default(),
            COMPILE_MAX_LINEAR_WORK_GROUP_SIZE => limits.hints.max_linear_group_size.unwrap_or_default(),
        })
    }

    fn kernel_get_sub_group_info(
        kernel: &Kernel,
        device: &Device,
        query: KernelSubGroupInfo,
        out: InfoOut<'_>,
    ) -> Result<()> {
        device.require(Feature::SubGroups)?;
        let limits = kernel.limits(device)?;
        answer!(out, query, KernelSubGroupInfo, kernel_sub_group_info {
            MAX_SUB_GROUP_SIZE => limits.sub_group_size as u32,
            MAX_NUM_SUB_GROUPS => limits.largest_group.div_ceil(limits.sub_group_size.max(1)) as u32,
            COMPILE_NUM_SUB_GROUPS => 0,
            SUB_GROUP_SIZE_INTEL => limits.hints.required_sub_group_size.unwrap_or_default() as u32,
        })
    }

    unsafe fn kernel_set_exec_info(
        kernel: &Kernel,
        setting: KernelExecInfo,
        size: usize,
        _: Option<&KernelExecInfoProperties>,
        value: *const c_void,
    ) -> Result<()> {
        if setting != KernelExecInfo::CACHE_CONFIG {
            // The other settings name the USM that the kernel reaches, and it may reach all.
            return Ok(());
        }
        // SAFETY: the caller vouches for the value.
        let config = KernelCacheConfig::from_bytes(unsafe { bytes(value, size, "the value") }?);
        let config = config.ok_or_else(|| {
            error!(ERROR_INVALID_SIZE, "a cache setting cannot have {size} bytes")
        })?;
        ensure!(config.is_known(), ERROR_INVALID_VALUE, "{config:?} is no cache setting");
        kernel.prefer_cache(config)
    }

    fn kernel_get_native_handle(kernel: &Kernel, out: Out<'_, NativeHandle>) -> Result<()> {
        kernel.native_handle().map(|handle| out.write(handle))
    }

    fn kernel_get_suggested_local_work_size(
        kernel: &Kernel,
        queue: &Queue,
        offset: &[usize],
        global: &[usize],
        out: OutList<'_, usize>,
    ) -> Result<()> {
        let size =
            kernel.suggest_group_size(queue.device(), &nd_range(Some(offset), global, None))?;
        out.write(size.into_iter().take(global.len()));
        Ok(())
    }

    unsafe fn kernel_get_suggested_local_work_size_with_args(
        kernel: &Kernel,
        queue: &Queue,
        offset: &[usize],
        global: &[usize],
        _: &[ExpKernelArgProperties],
        out: OutList<'_, usize>,
    ) -> Result<()> {
        Self::kernel_get_suggested_local_work_size(kernel, queue, offset, global, out)
    }

    fn kernel_suggest_max_cooperative_group_count(
        kernel: &Kernel,
        device: &Device,
        local: &[usize],
        local_memory: usize,
        out: Out<'_, u32>,
    ) -> Result<()> {
        let items = local.iter().fold(1usize, |items, &size| items.saturating_mul(size));
        kernel.cooperative_groups(device, items, local_memory).map(|count| out.write(count))
    }

    #[inline]
    unsafe fn kernel_set_arg_value(
        kernel: &Kernel,
        index: u32,
        size: usize,
        _: Option<&KernelArgValueProperties>,
        value: *const c_void,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the value.
        store(kernel, index, Arg::Value(unsafe { bytes(value, size, "the value") }?))
    }

    unsafe fn kernel_set_arg_local(
        kernel: &Kernel,
        index: u32,
        size: usize,
        _: Option<&KernelArgLocalProperties>,
    ) -> Result<()> {
        store(kernel, index, Arg::Local(size))
    }

    #[inline]
    unsafe fn kernel_set_arg_pointer(
        kernel: &Kernel,
        index: u32,
        _: Option<&KernelArgPointerProperties>,
        address: *const c_void,
    ) -> Result<()> {
        store(kernel, index, Arg::Pointer(address))
    }

    unsafe fn kernel_set_arg_mem_obj(
        kernel: &Kernel,
        index: u32,
        properties: Option<&KernelArgMemObjProperties>,
        buffer: Option<&Buffer>,
    ) -> Result<()> {
        let access = properties.map_or(MemFlags::READ_WRITE, |properties| properties.memory_access);
        store(kernel, index, buffer_arg(buffer, access))
    }
}
