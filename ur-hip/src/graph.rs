//! Chains of launches, as executable graphs.

use std::ptr::null_mut;

use hip_sys::*;
use ur_core::Result;
use ur_stream::{Call, Chain, Event, Records, Stream};

use crate::api::{call, output};

pub struct Graph {
    api: &'static Runtime,
    /// Kept because its nodes are the names of the executable's.
    graph: hipGraph_t,
    executable: hipGraphExec_t,
    kernels: Vec<hipGraphNode_t>,
    records: Vec<hipGraphNode_t>,
}

// SAFETY: HIP lets any one thread at a time use a graph.
unsafe impl Send for Graph {}

fn parameters(call: &Call<'_>) -> hipKernelNodeParams {
    let sides = |[x, y, z]: [u32; 3]| dim3 { x, y, z };
    hipKernelNodeParams {
        func: call.function.0 as _,
        gridDim: sides(call.geometry.grid),
        blockDim: sides(call.geometry.block),
        sharedMemBytes: call.geometry.shared,
        kernelParams: call.arguments.as_ptr() as _,
        extra: null_mut(),
    }
}

impl Graph {
    /// # Safety
    /// As for [`ur_stream::Driver::create_chain`].
    pub unsafe fn new(
        api: &'static Runtime,
        call: &Call<'_>,
        length: usize,
        records: Records,
        event: Event,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the call and the event, and the nodes are the graph's own.
        unsafe {
            let graph = output(|out| call!(api => hipGraphCreate(out, 0)))?;
            let mut chain = Self {
                api,
                graph,
                executable: null_mut(),
                kernels: Vec::new(),
                records: Vec::new(),
            };
            let (parameters, event) = (parameters(call), event.0 as hipEvent_t);
            let mut last = null_mut();
            for index in 0..length {
                let after = usize::from(index > 0);
                last = output(
                    |out| call!(api => hipGraphAddKernelNode(out, graph, &last, after, &parameters)),
                )?;
                chain.kernels.push(last);
                // A branch would go to another stream, so even `Records::Beside` is put in line.
                if records != Records::None && index + 1 < length {
                    last = output(
                        |out| call!(api => hipGraphAddEventRecordNode(out, graph, &last, 1, event)),
                    )?;
                    chain.records.push(last);
                }
            }
            chain.executable =
                output(|out| call!(api => hipGraphInstantiateWithFlags(out, graph, 0)))?;
            Ok(chain)
        }
    }
}

impl Chain for Graph {
    unsafe fn set_call(&mut self, index: usize, call: &Call<'_>) -> Result<()> {
        let (node, parameters) = (self.kernels[index], parameters(call));
        // SAFETY: the node is the graph's own, and the caller vouches for the call.
        unsafe {
            call!(self.api => hipGraphExecKernelNodeSetParams(self.executable, node, &parameters))
        }
    }

    unsafe fn set_event(&mut self, index: usize, event: Event) -> Result<()> {
        let (node, event) = (self.records[index], event.0 as hipEvent_t);
        // SAFETY: the node is the graph's own, and the caller vouches for the event.
        unsafe {
            call!(self.api => hipGraphExecEventRecordNodeSetEvent(self.executable, node, event))
        }
    }

    unsafe fn launch(&mut self, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the stream, and for what the nodes hold.
        unsafe { call!(self.api => hipGraphLaunch(self.executable, stream.0 as _)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: both are ours. The runtime keeps an executable until its launches are complete.
        unsafe {
            if !self.executable.is_null() {
                (self.api.hipGraphExecDestroy)(self.executable);
            }
            (self.api.hipGraphDestroy)(self.graph);
        }
    }
}
