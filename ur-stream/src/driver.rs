//! What a vendor's crate provides.

use std::borrow::Cow;
use std::ffi::{CStr, c_void};

use ur_core::backend::{Built, InfoTable, MemoryKind};
use ur_core::capabilities::Facts;
use ur_core::sys::{DeviceInfo, KernelCacheConfig, PlatformInfo, UsmAdviceFlags};
use ur_core::{Allocation, Error, Rect, Result};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name(pub usize);
    )*};
}

handles! {
    /// What makes a device current on a thread.
    Context,
    /// A stream. Zero is the device's default stream.
    Stream,
    /// An event.
    Event,
    /// Loaded device code.
    Module,
    /// A kernel of a module.
    Function,
}

/// A number that the driver knows about a device.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    ComputeUnits,
    WarpSize,
    LargestBlock,
    /// Along an axis, from 0 to 2.
    LargestBlockSide(usize),
    /// Along an axis, from 0 to 2.
    LargestGridSide(usize),
    RegistersPerBlock,
    /// The most bytes of shared memory that a block can have, on request.
    SharedMemory,
    GlobalMemory,
    ConstantMemory,
    CacheSize,
    ClockKilohertz,
    MemoryClockKilohertz,
    MemoryBusBits,
    ErrorCorrection,
    Integrated,
    /// Whether the device's atomics on host memory are atomic for the host too.
    HostAtomics,
    /// The most bytes of a kernel's arguments.
    ParameterBytes,
}

/// What the driver knows about a kernel.
#[derive(Clone, Debug, Default)]
pub struct FunctionFacts {
    /// The most threads in a block, given its registers and its source's bounds.
    pub largest_block: usize,
    /// Bytes of shared memory that it declares.
    pub static_shared: usize,
    /// Bytes of dynamic shared memory that it may have before [`Driver::allow_shared_memory`].
    pub dynamic_shared: usize,
    /// Bytes of local memory for each thread.
    pub private: usize,
    /// Registers for each thread.
    pub registers: u32,
    /// The size of each parameter, if it can be had.
    pub parameters: Option<Vec<usize>>,
}

/// How a stream is scheduled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StreamKind {
    /// `Greater` is the device's most urgent priority, and `Less` its least.
    pub priority: Option<std::cmp::Ordering>,
    /// Whether it is ordered with the default stream.
    pub blocking: bool,
}

/// Where an address points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// Host memory that the driver does not know.
    Pageable,
    /// Pinned host memory.
    Pinned,
    /// Managed memory.
    Managed,
    /// The memory of the device with this ordinal.
    Device(usize),
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// Blocks along each axis.
    pub grid: [u32; 3],
    /// Threads of a block along each axis.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared: u32,
}

/// One launch.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The kernel.
    pub function: Function,
    /// Its shape.
    pub geometry: Geometry,
    /// The address of each argument, with no particular alignment.
    pub arguments: &'a [*const c_void],
}

/// Where a [`Chain`] has event-record nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Records {
    /// It has none.
    None,
    /// One depends on each kernel but the last, and nothing depends on it.
    Beside,
    /// One lies between each kernel and the next.
    Between,
}

/// An executable graph of kernels that run one after another. Dropping it destroys it.
///
/// A change affects only later launches, and neither a change nor a launch waits for the device.
///
/// # Safety
/// As for [`Driver`].
#[allow(clippy::missing_safety_doc)]
pub trait Chain: Send {
    /// Replaces a kernel node's function, geometry and arguments.
    unsafe fn set_call(&mut self, index: usize, call: &Call<'_>) -> Result<()>;
    /// Replaces the event that is recorded after kernel `index`.
    unsafe fn set_event(&mut self, index: usize, event: Event) -> Result<()>;
    /// Enqueues the graph. On return its events count as recorded, as by [`Driver::record`].
    unsafe fn launch(&mut self, stream: Stream) -> Result<()>;
}

/// A stream-based driver. Each method is one driver call, or little more.
///
/// A `device: usize` is the driver's ordinal.
///
/// # Safety
/// An `unsafe` method is called with the context of the device in question current, with live
/// handles of that device, and with addresses that are valid for as long as the work takes.
#[allow(clippy::missing_safety_doc)]
pub trait Driver: Send + Sync {
    /// Gives the platform's name, vendor and version.
    fn describe_platform(&self, info: &mut InfoTable<PlatformInfo>) -> Result<()>;
    /// How many devices are visible.
    fn device_count(&self) -> Result<usize>;
    /// What the capability rules test.
    fn facts(&self, device: usize) -> Result<Facts>;
    /// One number about a device.
    fn attribute(&self, device: usize, attribute: Attribute) -> Result<u64>;
    /// The most threads of a launch along one axis, where that is less than blocks and grids allow.
    fn largest_range_side(&self) -> usize {
        usize::MAX
    }
    /// Adds to, or corrects, the answers that follow from the attributes.
    fn describe(&self, device: usize, info: &mut InfoTable<DeviceInfo>) -> Result<()>;
    /// As [`ur_core::backend::Device::live_queries`].
    fn live_queries(&self) -> &[DeviceInfo] {
        &[]
    }
    /// As [`ur_core::backend::Device::describe_live`].
    fn describe_live(
        &self,
        _device: usize,
        _query: DeviceInfo,
        _info: &mut InfoTable<DeviceInfo>,
    ) -> Result<()> {
        Ok(())
    }
    /// The targets of the device images that it loads, best first.
    fn binary_targets(&self) -> &[&str];

    /// Takes the device's primary context, for the rest of the process. Called once a device.
    fn open(&self, device: usize) -> Result<Context>;
    /// Makes a context current. Returns the one that it displaced, if there was another.
    fn activate(&self, context: Context) -> Result<Option<Context>>;
    /// Waits for all work of the current device.
    unsafe fn synchronize_device(&self) -> Result<()>;

    /// The free bytes of the current device, or `ERROR_UNSUPPORTED_FEATURE` if it does not tell.
    unsafe fn free_memory(&self) -> Result<u64>;
    /// Allocates host, device or managed memory. Host memory serves every device.
    unsafe fn allocate(&self, kind: MemoryKind, size: usize) -> Result<usize>;
    /// Frees what [`Driver::allocate`] gave.
    unsafe fn free(&self, kind: MemoryKind, address: usize) -> Result<()>;
    /// Where any address points. It is on the path of every copy, so it should be quick.
    unsafe fn locate(&self, address: usize) -> Result<Location>;
    /// The driver's allocation that holds an address, if any, with the ordinal of its device.
    fn find_allocation(&self, address: usize) -> Result<Option<Allocation<usize>>>;

    /// Makes a stream.
    unsafe fn create_stream(&self, kind: StreamKind) -> Result<Stream>;
    /// Destroys a stream.
    unsafe fn destroy_stream(&self, stream: Stream) -> Result<()>;
    /// Waits for a stream.
    unsafe fn synchronize_stream(&self, stream: Stream) -> Result<()>;
    /// Whether all of a stream's work is complete.
    unsafe fn query_stream(&self, stream: Stream) -> Result<bool>;
    /// Holds a stream's later work back until an event, of any device, is complete.
    unsafe fn wait_for_event(&self, stream: Stream, event: Event) -> Result<()>;

    /// Makes an event, which keeps a time only if it is `timed`.
    unsafe fn create_event(&self, timed: bool) -> Result<Event>;
    /// Destroys an event.
    unsafe fn destroy_event(&self, event: Event) -> Result<()>;
    /// Makes an event stand for a stream's work so far.
    unsafe fn record(&self, event: Event, stream: Stream) -> Result<()>;
    /// Waits for an event.
    unsafe fn synchronize_event(&self, event: Event) -> Result<()>;
    /// Whether an event is complete.
    unsafe fn query_event(&self, event: Event) -> Result<bool>;
    /// The milliseconds between two complete, timed events; negative if `end` came first.
    unsafe fn elapsed(&self, start: Event, end: Event) -> Result<f32>;

    /// Enqueues a copy between any two addresses. Pageable memory may make it block, and a
    /// pageable source has been read when it returns.
    unsafe fn copy(&self, stream: Stream, to: usize, from: usize, size: usize) -> Result<()>;
    /// The same for a box.
    unsafe fn copy_rect(&self, stream: Stream, to: usize, from: usize, rect: &Rect) -> Result<()>;
    /// Enqueues a fill with a pattern of 1, 2 or 4 bytes, to which `to` is aligned.
    unsafe fn set(&self, stream: Stream, to: usize, pattern: &[u8], size: usize) -> Result<()>;
    /// Enqueues a move of managed memory to a device, or to the host for `None`.
    unsafe fn prefetch(
        &self,
        stream: Stream,
        address: usize,
        size: usize,
        device: Option<usize>,
    ) -> Result<()>;
    /// Passes on those of the hints about managed memory that the driver has a word for.
    unsafe fn advise(
        &self,
        address: usize,
        size: usize,
        advice: UsmAdviceFlags,
        device: usize,
    ) -> Result<()>;

    /// Checks a caller's binary, and returns the image in it that [`Driver::load`] takes.
    fn select_image(&self, device: usize, binary: &[u8]) -> Result<Vec<u8>>;
    /// The image of the kernels in [`HELPER_SOURCE`](crate::HELPER_SOURCE).
    fn helper_image(&self, device: usize) -> Result<Cow<'static, [u8]>>;
    /// Whether that image is at hand, so that it can be loaded before any kernel runs.
    fn has_prebuilt_helpers(&self) -> bool;
    /// Loads an image, which stays in place until it is unloaded. The outcome has one log at most.
    unsafe fn load(&self, image: &[u8], options: &CStr) -> Built<Module>;
    /// Links two or more images into one.
    unsafe fn link(&self, _images: &[&[u8]], _options: &CStr) -> Built<Vec<u8>> {
        Built::without_log(Err(Error::unsupported("linker")))
    }
    /// Unloads a module, none of whose kernels is running.
    unsafe fn unload(&self, module: Module) -> Result<()>;
    /// The kernels of a module, which was loaded from `image`.
    unsafe fn function_names(&self, module: Module, image: &[u8]) -> Result<Vec<String>>;
    /// Finds a kernel of a module, which was loaded from `image`.
    unsafe fn function(
        &self,
        module: Module,
        image: &[u8],
        name: &CStr,
    ) -> Result<Option<(Function, FunctionFacts)>>;
    /// The warp size of a kernel, where it need not be the device's.
    fn function_warp(&self, _module: Module, _name: &CStr) -> Option<usize> {
        None
    }
    /// Finds a variable's address and size.
    unsafe fn global(&self, module: Module, name: &CStr) -> Result<Option<(usize, usize)>>;
    /// Lets a kernel have that many bytes of dynamic shared memory.
    unsafe fn allow_shared_memory(&self, function: Function, bytes: usize) -> Result<()>;
    /// Hints how a kernel's cache should be split.
    unsafe fn prefer_cache(&self, function: Function, config: KernelCacheConfig) -> Result<()>;
    /// How many blocks of that size and dynamic shared memory one compute unit runs at once.
    unsafe fn blocks_per_unit(
        &self,
        function: Function,
        threads: usize,
        shared: usize,
    ) -> Result<u32>;

    /// Enqueues a kernel.
    unsafe fn launch(&self, stream: Stream, call: &Call<'_>) -> Result<()>;
    /// Enqueues a kernel whose blocks all run at once, or run in clusters, or both.
    unsafe fn launch_with(
        &self,
        stream: Stream,
        call: &Call<'_>,
        cooperative: bool,
        cluster: Option<[u32; 3]>,
    ) -> Result<()>;

    /// Whether [`Driver::create_chain`] works, and its chains beat single launches.
    fn has_chains(&self) -> bool {
        false
    }
    /// Makes a chain of `length` copies of `call`, whose record nodes all start out with `event`.
    unsafe fn create_chain(
        &self,
        _call: &Call<'_>,
        _length: usize,
        _records: Records,
        _event: Event,
    ) -> Result<Box<dyn Chain>> {
        Err(Error::unsupported("graphs"))
    }
}
