//! The untyped core of a guard.

use std::sync::Arc;

use falx_scheduler::Access;

use super::{Event, Requirement};
use crate::device::HostAddress;
use crate::error::Result;
use crate::executor::{State, WaitLimit, locked, note_async_use};
use crate::state::waiters::{LastUser, Target};

/// The host's access to a region. It keeps its place among the commands from the request until it is dropped.
pub struct HostAccess {
    event: Event,
    start: HostAddress,
    /// Only an async guard has one.
    last_user: Option<Arc<LastUser>>,
}

impl HostAccess {
    /// Waits until the host may use the region. For the detection of deadlocks, the access belongs to this thread.
    pub fn acquire(requirement: &Requirement<'_>) -> Result<Self> {
        requirement.storage.check()?;
        let (access, waited) = locked(|state| {
            let access = Self::request(state, requirement, None)?;
            let guard = access.event.0.command;
            let waited = state.wait(Target::Command(guard), WaitLimit::Deadlock);
            if waited.is_ok() {
                state.set_guard_owner(guard, None)
            } else {
                state.end_guard(guard)
            }
            Result::<_>::Ok((access, waited))
        })?;
        waited.and_then(|()| access.event.wait()).map(|()| access)
    }

    /// Takes a place among the commands at once, and resolves when the host may use the region. The access belongs to
    /// the thread that used it last.
    pub fn acquire_async(requirement: &Requirement<'_>) -> impl Future<Output = Result<Self>> + Send + use<> {
        let access = requirement.storage.check().and_then(|()| {
            let user: Arc<LastUser> = Arc::default();
            note_async_use(&user);
            locked(|state| {
                let access = Self::request(state, requirement, Some(user))?;
                state.set_guard_owner(access.event.0.command, access.last_user.as_ref());
                Ok(access)
            })
        });
        async move {
            let access = access?;
            let granted = std::future::poll_fn(|context| {
                access.note_use();
                access.event.poll_result(context)
            });
            granted.await?;
            Ok(access)
        }
    }

    fn request(state: &mut State, requirement: &Requirement<'_>, last_user: Option<Arc<LastUser>>) -> Result<Self> {
        let (id, region, mode) = (requirement.storage.id, requirement.region(), requirement.mode);
        let buffer = &mut state.buffers[id];
        buffer.check_unrecorded(&region, mode.writes())?;
        let (memory, mut start) = (buffer.host_memory(mode.writes()), HostAddress::NULL);
        if !region.is_empty() {
            start = buffer.host_address(memory)?.offset(region.offset());
            if mode.writes() {
                buffer.mark_written();
            }
        }
        let outcome = state.request_guard(&[Access::on_host(id, region, mode, memory)], last_user.is_some());
        Ok(Self { event: Event(outcome), start, last_user })
    }

    /// Notes that this thread has the access, if it is an async guard's.
    #[inline]
    pub fn note_use(&self) {
        if let Some(user) = &self.last_user {
            note_async_use(user);
        }
    }

    /// The first byte of the region.
    #[inline]
    pub fn start(&self) -> HostAddress {
        self.start
    }
}

impl Drop for HostAccess {
    fn drop(&mut self) {
        locked(|state| state.end_guard(self.event.0.command));
    }
}
