//! For each trait of `std` that kernels can call, a *mirror*: a trait of the same name that tells the tracer how a type
//! implements it. `#[device] impl Add for T` also implements the mirror, and the macros add that bound beside each
//! `T: std::ops::Add`.

mod iterators;
mod operators;
mod standard;

pub use self::iterators::*;
pub use self::operators::*;
pub use self::standard::*;

/// The `Overload` of each trait for the types of some operands.
pub mod overloads {
    pub use super::iterators::For;
    pub use super::operators::of_operators::*;
    pub use super::standard::of_operands::*;
}
