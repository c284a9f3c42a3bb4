//! Writes what the capability database and its tests need to know of the entry points.

use std::collections::BTreeSet;
use std::fs;

use super::abi::method_name;
use super::{Files, lines, list};
use crate::api::{Api, Function, Member, Type};
use crate::root;

pub fn write(api: &Api, files: &mut Files) {
    files.add("capabilities/src/generated/unimplemented.rs", unimplemented(api));
    let calls = lines(api.functions().map(|function| call(api, function)));
    files.add("tests/tests/suite/generated/calls.rs", format!("calls! {{\n{calls}\n}}"));
}

/// The functions whose method `ur-abi` leaves at its default.
fn unimplemented(api: &Api) -> String {
    let sources = fs::read_dir(root().join("ur-abi/src/calls")).into_iter().flatten().flatten();
    let source: String = sources.flat_map(|file| fs::read_to_string(file.path())).collect();
    let lacks =
        |function: &&Function| !source.contains(&format!("fn {}(", method_name(api, function)));
    let names: BTreeSet<_> =
        api.functions().filter(lacks).map(|f| format!("{:?}", f.name)).collect();
    format!("pub const UNIMPLEMENTED: &[&str] = &[{}];", list(names))
}

/// A call with the least that the function accepts, in the words of the suite's `Samples`.
fn call(api: &Api, function: &Function) -> String {
    let argument = |param: &Member| {
        let (ty, name) = (param.ty(), Some(param.name()));
        let counted = function.params.iter().filter(|other| other.len.as_deref() == name);
        let counts_nothing = counted.map(|other| other.optional).reduce(|a, b| a && b);
        let is_total = function.params.iter().any(|other| other.total.as_deref() == name);
        let is_opaque = match api.find(&ty.base) {
            Some(Type::Handle(handle)) => handle.object.is_none(),
            other => matches!(other, Some(Type::Callback(_))),
        };
        let word = match ty.pointee() {
            _ if (param.optional && !is_total) || counts_nothing == Some(true) => "absent",
            Some(to) if !matches!(to.plain(), Some("void" | "char")) => "pointer",
            None if is_opaque => "opaque",
            _ => "value",
        };
        word.to_owned()
    };
    let (name, suffix) = (&function.name, api.variant_suffix(function));
    format!("    {name:?} = {name}{suffix}({});", list(function.params.iter().map(argument)))
}
