//! Kernels: the types that they are written with, and the tracer that makes IR of them.

mod atomic;
mod combine;
#[cfg(feature = "num-complex")]
mod complex;
mod device_type;
mod group;
#[cfg(feature = "half")]
mod half;
mod item;
pub(crate) mod library;
mod macros;
pub mod math;
pub(crate) mod operators;
pub mod order;
pub(crate) mod reducer;
mod scalar;
pub(crate) mod trace;

pub use atomic::{Atomic, AtomicValue};
pub use combine::{And, Combine, Max, Min, Or, Product, Sum, Xor};
pub use device_type::DeviceType;
pub use group::{Group, SubGroup};
pub use item::{Item, LocalElement, NdItem};
pub use macros::{Element, device, kernel, lambda};
pub use reducer::Reducer;
pub use scalar::{Float, Int, Scalar};

#[cfg(not(all(target_pointer_width = "64", target_endian = "little")))]
compile_error!("Falx needs a 64-bit little-endian host, since devices share its layout of data");
