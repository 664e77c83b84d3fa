//! How a traced version gets its types from rustc.
//!
//! It repeats each of the user's expressions as `if false { never(); like(&EXPR) } else { Val::NONE }`, with `*v` for
//! each operand. rustc infers the same type for that copy as for the original. Since the copy is unreachable, it
//! neither runs nor is borrow-checked. Calls are resolved in the same way: `device_version_of_f` has the signature of
//! `f`, so rustc picks the matching function, and its return type names the closure that traces it.
//!
//! Only the macros may use this module. Other code could build any IR with it, and has no guarantee of safety.

use std::any::TypeId;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::call::{Item, Parameter};
use super::{Describe, DeviceType, Function, Id, Message, Tracer, Types, for_tuples};

/// A value or a place whose Rust type is `T`.
#[derive(Debug)]
pub struct Val<T: ?Sized> {
    /// Its id in the tracer.
    pub id: Id,
    ty: PhantomData<fn() -> *const T>,
}

impl<T: ?Sized> Clone for Val<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Val<T> {}

/// Makes the code after it unreachable.
pub fn never() -> ! {
    unreachable!("this code exists for its types, and never runs")
}

impl<T: ?Sized> Deref for Val<T> {
    type Target = T;

    fn deref(&self) -> &T {
        never()
    }
}

impl<T: ?Sized> DerefMut for Val<T> {
    fn deref_mut(&mut self) -> &mut T {
        never()
    }
}

impl<T: ?Sized> Val<T> {
    /// A `Val` that has a type and no value.
    pub const NONE: Self = Self::new(Id::NONE);

    /// Gives `id` the type `T`.
    pub const fn new(id: Id) -> Self {
        Self { id, ty: PhantomData }
    }

    /// Gives `id` the type of `self`.
    pub const fn with(self, id: Id) -> Self {
        Self::new(id)
    }

    /// The identity of a function item.
    pub fn item(self) -> Item {
        Item::of::<T>()
    }
}

/// The type of `value`.
pub fn like<T: ?Sized>(_value: &T) -> Val<T> {
    Val::NONE
}

/// The type of `expected`, to which `value` must coerce.
pub fn fits<T>(expected: Val<T>, _value: T) -> Val<T> {
    expected
}

/// Gives `value` back, and its type to `ty`.
pub fn typed<T>(_ty: Val<T>, value: T) -> T {
    value
}

/// The type to which all of `values` coerce.
pub fn common<T, const N: usize>(_values: [T; N]) -> Val<T> {
    Val::NONE
}

/// The type of an expression that never ends. `stop` is [`never`], whose type `!` cannot be named.
pub fn diverged<T>(_stop: fn() -> T) -> Val<T> {
    Val::NONE
}

/// Compiles only for a device type.
pub fn device_type<T: DeviceType>(ty: Val<T>) -> Val<T> {
    ty
}

/// Makes rustc unify two types.
pub fn same<T: ?Sized>(_a: Val<T>, _b: Val<T>) {}

/// A value of the type, for code that never runs.
pub fn dummy<T>(_ty: Val<T>) -> T {
    never()
}

/// The description of the type.
pub fn describe<T: DeviceType + ?Sized>(_ty: Val<T>) -> Describe {
    Types::of::<T>
}

/// The type of an iterator's items.
pub fn item_of<I: IntoIterator>(_iterator: I) -> Val<I::Item> {
    Val::NONE
}

/// Compiles only if both arguments are the same function item.
pub fn a_plain_method_must_not_hide_a_device_traits<F>(_inherent: F, _of_trait: F) {}

/// Whether both arguments are the same function item.
pub fn is_same_item<F, G>(_inherent: F, _of_trait: G) -> bool {
    typeid::of::<F>() == typeid::of::<G>()
}

/// The same, for a method that compares two `T`s and could also be one that compares a `T` with another type.
pub fn is_same_comparison<T: ?Sized, R, F: Fn(&T, &T) -> R, G: Fn(&T, &T) -> R>(inherent: F, of_trait: G) -> bool {
    is_same_item(inherent, of_trait)
}

/// Identifies a place in a traced version, given a closure that is written there.
pub fn site<F>(_closure: F) -> TypeId {
    typeid::of::<F>()
}

/// A function whose parameters are the tuple `Arguments`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    note = "mark a struct or an enum of your own `#[device]`; name a constant in capitals"
)]
pub trait Signature<Arguments> {
    /// What it returns.
    type Output;
    /// A pointer to a function with the same parameters that returns a `T`.
    type Pointer<T>;
}

macro_rules! signature {
    ($($ty:ident $index:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<Function: FnOnce($($ty),*) -> R, R, $($ty),*> Signature<($($ty,)*)> for Function {
            type Output = R;
            type Pointer<T> = fn($($ty),*) -> T;
        }
    };
}
for_tuples!(signature);

/// The type that a function item has as a value in a kernel, if its traced version returns a `T`.
type AsValue<A, H, T> = Val<<T as Gives<<H as Signature<A>>::Output>>::Value<A, H>>;

/// What `traced` returns when it has the generic arguments of the function item `H`, and that item's type as a value.
pub fn traced_like<A, H: Signature<A>, T: Signature<A, Output: Gives<H::Output>>>(
    _host: Val<H>,
    _traced: T,
) -> (Val<T::Output>, AsValue<A, H, T::Output>) {
    (Val::NONE, Val::NONE)
}

/// A traced version whose function may return an `R` on the host.
pub trait Gives<R> {
    /// A type that is called as the function item `H` is, and returns what the traced version does.
    type Value<A, H: Signature<A>>;
}

impl<R, B, Receiver, Condition> Gives<R> for TracedFn<R, B, Receiver, Condition, true> {
    type Value<A, H: Signature<A>> = H;
}

impl<Any, R, B, Receiver, Condition> Gives<Any> for TracedFn<R, B, Receiver, Condition, false> {
    type Value<A, H: Signature<A>> = H::Pointer<R>;
}

/// Holds only for `T` itself. As a bound, it lets rustc infer `T` from `Self`.
pub trait Same<T: ?Sized> {}

impl<T: ?Sized> Same<T> for T {}

/// Makes rustc unify the results of a function and of its traced version, where they have the same type.
pub fn gives<T: Gives<R>, R>(_traced: Val<T>, _result: R) {}

/// A capitalised name. `(&Named(..)).trace_named(..)` resolves to [`NamedConstant`] for a device type, and otherwise, by
/// auto-ref, to [`NamedConstructor`].
#[derive(Debug)]
pub struct Named<'a, T>(pub &'a T);

/// See [`Named`].
pub trait NamedConstant<T> {
    /// Its value.
    #[track_caller]
    fn trace_named(&self, t: &mut Tracer) -> Val<T>;
}

impl<T: DeviceType> NamedConstant<T> for Named<'_, T> {
    fn trace_named(&self, t: &mut Tracer) -> Val<T> {
        t.constant_value(self.0)
    }
}

/// See [`Named`].
pub trait NamedConstructor<T>: Sized {
    /// The constructor as a value.
    #[track_caller]
    fn trace_named<A>(&self, t: &mut Tracer) -> Val<T>
    where
        T: Signature<A, Output: DeviceType>,
    {
        Val::new(t.constructor_value(typeid::of::<T>(), std::any::type_name::<T>(), Types::of::<T::Output>))
    }
}

impl<T> NamedConstructor<T> for &Named<'_, T> {}

impl<T: ?Sized> Val<&T> {
    /// The type behind one reference.
    pub fn peeled(self) -> Val<T> {
        Val::NONE
    }
}

impl<T: ?Sized> Val<&mut T> {
    /// The type behind one reference.
    pub fn peeled(self) -> Val<T> {
        Val::NONE
    }
}

/// Makes `peeled` the identity for a type that is not a reference.
pub trait Unreferenced: Sized {
    /// The type itself.
    fn peeled(self) -> Self {
        self
    }
}

impl<T> Unreferenced for Val<T> {}

/// Makes a closure that captures nothing, from its type alone. It is called only in constants.
const fn conjure<F: Copy>() -> F {
    assert!(size_of::<F>() == 0, "a traced version captures nothing");
    // SAFETY: the type has no bytes, so zeroes are a valid value if it is inhabited, and it is `Copy`, so another value
    // breaks no ownership. Only the macros reach this, with the type of a closure that they wrote. The only locals in
    // scope there are the traced version's parameters, or the variables that `lambda!` has rebound, and the closure
    // shadows all of them. So it captures nothing, not even an empty or uninhabited value.
    unsafe { std::mem::zeroed() }
}

/// A message whose arguments are the nested pairs `T`.
pub fn message<T: DeviceType, F: Fn(T) -> String + Copy>(template: &'static str, _ty: Val<T>, _format: F) -> Message {
    Message { template, format: |bytes| T::__unpack(bytes).map(const { conjure::<F>() }) }
}

/// A parameter whose type is a closure, or a reference to one.
#[derive(Debug)]
pub struct Opaque<T>(pub Val<T>);

/// The parameters of a traced version, as nested pairs.
pub trait Parameters {
    /// Appends the type of each parameter.
    fn describe(out: &mut Vec<Parameter>);
    /// Binds each parameter to its argument.
    fn bind(ids: &[Id]) -> Self;
}

impl Parameters for () {
    fn describe(_: &mut Vec<Parameter>) {}

    fn bind(_: &[Id]) {}
}

impl<T: DeviceType, Rest: Parameters> Parameters for (Val<T>, Rest) {
    fn describe(out: &mut Vec<Parameter>) {
        out.push(Parameter::Value(Types::of::<T>));
        Rest::describe(out);
    }

    fn bind(ids: &[Id]) -> Self {
        (Val::new(ids[0]), Rest::bind(&ids[1..]))
    }
}

impl<T, Rest: Parameters> Parameters for (Opaque<T>, Rest) {
    fn describe(out: &mut Vec<Parameter>) {
        out.push(Parameter::Closure(typeid::of::<T>));
        Rest::describe(out);
    }

    fn bind(ids: &[Id]) -> Self {
        (Opaque(Val::new(ids[0])), Rest::bind(&ids[1..]))
    }
}

/// A parameter of type `T` that a `lambda!` or a `closure!` captures. `Kind` is [`IsValue`] or [`IsClosure`].
#[derive(Debug)]
pub struct Captured<T, Kind>(pub Val<T>, pub Val<Kind>);

/// The kind of a capture that has a device type.
#[derive(Debug)]
pub enum IsValue {}

/// The kind of a capture that is itself a `closure!`.
#[derive(Debug)]
pub enum IsClosure {}

impl<T: DeviceType, Rest: Parameters> Parameters for (Captured<T, IsValue>, Rest) {
    fn describe(out: &mut Vec<Parameter>) {
        <(Val<T>, Rest)>::describe(out);
    }

    fn bind(ids: &[Id]) -> Self {
        (Captured(Val::new(ids[0]), Val::NONE), Rest::bind(&ids[1..]))
    }
}

impl<T, Rest: Parameters> Parameters for (Captured<T, IsClosure>, Rest) {
    fn describe(out: &mut Vec<Parameter>) {
        <(Opaque<T>, Rest)>::describe(out);
    }

    fn bind(ids: &[Id]) -> Self {
        (Captured(Val::new(ids[0]), Val::NONE), Rest::bind(&ids[1..]))
    }
}

/// The body of a traced version, as a type.
pub trait Body {
    /// The body, with its types erased.
    const FUNCTION: &'static Function;
}

/// The body of a trait's method that every `impl` must give.
#[derive(Debug)]
pub struct NoBody;

impl Body for NoBody {
    const FUNCTION: &'static Function = &Function::of_library::<Self, ()>(|_, _| never());
}

/// The traced version of a function that returns `R`. [`hiding`](crate::kernel::hiding) uses `Receiver` and `Condition`.
/// `HAS_HOST_TYPE` says whether `R` is what the function returns on the host too.
#[derive(Debug)]
pub struct TracedFn<R: ?Sized, B, Receiver = (), Condition = (), const HAS_HOST_TYPE: bool = true>(
    PhantomData<(Val<R>, B, Receiver, Condition)>,
);

impl<R, B: Body> TracedFn<R, B> {
    /// The body, with its types erased.
    pub fn function(self) -> &'static Function {
        B::FUNCTION
    }

    /// Attaches what the signature declares.
    pub fn declared<Receiver, Condition, const H: bool>(self) -> TracedFn<R, B, Receiver, Condition, H> {
        TracedFn(PhantomData)
    }
}

impl<R, B, Receiver, Condition, const H: bool> TracedFn<R, B, Receiver, Condition, H> {
    /// A traced version with this type of result.
    pub fn returning(_result: Val<R>) -> Self {
        Self(PhantomData)
    }
}

impl<R, B: Body, Receiver, Condition, const H: bool> Val<TracedFn<R, B, Receiver, Condition, H>> {
    /// The body, with its types erased.
    pub fn function(self) -> &'static Function {
        B::FUNCTION
    }

    /// Gives `id` the type that the function returns.
    pub fn returns(self, id: Id) -> Val<R> {
        Val::new(id)
    }

    /// Whether that type may hold a closure.
    pub fn has_opaque_result(self) -> bool {
        !H
    }
}

/// A body: the closure `F` takes the parameters `P`, and traces the function item `H`, which returns an `R`.
#[derive(Debug)]
pub struct Traces<const LIBRARY: bool, R, H, P, F>(PhantomData<(R, H, P, F)>);

impl<const LIBRARY: bool, R, H, P: Parameters, F> Body for Traces<LIBRARY, R, H, P, F>
where
    F: Fn(&mut Tracer, Val<R>, P) -> Id + Copy,
{
    const FUNCTION: &'static Function = &Function {
        id: typeid::of::<F>,
        parameters: P::describe,
        trace: |tracer, ids| (const { conjure::<F>() })(tracer, Val::NONE, P::bind(ids)),
        host: Item::of::<H>,
        is_library: LIBRARY,
    };
}

impl Function {
    /// A method of the device library that is not written in the kernel language. `Key` identifies it.
    pub(crate) const fn of_library<Key, P: Parameters>(trace: fn(&mut Tracer, &[Id]) -> Id) -> Self {
        Self { id: typeid::of::<Key>, parameters: P::describe, trace, host: Item::of::<()>, is_library: true }
    }
}

/// Makes a traced version. `LIBRARY` says whether it belongs to the device library.
pub fn traced_fn<const LIBRARY: bool, R, H, P, F>(
    _host: Val<H>,
    _result: Val<R>,
    _parameters: P,
    _trace: F,
) -> TracedFn<R, Traces<LIBRARY, R, H, P, F>>
where
    F: Fn(&mut Tracer, Val<R>, P) -> Id + Copy,
{
    TracedFn(PhantomData)
}
