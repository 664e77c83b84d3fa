//! Where each byte of a buffer is valid, and which bytes are poisoned.

use std::cell::Cell;
use std::ops::Range;

use crate::byte_map::ByteMap;
use crate::{Access, BufferId, Cause, CommandId, Initial, Memory, Region, Transfer};

/// A bit in a set of memories, which means that the byte has never been written and is zero.
const ZEROS: u64 = 1 << (Memory::HOSTS + Memory::DEVICES);

/// Two bit sets of memories. A byte that is valid nowhere is poisoned.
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

/// Which bytes need no transfer to one memory.
///
/// Scattered writes cut the map of copies into many pieces, which differ in where else they are valid. This map merges
/// all the pieces that need no transfer, so that a command does not have to visit each of them.
#[derive(Debug)]
struct Residency {
    memory: Memory,
    in_place: ByteMap<bool>,
}

impl Residency {
    /// Brings a region up to date with the map of copies.
    fn refresh(&mut self, region: &Region, copies: &ByteMap<Copies>) {
        copies.visit(region, |piece, copies| self.in_place.set(&piece, &copies.need_no_transfer_to(self.memory)));
    }
}

/// What has to happen before a memory can be given up.
pub(crate) enum Rescue {
    Done,
    Transfer(Transfer),
    /// Other work has to end first.
    Later,
}

#[derive(Debug)]
pub(crate) struct Contents<E> {
    copies: ByteMap<Copies>,
    /// Built for a memory once an access to it visits more than `piece_limit` pieces. Dropped when `copies` is uniform.
    residencies: Vec<Residency>,
    piece_limit: usize,
    poison: ByteMap<Option<Cause<E>>>,
    lost: u64,
    /// The host memory through which data goes from one device to another.
    pub relay: Memory,
}

impl<E: Clone> Contents<E> {
    pub fn new(bytes: usize, initial: Initial, relay: Memory, piece_limit: usize) -> Self {
        let valid = match initial {
            Initial::Data(memory) => memory.bit(),
            Initial::Zeros(memory) => ZEROS | memory.map_or(0, Memory::bit),
        };
        let copies = ByteMap::new(bytes, Copies { valid, arriving: 0 });
        Self { copies, residencies: Vec::new(), piece_limit, poison: ByteMap::new(bytes, None), lost: 0, relay }
    }

    pub fn len(&self) -> usize {
        self.copies.whole().end()
    }

    pub fn is_empty(&self) -> bool {
        self.copies.whole().is_empty()
    }

    /// Whether the access would find its data in place.
    #[inline]
    pub fn is_in_place(&mut self, access: &Access) -> bool {
        if self.copies.is_uniform() {
            return self.copies.all(&access.region, |copies| copies.need_no_transfer_to(access.memory));
        }
        self.is_in_place_in_pieces(access)
    }

    #[inline(never)]
    fn is_in_place_in_pieces(&mut self, access: &Access) -> bool {
        if let Some(residency) = self.residency(access.memory) {
            return residency.in_place.all(&access.region, |&in_place| in_place);
        }
        let pieces: Cell<usize> = Cell::new(0);
        let is_in_place: bool = self.copies.all(&access.region, |copies| {
            pieces.set(pieces.get() + 1);
            copies.need_no_transfer_to(access.memory)
        });
        if pieces.get() > self.piece_limit {
            let whole: Region = self.copies.whole();
            let mut residency = Residency { memory: access.memory, in_place: ByteMap::new(whole.end(), true) };
            residency.refresh(&whole, &self.copies);
            self.residencies.push(residency);
        }
        is_in_place
    }

    fn residency(&self, memory: Memory) -> Option<&Residency> {
        self.residencies.iter().find(|residency| residency.memory == memory)
    }

    /// Must be called after every change to where `region` is valid.
    #[inline]
    fn refresh_residencies(&mut self, region: &Region) {
        if self.copies.is_uniform() {
            self.residencies.clear();
        }
        self.residencies.iter_mut().for_each(|residency| residency.refresh(region, &self.copies));
    }

    /// Plans the next hop for the access's stale bytes, except those that a transfer is already bringing.
    /// `siblings` are the memories on the same device as the access's.
    pub fn fetch(&mut self, command: CommandId, access: &Access, siblings: u64, transfers: &mut Vec<Transfer>) {
        let (first, command) = (transfers.len(), Some(command));
        let mut plan = |piece: Region, copies: &Copies| {
            if copies.need_no_transfer_to(access.memory) {
                return;
            }
            let is_near = copies.valid & siblings != 0;
            let sources = if is_near { copies.valid & siblings } else { copies.valid };
            let from = (copies.valid & ZEROS == 0).then(|| Memory::first_of(sources));
            let direct = is_near || access.memory.is_host() || from.is_none_or(Memory::is_host);
            let to = if direct { access.memory } else { self.relay };
            if copies.arriving & (to.bit() | access.memory.bit()) != 0 {
                return;
            }
            match transfers[first..].iter_mut().find(|transfer| (transfer.from, transfer.to) == (from, to)) {
                Some(transfer) => transfer.pieces.push(piece),
                None => transfers.push(Transfer { command, buffer: access.buffer, from, to, pieces: vec![piece] }),
            }
        };
        match self.residency(access.memory) {
            Some(residency) => residency.in_place.visit(&access.region, |run, &in_place| {
                if !in_place {
                    self.copies.visit(&run, &mut plan);
                }
            }),
            None => self.copies.visit(&access.region, plan),
        }
        transfers[first..].iter().for_each(|transfer| self.begin_transfer(transfer));
    }

    /// Plans to save the bytes that are valid only in `memory`. A `successor` on its device gets all that it lacks.
    pub fn rescue(
        &mut self,
        buffer: BufferId,
        memory: Memory,
        window: &Range<usize>,
        successor: Option<Memory>,
    ) -> Rescue {
        let (to, mut pieces, mut waits) = (successor.unwrap_or(self.relay), Vec::new(), false);
        self.copies.visit(&Region::span(window.clone()), |piece, copies| {
            let is_only_there = copies.valid == memory.bit();
            let is_lacking = successor.is_some() && copies.valid & (memory.bit() | to.bit() | ZEROS) == memory.bit();
            if copies.arriving & to.bit() != 0 {
                waits |= is_only_there;
            } else if is_only_there || is_lacking {
                pieces.push(piece);
            }
        });
        if pieces.is_empty() {
            return if waits { Rescue::Later } else { Rescue::Done };
        }
        let transfer = Transfer { command: None, buffer, from: Some(memory), to, pieces };
        self.begin_transfer(&transfer);
        Rescue::Transfer(transfer)
    }

    fn begin_transfer(&mut self, transfer: &Transfer) {
        for piece in &transfer.pieces {
            self.copies.update(piece, |copies| copies.arriving |= transfer.to.bit());
        }
    }

    /// Whether a transfer is moving any of the bytes.
    pub fn is_moving(&self, region: &Region) -> bool {
        !self.copies.all(region, |copies| copies.arriving == 0)
    }

    /// Ends a transfer.
    pub fn end_transfer(&mut self, transfer: &Transfer, succeeded: bool) {
        let gained = if succeeded { transfer.to.bit() & !self.lost } else { 0 };
        for piece in &transfer.pieces {
            self.copies.update(piece, |copies| {
                copies.arriving &= !transfer.to.bit();
                copies.valid |= gained;
            });
            self.refresh_residencies(piece);
        }
    }

    /// Makes every other copy of the region stale.
    #[inline]
    pub fn write(&mut self, region: &Region, memory: Memory) {
        self.copies.set(region, &Copies { valid: memory.bit() & !self.lost, arriving: 0 });
        self.refresh_residencies(region);
    }

    /// Merges the causes of any poison in the region into `cause`.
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

    /// Forgets a memory, and poisons the bytes that were valid only there.
    pub fn lose(&mut self, memory: Memory, cause: &Cause<E>) {
        let whole = self.copies.whole();
        self.copies.visit(&whole, |piece, copies| {
            if copies.valid == memory.bit() {
                self.poison.update(&piece, |poison| cause.merge_into(poison));
            }
        });
        self.forget(memory);
        self.lost |= memory.bit();
    }

    /// Notes that a memory holds nothing, and that its number may be used for another.
    pub fn forget(&mut self, memory: Memory) {
        let whole = self.copies.whole();
        self.copies.update(&whole, |copies| copies.valid &= !memory.bit());
        self.lost &= !memory.bit();
        self.residencies.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Mode;

    /// How many pieces a read of the whole buffer visits, after this many scattered writes in the same memory.
    fn pieces_of_a_read_after(writes: usize) -> usize {
        let (memory, whole) = (Memory::host(0), Region::span(0..2 * writes));
        let mut contents: Contents<()> = Contents::new(2 * writes, Initial::Zeros(Some(memory)), memory, 16);
        let read = Access { buffer: BufferId(0), region: whole, mode: Mode::Read, memory, replica: None };
        for write in 0..writes {
            contents.write(&Region::span(2 * write..2 * write + 1), memory);
            assert!(contents.is_in_place(&read));
        }
        let mut pieces: usize = 0;
        contents.residency(memory).expect("the reads met many pieces").in_place.visit(&whole, |_, _| pieces += 1);
        pieces
    }

    #[test]
    fn a_read_after_scattered_writes_looks_at_one_piece() {
        assert_eq!([1600, 16_000].map(pieces_of_a_read_after), [1, 1]);
    }
}
