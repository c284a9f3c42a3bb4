//! Kernel arguments as C gives them: with each launch, or stored on the kernel beforehand.

use parking_lot::Mutex;
use smallvec::SmallVec;
use ur_core::{Access, Arg, Buffer, Kernel, MemFlags, Object, Result, ensure, error};
use ur_sys::{ExpKernelArgProperties, ExpKernelArgType, MemHandle};

use super::bytes;
use crate::marshal::borrow;

/// The limit where the driver does not tell how many arguments a kernel takes.
const MOST_ARGUMENTS: usize = 1 << 16;

/// No argument can be an empty value, so that marks a gap.
const UNSET: Arg<'static> = Arg::Value(&[]);

/// Only a launch with more arguments than this allocates.
type Args<'a> = SmallVec<[Arg<'a>; 128]>;

#[derive(Default)]
struct Stored {
    kind: Kind,
    /// A value's bytes. The room is kept when the argument is set again.
    bytes: SmallVec<[u8; 16]>,
}

#[derive(Default)]
enum Kind {
    #[default]
    Value,
    Pointer(usize),
    /// Not retained, or the kernel would delay the buffer's last release and its write-back.
    Buffer(MemHandle, Access),
    Local(usize),
}

// SAFETY: a buffer's handle can be used from any thread.
unsafe impl Send for Kind {}

type Store = Mutex<Vec<Stored>>;

pub(super) fn buffer_arg(buffer: Option<&Buffer>, access: MemFlags) -> Arg<'_> {
    let access = if access == MemFlags::READ_ONLY { Access::Read } else { Access::Write };
    buffer.map_or(Arg::Pointer(std::ptr::null()), |buffer| Arg::Buffer(buffer, access))
}

#[inline]
fn check(kernel: &Kernel, index: u32, arg: &Arg<'_>) -> Result<usize> {
    let (index, count) = (index as usize, kernel.argument_count().unwrap_or(MOST_ARGUMENTS));
    ensure!(
        index < count,
        ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
        "kernel {} has no argument {index}: it takes at most {count}",
        kernel.name()
    );
    ensure!(
        !matches!(arg, Arg::Value([]) | Arg::Local(0)),
        ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
        "argument {index} of kernel {} has size zero",
        kernel.name()
    );
    Ok(index)
}

/// Keeps an argument for the kernel's later launches.
#[inline]
pub(super) fn store(kernel: &Kernel, index: u32, arg: Arg<'_>) -> Result<()> {
    let index = check(kernel, index, &arg)?;
    let store = kernel.attachment::<Store>();
    let mut store =
        store.ok_or_else(|| error!(ERROR_INVALID_KERNEL, "the handle is no kernel"))?.lock();
    if store.len() <= index {
        store.resize_with(index + 1, Stored::default);
    }
    let Stored { kind, bytes } = &mut store[index];
    *kind = match arg {
        Arg::Value(value) => {
            bytes.clear();
            bytes.extend_from_slice(value);
            Kind::Value
        }
        Arg::Pointer(address) => Kind::Pointer(address as usize),
        Arg::Buffer(buffer, access) => Kind::Buffer(MemHandle(buffer.as_raw()), access),
        Arg::Local(size) => Kind::Local(size),
    };
    Ok(())
}

/// # Safety
/// The union holds what the type says, and what that points to lives as long as `given`.
#[inline]
unsafe fn decode(given: &ExpKernelArgProperties) -> Result<Arg<'_>> {
    // SAFETY: the caller vouches for the union.
    unsafe {
        Ok(match given.r#type {
            ExpKernelArgType::VALUE => {
                Arg::Value(bytes(given.value.value, given.size, "an argument's value")?)
            }
            ExpKernelArgType::POINTER => Arg::Pointer(given.value.pointer),
            ExpKernelArgType::MEM_OBJ => buffer_arg(
                borrow(&given.value.mem_obj_tuple.mem.0),
                given.value.mem_obj_tuple.flags,
            ),
            ExpKernelArgType::LOCAL => Arg::Local(given.size),
            _ => return Err(ur_core::Error::unsupported("samplers")),
        })
    }
}

/// Calls `launch` with the stored arguments, overridden by `given`.
///
/// # Safety
/// `given` is as [`decode`] requires, and stored buffers that it does not override are alive.
#[inline]
pub(super) unsafe fn with_arguments<T>(
    kernel: &Kernel,
    given: &[ExpKernelArgProperties],
    launch: impl FnOnce(&[Arg<'_>]) -> Result<T>,
) -> Result<T> {
    let store = kernel.existing_attachment::<Store>().map(Mutex::lock);
    let mut args = Args::new();
    for Stored { kind, bytes } in store.iter().flat_map(|store| store.iter()) {
        args.push(match kind {
            Kind::Value => Arg::Value(bytes),
            Kind::Pointer(address) => Arg::Pointer(*address as *const _),
            Kind::Buffer(handle, access) => {
                // SAFETY: the reference is only followed if the buffer is alive.
                unsafe { borrow(&handle.0) }.map_or(UNSET, |buffer| Arg::Buffer(buffer, *access))
            }
            Kind::Local(size) => Arg::Local(*size),
        });
    }
    for given in given {
        // SAFETY: the caller vouches for the argument.
        let arg = unsafe { decode(given) }?;
        let index = check(kernel, given.index, &arg)?;
        while args.len() <= index {
            args.push(UNSET);
        }
        args[index] = arg;
    }
    match args.iter().position(|arg| matches!(arg, Arg::Value([]))) {
        Some(gap) => Err(error!(
            ERROR_INVALID_KERNEL_ARGS,
            "argument {gap} of kernel {} is not set",
            kernel.name()
        )),
        None => launch(&args),
    }
}
