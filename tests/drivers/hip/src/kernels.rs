//! Runs the simulator's kernels under the conventions of DPC++, and `ur-stream`'s helper kernels.

use bytemuck::Pod;
use ur_simulator::kernels::{Argument, Launch};
use ur_simulator::memory::{self, Kind, Span};
use ur_simulator::{require, violation};

const WORD: usize = 16;

fn value<T: Pod>(launch: &Launch, index: usize) -> T {
    let Argument::Value(bytes) = &launch.arguments[index] else {
        unreachable!("HIP has only values")
    };
    bytemuck::pod_read_unaligned(bytes)
}

pub fn run(name: &str, mut launch: Launch, shared: usize, device: usize) {
    require_reachable(&launch, device);
    if let Some(plain) = name.strip_suffix("_with_offset") {
        let offset: [u32; 3] = value(&launch, launch.arguments.len() - 1);
        launch.offset = offset.map(|offset| offset as usize);
        return launch.run(plain);
    }
    match name {
        "ur_fill" | "ur_repeat" => fill(name, &launch),
        "ur_copy" => copy(&launch),
        "reverse" => {
            let [pad, tile] = [1, 2].map(|index| value::<u32>(&launch, index) as usize);
            require!(pad % 4 == 0 && tile % 32 == 0, "local memory is at {pad} and {tile}");
            launch.arguments[1] = Argument::Local(tile.saturating_sub(pad));
            launch.arguments[2] = Argument::Local(shared.saturating_sub(tile));
            launch.run(name);
        }
        _ => launch.run(name),
    }
}

/// Without peer access, another device's memory faults.
fn require_reachable(launch: &Launch, device: usize) {
    let Some(Argument::Value(first)) = launch.arguments.first() else { return };
    let block =
        <[u8; 8]>::try_from(&first[..]).ok().map(usize::from_ne_bytes).and_then(memory::find);
    if let Some(Kind::Device(owner)) = block.map(|block| block.kind) {
        require!(owner == device, "a kernel on device {device} uses memory of device {owner}");
    }
}

fn span(address: usize, size: usize) -> Span {
    let span = Span::new(address, size);
    require!(span.block.is_some(), "a kernel uses the address {address:#x}");
    span
}

fn threads(launch: &Launch) -> usize {
    launch.groups[0] * launch.group_size[0]
}

/// Gives the result of the kernel's source, having checked what that assumes of its arguments.
fn fill(name: &str, launch: &Launch) {
    let [start, end, stride, period] = [0, 1, 2, 3].map(|index| value::<usize>(launch, index));
    let pattern = if name == "ur_fill" {
        let mut tile = value::<[u8; 256]>(launch, 4)[..period * WORD].to_vec();
        tile.rotate_left(start % WORD);
        tile
    } else {
        let before = span(start - period, period);
        // SAFETY: the span is in a live block.
        unsafe { std::slice::from_raw_parts(before.pointer(), period) }.to_vec()
    };
    let words = end.div_ceil(WORD) - start / WORD;
    if stride == 0
        || stride > threads(launch)
        || (stride < words && !(stride * WORD).is_multiple_of(pattern.len()))
    {
        violation!("{name} has {} threads and a stride of {stride}", threads(launch));
    }
    // SAFETY: the driver allocated the memory.
    unsafe { span(start, end - start).fill(&pattern) }
}

fn copy(launch: &Launch) {
    let [to, from, size] = [0, 1, 2].map(|index| value::<usize>(launch, index));
    require!(threads(launch) * WORD >= size, "ur_copy has too few threads for {size} bytes");
    // SAFETY: the driver allocated the memory.
    unsafe { span(to, size).copy(0, &span(from, size), 0, size) }
}
