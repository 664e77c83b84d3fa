//! Compile-time checks that a call means the same method in the kernel as on the host.
//!
//! rustc looks for a method by trying one receiver type after another: `T`, `&T` and `&mut T`, and then the same for
//! what `T` refers to. Only device methods have traced versions, so the search for a traced version can pass over a
//! plain trait's method at which the host's search stops. A [`Search`] lists the types that were tried before the
//! traced version was found. The macros call a method of the same name on each of them, with a catch-all trait in
//! scope, so that any other such method makes the call ambiguous.
//!
//! A plain trait can also supply a method that the type itself lacks, such as `abs` for `u32`. So where the library
//! traces a method for more types than the host has it on, it names a condition that a user's call must meet.

use std::marker::PhantomData;
use std::ops::Add;

use super::trace::typing::{TracedFn, Val, never};
use super::{Float, Int, SubGroup, mirrors};

/// The receiver `self`, of type `T`.
#[derive(Debug)]
pub struct ByValue<T: ?Sized>(PhantomData<T>);
/// The receiver `&self`.
#[derive(Debug)]
pub struct ByReference<T: ?Sized>(PhantomData<T>);
/// The receiver `&mut self`.
#[derive(Debug)]
pub struct ByMutableReference<T: ?Sized>(PhantomData<T>);

/// One of those three.
pub trait Receiver {
    /// Whether it is `&mut self`.
    const IS_MUTABLE: bool = false;
}

impl<T: ?Sized> Receiver for ByValue<T> {}
impl<T: ?Sized> Receiver for ByReference<T> {}

impl<T: ?Sized> Receiver for ByMutableReference<T> {
    const IS_MUTABLE: bool = true;
}

/// Whether a method takes `&mut self`.
pub fn takes_mutable<O, B, R: Receiver, C, const H: bool>(_traced: Val<TracedFn<O, B, R, C, H>>) -> bool {
    R::IS_MUTABLE
}

/// Says that a type has the methods of one trait of the device library, which `Marker` stands for.
#[diagnostic::on_unimplemented(
    message = "kernels have no version of this method for `{Self}`",
    label = "not a device method",
    note = "mark its `impl` with `#[device]`, or put that above the `#[derive]`; if it is another crate's, kernels lack it"
)]
pub trait HasMethods<Marker> {}

/// A search that has reached the type `T`, for a method whose receiver is `R`. `Skip` replaces types that need no test.
#[derive(Debug)]
pub struct Search<T: ?Sized, R, Skip>(PhantomData<(Val<T>, R, Skip)>);

/// A search that has reached the method.
pub type Found<Skip> = Search<(), ByValue<()>, Skip>;

/// The three types to try for one `T`, and the rest of the search.
pub type Step<A, B, C, Rest> = (Val<A>, Val<B>, Val<C>, Rest);

fn step<A, B, C, T: ?Sized, R, Skip>() -> Step<A, B, C, Search<T, R, Skip>> {
    (Val::NONE, Val::NONE, Val::NONE, Search(PhantomData))
}

/// Starts a search from the type of the expression before the dot.
pub fn search<Skip, T: ?Sized, R>(_start: Val<T>, _receiver: Val<R>) -> Search<T, R, Skip> {
    Search(PhantomData)
}

impl<O, B, R, C, const H: bool> TracedFn<O, B, R, C, H> {
    /// Like [`search`]. It is a method, so that rustc reports no second error where the traced version is missing.
    pub fn search<Skip, T: ?Sized>(&self, _start: Val<T>) -> Search<T, R, Skip> {
        Search(PhantomData)
    }
}

/// The receiver of a method that takes a `T` by reference.
pub fn by_reference<T>(_target: Val<T>) -> Val<ByReference<T>> {
    Val::NONE
}

/// The receiver of a method that takes a `T` by value.
pub fn by_value<T>(_target: Val<T>) -> Val<ByValue<T>> {
    Val::NONE
}

/// Compiles only for a search that has ended.
pub fn a_method_cannot_be_called_through_so_many_references<Skip>(_search: Found<Skip>) {}

/// Defines the last step for each kind of receiver, with the types that rustc tries before it.
macro_rules! last_steps {
    ($([$($bound:tt)*] $ty:ty, $receiver:ty => $first:ty, $second:ty;)*) => {$(
        impl<'a, T: $($bound)*, Skip> Search<$ty, $receiver, Skip> {
            /// The last step.
            pub fn next_step(self) -> Step<$first, $second, Skip, Found<Skip>> {
                step()
            }
        }
    )*};
}
last_steps! {
    [Sized] T, ByValue<T> => Skip, Skip;
    [?Sized] &'a T, ByReference<T> => Skip, Skip;
    [?Sized] &'a mut T, ByMutableReference<T> => Skip, Skip;
    [Sized] T, ByReference<T> => T, Skip;
    [Sized] T, ByValue<&'a T> => T, Skip;
    [Sized] T, ByValue<&'a mut T> => T, &'a T;
}

impl<T, Skip> Search<T, ByMutableReference<T>, Skip> {
    /// The last step.
    pub fn next_step<'a>(self) -> Step<T, &'a T, Skip, Found<Skip>> {
        step()
    }
}

/// A step that is not the last. rustc picks it where no inherent `next_step` applies.
pub trait Onward<'a> {
    /// A [`Step`].
    type Step;

    /// Tries all three types, and goes on to what the type refers to.
    fn next_step(self) -> Self::Step;
}

macro_rules! onward_steps {
    ($([$($generics:tt)*] $ty:ty => $target:ty;)*) => {$(
        impl<'a, $($generics)*, R, Skip> Onward<'a> for Search<$ty, R, Skip> {
            type Step = Step<$ty, &'a $ty, &'a mut $ty, Search<$target, R, Skip>>;

            fn next_step(self) -> Self::Step {
                step()
            }
        }
    )*};
}
onward_steps! {
    [T: mirrors::Deref + 'a] T => T::Target;
    [T: 'a, const N: usize] [T; N] => [T];
}

/// What rustc falls back on, by auto-ref, where there is no step onward. It never compiles, and its bound gives the message.
pub trait DeadEnd<T: ?Sized, Skip> {
    /// See the trait.
    fn next_step(&mut self) -> Step<Skip, Skip, Skip, Found<Skip>>
    where
        T: mirrors::Deref + Sized,
    {
        step()
    }
}

impl<T: ?Sized, R, Skip> DeadEnd<T, Skip> for Search<T, R, Skip> {}

/// The last step for a slice or a grid, which is never passed by value.
pub trait Unsized<'a> {
    /// A [`Step`].
    type Step;

    /// The last step.
    fn next_step(&self) -> Self::Step;
}

macro_rules! unsized_steps {
    ($($receiver:ty => $second:ty;)*) => {$(
        impl<'a, T: ?Sized + 'a, Skip> Unsized<'a> for Search<T, $receiver, Skip> {
            type Step = Step<Skip, $second, Skip, Found<Skip>>;

            fn next_step(&self) -> Self::Step {
                step()
            }
        }
    )*};
}
unsized_steps! {
    ByReference<T> => Skip;
    ByValue<&'a T> => Skip;
    ByMutableReference<T> => &'a T;
    ByValue<&'a mut T> => &'a T;
}

/// A condition under which the host has the method that was traced.
#[diagnostic::on_unimplemented(
    message = "a plain trait's method hides a method that kernels have for other types",
    note = "mark that trait and its `impl` with `#[device]` and give the method another name, or write a `#[device] fn`"
)]
pub trait Holds {}

impl Holds for () {}

/// Compiles only if the host has the method.
pub fn host_has<O, B, R, Condition: Holds, const H: bool>(_traced: Val<TracedFn<O, B, R, Condition, H>>) {}

macro_rules! conditions {
    ($($(#[$doc:meta])* $name:ident: $($bound:path)? $(| $ty:ty)*;)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<T>(PhantomData<T>);

        $(#[diagnostic::do_not_recommend] impl<T: $bound> Holds for $name<T> {})?
        $(#[diagnostic::do_not_recommend] impl Holds for $name<$ty> {})*
    )*};
}
conditions! {
    /// For a method of the signed integers.
    IfSigned: | i8 | i16 | i32 | i64 | i128 | isize;
    /// For a method of the unsigned integers.
    IfUnsigned: | u8 | u16 | u32 | u64 | u128 | usize;
    /// For a method that the primitives have, and that `Int` and `Float` do not declare.
    IfPrimitive: | i8 | i16 | i32 | i64 | i128 | isize | u8 | u16 | u32 | u64 | u128 | usize | f32 | f64;
    /// For a method that every type of float has, and that `Float` does not declare.
    IfKnownFloat: | f32 | f64;
    /// For a method that `f32` and `f64` have themselves, and other floats only through `Float`. See [`FloatNotInScope`].
    IfFloatInScope: Float;
    /// For a method of integers and not of floats.
    IfInt: Int;
    /// For a method that needs `Copy`.
    IfCopy: Copy;
    /// For a method of complex numbers, which have it where they have arithmetic.
    IfArithmetic: Add;
    /// For a method that a work-group lacks.
    IfSubGroup: | SubGroup;
    /// For a helper of the library, which the host lacks.
    Internal: ;
}

#[cfg(feature = "half")]
#[diagnostic::do_not_recommend]
impl Holds for IfKnownFloat<half::f16> {}
#[cfg(feature = "half")]
#[diagnostic::do_not_recommend]
impl Holds for IfKnownFloat<half::bf16> {}

/// Where `Float` is not in scope, `x.sqrt()` on an `f16` can only be a plain trait's method. So the macros call
/// `__float_in_scope` on the [`float_receiver`](TracedFn::float_receiver) of each method. That resolves to `Float`'s
/// if it is in scope, and otherwise, by auto-ref, to this one.
pub trait FloatNotInScope {
    /// Compiles only for a type that has the methods itself.
    fn __float_in_scope(&self)
    where
        Self: HasFloatMethods,
    {
    }
}

impl<T> FloatNotInScope for T {}

/// A float with methods of its own.
#[diagnostic::on_unimplemented(
    message = "in a kernel, `{Self}` has this method only through `falx::Float`",
    note = "import `falx::Float`, and no other trait that has the method"
)]
pub trait HasFloatMethods {}

#[diagnostic::do_not_recommend]
impl HasFloatMethods for f32 {}
#[diagnostic::do_not_recommend]
impl HasFloatMethods for f64 {}

impl<O, B, R, T> TracedFn<O, B, R, IfFloatInScope<T>> {
    /// A value of the float type whose method this is.
    pub fn float_receiver(&self) -> T {
        never()
    }
}

/// Stands in for [`TracedFn::float_receiver`] where a method does not come from `Float`.
pub trait OtherMethods {
    /// A value that passes the check.
    fn float_receiver(&self) -> f32 {
        0.0
    }
}

impl<O, B, R, C, const H: bool> OtherMethods for TracedFn<O, B, R, C, H> {}

/// For a cast between vectors, which glam has only if the types in the pair `T` differ.
#[derive(Debug)]
pub struct IfDifferent<T>(PhantomData<T>);

macro_rules! different {
    () => {};
    ($first:ident $($rest:ident)*) => {
        $(
            #[diagnostic::do_not_recommend]
            impl Holds for IfDifferent<($first, $rest)> {}
            #[diagnostic::do_not_recommend]
            impl Holds for IfDifferent<($rest, $first)> {}
        )*
        different!($($rest)*);
    };
}
different!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);
