//! The threads that run host tasks and host transfers. The pool grows while all are busy, and shrinks when they idle.

use std::time::Instant;

use falx_scheduler::CommandId;

use super::lock::EXECUTOR;
use super::{Locked, State, locked};
use crate::error::{Error, ErrorKind, Failure};
use crate::job::Profile;
use crate::state::host_pool::{HostJob, Task};
use crate::sync::{self, IDLE_TIMEOUT, catch_panic, thread};
use crate::trace::tools;

impl State {
    pub(super) fn push_host_job(&mut self, job: HostJob) {
        self.host_pool.push(job);
        self.ensure_host_thread();
    }

    /// Finds a thread for the next job. That thread then does the same for the job after.
    pub(super) fn ensure_host_thread(&mut self) {
        while self.host_pool.needs_thread(self.waiters.blocked_count()) {
            if self.host_pool.recall_idle_thread() {
                EXECUTOR.host_work.notify_one();
            } else if let Err(error) = sync::spawn("falx-host", || locked(Locked::run_host_thread)) {
                let message = format!("no thread could be started for work on the host: {error}");
                self.fail_next_host_job(Failure::new(Error::new(ErrorKind::OutOfMemory, message)));
            } else {
                self.host_pool.add_thread();
            }
        }
    }

    fn fail_next_host_job(&mut self, failure: Failure) {
        match self.host_pool.reject_next() {
            Some(HostJob::Task { command, task, .. }) => {
                self.deferred.drop_later(task);
                self.complete(command, Err(failure), None);
            }
            Some(HostJob::Transfer(job)) => self.complete_transfer(job.transfer, Err(failure)),
            None => {}
        }
    }
}

impl Locked {
    /// The body of a thread of the pool. The pool counts it as searching at the top of each round.
    fn run_host_thread(&mut self) {
        loop {
            self.apply_actions();
            let blocked = self.waiters.blocked_count();
            if let Some((priority, job)) = self.host_pool.start_next(blocked) {
                self.ensure_host_thread();
                self.run_deferred();
                match job {
                    HostJob::Task { command, task, skip } => self.run_task(command, task, skip),
                    HostJob::Transfer(job) => {
                        self.unlocked(|| job.run());
                        self.complete_transfer(job.transfer, Ok(()));
                    }
                }
                self.host_pool.finish(priority);
                continue;
            }
            self.run_deferred();
            self.host_pool.begin_idle();
            let has_job = self.host_pool.can_start(self.waiters.blocked_count());
            let timed_out = !has_job && self.sleep(&EXECUTOR.host_work, Some(IDLE_TIMEOUT));
            let blocked = self.waiters.blocked_count();
            if !self.host_pool.end_idle(timed_out, blocked) {
                return;
            }
        }
    }

    fn run_task(&mut self, command: CommandId, Task { body, operands, submitted, context }: Task, skip: bool) {
        self.waiters.set_owner(command, thread::current().id());
        let (result, profile) = self.unlocked(|| {
            let timeline = tools().timeline.as_ref().filter(|_| !skip).map(|timeline| (timeline, Instant::now()));
            let started = Profile::now();
            let result = catch_panic(move || if skip { Ok(()) } else { body(&operands) });
            let profile = Profile::new(submitted, started, Profile::now());
            if let Some((timeline, began)) = timeline {
                timeline.host_task(command.serial(), began);
            }
            (result, profile)
        });
        let panicked = |message| Err(Error::new(ErrorKind::Panic, format!("a host task panicked: {message}")));
        let mut result = result.unwrap_or_else(panicked).map_err(Failure::new);
        if let Some(context) = context {
            // A loss of the device may already have poisoned what the task wrote, so it cannot count as a success.
            result = result.and(context.lost().cloned().map_or(Ok(()), Err));
            self.deferred.drop_later(context);
        }
        self.complete(command, result, Some(profile));
    }
}
