//! Gives a new buffer the memory of a dropped one whose commands have not ended, so that the stream's order protects it.

use falx_scheduler::{BufferId, Lane, ReplicaId};

use super::placement::Cluster;
use super::plan::Plan;
use crate::executor::State;
use crate::state::buffer::OWNED;
use crate::state::replica::Replica;

/// The pool serves smaller buffers well enough, and does not order their commands.
const LEAST_BYTES: usize = 64 << 10;

pub(super) struct Gift<'c> {
    heir: &'c Cluster,
    donor: (BufferId, ReplicaId),
}

/// Finds memory for a buffer of zeros whose first command writes all of it. `promised` are the command's other gifts.
pub(super) fn find<'c>(
    state: &State,
    plan: &Plan,
    cluster: &'c Cluster,
    lane: Lane,
    promised: &[Gift<'_>],
) -> Option<Gift<'c>> {
    let heir = &state.buffers[cluster.buffer];
    let writes_all = |&index: &usize| plan.accesses[index].mode.writes() && plan.is_whole(state, index);
    let is_new = heir.is_blank() && state.scheduler.user_count(cluster.buffer) == 0;
    if heir.bytes() < LEAST_BYTES || !is_new || !cluster.members.iter().any(writes_all) {
        return None;
    }
    let suits = |id: BufferId, replica: ReplicaId| {
        let (donor, replica) = (&state.buffers[id], state.buffers[id].replica(replica));
        let fits = match cluster.placement.host {
            Some(host) => host == OWNED && donor.can_give_host_memory(replica, heir),
            None => (heir.bytes()..=heir.bytes() + heir.bytes() / 16).contains(&replica.bytes()),
        };
        fits && replica.context.device_id() == cluster.placement.device && promised.iter().all(|it| it.donor.0 != id)
    };
    state.scheduler.find_donor(lane, &plan.accesses, suits).map(|donor| Gift { heir: cluster, donor })
}

/// Moves the memory. The command must be submitted before the lock is released.
pub(super) fn accept(state: &mut State, plan: &mut Plan, Gift { heir, donor }: Gift<'_>) {
    let given: &mut Replica = state.buffers[donor.0].replica_mut(donor.1);
    let allocation = given.allocation.take().expect("a replica is given only once");
    let replica = Replica::new(allocation, 0, given.transfers.clone());
    if replica.is_import {
        let memory = state.buffers[donor.0].give_host_memory();
        // SAFETY: the memory is allocated. The call makes the padding of the donor's elements count as initialised.
        unsafe { falx_hal::freeze(memory.start().0) };
        state.buffers[heir.buffer].set_host(OWNED, memory);
    }
    let number: ReplicaId = state.scheduler.inherit(heir.buffer, donor);
    state.buffers[heir.buffer].insert_replica(number, replica);
    state.buffers.recount(donor.0);
    plan.donors.push(donor.0);
    if heir.members.iter().any(|&index| plan.accesses[index].mode.needs_data()) {
        let whole = heir.members.iter().find(|&&index| plan.is_whole(state, index));
        plan.zeroed.push(*whole.expect("the command writes all of it"));
    }
}
