//! The passes of a transform of a smooth length, with their twiddle factors.

use std::iter::repeat_n;

use falx::{Buffer, Event, Local, NdRange, Queue, Result, View, specialize};
use num_complex::Complex;

use crate::budget::{Budget, Course};
use crate::butterfly::stored_powers;
use crate::kernel::fft_pass;
use crate::layout::{Layout, Placement};
use crate::line::{Line, Packing, Source, Target, Unpacking};
use crate::memory::table;
use crate::parts::Parts;
use crate::roots::{Real, root, rounded};

pub(crate) type Matrix<'a, T> = View<'a, Complex<T>, 2>;

/// The host's side of a [`Source`].
#[derive(Clone, Copy)]
pub(crate) struct Input<'a, T> {
    pub data: Matrix<'a, T>,
    pub conjugates: bool,
    pub weights: Option<&'a Buffer<Complex<T>>>,
    pub spectra: Option<(&'a Buffer<Complex<T>>, Matrix<'a, T>)>,
}

/// The host's side of a [`Target`].
#[derive(Clone, Copy)]
pub(crate) struct Output<'a, T> {
    pub data: Matrix<'a, T>,
    pub conjugates: bool,
    pub scale: f64,
    pub weights: Option<&'a Buffer<Complex<T>>>,
    pub spectra: Option<(&'a Buffer<Complex<T>>, Matrix<'a, T>)>,
}

impl<'a, T: Real> Input<'a, T> {
    pub fn plain(data: Matrix<'a, T>) -> Self {
        Self { data, conjugates: false, weights: None, spectra: None }
    }
}

impl<'a, T: Real> Output<'a, T> {
    pub fn plain(data: Matrix<'a, T>) -> Self {
        Self { data, conjugates: false, scale: 1.0, weights: None, spectra: None }
    }
}

/// A forward transform, of a length that has no large prime factor.
pub(crate) struct Passes<T> {
    length: usize,
    course: Course,
    passes: Vec<Pass<T>>,
}

impl<T: Real> Passes<T> {
    pub fn new(budget: &Budget, length: usize, course: Course) -> Result<Self> {
        // The last pass has the largest table. If the host has no room for it, no time is spent on the others.
        let mut passes = budget.passes(length, course).into_iter().rev().map(Pass::new).collect::<Result<Vec<_>>>()?;
        passes.reverse();
        Ok(Self { length, course, passes })
    }

    /// Whether the kernel can unpack real spectra itself, since a work-group has whole rows in its tile.
    pub fn can_unpack(&self) -> bool {
        matches!(&self.passes[..], [Pass { layout, .. }] if layout.stage_count > 1 && layout.lanes == 1)
    }

    /// The shape of a matrix that has as many whole transforms as `input`.
    pub fn shape_for(&self, input: &Input<'_, T>) -> [usize; 2] {
        let ([height, width], length) = (input.data.shape(), input.weights.map_or(self.length, Buffer::len));
        if self.course == Course::Rows { [height, self.length] } else { [height / length * self.length, width] }
    }

    /// Only the first pass reads `input`, and only the last writes `output`.
    pub fn submit(&self, queue: &Queue, input: Input<'_, T>, output: Output<'_, T>) -> Result<Event> {
        let shape = self.shape_for(&input);
        let (last, others) = self.passes.split_last().expect("a transform has a pass");
        let scratch: Vec<Buffer<Complex<T>, 2>> = others.iter().take(2).map(|_| Buffer::new(shape)).collect();
        let mut input = input;
        for (pass, scratch) in others.iter().zip(scratch.iter().cycle()) {
            pass.submit(queue, shape, input, Output::plain(scratch.view()))?;
            input = Input::plain(scratch.view());
        }
        last.submit(queue, shape, input, output)
    }
}

struct Pass<T> {
    layout: Layout,
    twiddles: Buffer<T>,
}

impl<T: Real> Pass<T> {
    fn new(mut layout: Layout) -> Result<Self> {
        // Each row of the table has one power of several twiddle factors, for neighbouring work-items to read. A row
        // is given as that power, the number of factors and their order.
        let mut rows: Vec<(usize, usize, usize)> = Vec::new();
        let length = |rows: &[(usize, usize, usize)]| rows.iter().map(|&(_, count, _)| count).sum::<usize>();
        for stage in layout.stages.iter_mut().filter(|stage| stage.later > 1) {
            stage.twiddles = length(&rows);
            let (count, order) = (stage.later, stage.later * stage.radix);
            rows.extend(stored_powers(stage.radix).map(|power| (power, count, order)));
        }
        let (Placement { points, earlier, .. }, first) = (layout.placement, layout.stages[0]);
        if earlier > 1 {
            layout.joining_twiddles = length(&rows);
            let powers = (0..first.later).chain(stored_powers(first.radix).map(|power| power * first.later));
            rows.extend(powers.map(|power| (power, earlier, earlier * points)));
        }
        layout.twiddle_parts = Parts::new(length(&rows), layout.lanes);
        let mut parts = table(repeat_n(T::ZERO, 2 * length(&rows)))?;
        let values = rows.into_iter().flat_map(|(power, count, order)| (0..count).map(move |k| root(k * power, order)));
        values.enumerate().for_each(|(index, value)| layout.twiddle_parts.set(&mut parts, index, rounded(value)));
        Ok(Self { layout, twiddles: Buffer::from(parts).with_label("twiddle factors") })
    }

    fn submit(&self, queue: &Queue, shape: [usize; 2], input: Input<'_, T>, output: Output<'_, T>) -> Result<Event> {
        let Layout { placement, lines, group_size, tile_points, .. } = self.layout;
        let sign = |conjugates: bool| if conjugates { -T::ONE } else { T::ONE };
        let scale: T = falx::Scalar::cast(output.scale);
        // A view of one row may have any stride. Reshaping gives equal views equal strides, as `in_place` requires.
        let (from, to) = (input.data.reshape(input.data.shape())?, output.data.reshape(output.data.shape())?);
        let packing = input.spectra.map(|(roots, nyquist)| Packing::argument(roots, nyquist));
        let source = Source::argument(from, sign(input.conjugates), input.weights, packing);
        let scales = [scale, scale * sign(output.conjugates)];
        let unpacking =
            output.spectra.map(|(roots, nyquist)| Unpacking::argument(roots, nyquist.write_only().no_init()));
        let target = Target::argument(to.write_only().no_init(), scales, output.weights, unpacking);

        let batches = if placement.is_vertical { shape[0] / (placement.points * placement.siblings) } else { shape[0] };
        let width = self.layout.line_lanes();
        let counts = Line::extents(placement, batches, shape[1]).in_bundles(Line::steps(placement, width));
        let bundles =
            [counts.block, counts.within, counts.column].into_iter().fold(counts.batch, usize::saturating_mul);
        let range = NdRange::new(bundles.div_ceil(lines / width).saturating_mul(group_size), group_size);
        let launch = fft_pass(
            specialize(self.layout).unlimited(),
            batches,
            &self.twiddles,
            source,
            target,
            Local::new(2 * tile_points),
        );
        // A work-group reads all its lines before it writes any, so a transform of one pass may work in place.
        queue.parallel_for(range, launch.in_place())
    }
}
