//! A hipRTC that makes code objects with true metadata and variables, and no code.
//!
//! `cc` does the work. It preprocesses the source, and then compiles its declarations as C along
//! with a table of each kernel's parameter sizes. Function bodies are not looked at.

use std::collections::BTreeSet;
use std::error::Error;
use std::ffi::{CStr, c_char};

use hip_sys::*;
use object::read::elf::ElfFile64;
use object::write::{self, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, LittleEndian, Object, ObjectSection, ObjectSymbol,
    SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use ur_simulator::Handles;
use xshell::{Shell, cmd};

use crate::device;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SIZES: &str = "sizes_of_";

struct Program {
    source: String,
    /// The code object, or else the log.
    compiled: Mutex<std::result::Result<Vec<u8>, String>>,
}

static PROGRAMS: Handles<Program> = Handles::new("hipRTC program");

fn cc(arguments: &[&str], input: &str) -> Result<Vec<u8>> {
    let (shell, output) = (Shell::new()?, tempfile::NamedTempFile::new()?);
    let path = output.path();
    let ran =
        cmd!(shell, "cc -x c {arguments...} - -o {path}").stdin(input).ignore_status().output()?;
    if !ran.status.success() {
        return Err(String::from_utf8_lossy(&ran.stderr).into());
    }
    Ok(std::fs::read(path)?)
}

/// Each declaration without its semicolon, and whether a function's body followed it.
fn declarations(source: &str) -> Vec<(&str, bool)> {
    let (mut found, mut start, mut depth, mut head) = (Vec::new(), 0, 0, "");
    for (at, character) in source.char_indices() {
        match character {
            '{' => {
                head = if depth == 0 { source[start..at].trim() } else { head };
                depth += 1;
            }
            '}' => depth -= 1,
            _ => {}
        }
        let ends_body = character == '}' && head.ends_with(')') && !head.ends_with(")))");
        if depth == 0 && (ends_body || character == ';') {
            found.push(if ends_body { (head, true) } else { (source[start..at].trim(), false) });
            start = at + 1;
        }
    }
    found
}

/// The name and the parameters of a function's declaration.
fn signature(declaration: &str) -> Option<(&str, &str)> {
    let (head, parameters) = declaration.strip_suffix(')')?.split_once('(')?;
    Some((head.split_whitespace().last()?, parameters))
}

/// C that defines the source's types and variables, and the tables of sizes.
fn probe(source: &str) -> Result<String> {
    let (mut probe, mut declared, mut defined) = (String::new(), BTreeSet::new(), BTreeSet::new());
    for (declaration, has_body) in declarations(source) {
        if let Some((name, parameters)) = signature(declaration) {
            if has_body { &mut defined } else { &mut declared }.insert(name);
            if declaration.contains("__global__") {
                let parameters = parameters.split(',').filter(|text| !text.trim().is_empty());
                let sizes: String =
                    parameters.map(|text| format!("sizeof(struct {{ {text}; }}),")).collect();
                probe += &format!("const unsigned {SIZES}{name}[] = {{ {sizes} 0 }};\n");
            }
        } else if !declaration.contains("__shared__") {
            probe += &format!("{};\n", declaration.replace("__device__", ""));
            // In C++ a struct's tag is a type's name.
            if let Some((head, _)) =
                declaration.strip_prefix("struct").and_then(|it| it.split_once('{'))
            {
                probe += &format!(
                    "typedef struct {0} {0};\n",
                    head.split_whitespace().last().unwrap_or("?")
                );
            }
        }
    }
    match declared.difference(&defined).next() {
        Some(name) => Err(format!("error: undefined symbol: {name}").into()),
        None => Ok(probe),
    }
}

fn describe_kernel(name: &str, sizes: &[u8], wavefront: u32) -> Value {
    let sizes: Vec<u32> = bytemuck::pod_collect_to_vec(sizes);
    let argument = |&size: &u32| match size {
        0 => json!({ ".size": 4, ".value_kind": "hidden_block_count_x" }),
        _ => json!({ ".size": size, ".value_kind": "by_value" }),
    };
    json!({
        ".name": name,
        ".args": sizes.iter().map(argument).collect::<Value>(),
        ".max_flat_workgroup_size": device::LARGEST_BLOCK,
        ".group_segment_fixed_size": 0,
        ".private_segment_fixed_size": 0,
        ".vgpr_count": 8,
        ".wavefront_size": wavefront,
    })
}

fn compile(source: &str, options: &[&str]) -> Result<Vec<u8>> {
    let (mut target, mut wide, mut preprocess) = (None, false, vec!["-E", "-P"]);
    for &option in options {
        match option.split_once('=') {
            Some(("--offload-arch", name)) => target = Some(name),
            _ if option == "-mwavefrontsize64" => wide = true,
            _ => preprocess.push(option),
        }
    }
    let target = target.ok_or("error: no --offload-arch")?;
    let wavefront = if wide { 64 } else { device::wavefront(target) };
    let probe = cc(&["-c"], &probe(str::from_utf8(&cc(&preprocess, source)?)?)?)?;
    let probe = ElfFile64::<LittleEndian>::parse(&*probe)?;

    let mut code = write::Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    let (data, mut kernels) = (code.section_id(StandardSection::Data), Vec::new());
    for symbol in probe.symbols().filter(|symbol| symbol.kind() == SymbolKind::Data) {
        let section =
            probe.section_by_index(symbol.section_index().ok_or("an extern variable")?)?;
        let zeroes = vec![0; symbol.size() as usize];
        let bytes = section.data_range(symbol.address(), symbol.size())?.unwrap_or(&zeroes);
        if let Some(name) = symbol.name()?.strip_prefix(SIZES) {
            kernels.push(describe_kernel(name, bytes, wavefront));
            continue;
        }
        let variable = code.add_symbol(Symbol {
            name: symbol.name()?.into(),
            value: 0,
            size: 0,
            kind: SymbolKind::Data,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Undefined,
            flags: SymbolFlags::None,
        });
        code.add_symbol_data(variable, data, bytes, 16);
    }
    let target = format!("amdgcn-amd-amdhsa--{target}");
    let metadata =
        rmp_serde::to_vec(&json!({ "amdhsa.target": target, "amdhsa.kernels": kernels }))?;
    let header = [7, metadata.len() as u32, 32];
    let mut note = [bytemuck::bytes_of(&header), b"AMDGPU\0\0", &metadata].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    let notes = code.add_section(Vec::new(), ".note".into(), SectionKind::Note);
    code.append_section_data(notes, &note, 4);

    // The HSA ABI with code object version 5; then a shared object for AMDGPU.
    let mut code = code.write()?;
    code[7..9].copy_from_slice(&[64, 3]);
    code[16..20].copy_from_slice(&[3, 0, 224, 0]);
    Ok(code)
}

fn log(program: hiprtcProgram) -> String {
    PROGRAMS.get(program).compiled.lock().as_ref().err().cloned().unwrap_or_default()
}

fn code(program: hiprtcProgram) -> crate::Outcome<Vec<u8>> {
    PROGRAMS.get(program).compiled.lock().clone().or(Err(HIPRTC_ERROR_INVALID_PROGRAM))
}

entry_points! { Compiler:
    fn hiprtcCreateProgram(
        out: *mut hiprtcProgram,
        source: *const c_char,
        _name: *const c_char,
        header_count: i32,
        _headers: *mut *const c_char,
        _header_names: *mut *const c_char,
    ) {
        ensure!(header_count == 0, HIPRTC_ERROR_INVALID_INPUT);
        let source = CStr::from_ptr(source).to_string_lossy().into();
        *out = PROGRAMS.add(Program { source, compiled: Err(String::new()).into() });
    }

    fn hiprtcDestroyProgram(program: *mut hiprtcProgram) {
        PROGRAMS.destroy(*program);
    }

    fn hiprtcCompileProgram(program: hiprtcProgram, count: i32, options: *mut *const c_char) {
        let option = |index| CStr::from_ptr(*options.add(index)).to_str();
        let options: std::result::Result<Vec<_>, _> = (0..count as usize).map(option).collect();
        let (program, options) = (PROGRAMS.get(program), options.or(Err(HIPRTC_ERROR_INVALID_OPTION))?);
        let mut compiled = program.compiled.lock();
        *compiled = compile(&program.source, &options).map_err(|error| error.to_string());
        ensure!(compiled.is_ok(), HIPRTC_ERROR_COMPILATION);
    }

    // As in ROCm, the log has no terminator.
    fn hiprtcGetProgramLogSize(program: hiprtcProgram, size: *mut usize) {
        *size = log(program).len();
    }

    fn hiprtcGetProgramLog(program: hiprtcProgram, out: *mut c_char) {
        let log = log(program);
        out.copy_from_nonoverlapping(log.as_ptr().cast(), log.len());
    }

    fn hiprtcGetCodeSize(program: hiprtcProgram, size: *mut usize) {
        *size = code(program)?.len();
    }

    fn hiprtcGetCode(program: hiprtcProgram, out: *mut c_char) {
        let code = code(program)?;
        out.copy_from_nonoverlapping(code.as_ptr().cast(), code.len());
    }
}
