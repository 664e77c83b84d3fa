//! What goes into the scheduler, and what comes out.

use crate::Region;

/// A buffer. Its number is used again after [`Action::Free`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BufferId(pub(crate) usize);

impl BufferId {
    /// A small number that no other living buffer has.
    pub fn index(self) -> usize {
        self.0
    }
}

/// A command. Ids compare in the order of submission, and are never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommandId {
    pub(crate) serial: u64,
    pub(crate) index: usize,
}

impl CommandId {
    /// Its place in the order of submission, from 1.
    pub fn serial(self) -> u64 {
        self.serial
    }

    /// A small number that no other unfinished command has.
    pub fn index(self) -> usize {
        self.index
    }
}

/// An in-order queue, such as a stream. A command may be started in it before the earlier ones have ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane(pub usize);

/// A device. The caller chooses the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceId(pub u64);

/// One of a buffer's replicas. Its number is used again after [`Action::Vacated`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReplicaId(pub(crate) u8);

impl ReplicaId {
    /// A number below [`Memory::DEVICES`] that no other replica of the buffer has.
    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0)
    }

    /// The replica's own memory. An import does not use it.
    #[inline]
    pub fn memory(self) -> Memory {
        Memory(Memory::HOSTS as u8 + self.0)
    }
}

/// A replica that was asked to leave its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Eviction {
    pub buffer: BufferId,
    pub replica: ReplicaId,
    pub(crate) serial: u64,
}

/// One of the places where a buffer may have a copy. Each buffer numbers its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Memory(u8);

impl Memory {
    /// How many memories a buffer may have on the host.
    pub const HOSTS: usize = 3;
    /// How many replicas it may have.
    pub const DEVICES: usize = 60;

    /// A memory of the host, which can exchange data with any other.
    pub const fn host(index: usize) -> Self {
        assert!(index < Self::HOSTS);
        Self(index as u8)
    }

    /// The replica that has this memory, unless it is the host's.
    pub fn replica(self) -> Option<ReplicaId> {
        self.0.checked_sub(Self::HOSTS as u8).map(ReplicaId)
    }

    pub fn is_host(self) -> bool {
        self.index() < Self::HOSTS
    }

    /// Its number among all of a buffer's memories, the host's first.
    pub fn index(self) -> usize {
        usize::from(self.0)
    }

    pub(crate) fn bit(self) -> u64 {
        1 << self.0
    }

    /// The first memory of a set that is not empty: one of the host, if there is one.
    pub(crate) fn first_of(set: u64) -> Self {
        Self(set.trailing_zeros() as u8)
    }
}

/// What a new buffer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Initial {
    /// Data, which is in this memory.
    Data(Memory),
    /// Zeros, which any memory can produce without a transfer. The memory, if given, already holds them.
    Zeros(Option<Memory>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    /// May write it, and keeps what it does not write.
    Write,
    /// Replaces it without reading the old values.
    Overwrite,
    /// Is ordered like a writer, but touches no data.
    Exclude,
}

impl Mode {
    /// Whether the old values must be in the command's memory.
    pub fn needs_data(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }

    /// Whether the values may change.
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Overwrite)
    }
}

/// A command's use of one region of one buffer.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub buffer: BufferId,
    /// The bytes, all within the buffer.
    pub region: Region,
    pub mode: Mode,
    /// The copy that the command works on.
    pub memory: Memory,
    /// The replica through which a device reaches that copy. Its window holds the region.
    pub replica: Option<ReplicaId>,
}

impl Access {
    /// An access that needs no replica.
    #[inline]
    pub fn on_host(buffer: BufferId, region: Region, mode: Mode, memory: Memory) -> Self {
        Self { buffer, region, mode, memory, replica: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// If it cannot start, it is [`Action::Withdrawn`] and poisons nothing. It has no lane, names one buffer, and is
    /// never the subject of `after` or `depends_on`.
    Tentative,
    /// It leaves its work to pieces. It has no lane, and the memories of its accesses mean nothing.
    Delegating,
    /// It is a piece of this delegating command, which is running. It names no other command.
    Piece(CommandId),
}

/// Why a command failed, or why data is poisoned.
#[derive(Clone, Debug)]
pub struct Cause<E> {
    /// The [`CommandId::serial`] of the command that failed first. Of two causes, the older one is kept.
    pub origin: u64,
    pub error: E,
}

impl<E> PartialEq for Cause<E> {
    fn eq(&self, other: &Self) -> bool {
        self.origin == other.origin
    }
}

impl<E: Clone> Cause<E> {
    /// Stores this cause in `slot`, unless `slot` holds a cause at least as old.
    pub fn merge_into(&self, slot: &mut Option<Self>) {
        if slot.as_ref().is_none_or(|held| self.origin < held.origin) {
            *slot = Some(self.clone());
        }
    }
}

#[derive(Debug)]
pub struct Request<'a, E> {
    /// Where the command runs. With no lane, it starts only when all its predecessors have been completed.
    pub lane: Option<Lane>,
    /// What it touches. Accesses may overlap.
    pub accesses: &'a [Access],
    /// A predecessor whose failure does not spread to this command.
    pub after: Option<CommandId>,
    /// Predecessors whose failure does spread to this command. Completed ones are ignored.
    pub depends_on: &'a [CommandId],
    /// The failure of a dependency that has already been completed.
    pub inherited: Option<Cause<E>>,
    /// The buffers whose memory it has inherited. It follows their commands.
    pub donors: &'a [BufferId],
    pub role: Role,
}

impl<'a, E> Request<'a, E> {
    /// A command that is ordered by its accesses alone.
    pub fn new(lane: Option<Lane>, accesses: &'a [Access]) -> Self {
        Self { lane, accesses, after: None, depends_on: &[], inherited: None, donors: &[], role: Role::Plain }
    }
}

/// Why one command follows another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// It reads what the other writes.
    ReadAfterWrite(BufferId),
    /// It writes what the other reads.
    WriteAfterRead(BufferId),
    WriteAfterWrite(BufferId),
    /// It names the other, or takes over memory that the other uses.
    After,
    DependsOn,
}

/// An unfinished command that a new one follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: CommandId,
    /// The first reason that was found.
    pub reason: Reason,
}

/// A copy that brings stale bytes up to date. It can run at once.
#[derive(Debug)]
pub struct Transfer {
    /// The command that first needed it, or `None` if it saves the data of a replica that is leaving.
    pub command: Option<CommandId>,
    pub buffer: BufferId,
    /// The source, or `None` to write zeros. If it and `to` are both on devices, they are on the same one.
    pub from: Option<Memory>,
    pub to: Memory,
    pub(crate) pieces: Vec<Region>,
}

impl Transfer {
    pub(crate) fn replicas(&self) -> impl Iterator<Item = ReplicaId> + use<> {
        self.from.into_iter().chain([self.to]).filter_map(Memory::replica)
    }

    /// The bytes, as disjoint regions.
    pub fn regions(&self) -> impl Iterator<Item = Region> {
        let mut pieces = self.pieces.iter().copied().peekable();
        std::iter::from_fn(move || {
            let mut region = pieces.next()?;
            while let Some(joined) = pieces.peek().and_then(|next| region.join(next)) {
                region = joined;
                pieces.next();
            }
            Some(region)
        })
    }
}

#[derive(Debug)]
pub enum Action<E> {
    /// Run the command. Its data is in place, and each predecessor is completed or ahead of it in its lane.
    Start {
        command: CommandId,
        /// It has failed already: do not run it, but complete it in its turn.
        skip: bool,
        /// Another command cannot start until this one is completed.
        awaited: bool,
    },
    /// Another command now waits for the completion of this command, which has started in a lane.
    Await(CommandId),
    Transfer(Transfer),
    /// A tentative command is gone, as if it had never been submitted.
    Withdrawn {
        command: CommandId,
        /// The failure that kept it from starting, if any.
        cause: Option<Cause<E>>,
    },
    /// A replica has left. Nothing uses its memory, and no data is lost with it.
    Vacated(BufferId, ReplicaId),
    /// A released buffer has no unfinished command left.
    Free(BufferId),
}
