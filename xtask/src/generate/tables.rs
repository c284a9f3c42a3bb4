//! Writes each release's dispatch tables, and the linker scripts that export one release.

use super::abi::{SYMBOL_PREFIX, entry_name};
use super::{Files, lines};
use crate::api::names::table_getter;
use crate::api::{Api, Release, Table};

/// The folder of a release's `getters.ld` and `functions.ld`.
pub fn exports_folder(release: &Release) -> String {
    format!("ur-abi/exports/generated/{}", release.folder_name())
}

pub fn write(api: &Api, files: &mut Files) {
    let mut modules = Vec::new();
    for release in api.releases() {
        let (module, tables) =
            (format!("oneapi_{}", release.name.identifier()), api.tables(release));
        let prefix = format!("{SYMBOL_PREFIX}{module}_");
        files.add(
            format!("ur-abi/src/generated/tables/{module}.rs"),
            format!(
                "//! The dispatch tables of oneAPI {}.\n\n\
                 use crate::dispatch::*;\nuse crate::generated::*;\n\n\
                 dispatch_tables! {{\n    {prefix:?};\n{}\n}}",
                release.name,
                lines(tables.iter().enumerate().map(|(i, t)| table(api, release, i, t))),
            ),
        );
        modules.push(format!("pub mod {module};"));

        let getters = tables.iter().map(|table| table_getter(table.name));
        let getters = getters.map(|getter| format!("{getter} = {prefix}{getter};"));
        let functions = api.functions_in(release).map(|function| {
            format!("{} = {SYMBOL_PREFIX}{};", function.name, entry_name(api, function, release))
        });
        files.add(format!("{}/getters.ld", exports_folder(release)), lines(getters));
        files.add(format!("{}/functions.ld", exports_folder(release)), lines(functions));
    }
    let doc = "//! The dispatch tables of each release, and their getters.";
    files.add("ur-abi/src/generated/tables/mod.rs", format!("{doc}\n\n{}", lines(modules)));
}

fn table(api: &Api, release: &Release, position: usize, table: &Table) -> String {
    let slots = lines(table.slots.iter().map(|slot| {
        let name = slot.map(|function| entry_name(api, function, release));
        format!("        {},", name.as_deref().unwrap_or("hidden_slot"))
    }));
    format!("    {position}: {} => [\n{slots}\n    ]", table_getter(table.name))
}
