//! A warm launch allocates nothing, from Rust or from C.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ur_runtime::{Arg, LaunchOptions, NdRange, QueueFlags};

use crate::c_api::{launch_with_arguments, launch_with_stored_arguments};
use crate::rig::{OUT_OF_ORDER, Outcome, Rig};

tests! {
    a_warm_launch_allocates_nothing,
}

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it is the system's allocator, with a count beside it.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the trait's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn a_warm_launch_allocates_nothing(rig: &Rig) -> Outcome {
    let (add, stored, counter) = (rig.kernel("add")?, rig.kernel("add")?, rig.array(&[0u32])?);
    let (range, options) = (NdRange::new(&[1]), LaunchOptions::default());
    let mut total = 0;
    for flags in [QueueFlags::empty(), OUT_OF_ORDER] {
        let queue = rig.new_queue(flags)?;
        let round = || -> anyhow::Result<usize> {
            let (before, mut last) = (ALLOCATIONS.get(), None);
            for step in 0..20u32 {
                let command = queue.submit().after(last.as_slice()).with_event(step % 2 == 0);
                // SAFETY: these are the arguments of `add`.
                last = unsafe {
                    command.launch(&add, &range, &[counter.arg(), Arg::value(&1u32)], &options)
                }?;
                drop(launch_with_arguments(&queue, &add, counter.arg(), 1));
                launch_with_stored_arguments(&queue, &stored, counter.arg(), 1);
            }
            let allocations = ALLOCATIONS.get() - before;
            queue.finish()?;
            Ok(allocations)
        };
        // A round allocates only when its backlog is deeper than any before, which timing decides.
        let (mut clean_in_a_row, mut rounds) = (0, 0);
        while clean_in_a_row < 10 {
            rounds += 1;
            anyhow::ensure!(rounds < 1000, "launches on a {flags:?} queue go on allocating");
            clean_in_a_row = if round()? == 0 { clean_in_a_row + 1 } else { 0 };
        }
        total += rounds * 60;
    }
    assert_eq!(rig.queue.read(counter.all())?, [total]);
    Ok(())
}
