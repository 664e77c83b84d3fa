//! A stable radix sort, from the lowest digit up.

use falx::{Buffer, Element, Event, Int, Queue, Result, View};

use super::radix::{Pairs, Passes};
use super::{SortKey, arguments, warps};

/// Sorts `keys` in place, in ascending order. It takes temporary memory of their size.
///
/// ```
/// # use falx::prelude::*;
/// let keys = Buffer::from(vec![2.5, -1.0, f32::INFINITY, 0.0]);
/// falx::algorithms::sort(&Queue::new()?, &keys)?;
/// assert_eq!(keys.into_vec()?, [-1.0, 0.0, 2.5, f32::INFINITY]);
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Errors
///
/// Those of [`parallel_for`](crate::CommandGroup::parallel_for).
pub fn sort<'a, K: SortKey>(queue: &Queue, keys: impl Into<View<'a, K>>) -> Result<Event> {
    let no_values = Buffer::<u8>::new(0);
    sort_bits(queue, Pairs { keys: keys.into().reinterpret::<K::__Unsigned>()?, values: no_values.view() }, K::__FLIPS)
}

/// Sorts `keys` in place, in ascending order, and moves each of `values` with its key. Equal keys keep their order.
/// It takes temporary memory of the size of both.
///
/// ```
/// # use falx::prelude::*;
/// let (keys, values) = (Buffer::from(vec![7, -2, 7, 0]), Buffer::from(b"abcd".to_vec()));
/// falx::algorithms::sort_by_key(&Queue::new()?, &keys, &values)?;
/// assert_eq!(keys.into_vec()?, [-2, 0, 7, 7]);
/// assert_eq!(values.into_vec()?, b"bdac");
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Errors
///
/// [`Invalid`](crate::ErrorKind::Invalid) if the two differ in length or overlap; and those of
/// [`parallel_for`](crate::CommandGroup::parallel_for).
pub fn sort_by_key<'a, K: SortKey, V: Element>(
    queue: &Queue,
    keys: impl Into<View<'a, K>>,
    values: impl Into<View<'a, V>>,
) -> Result<Event> {
    let (keys, values) = (keys.into(), values.into());
    arguments::same_length("sort_by_key", ("keys", keys.len()), ("values", values.len()))?;
    arguments::apart("sort_by_key", ("keys", keys), ("values", values))?;
    sort_bits(queue, Pairs { keys: keys.reinterpret::<K::__Unsigned>()?, values }, K::__FLIPS)
}

fn sort_bits<U: Int, V: Element>(queue: &Queue, data: Pairs<'_, U, V>, flips: [u64; 2]) -> Result<Event> {
    if let Some(passes) = warps::Passes::new(queue, data, flips) {
        return each_digit(queue, data, warps::Passes::DIGIT_BITS, |digit, from, to| passes.submit(digit, from, to));
    }
    let passes = Passes::new(queue, data.keys.len(), flips);
    each_digit(queue, data, passes.digit_bits(), |digit, from, to| passes.submit(digit, from, to))
}

/// Submits a `pass` for each digit, to and fro between `data` and spare memory, so that the last ends in `data`.
fn each_digit<U: Int, V: Element>(
    queue: &Queue,
    data: Pairs<'_, U, V>,
    digit_bits: u32,
    pass: impl Fn(u32, Pairs<'_, U, V>, Pairs<'_, U, V>) -> Result<Event>,
) -> Result<Event> {
    let (keys, values) = (Buffer::new(data.keys.len()), Buffer::new(data.values.len()));
    let spare = Pairs { keys: keys.view(), values: values.view() };
    let count = U::BITS / digit_bits;
    if count % 2 == 1 {
        queue.copy(data.keys, spare.keys)?;
        queue.copy(data.values, spare.values)?;
    }
    let pass = |digit: u32| match (count - digit) % 2 {
        0 => pass(digit, data, spare),
        _ => pass(digit, spare, data),
    };
    (1..count).try_fold(pass(0)?, |_, digit| pass(digit))
}
