//! Cuts a box into pieces whose pitches and sizes fit the driver's 32-bit fields.

use ur_core::Rect;

/// Each piece's offset in the destination and in the source, and its extent. A piece is a single
/// row, or else its rows with their padding take at most `limit` bytes on either side.
pub fn split(rect: Rect, limit: usize) -> impl Iterator<Item = (usize, usize, [usize; 3])> {
    let Rect { extent: [width, height, depth], to_pitch: to, from_pitch: from } = rect;
    let fitting = |axis: usize| (limit / to[axis].max(from[axis])).max(1);
    let (rows, slices) = (fitting(0), fitting(1));
    (0..depth).step_by(slices).flat_map(move |z| {
        (0..height).step_by(rows).map(move |y| {
            let extent = [width, rows.min(height - y), slices.min(depth - z)];
            (y * to[0] + z * to[1], y * from[0] + z * from[1], extent)
        })
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn pieces_fit_and_hold_each_row_once(
            extent in [1usize..9, 1usize..9, 1usize..9],
            padding in [0usize..5, 0usize..5, 0usize..5, 0usize..5],
            limit in 1usize..600,
        ) {
            let pitch = |x, y| [extent[0] + x, (extent[0] + x) * (extent[1] + y)];
            let (to_pitch, from_pitch) = (pitch(padding[0], padding[1]), pitch(padding[2], padding[3]));
            let rect = Rect { extent, to_pitch, from_pitch };
            let mut rows = Vec::new();
            for (to, from, extent) in split(rect, limit) {
                for [row, slice] in [to_pitch, from_pitch] {
                    let bytes = if extent[2] > 1 { slice * extent[2] } else { row * extent[1] };
                    prop_assert!(bytes <= limit || extent[1..] == [1, 1]);
                }
                rows.extend(Rect { extent, ..rect }.rows().map(|row| (to + row.0, from + row.1)));
            }
            prop_assert_eq!(rows, rect.rows().collect::<Vec<_>>());
        }
    }
}
