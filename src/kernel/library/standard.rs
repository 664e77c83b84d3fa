//! Conversions and comparisons of scalars, and the free functions of `std` that kernels have.

use std::cmp::Ordering;

use falx_macros::library;

use super::arrays::OnHost as _;
use crate::kernel::operators::Primitive;
use crate::kernel::{Scalar, device};

#[library]
impl<T: Scalar> ScalarMethods<T> for T {
    fn cast<U: Scalar>(self) -> U {
        native!(|t, args, ty| t.convert(args[0].clone(), ty), self)
    }

    fn __sum(self, other: T) -> T {
        self + other
    }

    fn __product(self, other: T) -> T {
        self * other
    }

    fn partial_cmp(&self, other: &T) -> Option<Ordering> {
        if *self < *other {
            Some(Ordering::Less)
        } else if *self > *other {
            Some(Ordering::Greater)
        } else if *self == *other {
            Some(Ordering::Equal)
        } else {
            None
        }
    }
}

#[library]
impl<T: Primitive> Conversions<T> for T {
    fn from<S: Primitive + Into<T>>(value: S) -> T {
        native!(|t, args, ty| t.convert(args[0].clone(), ty), value)
    }

    fn into<U: Primitive + From<T>>(self) -> U {
        native!(|t, args, ty| t.convert(args[0].clone(), ty), self)
    }
}

/// `std::mem::swap`.
#[device(library)]
pub fn swap<T>(a: &mut T, b: &mut T) {
    T::swap_with(a, b);
}

/// `std::mem::replace`.
#[device(library)]
pub fn replace<T>(place: &mut T, mut value: T) -> T {
    T::swap_with(place, &mut value);
    value
}

/// `std::array::from_fn`.
#[device(library)]
pub fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(f: F) -> [T; N] {
    <[T; N]>::fill_by_index(f)
}

/// `std::cmp::min`.
#[device(library)]
pub fn min<T: Ord + StandardOrder>(a: T, b: T) -> T {
    if b < a { b } else { a }
}

/// `std::cmp::max`.
#[device(library)]
pub fn max<T: Ord + StandardOrder>(a: T, b: T) -> T {
    if b < a { a } else { b }
}

/// A type whose `Ord::min` and `Ord::max` no user can have overridden.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot see how `{Self}` implements `Ord`",
    note = "write `if a < b {{ a }} else {{ b }}`"
)]
pub trait StandardOrder {}

macro_rules! standard_orders {
    ($([$($generics:tt)*] $ty:ty,)*) => {$(impl<$($generics)*> StandardOrder for $ty {})*};
}
standard_orders! {
    [T: Primitive] T,
    [] Ordering,
    [T] Option<T>,
    [T, const N: usize] [T; N],
    [A, B] (A, B),
    [A, B, C] (A, B, C),
    [A, B, C, D] (A, B, C, D),
}

trait OnHost: Sized {
    fn swap_with(&mut self, other: &mut Self) {
        std::mem::swap(self, other);
    }
}

impl<T> OnHost for T {}

#[library]
impl<T> SwapWith<T> for T {
    fn swap_with(&mut self, other: &mut T) {
        (*self, *other) = (*other, *self);
    }
}
