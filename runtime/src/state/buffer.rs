//! The memories of one buffer, and the choice of which one a command works on.

use std::alloc::Layout;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use falx_hal::Capabilities;
use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{CommandId, Lane, Memory, Region};
use smallvec::SmallVec;

use crate::device::{Context, DeviceMemory, HostAddress, HostMemory, Pin};
use crate::error::{Error, ErrorKind, Result, invalid};

/// The buffer's own host memory: a vector that it was given, or zeros that are allocated on first use.
pub const OWNED: Memory = Memory::host(0);
/// The slice that a scope lent to the buffer.
pub const BORROWED: Memory = Memory::host(1);
/// The slice that receives the buffer's final data.
pub const FINAL: Memory = Memory::host(2);

/// A device's lane for transfers, with a handle that keeps the lane open.
pub type TransferLane = (Lane, Arc<dyn Send + Sync>);

/// The positions of the last job of a lane that used a replica, and of the last that wrote it.
struct LastUse {
    lane: Lane,
    any: u64,
    write: u64,
}

/// A memory of the buffer as one device reaches it: an allocation, or an import of a host memory.
pub struct Replica {
    pub memory: Memory,
    pub allocation: DeviceMemory,
    transfers: Option<TransferLane>,
    last_uses: SmallVec<[LastUse; 2]>,
}

impl Replica {
    pub fn transfer_lane(&self) -> Lane {
        self.transfers.as_ref().expect("a device with memory of its own has a lane for transfers").0
    }

    /// Records a use by the job at a position in a lane. Adds to `after` the positions of the jobs in other lanes
    /// that it has to follow, because they use the replica too and one of the two writes it.
    #[inline]
    pub fn record_use(
        &mut self,
        (lane, position): (Lane, u64),
        writes: bool,
        is_retired: impl Fn(Lane, u64) -> bool,
        after: &mut Vec<(Lane, u64)>,
    ) {
        if let [only] = &mut self.last_uses[..]
            && only.lane == lane
        {
            (only.any, only.write) = (position, if writes { position } else { only.write });
            return;
        }
        self.last_uses.retain(|last| !is_retired(last.lane, last.any));
        let write = if writes { position } else { 0 };
        match self.last_uses.iter_mut().find(|last| last.lane == lane) {
            Some(last) => (last.any, last.write) = (position, last.write.max(write)),
            None => self.last_uses.push(LastUse { lane, any: position, write }),
        }
        let others = self.last_uses.iter().filter(|last| last.lane != lane);
        after.extend(others.map(|last| (last.lane, if writes { last.any } else { last.write })));
    }
}

/// The fields drop in this order, so that imports and pins are released before the host memory under them.
#[derive(Default)]
pub struct Memories {
    replicas: Vec<Replica>,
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
    /// Whether the buffer was made inside a tracer's callback.
    pub untraced: bool,
    /// The guards that are held or requested.
    pub guards: BTreeSet<CommandId>,
    recorded: Vec<RecordedUse>,
}

impl Buffer {
    pub fn new(bytes: usize, element: Layout, source: Memory, home: Memory) -> Self {
        let ((misaligned, label, memories, guards, recorded), untraced) = (Default::default(), is_in_callback());
        Self { bytes, element, misaligned, label, memories, source, home, written: false, untraced, guards, recorded }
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
        self.memories.hosts[memory.index()] = Some(host);
    }

    pub fn borrows_from_scope(&self) -> bool {
        self.memories.hosts[BORROWED.index()].is_some()
    }

    /// Whether readers and writers use the same host memory.
    pub fn is_settled(&self) -> bool {
        self.written || self.source == self.home
    }

    /// The host memory for a command, given whether the command writes any part of the buffer.
    pub fn host_memory(&self, writes: bool) -> Memory {
        if writes || self.written { self.home } else { self.source }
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
    pub fn replace_owned(&mut self, memory: HostMemory) -> Vec<Replica> {
        memory.replace(self.memories.hosts[OWNED.index()].as_mut().expect("the bytes came from there"));
        self.memories.replicas.extract_if(.., |replica| replica.memory == OWNED).collect()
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

    /// The first replica that passes the test, with its index.
    fn find(&self, test: impl Fn(&Replica) -> bool) -> Option<(usize, &Replica)> {
        self.memories.replicas.iter().enumerate().find(|(_, replica)| test(replica))
    }

    /// The replica that a command on the device would use, if it exists yet.
    #[inline]
    pub fn replica_on(&self, context: &Context, writes: bool) -> Option<(usize, &Replica)> {
        let host = self.host_memory(writes);
        self.find(|it| it.allocation.context.id == context.id && (!it.memory.is_host() || it.memory == host))
    }

    pub fn replica_of(&self, memory: Memory) -> Option<(usize, &Replica)> {
        self.find(|replica| replica.memory == memory)
    }

    pub fn replica_mut(&mut self, index: usize) -> &mut Replica {
        &mut self.memories.replicas[index]
    }

    /// The memory whose contents are gone if the device is lost.
    pub fn own_memory_on(&self, context: &Context) -> Option<Memory> {
        Some(self.find(|it| it.allocation.context.id == context.id && !it.memory.is_host())?.1.memory)
    }

    /// Adds a replica: an import of `host`, or else memory of the device's own. Returns the allocation if it is not
    /// needed, because another thread has meanwhile added the same replica or moved the host memory, or because the
    /// buffer is on too many devices.
    pub fn add_replica(
        &mut self,
        host: Option<Memory>,
        allocation: DeviceMemory,
        transfers: impl FnOnce() -> Option<TransferLane>,
    ) -> Option<DeviceMemory> {
        let device = allocation.context.id;
        if self.find(|it| it.allocation.context.id == device && host.is_none_or(|host| it.memory == host)).is_some() {
            return Some(allocation);
        }
        if host.and_then(|host| self.memories.hosts[host.index()].as_ref()).map(HostMemory::start)
            != allocation.imported
        {
            return Some(allocation);
        }
        // A recorded sequence would go on using the import after the memory had moved.
        if host.is_some() && allocation.context.has(Capabilities::SEQUENCES) {
            self.misaligned = None;
        }
        let Some(memory) = host.or(self.next_device_memory().ok()) else { return Some(allocation) };
        self.memories.replicas.push(Replica { memory, allocation, transfers: transfers(), last_uses: SmallVec::new() });
        None
    }

    fn device_copies(&self) -> usize {
        self.memories.replicas.iter().filter(|replica| !replica.memory.is_host()).count()
    }

    pub fn next_device_memory(&self) -> Result<Memory> {
        let used = self.device_copies();
        if used == Memory::DEVICES {
            let message = format!("{} has copies on {used} devices, which is the limit", self.describe());
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(Memory::device(used))
    }

    /// The bytes that freeing the buffer would give back, on the host and on all devices.
    pub fn allocated_bytes(&self) -> u64 {
        self.bytes as u64 * (self.device_copies() + usize::from(self.memories.hosts[OWNED.index()].is_some())) as u64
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
