//! Tells PTX, cubins and fatbins apart. The driver takes an image without its size, so one that is
//! cut short must not reach it.

use cudarc::driver::sys::CUjitInputType;
use object::LittleEndian;
use object::elf::{ELFMAG, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use ur_core::{Result, ensure, error};

const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const EM_CUDA: u16 = 190;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn kind(image: &[u8]) -> CUjitInputType {
    if image.starts_with(&ELFMAG) {
        CUjitInputType::CU_JIT_INPUT_CUBIN
    } else if image.starts_with(&FATBIN_MAGIC) {
        CUjitInputType::CU_JIT_INPUT_FATBINARY
    } else {
        CUjitInputType::CU_JIT_INPUT_PTX
    }
}

/// A caller's binary as the driver takes it.
pub fn prepare(binary: &[u8]) -> Result<Vec<u8>> {
    match kind(binary) {
        CUjitInputType::CU_JIT_INPUT_CUBIN => {
            let machine = check_elf(binary)
                .map_err(|cause| error!(ERROR_INVALID_BINARY, "the cubin is damaged: {cause}"))?;
            ensure!(
                machine == EM_CUDA,
                ERROR_INVALID_BINARY,
                "the ELF file is for machine {machine}, not for CUDA"
            );
        }
        CUjitInputType::CU_JIT_INPUT_FATBINARY => ensure!(
            fatbin_size(binary).is_some_and(|size| size <= binary.len() as u64),
            ERROR_INVALID_BINARY,
            "the fatbin is cut short after {} bytes",
            binary.len()
        ),
        _ => {
            let text = binary.strip_prefix(BYTE_ORDER_MARK).unwrap_or(binary);
            let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
            ensure!(
                text.windows(8).any(|word| word == b".version"),
                ERROR_INVALID_BINARY,
                "the binary is not a cubin, a fatbin, or PTX text with a .version"
            );
            return Ok([text, &[0]].concat());
        }
    }
    Ok(binary.to_vec())
}

/// The header gives its own size, and that of what follows.
fn fatbin_size(fatbin: &[u8]) -> Option<u64> {
    let header = u16::from_le_bytes(*fatbin.get(6..)?.first_chunk()?);
    u64::from_le_bytes(*fatbin.get(8..)?.first_chunk()?).checked_add(header.into())
}

/// Checks that every table, section and segment is inside the file, and gives its machine.
fn check_elf(file: &[u8]) -> object::Result<u16> {
    let header = FileHeader64::<LittleEndian>::parse(file)?;
    for section in header.section_headers(LittleEndian, file)? {
        // NVIDIA's own types include some that take no room in the file.
        if section.sh_type(LittleEndian) < object::elf::SHT_LOPROC {
            section.data(LittleEndian, file)?;
        }
    }
    header.program_headers(LittleEndian, file)?;
    Ok(header.e_machine(LittleEndian))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use ur_core::ResultCode;

    use super::*;
    use crate::module::HELPERS;

    #[test]
    fn ptx_is_terminated_once_and_loses_its_byte_order_mark() {
        assert_eq!(prepare(b"\xef\xbb\xbf.version 7.0\r\n\0\0").unwrap(), b".version 7.0\r\n\0");
        assert_eq!(prepare(b".version 7.0").unwrap(), b".version 7.0\0");
    }

    #[test]
    fn foreign_binaries_are_refused() {
        let own_executable = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        for binary in [&b"\x03\x02\x23\x07 SPIR-V"[..], &own_executable, &own_executable[..4096]] {
            assert_eq!(prepare(binary).unwrap_err().code(), ResultCode::ERROR_INVALID_BINARY);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..Default::default() })]

        #[test]
        fn only_a_whole_fatbin_passes(size in 1..HELPERS.len()) {
            prop_assert!(prepare(HELPERS).is_ok());
            prop_assert!(prepare(&HELPERS[..size]).is_err());
        }
    }
}
