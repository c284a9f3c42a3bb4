//! The geometry of copies: boxes in pitched memory, and overlap.

use crate::{Result, ensure, error};

/// How a caller describes one side of a rectangular copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RectSide {
    /// The box's corner, as byte, row and slice.
    pub origin: [usize; 3],
    /// Bytes from one row to the next; zero means the box's width.
    pub row_pitch: usize,
    /// Bytes from one slice to the next; zero means the box's height in rows.
    pub slice_pitch: usize,
}

/// A checked box: its pitches are explicit, large enough, and whole rows make a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rect {
    /// Width in bytes, height in rows and depth in slices; none is zero.
    pub extent: [usize; 3],
    /// The destination's row and slice pitch.
    pub to_pitch: [usize; 2],
    /// The source's row and slice pitch.
    pub from_pitch: [usize; 2],
}

/// The bytes that one side of a box spans, from its corner to the end of its last row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub offset: usize,
    pub size: usize,
}

impl RectSide {
    fn resolve(&self, [width, height, depth]: [usize; 3]) -> Result<([usize; 2], Span)> {
        let overflow = || error!(ERROR_INVALID_SIZE, "the rectangle's size overflows");
        let row = if self.row_pitch == 0 { width } else { self.row_pitch };
        ensure!(row >= width, ERROR_INVALID_SIZE, "row pitch {row} is below the width {width}");
        let tight = row.checked_mul(height).ok_or_else(overflow)?;
        let slice = if self.slice_pitch == 0 { tight } else { self.slice_pitch };
        ensure!(
            slice >= tight && slice.is_multiple_of(row),
            ERROR_INVALID_SIZE,
            "slice pitch {slice} is not {height} or more whole rows of {row} bytes"
        );
        let offset_of = |[x, y, z]: [usize; 3]| {
            y.checked_mul(row)?.checked_add(z.checked_mul(slice)?)?.checked_add(x)
        };
        let offset = offset_of(self.origin).ok_or_else(overflow)?;
        let size = offset_of([width, height - 1, depth - 1]).ok_or_else(overflow)?;
        offset.checked_add(size).ok_or_else(overflow)?;
        Ok(([row, slice], Span { offset, size }))
    }
}

impl Rect {
    /// Applies the default pitches, and gives the spans of the destination and the source.
    pub(crate) fn new(
        to: &RectSide,
        from: &RectSide,
        extent: [usize; 3],
    ) -> Result<(Self, Span, Span)> {
        ensure!(!extent.contains(&0), ERROR_INVALID_SIZE, "the rectangle {extent:?} is empty");
        let (to_pitch, to) = to.resolve(extent)?;
        let (from_pitch, from) = from.resolve(extent)?;
        Ok((Self { extent, to_pitch, from_pitch }, to, from))
    }

    /// The bytes in the box.
    pub fn size(&self) -> usize {
        self.extent.iter().product()
    }

    /// The offset of each row from the destination's corner and from the source's.
    pub fn rows(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let Self { extent: [_, height, depth], to_pitch: to, from_pitch: from } = *self;
        let row = move |y, z| (y * to[0] + z * to[1], y * from[0] + z * from[1]);
        (0..depth).flat_map(move |z| (0..height).map(move |y| row(y, z)))
    }

    /// Fails if the two boxes, with corners `to` and `from` in the same memory, share a byte.
    pub(crate) fn require_disjoint(&self, to: usize, from: usize) -> Result<()> {
        // Both lists of rows ascend, so one merge finds any overlap.
        let mut written = self.rows().map(|(offset, _)| to + offset).peekable();
        let mut read = self.rows().map(|(_, offset)| from + offset).peekable();
        while let (Some(&to), Some(&from)) = (written.peek(), read.peek()) {
            require_disjoint(to, from, self.extent[0])?;
            _ = if to < from { written.next() } else { read.next() };
        }
        Ok(())
    }
}

#[inline]
pub(crate) fn require_disjoint(to: usize, from: usize, size: usize) -> Result<()> {
    ensure!(
        to.abs_diff(from) >= size,
        ERROR_OVERLAPPING_REGIONS,
        "the source and destination of a copy of {size} bytes are only {} apart",
        to.abs_diff(from)
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn zero_pitches_mean_tightly_packed() {
        let padded = RectSide { origin: [1, 2, 3], row_pitch: 10, slice_pitch: 0 };
        let (rect, to, from) = Rect::new(&RectSide::default(), &padded, [4, 5, 2]).unwrap();
        assert_eq!((rect.to_pitch, rect.from_pitch), ([4, 20], [10, 50]));
        assert_eq!((to.offset, to.size, from.offset, from.size), (0, 40, 171, 94));
    }

    #[test]
    fn overflow_is_an_error() {
        let huge = RectSide { origin: [0, usize::MAX, 0], row_pitch: 8, slice_pitch: 0 };
        let error = Rect::new(&huge, &RectSide::default(), [4, 1, 1]).unwrap_err();
        assert_eq!(error.code(), crate::ResultCode::ERROR_INVALID_SIZE);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn overlap_is_found_exactly(
            extent in [1usize..5, 1usize..4, 1usize..3],
            padding in [0usize..9, 0usize..9],
            corners in [0usize..40, 0usize..40],
        ) {
            let side = |padding| RectSide { row_pitch: extent[0] + padding, ..RectSide::default() };
            let (rect, ..) = Rect::new(&side(padding[0]), &side(padding[1]), extent).unwrap();
            let bytes = |start: usize| start..start + extent[0];
            let written: BTreeSet<_> = rect.rows().flat_map(|row| bytes(corners[0] + row.0)).collect();
            let read: BTreeSet<_> = rect.rows().flat_map(|row| bytes(corners[1] + row.1)).collect();
            let verdict = rect.require_disjoint(corners[0], corners[1]);
            prop_assert_eq!(verdict.is_ok(), written.is_disjoint(&read));
        }
    }
}
