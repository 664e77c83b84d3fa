//! `From`, `TryFrom`, `AsRef` and their kin.

use std::array::TryFromSliceError;
use std::char::{CharTryFromError, TryFromCharError};
use std::convert::TryFrom as HostTryFrom;

use falx_macros::library;

use super::Integer;
use crate::kernel::trace::typing::Same;
use crate::kernel::trace::{Operand, Overload, Traced, Tracer, Ty};
use crate::kernel::{DeviceType, mirrors};

#[library]
impl<T> FromMethods<T> for T {
    fn from<S>(value: S) -> T
    where
        T: From<S> + Same<Self>,
    {
        native!(|t, args, ty| t.converted(&<T as mirrors::From<S>>::overload(), args[0].clone(), ty), value)
    }

    fn into<U>(self) -> U
    where
        T: Into<U>,
    {
        native!(|t, args, ty| t.converted(&<T as mirrors::Into<U>>::overload(), args[0].clone(), ty), self)
    }

    fn try_from<S>(value: S) -> Result<T, <T as TryFrom<S>>::Error>
    where
        T: TryFrom<S> + Same<Self>,
    {
        native!(|t, args, ty| t.converted(&<T as mirrors::TryFrom<S>>::overload(), args[0].clone(), ty), value)
    }

    fn try_into<U>(self) -> Result<U, <T as TryInto<U>>::Error>
    where
        T: TryInto<U>,
    {
        native!(|t, args, ty| t.converted(&<T as mirrors::TryInto<U>>::overload(), args[0].clone(), ty), self)
    }
}

fn borrowed(t: &mut Tracer, overload: &Overload, reference: &Operand, ty: Ty) -> Traced {
    match overload.only() {
        Some(function) => t.invoke(function, [reference.clone()]),
        None => t.coerced(reference.clone(), ty),
    }
}

#[library]
impl<T: AsRef<U> + ?Sized, U: ?Sized> AsRefMethods<T, U> for T {
    fn as_ref(&self) -> &U {
        native!(|t, args, ty| borrowed(t, &<T as mirrors::AsRef<U>>::overload(), &args[0], ty), self)
    }
}

#[library]
impl<T: AsMut<U> + ?Sized, U: ?Sized> AsMutMethods<T, U> for T {
    fn as_mut(&mut self) -> &mut U {
        native!(|t, args, ty| borrowed(t, &<T as mirrors::AsMut<U>>::overload(), &args[0], ty), self)
    }
}

/// Declares the conversions that are the same as `as`.
macro_rules! lossless {
    ($($from:ty => $($to:ty)*;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl crate::kernel::mirrors::From<$from> for $to {}
    )*)*};
}
#[cfg(feature = "half")]
pub(crate) use lossless;

lossless! {
    bool => u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64;
    u8 => u16 u32 u64 u128 usize i16 i32 i64 i128 isize f32 f64 char;
    u16 => u32 u64 u128 usize i32 i64 i128 f32 f64;
    u32 => u64 u128 i64 i128 f64;
    u64 => u128 i128;
    i8 => i16 i32 i64 i128 isize f32 f64;
    i16 => i32 i64 i128 isize f32 f64;
    i32 => i64 i128 f64;
    i64 => i128;
    f32 => f64;
    char => u32 u64 u128;
}

#[library]
impl<T> From<T> for Option<T> {
    fn from(value: T) -> Option<T> {
        Some(value)
    }
}

macro_rules! tuples {
    ($($len:literal: $($part:ident $ty:ident)*,)*) => {$(
        #[library]
        impl<T> From<($($ty,)*)> for [T; $len] {
            fn from(($($part,)*): ($($ty,)*)) -> Self {
                [$($part),*]
            }
        }

        #[library]
        impl<T> From<[T; $len]> for ($($ty,)*) {
            fn from([$($part),*]: [T; $len]) -> Self {
                ($($part,)*)
            }
        }
    )*};
}
tuples!(2: a T b T, 3: a T b T c T, 4: a T b T c T d T,);

/// An error that holds nothing.
fn failure(t: &mut Tracer, _: &[Operand], ty: Ty) -> Traced {
    t.anything(ty)
}

#[library]
impl<S: Integer, T: Integer + HostTryFrom<S, Error: DeviceType>> TryFrom<S> for T {
    fn try_from(value: S) -> Result<T, <T as HostTryFrom<S>>::Error> {
        let converted: T = value.__cast();
        let is_exact = (converted.__cast::<S>() == value) & ((converted < T::ZERO) == (value < S::ZERO));
        if is_exact { Ok(converted) } else { Err(native!(failure)) }
    }
}

#[library]
impl TryFrom<u32> for char {
    fn try_from(code: u32) -> Result<char, CharTryFromError> {
        char::from_u32(code).ok_or(native!(failure))
    }
}

#[library]
impl TryFrom<char> for u8 {
    fn try_from(letter: char) -> Result<u8, TryFromCharError> {
        if (letter as u32) < 256 { Ok(letter as u8) } else { Err(native!(failure)) }
    }
}

macro_rules! arrays {
    ($([$($bound:tt)*] $from:ty => $to:ty, |$array:ident| $result:expr;)*) => {$(
        #[library]
        impl<'a, T: $($bound)*, const N: usize> TryFrom<$from> for $to {
            fn try_from(slice: $from) -> Result<Self, TryFromSliceError> {
                if slice.len() != N {
                    return Err(native!(failure));
                }
                let $array = slice.__array::<N>(0);
                Ok($result)
            }
        }
    )*};
}
arrays! {
    [Copy] &'a [T] => [T; N], |array| *array;
    [Copy] &'a mut [T] => [T; N], |array| *array;
    [Sized] &'a [T] => &'a [T; N], |array| &*array;
    [Sized] &'a mut [T] => &'a mut [T; N], |array| array;
}
