//! Writes the list that pairs each C name with its Rust item, for the test against Intel's headers.
//!
//! It holds names only. The test takes values, layouts and types from the Rust compiler.

use super::abi::entry_name;
use super::{Files, lines, list};
use crate::api::names::{self, constant_name, member_name, type_name};
use crate::api::{Api, Entry, Type};

pub fn write(api: &Api, files: &mut Files) {
    let types = lines(api.types().filter_map(type_facts));
    let functions = lines(api.releases().iter().flat_map(|release| {
        api.functions_in(release).map(|function| {
            let blanks = list(function.params.iter().map(|_| "_".to_owned()));
            let entry = entry_name(api, function, release);
            format!("    \"{}\" {} = {entry}({blanks});", release.name, function.name)
        })
    }));
    let text = format!("types! {{\n{types}\n}}\n\nfunctions! {{\n{functions}\n}}");
    files.add("ur-abi/tests/abi/generated/names.rs", text);
}

fn type_facts(ty: Type) -> Option<String> {
    let (name, rust) = (ty.entry().name(), type_name(ty.entry().name()));
    let (mut values, mut fields) = (Vec::new(), Vec::new());
    match ty {
        // Aliases are checked where they are used.
        Type::Typedef(_) | Type::Callback(_) => return None,
        Type::Handle(_) => {}
        Type::Enum(item) | Type::Flags(item) => {
            let prefix = names::enumerator_prefix(name);
            let pair = |value: &dyn Entry| {
                format!("{prefix}{} = {}", value.name(), constant_name(value.name()))
            };
            values.extend(item.newest_values().map(|value| pair(value)));
        }
        Type::Union(record) | Type::Struct(record) => {
            fields.extend(
                record.fields.iter().map(|f| format!("{} = {}", f.name(), member_name(f.name()))),
            );
        }
    }
    let block = |items: Vec<String>| {
        items.iter().map(|item| format!("\n        {item},")).collect::<String>()
    };
    Some(format!("    {name} = {rust} [{}] {{{}}}", block(values), block(fields)))
}
