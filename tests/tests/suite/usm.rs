//! USM, and the pool behind it.

use ur_runtime::sys::UsmAdviceFlags;
use ur_runtime::{Arg, ResultCode, UsmKind, device_info};

use crate::rig::{Array, Outcome, Rig, launch, noise, refused, stir, stirred};

tests! {
    kernels_see_host_memory [UsmHost],
    kernels_see_shared_memory [UsmShared],
    allocations_are_aligned_and_found [UsmHost, UsmDevice, UsmShared],
    bad_requests_are_refused [UsmDevice],
    a_freed_block_is_reused [UsmDevice],
    the_pool_keeps_to_its_limit [UsmDevice],
    freeing_waits_for_work_that_uses_the_block [UsmDevice],
    running_out_of_memory_leaves_the_context_usable [UsmDevice, UsmShared],
    a_context_copy_is_complete_when_it_returns [UsmContextMemcpy],
    hints_keep_the_contents [UsmShared],
}

fn kernels_see(rig: &Rig, kind: UsmKind) -> Outcome {
    let usm = rig.usm::<u32>(kind, 1000)?;
    let values = usm.as_ptr();
    // SAFETY: the host can reach the memory, and no command uses it yet.
    (0..1000).for_each(|at| unsafe { values.add(at).write(at as u32) });
    let data = Array::Usm(usm);
    stir(&rig.queue, &rig.kernel("stir")?, &data, 5, &[])?.wait()?;
    // SAFETY: as above; the kernel is complete.
    let seen = unsafe { std::slice::from_raw_parts(values, 1000) };
    assert_eq!(seen, (0..1000).map(|value| stirred(value, 5)).collect::<Vec<_>>());
    Ok(())
}

fn kernels_see_host_memory(rig: &Rig) -> Outcome {
    kernels_see(rig, UsmKind::Host)
}

fn kernels_see_shared_memory(rig: &Rig) -> Outcome {
    kernels_see(rig, UsmKind::Shared)
}

fn allocations_are_aligned_and_found(Rig { context, device, .. }: &Rig) -> Outcome {
    for kind in [UsmKind::Host, UsmKind::Device, UsmKind::Shared] {
        for align in [0, 1, 64, 4096, 1 << 20] {
            let base = context.allocate(kind, device, 1000, align)?;
            assert!(base.addr().is_multiple_of(align.max(128)), "{base:p} for {align}");
            let found =
                context.find_allocation(base.wrapping_byte_add(999))?.expect("the last byte");
            assert_eq!((found.kind, found.base, found.size), (kind, base, 1000));
            assert_eq!(found.device, (kind != UsmKind::Host).then_some(device));
            assert_eq!(context.find_allocation(base.wrapping_byte_add(1000))?, None);
            // SAFETY: the memory is not used again.
            unsafe { context.free(base) }?;
            assert_eq!(context.find_allocation(base)?, None);
        }
    }
    assert_eq!(context.find_allocation(std::ptr::from_ref(&0u8).cast())?, None);
    Ok(())
}

fn bad_requests_are_refused(Rig { context, device, .. }: &Rig) -> Outcome {
    refused(context.allocate(UsmKind::Device, device, 0, 0), ResultCode::ERROR_INVALID_USM_SIZE);
    refused(
        context.allocate(UsmKind::Device, device, usize::MAX, 0),
        ResultCode::ERROR_INVALID_USM_SIZE,
    );
    refused(context.allocate(UsmKind::Device, device, 8, 24), ResultCode::ERROR_INVALID_VALUE);
    let base = context.allocate(UsmKind::Device, device, 64, 0)?;
    // SAFETY: the memory is not used.
    unsafe {
        refused(context.free(base.wrapping_byte_add(8)), ResultCode::ERROR_INVALID_MEM_OBJECT);
        context.free(base)?;
        refused(context.free(base), ResultCode::ERROR_INVALID_MEM_OBJECT);
    }
    Ok(())
}

fn a_freed_block_is_reused(rig: &Rig) -> Outcome {
    let first = rig.usm::<u8>(UsmKind::Device, 5000)?.as_ptr();
    assert_eq!(rig.context.pooled_bytes(), 5120);
    let (second, third) =
        (rig.usm::<u8>(UsmKind::Device, 4900)?, rig.usm::<u8>(UsmKind::Device, 4900)?);
    assert_eq!(second.as_ptr(), first);
    assert_ne!(third.as_ptr(), first);
    assert_eq!(rig.context.pooled_bytes(), 0);
    Ok(())
}

fn the_pool_keeps_to_its_limit(rig: &Rig) -> Outcome {
    rig.context.set_pool_limit(4 << 20);
    drop((0..10).map(|_| rig.usm::<u8>(UsmKind::Device, 1 << 20)).collect::<Result<Vec<_>, _>>()?);
    assert_eq!(rig.context.pooled_bytes(), 4 << 20);
    drop(rig.usm::<u8>(UsmKind::Device, 5 << 20)?);
    assert_eq!(rig.context.pooled_bytes(), 4 << 20);
    rig.context.trim_pool();
    assert_eq!(rig.context.pooled_bytes(), 0);
    Ok(())
}

fn freeing_waits_for_work_that_uses_the_block(rig: &Rig) -> Outcome {
    let (rounds, other) = (rig.long_rounds()?, rig.new_queue(Default::default())?);
    let busy = rig.kernel("busy")?;
    let first = rig.usm::<u32>(UsmKind::Device, 1)?;
    let address = first.as_ptr();
    let running = launch(&other, &busy, 1, &[first.arg(), Arg::value(&rounds)], &[])?;
    drop(first);
    let second = rig.usm::<u32>(UsmKind::Device, 1)?;
    assert_eq!(second.as_ptr(), address);
    rig.queue.write(second.all(), &[77])?;
    running.wait()?;
    assert_eq!(rig.queue.read(second.all())?, [77]);
    Ok(())
}

fn running_out_of_memory_leaves_the_context_usable(rig: &Rig) -> Outcome {
    let too_much = rig.device.info(device_info::GLOBAL_MEM_SIZE)? as usize * 2;
    for kind in [UsmKind::Device, UsmKind::Shared] {
        drop(rig.usm::<u8>(kind, 1 << 20)?);
        let error = rig.usm::<u8>(kind, too_much).expect_err("twice the device's memory");
        // Some drivers refuse the size before they look for the memory.
        if error.code() != ResultCode::ERROR_INVALID_USM_SIZE {
            assert_eq!(error.code(), ResultCode::ERROR_OUT_OF_DEVICE_MEMORY, "{error}");
            assert_eq!(rig.context.pooled_bytes(), 0, "the pool gives its memory back first");
        }
    }
    assert_eq!(rig.queue.read(rig.array(&[1u32, 2])?.all())?, [1, 2]);
    Ok(())
}

fn a_context_copy_is_complete_when_it_returns(rig: &Rig) -> Outcome {
    let values = noise(8 << 20, 1);
    let [from, to] = [(); 2].map(|()| rig.usm::<u8>(UsmKind::Device, values.len()));
    let (from, to) = (from?, to?);
    rig.queue.write(from.all(), &values)?;
    // SAFETY: both allocations have that size.
    unsafe { rig.context.copy(to.as_ptr().cast(), from.as_ptr().cast(), values.len()) }?;
    assert!(rig.queue.read(to.all())? == values);
    Ok(())
}

fn hints_keep_the_contents(rig: &Rig) -> Outcome {
    let (values, shared) = (noise(100_000, 2), rig.usm::<u8>(UsmKind::Shared, 100_000)?);
    let address = shared.as_ptr().cast_const().cast();
    rig.queue.write(shared.all(), &values)?;
    rig.queue.submit().advise(address, values.len(), UsmAdviceFlags::SET_READ_MOSTLY)?;
    rig.queue.submit().prefetch(address, values.len(), false)?;
    rig.queue.submit().advise(address, values.len(), UsmAdviceFlags::DEFAULT)?;
    rig.queue.submit().prefetch(address, 50, true)?;
    refused(
        rig.queue.submit().prefetch(address, values.len() + 1, false),
        ResultCode::ERROR_INVALID_SIZE,
    );
    assert!(rig.queue.read(shared.all())? == values);
    Ok(())
}
