//! A guard on a device's copy of a buffer, for another library that submits work to the same device.

use falx_hal as hal;
use falx_scheduler::Access;

use super::{Event, Queue, Requirement};
use crate::error::Result;
use crate::executor::{Locked, WaitLimit, locked};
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
    /// The region must have bytes, and the device must have memory of its own.
    pub fn acquire(queue: &Queue, requirement: &Requirement<'_>) -> Result<Self> {
        requirement.storage.check()?;
        assert!(!requirement.is_empty() && !queue.device.context().works_in_place());
        let (access, waited) = locked(|state| {
            let access = Self::request(state, queue, requirement)?;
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

    fn request(state: &mut Locked, queue: &Queue, requirement: &Requirement<'_>) -> Result<Self> {
        let (id, region, mode) = (requirement.storage.id, requirement.region(), requirement.mode);
        let context = queue.device.context();
        // Adding a replica releases the lock, so the checks are then made again.
        loop {
            if let Some(lost) = context.lost() {
                return Err(lost.receive());
            }
            let buffer = &mut state.buffers[id];
            buffer.check_unrecorded(&region, mode.writes())?;
            if let Some((_, replica)) = buffer.replica_on(context, mode.writes()) {
                let (access, memory) =
                    (Access { buffer: id, region, mode, memory: replica.memory }, replica.allocation.handle);
                if mode.writes() {
                    buffer.mark_written();
                }
                return Ok(Self { event: Event(state.request_guard(&[access], false)), memory });
            }
            queue.add_replica(state, requirement, mode.writes())?;
        }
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

impl Drop for DeviceAccess {
    fn drop(&mut self) {
        locked(|state| state.end_guard(self.event.0.command));
    }
}
