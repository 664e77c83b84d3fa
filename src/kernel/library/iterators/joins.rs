//! The adaptors that join iterators: side by side, or one after another.

use std::iter::{Chain, Cycle, FlatMap, Flatten, Fuse, Map, Zip};

use falx_macros::library;

use crate::kernel::DeviceType;
use crate::kernel::library::model::models;
use crate::kernel::mirrors::{self, Access};

type Inner<I> = Option<<<I as Iterator>::Item as IntoIterator>::IntoIter>;

models! {
    [A: DeviceType, B: DeviceType] Zip<A, B> { A, B };
    // Whether `next` has finished the first, and whether `next_back` has finished the second.
    [A: DeviceType, B: DeviceType] Chain<A, B> { A, B, bool, bool };
    // The original, and the current round.
    [I: DeviceType] Cycle<I> { I, I };
    // The inner iterators that have been started, from the front and from the back.
    [I: mirrors::Iterator<Item: mirrors::IntoIterator>] Flatten<I> { Fuse<I>, Inner<I>, Inner<I> };
    [I: mirrors::Iterator, U: mirrors::IntoIterator + DeviceType, F: FnMut(I::Item) -> U] FlatMap<I, U, F> { Flatten<Map<I, F>> };
}

// `std` does not promise whether `zip` takes one item too many from its first iterator. These methods avoid that where
// it does: always for slices and ranges, and in `for_each` for any iterators of known length.
#[library]
impl<A: Iterator, B: Iterator> Iterator for Zip<A, B> {
    const ACCESS: Access = A::ACCESS.and(B::ACCESS);

    fn next(&mut self) -> Option<Self::Item> {
        if host!(A::ACCESS.and(B::ACCESS) >= Access::InOrder) && !self.__has_items() {
            return None;
        }
        let (a, b) = parts!(self);
        Some((a.next()?, b.next()?))
    }

    fn for_each(mut self, body: fn(Self::Item)) {
        if host!(A::ACCESS.and(B::ACCESS) == Access::Counted) {
            while self.__has_items()
                && let Some(item) = self.next()
            {
                body(item);
            }
        } else {
            for item in self {
                body(item);
            }
        }
    }

    fn has_items(&mut self) -> bool {
        let (a, b) = parts!(self);
        a.__has_items() & b.__has_items()
    }

    fn last_position(&mut self) -> usize {
        let (a, b) = parts!(self);
        a.__last_position().min(b.__last_position())
    }

    fn at(&mut self, k: usize) -> Self::Item {
        let (a, b) = parts!(self);
        (a.__at(k), b.__at(k))
    }
}

#[library]
impl<A: DoubleEndedIterator + ExactSizeIterator, B: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator
    for Zip<A, B>
{
    fn next_back(&mut self) -> Option<Self::Item> {
        let len = Self::len(self);
        if host!(A::ACCESS.and(B::ACCESS) >= Access::InOrder) && len == 0 {
            return None;
        }
        let (a, b) = parts!(self);
        let (first, second) = (a.nth_back(A::len(a) - len), b.nth_back(B::len(b) - len));
        first.zip(second)
    }
}

#[library]
impl<A: ExactSizeIterator, B: ExactSizeIterator> ExactSizeIterator for Zip<A, B> {
    fn len(&self) -> usize {
        let (a, b) = parts!(self);
        A::len(a).min(B::len(b))
    }
}

#[library]
impl<A: Iterator, B: Iterator<Item = A::Item>> Iterator for Chain<A, B> {
    fn next(&mut self) -> Option<A::Item> {
        let (a, b, a_has_ended, b_has_ended) = parts!(self);
        if !*a_has_ended && let Some(item) = a.next() {
            return Some(item);
        }
        *a_has_ended = true;
        if *b_has_ended { None } else { b.next() }
    }

    fn for_each(self, body: fn(A::Item)) {
        let (a, b, a_has_ended, b_has_ended) = parts!(self);
        if !*a_has_ended {
            (*a).for_each(&mut body);
        }
        if !*b_has_ended {
            (*b).for_each(&mut body);
        }
    }
}

#[library]
impl<A: DoubleEndedIterator, B: DoubleEndedIterator<Item = A::Item>> DoubleEndedIterator for Chain<A, B> {
    fn next_back(&mut self) -> Option<A::Item> {
        let (a, b, a_has_ended, b_has_ended) = parts!(self);
        if !*b_has_ended && let Some(item) = b.next_back() {
            return Some(item);
        }
        *b_has_ended = true;
        if *a_has_ended { None } else { a.next_back() }
    }
}

#[library]
impl<I: Iterator + Clone> Iterator for Cycle<I> {
    fn next(&mut self) -> Option<I::Item> {
        let (original, round) = parts!(self);
        if let Some(item) = round.next() {
            return Some(item);
        }
        *round = I::clone(original);
        round.next()
    }
}

/// Implements `next` or `next_back` for `Flatten`, given the positions of the near and the far inner iterator.
macro_rules! flatten {
    ($name:ident $next:ident $near:tt $far:tt $($other:item)*) => {
        #[library]
        impl<I: $name<Item = T>, T: IntoIterator<IntoIter = U, Item = U::Item>, U: $name> $name for Flatten<I> {
            fn $next(&mut self) -> Option<U::Item> {
                let parts = parts!(self);
                loop {
                    if let Some(inner) = &mut parts.$near && let Some(item) = inner.$next() {
                        return Some(item);
                    }
                    parts.$near = None;
                    let Some(inner) = parts.0.$next() else { break };
                    parts.$near = Some(inner.into_iter());
                }
                if let Some(inner) = &mut parts.$far && let Some(item) = inner.$next() {
                    return Some(item);
                }
                parts.$far = None;
                None
            }

            $($other)*
        }
    };
}
flatten! { Iterator next 1 2
    fn for_each(self, body: fn(U::Item)) {
        let (outer, front, back) = parts!(self);
        if let Some(inner) = *front {
            inner.for_each(&mut body);
        }
        (*outer).for_each(|inner| inner.into_iter().for_each(&mut body));
        if let Some(inner) = *back {
            inner.for_each(&mut body);
        }
    }
}
flatten!(DoubleEndedIterator next_back 2 1);

#[library]
impl<I: Iterator, U: IntoIterator, F: FnMut(I::Item) -> U> Iterator for FlatMap<I, U, F> {
    fn next(&mut self) -> Option<U::Item> {
        parts!(self).0.next()
    }

    fn for_each(self, body: fn(U::Item)) {
        parts!(self).0.for_each(body);
    }
}

#[library]
impl<I: DoubleEndedIterator, U: IntoIterator, F: FnMut(I::Item) -> U> DoubleEndedIterator for FlatMap<I, U, F>
where
    U::IntoIter: DoubleEndedIterator,
{
    fn next_back(&mut self) -> Option<U::Item> {
        parts!(self).0.next_back()
    }
}
