//! Generated entry points refuse bad arguments, with the code that upstream's validation gives.
//!
//! The handles point to nothing, so a call that got past its checks would crash.

use std::ffi::c_void;
use std::ptr::{dangling_mut, null, null_mut};

use ur_abi::tables::oneapi_2026_2::urGetQueueProcAddrTable;
use ur_abi::*;
use ur_sys::{ResultCode as Code, *};

const SOME: *mut c_void = dangling_mut();
const QUEUE: QueueHandle = QueueHandle(SOME);

#[test]
fn pointers_are_checked_before_handles_and_handles_before_values() {
    let create = |context, flags, queue| {
        let properties = QueueProperties { flags, ..Default::default() };
        // SAFETY: each call below is refused before it uses a handle.
        unsafe { urQueueCreate(ContextHandle(context), DeviceHandle(SOME), &properties, queue) }
    };
    let mut queue = QueueHandle::NULL;
    let conflict = QueueFlags::PRIORITY_HIGH | QueueFlags::PRIORITY_LOW;
    let unknown = conflict | QueueFlags::from_bits_retain(1 << 30);
    assert_eq!(create(null_mut(), unknown, null_mut()), Code::ERROR_INVALID_NULL_POINTER);
    assert_eq!(create(null_mut(), unknown, &mut queue), Code::ERROR_INVALID_NULL_HANDLE);
    assert_eq!(create(SOME, unknown, &mut queue), Code::ERROR_INVALID_ENUMERATION);
    assert_eq!(create(SOME, conflict, &mut queue), Code::ERROR_INVALID_QUEUE_PROPERTIES);
    assert!(queue.is_null());
}

#[test]
fn a_wait_list_must_agree_with_its_count_and_hold_no_null() {
    let events = [EventHandle(SOME), EventHandle::NULL];
    for (count, list) in [(1, null()), (0, events.as_ptr()), (2, events.as_ptr())] {
        // SAFETY: the list has at least `count` items, and the call is refused.
        let code = unsafe { urEnqueueEventsWait(QUEUE, count, list, null_mut()) };
        assert_eq!(code, Code::ERROR_INVALID_EVENT_WAIT_LIST);
    }
}

#[test]
fn a_query_needs_somewhere_to_answer() {
    let ask = |query, size, value, total| {
        // SAFETY: each call below is refused before it uses a handle or a pointer.
        unsafe { urQueueGetInfo(QUEUE, query, size, value, total) }
    };
    let query = QueueInfo::FLAGS;
    assert_eq!(ask(query, 4, null_mut(), &mut 0), Code::ERROR_INVALID_NULL_POINTER);
    assert_eq!(ask(query, 0, null_mut(), null_mut()), Code::ERROR_INVALID_NULL_POINTER);
    assert_eq!(ask(query, 0, SOME, null_mut()), Code::ERROR_INVALID_SIZE);
    assert_eq!(ask(QueueInfo(0x7fff_ffff), 0, SOME, null_mut()), Code::ERROR_INVALID_ENUMERATION);
}

#[test]
fn a_launch_is_checked_in_each_dimension_and_argument() {
    let launch = |dimensions, local: [usize; 3], second_arg| {
        let args = [ExpKernelArgType::VALUE, second_arg]
            .map(|r#type| ExpKernelArgProperties { r#type, ..Default::default() });
        // SAFETY: each call below is refused before it uses a handle.
        unsafe {
            urEnqueueKernelLaunchWithArgsExp(
                QUEUE,
                KernelHandle(SOME),
                dimensions,
                null(),
                [8, 8, 8].as_ptr(),
                local.as_ptr(),
                2,
                args.as_ptr(),
                null(),
                0,
                null(),
                null_mut(),
            )
        }
    };
    let local = ExpKernelArgType::LOCAL;
    for dimensions in [0, 4, u32::MAX] {
        assert_eq!(launch(dimensions, [1; 3], local), Code::ERROR_INVALID_WORK_DIMENSION);
    }
    assert_eq!(launch(3, [1, 1, 0], local), Code::ERROR_INVALID_WORK_GROUP_SIZE);
    assert_eq!(launch(3, [1; 3], ExpKernelArgType(99)), Code::ERROR_INVALID_ENUMERATION);
}

#[test]
fn pitches_must_leave_room_for_the_region() {
    let (buffer, origin) = (MemHandle(SOME), RectOffset::default());
    let cases =
        [(8, 4, 7, 0), (8, 4, 0, 24), (8, 4, 16, 72), (0, 4, 0, 0), (u64::MAX, u64::MAX, 0, 64)];
    for (width, height, row, slice) in cases {
        let region = RectRegion { width, height, depth: 2 };
        // SAFETY: the call is refused before it uses a handle.
        let code = unsafe {
            let (list, event) = (null(), null_mut());
            urEnqueueMemBufferCopyRect(
                QUEUE, buffer, buffer, origin, origin, region, 0, 0, row, slice, 0, list, event,
            )
        };
        assert_eq!(code, Code::ERROR_INVALID_SIZE, "{region:?} with pitches {row} and {slice}");
    }
}

#[test]
fn a_refused_link_leaves_no_stale_program() {
    let mut linked = ProgramHandle(SOME);
    // SAFETY: the call is refused before it uses a handle.
    let code = unsafe { urProgramLink(ContextHandle(SOME), 1, null(), null(), &mut linked) };
    assert_eq!((code, linked), (Code::ERROR_INVALID_NULL_POINTER, ProgramHandle::NULL));
}

#[test]
fn a_getter_fills_only_its_table_and_only_for_our_version() {
    let mut table = [null_mut(); 9];
    // SAFETY: the queue table has eight slots.
    let get = |version, table| unsafe { urGetQueueProcAddrTable(version, table) };
    assert_eq!(get(ApiVersion::CURRENT, null_mut()), Code::ERROR_INVALID_NULL_POINTER);
    assert_eq!(get(ApiVersion::_0_11, table.as_mut_ptr()), Code::ERROR_UNSUPPORTED_VERSION);
    assert_eq!(table, [null_mut(); 9]);
    assert_eq!(get(ApiVersion::CURRENT, table.as_mut_ptr()), Code::SUCCESS);
    assert_eq!(table.iter().position(|slot| slot.is_null()), Some(8));
}

#[test]
fn a_method_without_an_implementation_says_so() {
    struct Bare;
    impl LoaderCalls for Bare {}
    let error = Bare::loader_tear_down().unwrap_err();
    assert_eq!(error.code(), Code::ERROR_UNSUPPORTED_FEATURE);
    assert!(error.to_string().contains("urLoaderTearDown"), "{error}");
}
