//! The adaptors whose items depend on a test or on state.

use std::iter::{Filter, FilterMap, Fuse, MapWhile, Peekable, Scan, SkipWhile, TakeWhile};

use falx_macros::library;

use crate::kernel::library::model::models;
use crate::kernel::{DeviceType, mirrors};

models! {
    [I: DeviceType, P] Filter<I, P> { I } calls P;
    [I: DeviceType, F] FilterMap<I, F> { I } calls F;
    [I: DeviceType, F] MapWhile<I, F> { I } calls F;
    [I: DeviceType, S: DeviceType, F] Scan<I, S, F> { I, S } calls F;
    // Whether the test has failed.
    [I: DeviceType, P] TakeWhile<I, P> { I, bool } calls P;
    [I: DeviceType, P] SkipWhile<I, P> { I, bool } calls P;
    // Whether the iterator has ended.
    [I: DeviceType] Fuse<I> { I, bool };
    [I: mirrors::Iterator] Peekable<I> { I, Option<Option<I::Item>> };
}

#[library]
impl<I: Iterator, P: FnMut(&I::Item) -> bool> Iterator for Filter<I, P> {
    fn next(&mut self) -> Option<I::Item> {
        let (items, test) = parts!(self);
        items.find(test)
    }

    fn for_each(self, body: fn(I::Item)) {
        let (items, test) = parts!(self);
        (*items).for_each(|item| {
            if test(&item) {
                body(item)
            }
        });
    }
}

#[library]
impl<I: DoubleEndedIterator, P: FnMut(&I::Item) -> bool> DoubleEndedIterator for Filter<I, P> {
    fn next_back(&mut self) -> Option<I::Item> {
        let (items, test) = parts!(self);
        items.rfind(test)
    }
}

#[library]
impl<B, I: Iterator, F: FnMut(I::Item) -> Option<B>> Iterator for FilterMap<I, F> {
    fn next(&mut self) -> Option<B> {
        let (items, function) = parts!(self);
        items.find_map(function)
    }

    fn for_each(self, body: fn(B)) {
        let (items, function) = parts!(self);
        (*items).for_each(|item| {
            if let Some(mapped) = function(item) {
                body(mapped)
            }
        });
    }
}

#[library]
impl<B, I: DoubleEndedIterator, F: FnMut(I::Item) -> Option<B>> DoubleEndedIterator for FilterMap<I, F> {
    fn next_back(&mut self) -> Option<B> {
        let (items, function) = parts!(self);
        items.rev().find_map(function)
    }
}

#[library]
impl<B, I: Iterator, F: FnMut(I::Item) -> Option<B>> Iterator for MapWhile<I, F> {
    fn next(&mut self) -> Option<B> {
        let (items, function) = parts!(self);
        function(items.next()?)
    }
}

#[library]
impl<B, I: Iterator, S, F: FnMut(&mut S, I::Item) -> Option<B>> Iterator for Scan<I, S, F> {
    fn next(&mut self) -> Option<B> {
        let (items, state, function) = parts!(self);
        function(state, items.next()?)
    }
}

#[library]
impl<I: Iterator, P: FnMut(&I::Item) -> bool> Iterator for TakeWhile<I, P> {
    fn next(&mut self) -> Option<I::Item> {
        let (items, has_failed, test) = parts!(self);
        if *has_failed {
            return None;
        }
        let item = items.next()?;
        if !test(&item) {
            *has_failed = true;
            return None;
        }
        Some(item)
    }
}

#[library]
impl<I: Iterator, P: FnMut(&I::Item) -> bool> Iterator for SkipWhile<I, P> {
    fn next(&mut self) -> Option<I::Item> {
        let (items, has_failed, test) = parts!(self);
        let item = items.find(|item| *has_failed || !test(item))?;
        *has_failed = true;
        Some(item)
    }
}

#[library]
impl<I: Iterator> Iterator for Fuse<I> {
    fn next(&mut self) -> Option<I::Item> {
        let (items, has_ended) = parts!(self);
        if !*has_ended && let Some(item) = items.next() {
            return Some(item);
        }
        *has_ended = true;
        None
    }

    fn for_each(self, body: fn(I::Item)) {
        let (items, has_ended) = parts!(self);
        if !*has_ended {
            (*items).for_each(body);
        }
    }
}

#[library]
impl<I: DoubleEndedIterator> DoubleEndedIterator for Fuse<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        let (items, has_ended) = parts!(self);
        if !*has_ended && let Some(item) = items.next_back() {
            return Some(item);
        }
        *has_ended = true;
        None
    }
}

#[library]
impl<I: ExactSizeIterator> ExactSizeIterator for Fuse<I> {
    fn len(&self) -> usize {
        let (items, has_ended) = parts!(self);
        if *has_ended { 0 } else { I::len(items) }
    }
}

#[library]
impl<I: Iterator> Iterator for Peekable<I> {
    fn next(&mut self) -> Option<I::Item> {
        let (items, peeked) = parts!(self);
        if let Some(item) = std::mem::replace(peeked, None) { item } else { items.next() }
    }
}

#[library]
impl<I: DoubleEndedIterator> DoubleEndedIterator for Peekable<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        match parts!(self) {
            (_, Some(None)) => None,
            (items, Some(peeked)) => items.next_back().or_else(|| peeked.take()),
            (items, None) => items.next_back(),
        }
    }
}

#[library]
impl<I: ExactSizeIterator> ExactSizeIterator for Peekable<I> {
    fn len(&self) -> usize {
        match parts!(self) {
            (_, Some(None)) => 0,
            (items, peeked) => I::len(items) + peeked.is_some() as usize,
        }
    }
}

#[library]
impl<I: Iterator> PeekableMethods<I> for Peekable<I> {
    fn peek(&mut self) -> Option<&I::Item> {
        Some(&*self.peek_mut()?)
    }

    fn peek_mut(&mut self) -> Option<&mut I::Item> {
        let (items, peeked) = parts!(self);
        peeked.get_or_insert_with(|| items.next()).as_mut()
    }

    fn next_if(&mut self, test: impl FnOnce(&I::Item) -> bool) -> Option<I::Item> {
        if test(self.peek()?) { self.next() } else { None }
    }

    fn next_if_eq<T: ?Sized>(&mut self, wanted: &T) -> Option<I::Item>
    where
        I::Item: PartialEq<T>,
    {
        self.next_if(|item| *item == *wanted)
    }
}
