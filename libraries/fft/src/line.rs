//! Where the points of a line lie in global memory.

use falx::{Grid, device};
use num_complex::Complex;

use crate::butterfly::{conjugate, times};
use crate::layout::Placement;
use crate::roots::Real;
use crate::spectrum::pack;

/// What a pass reads. Each point is conjugated if `sign` is -1, and then multiplied by its weight.
#[device]
pub(crate) struct Source<'a, T: Real> {
    pub data: &'a Grid<Complex<T>, 2>,
    pub sign: T,
    /// With weights, the data has one point for each, and is padded with zeros.
    pub weights: Option<&'a [Complex<T>]>,
    pub spectra: Option<Packing<'a, T>>,
}

/// What a pass writes. Each result is multiplied by the conjugate of its weight, and then its two parts by `scales`.
#[device]
pub(crate) struct Target<'a, T: Real> {
    pub data: &'a mut Grid<Complex<T>, 2>,
    pub scales: [T; 2],
    /// With weights, the data has one point for each, and further results are dropped.
    pub weights: Option<&'a [Complex<T>]>,
    pub spectra: Option<Unpacking<'a, T>>,
}

/// For a source that holds the spectra of real rows, which are [packed](crate::spectrum) as they are read.
#[device]
pub(crate) struct Packing<'a, T: Real> {
    pub roots: &'a [Complex<T>],
    /// The last point of each spectrum.
    pub nyquist: &'a Grid<Complex<T>, 2>,
}

/// For a target whose results are [unpacked](crate::spectrum) into the spectra of real rows.
#[device]
pub(crate) struct Unpacking<'a, T: Real> {
    pub roots: &'a [Complex<T>],
    /// The last point of each spectrum.
    pub nyquist: &'a mut Grid<Complex<T>, 2>,
}

/// The coordinates of a line, the slowest first. The same type holds their extents.
#[device]
#[derive(Clone, Copy)]
pub(crate) struct Line {
    /// The row of a transform along the rows, and the picture of one down the columns.
    pub batch: usize,
    /// Which of the transform's blocks of results it belongs to.
    pub block: usize,
    /// The index of its first result in that block.
    pub within: usize,
    /// The column of a transform down the columns.
    pub column: usize,
}

#[device]
impl Line {
    pub fn extents(placement: Placement, batches: usize, width: usize) -> Self {
        let column = if placement.is_vertical { width } else { 1 };
        Self { batch: batches, block: placement.siblings / placement.earlier, within: placement.earlier, column }
    }

    /// The step of each coordinate from one bundle of lines to the next. Lines that are neighbours in memory differ
    /// only in their fastest coordinate, and a bundle has `lanes` of those.
    pub fn steps(placement: Placement, lanes: usize) -> Self {
        let step = |is_fastest: bool| if is_fastest { lanes } else { 1 };
        let Placement { is_vertical, earlier, siblings, .. } = placement;
        Self {
            batch: step(!is_vertical & (siblings == 1)),
            block: step(!is_vertical & (siblings > 1) & (earlier == 1)),
            within: step(!is_vertical & (earlier > 1)),
            column: step(is_vertical),
        }
    }

    /// How many bundles cover these extents, along each coordinate.
    pub fn in_bundles(&self, steps: Self) -> Self {
        Self {
            batch: self.batch.div_ceil(steps.batch),
            block: self.block.div_ceil(steps.block),
            within: self.within.div_ceil(steps.within),
            column: self.column.div_ceil(steps.column),
        }
    }

    /// One line of a bundle. It may lie past the extents.
    pub fn of_bundle(bundle: usize, lane: usize, extents: Self, steps: Self) -> Self {
        let counts = extents.in_bundles(steps);
        let spread = |index: usize, step: usize| index * step + lane * usize::from(step > 1);
        let sibling = bundle / counts.column;
        Self {
            batch: spread(sibling / counts.within / counts.block, steps.batch),
            block: spread(sibling / counts.within % counts.block, steps.block),
            within: spread(sibling % counts.within, steps.within),
            column: spread(bundle % counts.column, steps.column),
        }
    }

    pub fn is_within(&self, extents: Self) -> bool {
        (self.batch < extents.batch)
            & (self.block < extents.block)
            & (self.within < extents.within)
            & (self.column < extents.column)
    }

    /// The index of a point of its transform, in a grid that holds `length` points of each.
    fn index(&self, placement: Placement, point: usize, length: usize) -> [usize; 2] {
        if placement.is_vertical { [self.batch * length + point, self.column] } else { [self.batch, point] }
    }

    pub fn read<T: Real>(&self, placement: Placement, source: &Source<'_, T>, k: usize) -> Complex<T> {
        let point = k * placement.siblings + self.block * placement.earlier + self.within;
        let load = |length: usize| {
            let mut value = source.data[self.index(placement, point, length)];
            if let Some(Packing { roots, nyquist }) = &source.spectra {
                let mirrored = source.data[[self.batch, (length - point).min(length - 1)]];
                value = pack(point, value, mirrored, nyquist[[self.batch, 0]], roots[point]);
            }
            Complex { re: value.re, im: value.im * source.sign }
        };
        match source.weights {
            None => load(placement.points * placement.siblings),
            Some(weights) if point < weights.len() => times(load(weights.len()), weights[point]),
            Some(_) => Complex { re: T::ZERO, im: T::ZERO },
        }
    }

    pub fn write<T: Real>(&self, placement: Placement, target: &mut Target<'_, T>, k: usize, value: Complex<T>) {
        let (point, scales) = ((self.block * placement.points + k) * placement.earlier + self.within, target.scales);
        let scaled = |value: Complex<T>| Complex { re: value.re * scales[0], im: value.im * scales[1] };
        match target.weights {
            None => target.data[self.index(placement, point, placement.points * placement.siblings)] = scaled(value),
            Some(weights) if point < weights.len() => {
                let weighted = times(value, conjugate(weights[point]));
                target.data[self.index(placement, point, weights.len())] = scaled(weighted);
            }
            Some(_) => {}
        }
    }
}
