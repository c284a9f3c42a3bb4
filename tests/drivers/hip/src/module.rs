//! Modules and launches. A module is a real code object, of which only the metadata and the
//! variables are used.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use hip_sys::*;
use object::elf::{FileHeader64, SectionHeader64};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SymbolKind};
use serde_json::Value;
use ur_simulator::kernels::{Argument, Launch};
use ur_simulator::memory::{self, Kind, Span};
use ur_simulator::{Handles, require, violation};

use crate::device::{
    self, ARCHITECTURES, COMPUTE_UNITS, LARGEST_BLOCK, LARGEST_GRID, SHARED_MEMORY,
};
use crate::stream::Stream;
use crate::{Outcome, kernels};

/// What a running kernel needs of its module.
struct Code {
    device: usize,
    /// The address and size of each.
    variables: BTreeMap<String, (usize, usize)>,
}

struct Module {
    code: Arc<Code>,
    functions: BTreeMap<String, usize>,
    /// ROCm reads the caller's image for as long as the module lives.
    image: (usize, Vec<u8>),
}

pub struct Function {
    code: Arc<Code>,
    name: String,
    parameters: Vec<usize>,
    largest_block: u32,
    static_shared: usize,
    wavefront: usize,
}

static MODULES: Handles<Module> = Handles::new("module");
pub static FUNCTIONS: Handles<Function> = Handles::new("function");

/// A launch with its arguments captured. It does not keep its function alive.
#[derive(Clone)]
pub struct Call {
    pub function: usize,
    launch: Launch,
    shared: usize,
}

impl Call {
    pub unsafe fn new(
        handle: hipFunction_t,
        grid: [u32; 3],
        block: [u32; 3],
        shared: u32,
        arguments: *mut *mut c_void,
    ) -> Outcome<Self> {
        let (function, threads) = (FUNCTIONS.get(handle), block.iter().product::<u32>());
        require!(function.code.device == device::current(), "a kernel's device is not current");
        ensure!(
            (0..3).all(|axis| (1..=LARGEST_GRID[axis]).contains(&grid[axis])),
            hipErrorInvalidValue
        );
        ensure!(
            threads > 0 && grid[0].checked_mul(block[0]).is_some(),
            hipErrorInvalidConfiguration
        );
        ensure!(threads <= LARGEST_BLOCK, hipErrorInvalidValue);
        ensure!(threads <= function.largest_block, hipErrorLaunchFailure);
        let shared = shared as usize;
        ensure!(function.static_shared + shared <= SHARED_MEMORY, hipErrorInvalidValue);
        let capture = |(index, &size): (usize, &usize)| {
            // SAFETY: the caller passes an address for each of the kernel's parameters.
            let bytes = unsafe { std::slice::from_raw_parts(*arguments.add(index).cast(), size) };
            Argument::Value(bytes.to_vec())
        };
        let variables = function.code.variables.iter();
        let launch = Launch {
            groups: grid.map(|side| side as usize),
            group_size: block.map(|side| side as usize),
            arguments: function.parameters.iter().enumerate().map(capture).collect(),
            variables: variables.map(|(name, place)| (name.clone(), place.0)).collect(),
            sub_group_size: function.wavefront,
            ..Launch::default()
        };
        Ok(Self { function: handle as usize, launch, shared })
    }

    pub fn submit(self, stream: &Stream) {
        let function = FUNCTIONS.get(self.function as hipFunction_t);
        require!(function.code.device == stream.device, "a kernel goes to another device's stream");
        stream.submit(None, move || {
            kernels::run(&function.name, self.launch, self.shared, function.code.device);
        });
    }
}

fn blocks_per_unit(function: &Function, threads: u32, shared: usize) -> u32 {
    (2048 / threads).min((SHARED_MEMORY / (function.static_shared + shared).max(1)) as u32)
}

/// The bytes of an ELF file, whose size HIP is not told.
unsafe fn whole_file<'a>(image: *const u8) -> Outcome<&'a [u8]> {
    // SAFETY: the caller passes a whole file.
    let first = |size| unsafe { std::slice::from_raw_parts(image, size) };
    let header = FileHeader64::<LE>::parse(first(size_of::<FileHeader64<LE>>()));
    let header = header.or(Err(hipErrorInvalidImage))?;
    let table = usize::from(header.e_shnum(LE)) * size_of::<SectionHeader64<LE>>();
    let table_end = header.e_shoff(LE) as usize + table;
    let sections = header.section_headers(LE, first(table_end)).or(Err(hipErrorInvalidImage))?;
    let ends = sections.iter().filter_map(|section| section.file_range(LE));
    Ok(first(ends.map(|(start, size)| (start + size) as usize).fold(table_end, usize::max)))
}

/// The target and the kernels. Each object that was linked in has a note of its own.
fn metadata(file: &ElfFile64<'_, LE>) -> Option<(String, Vec<Value>)> {
    let (mut target, mut kernels) = (None, Vec::new());
    for note in
        file.section_by_name(".note")?.elf_section_header().notes(LE, file.data()).ok()??
    {
        let metadata: Value = rmp_serde::from_slice(note.ok()?.desc()).ok()?;
        target = Some(metadata["amdhsa.target"].as_str()?.split_once("--")?.1.into());
        kernels.extend(metadata["amdhsa.kernels"].as_array()?.clone());
    }
    Some((target?, kernels))
}

fn variables(file: &ElfFile64<'_, LE>) -> Outcome<BTreeMap<String, (usize, usize)>> {
    let (device, mut variables) = (device::current(), BTreeMap::new());
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Data) {
        let name = symbol.name().or(Err(hipErrorInvalidImage))?;
        let Some(section) = symbol.section_index().filter(|_| !name.ends_with(".kd")) else {
            continue;
        };
        let section = file.section_by_index(section).or(Err(hipErrorInvalidImage))?;
        let size = symbol.size() as usize;
        let address =
            memory::allocate(Kind::Device(device), device, size).ok_or(hipErrorOutOfMemory)?;
        let value = section.data_range(symbol.address(), symbol.size()).ok().flatten();
        // SAFETY: the driver allocated the memory.
        unsafe { Span::new(address, size).fill(value.unwrap_or(&[0])) };
        variables.insert(name.into(), (address, size));
    }
    Ok(variables)
}

fn load(image: &[u8]) -> Outcome<Module> {
    let file = ElfFile64::<LE>::parse(image).or(Err(hipErrorInvalidImage))?;
    let (target, kernels) = metadata(&file).ok_or(hipErrorInvalidImage)?;
    let mut needs = target.split(':');
    let has = ARCHITECTURES[device::current()].split(':');
    ensure!(needs.all(|need| has.clone().any(|has| has == need)), hipErrorNoBinaryForGpu);

    let code = Arc::new(Code { device: device::current(), variables: variables(&file)? });
    let number = |value: &Value| value.as_u64().unwrap_or_else(|| violation!("bad metadata"));
    let function = |kernel: &Value| {
        let arguments = kernel[".args"].as_array().into_iter().flatten();
        let is_declared = |argument: &&Value| {
            matches!(argument[".value_kind"].as_str(), Some("by_value" | "global_buffer"))
        };
        let name = kernel[".name"].as_str().unwrap_or_default().to_owned();
        let handle: hipFunction_t = FUNCTIONS.add(Function {
            code: Arc::clone(&code),
            name: name.clone(),
            parameters: arguments
                .filter(is_declared)
                .map(|it| number(&it[".size"]) as usize)
                .collect(),
            largest_block: number(&kernel[".max_flat_workgroup_size"]) as u32,
            static_shared: number(&kernel[".group_segment_fixed_size"]) as usize,
            wavefront: number(&kernel[".wavefront_size"]) as usize,
        });
        (name, handle as usize)
    };
    let functions = kernels.iter().map(function).collect();
    Ok(Module { code, functions, image: (image.as_ptr() as usize, image.into()) })
}

entry_points! { Runtime:
    fn hipModuleLoadData(out: *mut hipModule_t, image: *const c_void) {
        *out = MODULES.add(load(whole_file(image.cast())?)?);
    }

    fn hipModuleUnload(module: hipModule_t) {
        let Module { code, functions, image: (address, image) } = MODULES.destroy(module);
        let kept = std::slice::from_raw_parts(address as *const u8, image.len());
        require!(kept == image, "a code object was freed before its module");
        functions.into_values().for_each(|handle| _ = FUNCTIONS.destroy(handle as hipFunction_t));
        code.variables.values().for_each(|&(address, _)| _ = memory::free(address));
    }

    fn hipModuleGetFunction(out: *mut hipFunction_t, module: hipModule_t, name: *const c_char) {
        let name = CStr::from_ptr(name).to_string_lossy();
        *out = *MODULES.get(module).functions.get(&*name).ok_or(hipErrorNotFound)? as _;
    }

    fn hipModuleGetGlobal(
        address: *mut hipDeviceptr_t,
        size: *mut usize,
        module: hipModule_t,
        name: *const c_char,
    ) {
        let (module, name) = (MODULES.get(module), CStr::from_ptr(name).to_string_lossy());
        require!(module.code.device == device::current(), "a module's device is not current");
        ensure!(!name.is_empty(), hipErrorInvalidValue);
        let place = module.code.variables.get(&*name).ok_or(hipErrorNotFound)?;
        (*address, *size) = (place.0 as _, place.1);
    }

    fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut i32,
        function: hipFunction_t,
        threads: i32,
        shared: usize,
    ) {
        ensure!(threads > 0, hipErrorInvalidValue);
        *blocks = blocks_per_unit(&FUNCTIONS.get(function), threads as u32, shared) as i32;
    }

    fn hipModuleLaunchKernel(
        function: hipFunction_t,
        x: u32, y: u32, z: u32,
        width: u32, height: u32, depth: u32,
        shared: u32,
        stream: hipStream_t,
        arguments: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) {
        ensure!(extra.is_null(), hipErrorInvalidValue);
        let call = Call::new(function, [x, y, z], [width, height, depth], shared, arguments)?;
        call.submit(&Stream::get(stream));
    }

    fn hipModuleLaunchCooperativeKernel(
        function: hipFunction_t,
        x: u32, y: u32, z: u32,
        width: u32, height: u32, depth: u32,
        shared: u32,
        stream: hipStream_t,
        arguments: *mut *mut c_void,
    ) {
        let call = Call::new(function, [x, y, z], [width, height, depth], shared, arguments)?;
        let each = blocks_per_unit(&FUNCTIONS.get(function), width * height * depth, call.shared);
        let blocks: usize = call.launch.groups.iter().product();
        ensure!(blocks <= (each * COMPUTE_UNITS) as usize, hipErrorCooperativeLaunchTooLarge);
        call.submit(&Stream::get(stream));
    }
}
