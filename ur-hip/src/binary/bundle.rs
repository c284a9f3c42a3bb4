//! Clang's offload bundles, plain and compressed.

use std::borrow::Cow;
use std::io::Read;

use bytes::{Buf, TryGetError};
use ruzstd::decoding::StreamingDecoder;
use ur_core::{Error, Result, ensure, error};

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const LARGEST_CONTENT: u64 = 4 << 30;

/// A target's ID, and the code for it.
pub type Entry<'a> = (&'a str, &'a [u8]);

fn cut_short(_: TryGetError) -> Error {
    error!(ERROR_INVALID_BINARY, "the offload bundle's header is cut short")
}

/// The entries that have code; `None` if this is no bundle.
pub fn entries(binary: &[u8]) -> Result<Option<Vec<Entry<'_>>>> {
    let Some(mut header) = binary.strip_prefix(MAGIC) else { return Ok(None) };
    let number =
        |header: &mut &[u8]| header.try_get_u64_le().map(|n| n as usize).map_err(cut_short);
    let mut entries = Vec::new();
    for index in 0..number(&mut header)? {
        let (offset, size) = (number(&mut header)?, number(&mut header)?);
        let length = number(&mut header)?;
        let id = header.split_off(..length).and_then(|id| str::from_utf8(id).ok());
        let code = binary.get(offset..).and_then(|rest| rest.get(..size));
        let entry = id.zip(code).ok_or_else(|| {
            error!(
                ERROR_INVALID_BINARY,
                "entry {index} of the offload bundle is cut short or damaged"
            )
        })?;
        entries.extend((size > 0).then_some(entry));
    }
    Ok(Some(entries))
}

/// What a compressed bundle holds. Any other binary is returned as it is.
pub fn decompress(binary: &[u8]) -> Result<Cow<'_, [u8]>> {
    let Some(mut data) = binary.strip_prefix(COMPRESSED_MAGIC) else { return Ok(binary.into()) };
    let version = data.try_get_u16_le().map_err(cut_short)?;
    let method = data.try_get_u16_le().map_err(cut_short)?;
    // The sizes of the file and of its content.
    let widths = match version {
        1 => [0, 4],
        2 => [4, 4],
        3 => [8, 8],
        _ => {
            return Err(error!(
                ERROR_INVALID_BINARY,
                "compressed bundles of version {version} are unknown"
            ));
        }
    };
    let [whole, size] = widths.map(|width| data.try_get_uint_le(width));
    let (size, hash) = (size.map_err(cut_short)?, data.try_get_u64_le().map_err(cut_short)?);
    ensure!(
        size <= LARGEST_CONTENT,
        ERROR_INVALID_BINARY,
        "the compressed bundle holds {size} bytes, and the limit is {LARGEST_CONTENT}"
    );
    let damaged = |cause: &dyn std::fmt::Display| {
        error!(ERROR_INVALID_BINARY, "the compressed bundle is damaged: {cause}")
    };
    if whole.map_err(cut_short)? > binary.len() as u64 {
        return Err(damaged(&"it is cut short"));
    }
    let decoder: Box<dyn Read> = match method {
        0 => Box::new(flate2::bufread::ZlibDecoder::new(data)),
        1 => Box::new(StreamingDecoder::new(data).map_err(|error| damaged(&error))?),
        _ => return Err(error!(ERROR_INVALID_BINARY, "compression method {method} is unknown")),
    };
    let mut content = Vec::new();
    decoder.take(size).read_to_end(&mut content).map_err(|error| damaged(&error))?;
    if !md5::compute(&content).starts_with(&hash.to_le_bytes()) {
        return Err(damaged(&"its content does not match its hash"));
    }
    Ok(content.into())
}
