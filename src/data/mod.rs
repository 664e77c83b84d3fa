//! Typed data: buffers, the views and accessors that name parts of them, and the guards that lend them to the host.

pub(crate) mod accessor;
pub(crate) mod buffer;
pub(crate) mod bytes;
pub(crate) mod capture;
pub(crate) mod collapse;
pub(crate) mod grid;
pub(crate) mod guard;
#[cfg(feature = "ndarray")]
mod ndarray;
pub(crate) mod operand;
mod owner;
pub(crate) mod scope;
pub(crate) mod shape;
pub(crate) mod view;

/// Hides a type of the runtime in the signature of a public trait. Users can neither name nor open it, so it also seals
/// the trait.
pub struct Opaque<T>(pub(crate) T);
