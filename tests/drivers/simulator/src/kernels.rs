//! The kernels of `tests/kernels` and `ur check` in Rust, found by name. Every access is checked.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use bytemuck::Pod;

use crate::memory::{self, Span};
use crate::task::running_time;
use crate::{require, violation};

/// What a round of `busy` takes.
const ROUND_NANOSECONDS: u64 = 200;

/// A kernel's argument, as it was when the launch was submitted.
#[derive(Clone, Debug)]
pub enum Argument {
    /// Bytes. A driver that cannot tell pointers from values passes addresses so too.
    Value(Vec<u8>),
    Pointer(usize),
    /// That many bytes of local memory.
    Local(usize),
}

/// All that one launch needs.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub groups: [usize; 3],
    pub group_size: [usize; 3],
    pub offset: [usize; 3],
    pub sub_group_size: usize,
    pub arguments: Vec<Argument>,
    /// The address of each of the program's variables.
    pub variables: BTreeMap<String, usize>,
    /// The program's specialization constants.
    pub constants: BTreeMap<u32, u64>,
}

/// The memory from an address to the end of its block.
struct Array<T> {
    span: Span,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Array<T> {
    fn at(address: usize) -> Self {
        let block = memory::find(address);
        let block = block.unwrap_or_else(|| violation!("a kernel uses the address {address:#x}"));
        require!(address.is_multiple_of(align_of::<T>()), "{address:#x} is misaligned");
        let size = block.base + block.size - address;
        Self { span: Span::new(address, size), length: size / size_of::<T>(), element: PhantomData }
    }

    fn place(&self, index: usize) -> *mut T {
        require!(index < self.length, "a kernel uses element {index} of {}", self.length);
        self.span.pointer().cast::<T>().wrapping_add(index)
    }

    fn get(&self, index: usize) -> T {
        // SAFETY: the place is aligned, and in a live block.
        unsafe { self.place(index).read_volatile() }
    }

    fn set(&self, index: usize, value: T) {
        // SAFETY: the place is aligned, and in a live block.
        unsafe { self.place(index).write_volatile(value) }
    }
}

impl Launch {
    fn value<T: Pod>(&self, index: usize) -> T {
        match &self.arguments[index] {
            Argument::Value(bytes) => bytemuck::pod_read_unaligned(bytes),
            Argument::Pointer(address) => bytemuck::pod_read_unaligned(&address.to_ne_bytes()),
            Argument::Local(_) => violation!("argument {index} is local memory"),
        }
    }

    fn array<T: Pod>(&self, index: usize) -> Array<T> {
        Array::at(self.value(index))
    }

    fn require_local(&self, index: usize, needed: usize) {
        let fits = matches!(self.arguments[index], Argument::Local(size) if size >= needed);
        require!(fits, "argument {index} is not {needed} bytes of local memory");
    }

    /// Every work-item's id, dimension 0 varying fastest.
    fn items(&self) -> impl Iterator<Item = [usize; 3]> {
        let [x, y, z] = [0, 1, 2].map(|axis| {
            self.offset[axis]..self.offset[axis] + self.groups[axis] * self.group_size[axis]
        });
        let rows = z.flat_map(move |z| y.clone().map(move |y| (y, z)));
        rows.flat_map(move |(y, z)| x.clone().map(move |x| [x, y, z]))
    }

    /// Replaces each work-item's element with what `new` makes of it and its index.
    fn update(&self, data: &Array<u32>, new: impl Fn(u32, usize) -> u32) {
        self.items().for_each(|[x, ..]| data.set(x, new(data.get(x), x)));
    }

    /// Runs the kernel of that name.
    pub fn run(&self, name: &str) {
        match name {
            "add" => {
                let (counter, amount) = (self.array::<u32>(0), self.value(1));
                // SAFETY: the place is aligned, and in a block that `counter` keeps alive.
                let counter = unsafe { AtomicU32::from_ptr(counter.place(0)) };
                self.items().for_each(|_| _ = counter.fetch_add(amount, Ordering::Relaxed));
            }
            "stir" | "scale" => {
                let (factor, addend) = (self.value(1), self.value(2));
                self.update(&self.array(0), |old, _| old.wrapping_mul(factor).wrapping_add(addend));
            }
            "combine" => {
                let from = self.array(1);
                self.update(&self.array(0), |old, x| {
                    old.wrapping_mul(31).wrapping_add(from.get(x))
                });
            }
            "coordinates" => {
                let out = self.array(0);
                for (place, [x, y, z]) in self.items().enumerate() {
                    out.set(place, (x + 100 * y + 10_000 * z) as u32);
                }
            }
            "reverse" => self.reverse(),
            "unpack" => self.unpack(),
            "busy" => {
                let rounds: u32 = self.value(1);
                let end = running_time() + u64::from(rounds) * ROUND_NANOSECONDS;
                while running_time() < end {}
                self.array(0).set(0, rounds);
            }
            "hold" => {
                let flags = self.array::<u32>(0);
                while flags.get(0) == 0 {
                    std::thread::sleep(Duration::from_micros(100));
                }
                flags.set(1, flags.get(0));
            }
            "call" => self.update(&self.array(0), |old, _| old.wrapping_mul(3)),
            "bump" => {
                let amount = self.value(0);
                self.update(&Array::at(self.variables["tally"]), |old, _| old.wrapping_add(amount));
            }
            "constant_value" => self.array(0).set(0, self.constants[&5] as u32),
            "add_halves" => {
                let values = self.array::<half::f16>(0);
                values.set(0, values.get(0) + values.get(1));
            }
            "add_doubles" => {
                let values = self.array::<f64>(0);
                values.set(0, values.get(0) + values.get(1));
            }
            "add_and_raise" => {
                let values = self.array::<u64>(0);
                // SAFETY: the places are aligned, and in a block that `values` keeps alive.
                let [sum, most] = [0, 2].map(|at| unsafe { AtomicU64::from_ptr(values.place(at)) });
                for [x, ..] in self.items() {
                    sum.fetch_add(values.get(1), Ordering::Relaxed);
                    most.fetch_max(values.get(1) + x as u64, Ordering::Relaxed);
                }
            }
            "follow_leader" => {
                let data = self.array(0);
                self.update(&data, |_, x| {
                    data.get(x - x % self.group_size[0] % self.sub_group_size)
                });
            }
            "double_if_small" => self.update(&self.array(0), |small, _| {
                require!(small < 100, "the assertion small < 100 failed");
                2 * small
            }),
            _ => violation!("the simulator has no kernel {name}"),
        }
    }

    fn reverse(&self) {
        let (data, lanes) = (self.array::<u32>(0), self.group_size[0]);
        self.require_local(1, 4);
        self.require_local(2, 32 * lanes);
        for first in (0..self.groups[0]).map(|group| self.offset[0] + group * lanes) {
            let tile: Vec<_> = (first..first + lanes).map(|x| data.get(x)).collect();
            for (x, value) in (first..).zip(tile.into_iter().rev()) {
                data.set(x, value.wrapping_add(7));
            }
        }
    }

    fn unpack(&self) {
        let [large, rest]: [u64; 2] = self.value(2);
        let maybe = if self.value::<usize>(4) == 0 { 404 } else { self.array::<u32>(4).get(0) };
        let first = self.value::<u8>(1).into();
        let values = [first, large, rest & 0xFFFF_FFFF, rest >> 48, self.value(3), maybe.into()];
        let out = self.array(0);
        values.into_iter().enumerate().for_each(|(index, value)| out.set(index, value));
    }
}
