//! Queries, sub-devices and memory.

use std::ptr::null_mut;

use level_zero_sys::Structure;
use ur_runtime::device_info::*;
use ur_runtime::sys::DeviceAffinityDomainFlags;
use ur_runtime::{
    Buffer, Context, Feature, Partition, Queue, QueueFlags, ResultCode, Usm, UsmKind,
};

use crate::setup::{Setup, api, under};
use crate::{array, devices, kernel, launch, new_queue};

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_new_drivers_extensions_answer_queries() {
    under(&[Setup::NEW], || {
        let device = &devices()[1];
        assert!(device.has(Feature::CounterBasedEvents) && device.has(Feature::CopyEngine));
        assert_eq!([device.info(VERSION)?, device.info(DRIVER_VERSION)?], ["12.60.7", "1.2.772"]);
        assert_eq!(device.info(PCI_ADDRESS)?, "0000:1b:00.0");
        assert_eq!(
            [device.info(GPU_EU_COUNT)?, device.info(GLOBAL_MEM_CACHELINE_SIZE)?],
            [60, 128]
        );
        assert_eq!(device.info(MAX_MEMORY_BANDWIDTH)?, 16_000_000_000);
        let _block = Usm::<u8>::new(&Context::new(&devices())?, device, UsmKind::Device, 1 << 20)?;
        assert_eq!(device.info(GLOBAL_MEM_FREE)?, device.info(GLOBAL_MEM_SIZE)? - (1 << 20));
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn an_old_driver_is_asked_nothing_new() {
    under(&[Setup::OLD], || {
        let device = &devices()[1];
        assert!(!device.has(Feature::CounterBasedEvents) && !device.has(Feature::Fp16));
        assert_eq!([device.info(VERSION)?, device.info(IL_VERSION)?], ["1.3", "SPIR-V_1.4"]);
        assert_eq!([device.info(GPU_EU_COUNT)?, device.info(MAX_NUM_SUB_GROUPS)?], [64, 64]);
        assert_eq!(device.info(PROFILING_TIMER_RESOLUTION)?, 52);
        for query in [PCI_ADDRESS.id, IP_VERSION.id, GLOBAL_MEM_FREE.id, MAX_MEMORY_BANDWIDTH.id] {
            let code = device.info_bytes(query).unwrap_err().code();
            assert_eq!(code, ResultCode::ERROR_UNSUPPORTED_ENUMERATION);
        }
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_buffer_moves_among_a_device_and_its_sub_devices() {
    under(Setup::BOTH, || {
        let parent = devices().remove(0);
        let refused = parent.partition(&Partition::Equally(1)).unwrap_err();
        assert_eq!(refused.code(), ResultCode::ERROR_DEVICE_PARTITION_FAILED);
        let mut family =
            parent.partition(&Partition::ByAffinityDomain(DeviceAffinityDomainFlags::NUMA))?;
        assert_eq!(family[1].info(MAX_COMPUTE_UNITS)? * 2, parent.info(MAX_COMPUTE_UNITS)?);
        assert!(!family[0].has(Feature::SubDevices));
        family.push(parent);
        let context = Context::new(&family)?;
        let (add, counter) = (kernel(&context, "add")?, Buffer::from_slice(&context, &[0u32])?);
        let mut last = None;
        for device in &family {
            let (queue, amount) = (Queue::new(&context, device, QueueFlags::empty())?, 5u32);
            let args = [counter.arg(), ur_runtime::Arg::value(&amount)];
            last = Some(launch(&queue, &add, 2, &args, last.as_slice())?);
        }
        assert_eq!(last.unwrap().queue().read(counter.all::<u32>())?, [30]);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_shortage_of_memory_is_named_and_leaves_the_context_usable() {
    under(&[Setup::NEW], || {
        let queue = new_queue(QueueFlags::empty())?;
        let allocate =
            |size| Usm::<u8>::new(queue.context(), queue.device(), UsmKind::Device, size);
        let refusal = |size| allocate(size).err().map(|error| error.code());
        assert_eq!(refusal((1 << 30) + 1), Some(ResultCode::ERROR_INVALID_USM_SIZE));
        assert_eq!(refusal(3 << 30), Some(ResultCode::ERROR_OUT_OF_DEVICE_MEMORY));
        let all = [allocate(1 << 30)?, allocate(1 << 30)?];
        assert_eq!(refusal(1), Some(ResultCode::ERROR_OUT_OF_DEVICE_MEMORY));
        drop(all);
        assert_eq!(queue.read(array(&queue, UsmKind::Device, &[4, 2])?.all())?, [4, 2]);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn memory_from_the_native_context_is_recognised() {
    under(&[Setup::NEW], || {
        let (api, context, mut block) = (api(), Context::new(&devices())?, null_mut());
        let (raw, device) = (context.native_handle()? as _, &context.devices()[1]);
        // SAFETY: the handles are live.
        let made = unsafe {
            (api.zeMemAllocDevice)(
                raw,
                &Structure::new(),
                1000,
                0,
                device.native_handle()? as _,
                &mut block,
            )
        };
        let found = context.find_allocation(block.wrapping_byte_add(999))?.unwrap();
        assert_eq!((made, found.kind, found.base, found.size), (0, UsmKind::Device, block, 1000));
        assert_eq!(found.device, Some(device));
        // SAFETY: nothing uses the block.
        assert_eq!(unsafe { (api.zeMemFree)(raw, block) }, 0);
        assert!(context.find_allocation(block)?.is_none());
        Ok(())
    });
}
