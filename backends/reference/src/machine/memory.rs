//! Checked loads, stores and copies.

use falx_spirv_decode::Space;

use super::{Halt, Item, Machine};
use crate::bytecode::{Access, Origin, Position, Region, Register, Step, Word, address};
use crate::race::{AccessKind, Stamp};
use crate::storage::Storage;

/// A range of bytes that has been checked to lie within its region.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub region: &'a Region,
    /// The offset in the region's storage.
    pub at: usize,
    pub bytes: usize,
}

impl Place<'_> {
    /// Whether other work-items can write it.
    #[inline]
    pub fn is_shared(self) -> bool {
        matches!(self.region.space, Space::Global | Space::Local)
    }
}

impl<'a> Machine<'a> {
    #[inline]
    pub(super) fn place(&self, item: &Item, here: Position, at: Access, kind: AccessKind) -> Result<Place<'a>, Halt> {
        let pointer = self.defined(item, here, item.get(at.pointer), "uses as an address")?;
        self.locate(item, here, pointer, (at.offset, at.bytes.into()), 1 << at.align_log, kind)
    }

    #[inline]
    pub(super) fn locate(
        &self,
        item: &Item,
        here: Position,
        pointer: u64,
        (offset, bytes): (u32, u64),
        align: u32,
        kind: AccessKind,
    ) -> Result<Place<'a>, Halt> {
        let Some(region) = self.regions.get(address::region(pointer)).filter(|_| address::region(pointer) != 0) else {
            return Err(self.bad_access(item, here, kind, format_args!("through a null or invented pointer")));
        };
        let (base, label) = (address::offset(pointer), &region.label);
        let start = base + i64::from(offset);
        if start < 0 || (start as u64).saturating_add(bytes) > region.bytes as u64 {
            let size = region.bytes;
            let what = format_args!("out of bounds: {bytes} bytes at offset {start} of {label}, which has {size}");
            return Err(self.bad_access(item, here, kind, what));
        }
        if base as u32 & (align - 1) != 0 || align > region.align && !self.is_argument(pointer) {
            let own = region.align;
            let what = format_args!("misaligned: offset {base} of {label} (aligned to {own}) as if aligned to {align}");
            return Err(self.bad_access(item, here, kind, what));
        }
        if region.space == Space::Constant && matches!(kind, AccessKind::Write | AccessKind::AtomicWrite) {
            return Err(self.bad_access(item, here, kind, format_args!("to {label}, which is constant")));
        }
        Ok(Place { region, at: region.start + start as usize, bytes: bytes as usize })
    }

    /// Arguments are exempt from the check of a region's alignment, as OpenCL aligns them for the parameter's type.
    fn is_argument(&self, pointer: u64) -> bool {
        address::region(pointer) >= self.kernel.regions.len()
    }

    #[inline]
    pub(super) fn storage<'s>(&'s self, item: &'s Item, place: Place<'_>) -> &'s Storage {
        match place.region.space {
            Space::Private => &item.private,
            Space::Constant if place.region.memory == 0 => &self.kernel.constants,
            _ => self.memories[place.region.memory].storage,
        }
    }

    /// The storage of a place that was located for writing.
    #[inline]
    pub(super) fn storage_mut<'s>(&'s mut self, item: &'s mut Item, place: Place<'_>) -> &'s mut Storage {
        if place.is_shared() { self.memories[place.region.memory].storage } else { &mut item.private }
    }

    /// Records an access to shared memory, and reports a race if there is one.
    #[inline]
    pub(super) fn record_access(&mut self, item: &Item, here: Position, place: Place<'_>, kind: AccessKind) {
        if !place.is_shared() {
            return;
        }
        let (kernel, order, observer) = (self.kernel, self.order.of(place.region.space), &item.observer);
        let (stamp, is_private) = (order.stamp(observer, here), kernel.is_private(here));
        let precedes = |earlier: Stamp| {
            earlier.is_none()
                || earlier.item == stamp.item
                || order.precedes(earlier, observer, place.region.space)
                    && !(is_private || kernel.is_private(earlier.position))
        };
        let shadow = &mut self.memories[place.region.memory].shadow;
        if let Some(conflict) = shadow.record(place.at..place.at + place.bytes, kind, stamp, precedes) {
            self.note_race(item, here, place, kind, conflict);
        }
    }

    /// Reads a scalar. Reading unwritten shared memory is reported at once, unless `may_be_unwritten`.
    #[inline]
    pub(super) fn read(&mut self, item: &Item, here: Position, place: Place<'_>, may_be_unwritten: bool) -> Word {
        let (bits, is_written) = self.storage(item, place).load(place.at, place.bytes as u8);
        if !is_written {
            if may_be_unwritten || !place.is_shared() {
                return Word { bits, origin: Origin::step(here) };
            }
            self.note_unwritten(item, here, place);
        }
        Word::new(bits)
    }

    #[inline]
    pub(super) fn load(&mut self, item: &Item, here: Position, access: Access) -> Result<Word, Halt> {
        let place = self.place(item, here, access, AccessKind::Read)?;
        self.record_access(item, here, place, AccessKind::Read);
        Ok(self.read(item, here, place, access.may_be_padding))
    }

    #[inline]
    pub(super) fn store(&mut self, item: &mut Item, here: Position, access: Access, word: Word) -> Result<(), Halt> {
        let place = self.place(item, here, access, AccessKind::Write)?;
        let is_defined = word.origin == Origin::DEFINED;
        if !is_defined && place.is_shared() && !(access.may_be_padding && self.was_never_set(word.origin)) {
            self.defined(item, here, word, "stores")?;
        }
        self.record_access(item, here, place, AccessKind::Write);
        self.storage_mut(item, place).store(place.at, access.bytes, word.bits, is_defined);
        Ok(())
    }

    /// Whether an undefined value comes from `OpUndef` or unwritten memory, and not from a bad operation.
    fn was_never_set(&self, origin: Origin) -> bool {
        origin.position().is_none_or(|position| matches!(self.kernel.steps[position as usize], Step::Load { .. }))
    }

    /// Copies bytes, together with their written flags.
    pub(super) fn copy(
        &mut self,
        item: &mut Item,
        here: Position,
        target: Register,
        source: Register,
        bytes: u64,
    ) -> Result<(), Halt> {
        if bytes == 0 {
            return Ok(());
        }
        let [from, to] = [(source, AccessKind::Read), (target, AccessKind::Write)].map(|(pointer, kind)| {
            let pointer = self.defined(item, here, item.get(pointer), "uses as an address")?;
            self.locate(item, here, pointer, (0, bytes), 1, kind)
        });
        let (from, to) = (from?, to?);
        self.record_access(item, here, from, AccessKind::Read);
        self.record_access(item, here, to, AccessKind::Write);
        let mut carried = Storage::new(from.bytes)?;
        carried.copy_from(0, self.storage(item, from), from.at..from.at + from.bytes);
        self.storage_mut(item, to).copy_from(to.at, &carried, 0..to.bytes);
        Ok(())
    }
}
