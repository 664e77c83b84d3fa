//! Iterators. Each type of `std` is a [`Model`](super::Model) with a `next`, and the consumers are built on that. Two
//! optional methods make better loops: `for_each`, and access by position (see [`Access`](crate::kernel::mirrors::Access)).
//!
//! A method that every `impl` lists cannot be generic, so there a `fn(..)` stands for any closure.

mod adaptors;
mod filters;
mod joins;
mod methods;
mod ranges;
mod sequences;
mod sources;
mod totals;

pub use self::filters::PeekableMethods;
pub use self::methods::{DoubleEndedMethods, ExactSizeMethods, IntoIteratorMethods, IteratorMethods};
pub use self::ranges::{InclusiveRangeMethods, RangeMethods, RangeTests};
pub use self::sequences::{ChunksExactMethods, ChunksExactMutMethods, SliceIteratorMethods, SliceIterators};
#[cfg(any(feature = "glam", feature = "num-complex"))]
pub use self::totals::Summed;
