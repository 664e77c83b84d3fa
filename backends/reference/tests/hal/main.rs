//! The HAL's contract on the reference device and on every OpenCL device, and the reference device's reports.

mod foreign;
mod kernels;
mod options;
mod races;
mod streams;
mod transfers;
mod undefined;
