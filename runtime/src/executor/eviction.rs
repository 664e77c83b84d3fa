//! Carries out the scheduler's evictions, and waits for the memory that they free.

use std::sync::atomic::Ordering::Relaxed;

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{BufferId, DeviceId, Eviction, ReplicaId, Victims};

use super::{Locked, State, WaitLimit};
use crate::device::Context;
use crate::error::Result;
use crate::state::buffer::Memories;
use crate::state::waiters::Target;

impl State {
    #[inline(never)]
    pub(super) fn vacate(&mut self, id: BufferId, replica: ReplicaId) {
        let buffer = &mut self.buffers[id];
        if let Some(replica) = buffer.remove_replica(replica) {
            self.deferred.free_later(replica, buffer.untraced);
        }
        self.buffers.recount(id);
        self.waiters.note_progress();
    }
}

impl Locked {
    /// Evicts replicas that `may_go`, until about `bytes` have come free, and waits until they have left.
    ///
    /// # Errors
    ///
    /// That of a transfer that was to save a replica's data. The replica then keeps it.
    pub fn evict(&mut self, bytes: usize, may_go: impl Fn(DeviceId, BufferId, ReplicaId) -> bool) -> Result<Victims> {
        let victims: Victims = self.scheduler.make_room(bytes, may_go);
        self.apply_actions();
        if let Victims::Leaving(evictions) = &victims {
            evictions.iter().try_for_each(|&eviction| self.wait_for_eviction(eviction))?;
            self.finish_freeing();
        }
        Ok(victims)
    }

    pub fn wait_for_eviction(&mut self, eviction: Eviction) -> Result<()> {
        self.wait(Target::Evicted(eviction), WaitLimit::None)?;
        if !self.scheduler.has_stayed(eviction) {
            return Ok(());
        }
        let replica = self.buffers[eviction.buffer].replica_mut(eviction.replica);
        replica.eviction_error.clone().map_or(Ok(()), Err)
    }

    /// Gets or gives back the memory of a replica that the scheduler does not know, with the lock released.
    pub fn while_arriving<R>(&mut self, context: &Context, body: impl FnOnce() -> R) -> R {
        context.arrivals.fetch_add(1, Relaxed);
        let result: R = self.unlocked(body);
        context.arrivals.fetch_sub(1, Relaxed);
        self.waiters.note_progress();
        result
    }

    /// Waits until the scheduler knows every replica that takes room on the device. Returns whether it had to.
    pub fn await_arrivals(&mut self, context: &Context) -> bool {
        // A thread in a tracer's callback may be the very one that is allocating.
        let must_wait = || context.arrivals.load(Relaxed) > 0 && !is_in_callback();
        let has_waited: bool = must_wait();
        while must_wait() {
            self.sleep_until_progress(None);
        }
        has_waited
    }

    /// Makes room for memory that belongs to no buffer. Returns `false` once there is nothing more to evict.
    pub fn make_room_for_overhead(&mut self, context: &Context, bytes: usize) -> bool {
        let has_evicted = matches!(self.evict(bytes, |on, _, _| on == context.device_id()), Ok(Victims::Leaving(_)));
        if has_evicted || self.await_arrivals(context) {
            return true;
        }
        self.reclaim_dropped(0);
        self.drain_device(context);
        false
    }

    /// Waits for every job of a device, and for the memory that this frees.
    pub fn drain_device(&mut self, context: &Context) {
        let lanes = self.lanes.iter().filter(|(_, lane)| lane.stream.context.id == context.id);
        for target in lanes.map(|(id, lane)| Target::Retired(id, lane.last_position())).collect::<Vec<_>>() {
            let _ = self.wait(target, WaitLimit::None);
        }
        self.finish_freeing();
    }

    fn finish_freeing(&mut self) {
        self.run_deferred();
        // A thread in a tracer's callback may be the very one that is freeing.
        while self.deferred.is_freeing() && !is_in_callback() {
            self.sleep_until_progress(None);
            self.run_deferred();
        }
    }

    /// Takes every memory of a buffer on which no command will run again.
    pub fn take_memories(&mut self, id: BufferId) -> Result<Memories> {
        while self.scheduler.is_rescuing(id) {
            self.wait(Target::Rescued(id), WaitLimit::None)?;
        }
        self.scheduler.abandon_replicas(id);
        Ok(self.buffers[id].take_memories())
    }
}
