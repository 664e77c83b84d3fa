//! The dependency edges of the program, independent of which commands happen to have ended.

use crate::hazards::{Hazards, MAX_FRAGMENTS, Touch};
use crate::{Access, BufferId, CommandId, Edge};

/// How many commands back an edge may reach. This bounds the memory of a [`History`].
pub const HORIZON: u64 = 1 << 12;

/// Finds hazards as a [`Scheduler`](crate::Scheduler) would if no command ever ended.
#[derive(Debug, Default)]
pub struct History {
    buffers: Vec<Hazards>,
}

impl History {
    /// Adds the latest command, and returns one edge for each earlier command and reason.
    pub fn record(&mut self, command: CommandId, accesses: &[Access]) -> Vec<Edge> {
        let mut edges = Vec::new();
        for access in accesses.iter().filter(|access| !access.region.is_empty()) {
            if access.buffer.0 >= self.buffers.len() {
                self.buffers.resize_with(access.buffer.0 + 1, || Hazards::new(MAX_FRAGMENTS));
            }
            let touch = Touch::new(command, access);
            self.buffers[access.buffer.0].record(&touch, |other| other.serial + HORIZON >= command.serial, &mut edges);
        }
        edges.retain(|edge| edge.from != command);
        edges.sort_unstable_by_key(|edge| (edge.from, edge.reason));
        edges.dedup();
        edges
    }

    /// The commands whose writes the next command would see through an access.
    pub fn writers(&self, command: CommandId, access: &Access) -> Vec<CommandId> {
        let hazards = self.buffers.get(access.buffer.0);
        let mut writers = hazards.map(|hazards| hazards.writers(&access.region)).unwrap_or_default();
        writers.retain(|writer| writer.serial + HORIZON >= command.serial);
        writers.sort_unstable();
        writers.dedup();
        writers
    }

    /// Forgets a buffer that was freed, since its number will be used again.
    pub fn forget(&mut self, buffer: BufferId) {
        if let Some(hazards) = self.buffers.get_mut(buffer.0) {
            hazards.clear();
        }
    }
}
