//! Starts and ends commands, as the scheduler directs.

use std::sync::Arc;

use falx_scheduler::{Action, BufferId, Cause, CommandId};

use super::State;
use crate::device::Context;
use crate::error::{Error, Failure};
use crate::job::Profile;
use crate::state::commands::Pending;
use crate::state::deferred::SchedulerFailure;
use crate::state::host_pool::HostJob;
use crate::trace::Submitted;

type SchedulerCause = Cause<Arc<SchedulerFailure>>;

impl State {
    /// Takes all of the scheduler's actions.
    #[inline]
    pub fn apply_actions(&mut self) {
        if self.scheduler.may_have_actions() || self.scheduler.unfinished() == 0 {
            self.apply_actions_with(true);
        }
    }

    /// A thread that is about to run the fences itself turns `wake_workers` off.
    pub(super) fn apply_actions_with(&mut self, wake_workers: bool) {
        while let Some(action) = self.scheduler.next_action() {
            match action {
                Action::Start { command, skip, awaited } => self.start(command, skip, awaited),
                Action::Await(command) if wake_workers => self.request_fence_for(command),
                Action::Await(_) => {}
                Action::Transfer(transfer) => self.start_transfer(transfer, wake_workers),
                Action::Withdrawn { command, cause } => self.retire(command, cause),
                Action::Vacated(buffer, replica) => self.vacate(buffer, replica),
                Action::Free(buffer) => self.free(buffer),
            }
        }
        if self.scheduler.unfinished() == 0 {
            self.commands.shrink();
        }
    }

    #[inline(never)]
    fn free(&mut self, id: BufferId) {
        self.task_graph.iter_mut().for_each(|graph| graph.forget_buffer(id));
        let buffer = self.buffers.remove(id);
        let untraced: bool = buffer.untraced;
        self.deferred.free_later(buffer, untraced);
        self.waiters.note_progress();
    }

    #[inline]
    fn start(&mut self, id: CommandId, skip: bool, awaited: bool) {
        let command = &mut self.commands[id];
        match command.start() {
            Pending::Nothing => {
                let now = Profile::now();
                self.complete(id, Ok(()), Some(Profile::new(now, now, now)));
            }
            Pending::Job(lane, mut job) => {
                let awaited = awaited || command.has_wakers();
                (job.skip, job.follows) = (skip, Some(self.scheduler.follows(id)));
                self.push_job(lane, job, awaited);
            }
            Pending::Task(task) => self.push_host_job(HostJob::Task { command: id, task, skip }),
            Pending::Guard => self.publish(id, None),
        }
    }

    /// Ends a command that has started.
    pub(super) fn complete(&mut self, id: CommandId, result: Result<(), Failure>, profile: Option<Profile>) {
        let cause = self.scheduler.complete(id, result.map_err(|failure| self.deferred.for_scheduler(failure)));
        if let Some(profile) = profile {
            self.commands[id].set_profile(profile);
        }
        self.retire(id, cause);
    }

    /// Fails a command that has not started, or that delegates. Its events fail at once, and it is skipped when its turn comes.
    pub fn cancel(&mut self, id: CommandId, failure: &Failure) {
        let error = self.deferred.for_scheduler(failure.clone());
        self.scheduler.cancel(id, Arc::clone(&error));
        self.publish(id, Some(&Cause { origin: id.serial(), error }));
    }

    #[inline]
    fn publish(&mut self, id: CommandId, cause: Option<&SchedulerCause>) {
        let cause = cause.map(|cause| Cause { origin: cause.origin, error: cause.error.failure.clone() });
        self.commands[id].publish(cause, &mut self.deferred);
        self.waiters.note_progress();
    }

    /// Removes a command that has ended, or has been withdrawn, from every part of the state.
    fn retire(&mut self, id: CommandId, cause: Option<SchedulerCause>) {
        self.publish(id, cause.as_ref());
        self.waiters.remove_owner(id);
        if let Some(buffer) = self.commands[id].guarded.take() {
            self.buffers[buffer].guards.remove(&id);
            self.waiters.remove_async_guard(id);
        }
        if let Some(queue) = self.commands.leave_queue(id) {
            if let Some(cause) = &cause {
                self.commands.add_failure(queue, cause.origin, &cause.error.failure, &mut self.deferred);
            }
            self.lanes[queue].remove_user();
            self.remove_lane_if_done(queue);
        }
        if let Some(outcome) = self.commands[id].take_failed_outcome() {
            self.deferred.drop_later(outcome);
        }
    }

    /// Poisons the data that only the device had. Its pending commands fail as they reach their fences.
    pub fn lose_device(&mut self, context: &Context, error: Error) {
        if context.lost().is_none() {
            let failure = self.deferred.for_scheduler(context.mark_lost(error).clone());
            self.scheduler.lose(context.device_id(), failure);
        }
    }

    /// Adds a command to the task graph, if `FALX_TRACE` asks for one.
    #[inline]
    pub fn trace_command<'a>(&mut self, id: CommandId, describe: impl FnOnce() -> Submitted<'a>) {
        if let Some(graph) = &mut self.task_graph {
            graph.add_command(id, &describe(), |buffer| self.buffers[buffer].label.as_deref());
        }
    }
}
