//! Reduction along one axis of a view.
//!
//! Each pass combines a few elements along the axis into one, until one is left. No sum is long, so the error grows
//! with the logarithm of the axis's length.

use std::marker::PhantomData;

use falx::{Accessor, Buffer, Combine, Element, Event, NdRange, Queue, Result, Shape};
use falx::{View, WriteOnly, specialize};

use super::arguments;
use super::fold::{BATCH, FAN_IN, MOST_BYTES, fold_alone, fold_in_teams};
use super::warps::{self, LANES};
use super::widen::{self, Algorithm, Unchanged, Widen};

/// Combines the elements of `input` along `axis`, where axis 0 varies slowest. Both views may be strided.
///
/// The shape of `output` is that of `input`, either without `axis` or with a length of 1 there. If that axis is empty,
/// every result is the identity. Every run on one device gives the same bits.
///
/// ```
/// # use falx::prelude::*;
/// use falx::algorithms::reduce_axis;
///
/// let (queue, table) = (Queue::new()?, Buffer::from_vec([2, 3], vec![1, 2, 3, 40, 50, 60])?);
/// let (of_columns, of_rows) = (Buffer::new(3), Buffer::new([2, 1]));
/// reduce_axis(&queue, &table, 0, &of_columns, Sum)?;
/// reduce_axis(&queue, &table, 1, &of_rows, Max)?;
/// assert_eq!((of_columns.into_vec()?, of_rows.into_vec()?), (vec![41, 52, 63], vec![3, 60]));
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Errors
///
/// [`Invalid`](crate::ErrorKind::Invalid) if `input` has no such axis, or `output` has another shape or overlaps
/// `input`; and those of [`parallel_for`](crate::CommandGroup::parallel_for).
pub fn reduce_axis<'a, T: Element, Op: Combine<T>, const D: usize, const E: usize>(
    queue: &Queue,
    input: impl Into<View<'a, T, D>>,
    axis: usize,
    output: impl Into<View<'a, T, E>>,
    _operation: Op,
) -> Result<Event>
where
    [usize; D]: Shape<D>,
{
    let (input, output) = (input.into(), output.into());
    arguments::reduced("reduce_axis", &input.shape(), axis, &output.shape())?;
    arguments::apart("reduce_axis", ("input", input), ("output", output))?;
    widen::submit::<T, Op, D, E>(Reduction { queue, axis }, input, output)
}

struct Reduction<'a> {
    queue: &'a Queue,
    axis: usize,
}

impl<const D: usize, const E: usize> Algorithm<D, E> for Reduction<'_>
where
    [usize; D]: Shape<D>,
{
    fn submit<T: Element, W: Element, Op: Combine<W>, C: Widen<T, W>>(
        self,
        input: View<'_, T, D>,
        output: View<'_, T, E>,
    ) -> Result<Event> {
        let Self { queue, axis } = self;
        Passes::<T, W, Op, D> { queue, input, axis, partials: PhantomData }.submit::<C, E>(output)
    }
}

/// One reduction of elements of type `T`, with partial results of type `W`.
struct Passes<'a, T, W, Op, const D: usize> {
    queue: &'a Queue,
    input: View<'a, T, D>,
    axis: usize,
    partials: PhantomData<(W, Op)>,
}

impl<T: Element, W: Element, Op: Combine<W>, const D: usize> Passes<'_, T, W, Op, D>
where
    [usize; D]: Shape<D>,
{
    fn submit<C: Widen<T, W>, const E: usize>(&self, output: View<'_, T, E>) -> Result<Event> {
        let output = output.write_only().no_init();
        let Some(mut partials) = self.partials(self.input.shape()) else {
            return self.pass::<T, C, T, C, E>(self.input, output);
        };
        self.pass::<T, C, W, Unchanged, D>(self.input, partials.write_only().no_init())?;
        while let Some(fewer) = self.partials(partials.shape()) {
            self.pass::<W, Unchanged, W, Unchanged, D>(partials.view(), fewer.write_only().no_init())?;
            partials = fewer;
        }
        self.pass::<W, Unchanged, T, C, E>(partials.view(), output)
    }

    /// The lanes that share each result of a pass, and the size of their work-group. Only rows gain from such a team.
    fn team(&self, shape: [usize; D]) -> Option<(usize, usize)> {
        let size = shape[self.axis].div_ceil(BATCH).clamp(1, LANES).next_power_of_two();
        // The kernel numbers its results in 32 bits, and the last work-group may go past their end.
        let results =
            shape[..D - 1].iter().fold(shape[D - 1].div_ceil(FAN_IN * size), |all, &it| all.saturating_mul(it));
        let suits = self.axis == D - 1 && size > 1 && size_of::<W>() <= MOST_BYTES && i32::try_from(results).is_ok();
        warps::group_size(self.queue.device()).filter(|_| suits).map(|width| (size, width))
    }

    /// The shape that a pass leaves of this one.
    fn after_pass(&self, mut shape: [usize; D]) -> [usize; D] {
        shape[self.axis] = shape[self.axis].div_ceil(FAN_IN * self.team(shape).map_or(1, |team| team.0)).max(1);
        shape
    }

    /// Room for the results of a pass over this shape, unless that pass is the last.
    fn partials(&self, shape: [usize; D]) -> Option<Buffer<W, D>> {
        let shape = self.after_pass(shape);
        (shape[self.axis] > 1 && !shape.contains(&0)).then(|| Buffer::new(shape))
    }

    fn pass<A: Element, Up: Widen<A, W>, B: Element, Down: Widen<B, W>, const E: usize>(
        &self,
        from: View<'_, A, D>,
        to: Accessor<'_, B, E, WriteOnly>,
    ) -> Result<Event> {
        let (shape, axis) = (self.after_pass(from.shape()), specialize(self.axis));
        if let Some((team, width)) = self.team(from.shape()) {
            let results = shape.iter().fold(1, |all: usize, &it| all.saturating_mul(it));
            let launch = fold_in_teams::<A, Up, W, Op, B, Down, D, E>(specialize(team), from, to);
            return self.queue.parallel_for(NdRange::covering(results * team, width), launch);
        }
        let launch = fold_alone::<A, Up, W, Op, B, Down, D, E>(shape, axis, from, to);
        let mut extents = shape.into_iter().rev();
        let [columns, rows] = [(); 2].map(|()| extents.next().unwrap_or(1));
        self.queue.parallel_for([extents.fold(1, usize::saturating_mul), rows, columns], launch)
    }
}
