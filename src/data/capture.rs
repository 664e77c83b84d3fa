//! The arguments of a host task or of a `lambda!` kernel.

use std::slice;

use falx_runtime::{HostAddress, Requirement};

use super::Opaque;
use super::bytes::normalize_bools;
use crate::kernel::Header;
use crate::{Accessor, Element, Grid, ReadOnly, ReadWrite, WriteOnly};

/// An accessor, a value, or a tuple of up to twelve of them. The code that runs gets it as [`Lent`].
///
/// | given | lent as |
/// |---|---|
/// | a `read_only` accessor | `&[T]`, or `&Grid<T, D>` in more dimensions |
/// | any other accessor | `&mut [T]`, or `&mut Grid<T, D>` |
/// | an [`Element`] | itself |
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an accessor, an element or a tuple of them",
    note = "name a buffer by its mode, as in `buffer.read_only()` or `buffer.read_write()`"
)]
pub trait Capture {
    /// The form in which the argument is kept between the submit and the run. It borrows nothing.
    #[doc(hidden)]
    type Held: Held;

    /// Adds the argument's accessors to `requirements`.
    #[doc(hidden)]
    fn hold<'r>(self, requirements: &mut Opaque<Vec<Requirement<'r>>>) -> Self::Held
    where
        Self: 'r;
}

/// How the code that runs sees a [`Capture`].
pub type Lent<'p, C> = <<C as Capture>::Held as Held>::Lent<'p>;

/// The first byte of each accessor, in the order in which they were listed.
type Addresses<'a> = slice::Iter<'a, HostAddress>;

pub trait Held: Send + 'static {
    type Lent<'p>;

    /// # Safety
    ///
    /// The next addresses are those of the argument's accessors, which may be used in their modes for `'p`.
    unsafe fn lend<'p>(&'p mut self, addresses: &mut Addresses<'_>) -> Self::Lent<'p>;
}

pub struct Value<T>(T);

impl<T: Element> Capture for T {
    type Held = Value<T>;

    fn hold<'r>(self, _: &mut Opaque<Vec<Requirement<'r>>>) -> Value<T>
    where
        Self: 'r,
    {
        Value(self)
    }
}

impl<T: Element> Held for Value<T> {
    type Lent<'p> = T;

    unsafe fn lend(&mut self, _: &mut Addresses<'_>) -> T {
        self.0
    }
}

/// An accessor's elements, which are lent mutably if `WRITES`.
pub struct Data<T, const D: usize, const WRITES: bool>(Header<T, D>);

macro_rules! accessors {
    ($($mode:ty => $writes:literal),*) => {$(
        impl<T: Element, const D: usize> Capture for Accessor<'_, T, D, $mode>
        where
            Data<T, D, $writes>: Held,
        {
            type Held = Data<T, D, $writes>;

            fn hold<'r>(self, requirements: &mut Opaque<Vec<Requirement<'r>>>) -> Self::Held
            where
                Self: 'r,
            {
                requirements.0.push(self.requirement());
                Data(self.view().header(HostAddress::NULL))
            }
        }
    )*};
}
accessors!(ReadOnly => false, WriteOnly => true, ReadWrite => true);

macro_rules! lend {
    ($($dimensions:literal, $writes:literal: $lent:ty = $method:ident;)*) => {$(
        impl<T: Element> Held for Data<T, $dimensions, $writes> {
            type Lent<'p> = $lent;

            unsafe fn lend<'p>(&'p mut self, addresses: &mut Addresses<'_>) -> $lent {
                self.0.move_to(addresses.next().expect("each accessor has an address").cast());
                // SAFETY: the caller's promise.
                unsafe {
                    normalize_bools(&self.0);
                    self.0.$method()
                }
            }
        }
    )*};
}
lend! {
    1, false: &'p [T] = slice;
    1, true: &'p mut [T] = slice_mut;
}

macro_rules! lend_grids {
    ($($dimensions:literal)*) => {$(
        lend! {
            $dimensions, false: &'p Grid<T, $dimensions> = grid;
            $dimensions, true: &'p mut Grid<T, $dimensions> = grid_mut;
        }
    )*};
}
lend_grids!(2 3 4 5 6);

pub struct Tuple<T>(T);

macro_rules! tuples {
    (@one $($name:ident)*) => {
        #[allow(non_snake_case, unused_variables, clippy::unused_unit, reason = "one body serves every length")]
        impl<$($name: Capture),*> Capture for ($($name,)*) {
            type Held = Tuple<($($name::Held,)*)>;

            fn hold<'r>(self, requirements: &mut Opaque<Vec<Requirement<'r>>>) -> Self::Held
            where
                Self: 'r,
            {
                let ($($name,)*) = self;
                Tuple(($($name.hold(requirements),)*))
            }
        }

        #[allow(non_snake_case, unused_variables, clippy::unused_unit, reason = "one body serves every length")]
        impl<$($name: Held),*> Held for Tuple<($($name,)*)> {
            type Lent<'p> = ($($name::Lent<'p>,)*);

            unsafe fn lend<'p>(&'p mut self, addresses: &mut Addresses<'_>) -> Self::Lent<'p> {
                let ($($name,)*) = &mut self.0;
                // SAFETY: the members take their addresses in the order in which they listed them.
                ($(unsafe { $name.lend(addresses) },)*)
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L);
