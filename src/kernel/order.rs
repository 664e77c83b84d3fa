//! Memory orderings for [`Atomic::ordered`](crate::Atomic::ordered), as in [`std::sync::atomic::Ordering`].
//!
//! Only the relevant half of an ordering applies: a load only acquires, and a store only releases.

use falx_ir::Order as Ir;

use super::DeviceType;
use super::trace::{Packed, Ty, Types};

pub(crate) mod sealed {
    pub trait Order: super::DeviceType + Send + Sync + 'static {
        const ORDER: super::Ir;
    }
}

/// One of the orderings in this module. This trait is sealed.
pub trait Order: sealed::Order {}

macro_rules! orders {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub enum $name {}

        impl sealed::Order for $name {
            const ORDER: Ir = Ir::$name;
        }

        impl Order for $name {}

        impl DeviceType for $name {
            const __PACKED: usize = 0;

            fn __describe(types: &mut Types) -> Ty {
                types.structure(stringify!($name), &[])
            }

            fn __pack(&self, _: &mut Packed) {}
        }
    )*};
}
orders! {
    /// Imposes no order on other accesses.
    Relaxed,
    /// Later accesses see all that came before the release that this one reads from.
    Acquire,
    /// Earlier accesses are seen by whoever acquires what this one writes.
    Release,
    /// Both [`Acquire`] and [`Release`].
    AcqRel,
    /// Like [`AcqRel`], and all such operations happen in one total order.
    SeqCst,
}
