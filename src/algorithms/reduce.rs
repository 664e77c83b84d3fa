//! Reduction of a view to one value.

use falx::{Combine, Element, Event, Item, Queue, Reducer, Result, View, kernel};

use super::lengths;

/// Combines the elements of `input`, and writes the result to the one element of `result`. With no elements it writes
/// the identity. Every run on one device gives the same bits.
///
/// ```
/// # use falx::prelude::*;
/// let greatest = Buffer::new(1);
/// falx::algorithms::reduce(&Queue::new()?, &Buffer::from(vec![3, 9, 4]), &greatest, Max)?;
/// assert_eq!(greatest.into_vec()?, [9]);
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Errors
///
/// [`Invalid`](crate::ErrorKind::Invalid) if `result` is not one element, or lies within `input`; and those of
/// [`parallel_for`](crate::CommandGroup::parallel_for).
pub fn reduce<'a, T: Element, Op: Combine<T>>(
    queue: &Queue,
    input: impl Into<View<'a, T>>,
    result: impl Into<View<'a, T>>,
    _operation: Op,
) -> Result<Event> {
    let (input, result) = (input.into(), result.into());
    lengths::one("reduce", ("result", result.len()))?;
    queue.parallel_for(input.len(), reduce_all::<T, Op>(input, result.write_only().no_init()))
}

#[kernel]
fn reduce_all<T: Element, Op: Combine<T>>(it: Item, input: &[T], result: &mut Reducer<T, Op>) {
    result.combine(input[it.index()]);
}
