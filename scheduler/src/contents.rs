//! Where each byte of a buffer is valid, and which bytes are poisoned.

use crate::byte_map::ByteMap;
use crate::{Access, Cause, CommandId, Initial, Memory, Region, Transfer};

/// In a set of memories: the byte is a zero that was never written.
const ZEROS: u64 = 1 << (Memory::HOSTS + Memory::DEVICES);

/// Two sets of memories. A byte that is valid nowhere is poisoned.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Copies {
    valid: u64,
    /// The destinations of unfinished transfers.
    arriving: u64,
}

impl Copies {
    #[inline]
    fn need_no_transfer_to(&self, memory: Memory) -> bool {
        self.valid & memory.bit() != 0 || self.valid == 0
    }
}

#[derive(Debug)]
pub(crate) struct Contents<E> {
    copies: ByteMap<Copies>,
    poison: ByteMap<Option<Cause<E>>>,
    lost: u64,
    /// The host memory through which data goes from one device to another.
    pub relay: Memory,
}

impl<E: Clone> Contents<E> {
    pub fn new(bytes: usize, initial: Initial, relay: Memory) -> Self {
        let valid = match initial {
            Initial::Data(memory) => memory.bit(),
            Initial::Zeros(memory) => ZEROS | memory.map_or(0, Memory::bit),
        };
        let copies = ByteMap::new(bytes, Copies { valid, arriving: 0 });
        Self { copies, poison: ByteMap::new(bytes, None), lost: 0, relay }
    }

    pub fn is_empty(&self) -> bool {
        self.copies.whole().is_empty()
    }

    /// Whether the access would find its data in place.
    #[inline]
    pub fn is_in_place(&self, access: &Access) -> bool {
        self.copies.all(&access.region, |copies| copies.need_no_transfer_to(access.memory))
    }

    /// Adds to `transfers` the next step for the stale bytes of the access that are not already on their way.
    pub fn fetch(&mut self, command: CommandId, access: &Access, transfers: &mut Vec<Transfer>) {
        let first = transfers.len();
        self.copies.visit(&access.region, |piece, copies| {
            if copies.need_no_transfer_to(access.memory) {
                return;
            }
            let from = (copies.valid & ZEROS == 0).then(|| Memory::first_of(copies.valid));
            let direct = access.memory.is_host() || from.is_none_or(Memory::is_host);
            let to = if direct { access.memory } else { self.relay };
            if copies.arriving & (to.bit() | access.memory.bit()) != 0 {
                return;
            }
            match transfers[first..].iter_mut().find(|transfer| (transfer.from, transfer.to) == (from, to)) {
                Some(transfer) => transfer.pieces.push(piece),
                None => transfers.push(Transfer { command, buffer: access.buffer, from, to, pieces: vec![piece] }),
            }
        });
        for transfer in &transfers[first..] {
            for piece in &transfer.pieces {
                self.copies.update(piece, |copies| copies.arriving |= transfer.to.bit());
            }
        }
    }

    /// Ends a transfer.
    pub fn arrive(&mut self, transfer: &Transfer, succeeded: bool) {
        let gained = if succeeded { transfer.to.bit() & !self.lost } else { 0 };
        for piece in &transfer.pieces {
            self.copies.update(piece, |copies| {
                copies.arriving &= !transfer.to.bit();
                copies.valid |= gained;
            });
        }
    }

    /// Makes every other copy of the region stale.
    #[inline]
    pub fn write(&mut self, region: &Region, memory: Memory) {
        self.copies.set(region, &Copies { valid: memory.bit() & !self.lost, arriving: 0 });
    }

    /// Merges into `cause` whatever poisons the region.
    #[inline]
    pub fn find_poison(&self, region: &Region, cause: &mut Option<Cause<E>>) {
        self.poison.visit(region, |_, poison| {
            if let Some(poison) = poison {
                poison.merge_into(cause);
            }
        });
    }

    #[inline]
    pub fn set_poison(&mut self, region: &Region, cause: &Option<Cause<E>>) {
        self.poison.set(region, cause);
    }

    pub fn is_lost(&self, memory: Memory) -> bool {
        self.lost & memory.bit() != 0
    }

    /// Forgets a memory, and poisons what was only there.
    pub fn lose(&mut self, memory: Memory, cause: &Cause<E>) {
        self.lost |= memory.bit();
        let whole = self.copies.whole();
        self.copies.visit(&whole, |piece, copies| {
            if copies.valid == memory.bit() {
                self.poison.update(&piece, |poison| cause.merge_into(poison));
            }
        });
        self.copies.update(&whole, |copies| copies.valid &= !memory.bit());
    }
}
