//! The unfinished commands, and the edges that hold some of them back.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

use crate::{Access, Cause, CommandId, Lane, Role};

/// How many idle nodes are kept for reuse when nothing is unfinished.
const SPARE_NODES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// The command waits for other commands, or for data.
    Held,
    Running,
    /// The command has started, but had already failed, so it runs nothing.
    Skipped,
}

/// What a successor is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Until {
    Started,
    Completed,
    /// The successor no longer waits.
    Released,
}

#[derive(Clone, Copy, Debug)]
struct Successor {
    command: CommandId,
    until: Until,
    shares_failure: bool,
}

#[derive(Debug)]
pub(crate) struct Node<E> {
    /// Zero while the node is idle.
    serial: u64,
    pub lane: Option<Lane>,
    pub stage: Stage,
    pub role: Role,
    /// Whether something that is not a command waits for its completion.
    pub is_awaited: bool,
    pub withdrawn: bool,
    pub accesses: Vec<Access>,
    pub cause: Option<Cause<E>>,
    /// The number of unfinished transfers that this command asked for.
    pub transfers: usize,
    /// The serial of the last command that got an edge from this one, to skip duplicate edges.
    pub last_successor: u64,
    /// The serial of the last command that must wait for this one's completion, even in the same lane.
    pub must_end_before: u64,
    /// The serial of its newest predecessor in its own lane, or zero.
    pub follows: u64,
    holds: usize,
    predecessors: SmallVec<[CommandId; 1]>,
    successors: SmallVec<[Successor; 1]>,
}

impl<E> Node<E> {
    pub fn has_started(&self) -> bool {
        matches!(self.stage, Stage::Running | Stage::Skipped)
    }

    pub fn is_held(&self) -> bool {
        self.holds > 0
    }
}

#[derive(Debug)]
pub(crate) struct Graph<E> {
    nodes: Vec<Node<E>>,
    idle: Vec<usize>,
    last_serial: u64,
    /// Commands that may now be able to advance.
    pub ready: VecDeque<CommandId>,
}

impl<E: Clone> Graph<E> {
    pub fn new() -> Self {
        Self { nodes: Vec::new(), idle: Vec::new(), last_serial: 0, ready: VecDeque::new() }
    }

    pub fn len(&self) -> usize {
        self.nodes.len() - self.idle.len()
    }

    pub fn last_serial(&self) -> u64 {
        self.last_serial
    }

    pub fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    #[inline]
    pub fn contains(&self, command: CommandId) -> bool {
        self.nodes.get(command.index).is_some_and(|node| node.serial == command.serial)
    }

    pub fn commands(&self) -> impl Iterator<Item = CommandId> {
        let all = self.nodes.iter().enumerate().map(|(index, node)| CommandId { serial: node.serial, index });
        all.filter(|command| command.serial != 0)
    }

    #[inline]
    pub fn insert(&mut self, lane: Option<Lane>, role: Role, accesses: &[Access]) -> CommandId {
        let serial = self.next_serial();
        let index = self.idle.pop().unwrap_or_else(|| {
            self.nodes.push(Node {
                serial,
                lane,
                stage: Stage::Held,
                role,
                is_awaited: false,
                withdrawn: false,
                accesses: Vec::with_capacity(accesses.len()),
                cause: None,
                transfers: 0,
                last_successor: 0,
                must_end_before: 0,
                follows: 0,
                holds: 0,
                predecessors: SmallVec::new(),
                successors: SmallVec::new(),
            });
            self.nodes.len() - 1
        });
        let node = &mut self.nodes[index];
        (node.serial, node.lane, node.stage, node.role) = (serial, lane, Stage::Held, role);
        (node.withdrawn, node.is_awaited, node.holds, node.follows) = (false, false, 0, 0);
        // There are usually too few to repay a call of `memcpy`.
        accesses.iter().for_each(|&access| node.accesses.push(access));
        CommandId { serial, index }
    }

    /// Orders the held command `to` after `from`. Returns whether `to` now waits for work already running in a lane.
    #[inline]
    pub fn link(&mut self, from: CommandId, to: CommandId, shares_failure: bool) -> bool {
        let (lane, started) = (self[from].lane, self[from].has_started());
        let is_in_line = lane.is_some() && lane == self[to].lane && self[from].must_end_before != to.serial;
        let until = match (is_in_line, started) {
            (true, true) => Until::Released,
            (true, false) => Until::Started,
            (false, _) => Until::Completed,
        };
        if until != Until::Completed {
            self[to].follows = self[to].follows.max(from.serial);
        }
        if until != Until::Released {
            self[to].holds += 1;
            self[to].predecessors.push(from);
        }
        if until != Until::Released || shares_failure {
            self[from].successors.push(Successor { command: to, until, shares_failure });
        }
        until == Until::Completed && started && lane.is_some()
    }

    /// The unfinished commands that `command` was made to wait for.
    pub fn predecessors(&self, command: CommandId) -> impl Iterator<Item = CommandId> {
        self[command].predecessors.iter().copied().filter(|&from| self.contains(from))
    }

    /// Releases the successors in the command's own lane. Returns whether any successor waits for its completion.
    #[inline]
    pub fn start(&mut self, command: CommandId) -> bool {
        self[command].predecessors.clear();
        let mut awaited = self[command].is_awaited;
        for index in 0..self[command].successors.len() {
            let successor = &mut self[command].successors[index];
            awaited |= successor.until == Until::Completed;
            if successor.until == Until::Started {
                successor.until = Until::Released;
                let successor = successor.command;
                self.release(successor);
            }
        }
        awaited
    }

    /// Removes a command, releases its successors, and returns the cause of its failure.
    #[inline]
    pub fn remove(&mut self, command: CommandId) -> Option<Cause<E>> {
        let node = &mut self[command];
        node.serial = 0;
        node.accesses.clear();
        node.predecessors.clear();
        let cause = node.cause.take();
        if !node.successors.is_empty() {
            for successor in std::mem::take(&mut node.successors) {
                if !self.contains(successor.command) {
                    continue;
                }
                if let Some(cause) = cause.as_ref().filter(|_| successor.shares_failure) {
                    cause.merge_into(&mut self[successor.command].cause);
                }
                if successor.until != Until::Released {
                    self.release(successor.command);
                }
            }
        }
        self.idle.push(command.index);
        if self.len() == 0 && self.nodes.len() > SPARE_NODES {
            *self = Self { last_serial: self.last_serial, ..Self::new() };
        }
        cause
    }

    fn release(&mut self, command: CommandId) {
        self[command].holds -= 1;
        if self[command].holds == 0 {
            self.ready.push_back(command);
        }
    }
}

impl<E> Index<CommandId> for Graph<E> {
    type Output = Node<E>;

    fn index(&self, command: CommandId) -> &Node<E> {
        debug_assert_eq!(self.nodes[command.index].serial, command.serial);
        &self.nodes[command.index]
    }
}

impl<E> IndexMut<CommandId> for Graph<E> {
    fn index_mut(&mut self, command: CommandId) -> &mut Node<E> {
        debug_assert_eq!(self.nodes[command.index].serial, command.serial);
        &mut self.nodes[command.index]
    }
}
