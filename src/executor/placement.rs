//! The memories of one buffer, and the choice of which one a command works on.

use std::collections::BTreeSet;

use falx_scheduler::{BufferId, CommandId, Lane, Memory};
use smallvec::SmallVec;

use super::context::{Context, DeviceMemory, Pin};
use super::recorded::RecordedUse;
use super::{HostAddress, HostMemory};
use crate::{Device, Error, ErrorKind, Result};

/// The buffer's own host memory: a vector that it was given, or zeros allocated on first use.
pub(super) const OWNED: Memory = Memory::host(0);
/// The slice that a scope lent it.
pub(super) const BORROWED: Memory = Memory::host(1);
/// The slice that takes its final data.
pub(super) const FINAL: Memory = Memory::host(2);

/// The last jobs of one lane that named a replica.
pub(super) struct LastUse {
    pub lane: Lane,
    pub any: u64,
    pub write: u64,
}

/// A memory of the buffer as one device reaches it: an allocation, or an import of a host memory.
pub(super) struct Replica {
    pub memory: Memory,
    pub allocation: DeviceMemory,
    pub device: Device,
    /// Kept only for a device whose streams may not share a memory.
    pub last_uses: SmallVec<[LastUse; 2]>,
}

/// The buffer's memories. The fields drop in this order, so that imports and pins go before the bytes under them.
#[derive(Default)]
pub(super) struct Memories {
    pub replicas: Vec<Replica>,
    pub pins: Vec<Pin>,
    pub hosts: [Option<HostMemory>; Memory::HOSTS],
}

pub(super) struct BufferState {
    pub id: BufferId,
    pub bytes: usize,
    pub alignment: usize,
    pub label: Option<String>,
    pub memories: Memories,
    /// The host memory that readers use until a writer is submitted. It is never stale before then.
    pub source: Memory,
    /// The host memory that everything uses from then on. It does not change afterwards.
    pub home: Memory,
    pub written: bool,
    /// What it counts for among the dropped buffers. It is zero until the buffer is dropped.
    pub dropped_bytes: u64,
    /// Whether a stream has counted `dropped_bytes`.
    pub is_charged: bool,
    /// It was made inside a tracer's callback.
    pub untraced: bool,
    /// The guards that are held or asked for.
    pub claims: BTreeSet<CommandId>,
    pub recorded: Vec<RecordedUse>,
}

impl BufferState {
    /// What messages call it.
    pub fn describe(&self) -> String {
        match &self.label {
            Some(label) => format!("buffer `{label}`"),
            None => format!("an unlabelled buffer of {} bytes", self.bytes),
        }
    }

    /// The host memory for a command, given whether it writes any part of the buffer.
    pub fn host_memory(&self, writes: bool) -> Memory {
        if writes || self.written { self.home } else { self.source }
    }

    /// The start of a host memory of a buffer that is not empty. Allocates the buffer's own if need be.
    pub fn host_address(&mut self, memory: Memory) -> Result<HostAddress> {
        let slot = &mut self.memories.hosts[memory.index()];
        match slot {
            Some(host) => Ok(host.start()),
            None => Ok(slot.insert(HostMemory::zeroed(self.bytes, self.alignment)?).start()),
        }
    }

    /// The index of the replica that a command on the device would use, if it exists yet.
    pub fn find_replica(&self, context: &Context, writes: bool) -> Option<usize> {
        let host = self.host_memory(writes);
        (self.memories.replicas.iter()).position(|replica| {
            replica.device.id() == context.id && (!replica.memory.is_host() || replica.memory == host)
        })
    }

    /// Adds a replica: an import of `host`, or else memory of the device's own. Gives back one that is not needed,
    /// because another thread made it meanwhile or because there is no number left for it.
    pub fn add_replica(
        &mut self,
        device: &Device,
        host: Option<Memory>,
        allocation: DeviceMemory,
    ) -> Option<DeviceMemory> {
        let mut on_device = self.memories.replicas.iter().filter(|replica| replica.device == *device);
        if on_device.any(|replica| host.is_none_or(|host| replica.memory == host)) {
            return Some(allocation);
        }
        let Some(memory) = host.or(self.next_device_memory().ok()) else { return Some(allocation) };
        self.memories.replicas.push(Replica { memory, allocation, device: device.clone(), last_uses: SmallVec::new() });
        None
    }

    pub fn next_device_memory(&self) -> Result<Memory> {
        let used = self.memories.replicas.iter().filter(|replica| !replica.memory.is_host()).count();
        if used == Memory::DEVICES {
            let message = format!("{} has copies on {used} devices, which is the limit", self.describe());
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(Memory::device(used))
    }

    /// The copy that goes if the device is lost.
    pub fn own_memory_on(&self, context: &Context) -> Option<(BufferId, Memory)> {
        let mut on_device = self.memories.replicas.iter().filter(|replica| replica.device.id() == context.id);
        on_device.find(|replica| !replica.memory.is_host()).map(|replica| (self.id, replica.memory))
    }
}
