//! Lets a new buffer take over the memory of a released one, whose commands are ahead of its own in the same lane.

use super::Scheduler;
use crate::replicas::Stage;
use crate::{Access, BufferId, CommandId, Lane, Mode, Region, ReplicaId};

/// How many of the latest released buffers are candidates.
pub(super) const MAX_DONORS: usize = 32;
/// How many predecessors are searched to show that a command depends only on devices.
const MAX_SEARCHED: usize = 256;

impl<E: Clone> Scheduler<E> {
    /// A replica of a released buffer that `suits`, and whose memory a command with these accesses could take over in
    /// its lane. That makes the command wait for nothing outside the lanes that it would not wait for anyway.
    pub fn find_donor(
        &self,
        lane: Lane,
        accesses: &[Access],
        suits: impl Fn(BufferId, ReplicaId) -> bool,
    ) -> Option<(BufferId, ReplicaId)> {
        let may_follow = |user: CommandId| {
            self.graph[user].lane == Some(lane) && (self.conflicts(user, accesses) || self.depends_only_on_lanes(user))
        };
        self.released.iter().find_map(|&id| {
            let buffer =
                self.buffers.get(id.0).filter(|it| it.released && !it.has_leaving && it.tentative_users == 0)?;
            let (replica, _) = buffer.replicas.iter().find(|it| it.1.stage == Stage::Staying && suits(id, it.0))?;
            self.last_users(id).into_iter().all(may_follow).then_some((id, replica))
        })
    }

    /// Gives a buffer that has never been used a whole replica, in the memory of one that `find_donor` has just found.
    /// The next request lists the donor, and writes the whole buffer there without using its old values.
    pub fn inherit(&mut self, heir: BufferId, (donor, given): (BufferId, ReplicaId)) -> ReplicaId {
        let given = &mut self.buffers[donor.0].replicas[given];
        given.stage = Stage::Given;
        let (placement, size) = (given.placement, self.buffers[heir.0].contents.len());
        let replica: ReplicaId = self.add_replica(heir, placement, 0..size);
        // No transfer may write the memory before the donor's commands have ended, even if the command is skipped.
        self.buffers[heir.0].contents.write(&Region::span(0..size), placement.host.unwrap_or(replica.memory()));
        replica
    }

    /// The commands that all the other unfinished users of a buffer precede.
    pub(super) fn last_users(&self, buffer: BufferId) -> Vec<CommandId> {
        self.buffers[buffer.0].hazards.last_users(|command| self.graph.contains(command))
    }

    fn conflicts(&self, command: CommandId, accesses: &[Access]) -> bool {
        let clash = |a: &Access, b: &Access| {
            a.buffer == b.buffer && (a.mode != Mode::Read || b.mode != Mode::Read) && a.region.overlaps(&b.region)
        };
        self.accesses(command).iter().any(|own| accesses.iter().any(|other| clash(own, other)))
    }

    /// It is `false` too if the search would take long.
    fn depends_only_on_lanes(&self, command: CommandId) -> bool {
        let (mut found, mut next) = (vec![command], 0);
        while let Some(&command) = found.get(next) {
            if self.graph[command].lane.is_none() || found.len() > MAX_SEARCHED {
                return false;
            }
            for earlier in self.graph.predecessors(command).take(MAX_SEARCHED + 1) {
                found.extend((!found.contains(&earlier)).then_some(earlier));
            }
            next += 1;
        }
        true
    }
}
