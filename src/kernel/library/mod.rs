//! The device library: traced versions of the methods of `std` that kernels have, written in the kernel language.
//!
//! A traced version may exist for a type that lacks the method, such as `abs` for `u32`. Its `#[on_host]` attribute
//! then makes a user's call a compile error, because on the host that call would go to some other trait's method.

mod arrays;
mod floats;
mod grids;
mod integers;
mod operator_methods;
mod options;
mod sequences;
pub mod standard;

#[cfg(feature = "glam")]
pub(crate) use sequences::Indexed;
pub use sequences::{Position, Sequence, SliceIterator, position, sequence, slice_iterator};

/// Every trait whose methods the macros' output may call. That output imports them all anonymously.
pub mod methods {
    pub use super::arrays::{ArrayMethods as _, ByteMethods as _};
    pub use super::floats::FloatMethods as _;
    pub use super::grids::GridMethods as _;
    pub use super::integers::IntMethods as _;
    pub use super::operator_methods::traits::*;
    pub use super::options::{BoolMethods as _, OptionMethods as _, OrderingMethods as _, ReferenceOptionMethods as _};
    pub use super::sequences::{Indexed as _, SliceMethods as _};
    pub use super::standard::{Conversions as _, ScalarMethods as _};
    pub use crate::kernel::atomic::AtomicMethods as _;
    #[cfg(feature = "num-complex")]
    pub use crate::kernel::complex::ComplexMethods as _;
    #[cfg(feature = "glam")]
    pub use crate::kernel::glam::methods::*;
    pub use crate::kernel::group::GroupMethods as _;
    #[cfg(feature = "half")]
    pub use crate::kernel::half::HalfMethods as _;
    pub use crate::kernel::hiding::{FloatNotInScope as _, OtherMethods as _};
    pub use crate::kernel::item::NdItemMethods as _;
    pub use crate::kernel::operators::{KnownPrimitives as _, OtherOperands as _};
    pub use crate::kernel::reducer::ReducerMethods as _;
    pub use crate::kernel::trace::typing::Unreferenced as _;
}
