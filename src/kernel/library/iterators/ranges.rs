//! Ranges, as iterators and as sets. The traits of `std` have other names here, so that the macros add no mirrors for them.

use std::iter::{DoubleEndedIterator as BothWaysOnHost, ExactSizeIterator as ExactOnHost, Iterator as OnHost};
use std::ops::{Range, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive};

use falx_macros::library;

use crate::kernel::mirrors::{self, Access};
use crate::kernel::{Int, Scalar, device};

/// A type whose ranges can be iterated.
#[device(library)]
pub trait Step: Copy + PartialOrd {
    /// The value that is `count` steps further on. The count wraps, so its negation goes backwards.
    fn forward(self, count: usize) -> Self;

    /// The number of steps to `end`, which is not less.
    fn steps_to(self, end: Self) -> usize;
}

#[device(library)]
impl<T: Int> Step for T {
    fn forward(self, count: usize) -> T {
        self + count.cast::<T>()
    }

    fn steps_to(self, end: T) -> usize {
        (end - self).cast::<T::Unsigned>().cast()
    }
}

/// How many code points are surrogates, which are no `char`s.
const SURROGATES: u32 = 0x800;

#[device(library)]
impl Step for char {
    fn forward(self, count: usize) -> char {
        let rank = '\0'.steps_to(self).wrapping_add(count) as u32;
        char::from_u32(if rank < 0xd800 { rank } else { rank.wrapping_add(SURROGATES) }).unwrap_or(char::MAX)
    }

    fn steps_to(self, end: char) -> usize {
        (end as u32 - self as u32 - if self < '\u{e000}' && end >= '\u{e000}' { SURROGATES } else { 0 }) as usize
    }
}

#[library]
impl<T: Step> Iterator for Range<T>
where
    Self: OnHost<Item = T>,
{
    const ACCESS: Access = Access::Random;
    const IS_COUNTER: bool = true;

    fn next(&mut self) -> Option<T> {
        let item = self.start;
        if !(item < self.end) {
            return None;
        }
        self.start = item.forward(1);
        Some(item)
    }

    fn nth(&mut self, n: usize) -> Option<T> {
        if self.start < self.end {
            self.start = self.start.forward(n.min(self.start.steps_to(self.end)));
        }
        self.next()
    }

    fn has_items(&mut self) -> bool {
        self.start < self.end
    }

    fn last_position(&mut self) -> usize {
        self.start.steps_to(self.end) - 1
    }

    fn at(&mut self, k: usize) -> T {
        self.start.forward(k)
    }
}

#[library]
impl<T: Step> DoubleEndedIterator for Range<T>
where
    Self: BothWaysOnHost<Item = T>,
{
    fn next_back(&mut self) -> Option<T> {
        if !(self.start < self.end) {
            return None;
        }
        self.end = self.end.forward(usize::MAX);
        Some(self.end)
    }

    fn nth_back(&mut self, n: usize) -> Option<T> {
        if self.start < self.end {
            self.end = self.end.forward(0 - n.min(self.start.steps_to(self.end)));
        }
        self.next_back()
    }
}

impl<T: Step> mirrors::ExactSizeIterator for Range<T> where Self: ExactOnHost<Item = T> {}
impl<T: Step> mirrors::ExactSizeIterator for RangeInclusive<T> where Self: ExactOnHost<Item = T> {}

#[library]
impl<T: Step> Iterator for RangeInclusive<T>
where
    Self: OnHost<Item = T>,
{
    const ACCESS: Access = Access::Random;

    fn next(&mut self) -> Option<T> {
        if !self.__has_items() {
            return None;
        }
        let (start, end, is_exhausted) = parts!(self);
        let item = *start;
        *is_exhausted = !(item < *end);
        *start = item.forward(!*is_exhausted as usize);
        Some(item)
    }

    fn nth(&mut self, n: usize) -> Option<T> {
        if self.__has_items() {
            let (start, end, is_exhausted) = parts!(self);
            let steps = start.steps_to(*end);
            (*start, *is_exhausted) = (start.forward(n.min(steps)), n > steps);
        }
        self.next()
    }

    fn has_items(&mut self) -> bool {
        !Self::is_empty(self)
    }

    fn last_position(&mut self) -> usize {
        let (start, end, _) = parts!(self);
        start.steps_to(*end)
    }

    fn at(&mut self, k: usize) -> T {
        Self::start(self).forward(k)
    }
}

#[library]
impl<T: Step> DoubleEndedIterator for RangeInclusive<T>
where
    Self: BothWaysOnHost<Item = T>,
{
    fn next_back(&mut self) -> Option<T> {
        if !self.__has_items() {
            return None;
        }
        let (start, end, is_exhausted) = parts!(self);
        let item = *end;
        *is_exhausted = !(*start < item);
        *end = item.forward(0 - !*is_exhausted as usize);
        Some(item)
    }
}

#[library]
impl<T: Step> Iterator for RangeFrom<T>
where
    Self: OnHost<Item = T>,
{
    const ACCESS: Access = Access::InOrder;
    const IS_COUNTER: bool = true;

    fn next(&mut self) -> Option<T> {
        let item = self.start;
        self.start = item.forward(1);
        Some(item)
    }

    fn nth(&mut self, n: usize) -> Option<T> {
        self.start = self.start.forward(n);
        self.next()
    }

    fn has_items(&mut self) -> bool {
        true
    }

    fn last_position(&mut self) -> usize {
        usize::MAX
    }

    fn at(&mut self, k: usize) -> T {
        self.start.forward(k)
    }
}

#[library]
impl<T: PartialOrd> RangeMethods<T> for Range<T> {
    fn is_empty(&self) -> bool {
        !(self.start < self.end)
    }
}

#[library]
impl<T: PartialOrd> InclusiveRangeMethods<T> for RangeInclusive<T> {
    fn new(start: T, end: T) -> RangeInclusive<T> {
        start..=end
    }

    fn start(&self) -> &T {
        let (start, ..) = parts!(self);
        start
    }

    fn end(&self) -> &T {
        let (_, end, _) = parts!(self);
        end
    }

    fn into_inner(self) -> (T, T) {
        (*self.start(), *self.end())
    }

    fn is_empty(&self) -> bool {
        let (start, end, is_exhausted) = parts!(self);
        *is_exhausted | !(*start <= *end)
    }
}

/// A range of `T`s with at least one end.
pub trait Interval<T> {}

impl<T> Interval<T> for Range<T> {}
impl<T> Interval<T> for RangeInclusive<T> {}
impl<T> Interval<T> for RangeFrom<T> {}
impl<T> Interval<T> for RangeTo<T> {}
impl<T> Interval<T> for RangeToInclusive<T> {}

#[library]
impl<R: Interval<T>, T: PartialOrd> RangeTests<R, T> for R {
    fn contains(&self, item: &T) -> bool {
        native!(|t, args, ty| t.range_contains(&<T as mirrors::PartialOrd>::overload(), args, ty), self, item)
    }
}
