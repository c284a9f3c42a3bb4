//! Kernels, and the arguments that they keep between launches.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::*;
use parking_lot::{Mutex, MutexGuard};
use ur_simulator::kernels::{Argument, Launch};
use ur_simulator::{Handles, require, violation};

use crate::device::{LARGEST_GROUP, LOCAL_MEMORY, extend};
use crate::image::{Parameter, Signature};
use crate::list::List;
use crate::module::{MODULES, Module};
use crate::{answer, check, enumerate, extension, slice, string};

pub static KERNELS: Handles<Kernel> = Handles::new("kernel");
pub const COOPERATIVE_GROUPS: u32 = 8;
const SUB_GROUP: u32 = 16;
/// Less than the device's, as for a kernel that needs many registers.
const KERNEL_GROUP: u32 = LARGEST_GROUP / 2;

pub struct Kernel {
    module: Arc<Module>,
    name: String,
    signature: Signature,
    settings: Mutex<Settings>,
}

#[derive(Default)]
struct Settings {
    arguments: Vec<Option<Argument>>,
    group: Option<[u32; 3]>,
    offset: [u32; 3],
}

impl Kernel {
    fn settings(&self) -> MutexGuard<'_, Settings> {
        self.settings.try_lock().unwrap_or_else(|| violation!("two threads use one kernel"))
    }

    /// A launch with the present settings.
    pub fn prepare(self: Arc<Self>, list: &List, groups: [u32; 3]) -> impl FnOnce() + use<> {
        let Self { module, name, .. } = &*self;
        require!(Arc::ptr_eq(&module.context, &list.context), "{name} is of another context");
        require!(module.device.contains(list.device), "{name} is built for another device");
        let settings = self.settings();
        let arguments: Option<Vec<_>> = settings.arguments.iter().cloned().collect();
        let (Some(arguments), Some(group)) = (arguments, settings.group) else {
            violation!("{name} lacks an argument or its group size")
        };
        let (mut spans, mut local_memory) = (Vec::new(), 0);
        for argument in &arguments {
            match *argument {
                Argument::Pointer(address) => {
                    spans.push(list.context.span(list.device, address, 0))
                }
                Argument::Local(size) => local_memory += size,
                Argument::Value(_) => {}
            }
        }
        require!(local_memory <= LOCAL_MEMORY as usize, "{name} has too much local memory");
        let wide = |values: [u32; 3]| values.map(|value| value as usize);
        let launch = Launch {
            groups: wide(groups),
            group_size: wide(group),
            offset: wide(settings.offset),
            sub_group_size: SUB_GROUP as usize,
            arguments,
            variables: module.variables.clone(),
            constants: module.image.constants.clone(),
        };
        drop(settings);
        move || {
            launch.run(&self.name);
            drop(spans);
        }
    }
}

pub unsafe extern "C" fn zeKernelCreate(
    module: ze_module_handle_t,
    description: &ze_kernel_desc_t,
    out: &mut ze_kernel_handle_t,
) -> ze_result_t {
    enter!(zeKernelCreate);
    check(description);
    // SAFETY: the caller gives a string.
    let (module, name) = (MODULES.get(module), unsafe { string(description.pKernelName) });
    ensure!(module.is_linked.load(Relaxed), ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED);
    let Some(signature) = module.image.kernels.get(&name).cloned() else {
        return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    };
    let settings =
        Settings { arguments: vec![None; signature.parameters.len()], ..Settings::default() };
    *out = KERNELS.add(Kernel { module, name, signature, settings: Mutex::new(settings) });
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeKernelDestroy(kernel: ze_kernel_handle_t) -> ze_result_t {
    KERNELS.destroy(kernel);
    enter!(zeKernelDestroy);
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeKernelSetCacheConfig(kernel: ze_kernel_handle_t, flags: u32) -> ze_result_t {
    enter!(zeKernelSetCacheConfig);
    drop(KERNELS.get(kernel).settings());
    ensure!(flags <= ZE_CACHE_CONFIG_FLAG_LARGE_DATA, ZE_RESULT_ERROR_INVALID_ENUMERATION);
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeKernelSetGroupSize(
    kernel: ze_kernel_handle_t,
    x: u32,
    y: u32,
    z: u32,
) -> ze_result_t {
    enter!(zeKernelSetGroupSize);
    let kernel = KERNELS.get(kernel);
    let fits = (1..=KERNEL_GROUP).contains(&x.saturating_mul(y).saturating_mul(z))
        && kernel.signature.required_group.is_none_or(|required| required == [x, y, z]);
    ensure!(fits, ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
    kernel.settings().group = Some([x, y, z]);
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeKernelSetGlobalOffsetExp(
    kernel: ze_kernel_handle_t,
    x: u32,
    y: u32,
    z: u32,
) -> ze_result_t {
    enter!(zeKernelSetGlobalOffsetExp);
    KERNELS.get(kernel).settings().offset = [x, y, z];
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeKernelSuggestMaxCooperativeGroupCount(
    kernel: ze_kernel_handle_t,
    out: &mut u32,
) -> ze_result_t {
    enter!(zeKernelSuggestMaxCooperativeGroupCount);
    ensure!(
        KERNELS.get(kernel).settings().group.is_some(),
        ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION
    );
    *out = COOPERATIVE_GROUPS;
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn zeKernelSetArgumentValue(
    kernel: ze_kernel_handle_t,
    index: u32,
    size: usize,
    value: *const u8,
) -> ze_result_t {
    enter!(zeKernelSetArgumentValue);
    let kernel = KERNELS.get(kernel);
    let Some(&parameter) = kernel.signature.parameters.get(index as usize) else {
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
    };
    // SAFETY: the caller gives `size` bytes or none.
    let bytes = (!value.is_null()).then(|| unsafe { slice(value, size) });
    let argument = match (parameter, bytes) {
        (Parameter::Local, None) if size != 0 => Argument::Local(size),
        (Parameter::Value(declared), _) if declared == size => {
            Argument::Value(bytes.map_or(vec![0; size], <[u8]>::to_vec))
        }
        (Parameter::Pointer, None) if size == size_of::<usize>() => Argument::Pointer(0),
        (Parameter::Pointer, Some(bytes)) if size == size_of::<usize>() => {
            // Intel's driver refuses an address that it does not know, null included.
            let address = bytemuck::pod_read_unaligned(bytes);
            ensure!(
                kernel.module.context.find(address).is_some(),
                ZE_RESULT_ERROR_INVALID_ARGUMENT
            );
            Argument::Pointer(address)
        }
        _ => return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
    };
    kernel.settings().arguments[index as usize] = Some(argument);
    ZE_RESULT_SUCCESS
}

pub extern "C" fn zeKernelSetIndirectAccess(kernel: ze_kernel_handle_t, flags: u32) -> ze_result_t {
    enter!(zeKernelSetIndirectAccess);
    drop(KERNELS.get(kernel).settings());
    ensure!(flags <= 7, ZE_RESULT_ERROR_INVALID_ENUMERATION);
    ZE_RESULT_SUCCESS
}

pub unsafe extern "C" fn zeKernelGetSourceAttributes(
    kernel: ze_kernel_handle_t,
    size: &mut u32,
    out: Option<&*mut u8>,
) -> ze_result_t {
    enter!(zeKernelGetSourceAttributes);
    let group = KERNELS.get(kernel).signature.required_group;
    let text =
        group.map(|[x, y, z]| format!("reqd_work_group_size({x},{y},{z})")).unwrap_or_default();
    require!(out.is_none_or(|out| !out.is_null()), "the attributes have nowhere to go");
    // SAFETY: the caller has room for `size` bytes.
    unsafe { enumerate((text + "\0").as_bytes(), size, out.copied().unwrap_or_default()) }
}

pub extern "C" fn zeKernelGetProperties(
    kernel: ze_kernel_handle_t,
    out: &mut ze_kernel_properties_t,
) -> ze_result_t {
    enter!(zeKernelGetProperties);
    let Signature { parameters, required_group } = &KERNELS.get(kernel).signature;
    if let Some(preferred) = extension::<ze_kernel_preferred_group_size_properties_t>(out) {
        // SAFETY: the caller's extension is writable.
        unsafe { (*preferred).preferredMultiple = SUB_GROUP };
    }
    extend(
        out,
        ze_kernel_max_group_size_properties_ext_t {
            maxGroupSize: KERNEL_GROUP,
            ..Structure::new()
        },
    );
    let [x, y, z] = required_group.unwrap_or_default();
    answer(
        out,
        ze_kernel_properties_t {
            numKernelArgs: parameters.len() as u32,
            requiredGroupSizeX: x,
            requiredGroupSizeY: y,
            requiredGroupSizeZ: z,
            maxSubgroupSize: SUB_GROUP,
            maxNumSubgroups: KERNEL_GROUP / SUB_GROUP,
            ..Structure::new()
        },
    )
}
