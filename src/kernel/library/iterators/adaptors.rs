//! The adaptors that keep access by position.

use std::iter::{Cloned, Copied, Enumerate, Inspect, Map, Rev, Skip, StepBy, Take};

use falx_macros::library;

use crate::kernel::DeviceType;
use crate::kernel::library::model::models;
use crate::kernel::mirrors::Access;

models! {
    [I: DeviceType, F] Map<I, F> { I } calls F;
    [I: DeviceType, F] Inspect<I, F> { I } calls F;
    [I: DeviceType] Copied<I> { I };
    [I: DeviceType] Cloned<I> { I };
    [I: DeviceType] Rev<I> { I };
    // The index of the next item.
    [I: DeviceType] Enumerate<I> { I, usize };
    // How many items are still to be taken, or to be skipped.
    [I: DeviceType] Take<I> { I, usize };
    [I: DeviceType] Skip<I> { I, usize };
    // The step, and how many items come before the next one.
    [I: DeviceType] StepBy<I> { I, usize, usize };
}

/// Implements the traits for an adaptor that makes one item from each. `$parts` binds its parts, the iterator first.
macro_rules! one_for_one {
    ($([$($generics:tt)*] $ty:ty, [$($source:tt)*], $access:expr, |$parts:pat_param, $item:ident| $result:expr;)*) => {$(
        #[library]
        impl<$($generics)*, I: Iterator<$($source)*>> Iterator for $ty {
            const ACCESS: Access = I::ACCESS.and($access);
            const IS_COUNTER: bool = I::IS_COUNTER;

            fn next(&mut self) -> Option<Self::Item> {
                let $parts = parts!(self);
                let $item = parts!(self).0.next()?;
                Some($result)
            }

            fn for_each(self, body: fn(Self::Item)) {
                let $parts = parts!(self);
                parts!(self).0.for_each(|$item| body($result));
            }

            fn has_items(&mut self) -> bool { parts!(self).0.__has_items() }

            fn last_position(&mut self) -> usize { parts!(self).0.__last_position() }

            fn at(&mut self, k: usize) -> Self::Item {
                let $parts = parts!(self);
                let $item = parts!(self).0.__at(k);
                $result
            }
        }

        #[library]
        impl<$($generics)*, I: DoubleEndedIterator<$($source)*>> DoubleEndedIterator for $ty {
            fn next_back(&mut self) -> Option<Self::Item> {
                let $parts = parts!(self);
                let $item = parts!(self).0.next_back()?;
                Some($result)
            }
        }

        #[library]
        impl<$($generics)*, I: ExactSizeIterator<$($source)*>> ExactSizeIterator for $ty {
            fn len(&self) -> usize { parts!(self).0.len() }
        }
    )*};
}
one_for_one! {
    [B, F: FnMut(I::Item) -> B] Map<I, F>, [], Access::InOrder, |(_, function), item| function(item);
    [F: FnMut(&I::Item)] Inspect<I, F>, [], Access::InOrder, |(_, function), item| { function(&item); item };
    ['a, T: Copy + 'a] Copied<I>, [Item = &'a T], Access::Random, |_, item| *item;
    ['a, T: Clone + 'a] Cloned<I>, [Item = &'a T], Access::Random, |_, item| T::clone(item);
}

#[library]
impl<I: Iterator> Iterator for Enumerate<I> {
    const ACCESS: Access = I::ACCESS;

    fn next(&mut self) -> Option<Self::Item> {
        let (items, index) = parts!(self);
        let numbered = (*index, items.next()?);
        *index += 1;
        Some(numbered)
    }

    fn has_items(&mut self) -> bool {
        parts!(self).0.__has_items()
    }

    fn last_position(&mut self) -> usize {
        parts!(self).0.__last_position()
    }

    fn at(&mut self, k: usize) -> Self::Item {
        let (items, index) = parts!(self);
        (*index + k, items.__at(k))
    }
}

#[library]
impl<I: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator for Enumerate<I> {
    fn next_back(&mut self) -> Option<Self::Item> {
        let (items, index) = parts!(self);
        let item = items.next_back()?;
        Some((*index + I::len(items), item))
    }
}

#[library]
impl<I: DoubleEndedIterator> Iterator for Rev<I> {
    const ACCESS: Access = I::ACCESS.reversed();

    fn next(&mut self) -> Option<I::Item> {
        parts!(self).0.next_back()
    }

    fn nth(&mut self, n: usize) -> Option<I::Item> {
        parts!(self).0.nth_back(n)
    }

    fn has_items(&mut self) -> bool {
        parts!(self).0.__has_items()
    }

    fn last_position(&mut self) -> usize {
        parts!(self).0.__last_position()
    }

    fn at(&mut self, k: usize) -> I::Item {
        let (items,) = parts!(self);
        items.__at(items.__last_position() - k)
    }
}

#[library]
impl<I: DoubleEndedIterator> DoubleEndedIterator for Rev<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        parts!(self).0.next()
    }
}

#[library]
impl<I: Iterator> Iterator for Take<I> {
    const ACCESS: Access = I::ACCESS;

    fn next(&mut self) -> Option<I::Item> {
        let (items, left) = parts!(self);
        if *left == 0 {
            return None;
        }
        *left -= 1;
        items.next()
    }

    fn has_items(&mut self) -> bool {
        let (items, left) = parts!(self);
        items.__has_items() & (*left != 0)
    }

    fn last_position(&mut self) -> usize {
        let (items, left) = parts!(self);
        items.__last_position().min(*left - 1)
    }

    fn at(&mut self, k: usize) -> I::Item {
        parts!(self).0.__at(k)
    }
}

#[library]
impl<I: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator for Take<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        let (items, left) = parts!(self);
        if *left == 0 {
            return None;
        }
        *left -= 1;
        items.nth_back(I::len(items).saturating_sub(*left + 1))
    }
}

#[library]
impl<I: Iterator> Iterator for Skip<I> {
    const ACCESS: Access = I::ACCESS.if_random();

    fn next(&mut self) -> Option<I::Item> {
        let (items, skipped) = parts!(self);
        items.nth(std::mem::replace(skipped, 0))
    }

    fn has_items(&mut self) -> bool {
        let (items, skipped) = parts!(self);
        items.__has_items() & (*skipped <= items.__last_position())
    }

    fn last_position(&mut self) -> usize {
        let (items, skipped) = parts!(self);
        items.__last_position() - *skipped
    }

    fn at(&mut self, k: usize) -> I::Item {
        let (items, skipped) = parts!(self);
        items.__at(*skipped + k)
    }
}

#[library]
impl<I: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator for Skip<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        if Self::len(self) > 0 { parts!(self).0.next_back() } else { None }
    }
}

#[library]
impl<I: Iterator> Iterator for StepBy<I> {
    const ACCESS: Access = I::ACCESS.if_random();

    fn next(&mut self) -> Option<I::Item> {
        let (items, step, gap) = parts!(self);
        items.nth(std::mem::replace(gap, *step - 1))
    }

    fn has_items(&mut self) -> bool {
        let (items, _, gap) = parts!(self);
        items.__has_items() & (*gap <= items.__last_position())
    }

    fn last_position(&mut self) -> usize {
        let (items, step, gap) = parts!(self);
        // The step is not zero, and `max` shows that to the proofs.
        (items.__last_position() - *gap) / (*step).max(1)
    }

    fn at(&mut self, k: usize) -> I::Item {
        let (items, step, gap) = parts!(self);
        items.__at(*gap + k * *step)
    }
}

#[library]
impl<I: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator for StepBy<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        let (items, step, gap) = parts!(self);
        items.nth_back(I::len(items).checked_sub(*gap + 1)? % *step)
    }
}

/// Implements `len`, given how it follows from the inner iterator's.
macro_rules! lengths {
    ($($ty:ident $($bound:ident)?, |$parts:pat_param, $len:ident| $result:expr;)*) => {$(
        #[library]
        impl<I: ExactSizeIterator $(+ $bound)?> ExactSizeIterator for $ty<I> {
            fn len(&self) -> usize {
                let $parts = parts!(self);
                let $len = parts!(self).0.len();
                $result
            }
        }
    )*};
}
lengths! {
    Enumerate, |_, len| len;
    Rev DoubleEndedIterator, |_, len| len;
    Take, |(_, left), len| len.min(*left);
    Skip, |(_, skipped), len| len.saturating_sub(*skipped);
    StepBy, |(_, step, gap), len| len.saturating_sub(*gap).div_ceil(*step);
}
