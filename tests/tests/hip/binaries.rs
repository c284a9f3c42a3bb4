//! Source, code objects and bundles: which one a device gets, and what bad ones give.

use std::io::Write;
use std::ptr::{null, null_mut};

use proptest::prelude::*;
use ur_runtime::ResultCode;

use crate::transfers::check;
use crate::*;

/// What a hipRTC library makes of some source.
pub fn compile(library: &Path, source: &str, options: &[&str]) -> Vec<u8> {
    let text = |text: &str| std::ffi::CString::new(text).unwrap();
    let (source, options): (_, Vec<_>) =
        (text(source), options.iter().map(|it| text(it)).collect());
    let mut options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let (mut program, mut size) = (null_mut(), 0);
    // SAFETY: the library is hipRTC, the strings outlive the program, and the outputs have room.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(library).unwrap()));
        let rtc = hip_sys::Compiler::load(library).unwrap();
        (rtc.hiprtcCreateProgram)(&mut program, source.as_ptr(), null(), 0, null_mut(), null_mut());
        assert_eq!(
            (rtc.hiprtcCompileProgram)(program, options.len() as i32, options.as_mut_ptr()),
            0
        );
        (rtc.hiprtcGetCodeSize)(program, &mut size);
        let mut code = vec![0u8; size];
        (rtc.hiprtcGetCode)(program, code.as_mut_ptr().cast());
        (rtc.hiprtcDestroyProgram)(&mut program);
        code
    }
}

/// A code object whose one kernel is called `name`.
fn code(target: &str, name: &str) -> Vec<u8> {
    let source = format!("extern \"C\" __global__ void {name}(int *out) {{}}");
    compile(&test_library(), &source, &[&format!("--offload-arch={target}")])
}

pub fn bundle(entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut bundle = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    bundle.extend((entries.len() as u64 + 1).to_le_bytes());
    let host = ("host-x86_64-unknown-linux-gnu-".to_owned(), &[][..]);
    let devices =
        entries.iter().map(|(id, code)| (format!("hipv4-amdgcn-amd-amdhsa--{id}"), &code[..]));
    let entries: Vec<_> = [host].into_iter().chain(devices).collect();
    let mut offset = bundle.len() + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, code) in &entries {
        bundle.extend([offset, code.len(), id.len()].map(usize::to_le_bytes).as_flattened());
        bundle.extend(id.as_bytes());
        offset += code.len();
    }
    bundle.extend(entries.iter().flat_map(|(_, code)| *code));
    bundle
}

fn compress(bundle: &[u8], version: u16, zstd: bool) -> Vec<u8> {
    let data = if zstd {
        ruzstd::encoding::compress_to_vec(bundle, ruzstd::encoding::CompressionLevel::Fastest)
    } else {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
        encoder.write_all(bundle).unwrap();
        encoder.finish().unwrap()
    };
    let widths = [[0, 4], [4, 4], [8, 8]][usize::from(version) - 1];
    let total = 16 + widths[0] + widths[1] + data.len();
    let (total, size) =
        (&total.to_le_bytes()[..widths[0]], &bundle.len().to_le_bytes()[..widths[1]]);
    let head = [version, zstd.into()].map(u16::to_le_bytes);
    [b"CCOB", head.as_flattened(), total, size, &md5::compute(bundle)[..8], &data].concat()
}

fn kernels_on(device: usize, binary: &[u8]) -> ur_runtime::Result<Vec<String>> {
    build(&Context::new(&devices()[device..=device])?, binary, "")?.kernel_names()
}

#[test]
fn each_device_gets_the_entry_that_suits_it_best() {
    isolated(with_test_library, |_| {
        let entries = [
            ("gfx90a:xnack+", "wrong_feature"),
            ("gfx90a:xnack-", "best"),
            ("gfx90a", "any_feature"),
            ("gfx1100", "other"),
        ];
        let plain = bundle(&entries.map(|(target, name)| (target, code(target, name))));
        let compressed =
            (1..=3).flat_map(|version| [false, true].map(|zstd| compress(&plain, version, zstd)));
        for binary in compressed.chain([plain.clone()]) {
            assert_eq!(
                [0, 1].map(|device| kernels_on(device, &binary).unwrap()),
                [["best"], ["other"]]
            );
        }
        let context = Context::new(&devices()).unwrap();
        assert_eq!(build(&context, &plain, "").unwrap().binary(&devices()[1]).unwrap(), plain);
    });
}

#[test]
fn a_refusal_names_its_cause() {
    isolated(with_test_library, |_| {
        let good = code("gfx90a", "kernel");
        let patched = |binary: &[u8], at: usize, bytes: &[u8]| {
            [&binary[..at], bytes, &binary[at + bytes.len()..]].concat()
        };
        let compressed = compress(&bundle(&[("gfx90a", good.clone())]), 3, true);
        for (binary, cause) in [
            (code("gfx908", "kernel"), "is for gfx908, but the device is gfx90a:sramecc+:xnack-"),
            (code("gfx90a:sramecc-", "kernel"), "is for gfx90a:sramecc-"),
            (
                bundle(&[("gfx906", good.clone()), ("gfx942", good.clone())]),
                "is for gfx906, gfx942",
            ),
            (bundle(&[("gfx90a", code("gfx1030", "kernel"))]), "is for gfx1030"),
            (bundle(&[]), "is for no AMD GPU"),
            (b"__global__ void kernel() {}".to_vec(), "first line is //!hip"),
            (std::fs::read("/bin/sh").unwrap(), "not for amdgcn"),
            (patched(&good, 8, &[1]), "has version 3"),
            (patched(&good, 16, &[1]), "not linked"),
            (good[..good.len() - 1].to_vec(), "cut short"),
            (patched(&compressed, 4, &[9]), "version 9"),
            (patched(&compressed, 6, &[5]), "method 5"),
            (patched(&compressed, 16, &[255; 8]), "the limit is"),
            (patched(&compressed, 24, &[0; 8]), "does not match its hash"),
        ] {
            let error = kernels_on(0, &binary).unwrap_err();
            assert_eq!(error.code(), ResultCode::ERROR_INVALID_BINARY, "{cause}");
            assert_says(error.message(), &[cause]);
        }
        assert_eq!(calls(c"hipModuleLoad"), 0);
    });
}

/// Cuts a binary short, which must be noticed, or changes some of its bytes, which may be harmless.
pub fn assert_damage_is_survived(binary: &[u8]) {
    let context = Context::new(&devices()[..1]).unwrap();
    let open = |binary: &[u8]| Program::from_binary(&context, &context.devices()[0], binary);
    open(binary).unwrap();
    check(100, 1..binary.len(), |length| {
        assert_eq!(open(&binary[..length]).unwrap_err().code(), ResultCode::ERROR_INVALID_BINARY);
    });
    let place = prop_oneof![0..binary.len(), 0..binary.len().min(200)];
    check(600, prop::collection::vec((place, any::<u8>()), 1..4), |changes| {
        let mut damaged = binary.to_vec();
        changes.into_iter().for_each(|(at, byte)| damaged[at] = byte);
        if let Err(error) = open(&damaged) {
            assert_eq!(error.code(), ResultCode::ERROR_INVALID_BINARY);
        }
    });
}

#[test]
fn damaged_binaries_give_errors() {
    isolated(with_test_library, |_| {
        let code = code("gfx90a", "kernel");
        let plain = bundle(&[("gfx90a", code.clone())]);
        for binary in [compress(&plain, 2, false), compress(&plain, 3, true), plain, code] {
            assert_damage_is_survived(&binary);
        }
    });
}

/// Holds for the test library's hipRTC and for the real one.
pub fn assert_source_builds_with_options_and_a_log() {
    let context = Context::new(&devices()).unwrap();
    let source = "\u{feff}//!hip \r\n#ifndef NAME\r\n#error name it\r\n#endif\r\n\
        extern \"C\" __global__ void NAME(char first, double second) {}\r\n\0";
    let program = build(&context, source.as_bytes(), "'-DWORDS=a b'  -DNAME=chosen").unwrap();
    assert_eq!(program.kernel("chosen").unwrap().argument_count(), Some(2));
    assert_eq!(program.kernel("other").unwrap_err().code(), ResultCode::ERROR_INVALID_KERNEL_NAME);

    let device = &context.devices()[1];
    let program = Program::from_binary(&context, device, source.as_bytes()).unwrap();
    assert_eq!(program.build("").unwrap_err().code(), ResultCode::ERROR_PROGRAM_BUILD_FAILURE);
    assert_says(&program.report(device).unwrap().log, &[":3:", "name it"]);
    assert_says(program.build("-DNAME='open").unwrap_err().message(), &["quotation"]);
}

#[test]
fn source_is_compiled() {
    isolated(with_test_library, |_| assert_source_builds_with_options_and_a_log());
}
