//! The rows that allocate, copy and fill. Every copy and fill is checked.

use anyhow::{Result, ensure};
use ur_runtime::{QueueFlags, UsmKind};

use super::subject::{Block, Subject};
use super::timer::Timer;

const MIB: usize = 1 << 20;

pub fn time(subject: &impl Subject, timer: &mut Timer<'_>) -> Result<()> {
    allocations(subject, timer)?;
    // Small and large, and some that are no power of two.
    for size in [1024, 100_000, MIB, 5_000_000, 256 * MIB] {
        copies(subject, timer, size)?;
    }
    [1, 4, 8, 16, 128].into_iter().try_for_each(|length| fill(subject, timer, length))
}

fn allocations(subject: &impl Subject, timer: &mut Timer<'_>) -> Result<()> {
    for size in [256, MIB, 64 * MIB] {
        for (name, kind) in
            [("device", UsmKind::Device), ("host", UsmKind::Host), ("shared", UsmKind::Shared)]
        {
            timer.time(&format!("alloc_free/{name}_{size}"), (15, 1), || {
                Block::new(subject, kind, size).map(drop)
            })?;
        }
        timer.time(&format!("alloc_free/buffer_{size}"), (31, 1), || subject.cycle_buffer(size))?;
    }
    let block = Block::new(subject, UsmKind::Device, MIB)?;
    timer.time("query/pointer_type", (101, 100), || {
        for offset in 0..100 {
            ensure!(
                subject.is_device_memory(block.address + offset)?,
                "device memory was not recognised"
            );
        }
        Ok(())
    })
}

fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(size as u64).fill(&mut bytes);
    bytes
}

fn copies(subject: &impl Subject, timer: &mut Timer<'_>, size: usize) -> Result<()> {
    let names = ["pinned_to_device", "pageable_to_device", "device_to_pageable"]
        .map(|way| format!("copy/{way}_{size}"));
    if !names.iter().any(|name| timer.wants(name)) {
        return Ok(());
    }
    let queue = subject.queue(QueueFlags::empty())?;
    let (device, pinned) =
        (Block::new(subject, UsmKind::Device, size)?, Block::new(subject, UsmKind::Host, size)?);
    let (source, mut back) = (noise(size), vec![0u8; size]);
    // SAFETY: every block holds `size` bytes, and the copies block.
    let copy = |to, from| unsafe { subject.copy(&queue, to, from, size, true) };
    let download = |back: &mut Vec<u8>| copy(back.as_mut_ptr() as usize, device.address);
    let check = |back: &mut Vec<u8>| {
        ensure!(*back == source, "a copy of {size} bytes arrived changed");
        back.fill(0);
        Ok(())
    };
    let counts = (if size > 16 * MIB { 7 } else { 201 }, 1);
    copy(pinned.address, source.as_ptr() as usize)?;
    for (name, from) in names.iter().zip([pinned.address, source.as_ptr() as usize]) {
        copy(device.address, back.as_ptr() as usize)?;
        timer.time(name, counts, || copy(device.address, from))?;
        if !timer.wants(name) {
            copy(device.address, from)?;
        }
        download(&mut back).and_then(|()| check(&mut back))?;
    }
    timer.time_and(&names[2], counts, &mut back, download, check)
}

fn fill(subject: &impl Subject, timer: &mut Timer<'_>, length: usize) -> Result<()> {
    let (name, size) = (format!("fill/256MiB_pattern_{length}"), 256 * MIB);
    if !timer.wants(&name) {
        return Ok(());
    }
    let (queue, block) =
        (subject.queue(QueueFlags::empty())?, Block::new(subject, UsmKind::Device, size)?);
    let (pattern, mut back) = (noise(length), vec![0u8; size]);
    // SAFETY: the block and the vector hold `size` bytes, and the copy blocks.
    unsafe {
        timer.time(&name, (7, 1), || {
            subject
                .fill(&queue, block.address, &pattern, size)
                .and_then(|()| subject.finish(&queue))
        })?;
        subject.copy(&queue, back.as_mut_ptr() as usize, block.address, size, true)?;
    }
    ensure!(
        back.starts_with(&pattern) && back[length..] == back[..size - length],
        "{name} left other bytes"
    );
    Ok(())
}
