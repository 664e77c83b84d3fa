//! A window of a buffer as one device reaches it: an allocation, or an import of a host memory.

use std::sync::Arc;

use falx_hal as hal;
use falx_scheduler::Lane;
use smallvec::SmallVec;

use crate::device::{Context, DeviceMemory};
use crate::error::Error;
use crate::job::DeviceAddress;

/// A lane for transfers, with a handle that keeps the lane open.
pub type TransferLane = (Lane, Arc<dyn Send + Sync>);

/// The lanes of a device that has memory of its own.
#[derive(Clone)]
pub struct TransferLanes {
    pub main: TransferLane,
    /// For the data of replicas that leave. It is the main lane until a launch has run in pieces.
    pub write_back: TransferLane,
}

/// The positions of the last job of a lane that used a replica, and of the last that wrote it.
struct LastUse {
    lane: Lane,
    any: u64,
    write: u64,
}

pub struct Replica {
    pub context: Arc<Context>,
    handle: hal::Memory,
    /// Where the buffer's first byte would lie in the memory. It wraps if the window starts later.
    origin: usize,
    /// See [`DeviceMemory::serial`].
    pub serial: u64,
    pub is_import: bool,
    /// It is `None` once another buffer has inherited it. That buffer keeps it until this one's commands have ended.
    pub allocation: Option<DeviceMemory>,
    pub transfers: Option<TransferLanes>,
    /// Why it could not leave its device when it last tried.
    pub eviction_error: Option<Error>,
    last_uses: SmallVec<[LastUse; 2]>,
}

impl Replica {
    /// A replica whose window begins at byte `start` of its buffer.
    pub fn new(allocation: DeviceMemory, start: usize, transfers: Option<TransferLanes>) -> Self {
        Self {
            context: Arc::clone(&allocation.context),
            handle: allocation.handle,
            origin: allocation.offset.wrapping_sub(start),
            serial: allocation.serial,
            is_import: allocation.imported.is_some(),
            allocation: Some(allocation),
            transfers,
            eviction_error: None,
            last_uses: SmallVec::new(),
        }
    }

    /// Where a byte of the buffer lies.
    #[inline]
    pub fn address(&self, byte: usize) -> DeviceAddress {
        (self.handle, self.origin.wrapping_add(byte))
    }

    /// The bytes that releasing it would give back.
    pub fn bytes(&self) -> usize {
        self.allocation.as_ref().map_or(0, DeviceMemory::bytes)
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
