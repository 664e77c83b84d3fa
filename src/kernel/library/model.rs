//! Types of `std` whose fields are private. The device library gives each its own parts, which only kernels see.

use crate::kernel::trace::typing::Val;

/// Such a type.
pub trait Model {
    /// Its parts, as a tuple.
    type Parts;
}

/// The type of a model's parts.
pub fn parts_of<M: Model>(_model: Val<M>) -> Val<M::Parts> {
    Val::NONE
}

/// The type of a mutable reference to them.
pub fn parts_mut<'a, M: Model<Parts: 'a>>(_model: Val<M>) -> Val<&'a mut M::Parts> {
    Val::NONE
}

/// Declares models: their generics, their type, their parts, and the type of a last part that is a closure.
macro_rules! models {
    ($([$($generics:tt)*] $ty:ty { $($part:ty),* } $(calls $closure:ty)?;)*) => {$(
        impl<$($generics)*> crate::kernel::library::Model for $ty {
            type Parts = ($($part,)* $($closure,)?);
        }

        impl<$($generics)*> crate::kernel::DeviceType for $ty {
            const __PACKED: usize = 0;

            fn __describe(types: &mut crate::kernel::trace::Types) -> crate::kernel::trace::Ty {
                types.model(
                    std::any::type_name::<Self>(),
                    &[$(crate::kernel::trace::Types::of::<$part>,)* $(crate::kernel::trace::Types::closure::<$closure>)?],
                )
            }

            fn __pack(&self, _: &mut crate::kernel::trace::Packed) {}
        }
    )*};
}
pub(super) use models;
