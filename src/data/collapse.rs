//! Describes a view of more than three dimensions in three, which is all that the scheduler and the drivers take.

/// The extent in each dimension, and the stride in bytes. The last stride is the size of an element.
pub type Layout<const D: usize> = ([usize; D], [usize; D]);

/// Merges each dimension with the next faster one if none of `N` views of this shape has a gap between them. Returns
/// `None` if more than three dimensions remain.
pub(crate) fn collapse<const N: usize>(shape: &[usize], strides: [&[usize]; N]) -> Option<[Layout<3>; N]> {
    let (mut extents, mut level) = ([1usize; 3], 2);
    let mut pitches = strides.map(|strides| [0, 0, strides[shape.len() - 1]]);
    if shape.contains(&0) {
        return Some(pitches.map(|pitches| ([1, 1, 0], pitches)));
    }
    for axis in (0..shape.len()).rev().filter(|&axis| shape[axis] > 1) {
        if (0..N).any(|view| strides[view][axis] != pitches[view][level].saturating_mul(extents[level])) {
            level = level.checked_sub(1)?;
            (0..N).for_each(|view| pitches[view][level] = strides[view][axis]);
        }
        extents[level] = extents[level].saturating_mul(shape[axis]);
    }
    Some(pitches.map(|pitches| (extents, pitches)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::shape::dense_strides;

    fn offsets(shape: &[usize], strides: &[usize]) -> Vec<usize> {
        shape.iter().zip(strides).fold(vec![0], |starts, (&extent, &stride)| {
            starts.iter().flat_map(|start| (0..extent).map(move |k| start + k * stride)).collect()
        })
    }

    #[test]
    fn a_collapsed_view_has_the_same_elements_in_the_same_order() {
        let (mut rng, mut collapsed) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2000 {
            let shape = [(); 5].map(|()| rng.usize(1..4));
            let strides = [(); 2].map(|()| dense_strides(shape.map(|n| n + usize::from(rng.u8(..4) == 0)), 4));
            let Some(layouts) = collapse(&shape, [&strides[0], &strides[1]]) else { continue };
            for ((extents, pitches), strides) in layouts.iter().zip(&strides) {
                assert_eq!(offsets(extents, pitches), offsets(&shape, strides));
            }
            collapsed += 1;
        }
        assert!((1000..2000).contains(&collapsed), "{collapsed}");
    }
}
