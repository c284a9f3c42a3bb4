//! A runtime whose calls fail, and what is left when all is released.

use ur_runtime::{Result, ResultCode, Usm, UsmKind};

use crate::gathering::Burst;
use crate::*;

const OUT_OF_MEMORY: u32 = 2;

fn live_objects() -> usize {
    // SAFETY: that is the function's type.
    unsafe { function::<extern "C" fn() -> usize>("simulator_live_objects")() }
}

/// Does a little of everything, and checks the values unless an error is returned.
fn work(context: &Context, program: &Program) -> Result<()> {
    let device = &context.devices()[0];
    let mut burst = Burst::new(Queue::new(context, device, QueueFlags::empty())?, program)?;
    let other = Queue::new(context, device, QueueFlags::PROFILING_ENABLE)?;
    let wide = Usm::<[u32; 3]>::new(context, device, UsmKind::Device, 4)?;
    let copy = Usm::<u32>::new(context, device, UsmKind::Host, 1)?;
    let last = burst.launch(6, |step| step % 2 == 1)?.pop().unwrap().0;
    let copied = other.copy(copy.all(), burst.data.all(), &[last])?;
    let filled = burst.queue.fill(wide.all(), [1, 2, 3], slice::from_ref(&copied))?;
    assert_eq!(other.read_async(wide.all(), &[filled])?.wait()?, [[1, 2, 3]; 4]);
    assert_eq!(other.read(copy.all())?, [burst.model]);
    let times = copied.times()?;
    assert!(times.start <= times.end);
    burst.queue.finish()
}

/// Runs `work` with the call after `spared` others of that prefix failing; `None` if it made none.
fn failing<T>(prefix: &CStr, spared: u64, work: impl FnOnce() -> T) -> Option<T> {
    // SAFETY: those are the functions' types.
    let (fail, recover) = unsafe {
        (
            function::<extern "C" fn(*const c_char, u64, u32)>("simulator_fail"),
            function::<extern "C" fn() -> bool>("simulator_recover"),
        )
    };
    fail(prefix.as_ptr(), spared, OUT_OF_MEMORY);
    Some(work()).filter(|_| !recover())
}

#[test]
fn any_one_failing_call_gives_an_error_or_the_right_answer() {
    isolated(with_graphs, |_| {
        let context = Context::new(&devices()[1..]).unwrap();
        let mut errors = 0;
        // Not the waits, nor making a device current: those fail only when the device is lost.
        for prefix in [
            c"hipStreamCreate",
            c"hipEventCreate",
            c"hiprtc",
            c"hipModule",
            c"hipMalloc",
            c"hipHostMalloc",
            c"hipMem",
            c"hipPointer",
            c"hipStreamWait",
            c"hipEventRecord",
            c"hipEventElapsed",
            c"hipGraph",
        ] {
            let attempt = || work(&context, &build(&context, KERNELS.as_bytes(), "")?);
            let outcomes = (0..).map_while(|spared| {
                context.trim_pool();
                failing(prefix, spared, attempt)
            });
            for error in outcomes.filter_map(Result::err) {
                assert_eq!(error.driver_code(), Some(OUT_OF_MEMORY as i32), "{error}");
                assert_says(error.message(), &[prefix.to_str().unwrap()]);
                errors += 1;
            }
        }
        assert!(errors > 30, "only {errors} failures were reported");
    });
}

#[test]
fn an_event_whose_record_failed_is_not_taken_for_complete() {
    isolated(with_test_library, |_| {
        let mut burst = Burst::on(QueueFlags::empty());
        let (event, value) = burst.launch(1, |_| true).unwrap().pop().unwrap();
        failing(c"hipEventRecord", 0, || event.wait()).unwrap().unwrap_err();
        event.wait().unwrap();
        // SAFETY: the host may read managed memory at any time.
        assert_eq!(unsafe { burst.data.as_ptr().read_volatile() }, value);
    });
}

#[test]
fn a_copy_that_reports_a_failure_is_not_left_running() {
    isolated(with_test_library, |_| {
        let queue = queue_on(&devices()[0], QueueFlags::PROFILING_ENABLE);
        let host = || Usm::<u32>::new(queue.context(), queue.device(), UsmKind::Host, 1).unwrap();
        let (to, from) = (host(), host());
        // The second record is the one after the copy. The caller may free its memory at once.
        failing(c"hipEventRecord", 1, || queue.copy(to.all(), from.all(), &[]))
            .unwrap()
            .unwrap_err();
        assert!(queue.is_empty().unwrap());
    });
}

#[test]
fn a_lost_device_is_reported_by_every_wait() {
    isolated(with("UR_SIMULATOR_FAIL", "hipStreamSynchronize=700"), |_| {
        let queue = queue_on(&devices()[0], QueueFlags::empty());
        let data = Usm::<u32>::new(queue.context(), queue.device(), UsmKind::Device, 1).unwrap();
        queue.fill(data.all(), 1, &[]).unwrap();
        for error in [queue.finish().unwrap_err(), queue.read(data.all()).unwrap_err()] {
            assert_eq!(error.code(), ResultCode::ERROR_DEVICE_LOST);
            assert_says(
                error.message(),
                &["hipStreamSynchronize failed with hipErrorIllegalAddress"],
            );
        }
    });
}

#[test]
fn a_full_device_is_an_error_that_leaves_the_context_usable() {
    isolated(with_test_library, |_| {
        let (context, device) = (Context::new(&devices()).unwrap(), &devices()[0]);
        let most = || Usm::<u8>::new(&context, device, UsmKind::Device, 3 << 29);
        let first = most().unwrap();
        assert_eq!(most().err().unwrap().code(), ResultCode::ERROR_OUT_OF_DEVICE_MEMORY);
        drop(first);
        most().unwrap();
    });
}

#[test]
fn shared_memory_does_not_need_a_count_of_free_memory() {
    isolated(with("UR_SIMULATOR_FAIL", "hipMemGetInfo=1"), |_| {
        devices()[0].info(ur_runtime::device_info::GLOBAL_MEM_FREE).unwrap_err();
        Burst::on(QueueFlags::empty()).assert_right();
    });
}

#[test]
fn released_objects_go_back_to_the_runtime() {
    isolated(with_graphs, |_| {
        let round = || {
            let context = Context::new(&devices()[..1]).unwrap();
            let program = build(&context, KERNELS.as_bytes(), "").unwrap();
            work(&context, &program).unwrap();
            let queue = Queue::new(&context, &devices()[0], QueueFlags::empty()).unwrap();
            Burst::new(queue, &program).unwrap().launch(200, |_| false).unwrap();
        };
        (0..10).for_each(|_| round());
        // Spare streams and events stay, and so does the helpers' module. A module goes on another
        // thread if a graph held it last.
        let is_clean = || {
            std::thread::sleep(std::time::Duration::from_millis(10));
            calls(c"hipModuleUnload") == 10 && live_objects() < 30
        };
        assert!((0..1000).any(|_| is_clean()), "{} objects are left", live_objects());
        assert_eq!(calls(c"hipGraphCreate"), calls(c"hipGraphDestroy"));
        assert_eq!(
            calls(c"hipMalloc") + calls(c"hipHostMalloc"),
            calls(c"hipFree") + calls(c"hipHostFree")
        );
    });
}
