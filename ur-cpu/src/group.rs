//! What a kernel sees: its work-group and its arguments.

use std::ops::Range;

use bytemuck::Pod;
use ur_core::NdRange;

use crate::program::Image;

/// A captured argument.
#[derive(Clone, Debug)]
pub(crate) enum Slot {
    /// These of the launch's bytes.
    Value(Range<usize>),
    Address(usize),
    /// This offset into the group's local memory.
    Local(usize),
}

/// One work-group of a launch.
///
/// A method that is asked for an argument of another kind or size than the launch gave panics,
/// which fails the launch with that message.
pub struct Group<'a> {
    /// The group's position among the groups.
    pub id: [usize; 3],
    /// Its size in work-items.
    pub size: [usize; 3],
    /// The whole launch.
    pub range: &'a NdRange,
    pub(crate) slots: &'a [Slot],
    pub(crate) bytes: &'a [u8],
    pub(crate) local: *mut u8,
    pub(crate) image: &'a Image,
}

/// One work-item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item {
    /// Its id in the launch, the offset included.
    pub global: [usize; 3],
    /// Its position in the group.
    pub local: [usize; 3],
}

impl Group<'_> {
    /// The group's work-items, dimension 0 varying fastest.
    #[inline]
    pub fn items(&self) -> impl Iterator<Item = Item> + use<> {
        let [width, height, depth] = self.size;
        let first: [usize; 3] =
            std::array::from_fn(|axis| self.range.offset[axis] + self.id[axis] * self.size[axis]);
        let item = move |x, y, z| Item {
            global: [first[0] + x, first[1] + y, first[2] + z],
            local: [x, y, z],
        };
        (0..depth).flat_map(move |z| {
            (0..height).flat_map(move |y| (0..width).map(move |x| item(x, y, z)))
        })
    }

    /// An argument that was passed by value.
    #[inline]
    pub fn value<T: Pod>(&self, index: usize) -> T {
        match &self.slots[index] {
            Slot::Value(bytes) if bytes.len() == size_of::<T>() => {
                bytemuck::pod_read_unaligned(&self.bytes[bytes.clone()])
            }
            other => {
                panic!("argument {index} is {other:?}, not a value of {} bytes", size_of::<T>())
            }
        }
    }

    /// A pointer, buffer or local argument. Local memory starts out unspecified.
    #[inline]
    pub fn pointer<T>(&self, index: usize) -> *mut T {
        match self.slots[index] {
            Slot::Address(address) => address as *mut T,
            Slot::Local(offset) => self.local.wrapping_add(offset).cast(),
            Slot::Value(_) => self.value::<usize>(index) as *mut T,
        }
    }

    /// The local memory that [`ur_core::LaunchOptions::work_group_memory`] asked for.
    pub fn work_group_memory<T>(&self) -> *mut T {
        self.local.cast()
    }

    /// A global variable of the program.
    pub fn global<T>(&self, name: &str) -> *mut T {
        match self.image.globals.get(name) {
            Some((block, size)) if *size >= size_of::<T>() => block.address() as *mut T,
            _ => panic!("the program has no variable {name} of {} bytes", size_of::<T>()),
        }
    }
}
