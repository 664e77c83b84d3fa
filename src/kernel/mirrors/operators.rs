//! The mirrors of the operators and of the comparisons.

use std::marker::PhantomData;
use std::{cmp, ops};

use super::super::trace::typing::Val;
use super::super::trace::{Overload, for_tuples};

/// A number, a `bool`, or a reference to one.
#[diagnostic::on_unimplemented(
    message = "this operator has no device version for `{Self}`",
    note = "mark its `impl` with `#[device]`"
)]
pub trait Primitive {}

impl<T: Primitive> Primitive for &T {}

/// A type whose operators the tracer has built in: a primitive, or a short vector, on which they work lane by lane.
#[diagnostic::on_unimplemented(
    message = "this operator has no device version for `{Self}`",
    note = "mark its `impl` with `#[device]`"
)]
pub trait BuiltIn {}

impl<T: Primitive> BuiltIn for T {}

/// A number or a `bool` whose type is known. No bound implies this trait, so no type parameter has it.
pub trait Concrete {}

macro_rules! operators {
    ($($name:ident)*; $($unary:ident)*) => {
        $(
            /// Mirrors the trait of this name in `std`.
            #[diagnostic::on_unimplemented(
                message = "this operator has no device version for `{Self}` and `{R}`",
                note = "mark its `impl` with `#[device]`"
            )]
            pub trait $name<R = Self>: ops::$name<R> {
                /// How the type implements the operator.
                fn overload() -> Overload {
                    Overload::Builtin
                }
            }

            #[diagnostic::do_not_recommend]
            impl<L: BuiltIn + ops::$name<R>, R: BuiltIn> $name<R> for L {}
        )*
        $(
            /// Mirrors the trait of this name in `std`.
            #[diagnostic::on_unimplemented(
                message = "this operator has no device version for `{Self}`",
                note = "mark its `impl` with `#[device]`"
            )]
            pub trait $unary: ops::$unary {
                /// How the type implements the operator.
                fn overload() -> Overload {
                    Overload::Builtin
                }
            }

            #[diagnostic::do_not_recommend]
            impl<T: BuiltIn + ops::$unary> $unary for T {}
        )*

        /// The [`Overload`] of each trait for the types of some operands.
        #[expect(non_snake_case, missing_docs, reason = "each is named after its trait")]
        pub(super) mod of_operators {
            use super::{Overload, Val};

            $(pub fn $name<L: super::$name<R>, R>(_: Val<L>, _: Val<R>) -> Overload {
                L::overload()
            })*

            $(pub fn $unary<T: super::$unary>(_: Val<T>) -> Overload {
                T::overload()
            })*

            pub fn PartialEq<L: super::PartialEq<R> + ?Sized, R: ?Sized>(_: Val<L>, _: Val<R>) -> Overload {
                L::overload()
            }

            pub fn PartialOrd<L: super::PartialOrd<R> + ?Sized, R: ?Sized>(_: Val<L>, _: Val<R>) -> Overload {
                <L as super::PartialOrd<R>>::overload()
            }
        }
    };
}
operators! {
    Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr
    AddAssign SubAssign MulAssign DivAssign RemAssign BitAndAssign BitOrAssign BitXorAssign ShlAssign ShrAssign;
    Neg Not
}

/// Mirrors the trait of this name in `std`.
#[diagnostic::on_unimplemented(
    message = "`==` has no device version for `{Self}`",
    note = "put `#[device]` above `#[derive(PartialEq)]`, or on the `impl PartialEq`"
)]
pub trait PartialEq<R: ?Sized = Self>: cmp::PartialEq<R> {
    /// How the type implements the operator.
    fn overload() -> Overload {
        Overload::Builtin
    }
}

/// Mirrors the trait of this name in `std`.
#[diagnostic::on_unimplemented(
    message = "`<` has no device version for `{Self}`",
    note = "put `#[device]` above `#[derive(PartialOrd)]`, or on the `impl PartialOrd`"
)]
pub trait PartialOrd<R: ?Sized = Self>: cmp::PartialOrd<R> + PartialEq<R> {
    /// How the type implements the operator.
    fn overload() -> Overload {
        Overload::Builtin
    }

    /// Whether a method of the type itself hides the derived one of this name.
    fn is_hidden(_method: &str) -> bool {
        false
    }
}

/// Mirrors the trait of this name in `std`.
#[diagnostic::on_unimplemented(
    message = "`cmp` has no device version for `{Self}`",
    note = "put `#[device]` above `#[derive(Ord)]`, or on the `impl Ord`"
)]
pub trait Ord: cmp::Ord + PartialOrd {
    /// Whether the type is a reference, whose overload is that of its target.
    const IS_REFERENCE: bool = false;

    /// How the type implements it.
    fn overload() -> Overload {
        Overload::Builtin
    }

    /// Whether a method of the type itself hides the derived one of this name.
    fn is_hidden(_method: &str) -> bool {
        false
    }
}

macro_rules! primitives {
    ($($ty:ty)*) => {$(
        impl Primitive for $ty {}
        impl Concrete for $ty {}
        impl PartialEq for $ty {}
        impl PartialOrd for $ty {}
        impl super::Default for $ty {}
    )*};
}
primitives!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64 bool char);

impl Ord for bool {}
impl Ord for char {}
impl<T: ?Sized> Ord for PhantomData<T> {}
impl<T: ?Sized> PartialEq for PhantomData<T> {}
impl<T: ?Sized> PartialOrd for PhantomData<T> {}

macro_rules! through_references {
    ($name:ident: $($left:ty = $right:ty),*) => {$(
        impl<A: $name<B> + ?Sized, B: ?Sized> $name<$right> for $left {
            fn overload() -> Overload {
                <A as $name<B>>::overload()
            }
        }
    )*};
}
through_references!(PartialEq: &A = &B, &mut A = &mut B, &A = &mut B, &mut A = &B);
through_references!(PartialOrd: &A = &B, &mut A = &mut B);

macro_rules! ordered {
    ($([$($generics:tt)*] $ty:ty, $is_reference:literal, |$inner:ident| $overload:expr;)*) => {$(
        impl<$($generics)*> Ord for $ty {
            const IS_REFERENCE: bool = $is_reference;

            fn overload() -> Overload {
                let $inner = <T as Ord>::overload();
                $overload
            }
        }
    )*};
}
ordered! {
    [T: Ord + ?Sized] &T, true, |inner| inner;
    [T: Ord + ?Sized] &mut T, true, |inner| inner;
    [T: Ord] [T], false, |inner| Overload::Parts(vec![inner]);
    [T: Ord, const N: usize] [T; N], false, |inner| Overload::Parts(vec![inner]);
}

macro_rules! by_element {
    ($($name:ident [$($generics:tt)*] $left:ty = $right:ty),*) => {$(
        impl<T: $name, $($generics)*> $name<$right> for $left {
            fn overload() -> Overload {
                Overload::Parts(vec![<T as $name>::overload()])
            }
        }
    )*};
}
by_element!(PartialEq [] [T] = [T], PartialEq [const N: usize] [T; N] = [T; N]);
by_element!(PartialOrd [] [T] = [T], PartialOrd [const N: usize] [T; N] = [T; N]);
by_element!(PartialEq [const N: usize] [T] = [T; N], PartialEq [const N: usize] [T; N] = [T]);
by_element!(PartialEq [const N: usize] &[T] = [T; N], PartialEq [const N: usize] [T; N] = &[T]);

macro_rules! by_field {
    ($($ty:ident $index:tt)*) => {
        impl<$($ty: PartialEq),*> PartialEq for ($($ty,)*) {
            fn overload() -> Overload {
                Overload::Parts(vec![$(<$ty as PartialEq>::overload()),*])
            }
        }

        impl<$($ty: PartialOrd),*> PartialOrd for ($($ty,)*) {
            fn overload() -> Overload {
                Overload::Parts(vec![$(<$ty as PartialOrd>::overload()),*])
            }
        }

        impl<$($ty: Ord),*> Ord for ($($ty,)*) {
            fn overload() -> Overload {
                Overload::Parts(vec![$(<$ty as Ord>::overload()),*])
            }
        }
    };
}
for_tuples!(by_field);

/// The two sides of a compound assignment. `(&Operands(a, b)).are_primitives()` resolves to [`KnownPrimitives`] if both
/// types are known to be primitives, and otherwise, by auto-ref, to [`OtherOperands`].
#[derive(Debug)]
pub struct Operands<L, R>(pub Val<L>, pub Val<R>);

/// See [`Operands`].
pub trait KnownPrimitives {
    /// Returns `true`.
    fn are_primitives(&self) -> bool {
        true
    }
}

impl<L: Concrete, R: Concrete> KnownPrimitives for Operands<L, R> {}

/// See [`Operands`].
pub trait OtherOperands {
    /// Returns `false`.
    fn are_primitives(&self) -> bool {
        false
    }
}

impl<L, R> OtherOperands for &Operands<L, R> {}
