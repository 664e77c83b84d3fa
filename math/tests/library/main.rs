//! The library's code, run on every kind of machine. `FALX_MATH_SCALE=100` runs a hundred times as many random cases.

mod arguments;
mod evaluator;
mod exact;
mod functions;
