//! The replicas of one buffer, and the window of the buffer that a new one should hold.

use std::ops::{Index, IndexMut, Range};

use crate::{CommandId, DeviceId, Memory, ReplicaId};

/// A window starts at a multiple of this, so that a view is as aligned in it as in the whole buffer.
const ALIGNMENT: usize = 256;
/// A buffer of up to this many bytes is not worth holding in part.
const SMALL_BYTES: usize = 256 << 10;
/// A buffer that has this many replicas on a device is used all over.
const MANY_REPLICAS: usize = 16;

/// How much more than a command needs a new replica should hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Exact,
    /// A little more on each side, so that a stencil's halo fits later.
    Padded,
    /// Also the windows that it touches, and as much again in the direction of growth. A buffer that is used a row at
    /// a time then moves only a few times.
    Growing,
}

/// The least window that holds some bytes of a buffer of `size` bytes.
pub fn least_window(bytes: &Range<usize>, size: usize) -> Range<usize> {
    bytes.start / ALIGNMENT * ALIGNMENT..bytes.end.next_multiple_of(ALIGNMENT).min(size)
}

pub(crate) fn contains(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Where a replica is. `host` is the memory that it imports, or `None` if it is a memory of the device's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub device: DeviceId,
    pub host: Option<Memory>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Staying,
    /// No new command may name it. Its data goes to the replica with this number and serial, or else to the host.
    Leaving(Option<(ReplicaId, u64)>),
    /// Its memory belongs to another buffer now, which uses it once this buffer's commands are done.
    Given,
}

#[derive(Debug)]
pub(crate) struct Replica {
    /// A number that no other replica has had.
    pub serial: u64,
    pub placement: Placement,
    pub window: Range<usize>,
    pub stage: Stage,
    /// The accesses of unfinished commands that name it, and the unfinished transfers to and from it.
    pub users: usize,
    pub last_user: Option<CommandId>,
    /// The serial of its last user, or of the newest command when it was added.
    pub last_use: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Replicas(Vec<Option<Replica>>);

impl Replicas {
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (ReplicaId, &Replica)> {
        self.0.iter().enumerate().filter_map(|(index, replica)| Some((ReplicaId(index as u8), replica.as_ref()?)))
    }

    pub fn get(&self, id: ReplicaId) -> Option<&Replica> {
        self.0.get(id.index())?.as_ref()
    }

    pub fn is_full(&self) -> bool {
        self.iter().count() == Memory::DEVICES
    }

    pub fn insert(&mut self, replica: Replica) -> ReplicaId {
        let index: usize = self.0.iter().position(Option::is_none).unwrap_or(self.0.len());
        self.0.resize_with(self.0.len().max(index + 1), || None);
        self.0[index] = Some(replica);
        ReplicaId(index as u8)
    }

    pub fn remove(&mut self, id: ReplicaId) {
        self.0[id.index()] = None;
    }

    #[inline]
    pub fn staying(&self, placement: Placement) -> impl Iterator<Item = (ReplicaId, &Replica)> {
        self.iter().filter(move |(_, replica)| replica.placement == placement && replica.stage == Stage::Staying)
    }

    /// The memories of the same device as `memory`, as a bit set. It is empty for a memory of the host.
    pub fn siblings(&self, memory: Memory) -> u64 {
        let Some(own) = memory.replica() else { return 0 };
        let alike = self.iter().filter(|(_, replica)| replica.placement == self[own].placement);
        alike.fold(0, |set, (id, _)| set | id.memory().bit())
    }

    pub fn window(&self, placement: Placement, bytes: &Range<usize>, size: usize, fit: Fit) -> Range<usize> {
        let widened = |window: &Range<usize>, before: usize, after: usize| {
            least_window(&(window.start.saturating_sub(before)..size.min(window.end.saturating_add(after))), size)
        };
        let least: Range<usize> = least_window(bytes, size);
        let is_scattered = self.iter().filter(|(_, replica)| replica.placement == placement).count() >= MANY_REPLICAS;
        let window: Range<usize> = match fit {
            Fit::Exact => return least,
            _ if size <= SMALL_BYTES || is_scattered => 0..size,
            Fit::Padded => widened(&least, least.len() / 16, least.len() / 16),
            Fit::Growing => {
                let windows = self.staying(placement).map(|(_, replica)| replica.window.clone());
                let touching = windows.filter(|other| other.start <= least.end && least.start <= other.end);
                let old = touching.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(least.clone());
                let growth = |grows: bool| if grows { old.len() } else { 0 };
                let grown = widened(&old, growth(least.start < old.start), growth(least.end > old.end));
                grown.start.min(least.start)..grown.end.max(least.end)
            }
        };
        if window.len() > size / 8 * 7 { 0..size } else { window }
    }
}

impl Index<ReplicaId> for Replicas {
    type Output = Replica;

    #[inline]
    fn index(&self, id: ReplicaId) -> &Replica {
        self.0[id.index()].as_ref().expect("a replica lives until it is vacated")
    }
}

impl IndexMut<ReplicaId> for Replicas {
    #[inline]
    fn index_mut(&mut self, id: ReplicaId) -> &mut Replica {
        self.0[id.index()].as_mut().expect("a replica lives until it is vacated")
    }
}
