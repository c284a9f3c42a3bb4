use std::ffi::{CStr, c_void};

use ur_core::{
    Context, Device, Feature, Goal, Metadata, MetadataValue, Object, Program, Result, ensure,
};
use ur_sys::{
    ContextHandle, ExpProgramFlags, NativeHandle, ProgramBuildInfo, ProgramInfo,
    ProgramMetadataType, ProgramProperties, SpecializationConstantInfo,
};

use super::{Runtime, bytes, context, no_answer, release, retain, text};
use crate::ProgramCalls;
use crate::marshal::{InfoOut, Out, array, string};

/// # Safety
/// The properties list valid entries, each holding what its type says.
unsafe fn metadata(properties: Option<&ProgramProperties>) -> Result<Metadata> {
    let mut metadata = Metadata::default();
    let Some(properties) = properties else { return Ok(metadata) };
    // SAFETY: the caller vouches for the list and its entries.
    unsafe {
        for entry in array(properties.metadatas, properties.count) {
            let value = match entry.r#type {
                ProgramMetadataType::UINT32 => MetadataValue::Number(entry.value.data32.into()),
                ProgramMetadataType::UINT64 => MetadataValue::Number(entry.value.data64),
                ProgramMetadataType::STRING => {
                    MetadataValue::Text(text(string(entry.value.string).unwrap_or_default())?)
                }
                _ => MetadataValue::Bytes(bytes(entry.value.data, entry.size, "a metadata entry")?),
            };
            metadata.add(text(string(entry.name).unwrap_or_default())?, value)?;
        }
    }
    Ok(metadata)
}

fn check_flags(devices: &[Device], flags: ExpProgramFlags) -> Result<()> {
    let unresolved = flags.contains(ExpProgramFlags::ALLOW_UNRESOLVED_SYMBOLS);
    devices
        .iter()
        .filter(|_| unresolved)
        .try_for_each(|device| device.require(Feature::DynamicLink))
}

fn build(program: &Program, devices: &[Device], options: Option<&CStr>, goal: Goal) -> Result<()> {
    program.build_for(devices, text(options.unwrap_or_default())?, goal)
}

/// Writes each device's binary where the caller's array of pointers says.
fn write_binaries(program: &Program, out: InfoOut<'_>) -> Result<()> {
    let devices = program.devices();
    let Some(places) = out.reserve(devices.len() * size_of::<*mut u8>())? else { return Ok(()) };
    for (index, device) in devices.iter().enumerate() {
        // SAFETY: the caller passes a pointer for each device, null or with room for its binary.
        unsafe {
            let place = places.cast::<*mut u8>().add(index).read_unaligned();
            if !place.is_null() {
                let binary = program.binary(device)?;
                place.copy_from_nonoverlapping(binary.as_ptr(), binary.len());
            }
        }
    }
    Ok(())
}

impl ProgramCalls for Runtime {
    unsafe fn program_create_with_il(
        context: &Context,
        il: *const c_void,
        size: usize,
        properties: Option<&ProgramProperties>,
        out: Out<'_, Program>,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the module and the properties.
        let (il, metadata) = unsafe { (bytes(il, size, "the IL")?, metadata(properties)?) };
        Program::from_il_with_metadata(context, il, metadata).map(|program| out.write(program))
    }

    unsafe fn program_create_with_binary(
        context: &Context,
        devices: &[Device],
        sizes: &[usize],
        binaries: &[*const u8],
        properties: Option<&ProgramProperties>,
        out: Out<'_, Program>,
    ) -> Result<()> {
        let binary = |(device, (&size, &data)): (_, (_, &*const u8))| {
            // SAFETY: the caller vouches for each binary.
            Ok((device, unsafe { bytes(data.cast(), size, "a binary") }?))
        };
        let binaries = devices
            .iter()
            .zip(sizes.iter().zip(binaries))
            .map(binary)
            .collect::<Result<Vec<_>>>()?;
        // SAFETY: the caller vouches for the properties.
        let metadata = unsafe { metadata(properties) }?;
        Program::from_binaries(context, &binaries, metadata).map(|program| out.write(program))
    }

    fn program_retain(program: &Program) -> Result<()> {
        retain(program)
    }

    fn program_release(program: Program) -> Result<()> {
        release(program)
    }

    fn program_build(_: &Context, program: &Program, options: Option<&CStr>) -> Result<()> {
        build(program, &program.devices(), options, Goal::Executable)
    }

    fn program_build_exp(
        program: &Program,
        devices: &[Device],
        flags: ExpProgramFlags,
        options: Option<&CStr>,
    ) -> Result<()> {
        check_flags(devices, flags)?;
        build(program, devices, options, Goal::Executable)
    }

    fn program_build_exp_2025_3(
        program: &Program,
        devices: &[Device],
        options: Option<&CStr>,
    ) -> Result<()> {
        build(program, devices, options, Goal::Executable)
    }

    fn program_compile(_: &Context, program: &Program, options: Option<&CStr>) -> Result<()> {
        build(program, &program.devices(), options, Goal::Object)
    }

    /// An object may have unresolved symbols whatever the flags say.
    fn program_compile_exp(
        program: &Program,
        devices: &[Device],
        _: ExpProgramFlags,
        options: Option<&CStr>,
    ) -> Result<()> {
        build(program, devices, options, Goal::Object)
    }

    fn program_compile_exp_2025_3(
        program: &Program,
        devices: &[Device],
        options: Option<&CStr>,
    ) -> Result<()> {
        build(program, devices, options, Goal::Object)
    }

    fn program_link(
        context: &Context,
        inputs: &[Program],
        options: Option<&CStr>,
        out: Out<'_, Program>,
    ) -> Result<()> {
        let devices = inputs.first().map(Program::devices).unwrap_or_default();
        Self::program_link_exp_2025_3(context, &devices, inputs, options, out)
    }

    fn program_link_exp(
        context: &Context,
        devices: &[Device],
        flags: ExpProgramFlags,
        inputs: &[Program],
        options: Option<&CStr>,
        out: Out<'_, Program>,
    ) -> Result<()> {
        check_flags(devices, flags)?;
        Self::program_link_exp_2025_3(context, devices, inputs, options, out)
    }

    fn program_link_exp_2025_3(
        context: &Context,
        devices: &[Device],
        inputs: &[Program],
        options: Option<&CStr>,
        out: Out<'_, Program>,
    ) -> Result<()> {
        let (program, outcome) =
            Program::link_for(context, devices, inputs, text(options.unwrap_or_default())?)?;
        out.write(program);
        outcome
    }

    unsafe fn program_set_specialization_constants(
        program: &Program,
        constants: &[SpecializationConstantInfo],
    ) -> Result<()> {
        constants.iter().try_for_each(|&SpecializationConstantInfo { id, size, value }| {
            ensure!(!value.is_null(), ERROR_INVALID_VALUE, "the value of constant {id} is null");
            // SAFETY: the caller vouches for the value.
            program.set_constant(id, unsafe { bytes(value, size, "a constant") }?)
        })
    }

    fn program_get_function_pointer(
        device: &Device,
        program: &Program,
        name: &CStr,
        out: Out<'_, *mut c_void>,
    ) -> Result<()> {
        program
            .function_address(device, text(name)?)
            .map(|address| out.write(address as *mut c_void))
    }

    fn program_get_global_variable_pointer(
        device: &Device,
        program: &Program,
        name: &CStr,
        size: Option<Out<'_, usize>>,
        address: Out<'_, *mut c_void>,
    ) -> Result<()> {
        let global = program.global(device, text(name)?)?;
        size.into_iter().for_each(|size| size.write(global.size));
        address.write(global.address);
        Ok(())
    }

    fn program_get_info(program: &Program, query: ProgramInfo, out: InfoOut<'_>) -> Result<()> {
        match query {
            ProgramInfo::BINARIES => write_binaries(program, out),
            ProgramInfo::IL => out.bytes(program.il().ok_or_else(|| no_answer(query))?),
            _ => answer!(out, query, ProgramInfo, program_info {
                REFERENCE_COUNT => program.reference_count(),
                CONTEXT => ContextHandle(program.context().as_raw()),
                NUM_DEVICES => program.devices().len() as u32,
                DEVICES => context::handles(&program.devices()),
                BINARY_SIZES => program.devices().iter().map(|device| Ok(program.binary(device)?.len())).collect::<Result<_>>()?,
                NUM_KERNELS => program.kernel_names()?.len(),
                KERNEL_NAMES => program.kernel_names()?.join(";"),
            }),
        }
    }

    fn program_get_build_info(
        program: &Program,
        device: &Device,
        query: ProgramBuildInfo,
        out: InfoOut<'_>,
    ) -> Result<()> {
        let report = program.report(device)?;
        answer!(out, query, ProgramBuildInfo, program_build_info {
            STATUS => report.status,
            OPTIONS => report.options,
            LOG => report.log,
            BINARY_TYPE => report.product,
        })
    }

    fn program_get_native_handle(program: &Program, out: Out<'_, NativeHandle>) -> Result<()> {
        program.native_handle().map(|handle| out.write(handle))
    }
}
