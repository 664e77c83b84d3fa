//! Each test starts itself again under `mpirun`, on loopback.

mod endings;
mod failures;
mod messages;
mod waiting;

use std::fmt::Debug;

use falx::{Device, Queue, Result};
use falx_mpi::Communicator;

/// Runs `body` with a queue on the reference device, which has memory of its own.
fn run<R>(body: impl FnOnce(&Communicator, &Queue) -> Result<R>) -> Result<R> {
    falx_mpi::run(|world| body(world, &Queue::on(&Device::reference())?))
}

#[track_caller]
fn fails<T: Debug>(result: Result<T>, words: &str) {
    let error = result.expect_err(words);
    assert!(error.to_string().contains(words), "`{error}` lacks `{words}`");
}
