//! Gives each variable one type of element, since Vulkan cannot cast a pointer to one.
//!
//! The element is as wide as the narrowest access, and a wider access is made in parts. An atomic instruction cannot be
//! split, so it widens the element, and a narrower access then reaches its part of the element atomically.

use rustc_hash::FxHashMap;

use super::atomics::update;
use falx_ir::{AtomicOp, Builder, Inst, Kernel, Kind, Memory, Op, Order, Space, Type, Value};

/// Drivers are slow to compile a large array with an initialiser, and may copy it for each work-item.
const MAX_TABLE_VARIABLE_BYTES: u64 = 256;

/// Whether a memory is reached through a device address, as buffers and large tables are. Any other is a variable.
pub(crate) fn has_address(memory: &Memory) -> bool {
    matches!(*memory, Memory::Constant { bytes, .. } if bytes > MAX_TABLE_VARIABLE_BYTES)
        || memory.space() == Space::Global
}

/// Afterwards all accesses to a variable move the same scalar type, and no access moves a boolean.
pub(super) fn type_variables(kernel: Kernel) -> Kernel {
    let elements = choose_elements(&kernel);
    Builder::map(kernel, |b, inst| {
        if !inst.kind.is_access() {
            return b.push(inst);
        }
        let ty = b.kernel.accessed_type(&inst);
        let element = elements.get(&inst.args[0]).copied().unwrap_or(if ty == Type::Bool { Type::I8 } else { ty });
        let array = Array { base: inst.args[0], element, is_volatile: inst.kind == Kind::VolatileLoad };
        let value = match inst.kind {
            _ if ty == element => return b.push(inst),
            Kind::Store => return array.store(b, inst.args[1], inst.args[2]),
            Kind::Atomic(op, order) => array.update_part(b, op, order, &inst),
            _ => array.load(b, ty, inst.args[1]),
        };
        inst.results.iter().for_each(|&result| b.define(result, value));
    })
}

fn choose_elements(kernel: &Kernel) -> FxHashMap<Value, Type> {
    let (mut elements, mut atomics) = (FxHashMap::<Value, Type>::default(), FxHashMap::<Value, Type>::default());
    kernel.body.walk(&mut |inst| {
        if !inst.kind.is_access() || kernel.memory(inst.args[0]).is_some_and(has_address) {
            return;
        }
        let ty = kernel.accessed_type(inst).lane();
        let ty = if ty.is_float() { ty } else { ty.as_int() };
        let narrower = |known: &mut Type| *known = if *known == ty { ty } else { known.as_int().min(ty.as_int()) };
        elements.entry(inst.args[0]).and_modify(narrower).or_insert(ty);
        if let Kind::Atomic(..) = inst.kind {
            atomics.entry(inst.args[0]).and_modify(|known| *known = ty.max(*known)).or_insert(ty);
        }
    });
    elements.extend(atomics);
    elements
}

#[derive(Clone, Copy)]
struct Array {
    base: Value,
    element: Type,
    is_volatile: bool,
}

impl Array {
    fn load(self, b: &mut Builder, ty: Type, offset: Value) -> Value {
        if let Type::Vector(lane, lanes) = ty {
            return (0..u64::from(lanes)).fold(b.constant(ty, 0), |vector, k| {
                let at = b.offset(offset, k * lane.ty().bytes());
                let (value, k) = (self.load(b, lane.ty(), at), b.constant(Type::I32, k));
                b.op(Op::Insert, &[vector, value, k])
            });
        }
        if ty == self.element {
            return self.load_element(b, offset);
        }
        if ty.bytes() < self.element.bytes() {
            let (at, shift) = self.locate(b, offset);
            let whole = b.atomic(AtomicOp::Load, Order::Relaxed, self.element, &[self.base, at]);
            let bits = b.op(Op::UShr, &[whole.expect("a load gives a value"), shift]);
            return b.reinterpret(bits, ty);
        }
        let bits = self.parts(ty).fold(b.constant(ty.as_int(), 0), |bits, byte| {
            let at = b.offset(offset, byte);
            let part = self.load_element(b, at);
            let part = b.resize(part, false, ty.as_int());
            let part = b.op_with(Op::Shl, part, 8 * byte);
            b.op(Op::Or, &[bits, part])
        });
        b.reinterpret(bits, ty)
    }

    fn load_element(self, b: &mut Builder, offset: Value) -> Value {
        let load = if self.is_volatile { Builder::volatile_load } else { Builder::load };
        load(b, self.element, self.base, offset)
    }

    fn store(self, b: &mut Builder, offset: Value, value: Value) {
        let ty = b.ty(value);
        if let Type::Vector(lane, lanes) = ty {
            for k in 0..u64::from(lanes) {
                let (at, k) = (b.offset(offset, k * lane.ty().bytes()), b.constant(Type::I32, k));
                let value = b.op(Op::Extract, &[value, k]);
                self.store(b, at, value);
            }
        } else if ty == self.element {
            b.store(self.base, offset, value);
        } else if ty.bytes() < self.element.bytes() {
            let (at, shift) = self.locate(b, offset);
            let (others, bits) = self.place(b, value, shift);
            b.atomic(AtomicOp::And, Order::Relaxed, self.element, &[self.base, at, others]);
            b.atomic(AtomicOp::Or, Order::Relaxed, self.element, &[self.base, at, bits]);
        } else {
            let bits = b.to_bits(value);
            for byte in self.parts(ty) {
                let (at, part) = (b.offset(offset, byte), b.op_with(Op::UShr, bits, 8 * byte));
                let part = b.resize(part, false, self.element);
                b.store(self.base, at, part);
            }
        }
    }

    /// Does a 32-bit atomic operation within a 64-bit element, and returns the old value.
    fn update_part(self, b: &mut Builder, op: AtomicOp, order: Order, inst: &Inst) -> Value {
        let ((at, shift), operands) = (self.locate(b, inst.args[1]), &inst.args[2..]);
        let part = |b: &mut Builder, whole: Value| {
            let bits = b.op(Op::UShr, &[whole, shift]);
            b.resize(bits, false, Type::I32)
        };
        let whole = update(b, [self.base, at], (self.element, order), |b, whole| {
            let old = part(b, whole);
            let new = match (op, op.combiner()) {
                (_, Some(combiner)) => b.op(combiner, &[old, operands[0]]),
                (AtomicOp::Load, _) => old,
                (AtomicOp::CompareSwap, _) => {
                    let is_expected = b.op(Op::Eq, &[old, operands[0]]);
                    b.op(Op::Select, &[is_expected, operands[1], old])
                }
                _ => operands[0],
            };
            let (others, bits) = self.place(b, new, shift);
            let kept = b.op(Op::And, &[whole, others]);
            b.op(Op::Or, &[kept, bits])
        });
        part(b, whole)
    }

    /// The offsets of the elements that a value of type `ty` takes.
    fn parts(self, ty: Type) -> impl Iterator<Item = u64> {
        (0..ty.bytes()).step_by(self.element.bytes() as usize)
    }

    /// The offset of the element that holds a byte, and the place of that byte's lowest bit in it.
    fn locate(self, b: &mut Builder, offset: Value) -> (Value, Value) {
        let within = b.op_with(Op::And, offset, self.element.bytes() - 1);
        let shift = b.op_with(Op::Shl, within, 3);
        (b.op(Op::Xor, &[offset, within]), b.resize(shift, false, self.element))
    }

    /// The mask of an element's bits that a part leaves alone, and the part's bits in their place.
    fn place(self, b: &mut Builder, part: Value, shift: Value) -> (Value, Value) {
        let bits = b.to_bits(part);
        let (mask, bits) = (b.constant(self.element, b.ty(bits).mask()), b.resize(bits, false, self.element));
        let [mask, bits] = [mask, bits].map(|it| b.op(Op::Shl, &[it, shift]));
        (b.op(Op::Not, &[mask]), bits)
    }
}
