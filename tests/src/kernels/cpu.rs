//! The kernels of `tests/kernels` for the built-in CPU.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use ur_runtime::cpu::{Group, Module};

use super::Sample;

/// One of the words that argument `index` points to.
///
/// # Safety
/// The word exists, and no other work-group writes it.
unsafe fn word<'a>(group: &Group<'a>, index: usize, at: usize) -> &'a mut u32 {
    // SAFETY: the caller vouches for the word.
    unsafe { &mut *group.pointer::<u32>(index).add(at) }
}

/// Runs `step` with each work-item's id and its word of the first argument.
fn update(group: &Group<'_>, mut step: impl FnMut(usize, u32) -> u32) {
    for at in group.items().map(|item| item.global[0]) {
        // SAFETY: the tests launch a work-item for each word.
        let place = unsafe { word(group, 0, at) };
        *place = step(at, *place);
    }
}

fn atomic<'a>(group: &Group<'a>, at: usize) -> &'a AtomicU32 {
    // SAFETY: the tests pass enough words as the first argument.
    unsafe { AtomicU32::from_ptr(group.pointer::<u32>(0).add(at)) }
}

fn coordinates(group: &Group<'_>) {
    let (offset, size) = (group.range.offset, group.range.global);
    for [x, y, z] in group.items().map(|item| item.global) {
        let at = (x - offset[0]) + size[0] * ((y - offset[1]) + size[1] * (z - offset[2]));
        // SAFETY: the tests pass a word for each work-item.
        *unsafe { word(group, 0, at) } = (x + 100 * y + 10000 * z) as u32;
    }
}

fn reverse(group: &Group<'_>) {
    let lanes = group.size[0];
    let misaligned = if group.pointer::<u8>(2).addr().is_multiple_of(32) { 0 } else { 1000 };
    // SAFETY: the tests pass a word of padding, and eight words for each lane.
    unsafe {
        *word(group, 1, 0) = 7;
        update(group, |at, value| {
            *word(group, 2, at % lanes * 8) = value;
            value
        });
        update(group, |at, _| {
            *word(group, 2, (lanes - 1 - at % lanes) * 8) + *word(group, 1, 0) + misaligned
        });
    }
}

fn unpack(group: &Group<'_>) {
    let sample: Sample = group.value(2);
    // SAFETY: the tests pass room for six results, and null or a word.
    unsafe {
        let maybe = group.pointer::<u32>(4).as_ref().map_or(404, |&value| value.into());
        let first = group.value::<u8>(1).into();
        let values = [
            first,
            sample.large,
            sample.medium.into(),
            sample.small[1].into(),
            group.value(3),
            maybe,
        ];
        group.pointer::<[u64; 6]>(0).write(values);
    }
}

fn main_module(module: Module) -> Module {
    module
        .kernel("add", 2, |group| {
            group
                .items()
                .for_each(|_| _ = atomic(group, 0).fetch_add(group.value(1), Ordering::Relaxed));
        })
        .kernel("stir", 3, |group| {
            let (factor, addend) = (group.value(1), group.value(2));
            update(group, |_, value| value.wrapping_mul(factor).wrapping_add(addend));
        })
        .kernel("combine", 2, |group| {
            update(group, |at, value| {
                // SAFETY: the tests pass two arrays of the same length.
                value.wrapping_mul(31).wrapping_add(*unsafe { word(group, 1, at) })
            });
        })
        .kernel("coordinates", 1, coordinates)
        .kernel("reverse", 3, reverse)
        .kernel("unpack", 5, unpack)
        .kernel("busy", 2, |group| {
            (0..group.value::<u32>(1)).for_each(|round| _ = std::hint::black_box(round));
            atomic(group, 0).store(group.value(1), Ordering::Relaxed);
        })
        .kernel("hold", 1, |group| {
            while atomic(group, 0).load(Ordering::Acquire) == 0 {
                std::thread::yield_now();
            }
            atomic(group, 1).store(atomic(group, 0).load(Ordering::Acquire), Ordering::Release);
        })
}

pub(super) fn module(name: &str) -> Module {
    let module = Module::new(name);
    match name {
        "main" => main_module(module),
        "variable" => module.global("tally", [1u32, 2, 3, 4]).kernel("bump", 1, |group| {
            for item in group.items() {
                // SAFETY: the tests launch four work-items at most.
                unsafe {
                    *group.global::<u32>("tally").add(item.global[0]) += group.value::<u32>(0)
                };
            }
        }),
        // Rust has resolved the call already, so the callee is empty.
        "caller" => module.kernel("call", 1, |group| update(group, |_, value| 3 * value)),
        "fp64" => module.kernel("add_doubles", 1, |group| {
            // SAFETY: the tests pass two values.
            unsafe { *group.pointer::<f64>(0) += *group.pointer::<f64>(0).add(1) }
        }),
        "atomic64" => module.kernel("add_and_raise", 1, |group| {
            // SAFETY: the tests pass three values.
            let [sum, step, most] = unsafe { &*group.pointer::<[AtomicU64; 3]>(0) };
            let step = step.load(Ordering::Relaxed);
            for item in group.items() {
                sum.fetch_add(step, Ordering::Relaxed);
                most.fetch_max(step + item.global[0] as u64, Ordering::Relaxed);
            }
        }),
        "assert" => module.kernel("double_if_small", 1, |group| {
            update(group, |_, small| {
                assert!(small < 100);
                2 * small
            });
        }),
        _ => module,
    }
}
