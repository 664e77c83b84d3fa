//! `graph=FILE`: turns commands, their hazards and their transfers into the nodes and edges of the task graph.

use std::collections::{HashMap, VecDeque};

use falx_scheduler::{Access, BufferId, CommandId, HORIZON, History, Lane, Memory, Reason, Transfer};

use super::dot::{DotFile, Node};
use super::tools;

const MAX_DETAILS: usize = 24;

pub struct TaskGraph {
    file: &'static DotFile,
    history: History,
    /// The name of each live buffer that has been shown without a label, and how many such buffers there have been.
    numbers: HashMap<usize, u64>,
    numbered: u64,
    transfers: u64,
    /// The last command of each in-order queue, whether or not it has ended.
    last_in_queue: HashMap<usize, CommandId>,
    /// Where recent commands get their data, in order: the command, a buffer, and a command that wrote that buffer.
    sources: VecDeque<(CommandId, BufferId, CommandId)>,
}

/// A command that has just been given to the scheduler.
#[derive(Default)]
pub struct Submitted<'a> {
    pub name: &'a str,
    /// More lines for the command's node.
    pub details: &'a str,
    /// The name of the command's device, unless it runs on the host.
    pub device: Option<&'a str>,
    pub accesses: &'a [Access],
    pub depends_on: &'a [CommandId],
    /// The command's queue, if that queue is in order.
    pub in_order: Option<Lane>,
}

fn node(command: CommandId) -> Node {
    Node::Command(command.serial())
}

impl TaskGraph {
    /// Returns `None` unless `FALX_TRACE` asks for the graph.
    pub fn if_enabled() -> Option<Box<Self>> {
        let (file, (history, numbers, last_in_queue, sources)) = (tools().graph.as_ref()?, Default::default());
        Some(Box::new(Self { file, history, numbers, numbered: 0, transfers: 0, last_in_queue, sources }))
    }

    fn buffer_name(&mut self, buffer: BufferId, label: Option<&str>) -> String {
        label.map(str::to_owned).unwrap_or_else(|| {
            let number = self.numbers.entry(buffer.index()).or_insert_with(|| {
                self.numbered += 1;
                self.numbered
            });
            format!("buffer {number}")
        })
    }

    pub fn forget_buffer(&mut self, buffer: BufferId) {
        self.history.forget(buffer);
        self.numbers.remove(&buffer.index());
    }

    pub fn forget_queue(&mut self, lane: Lane) {
        self.last_in_queue.remove(&lane.0);
    }

    #[cold]
    pub fn add_command<'a>(
        &mut self,
        command: CommandId,
        submitted: &Submitted<'_>,
        label: impl Fn(BufferId) -> Option<&'a str>,
    ) {
        let (file, title) = (self.file, format!("#{} {}", command.serial(), submitted.name));
        let (mut lines, mut details) = (vec![&*title, submitted.device.unwrap_or("host")], submitted.details.lines());
        lines.extend(details.by_ref().take(MAX_DETAILS));
        lines.extend(details.next().map(|_| "..."));
        file.node(node(command), &lines, submitted.device.is_none());
        for &earlier in submitted.depends_on {
            file.edge(node(earlier), node(command), &["depends_on"]);
        }
        if let Some(earlier) = submitted.in_order.and_then(|lane| self.last_in_queue.insert(lane.0, command)) {
            file.edge(node(earlier), node(command), &["in order"]);
        }
        // A writer that follows readers has no edge from the last writer, but may still need that writer's data moved.
        for access in submitted.accesses.iter().filter(|access| access.mode.needs_data()) {
            let writers = self.history.writers(command, access);
            self.sources.extend(writers.into_iter().map(|writer| (command, access.buffer, writer)));
        }
        while self.sources.len() > HORIZON as usize {
            self.sources.pop_front();
        }
        for edge in self.history.record(command, submitted.accesses) {
            let (buffer, hazard) = match edge.reason {
                Reason::ReadAfterWrite(buffer) => (buffer, "read after write"),
                Reason::WriteAfterRead(buffer) => (buffer, "write after read"),
                Reason::WriteAfterWrite(buffer) => (buffer, "write after write"),
                Reason::After | Reason::DependsOn => continue,
            };
            file.edge(node(edge.from), node(command), &[&self.buffer_name(buffer, label(buffer)), hazard]);
        }
    }

    /// `device` names the device that has one of the buffer's memories, and returns `None` for a host memory.
    /// `command` is the one that the transfer serves, if any.
    #[cold]
    pub fn add_transfer<'a>(
        &mut self,
        transfer: &Transfer,
        command: Option<CommandId>,
        label: Option<&str>,
        device: impl Fn(Memory) -> Option<&'a str>,
    ) {
        let (verb, place) = match (transfer.from.map(&device), device(transfer.to)) {
            (None, to) => ("zero", format!("on {}", to.unwrap_or("the host"))),
            (Some(None), Some(to)) => ("upload", format!("to {to}")),
            (Some(Some(_)), Some(on)) => ("copy", format!("on {on}")),
            (Some(Some(from)), None) if command.is_none() => ("evict", format!("from {from}")),
            (Some(Some(from)), None) => ("download", format!("from {from}")),
            (Some(None), None) => ("copy", "on the host".into()),
        };
        let bytes: usize = transfer.regions().map(|region| region.extent().iter().product::<usize>()).sum();
        self.transfers += 1;
        let (own, name) = (Node::Transfer(self.transfers), self.buffer_name(transfer.buffer, label));
        self.file.node(own, &[&format!("{verb} {bytes} bytes"), &place], false);
        let Some(command) = command else { return };
        let first = self.sources.partition_point(|source| source.0 < command);
        let sources = self.sources.range(first..).take_while(|source| source.0 == command);
        for (.., writer) in sources.filter(|source| source.1 == transfer.buffer && transfer.from.is_some()) {
            self.file.edge(node(*writer), own, &[&name, "read after write"]);
        }
        self.file.edge(own, node(command), &[&name, "stale"]);
    }
}
