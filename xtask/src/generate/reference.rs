//! Writes the API reference: a Markdown page for each file of the description.

use super::{Files, lines, result_codes};
use crate::api::{Api, Entry, Enum, Function, Member, Section, Type, names};

const INTRODUCTION: &str = "# C API reference

Every function returns a `ur_result_t`. An entry holds for all supported oneAPI releases unless it
names some. Beside the codes that it lists, any function may answer:

| Code | When |
| --- | --- |
| `INVALID_NULL_POINTER`, `INVALID_NULL_HANDLE` | A pointer or handle that is not optional is null |
| `INVALID_ENUMERATION` | An enumeration or a set of flags has an unknown value |
| `UNSUPPORTED_FEATURE` | The runtime or the device lacks the function |
| `OUT_OF_HOST_MEMORY`, `OUT_OF_RESOURCES`, `DEVICE_LOST`, `ADAPTER_SPECIFIC` | The driver fails |

Codes are written without their prefix `UR_RESULT_ERROR_`. `urAdapterGetLastError` gives the cause.

| Page | Contents |
| --- | --- |";

pub fn write(api: &Api, files: &mut Files) {
    let rows = api.sections.iter().map(|s| format!("| [{0}]({0}.md) | {1} |", s.name, s.doc));
    files.add("docs/api/README.md", format!("{INTRODUCTION}\n{}", lines(rows)));
    for section in &api.sections {
        files.add(format!("docs/api/{}.md", section.name), page(section));
    }
}

fn page(section: &Section) -> String {
    let part = |title: &str, body: String| {
        if body.is_empty() { body } else { format!("## {title}\n\n{body}\n") }
    };
    let macros = section.macros.iter().map(|item| {
        let text = item.text.as_ref().map(|text| format!("Its value is `{text:?}`.\n"));
        heading(item) + &text.unwrap_or_default()
    });
    format!(
        "# {}\n\n{}\n\n{}{}{}",
        section.name,
        section.doc,
        part("Functions", lines(section.functions.iter().map(function))),
        part("Types", lines(section.types().map(type_entry))),
        part("Macros", lines(macros)),
    )
}

fn heading(entry: &dyn Entry) -> String {
    format!("### `{}`\n\n{}\n", entry.name(), entry.doc_with_range())
}

fn function(function: &Function) -> String {
    let codes: String = result_codes(function).iter().map(|line| format!("- {line}\n")).collect();
    let codes = if codes.is_empty() { codes } else { format!("\n{codes}") };
    heading(function) + &members("Parameter", &function.params) + &codes
}

fn type_entry(ty: Type) -> String {
    heading(ty.entry())
        + &match ty {
            Type::Typedef(alias) => format!("It is a `{}`.\n", alias.ty),
            Type::Handle(_) => String::new(),
            Type::Enum(item) => values("Value", item),
            Type::Flags(item) => values("Bit", item),
            Type::Union(record) | Type::Struct(record) => members("Field", &record.fields),
            Type::Callback(callback) => members("Parameter", &callback.params),
        }
}

fn members(title: &str, members: &[Member]) -> String {
    let row = |m: &Member| format!("| `{}` | {} | {} |", m.declaration(), m.marks(), m.doc);
    match members {
        [] => String::new(),
        _ => format!(
            "\n| {title} | Use | Meaning |\n| --- | --- | --- |\n{}\n",
            lines(members.iter().map(row))
        ),
    }
}

fn values(title: &str, item: &Enum) -> String {
    let rows = lines(item.values.iter().map(|value| {
        let optional = if value.optional { ", optional" } else { "" };
        let answer = value.ty.as_ref().map(|ty| format!("`{ty}`{optional}: ")).unwrap_or_default();
        format!("| `{}` | {} | {answer}{} |", value.name, value.value, value.doc_with_range())
    }));
    let prefix = names::enumerator_prefix(&item.name);
    format!("\n| After `{prefix}` | {title} | Meaning |\n| --- | --- | --- |\n{rows}\n")
}
