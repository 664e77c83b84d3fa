//! The methods of the iterator traits.

use std::cmp::Ordering;
use std::iter::{Chain, Cloned, Copied, Cycle, Enumerate, Filter, FilterMap, FlatMap, Flatten, Fuse, Inspect, Map};
use std::iter::{MapWhile, Peekable, Product, Rev, Scan, Skip, SkipWhile, StepBy, Sum, Take, TakeWhile, Zip};

use falx_macros::library;

use crate::kernel::library::results::Fallible;
use crate::kernel::mirrors::{self, Access};
use crate::kernel::trace::Overload;

fn backward<I: mirrors::DoubleEndedIterator>() -> Overload {
    <I as mirrors::DoubleEndedIterator>::overload()
}

#[library]
impl<T: IntoIterator> IntoIteratorMethods<T> for T {
    fn into_iter(self) -> T::IntoIter {
        native!(|t, args, ty| t.converted(&<T as mirrors::IntoIterator>::overload(), args[0].clone(), ty), self)
    }
}

#[library]
impl<I: Iterator> IteratorMethods<I> for I {
    fn next(&mut self) -> Option<I::Item> {
        forward!(<I as mirrors::Iterator>::overload(), "next", self)
    }

    fn __has_items(&mut self) -> bool {
        forward!(I::__has_items(), "has_items", self)
    }

    fn __last_position(&mut self) -> usize {
        forward!(I::__last_position(), "last_position", self)
    }

    fn __at(&mut self, k: usize) -> I::Item {
        forward!(I::__at(), "at", self, k)
    }

    fn nth(&mut self, n: usize) -> Option<I::Item> {
        if host!(I::__nth().has("nth")) {
            return forward!(I::__nth(), "nth", self, n);
        }
        let mut left = n;
        loop {
            let item = self.next()?;
            if left == 0 {
                return Some(item);
            }
            left -= 1;
        }
    }

    fn for_each<F: FnMut(I::Item)>(self, body: F) {
        if host!(I::__for_each().has("for_each")) {
            forward!(I::__for_each(), "for_each", self, body)
        } else {
            for item in self {
                body(item);
            }
        }
    }

    fn by_ref(&mut self) -> &mut I {
        self
    }

    fn map<B, F: FnMut(I::Item) -> B>(self, function: F) -> Map<I, F> {
        model!(self, function)
    }

    fn inspect<F: FnMut(&I::Item)>(self, function: F) -> Inspect<I, F> {
        model!(self, function)
    }

    fn copied<'a, T: Copy + 'a>(self) -> Copied<I>
    where
        I: Iterator<Item = &'a T>,
    {
        model!(self)
    }

    fn cloned<'a, T: Clone + 'a>(self) -> Cloned<I>
    where
        I: Iterator<Item = &'a T>,
    {
        model!(self)
    }

    fn enumerate(self) -> Enumerate<I> {
        model!(self, 0)
    }

    fn rev(self) -> Rev<I>
    where
        I: DoubleEndedIterator,
    {
        model!(self)
    }

    fn take(self, count: usize) -> Take<I> {
        model!(self, count)
    }

    fn skip(self, count: usize) -> Skip<I> {
        model!(self, count)
    }

    fn step_by(self, step: usize) -> StepBy<I> {
        assert!(step != 0, "called `step_by` with a step of zero");
        model!(self, step, 0)
    }

    fn filter<P: FnMut(&I::Item) -> bool>(self, test: P) -> Filter<I, P> {
        model!(self, test)
    }

    fn filter_map<B, F: FnMut(I::Item) -> Option<B>>(self, function: F) -> FilterMap<I, F> {
        model!(self, function)
    }

    fn take_while<P: FnMut(&I::Item) -> bool>(self, test: P) -> TakeWhile<I, P> {
        model!(self, false, test)
    }

    fn skip_while<P: FnMut(&I::Item) -> bool>(self, test: P) -> SkipWhile<I, P> {
        model!(self, false, test)
    }

    fn map_while<B, P: FnMut(I::Item) -> Option<B>>(self, function: P) -> MapWhile<I, P> {
        model!(self, function)
    }

    fn scan<S, B, F: FnMut(&mut S, I::Item) -> Option<B>>(self, state: S, function: F) -> Scan<I, S, F> {
        model!(self, state, function)
    }

    fn peekable(self) -> Peekable<I> {
        model!(self, None)
    }

    fn fuse(self) -> Fuse<I> {
        model!(self, false)
    }

    fn zip<U: IntoIterator>(self, other: U) -> Zip<I, U::IntoIter> {
        model!(self, other.into_iter())
    }

    fn chain<U: IntoIterator<Item = I::Item>>(self, other: U) -> Chain<I, U::IntoIter> {
        model!(self, other.into_iter(), false, false)
    }

    fn cycle(self) -> Cycle<I>
    where
        I: Clone,
    {
        model!(self.clone(), self)
    }

    fn flatten(self) -> Flatten<I>
    where
        I::Item: IntoIterator,
    {
        model!(self.fuse(), None, None)
    }

    fn flat_map<U: IntoIterator, F: FnMut(I::Item) -> U>(self, function: F) -> FlatMap<I, U, F> {
        model!(self.map(function).flatten())
    }

    fn fold<B, F: FnMut(B, I::Item) -> B>(self, mut total: B, step: F) -> B {
        self.for_each(|item| total = step(total, item));
        total
    }

    fn try_fold<B, F: FnMut(B, I::Item) -> R, R: Fallible<Output = B>>(&mut self, mut total: B, step: F) -> R {
        while let Some(item) = self.next() {
            match step(total, item).into_output() {
                Ok(next) => total = next,
                Err(failure) => return failure,
            }
        }
        R::from_output(total)
    }

    fn try_for_each<F: FnMut(I::Item) -> R, R: Fallible<Output = ()>>(&mut self, body: F) -> R {
        self.try_fold((), |(), item| body(item))
    }

    fn reduce<F: FnMut(I::Item, I::Item) -> I::Item>(mut self, step: F) -> Option<I::Item> {
        let first = self.next()?;
        Some(self.fold(first, step))
    }

    fn sum<S: Sum<I::Item>>(self) -> S {
        forward!(<S as mirrors::Sum<I::Item>>::overload::<I>(), "sum", self)
    }

    fn product<P: Product<I::Item>>(self) -> P {
        forward!(<P as mirrors::Product<I::Item>>::overload::<I>(), "product", self)
    }

    fn count(mut self) -> usize {
        if host!(I::__count().has("count")) {
            forward!(I::__count(), "count", self)
        } else if host!(I::ACCESS == Access::Random) {
            if self.__has_items() { self.__last_position() + 1 } else { 0 }
        } else {
            self.fold(0, |count, _| count + 1)
        }
    }

    fn last(self) -> Option<I::Item> {
        if host!(I::__last().has("last")) {
            forward!(I::__last(), "last", self)
        } else {
            self.fold(None, |_, item| Some(item))
        }
    }

    fn min(self) -> Option<I::Item>
    where
        I::Item: Ord,
    {
        self.min_by(|a, b| <I::Item>::cmp(a, b))
    }

    fn max(self) -> Option<I::Item>
    where
        I::Item: Ord,
    {
        self.max_by(|a, b| <I::Item>::cmp(a, b))
    }

    fn min_by<F: FnMut(&I::Item, &I::Item) -> Ordering>(self, compare: F) -> Option<I::Item> {
        self.reduce(|best, item| if compare(&best, &item).is_gt() { item } else { best })
    }

    fn max_by<F: FnMut(&I::Item, &I::Item) -> Ordering>(self, compare: F) -> Option<I::Item> {
        self.reduce(|best, item| if compare(&best, &item).is_gt() { best } else { item })
    }

    fn min_by_key<B: Ord, F: FnMut(&I::Item) -> B>(self, key: F) -> Option<I::Item> {
        Some(self.map(|item| (key(&item), item)).min_by(|a, b| B::cmp(&a.0, &b.0))?.1)
    }

    fn max_by_key<B: Ord, F: FnMut(&I::Item) -> B>(self, key: F) -> Option<I::Item> {
        Some(self.map(|item| (key(&item), item)).max_by(|a, b| B::cmp(&a.0, &b.0))?.1)
    }

    fn any<F: FnMut(I::Item) -> bool>(&mut self, test: F) -> bool {
        while let Some(item) = self.next() {
            if test(item) {
                return true;
            }
        }
        false
    }

    fn all<F: FnMut(I::Item) -> bool>(&mut self, test: F) -> bool {
        !self.any(|item| !test(item))
    }

    fn find<P: FnMut(&I::Item) -> bool>(&mut self, test: P) -> Option<I::Item> {
        loop {
            let item = self.next()?;
            if test(&item) {
                return Some(item);
            }
        }
    }

    fn find_map<B, F: FnMut(I::Item) -> Option<B>>(&mut self, function: F) -> Option<B> {
        loop {
            if let Some(found) = function(self.next()?) {
                return Some(found);
            }
        }
    }

    fn position<P: FnMut(I::Item) -> bool>(&mut self, test: P) -> Option<usize> {
        let mut index = 0;
        while !test(self.next()?) {
            index += 1;
        }
        Some(index)
    }

    fn rposition<P: FnMut(I::Item) -> bool>(&mut self, test: P) -> Option<usize>
    where
        I: ExactSizeIterator + DoubleEndedIterator,
    {
        let mut index = I::len(self) - 1;
        while !test(self.next_back()?) {
            index -= 1;
        }
        Some(index)
    }

    fn eq<U: IntoIterator>(self, other: U) -> bool
    where
        I::Item: PartialEq<U::Item>,
    {
        let mut other = other.into_iter();
        for item in self {
            if !other.next().is_some_and(|it| item == it) {
                return false;
            }
        }
        other.next().is_none()
    }

    fn ne<U: IntoIterator>(self, other: U) -> bool
    where
        I::Item: PartialEq<U::Item>,
    {
        !self.eq(other)
    }

    fn cmp<U: IntoIterator<Item = I::Item>>(self, other: U) -> Ordering
    where
        I::Item: Ord,
    {
        let mut other = other.into_iter();
        for item in self {
            let order = other.next().map_or(Ordering::Greater, |it| <I::Item>::cmp(&item, &it));
            if order.is_ne() {
                return order;
            }
        }
        if other.next().is_some() { Ordering::Less } else { Ordering::Equal }
    }

    fn is_sorted(self) -> bool
    where
        I::Item: PartialOrd,
    {
        self.is_sorted_by(|a, b| *a <= *b)
    }

    fn is_sorted_by<F: FnMut(&I::Item, &I::Item) -> bool>(mut self, is_ordered: F) -> bool {
        let Some(mut last) = self.next() else { return true };
        for item in self {
            if !is_ordered(&last, &item) {
                return false;
            }
            last = item;
        }
        true
    }
}

#[library]
impl<I: DoubleEndedIterator> DoubleEndedMethods<I> for I {
    fn next_back(&mut self) -> Option<I::Item> {
        forward!(backward::<I>(), "next_back", self)
    }

    fn nth_back(&mut self, n: usize) -> Option<I::Item> {
        if host!(backward::<I>().has("nth_back")) {
            return forward!(backward::<I>(), "nth_back", self, n);
        }
        let mut left = n;
        loop {
            let item = self.next_back()?;
            if left == 0 {
                return Some(item);
            }
            left -= 1;
        }
    }

    fn rfold<B, F: FnMut(B, I::Item) -> B>(self, total: B, step: F) -> B {
        self.rev().fold(total, step)
    }

    fn rfind<P: FnMut(&I::Item) -> bool>(&mut self, test: P) -> Option<I::Item> {
        self.rev().find(test)
    }
}

#[library]
impl<I: ExactSizeIterator> ExactSizeMethods<I> for I {
    fn len(&self) -> usize {
        if host!(<I as mirrors::ExactSizeIterator>::overload().has("len")) {
            forward!(<I as mirrors::ExactSizeIterator>::overload(), "len", self)
        } else if host!(I::ACCESS != Access::Sequential) {
            if self.__has_items() { self.__last_position() + 1 } else { 0 }
        } else {
            let hint: (usize, Option<usize>) = if host!(I::__size_hint().has("size_hint")) {
                forward!(I::__size_hint(), "size_hint", self)
            } else {
                (0, None)
            };
            assert!(hint.1 == Some(hint.0), "the `size_hint` of an `ExactSizeIterator` is not exact");
            hint.0
        }
    }
}

#[library]
impl<I: Iterator> Iterator for &mut I {
    const ACCESS: Access = I::ACCESS.and(Access::Counted);

    fn next(&mut self) -> Option<I::Item> {
        I::next(self)
    }

    fn has_items(&mut self) -> bool {
        I::__has_items(self)
    }

    fn last_position(&mut self) -> usize {
        I::__last_position(self)
    }

    fn nth(&mut self, n: usize) -> Option<I::Item> {
        I::nth(self, n)
    }
}

#[library]
impl<I: DoubleEndedIterator> DoubleEndedIterator for &mut I {
    fn next_back(&mut self) -> Option<I::Item> {
        I::next_back(self)
    }
}

#[library]
impl<I: ExactSizeIterator> ExactSizeIterator for &mut I {
    fn len(&self) -> usize {
        I::len(self)
    }
}
