//! Each test starts itself again under `mpirun`, on loopback.

mod endings;
mod failures;
mod launcher;
mod messages;
mod stencil;
mod waiting;
