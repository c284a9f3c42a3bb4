//! Finds mistakes in the description, so that they are reported there and not in generated code.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::{Api, CType, Entry, Function, Member, Release, Section, Slot, Type, names};

pub fn validate(api: &Api) -> Result<()> {
    for section in &api.sections {
        check_section(api, section).with_context(|| format!("in {}.toml", section.name))?;
    }
    for release in api.releases() {
        check_release(api, release).with_context(|| format!("in release {}", release.name))?;
    }
    Ok(())
}

fn check_section(api: &Api, section: &Section) -> Result<()> {
    for item in &section.macros {
        check_entry(api, item)?;
        let name = &item.name;
        ensure!(item.text.is_some() != item.expands.is_some(), "{name} needs `text` or `expands`");
    }
    for ty in section.types() {
        check_type(api, ty).with_context(|| format!("in {}", ty.entry().name()))?;
    }
    for function in &section.functions {
        check_function(api, function).with_context(|| format!("in {}", function.name))?;
    }
    Ok(())
}

fn check_entry(api: &Api, entry: &dyn Entry) -> Result<()> {
    let name = entry.name();
    ensure!(!entry.doc().is_empty(), "{name} has no `doc`");
    let (since, until) = entry.range();
    for version in since.into_iter().chain(until) {
        let is_known = api.releases().iter().any(|release| release.name == version);
        ensure!(is_known, "{name} names the unknown release {version}");
    }
    Ok(())
}

fn check_type(api: &Api, ty: Type) -> Result<()> {
    check_entry(api, ty.entry())?;
    match ty {
        Type::Enum(item) | Type::Flags(item) => {
            for value in &item.values {
                check_entry(api, value)?;
                value.ty.iter().try_for_each(|ty| check_reference(api, ty))?;
                let fits = matches!(ty, Type::Enum(_)) || value.value < 31;
                ensure!(fits, "{} needs a `bit` from 0 to 30", value.name);
            }
        }
        Type::Struct(record) => {
            let mut tags = record.stype.iter();
            tags.try_for_each(|tag| check_enumerator(api, "ur_structure_type_t", tag))?;
        }
        _ => {}
    }
    check_members(api, ty.members())
}

fn check_function(api: &Api, function: &Function) -> Result<()> {
    check_entry(api, function)?;
    check_members(api, &function.params)?;
    let codes = (function.checks.iter().map(|check| &check.code))
        .chain(function.params.iter().filter_map(|param| param.mismatch.as_ref()))
        .chain(&function.errors);
    for code in codes {
        check_enumerator(api, "ur_result_t", &format!("ERROR_{code}"))?;
    }
    for param in function.params.iter().filter(|param| param.is_output()) {
        ensure!(param.ty().pointers > 0, "the output {} is not a pointer", param.name());
    }
    Ok(())
}

fn check_members(api: &Api, members: &[Member]) -> Result<()> {
    for member in members {
        let name = member.name();
        ensure!(!member.doc.is_empty(), "{name} has no `doc`, and is not among the `terms`");
        check_reference(api, member.ty())?;
        for other in member.len.iter().chain(&member.total) {
            let exists = members.iter().any(|member| member.name() == other);
            ensure!(exists, "{name} refers to {other}, which is not beside it");
        }
    }
    Ok(())
}

fn check_reference(api: &Api, ty: &CType) -> Result<()> {
    let name = &ty.base;
    ensure!(names::primitive(name).is_some() || api.find(name).is_some(), "unknown type {name}");
    Ok(())
}

fn check_enumerator(api: &Api, enumeration: &str, name: &str) -> Result<()> {
    match api.find(enumeration) {
        Some(Type::Enum(item)) if item.values.iter().any(|value| value.name == name) => Ok(()),
        _ => bail!("{enumeration} has no value {name}"),
    }
}

fn check_release(api: &Api, release: &Release) -> Result<()> {
    let mut names = BTreeSet::new();
    let functions = api.functions().map(|function| function as &dyn Entry);
    for entry in api.types().map(Type::entry).chain(functions).filter(|e| e.is_in(release)) {
        ensure!(names.insert(entry.name()), "{} is described twice", entry.name());
    }
    let mut places = BTreeSet::new();
    let slots = api.functions_in(release).filter_map(|function| function.slot.as_ref());
    for slot @ Slot { table, .. } in slots.chain(&release.hidden_slots) {
        let order = slot.order_for(release);
        ensure!(api.index.tables.contains(table), "index.toml lists no table {table}");
        ensure!(places.insert((table, order)), "two slots of {table} have the order {order}");
    }
    Ok(())
}
