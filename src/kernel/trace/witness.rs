//! How a twin learns types from rustc.
//!
//! A twin repeats each of the user's expressions as `if false { never(); like(&EXPR) } else { Val::NONE }`, with `*v`
//! for each operand. rustc types that as it types the original, and since it cannot be reached it neither runs nor
//! is borrow-checked. A function's twin is found the same way: `device_version_of_f` has the signature of `f`, so
//! rustc resolves it alike, and its return type names the closure that traces it.
//!
//! All this is for the macros alone. Code that they did not write can build any IR, and has no promise of safety.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::call::Item;
use super::{Describe, DeviceType, Function, Id, Message, Tracer, Ty, Types};

/// A value or a place whose Rust type is `T`.
#[derive(Debug)]
pub struct Val<T: ?Sized> {
    /// What the tracer knows it by.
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
    /// The type alone.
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

/// Makes two types one.
pub fn same<T: ?Sized>(_a: Val<T>, _b: Val<T>) {}

/// A value of the type, for a closure that never runs.
pub fn ghost<T>(_ty: Val<T>) -> T {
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

/// Compiles only for one function item given twice.
pub fn a_plain_method_must_not_hide_a_device_traits<F>(_inherent: F, _of_trait: F) {}

/// Compiles only for a variable that a closure borrows and cannot take.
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

/// What `peeled` means for a type that is no reference.
pub trait Unreferenced: Sized {
    /// The type itself.
    fn peeled(self) -> Self {
        self
    }
}

impl<T> Unreferenced for Val<T> {}

/// A closure that captures nothing, from its type alone.
fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "a twin captures nothing") };
    // SAFETY: the type has no bytes, so zeroes are a valid value if it has any value at all, and as it is `Copy` a
    // further one breaks no ownership. Only the macros reach this, with the type of a closure that they wrote. That
    // closure stands where no local is in scope but the twin's own parameters, or those that `lambda!` has bound anew,
    // and it shadows all of them. So it captures nothing, not even an empty or uninhabited value.
    unsafe { std::mem::zeroed() }
}

/// A message whose arguments are the nested pairs `T`.
pub fn message<T: DeviceType, F: Fn(T) -> String + Copy>(template: &'static str, _ty: Val<T>, _format: F) -> Message {
    Message { template, format: |bytes| T::__unpack(bytes).map(conjure::<F>()) }
}

/// A parameter whose type is a closure, or a reference to one.
#[derive(Debug)]
pub struct Opaque<T>(pub Val<T>);

/// The parameters of a twin, as nested pairs.
pub trait Parameters {
    /// Appends the type of each.
    fn describe(types: &mut Types, out: &mut Vec<Option<Ty>>);
    /// Gives each its argument.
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

/// The code of a twin, as a type.
pub trait Body {
    /// That code.
    const FUNCTION: &'static Function;
}

/// The twin of a function that returns `R`. The last two parameters are for the checks against [`hiding`](crate::kernel::hiding).
#[derive(Debug)]
pub struct Twin<R: ?Sized, B, Receiver = (), Condition = ()>(PhantomData<(Val<R>, B, Receiver, Condition)>);

impl<R, B: Body> Twin<R, B> {
    /// Its code.
    pub fn function(self) -> &'static Function {
        B::FUNCTION
    }

    /// The same twin, with the receiver and the condition that its signature declares.
    pub fn declared<Receiver, Condition>(self) -> Twin<R, B, Receiver, Condition> {
        Twin(PhantomData)
    }
}

impl<R, B: Body, Receiver, Condition> Val<Twin<R, B, Receiver, Condition>> {
    /// The twin's code.
    pub fn function(self) -> &'static Function {
        B::FUNCTION
    }

    /// Gives `id` the type that the function returns.
    pub fn returns(self, id: Id) -> Val<R> {
        Val::new(id)
    }
}

/// The closure `F` over the parameters `P`, as the twin of the function item `H`.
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

/// Makes a twin. `LIBRARY` says whether it is Falx's own.
pub fn twin<const LIBRARY: bool, R, H, P, F>(
    _host: Val<H>,
    _parameters: P,
    _trace: F,
) -> Twin<R, Traces<LIBRARY, H, P, F>>
where
    F: Fn(&mut Tracer, P) -> Id + Copy,
{
    Twin(PhantomData)
}
