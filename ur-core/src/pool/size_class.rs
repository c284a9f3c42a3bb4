//! The sizes that pooled blocks come in: eight to each doubling, so at most an eighth is wasted.

const SMALLEST: usize = 256;
const STEP_BITS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SizeClass {
    /// Classes are numbered densely from zero.
    pub index: usize,
    pub bytes: usize,
}

impl SizeClass {
    /// The smallest class that holds `size` bytes, which is at most `isize::MAX`.
    #[inline]
    pub fn of(size: usize) -> Self {
        if size <= SMALLEST {
            return Self { index: 0, bytes: SMALLEST };
        }
        let doubling = (size - 1).ilog2();
        let steps = ((size - 1) >> (doubling - STEP_BITS)) + 1;
        let before = ((doubling - SMALLEST.ilog2()) as usize) << STEP_BITS;
        Self { index: before + steps - (1 << STEP_BITS), bytes: steps << (doubling - STEP_BITS) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn classes_are_tight_and_dense(bits in 1u32..62, raw: usize) {
            let size = (raw % (1 << bits)) + 1;
            let class = SizeClass::of(size);
            prop_assert!(class.bytes >= size);
            prop_assert!(class.bytes <= SMALLEST.max(size + size / 8));
            prop_assert_eq!(SizeClass::of(class.bytes), class);
            prop_assert_eq!(SizeClass::of(class.bytes + 1).index, class.index + 1);
        }
    }
}
