//! The transforms against a direct sum in `f64`, on every device and on reference devices that imitate others.

mod arguments;
mod direct;
mod shapes;
