//! Finds a replica on a device for each access of a command. It adds those that are missing, and evicts others for them.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{Access, BufferId, CommandId, Fit, Lane, Mode, Placement, ReplicaId, Victims, least_window};
use smallvec::SmallVec;

use super::plan::{Place, Plan};
use super::{Device, reuse};
use crate::device::{Context, pages};
use crate::error::{Error, ErrorKind, Result};
use crate::executor::{Locked, State};
use crate::state::buffer::OWNED;
use crate::state::replica::Replica;

#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub fit: Fit,
    /// Whether accesses that lie apart in one buffer may have different replicas.
    pub separates: bool,
    /// The lane in which the command may take over the memory of a dropped buffer.
    pub reuses_in: Option<Lane>,
}

impl Policy {
    pub const USUAL: Self = Self { fit: Fit::Growing, separates: false, reuses_in: None };
}

pub(super) enum Placed {
    Done,
    /// The lock was released, so the plan has to be made again.
    Stale,
    /// There is no room until this command has ended, which may take something of the host.
    Pinned(CommandId),
    /// There would be no room even if nothing else were on the device.
    TooLarge(Error),
}

/// Some accesses to one buffer, which share a replica.
pub(super) struct Cluster {
    pub buffer: BufferId,
    pub placement: Placement,
    pub bytes: Range<usize>,
    /// Their indices in the plan.
    pub members: SmallVec<[usize; 2]>,
}

/// Groups the accesses that have bytes. Each must have its host memory.
pub(super) fn clusters(accesses: &[Access], context: &Context, separates: bool) -> SmallVec<[Cluster; 4]> {
    let mut order: SmallVec<[usize; 8]> = (0..accesses.len()).filter(|&it| !accesses[it].region.is_empty()).collect();
    order.sort_unstable_by_key(|&it| {
        (accesses[it].buffer, accesses[it].mode == Mode::Exclude, accesses[it].region.offset())
    });
    let mut clusters: SmallVec<[Cluster; 4]> = SmallVec::new();
    for index in order {
        let Access { buffer, region, mode, memory, .. } = accesses[index];
        let joins = |last: &&mut Cluster| last.buffer == buffer && (!separates || region.offset() < last.bytes.end);
        match clusters.last_mut().filter(joins) {
            Some(last) => {
                last.bytes.end = if mode == Mode::Exclude { last.bytes.end } else { last.bytes.end.max(region.end()) };
                last.members.push(index);
            }
            None => {
                let (placement, members) = (context.placement(memory), SmallVec::from_slice(&[index]));
                clusters.push(Cluster { buffer, placement, bytes: region.hull(), members });
            }
        }
    }
    clusters
}

/// The bytes of the smallest replica that would hold each cluster.
pub(super) fn least_windows<'a>(state: &'a State, clusters: &'a [Cluster]) -> impl Iterator<Item = usize> + Clone + 'a {
    clusters.iter().map(|cluster| cluster.least_window(state).len())
}

impl Cluster {
    fn replica(&self, state: &State) -> Option<ReplicaId> {
        state.scheduler.find_replica(self.buffer, self.placement, &self.bytes)
    }

    fn least_window(&self, state: &State) -> Range<usize> {
        least_window(&self.bytes, state.buffers[self.buffer].bytes())
    }
}

impl Plan {
    #[inline]
    fn assign(&mut self, state: &State, index: usize, placement: Placement, id: ReplicaId) {
        let access: &mut Access = &mut self.accesses[index];
        let replica: &Replica = state.buffers[access.buffer].replica(id);
        (access.memory, access.replica) = (placement.host.unwrap_or(id.memory()), Some(id));
        self.places[index] = Place::Device { address: replica.address(access.region.offset()), serial: replica.serial };
    }
}

impl Device {
    #[inline]
    pub(super) fn place(&self, state: &mut Locked, plan: &mut Plan, policy: Policy) -> Result<Placed> {
        plan.choose_host_memories(state);
        for index in 0..plan.accesses.len() {
            let Access { buffer, region, memory, .. } = plan.accesses[index];
            if region.is_empty() {
                continue;
            }
            let (placement, whole) = (self.context().placement(memory), 0..state.buffers[buffer].bytes());
            match state.scheduler.find_replica(buffer, placement, &whole) {
                Some(replica) => plan.assign(state, index, placement, replica),
                None => return self.place_in_windows(state, plan, policy),
            }
        }
        Ok(Placed::Done)
    }

    #[inline(never)]
    fn place_in_windows(&self, state: &mut Locked, plan: &mut Plan, policy: Policy) -> Result<Placed> {
        plan.choose_host_memories(state);
        let (context, clusters) = (self.context(), clusters(&plan.accesses, self.context(), policy.separates));
        let (mut gifts, mut missing) = (Vec::<reuse::Gift<'_>>::new(), Vec::<&Cluster>::new());
        for cluster in clusters.iter().filter(|cluster| cluster.replica(state).is_none()) {
            match policy.reuses_in.and_then(|lane| reuse::find(state, plan, cluster, lane, &gifts)) {
                Some(gift) => gifts.push(gift),
                None => missing.push(cluster),
            }
        }
        if missing.is_empty() {
            gifts.into_iter().for_each(|gift| reuse::accept(state, plan, gift));
            for cluster in &clusters {
                let replica: ReplicaId = cluster.replica(state).expect("none is missing");
                cluster.members.iter().for_each(|&index| plan.assign(state, index, cluster.placement, replica));
            }
            return Ok(Placed::Done);
        }
        if !context.has_backlog() {
            context.set_ceiling(usize::MAX);
        }
        if let Err(error) = context.check_room(least_windows(state, &clusters), context.known_room()) {
            return Ok(Placed::TooLarge(error));
        }
        // One pass adds every missing replica, and the next makes the plan, however many buffers there are.
        for cluster in missing {
            let size: usize = state.buffers[cluster.buffer].bytes();
            let window: Range<usize> = match context.imports_freely(size) {
                true => 0..size,
                false => state.scheduler.window_for(cluster.buffer, cluster.placement, &cluster.bytes, policy.fit),
            };
            let is_replaced =
                |&index: &usize| plan.accesses[index].mode == Mode::Overwrite && plan.is_whole(state, index);
            let is_replaced: bool = cluster.members.iter().any(is_replaced);
            // The room that another thread is making is that thread's.
            if context.evictors.load(Relaxed) > 0
                || self.add_replica(state, cluster, window, Size::Near { is_replaced })?.is_some()
            {
                return self.place_on_full_device(state, &clusters);
            }
        }
        Ok(Placed::Stale)
    }

    /// Gives each cluster the least window that it needs, and evicts other replicas for it.
    #[cold]
    fn place_on_full_device(&self, state: &mut Locked, clusters: &[Cluster]) -> Result<Placed> {
        let context = self.context();
        // Two threads would evict each other's replicas for ever. A callback may be inside this thread's own turn.
        context.evictors.fetch_add(1, Relaxed);
        let _turn = (!is_in_callback()).then(|| state.unlocked(|| context.turn_to_evict.lock()));
        state.await_arrivals(context);
        let placed: Result<Placed> = self.evict_until_placed(state, clusters);
        context.evictors.fetch_sub(1, Relaxed);
        placed
    }

    fn evict_until_placed(&self, state: &mut Locked, clusters: &[Cluster]) -> Result<Placed> {
        let (context, mut has_drained) = (self.context(), false);
        while let Some(cluster) = clusters.iter().find(|cluster| cluster.replica(state).is_none()) {
            let window: Range<usize> = cluster.least_window(state);
            let Some(error) = self.add_replica(state, cluster, window.clone(), Size::Exact)? else { continue };
            match self.evict_for(state, cluster, clusters)? {
                Victims::Leaving(_) => has_drained = false,
                _ if !std::mem::replace(&mut has_drained, true) => state.drain_device(context),
                Victims::Pinned(command) => return Ok(Placed::Pinned(command)),
                Victims::None if context.is_over_capacity(window.len()) => return Ok(Placed::TooLarge(error)),
                Victims::None => {
                    let own = clusters.iter().filter(|it| it.replica(state).is_some());
                    let held: usize = own.map(|it| it.least_window(state).len()).sum();
                    context.set_ceiling(held + state.unlocked(|| context.probe(window.len() / 2)));
                    return Ok(Placed::TooLarge(error));
                }
            }
        }
        Ok(Placed::Stale)
    }

    /// Evicts what the command does not use, or else those of its own replicas that are larger than it needs.
    fn evict_for(&self, state: &mut Locked, needy: &Cluster, clusters: &[Cluster]) -> Result<Victims> {
        let (context, is_crowded) = (self.context(), state.scheduler.is_crowded(needy.buffer));
        let bytes: usize = if is_crowded { 1 } else { context.shortfall(needy.least_window(state).len()) };
        let mut victims = Victims::None;
        for keeps_large in [true, false] {
            let kept = |cluster: &Cluster| {
                let replica: ReplicaId = cluster.replica(state)?;
                let held: usize = state.buffers[cluster.buffer].replica(replica).bytes();
                (keeps_large || held <= cluster.least_window(state).len()).then_some((cluster.buffer, replica))
            };
            // The clusters are in the order of their buffers, but the replicas of one buffer are in none.
            let mut kept: Vec<(BufferId, ReplicaId)> = clusters.iter().filter_map(kept).collect();
            kept.sort_unstable();
            victims = state.evict(bytes, |device, buffer, replica| {
                let is_in_the_way = if is_crowded { buffer == needy.buffer } else { device == context.device_id() };
                is_in_the_way && kept.binary_search(&(buffer, replica)).is_err()
            })?;
            if matches!(victims, Victims::Leaving(_)) {
                break;
            }
        }
        Ok(victims)
    }

    /// Allocates or imports a window, with the lock released. Returns the refusal if there is no room for it.
    fn add_replica(
        &self,
        state: &mut Locked,
        cluster: &Cluster,
        window: Range<usize>,
        size: Size,
    ) -> Result<Option<Error>> {
        let (context, id, host) = (self.context(), cluster.buffer, cluster.placement.host);
        if state.scheduler.is_crowded(id) {
            let message = format!("{} is needed in too many separate parts at once", state.buffers[id].describe());
            return Ok(Some(Error::new(ErrorKind::OutOfMemory, message)));
        }
        let start = host.map(|host| state.buffers[id].host_address(host)).transpose()?;
        let allocation = state.while_arriving(context, || {
            let Some(start) = start.map(|start| start.offset(window.start)) else {
                return context.try_allocate(window.len(), size == Size::Exact);
            };
            if host == Some(OWNED) && size == (Size::Near { is_replaced: true }) {
                pages::prefer_huge(start, window.len());
            }
            // SAFETY: the buffer keeps the import, and drops it before the host memory.
            unsafe { context.try_import(start, window.len()) }
        });
        let allocation = match allocation {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(Some(error)),
            other => other?,
        };
        // Meanwhile another thread may have added replicas, or moved the host memory.
        let is_spare = cluster.replica(state).is_some() || state.scheduler.is_crowded(id);
        if is_spare || host.and_then(|host| state.buffers[id].host_start(host)) != start {
            state.while_arriving(context, || drop(allocation));
        } else {
            let replica = Replica::new(allocation, window.start, self.transfer_lanes());
            let number: ReplicaId = state.scheduler.add_replica(id, cluster.placement, window);
            state.buffers[id].insert_replica(number, replica);
            state.apply_actions();
        }
        Ok(None)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Size {
    /// An idle allocation that is a little larger will do. `is_replaced` says that the command overwrites the buffer.
    Near {
        is_replaced: bool,
    },
    Exact,
}
