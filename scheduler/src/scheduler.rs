//! The life of a command: held, fetching its data, started, completed.

use std::collections::VecDeque;

use slab::Slab;

use crate::contents::Contents;
use crate::graph::{Graph, Stage};
use crate::hazards::{Hazards, MAX_FRAGMENTS, Touch};
use crate::{
    Access, Action, BufferId, Cause, CommandId, Edge, Initial, Memory, Mode, Reason, Region, Request, Transfer,
};

#[derive(Debug)]
struct Buffer<E> {
    hazards: Hazards,
    contents: Contents<E>,
    /// The number of accesses by unfinished commands.
    users: usize,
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
        let (graph, buffers, actions) = (Graph::new(), Slab::new(), VecDeque::new());
        Self { graph, buffers, actions, edges: Vec::new(), unstarted: 0, fragment_limit: limit.max(1) }
    }

    /// Makes a buffer. Its data goes from one device to another through `relay`, a memory of the host.
    pub fn create_buffer(&mut self, bytes: usize, initial: Initial, relay: Memory) -> BufferId {
        BufferId(self.buffers.insert(Buffer {
            hazards: Hazards::new(self.fragment_limit),
            contents: Contents::new(bytes, initial, relay, self.fragment_limit.isqrt()),
            users: 0,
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
        free_if_unused(&mut self.buffers, buffer, &mut self.actions);
    }

    /// Reports that some memories are gone for good, and poisons the bytes that were valid only there.
    pub fn lose(&mut self, memories: impl IntoIterator<Item = (BufferId, Memory)>, error: E) {
        let cause = Cause { origin: self.graph.next_serial(), error };
        for (buffer, memory) in memories {
            self.buffers[buffer.0].contents.lose(memory, &cause);
        }
    }

    /// Adds a command, ordered after every unfinished command that it conflicts with or names.
    pub fn submit(&mut self, request: Request<'_, E>) -> CommandId {
        let command = self.graph.insert(request.lane, request.tentative, request.accesses);
        self.graph[command].cause = request.inherited;
        self.unstarted += 1;
        self.edges.clear();
        for &from in request.depends_on.iter().filter(|&&from| self.graph.contains(from)) {
            self.edges.push(Edge { from, reason: Reason::DependsOn });
        }
        if let Some(from) = request.after.filter(|&from| self.graph.contains(from)) {
            self.edges.push(Edge { from, reason: Reason::After });
        }
        for access in request.accesses {
            let buffer = &mut self.buffers[access.buffer.0];
            buffer.users += 1;
            record(buffer, command, access, &self.graph, &mut self.edges);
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
        for access in node.accesses.iter().filter(|access| access.mode.needs_data()) {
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
        self.remove(command)
    }

    /// Ends a transfer. If it failed, no data is lost, and the command that asked for it fails.
    pub fn complete_transfer(&mut self, transfer: Transfer, result: Result<(), E>) {
        let buffer = &mut self.buffers[transfer.buffer.0];
        buffer.contents.end_transfer(&transfer, result.is_ok());
        let node = &mut self.graph[transfer.command];
        // If the source was lost, the command retries with another copy, or else finds the bytes poisoned.
        if let Err(error) = result
            && !transfer.from.is_some_and(|from| buffer.contents.is_lost(from))
        {
            Cause { origin: transfer.command.serial, error }.merge_into(&mut node.cause);
        }
        node.transfers -= 1;
        self.graph.ready.push_back(transfer.command);
        self.graph.ready.extend(buffer.transfer_waiters.drain(..));
    }

    /// Fails a command that has not started. It keeps its place in the order, and is skipped in its turn.
    pub fn cancel(&mut self, command: CommandId, error: E) {
        debug_assert!(!self.has_started(command));
        Cause { origin: command.serial, error }.merge_into(&mut self.graph[command].cause);
    }

    /// Takes back a tentative command that has not started. [`Action::Withdrawn`] follows its last transfer.
    pub fn withdraw(&mut self, command: CommandId) {
        let node = &mut self.graph[command];
        debug_assert!(node.tentative && !node.has_started());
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

    /// How many accesses of unfinished commands name the buffer.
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
        let mut missing = None;
        for access in node.accesses.iter().filter(|access| access.mode.needs_data() && !node.withdrawn) {
            let buffer = &mut self.buffers[access.buffer.0];
            if node.lane.is_none() || buffer.started_writers == 0 {
                buffer.contents.find_poison(&access.region, &mut node.cause);
            }
            if !buffer.contents.is_in_place(access) {
                missing = Some(access.buffer);
            }
        }
        let failed = node.cause.is_some();
        match missing {
            _ if node.withdrawn || node.tentative && failed => self.erase(command),
            Some(buffer) if !failed => self.fetch(command, buffer),
            _ => self.start(command, failed),
        }
    }

    /// Starts the transfers that a command needs. If all are already under way, it waits for those of `buffer`.
    #[inline(never)]
    fn fetch(&mut self, command: CommandId, buffer: BufferId) {
        let (node, mut transfers) = (&mut self.graph[command], Vec::new());
        for access in node.accesses.iter().filter(|access| access.mode.needs_data()) {
            self.buffers[access.buffer.0].contents.fetch(command, access, &mut transfers);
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
            if !skip {
                buffer.contents.write(&access.region, access.memory);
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
            for user in users.into_iter().filter(|&user| user != command) {
                let mut edges = Vec::new();
                for access in self.graph[user].accesses.iter().filter(|access| access.buffer == id) {
                    record(buffer, user, access, &self.graph, &mut edges);
                }
                if user < command || !self.graph[user].is_held() {
                    continue;
                }
                let mut known: Vec<_> = self.graph.predecessors(user).chain([user]).collect();
                known.sort_unstable();
                for edge in edges.iter().filter(|edge| known.binary_search(&edge.from).is_err()) {
                    if self.graph.link(edge.from, user, false) {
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
        for access in &self.graph[command].accesses {
            self.buffers[access.buffer.0].users -= 1;
            free_if_unused(&mut self.buffers, access.buffer, &mut self.actions);
        }
        self.graph.remove(command)
    }
}

#[inline(always)]
fn record<E: Clone>(
    buffer: &mut Buffer<E>,
    command: CommandId,
    access: &Access,
    graph: &Graph<E>,
    edges: &mut Vec<Edge>,
) {
    // An empty buffer orders its commands as if it had one byte. An empty part of any other buffer orders nothing.
    let region = if buffer.contents.is_empty() { Region::span(0..1) } else { access.region };
    if !region.is_empty() {
        let touch = Touch { command, buffer: access.buffer, region, writes: access.mode != Mode::Read };
        buffer.hazards.record(&touch, |command| graph.contains(command), edges);
    }
}

#[inline(always)]
fn free_if_unused<E>(buffers: &mut Slab<Buffer<E>>, id: BufferId, actions: &mut VecDeque<Action<E>>) {
    let buffer = &mut buffers[id.0];
    if buffer.users == 0 && buffer.released {
        free(buffers, id, actions);
    } else if buffer.users == 0 {
        buffer.hazards.clear();
    }
}

#[cold]
fn free<E>(buffers: &mut Slab<Buffer<E>>, id: BufferId, actions: &mut VecDeque<Action<E>>) {
    buffers.remove(id.0);
    actions.push_back(Action::Free(id));
}
