//! The pool's book-keeping: which blocks exist, and which are free for reuse. Calls no driver.

use std::collections::{BTreeMap, VecDeque};

use slab::Slab;

use super::size_class::SizeClass;
use crate::backend::MemoryKind;

/// A cached block counts as at least this much, so the limit bounds their number too.
const LEAST_CHARGE: usize = 16 << 10;

/// The memory of one kind on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Heap {
    pub kind: MemoryKind,
    pub device: usize,
}

impl Heap {
    const KINDS: usize = MemoryKind::NativeBuffer as usize + 1;

    #[inline]
    fn index(self) -> usize {
        self.device * Self::KINDS + self.kind as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Use {
    /// Handed out as USM, which starts inside the block if it needed a strict alignment.
    Usm {
        start: usize,
        size: usize,
    },
    /// Held by a buffer or a mapping, or on its way back.
    Internal,
    Cached {
        since: u64,
    },
}

/// One allocation of the driver.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub heap: Heap,
    pub base: usize,
    pub capacity: usize,
    /// `None` if the block goes straight back to the driver.
    pub class: Option<SizeClass>,
    pub usage: Use,
}

impl Block {
    fn charge(&self) -> usize {
        self.capacity.max(LEAST_CHARGE)
    }
}

#[derive(Default)]
struct Cache {
    /// Keys of blocks by size class, oldest first.
    bins: Vec<VecDeque<usize>>,
    charged: usize,
    limit: usize,
}

pub(super) struct Ledger {
    pub blocks: Slab<Block>,
    by_address: BTreeMap<usize, usize>,
    caches: Vec<Cache>,
    clock: u64,
    /// Released blocks that work in flight may still use.
    retired: Vec<usize>,
    retired_charge: usize,
    /// The capacity of all shared blocks.
    pub shared_bytes: usize,
}

impl Ledger {
    /// `limits` has, for each device, how many bytes each of its heaps may cache.
    pub fn new(limits: impl Iterator<Item = usize>) -> Self {
        let caches = |limit| (0..Heap::KINDS).map(move |_| Cache { limit, ..Cache::default() });
        Self {
            blocks: Slab::new(),
            by_address: BTreeMap::new(),
            caches: limits.flat_map(caches).collect(),
            clock: 0,
            retired: Vec::new(),
            retired_charge: 0,
            shared_bytes: 0,
        }
    }

    pub fn limit(&self, heap: Heap) -> usize {
        self.caches[heap.index()].limit
    }

    pub fn set_limit(&mut self, limit: usize) {
        self.caches.iter_mut().for_each(|cache| cache.limit = limit);
    }

    pub fn cached_bytes(&self) -> usize {
        let keys = self.caches.iter().flat_map(|cache| cache.bins.iter().flatten());
        keys.map(|&key| self.blocks[key].capacity).sum()
    }

    pub fn insert(&mut self, block: Block) -> usize {
        let key = self.blocks.insert(block);
        if block.heap.kind != MemoryKind::NativeBuffer {
            self.by_address.insert(block.base, key);
        }
        if block.heap.kind == MemoryKind::Shared {
            self.shared_bytes += block.capacity;
        }
        key
    }

    fn remove(&mut self, key: usize) -> Block {
        let block = self.blocks.remove(key);
        if block.heap.kind != MemoryKind::NativeBuffer {
            self.by_address.remove(&block.base);
        }
        if block.heap.kind == MemoryKind::Shared {
            self.shared_bytes -= block.capacity;
        }
        block
    }

    /// The key of the block that holds `address`.
    #[inline]
    pub fn find(&self, address: usize) -> Option<usize> {
        let (&base, &key) = self.by_address.range(..=address).next_back()?;
        (address - base < self.blocks[key].capacity).then_some(key)
    }

    /// Takes the most recently cached block of a class.
    #[inline]
    pub fn take(&mut self, heap: Heap, class: SizeClass) -> Option<usize> {
        let cache = &mut self.caches[heap.index()];
        let key = cache.bins.get_mut(class.index)?.pop_back()?;
        cache.charged -= self.blocks[key].charge();
        Some(key)
    }

    /// Caches an unused block, and adds to `surplus` what must go back to the driver.
    #[inline]
    pub fn put(&mut self, key: usize, surplus: &mut Vec<Block>) {
        let block = &mut self.blocks[key];
        let index = block.heap.index();
        let cache = &mut self.caches[index];
        let Some(class) = block.class.filter(|_| block.charge() <= cache.limit) else {
            return surplus.push(self.remove(key));
        };
        self.clock += 1;
        block.usage = Use::Cached { since: self.clock };
        if cache.bins.len() <= class.index {
            cache.bins.resize_with(class.index + 1, VecDeque::new);
        }
        cache.bins[class.index].push_back(key);
        cache.charged += block.charge();
        while self.caches[index].charged > self.caches[index].limit {
            let Some(oldest) = self.evict_oldest(index) else { break };
            surplus.push(oldest);
        }
    }

    fn evict_oldest(&mut self, index: usize) -> Option<Block> {
        let cache = &mut self.caches[index];
        let age = |bin: &VecDeque<usize>| match bin.front().map(|&key| self.blocks[key].usage) {
            Some(Use::Cached { since }) => since,
            _ => u64::MAX,
        };
        let key = cache.bins.iter_mut().min_by_key(|bin| age(bin))?.pop_front()?;
        cache.charged -= self.blocks[key].charge();
        Some(self.remove(key))
    }

    /// Removes every cached block.
    pub fn evict_all(&mut self) -> Vec<Block> {
        let mut keys = Vec::new();
        for cache in &mut self.caches {
            keys.extend(cache.bins.drain(..).flatten());
            cache.charged = 0;
        }
        keys.into_iter().map(|key| self.remove(key)).collect()
    }

    /// Sets aside a block that may be in use. Returns whether too much is set aside.
    pub fn retire(&mut self, key: usize) -> bool {
        self.retired.push(key);
        self.retired_charge += self.blocks[key].charge();
        self.retired_charge > self.limit(self.blocks[key].heap)
    }

    pub fn has_retired(&self) -> bool {
        !self.retired.is_empty()
    }

    pub fn take_retired(&mut self) -> Vec<usize> {
        self.retired_charge = 0;
        std::mem::take(&mut self.retired)
    }
}
