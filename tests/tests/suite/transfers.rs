//! Copies and fills.

use proptest::prelude::*;
use ur_runtime::{Feature, Operand, RectSide, ResultCode, UsmKind};

use crate::rig::{Outcome, Rig, for_all, noise, refused};

tests! {
    fills_of_any_pattern_touch_only_their_range,
    large_fills_reach_every_byte,
    a_pattern_must_divide_the_size,
    copies_touch_only_their_range,
    large_copies_of_ordinary_memory_arrive_whole,
    asynchronous_copies_own_their_memory,
    copies_go_between_all_kinds_of_usm [UsmHost, UsmDevice, UsmShared],
    rectangles_copy_their_rows,
}

fn check_fill(rig: &Rig, usm: bool, offset: usize, length: usize, count: usize) -> Outcome {
    let (mut pattern, size) = (noise(length, 99), length * count);
    let mut expected = vec![0xee; offset + size + 33];
    let array = rig.array_as(usm, &expected)?;
    expected[offset..offset + size].copy_from_slice(&pattern.repeat(count));
    // SAFETY: the range is inside the array.
    unsafe { rig.queue.submit().fill(array.at(offset), &pattern, size) }?;
    // The pattern is the caller's again as soon as the call returns.
    pattern.fill(0);
    anyhow::ensure!(
        rig.queue.read(array.all())? == expected,
        "{count} patterns of {length} bytes at {offset}"
    );
    Ok(())
}

fn fills_of_any_pattern_touch_only_their_range(rig: &Rig) -> Outcome {
    let length = prop_oneof![1usize..40, (0u32..11).prop_map(|bits| 1 << bits), 40usize..5000];
    for_all(
        150,
        (any::<bool>(), 0usize..40, length, 0usize..200),
        |(usm, offset, length, count)| check_fill(rig, usm, offset, length, count),
    )
}

fn large_fills_reach_every_byte(rig: &Rig) -> Outcome {
    for (usm, offset, length, size) in [
        (true, 3, 12, 70 << 20),
        (false, 0, 128, 9 << 20),
        (true, 5, 1001, 11 << 20),
        (false, 1, 3 << 20, 9 << 20),
    ] {
        check_fill(rig, usm, offset, length, size / length)?;
    }
    Ok(())
}

fn a_pattern_must_divide_the_size(rig: &Rig) -> Outcome {
    let array = rig.array(&[5u8; 16])?;
    for pattern in [&[][..], &[1, 2, 3]] {
        // SAFETY: the range is inside the array.
        refused(
            unsafe { rig.queue.submit().fill(array.at(0), pattern, 16) },
            ResultCode::ERROR_INVALID_SIZE,
        );
    }
    assert_eq!(rig.queue.read(array.all())?, [5; 16]);
    Ok(())
}

fn copies_touch_only_their_range(rig: &Rig) -> Outcome {
    for_all(
        60,
        (any::<[bool; 2]>(), [0usize..50, 0usize..50], 0usize..3000),
        |(usm, [to, from], size)| {
            let (mut expected, source) = (noise(3100, 1), noise(3100, 2));
            let (target, origin) =
                (rig.array_as(usm[0], &expected)?, rig.array_as(usm[1], &source)?);
            rig.queue.copy(
                target.all().slice(to..to + size)?,
                origin.all().slice(from..from + size)?,
                &[],
            )?;
            expected[to..to + size].copy_from_slice(&source[from..from + size]);
            anyhow::ensure!(rig.queue.read(target.all())? == expected);
            Ok(())
        },
    )
}

fn large_copies_of_ordinary_memory_arrive_whole(rig: &Rig) -> Outcome {
    for size in [(1 << 20) + 1, 3_000_017, 41_000_003] {
        let (values, array) = (noise(size, 3), rig.array(&vec![0u8; size + 2])?);
        rig.queue.write(array.all().slice(1..=size)?, &values)?;
        let back = rig.queue.read(array.all())?;
        assert!(back[1..=size] == values && (back[0], back[size + 1]) == (0, 0), "{size} bytes");
    }
    Ok(())
}

fn asynchronous_copies_own_their_memory(rig: &Rig) -> Outcome {
    for size in [10, 2 << 20] {
        let array = rig.array(&vec![0u8; size])?;
        let other = rig.new_queue(crate::rig::OUT_OF_ORDER)?;
        let upload = rig.queue.write_async(array.all(), noise(size, 4), &[])?;
        let download = other.read_async(array.all(), std::slice::from_ref(upload.event()))?;
        assert!(download.wait()? == upload.wait()?);
    }
    Ok(())
}

fn copies_go_between_all_kinds_of_usm(rig: &Rig) -> Outcome {
    use UsmKind::{Device, Host, Shared};
    let values = noise(70_001, 5);
    let route = [Host, Host, Device, Device, Shared, Shared, Host, Shared, Device, Host];
    let stops =
        route.into_iter().map(|kind| rig.usm(kind, values.len())).collect::<Result<Vec<_>, _>>()?;
    rig.queue.write(stops[0].all(), &values)?;
    for pair in stops.windows(2) {
        rig.queue.copy(pair[1].all(), pair[0].all(), &[])?;
    }
    assert!(rig.queue.read(stops[9].all())? == values);
    Ok(())
}

fn rectangles_copy_their_rows(rig: &Rig) -> Outcome {
    // An origin, bytes of padding after a row and rows after a slice, and whether to leave them implicit.
    let side = || ([0usize..5, 0usize..3, 0usize..2], 0usize..7, 0usize..3, any::<bool>());
    let usm = rig.device.has(Feature::UsmMemcpy2d);
    for_all(
        80,
        ([1usize..20, 1usize..5, 1usize..4], side(), side(), 0..6),
        |(extent, to, from, route)| {
            let [(to_side, to_pitch), (from_side, from_pitch)] =
                [to, from].map(|(origin, bytes, rows, tight)| {
                    let row_pitch = if tight { extent[0] } else { extent[0] + bytes };
                    let pitches =
                        [row_pitch, row_pitch * if tight { extent[1] } else { extent[1] + rows }];
                    let [row_pitch, slice_pitch] = if tight { [0, 0] } else { pitches };
                    (RectSide { origin, row_pitch, slice_pitch }, pitches)
                });
            let (mut host, source) = (noise(1500, 6), noise(1500, 7));
            let mut expected = host.clone();
            for at in 0..extent.iter().product() {
                let point =
                    [at % extent[0], at / extent[0] % extent[1], at / extent[0] / extent[1]];
                let place = |side: RectSide, pitch: [usize; 2]| {
                    let [x, y, z] = std::array::from_fn(|axis| side.origin[axis] + point[axis]);
                    x + y * pitch[0] + z * pitch[1]
                };
                expected[place(to_side, to_pitch)] = source[place(from_side, from_pitch)];
            }
            let (target, origin) = (
                rig.array_as(usm && route >= 3, &host)?,
                rig.array_as(usm && route >= 3, &source)?,
            );
            let to = if route % 3 == 0 {
                Operand::Address(host.as_mut_ptr().cast())
            } else {
                target.at(0)
            };
            let from = if route % 3 == 1 {
                Operand::Address(source.as_ptr().cast())
            } else {
                origin.at(0)
            };
            // SAFETY: both boxes are inside their 1500 bytes, and the call blocks.
            unsafe {
                rig.queue.submit().blocking(true).copy_rect(
                    (to, to_side),
                    (from, from_side),
                    extent,
                )
            }?;
            anyhow::ensure!(
                expected == if route % 3 == 0 { host } else { rig.queue.read(target.all())? }
            );
            Ok(())
        },
    )
}
