//! C types and declarations, as the description spells them.

use std::fmt;

use anyhow::{Context, Error, Result, ensure};
use serde::Deserialize;

/// A type such as `const char**`, `size_t[3]` or `char[]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct CType {
    /// Whether the innermost type is `const`.
    pub is_const: bool,
    pub base: String,
    pub pointers: usize,
    pub extent: Option<Extent>,
}

#[derive(Clone, Copy, Debug)]
pub enum Extent {
    Fixed(usize),
    /// Only the answer to a query has no fixed length.
    Open,
}

/// A parameter or field such as `uint32_t clusterDim[3]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Declaration {
    pub ty: CType,
    pub name: String,
}

impl CType {
    /// The type behind the outermost pointer.
    pub fn pointee(&self) -> Option<Self> {
        Some(Self { pointers: self.pointers.checked_sub(1)?, ..self.clone() })
    }

    /// The type of an array's items.
    pub fn item(&self) -> Self {
        Self { extent: None, ..self.clone() }
    }

    /// The type's name, unless it is a pointer or an array.
    pub fn plain(&self) -> Option<&str> {
        (self.pointers == 0 && self.extent.is_none()).then_some(&self.base)
    }
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl TryFrom<String> for CType {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let malformed = || format!("`{text}` is not a type such as `const char*` or `size_t[3]`");
        let (item, extent) = match text.trim().strip_suffix(']').and_then(|t| t.split_once('[')) {
            Some((item, "")) => (item, Some(Extent::Open)),
            Some((item, len)) => (item, Some(Extent::Fixed(len.parse().with_context(malformed)?))),
            None => (text.trim(), None),
        };
        let named = item.trim_end_matches(['*', ' ']);
        let base = named.strip_prefix("const ").unwrap_or(named);
        ensure!(is_identifier(base.trim()), malformed());
        let pointers = item.matches('*').count();
        Ok(Self { is_const: base != named, base: base.trim().to_owned(), pointers, extent })
    }
}

impl TryFrom<String> for Declaration {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let malformed = || format!("`{text}` is not a type followed by a name");
        let (head, extent) = text.split_at(text.find('[').unwrap_or(text.len()));
        let head = head.trim_end();
        let (ty, name) = head.split_at(head.rfind([' ', '*']).with_context(malformed)? + 1);
        ensure!(is_identifier(name), malformed());
        Ok(Self { ty: format!("{ty}{extent}").try_into()?, name: name.to_owned() })
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(len) => write!(f, "[{len}]"),
            Self::Open => write!(f, "[]"),
        }
    }
}

impl fmt::Display for CType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let qualifier = if self.is_const { "const " } else { "" };
        write!(f, "{qualifier}{}{}", self.base, "*".repeat(self.pointers))?;
        self.extent.map_or(Ok(()), |extent| extent.fmt(f))
    }
}

impl fmt::Display for Declaration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty.item(), self.name)?;
        self.ty.extent.map_or(Ok(()), |extent| extent.fmt(f))
    }
}
