//! What all data files share: reading, the format version, and errors with a line.

use std::fs::File;
use std::io::Read;
use std::marker::PhantomData;
use std::ops::Range;
use std::path::Path;
use std::{fmt, vec};

use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use toml::de::DeTable;

use super::error::{Error, unknown_name};

/// The only value of the `format` key that this version reads.
pub const FORMAT: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Reads UTF-8 text, or UTF-16 with a byte order mark.
pub fn read(path: &Path) -> Result<String, Error> {
    let fail = |message: String| Error::new(&path.display().to_string(), None, message);
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| fail(format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(fail(format!("is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Makes each run of white space one blank: drivers pad their strings, and people wrap or paste theirs.
pub fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A data file's text, and what to call the file in messages.
#[derive(Clone, Copy, Debug)]
pub struct Document<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

impl Document<'_> {
    /// Checks the format version, then reads the other keys as a `T`.
    pub fn parse<T: DeserializeOwned>(self) -> Result<T, Error> {
        let mut table = DeTable::parse(self.text).map_err(|error| self.syntax_error(&error))?;
        let Some(format) = table.get_mut().remove("format") else {
            let message = format!("the file must begin with `format = {FORMAT}`");
            return Err(Error::new(self.name, Some(1), message));
        };
        let span = format.span();
        if u32::deserialize(format.into_deserializer()).ok() != Some(FORMAT) {
            let found = self.text.get(span.clone()).unwrap_or_default();
            let message = format!("this version reads `format = {FORMAT}`, not `format = {found}`");
            return Err(self.error(span, message));
        }
        T::deserialize(toml::Deserializer::from(table)).map_err(|error| self.toml_error(&error))
    }

    pub fn error(self, span: Range<usize>, message: impl fmt::Display) -> Error {
        Error::new(self.name, Some(self.lines().of(span)), message)
    }

    pub fn lines(self) -> Lines {
        Lines(self.text.match_indices('\n').map(|(offset, _)| offset).collect())
    }

    /// Quotes the line with escapes, which shows a no-break space or another unseen character.
    fn syntax_error(self, error: &toml::de::Error) -> Error {
        let mut error = self.toml_error(error);
        if let Some(line) = error.line.and_then(|line| self.text.lines().nth(line - 1)) {
            let start: String = line.chars().take(100).collect();
            error.message = format!("invalid TOML in {start:?}: {}", error.message);
        }
        error
    }

    fn toml_error(self, error: &toml::de::Error) -> Error {
        let message = match error.message().strip_prefix("unknown field ") {
            // serde quotes the key that it met, then each one that it expected.
            Some(rest) => {
                let mut quoted = rest.split('`').skip(1).step_by(2);
                unknown_name("key", quoted.next().unwrap_or_default(), quoted)
            }
            None => error.message().to_owned(),
        };
        Error::new(self.name, error.span().map(|span| self.lines().of(span)), message)
    }
}

/// The offsets at which a document's lines end.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(&self, span: Range<usize>) -> usize {
        self.0.partition_point(|&end| end < span.start) + 1
    }
}

/// A list that is not empty, or a lone string that stands for a list of one.
#[derive(Debug)]
pub struct OneOrMore<T>(pub Vec<T>);

impl<T> IntoIterator for OneOrMore<T> {
    type Item = T;
    type IntoIter = vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string or a list of at least one string")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(text.into_deserializer())?])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                let items = Vec::deserialize(SeqAccessDeserializer::new(items))?;
                if items.is_empty() { Err(de::Error::invalid_length(0, &self)) } else { Ok(items) }
            }
        }

        deserializer.deserialize_any(Visitor(PhantomData)).map(Self)
    }
}
