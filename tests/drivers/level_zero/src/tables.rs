//! The functions through which the loader finds all others.

use level_zero_sys::*;

use crate::SETTINGS;
use crate::device::*;
use crate::event::*;
use crate::kernel::*;
use crate::list::*;
use crate::memory::*;
use crate::module::*;

/// Each getter with its functions: the slot in `ze_ddi.h`, and the version if it is not 1.0. An
/// older loader's table ends before the slots of later versions.
macro_rules! tables {
    ($($getter:ident { $($slot:literal $function:ident $(since $version:ident)?),* })*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(version: ze_api_version_t, table: *mut *const ()) -> ze_result_t {
            let slots: &[(usize, *const (), &[ze_api_version_t])] =
                &[$(($slot, $function as *const (), &[$($version)?])),*];
            for &(slot, function, since) in slots {
                if since.iter().all(|&since| since <= version.min(SETTINGS.version)) {
                    // SAFETY: a table of that version has the slot.
                    unsafe { table.add(slot).write(function) };
                }
            }
            ZE_RESULT_SUCCESS
        }
    )*};
}

tables! {
    zeGetGlobalProcAddrTable { 0 zeInit, 1 zeInitDrivers since ZE_API_VERSION_1_10 }
    zeGetDriverProcAddrTable {
        0 zeDriverGet, 1 zeDriverGetApiVersion, 2 zeDriverGetProperties,
        4 zeDriverGetExtensionProperties
    }
    zeGetDeviceProcAddrTable {
        0 zeDeviceGet, 1 zeDeviceGetSubDevices, 2 zeDeviceGetProperties,
        3 zeDeviceGetComputeProperties, 4 zeDeviceGetModuleProperties,
        5 zeDeviceGetCommandQueueGroupProperties, 6 zeDeviceGetMemoryProperties,
        7 zeDeviceGetMemoryAccessProperties, 8 zeDeviceGetCacheProperties,
        12 zeDeviceCanAccessPeer, 14 zeDeviceGetGlobalTimestamps since ZE_API_VERSION_1_1,
        17 zeDevicePciGetPropertiesExt since ZE_API_VERSION_1_3
    }
    zeGetContextProcAddrTable {
        0 zeContextCreate, 1 zeContextDestroy, 4 zeContextMakeMemoryResident
    }
    zeGetCommandListProcAddrTable {
        1 zeCommandListCreateImmediate, 2 zeCommandListDestroy, 6 zeCommandListAppendBarrier,
        8 zeCommandListAppendMemoryCopy, 9 zeCommandListAppendMemoryFill,
        10 zeCommandListAppendMemoryCopyRegion, 16 zeCommandListAppendMemoryPrefetch,
        17 zeCommandListAppendMemAdvise, 22 zeCommandListAppendLaunchKernel,
        23 zeCommandListAppendLaunchCooperativeKernel,
        28 zeCommandListHostSynchronize since ZE_API_VERSION_1_6
    }
    zeGetMemProcAddrTable {
        0 zeMemAllocShared, 1 zeMemAllocDevice, 2 zeMemAllocHost, 3 zeMemFree,
        4 zeMemGetAllocProperties, 5 zeMemGetAddressRange
    }
    zeGetEventPoolProcAddrTable { 0 zeEventPoolCreate, 1 zeEventPoolDestroy }
    zeGetEventProcAddrTable {
        0 zeEventCreate, 1 zeEventDestroy, 3 zeEventHostSynchronize, 4 zeEventQueryStatus,
        5 zeEventHostReset, 6 zeEventQueryKernelTimestamp
    }
    zeGetModuleProcAddrTable {
        0 zeModuleCreate, 1 zeModuleDestroy, 2 zeModuleDynamicLink, 3 zeModuleGetNativeBinary,
        4 zeModuleGetGlobalPointer, 5 zeModuleGetKernelNames, 6 zeModuleGetProperties,
        7 zeModuleGetFunctionPointer
    }
    zeGetModuleBuildLogProcAddrTable { 0 zeModuleBuildLogDestroy, 1 zeModuleBuildLogGetString }
    zeGetKernelProcAddrTable {
        0 zeKernelCreate, 1 zeKernelDestroy, 2 zeKernelSetCacheConfig, 3 zeKernelSetGroupSize,
        5 zeKernelSuggestMaxCooperativeGroupCount, 6 zeKernelSetArgumentValue,
        7 zeKernelSetIndirectAccess, 9 zeKernelGetSourceAttributes, 10 zeKernelGetProperties
    }
    zeGetKernelExpProcAddrTable { 0 zeKernelSetGlobalOffsetExp since ZE_API_VERSION_1_1 }

    // A loader rejects a driver that lacks one of these.
    zeGetCommandQueueProcAddrTable {} zeGetDeviceExpProcAddrTable {} zeGetEventExpProcAddrTable {}
    zeGetFabricEdgeExpProcAddrTable {} zeGetFabricVertexExpProcAddrTable {}
    zeGetFenceProcAddrTable {} zeGetImageExpProcAddrTable {} zeGetImageProcAddrTable {}
    zeGetPhysicalMemProcAddrTable {} zeGetSamplerProcAddrTable {} zeGetVirtualMemProcAddrTable {}
    zesGetDeviceProcAddrTable {} zesGetDiagnosticsProcAddrTable {} zesGetDriverProcAddrTable {}
    zesGetEngineProcAddrTable {} zesGetFabricPortProcAddrTable {} zesGetFanProcAddrTable {}
    zesGetFirmwareProcAddrTable {} zesGetFrequencyProcAddrTable {} zesGetLedProcAddrTable {}
    zesGetMemoryProcAddrTable {} zesGetPerformanceFactorProcAddrTable {}
    zesGetPowerProcAddrTable {} zesGetPsuProcAddrTable {} zesGetRasProcAddrTable {}
    zesGetSchedulerProcAddrTable {} zesGetStandbyProcAddrTable {} zesGetTemperatureProcAddrTable {}
    zetGetCommandListProcAddrTable {} zetGetContextProcAddrTable {} zetGetDebugProcAddrTable {}
    zetGetDeviceProcAddrTable {} zetGetKernelProcAddrTable {} zetGetMetricGroupExpProcAddrTable {}
    zetGetMetricGroupProcAddrTable {} zetGetMetricProcAddrTable {}
    zetGetMetricQueryPoolProcAddrTable {} zetGetMetricQueryProcAddrTable {}
    zetGetMetricStreamerProcAddrTable {} zetGetModuleProcAddrTable {}
    zetGetTracerExpProcAddrTable {}
}
