//! The names that most programs need.

pub use crate::{Atomic, Combine, Float, Int, Item, Local, Max, Min, NdItem, NdRange, Product, Reducer, Scalar, Sum};
pub use crate::{Buffer, Device, Element, Grid, Queue, device, kernel, lambda, specialize};
