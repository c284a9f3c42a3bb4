//! Chains of kernels as CUDA graphs.

use std::ptr::null_mut;

use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS, CUgraph, CUgraphExec, CUgraphNode};
use ur_core::Result;
use ur_stream::{Call, Chain, Event, Geometry, Records, Stream};

use crate::api::{Api, output};

pub struct Graph {
    api: &'static Api,
    /// The executable's nodes are named by those of the graph that it was made from.
    graph: CUgraph,
    executable: CUgraphExec,
    kernels: Vec<CUgraphNode>,
    records: Vec<CUgraphNode>,
}

// SAFETY: a graph may be used from any thread, one at a time.
unsafe impl Send for Graph {}

#[inline]
fn node_parameters(call: &Call<'_>) -> CUDA_KERNEL_NODE_PARAMS {
    let Geometry { grid, block, shared } = call.geometry;
    CUDA_KERNEL_NODE_PARAMS {
        func: call.function.0 as _,
        gridDimX: grid[0],
        gridDimY: grid[1],
        gridDimZ: grid[2],
        blockDimX: block[0],
        blockDimY: block[1],
        blockDimZ: block[2],
        sharedMemBytes: shared,
        kernelParams: call.arguments.as_ptr() as _,
        extra: null_mut(),
        kern: null_mut(),
        ctx: null_mut(),
    }
}

impl Graph {
    /// # Safety
    /// As for [`ur_stream::Driver::create_chain`].
    pub unsafe fn new(
        api: &'static Api,
        call: &Call<'_>,
        length: usize,
        records: Records,
        event: Event,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the call and the event, and the nodes are the graph's own.
        unsafe {
            let graph = output(|graph| api.cuGraphCreate(graph, 0))?;
            let mut chain = Self {
                api,
                graph,
                executable: null_mut(),
                kernels: Vec::new(),
                records: Vec::new(),
            };
            let (call, mut last) = (node_parameters(call), null_mut());
            for index in 0..length {
                let after = if index == 0 { &[][..] } else { &[last] };
                let first = after.first().map_or(std::ptr::null(), std::ptr::from_ref);
                last = output(|node| {
                    api.cuGraphAddKernelNode_v2(node, graph, first, after.len(), &call)
                })?;
                chain.kernels.push(last);
                if records != Records::None && index + 1 < length {
                    let record = output(|node| {
                        api.cuGraphAddEventRecordNode(node, graph, &last, 1, event.0 as _)
                    })?;
                    chain.records.push(record);
                    if records == Records::Between {
                        last = record;
                    }
                }
            }
            chain.executable =
                output(|executable| api.cuGraphInstantiateWithFlags(executable, graph, 0))?;
            Ok(chain)
        }
    }
}

impl Chain for Graph {
    unsafe fn set_call(&mut self, index: usize, call: &Call<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the call.
        unsafe {
            self.api.cuGraphExecKernelNodeSetParams_v2(
                self.executable,
                self.kernels[index],
                &node_parameters(call),
            )
        }
    }

    unsafe fn set_event(&mut self, index: usize, event: Event) -> Result<()> {
        // SAFETY: the caller vouches for the event.
        unsafe {
            self.api.cuGraphExecEventRecordNodeSetEvent(
                self.executable,
                self.records[index],
                event.0 as _,
            )
        }
    }

    unsafe fn launch(&mut self, stream: Stream) -> Result<()> {
        // SAFETY: the caller vouches for the stream, and for what the nodes hold.
        unsafe { self.api.cuGraphLaunch(self.executable, stream.0 as _) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: both are ours. The driver lets launches that are in flight finish.
        unsafe {
            if !self.executable.is_null() {
                _ = self.api.cuGraphExecDestroy(self.executable);
            }
            _ = self.api.cuGraphDestroy(self.graph);
        }
    }
}
