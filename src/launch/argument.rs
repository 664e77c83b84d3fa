//! What can be passed for each kind of parameter, or captured by a `lambda!`.

use std::marker::PhantomData;
use std::ops::Deref;

use falx_runtime::Requirement;
use smallvec::SmallVec;

use super::composite::Form;
use crate::data::collapse::Layout;
use crate::kernel::trace::typing::{Captured, IsValue, Val};
use crate::kernel::trace::{Accumulator, Packed};
use crate::kernel::{Atomic, AtomicValue, Combine, DeviceType, LocalElement, Reducer};
use crate::{AccessMode, Accessor, Element, Grid, Operand, ReadOnly, ReadWrite, Shape, View, Writable, WriteOnly};

/// One argument of a launch, with its type erased.
#[derive(Clone)]
pub struct Argument<'a>(pub(super) Kind<'a>);

#[derive(Clone)]
pub(super) enum Kind<'a> {
    Value {
        packed: Packed,
        specialized: bool,
        /// Whether it is compiled in even past the limit on specialised values.
        is_unlimited: bool,
    },
    View(Requirement<'a>),
    /// Local memory: its extents, the slowest first, and the size of an element.
    Local(SmallVec<[usize; 3]>, usize),
    Reducer(Requirement<'a>, Accumulator),
    /// The view at this earlier position, which has taken on this argument's mode.
    Alias(usize),
    /// A header and its parts. Among [`Arguments`] the vector is empty, and the parts follow the header.
    Composite(Form, Vec<Argument<'a>>),
}

/// The arguments of a launch. A `SmallVec` of them would make `Launch` invariant in its lifetime.
#[derive(Clone, Default)]
pub(super) struct Arguments<'a>(SmallVec<[Argument<'static>; 6]>, PhantomData<Argument<'a>>);

impl<'a> FromIterator<Argument<'a>> for Arguments<'a> {
    fn from_iter<I: IntoIterator<Item = Argument<'a>>>(arguments: I) -> Self {
        let mut all = Self::default();
        arguments.into_iter().for_each(|argument| all.push(argument));
        all
    }
}

impl<'a> Arguments<'a> {
    #[inline(always)]
    pub fn push(&mut self, argument: Argument<'a>) {
        match argument.0 {
            Kind::Composite(form, parts) => self.push_composite(form, parts),
            _ => self.push_alone(argument),
        }
    }

    /// Adds a header, and then its parts.
    #[inline(never)]
    fn push_composite(&mut self, form: Form, parts: Vec<Argument<'a>>) {
        self.push_alone(Argument(Kind::Composite(form, Vec::new())));
        parts.into_iter().for_each(|part| self.push(part));
    }

    #[inline(always)]
    fn push_alone(&mut self, argument: Argument<'a>) {
        // SAFETY: the arguments can be reached only through `deref` and `update`, which never lengthen their
        // lifetime.
        self.0.push(unsafe { std::mem::transmute::<Argument<'a>, Argument<'static>>(argument) });
    }

    /// Changes the arguments. `change` works for any lifetime, so it can bring in no other buffer.
    pub fn update(&mut self, change: for<'any> fn(&mut [Argument<'any>])) {
        change(&mut self.0);
    }
}

impl<'a> Deref for Arguments<'a> {
    type Target = [Argument<'a>];

    fn deref(&self) -> &[Argument<'a>] {
        &self.0
    }
}

impl Kind<'_> {
    /// A value that is passed at each launch.
    pub fn passed(packed: Packed) -> Self {
        Self::Value { packed, specialized: false, is_unlimited: false }
    }
}

fn value<'a>(value: &impl DeviceType) -> Argument<'a> {
    Argument(Kind::passed(Packed::of(value)))
}

/// The requirement of a view of more than three dimensions lacks its shape, so that goes beside it as a value.
fn view<const D: usize>(requirement: Requirement<'_>, (shape, strides): Layout<D>) -> Argument<'_> {
    let view = Argument(Kind::View(requirement));
    if D <= 3 { view } else { Form::Grid.of([view, value(&(shape, strides))]) }
}

fn accessor<'a, T: Element, const D: usize, M: AccessMode>(accessor: &Accessor<'a, T, D, M>) -> Argument<'a> {
    view(accessor.requirement(), accessor.view().layout())
}

fn reducer<T: Element, Op: Combine<T>>(requirement: Requirement<'_>) -> Argument<'_> {
    Argument(Kind::Reducer(requirement, Accumulator::of::<T, Op>()))
}

/// A value that [`specialize`] has marked.
#[derive(Clone, Copy, Debug)]
pub struct Specialized<T> {
    value: T,
    is_unlimited: bool,
}

impl<T> Specialized<T> {
    /// Compiles the value in however many others the kernel has had. It is for a kernel that would be far too slow with
    /// the value as an argument. The device keeps every build, so the number of values must have a bound of its own.
    #[must_use]
    pub fn unlimited(self) -> Self {
        Self { is_unlimited: true, ..self }
    }

    pub(super) fn argument<'a>(&self, pack: impl FnOnce(&T) -> Packed) -> Argument<'a> {
        Argument(Kind::Value { packed: pack(&self.value), specialized: true, is_unlimited: self.is_unlimited })
    }
}

/// Compiles a value into the kernel, as a constant, where it would be passed as an argument.
///
/// Each distinct value costs a build. After 64 values for one kernel and device, further ones are passed as arguments,
/// unless they are [`unlimited`](Specialized::unlimited).
///
/// ```
/// # use falx::prelude::*;
/// #[kernel]
/// fn wrap(it: Item, period: usize, out: &mut [usize]) {
///     out[it.index()] = it.index() % period;
/// }
///
/// let out = Buffer::new(4);
/// Queue::new()?.parallel_for(4, wrap(specialize(3), &out))?;
/// assert_eq!(out.into_vec()?, [0, 1, 2, 0]);
/// # Ok::<(), falx::Error>(())
/// ```
pub fn specialize<T>(value: T) -> Specialized<T> {
    Specialized { value, is_unlimited: false }
}

/// Local memory, as the argument for a slice or a grid: each work-group gets its own, with unspecified values.
///
/// It needs an [`NdRange`](crate::NdRange). For a size that never changes see [`NdItem::local`](crate::NdItem::local).
///
/// ```
/// # use falx::prelude::*;
/// #[kernel]
/// fn reverse(it: NdItem, tile: &mut [u32], data: &mut [u32]) {
///     tile[it.local_index()] = data[it.index()];
///     it.barrier();
///     data[it.index()] = tile[tile.len() - 1 - it.local_index()];
/// }
///
/// let data = Buffer::from(vec![1, 2, 3, 4]);
/// Queue::new()?.parallel_for(NdRange::new(4, 2), reverse(Local::new(2), &data))?;
/// assert_eq!(data.into_vec()?, [2, 1, 4, 3]);
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Debug)]
pub struct Local<T, const D: usize = 1> {
    shape: [usize; D],
    element: PhantomData<fn() -> T>,
}

impl<T: LocalElement, const D: usize> Local<T, D> {
    /// Local memory of this shape.
    pub fn new(shape: impl Shape<D>) -> Self {
        Self { shape: shape.extents(), element: PhantomData }
    }

    fn argument<'a>(&self) -> Argument<'a> {
        Argument(Kind::Local(self.shape[..].into(), size_of::<T>()))
    }
}

impl<T, const D: usize> Clone for Local<T, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const D: usize> Copy for Local<T, D> {}

/// An accessor that a `lambda!` sees as `&[Atomic<T>]`.
#[derive(Clone, Copy)]
pub struct AtomicAccessor<'a, T>(Requirement<'a>, PhantomData<T>);

/// An accessor that a `lambda!` sees as `&mut Reducer<T, Op>`.
pub struct ReducerAccessor<'a, T, Op>(Requirement<'a>, PhantomData<(T, Op)>);

impl<T, Op> Clone for ReducerAccessor<'_, T, Op> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, Op> Copy for ReducerAccessor<'_, T, Op> {}

impl<'a, T: Element, M: Writable> Accessor<'a, T, 1, M> {
    /// Views these elements as atomics, for a `lambda!` to capture.
    pub fn atomic(self) -> AtomicAccessor<'a, T>
    where
        T: AtomicValue,
    {
        AtomicAccessor(self.requirement(), PhantomData)
    }

    /// Views this one element as a reducer, for a `lambda!` to capture.
    pub fn reducer<Op: Combine<T>>(self) -> ReducerAccessor<'a, T, Op> {
        ReducerAccessor(self.requirement(), PhantomData)
    }
}

impl<T> std::fmt::Debug for AtomicAccessor<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AtomicAccessor").field("shape", &self.0.shape()).finish()
    }
}

impl<T, Op> std::fmt::Debug for ReducerAccessor<'_, T, Op> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ReducerAccessor").finish_non_exhaustive()
    }
}

/// The argument for a parameter of type `T`.
#[diagnostic::on_unimplemented(message = "this kernel takes a `{T}` here, not a `{Self}`")]
pub trait ValueArgument<'a, T> {
    /// Erases its type.
    fn bind(self) -> Argument<'a>;
}

impl<'a, T: DeviceType> ValueArgument<'a, T> for T {
    fn bind(self) -> Argument<'a> {
        value(&self)
    }
}

impl<'a, T: DeviceType> ValueArgument<'a, T> for Specialized<T> {
    fn bind(self) -> Argument<'a> {
        self.argument(Packed::of)
    }
}

/// An argument that names a buffer. Without this bound, rustc could not rule out that a [`Local`] is an [`Operand`].
pub trait Global {}

impl<T: ?Sized> Global for &T {}
impl<T: ?Sized> Global for &mut T {}
impl<T, const D: usize> Global for View<'_, T, D> {}
impl<T, const D: usize, M> Global for Accessor<'_, T, D, M> {}

macro_rules! references {
    ($($(#[$doc:meta])* $name:ident $message:literal: $mode:ident $([$($generics:tt)*] $to:ty, $local:ty, $d:tt;)*)*) => {$(
        $(#[$doc])*
        #[diagnostic::on_unimplemented(
            message = $message,
            note = "pass `&buffer`, a view, an accessor or a `Local`, with this element type and this many dimensions",
            note = "a `read_only` accessor cannot be written, and a `write_only` one cannot stand for what is only read"
        )]
        pub trait $name<'a, Target: ?Sized> {
            /// Erases its type.
            fn bind(self) -> Argument<'a>;
        }

        $(
            #[diagnostic::do_not_recommend]
            impl<'a, A: Global + Operand<'a, T, $d, $mode>, $($generics)*> $name<'a, $to> for A {
                fn bind(self) -> Argument<'a> {
                    let layout = self.__layout();
                    view(self.into_requirement().0, layout)
                }
            }

            #[diagnostic::do_not_recommend]
            impl<'a, $($generics)*> $name<'a, $to> for Local<$local, $d> {
                fn bind(self) -> Argument<'a> {
                    self.argument()
                }
            }
        )*
    )*};
}
references! {
    /// The argument for `&Target`.
    ReadArgument "`{Self}` cannot be passed to a kernel as `&{Target}`": ReadOnly
        [T: Element] [T], T, 1;
        [T: Element, const D: usize] Grid<T, D>, T, D;
    /// The argument for `&mut Target`.
    WriteArgument "`{Self}` cannot be passed to a kernel as `&mut {Target}`": ReadWrite
        [T: Element] [T], T, 1;
        [T: Element, const D: usize] Grid<T, D>, T, D;
    /// The argument for a slice of atomics.
    AtomicArgument "`{Self}` cannot be passed to a kernel as `&{Target}`": ReadWrite
        [T: AtomicValue] [Atomic<T>], Atomic<T>, 1;
}

/// The argument for a reducer.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel as `&mut {Target}`",
    note = "pass `&buffer`, a view or a writable accessor, of one element of this type"
)]
pub trait ReducerArgument<'a, Target> {
    /// Erases its type.
    fn bind(self) -> Argument<'a>;
}

#[diagnostic::do_not_recommend]
impl<'a, A: Operand<'a, T, 1, ReadWrite>, T: Element, Op: Combine<T>> ReducerArgument<'a, Reducer<T, Op>> for A {
    fn bind(self) -> Argument<'a> {
        reducer::<T, Op>(self.into_requirement().0)
    }
}

/// A variable that a `lambda!` can name.
#[diagnostic::on_unimplemented(
    message = "a `lambda!` cannot capture `{Self}`",
    note = "it captures plain values and accessors; name a buffer by its mode first, as in `let a = buffer.read_only();`"
)]
pub trait Capture<'a> {
    /// The type that the variable has inside the kernel.
    type Parameter;
    /// Whether it is a closure.
    type Kind;

    /// Erases its type.
    fn bind(&self) -> Argument<'a>;
}

/// The type that a captured variable has inside a `lambda!`.
pub fn captured<'a, C: Capture<'a>>(_variable: &C) -> Captured<C::Parameter, C::Kind> {
    Captured(Val::NONE, Val::NONE)
}

macro_rules! captures {
    ($([$($generics:tt)*] $ty:ty => $parameter:ty, |$this:ident| $bind:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, $($generics)*> Capture<'a> for $ty {
            type Parameter = $parameter;
            type Kind = IsValue;

            fn bind(&self) -> Argument<'a> {
                let $this = self;
                $bind
            }
        }
    )*};
}
captures! {
    [T: DeviceType] T => T, |it| value(it);
    [T: DeviceType] Specialized<T> => T, |it| it.argument(Packed::of);
    [T: AtomicValue] AtomicAccessor<'a, T> => &'a [Atomic<T>], |it| Argument(Kind::View(it.0));
    [T: Element, Op: Combine<T> + 'a] ReducerAccessor<'a, T, Op> => &'a mut Reducer<T, Op>, |it| reducer::<T, Op>(it.0);
}

macro_rules! captured_memory {
    ($($d:literal: $target:ty),*) => {$(
        captures! {
            [T: LocalElement] Local<T, $d> => &'a mut $target, |it| it.argument();
            [T: Element] Accessor<'a, T, $d, ReadOnly> => &'a $target, |it| accessor(it);
            [T: Element] Accessor<'a, T, $d, WriteOnly> => &'a mut $target, |it| accessor(it);
            [T: Element] Accessor<'a, T, $d, ReadWrite> => &'a mut $target, |it| accessor(it);
        }
    )*};
}
captured_memory!(1: [T], 2: Grid<T, 2>, 3: Grid<T, 3>, 4: Grid<T, 4>, 5: Grid<T, 5>, 6: Grid<T, 6>);
