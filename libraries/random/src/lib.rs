//! Counter-based random numbers for Falx's kernels.
#![forbid(unsafe_code)]
#![warn(missing_docs)]
