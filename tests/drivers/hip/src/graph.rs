//! Graphs that are one line of kernels and event records, as HIP's documentation describes them: a
//! change to an executable affects only its later launches.

use std::ptr::null_mut;

use hip_sys::*;
use parking_lot::Mutex;
use ur_simulator::{Handles, require};

use crate::Outcome;
use crate::module::{Call, FUNCTIONS};
use crate::stream::{EVENTS, Stream};

#[derive(Clone)]
enum Node {
    Kernel(Call),
    Record(usize),
}

struct Executable {
    graph: usize,
    nodes: Mutex<Vec<Node>>,
}

static GRAPHS: Handles<Mutex<Vec<Node>>> = Handles::new("graph");
static EXECUTABLES: Handles<Executable> = Handles::new("executable graph");

/// A node's handle is its graph's, followed by this many bits of its position.
const POSITION_BITS: u32 = 16;

fn handle(graph: hipGraph_t, position: usize) -> hipGraphNode_t {
    ((graph as usize) << POSITION_BITS | position) as _
}

unsafe fn kernel(parameters: *const hipKernelNodeParams) -> Outcome<Node> {
    let sides = |dim3 { x, y, z }| [x, y, z];
    // SAFETY: the caller passes valid parameters.
    unsafe {
        let hipKernelNodeParams { func, gridDim, blockDim, sharedMemBytes, kernelParams, extra } =
            *parameters;
        ensure!(extra.is_null(), hipErrorInvalidValue);
        Call::new(func.cast(), sides(gridDim), sides(blockDim), sharedMemBytes, kernelParams)
            .map(Node::Kernel)
    }
}

unsafe fn add(
    graph: hipGraph_t,
    after: *const hipGraphNode_t,
    count: usize,
    node: Node,
) -> hipGraphNode_t {
    let nodes = GRAPHS.get(graph);
    let mut nodes = nodes.lock();
    let last = nodes.len().checked_sub(1).map_or(null_mut(), |last| handle(graph, last));
    // SAFETY: the caller passes `count` dependencies.
    let given = if count == 0 { null_mut() } else { unsafe { *after } };
    require!(count <= 1 && given == last, "a graph is not one line");
    nodes.push(node);
    handle(graph, nodes.len() - 1)
}

fn replace(executable: hipGraphExec_t, node: hipGraphNode_t, new: Node) -> Outcome {
    let executable = EXECUTABLES.get(executable);
    let (graph, position) = (node as usize >> POSITION_BITS, node as usize % (1 << POSITION_BITS));
    let is_live = GRAPHS.find(graph as hipGraph_t).is_some();
    ensure!(graph == executable.graph && is_live, hipErrorInvalidValue);
    let old = &mut executable.nodes.lock()[position];
    match (&*old, &new) {
        // ROCm looks at the function that it replaces.
        (Node::Kernel(old), Node::Kernel(_)) => _ = FUNCTIONS.get(old.function as hipFunction_t),
        (Node::Record(_), Node::Record(_)) => {}
        _ => return Err(hipErrorInvalidValue),
    }
    *old = new;
    Ok(())
}

entry_points! { Runtime:
    fn hipGraphCreate(out: *mut hipGraph_t, flags: u32) {
        ensure!(flags == 0, hipErrorInvalidValue);
        *out = GRAPHS.add(Mutex::default());
    }

    fn hipGraphDestroy(graph: hipGraph_t) {
        GRAPHS.remove(graph);
    }

    fn hipGraphAddKernelNode(
        out: *mut hipGraphNode_t,
        graph: hipGraph_t,
        after: *const hipGraphNode_t,
        count: usize,
        parameters: *const hipKernelNodeParams,
    ) {
        *out = add(graph, after, count, kernel(parameters)?);
    }

    fn hipGraphAddEventRecordNode(
        out: *mut hipGraphNode_t,
        graph: hipGraph_t,
        after: *const hipGraphNode_t,
        count: usize,
        event: hipEvent_t,
    ) {
        *out = add(graph, after, count, Node::Record(event as usize));
    }

    fn hipGraphInstantiateWithFlags(out: *mut hipGraphExec_t, graph: hipGraph_t, flags: u64) {
        ensure!(flags == 0, hipErrorInvalidValue);
        let nodes = GRAPHS.get(graph).lock().clone().into();
        *out = EXECUTABLES.add(Executable { graph: graph as usize, nodes });
    }

    fn hipGraphExecDestroy(executable: hipGraphExec_t) {
        EXECUTABLES.destroy(executable);
    }

    fn hipGraphExecKernelNodeSetParams(
        executable: hipGraphExec_t,
        node: hipGraphNode_t,
        parameters: *const hipKernelNodeParams,
    ) {
        replace(executable, node, kernel(parameters)?)?;
    }

    fn hipGraphExecEventRecordNodeSetEvent(
        executable: hipGraphExec_t,
        node: hipGraphNode_t,
        event: hipEvent_t,
    ) {
        replace(executable, node, Node::Record(event as usize))?;
    }

    fn hipGraphLaunch(executable: hipGraphExec_t, stream: hipStream_t) {
        let (nodes, stream) = (EXECUTABLES.get(executable).nodes.lock().clone(), Stream::get(stream));
        for node in nodes {
            match node {
                Node::Kernel(call) => call.submit(&stream),
                Node::Record(event) => EVENTS.get(event as hipEvent_t).record(&stream)?,
            }
        }
    }
}
