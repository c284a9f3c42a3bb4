//! The driver's functions.
//!
//! The types are cudarc's, and each signature is checked against cudarc's at compile time. The calls
//! are our own, since cudarc panics on a missing symbol, and reads results into a Rust enum that a
//! newer driver's codes would not fit.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{c_char, c_int, c_uint, c_void};

use cudarc::driver::sys::{self, *};
use libloading::Library;
use ur_core::Result;

/// # Safety
/// `F` is the type of the function called `name`.
unsafe fn symbol<F: Copy>(library: &Library, name: &str) -> Result<F, String> {
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    unsafe { library.get::<F>(name) }
        .map(|symbol| *symbol)
        .map_err(|_| format!("libcuda.so.1 lacks {name}"))
}

pub fn driver_version(library: &Library) -> Result<i32, String> {
    let mut version = 0;
    // SAFETY: this is the function's type, and it works before `cuInit`.
    let code = unsafe {
        symbol::<unsafe extern "C" fn(*mut c_int) -> c_int>(library, "cuDriverGetVersion")?(
            &mut version,
        )
    };
    if code == 0 { Ok(version) } else { Err(format!("cuDriverGetVersion failed with code {code}")) }
}

macro_rules! api {
    (
        required { $($name:ident($($argument:ident: $type:ty),*);)* }
        queries { $($query:ident($subject:ty);)* }
        optional { $($newer:ident($($newer_type:ty),*);)* }
    ) => {
        pub struct Api {
            $($name: unsafe extern "C" fn($($type),*) -> c_int,)*
            $($query: unsafe extern "C" fn($subject) -> c_int,)*
            $(pub $newer: Option<unsafe extern "C" fn($($newer_type),*) -> c_int>,)*
        }

        $(const _: unsafe fn($($type),*) -> CUresult = sys::$name;)*
        $(const _: unsafe fn($subject) -> CUresult = sys::$query;)*

        impl Api {
            pub fn load(library: &Library) -> Result<Self, String> {
                // SAFETY: the types are those of cuda.h.
                unsafe {
                    Ok(Self {
                        $($name: symbol(library, stringify!($name))?,)*
                        $($query: symbol(library, stringify!($query))?,)*
                        $($newer: symbol(library, stringify!($newer)).ok(),)*
                    })
                }
            }

            $(
                #[inline]
                pub unsafe fn $name(&self, $($argument: $type),*) -> Result<()> {
                    // SAFETY: the caller keeps the driver's contract.
                    self.check(unsafe { (self.$name)($($argument),*) }, stringify!($name))
                }
            )*

            $(
                #[inline]
                pub unsafe fn $query(&self, subject: $subject) -> Result<bool> {
                    // SAFETY: the caller keeps the driver's contract.
                    self.is_complete(unsafe { (self.$query)(subject) }, stringify!($query))
                }
            )*
        }
    };
}

api! {
    required {
        cuInit(flags: c_uint);
        cuDeviceGetCount(count: *mut c_int);
        cuDeviceGetName(name: *mut c_char, room: c_int, device: CUdevice);
        cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice);
        cuDeviceGetPCIBusId(id: *mut c_char, room: c_int, device: CUdevice);
        cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
        cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
        cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
        cuCtxGetCurrent(context: *mut CUcontext);
        cuCtxSetCurrent(context: CUcontext);
        cuCtxSynchronize();
        cuCtxGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int);

        cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
        cuMemAlloc_v2(address: *mut CUdeviceptr, size: usize);
        cuMemAllocManaged(address: *mut CUdeviceptr, size: usize, flags: c_uint);
        cuMemHostAlloc(address: *mut *mut c_void, size: usize, flags: c_uint);
        cuMemFree_v2(address: CUdeviceptr);
        cuMemFreeHost(address: *mut c_void);
        cuPointerGetAttributes(count: c_uint, attributes: *mut CUpointer_attribute, values: *mut *mut c_void, address: CUdeviceptr);
        cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, size: usize, stream: CUstream);
        cuMemcpy3DAsync_v2(copy: *const CUDA_MEMCPY3D, stream: CUstream);
        cuMemsetD8Async(to: CUdeviceptr, value: u8, count: usize, stream: CUstream);
        cuMemsetD16Async(to: CUdeviceptr, value: u16, count: usize, stream: CUstream);
        cuMemsetD32Async(to: CUdeviceptr, value: c_uint, count: usize, stream: CUstream);
        cuMemPrefetchAsync(address: CUdeviceptr, size: usize, device: CUdevice, stream: CUstream);
        cuMemAdvise(address: CUdeviceptr, size: usize, advice: CUmem_advise, device: CUdevice);

        cuStreamCreateWithPriority(stream: *mut CUstream, flags: c_uint, priority: c_int);
        cuStreamDestroy_v2(stream: CUstream);
        cuStreamSynchronize(stream: CUstream);
        cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
        cuEventCreate(event: *mut CUevent, flags: c_uint);
        cuEventDestroy_v2(event: CUevent);
        cuEventRecord(event: CUevent, stream: CUstream);
        cuEventSynchronize(event: CUevent);
        cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);

        cuModuleLoadDataEx(module: *mut CUmodule, image: *const c_void, count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void);
        cuModuleUnload(module: CUmodule);
        cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
        cuModuleGetGlobal_v2(address: *mut CUdeviceptr, size: *mut usize, module: CUmodule, name: *const c_char);
        cuLinkCreate_v2(count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void, link: *mut CUlinkState);
        cuLinkAddData_v2(link: CUlinkState, kind: CUjitInputType, data: *mut c_void, size: usize, name: *const c_char, count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void);
        cuLinkComplete(link: CUlinkState, cubin: *mut *mut c_void, size: *mut usize);
        cuLinkDestroy(link: CUlinkState);
        cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
        cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
        cuFuncSetCacheConfig(function: CUfunction, config: CUfunc_cache);
        cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut c_int, function: CUfunction, threads: c_int, shared: usize);

        cuLaunchKernel(function: CUfunction, x: c_uint, y: c_uint, z: c_uint, width: c_uint, height: c_uint, depth: c_uint, shared: c_uint, stream: CUstream, arguments: *mut *mut c_void, extra: *mut *mut c_void);
        cuLaunchKernelEx(config: *const CUlaunchConfig, function: CUfunction, arguments: *mut *mut c_void, extra: *mut *mut c_void);
        cuGraphCreate(graph: *mut CUgraph, flags: c_uint);
        cuGraphDestroy(graph: CUgraph);
        cuGraphAddKernelNode_v2(node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, call: *const CUDA_KERNEL_NODE_PARAMS);
        cuGraphAddEventRecordNode(node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, event: CUevent);
        cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
        cuGraphExecDestroy(executable: CUgraphExec);
        cuGraphExecKernelNodeSetParams_v2(executable: CUgraphExec, node: CUgraphNode, call: *const CUDA_KERNEL_NODE_PARAMS);
        cuGraphExecEventRecordNodeSetEvent(executable: CUgraphExec, node: CUgraphNode, event: CUevent);
        cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    }
    queries {
        cuStreamQuery(CUstream);
        cuEventQuery(CUevent);
    }
    optional {
        cuGetErrorName(c_int, *mut *const c_char);
        cuGetErrorString(c_int, *mut *const c_char);
        // Since CUDA 12.4.
        cuFuncGetParamInfo(CUfunction, usize, *mut usize, *mut usize);
        cuFuncGetName(*mut *const c_char, CUfunction);
        cuModuleGetFunctionCount(*mut c_uint, CUmodule);
        cuModuleEnumerateFunctions(*mut CUfunction, c_uint, CUmodule);
    }
}

/// Runs a call that has one output, for which all zero bytes are a valid value.
#[inline]
pub fn output<T>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = std::mem::MaybeUninit::zeroed();
    call(value.as_mut_ptr())?;
    // SAFETY: the outputs of the driver are integers and pointers.
    Ok(unsafe { value.assume_init() })
}
