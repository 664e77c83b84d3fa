//! The life of a command: held, fetching its data, started, completed.

mod eviction;
mod reuse;

use std::collections::{BTreeMap, VecDeque};

use slab::Slab;

pub use self::eviction::Victims;
use crate::contents::Contents;
use crate::graph::{Graph, Stage};
use crate::hazards::{Hazards, MAX_FRAGMENTS, Touch};
use crate::replicas::{self, Replicas};
use crate::{
    Access, Action, BufferId, Cause, CommandId, Edge, Initial, Memory, Reason, Region, Request, Role, Transfer,
};

#[derive(Debug)]
struct Buffer<E> {
    hazards: Hazards,
    contents: Contents<E>,
    replicas: Replicas,
    /// Whether a replica may be leaving.
    has_leaving: bool,
    /// The number of unfinished transfers that save the data of leaving replicas.
    rescues: usize,
    /// Those transfers, and the accesses by unfinished commands.
    users: usize,
    /// Those accesses that are tentative. If one is withdrawn, so is the order that it implied.
    tentative_users: usize,
    /// The memories that commands in lanes have named since the buffer last had no users, as a bit set.
    lane_memories: u64,
    /// The number of writing accesses by started commands. While there are any, the poison may still change.
    started_writers: usize,
    /// Commands that wait for another command's transfer.
    transfer_waiters: Vec<CommandId>,
    released: bool,
}

/// Orders commands, and plans the transfers that they need. `E` is the caller's error type.
#[derive(Debug)]
pub struct Scheduler<E> {
    graph: Graph<E>,
    buffers: Slab<Buffer<E>>,
    actions: VecDeque<Action<E>>,
    edges: Vec<Edge>,
    /// The order among the pieces of each delegating command.
    pieces: BTreeMap<(CommandId, BufferId), Hazards>,
    /// The buffers that were released last, oldest first. Some may have been freed.
    released: VecDeque<BufferId>,
    replica_count: u64,
    unstarted: usize,
    fragment_limit: usize,
}

impl<E: Clone> Default for Scheduler<E> {
    fn default() -> Self {
        Self::with_fragment_limit(MAX_FRAGMENTS)
    }
}

impl<E: Clone> Scheduler<E> {
    /// A scheduler that tracks up to `limit` distinct regions of a buffer, and at least one.
    pub fn with_fragment_limit(limit: usize) -> Self {
        let (graph, (buffers, actions, edges, pieces, released)) = (Graph::new(), Default::default());
        let fragment_limit: usize = limit.max(1);
        Self { graph, buffers, actions, edges, pieces, released, replica_count: 0, unstarted: 0, fragment_limit }
    }

    /// Makes a buffer. Its data goes from one device to another through `relay`, a memory of the host.
    pub fn create_buffer(&mut self, bytes: usize, initial: Initial, relay: Memory) -> BufferId {
        BufferId(self.buffers.insert(Buffer {
            hazards: Hazards::new(self.fragment_limit),
            contents: Contents::new(bytes, initial, relay, self.fragment_limit.isqrt()),
            replicas: Replicas::default(),
            has_leaving: false,
            rescues: 0,
            users: 0,
            tentative_users: 0,
            lane_memories: 0,
            started_writers: 0,
            transfer_waiters: Vec::new(),
            released: false,
        }))
    }

    /// Changes the memory through which the buffer's data goes from one device to another.
    pub fn set_relay(&mut self, buffer: BufferId, relay: Memory) {
        self.buffers[buffer.0].contents.relay = relay;
    }

    /// Says that no later command will name the buffer. [`Action::Free`] follows its last one.
    pub fn release_buffer(&mut self, buffer: BufferId) {
        self.buffers[buffer.0].released = true;
        if self.buffers[buffer.0].users > 0 {
            self.released.retain(|id| self.buffers.get(id.0).is_some_and(|it| it.released) && *id != buffer);
            self.released.drain(..self.released.len().saturating_sub(reuse::MAX_DONORS - 1));
            self.released.push_back(buffer);
        }
        self.settle(buffer);
    }

    /// Adds a command, ordered after every unfinished command that it conflicts with or names.
    pub fn submit(&mut self, request: Request<'_, E>) -> CommandId {
        let command = self.graph.insert(request.lane, request.role, request.accesses);
        if let Some(cause) = request.inherited {
            self.graph[command].cause = Some(cause);
        }
        self.unstarted += 1;
        self.edges.clear();
        for &from in request.depends_on.iter().filter(|&&from| self.graph.contains(from)) {
            self.edges.push(Edge { from, reason: Reason::DependsOn });
        }
        if let Some(from) = request.after.filter(|&from| self.graph.contains(from)) {
            self.edges.push(Edge { from, reason: Reason::After });
        }
        for &donor in request.donors {
            let users: Vec<CommandId> = self.last_users(donor);
            self.edges.extend(users.into_iter().map(|from| Edge { from, reason: Reason::After }));
        }
        for access in request.accesses {
            let (buffer, first) = (&mut self.buffers[access.buffer.0], self.edges.len());
            buffer.users += 1;
            buffer.tentative_users += usize::from(request.role == Role::Tentative);
            if let Some(replica) = access.replica {
                let replica = &mut buffer.replicas[replica];
                debug_assert!(replica.stage == replicas::Stage::Staying);
                (replica.users, replica.last_user, replica.last_use) =
                    (replica.users + 1, Some(command), command.serial);
            }
            let hazards: &mut Hazards = match request.role {
                Role::Piece(parent) => {
                    self.pieces.entry((parent, access.buffer)).or_insert_with(|| Hazards::new(self.fragment_limit))
                }
                _ => &mut buffer.hazards,
            };
            record(hazards, buffer.contents.is_empty(), Touch::new(command, access), &self.graph, &mut self.edges);
            buffer.lane_memories |= if request.lane.is_some() { access.memory.bit() } else { 0 };
            if request.lane.is_some() && buffer.lane_memories != access.memory.bit() {
                await_other_memories(&mut self.graph, command, access, &self.edges[first..]);
            }
        }
        self.edges.retain(|edge| {
            edge.from != command
                && std::mem::replace(&mut self.graph[edge.from].last_successor, command.serial) != command.serial
        });
        for edge in &self.edges {
            if self.graph.link(edge.from, command, edge.reason == Reason::DependsOn) {
                self.actions.push_back(Action::Await(edge.from));
            }
        }
        if !self.graph[command].is_held() {
            self.advance(command);
        }
        command
    }

    /// An id that no command will have. It counts as completed.
    pub fn spare_id(&mut self) -> CommandId {
        CommandId { serial: self.graph.next_serial(), index: usize::MAX }
    }

    pub fn last_edges(&self) -> &[Edge] {
        &self.edges
    }

    /// If this is `false`, [`next_action`](Self::next_action) has nothing to return.
    #[inline]
    pub fn may_have_actions(&self) -> bool {
        !self.actions.is_empty() || !self.graph.ready.is_empty()
    }

    #[inline]
    pub fn next_action(&mut self) -> Option<Action<E>> {
        loop {
            if let Some(action) = self.actions.pop_front() {
                return Some(action);
            }
            let command = self.graph.ready.pop_front()?;
            if self.graph.contains(command) && !self.graph[command].has_started() {
                self.advance(command);
            }
        }
    }

    /// Ends a started command, and returns the oldest cause of its failure: poison in the bytes that it read or kept, a
    /// failed dependency, or its own `result`. A failure poisons every byte that the command could write.
    pub fn complete(&mut self, command: CommandId, result: Result<(), E>) -> Option<Cause<E>> {
        let node = &mut self.graph[command];
        debug_assert!(node.has_started());
        // What the pieces of a delegating command wrote may have been lost since.
        let is_delegating = node.role == Role::Delegating && node.stage == Stage::Running;
        for access in node.accesses.iter().filter(|it| it.mode.needs_data() || is_delegating && it.mode.writes()) {
            self.buffers[access.buffer.0].contents.find_poison(&access.region, &mut node.cause);
        }
        if let Err(error) = result {
            Cause { origin: command.serial, error }.merge_into(&mut node.cause);
        }
        for access in node.accesses.iter().filter(|access| access.mode.writes()) {
            let buffer = &mut self.buffers[access.buffer.0];
            buffer.started_writers -= 1;
            buffer.contents.set_poison(&access.region, &node.cause);
        }
        if is_delegating {
            self.pieces.retain(|(parent, _), _| *parent != command);
        }
        self.remove(command)
    }

    /// Ends a transfer. If it failed, no data is lost: the command that asked for it fails, or its replica stays.
    pub fn complete_transfer(&mut self, transfer: Transfer, result: Result<(), E>) {
        let buffer = &mut self.buffers[transfer.buffer.0];
        buffer.contents.end_transfer(&transfer, result.is_ok());
        transfer.replicas().for_each(|replica| buffer.replicas[replica].users -= 1);
        // If the source was lost, a command retries with another copy, or else finds the bytes poisoned.
        let error = result.err().filter(|_| !transfer.from.is_some_and(|from| buffer.contents.is_lost(from)));
        if let Some(command) = transfer.command {
            let node = &mut self.graph[command];
            if let Some(error) = error {
                Cause { origin: command.serial, error }.merge_into(&mut node.cause);
            }
            node.transfers -= 1;
            self.graph.ready.push_back(command);
        } else {
            (buffer.rescues, buffer.users) = (buffer.rescues - 1, buffer.users - 1);
            if let Some(source) = error.and(transfer.from).and_then(Memory::replica) {
                buffer.replicas[source].stage = replicas::Stage::Staying;
            }
        }
        self.graph.ready.extend(buffer.transfer_waiters.drain(..));
        self.settle(transfer.buffer);
    }

    /// Fails a command that has not started, or that delegates. It keeps its place in the order, and is skipped if its
    /// turn is still to come.
    pub fn cancel(&mut self, command: CommandId, error: E) {
        debug_assert!(!self.has_started(command) || self.role(command) == Role::Delegating);
        Cause { origin: command.serial, error }.merge_into(&mut self.graph[command].cause);
    }

    /// Takes back a tentative command that has not started. [`Action::Withdrawn`] follows its last transfer.
    pub fn withdraw(&mut self, command: CommandId) {
        let node = &mut self.graph[command];
        debug_assert!(node.role == Role::Tentative && !node.has_started());
        node.withdrawn = true;
        self.advance(command);
    }

    /// Whether the command has been neither completed nor withdrawn.
    pub fn is_unfinished(&self, command: CommandId) -> bool {
        self.graph.contains(command)
    }

    /// Whether an unfinished command has started.
    pub fn has_started(&self, command: CommandId) -> bool {
        self.graph[command].has_started()
    }

    /// Whether the command is running, or has a transfer running for it.
    pub fn is_touching_memory(&self, command: CommandId) -> bool {
        self.is_unfinished(command)
            && (self.graph[command].stage == Stage::Running || self.graph[command].transfers > 0)
    }

    /// The unfinished commands that an unfinished command waits for directly.
    pub fn blockers(&self, command: CommandId) -> impl Iterator<Item = CommandId> {
        self.graph.predecessors(command)
    }

    /// The serial of the newest command in its own lane that a started command follows, or zero if it follows none.
    #[inline]
    pub fn follows(&self, command: CommandId) -> u64 {
        self.graph[command].follows
    }

    /// Whether an unfinished command is already sure to fail.
    pub fn has_failed(&self, command: CommandId) -> bool {
        self.graph[command].cause.is_some()
    }

    pub fn role(&self, command: CommandId) -> Role {
        self.graph[command].role
    }

    pub fn accesses(&self, command: CommandId) -> &[Access] {
        &self.graph[command].accesses
    }

    /// The unfinished commands that name the buffer, oldest first. It looks at every unfinished command.
    pub fn users(&self, buffer: BufferId) -> Vec<CommandId> {
        let names_it = |command: &CommandId| self.accesses(*command).iter().any(|access| access.buffer == buffer);
        let mut users: Vec<_> = self.graph.commands().filter(names_it).collect();
        users.sort_unstable();
        users
    }

    /// How many accesses of unfinished commands name the buffer, and how many transfers are saving its data.
    pub fn user_count(&self, buffer: BufferId) -> usize {
        self.buffers[buffer.0].users
    }

    /// The unfinished commands, in no order.
    pub fn commands(&self) -> impl Iterator<Item = CommandId> {
        self.graph.commands()
    }

    pub fn unfinished(&self) -> usize {
        self.graph.len()
    }

    pub fn unstarted(&self) -> usize {
        self.unstarted
    }

    /// Withdraws, fetches data for, or starts a command that no other command holds back.
    fn advance(&mut self, command: CommandId) {
        let node = &mut self.graph[command];
        if node.transfers > 0 {
            return;
        }
        let (mut missing, mut moving, moves_data) = (None, None, node.role != Role::Delegating);
        for access in node.accesses.iter().filter(|_| !node.withdrawn) {
            let buffer = &mut self.buffers[access.buffer.0];
            if access.mode.needs_data() && (node.lane.is_none() || buffer.started_writers == 0) {
                buffer.contents.find_poison(&access.region, &mut node.cause);
            }
            if moves_data && access.mode.needs_data() && !buffer.contents.is_in_place(access) {
                missing = Some(access.buffer);
            }
            // No edge orders a writer after a transfer that serves no command.
            if buffer.rescues > 0 && moves_data && access.mode.writes() && buffer.contents.is_moving(&access.region) {
                moving = Some(access.buffer);
            }
        }
        let failed = node.cause.is_some();
        match (missing, moving) {
            _ if node.withdrawn || node.role == Role::Tentative && failed => self.erase(command),
            (Some(buffer), _) if !failed => self.fetch(command, buffer),
            (_, Some(buffer)) if !failed => self.buffers[buffer.0].transfer_waiters.push(command),
            _ => self.start(command, failed),
        }
    }

    /// Starts the transfers that a command needs. If all are already under way, it waits for those of `buffer`.
    #[inline(never)]
    fn fetch(&mut self, command: CommandId, buffer: BufferId) {
        let (node, mut transfers) = (&mut self.graph[command], Vec::new());
        for access in node.accesses.iter().filter(|access| access.mode.needs_data()) {
            let buffer = &mut self.buffers[access.buffer.0];
            buffer.contents.fetch(command, access, buffer.replicas.siblings(access.memory), &mut transfers);
        }
        for transfer in &transfers {
            transfer.replicas().for_each(|replica| self.buffers[transfer.buffer.0].replicas[replica].users += 1);
        }
        node.transfers = transfers.len();
        if transfers.is_empty() {
            self.buffers[buffer.0].transfer_waiters.push(command);
        }
        self.actions.extend(transfers.into_iter().map(Action::Transfer));
    }

    #[inline]
    fn start(&mut self, command: CommandId, skip: bool) {
        let node = &mut self.graph[command];
        node.stage = if skip { Stage::Skipped } else { Stage::Running };
        for access in node.accesses.iter().filter(|access| access.mode.writes()) {
            let buffer = &mut self.buffers[access.buffer.0];
            buffer.started_writers += 1;
            match node.role {
                _ if skip => {}
                // The pieces may keep what they overwrite, so they must not find the old poison.
                Role::Delegating => buffer.contents.set_poison(&access.region, &None),
                _ => buffer.contents.write(&access.region, access.memory),
            }
        }
        self.unstarted -= 1;
        let awaited = self.graph.start(command);
        self.actions.push_back(Action::Start { command, skip, awaited });
    }

    /// Removes a tentative command. Later commands may be ordered after earlier ones only through it, so its buffer's
    /// hazards are rebuilt without it.
    #[inline(never)]
    fn erase(&mut self, command: CommandId) {
        if let Some(&Access { buffer: id, .. }) = self.graph[command].accesses.first() {
            let users = self.users(id);
            let buffer = &mut self.buffers[id.0];
            buffer.hazards.clear();
            for user in users {
                if user == command || matches!(self.graph[user].role, Role::Piece(_)) {
                    continue;
                }
                let (mut edges, mut accesses) = (Vec::new(), self.graph[user].accesses.clone());
                accesses.retain(|access| access.buffer == id);
                let takes_edges: bool = user > command && self.graph[user].is_held();
                for access in &accesses {
                    let touch = Touch { takes_edges, ..Touch::new(user, access) };
                    record(&mut buffer.hazards, buffer.contents.is_empty(), touch, &self.graph, &mut edges);
                }
                if !takes_edges {
                    continue;
                }
                let mut known: Vec<_> = self.graph.predecessors(user).collect();
                known.sort_unstable();
                accesses.iter().for_each(|access| await_other_memories(&mut self.graph, user, access, &edges));
                for edge in edges.iter().filter(|edge| edge.from != user) {
                    let is_stricter = self.graph[edge.from].must_end_before == user.serial;
                    if (is_stricter || known.binary_search(&edge.from).is_err())
                        && self.graph.link(edge.from, user, false)
                    {
                        self.actions.push_back(Action::Await(edge.from));
                    }
                }
            }
        }
        self.unstarted -= 1;
        let cause = self.graph[command].cause.take();
        self.actions.push_back(Action::Withdrawn { command, cause });
        self.remove(command);
    }

    #[inline]
    fn remove(&mut self, command: CommandId) -> Option<Cause<E>> {
        for index in 0..self.graph[command].accesses.len() {
            let Access { buffer: id, replica, .. } = self.graph[command].accesses[index];
            let buffer = &mut self.buffers[id.0];
            buffer.users -= 1;
            buffer.tentative_users -= usize::from(self.graph[command].role == Role::Tentative);
            replica.into_iter().for_each(|replica| buffer.replicas[replica].users -= 1);
            self.settle(id);
        }
        self.graph.remove(command)
    }

    /// Frees a released buffer that has no users, or else lets those of its replicas leave that can.
    #[inline(always)]
    fn settle(&mut self, id: BufferId) {
        let buffer = &mut self.buffers[id.0];
        if buffer.users == 0 && buffer.released {
            return self.free(id);
        } else if buffer.users == 0 {
            buffer.hazards.clear();
            buffer.lane_memories = 0;
        }
        if buffer.has_leaving {
            self.advance_evictions(id);
        }
    }

    #[cold]
    fn free(&mut self, id: BufferId) {
        self.buffers.remove(id.0);
        self.actions.push_back(Action::Free(id));
    }
}

#[inline(always)]
fn record<E: Clone>(hazards: &mut Hazards, is_empty: bool, mut touch: Touch, graph: &Graph<E>, edges: &mut Vec<Edge>) {
    // An empty buffer orders its commands as if it had one byte. An empty part of any other buffer orders nothing.
    if is_empty {
        touch.region = Region::span(0..1);
    }
    if !touch.region.is_empty() {
        hazards.record(&touch, |command| graph.contains(command), edges);
    }
}

/// Makes a command wait for the completion of each predecessor that has the buffer in another memory. A lane's order is
/// not enough then, since transfers run outside the lane.
#[cold]
fn await_other_memories<E: Clone>(graph: &mut Graph<E>, command: CommandId, access: &Access, edges: &[Edge]) {
    let is_elsewhere = |it: &Access| it.buffer == access.buffer && it.memory != access.memory && !it.region.is_empty();
    for edge in edges.iter().filter(|_| !access.region.is_empty()) {
        if graph[edge.from].accesses.iter().any(is_elsewhere) {
            graph[edge.from].must_end_before = command.serial;
        }
    }
}
