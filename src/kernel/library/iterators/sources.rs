//! Iterators that are made from a value or a closure.

use std::iter::{Empty, FromFn, Once, Repeat, RepeatN, RepeatWith, Successors};
use std::{option, result};

use falx_macros::library;

use crate::kernel::DeviceType;
use crate::kernel::library::model::models;
use crate::kernel::mirrors::Access;

models! {
    [T] Empty<T> {};
    [T: DeviceType] Repeat<T> { T };
    [T: DeviceType] RepeatN<T> { T, usize };
    [F] RepeatWith<F> {} calls F;
    [F] FromFn<F> {} calls F;
    [T: DeviceType, F] Successors<T, F> { Option<T> } calls F;
}

/// Implements all three traits for an iterator that is the same from both ends.
macro_rules! symmetric {
    ($([$($generics:tt)*] $ty:ty, |$parts:pat_param| $len:expr, $next:expr;)*) => {$(
        #[library]
        impl<$($generics)*> Iterator for $ty {
            fn next(&mut self) -> Option<Self::Item> {
                let $parts = parts!(self);
                $next
            }
        }

        #[library]
        impl<$($generics)*> DoubleEndedIterator for $ty {
            fn next_back(&mut self) -> Option<Self::Item> { self.next() }
        }

        #[library]
        impl<$($generics)*> ExactSizeIterator for $ty {
            fn len(&self) -> usize {
                let $parts = parts!(self);
                $len
            }
        }
    )*};
}
symmetric! {
    [T] Empty<T>, |_| 0, None;
    [T: Clone] RepeatN<T>, |(item, left)| *left, {
        *left = left.checked_sub(1)?;
        Some(T::clone(item))
    };
}

macro_rules! optional {
    ($([$($generics:tt)*] $ty:ty { $item:ty })*) => {$(
        models!([$($generics)*] $ty { Option<$item> };);
        symmetric!([$($generics)*] $ty, |(item,)| item.is_some() as usize, item.take(););
    )*};
}
optional! {
    [T: DeviceType] Once<T> { T }
    [T: DeviceType] option::IntoIter<T> { T }
    [T: DeviceType] result::IntoIter<T> { T }
    ['a, T: DeviceType] option::Iter<'a, T> { &'a T }
    ['a, T: DeviceType] option::IterMut<'a, T> { &'a mut T }
}

#[library]
impl<T: Clone> Iterator for Repeat<T> {
    const ACCESS: Access = Access::InOrder;
    const IS_COUNTER: bool = true;

    fn next(&mut self) -> Option<T> {
        Some(self.__at(0))
    }

    fn has_items(&mut self) -> bool {
        true
    }

    fn last_position(&mut self) -> usize {
        usize::MAX
    }

    fn at(&mut self, _: usize) -> T {
        T::clone(&parts!(self).0)
    }
}

#[library]
impl<T, F: FnMut() -> T> Iterator for RepeatWith<F> {
    fn next(&mut self) -> Option<T> {
        let (make,) = parts!(self);
        Some(make())
    }
}

#[library]
impl<T, F: FnMut() -> Option<T>> Iterator for FromFn<F> {
    fn next(&mut self) -> Option<T> {
        let (next,) = parts!(self);
        next()
    }
}

#[library]
impl<T, F: FnMut(&T) -> Option<T>> Iterator for Successors<T, F> {
    fn next(&mut self) -> Option<T> {
        let (pending, next) = parts!(self);
        let item = (*pending)?;
        *pending = next(&item);
        Some(item)
    }
}
