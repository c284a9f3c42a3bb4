//! Writes each release's C headers, under the names that Intel's have.

use std::collections::BTreeSet;

use super::{Files, lines, list, result_codes};
use crate::api::names::{self, table_getter, table_type};
use crate::api::{Api, Entry, Enum, Function, Macro, Member, Release, Table, Type};

const LINKAGE: &str = "#ifndef UR_APICALL
#define UR_APICALL
#endif
#ifndef UR_APIEXPORT
#define UR_APIEXPORT __attribute__((visibility(\"default\")))
#endif
#ifndef UR_DLLEXPORT
#define UR_DLLEXPORT __attribute__((visibility(\"default\")))
#endif
";

/// The folder that `dist` copies to a release's `include/`.
pub fn headers_folder(release: &Release) -> String {
    format!("include/generated/{}", release.folder_name())
}

pub fn write(api: &Api, files: &mut Files) {
    for release in api.releases() {
        let folder = format!("{}/{}", headers_folder(release), release.header_folder);
        let tables = api.tables(release);
        files.add(format!("{folder}ur_api.h"), api_header(api, release));
        files.add(format!("{folder}ur_api_funcs.def"), function_list(api, release, &tables));
        if release.ddi_header {
            files.add(format!("{folder}ur_ddi.h"), ddi_header(release, &tables));
        }
    }
}

fn frame(guard: &str, includes: &str, body: &str) -> String {
    format!(
        "#ifndef {guard}\n#define {guard}\n\n{includes}\n\n\
         #ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n{body}\n\
         #ifdef __cplusplus\n}}\n#endif\n\n#endif"
    )
}

fn api_header(api: &Api, release: &Release) -> String {
    let macros = api.sections.iter().flat_map(|section| &section.macros);
    let mut parts = vec![LINKAGE.to_owned()];
    parts.extend(macros.filter(|item| item.is_in(release)).map(macro_definition));
    let mut defined = BTreeSet::new();
    for ty in api.types().filter(|ty| ty.entry().is_in(release)) {
        define_after_its_parts(api, release, ty, &mut defined, &mut parts);
    }
    parts.extend(api.functions_in(release).map(prototype));
    parts.extend(api.functions_in(release).filter_map(argument_struct));
    let includes = "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>";
    frame("UR_API_H_INCLUDED", includes, &lines(parts))
}

fn macro_definition(item: &Macro) -> String {
    let Macro { name, doc, args, .. } = item;
    let tail = match (&item.text, &item.expands) {
        (Some(text), _) => format!(" {text:?}"),
        (None, expands) => format!("({}) {}", args.join(", "), expands.as_deref().unwrap_or("")),
    };
    format!("/// {doc}\n#ifndef {name}\n#define {name}{tail}\n#endif\n")
}

fn define_after_its_parts<'a>(
    api: &'a Api,
    release: &Release,
    ty: Type<'a>,
    defined: &mut BTreeSet<&'a str>,
    definitions: &mut Vec<String>,
) {
    if !defined.insert(ty.entry().name()) {
        return;
    }
    let other = match ty {
        Type::Callback(callback) => callback.returns.as_ref(),
        Type::Typedef(alias) => Some(&alias.ty),
        _ => None,
    };
    for part in ty.members().iter().map(Member::ty).chain(other).filter_map(|t| api.find(&t.base)) {
        define_after_its_parts(api, release, part, defined, definitions);
    }
    definitions.push(format!("/// {}\n{}\n", ty.entry().doc(), definition(ty, release)));
}

fn definition(ty: Type, release: &Release) -> String {
    let name = ty.entry().name();
    let fields =
        || lines(ty.members().iter().map(|f| format!("  /// {}\n  {};", f.doc, f.declaration())));
    match ty {
        Type::Typedef(alias) => format!("typedef {} {name};", alias.ty),
        Type::Handle(_) => format!("typedef struct {name}_* {name};"),
        Type::Enum(item) => enumeration(name, item, release, |value| value.to_string()),
        Type::Flags(item) => {
            let bits = item.values.iter().filter(|value| value.is_in(release));
            let unnamed = item.unnamed.filter(|bits| bits.since <= release.name);
            let unknown =
                !bits.fold(unnamed.map_or(0, |bits| bits.mask), |mask, bit| mask | 1 << bit.value);
            let one_flag = name.replace("_flags_t", "_flag_t");
            format!(
                "typedef uint32_t {name};\n{}\n/// The bits that must not be set.\n#define UR_{}_MASK {unknown:#x}",
                enumeration(&one_flag, item, release, |bit| format!("UR_BIT({bit})")),
                names::stem(name).to_uppercase(),
            )
        }
        Type::Union(_) => format!("typedef union {name} {{\n{}\n}} {name};", fields()),
        Type::Struct(_) => format!("typedef struct {name} {{\n{}\n}} {name};", fields()),
        Type::Callback(callback) => {
            let returns = callback.returns.as_ref().map_or("void".to_owned(), ToString::to_string);
            format!("typedef {returns} (*{name})({});", parameters(&callback.params))
        }
    }
}

fn enumeration(name: &str, item: &Enum, release: &Release, number: fn(u32) -> String) -> String {
    let prefix = names::enumerator_prefix(&item.name);
    let values = lines(item.values.iter().filter(|value| value.is_in(release)).map(|value| {
        let answer = value.ty.as_ref().map(|ty| format!("[{ty}] ")).unwrap_or_default();
        format!("  /// {answer}{}\n  {prefix}{} = {},", value.doc, value.name, number(value.value))
    }));
    format!("typedef enum {name} {{\n{values}\n  {prefix}FORCE_UINT32 = 0x7fffffff\n}} {name};")
}

fn parameters(params: &[Member]) -> String {
    if params.is_empty() {
        return "void".to_owned();
    }
    let param =
        |p: &Member| format!("\n    /// [{}] {}\n    {}", p.marks(), p.doc, p.declaration());
    params.iter().map(param).collect::<Vec<_>>().join(",")
}

fn prototype(function: &Function) -> String {
    let Function { name, doc, params, .. } = function;
    let codes: String =
        result_codes(function).iter().map(|line| format!("/// - {line}\n")).collect();
    format!(
        "/// {doc}\n{codes}UR_APIEXPORT ur_result_t UR_APICALL {name}({});\n",
        parameters(params)
    )
}

/// The struct in which tracing tools receive a call's arguments.
fn argument_struct(function: &Function) -> Option<String> {
    let name = format!("ur_{}_params_t", names::function_name(&function.name));
    let fields = lines(function.params.iter().map(|p| format!("  {}* p{};", p.ty(), p.name())));
    let doc = format!("/// The addresses of the arguments of {}.", function.name);
    (!fields.is_empty()).then(|| format!("{doc}\ntypedef struct {name} {{\n{fields}\n}} {name};\n"))
}

/// The functions in table order, then the loader's.
fn function_list(api: &Api, release: &Release, tables: &[Table]) -> String {
    let in_tables = tables.iter().flat_map(|table| table.slots.iter().flatten().copied());
    let mut loader: Vec<_> =
        api.functions_in(release).filter(|f| f.name.starts_with("urLoader")).collect();
    loader.sort_by_key(|function| &function.name);
    lines(in_tables.chain(loader).map(|function| format!("_UR_API({})", function.name)))
}

fn ddi_header(release: &Release, tables: &[Table]) -> String {
    let members = lines(tables.iter().map(|t| format!("  {} {};", table_type(t.name), t.name)));
    let body = format!(
        "{}\n/// All tables. The first word of every handle points to one of these.\n\
         typedef struct ur_dditable_t {{\n{members}\n}} ur_dditable_t;\n",
        lines(tables.iter().map(table_definition)),
    );
    frame("UR_DDI_H_INCLUDED", &format!("#include \"{}ur_api.h\"", release.header_folder), &body)
}

fn table_definition(table: &Table) -> String {
    let pointer_type = |name: &str| format!("ur_pfn{}_t", name.trim_start_matches("ur"));
    let typedef = |name: &str, params: &str| {
        format!("typedef ur_result_t (UR_APICALL* {})({params});", pointer_type(name))
    };
    let functions = || table.slots.iter().flatten();
    let typedefs = lines(functions().map(|function| {
        typedef(&function.name, &list(function.params.iter().map(|param| param.ty().to_string())))
    }));
    let object = format!("ur{}", table.name.trim_end_matches("Exp"));
    let slots = lines(functions().map(|Function { name, .. }| {
        format!("  {} pfn{};", pointer_type(name), name.strip_prefix(&object).unwrap_or(name))
    }));
    let (name, getter) = (table_type(table.name), table_getter(table.name));
    format!(
        "{typedefs}\n\ntypedef struct {name} {{\n{slots}\n}} {name};\n\n\
         /// Fills `pDdiTable`, if `version` is UR_API_VERSION_CURRENT.\n\
         UR_DLLEXPORT ur_result_t UR_APICALL {getter}(ur_api_version_t version, {name}* pDdiTable);\n{}\n",
        typedef(&getter, &format!("ur_api_version_t, {name}*")),
    )
}
