//! Fills and rectangular copies against a model, by the host's code and by the driver's.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use ur_runtime::{
    Buffer, Context, Device, Feature, Operand, Partition, Queue, QueueFlags, RectSide, Slice, Usm,
    UsmKind,
};

use crate::{devices, isolated, queue_on, without_host_transfers};

const SIZE: usize = 2 << 20;

/// A place on the device, and the bytes that it should hold.
struct Place {
    buffer: Buffer,
    usm: Option<Usm<u8>>,
    model: Vec<u8>,
}

impl Place {
    /// USM of `owner` if there is one and it has any, or else a buffer.
    fn new(queue: &Queue, owner: Option<&Device>, size: usize) -> Self {
        let context = queue.context();
        let owner = owner.filter(|owner| owner.has(Feature::UsmDevice));
        let usm = owner.map(|owner| Usm::new(context, owner, UsmKind::Device, size).unwrap());
        let model = (0..size).map(|at| (at % 251) as u8).collect();
        let place = Self { buffer: Buffer::new(context, size).unwrap(), usm, model };
        queue.write(place.all(), &place.model).unwrap();
        place
    }

    fn all(&self) -> Slice<'_, u8> {
        self.usm.as_ref().map_or(self.buffer.all(), Usm::all)
    }

    fn at(&self, offset: usize) -> Operand<'_> {
        match &self.usm {
            Some(usm) => Operand::Address(usm.as_ptr().wrapping_add(offset).cast()),
            None => Operand::Buffer(&self.buffer, offset),
        }
    }

    fn matches_model(&self, queue: &Queue) -> bool {
        queue.read(self.all()).unwrap() == self.model
    }
}

/// Runs each case on a queue of each order on each device. A case's command is awaited through
/// its event alone, which must therefore cover all its steps.
fn for_cases<S: Strategy>(strategy: S, check: impl Fn(&Queue, S::Value)) {
    for device in devices() {
        for flags in [QueueFlags::PROFILING_ENABLE, QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE] {
            let queue = queue_on(&device, flags);
            let config = Config { cases: 40, rng_seed: RngSeed::Fixed(5), ..Config::default() };
            let mut runner = TestRunner::new(Config { failure_persistence: None, ..config });
            let outcome = runner.run(&strategy, |case| {
                check(&queue, case);
                Ok(())
            });
            assert!(outcome.is_ok(), "{} {flags:?}: {outcome:?}", device.name());
        }
    }
}

fn check_fills() {
    let width = prop_oneof![(0..9).prop_map(|power| 1usize << power), 1..300usize, Just(300_001)];
    let pattern = (width, any::<u8>());
    let offset = prop_oneof![Just(256usize), 0..300usize];
    let size = prop_oneof![0..2000usize, 0..SIZE - 301_000];
    for_cases(
        (pattern, offset, size, any::<bool>()),
        |queue, ((width, first), offset, size, usm)| {
            let pattern: Vec<_> = (0..width).map(|at| (at % 241) as u8 ^ first).collect();
            let filled = pattern.repeat(size / width + 1);
            let mut place =
                Place::new(queue, usm.then(|| queue.device()), offset + filled.len() + 9);
            // SAFETY: the range is inside the place.
            let event = unsafe {
                queue.submit().with_event(true).fill(place.at(offset), &pattern, filled.len())
            };
            event.unwrap().unwrap().wait().unwrap();
            place.model[offset..][..filled.len()].copy_from_slice(&filled);
            assert!(place.matches_model(queue));
        },
    );
}

fn check_rectangles() {
    const HALF: usize = 4096;
    let side = || ([0..9usize, 0..3usize, 0..3usize], 0..9usize, 0..3usize, any::<bool>());
    let extent = [1..20usize, 1..6usize, 1..4usize];
    for_cases((extent, side(), side(), any::<bool>()), |queue, (extent, to, from, one_place)| {
        let [(to, mut target), (from, source)] = [to, from].map(|(origin, bytes, rows, usm)| {
            let row_pitch = extent[0] + bytes;
            let side = RectSide { origin, row_pitch, slice_pitch: row_pitch * (extent[1] + rows) };
            (side, Place::new(queue, usm.then(|| queue.device()), 2 * HALF))
        });
        let read = if one_place { &target } else { &source }.at(HALF);
        // SAFETY: each box is inside its own half of a place.
        let event = unsafe {
            queue.submit().with_event(true).copy_rect((target.at(0), to), (read, from), extent)
        };
        event.unwrap().unwrap().wait().unwrap();
        let start = |RectSide { origin: [x, y, z], row_pitch, slice_pitch }, row, slice| {
            x + (y + row) * row_pitch + (z + slice) * slice_pitch
        };
        for (row, slice) in
            (0..extent[1]).flat_map(|row| (0..extent[2]).map(move |slice| (row, slice)))
        {
            let bytes = &source.model[HALF + start(from, row, slice)..][..extent[0]];
            target.model[start(to, row, slice)..][..extent[0]].copy_from_slice(bytes);
        }
        assert!(target.matches_model(queue));
    });
}

fn check_copies_between_devices() {
    for device in devices().iter().filter(|device| device.has(Feature::SubDevices)) {
        let parts = device.partition(&Partition::ByCounts(vec![1, 1])).unwrap();
        let context = Context::new(&parts).unwrap();
        let queue = Queue::new(&context, &parts[0], QueueFlags::empty()).unwrap();
        for (to, from) in [(0, 1), (1, 0), (1, 1)] {
            let [mut target, source] =
                [to, from].map(|owner| Place::new(&queue, Some(&parts[owner]), SIZE));
            queue
                .copy(
                    target.all().slice(7..).unwrap(),
                    source.all().slice(..SIZE - 7).unwrap(),
                    &[],
                )
                .unwrap();
            queue.fill(target.all().slice(..6).unwrap(), 9, &[]).unwrap();
            target.model[7..].copy_from_slice(&source.model[..SIZE - 7]);
            target.model[..6].fill(9);
            assert!(target.matches_model(&queue));
        }
    }
}

#[test]
fn fills() {
    check_fills();
}

#[test]
fn fills_by_the_driver() {
    isolated(without_host_transfers, |_| check_fills());
}

#[test]
fn rectangles() {
    check_rectangles();
}

#[test]
fn rectangles_by_the_driver() {
    isolated(without_host_transfers, |_| check_rectangles());
}

#[test]
fn copies_between_devices() {
    check_copies_between_devices();
}

#[test]
fn copies_between_devices_by_the_driver() {
    isolated(without_host_transfers, |_| check_copies_between_devices());
}
