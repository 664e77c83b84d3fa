//! What the task graph of `FALX_TRACE` needs from above the HAL: commands, their hazards and their transfers.

use std::collections::{HashMap, VecDeque};

use falx_scheduler::{Access, BufferId, CommandId, HORIZON, History, Lane, Memory, Mode, Reason, Transfer};

use super::placement::BufferState;
use super::state::State;
use crate::trace::tools::{Graph, Node, tools};

/// How many lines of details a node shows.
const MAX_DETAILS: usize = 24;

pub(super) struct Observer {
    graph: &'static Graph,
    history: History,
    /// The numbers of the living buffers that have no label, and how many have had one.
    numbers: HashMap<usize, u64>,
    numbered: u64,
    transfers: u64,
    /// For recent commands, in order: the command, a buffer, and a command that wrote what it needs of that buffer.
    sources: VecDeque<(CommandId, BufferId, CommandId)>,
}

/// A command that has just been given to the scheduler.
pub(super) struct Submitted<'a> {
    pub command: CommandId,
    pub name: &'a str,
    /// Lines that say more of it.
    pub details: &'a str,
    /// The name of its device, unless it is for the host.
    pub device: Option<&'a str>,
    pub accesses: &'a [Access],
    pub depends_on: &'a [CommandId],
    /// Its queue, if that is in order.
    pub in_order: Option<Lane>,
}

impl Observer {
    pub fn new() -> Option<Box<Self>> {
        let (graph, history) = (tools().graph.as_ref()?, History::default());
        Some(Box::new(Self { graph, history, numbers: HashMap::new(), numbered: 0, transfers: 0, sources: [].into() }))
    }

    fn name(&mut self, buffers: &[Option<BufferState>], buffer: BufferId) -> String {
        buffers[buffer.index()].as_ref().and_then(|buffer| buffer.label.clone()).unwrap_or_else(|| {
            let number = self.numbers.entry(buffer.index()).or_insert_with(|| {
                self.numbered += 1;
                self.numbered
            });
            format!("buffer {number}")
        })
    }

    pub fn forget(&mut self, buffer: BufferId) {
        self.history.forget(buffer);
        self.numbers.remove(&buffer.index());
    }
}

fn node(command: CommandId) -> Node {
    Node::Command(command.serial())
}

impl State {
    #[cold]
    pub(super) fn observe(&mut self, submitted: &Submitted<'_>) {
        let Some(observer) = &mut self.observer else { return };
        let (graph, command) = (observer.graph, submitted.command);
        let title = format!("#{} {}", command.serial(), submitted.name);
        let (mut lines, mut details) = (vec![&*title, submitted.device.unwrap_or("host")], submitted.details.lines());
        lines.extend(details.by_ref().take(MAX_DETAILS));
        lines.extend(details.next().map(|_| "..."));
        graph.node(node(command), &lines, submitted.device.is_none());
        for &earlier in submitted.depends_on {
            graph.edge(node(earlier), node(command), &["depends_on"]);
        }
        if let Some(earlier) = submitted.in_order.and_then(|lane| self.lanes[lane.0].last_observed.replace(command)) {
            graph.edge(node(earlier), node(command), &["in order"]);
        }
        // A writer that follows readers has no edge from the last writer, whose data it may still need moved.
        for access in submitted.accesses.iter().filter(|access| access.mode.needs_data()) {
            let writers = observer.history.writers(command, access);
            observer.sources.extend(writers.into_iter().map(|writer| (command, access.buffer, writer)));
        }
        while observer.sources.len() > HORIZON as usize {
            observer.sources.pop_front();
        }
        for edge in observer.history.record(command, submitted.accesses) {
            let (buffer, hazard) = match edge.reason {
                Reason::ReadAfterWrite(buffer) => (buffer, "read after write"),
                Reason::WriteAfterRead(buffer) => (buffer, "write after read"),
                Reason::WriteAfterWrite(buffer) => (buffer, "write after write"),
                Reason::After | Reason::DependsOn => continue,
            };
            graph.edge(node(edge.from), node(command), &[&observer.name(&self.buffers, buffer), hazard]);
        }
    }

    /// Shows a guard, or the read at a buffer's end. A mere wait for the buffer's commands is left out.
    #[cold]
    pub(super) fn observe_claim(&mut self, command: CommandId, accesses: &[Access]) {
        if let Some(&access) = accesses.iter().find(|access| access.mode != Mode::Exclude) {
            let name = if access.mode.writes() { "host write" } else { "host read" };
            self.observe(&Submitted {
                command,
                name,
                details: "",
                device: None,
                accesses: &[access],
                depends_on: &[],
                in_order: None,
            });
        }
    }

    #[cold]
    pub(super) fn observe_transfer(&mut self, transfer: &Transfer) {
        let Some(observer) = &mut self.observer else { return };
        let replicas = self.buffers[transfer.buffer.index()].as_ref().map_or(&[][..], |it| &it.memories.replicas);
        let device = |memory: Memory| {
            let replica = replicas.iter().find(|replica| !memory.is_host() && replica.memory == memory);
            replica.map(|replica| replica.device.info().name.as_str())
        };
        let (verb, place) = match (transfer.from.map(device), device(transfer.to)) {
            (None, to) => ("zero", format!("on {}", to.unwrap_or("the host"))),
            (Some(None), Some(to)) => ("upload", format!("to {to}")),
            (Some(Some(from)), _) => ("download", format!("from {from}")),
            (Some(None), None) => ("copy", "on the host".into()),
        };
        let bytes: usize = transfer.regions().map(|region| region.extent().iter().product::<usize>()).sum();
        observer.transfers += 1;
        let (own, name) = (Node::Transfer(observer.transfers), observer.name(&self.buffers, transfer.buffer));
        observer.graph.node(own, &[&format!("{verb} {bytes} bytes"), &place], false);
        let first = observer.sources.partition_point(|source| source.0 < transfer.command);
        let sources = observer.sources.range(first..).take_while(|source| source.0 == transfer.command);
        for (.., writer) in sources.filter(|source| source.1 == transfer.buffer && transfer.from.is_some()) {
            observer.graph.edge(node(*writer), own, &[&name, "read after write"]);
        }
        observer.graph.edge(own, node(transfer.command), &[&name, "stale"]);
    }
}
