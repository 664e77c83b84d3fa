//! Atomic accesses.

use falx_spirv_decode::{AtomicOp, Combine, Space, UnaryOp};

use super::{Halt, Item, Machine};
use crate::bytecode::{AtomicStep, Position};
use crate::eval;
use crate::race::AccessKind;

impl Machine<'_> {
    pub(super) fn atomic(&mut self, item: &mut Item, here: Position, step: &AtomicStep) -> Result<(), Halt> {
        let (op, bits) = (step.op, step.access.bytes * 8);
        let intent = if op == AtomicOp::Load { AccessKind::AtomicRead } else { AccessKind::AtomicWrite };
        let place = self.place(item, here, step.access, intent)?;
        let value = self.defined(item, here, item.get(step.value), "stores")?;
        let comparator = self.defined(item, here, item.get(step.comparator), "compares with")?;

        // A shader may store a part of a local word by clearing its bits and setting them, and so write the word first.
        let clears =
            op == AtomicOp::Combine(Combine::And) && self.kernel.shader.is_some() && place.region.space == Space::Local;
        let old = self.read(item, here, place, clears || matches!(op, AtomicOp::Store | AtomicOp::Exchange));
        let add = |amount| eval::combine(Combine::IAdd, bits, old.bits, amount);
        let new = match op {
            AtomicOp::Load => None,
            AtomicOp::Store | AtomicOp::Exchange => Some(value),
            AtomicOp::CompareExchange => (old.bits == comparator).then_some(value),
            AtomicOp::Increment => Some(add(value)),
            AtomicOp::Decrement | AtomicOp::Sub => Some(add(eval::unary(UnaryOp::SNegate, bits, value))),
            AtomicOp::Combine(combine) => Some(eval::combine(combine, bits, old.bits, value)),
        };
        item.set(step.to, old);

        // The access is ordered after what it acquires, and is included in what it releases.
        let (space, location) = (place.region.space, (place.region.memory, place.at));
        let (ordering, reads) = (if new.is_some() { step.ordering } else { step.unequal }, op != AtomicOp::Store);
        if reads && place.is_shared() {
            self.order.read(&mut item.observer, space, location, ordering);
        }
        let kind = if new.is_some() { AccessKind::AtomicWrite } else { AccessKind::AtomicRead };
        self.record_access(item, here, place, kind);
        if let Some(new) = new {
            self.storage_mut(item, place).store(place.at, step.access.bytes, new, true);
            if place.is_shared() {
                self.order.write(&item.observer, space, location, ordering, reads);
            }
        }
        Ok(())
    }
}
