//! Reads from a binary where each kernel takes its arguments, which liboffload does not tell.
//!
//! Drivers take an image without its size, so this also refuses one that is cut short.

mod elf;
mod fatbin;
mod ptx;

use std::collections::BTreeMap;
use std::fmt::Display;

use ur_core::{Error, Result, ensure, error};

use crate::device::{ARGUMENT_BYTES, Vendor};

/// The place of one argument in a launch's block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parameter {
    pub offset: usize,
    pub size: usize,
}

/// Each kernel's parameters, or why that one kernel cannot be launched.
pub type Signatures = BTreeMap<String, Result<Vec<Parameter>>>;

pub fn signatures(vendor: Vendor, binary: &[u8]) -> Result<Signatures> {
    let is_elf = |binary: &[u8]| binary.starts_with(&object::elf::ELFMAG);
    let for_cuda =
        |code: &[u8]| if is_elf(code) { elf::cubin(code) } else { ptx::signatures(code) };
    let signatures = match vendor {
        Vendor::Cuda if binary.starts_with(&fatbin::MAGIC) => for_cuda(&fatbin::code(binary)?),
        Vendor::Cuda => for_cuda(binary),
        Vendor::Amdgpu if is_elf(binary) => elf::code_object(binary),
        Vendor::Amdgpu => {
            Err(error!(ERROR_INVALID_BINARY, "the binary is not a plain code object"))
        }
        _ => Err(error!(ERROR_INVALID_BINARY, "this device of liboffload's runs no kernels")),
    }?;
    Ok(signatures.into_iter().map(|(name, found)| (name, found.and_then(checked))).collect())
}

/// The binary as the driver takes it.
pub fn image(binary: &[u8]) -> &[u8] {
    binary.strip_prefix("\u{feff}".as_bytes()).unwrap_or(binary)
}

fn checked(parameters: Vec<Parameter>) -> Result<Vec<Parameter>> {
    let mut end = 0;
    for &Parameter { offset, size } in &parameters {
        ensure!(offset >= end, ERROR_INVALID_BINARY, "its parameters overlap");
        end = offset.saturating_add(size);
    }
    ensure!(
        end <= ARGUMENT_BYTES,
        ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
        "it takes {end} bytes of arguments, and the limit is {ARGUMENT_BYTES}"
    );
    Ok(parameters)
}

fn damaged(cause: impl Display) -> Error {
    error!(ERROR_INVALID_BINARY, "the binary is cut short or damaged: {cause}")
}

/// The little-endian integer at a place in `bytes`.
fn field<T: bytemuck::Pod>(bytes: &[u8], at: usize) -> Result<T> {
    let bytes = bytes.get(at..).and_then(|rest| rest.get(..size_of::<T>()));
    bytes.map(bytemuck::pod_read_unaligned).ok_or_else(|| damaged("a header ends early"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const BINARIES: [(Vendor, &[u8]); 5] = [
        (Vendor::Cuda, include_bytes!("../../fixtures/generated/layout.ptx")),
        (Vendor::Cuda, include_bytes!("../../fixtures/generated/layout.cubin")),
        (Vendor::Cuda, include_bytes!("../../fixtures/generated/layout.lz4.fatbin")),
        (Vendor::Cuda, include_bytes!("../../fixtures/generated/layout.zstd.fatbin")),
        (Vendor::Amdgpu, include_bytes!("../../fixtures/generated/layout.hsaco")),
    ];

    fn places(found: &Result<Vec<Parameter>>) -> Vec<(usize, usize)> {
        found.as_ref().unwrap().iter().map(|one| (one.offset, one.size)).collect()
    }

    #[test]
    fn every_form_of_a_source_has_the_same_layout() {
        for (vendor, binary) in BINARIES {
            let kernels = signatures(vendor, binary).unwrap();
            assert_eq!(Vec::from_iter(kernels.keys()), ["mixed", "nothing"]);
            assert_eq!(places(&kernels["nothing"]), []);
            let expected = [(0, 8), (8, 1), (12, 16), (32, 16), (48, 2), (56, 8)];
            assert_eq!(places(&kernels["mixed"]), expected);
        }
    }

    #[test]
    fn ptx_as_people_write_it_is_read() {
        let ptx = "\u{feff}.version 7.0\r\n.file 1 \"a//b .entry quoted\"\r\n// .entry old()\r\n\
            .entry a$b (.param .u8 x, /* ) */ .param .u64 .ptr .global .align 1 p,\r\n\
            .param .b16 pair[ 2 ] // last\r\n) {}\r\n.entry bare {}\r\n\
            .entry odd(.param .texref t) {} .entry huge(.param .b8 x[5000]) {}\0 .entry beyond";
        let kernels = signatures(Vendor::Cuda, ptx.as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(kernels.keys()), ["a$b", "bare", "huge", "odd"]);
        assert_eq!(places(&kernels["a$b"]), [(0, 1), (8, 8), (16, 4)]);
        assert_eq!(places(&kernels["bare"]), []);
        assert!(kernels["odd"].as_ref().unwrap_err().message().contains(".texref"));
        assert!(kernels["huge"].as_ref().unwrap_err().message().contains("5000"));
    }

    #[test]
    fn a_binary_for_the_other_vendor_is_refused() {
        for (vendor, binary) in BINARIES {
            let other = if vendor == Vendor::Cuda { Vendor::Amdgpu } else { Vendor::Cuda };
            assert!(
                signatures(other, binary).is_err() && signatures(Vendor::Host, binary).is_err()
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_cut_binary_is_refused_and_a_damaged_one_is_survived(
            which in 1..BINARIES.len(),
            place: prop::sample::Index,
            byte: u8,
        ) {
            let (vendor, mut binary) = (BINARIES[which].0, BINARIES[which].1.to_vec());
            let place = place.index(binary.len());
            prop_assert!(signatures(vendor, &binary[..place]).is_err());
            binary[place] = byte;
            _ = signatures(vendor, &binary);
        }
    }
}
