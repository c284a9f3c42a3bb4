//! Order and time on the real drivers, where the backend adds steps or skips the driver.

use std::path::Path;
use std::process::Command;

use ur_runtime::sys::MapFlags;
use ur_runtime::{Arg, Buffer, Feature, NdRange, QueueFlags, Usm, UsmKind};

use crate::{devices, isolated, program, queue_on};

const OUT_OF_ORDER: QueueFlags = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;
const ORDERS: [QueueFlags; 2] = [QueueFlags::empty(), OUT_OF_ORDER];

#[test]
fn a_small_copy_never_overtakes_a_kernel() {
    for device in devices().iter().filter(|device| device.has(Feature::UsmDevice)) {
        for flags in ORDERS {
            let queue = queue_on(device, flags);
            let code =
                "kernel void count(volatile global int *at, int n) { while (n--) *at += 1; }";
            let program = program(queue.context(), code);
            program.build("").unwrap();
            let kernel = program.kernel("count").unwrap();
            let total = Usm::<i32>::new(queue.context(), device, UsmKind::Device, 1).unwrap();
            for round in 1..50 {
                let (zeroed, n) = (queue.fill(total.all(), 0, &[]).unwrap(), round * 1000);
                let args = [total.arg(), Arg::value(&n)];
                // SAFETY: the kernel touches one `int`.
                let counted =
                    unsafe { queue.launch(&kernel, &NdRange::new(&[1]), &args, &[zeroed]) };
                let after = [counted.unwrap()];
                let after = if flags == OUT_OF_ORDER { &after[..] } else { &[] };
                assert_eq!(queue.read_async(total.all(), after).unwrap().wait().unwrap(), [n]);
            }
        }
    }
}

#[test]
fn copies_from_two_threads_to_one_in_order_queue_do_not_interleave() {
    for device in devices().iter().filter(|device| device.has(Feature::UsmDevice)) {
        let queue = queue_on(device, QueueFlags::empty());
        let words = Usm::<u32>::new(queue.context(), device, UsmKind::Device, 16 << 10).unwrap();
        let rewrite = |value| {
            for _ in 0..500 {
                queue.write(words.all(), &vec![value; words.len()]).unwrap();
                let seen = queue.read(words.all()).unwrap();
                assert!(seen.iter().all(|&word| word == seen[0]));
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(|| rewrite(1));
            rewrite(2);
        });
    }
}

#[test]
fn timestamps_lie_around_the_work_between_them() {
    for device in devices() {
        let queue = queue_on(&device, QueueFlags::PROFILING_ENABLE);
        let buffer = Buffer::new(queue.context(), 3 << 20).unwrap();
        let stamp = || queue.submit().with_event(true).timestamp().unwrap().unwrap();
        let events = [stamp(), queue.fill(buffer.all(), [1u8, 2, 3], &[]).unwrap(), stamp()];
        let [before, work, after] = events.map(|event| event.times().unwrap());
        assert!(0 < before.end && before.end <= work.start, "{before:?} {work:?}");
        assert!(work.start < work.end && work.end <= after.start, "{work:?} {after:?}");
    }
}

#[test]
fn a_buffer_dropped_while_mapped_is_unmapped_before_its_reuse() {
    type GetInfo = unsafe extern "C" fn(usize, u32, usize, *mut u32, *mut usize) -> i32;
    const CL_MEM_MAP_COUNT: u32 = 0x1104;
    let loader = ur_runtime::diagnosis::load_library(&["libOpenCL.so.1"], "").unwrap();
    for device in devices() {
        let queue = queue_on(&device, QueueFlags::empty());
        let dropped = Buffer::new(queue.context(), 256).unwrap();
        let handle = dropped.native_handle(&device).unwrap();
        let map_count = || {
            let mut count = u32::MAX;
            // SAFETY: that is the function's type, and the pool keeps the buffer alive.
            unsafe {
                let get = loader.get::<GetInfo>(b"clGetMemObjectInfo").unwrap();
                get(handle, CL_MEM_MAP_COUNT, 4, &raw mut count, std::ptr::null_mut());
            }
            count
        };
        let window = dropped.sub_buffer(0, 128, Default::default()).unwrap();
        queue.submit().blocking(true).map(&window, 0, 128, MapFlags::WRITE).unwrap();
        assert_eq!(map_count(), 1);
        drop(window);
        assert_eq!(map_count(), 0);
        queue.submit().blocking(true).map(&dropped, 0, 256, MapFlags::WRITE).unwrap();
        assert_eq!(map_count(), 1);
        drop(dropped);
        let reused = Buffer::new(queue.context(), 256).unwrap();
        assert_eq!((reused.native_handle(&device).unwrap(), map_count()), (handle, 0));
    }
}

/// Intel's CPU driver frees an event too early if a marker, or the one inside `clFinish`, meets
/// another thread's command on an out-of-order queue.
#[test]
fn waiting_for_a_queue_while_another_thread_submits_to_it() {
    const LAUNCHES: i32 = 60_000;
    let poison_freed_memory = |command: &mut Command, _: &Path| {
        command.env("MALLOC_PERTURB_", "165").env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
    };
    isolated(poison_freed_memory, |_| {
        // SAFETY: an empty set is all zeros, and the size given is the set's.
        unsafe {
            let mut one_core: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut one_core);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&one_core), &one_core), 0);
        }
        for (device, flags) in
            devices().iter().flat_map(|device| ORDERS.map(|flags| (device, flags)))
        {
            let queue = queue_on(device, flags);
            let program =
                program(queue.context(), "kernel void add(global int *n) { atomic_inc(n); }");
            program.build("").unwrap();
            let (kernel, range) = (program.kernel("add").unwrap(), NdRange::new(&[1]));
            let total = Buffer::from_slice(queue.context(), &[0i32]).unwrap();
            std::thread::scope(|scope| {
                let submitter = scope.spawn(|| {
                    for _ in 0..LAUNCHES {
                        // SAFETY: the kernel touches one `int`.
                        unsafe { queue.launch(&kernel, &range, &[total.arg()], &[]) }.unwrap();
                    }
                });
                while !submitter.is_finished() {
                    // On one core, waking up stops the submitter at some point inside the driver.
                    std::thread::sleep(std::time::Duration::from_micros(20));
                    queue.finish().unwrap();
                }
            });
            queue.finish().unwrap();
            assert_eq!(queue.read(total.all::<i32>()).unwrap(), [LAUNCHES]);
        }
    });
}
