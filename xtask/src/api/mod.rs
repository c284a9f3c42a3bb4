//! The description of the C API in `api/*.toml`: loading it and looking things up.

mod ctype;
pub mod names;
mod schema;
mod validate;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

pub use ctype::{CType, Declaration, Extent};
pub use schema::*;

pub struct Api {
    pub index: Index,
    pub sections: Vec<Section>,
}

/// One of the API's named types.
#[derive(Clone, Copy)]
pub enum Type<'a> {
    Typedef(&'a Typedef),
    Handle(&'a Handle),
    Enum(&'a Enum),
    Flags(&'a Enum),
    Union(&'a Record),
    Struct(&'a Record),
    Callback(&'a Callback),
}

/// A dispatch table as one release lays it out.
pub struct Table<'a> {
    pub name: &'a str,
    /// `None` is a slot that the release's binaries have and its headers lack.
    pub slots: Vec<Option<&'a Function>>,
}

impl<'a> Type<'a> {
    pub fn entry(self) -> &'a dyn Entry {
        match self {
            Self::Typedef(entry) => entry,
            Self::Handle(entry) => entry,
            Self::Enum(entry) | Self::Flags(entry) => entry,
            Self::Union(entry) | Self::Struct(entry) => entry,
            Self::Callback(entry) => entry,
        }
    }

    /// Its fields or parameters.
    pub fn members(self) -> &'a [Member] {
        match self {
            Self::Union(record) | Self::Struct(record) => &record.fields,
            Self::Callback(callback) => &callback.params,
            _ => &[],
        }
    }
}

impl Section {
    pub fn types(&self) -> impl Iterator<Item = Type<'_>> {
        (self.typedefs.iter().map(Type::Typedef))
            .chain(self.handles.iter().map(Type::Handle))
            .chain(self.enums.iter().map(Type::Enum))
            .chain(self.flags.iter().map(Type::Flags))
            .chain(self.unions.iter().map(Type::Union))
            .chain(self.structs.iter().map(Type::Struct))
            .chain(self.callbacks.iter().map(Type::Callback))
    }
}

impl Api {
    /// Reads and validates the description in `folder`.
    pub fn load(folder: &Path) -> Result<Self> {
        let index: Index = read(&folder.join("index.toml"))?;
        let mut sections = Vec::new();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".toml"));
            let Some(name) = name.filter(|&name| name != "index") else { continue };
            let mut section = Section { name: name.to_owned(), ..read(&path)? };
            complete(&mut section, &index).with_context(|| format!("in {}", path.display()))?;
            sections.push(section);
        }
        sections.sort_by(|a, b| a.name.cmp(&b.name));
        let mut api = Self { index, sections };
        api.list_function_ids();
        validate::validate(&api)?;
        Ok(api)
    }

    pub fn releases(&self) -> &[Release] {
        &self.index.releases
    }

    pub fn types(&self) -> impl Iterator<Item = Type<'_>> {
        self.sections.iter().flat_map(Section::types)
    }

    pub fn find(&self, name: &str) -> Option<Type<'_>> {
        self.types().find(|ty| ty.entry().name() == name)
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.sections.iter().flat_map(|section| &section.functions)
    }

    pub fn functions_in<'a>(&'a self, release: &'a Release) -> impl Iterator<Item = &'a Function> {
        self.functions().filter(|function| function.is_in(release))
    }

    /// What tells `function` from a later one of the same name, such as `_2025_3`; mostly nothing.
    pub fn variant_suffix(&self, function: &Function) -> String {
        let is_replaced = |until| {
            self.functions().any(|other| other.name == function.name && other.since > Some(until))
        };
        let until = function.until.filter(|&until| is_replaced(until));
        until.map(|until| format!("_{}", until.identifier())).unwrap_or_default()
    }

    /// The release's dispatch tables, in order.
    pub fn tables<'a>(&'a self, release: &'a Release) -> Vec<Table<'a>> {
        let functions =
            self.functions_in(release).filter_map(|f| Some((f.slot.as_ref()?, Some(f))));
        let hidden = release.hidden_slots.iter().map(|slot| (slot, None));
        let mut slots: Vec<_> = functions.chain(hidden).collect();
        slots.sort_by_key(|(slot, _)| slot.order_for(release));
        let table = |name: &'a String| {
            let own = slots.iter().filter(|(slot, _)| slot.table == *name);
            Table { name, slots: own.map(|(_, function)| *function).collect() }
        };
        self.index.tables.iter().map(table).filter(|table| !table.slots.is_empty()).collect()
    }

    /// Fills `ur_function_t` from the functions' own `id`s.
    fn list_function_ids(&mut self) {
        let mut ids = BTreeMap::new();
        for function in self.functions() {
            let Some(value) = function.id else { continue };
            let variants = || self.functions().filter(|other| other.name == function.name);
            let name = names::function_name(&function.name).to_uppercase();
            let enumerator = Enumerator {
                name: name.clone(),
                doc: format!("Stands for `{}`.", function.name),
                since: variants().map(|f| f.since).min().flatten(),
                until: variants()
                    .try_fold(None, |last, f| Some(last.max(Some(f.until?))))
                    .flatten(),
                value,
                ty: None,
                optional: false,
            };
            ids.insert((value, name), enumerator);
        }
        let mut enums = self.sections.iter_mut().flat_map(|section| &mut section.enums);
        if let Some(registry) = enums.find(|e| e.name == "ur_function_t") {
            registry.values.extend(ids.into_values());
        }
    }
}

impl Enum {
    /// The values as Rust has them: where a name has had several numbers, with its newest.
    pub fn newest_values(&self) -> impl Iterator<Item = &Enumerator> {
        self.values.iter().filter(|value| self.newest(value).value == value.value)
    }

    /// The values that `release` numbers otherwise than Rust does.
    pub fn renumbered_in(&self, release: &Release) -> Vec<&Enumerator> {
        let values = self.values.iter().filter(|value| value.is_in(release));
        values.filter(|value| self.newest(value).value != value.value).collect()
    }

    fn newest<'a>(&'a self, value: &'a Enumerator) -> &'a Enumerator {
        let namesakes = self.values.iter().filter(|other| other.name == value.name);
        namesakes.max_by_key(|other| other.since).unwrap_or(value)
    }
}

impl Release {
    /// `oneapi-2026.2`.
    pub fn folder_name(&self) -> String {
        format!("oneapi-{}", self.name)
    }
}

impl Slot {
    pub fn order_for(&self, release: &Release) -> u32 {
        *self.order_in.get(&release.name).unwrap_or(&self.order)
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let context = || format!("cannot read {}", path.display());
    toml::from_str(&fs::read_to_string(path).with_context(context)?).with_context(context)
}

/// Spells out what the files abbreviate: struct heads, groups and shared descriptions.
fn complete(section: &mut Section, index: &Index) -> Result<()> {
    for record in &mut section.structs {
        let head = match record.base {
            Some(Base::Properties) => ["ur_structure_type_t stype", "void* pNext"],
            Some(Base::Desc) => ["ur_structure_type_t stype", "const void* pNext"],
            None => continue,
        };
        for (position, field) in head.iter().enumerate() {
            let source = format!("field = '{field}'\noptional = {}", field.contains('*'));
            record.fields.insert(position, toml::from_str(&source)?);
        }
    }
    let lists = (section.functions.iter_mut().map(|function| &mut function.params))
        .chain(section.callbacks.iter_mut().map(|callback| &mut callback.params))
        .chain(section.structs.iter_mut().chain(&mut section.unions).map(|r| &mut r.fields));
    for members in lists {
        for member in std::mem::take(members) {
            match &member.role {
                Role::Group(name) => members.extend_from_slice(
                    index.groups.get(name).with_context(|| format!("no group is named {name}"))?,
                ),
                _ => members.push(member),
            }
        }
        for member in members.iter_mut().filter(|member| member.doc.is_empty()) {
            member.doc = index.terms.get(member.name()).cloned().unwrap_or_default();
        }
    }
    Ok(())
}
