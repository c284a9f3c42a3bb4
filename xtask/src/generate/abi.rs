//! Writes `ur-abi`'s traits and the C entry points that call them.

use std::collections::BTreeSet;

use heck::ToUpperCamelCase;

use super::lowering::Lowering;
use super::{Files, doc_comment, lines, list, module_file};
use crate::api::names::{self, constant_name, rust_type, type_name};
use crate::api::{Api, Entry, Function, Release, Section, Type};

/// What an internal symbol has before the C name. `dist` exports aliases without it.
pub const SYMBOL_PREFIX: &str = "ur_rs_";

const FOLDER: &str = "ur-abi/src/generated";

const MODULE: &str = "//! The C entry points, the traits that they call, and the dispatch tables.

#![allow(clippy::missing_safety_doc, reason = \"the contract is that of the C function\")]
#![allow(clippy::too_many_arguments, non_snake_case, reason = \"the C API decides\")]
#![allow(unused_imports, unused_unsafe, unused_variables, reason = \"all files have one shape\")]

mod entries;
pub mod tables;
mod traits;

pub use entries::*;
pub use traits::*;
";

pub fn write(api: &Api, files: &mut Files) {
    let handles = api.sections.iter().flat_map(|section| &section.handles);
    let objects: BTreeSet<_> = handles.filter_map(|handle| handle.object.clone()).collect();
    let imports = format!(
        "use std::ffi::{{CStr, c_char, c_void}};\n\n\
         use ur_core::{{{}, Result}};\nuse ur_sys::*;\n\nuse crate::marshal::*;",
        list(objects)
    );
    let mut modules = Vec::new();
    for section in api.sections.iter().filter(|section| !section.functions.is_empty()) {
        let (name, doc, calls) = (&section.name, &section.doc, trait_name(section));
        let methods = lines(section.functions.iter().map(|function| method(api, function)));
        let entries = lines(section.functions.iter().map(|function| entry(api, function)));
        files.add(
            format!("{FOLDER}/traits/{name}.rs"),
            format!("{imports}\n\n/// {doc}\npub trait {calls} {{\n{methods}}}"),
        );
        files.add(
            format!("{FOLDER}/entries/{name}.rs"),
            format!("{imports}\nuse crate::{{{calls}, calls::Runtime}};\n\n{entries}"),
        );
        modules.push(name.clone());
    }
    let traits_doc = "A trait for each file in `api/`. Methods run after the checks have passed.";
    files.add(format!("{FOLDER}/traits/mod.rs"), module_file(traits_doc, &modules));
    files.add(format!("{FOLDER}/entries/mod.rs"), module_file("The C entry points.", &modules));
    files.add(format!("{FOLDER}/mod.rs"), MODULE.to_owned());
}

/// The Rust name of the entry point that `release` gets for `function`.
pub fn entry_name(api: &Api, function: &Function, release: &Release) -> String {
    if renumbering(api, function, release).is_empty() {
        format!("{}{}", function.name, api.variant_suffix(function))
    } else {
        format!("{}_{}", function.name, release.name.identifier())
    }
}

fn trait_name(section: &Section) -> String {
    format!("{}Calls", section.name.to_upper_camel_case())
}

pub fn method_name(api: &Api, function: &Function) -> String {
    names::function_name(&function.name) + &api.variant_suffix(function)
}

fn method(api: &Api, function: &Function) -> String {
    let lowering = Lowering::new(api, function);
    let params = list(lowering.arguments.iter().map(|a| format!("{}: {}", a.name, a.ty)));
    format!(
        "{}{}fn {}({params}) -> Result<()> {{ Err(unsupported({:?}, {})) }}\n",
        doc_comment(function),
        if lowering.is_unsafe() { "unsafe " } else { "" },
        method_name(api, function),
        function.name,
        devices(&lowering),
    )
}

/// An expression for the devices that a method's arguments concern.
fn devices(lowering: &Lowering) -> String {
    let ways = [
        ("&Device", "std::slice::from_ref(#)"),
        ("&Queue", "std::slice::from_ref(#.device())"),
        ("&Event", "std::slice::from_ref(#.queue().device())"),
        ("&Context", "#.devices()"),
        ("&Buffer", "#.context().devices()"),
        ("&Kernel", "#.program().context().devices()"),
    ];
    let found = ways.into_iter().find_map(|(ty, way)| {
        let argument = lowering.arguments.iter().find(|argument| argument.ty == ty)?;
        Some(way.replace('#', &argument.name))
    });
    found.unwrap_or_else(|| "&[]".to_owned())
}

/// The function's entry point, then one for each release that numbers its arguments differently.
fn entry(api: &Api, function: &Function) -> String {
    let lowering = Lowering::new(api, function);
    let params = list(function.params.iter().map(|param| {
        let (name, ty) = (lowering.name_of(param), rust_type(param.ty()));
        match api.find(&param.ty().base) {
            Some(Type::Callback(_)) => format!("{name}: Option<{ty}>"),
            _ => format!("{name}: {ty}"),
        }
    }));
    let definition = |name: &str, doc: &str, body: &str| {
        format!(
            "/// {doc}\n#[unsafe(export_name = \"{SYMBOL_PREFIX}{name}\")]\n\
             pub unsafe extern \"C\" fn {name}({params}) -> ResultCode {{\n{body}\n}}\n"
        )
    };
    let safety = "// SAFETY: the caller keeps the C function's contract.";
    let name = format!("{}{}", function.name, api.variant_suffix(function));
    let body = format!(
        "{safety}\nguard(move || unsafe {{\n{}\nRuntime::{}({})\n}})",
        lines(lowering.statements()),
        method_name(api, function),
        list(lowering.arguments.iter().map(|argument| argument.expression.clone())),
    );
    let mut definitions = vec![definition(&name, &function.doc_with_range(), &body)];
    for release in api.releases().iter().filter(|release| function.is_in(release)) {
        let renumbering = renumbering(api, function, release);
        if !renumbering.is_empty() {
            let arguments = list(function.params.iter().map(|param| lowering.name_of(param)));
            let body = format!("{renumbering}\n{safety}\nunsafe {{ {name}({arguments}) }}");
            let doc = format!("[`{name}`] for callers that use the numbers of {}.", release.name);
            definitions.push(definition(&entry_name(api, function, release), &doc, &body));
        }
    }
    lines(definitions)
}

/// Statements that turn `release`'s numbers for enumerators into those of `ur-sys`.
fn renumbering(api: &Api, function: &Function, release: &Release) -> String {
    lines(function.params.iter().filter_map(|param| {
        let Type::Enum(item) = api.find(param.ty().plain()?)? else { return None };
        let (name, ty) = (names::member_name(param.name()), type_name(&item.name));
        let values = item.renumbered_in(release).into_iter();
        let arms =
            lines(values.map(|v| format!("{} => {ty}::{},", v.value, constant_name(&v.name))));
        (!arms.is_empty()).then(|| format!("let {name} = match {name}.0 {{ {arms} _ => {name} }};"))
    }))
}
