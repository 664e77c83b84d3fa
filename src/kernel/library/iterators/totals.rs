//! `sum` and `product`. They add in order, as on the host; a `Reducer` is what keeps a long sum accurate.

use std::iter::{Product, Product as ProductOnHost, Sum, Sum as SumOnHost, empty};
use std::num::Wrapping;
use std::ops::{Add, Mul};

use falx_macros::library;

use crate::kernel::library::Integer;

/// A type whose sum or product is a plain fold with its operator.
pub trait Summed: Copy {}

impl<T: Integer> Summed for T {}
impl<T: Integer> Summed for Wrapping<T> {}
impl Summed for f32 {}
impl Summed for f64 {}

macro_rules! totals {
    ($($name:ident $host:ident $method:ident $operator:ident $op:tt,)*) => {$(
        #[library]
        impl<T: Summed + $host + $operator<Output = T>> $name for T {
            fn $method<I: Iterator<Item = T>>(items: I) -> T {
                items.fold(host!(empty::<T>().$method::<T>()), |total, item| total $op item)
            }
        }

        #[library]
        impl<'a, T: Summed + $host<&'a T> + $operator<Output = T>> $name<&'a T> for T {
            fn $method<I: Iterator<Item = &'a T>>(items: I) -> T {
                items.fold(host!(empty::<&T>().$method::<T>()), |total, item| total $op *item)
            }
        }

        #[library]
        impl<T: $name<U>, U> $name<Option<U>> for Option<T> {
            fn $method<I: Iterator<Item = Option<U>>>(items: I) -> Option<T> {
                let mut is_whole = true;
                let total: T = items.map_while(|item| { is_whole &= item.is_some(); item }).$method();
                is_whole.then_some(total)
            }
        }

        #[library]
        impl<T: $name<U>, U, E> $name<Result<U, E>> for Result<T, E> {
            fn $method<I: Iterator<Item = Result<U, E>>>(items: I) -> Result<T, E> {
                let mut failure: Option<E> = None;
                let total: T = items.map_while(|item| item.map_err(|error| failure = Some(error)).ok()).$method();
                if let Some(error) = failure { Err(error) } else { Ok(total) }
            }
        }
    )*};
}
totals!(Sum SumOnHost sum Add +, Product ProductOnHost product Mul *,);
