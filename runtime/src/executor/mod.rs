//! Coordinates the parts of the state: takes the scheduler's actions, runs the threads, and makes threads wait.
//!
//! A method of [`State`] only decides, and holds the lock throughout. A method of [`Locked`] may release the lock for a
//! while, to call a driver or to sleep, so other threads can change the state during it.

mod actions;
mod backpressure;
mod deadlock;
mod eviction;
mod fence;
mod guards;
mod host_threads;
mod issue;
mod lock;
mod transfer;
mod wait;

use std::sync::Arc;

use falx_scheduler::Scheduler;

pub use self::deadlock::is_stalled;
pub use self::guards::note_async_use;
pub use self::issue::LaneHandle;
pub use self::lock::{Locked, locked, locked_briefly};
pub use self::wait::WaitLimit;
use crate::state::buffers::Buffers;
use crate::state::commands::Commands;
use crate::state::deferred::{Deferred, SchedulerFailure};
use crate::state::host_pool::HostPool;
use crate::state::lanes::Lanes;
use crate::state::waiters::Waiters;
use crate::trace::TaskGraph;

/// The parts that the executor's lock guards.
pub struct State {
    pub scheduler: Scheduler<Arc<SchedulerFailure>>,
    pub buffers: Buffers,
    pub commands: Commands,
    pub lanes: Lanes,
    pub deferred: Deferred,
    host_pool: HostPool,
    waiters: Waiters,
    task_graph: Option<Box<TaskGraph>>,
}

impl Default for State {
    fn default() -> Self {
        let (scheduler, buffers, commands, lanes, deferred, host_pool, waiters) = Default::default();
        Self { scheduler, buffers, commands, lanes, deferred, host_pool, waiters, task_graph: TaskGraph::if_enabled() }
    }
}
