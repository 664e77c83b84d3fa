//! Fills a view with a generator's values, in the order of its elements.

use std::ops::Range;

use falx::{Buffer, Error, ErrorKind, Event, Int, Item, Queue, Result, Shape, View, device, kernel};

use crate::{Philox, Real, Uniform};

/// How many values a work-item makes. Four values of one word are one block.
const RUN: usize = 4;

/// Fills a view with the values that `generator.uniform()` would give, one call after another.
///
/// # Errors
///
/// Those of [`parallel_for`](falx::CommandGroup::parallel_for).
pub fn fill_uniform<'a, T: Uniform, const D: usize>(
    queue: &Queue,
    output: impl Into<View<'a, T, D>>,
    generator: Philox,
) -> Result<Event>
where
    [usize; D]: Shape<D>,
{
    fill(queue, output.into(), |view| {
        queue.parallel_for(view.len().div_ceil(RUN), fill_uniform_runs(generator, view.write_only().no_init()))
    })
}

/// Fills a view with the values that `generator.range(range)` would give, one call after another.
///
/// # Errors
///
/// [`Invalid`](ErrorKind::Invalid) if the range is empty, and those of
/// [`parallel_for`](falx::CommandGroup::parallel_for).
pub fn fill_range<'a, T: Int + Uniform, const D: usize>(
    queue: &Queue,
    output: impl Into<View<'a, T, D>>,
    generator: Philox,
    range: Range<T>,
) -> Result<Event>
where
    [usize; D]: Shape<D>,
{
    if range.is_empty() {
        let message = format!("`fill_range` was given {range:?} as `range`, which has no values; raise its end");
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    let ends = [range.start, range.end];
    fill(queue, output.into(), |view| {
        queue.parallel_for(view.len().div_ceil(RUN), fill_range_runs(generator, ends, view.write_only().no_init()))
    })
}

/// Fills a view with normal numbers: `x.mul_add(deviation, mean)` for both numbers `x` of each
/// `generator.normal_pair()`, one call after another.
///
/// # Errors
///
/// Those of [`parallel_for`](falx::CommandGroup::parallel_for).
pub fn fill_normal<'a, T: Real, const D: usize>(
    queue: &Queue,
    output: impl Into<View<'a, T, D>>,
    generator: Philox,
    mean: T,
    deviation: T,
) -> Result<Event>
where
    [usize; D]: Shape<D>,
{
    fill(queue, output.into(), |view| {
        queue.parallel_for(
            view.len().div_ceil(RUN),
            fill_normal_runs(generator, mean, deviation, view.write_only().no_init()),
        )
    })
}

/// `submit` fills a view of one dimension. A view with gaps is filled through a copy.
fn fill<T: Uniform, const D: usize>(
    queue: &Queue,
    output: View<'_, T, D>,
    submit: impl FnOnce(View<'_, T>) -> Result<Event>,
) -> Result<Event>
where
    [usize; D]: Shape<D>,
{
    if let Ok(flat) = output.reshape(output.len()) {
        return submit(flat);
    }
    let values = Buffer::new(output.len());
    submit(values.view())?;
    queue.copy(values.reshape(output.shape())?, output)
}

#[kernel]
fn fill_uniform_runs<T: Uniform>(it: Item, generator: Philox, output: &mut [T]) {
    fill_run(it, generator, output, |generator| [generator.uniform::<T>(), generator.uniform::<T>()]);
}

#[kernel]
fn fill_range_runs<T: Int + Uniform>(it: Item, generator: Philox, ends: [T; 2], output: &mut [T]) {
    fill_run(it, generator, output, |generator| [generator.range(ends[0]..ends[1]), generator.range(ends[0]..ends[1])]);
}

#[kernel]
fn fill_normal_runs<T: Real>(it: Item, generator: Philox, mean: T, deviation: T, output: &mut [T]) {
    fill_run(it, generator, output, |generator| generator.normal_pair::<T>().map(|x| x.mul_add(deviation, mean)));
}

#[device]
fn fill_run<T: Uniform>(it: Item, mut generator: Philox, output: &mut [T], pair: impl Fn(&mut Philox) -> [T; 2]) {
    let first = it.index() * RUN;
    generator.skip(first as u64 * T::WORDS);
    let ([a, b], [c, d]) = (pair(&mut generator), pair(&mut generator));
    // With no test between them, a GPU makes the four stores as one.
    if first + 3 < output.len() {
        (output[first], output[first + 1], output[first + 2], output[first + 3]) = (a, b, c, d);
    } else {
        for (k, value) in [a, b, c].into_iter().enumerate() {
            if first + k < output.len() {
                output[first + k] = value;
            }
        }
    }
}
