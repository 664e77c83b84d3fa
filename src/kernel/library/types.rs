//! The enums and the plain structs of `std` that kernels have. They get what `#[device]` gives a user's.

use std::array::TryFromSliceError;
use std::char::{CharTryFromError, TryFromCharError};
use std::cmp::{Ordering, Reverse};
use std::convert::Infallible;
use std::num::{Saturating, TryFromIntError, Wrapping};
use std::ops::{ControlFlow, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use falx_macros::library;

use super::Model;
use crate::kernel::trace::{Overload, Packed, Ty, Types};
use crate::kernel::{DeviceType, mirrors};

#[library]
#[derive(PartialEq, PartialOrd, Ord)]
enum Option<T> {
    None,
    Some(T),
}

#[library]
#[derive(PartialEq, PartialOrd, Ord)]
enum Result<T, E> {
    Ok(T),
    Err(E),
}

#[library]
#[derive(PartialEq, PartialOrd, Ord)]
enum Ordering {
    Less,
    Equal,
    Greater,
}

#[library]
#[derive(PartialEq)]
enum ControlFlow<B, C> {
    Continue(C),
    Break(B),
}

#[library]
#[derive(PartialEq)]
enum Infallible {}

#[library]
#[derive(PartialEq, PartialOrd, Ord, Default)]
struct Wrapping<T>(T);

#[library]
#[derive(PartialEq, PartialOrd, Ord, Default)]
struct Saturating<T>(T);

#[library]
#[derive(PartialEq, Default)]
struct Reverse<T>(T);

#[library]
impl<T: PartialOrd> PartialOrd for Reverse<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        other.0.partial_cmp(&self.0)
    }
}

#[library]
impl<T: Ord> Ord for Reverse<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

#[library]
#[derive(PartialEq, Default)]
struct Range<T> {
    start: T,
    end: T,
}

#[library]
#[derive(PartialEq)]
struct RangeFrom<T> {
    start: T,
}

#[library]
#[derive(PartialEq)]
struct RangeTo<T> {
    end: T,
}

#[library]
#[derive(PartialEq)]
struct RangeToInclusive<T> {
    end: T,
}

#[library]
#[derive(PartialEq)]
struct RangeFull;

impl<T> Model for RangeInclusive<T> {
    type Parts = (T, T, bool);
}

impl<T: DeviceType + PartialOrd> DeviceType for RangeInclusive<T> {
    const __PACKED: usize = 2 * T::__PACKED + 1;

    fn __describe(types: &mut Types) -> Ty {
        let fields =
            [("start", Types::of::<T> as _), ("end", Types::of::<T> as _), ("exhausted", Types::of::<bool> as _)];
        types.structure("RangeInclusive", &fields)
    }

    fn __pack(&self, out: &mut Packed) {
        (self.start(), self.end(), self.is_empty() && self.start() <= self.end()).__pack(out);
    }

    fn __unpack(bytes: &mut &[u8]) -> Option<Self> {
        <(T, T, bool)>::__unpack(bytes).map(|(start, end, _)| start..=end)
    }
}

impl<T: mirrors::PartialEq> mirrors::PartialEq for RangeInclusive<T> {
    fn overload() -> Overload {
        Overload::Parts(vec![T::overload(), T::overload(), Overload::Builtin])
    }
}

/// Declares errors that hold nothing, each with a conversion that gives one.
macro_rules! errors {
    ($($ty:ident = $failure:expr;)*) => {$(
        impl DeviceType for $ty {
            const __PACKED: usize = 0;

            fn __describe(types: &mut Types) -> Ty {
                types.structure(stringify!($ty), &[])
            }

            fn __pack(&self, _: &mut Packed) {}

            fn __unpack(_: &mut &[u8]) -> Option<Self> {
                $failure.err()
            }
        }
    )*};
}
errors! {
    TryFromIntError = u8::try_from(-1);
    TryFromSliceError = <[u8; 1]>::try_from(&[][..]);
    CharTryFromError = char::try_from(u32::MAX);
    TryFromCharError = u8::try_from(char::MAX);
}

impl mirrors::PartialEq for TryFromIntError {}
