//! The features: what each builds on, the queries that report it, the entry points that it gates.

use ur_sys::{
    ContextInfo, DeviceCommandBufferUpdateCapabilityFlags as Update, DeviceInfo as Info,
    DeviceUsmAccessCapabilityFlags as Usm, KernelLaunchPropertiesFlags as Launch, QueueFlags,
};

use super::feature::Report::{self, Bool, Context, Extension, Flags, ZeroWithout};

const ACCESS: u32 = Usm::ACCESS.bits();
const OUT_OF_ORDER: u32 = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE.bits();
const PROFILING: u32 = QueueFlags::PROFILING_ENABLE.bits();
const UPDATE_LAUNCH: u32 = Update::all().difference(Update::EVENTS).bits();

macro_rules! features {
    ($(
        $(#[$($attribute:tt)*])*
        $name:ident {
            $(builds_on [$($base:ident),*])?
            $(reports [$($report:expr),* $(,)?])?
            $(gates [$($entry_point:literal),* $(,)?])?
        }
    )*) => {
        /// Something that a device may or may not be able to do.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(strum::Display, strum::EnumMessage, strum::EnumString)]
        #[derive(strum::IntoStaticStr, strum::VariantArray)]
        #[strum(serialize_all = "snake_case")]
        #[non_exhaustive]
        pub enum Feature {
            $($(#[$($attribute)*])* $name,)*
        }

        impl Feature {
            /// The features without which this one is unsupported.
            pub const fn builds_on(self) -> &'static [Feature] {
                match self { $(Self::$name => &[$($(Self::$base),*)?],)* }
            }

            /// How the feature shows in info queries.
            pub const fn reports(self) -> &'static [Report] {
                match self { $(Self::$name => const { &[$($($report),*)?] },)* }
            }

            /// The entry points that refuse without it. A final `*` stands for any ending.
            pub const fn entry_points(self) -> &'static [&'static str] {
                match self { $(Self::$name => &[$($($entry_point),*)?],)* }
            }
        }

        // Features are decided in one pass, in this order.
        const _: () = { $($($(assert!((Feature::$base as u32) < Feature::$name as u32);)*)?)* };
    };
}

features! {
    // Programs

    /// OpenCL takes SPIR-V through the core function `clCreateProgramWithIL`
    IlProgramCore {}
    /// OpenCL takes SPIR-V through `clCreateProgramWithILKHR`
    IlProgramKhr {}
    /// Programs from SPIR-V
    IlProgram { gates ["urProgramCreateWithIL"] }
    /// Linking of compiled programs
    ProgramLink {
        reports [Bool(Info::LINKER_AVAILABLE)]
        gates ["urProgramLink", "urProgramLinkExp"]
    }
    /// Resolving symbols between built programs
    DynamicLink { reports [Bool(Info::DYNAMIC_LINK_SUPPORT_EXP)] gates ["urProgramDynamicLinkExp"] }
    /// Building a program for some of a context's devices
    MultiDeviceCompile { reports [Bool(Info::MULTI_DEVICE_COMPILE_SUPPORT_EXP)] }
    /// Specialization constants set on a program
    SpecializationConstants {
        reports [Bool(Info::PROGRAM_SET_SPECIALIZATION_CONSTANTS)]
        gates ["urProgramSetSpecializationConstants"]
    }
    /// Specialization constants set on a kernel
    KernelSpecializationConstants {
        reports [Bool(Info::KERNEL_SET_SPECIALIZATION_CONSTANTS)]
        gates ["urKernelSetSpecializationConstants"]
    }
    /// Host access to a program's global variables
    GlobalVariables {
        reports [Bool(Info::GLOBAL_VARIABLE_SUPPORT)]
        gates ["urEnqueueDeviceGlobalVariable*", "urProgramGetGlobalVariablePointer"]
    }

    // Kernels

    /// Half precision
    Fp16 {
        reports [
            Extension("cl_khr_fp16"), ZeroWithout(Info::HALF_FP_CONFIG),
            ZeroWithout(Info::PREFERRED_VECTOR_WIDTH_HALF),
            ZeroWithout(Info::NATIVE_VECTOR_WIDTH_HALF),
        ]
    }
    /// Double precision
    Fp64 {
        reports [
            Extension("cl_khr_fp64"), ZeroWithout(Info::DOUBLE_FP_CONFIG),
            ZeroWithout(Info::PREFERRED_VECTOR_WIDTH_DOUBLE),
            ZeroWithout(Info::NATIVE_VECTOR_WIDTH_DOUBLE),
        ]
    }
    /// Conversions to and from bfloat16 in hardware
    #[strum(serialize = "bfloat16_conversions")]
    Bfloat16Conversions { reports [Bool(Info::BFLOAT16_CONVERSIONS_NATIVE)] }
    /// 64-bit atomics
    Atomic64 { reports [Bool(Info::ATOMIC_64)] }
    /// Sub-groups
    SubGroups { reports [ZeroWithout(Info::MAX_NUM_SUB_GROUPS)] gates ["urKernelGetSubGroupInfo"] }
    /// `assert` in kernels without a fallback library
    NativeAssert { reports [Bool(Info::USE_NATIVE_ASSERT)] }
    /// Intel's explicit SIMD kernels
    Esimd { reports [Bool(Info::ESIMD_SUPPORT)] }
    /// A clock that kernels read, consistent within a sub-group
    ClockSubGroup { reports [Bool(Info::CLOCK_SUB_GROUP_SUPPORT_EXP)] }
    /// A clock that kernels read, consistent within a work-group
    ClockWorkGroup { reports [Bool(Info::CLOCK_WORK_GROUP_SUPPORT_EXP)] }
    /// A clock that kernels read, consistent across the device
    ClockDevice { reports [Bool(Info::CLOCK_DEVICE_SUPPORT_EXP)] }
    /// Launches whose work-groups synchronise with each other
    CooperativeLaunch {
        reports [Flags(Info::KERNEL_LAUNCH_CAPABILITIES, Launch::COOPERATIVE.bits())]
        gates ["urKernelSuggestMaxCooperativeGroupCount"]
    }
    /// Launches in clusters of work-groups
    ClusterLaunch {
        reports [Flags(Info::KERNEL_LAUNCH_CAPABILITIES, Launch::CLUSTER_DIMENSION.bits())]
    }
    /// Local memory sized by a launch property
    WorkGroupMemory {
        reports [Flags(Info::KERNEL_LAUNCH_CAPABILITIES, Launch::WORK_GROUP_MEMORY.bits())]
    }
    /// Launches that may overlap the end of the previous kernel
    OpportunisticQueueSerialize {
        reports [
            Flags(Info::KERNEL_LAUNCH_CAPABILITIES, Launch::OPPORTUNISTIC_QUEUE_SERIALIZE.bits()),
        ]
    }

    // Memory

    /// Host allocations
    UsmHost {
        reports [Flags(Info::USM_HOST_SUPPORT, ACCESS), ZeroWithout(Info::USM_HOST_SUPPORT)]
        gates ["urUSMHostAlloc", "urEnqueueUSMHostAllocExp"]
    }
    /// Device allocations
    UsmDevice {
        reports [Flags(Info::USM_DEVICE_SUPPORT, ACCESS), ZeroWithout(Info::USM_DEVICE_SUPPORT)]
        gates ["urUSMDeviceAlloc", "urEnqueueUSMDeviceAllocExp"]
    }
    /// Shared allocations
    UsmShared {
        reports [
            Flags(Info::USM_SINGLE_SHARED_SUPPORT, ACCESS),
            ZeroWithout(Info::USM_SINGLE_SHARED_SUPPORT),
        ]
        gates ["urUSMSharedAlloc", "urEnqueueUSMSharedAllocExp"]
    }
    /// Access to another device's shared allocations
    UsmCrossShared {
        builds_on [UsmShared]
        reports [
            Flags(Info::USM_CROSS_SHARED_SUPPORT, ACCESS),
            ZeroWithout(Info::USM_CROSS_SHARED_SUPPORT),
        ]
    }
    /// Access to memory from `malloc`
    UsmSystemShared {
        reports [
            Flags(Info::USM_SYSTEM_SHARED_SUPPORT, ACCESS),
            ZeroWithout(Info::USM_SYSTEM_SHARED_SUPPORT),
        ]
    }
    /// Host and device use a shared allocation at the same time
    UsmConcurrentAccess {
        builds_on [UsmShared]
        reports [Flags(Info::USM_SINGLE_SHARED_SUPPORT, Usm::CONCURRENT_ACCESS.bits())]
    }
    /// 2D fills of USM
    #[strum(serialize = "usm_fill_2d")]
    UsmFill2d { reports [Context(ContextInfo::USM_FILL2D_SUPPORT)] gates ["urEnqueueUSMFill2D"] }
    /// 2D copies of USM
    #[strum(serialize = "usm_memcpy_2d")]
    UsmMemcpy2d {
        reports [Context(ContextInfo::USM_MEMCPY2D_SUPPORT)]
        gates ["urEnqueueUSMMemcpy2D"]
    }
    /// Blocking copies of USM without a queue
    UsmContextMemcpy {
        reports [Bool(Info::USM_CONTEXT_MEMCPY_SUPPORT_EXP)]
        gates ["urUSMContextMemcpyExp"]
    }
    /// OpenCL copies and fills run as the runtime's own host code, where that is quicker
    HostTransfers {}
    /// Pools that the caller makes
    UsmPools { reports [Bool(Info::USM_POOL_SUPPORT)] gates ["urUSMPool*"] }
    /// Allocating and freeing in queue order
    UsmAsyncAlloc {
        reports [Bool(Info::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP)]
        gates [
            "urEnqueueUSMDeviceAllocExp", "urEnqueueUSMHostAllocExp", "urEnqueueUSMSharedAllocExp",
            "urEnqueueUSMFreeExp",
        ]
    }
    /// Registering the caller's memory as a host allocation
    UsmHostRegister {
        builds_on [UsmHost]
        reports [Bool(Info::USM_HOST_ALLOC_REGISTER_SUPPORT_EXP)]
        gates ["urUSMHostAllocRegisterExp", "urUSMHostAllocUnregisterExp"]
    }
    /// Access to a peer's device allocations
    #[strum(serialize = "usm_p2p")]
    UsmP2p { builds_on [UsmDevice] reports [Bool(Info::USM_P2P_SUPPORT_EXP)] gates ["urUsmP2P*"] }
    /// Reserving addresses and mapping physical memory to them
    VirtualMemory {
        reports [Bool(Info::VIRTUAL_MEMORY_SUPPORT)]
        gates ["urVirtualMem*", "urPhysicalMem*"]
    }
    /// Allocations that another API can import
    MemoryExport {
        reports [Bool(Info::MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP)]
        gates ["urMemoryExport*"]
    }
    /// Placing a buffer in a chosen memory channel
    MemChannel { reports [Bool(Info::MEM_CHANNEL_SUPPORT)] }
    /// Pipes between host and kernel
    HostPipes {
        reports [Bool(Info::HOST_PIPE_READ_WRITE_SUPPORT)]
        gates ["urEnqueueReadHostPipe", "urEnqueueWriteHostPipe"]
    }
    /// Sharing allocations between processes
    IpcMemory {
        builds_on [UsmDevice]
        reports [Bool(Info::IPC_MEMORY_SUPPORT_EXP)]
        gates [
            "urIPCGetMemHandleExp", "urIPCPutMemHandleExp", "urIPCOpenMemHandleExp",
            "urIPCCloseMemHandleExp",
        ]
    }
    /// Sharing physical memory between processes
    IpcPhysicalMemory {
        builds_on [VirtualMemory]
        reports [Bool(Info::IPC_PHYSICAL_MEMORY_SUPPORT_EXP)]
        gates [
            "urIPCGetPhysMemHandleExp", "urIPCPutPhysMemHandleExp", "urIPCOpenPhysMemHandleExp",
            "urIPCClosePhysMemHandleExp",
        ]
    }

    // Queues and events

    /// Level Zero keeps lists in order itself, and its events need no reset
    CounterBasedEvents {}
    /// Level Zero sends large copies between host and device to a copy engine
    CopyEngine {}
    /// Out-of-order queues
    OutOfOrderQueue {
        reports [
            Flags(Info::QUEUE_PROPERTIES, OUT_OF_ORDER),
            Flags(Info::QUEUE_ON_HOST_PROPERTIES, OUT_OF_ORDER),
        ]
    }
    /// OpenCL takes a marker on an out-of-order queue while another thread submits to it
    ConcurrentMarkers { builds_on [OutOfOrderQueue] }
    /// OpenCL's wait for an event does not also wait for later commands
    ExactWaits {}
    /// An OpenCL queue can be released as soon as its commands are complete
    PromptQueueRelease {}
    /// Queues that time their commands
    Profiling {
        reports [
            Flags(Info::QUEUE_PROPERTIES, PROFILING),
            Flags(Info::QUEUE_ON_HOST_PROPERTIES, PROFILING),
        ]
        gates ["urEventGetProfilingInfo"]
    }
    /// Timing single events on any queue
    PerEventProfiling {
        builds_on [Profiling]
        reports [Bool(Info::PER_EVENT_PROFILING_SUPPORT_EXP)]
    }
    /// Reading the device's and the host's clocks together
    GlobalTimestamps { gates ["urDeviceGetGlobalTimestamps"] }
    /// A command that records the device's time
    TimestampRecording {
        reports [Bool(Info::TIMESTAMP_RECORDING_SUPPORT_EXP)]
        gates ["urEnqueueTimestampRecordingExp"]
    }
    /// Waiting for events without spinning
    LowPowerEvents { reports [Bool(Info::LOW_POWER_EVENTS_SUPPORT_EXP)] }
    /// Events that the caller makes and signals repeatedly
    ReusableEvents { reports [Bool(Info::REUSABLE_EVENTS_SUPPORT_EXP)] gates ["urEventCreateExp"] }
    /// Sharing events between processes
    IpcEvents {
        reports [Bool(Info::IPC_EVENT_SUPPORT_EXP)]
        gates ["urIPCGetEventHandleExp", "urIPCPutEventHandleExp", "urIPCOpenEventHandleExp"]
    }
    /// Host functions run in queue order
    HostTasks { reports [Bool(Info::ENQUEUE_HOST_TASK_SUPPORT_EXP)] gates ["urEnqueueHostTaskExp"] }
    /// Recorded lists of commands
    CommandBuffers {
        reports [Bool(Info::COMMAND_BUFFER_SUPPORT_EXP)]
        gates ["urCommandBuffer*", "urEnqueueCommandBufferExp"]
    }
    /// Changing a recorded launch
    CommandBufferUpdate {
        builds_on [CommandBuffers]
        reports [Flags(Info::COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP, UPDATE_LAUNCH)]
        gates ["urCommandBufferUpdateKernelLaunchExp"]
    }
    /// Recorded commands that wait for and signal events
    CommandBufferEvents {
        builds_on [CommandBuffers]
        reports [
            Bool(Info::COMMAND_BUFFER_EVENT_SUPPORT_EXP),
            Flags(Info::COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP, Update::EVENTS.bits()),
        ]
        gates ["urCommandBufferUpdateSignalEventExp", "urCommandBufferUpdateWaitEventsExp"]
    }
    /// A command buffer enqueued within another's recording
    CommandBufferSubgraphs {
        builds_on [CommandBuffers]
        reports [Bool(Info::COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP)]
    }
    /// Capturing a queue's work as a graph, and replaying it
    Graphs {
        reports [Bool(Info::GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP)]
        gates [
            "urGraph*", "urEnqueueGraphExp", "urQueueBeginGraphCaptureExp",
            "urQueueBeginCaptureIntoGraphExp", "urQueueEndGraphCaptureExp", "urQueueGetGraphExp",
            "urQueueIsGraphCaptureEnabledExp",
        ]
    }

    // Devices

    /// Partitioning a device
    SubDevices {
        reports [ZeroWithout(Info::PARTITION_MAX_SUB_DEVICES)]
        gates ["urDevicePartition"]
    }
    /// Waiting for all of a device's queues
    DeviceWait { reports [Bool(Info::DEVICE_WAIT_SUPPORT_EXP)] gates ["urDeviceWaitExp"] }
    /// The driver's own handles for our objects
    NativeHandles {
        gates [
            "urPlatformGetNativeHandle", "urDeviceGetNativeHandle", "urContextGetNativeHandle",
            "urQueueGetNativeHandle", "urEventGetNativeHandle", "urProgramGetNativeHandle",
            "urKernelGetNativeHandle",
        ]
    }
    /// The caller's own driver calls run in queue order
    NativeCommands {
        builds_on [NativeHandles]
        reports [Bool(Info::ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP)]
        gates ["urEnqueueNativeCommandExp", "urCommandBufferAppendNativeCommandExp"]
    }

    // Images

    /// Images and samplers as kernel arguments
    Images {
        reports [Bool(Info::IMAGE_SUPPORT)]
        gates ["urMemImage*", "urEnqueueMemImage*", "urSampler*", "urKernelSetArgSampler"]
    }
    /// Images in the sRGB colour space
    ImageSrgb { builds_on [Images] reports [Bool(Info::IMAGE_SRGB)] }
    /// Images that kernels reach by handle
    BindlessImages {
        reports [Bool(Info::BINDLESS_IMAGES_SUPPORT_EXP)]
        gates [
            "urBindlessImagesImage*", "urBindlessImagesGetImage*", "urBindlessImagesSampledImage*",
            "urBindlessImagesUnsampledImage*", "urUSMPitchedAllocExp",
        ]
    }
    /// Bindless images in shared allocations
    BindlessImagesSharedUsm {
        builds_on [BindlessImages, UsmShared]
        reports [Bool(Info::BINDLESS_IMAGES_SHARED_USM_SUPPORT_EXP)]
    }
    /// 1D bindless images in USM
    #[strum(serialize = "bindless_images_1d_usm")]
    BindlessImages1dUsm {
        builds_on [BindlessImages]
        reports [Bool(Info::BINDLESS_IMAGES_1D_USM_SUPPORT_EXP)]
    }
    /// 2D bindless images in USM
    #[strum(serialize = "bindless_images_2d_usm")]
    BindlessImages2dUsm {
        builds_on [BindlessImages]
        reports [Bool(Info::BINDLESS_IMAGES_2D_USM_SUPPORT_EXP)]
    }
    /// Sampling 1D USM images
    #[strum(serialize = "bindless_sample_1d_usm")]
    BindlessSample1dUsm {
        builds_on [BindlessImages1dUsm]
        reports [Bool(Info::BINDLESS_SAMPLE_1D_USM_SUPPORT_EXP)]
    }
    /// Sampling 2D USM images
    #[strum(serialize = "bindless_sample_2d_usm")]
    BindlessSample2dUsm {
        builds_on [BindlessImages2dUsm]
        reports [Bool(Info::BINDLESS_SAMPLE_2D_USM_SUPPORT_EXP)]
    }
    /// Fetching texels of 1D sampled images
    #[strum(serialize = "bindless_sampled_fetch_1d")]
    BindlessSampledFetch1d {
        builds_on [BindlessImages]
        reports [Bool(Info::BINDLESS_SAMPLED_IMAGE_FETCH_1D_SUPPORT_EXP)]
    }
    /// Fetching texels of 2D sampled images
    #[strum(serialize = "bindless_sampled_fetch_2d")]
    BindlessSampledFetch2d {
        builds_on [BindlessImages]
        reports [Bool(Info::BINDLESS_SAMPLED_IMAGE_FETCH_2D_SUPPORT_EXP)]
    }
    /// Fetching texels of 3D sampled images
    #[strum(serialize = "bindless_sampled_fetch_3d")]
    BindlessSampledFetch3d {
        builds_on [BindlessImages]
        reports [Bool(Info::BINDLESS_SAMPLED_IMAGE_FETCH_3D_SUPPORT_EXP)]
    }
    /// Fetching texels of 1D sampled USM images
    #[strum(serialize = "bindless_sampled_fetch_1d_usm")]
    BindlessSampledFetch1dUsm {
        builds_on [BindlessImages1dUsm]
        reports [Bool(Info::BINDLESS_SAMPLED_IMAGE_FETCH_1D_USM_SUPPORT_EXP)]
    }
    /// Fetching texels of 2D sampled USM images
    #[strum(serialize = "bindless_sampled_fetch_2d_usm")]
    BindlessSampledFetch2dUsm {
        builds_on [BindlessImages2dUsm]
        reports [Bool(Info::BINDLESS_SAMPLED_IMAGE_FETCH_2D_USM_SUPPORT_EXP)]
    }
    /// An addressing mode for each dimension
    BindlessUniqueAddressing {
        builds_on [BindlessImages]
        reports [Bool(Info::BINDLESS_UNIQUE_ADDRESSING_PER_DIM_SUPPORT_EXP)]
    }
    /// Gathering the four texels around a point
    BindlessGather {
        builds_on [BindlessImages]
        reports [Bool(Info::BINDLESS_IMAGES_GATHER_SUPPORT_EXP)]
    }
    /// Arrays of bindless images
    ImageArrays { builds_on [BindlessImages] reports [Bool(Info::IMAGE_ARRAY_SUPPORT_EXP)] }
    /// Mipmaps
    Mipmaps {
        builds_on [BindlessImages]
        reports [Bool(Info::MIPMAP_SUPPORT_EXP)]
        gates ["urBindlessImagesMipmap*"]
    }
    /// Anisotropic filtering of mipmaps
    MipmapAnisotropy { builds_on [Mipmaps] reports [Bool(Info::MIPMAP_ANISOTROPY_SUPPORT_EXP)] }
    /// One level of a mipmap used as an image
    MipmapLevelReference {
        builds_on [Mipmaps]
        reports [Bool(Info::MIPMAP_LEVEL_REFERENCE_SUPPORT_EXP)]
        gates ["urBindlessImagesMipmapGetLevelExp"]
    }
    /// Cubemaps
    Cubemaps { builds_on [BindlessImages] reports [Bool(Info::CUBEMAP_SUPPORT_EXP)] }
    /// Filtering across a cubemap's faces
    CubemapSeamlessFiltering {
        builds_on [Cubemaps]
        reports [Bool(Info::CUBEMAP_SEAMLESS_FILTERING_SUPPORT_EXP)]
    }
    /// Importing another API's memory
    ExternalMemoryImport {
        reports [Bool(Info::EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP)]
        gates [
            "urBindlessImagesImportExternalMemoryExp", "urBindlessImagesReleaseExternalMemoryExp",
            "urBindlessImagesMapExternal*", "urBindlessImagesFreeMappedLinearMemoryExp",
        ]
    }
    /// Importing another API's semaphores
    ExternalSemaphoreImport {
        reports [Bool(Info::EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP)]
        gates [
            "urBindlessImagesImportExternalSemaphoreExp",
            "urBindlessImagesReleaseExternalSemaphoreExp",
            "urBindlessImagesWaitExternalSemaphoreExp",
            "urBindlessImagesSignalExternalSemaphoreExp",
        ]
    }
}
