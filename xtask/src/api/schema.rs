//! The shape of the TOML files. `docs/c-api.md` explains each key.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Error, Result};
use serde::Deserialize;

use super::{CType, Declaration};

/// The number of a oneAPI release, such as 2026.2.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub struct Version(u32, u32);

impl Version {
    /// The number as part of an identifier: `2026_2`.
    pub fn identifier(self) -> String {
        format!("{}_{}", self.0, self.1)
    }
}

impl TryFrom<String> for Version {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.split_once('.')
            .and_then(|(year, update)| Some(Self(year.parse().ok()?, update.parse().ok()?)))
            .with_context(|| format!("`{text}` is not a release such as 2026.2"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// Anything that has a name, a description and a range of releases.
pub trait Entry {
    fn name(&self) -> &str;
    fn doc(&self) -> &str;
    /// The first and the last release to have it, where those are not the first and last of all.
    fn range(&self) -> (Option<Version>, Option<Version>);

    fn is_in(&self, release: &Release) -> bool {
        let (since, until) = self.range();
        since.is_none_or(|v| v <= release.name) && until.is_none_or(|v| release.name <= v)
    }

    /// The description, followed by the range of releases if it is limited.
    fn doc_with_range(&self) -> String {
        let range = match self.range() {
            (None, None) => String::new(),
            (Some(since), None) => format!(" Since {since}."),
            (None, Some(until)) => format!(" Until {until}."),
            (Some(since), Some(until)) if since == until => format!(" Only in {since}."),
            (Some(since), Some(until)) => format!(" From {since} until {until}."),
        };
        format!("{}{range}", self.doc())
    }
}

/// Declares entries. Serde cannot both flatten their shared keys and refuse misspelt ones.
macro_rules! entries {
    ($($(#[$attr:meta])* struct $name:ident { $($fields:tt)* })*) => {$(
        $(#[$attr])*
        #[derive(Clone, Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            pub name: String,
            #[serde(default)]
            pub doc: String,
            pub since: Option<Version>,
            pub until: Option<Version>,
            $($fields)*
        }

        impl Entry for $name {
            fn name(&self) -> &str {
                &self.name
            }
            fn doc(&self) -> &str {
                &self.doc
            }
            fn range(&self) -> (Option<Version>, Option<Version>) {
                (self.since, self.until)
            }
        }
    )*};
}

entries! {
    /// A string constant (`text`), or a function-like macro (`args` and `expands`).
    struct Macro {
        pub text: Option<String>,
        #[serde(default)]
        pub args: Vec<String>,
        pub expands: Option<String>,
    }

    struct Typedef {
        #[serde(rename = "type")]
        pub ty: CType,
    }

    struct Handle {
        /// The `ur_core` object behind the handle. Without one it stays raw.
        pub object: Option<String>,
    }

    /// An enumeration or a set of flags.
    struct Enum {
        pub values: Vec<Enumerator>,
        pub unnamed: Option<UnnamedBits>,
    }

    struct Enumerator {
        /// For flags, the number of the bit.
        #[serde(alias = "bit")]
        pub value: u32,
        /// For an info query, the type of its answer.
        #[serde(rename = "type")]
        pub ty: Option<CType>,
        /// Whether an adapter may decline the query.
        #[serde(default)]
        pub optional: bool,
    }

    /// A struct or a union.
    struct Record {
        pub base: Option<Base>,
        pub stype: Option<String>,
        pub fields: Vec<Member>,
    }

    struct Callback {
        pub returns: Option<CType>,
        pub params: Vec<Member>,
    }

    struct Function {
        /// Its value in `ur_function_t`.
        pub id: Option<u32>,
        /// Absent for the loader's own functions.
        pub slot: Option<Slot>,
        pub params: Vec<Member>,
        #[serde(default)]
        pub checks: Vec<Check>,
        /// Whether `checks` come before the wait list's.
        #[serde(default)]
        pub wait_list_last: bool,
        /// Codes that the implementation, not the entry point, may give.
        #[serde(default)]
        pub errors: Vec<String>,
    }
}

/// Bits that the `_MASK` macro of a set of flags allows although no flag has them.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UnnamedBits {
    pub mask: u32,
    pub since: Version,
}

/// The two heads that an extensible struct may have.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Base {
    /// `stype` and `void* pNext`.
    Properties,
    /// `stype` and `const void* pNext`.
    Desc,
}

/// A parameter or a field.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Member {
    #[serde(flatten)]
    pub role: Role,
    #[serde(default)]
    pub doc: String,
    /// Whether it may be null.
    #[serde(default)]
    pub optional: bool,
    /// The member that holds this array's length.
    pub len: Option<String>,
    /// The parameter that receives the length of the whole answer.
    pub total: Option<String>,
    /// The code for a pointer that disagrees with its `len`.
    pub mismatch: Option<String>,
    /// Whether this count must be 1, 2 or 3.
    #[serde(default)]
    pub dimensions: bool,
    /// Whether the call takes over the caller's reference.
    #[serde(default)]
    pub released: bool,
    /// Whether this output is set to null before anything can fail.
    #[serde(default)]
    pub cleared: bool,
    /// Whether entry points refuse an unknown value in this field.
    #[serde(default)]
    pub checked: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    In(Declaration),
    Out(Declaration),
    Inout(Declaration),
    Field(Declaration),
    /// Stands for the members of a group. Loading replaces it by them.
    Group(String),
}

impl Member {
    pub fn declaration(&self) -> &Declaration {
        match &self.role {
            Role::In(d) | Role::Out(d) | Role::Inout(d) | Role::Field(d) => d,
            Role::Group(group) => unreachable!("loading expands the group {group}"),
        }
    }

    pub fn name(&self) -> &str {
        &self.declaration().name
    }

    pub fn ty(&self) -> &CType {
        &self.declaration().ty
    }

    /// How it is used, for documentation: `out, optional, length count`.
    pub fn marks(&self) -> String {
        let direction = match self.role {
            Role::In(_) => Some("in"),
            Role::Out(_) => Some("out"),
            Role::Inout(_) => Some("in and out"),
            Role::Field(_) | Role::Group(_) => None,
        };
        let len = self.len.as_ref().map(|len| format!("length {len}"));
        let marks = [direction, self.optional.then_some("optional"), len.as_deref()];
        marks.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    pub fn is_output(&self) -> bool {
        matches!(self.role, Role::Out(_) | Role::Inout(_))
    }
}

/// A condition under which an entry point refuses the call.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub code: String,
    /// A Rust expression over the parameters as the method receives them.
    pub when: String,
    pub doc: String,
}

/// A place in a dispatch table, whose slots are sorted by `order`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slot {
    pub table: String,
    pub order: u32,
    #[serde(default)]
    pub order_in: BTreeMap<Version, u32>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    pub name: Version,
    /// Where the headers lie under `include/`.
    pub header_folder: String,
    /// Whether the release ships `ur_ddi.h`.
    #[serde(default)]
    pub ddi_header: bool,
    #[serde(default)]
    pub hidden_slots: Vec<Slot>,
}

/// `index.toml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Index {
    pub tables: Vec<String>,
    #[serde(rename = "release")]
    pub releases: Vec<Release>,
    pub groups: BTreeMap<String, Vec<Member>>,
    pub terms: BTreeMap<String, String>,
}

/// Any other file: one object's part of the API.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Section {
    /// The file's stem.
    #[serde(skip)]
    pub name: String,
    pub doc: String,
    #[serde(rename = "macro")]
    pub macros: Vec<Macro>,
    #[serde(rename = "typedef")]
    pub typedefs: Vec<Typedef>,
    #[serde(rename = "handle")]
    pub handles: Vec<Handle>,
    #[serde(rename = "enum")]
    pub enums: Vec<Enum>,
    pub flags: Vec<Enum>,
    #[serde(rename = "union")]
    pub unions: Vec<Record>,
    #[serde(rename = "struct")]
    pub structs: Vec<Record>,
    #[serde(rename = "callback")]
    pub callbacks: Vec<Callback>,
    #[serde(rename = "function")]
    pub functions: Vec<Function>,
}
