//! Any loader of the C API as a subject.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{CString, c_char, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use libloading::Library;
use ur_runtime::UsmKind;
use ur_runtime::sys::*;

use super::subject::{IMAGES, Launch, Subject};

/// Any handle, or any other pointer that is only passed on.
type Raw = usize;

type Release = unsafe extern "C" fn(Raw) -> ResultCode;

macro_rules! functions {
    ($($name:ident($($type:ty),*);)*) => {
        struct Functions {
            $($name: unsafe extern "C" fn($($type),*) -> ResultCode,)*
        }

        impl Functions {
            fn find(library: &'static Library) -> Result<Self> {
                let lacks = |name| format!("the loader lacks {name}; one of oneAPI 2026.0 or later is needed");
                // SAFETY: the types are those of ur_api.h.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name)).with_context(|| lacks(stringify!($name)))?,)* }) }
            }
        }
    };
}

functions! {
    urLoaderInit(u32, Raw);
    urAdapterGet(u32, *mut Raw, *mut u32);
    urPlatformGet(Raw, u32, *mut Raw, *mut u32);
    urDeviceGetSelected(Raw, DeviceType, u32, *mut Raw, *mut u32);
    urDeviceSelectBinary(Raw, *const DeviceBinary, u32, *mut u32);
    urContextCreate(u32, *const Raw, Raw, *mut Raw);
    urProgramCreateWithIL(Raw, *const u8, usize, Raw, *mut Raw);
    urProgramCreateWithBinary(Raw, u32, *const Raw, *const usize, *const *const u8, Raw, *mut Raw);
    urProgramBuild(Raw, Raw, *const c_char);
    urKernelCreate(Raw, *const c_char, *mut Raw);
    urKernelRelease(Raw);
    urQueueCreate(Raw, Raw, *const QueueProperties, *mut Raw);
    urQueueFinish(Raw);
    urQueueRelease(Raw);
    urEventRelease(Raw);
    urUSMHostAlloc(Raw, Raw, Raw, usize, *mut Raw);
    urUSMDeviceAlloc(Raw, Raw, Raw, Raw, usize, *mut Raw);
    urUSMSharedAlloc(Raw, Raw, Raw, Raw, usize, *mut Raw);
    urUSMFree(Raw, Raw);
    urUSMGetMemAllocInfo(Raw, Raw, UsmAllocInfo, usize, *mut UsmType, *mut usize);
    urMemBufferCreate(Raw, MemFlags, usize, Raw, *mut Raw);
    urMemGetNativeHandle(Raw, Raw, *mut Raw);
    urMemRelease(Raw);
    urEnqueueUSMMemcpy(Raw, bool, Raw, Raw, usize, u32, *const Raw, *mut Raw);
    urEnqueueUSMFill(Raw, Raw, usize, *const u8, usize, u32, *const Raw, *mut Raw);
    urEnqueueKernelLaunchWithArgsExp(
        Raw, Raw, u32, *const usize, *const usize, *const usize, u32, *const ExpKernelArgProperties, Raw, u32, *const Raw, *mut Raw
    );
}

/// Calls a function. With `=> out`, it gives what the function wrote to its last argument.
macro_rules! call {
    ($functions:expr, $name:ident($($argument:expr),*) => out) => {{
        let mut out = Default::default();
        call!($functions, $name($($argument,)* &raw mut out)).map(|()| out)
    }};
    ($functions:expr, $name:ident($($argument:expr),*)) => {
        check(($functions.$name)($($argument),*), stringify!($name))
    };
}

#[inline]
fn check(code: ResultCode, function: &str) -> Result<()> {
    ensure!(code == ResultCode::SUCCESS, "{function} failed with {code:?}");
    Ok(())
}

/// The handles that a function lists. One that fails lists none, as an adapter with no driver does.
fn list(get: impl Fn(u32, *mut Raw, *mut u32) -> ResultCode) -> Vec<Raw> {
    let mut count = 0;
    get(0, null_mut(), &mut count);
    let mut handles = vec![0; count as usize];
    if count == 0 || get(count, handles.as_mut_ptr(), null_mut()) != ResultCode::SUCCESS {
        handles.clear();
    }
    handles
}

/// A handle that is released when it is dropped.
pub struct Owned(Raw, Release);

impl Drop for Owned {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this is our one reference, and the function that releases its kind.
        unsafe { (self.1)(self.0) };
    }
}

pub struct Loader {
    ur: Functions,
    device: Raw,
    context: Raw,
    program: Raw,
}

impl Loader {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: the user named this library as a loader. It is never unloaded, and each call keeps
        // the C API's contract.
        unsafe {
            let library =
                Library::new(path).with_context(|| format!("cannot load {}", path.display()))?;
            let ur = Functions::find(Box::leak(Box::new(library)))?;
            call!(ur, urLoaderInit(0, 0))?;
            let adapters = list(|room, all, count| (ur.urAdapterGet)(room, all, count));
            let platforms = adapters
                .into_iter()
                .flat_map(|one| list(|room, all, count| (ur.urPlatformGet)(one, room, all, count)));
            let mut devices = platforms.flat_map(|one| {
                list(|room, all, count| {
                    (ur.urDeviceGetSelected)(one, DeviceType::ALL, room, all, count)
                })
            });
            let device = devices.next().context("the loader does not show the device")?;
            drop(devices);
            let context = call!(ur, urContextCreate(1, &device, 0) => out)?;

            let targets = crate::images::TARGETS
                .iter()
                .map(|target| CString::new(*target))
                .collect::<Result<Vec<_>, _>>()?;
            let choices: Vec<_> = targets
                .iter()
                .map(|target| DeviceBinary {
                    device_target_spec: target.as_ptr(),
                    ..Default::default()
                })
                .collect();
            let choice: u32 = call!(ur, urDeviceSelectBinary(device, choices.as_ptr(), choices.len() as u32) => out)?;
            let target =
                crate::images::TARGETS.get(choice as usize).context("the loader chose no image")?;
            let image = IMAGES.image(target);
            let program = match *target {
                "spir64" => {
                    call!(ur, urProgramCreateWithIL(context, image.as_ptr(), image.len(), 0) => out)
                }
                _ => {
                    call!(ur, urProgramCreateWithBinary(context, 1, &device, &image.len(), &image.as_ptr(), 0) => out)
                }
            }?;
            call!(ur, urProgramBuild(context, program, null()))?;
            Ok(Self { ur, device, context, program })
        }
    }
}

impl Subject for Loader {
    type Queue = Owned;
    type Kernel = Owned;
    type Event = Owned;

    fn queue(&self, flags: QueueFlags) -> Result<Owned> {
        let properties = QueueProperties { flags, ..Default::default() };
        // SAFETY: the handles are alive.
        let queue = unsafe {
            call!(self.ur, urQueueCreate(self.context, self.device, &properties) => out)
        }?;
        Ok(Owned(queue, self.ur.urQueueRelease))
    }

    fn kernel(&self, name: &str) -> Result<Owned> {
        let name = CString::new(name)?;
        // SAFETY: the program is alive.
        let kernel = unsafe { call!(self.ur, urKernelCreate(self.program, name.as_ptr()) => out) }?;
        Ok(Owned(kernel, self.ur.urKernelRelease))
    }

    fn allocate(&self, kind: UsmKind, size: usize) -> Result<usize> {
        // SAFETY: the handles are alive.
        unsafe {
            match kind {
                UsmKind::Host => call!(self.ur, urUSMHostAlloc(self.context, 0, 0, size) => out),
                UsmKind::Device => {
                    call!(self.ur, urUSMDeviceAlloc(self.context, self.device, 0, 0, size) => out)
                }
                UsmKind::Shared => {
                    call!(self.ur, urUSMSharedAlloc(self.context, self.device, 0, 0, size) => out)
                }
            }
        }
    }

    unsafe fn free(&self, address: usize) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe { call!(self.ur, urUSMFree(self.context, address)) }
    }

    fn cycle_buffer(&self, size: usize) -> Result<()> {
        // SAFETY: the handles are alive.
        unsafe {
            let buffer = call!(self.ur, urMemBufferCreate(self.context, MemFlags::READ_WRITE, size, 0) => out)?;
            let buffer = Owned(buffer, self.ur.urMemRelease);
            call!(self.ur, urMemGetNativeHandle(buffer.0, self.device, &mut 0))
        }
    }

    fn is_device_memory(&self, address: usize) -> Result<bool> {
        let mut kind = UsmType::UNKNOWN;
        // SAFETY: the context is alive, and the answer fits.
        unsafe {
            call!(
                self.ur,
                urUSMGetMemAllocInfo(
                    self.context,
                    address,
                    UsmAllocInfo::TYPE,
                    4,
                    &mut kind,
                    null_mut()
                )
            )
        }?;
        Ok(kind == UsmType::DEVICE)
    }

    unsafe fn launch(
        &self,
        queue: &Owned,
        kernel: &Owned,
        launch: Launch,
        after: Option<&Owned>,
    ) -> Result<Option<Owned>> {
        let argument = |index, r#type, size, pointer: *const c_void| ExpKernelArgProperties {
            index,
            r#type,
            size,
            value: ExpKernelArgValue { pointer },
            ..Default::default()
        };
        let args = [
            argument(0, ExpKernelArgType::POINTER, size_of::<usize>(), launch.counter as _),
            argument(
                1,
                ExpKernelArgType::VALUE,
                size_of::<u32>(),
                (&raw const launch.amount).cast(),
            ),
        ];
        let (waits, after) = after.map_or((0, null()), |event| (1, &raw const event.0));
        let mut event = 0;
        let out = if launch.signal { &raw mut event } else { null_mut() };
        let (items, group) = (&launch.items, &launch.group);
        // SAFETY: these are the kernels' arguments, and the caller vouches for the counter.
        unsafe {
            call!(
                self.ur,
                urEnqueueKernelLaunchWithArgsExp(
                    queue.0,
                    kernel.0,
                    1,
                    null(),
                    items,
                    group,
                    2,
                    args.as_ptr(),
                    0,
                    waits,
                    after,
                    out
                )
            )
        }?;
        Ok(launch.signal.then(|| Owned(event, self.ur.urEventRelease)))
    }

    unsafe fn copy(
        &self,
        queue: &Owned,
        to: usize,
        from: usize,
        size: usize,
        blocking: bool,
    ) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            call!(
                self.ur,
                urEnqueueUSMMemcpy(queue.0, blocking, to, from, size, 0, null(), null_mut())
            )
        }
    }

    unsafe fn fill(&self, queue: &Owned, to: usize, pattern: &[u8], size: usize) -> Result<()> {
        // SAFETY: the caller keeps the trait's contract.
        unsafe {
            call!(
                self.ur,
                urEnqueueUSMFill(
                    queue.0,
                    to,
                    pattern.len(),
                    pattern.as_ptr(),
                    size,
                    0,
                    null(),
                    null_mut()
                )
            )
        }
    }

    fn finish(&self, queue: &Owned) -> Result<()> {
        // SAFETY: the queue is alive.
        unsafe { call!(self.ur, urQueueFinish(queue.0)) }
    }
}
