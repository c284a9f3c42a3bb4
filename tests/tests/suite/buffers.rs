//! Buffers.

use ur_runtime::sys::MapFlags;
use ur_runtime::{
    Arg, Buffer, Context, HostData, MemFlags, Queue, QueueFlags, ResultCode, device_info,
};
use ur_tests::kernels;

use crate::rig::{Array, Outcome, Rig, launch, refused, stir, stirred};

tests! {
    a_sub_buffer_is_a_window_on_its_parent,
    bad_sizes_and_ranges_are_refused,
    mappings_read_and_write,
    the_callers_memory_shows_writes_after_a_map_and_the_last_release,
    a_released_buffer_is_not_reused_while_work_uses_it,
    a_buffer_follows_its_commands_between_devices,
}

fn a_sub_buffer_is_a_window_on_its_parent(rig: &Rig) -> Outcome {
    let start = rig.device.info(device_info::MEM_BASE_ADDR_ALIGN)? as usize / 8;
    let parent = Buffer::from_slice(&rig.context, &vec![1u32; start / 4 + 20])?;
    let window = Array::Buffer(parent.sub_buffer(start, 40, MemFlags::empty())?);
    stir(&rig.queue, &rig.kernel("stir")?, &window, 4, &[])?;
    rig.queue.fill(window.all().slice(8..)?, 9, &[])?;
    let expected = [vec![1; start / 4], vec![7; 8], vec![9; 2], vec![1; 10]].concat();
    assert_eq!(rig.queue.read(parent.all::<u32>())?, expected);
    refused(
        parent.sub_buffer(4, 4, MemFlags::empty()),
        ResultCode::ERROR_MISALIGNED_SUB_BUFFER_OFFSET,
    );
    Ok(())
}

fn bad_sizes_and_ranges_are_refused(rig: &Rig) -> Outcome {
    refused(Buffer::new(&rig.context, 0), ResultCode::ERROR_INVALID_BUFFER_SIZE);
    let buffer = Buffer::from_slice(&rig.context, &[1u32, 2, 3, 4])?;
    let all = buffer.all::<u32>();
    refused(all.slice(2..5), ResultCode::ERROR_INVALID_SIZE);
    refused(rig.queue.write(all, &[1]), ResultCode::ERROR_INVALID_SIZE);
    refused(
        rig.queue.copy(all.slice(..3)?, all.slice(1..)?, &[]),
        ResultCode::ERROR_OVERLAPPING_REGIONS,
    );
    refused(
        rig.queue.submit().map(&buffer, usize::MAX, 2, MapFlags::READ),
        ResultCode::ERROR_INVALID_SIZE,
    );
    refused(Rig::new(&rig.device)?.queue.read(all), ResultCode::ERROR_INVALID_CONTEXT);
    assert_eq!(rig.queue.read(all)?, [1, 2, 3, 4]);
    Ok(())
}

fn mappings_read_and_write(rig: &Rig) -> Outcome {
    let buffer = Buffer::from_slice(&rig.context, &[1u32, 2, 3, 4, 5, 6])?;
    let map = |offset, flags| {
        rig.queue.submit().blocking(true).map(&buffer, offset, 8, flags).map(|(address, _)| address)
    };
    let (changed, replaced) =
        (map(4, MapFlags::READ | MapFlags::WRITE)?, map(16, MapFlags::WRITE_INVALIDATE_REGION)?);
    // SAFETY: each mapping holds two words.
    unsafe {
        assert_eq!(changed.cast::<[u32; 2]>().read(), [2, 3]);
        changed.cast::<u32>().write(20);
        replaced.cast::<[u32; 2]>().write([50, 60]);
    }
    rig.queue.submit().unmap(&buffer, changed)?;
    rig.queue.submit().unmap(&buffer, replaced)?;
    refused(rig.queue.submit().unmap(&buffer, replaced), ResultCode::ERROR_INVALID_MEM_OBJECT);
    assert_eq!(rig.queue.read(buffer.all::<u32>())?, [1, 20, 3, 4, 50, 60]);
    Ok(())
}

fn the_callers_memory_shows_writes_after_a_map_and_the_last_release(rig: &Rig) -> Outcome {
    let (mut host, kernel) = (vec![1u32; 300], rig.kernel("stir")?);
    let address = host.as_mut_ptr();
    // SAFETY: the vector outlives the buffer, and is read only while mapped or afterwards.
    let buffer = unsafe {
        Buffer::with_host_data(
            &rig.context,
            1200,
            MemFlags::READ_WRITE,
            HostData::Use(address.cast()),
        )
    }?;
    let data = Array::Buffer(buffer.clone());
    stir(&rig.queue, &kernel, &data, 1, &[])?;
    let (mapped, _) = rig.queue.submit().blocking(true).map(&buffer, 0, 1200, MapFlags::READ)?;
    // SAFETY: the block is mapped.
    assert_eq!((mapped.cast(), unsafe { address.add(299).read() }), (address, 4));
    rig.queue.submit().unmap(&buffer, mapped)?;
    stir(&rig.queue, &kernel, &data, 2, &[])?;
    drop((buffer, data));
    assert_eq!(host, [14; 300]);
    Ok(())
}

fn a_released_buffer_is_not_reused_while_work_uses_it(rig: &Rig) -> Outcome {
    let (rounds, other, busy) =
        (rig.long_rounds()?, rig.new_queue(QueueFlags::empty())?, rig.kernel("busy")?);
    let first = Buffer::new(&rig.context, 4)?;
    let running = launch(&other, &busy, 1, &[first.arg(), Arg::value(&rounds)], &[])?;
    drop(first);
    let second = Buffer::from_slice(&rig.context, &[77u32])?;
    running.wait()?;
    assert_eq!(rig.queue.read(second.all::<u32>())?, [77]);
    Ok(())
}

/// With one device on the platform this is still a test of several queues.
fn a_buffer_follows_its_commands_between_devices(rig: &Rig) -> Outcome {
    let context = Context::new(rig.device.platform().devices()?)?;
    let queues =
        context.devices().iter().map(|device| Queue::new(&context, device, QueueFlags::empty()));
    let queues = queues.collect::<Result<Vec<_>, _>>()?;
    let kernel = kernels::MAIN.build(&context)?.kernel("stir")?;
    let mut expected: Vec<u32> = (0..5000).collect();
    let data = Array::Buffer(Buffer::from_slice(&context, &expected)?);
    let mut last = None;
    for (step, queue) in (0..7).zip(queues.iter().rev().cycle()) {
        last = Some(stir(queue, &kernel, &data, step, last.as_slice())?);
        expected.iter_mut().for_each(|value| *value = stirred(*value, step));
    }
    for queue in &queues {
        assert!(queue.read_async(data.all(), last.as_slice())?.wait()? == expected);
    }
    Ok(())
}
