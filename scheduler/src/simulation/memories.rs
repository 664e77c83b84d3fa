//! The values in each memory of a simulated buffer, and which of them are current.

use super::generator::{BufferSetup, Bytes, Start, each_byte};
use crate::{BufferId, Initial, Memory, Transfer};

pub const HOME: Memory = Memory::host(0);
pub const SOURCE: Memory = Memory::host(1);
const MEMORIES: usize = Memory::HOSTS + 4;

/// A byte holds the serial of the command that wrote it, or one of these.
pub type Value = u64;
pub const ZERO: Value = 0;
const DATA: Value = u64::MAX;
const GARBAGE: Value = u64::MAX - 1;

pub fn first_value(setup: &BufferSetup) -> Value {
    if matches!(setup.start, Start::Data | Start::Source) { DATA } else { ZERO }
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
        Self { id, setup, values, newest, current, arriving, written: false, released: false, freed: false }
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

    /// Checks a transfer for a command that needs the bytes `needed` in `memory`, and returns the bytes moved.
    pub fn start_transfer(&mut self, transfer: &Transfer, needed: Bytes, memory: Memory) -> Bytes {
        let mut bytes: Bytes = 0;
        for byte in transfer.regions().flat_map(|region| region.rows()).flatten() {
            assert_eq!(bytes >> byte & 1, 0, "a transfer names a byte twice");
            bytes |= 1 << byte;
            assert_eq!(transfer.from.is_none(), self.newest[byte] == ZERO, "zeros are made in place, and only zeros");
        }
        assert!(bytes != 0 && bytes & !needed == 0, "a transfer moves bytes that its command does not need");
        assert_ne!(transfer.to, SOURCE, "a transfer writes a read-only source");
        for to in [transfer.to, memory] {
            assert_eq!(bytes & self.current[to.index()], 0, "a transfer moves bytes that are not stale");
            assert_eq!(bytes & self.arriving[to.index()], 0, "a transfer moves bytes that are on their way");
        }
        if let Some(from) = transfer.from {
            assert_eq!(bytes & !self.current[from.index()], 0, "a transfer reads a stale copy");
            assert!(from.is_host() || transfer.to.is_host(), "a transfer goes from device to device");
            let on_host = self.current[HOME.index()] | self.current[SOURCE.index()];
            assert!(from.is_host() || bytes & on_host == 0, "a download fetches what the host has");
        }
        let relays = transfer.to == HOME && transfer.from.is_some_and(|from| !from.is_host());
        assert!(transfer.to == memory || relays, "a transfer goes astray");
        self.arriving[transfer.to.index()] |= bytes;
        bytes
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
        self.values[memory.index()] = [GARBAGE; 64];
        let only_there = std::mem::take(&mut self.current[memory.index()]);
        let only_there = self.current.iter().fold(only_there, |bytes, current| bytes & !current);
        each_byte(only_there).filter(|&byte| self.newest[byte] != ZERO).fold(0, |bytes, byte| bytes | 1 << byte)
    }
}
