//! The extension functions of one platform, looked up once.

use std::ffi::{CStr, c_char, c_void};

use crate::driver::{Raw, cl, invoke};

/// Takes a device, a program and a name, and gives the variable's size and address.
type GlobalVariablePointer =
    Option<unsafe extern "C" fn(Raw, Raw, *const c_char, *mut usize, *mut Raw) -> cl::cl_int>;

/// Takes a device, a program and a name, and gives the function's address.
type FunctionPointer =
    Option<unsafe extern "C" fn(Raw, Raw, *const c_char, *mut u64) -> cl::cl_int>;

macro_rules! extensions {
    ($($function:ident: $type:ty,)*) => {
        /// A function being here does not mean that a device supports it: its features say so.
        #[allow(non_snake_case)]
        pub struct Extensions {
            $(pub $function: $type,)*
        }

        impl Extensions {
            /// # Safety
            /// `platform` is a platform.
            pub unsafe fn of(platform: Raw) -> Self {
                let find = |name: &str| {
                    let name = CStr::from_bytes_with_nul(name.as_bytes()).unwrap_or_default();
                    // SAFETY: the name is terminated.
                    unsafe { invoke!(clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr())) }
                        .unwrap_or_default()
                };
                Self {$(
                    // SAFETY: the address is null, or that of a function of this name's type.
                    $function: unsafe {
                        std::mem::transmute::<*mut c_void, $type>(
                            find(concat!(stringify!($function), "\0")),
                        )
                    },
                )*}
            }
        }
    };
}

extensions! {
    clCreateProgramWithILKHR: cl::clCreateProgramWithILKHR_t,
    clHostMemAllocINTEL: cl::clHostMemAllocINTEL_t,
    clDeviceMemAllocINTEL: cl::clDeviceMemAllocINTEL_t,
    clSharedMemAllocINTEL: cl::clSharedMemAllocINTEL_t,
    clMemBlockingFreeINTEL: cl::clMemBlockingFreeINTEL_t,
    clGetMemAllocInfoINTEL: cl::clGetMemAllocInfoINTEL_t,
    clSetKernelArgMemPointerINTEL: cl::clSetKernelArgMemPointerINTEL_t,
    clEnqueueMemcpyINTEL: cl::clEnqueueMemcpyINTEL_t,
    clEnqueueMemFillINTEL: cl::clEnqueueMemFillINTEL_t,
    clGetDeviceGlobalVariablePointerINTEL: GlobalVariablePointer,
    clGetDeviceFunctionPointerINTEL: FunctionPointer,
}
