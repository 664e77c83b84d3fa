//! What can be passed where a command takes a buffer.

use std::sync::Arc;

use falx_runtime::Requirement;

use super::Opaque;
use super::collapse::Layout;
use crate::{AccessMode, Accessor, Buffer, Element, ReadOnly, ReadWrite, View, WriteOnly};

/// A buffer, a view or an accessor, as the argument of a command that uses it in the mode `M`.
///
/// A buffer is given by reference (`&`, `&mut`, `&&` or `&Arc`). A buffer or a view takes the mode that the
/// command implies. An accessor keeps its own mode, which must allow what the command does.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used here as a {D}-dimensional buffer of `{T}` in the mode `{M}`",
    note = "pass `&buffer`, a view or an accessor, with this element type and this many dimensions",
    note = "a `read_only` accessor cannot be written, and a `write_only` one cannot stand for what is only read"
)]
pub trait Operand<'a, T, const D: usize, M: AccessMode> {
    /// Erases the operand's type.
    #[doc(hidden)]
    fn into_requirement(self) -> Opaque<Requirement<'a>>;

    /// The operand's shape and strides.
    #[doc(hidden)]
    fn __layout(&self) -> Layout<D>;
}

macro_rules! bare_operands {
    ($($operand:ty),*) => {$(
        impl<'a, T: Element, const D: usize, M: AccessMode> Operand<'a, T, D, M> for $operand {
            fn into_requirement(self) -> Opaque<Requirement<'a>> {
                Opaque(View::from(self).requirement(M::MODE))
            }

            fn __layout(&self) -> Layout<D> {
                self.view().layout()
            }
        }

        impl<'a, T: Element, const D: usize> From<$operand> for View<'a, T, D> {
            fn from(operand: $operand) -> Self {
                let buffer: &'a Buffer<T, D> = operand;
                buffer.view()
            }
        }
    )*};
}
bare_operands!(&'a Buffer<T, D>, &'a mut Buffer<T, D>, &'_ &'a Buffer<T, D>, &'a &mut Buffer<T, D>);
bare_operands!(&'a Arc<Buffer<T, D>>, &'_ &'a Arc<Buffer<T, D>>, &'a Box<Buffer<T, D>>, &'a std::rc::Rc<Buffer<T, D>>);

macro_rules! view_operands {
    ($($operand:ty),*) => {$(
        impl<'a, 'v: 'a, T: Element, const D: usize, M: AccessMode> Operand<'a, T, D, M> for $operand {
            fn into_requirement(self) -> Opaque<Requirement<'a>> {
                Opaque(self.requirement(M::MODE))
            }

            fn __layout(&self) -> Layout<D> {
                self.layout()
            }
        }
    )*};
}
view_operands!(View<'v, T, D>, &'_ View<'v, T, D>, &'_ mut View<'v, T, D>);

impl<'a, T: Element, const D: usize> From<&View<'a, T, D>> for View<'a, T, D> {
    fn from(view: &Self) -> Self {
        *view
    }
}

macro_rules! accessor_operands {
    ($($own:ty => $used:ty),*) => {$(
        accessor_operands!(@each $used: Accessor<'v, T, D, $own>, &'_ Accessor<'v, T, D, $own>);
        accessor_operands!(@each $used: &'_ mut Accessor<'v, T, D, $own>);
    )*};
    (@each $used:ty: $($operand:ty),*) => {$(
        impl<'a, 'v: 'a, T: Element, const D: usize> Operand<'a, T, D, $used> for $operand {
            fn into_requirement(self) -> Opaque<Requirement<'a>> {
                let mut requirement = self.requirement();
                requirement.writable = <$used as super::accessor::Sealed>::MODE.writes();
                Opaque(requirement)
            }

            fn __layout(&self) -> Layout<D> {
                self.view().layout()
            }
        }
    )*};
}
accessor_operands!(ReadOnly => ReadOnly, ReadWrite => ReadOnly);
accessor_operands!(WriteOnly => WriteOnly, ReadWrite => WriteOnly, WriteOnly => ReadWrite, ReadWrite => ReadWrite);
