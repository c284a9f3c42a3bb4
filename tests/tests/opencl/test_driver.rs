//! Which calls reach a driver, seen by the test driver under the real ICD loader.

use std::fs;
use std::path::Path;

use ur_runtime::{Arg, Buffer, Context, Device, NdRange, Program, QueueFlags, ResultCode};

use crate::{adapter, assert_says, isolated, queue_on, with_test_driver};

const SPIRV_HEADER: [u32; 5] = [0x0723_0203, 0x1_0000, 0, 1, 0];

fn device(name: &str) -> Device {
    adapter().devices().find(|device| device.name() == name).unwrap().clone()
}

/// The calls since the last look.
fn calls(folder: &Path) -> Vec<String> {
    let calls = fs::read_to_string(folder.join("calls")).unwrap_or_default();
    fs::write(folder.join("calls"), "").unwrap();
    calls.lines().map(String::from).collect()
}

/// The function that loads SPIR-V for these devices, or why none does.
fn route(folder: &Path, names: &[&str]) -> Result<String, String> {
    let context = Context::new(&names.iter().copied().map(device).collect::<Vec<_>>()).unwrap();
    let outcome = Program::from_il(&context, bytemuck::bytes_of(&SPIRV_HEADER));
    let called = calls(folder).join(" ");
    outcome.map(|_| called.clone()).map_err(|error| {
        assert_eq!((error.code(), &*called), (ResultCode::ERROR_UNSUPPORTED_FEATURE, ""));
        error.message().into()
    })
}

#[test]
fn on_a_new_platform_each_device_decides() {
    isolated(with_test_driver, |folder| {
        assert_eq!(route(folder, &["3.0"]).unwrap(), "clCreateProgramWithIL");
        assert_eq!(route(folder, &["3.0 with the extension"]).unwrap(), "clCreateProgramWithIL");
        assert_eq!(route(folder, &["1.2 with the extension"]).unwrap(), "clCreateProgramWithILKHR");
        let old = route(folder, &["1.2"]).unwrap_err();
        assert_says(&old, &["1.2 lacks il_program", "is not >=2.1", "cl_khr_il_program"]);
        let without = route(folder, &["3.0 without IL"]).unwrap_err();
        assert_says(&without, &["3.0 without IL lacks il_program", "il_versions"]);
    });
}

#[test]
fn a_device_may_have_an_extension_that_its_platform_does_not_list() {
    isolated(with_test_driver, |folder| {
        let function = route(folder, &["alone with the extension"]);
        assert_eq!(function.unwrap(), "clCreateProgramWithILKHR");
    });
}

#[test]
fn a_mixed_context_takes_the_way_that_all_its_devices_have() {
    isolated(with_test_driver, |folder| {
        let (new, both, old) = ("3.0", "3.0 with the extension", "1.2 with the extension");
        assert_eq!(route(folder, &[new, both]).unwrap(), "clCreateProgramWithIL");
        assert_eq!(route(folder, &[both, old]).unwrap(), "clCreateProgramWithILKHR");
        let refusal = route(folder, &[new, old]).unwrap_err();
        assert_says(&refusal, &["extension lacks il_program_core", "3.0 lacks il_program_khr"]);
        assert_says(&route(folder, &[new, "1.2"]).unwrap_err(), &["1.2 lacks il_program"]);
    });
}

#[test]
fn extension_names_match_whole() {
    isolated(with_test_driver, |folder| {
        let refusal = route(folder, &["with a longer name"]).unwrap_err();
        assert_says(&refusal, &["with a longer name lacks il_program", "cl_khr_il_program"]);
    });
}

#[test]
fn spirv_images_are_chosen_only_where_they_load() {
    isolated(with_test_driver, |_| {
        let images = ["spir64_gen", "opencl_c", "spir64"];
        assert_eq!(device("3.0").select_binary(&images), Ok(2));
        assert_eq!(device("3.0 without IL").select_binary(&images), Ok(1));
        assert!(device("1.2").select_binary(&["spir64"]).is_err());
    });
}

#[test]
fn launches_set_only_what_changed_and_are_flushed() {
    isolated(with_test_driver, |folder| {
        let queue = queue_on(&device("3.0"), QueueFlags::empty());
        let context = queue.context();
        let program = Program::from_il(context, bytemuck::bytes_of(&SPIRV_HEADER)).unwrap();
        program.build("").unwrap();
        let kernel = program.kernel("any").unwrap();
        let arguments_set = |buffer: &Buffer, value: u32| {
            calls(folder);
            let (range, args) = (NdRange::new(&[1]), [buffer.arg(), Arg::value(&value)]);
            // SAFETY: the test driver runs nothing.
            unsafe { queue.submit().launch(&kernel, &range, &args, &Default::default()) }.unwrap();
            let mut calls = calls(folder);
            assert_eq!(calls.split_off(calls.len() - 2), ["clEnqueueNDRangeKernel", "clFlush"]);
            queue.finish().unwrap();
            calls.concat().replace("clSetKernelArg ", "")
        };
        let buffer = Buffer::new(context, 64).unwrap();
        assert_eq!(arguments_set(&buffer, 1), "01");
        assert_eq!(arguments_set(&buffer, 1), "");
        assert_eq!(arguments_set(&buffer, 2), "1");
        drop(buffer);
        context.trim_pool();
        let same_handle = Buffer::new(context, 64).unwrap();
        assert_eq!(arguments_set(&same_handle, 2), "0");
        kernel.native_handle().unwrap();
        assert_eq!(arguments_set(&same_handle, 2), "01");
    });
}
