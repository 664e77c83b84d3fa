//! A guard on a device's copy of a buffer: for another library that works on that device, or to give up the host's copy.

use falx_hal as hal;
use falx_scheduler::{Mode, Region, Role};

use super::placement::{Placed, Policy};
use super::plan::{Place, Plan};
use super::{Device, Event, Queue, Requirement, Storage};
use crate::error::Result;
use crate::executor::{Locked, WaitLimit, locked};
use crate::state::buffer::OWNED;
use crate::state::waiters::Target;
use crate::sync::thread;

/// Access to a region in a device's memory. It keeps its place among the commands until it is dropped.
///
/// Unlike a guard of the host's, it may outlive the buffer's handle, and the memory then stays until it ends.
pub struct DeviceAccess {
    event: Event,
    memory: hal::Memory,
}

impl DeviceAccess {
    /// Waits until the region is on the queue's device, and no earlier command conflicts with it. For the detection of
    /// deadlocks, the access belongs to this thread.
    ///
    /// The region must be a whole buffer that has bytes, and the device must have memory of its own.
    pub fn acquire(queue: &Queue, requirement: &Requirement<'_>) -> Result<Self> {
        requirement.storage.check()?;
        assert!(!requirement.is_empty() && !queue.device.context().works_in_place());
        let (access, waited) = locked(|state| {
            let access = Self::request(state, &queue.device, std::slice::from_ref(requirement))?;
            let guard = access.event.0.command;
            // Dropping the buffer's handle ends the guards that are listed there.
            state.buffers[requirement.storage.id].guards.remove(&guard);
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

    /// The requirements are of one buffer, and the first is all of it.
    fn request(state: &mut Locked, device: &Device, requirements: &[Requirement<'_>]) -> Result<Self> {
        let (whole, mut plan) = (&requirements[0], Plan::new());
        plan.require(requirements, &[]);
        // Each wait, and adding a replica, releases the lock, so the checks are then made again.
        loop {
            if let Some(lost) = device.context().lost() {
                return Err(lost.receive());
            }
            state.buffers[whole.storage.id].check_unrecorded(&whole.region(), whole.writes())?;
            // Taking memory now could starve an earlier command that has yet to get its own.
            let delegating = state.scheduler.commands().filter(|&it| state.scheduler.role(it) == Role::Delegating);
            let earlier = device.context().has_backlog().then(|| delegating.max()).flatten();
            match earlier.map_or_else(|| device.place(state, &mut plan, Policy::USUAL), |it| Ok(Placed::Pinned(it)))? {
                Placed::Done => break,
                Placed::Stale => {}
                Placed::Pinned(command) => state.wait(Target::Ended { command, waiter: None }, WaitLimit::Deadlock)?,
                Placed::TooLarge(error) => return Err(error),
            }
        }
        if whole.writes() {
            state.buffers[whole.storage.id].mark_written();
        }
        let Place::Device { address: (memory, _), .. } = plan.places[0] else { unreachable!("the region has bytes") };
        Ok(Self { event: Event(state.request_guard(&plan.accesses, false)), memory })
    }

    /// The memory that holds the whole buffer, from its first byte.
    pub fn memory(&self) -> hal::Memory {
        self.memory
    }

    /// Drops `work`, whose destructor waits for the other library's work, and then ends the access. A new thread does
    /// that and owns the access meanwhile. If none can be started, this thread does it.
    pub fn end_after(self, work: impl Send + 'static) {
        let guard = self.event.0.command;
        // A tuple's fields are dropped in order, even with a closure that never ran.
        let in_order = (work, self);
        if let Ok(waiter) = thread::Builder::new().name("falx-lent".into()).spawn(move || drop(in_order)) {
            locked(|state| state.hand_guard_to(guard, waiter.thread().id()));
        }
    }
}

impl Storage {
    /// Waits for the buffer's commands, brings all its data to the device, and frees its host memories.
    ///
    /// # Safety
    ///
    /// No guard of the buffer is used again, and it is not a scope's.
    pub unsafe fn move_to(&self, device: &Device) -> Result<()> {
        self.check()?;
        if self.bytes() == 0 || device.context().works_in_place() {
            return Ok(());
        }
        device.open_transfer_lane()?;
        let requirements =
            [Mode::Read, Mode::Exclude].map(|mode| Requirement::of_region(self, Region::span(0..self.bytes()), mode));
        loop {
            let (access, moved) = locked(|state| {
                state.end_all_guards(self.id);
                if state.buffers[self.id].owes_write_back() {
                    self.finish(state, Some(OWNED))?.map_or(Ok(()), |failure| Err(failure.receive()))?;
                }
                let access = DeviceAccess::request(state, device, &requirements)?;
                let waited = state.wait(Target::Command(access.event.0.command), WaitLimit::Deadlock);
                // A replay from another thread may have been given the address of a host memory since.
                let is_alone = state.scheduler.user_count(self.id) == requirements.len();
                let memories = (waited.is_ok() && access.event.0.failure().is_none() && is_alone).then(|| {
                    let memories = state.buffers[self.id].take_host_memories();
                    state.scheduler.forget_host_memories(self.id);
                    memories
                });
                Result::<_>::Ok((access, waited.map(|()| memories)))
            })?;
            if moved?.is_some() {
                return Ok(());
            }
            access.event.wait()?;
        }
    }
}

impl Drop for DeviceAccess {
    fn drop(&mut self) {
        locked(|state| state.end_guard(self.event.0.command));
    }
}
