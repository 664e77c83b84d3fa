//! Adds replicas, chooses which leave a full device, and saves their data before they do.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Scheduler;
use crate::contents::Rescue;
use crate::replicas::{Replica, Stage, contains};
use crate::{Action, BufferId, Cause, CommandId, DeviceId, Eviction, Fit, Memory, Placement, Region, ReplicaId};

/// What can make room on a device.
#[derive(Debug, PartialEq, Eq)]
pub enum Victims {
    /// These are leaving, and only devices can delay that.
    Leaving(Vec<Eviction>),
    /// Every candidate is named by a command that depends on work outside the lanes. This is the oldest of those.
    Pinned(CommandId),
    None,
}

impl<E: Clone> Scheduler<E> {
    /// The largest replica that holds these bytes, among those that a new command may name.
    #[inline]
    pub fn find_replica(&self, buffer: BufferId, placement: Placement, bytes: &Range<usize>) -> Option<ReplicaId> {
        let holders = self.buffers[buffer.0].replicas.staying(placement).filter(|it| contains(&it.1.window, bytes));
        holders.max_by_key(|(_, replica)| replica.window.len()).map(|(id, _)| id)
    }

    /// Whether a region has bytes, and a replica's window holds them all.
    pub fn holds(&self, buffer: BufferId, replica: ReplicaId, region: &Region) -> bool {
        !region.is_empty() && contains(&self.buffers[buffer.0].replicas[replica].window, &region.hull())
    }

    /// The window that a new replica for these bytes should hold.
    pub fn window_for(&self, buffer: BufferId, placement: Placement, bytes: &Range<usize>, fit: Fit) -> Range<usize> {
        let buffer = &self.buffers[buffer.0];
        buffer.replicas.window(placement, bytes, buffer.contents.len(), fit)
    }

    /// Whether the buffer has as many replicas as it may.
    pub fn is_crowded(&self, buffer: BufferId) -> bool {
        self.buffers[buffer.0].replicas.is_full()
    }

    /// Adds a replica to a buffer that is not crowded. The replicas whose windows it contains move into it.
    pub fn add_replica(&mut self, buffer: BufferId, placement: Placement, window: Range<usize>) -> ReplicaId {
        self.replica_count += 1;
        let (serial, last_use, replicas) =
            (self.replica_count, self.graph.last_serial(), &mut self.buffers[buffer.0].replicas);
        let smaller = replicas.staying(placement).filter(|(_, replica)| contains(&window, &replica.window));
        let smaller: Vec<ReplicaId> = smaller.map(|(id, _)| id).collect();
        let stage = Stage::Staying;
        let id = replicas.insert(Replica { serial, placement, window, stage, users: 0, last_user: None, last_use });
        for other in replicas.iter().map(|(other, _)| other).collect::<Vec<ReplicaId>>() {
            if let Stage::Leaving(Some((successor, its_serial))) = replicas[other].stage
                && smaller.contains(&successor)
                && replicas[successor].serial == its_serial
            {
                replicas[other].stage = Stage::Leaving(Some((id, serial)));
            }
        }
        for old in smaller {
            self.leave(buffer, old, Some((id, serial)));
        }
        id
    }

    /// Has a replica leave its device once its commands have ended. What is valid only there goes to the host first.
    /// If that fails, the replica stays.
    pub fn evict(&mut self, buffer: BufferId, replica: ReplicaId) -> Eviction {
        let Replica { serial, stage, last_user, .. } = self.buffers[buffer.0].replicas[replica];
        if let Some(user) = last_user.filter(|&user| self.graph.contains(user) && self.graph[user].lane.is_some()) {
            self.graph[user].is_awaited = true;
            self.actions.extend(self.graph[user].has_started().then_some(Action::Await(user)));
        }
        if stage == Stage::Staying {
            self.leave(buffer, replica, None);
        }
        Eviction { buffer, replica, serial }
    }

    /// Evicts the least recently used of the replicas that `may_go`, until their windows add up to `bytes`. Those that
    /// are leaving anyway come first, and then those of released buffers.
    pub fn make_room(&mut self, bytes: usize, may_go: impl Fn(DeviceId, BufferId, ReplicaId) -> bool) -> Victims {
        let pinned: BTreeMap<(BufferId, ReplicaId), CommandId> = self.pinned_replicas();
        let (mut candidates, mut pinner) = (Vec::new(), None::<CommandId>);
        for (buffer, state) in self.buffers.iter().map(|(index, state)| (BufferId(index), state)) {
            for (id, replica) in state.replicas.iter().filter(|(_, replica)| replica.stage != Stage::Given) {
                let rank = (replica.stage == Stage::Staying, !state.released, replica.last_use);
                match pinned.get(&(buffer, id)) {
                    _ if !may_go(replica.placement.device, buffer, id) => {}
                    Some(&command) => pinner = Some(pinner.map_or(command, |other| other.min(command))),
                    None => candidates.push((rank, buffer, id, replica.window.len())),
                }
            }
        }
        candidates.sort_unstable();
        let (mut evictions, mut freed) = (Vec::new(), 0);
        for (_, buffer, id, len) in candidates {
            // Evicting one replica may have let another of the same buffer go.
            evictions.extend(self.buffers[buffer.0].replicas.get(id).is_some().then(|| self.evict(buffer, id)));
            freed += len;
            if freed >= bytes {
                break;
            }
        }
        if evictions.is_empty() { pinner.map_or(Victims::None, Victims::Pinned) } else { Victims::Leaving(evictions) }
    }

    /// Each replica that a command outside the lanes names or holds back, with the oldest such command that names it.
    fn pinned_replicas(&self) -> BTreeMap<(BufferId, ReplicaId), CommandId> {
        let mut commands: Vec<CommandId> = self.graph.commands().collect();
        commands.sort_unstable();
        let (mut uncertain, mut pinned) = (BTreeSet::<CommandId>::new(), BTreeMap::new());
        for command in commands {
            let node = &self.graph[command];
            if node.lane.is_none() || self.graph.predecessors(command).any(|it| uncertain.contains(&it)) {
                uncertain.insert(command);
                for named in node.accesses.iter().filter_map(|access| Some((access.buffer, access.replica?))) {
                    pinned.entry(named).or_insert(command);
                }
            }
        }
        pinned
    }

    /// Whether the replica has neither left nor failed to.
    pub fn is_leaving(&self, eviction: Eviction) -> bool {
        self.stage_of(eviction).is_some_and(|stage| matches!(stage, Stage::Leaving(_)))
    }

    /// Whether the replica is still there, because its data could not be saved.
    pub fn has_stayed(&self, eviction: Eviction) -> bool {
        self.stage_of(eviction) == Some(Stage::Staying)
    }

    fn stage_of(&self, Eviction { buffer, replica, serial }: Eviction) -> Option<Stage> {
        let replica: &Replica = self.buffers.get(buffer.0)?.replicas.get(replica)?;
        (replica.serial == serial).then_some(replica.stage)
    }

    /// Whether a transfer that serves no command is running for the buffer.
    pub fn is_rescuing(&self, buffer: BufferId) -> bool {
        self.buffers[buffer.0].rescues > 0
    }

    /// Gives up a buffer's replicas with their data. No command will use the data, and the buffer is not rescuing any.
    pub fn abandon_replicas(&mut self, id: BufferId) {
        let buffer = &mut self.buffers[id.0];
        for replica in buffer.replicas.iter().map(|(replica, _)| replica).collect::<Vec<ReplicaId>>() {
            buffer.contents.forget(replica.memory());
            buffer.replicas[replica].stage = Stage::Leaving(None);
        }
        buffer.has_leaving = true;
        self.advance_evictions(id);
    }

    /// Gives up a buffer's host memories, with their imports. All its bytes must be valid elsewhere, and no command
    /// or transfer may be using those memories.
    pub fn forget_host_memories(&mut self, id: BufferId) {
        let buffer = &mut self.buffers[id.0];
        (0..Memory::HOSTS).for_each(|index| buffer.contents.forget(Memory::host(index)));
        self.evict_imports(id);
    }

    /// Evicts the replicas that import the buffer's host memories.
    pub fn evict_imports(&mut self, id: BufferId) {
        let imports = self.buffers[id.0].replicas.iter().filter(|(_, replica)| replica.placement.host.is_some());
        for import in imports.map(|(import, _)| import).collect::<Vec<ReplicaId>>() {
            self.buffers[id.0].replicas[import].stage = Stage::Leaving(None);
        }
        self.buffers[id.0].has_leaving = true;
        self.advance_evictions(id);
    }

    /// Reports that a device is gone for good, and poisons the bytes that were valid only there.
    pub fn lose(&mut self, device: DeviceId, error: E) {
        let cause = Cause { origin: self.graph.next_serial(), error };
        for (_, buffer) in &mut self.buffers {
            let own = buffer.replicas.iter().filter(|(_, it)| it.placement == Placement { device, host: None });
            for (id, _) in own {
                buffer.contents.lose(id.memory(), &cause);
            }
        }
    }

    fn leave(&mut self, id: BufferId, replica: ReplicaId, successor: Option<(ReplicaId, u64)>) {
        let buffer = &mut self.buffers[id.0];
        (buffer.replicas[replica].stage, buffer.has_leaving) = (Stage::Leaving(successor), true);
        self.advance_evictions(id);
    }

    /// Saves the data of each leaving replica that has no users, and vacates those that have none left to save.
    #[cold]
    pub(super) fn advance_evictions(&mut self, id: BufferId) {
        let buffer = &mut self.buffers[id.0];
        buffer.has_leaving = false;
        for number in buffer.replicas.iter().map(|(number, _)| number).collect::<Vec<ReplicaId>>() {
            let replica: &Replica = &buffer.replicas[number];
            let Stage::Leaving(successor) = replica.stage else { continue };
            let stays = |&(other, serial): &(ReplicaId, u64)| {
                buffer.replicas.get(other).is_some_and(|it| it.serial == serial && it.stage == Stage::Staying)
            };
            let successor: Option<Memory> = successor.filter(stays).map(|(other, _)| other.memory());
            let rescue: Rescue = match replica.placement.host {
                _ if replica.users > 0 => Rescue::Later,
                Some(_) => Rescue::Done,
                None => buffer.contents.rescue(id, number.memory(), &replica.window, successor),
            };
            buffer.has_leaving |= !matches!(rescue, Rescue::Done);
            match rescue {
                Rescue::Later => {}
                Rescue::Transfer(transfer) => {
                    (buffer.rescues, buffer.users) = (buffer.rescues + 1, buffer.users + 1);
                    transfer.replicas().for_each(|replica| buffer.replicas[replica].users += 1);
                    self.actions.push_back(Action::Transfer(transfer));
                }
                Rescue::Done => {
                    buffer.contents.forget(number.memory());
                    buffer.replicas.remove(number);
                    self.actions.push_back(Action::Vacated(id, number));
                }
            }
        }
    }
}
