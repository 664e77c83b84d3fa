//! The arguments for parameters whose types the user has named, such as `Params` or `Matrix<T>`.
//!
//! Such a type may elide a lifetime, or be no device type at all. The macro can see neither, and this module lets the
//! launch function compile in both cases. A wrong type is then reported at the kernel, and not at each launch.

use std::marker::PhantomData;

use super::argument::{Argument, Kind, Specialized, ValueArgument};
use super::composite::Composite;
use crate::kernel::DeviceType;
use crate::kernel::trace::Packed;

/// `Elided<fn(&'a ()) -> T>` is `T`, with `'a` for each lifetime that it elides.
pub type Elided<F> = <F as Returns>::Output;

/// A pointer to a function that takes one lifetime.
pub trait Returns {
    /// The type that it returns.
    type Output;
}

#[allow(clippy::needless_lifetimes, reason = "an elided lifetime here would be higher-ranked")]
impl<'a, T> Returns for fn(&'a ()) -> T {
    type Output = T;
}

/// `Packer::<T>::PACK` packs a `T`.
#[derive(Debug)]
pub struct Packer<T>(PhantomData<T>);

impl<T: DeviceType> Packer<T> {
    /// Packs a value.
    pub const PACK: fn(&T) -> Packed = Packed::of;
}

/// Supplies `PACK` for any other type. The traced version of such a kernel does not compile.
pub trait NoPacker<T> {
    /// Is a compile error if code is ever generated for it.
    const PACK: fn(&T) -> Packed = panic!("a kernel's parameter is not a device type");
}

impl<T> NoPacker<T> for Packer<T> {}

/// Like [`ValueArgument`], for any `T`. A bare type parameter needs that trait's bound, to infer `T` from `specialize`.
#[diagnostic::on_unimplemented(
    message = "this kernel takes a `{T}` here, not a `{Self}`",
    note = "for a `#[device]` struct that holds slices or grids, pass the result of its function `argument`",
    note = "in a kernel's option, array or tuple, such a struct needs its lifetime written, as in `Option<Matrix<'_>>`"
)]
pub trait NamedArgument<'a, T> {
    /// Erases its type.
    fn bind(self, pack: fn(&T) -> Packed) -> Argument<'a>;
}

macro_rules! named_arguments {
    ($([$($generics:tt)*] $ty:ty, |$this:ident, $pack:pat_param| $bind:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, $($generics)*> NamedArgument<'a, T> for $ty {
            #[inline]
            fn bind(self, $pack: fn(&T) -> Packed) -> Argument<'a> {
                let $this = self;
                $bind
            }
        }
    )*};
}
named_arguments! {
    [T] T, |it, pack| Argument(Kind::passed(pack(&it)));
    [T] Specialized<T>, |it, pack| it.argument(pack);
    ['v: 'a, T] Composite<'v, T>, |it, _| ValueArgument::<T>::bind(it);
    ['v: 'a, T] &Composite<'v, T>, |it, _| ValueArgument::<T>::bind(it);
}
