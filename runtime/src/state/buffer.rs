//! The memories of one buffer, and the choice of which one a command works on.

use std::alloc::Layout;
use std::collections::BTreeSet;
use std::time::Instant;

use falx_hal::Capabilities;
use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{CommandId, Memory, Region, ReplicaId};

use super::replica::Replica;
use crate::device::{Context, HostAddress, HostMemory, Pin};
use crate::error::{Result, invalid};

/// The buffer's own host memory: a vector or other memory that it was given to write, or zeros that are allocated on first use.
pub const OWNED: Memory = Memory::host(0);
/// The slice that a scope lent to the buffer, or the memory of an owner that may only be read.
pub const BORROWED: Memory = Memory::host(1);
/// The slice that receives the buffer's final data.
pub const FINAL: Memory = Memory::host(2);

const KNOWN: &str = "the scheduler names only replicas that exist";

/// The fields drop in this order, so that imports and pins are released before the host memory under them.
#[derive(Default)]
pub struct Memories {
    /// By their numbers.
    replicas: Vec<Option<Replica>>,
    pins: Vec<Pin>,
    hosts: [Option<HostMemory>; Memory::HOSTS],
}

impl Memories {
    /// Releases every memory but [`OWNED`], and returns that one.
    pub fn into_owned(mut self) -> Option<HostMemory> {
        self.hosts[OWNED.index()].take()
    }
}

/// A use of the buffer by a recording that is still open.
#[derive(Clone, Copy, PartialEq, Eq)]
struct RecordedUse {
    recording: u64,
    region: Region,
    writes: bool,
}

#[derive(Default)]
pub struct Misaligned {
    /// When the first kernel that works on the vector in place was submitted.
    pub first_kernel: Option<Instant>,
}

pub struct Buffer {
    bytes: usize,
    element: Layout,
    /// Set while [`OWNED`] is a vector that could be moved to the start of a cache line.
    pub misaligned: Option<Misaligned>,
    pub label: Option<String>,
    memories: Memories,
    /// The host memory that readers use until a writer is submitted. It is never stale before then.
    source: Memory,
    /// The host memory that every command uses once a writer has been submitted. It cannot change after that.
    home: Memory,
    written: bool,
    /// Whether it was made with no memory, as zeros.
    began_blank: bool,
    /// Whether the buffer was made inside a tracer's callback.
    pub untraced: bool,
    /// The guards that are held or requested.
    pub guards: BTreeSet<CommandId>,
    recorded: Vec<RecordedUse>,
}

impl Buffer {
    pub fn new(bytes: usize, element: Layout, source: Memory, home: Memory) -> Self {
        let ((misaligned, label, memories, guards, recorded), untraced) = (Default::default(), is_in_callback());
        let (written, began_blank) = (false, true);
        Self {
            bytes,
            element,
            misaligned,
            label,
            memories,
            source,
            home,
            written,
            began_blank,
            untraced,
            guards,
            recorded,
        }
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether it is all zeros, and has never had any memory.
    pub fn is_blank(&self) -> bool {
        self.began_blank && !self.written && self.memories.replicas.is_empty() && self.host_start(OWNED).is_none()
    }

    pub fn describe(&self) -> String {
        match &self.label {
            Some(label) => format!("buffer `{label}`"),
            None => format!("an unlabelled buffer of {} bytes", self.bytes),
        }
    }

    pub fn mark_written(&mut self) {
        self.written = true;
    }

    /// Chooses the host memory that writers will use. Returns `false` if it is too late, because a writer was
    /// submitted.
    pub fn set_home(&mut self, home: Memory) -> bool {
        if !self.written {
            self.home = home;
        }
        !self.written
    }

    pub fn set_host(&mut self, memory: Memory, host: HostMemory) {
        (self.memories.hosts[memory.index()], self.began_blank) = (Some(host), false);
    }

    pub fn borrows_from_scope(&self) -> bool {
        self.memories.hosts[BORROWED.index()].as_ref().is_some_and(|host| !host.has_owner())
    }

    /// Whether its newest data has to reach the owner of its host memory before that is dropped.
    pub fn owes_write_back(&self) -> bool {
        self.written && self.has_writable_owner()
    }

    pub fn has_writable_owner(&self) -> bool {
        self.memories.hosts[OWNED.index()].as_ref().is_some_and(HostMemory::has_owner)
    }

    pub fn element_alignment(&self) -> usize {
        self.element.align()
    }

    /// Whether readers and writers use the same host memory.
    pub fn is_settled(&self) -> bool {
        self.written || self.source == self.home
    }

    /// The host memory for a command, given whether the command writes any part of the buffer.
    pub fn host_memory(&self, writes: bool) -> Memory {
        if writes || self.written { self.home } else { self.source }
    }

    pub fn host_start(&self, memory: Memory) -> Option<HostAddress> {
        self.memories.hosts[memory.index()].as_ref().map(HostMemory::start)
    }

    /// The start of a host memory. [`OWNED`] is allocated if need be, so the buffer must not be empty.
    pub fn host_address(&mut self, memory: Memory) -> Result<HostAddress> {
        let slot = &mut self.memories.hosts[memory.index()];
        match slot {
            Some(host) => Ok(host.start()),
            None => Ok(slot.insert(HostMemory::zeroed(self.bytes, self.element)?).start()),
        }
    }

    /// Allocates [`OWNED`], if need be, for data that will only pass through it on its way into a `Vec`.
    pub fn allocate_as_vec(&mut self) -> Result<()> {
        if self.bytes > 0 && self.memories.hosts[OWNED.index()].is_none() {
            self.set_host(OWNED, HostMemory::zeroed_as_vec(self.bytes, self.element)?);
        }
        Ok(())
    }

    /// Makes `memory`, to which the bytes of [`OWNED`] have been moved, take its place. Returns the old imports.
    pub fn replace_owned(&mut self, memory: HostMemory) -> Vec<Option<Replica>> {
        memory.replace(self.memories.hosts[OWNED.index()].as_mut().expect("the bytes came from there"));
        self.take_imports()
    }

    fn take_imports(&mut self) -> Vec<Option<Replica>> {
        self.memories.replicas.iter_mut().map(|slot| slot.take_if(|replica| replica.is_import)).collect()
    }

    /// Takes the host memories, with their pins and imports. [`OWNED`] is allocated again if it is ever needed.
    pub fn take_host_memories(&mut self) -> Memories {
        (self.misaligned, self.written, self.home) = (None, true, OWNED);
        let (pins, hosts) = (std::mem::take(&mut self.memories.pins), std::mem::take(&mut self.memories.hosts));
        Memories { replicas: self.take_imports(), pins, hosts }
    }

    /// Whether a replica imports all of [`OWNED`], and that memory could serve as the heir's.
    pub fn can_give_host_memory(&self, replica: &Replica, heir: &Self) -> bool {
        let is_imported = |host: &HostMemory| {
            host.is_plain_allocation() && replica.allocation.as_ref().and_then(|it| it.imported) == Some(host.start())
        };
        (self.bytes, self.element, replica.bytes()) == (heir.bytes, heir.element, heir.bytes)
            && self.memories.pins.is_empty()
            && self.memories.replicas.iter().flatten().count() == 1
            && self.memories.hosts[OWNED.index()].as_ref().is_some_and(is_imported)
    }

    /// Gives [`OWNED`] to a buffer that keeps it until this one's commands have ended.
    pub fn give_host_memory(&mut self) -> HostMemory {
        let host: &mut HostMemory = self.memories.hosts[OWNED.index()].as_mut().expect("it is imported");
        std::mem::replace(host, HostMemory::borrowed(host.start()))
    }

    /// The start of the host memory that transfers use, or `None` if it is pinned for the device already.
    pub fn address_to_pin(&mut self, context: &Context) -> Result<Option<HostAddress>> {
        let start = self.host_address(if !self.written && self.source == BORROWED { BORROWED } else { self.home })?;
        self.misaligned = None;
        let is_pinned = self.memories.pins.iter().any(|pin| pin.context.id == context.id && pin.start == start);
        Ok((!is_pinned).then_some(start))
    }

    pub fn add_pin(&mut self, pin: Pin) {
        self.memories.pins.push(pin);
    }

    #[inline]
    pub fn replica(&self, id: ReplicaId) -> &Replica {
        self.memories.replicas[id.index()].as_ref().expect(KNOWN)
    }

    #[inline]
    pub fn replica_mut(&mut self, id: ReplicaId) -> &mut Replica {
        self.memories.replicas[id.index()].as_mut().expect(KNOWN)
    }

    pub fn insert_replica(&mut self, id: ReplicaId, replica: Replica) {
        // An eviction could write the vector while it moved, and a recorded sequence would go on using an old import.
        if !replica.is_import || replica.context.has(Capabilities::SEQUENCES) {
            self.misaligned = None;
        }
        let replicas = &mut self.memories.replicas;
        replicas.resize_with(replicas.len().max(id.index() + 1), || None);
        replicas[id.index()] = Some(replica);
    }

    /// Returns `None` if the replica has been taken with a host memory.
    pub fn remove_replica(&mut self, id: ReplicaId) -> Option<Replica> {
        self.memories.replicas.get_mut(id.index())?.take()
    }

    /// The bytes that freeing the buffer would give back, on the host and on all devices.
    pub fn allocated_bytes(&self) -> u64 {
        let on_devices = self.memories.replicas.iter().flatten().filter(|it| !it.is_import).map(Replica::bytes);
        let on_host = self.memories.hosts.iter().flatten().filter(|host| !host.is_borrowed()).map(|_| self.bytes);
        on_devices.chain(on_host).map(|bytes| bytes as u64).sum()
    }

    pub fn take_memories(&mut self) -> Memories {
        std::mem::take(&mut self.memories)
    }

    pub fn add_recorded_use(&mut self, recording: u64, region: Region, writes: bool) {
        let used = RecordedUse { recording, region, writes };
        // A recorded loop repeats the same few uses.
        if !self.recorded.iter().rev().take(4).any(|known| *known == used) {
            self.recorded.push(used);
        }
    }

    pub fn forget_recording(&mut self, recording: u64) {
        self.recorded.retain(|used| used.recording != recording);
        self.recorded.shrink_to_fit();
    }

    /// Refuses a host access that conflicts with an open recording, because it would overtake work that has not run.
    pub fn check_unrecorded(&self, region: &Region, writes: bool) -> Result<()> {
        match self.recorded.iter().find(|it| (writes || it.writes) && it.region.overlaps(region)) {
            Some(used) => Err(invalid(format!(
                "the host cannot {} {} here: a recording that is still open {} it, and has run nothing; do so before \
                 `record`, or after a replay",
                if writes { "write" } else { "read" },
                self.describe(),
                if used.writes { "writes" } else { "reads" },
            ))),
            None => Ok(()),
        }
    }
}
