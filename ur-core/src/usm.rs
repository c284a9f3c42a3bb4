//! Unified shared memory: allocations that kernels reach through plain pointers.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use bytemuck::Pod;

use crate::backend::{Command, Memory, MemoryKind};
use crate::pool::{Found, Heap};
use crate::{Arg, Context, Device, Feature, Operand, Result, Slice, ensure, error, rect};

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UsmKind {
    /// In host memory that devices can reach.
    Host,
    /// On one device. The host reaches it only by copying.
    Device,
    /// Wherever it was last used.
    Shared,
}

/// A live USM allocation, as [`Context::find_allocation`] describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation<D> {
    /// Where it lives.
    pub kind: UsmKind,
    /// Its first byte.
    pub base: *mut c_void,
    /// Its size in bytes, as it was asked for.
    pub size: usize,
    /// The device that it was made for; `None` for host memory.
    pub device: Option<D>,
}

impl Context {
    /// Allocates USM that the caller must [`free`](Context::free); [`Usm`] does that by itself.
    ///
    /// `align` is a power of two, or zero for the default of 128 bytes. Host memory is the same
    /// for every `device` of the context.
    #[inline]
    pub fn allocate(
        &self,
        kind: UsmKind,
        device: &Device,
        size: usize,
        align: usize,
    ) -> Result<*mut c_void> {
        let index = self.index_of(device)?;
        let (feature, heap) = match kind {
            UsmKind::Host => (Feature::UsmHost, Heap { kind: MemoryKind::Host, device: 0 }),
            UsmKind::Device => {
                (Feature::UsmDevice, Heap { kind: MemoryKind::Device, device: index })
            }
            UsmKind::Shared => {
                (Feature::UsmShared, Heap { kind: MemoryKind::Shared, device: index })
            }
        };
        device.require(feature)?;
        let align = align.max(1);
        ensure!(
            align.is_power_of_two(),
            ERROR_INVALID_VALUE,
            "alignment {align} is no power of two"
        );
        ensure!(
            size != 0 && isize::try_from(size.saturating_add(align)).is_ok(),
            ERROR_INVALID_USM_SIZE,
            "{size} bytes cannot be allocated"
        );
        Ok(self.0.pool.allocate_usm(heap, size, align)? as *mut c_void)
    }

    /// Frees USM, after waiting for the work submitted so far that may use it.
    ///
    /// # Safety
    /// Nothing uses the memory afterwards.
    #[inline]
    pub unsafe fn free(&self, address: *mut c_void) -> Result<()> {
        if self.0.is_orphaned() {
            return Ok(());
        }
        self.0.pool.free_usm(address as usize)
    }

    /// The USM allocation that holds `address`, if there is one.
    #[inline]
    pub fn find_allocation(&self, address: *const c_void) -> Result<Option<Allocation<&Device>>> {
        let found = match self.0.pool.find(address as usize) {
            Found::Usm(allocation) => Some(allocation),
            Found::Unallocated => None,
            Found::Foreign => self.backend().find_allocation(address as usize)?,
        };
        Ok(found.map(|Allocation { kind, base, size, device }| Allocation {
            kind,
            base,
            size,
            device: device.and_then(|at| self.devices().get(at)),
        }))
    }

    /// Copies between USM or host memory outside any queue. Complete when it returns.
    ///
    /// # Safety
    /// Both addresses are valid for `size` bytes.
    pub unsafe fn copy(&self, to: *mut c_void, from: *const c_void, size: usize) -> Result<()> {
        self.require(Feature::UsmContextMemcpy)?;
        let (to, from) = (to as usize, from as usize);
        if size == 0 || to == from {
            return Ok(());
        }
        rect::require_disjoint(to, from, size)?;
        let device_of = |address| match self.0.pool.find(address) {
            Found::Usm(allocation) => allocation.device,
            _ => None,
        };
        let device = device_of(to).or_else(|| device_of(from)).unwrap_or(0);
        let (to, from) = (Memory::Address(to), Memory::Address(from));
        // SAFETY: the caller vouches for the addresses.
        unsafe { self.run(device, &Command::Copy { to, from, size }) }
    }
}

/// An owned USM allocation of `T`s, whose contents start out unspecified.
///
/// Dropping it waits for the work submitted so far, so queued commands need not borrow it.
#[derive(Debug)]
pub struct Usm<T> {
    context: Context,
    address: usize,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Usm<T> {
    /// Allocates room for `len` values.
    pub fn new(context: &Context, device: &Device, kind: UsmKind, len: usize) -> Result<Self> {
        let size = len.checked_mul(size_of::<T>()).ok_or_else(|| {
            error!(ERROR_INVALID_USM_SIZE, "{len} values of {} bytes overflow", size_of::<T>())
        })?;
        let address = context.allocate(kind, device, size, align_of::<T>())? as usize;
        Ok(Self { context: context.clone(), address, len, element: PhantomData })
    }

    /// How many values it holds; never zero.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Its address. The host may use it if the memory is host or shared, and no command does.
    pub fn as_ptr(&self) -> *mut T {
        self.address as *mut T
    }

    /// Its address as a kernel argument.
    pub fn arg(&self) -> Arg<'_> {
        Arg::Pointer(self.as_ptr().cast())
    }

    /// All of it, for copies and fills.
    pub fn all(&self) -> Slice<'_, T> {
        Slice::new(&self.context, Operand::Address(self.as_ptr().cast()), self.len)
    }

    /// Some of its values, for copies and fills.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        self.all().slice(range)
    }
}

impl<T> Drop for Usm<T> {
    fn drop(&mut self) {
        // SAFETY: every slice and argument that named the memory borrowed `self`.
        if let Err(error) = unsafe { self.context.free(self.address as *mut c_void) } {
            log::warn!("{error}");
        }
    }
}
