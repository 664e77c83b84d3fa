//! Runs a launch: its work-groups one at a time, and each work-item until it ends or has to wait.

mod arguments;
mod atomic;
mod execute;
mod geometry;
mod group;
mod launch;
mod memory;
mod rendezvous;
mod report;
mod tile;

use crate::bytecode::{Kernel, Position, Region, Word};
use crate::race::{Observer, Order, Shadow};
use crate::storage::Storage;
use geometry::Geometry;
pub(crate) use launch::BoundLaunch;
use report::Findings;

/// An error that stops a launch.
type Halt = Box<falx_hal::Error>;

/// Memory that work-items share.
struct Shared<'a> {
    storage: &'a mut Storage,
    shadow: Shadow,
}

/// The state of a launch.
struct Machine<'a> {
    kernel: &'a Kernel,
    geometry: Geometry,
    regions: &'a [Region],
    /// Local memory, then the launch's global memories, then a shader's arguments.
    memories: Vec<Shared<'a>>,
    /// The kernel's registers, with the arguments set.
    registers: &'a [Word],
    order: Order,
    seed: Option<u64>,
    shuffle: Option<fastrand::Rng>,
    /// The running work-group, as an index and as an id.
    group: (u32, [usize; 3]),
    branch_limit: Option<u64>,
    branches_left: u64,
    findings: Findings,
}

/// The state of a work-item.
struct Item {
    observer: Observer,
    /// The step to run next, or the rendezvous that the work-item waits at.
    position: Position,
    /// Where each call in progress returns to.
    returns: Vec<Position>,
    registers: Vec<Word>,
    private: Storage,
    copies: tile::Copies,
}
