//! The names that most programs need.

#[cfg(feature = "glam")]
#[doc(hidden)]
pub use crate::kernel::glam::constructors::*;
pub use crate::{Atomic, Combine, Float, Int, Item, Local, Max, Min, NdItem, NdRange, Product, Reducer, Scalar, Sum};
pub use crate::{Buffer, Device, Element, Grid, Queue, closure, device, kernel, lambda, specialize};
