//! ROCm's real libraries, from conda-forge. They need no GPU.

use ur_runtime::diagnosis::Cause;
use ur_runtime::{Arg, Buffer, NdRange, ResultCode};

use crate::binaries::{assert_damage_is_survived, bundle, compile};
use crate::*;

fn libraries() -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/drivers/hip/lib");
    assert!(folder.is_dir(), "ROCm is not installed as docs/backends/hip.md says");
    folder
}

/// The real hipRTC, with the test library as its runtime.
fn with_real_compiler(command: &mut Command, folder: &Path) {
    install(command, folder, &["libamdhip64.so.7"]);
    let path = env::join_paths([folder, &libraries()]).unwrap();
    command.env("LD_LIBRARY_PATH", path).env("UR_TEST_HIP_VERSION", "60342134");
}

fn compile_really(source: &str, options: &[&str]) -> Vec<u8> {
    compile(&libraries().join("libhiprtc.so.6"), source, options)
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn the_real_runtime_has_every_function_and_no_device() {
    isolated(
        |command, _| {
            _ = command.env("LD_LIBRARY_PATH", libraries()).env("HIP_VISIBLE_DEVICES", "-1")
        },
        |_| {
            // The backend starts only once it has found all that it calls.
            assert_eq!(adapter().platforms().unwrap().len(), 0);
            doctor::assert_found(Cause::HiddenByVariable, &["HIP_VISIBLE_DEVICES"]);
            let mapped = std::fs::read_to_string("/proc/self/maps").unwrap();
            assert_says(&mapped, &["libamdhip64.so.6", "libhsa-runtime64"]);
        },
    );
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn real_code_objects_are_selected_and_their_arguments_laid_out() {
    isolated(with_real_compiler, |_| {
        let code = |target| compile_really(KERNELS, &[&format!("--offload-arch={target}")]);
        let binary = bundle(&["gfx90a", "gfx1100"].map(|target| (target, code(target))));
        for (device, wavefront) in devices().iter().zip([64, 32]) {
            let queue = queue_on(device, QueueFlags::empty());
            let program = build(queue.context(), &binary, "").unwrap();
            assert_says(&program.kernel_names().unwrap().join(" "), &["combine coordinates hold"]);
            assert_eq!(program.global(device, "tally").unwrap().size, 16);

            // It has three declared arguments, and over a dozen hidden ones.
            let stir = program.kernel("stir").unwrap();
            assert_eq!(stir.argument_count(), Some(3));
            assert_eq!(stir.limits(device).unwrap().sub_group_size, wavefront);

            let (unpack, out) =
                (program.kernel("unpack").unwrap(), Buffer::new(queue.context(), 48).unwrap());
            let launch = |sample: &[u8]| {
                let null = Arg::Pointer(std::ptr::null());
                let arguments =
                    [out.arg(), Arg::value(&1u8), Arg::Value(sample), Arg::value(&5u64), null];
                // SAFETY: the kernel takes those arguments, or else is refused.
                unsafe { queue.launch(&unpack, &NdRange::new(&[1]), &arguments, &[]) }
            };
            assert_eq!(
                launch(&[0; 12]).unwrap_err().code(),
                ResultCode::ERROR_INVALID_KERNEL_ARGUMENT_SIZE
            );
            launch(bytemuck::bytes_of(&[2u64, 3 | 4 << 48])).unwrap();
            assert_eq!(queue.read(out.all::<u64>()).unwrap(), [1, 2, 3, 4, 5, 404]);

            // This has the helper kernels compiled, and passes them their arguments.
            queue.fill(out.all(), [7u64, 8, 9], &[]).unwrap();
            assert_eq!(queue.read(out.all::<u64>()).unwrap(), [7, 8, 9, 7, 8, 9]);
        }
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_kernel_s_limits_come_from_its_metadata() {
    isolated(with_real_compiler, |_| {
        let source = r#"extern "C" __global__ __launch_bounds__(128) void tile(int *out) {
            __shared__ volatile int values[100];
            values[threadIdx.x] = *out;
            *out = values[*out];
        }"#;
        let device = &devices()[1];
        let context = Context::new(slice::from_ref(device)).unwrap();
        for version in ["-mcode-object-version=4", "-mcode-object-version=5"] {
            let code =
                compile_really(source, &["--offload-arch=gfx1100", "-mwavefrontsize64", version]);
            let kernel = build(&context, &code, "").unwrap().kernel("tile").unwrap();
            let limits = kernel.limits(device).unwrap();
            assert_eq!(
                (limits.largest_group, limits.local_memory, limits.sub_group_size),
                (128, 400, 64)
            );
            assert_eq!(kernel.argument_count(), Some(1));
        }
    });
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn the_real_compiler_takes_options_and_gives_a_log() {
    isolated(with_real_compiler, |_| binaries::assert_source_builds_with_options_and_a_log());
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn a_damaged_real_code_object_gives_errors() {
    isolated(with_real_compiler, |_| {
        let source = r#"extern "C" __global__ void one(int *out) { out[blockDim.x] = 1; }"#;
        assert_damage_is_survived(&compile_really(source, &["--offload-arch=gfx90a:xnack-"]));
    });
}
