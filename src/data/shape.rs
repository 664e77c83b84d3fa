//! Extents, and ranges within them.

use std::ops::{Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use falx_runtime::invalid;

use crate::Result;

/// Extents in one to six dimensions: `n`, `[n]`, `[h, w]`, `[d, h, w]` and so on. The last varies fastest.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(note = "a shape is a `usize`, or an array of one to six of them")]
pub trait Shape<const D: usize>: Copy + sealed::Shape {
    /// One extent for each dimension.
    fn extents(self) -> [usize; D];
}

/// A range for each dimension: `2..5`, `[1..3, 0..4]`, or a tuple where their types differ, as in `(1..3, ..)`.
///
/// This trait is sealed.
pub trait Bounds<const D: usize>: sealed::Bounds<D> {}

impl<B: sealed::Bounds<D>, const D: usize> Bounds<D> for B {}

mod sealed {
    use std::ops::Bound;

    pub trait Shape {}

    pub trait Axis: std::ops::RangeBounds<usize> {}

    pub trait Bounds<const D: usize> {
        fn ends(self) -> [(Bound<usize>, Bound<usize>); D];
    }
}

impl sealed::Shape for usize {}

impl Shape<1> for usize {
    fn extents(self) -> [usize; 1] {
        [self]
    }
}

macro_rules! array_shapes {
    ($($dimensions:literal)*) => {$(
        impl sealed::Shape for [usize; $dimensions] {}

        impl Shape<$dimensions> for [usize; $dimensions] {
            fn extents(self) -> Self {
                self
            }
        }
    )*};
}
array_shapes!(1 2 3 4 5 6);

type Ends = (Bound<usize>, Bound<usize>);

fn ends(range: impl RangeBounds<usize>) -> Ends {
    (range.start_bound().cloned(), range.end_bound().cloned())
}

macro_rules! axes {
    ($($range:ty),*) => {$(
        impl sealed::Axis for $range {}

        impl sealed::Bounds<1> for $range {
            fn ends(self) -> [Ends; 1] {
                [ends(self)]
            }
        }
    )*};
}
axes!(Range<usize>, RangeFrom<usize>, RangeFull, RangeInclusive<usize>, RangeTo<usize>, RangeToInclusive<usize>);

impl<R: sealed::Axis, const D: usize> sealed::Bounds<D> for [R; D] {
    fn ends(self) -> [Ends; D] {
        self.map(ends)
    }
}

macro_rules! tuple_bounds {
    ($($dimensions:literal: $($axis:ident $index:tt)*;)*) => {$(
        impl<$($axis: sealed::Axis),*> sealed::Bounds<$dimensions> for ($($axis,)*) {
            fn ends(self) -> [Ends; $dimensions] {
                [$(ends(self.$index)),*]
            }
        }
    )*};
}
tuple_bounds! {
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
    6: A 0 B 1 C 2 D 3 E 4 F 5;
}

/// Returns the range of each dimension, or a message that says what is wrong with one.
pub(crate) fn resolve<const D: usize>(bounds: impl Bounds<D>, shape: [usize; D]) -> Result<[Range<usize>; D], String> {
    let mut ranges = shape.map(|extent| 0..extent);
    for (axis, (range, ends)) in ranges.iter_mut().zip(bounds.ends()).enumerate() {
        *range = resolve_axis(ends, axis, &shape)?;
    }
    Ok(ranges)
}

fn resolve_axis((start, end): Ends, axis: usize, shape: &[usize]) -> Result<Range<usize>, String> {
    let start = if let Bound::Included(start) = start { start } else { 0 };
    let end = match end {
        Bound::Included(last) => last as u128 + 1,
        Bound::Excluded(end) => end as u128,
        Bound::Unbounded => shape[axis].max(start) as u128,
    };
    let problem = if end > shape[axis] as u128 {
        "goes past the end of"
    } else if start as u128 > end {
        "runs backwards in"
    } else {
        return Ok(start..end as usize);
    };
    Err(format!("the range {start}..{end} {problem} dimension {axis} of the shape {shape:?}"))
}

/// How many elements a shape has, if a `usize` can count them.
pub(crate) fn element_count(shape: &[usize]) -> Option<usize> {
    if shape.contains(&0) { Some(0) } else { shape.iter().try_fold(1usize, |count, &extent| count.checked_mul(extent)) }
}

/// Refuses a shape that does not have exactly `count` elements.
pub(crate) fn check_count(shape: &[usize], count: usize) -> Result<()> {
    if element_count(shape) == Some(count) {
        return Ok(());
    }
    Err(invalid(format!("the shape {shape:?} does not fit {count} elements")))
}

/// The strides, in bytes, of elements that have no gaps. They saturate only if the shape is empty or impossible.
pub(crate) fn dense_strides<const D: usize>(shape: [usize; D], element_bytes: usize) -> [usize; D] {
    let mut strides = [element_bytes; D];
    for axis in (1..D).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis]);
    }
    strides
}
