//! Gives a command's uses their replicas, as the runtime would, and checks the replicas that leave.

use std::ops::Range;

use super::generator::{Start, Submit};
use super::machine::Machine;
use super::memories::{HOME, MAX_REPLICAS, Replica};
use super::serial::{Phase, Touch};
use crate::{Access, BufferId, DeviceId, Lane, Mode, Placement, ReplicaId, Victims};

impl Machine<'_> {
    /// Whether each buffer has room for the replicas that a command may need.
    pub fn can_place(&self, touches: &[Touch]) -> bool {
        touches.iter().all(|touch| self.buffers[touch.buffer].replica_count() + touches.len() <= MAX_REPLICAS)
    }

    /// Chooses each touch's memory. Returns the buffer whose memory the command inherits, if any.
    pub fn place(&mut self, touches: &mut [Touch], lane: Option<usize>, submit: &Submit) -> Option<usize> {
        touches.iter_mut().for_each(|touch| touch.memory = self.buffers[touch.buffer].host_memory());
        let (lane, mut donor) = (lane?, None);
        // A replica that is added may supersede one that an earlier touch found, so all are added first.
        for _ in 0..2 {
            for index in (0..touches.len()).filter(|&index| touches[index].bytes != 0).collect::<Vec<usize>>() {
                let (buffer, bytes) = (touches[index].buffer, cluster(touches, index, submit.has_separate_windows));
                let host = self.setup.in_place[lane / 2].then(|| self.buffers[buffer].host_memory());
                let placement = Placement { device: DeviceId(lane as u64 / 2), host };
                let found = self.scheduler.find_replica(self.buffers[buffer].id, placement, &bytes);
                let replica: ReplicaId = found.unwrap_or_else(|| {
                    let inherited = self.inherit(touches, index, lane, placement);
                    donor = donor.or(inherited.map(|it| it.0));
                    inherited.map_or_else(|| self.add_replica(buffer, placement, bytes, submit.margin), |it| it.1)
                });
                (touches[index].memory, touches[index].replica) = (host.unwrap_or(replica.memory()), Some(replica));
            }
        }
        donor
    }

    fn add_replica(&mut self, buffer: usize, placement: Placement, bytes: Range<usize>, margin: usize) -> ReplicaId {
        let buffer = &mut self.buffers[buffer];
        let window: Range<usize> = bytes.start.saturating_sub(margin)..buffer.setup.bytes().min(bytes.end + margin);
        let id: ReplicaId = self.scheduler.add_replica(buffer.id, placement, window.clone());
        buffer.replicas[id.index()] = Some(Replica::new(placement, window));
        self.take_actions();
        id
    }

    /// Takes over a released buffer's memory for the last touch, if that replaces all of a buffer that is new.
    fn inherit(&mut self, touches: &[Touch], index: usize, lane: usize, at: Placement) -> Option<(usize, ReplicaId)> {
        let (Touch { buffer: heir, bytes, mode, .. }, size) =
            (touches[index], self.buffers[touches[index].buffer].setup.bytes());
        let is_new =
            !self.buffers[heir].has_been_used && matches!(self.buffers[heir].setup.start, Start::Zeros | Start::Sink);
        let is_alone = index + 1 == touches.len() && touches[..index].iter().all(|other| other.buffer != heir);
        if !(is_new && is_alone && mode == Mode::Overwrite && bytes.count_ones() as usize == size) {
            return None;
        }
        let suits =
            |id: BufferId, replica: ReplicaId| self.buffers[self.buffer_of(id)].replica(replica).placement == at;
        let (id, given) = self.scheduler.find_donor(Lane(lane), &self.accesses(touches), suits)?;
        let (donor, replica) = (self.buffer_of(id), self.scheduler.inherit(self.buffers[heir].id, (id, given)));
        self.buffers[heir].replicas[replica.index()] = Some(Replica::new(at, 0..size));
        let memories = [given, replica].map(|it| at.host.map_or(it.memory(), |_| HOME));
        self.buffers[heir].shares = Some((donor, memories));
        self.coverage.reuses += 1;
        Some((donor, replica))
    }

    pub fn accesses(&self, touches: &[Touch]) -> Vec<Access> {
        let access = |&Touch { buffer, region, mode, memory, replica, .. }: &Touch| Access {
            buffer: self.buffers[buffer].id,
            region,
            mode,
            memory,
            replica,
        };
        touches.iter().map(access).collect()
    }

    /// Asks for room on a device. With `waits`, the replicas must have left once the devices have done their work.
    pub fn make_room(&mut self, device: usize, bytes: usize, waits: bool) {
        let victims: Victims = self.scheduler.make_room(bytes, |on, _, _| on == DeviceId(device as u64));
        self.take_actions();
        match victims {
            Victims::Leaving(evictions) if waits => {
                self.drain_devices();
                assert!(evictions.iter().all(|&it| !self.scheduler.is_leaving(it)), "an eviction waits for the host");
            }
            Victims::Pinned(command) => {
                let index: usize = self.index_of(command);
                assert!(self.records[index].phase != Phase::Completed, "a command that has ended pins a replica");
            }
            _ => {}
        }
    }

    pub fn vacate(&mut self, id: BufferId, replica: ReplicaId) {
        let buffer: usize = self.buffer_of(id);
        let names_it = |touch: &Touch| (touch.buffer, touch.replica) == (buffer, Some(replica));
        assert!(self.select(|record| record.touches.iter().any(names_it)).is_empty(), "a replica left while in use");
        let moves_it = |it: &crate::Transfer| it.buffer == id && it.replicas().any(|other| other == replica);
        assert!(!self.transfers.iter().any(|it| moves_it(&it.0)), "a replica left during a transfer");
        assert_eq!(self.buffers[buffer].lose(replica.memory()), 0, "a replica left with the only copy of its data");
        self.buffers[buffer].replicas[replica.index()] = None;
        self.coverage.evictions += 1;
    }
}

/// The bytes that have to share a window with a touch: those of the whole buffer's touches, or else of those near it.
fn cluster(touches: &[Touch], index: usize, has_separate_windows: bool) -> Range<usize> {
    let mut bytes: Range<usize> = touches[index].region.hull();
    for other in touches.iter().cycle().take(touches.len() * touches.len()) {
        let hull: Range<usize> = other.region.hull();
        let is_near = !has_separate_windows || hull.start < bytes.end && bytes.start < hull.end;
        if other.buffer == touches[index].buffer && other.bytes != 0 && is_near {
            bytes = bytes.start.min(hull.start)..bytes.end.max(hull.end);
        }
    }
    bytes
}
