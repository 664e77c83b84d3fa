//! The HAL's contract on the reference device and on every OpenCL device, and the reference device's reports.

mod bench;
mod streams;
mod transfers;
