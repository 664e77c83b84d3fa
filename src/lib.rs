//! Data-parallel Rust on any device.

mod element;

pub use element::Element;
