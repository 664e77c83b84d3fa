//! Matrix products for Falx, on any device.
#![forbid(unsafe_code)]
#![warn(missing_docs)]
