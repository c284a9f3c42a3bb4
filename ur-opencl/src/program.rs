//! Programs: from SPIR-V, binaries or OpenCL C; built, compiled and linked.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

use ur_core::backend::{self, Build, Built, Source, downcast};
use ur_core::sys::InfoValue;
use ur_core::{Error, Feature, Global, Goal, KernelHints, Result, ResultCode, ensure, error};

use crate::context::Context;
use crate::driver::{Api, Owned, Raw, call, check_made, cl, create, invoke, query, recode};
use crate::kernel::Kernel;

/// The first line of a "binary" that is OpenCL C.
const TEXT_MARK: &[u8] = b"//!opencl-c";

pub struct Program {
    handle: Owned,
    context: Context,
    /// `None` if it came from a link.
    source: Option<Source>,
    constants: BTreeMap<u32, Vec<u8>>,
    /// The options and the product of each device's last build, if that worked.
    builds: BTreeMap<usize, (CString, Goal)>,
}

/// The OpenCL C in a binary, without a byte order mark or terminator.
fn text_of(binary: &[u8]) -> Option<&[u8]> {
    let text = binary.strip_prefix("\u{feff}".as_bytes()).unwrap_or(binary);
    let text = text.starts_with(TEXT_MARK).then_some(text)?.split(|&byte| byte == 0).next()?;
    (text.split(|&byte| byte == b'\n').next()?.trim_ascii_end() == TEXT_MARK).then_some(text)
}

fn create_from_il(context: &Context, il: &[u8]) -> Result<Raw> {
    let (khr, raw, size, il) = (context.extensions(), context.raw(), il.len(), il.as_ptr().cast());
    // SAFETY: every device of the context has the function that is called.
    let made = unsafe {
        if context.all_have(Feature::IlProgramCore) {
            create!(clCreateProgramWithIL(raw, il, size))
        } else if context.all_have(Feature::IlProgramKhr) {
            create!(khr.clCreateProgramWithILKHR(raw, il, size))
        } else {
            let lacks = [Feature::IlProgramCore, Feature::IlProgramKhr].map(|way| {
                let lack = context.devices().iter().find_map(|device| device.require(way).err());
                lack.map(|error| error.message().to_owned()).unwrap_or_default()
            });
            let lacks = lacks.join("; and ");
            Err(error!(
                ERROR_UNSUPPORTED_FEATURE,
                "the devices share no way to load SPIR-V: {lacks}"
            ))
        }
    };
    made.map_err(|error| recode(error, &[cl::CL_INVALID_VALUE], ResultCode::ERROR_INVALID_BINARY))
}

fn create_from_binaries(context: &Context, binaries: &[(usize, Vec<u8>)]) -> Result<Raw> {
    let text = text_of(&binaries[0].1);
    ensure!(
        binaries.iter().all(|(_, binary)| text_of(binary) == text),
        ERROR_INVALID_BINARY,
        "a program in OpenCL C must have the same text for all its devices"
    );
    if let Some(text) = text {
        let (start, size) = (text.as_ptr().cast(), text.len());
        // SAFETY: there is one string, of that size.
        return unsafe {
            create!(clCreateProgramWithSource(context.raw(), 1, &raw const start, &raw const size))
        };
    }
    let ids: Vec<_> = binaries.iter().map(|&(device, _)| context.id(device)).collect();
    let (starts, sizes): (Vec<_>, Vec<_>) =
        binaries.iter().map(|(_, binary)| (binary.as_ptr(), binary.len())).unzip();
    let mut statuses = vec![0; ids.len()];
    // SAFETY: the four lists have the same length.
    unsafe {
        create!(clCreateProgramWithBinary(
            context.raw(),
            ids.len() as u32,
            ids.as_ptr(),
            sizes.as_ptr(),
            starts.as_ptr(),
            statuses.as_mut_ptr()
        ))
    }
}

impl Program {
    pub fn new(context: &Context, source: &Source) -> Result<Self> {
        let raw = match source {
            Source::Il(il) => create_from_il(context, il),
            Source::Binaries(binaries) => create_from_binaries(context, binaries),
        }?;
        // SAFETY: the program is new.
        Ok(unsafe { Self::adopt(context, raw, Some(source.clone())) })
    }

    /// # Safety
    /// The caller gives up a reference to a program of `context`.
    unsafe fn adopt(context: &Context, raw: Raw, source: Option<Source>) -> Self {
        // SAFETY: as the caller vouches.
        let handle = unsafe { Owned::new(raw, Api::clReleaseProgram) };
        let (constants, builds) = Default::default();
        Self { handle, context: context.clone(), source, constants, builds }
    }

    pub fn link(
        context: &Context,
        inputs: &[&dyn backend::Program],
        build: &Build<'_>,
        logs: &mut Vec<String>,
    ) -> Result<Self> {
        let (mut objects, mut compiled_here) = (Vec::new(), Vec::new());
        for &input in inputs {
            let mut input = downcast::<Self>(input)?;
            let is_object = |device| matches!(input.builds.get(device), Some((_, Goal::Object)));
            // OpenCL links only objects.
            if input.is_compilable() && !build.devices.iter().all(is_object) {
                let mut copy = input.unbuilt_copy()?;
                for &device in build.devices {
                    let options = input.builds.get(&device).map_or(c"", |(options, _)| options);
                    let compile = Build { devices: &[device], options, goal: Goal::Object };
                    copy.run(&compile).inspect_err(|_| *logs = copy.logs(build))?;
                }
                input = compiled_here.push_mut(copy);
            }
            objects.push(input.handle.raw());
        }
        let ids: Vec<_> = build.devices.iter().map(|&device| context.id(device)).collect();
        let mut status = cl::CL_SUCCESS;
        // SAFETY: the lists have the lengths given, and hold live objects of the context.
        let made = unsafe {
            invoke!(clLinkProgram(
                context.raw(),
                ids.len() as u32,
                ids.as_ptr(),
                build.options.as_ptr(),
                objects.len() as u32,
                objects.as_ptr(),
                None,
                null_mut(),
                &raw mut status
            ))
        };
        // A link that fails may still make a program, to hold its log.
        let program = made.filter(|raw| !raw.is_null()).map(|raw| {
            // SAFETY: the program is new.
            unsafe { Self::adopt(context, raw, None) }
        });
        *logs = program.as_ref().map(|program| program.logs(build)).unwrap_or_default();
        let failures = [cl::CL_INVALID_BINARY, cl::CL_BUILD_PROGRAM_FAILURE];
        check_made("clLinkProgram", made, status)
            .map_err(|error| recode(error, &failures, ResultCode::ERROR_PROGRAM_LINK_FAILURE))?;
        let mut program = program.ok_or_else(|| error!(ERROR_UNKNOWN, "the link made nothing"))?;
        program.record(build);
        Ok(program)
    }

    fn ask<T: InfoValue>(&self, name: cl::cl_program_info) -> Result<T> {
        // SAFETY: the program is live.
        unsafe { query!(clGetProgramInfo(self.handle.raw(), name)) }
    }

    /// Whether it is made from SPIR-V or text.
    fn is_compilable(&self) -> bool {
        match &self.source {
            Some(Source::Il(_)) => true,
            Some(Source::Binaries(binaries)) => text_of(&binaries[0].1).is_some(),
            None => false,
        }
    }

    fn unbuilt_copy(&self) -> Result<Self> {
        let source = self.source.as_ref().ok_or_else(|| Error::unsupported("way to relink"))?;
        let mut copy = Self::new(&self.context, source)?;
        for (&id, value) in &self.constants {
            backend::Program::set_constant(&mut copy, id, value)?;
        }
        Ok(copy)
    }

    fn record(&mut self, build: &Build<'_>) {
        self.builds.extend(
            build.devices.iter().map(|&device| (device, (build.options.into(), build.goal))),
        );
        // Its variables are new memory.
        self.context.note_new_memory();
    }

    fn run(&mut self, build: &Build<'_>) -> Result<()> {
        let ids: Vec<_> = build.devices.iter().map(|&device| self.context.id(device)).collect();
        let (raw, count, options) = (self.handle.raw(), ids.len() as u32, build.options.as_ptr());
        self.builds.retain(|device, _| !build.devices.contains(device));
        // SAFETY: the list has the length given, and without a callback both calls block.
        unsafe {
            match build.goal {
                Goal::Executable => {
                    call!(clBuildProgram(raw, count, ids.as_ptr(), options, None, null_mut()))?;
                }
                Goal::Object if self.is_compilable() => call!(clCompileProgram(
                    raw,
                    count,
                    ids.as_ptr(),
                    options,
                    0,
                    null(),
                    null(),
                    None,
                    null_mut()
                ))?,
                // A binary is compiled already.
                Goal::Object => {}
            }
        }
        self.record(build);
        Ok(())
    }

    /// OpenCL refuses to build a program that has kernels, so those keep the old one.
    fn run_on_copy(&mut self, build: &Build<'_>) -> Result<()> {
        let mut copy = self.unbuilt_copy()?;
        for (device, (options, goal)) in &self.builds {
            copy.run(&Build { devices: &[*device], options, goal: *goal })?;
        }
        *self = copy;
        self.run(build)
    }

    fn logs(&self, build: &Build<'_>) -> Vec<String> {
        let log = |&device: &usize| {
            let (raw, id) = (self.handle.raw(), self.context.id(device));
            // SAFETY: the program is live.
            unsafe { query!(clGetProgramBuildInfo(raw, id, cl::CL_PROGRAM_BUILD_LOG)) }
                .unwrap_or_else(|error| format!("no log: {}", error.message()))
        };
        build.devices.iter().map(log).collect()
    }
}

impl backend::Program for Program {
    fn build(&mut self, build: &Build<'_>) -> Built<()> {
        let result = self.run(build).or_else(|error| match error.driver_code() {
            Some(cl::CL_INVALID_OPERATION) => self.run_on_copy(build),
            _ => Err(error),
        });
        Built { result, logs: self.logs(build) }
    }

    fn set_constant(&mut self, id: u32, value: &[u8]) -> Result<()> {
        let (raw, size, bytes) = (self.handle.raw(), value.len(), value.as_ptr().cast());
        // SAFETY: the core has checked the feature, and the value has that size.
        unsafe { call!(clSetProgramSpecializationConstant(raw, id, size, bytes)) }
            .map_err(|error| error.context(format_args!("constant {id}")))?;
        self.constants.insert(id, value.into());
        Ok(())
    }

    fn binary(&self, device: usize) -> Result<Vec<u8>> {
        if !self.builds.contains_key(&device) {
            let Some(Source::Binaries(binaries)) = &self.source else { return Ok(Vec::new()) };
            let own = binaries.iter().find(|(owner, _)| *owner == device);
            return Ok(own.map(|(_, binary)| binary.clone()).unwrap_or_default());
        }
        let ids: Vec<Raw> = self.ask(cl::CL_PROGRAM_DEVICES)?;
        let sizes: Vec<usize> = self.ask(cl::CL_PROGRAM_BINARY_SIZES)?;
        let mut binaries: Vec<_> = sizes.into_iter().map(|size| vec![0u8; size]).collect();
        let place =
            |binary: &mut Vec<u8>| if binary.is_empty() { null_mut() } else { binary.as_mut_ptr() };
        let mut places: Vec<_> = binaries.iter_mut().map(place).collect();
        let (size, places) = (size_of_val(&places[..]), places.as_mut_ptr().cast());
        // SAFETY: each place has the size that the driver asked for.
        unsafe {
            call!(clGetProgramInfo(
                self.handle.raw(),
                cl::CL_PROGRAM_BINARIES,
                size,
                places,
                null_mut()
            ))
        }?;
        // PoCL lists a sub-device's program under its parent.
        let position = ids.iter().position(|&id| id == self.context.id(device)).unwrap_or(0);
        Ok(binaries.into_iter().nth(position).unwrap_or_default())
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        let names: String = self.ask(cl::CL_PROGRAM_KERNEL_NAMES)?;
        Ok(names.split(';').filter(|name| !name.is_empty()).map(String::from).collect())
    }

    fn create_kernel(&self, name: &CStr, hints: &KernelHints) -> Result<Box<dyn backend::Kernel>> {
        let executable = self.builds.iter().find(|(_, (_, goal))| *goal == Goal::Executable);
        let device = executable.map_or(0, |(&device, _)| device);
        // SAFETY: the program is live, and the name is terminated.
        let handle = unsafe {
            Owned::new(
                create!(clCreateKernel(self.handle.raw(), name.as_ptr()))?,
                Api::clReleaseKernel,
            )
        };
        Ok(Box::new(Kernel::new(&self.context, handle, device, *hints)?))
    }

    fn global(&self, device: usize, symbol: &CStr) -> Result<Global> {
        let (intel, id) = (self.context.extensions(), self.context.id(device));
        let (mut size, mut address) = (0, null_mut());
        // SAFETY: the program is built for the device, and the name is terminated.
        unsafe {
            call!(intel.clGetDeviceGlobalVariablePointerINTEL(
                id,
                self.handle.raw(),
                symbol.as_ptr(),
                &raw mut size,
                &raw mut address
            ))
        }?;
        Ok(Global { address, size })
    }

    fn function_address(&self, device: usize, name: &CStr) -> Result<usize> {
        let (intel, id, mut address) = (self.context.extensions(), self.context.id(device), 0);
        // SAFETY: the program is built for the device, and the name is terminated.
        let found = unsafe {
            call!(intel.clGetDeviceFunctionPointerINTEL(
                id,
                self.handle.raw(),
                name.as_ptr(),
                &raw mut address
            ))
        };
        let Err(error) = found else { return Ok(address as usize) };
        let is_kernel =
            self.kernel_names()?.iter().any(|kernel| kernel.as_bytes() == name.to_bytes());
        let code = match is_kernel {
            true => ResultCode::ERROR_FUNCTION_ADDRESS_NOT_AVAILABLE,
            false => ResultCode::ERROR_INVALID_KERNEL_NAME,
        };
        Err(recode(error, &[cl::CL_INVALID_ARG_VALUE], code)
            .context(format_args!("function {name:?}")))
    }

    fn native_handle(&self) -> Result<usize> {
        Ok(self.handle.raw() as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::text_of;

    #[test]
    fn text_is_known_by_its_whole_first_line() {
        let text = |binary: &'static str| {
            text_of(binary.as_bytes()).map(|text| str::from_utf8(text).unwrap())
        };
        assert_eq!(text("//!opencl-c\nx\0"), Some("//!opencl-c\nx"));
        assert_eq!(text("\u{feff}//!opencl-c \r\nx"), Some("//!opencl-c \r\nx"));
        assert_eq!([text("//!opencl-cpp\nx"), text("x\n//!opencl-c\n")], [None, None]);
    }
}
