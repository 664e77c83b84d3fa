//! Reduction of a view to one value.

use falx::{Capabilities, Combine, DeviceKind, Element, Event, Item, Queue, Reducer, Result, View, kernel};

use super::arguments;

/// A GPU's work-item takes this many small elements at once, since single ones keep too few bytes in flight.
const CHUNK: usize = 16;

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
    arguments::one_element("reduce", ("result", result.len()))?;
    arguments::apart("reduce", ("input", input), ("result", result))?;
    let (result, info) = (result.write_only().no_init(), queue.device().info());
    if size_of::<T>() < 4 && info.kind != DeviceKind::Cpu && info.capabilities.contains(Capabilities::VECTOR_ACCESS) {
        return queue.parallel_for(input.len().div_ceil(CHUNK), reduce_chunks::<T, Op>(input, result));
    }
    queue.parallel_for(input.len(), reduce_all::<T, Op>(input, result))
}

#[kernel]
fn reduce_all<T: Element, Op: Combine<T>>(it: Item, input: &[T], result: &mut Reducer<T, Op>) {
    result.combine(input[it.index()]);
}

#[kernel]
fn reduce_chunks<T: Element, Op: Combine<T>>(it: Item, input: &[T], result: &mut Reducer<T, Op>) {
    if it.index() < input.len() / CHUNK {
        #[unroll]
        for k in 0..CHUNK {
            result.combine(input[it.index() * CHUNK + k]);
        }
    } else {
        for i in it.index() * CHUNK..input.len() {
            result.combine(input[i]);
        }
    }
}
