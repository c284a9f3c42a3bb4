//! The hand-written side of each entry point.

use ur_core::Error;
use ur_sys::ResultCode;

use crate::generated::*;

/// Implements every `...Calls` trait.
pub(crate) struct Runtime;

/// Gives the code that a failed call returns.
#[cold]
pub(crate) fn record_error(error: Error) -> ResultCode {
    error.code()
}

impl AdapterCalls for Runtime {}
impl BindlessImageCalls for Runtime {}
impl BufferCalls for Runtime {}
impl CommandBufferCalls for Runtime {}
impl CommandBufferAppendCalls for Runtime {}
impl ContextCalls for Runtime {}
impl DeviceCalls for Runtime {}
impl EnqueueCalls for Runtime {}
impl EnqueueBufferCalls for Runtime {}
impl EnqueueUsmCalls for Runtime {}
impl EventCalls for Runtime {}
impl ExternalCalls for Runtime {}
impl GraphCalls for Runtime {}
impl ImageCalls for Runtime {}
impl IpcCalls for Runtime {}
impl KernelCalls for Runtime {}
impl LaunchCalls for Runtime {}
impl LoaderCalls for Runtime {}
impl MemoryExportCalls for Runtime {}
impl PeerCalls for Runtime {}
impl PlatformCalls for Runtime {}
impl ProgramCalls for Runtime {}
impl QueueCalls for Runtime {}
impl SamplerCalls for Runtime {}
impl UsmCalls for Runtime {}
impl UsmPoolCalls for Runtime {}
impl VirtualMemoryCalls for Runtime {}
