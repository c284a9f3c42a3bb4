//! A context's memory: a bounded cache of whole driver allocations.
//!
//! Blocks are never split, so the driver's own view of each (its bounds, its native handle) stays
//! true. When any allocation in the process runs out of memory, every pool empties its cache.

mod ledger;
mod size_class;

use std::sync::{Arc, Weak};

pub(crate) use ledger::Heap;
use ledger::{Block, Ledger, Use};
use parking_lot::Mutex;
use size_class::SizeClass;

use crate::activity::Activity;
use crate::backend::{self, ALIGNMENT, MemoryKind};
use crate::process::Epoch;
use crate::{Allocation, Device, Result, UsmKind, device_info, ensure, error};

const LIMIT_VARIABLE: &str = "UR_POOL_LIMIT_MIB";
const LARGEST_DEFAULT_LIMIT: u64 = 4 << 30;

static POOLS: Mutex<Vec<Weak<Pool>>> = Mutex::new(Vec::new());

pub(crate) struct Pool {
    // Before the context, since queues must be dropped first.
    pub activity: Activity,
    pub backend: Box<dyn backend::Context>,
    pub devices: Vec<Device>,
    ledger: Mutex<Ledger>,
    epoch: Epoch,
}

/// A block held by a buffer or a mapping, until it is given to [`Pool::release`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lease {
    key: usize,
    pub base: usize,
}

/// What [`Pool::find`] knows of an address.
pub(crate) enum Found {
    Usm(Allocation<usize>),
    /// In one of our blocks, but in no live USM allocation.
    Unallocated,
    Foreign,
}

fn configured_limit() -> Result<Option<usize>> {
    let text = std::env::var_os(LIMIT_VARIABLE).unwrap_or_default();
    let text = text.to_string_lossy();
    if text.trim().is_empty() {
        return Ok(None);
    }
    let mebibytes: usize = text.trim().parse().map_err(|_| {
        error!(ERROR_INVALID_VALUE, "{LIMIT_VARIABLE} is {text:?}, not a whole number of MiB")
    })?;
    Ok(Some(mebibytes.saturating_mul(1 << 20)))
}

/// Runs `attempt`, and once more with all caches emptied if it runs out of memory.
pub(crate) fn with_relief<T>(mut attempt: impl FnMut(bool) -> Result<T>) -> Result<T> {
    match attempt(false) {
        Err(error) if error.is_out_of_memory() => {
            let pools: Vec<_> = POOLS.lock().iter().filter_map(Weak::upgrade).collect();
            pools.iter().filter(|pool| !pool.epoch.is_over()).for_each(|pool| pool.trim());
            attempt(true)
        }
        outcome => outcome,
    }
}

impl Pool {
    pub fn new(backend: Box<dyn backend::Context>, devices: Vec<Device>) -> Result<Arc<Self>> {
        let configured = configured_limit()?;
        let limit = |device: &Device| {
            let share = device.info(device_info::GLOBAL_MEM_SIZE)? / 16;
            Ok(configured.unwrap_or(share.min(LARGEST_DEFAULT_LIMIT) as usize))
        };
        let limits = devices.iter().map(limit).collect::<Result<Vec<_>>>()?;
        let ledger = Mutex::new(Ledger::new(limits.into_iter()));
        let (activity, epoch) = (Activity::default(), Epoch::now());
        let pool = Arc::new(Self { activity, backend, devices, ledger, epoch });
        let mut pools = POOLS.lock();
        pools.retain(|pool| pool.strong_count() > 0);
        pools.push(Arc::downgrade(&pool));
        Ok(pool)
    }

    /// Finds a block of at least `size` bytes. `usage` gets its base and says what it is for.
    #[inline]
    fn acquire(&self, heap: Heap, size: usize, usage: impl Fn(usize) -> Use) -> Result<Lease> {
        let class = SizeClass::of(size);
        let reuse = || {
            let mut ledger = self.ledger.lock();
            let key = ledger.take(heap, class)?;
            let block = &mut ledger.blocks[key];
            block.usage = usage(block.base);
            Some(Lease { key, base: block.base })
        };
        if let Some(lease) = reuse().or_else(|| self.reclaim_if_idle().then(reuse).flatten()) {
            return Ok(lease);
        }
        let mut block = self.grow(heap, size, class)?;
        block.usage = usage(block.base);
        Ok(Lease { key: self.ledger.lock().insert(block), base: block.base })
    }

    #[cold]
    fn grow(&self, heap: Heap, size: usize, class: SizeClass) -> Result<Block> {
        let device = &self.devices[heap.device];
        let largest = usize::try_from(device.info(device_info::MAX_MEM_ALLOC_SIZE)?);
        let poolable = class.bytes <= self.ledger.lock().limit(heap).min(largest.unwrap_or(0));
        with_relief(|under_pressure| {
            let class = Some(class).filter(|_| poolable && !under_pressure);
            let capacity = class.map_or(size, |class| class.bytes);
            if heap.kind == MemoryKind::Shared {
                self.check_room_for_shared(device, capacity)?;
            }
            let base = self.backend.allocate(heap.kind, heap.device, capacity)?;
            Ok(Block { heap, base, capacity, class, usage: Use::Internal })
        })
    }

    /// Drivers grant more shared memory than there is, and using it can hang the device.
    fn check_room_for_shared(&self, device: &Device, size: usize) -> Result<()> {
        let Some(free) = device.free_memory()? else { return Ok(()) };
        // Shared memory that has not been touched yet still counts as free.
        let total = device.info(device_info::GLOBAL_MEM_SIZE)?;
        let promised = self.ledger.lock().shared_bytes as u64;
        let room =
            free.min(total.saturating_mul(self.devices.len() as u64).saturating_sub(promised));
        ensure!(
            size as u64 <= room,
            ERROR_OUT_OF_DEVICE_MEMORY,
            "{size} bytes of shared memory were asked for, but {} has {room} free",
            device.name()
        );
        Ok(())
    }

    /// `size` is not zero, `align` is a power of two, and their sum is at most `isize::MAX`.
    #[inline]
    pub fn allocate_usm(&self, heap: Heap, size: usize, align: usize) -> Result<usize> {
        let padding = align.saturating_sub(ALIGNMENT);
        let start = |base: usize| (base + align - 1) & !(align - 1);
        let usage = |base| Use::Usm { start: start(base), size };
        Ok(start(self.acquire(heap, size + padding, usage)?.base))
    }

    /// Frees USM, after waiting for the work that may use it.
    #[inline]
    pub fn free_usm(&self, address: usize) -> Result<()> {
        self.activity.wait();
        let mut ledger = self.ledger.lock();
        let starts_here = |&key: &usize| matches!(ledger.blocks[key].usage, Use::Usm { start, .. } if start == address);
        let key = ledger.find(address).filter(starts_here).ok_or_else(|| {
            error!(
                ERROR_INVALID_MEM_OBJECT,
                "{address:#x} is not the start of a live USM allocation of this context"
            )
        })?;
        let mut surplus = Vec::new();
        ledger.put(key, &mut surplus);
        drop(ledger);
        self.give_back(surplus);
        Ok(())
    }

    #[inline]
    pub fn find(&self, address: usize) -> Found {
        let ledger = self.ledger.lock();
        let Some(key) = ledger.find(address) else { return Found::Foreign };
        let Block { heap, usage, .. } = ledger.blocks[key];
        let (kind, device) = match heap.kind {
            MemoryKind::Host => (UsmKind::Host, None),
            MemoryKind::Shared => (UsmKind::Shared, Some(heap.device)),
            _ => (UsmKind::Device, Some(heap.device)),
        };
        match usage {
            Use::Usm { start, size } if address.wrapping_sub(start) < size => {
                Found::Usm(Allocation { kind, base: start as *mut _, size, device })
            }
            _ => Found::Unallocated,
        }
    }

    /// Keeps a block out of the cache, since the driver holds state about it.
    pub fn forbid_reuse(&self, address: usize) {
        let mut ledger = self.ledger.lock();
        if let Some(key) = ledger.find(address)
            && matches!(ledger.blocks[key].usage, Use::Usm { .. })
        {
            ledger.blocks[key].class = None;
        }
    }

    /// `size` is neither zero nor above `isize::MAX`.
    #[inline]
    pub fn lease(&self, heap: Heap, size: usize) -> Result<Lease> {
        self.acquire(heap, size, |_| Use::Internal)
    }

    /// Takes a block back. If commands may still use it, it is reused only after they complete.
    /// That blocks only when more is waiting than the pool's limit.
    #[inline]
    pub fn release(&self, lease: Lease, maybe_in_use: bool) {
        if !maybe_in_use || self.activity.is_known_idle() {
            self.cache([lease.key]);
        } else if self.ledger.lock().retire(lease.key) {
            self.reclaim();
        }
    }

    #[inline]
    fn cache(&self, keys: impl IntoIterator<Item = usize>) {
        let mut surplus = Vec::new();
        let mut ledger = self.ledger.lock();
        keys.into_iter().for_each(|key| ledger.put(key, &mut surplus));
        drop(ledger);
        self.give_back(surplus);
    }

    fn reclaim(&self) {
        let retired = self.ledger.lock().take_retired();
        if !retired.is_empty() {
            self.activity.wait();
            self.cache(retired);
        }
    }

    #[cold]
    fn reclaim_if_idle(&self) -> bool {
        if !self.ledger.lock().has_retired() || !self.activity.is_idle() {
            return false;
        }
        // Blocks may have been retired since that look, so take them and look again.
        let retired = self.ledger.lock().take_retired();
        let idle = self.activity.is_idle();
        if idle {
            self.cache(retired);
        } else {
            let mut ledger = self.ledger.lock();
            retired.into_iter().for_each(|key| _ = ledger.retire(key));
        }
        idle
    }

    /// Gives the driver all memory that is not in use.
    pub fn trim(&self) {
        self.reclaim();
        let surplus = self.ledger.lock().evict_all();
        self.give_back(surplus);
    }

    pub fn set_limit(&self, bytes: usize) {
        self.ledger.lock().set_limit(bytes);
        self.trim();
    }

    pub fn cached_bytes(&self) -> usize {
        self.ledger.lock().cached_bytes()
    }

    #[inline]
    fn give_back(&self, blocks: Vec<Block>) {
        for Block { heap, base, capacity, .. } in blocks {
            // SAFETY: the block has left the ledger, and the work that used it is complete.
            if let Err(error) = unsafe { self.backend.free(heap.kind, heap.device, base, capacity) }
            {
                log::warn!("could not give {capacity} bytes back to the driver: {error}");
            }
        }
    }
}

impl Drop for Pool {
    /// Frees everything, the USM that the caller never freed included.
    fn drop(&mut self) {
        self.activity.wait();
        let blocks = self.ledger.get_mut().blocks.drain().collect();
        self.give_back(blocks);
    }
}
