//! The kernel front end: the types that kernels are written with, the tracer that builds their IR (`trace`), and the
//! device library (`library`). It uses nothing else in this crate, and the tracer uses nothing else in this module.

mod atomic;
mod combine;
#[cfg(feature = "num-complex")]
mod complex;
mod definition;
pub(crate) mod dynamic;
mod element;
#[cfg(feature = "glam")]
pub(crate) mod glam;
mod grid;
mod group;
#[cfg(feature = "half")]
mod half;
pub mod hiding;
mod item;
pub(crate) mod library;
mod macros;
mod mask;
pub mod math;
pub(crate) mod mirrors;
pub mod order;
mod reducer;
mod reinterpret;
mod scalar;
pub mod tile;
pub(crate) mod trace;

pub use atomic::{Atomic, AtomicValue};
pub use combine::{And, Combine, Max, Min, Or, Product, Sum, Xor};
pub use definition::Definition;
pub use element::Element;
pub use grid::Grid;
pub(crate) use grid::Header;
pub use group::{Group, SubGroup};
pub use item::{Item, LocalElement, NdItem};
pub use macros::{Element, closure, device, kernel, lambda};
pub use mask::SubGroupMask;
pub use reducer::Reducer;
pub use scalar::{Float, Int, Scalar};
pub use trace::DeviceType;

#[cfg(not(all(target_pointer_width = "64", target_endian = "little")))]
compile_error!("Falx needs a 64-bit little-endian host, since devices share its layout of data");
