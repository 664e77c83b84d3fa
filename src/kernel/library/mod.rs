//! The device library: traced versions of the methods of `std` that kernels have, written in the kernel language.
//!
//! A traced version may exist for a type that lacks the method, such as `abs` for `u32`. Its `#[on_host]` attribute
//! then makes a user's call a compile error, because on the host that call would go to some other trait's method.
//!
//! rustc checks the types of this code but not its borrows, so it may copy any value and write through any reference.

mod arrays;
mod chars;
mod conversions;
mod floats;
pub mod functions;
mod grids;
mod integers;
mod iterators;
mod model;
mod operator_methods;
mod options;
mod overflow;
mod results;
mod slices;
mod sorting;
pub(super) mod standard;
mod types;
mod wide;
mod wrappers;

#[cfg(feature = "half")]
pub(crate) use conversions::lossless;
use integers::Integer;
#[cfg(any(feature = "glam", feature = "num-complex"))]
pub(crate) use iterators::Summed;
pub use model::{Model, parts_mut, parts_of};

/// For a trait of `std`, the trait that has the traced versions of its methods.
pub mod by_trait {
    pub use super::conversions::{
        FromMethods as From, FromMethods as Into, FromMethods as TryFrom, FromMethods as TryInto,
    };
    pub use super::iterators::{IntoIteratorMethods as IntoIterator, IteratorMethods as Iterator};
    pub use super::standard::{CloneMethods as Clone, DefaultMethods as Default, OrdMethods as Ord};
}

/// Every trait whose methods the macros' output may call. That output imports them all anonymously.
pub mod methods {
    pub use super::arrays::{ArrayMethods as _, ByteMethods as _};
    pub use super::chars::{AsciiMethods as _, CharMethods as _};
    pub use super::conversions::{AsMutMethods as _, AsRefMethods as _, FromMethods as _};
    pub use super::floats::FloatMethods as _;
    pub use super::grids::GridMethods as _;
    pub use super::integers::IntMethods as _;
    pub use super::iterators::{ChunksExactMethods as _, ChunksExactMutMethods as _, PeekableMethods as _};
    pub use super::iterators::{DoubleEndedMethods as _, ExactSizeMethods as _, IntoIteratorMethods as _};
    pub use super::iterators::{InclusiveRangeMethods as _, RangeMethods as _, RangeTests as _};
    pub use super::iterators::{IteratorMethods as _, SliceIteratorMethods as _, SliceIterators as _};
    pub use super::operator_methods::traits::*;
    pub use super::options::{BoolMethods as _, OptionMethods as _, OrderingMethods as _, ReferenceOptionMethods as _};
    pub use super::options::{
        MutableOptionMethods as _, NestedOptionMethods as _, PairOptionMethods as _, ResultOptionMethods as _,
    };
    pub use super::overflow::OverflowMethods as _;
    pub use super::results::{ControlFlowMethods as _, ReferenceResultMethods as _, ResultMethods as _};
    pub use super::results::{NestedResultMethods as _, OptionalResultMethods as _};
    pub use super::slices::{NestedSliceMethods as _, SliceMethods as _};
    pub use super::sorting::SortingMethods as _;
    pub use super::standard::{
        CloneMethods as _, DefaultMethods as _, OrdMethods as _, PartialOrdMethods as _, ScalarMethods as _,
    };
    pub use super::wide::WideHelpers as _;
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
    pub use crate::kernel::mirrors::{Indexed as _, KnownPrimitives as _, NoIndexMut as _, OtherOperands as _};
    pub use crate::kernel::reducer::ReducerMethods as _;
    pub use crate::kernel::tile::local::{LocalTileMethods as _, PipelineMethods as _};
    pub use crate::kernel::tile::product::{GroupProducts as _, RoundedGroupProducts as _};
    pub use crate::kernel::tile::product::{RoundedSubGroupProducts as _, SubGroupProducts as _};
    pub use crate::kernel::tile::registers::RowMethods as _;
    pub use crate::kernel::tile::registers::{LeftTileMethods as _, RightTileMethods as _, TileMethods as _};
    pub use crate::kernel::trace::typing::{NamedConstant as _, NamedConstructor as _, Unreferenced as _};
}
