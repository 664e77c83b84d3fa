//! The names that most programs need.

pub use crate::{Buffer, Device, Element, Grid, Queue};
