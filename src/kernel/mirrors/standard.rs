//! The mirrors of the traits for conversions, indexing and the like.

use std::marker::PhantomData;
use std::slice::SliceIndex;
use std::{clone, convert, default, ops};

use super::super::trace::typing::Val;
use super::super::trace::{DeviceType, Overload, for_tuples};

macro_rules! mirrors {
    ($($name:ident [$($generics:tt)*]: [$($standard:tt)*], $message:literal;)*) => {$(
        /// Mirrors the trait of this name in `std`.
        #[diagnostic::on_unimplemented(message = $message, note = "mark its `impl` with `#[device]`")]
        pub trait $name<$($generics)*>: $($standard)* {
            /// How the type implements it.
            fn overload() -> Overload {
                Overload::Builtin
            }
        }
    )*};
}
mirrors! {
    Clone []: [clone::Clone], "`clone` has no device version for `{Self}`";
    From [S]: [convert::From<S>], "a kernel cannot convert `{S}` into `{Self}`";
    Into [U]: [convert::Into<U>], "a kernel cannot convert `{Self}` into `{U}`";
    TryFrom [S]: [convert::TryFrom<S, Error: DeviceType>], "a kernel cannot try to convert `{S}` into `{Self}`";
    TryInto [U]: [convert::TryInto<U, Error: DeviceType>], "a kernel cannot try to convert `{Self}` into `{U}`";
    AsRef [U: ?Sized]: [convert::AsRef<U>], "`as_ref` has no device version for `{Self}`";
    AsMut [U: ?Sized]: [convert::AsMut<U>], "`as_mut` has no device version for `{Self}`";
    Index [I]: [ops::Index<I>], "a kernel cannot index `{Self}` by `{I}`";
    IndexMut [I]: [ops::IndexMut<I> + Index<I>], "a kernel cannot index `{Self}` mutably by `{I}`";
    Deref []: [ops::Deref], "`*` has no device version for `{Self}`";
    DerefMut []: [ops::DerefMut + Deref], "`*` has no mutable device version for `{Self}`";
    WideInteger []: [Sized], "`{Self}` is not an integer of 128 bits";
}

/// Mirrors the trait of this name in `std`. Where it has no method, the host evaluates `default` as a constant.
#[diagnostic::on_unimplemented(
    message = "`default` has no device version for `{Self}`",
    note = "put `#[device]` above `#[derive(Default)]`, or on the `impl Default`"
)]
pub trait Default: default::Default {
    /// How the type implements it.
    fn overload() -> Overload {
        Overload::Builtin
    }

    /// Whether a method of the type itself hides the derived one of this name.
    fn is_hidden(_method: &str) -> bool {
        false
    }
}

impl<T: ?Sized> Default for PhantomData<T> {}
impl<T> Default for Option<T> {}
impl<T> Default for &[T] {}
impl<T: Default, const N: usize> Default for [T; N] where Self: default::Default {}

macro_rules! default_tuple {
    ($($ty:ident $index:tt)*) => {
        impl<$($ty: Default),*> Default for ($($ty,)*) {}
    };
}
for_tuples!(default_tuple);

#[diagnostic::do_not_recommend]
impl<T> From<T> for T {}

#[diagnostic::do_not_recommend]
impl<T, U: From<T>> Into<U> for T {
    fn overload() -> Overload {
        <U as From<T>>::overload()
    }
}

#[diagnostic::do_not_recommend]
impl<T, U: TryFrom<T>> TryInto<U> for T {
    fn overload() -> Overload {
        <U as TryFrom<T>>::overload()
    }
}

impl<T: ?Sized> Deref for &T {}
impl<T: ?Sized> Deref for &mut T {}
impl<T: ?Sized> DerefMut for &mut T {}

macro_rules! sequences {
    ($([$($generics:tt)*] $ty:ty,)*) => {$(
        impl<T, $($generics)*> AsRef<[T]> for $ty {}
        impl<T, $($generics)*> AsMut<[T]> for $ty {}
        impl<T, I: SliceIndex<[T]>, $($generics)*> Index<I> for $ty {}
        impl<T, I: SliceIndex<[T]>, $($generics)*> IndexMut<I> for $ty {}
    )*};
}
sequences!([] [T], [const N: usize] [T; N],);

macro_rules! through_references {
    ($($name:ident $reference:ty,)*) => {$(
        impl<T: $name<U> + ?Sized, U: ?Sized> $name<U> for $reference {
            fn overload() -> Overload {
                T::overload()
            }
        }
    )*};
}
through_references!(AsRef &T, AsRef &mut T, AsMut &mut T,);

/// A type that is indexed, and the type of the index.
pub type Indexing<T, I> = Val<(Val<T>, I)>;

/// Finds the type that `[]` works on, in the same way as rustc.
pub trait Indexed<I> {
    /// That type, and the type of the index.
    fn __indexed_by(&self, _index: Val<I>) -> Indexing<Self, I> {
        Val::NONE
    }
}

impl<T: ops::Index<I> + ?Sized, I> Indexed<I> for T {}

/// Chooses between `IndexMut` and the `Index` that it holds, for a type that may lack the first.
#[derive(Debug)]
pub struct IndexMutOr<T: ?Sized, I>(pub Indexing<T, I>, pub Overload);

impl<T: IndexMut<I> + ?Sized, I> IndexMutOr<T, I> {
    /// The one to use.
    pub fn choose(self, is_mutable: bool) -> Overload {
        if is_mutable { <T as IndexMut<I>>::overload() } else { self.1 }
    }
}

/// Stands in for [`IndexMutOr::choose`] where there is no `IndexMut`.
pub trait NoIndexMut {
    /// The `Index`, or else an overload with no methods.
    fn choose(self, is_mutable: bool) -> Overload;
}

impl<T: ?Sized, I> NoIndexMut for IndexMutOr<T, I> {
    fn choose(self, is_mutable: bool) -> Overload {
        if is_mutable { Overload::Methods(Vec::new()) } else { self.1 }
    }
}

/// A type that `?` works on, in a function that returns an `R`.
#[diagnostic::on_unimplemented(
    message = "in a kernel `?` cannot turn a `{Self}` into a `{R}`",
    note = "it works on `Option` and `Result`; mark the `impl From` that converts the error with `#[device]`"
)]
pub trait Try<R> {
    /// The type of `value?`.
    type Output;

    /// How the error is converted.
    fn overload() -> Overload {
        Overload::Builtin
    }
}

impl<T, U> Try<Option<U>> for Option<T> {
    type Output = T;
}

impl<T, E, U, F: From<E>> Try<Result<U, F>> for Result<T, E> {
    type Output = T;

    fn overload() -> Overload {
        <F as From<E>>::overload()
    }
}

/// Asks which traits a user's type has. Each function is the inherent one if it has that trait, and otherwise the one of
/// [`NotImplemented`].
#[derive(Debug)]
pub struct Probe<T>(PhantomData<T>);

macro_rules! probes {
    ($($function:ident: $mirror:ident,)*) => {
        $(impl<T: $mirror> Probe<T> {
            /// The methods of that trait.
            pub fn $function() -> Overload {
                <T as $mirror>::overload()
            }
        })*

        /// See [`Probe`].
        pub trait NotImplemented {
            /// `false`.
            const HAS_DROP: bool = false;

            $(
                /// No methods.
                fn $function() -> Overload {
                    Overload::Builtin
                }
            )*

            /// Returns `false`.
            fn is_copy() -> bool {
                false
            }
        }
    };
}
probes!(deref: Deref, deref_mut: DerefMut, own_clone: Clone,);

impl<T: Copy> Probe<T> {
    /// Returns `true`.
    pub fn is_copy() -> bool {
        true
    }
}

#[expect(
    drop_bounds,
    reason = "the iterators of `std` in a field may need dropping on the host, and do not in a kernel"
)]
impl<T: Drop> Probe<T> {
    /// `true`.
    pub const HAS_DROP: bool = true;
}

impl<T> NotImplemented for Probe<T> {}

#[expect(non_snake_case, missing_docs, reason = "each is named after its trait")]
pub(super) mod of_operands {
    use super::{Indexing, Overload, Val};

    pub fn Index<T: super::Index<I> + ?Sized, I>(_: Indexing<T, I>) -> Overload {
        T::overload()
    }

    pub fn IndexMut<T: super::IndexMut<I> + ?Sized, I>(_: Indexing<T, I>) -> Overload {
        <T as super::IndexMut<I>>::overload()
    }

    pub fn Try<T: super::Try<R>, R>(_: Val<T>, _: Val<R>) -> (Overload, Val<T::Output>) {
        (T::overload(), Val::NONE)
    }
}
