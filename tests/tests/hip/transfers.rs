//! Copies and fills, by each of their routes.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use ur_runtime::{Operand, RectSide, Usm, UsmKind};

use crate::*;

pub fn check<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        test(value);
        Ok(())
    });
    outcome.unwrap();
}

fn counting(size: usize) -> Vec<u8> {
    (0..size).map(|index| (index % 251) as u8).collect()
}

fn device_copy_of(queue: &Queue, bytes: &[u8]) -> Usm<u8> {
    let data = Usm::new(queue.context(), queue.device(), UsmKind::Device, bytes.len()).unwrap();
    queue.write(data.all(), bytes).unwrap();
    data
}

#[test]
fn a_box_is_copied_exactly_in_the_fewest_rectangles() {
    isolated(with_test_library, |_| {
        let queue = queue_on(&devices()[1], QueueFlags::empty());
        let padding = || [0usize..3, 0usize..2];
        check(
            200,
            ([1usize..6, 1usize..5, 1usize..5], [padding(), padding()]),
            |(extent, padding)| {
                let [width, height, depth] = extent;
                let [to, from] = padding.map(|[bytes, rows]| RectSide {
                    origin: [0, 0, 1],
                    row_pitch: width + bytes,
                    slice_pitch: (width + bytes) * (height + rows),
                });
                let at = |side: RectSide, y, z| y * side.row_pitch + (z + 1) * side.slice_pitch;
                let size = |side| at(side, height - 1, depth - 1) + width;
                let (source, mut model) = (counting(size(from)), vec![255; size(to)]);
                let (target, before) = (device_copy_of(&queue, &model), calls(c"hipMemcpy2D"));
                let sides = [target.as_ptr().cast_const(), source.as_ptr()]
                    .map(|it| Operand::Address(it.cast()));
                // SAFETY: both sides hold the box, and outlive the read that follows.
                unsafe { queue.submit().copy_rect((sides[0], to), (sides[1], from), extent) }
                    .unwrap();
                for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
                    model[at(to, y, z)..][..width]
                        .copy_from_slice(&source[at(from, y, z)..][..width]);
                }
                assert_eq!(queue.read(target.all()).unwrap(), model);
                assert!(calls(c"hipMemcpy2D") - before <= height.min(depth) as u64);
            },
        );
    });
}

#[test]
fn fills_of_any_width_and_alignment() {
    isolated(with_test_library, |_| {
        let queue = queue_on(&devices()[0], QueueFlags::empty());
        let fill = |(offset, length, count): (usize, usize, usize)| {
            let (pattern, mut model) = (counting(length), vec![255; offset + length * count + 20]);
            let data = device_copy_of(&queue, &model);
            let to = Operand::Address(data.as_ptr().wrapping_add(offset).cast());
            // SAFETY: the range is inside the allocation.
            unsafe { queue.submit().fill(to, &pattern, length * count) }.unwrap();
            model[offset..][..length * count].copy_from_slice(&pattern.repeat(count));
            assert!(queue.read(data.all()).unwrap() == model);
        };
        [(1, 1, 9), (2, 2, 9), (4, 4, 9)].into_iter().for_each(fill);
        assert_eq!([c"hipMemset", c"hiprtc"].map(calls), [3, 0], "those need no compiler");
        check(200, (0usize..40, prop_oneof![1usize..20, 250usize..600], 1usize..30), fill);
        fill((3, 1001, 9000));
        assert_eq!(calls(c"hiprtcCompileProgram"), 1);
    });
}

#[test]
fn large_pageable_copies_keep_their_place_in_the_queue() {
    isolated(with_test_library, |_| {
        let queue = queue_on(&devices()[1], QueueFlags::empty());
        for size in [(1 << 20) + 1, (9 << 20) + 333] {
            let mut model = counting(251).repeat(size / 251);
            let data =
                Usm::<u8>::new(queue.context(), queue.device(), UsmKind::Device, model.len())
                    .unwrap();
            queue.fill(data.all(), 1, &[]).unwrap();
            let upload = queue.write_async(data.all(), model.clone(), &[]).unwrap();
            queue.fill(data.slice(5..900_000).unwrap(), 2, &[]).unwrap();
            model[5..900_000].fill(2);
            assert!(queue.read(data.all()).unwrap() == model);
            upload.wait().unwrap();
        }
    });
}
