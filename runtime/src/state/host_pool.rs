//! The queue of work for the host's thread pool, and the count of its threads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use falx_scheduler::{CommandId, Region, Transfer};

use crate::device::{Context, HostAddress};
use crate::error::Result;

/// How many jobs run at once. The oldest job runs regardless, and a thread that waits on Falx does not count.
const MAX_RUNNING: usize = 512;

/// The body of a host task. It is given the first byte of each operand.
pub type TaskBody = Box<dyn FnOnce(&[HostAddress]) -> Result<()> + Send>;

pub struct Task {
    pub body: TaskBody,
    pub operands: Vec<HostAddress>,
    /// When the task was submitted, by [`Profile::now`](crate::Profile::now).
    pub submitted: u64,
    /// The device that has the operands of a native task.
    pub context: Option<Arc<Context>>,
}

/// A transfer between two host memories, or of zeros to one.
pub struct HostTransfer {
    pub transfer: Transfer,
    pub from: Option<HostAddress>,
    pub to: HostAddress,
}

impl HostTransfer {
    pub fn run(&self) {
        for row in self.transfer.regions().flat_map(Region::rows) {
            let to = self.to.offset(row.start).0;
            // SAFETY: the row lies in two distinct memories of the buffer, which live until the transfer is
            // completed. The scheduler keeps writers off the source and everyone off the destination.
            unsafe {
                match self.from {
                    Some(from) => to.copy_from_nonoverlapping(from.offset(row.start).0, row.len()),
                    None => to.write_bytes(0, row.len()),
                }
            }
        }
    }
}

pub enum HostJob {
    /// A skipped task goes to the pool too, because dropping it runs the user's code.
    Task {
        command: CommandId,
        task: Task,
        skip: bool,
    },
    Transfer(HostTransfer),
}

/// Transfers run first, in order of arrival, and then tasks in order of submission.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Transfer(u64),
    Task(CommandId),
}

/// Each thread of the pool is running a job, idle, or searching: it will look for a job before it does anything slow.
#[derive(Default)]
pub struct HostPool {
    ready: BTreeMap<Priority, HostJob>,
    running: BTreeSet<Priority>,
    arrivals: u64,
    idle: usize,
    searching: usize,
    /// How many of the searching threads have been notified, and have not yet woken.
    notified: usize,
}

impl HostPool {
    pub fn push(&mut self, job: HostJob) {
        self.arrivals += 1;
        let priority = match &job {
            HostJob::Task { command, .. } => Priority::Task(*command),
            HostJob::Transfer(_) => Priority::Transfer(self.arrivals),
        };
        self.ready.insert(priority, job);
    }

    /// Whether the next job may start. Here and below, `blocked` is the number of threads that wait on Falx.
    pub fn can_start(&self, blocked: usize) -> bool {
        self.ready.first_key_value().is_some_and(|(next, _)| {
            self.running.len() < MAX_RUNNING + blocked || self.running.first().is_some_and(|oldest| next < oldest)
        })
    }

    pub fn needs_thread(&self, blocked: usize) -> bool {
        self.searching == 0 && self.can_start(blocked)
    }

    /// Counts an idle thread as searching, if there is one. The caller then notifies it.
    pub fn recall_idle_thread(&mut self) -> bool {
        let has_idle = self.idle > 0;
        if has_idle {
            (self.idle, self.notified, self.searching) = (self.idle - 1, self.notified + 1, self.searching + 1);
        }
        has_idle
    }

    pub fn add_thread(&mut self) {
        self.searching += 1;
    }

    /// Takes the next job without running it.
    pub fn reject_next(&mut self) -> Option<HostJob> {
        self.ready.pop_first().map(|(_, job)| job)
    }

    /// Ends a thread's search, and gives it the next job if that may start.
    pub fn start_next(&mut self, blocked: usize) -> Option<(Priority, HostJob)> {
        self.searching -= 1;
        let next = self.can_start(blocked).then(|| self.ready.pop_first()).flatten();
        next.inspect(|(priority, _)| _ = self.running.insert(*priority))
    }

    /// Notes that a job has ended, and that its thread is searching again.
    pub fn finish(&mut self, priority: Priority) {
        self.running.remove(&priority);
        self.searching += 1;
    }

    pub fn begin_idle(&mut self) {
        self.idle += 1;
    }

    /// Notes that an idle thread has woken. Returns `true` if it searches again, and `false` if it should exit.
    pub fn end_idle(&mut self, timed_out: bool, blocked: usize) -> bool {
        if self.notified > 0 {
            self.notified -= 1;
            return true;
        }
        let stays = !timed_out || self.can_start(blocked);
        (self.idle, self.searching) = (self.idle - 1, self.searching + usize::from(stays));
        stays
    }

    /// Whether a job is about to run, or is running and is not a blocked task.
    pub fn is_making_progress(&self, is_blocked: impl Fn(CommandId) -> bool) -> bool {
        self.searching > 0 || self.running.iter().any(|it| !matches!(*it, Priority::Task(task) if is_blocked(task)))
    }
}
