//! Writes `ur-sys`: the Rust form of every release's types.

use super::{Files, doc_comment, lines, list, module_file};
use crate::api::names::{self, constant_name, member_name, rust_type, type_name};
use crate::api::{Api, Entry, Enum, Enumerator, Record, Section, Type};

pub fn write(api: &Api, files: &mut Files) {
    let mut modules = Vec::new();
    for section in &api.sections {
        let body = section_items(api, section);
        if !body.is_empty() {
            let imports = "#[allow(unused_imports)]\nuse crate::{macros::*, *};";
            let text = format!("//! {}\n\n{imports}\n\n{body}", section.doc);
            files.add(format!("ur-sys/src/generated/{}_types.rs", section.name), text);
            modules.push(format!("{}_types", section.name));
        }
    }
    files.add("ur-sys/src/generated/mod.rs", module_file("The API's types.", &modules));
}

fn section_items(api: &Api, section: &Section) -> String {
    let constants = section.macros.iter().filter_map(|item| {
        let (name, text) = (item.name.trim_start_matches("UR_"), item.text.as_ref()?);
        Some(format!("{}pub const {name}: &CStr = c{text:?};\n", doc_comment(item)))
    });
    lines(constants.chain(section.types().map(|ty| definition(api, ty))))
}

fn definition(api: &Api, ty: Type) -> String {
    let (doc, name) = (doc_comment(ty.entry()), type_name(ty.entry().name()));
    let inner_doc = doc.replace("///", "    ///");
    match ty {
        Type::Typedef(item) => format!("{doc}pub type {name} = {};\n", rust_type(&item.ty)),
        Type::Handle(_) => format!("c_handle! {{\n{inner_doc}    {name}\n}}\n"),
        Type::Enum(item) => {
            let prefix = names::enumerator_prefix(&item.name);
            let values = enumerators(item, |Enumerator { name, value, .. }| {
                let c_name = (constant_name(name) != *name).then(|| format!(" as {name:?}"));
                format!("{name}{} = {value},", c_name.unwrap_or_default())
            });
            let queries = queries(item);
            format!(
                "c_enum! {{\n{inner_doc}    {name}({prefix:?}) {{\n{values}\n    }}\n}}\n{queries}"
            )
        }
        Type::Flags(item) => {
            let values =
                enumerators(item, |value| format!("{} = 1 << {},", value.name, value.value));
            format!("c_flags! {{\n{inner_doc}    {name} {{\n{values}\n    }}\n}}\n")
        }
        Type::Union(record) => format!(
            "{doc}#[repr(C)]\n#[derive(Clone, Copy)]\npub union {name} {{\n{}\n}}\nc_union!({name});\n",
            fields(record),
        ),
        Type::Struct(record) => format!(
            "{doc}#[repr(C)]\n#[derive(Clone, Copy, Debug)]\npub struct {name} {{\n{}\n}}\n\
             c_struct!({name}{});\n{}",
            fields(record),
            record.stype.as_ref().map(|tag| format!(", {tag}")).unwrap_or_default(),
            answer_impl(api, record),
        ),
        Type::Callback(callback) => {
            let params = callback.params.iter();
            let params =
                list(params.map(|p| format!("{}: {}", member_name(p.name()), rust_type(p.ty()))));
            let returns = callback.returns.as_ref().map(|ty| format!(" -> {}", rust_type(ty)));
            let returns = returns.unwrap_or_default();
            format!("{doc}pub type {name} = unsafe extern \"C\" fn({params}){returns};\n")
        }
    }
}

/// A documented line for each value. They lie in macro calls, which rustfmt leaves alone.
fn enumerators(item: &Enum, line: impl Fn(&Enumerator) -> String) -> String {
    lines(item.newest_values().map(|value| {
        format!("        /// {}\n        {}", value.doc_with_range(), constant_name(&line(value)))
    }))
}

fn queries(item: &Enum) -> String {
    if !item.values.iter().any(|value| value.ty.is_some()) {
        return String::new();
    }
    let typed = enumerators(item, |value| {
        let ty = value.ty.as_ref().map_or_else(|| "Vec<u8>".to_owned(), names::value_type);
        format!("{}: {ty},", value.name)
    });
    let (module, name) = (names::stem(&item.name), type_name(&item.name));
    format!("\nqueries! {{\n    {module}({name}) {{\n{typed}\n    }}\n}}\n")
}

fn fields(record: &Record) -> String {
    lines(record.fields.iter().map(|field| {
        format!("/// {}\npub {}: {},", field.doc, member_name(field.name()), rust_type(field.ty()))
    }))
}

/// Lets a struct be the answer to a query, if any query needs that.
fn answer_impl(api: &Api, record: &Record) -> String {
    let values = api.sections.iter().flat_map(|section| &section.enums).flat_map(|e| &e.values);
    if !values.filter_map(|value| value.ty.as_ref()).any(|ty| ty.base == record.name) {
        return String::new();
    }
    let name = type_name(&record.name);
    let fields = list(record.fields.iter().map(|field| member_name(field.name())));
    // The head of an extensible struct has padding, which must not be read.
    let kind = if record.base.is_some() { "padded_answer" } else { "packed_answer" };
    format!("{kind}!({name}, {fields});\n")
}
