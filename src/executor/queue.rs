//! A queue: its lane, its unfinished commands and its unreported failures.

use std::collections::BTreeMap;
use std::sync::Arc;

use falx_scheduler::{Cause, CommandId, Lane};

use super::lane::LaneHandle;
use super::outcome::{Blame, Failure};
use super::state::{Locked, State};
use super::stream::Stream;
use super::wait::{Patience, Target};
use crate::{Device, Result};

/// How many failures a queue keeps for [`QueueState::wait`]. Later ones are left to their events and to the log.
const MAX_FAILURES: usize = 1024;

/// What a [`Queue`](crate::Queue) shares among its clones.
pub(crate) struct QueueState {
    pub(super) lane: LaneHandle,
    pub device: Device,
    pub in_order: bool,
    pub profiling: bool,
}

impl QueueState {
    pub fn new(device: &Device, in_order: bool, profiling: bool) -> Result<Self> {
        let state = device.state();
        if !state.context.works_in_place() && state.transfers.get().is_none() {
            let _ = state.transfers.set(LaneHandle::new(Stream::without_kernels(&state.context)?));
        }
        let lane = LaneHandle::new(Stream::for_commands(&state.context, profiling)?);
        Ok(Self { lane, device: device.clone(), in_order, profiling })
    }

    /// Waits for the commands submitted so far, and gives the oldest error that nobody has received.
    pub fn wait(&self) -> Result<()> {
        let lane = self.lane.id;
        let mut state = Locked::new();
        if let Some(last) = state.lanes[lane.0].members.last {
            state.wait(&Target::Queue { lane, last }, Patience::UnlessDeadlocked)?;
        }
        while let Some((_, failure)) = state.lanes[lane.0].members.failures.pop_first() {
            let error = failure.receive_first();
            state.discard(failure);
            if let Some(error) = error {
                return Err(error);
            }
        }
        Ok(())
    }
}

/// A queue's unfinished commands, as a list through their records.
#[derive(Default)]
pub(super) struct Members {
    pub first: Option<CommandId>,
    pub last: Option<CommandId>,
    /// By the serial of the command that failed first.
    failures: BTreeMap<u64, Failure>,
}

/// A command's place in its queue's list.
#[derive(Clone, Copy)]
pub(super) struct Membership {
    queue: Lane,
    previous: Option<CommandId>,
    pub next: Option<CommandId>,
}

impl State {
    fn membership(&mut self, command: CommandId) -> &mut Membership {
        self.command(command).membership.as_mut().expect("a listed command is a member")
    }

    pub(super) fn join_queue(&mut self, command: CommandId, queue: Lane) {
        let members = &mut self.lanes[queue.0].members;
        let previous = members.last.replace(command);
        match previous {
            Some(previous) => self.membership(previous).next = Some(command),
            None => members.first = Some(command),
        }
        self.command(command).membership = Some(Membership { queue, previous, next: None });
    }

    pub(super) fn leave_queue(&mut self, command: CommandId, cause: Option<&Cause<Arc<Blame>>>) {
        let Some(Membership { queue, previous, next }) = self.command(command).membership.take() else { return };
        match previous {
            Some(previous) => self.membership(previous).next = next,
            None => self.lanes[queue.0].members.first = next,
        }
        match next {
            Some(next) => self.membership(next).previous = previous,
            None => self.lanes[queue.0].members.last = previous,
        }
        if let Some(cause) = cause.filter(|cause| !cause.error.failure.is_received()) {
            let failures = &mut self.lanes[queue.0].members.failures;
            failures.entry(cause.origin).or_insert_with(|| cause.error.failure.clone());
            if failures.len() > MAX_FAILURES {
                let mut dropped: Vec<_> = failures.extract_if(.., |_, failure| failure.is_received()).collect();
                if dropped.is_empty() {
                    dropped.extend(failures.pop_last());
                }
                self.discard(dropped);
            }
        }
        self.remove_lane_if_done(queue);
    }
}
