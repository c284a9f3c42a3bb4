//! AMDGPU code objects: ELF files with a note, in MessagePack, that describes their kernels.

use std::collections::HashMap;
use std::fmt::Display;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use serde::Deserialize;
use ur_core::{Error, Result, ensure, error};
use ur_stream::FunctionFacts;

const NOTE_OWNER: &[u8] = b"AMDGPU";
const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;
/// The ELF ABI version of code object version 4, the first that names its target's features.
const OLDEST_ABI: u8 = 2;
const DEEPEST_METADATA: usize = 32;

pub struct CodeObject {
    /// The triple and the target ID.
    pub target: String,
    pub kernels: HashMap<String, Kernel>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.target")]
    target: String,
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
pub struct Kernel {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".args", default)]
    arguments: Vec<Argument>,
    #[serde(rename = ".max_flat_workgroup_size")]
    largest_block: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    static_shared: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    private: u32,
    #[serde(rename = ".vgpr_count")]
    registers: u32,
    #[serde(rename = ".wavefront_size")]
    pub wavefront: u32,
}

#[derive(Deserialize)]
struct Argument {
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: String,
}

fn damaged(cause: impl Display) -> Error {
    error!(ERROR_INVALID_BINARY, "the code object is cut short or damaged: {cause}")
}

impl CodeObject {
    /// Reads the kernels' descriptions. HIP is not told a code object's size, so this also makes
    /// sure that all which its headers point to lies inside it.
    pub fn parse(code: &[u8]) -> Result<Self> {
        let header = header(code)?;
        for segment in header.program_headers(LE, code).map_err(damaged)? {
            segment.data(LE, code).map_err(|()| damaged("a segment lies outside it"))?;
        }
        let (mut target, mut kernels) = (None, HashMap::new());
        for section in header.section_headers(LE, code).map_err(damaged)? {
            if section.sh_offset(LE) > code.len() as u64 {
                return Err(damaged("a section lies outside it"));
            }
            section.data(LE, code).map_err(damaged)?;
            // Linking several objects leaves a note for each.
            for note in section.notes(LE, code).map_err(damaged)?.into_iter().flatten() {
                let note = note.map_err(damaged)?;
                if note.name() == NOTE_OWNER && note.n_type(LE).0 == NT_AMDGPU_METADATA {
                    let mut reader = rmp_serde::Deserializer::from_read_ref(note.desc());
                    reader.set_max_depth(DEEPEST_METADATA);
                    let metadata = Metadata::deserialize(&mut reader).map_err(damaged)?;
                    target = Some(metadata.target);
                    kernels.extend(metadata.kernels.into_iter().map(|k| (k.name.clone(), k)));
                }
            }
        }
        if let Some(odd) = kernels.values().find(|kernel| !matches!(kernel.wavefront, 32 | 64)) {
            return Err(damaged(format_args!("{} has wavefronts of {}", odd.name, odd.wavefront)));
        }
        Ok(Self { target: target.ok_or_else(|| damaged("it has no metadata"))?, kernels })
    }
}

fn header(code: &[u8]) -> Result<&FileHeader64<LE>> {
    ensure!(
        code.starts_with(&elf::ELFMAG),
        ERROR_INVALID_BINARY,
        "the binary is not a code object, an offload bundle, or source whose first line is {}",
        super::SOURCE_MARK
    );
    let header = FileHeader64::<LE>::parse(code).map_err(damaged)?;
    let ident = header.e_ident();
    ensure!(
        header.e_machine(LE) == elf::EM_AMDGPU && ident.os_abi.0 == ELFOSABI_AMDGPU_HSA,
        ERROR_INVALID_BINARY,
        "the binary is an ELF file, but not for amdgcn-amd-amdhsa"
    );
    ensure!(
        ident.abi_version >= OLDEST_ABI,
        ERROR_INVALID_BINARY,
        "the code object has version {}; compile it for version 4 or later",
        ident.abi_version + 2
    );
    ensure!(
        header.e_type(LE) == elf::ET_DYN,
        ERROR_INVALID_BINARY,
        "the code object is not linked; make it with `hipcc --genco` or `ld.lld -shared`"
    );
    Ok(header)
}

impl Kernel {
    /// What the kernel needs, on a device with that many bytes of shared memory.
    pub fn facts(&self, shared_memory: usize) -> Result<FunctionFacts> {
        // The runtime fills in the hidden arguments, which follow the declared ones.
        let declared =
            self.arguments.iter().filter(|argument| !argument.kind.starts_with("hidden_"));
        let size = |Argument { size, kind }: &Argument| match kind.as_str() {
            "by_value" | "global_buffer" => Ok(*size as usize),
            _ => {
                Err(error!(ERROR_UNSUPPORTED_FEATURE, "HIP cannot pass an argument of kind {kind}"))
            }
        };
        Ok(FunctionFacts {
            largest_block: self.largest_block as usize,
            static_shared: self.static_shared as usize,
            dynamic_shared: shared_memory.saturating_sub(self.static_shared as usize),
            private: self.private as usize,
            registers: self.registers,
            parameters: Some(declared.map(size).collect::<Result<_>>()?),
        })
    }
}
