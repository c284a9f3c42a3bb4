//! Programs on the real drivers.

use ur_runtime::{Arg, Buffer, Feature, Kernel, NdRange, Program, Queue, QueueFlags, ResultCode};

use crate::{assert_says, device_of, devices, program, queue_on};

fn result_of(queue: &Queue, kernel: &Kernel) -> i32 {
    let out = Buffer::new(queue.context(), 4).unwrap();
    // SAFETY: the kernels of this file write one `int`.
    unsafe { queue.launch(kernel, &NdRange::new(&[1]), &[out.arg()], &[]) }.unwrap();
    queue.read(out.all()).unwrap()[0]
}

#[test]
fn intel_takes_spirv() {
    let intel = device_of("Intel(R) OpenCL").expect("Intel's driver: run `cargo xtask test`");
    assert!(intel.has(Feature::IlProgram));
    let why = intel.capabilities().why(Feature::IlProgram).to_string();
    assert_says(&why, &["the core function is one way to load SPIR-V"]);
}

#[test]
fn debians_pocl_does_not_take_spirv() {
    let pocl = device_of("Portable Computing Language");
    let pocl = pocl.filter(|pocl| pocl.capabilities().facts().driver_version.contains("debian"));
    assert!(pocl.is_some() || std::env::var_os("CI").is_none(), "CI needs pocl-opencl-icd");
    let Some(pocl) = pocl else { return };
    let refusal = pocl.require(Feature::IlProgram).unwrap_err();
    assert_says(refusal.message(), &["il_versions", "cl_khr_il_program"]);
}

#[test]
fn a_rebuild_leaves_old_kernels_alone_and_binaries_load_again() {
    for device in devices() {
        let queue = queue_on(&device, QueueFlags::empty());
        let program = program(queue.context(), "kernel void get(global int *out) { *out = N; }");
        let kernels = ["-DN=1", "-DN=2"].map(|options| {
            program.build(options).unwrap();
            program.kernel("get").unwrap()
        });
        assert_eq!(kernels.map(|kernel| result_of(&queue, &kernel)), [1, 2]);

        let binary = program.binary(&device).unwrap();
        let loaded = Program::from_binary(queue.context(), &device, &binary).unwrap();
        loaded.build("").unwrap();
        assert_eq!(result_of(&queue, &loaded.kernel("get").unwrap()), 2);
    }
}

#[test]
fn a_link_compiles_the_texts_that_are_not_yet_objects() {
    for device in devices() {
        let queue = queue_on(&device, QueueFlags::empty());
        let context = queue.context();
        let caller =
            program(context, "int f(int); kernel void get(global int *out) { *out = f(6); }");
        let callee = program(context, "int f(int x) { return x * N; }");
        callee.compile("-DN=7").unwrap();
        let linked = Program::link(context, &[caller, callee], "").unwrap();
        assert_eq!(result_of(&queue, &linked.kernel("get").unwrap()), 42);
    }
}

#[test]
fn local_arguments_that_do_not_fit_are_refused() {
    for device in devices() {
        let queue = queue_on(&device, QueueFlags::empty());
        let program = program(queue.context(), "kernel void touch(local int *l) { *l = 1; }");
        program.build("").unwrap();
        let (kernel, range) = (program.kernel("touch").unwrap(), NdRange::new(&[1]));
        // SAFETY: the kernel writes one `int` of its argument.
        let launch = |size| unsafe { queue.launch(&kernel, &range, &[Arg::Local(size)], &[]) };
        assert_eq!(launch(1 << 30).unwrap_err().code(), ResultCode::ERROR_OUT_OF_RESOURCES);
        launch(4096).unwrap().wait().unwrap();
        assert!(kernel.limits(&device).unwrap().local_memory < 4096, "arguments do not count");
    }
}
