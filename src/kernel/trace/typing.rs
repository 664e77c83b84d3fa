//! How a traced version gets its types from rustc.
//!
//! It repeats each of the user's expressions as `if false { never(); like(&EXPR) } else { Val::NONE }`, with `*v` for
//! each operand. rustc infers the same type for that copy as for the original. Since the copy is unreachable, it
//! neither runs nor is borrow-checked. Calls are resolved in the same way: `device_version_of_f` has the signature of
//! `f`, so rustc picks the matching function, and its return type names the closure that traces it.
//!
//! Only the macros may use this module. Other code could build any IR with it, and has no guarantee of safety.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::call::Item;
use super::{Describe, DeviceType, Function, Id, Message, Tracer, Ty, Types};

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

/// The type of `option?`.
pub fn payload<T>(_option: Val<Option<T>>) -> Val<T> {
    Val::NONE
}

/// The type of an iterator's items.
pub fn item_of<I: IntoIterator>(_iterator: I) -> Val<I::Item> {
    Val::NONE
}

/// Compiles only if both arguments are the same function item.
pub fn a_plain_method_must_not_hide_a_device_traits<F>(_inherent: F, _of_trait: F) {}

/// Compiles only for a `Copy` variable, which a closure without `move` borrows and never takes.
pub fn a_stored_closure_needs_move_for_this<T: Copy>(_variable: Val<T>) {}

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

/// Makes a closure that captures nothing, from its type alone.
fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "a traced version captures nothing") };
    // SAFETY: the type has no bytes, so zeroes are a valid value if it is inhabited, and it is `Copy`, so another value
    // breaks no ownership. Only the macros reach this, with the type of a closure that they wrote. The only locals in
    // scope there are the traced version's parameters, or the variables that `lambda!` has rebound, and the closure
    // shadows all of them. So it captures nothing, not even an empty or uninhabited value.
    unsafe { std::mem::zeroed() }
}

/// A message whose arguments are the nested pairs `T`.
pub fn message<T: DeviceType, F: Fn(T) -> String + Copy>(template: &'static str, _ty: Val<T>, _format: F) -> Message {
    Message { template, format: |bytes| T::__unpack(bytes).map(conjure::<F>()) }
}

/// A parameter whose type is a closure, or a reference to one.
#[derive(Debug)]
pub struct Opaque<T>(pub Val<T>);

/// The parameters of a traced version, as nested pairs.
pub trait Parameters {
    /// Appends the type of each parameter.
    fn describe(types: &mut Types, out: &mut Vec<Option<Ty>>);
    /// Binds each parameter to its argument.
    fn bind(ids: &[Id]) -> Self;
}

impl Parameters for () {
    fn describe(_: &mut Types, _: &mut Vec<Option<Ty>>) {}

    fn bind(_: &[Id]) {}
}

impl<T: DeviceType, Rest: Parameters> Parameters for (Val<T>, Rest) {
    fn describe(types: &mut Types, out: &mut Vec<Option<Ty>>) {
        out.push(Some(types.of::<T>()));
        Rest::describe(types, out);
    }

    fn bind(ids: &[Id]) -> Self {
        (Val::new(ids[0]), Rest::bind(&ids[1..]))
    }
}

impl<T, Rest: Parameters> Parameters for (Opaque<T>, Rest) {
    fn describe(types: &mut Types, out: &mut Vec<Option<Ty>>) {
        out.push(None);
        Rest::describe(types, out);
    }

    fn bind(ids: &[Id]) -> Self {
        (Opaque(Val::new(ids[0])), Rest::bind(&ids[1..]))
    }
}

/// The body of a traced version, as a type.
pub trait Body {
    /// The body, with its types erased.
    const FUNCTION: &'static Function;
}

/// The traced version of a function that returns `R`. [`hiding`](crate::kernel::hiding) uses the last two parameters.
#[derive(Debug)]
pub struct TracedFn<R: ?Sized, B, Receiver = (), Condition = ()>(PhantomData<(Val<R>, B, Receiver, Condition)>);

impl<R, B: Body> TracedFn<R, B> {
    /// The body, with its types erased.
    pub fn function(self) -> &'static Function {
        B::FUNCTION
    }

    /// Attaches the receiver and the condition that the signature declares.
    pub fn declared<Receiver, Condition>(self) -> TracedFn<R, B, Receiver, Condition> {
        TracedFn(PhantomData)
    }
}

impl<R, B: Body, Receiver, Condition> Val<TracedFn<R, B, Receiver, Condition>> {
    /// The body, with its types erased.
    pub fn function(self) -> &'static Function {
        B::FUNCTION
    }

    /// Gives `id` the type that the function returns.
    pub fn returns(self, id: Id) -> Val<R> {
        Val::new(id)
    }
}

/// A body: the closure `F` takes the parameters `P`, and traces the function item `H`.
#[derive(Debug)]
pub struct Traces<const LIBRARY: bool, H, P, F>(PhantomData<(H, P, F)>);

impl<const LIBRARY: bool, H, P: Parameters, F: Fn(&mut Tracer, P) -> Id + Copy> Body for Traces<LIBRARY, H, P, F> {
    const FUNCTION: &'static Function = &Function {
        id: typeid::of::<F>,
        parameters: P::describe,
        trace: |tracer, ids| conjure::<F>()(tracer, P::bind(ids)),
        host: Item::of::<H>,
        is_library: LIBRARY,
    };
}

#[cfg(feature = "glam")]
impl Function {
    /// A method of the device library that is not written in the kernel language. `Key` identifies it.
    pub(crate) const fn of_library<Key, P: Parameters>(trace: fn(&mut Tracer, &[Id]) -> Id) -> Self {
        Self { id: typeid::of::<Key>, parameters: P::describe, trace, host: Item::of::<()>, is_library: true }
    }
}

/// Makes a traced version. `LIBRARY` says whether it belongs to the device library.
pub fn traced_fn<const LIBRARY: bool, R, H, P, F>(
    _host: Val<H>,
    _parameters: P,
    _trace: F,
) -> TracedFn<R, Traces<LIBRARY, H, P, F>>
where
    F: Fn(&mut Tracer, P) -> Id + Copy,
{
    TracedFn(PhantomData)
}
