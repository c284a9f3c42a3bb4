//! Queries, limits, several devices, and sharing the runtime with its other callers.

use ur_runtime::device_info::*;
use ur_runtime::sys::UsmAdviceFlags;
use ur_runtime::{Arg, Buffer, Feature, LaunchOptions, NdRange, ResultCode, Usm, UsmKind};

use crate::*;

#[test]
fn queries_follow_the_runtime_and_take_nothing_from_a_device() {
    isolated(with_test_library, |_| {
        let [first, second] = &devices()[..] else { panic!("there should be two") };
        assert_eq!([first.name(), second.name()], ["HIP test device", "Second HIP test device"]);
        assert_eq!(first.info(VERSION).unwrap(), "gfx90a");
        assert_eq!(first.capabilities().facts().architecture, "gfx90a:sramecc+:xnack-");
        assert_eq!(first.info(DRIVER_VERSION).unwrap(), "HIP 7.0.51831");
        assert_eq!(first.info(VENDOR_ID).unwrap(), 0x1002);
        assert_eq!(second.info(PCI_ADDRESS).unwrap(), "0000:c2:00.0");
        assert_eq!(second.info(UUID).unwrap(), [b'1'; 16]);
        assert_eq!(first.info(LOCAL_MEM_SIZE).unwrap(), 64 << 10);
        assert_eq!(first.info(MAX_MEMORY_BANDWIDTH).unwrap(), 1_638_400_000_000);
        assert_eq!([first, second].map(|it| it.info(SUB_GROUP_SIZES_INTEL).unwrap()), [[64], [32]]);
        assert_eq!(first.select_binary(&["hip_source", "spir64", "amdgcn"]).unwrap(), 2);
        assert!(first.has(Feature::UsmShared) && !first.has(Feature::ProgramLink));
        assert_eq!([c"hipMalloc", c"hipStream", c"hipModule", c"hipSetDevice"].map(calls), [0; 4]);
    });
}

#[test]
fn a_board_without_a_name_is_called_after_its_architecture() {
    isolated(with("UR_TEST_HIP_DEVICES", "gfx90a,gfx90a,gfx1201"), |_| {
        assert_eq!(devices()[2].name(), "AMD gfx1201");
    });
}

#[test]
fn a_kernel_has_the_wavefront_that_it_was_compiled_for() {
    isolated(with_test_library, |_| {
        let context = Context::new(&devices()).unwrap();
        let widths = |options| {
            let kernel =
                build(&context, KERNELS.as_bytes(), options).unwrap().kernel("stir").unwrap();
            let width = |device| kernel.limits(device).unwrap().sub_group_size;
            context.devices().iter().map(width).collect::<Vec<_>>()
        };
        assert_eq!([widths(""), widths("-mwavefrontsize64")], [[64, 32], [64, 64]]);
    });
}

#[test]
fn a_buffer_follows_its_kernels_from_device_to_device() {
    isolated(with_test_library, |_| {
        let context = Context::new(&devices()).unwrap();
        let queue = |device| Queue::new(&context, device, QueueFlags::empty()).unwrap();
        let queues: Vec<_> = context.devices().iter().map(queue).collect();
        let stir = build(&context, KERNELS.as_bytes(), "").unwrap().kernel("stir").unwrap();
        let (buffer, mut model) = (Buffer::from_slice(&context, &[1u32; 64]).unwrap(), 1);
        let mut last = Vec::new();
        for (step, queue) in (0..9u32).zip(queues.iter().cycle()) {
            let arguments = [buffer.arg(), Arg::value(&3u32), Arg::value(&step)];
            // SAFETY: those are the kernel's arguments, and the buffer covers the range.
            last = vec![
                unsafe { queue.launch(&stir, &NdRange::new(&[64]), &arguments, &last) }.unwrap(),
            ];
            model = model * 3 + step;
        }
        let read = queues[1].read_async(buffer.all::<u32>(), &last).unwrap();
        assert_eq!(read.wait().unwrap(), [model; 64]);
    });
}

#[test]
fn launches_beyond_the_limits_never_reach_the_runtime() {
    isolated(with_test_library, |_| {
        let queue = queue_on(&devices()[0], QueueFlags::empty());
        let add = build(queue.context(), KERNELS.as_bytes(), "").unwrap().kernel("add").unwrap();
        let counter = Buffer::from_slice(queue.context(), &[0u32]).unwrap();
        let launch = |range: NdRange, amount: &[u8], options| {
            // SAFETY: the kernel takes those arguments, or else is refused.
            unsafe {
                queue.submit().launch(&add, &range, &[counter.arg(), Arg::Value(amount)], &options)
            }
        };
        let (plain, one, groups) =
            (LaunchOptions::default(), &1u32.to_ne_bytes(), |count: usize| {
                NdRange::new(&[count * 1024]).with_local(&[1024])
            });
        let too_much_memory = LaunchOptions { work_group_memory: (64 << 10) + 1, ..plain };
        for (outcome, code) in [
            (launch(groups(1 << 22), one, plain), ResultCode::ERROR_INVALID_VALUE),
            (launch(groups(1), &[1; 8], plain), ResultCode::ERROR_INVALID_KERNEL_ARGUMENT_SIZE),
            (launch(groups(1), one, too_much_memory), ResultCode::ERROR_OUT_OF_RESOURCES),
        ] {
            assert_eq!(outcome.unwrap_err().code(), code);
        }
        assert_eq!(calls(c"hipModuleLaunch"), 0);

        let cooperative = LaunchOptions { cooperative: true, ..plain };
        assert_eq!(add.cooperative_groups(queue.device(), 1024, 0).unwrap(), 8);
        launch(groups(8), one, cooperative).unwrap();
        let error = launch(groups(9), one, cooperative).unwrap_err();
        assert_says(error.message(), &["hipErrorCooperativeLaunchTooLarge"]);
        assert_eq!(queue.read(counter.all::<u32>()).unwrap(), [8 * 1024]);
    });
}

#[test]
fn a_caller_of_hip_keeps_its_device_and_can_pass_its_memory() {
    isolated(with_test_library, |_| {
        let context = Context::new(&devices()).unwrap();
        let (mut address, mut current) = (std::ptr::null_mut::<u8>(), 0);
        // SAFETY: those are the functions' types, and the outputs have room.
        unsafe {
            function::<extern "C" fn(i32) -> u32>("hipSetDevice")(1);
            function::<extern "C" fn(&mut *mut u8, usize) -> u32>("hipMalloc")(&mut address, 100);
            let queue = Queue::new(&context, &devices()[0], QueueFlags::empty()).unwrap();
            queue.marker(&[]).unwrap().wait().unwrap();
            function::<extern "C" fn(&mut i32) -> u32>("hipGetDevice")(&mut current);
        }
        assert_eq!(current, 1);
        let found = context.find_allocation(address.wrapping_add(99).cast()).unwrap().unwrap();
        assert_eq!((found.kind, found.base, found.size), (UsmKind::Device, address.cast(), 100));
        assert_eq!(found.device, Some(&devices()[1]));
        assert_eq!(context.find_allocation((&raw const current).cast()).unwrap(), None);
    });
}

#[test]
fn hints_reach_the_runtime_for_managed_memory_only() {
    isolated(with_test_library, |_| {
        let queue = queue_on(&devices()[1], QueueFlags::empty());
        let advice = UsmAdviceFlags::SET_ACCESSED_BY_HOST
            | UsmAdviceFlags::SET_NON_COHERENT_MEMORY
            | UsmAdviceFlags::BIAS_CACHED;
        for (kind, expected) in [(UsmKind::Device, [0, 0]), (UsmKind::Shared, [1, 2])] {
            let data = Usm::<u8>::new(queue.context(), queue.device(), kind, 64).unwrap();
            queue.submit().prefetch(data.as_ptr().cast(), 64, true).unwrap();
            queue.submit().advise(data.as_ptr().cast(), 64, advice).unwrap();
            assert_eq!([c"hipMemPrefetch", c"hipMemAdvise"].map(calls), expected);
        }
    });
}
