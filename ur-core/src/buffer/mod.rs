//! Buffers: memory without a fixed address, which follows its commands between devices.

mod mapping;
mod storage;

use std::ffi::c_void;

use bytemuck::Pod;
use mapping::Mapping;
use parking_lot::Mutex;
use storage::Storage;

use crate::backend::{Buffers, Command, Memory};
use crate::handle::{Handle, object, recycled};
use crate::{Access, Arg, Context, Device, MemFlags, Operand, Result, Slice, device_info, ensure};

object! {
    /// Bytes that any device of a context can use, on backends without USM too.
    ///
    /// Commands in flight need not keep it alive: its memory is reused only after they complete.
    Buffer(BufferState)
}

pub(crate) struct BufferState {
    contents: Contents,
    mappings: Mutex<Vec<Mapping>>,
    size: usize,
    flags: MemFlags,
    context: Context,
}

enum Contents {
    Own(Storage),
    /// Part of a buffer that has its own storage.
    Window {
        root: Buffer,
        offset: usize,
        native: Option<usize>,
    },
}

impl Contents {
    #[inline]
    fn storage(&self) -> &Storage {
        match self {
            Self::Own(storage) => storage,
            Self::Window { root, .. } => root.storage(),
        }
    }
}

/// The host memory that a buffer is made with.
#[derive(Clone, Copy, Debug)]
pub enum HostData {
    /// None: the contents start out unspecified.
    None,
    /// The first contents are copied from here.
    Copy(*const c_void),
    /// The first contents are here, and it shows them while mapped and after the last release.
    Use(*mut c_void),
}

recycled!(BufferState);

impl Drop for BufferState {
    #[inline]
    fn drop(&mut self) {
        for mapping in std::mem::take(self.mappings.get_mut()) {
            mapping.abandon(&self.context, self.contents.storage().memory(0));
        }
        match self.contents {
            Contents::Own(ref storage) => storage.release(&self.context, self.size),
            Contents::Window { native: Some(handle), .. } => {
                storage::free_native(&self.context, handle, self.size);
            }
            Contents::Window { .. } => {}
        }
    }
}

impl Buffer {
    /// Makes a buffer of `size` bytes whose contents start out unspecified.
    pub fn new(context: &Context, size: usize) -> Result<Self> {
        // SAFETY: there is no host memory.
        unsafe { Self::with_host_data(context, size, MemFlags::READ_WRITE, HostData::None) }
    }

    /// Makes a buffer that holds a copy of `values`.
    pub fn from_slice<T: Pod>(context: &Context, values: &[T]) -> Result<Self> {
        let data = HostData::Copy(values.as_ptr().cast());
        // SAFETY: the values are copied before the borrow ends.
        unsafe { Self::with_host_data(context, size_of_val(values), MemFlags::READ_WRITE, data) }
    }

    /// Makes a buffer. Of `flags` only the kernels' access matters: `READ_ONLY` or `WRITE_ONLY`.
    ///
    /// # Safety
    /// The host memory holds `size` bytes. For [`HostData::Use`] it stays valid, and is touched
    /// only through mappings, until the last reference is gone and its commands are complete.
    #[inline]
    pub unsafe fn with_host_data(
        context: &Context,
        size: usize,
        flags: MemFlags,
        data: HostData,
    ) -> Result<Self> {
        ensure!(
            size != 0 && isize::try_from(size).is_ok(),
            ERROR_INVALID_BUFFER_SIZE,
            "a buffer cannot have {size} bytes"
        );
        let (first, host) = match data {
            HostData::None => (None, None),
            HostData::Copy(first) => (Some(first as usize), None),
            HostData::Use(host) => (Some(host as usize), Some(host as usize)),
        };
        ensure!(first != Some(0), ERROR_INVALID_HOST_PTR, "the buffer's host memory is null");
        // SAFETY: the caller vouches for the host memory.
        let storage = unsafe { Storage::new(context, size, host) }?;
        let first = first.filter(|_| !storage.is_borrowed());
        let buffer = Self::assemble(context, size, flags, Contents::Own(storage));
        if let Some(first) = first {
            buffer.bring_to(0, Access::Write)?;
            let (to, from) = (buffer.memory(0), Memory::Address(first));
            // SAFETY: the caller vouches for the host memory, and nobody else has the buffer yet.
            unsafe { context.run(0, &Command::Copy { to, from, size }) }?;
        }
        Ok(buffer)
    }

    #[inline]
    fn assemble(context: &Context, size: usize, flags: MemFlags, contents: Contents) -> Self {
        let (mappings, context) = (Mutex::default(), context.clone());
        Self(Handle::new(BufferState { contents, mappings, size, flags, context }))
    }

    /// A buffer that is `size` bytes of this one, from `offset` on.
    ///
    /// `offset` must be a multiple of some device's `MEM_BASE_ADDR_ALIGN`. `flags` may narrow the
    /// kernels' access but not widen it; empty flags keep it.
    pub fn sub_buffer(&self, offset: usize, size: usize, flags: MemFlags) -> Result<Self> {
        let Contents::Own(storage) = &self.0.contents else {
            return Err(crate::error!(
                ERROR_INVALID_MEM_OBJECT,
                "a sub-buffer cannot have sub-buffers"
            ));
        };
        ensure!(size != 0, ERROR_INVALID_BUFFER_SIZE, "a sub-buffer cannot be empty");
        self.check_range(offset, size)
            .map_err(|error| error.with_code(crate::ResultCode::ERROR_INVALID_BUFFER_SIZE))?;
        let access = MemFlags::READ_WRITE | MemFlags::READ_ONLY | MemFlags::WRITE_ONLY;
        let (asked, narrowed) = (flags & access, self.0.flags & (access - MemFlags::READ_WRITE));
        ensure!(
            narrowed.is_empty() || narrowed.contains(asked),
            ERROR_INVALID_VALUE,
            "a sub-buffer of a {narrowed:?} buffer cannot be {asked:?}"
        );
        let bits = self
            .context()
            .devices()
            .iter()
            .map(|device| device.info(device_info::MEM_BASE_ADDR_ALIGN));
        let align = bits
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .min()
            .map_or(1, |bits| bits.div_ceil(8) as usize);
        ensure!(
            offset.is_multiple_of(align),
            ERROR_MISALIGNED_SUB_BUFFER_OFFSET,
            "a sub-buffer must start at a multiple of {align} bytes, not at {offset}"
        );
        let native = match self.context().backend().buffers() {
            Buffers::Native(driver) => {
                // SAFETY: the handle is this buffer's own.
                Some(unsafe { driver.window(storage.memory(0).raw(), offset, size) }?)
            }
            _ => None,
        };
        let contents = Contents::Window { root: self.clone(), offset, native };
        Ok(Self::assemble(self.context(), size, asked | narrowed, contents))
    }

    /// The context that it belongs to.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Its size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// The buffer as a kernel argument that may be read and written.
    pub fn arg(&self) -> Arg<'_> {
        Arg::Buffer(self, Access::Write)
    }

    /// As many whole `T`s as it holds, for copies and fills.
    pub fn all<T: Pod>(&self) -> Slice<'_, T> {
        let len = self.size().checked_div(size_of::<T>()).unwrap_or(0);
        Slice::new(self.context(), Operand::Buffer(self, 0), len)
    }

    /// The driver's handle or address of the buffer on a device, with the contents current there.
    /// Every buffer has one, whatever the device's features.
    #[inline]
    pub fn native_handle(&self, device: &Device) -> Result<usize> {
        let device = self.context().index_of(device)?;
        let _migration = self.migrates().then(|| self.context().0.migration.lock());
        self.prepare(device, self.kernel_access(Access::Write))?;
        Ok(self.argument(device).raw())
    }

    /// The buffer that has the storage, and where this one starts in it.
    #[inline]
    pub(crate) fn root(&self) -> (&Self, usize) {
        match &self.0.contents {
            Contents::Own(_) => (self, 0),
            Contents::Window { root, offset, .. } => (root, *offset),
        }
    }

    #[inline]
    fn storage(&self) -> &Storage {
        self.0.contents.storage()
    }

    #[inline]
    pub(crate) fn check_range(&self, offset: usize, size: usize) -> Result<()> {
        ensure!(
            offset.checked_add(size).is_some_and(|end| end <= self.size()),
            ERROR_INVALID_SIZE,
            "{size} bytes at offset {offset} are outside a buffer of {}",
            self.size()
        );
        Ok(())
    }

    /// What a kernel that asks for `access` can do.
    #[inline]
    pub(crate) fn kernel_access(&self, access: Access) -> Access {
        if self.0.flags.contains(MemFlags::READ_ONLY) { Access::Read } else { access }
    }

    /// Whether using the buffer needs the context's migration lock.
    #[inline]
    pub(crate) fn migrates(&self) -> bool {
        self.storage().migrates()
    }

    #[inline]
    fn bring_to(&self, device: usize, access: Access) -> Result<()> {
        self.storage().bring_to(self.context(), self.root().0.size(), device, access)
    }

    /// Readies the buffer for a command on `device`.
    #[inline]
    pub(crate) fn prepare(&self, device: usize, access: Access) -> Result<()> {
        self.storage().note_use(access);
        self.bring_to(device, access)
    }

    /// Its first byte as `device` sees it, once it is prepared there.
    ///
    /// A window's is a place in its parent, since some drivers ignore a sub-buffer's origin in fills.
    #[inline]
    pub(crate) fn memory(&self, device: usize) -> Memory {
        self.storage().memory(device).offset(self.root().1)
    }

    /// The same with no offset, as kernels and interop callers need it.
    #[inline]
    pub(crate) fn argument(&self, device: usize) -> Memory {
        match self.0.contents {
            Contents::Window { native: Some(buffer), .. } => Memory::Native { buffer, offset: 0 },
            _ => self.memory(device),
        }
    }
}
