//! The mirrors of the traits in `std::iter`.

use std::iter;

use super::super::trace::typing::Val;
use super::super::trace::{DeviceType, Iteration, Overload, Steps};

/// Whether an iterator can give its items by position. One that can has three more methods:
///
/// - `has_items`, without which the other two must not be called;
/// - `last_position`, which is one less than their number, since an inclusive range may have 2^64;
/// - `at(k)`, which is item `k` of those that remain, and does not advance.
///
/// A loop over such an iterator has a single counter however many iterators are zipped, so its checks can be proved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Only by `next`.
    Sequential,
    /// Only by `next`, but it has `has_items` and `last_position`.
    Counted,
    /// By position, but each item once and in order. Making one may have effects, or the iterator may have no end.
    InOrder,
    /// By position, in any order.
    Random,
}

impl Access {
    /// The weaker of the two.
    pub const fn and(self, other: Self) -> Self {
        if (self as u8) < other as u8 { self } else { other }
    }

    /// The access of an adaptor that skips items.
    pub const fn if_random(self) -> Self {
        if let Self::Random = self { self } else { Self::Sequential }
    }

    /// The access of an adaptor that reverses the items.
    pub const fn reversed(self) -> Self {
        if let Self::InOrder = self { Self::Counted } else { self }
    }
}

macro_rules! optional_methods {
    ($($name:ident)*) => {$(
        /// The method of this name, if the type has its own. Each is separate, so that rustc builds only those in use.
        fn $name() -> Overload {
            Overload::Builtin
        }
    )*};
}

/// Mirrors the trait of this name in `std`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot iterate over `{Self}`",
    note = "mark its `impl Iterator` with `#[device]`"
)]
pub trait Iterator: iter::Iterator<Item: DeviceType> + DeviceType + Sized {
    /// Whether it can give its items by position.
    const ACCESS: Access = Access::Sequential;
    /// Whether `next` makes at least as good a loop as counting does.
    const IS_COUNTER: bool = false;

    /// Its `next`.
    fn overload() -> Overload;

    optional_methods!(__size_hint __nth __count __last __for_each __has_items __last_position __at);
}

/// Mirrors the trait of this name in `std`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot iterate backwards over `{Self}`",
    note = "mark its `impl DoubleEndedIterator` with `#[device]`"
)]
pub trait DoubleEndedIterator: iter::DoubleEndedIterator + Iterator {
    /// How the type implements it.
    fn overload() -> Overload;
}

/// Mirrors the trait of this name in `std`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot find the length of `{Self}`",
    note = "mark its `impl ExactSizeIterator` with `#[device]`"
)]
pub trait ExactSizeIterator: iter::ExactSizeIterator + Iterator {
    /// How the type implements it.
    fn overload() -> Overload {
        Overload::Builtin
    }
}

/// Mirrors the trait of this name in `std`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot iterate over `{Self}`",
    note = "mark its `impl Iterator` or `impl IntoIterator` with `#[device]`"
)]
pub trait IntoIterator: iter::IntoIterator<Item: DeviceType, IntoIter: Iterator> + Sized {
    /// How the type implements it.
    fn overload() -> Overload {
        Overload::Builtin
    }
}

#[diagnostic::do_not_recommend]
impl<I: Iterator> IntoIterator for I {}

macro_rules! totals {
    ($($name:ident $method:ident $message:literal,)*) => {$(
        /// Mirrors the trait of this name in `std`.
        #[diagnostic::on_unimplemented(message = $message, note = "mark its `impl` with `#[device]`")]
        pub trait $name<A = Self>: iter::$name<A> {
            /// How the type implements it for the iterator `I`.
            fn overload<I: iter::Iterator<Item = A> + Iterator>() -> Overload;
        }

        impl<A> iter::$name<A> for AnyTotal {
            fn $method<I>(_: I) -> Self {
                Self
            }
        }
    )*};
}
totals! {
    Sum sum "a kernel cannot sum `{A}` into `{Self}`",
    Product product "a kernel cannot multiply `{A}` into `{Self}`",
}

/// A type that lets the macros name `sum` and `product` for any iterator.
#[derive(Debug)]
pub struct AnyTotal;

/// How a `for` loop goes over a `T`.
#[expect(non_snake_case, reason = "named as the other overloads are")]
pub fn For<T: IntoIterator>(_: Val<T>) -> Iteration {
    let steps = if const { matches!(T::IntoIter::ACCESS, Access::Sequential | Access::Counted) || T::IntoIter::IS_COUNTER }
    {
        Steps::Next(<T::IntoIter as Iterator>::overload())
    } else {
        Steps::Counted {
            has_items: T::IntoIter::__has_items(),
            last_position: T::IntoIter::__last_position(),
            at: T::IntoIter::__at(),
        }
    };
    Iteration { into_iterator: T::overload(), steps }
}
