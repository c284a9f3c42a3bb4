//! What a kernel launch is made of: its range, arguments and options.

use std::ffi::c_void;

use bytemuck::Pod;

use crate::{Buffer, Result, ensure, error};

/// Whether a command may change a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It only reads.
    Read,
    /// It may read and write.
    Write,
}

/// A kernel argument.
#[derive(Clone, Copy, Debug)]
pub enum Arg<'a> {
    /// Bytes passed by value; see [`Arg::value`].
    Value(&'a [u8]),
    /// A USM address, or null.
    Pointer(*const c_void),
    /// A buffer, which the kernel sees as a pointer.
    Buffer(&'a Buffer, Access),
    /// That many bytes of work-group local memory, which the kernel sees as a pointer.
    Local(usize),
}

impl<'a> Arg<'a> {
    /// A scalar or a struct, passed by value.
    pub fn value<T: Pod>(value: &'a T) -> Self {
        Self::Value(bytemuck::bytes_of(value))
    }
}

/// Less common ways to launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchOptions {
    /// All work-groups run at once, so that they can wait for each other.
    pub cooperative: bool,
    /// Work-groups per cluster, in each dimension.
    pub cluster: Option<[u32; 3]>,
    /// Bytes of local memory that the kernel reaches without an argument.
    pub work_group_memory: usize,
}

/// The work-items of a launch. Dimension 0 varies fastest; unused dimensions have size 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    /// How many dimensions are in use: 1, 2 or 3.
    pub dimensions: usize,
    /// The id of the first work-item.
    pub offset: [usize; 3],
    /// The number of work-items.
    pub global: [usize; 3],
    /// The size of a work-group, or `None` to leave it to the runtime.
    pub local: Option<[usize; 3]>,
}

#[inline]
fn padded(values: &[usize], rest: usize) -> [usize; 3] {
    std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(rest))
}

impl NdRange {
    /// Enough work-items to hide latency, and few enough to spread a small launch over a device.
    pub const PREFERRED_GROUP: usize = 256;

    /// A range with one size for each dimension. A launch refuses fewer than 1 or more than 3.
    #[inline]
    pub fn new(global: &[usize]) -> Self {
        Self { dimensions: global.len(), offset: [0; 3], global: padded(global, 1), local: None }
    }

    /// The same range in work-groups of the given size.
    #[must_use]
    #[inline]
    pub fn with_local(self, local: &[usize]) -> Self {
        Self { local: Some(padded(local, 1)), ..self }
    }

    /// The same range, starting at the given ids.
    #[must_use]
    #[inline]
    pub fn with_offset(self, offset: &[usize]) -> Self {
        Self { offset: padded(offset, 0), ..self }
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        let Self { dimensions, offset, global, local } = *self;
        ensure!(
            (1..=3).contains(&dimensions)
                && (dimensions..3).all(|axis| global[axis] == 1 && offset[axis] == 0),
            ERROR_INVALID_WORK_DIMENSION,
            "a range of {global:?} cannot have {dimensions} dimensions"
        );
        ensure!(
            local.is_none_or(|local| !local.contains(&0)),
            ERROR_INVALID_WORK_GROUP_SIZE,
            "a work-group cannot be empty"
        );
        let items = global.iter().try_fold(1usize, |items, &size| items.checked_mul(size));
        ensure!(
            items.is_some() && (0..3).all(|axis| offset[axis].checked_add(global[axis]).is_some()),
            ERROR_INVALID_VALUE,
            "a range of {global:?} from {offset:?} overflows"
        );
        Ok(())
    }

    /// For backends whose driver needs the work-group size spelled out: checks the caller's, or
    /// chooses one of at most `preferred` work-items that divides the range.
    #[inline]
    pub fn group_size(&self, limits: &crate::KernelLimits, preferred: usize) -> Result<[usize; 3]> {
        let largest = limits.largest_group_shape;
        let Some(local) = self.local.or(limits.hints.required_group_size) else {
            let mut room = preferred.clamp(1, limits.largest_group.max(1));
            return Ok(std::array::from_fn(|axis| {
                let size =
                    divisor(self.global[axis], room.min(largest[axis]), limits.group_multiple);
                room /= size;
                size
            }));
        };
        let fault = if limits.hints.required_group_size.is_some_and(|size| size != local) {
            "is not the size that the kernel requires"
        } else if (0..3).any(|axis| local[axis] > largest[axis])
            || local.iter().fold(1usize, |items, &size| items.saturating_mul(size))
                > limits.largest_group
        {
            "is too large"
        } else if (0..3).any(|axis| !self.global[axis].is_multiple_of(local[axis])) {
            "does not divide the range"
        } else {
            return Ok(local);
        };
        Err(error!(
            ERROR_INVALID_WORK_GROUP_SIZE,
            "the work-group {local:?} {fault} (range {:?}; the kernel allows {} work-items within {largest:?}{})",
            self.global,
            limits.largest_group,
            limits
                .hints
                .required_group_size
                .map(|size| format!(" and requires {size:?}"))
                .unwrap_or_default()
        ))
    }
}

/// The largest divisor of `size` up to `most`, favouring multiples of `multiple`.
#[inline]
fn divisor(size: usize, most: usize, multiple: usize) -> usize {
    if size <= most {
        return size.max(1);
    }
    let divides = |candidate: &usize| size.is_multiple_of(*candidate);
    let multiple = multiple.max(1);
    let aligned = || (1..=most / multiple).rev().map(|times| times * multiple).find(divides);
    let aligned = size.is_multiple_of(multiple).then(aligned).flatten();
    aligned.or_else(|| (1..=most).rev().find(divides)).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::KernelLimits;

    fn limits() -> KernelLimits {
        KernelLimits {
            largest_group: 1024,
            largest_group_shape: [1024, 1024, 64],
            group_multiple: 32,
            ..KernelLimits::default()
        }
    }

    #[test]
    fn chosen_groups_favour_whole_sub_groups() {
        let chosen = |size| NdRange::new(&[size]).group_size(&limits(), 256).unwrap()[0];
        assert_eq!([chosen(7), chosen(4000), chosen(1 << 20), chosen(1009)], [7, 160, 256, 1]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..Default::default() })]

        #[test]
        fn a_chosen_group_is_one_that_a_caller_could_give(
            global in [1usize..100_000, 1usize..2000, 1usize..200],
            preferred in 0usize..3000,
        ) {
            let range = NdRange::new(&global);
            let chosen = range.group_size(&limits(), preferred).unwrap();
            prop_assert_eq!(range.with_local(&chosen).group_size(&limits(), 0).unwrap(), chosen);
        }
    }
}
