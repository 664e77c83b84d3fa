//! The tests are one program inside the crate, so that they can force each plan and share their kernels.

mod case;
mod interface;
mod plans;
mod tensor;
