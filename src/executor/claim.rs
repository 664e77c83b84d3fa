//! The host's hold on a region: what a guard is made of.

use std::sync::Arc;

use falx_scheduler::{Access, BufferId, CommandId, Memory, Mode, Region, Request};
use smallvec::SmallVec;

use super::holder::Holder;
use super::state::{Locked, Pending, State};
use super::wait::{Patience, Target};
use super::{HostAddress, Outcome};
use crate::Result;
use crate::requirement::Requirement;

/// A region's place in the order of commands, from the request until this is dropped.
pub(crate) struct Claim {
    outcome: Arc<Outcome>,
    start: HostAddress,
    /// Only the claim of an async guard has one.
    holder: Option<Arc<Holder>>,
}

impl Claim {
    /// Waits until the region is the host's. The claim belongs to this thread, as far as deadlocks go.
    pub fn acquire(requirement: &Requirement<'_>) -> Result<Self> {
        requirement.storage.check()?;
        let mut state = Locked::new();
        let claim = Self::request(&mut state, requirement, false)?;
        let command = claim.outcome.command;
        let waited = state.wait(&Target::Command(command), Patience::UnlessDeadlocked);
        if waited.is_err() {
            state.end_claim(command);
        } else if state.scheduler.is_unfinished(command) {
            state.own_guard(command);
        }
        drop(state);
        waited?;
        claim.outcome.wait()?;
        Ok(claim)
    }

    /// Takes its place in the order at once, and resolves when the region is the host's. The claim belongs to the
    /// thread that used it last.
    pub fn acquire_async(requirement: &Requirement<'_>) -> impl Future<Output = Result<Self>> + Send + use<> {
        let claim = requirement.storage.check().and_then(|()| {
            let holder: Arc<Holder> = Arc::default();
            holder.note_use();
            let mut state = Locked::new();
            let mut claim = Self::request(&mut state, requirement, true)?;
            if state.scheduler.is_unfinished(claim.outcome.command) {
                state.async_guards.insert(claim.outcome.command, Arc::clone(&holder));
            }
            claim.holder = Some(holder);
            Ok(claim)
        });
        async move {
            let claim = claim?;
            let granted = std::future::poll_fn(|context| {
                claim.note_use();
                claim.outcome.poll(context)
            });
            granted.await?;
            Ok(claim)
        }
    }

    fn request(state: &mut State, requirement: &Requirement<'_>, hasten: bool) -> Result<Self> {
        let (id, region, mode) = (requirement.storage.id, requirement.region(), requirement.mode);
        let buffer = state.buffer(id);
        buffer.check_unrecorded(&region, mode.writes())?;
        let memory = buffer.host_memory(mode.writes());
        let start =
            if region.is_empty() { HostAddress::NOWHERE } else { buffer.host_address(memory)?.offset(region.offset()) };
        buffer.written |= mode.writes() && !region.is_empty();
        Ok(Self { outcome: state.claim(id, region, &[mode], memory, hasten), start, holder: None })
    }

    /// Notes that this thread has the claim, if it is an async guard's.
    #[inline]
    pub fn note_use(&self) {
        if let Some(holder) = &self.holder {
            holder.note_use();
        }
    }

    /// The first byte of the region.
    pub fn start(&self) -> HostAddress {
        self.start
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        Locked::new().end_claim(self.outcome.command);
    }
}

impl State {
    pub(super) fn claim(
        &mut self,
        buffer: BufferId,
        region: Region,
        modes: &[Mode],
        memory: Memory,
        hasten: bool,
    ) -> Arc<Outcome> {
        let accesses: SmallVec<[_; 2]> = modes.iter().map(|&mode| Access { buffer, region, mode, memory }).collect();
        let command = self.scheduler.submit(Request { tentative: true, ..Request::new(None, &accesses) });
        if self.observer.is_some() {
            self.observe_claim(command, &accesses);
        }
        let outcome = self.enrol(command, Pending::Claim, false);
        self.absorb_actions(hasten);
        if self.scheduler.is_unfinished(command) {
            self.command(command).claimed = Some(buffer);
            self.buffer(buffer).claims.insert(command);
        }
        outcome
    }

    /// Gives the region back, or withdraws the request for it. Does nothing the second time.
    pub(super) fn end_claim(&mut self, command: CommandId) {
        if !self.scheduler.is_unfinished(command) {
            return;
        }
        if self.scheduler.has_started(command) {
            self.complete(command, Ok(()), None);
        } else {
            self.scheduler.withdraw(command);
        }
        self.absorb();
    }

    pub(super) fn end_claims(&mut self, buffer: BufferId) {
        // Latest first, so that ending one grants no other.
        while let Some(command) = self.buffer(buffer).claims.pop_last() {
            self.end_claim(command);
        }
    }
}
