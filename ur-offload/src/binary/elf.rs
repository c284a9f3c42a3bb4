//! The parameters that NVIDIA's cubins and AMD's code objects record.

use std::collections::BTreeMap;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable};
use serde::Deserialize;
use ur_core::{Result, ensure};

use super::{Parameter, Signatures, damaged, field};

const EM_CUDA: u16 = 190;
/// In a symbol's `st_other`.
const CUDA_KERNEL: u8 = 0x10;
/// The format of an attribute whose second half is the size of what follows.
const SIZED: u8 = 4;
const PARAMETER_INFO: u8 = 0x17;
const PARAMETER_BYTES: u8 = 0x19;
const NT_AMDGPU_METADATA: u32 = 32;

/// The sections of a file for that machine, all of which lie inside it.
fn sections(file: &[u8], machine: u16) -> Result<SectionTable<'_, FileHeader64<LE>>> {
    let header = FileHeader64::<LE>::parse(file).map_err(damaged)?;
    let found = header.e_machine(LE).0;
    ensure!(
        found == machine,
        ERROR_INVALID_BINARY,
        "the ELF file is for machine {found}, not {machine}"
    );
    header.program_headers(LE, file).map_err(damaged)?;
    let sections = header.sections(LE, file).map_err(damaged)?;
    // NVIDIA's own types include some that take no room in the file.
    for section in sections.iter().filter(|section| section.sh_type(LE).0 < 0x7000_0000) {
        section.data(LE, file).map_err(damaged)?;
    }
    Ok(sections)
}

pub fn cubin(file: &[u8]) -> Result<Signatures> {
    let sections = sections(file, EM_CUDA)?;
    let named = sections.iter().filter_map(|one| Some((sections.section_name(LE, one).ok()?, one)));
    let infos: BTreeMap<_, _> =
        named.filter_map(|(name, one)| Some((name.strip_prefix(b".nv.info.")?, one))).collect();
    let symbols = sections.symbols(LE, file, elf::SHT_SYMTAB).map_err(damaged)?;
    let kernels = symbols.iter().filter(|symbol| symbol.st_other.0 & CUDA_KERNEL != 0);
    let describe = |symbol| {
        let name = symbols.symbol_name(LE, symbol).map_err(damaged)?;
        let info = infos.get(name).ok_or_else(|| damaged("a kernel has no description"))?;
        Ok((
            String::from_utf8_lossy(name).into(),
            parameters(info.data(LE, file).map_err(damaged)?),
        ))
    };
    kernels.map(describe).collect()
}

fn parameters(mut attributes: &[u8]) -> Result<Vec<Parameter>> {
    let (mut found, mut total) = (BTreeMap::new(), 0);
    while let [format, attribute, ..] = *attributes {
        let value = usize::from(field::<u16>(attributes, 2)?);
        if attribute == PARAMETER_INFO {
            let [ordinal, offset]: [u16; 2] = field(attributes, 8)?;
            let size = field::<u32>(attributes, 12)? as usize >> 18;
            found.insert(ordinal, Parameter { offset: offset.into(), size });
        } else if attribute == PARAMETER_BYTES {
            total = value;
        }
        attributes =
            attributes.get(4 + if format == SIZED { value } else { 0 }..).unwrap_or_default();
    }
    ensure!(
        found.values().last().map_or(0, |last| last.offset + last.size) == total,
        ERROR_INVALID_BINARY,
        "the cubin describes its {total} bytes of parameters in an unknown way"
    );
    Ok(found.into_values().collect())
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
struct Kernel {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".args", default)]
    arguments: Vec<Argument>,
}

#[derive(Deserialize)]
struct Argument {
    #[serde(rename = ".offset")]
    offset: usize,
    #[serde(rename = ".size")]
    size: usize,
    #[serde(rename = ".value_kind")]
    kind: String,
}

pub fn code_object(file: &[u8]) -> Result<Signatures> {
    let mut signatures = Signatures::new();
    for section in sections(file, elf::EM_AMDGPU.0)?.iter() {
        for note in section.notes(LE, file).map_err(damaged)?.into_iter().flatten() {
            let note = note.map_err(damaged)?;
            if note.name() != b"AMDGPU" || note.n_type(LE).0 != NT_AMDGPU_METADATA {
                continue;
            }
            let mut reader = rmp_serde::Deserializer::from_read_ref(note.desc());
            reader.set_max_depth(32);
            for Kernel { name, arguments } in
                Metadata::deserialize(&mut reader).map_err(damaged)?.kernels
            {
                // liboffload supplies the hidden ones.
                let declared = arguments.iter().filter(|one| !one.kind.starts_with("hidden_"));
                let places =
                    declared.map(|&Argument { offset, size, .. }| Parameter { offset, size });
                signatures.insert(name, Ok(places.collect()));
            }
        }
    }
    Ok(signatures)
}
