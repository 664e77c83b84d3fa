//! The values in each memory of a simulated buffer, and which of them are current.

use std::ops::Range;

use super::generator::{BufferSetup, Bytes, Start, each_byte};
use crate::{BufferId, DeviceId, Initial, Memory, Placement, ReplicaId, Transfer};

pub const HOME: Memory = Memory::host(0);
pub const SOURCE: Memory = Memory::host(1);
pub const MAX_REPLICAS: usize = 9;
const MEMORIES: usize = Memory::HOSTS + MAX_REPLICAS;

/// A byte holds the serial of the command that wrote it, or one of these.
pub type Value = u64;
pub const ZERO: Value = 0;
const DATA: Value = u64::MAX;
const GARBAGE: Value = u64::MAX - 1;

pub fn first_value(setup: &BufferSetup) -> Value {
    if matches!(setup.start, Start::Data | Start::Source) { DATA } else { ZERO }
}

#[derive(Clone, Copy)]
pub struct Replica {
    pub placement: Placement,
    window: Bytes,
}

impl Replica {
    pub fn new(placement: Placement, window: Range<usize>) -> Self {
        Self { placement, window: window.fold(0, |set, byte| set | 1 << byte) }
    }
}

pub struct SimulatedBuffer {
    pub id: BufferId,
    pub setup: BufferSetup,
    pub values: [[Value; 64]; MEMORIES],
    /// For each byte, the last writer that has started and is not skipped, or else its first value.
    pub newest: [Value; 64],
    /// The bytes of each memory that hold the newest version, or will once their writer ends.
    current: [Bytes; MEMORIES],
    arriving: [Bytes; MEMORIES],
    pub replicas: [Option<Replica>; MAX_REPLICAS],
    /// The buffer whose memory it has inherited and not yet written, with that memory's number there and here.
    pub shares: Option<(usize, [Memory; 2])>,
    pub has_been_used: bool,
    pub written: bool,
    pub released: bool,
    pub freed: bool,
}

impl SimulatedBuffer {
    pub fn new(setup: BufferSetup, create: impl FnOnce(Initial) -> BufferId) -> Self {
        let (initial, holder) = match setup.start {
            Start::Data => (Initial::Data(HOME), Some(HOME)),
            Start::Source => (Initial::Data(SOURCE), Some(SOURCE)),
            Start::Zeros => (Initial::Zeros(Some(HOME)), Some(HOME)),
            Start::Sink => (Initial::Zeros(None), None),
        };
        let (newest, mut values, mut current) = ([first_value(&setup); 64], [[GARBAGE; 64]; MEMORIES], [0; MEMORIES]);
        if let Some(holder) = holder {
            (values[holder.index()], current[holder.index()]) = (newest, Bytes::MAX);
        }
        let (id, arriving) = (create(initial), [0; MEMORIES]);
        let (replicas, shares, has_been_used, written, released, freed) = Default::default();
        Self { id, setup, values, newest, current, arriving, replicas, shares, has_been_used, written, released, freed }
    }

    pub fn replica(&self, id: ReplicaId) -> Replica {
        self.replicas[id.index()].expect("the replica has not left")
    }

    pub fn replica_count(&self) -> usize {
        self.replicas.iter().flatten().count()
    }

    /// The memories that the device has of its own.
    pub fn memories_on(&self, device: DeviceId) -> Vec<Memory> {
        let is_there =
            |index: &usize| self.replicas[*index].is_some_and(|it| it.placement == Placement { device, host: None });
        (0..MAX_REPLICAS).filter(is_there).map(|index| ReplicaId(index as u8).memory()).collect()
    }

    pub fn host_memory(&self) -> Memory {
        if self.setup.start == Start::Source && !self.written { SOURCE } else { HOME }
    }

    pub fn start_write(&mut self, bytes: Bytes, memory: Option<Memory>, serial: u64) {
        assert!(self.arriving.iter().all(|arriving| arriving & bytes == 0), "a write raced with a transfer");
        each_byte(bytes).for_each(|byte| self.newest[byte] = serial);
        self.current.iter_mut().for_each(|current| *current &= !bytes);
        if let Some(memory) = memory {
            self.current[memory.index()] |= bytes;
        }
    }

    /// Checks a transfer, and returns the bytes that it moves.
    pub fn start_transfer(&mut self, transfer: &Transfer) -> Bytes {
        let mut bytes: Bytes = 0;
        for byte in transfer.regions().flat_map(|region| region.rows()).flatten() {
            assert_eq!(bytes >> byte & 1, 0, "a transfer names a byte twice");
            bytes |= 1 << byte;
            assert_eq!(transfer.from.is_none(), self.newest[byte] == ZERO, "zeros are made in place, and only zeros");
        }
        assert!(bytes != 0 && transfer.to != SOURCE, "a transfer is empty, or writes a read-only source");
        assert_eq!(bytes & self.current[transfer.to.index()], 0, "a transfer moves bytes that are not stale");
        assert_eq!(bytes & self.arriving[transfer.to.index()], 0, "a transfer moves bytes that are on their way");
        let ends: Vec<Replica> = transfer.replicas().map(|id| self.replica(id)).collect();
        assert!(ends.iter().all(|end| bytes & !end.window == 0), "a transfer goes outside a window");
        assert!(ends.iter().all(|end| end.placement == ends[0].placement), "a transfer goes from device to device");
        if let Some(from) = transfer.from {
            assert_eq!(bytes & !self.current[from.index()], 0, "a transfer reads a stale copy");
            let on_host = self.current[HOME.index()] | self.current[SOURCE.index()];
            let is_download = !from.is_host() && transfer.to.is_host();
            assert!(!is_download || bytes & on_host == 0, "a download fetches what the host has");
        }
        self.arriving[transfer.to.index()] |= bytes;
        bytes
    }

    /// Whether a transfer takes its bytes to `memory`, or to the host on their way there.
    pub fn serves(&self, transfer: &Transfer, bytes: Bytes, memory: Memory) -> bool {
        let is_lacking = bytes & (self.current[memory.index()] | self.arriving[memory.index()]) == 0;
        transfer.to == memory || transfer.to == HOME && transfer.replicas().count() == 1 && is_lacking
    }

    /// An eviction downloads only what no other memory has.
    pub fn check_rescue(&self, transfer: &Transfer, bytes: Bytes) {
        let copies: usize = self.current.iter().filter(|&&current| current & bytes != 0).count();
        assert!(!transfer.to.is_host() || copies == 1, "an eviction saves what another memory has");
    }

    pub fn spoil(&mut self, memory: Memory) {
        self.values[memory.index()] = [GARBAGE; 64];
    }

    pub fn end_transfer(&mut self, transfer: &Transfer, bytes: Bytes, succeeded: bool) {
        let to = transfer.to.index();
        for byte in each_byte(bytes) {
            let value = transfer.from.map_or(ZERO, |from| self.values[from.index()][byte]);
            self.values[to][byte] = if succeeded { value } else { GARBAGE };
        }
        self.arriving[to] &= !bytes;
        self.current[to] |= if succeeded { bytes } else { 0 };
    }

    /// Wipes a memory, and returns the bytes whose newest version was only there.
    pub fn lose(&mut self, memory: Memory) -> Bytes {
        self.spoil(memory);
        let only_there = std::mem::take(&mut self.current[memory.index()]);
        let only_there = self.current.iter().fold(only_there, |bytes, current| bytes & !current);
        each_byte(only_there).filter(|&byte| self.newest[byte] != ZERO).fold(0, |bytes, byte| bytes | 1 << byte)
    }
}
