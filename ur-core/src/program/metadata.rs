//! What DPC++ records about kernels and variables beside a device binary.

use std::collections::HashMap;

use crate::{Result, error};

/// What a kernel's source asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelHints {
    /// The only work-group size that it runs with.
    pub required_group_size: Option<[usize; 3]>,
    /// The most work-items in each dimension of a work-group.
    pub max_group_size: Option<[usize; 3]>,
    /// The most work-items in a work-group.
    pub max_linear_group_size: Option<usize>,
    /// The only sub-group size that it runs with.
    pub required_sub_group_size: Option<usize>,
}

/// The value of one metadata entry.
#[derive(Clone, Copy, Debug)]
pub enum MetadataValue<'a> {
    /// An integer.
    Number(u64),
    /// A byte array as DPC++ writes it: its length in bits as a `u64`, then the bytes.
    Bytes(&'a [u8]),
    /// A string.
    Text(&'a str),
}

/// The metadata of a program.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    kernels: HashMap<String, KernelHints>,
    /// The symbols of variables, by the names that callers use.
    symbols: HashMap<String, String>,
}

impl<'a> MetadataValue<'a> {
    fn number(self) -> Option<usize> {
        let Self::Number(number) = self else { return None };
        number.try_into().ok()
    }

    fn payload(self) -> Option<&'a [u8]> {
        match self {
            Self::Bytes(bytes) => bytes.get(size_of::<u64>()..),
            Self::Text(text) => Some(text.as_bytes()),
            Self::Number(_) => None,
        }
    }

    /// One to three `u32`s.
    fn sizes(self) -> Option<[usize; 3]> {
        let (words, rest) = self.payload()?.as_chunks();
        let size = |axis| words.get(axis).map_or(1, |&word| u32::from_ne_bytes(word) as usize);
        let sizes = std::array::from_fn(size);
        (rest.is_empty() && (1..=3).contains(&words.len()) && !sizes.contains(&0)).then_some(sizes)
    }
}

impl Metadata {
    /// Adds an entry named `SUBJECT@TAG`. Tags that the runtime has no use for are passed over.
    pub fn add(&mut self, name: &str, value: MetadataValue<'_>) -> Result<()> {
        let Some((subject, tag)) = name.rsplit_once('@') else { return Ok(()) };
        let malformed = |wanted| {
            error!(ERROR_INVALID_VALUE, "program metadata {name} should hold {wanted}: {value:?}")
        };
        let sizes = || value.sizes().map(Some).ok_or_else(|| malformed("one to three sizes"));
        let number = || value.number().map(Some).ok_or_else(|| malformed("a number"));
        let mut hints = self.hints(subject);
        match tag {
            "reqd_work_group_size" => hints.required_group_size = sizes()?,
            "max_work_group_size" => hints.max_group_size = sizes()?,
            "max_linear_work_group_size" => hints.max_linear_group_size = number()?,
            "reqd_sub_group_size" => hints.required_sub_group_size = number()?,
            "global_id_mapping" => {
                let symbol = value.payload().and_then(|bytes| str::from_utf8(bytes).ok());
                let symbol = symbol.ok_or_else(|| malformed("a symbol"))?;
                self.symbols.insert(subject.into(), symbol.trim_end_matches('\0').into());
                return Ok(());
            }
            _ => return Ok(()),
        }
        self.kernels.insert(subject.into(), hints);
        Ok(())
    }

    pub(crate) fn hints(&self, kernel: &str) -> KernelHints {
        self.kernels.get(kernel).copied().unwrap_or_default()
    }

    pub(super) fn symbol(&self, variable: &str) -> Option<&str> {
        self.symbols.get(variable).map(String::as_str)
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.kernels.extend(other.kernels.clone());
        self.symbols.extend(other.symbols.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn byte_array(payload: &[u8]) -> Vec<u8> {
        [&(payload.len() as u64 * 8).to_ne_bytes(), payload].concat()
    }

    #[test]
    fn reads_sizes_numbers_and_symbols() {
        let mut metadata = Metadata::default();
        let sizes = byte_array(bytemuck::cast_slice(&[8u32, 4]));
        metadata.add("k@reqd_work_group_size", MetadataValue::Bytes(&sizes)).unwrap();
        metadata.add("k@reqd_sub_group_size", MetadataValue::Number(32)).unwrap();
        metadata.add("k@work_group_num_dim", MetadataValue::Number(2)).unwrap();
        metadata.add("id@global_id_mapping", MetadataValue::Bytes(&byte_array(b"tally"))).unwrap();
        assert_eq!(metadata.hints("k").required_group_size, Some([8, 4, 1]));
        assert_eq!(metadata.hints("k").required_sub_group_size, Some(32));
        assert_eq!(metadata.symbol("id"), Some("tally"));
    }

    #[test]
    fn a_malformed_entry_is_named() {
        for bytes in [vec![1, 2], byte_array(&[1, 0, 0]), byte_array(&[1; 16]), byte_array(&[0; 4])]
        {
            let outcome =
                Metadata::default().add("k@max_work_group_size", MetadataValue::Bytes(&bytes));
            assert!(outcome.unwrap_err().message().contains("k@max_work_group_size"));
        }
    }
}
