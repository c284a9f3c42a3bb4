//! NVIDIA's container of PTX and cubins.

use std::borrow::Cow;

use ur_core::{Result, ensure, error};

use super::{damaged, field};

pub const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();

const PTX: u16 = 1;
const CUBIN: u16 = 2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const LARGEST_CODE: usize = 1 << 30;

/// Splits `bytes` into what follows a header of that size, and the rest. The header gives the size.
fn contents(bytes: &[u8], header: usize) -> Result<(&[u8], &[u8])> {
    let size = field::<u64>(bytes, 8)? as usize;
    let parts = bytes.get(header.max(16)..).and_then(|rest| rest.split_at_checked(size));
    parts.ok_or_else(|| damaged("a part of the fatbin lies outside it"))
}

/// The first PTX or cubin. They are all made from one source, so any gives the kernels' parameters.
pub fn code(fatbin: &[u8]) -> Result<Cow<'_, [u8]>> {
    let (mut entries, _) = contents(fatbin, field::<u16>(fatbin, 6)?.into())?;
    while !entries.is_empty() {
        let (code, rest) = contents(entries, field::<u32>(entries, 4)? as usize)?;
        if matches!(field(entries, 0)?, PTX | CUBIN) {
            return unpack(entries, code);
        }
        entries = rest;
    }
    Err(error!(ERROR_INVALID_BINARY, "the fatbin holds neither PTX nor a cubin"))
}

fn unpack<'a>(header: &[u8], code: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    let flags: u64 = field(header, 40)?;
    if flags & (LZ4 | ZSTD) == 0 {
        return Ok(code.into());
    }
    let packed = code.get(..field::<u32>(header, 16)? as usize);
    let packed = packed.ok_or_else(|| damaged("its compressed code ends early"))?;
    let size = field::<u64>(header, 56)? as usize;
    ensure!(size <= LARGEST_CODE, ERROR_INVALID_BINARY, "the fatbin's code is over 1 GiB");
    let mut code = vec![0; size];
    let size = if flags & LZ4 != 0 {
        lz4_flex::decompress_into(packed, &mut code).map_err(damaged)?
    } else {
        ruzstd::decoding::FrameDecoder::new().decode_all(packed, &mut code).map_err(damaged)?
    };
    code.truncate(size);
    Ok(code.into())
}
