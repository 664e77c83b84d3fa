//! Tests of the executor's threads and its lock. They run under `shuttle`; `falx` has the tests of the public rules.

mod interleavings;
mod lock;
mod rig;
