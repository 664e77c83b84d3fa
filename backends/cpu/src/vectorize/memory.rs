//! Memory accesses. A bundle makes one vector access if its lanes are contiguous. Other lanes are shuffled into place,
//! gathered or scattered, where the processor does that quickly, and otherwise each has an access of its own.

use super::Vectorizer;
use super::guess::BUDGET;
use crate::code::{Features, Isa, Kind, Node, Value};
use crate::frame::{self, lane_bytes};
use crate::kernel::{Access, Inst, Shape, Storage};
use falx_ir::{self as ir, AtomicOp, Op, Order, Type};

/// The largest stride, in lanes, at which loads and shuffles beat a gather instruction, and beat single loads.
const SHUFFLED_STRIDES: [i64; 2] = [4, 8];

impl Vectorizer<'_> {
    fn group_size(&mut self, axis: usize) -> Value {
        match self.kernel.ir.group_size {
            Some(size) => self.b.constant(Type::I64, size[axis].into()),
            None => self.b.word(frame::GROUP_SIZE + axis, Type::I64),
        }
    }

    /// Returns the first lane's index among the work-items whose private memories exist at once, and how many those are.
    fn slot(&mut self, is_kept: bool) -> (Value, Value) {
        let (mut slot, mut slots) = (self.b.constant(Type::I64, 0), self.b.constant(Type::I64, 1));
        if !is_kept {
            return (slot, self.b.constant(Type::I64, self.b.code.lanes as u64));
        }
        for axis in 0..3 {
            let (id, size) = (self.local_id(axis), self.group_size(axis));
            let before = self.b.op(Op::Mul, &[id, slots]);
            (slot, slots) = (self.b.op(Op::Add, &[slot, before]), self.b.op(Op::Mul, &[slots, size]));
        }
        (slot, slots)
    }

    fn lane(&mut self, value: ir::Value, lane: usize) -> Value {
        let lanes = self.vector(value);
        self.b.lane(lanes, lane)
    }

    fn address(&mut self, access: Access, offset: ir::Value, lane: usize) -> Value {
        let memory = &self.kernel.memories[access.memory];
        let (mut start, mut offset) = (self.b.word(memory.word, Type::I64), self.lane(offset, lane));
        if let Storage::Private { bytes, cell, is_kept } = memory.storage {
            let (slot, slots) = self.slot(is_kept);
            let slot = self.b.op_with(Op::Add, slot, lane as u64);
            let before = self.b.op_with(Op::Mul, slot, cell.map_or(bytes as u64, u64::from));
            start = self.b.op(Op::Add, &[start, before]);
            if cell.is_some() {
                offset = self.b.op(Op::Mul, &[offset, slots]);
            }
        }
        self.b.op(Op::Add, &[start, offset])
    }

    /// A scalar address, and a vector of the bytes from there to each lane's.
    fn addresses(&mut self, access: Access, offset: ir::Value) -> [Value; 2] {
        let memory = &self.kernel.memories[access.memory];
        let (start, mut offsets) = (self.b.word(memory.word, Type::I64), self.vector(offset));
        if let Storage::Private { bytes, cell, is_kept } = memory.storage {
            let ((slot, slots), step) = (self.slot(is_kept), cell.map_or(bytes as u64, u64::from));
            if cell.is_some() {
                let slots = self.b.splat(slots);
                offsets = self.b.op(Op::Mul, &[offsets, slots]);
            }
            let first = self.b.op_with(Op::Mul, slot, step);
            let own = self.b.ramp(first, step as i64);
            offsets = self.b.op(Op::Add, &[offsets, own]);
        }
        [start, offsets]
    }

    /// The mask of a vector access, if some lanes may be inactive and the processor can leave them out.
    fn access_mask(&self, access: Access) -> Option<Value> {
        self.mask.filter(|_| self.kernel.features.isa.masks(access.bytes))
    }

    /// The bytes from one lane's address to the next, if that is a constant.
    fn stride(&self, access: Access, offset: ir::Value) -> Option<i64> {
        match (self.kernel.storage(access), self.shapes.value(offset)) {
            _ if self.b.code.lanes == 1 => Some(0),
            (&Storage::Private { cell, .. }, Shape::UNIFORM) => cell.map(i64::from),
            (Storage::Private { .. }, _) => None,
            (_, Shape::Linear(stride)) => Some(stride),
            _ => None,
        }
    }

    /// The address of one lane, or a harmless address if the lane is inactive. A select costs less than a branch.
    fn masked_address(&mut self, access: Access, offset: ir::Value, lane: usize) -> Value {
        let address = self.address(access, offset, lane);
        let Some(mask) = self.mask else { return address };
        let address = self.b.tidied_address(address);
        let (is_active, sink) = (self.b.is_active(mask, lane), self.b.address_of_word(frame::SINK));
        self.b.op(Op::Select, &[is_active, address, sink])
    }

    /// The address of the first lane, and a scalar that is true if the lanes are contiguous, and all active or masked.
    fn contiguous(&mut self, access: Access, offset: ir::Value) -> Option<(Value, Value)> {
        let memory = &self.kernel.memories[access.memory];
        let (address, holds) = match self.stride(access, offset) {
            Some(stride) if stride == i64::from(access.bytes) => {
                (self.address(access, offset, 0), self.b.constant(Type::Bool, 1))
            }
            None if !matches!(memory.storage, Storage::Private { .. }) => {
                let offsets = self.vector(offset);
                let guess = self.guess(offsets, &mut { BUDGET }).filter(|it| it.stride == i64::from(access.bytes))?;
                let start = self.b.word(memory.word, Type::I64);
                (self.b.op(Op::Add, &[start, guess.first]), guess.holds)
            }
            _ => return None,
        };
        let is_full = self.mask.filter(|_| self.access_mask(access).is_none()).map(|mask| self.b.all(mask));
        Some((address, self.b.within(is_full, holds)))
    }

    fn either(&mut self, condition: Value, usual: impl FnOnce(&mut Self), rare: impl FnOnce(&mut Self)) {
        self.b.open();
        usual(self);
        let first = self.b.close();
        self.b.open();
        self.b.push(Node::Rare);
        rare(self);
        let second = self.b.close();
        self.b.push(Node::If(condition, [first, second]));
    }

    fn gather(&mut self, access: Access, offset: ir::Value, ty: Type) -> Value {
        let (features, bytes) = (self.kernel.features, i64::from(access.bytes));
        if features.isa.is_wide() && bytes >= 4 {
            let is_short = |stride: &i64| {
                stride % bytes == 0
                    && (1..=SHUFFLED_STRIDES[usize::from(!features.gathers)]).contains(&(stride / bytes).wrapping_abs())
            };
            if let (Some(stride), None) = (self.stride(access, offset).filter(is_short), self.mask) {
                let address = self.address(access, offset, 0);
                return self.b.load_strided(address, (stride / bytes) as i8, ty);
            }
            if features.gathers {
                let (addresses, mask) = (self.addresses(access, offset), self.active_lanes());
                return self.b.gather(addresses, mask, ty);
            }
        }
        let lanes = 0..self.b.code.lanes;
        let lane = |lane| {
            let address = self.masked_address(access, offset, lane);
            self.b.load(address, access.bytes, ty, false)
        };
        let lanes: Vec<_> = lanes.map(lane).collect();
        self.b.pure(Kind::Pack, ty, true, &lanes)
    }

    /// Only a bundle whose lanes are contiguous prefetches, since any other would need a hint for each.
    pub(super) fn prefetch(&mut self, access: Access, offset: ir::Value) {
        if self.stride(access, offset) == Some(access.bytes.into()) {
            let address = self.address(access, offset, 0);
            self.b.prefetch(address, self.b.code.lanes * usize::from(access.bytes));
        }
    }

    pub(super) fn load(&mut self, access: Access, offset: ir::Value, result: ir::Value) -> Value {
        let ty = self.kernel.ty(result);
        if !self.is_vector(result) {
            let address = self.address(access, offset, 0);
            let value = self.b.load(address, access.bytes, ty, false);
            // A splat right after its load becomes one broadcast instruction. If nothing uses the splat, it is removed.
            self.b.splat(value);
            return value;
        }
        let Some((address, holds)) = self.contiguous(access, offset) else { return self.gather(access, offset, ty) };
        let mask = self.access_mask(access);
        if self.b.code.bits(holds) == Some(1) {
            return self.b.load_masked(address, access.bytes, ty, mask);
        }
        let loaded = self.b.variable(ty, true);
        let whole = |this: &mut Self| {
            let value = this.b.load_masked(address, access.bytes, ty, mask);
            this.b.set(loaded, value);
        };
        self.either(holds, whole, |this| {
            let value = this.gather(access, offset, ty);
            this.b.set(loaded, value);
        });
        self.b.get(loaded)
    }

    pub(super) fn store(&mut self, access: Access, offset: ir::Value, value: ir::Value) {
        if self.stride(access, offset) == Some(0) && self.shapes.value(value) == Shape::UNIFORM {
            let (address, value) = (self.address(access, offset, 0), self.held(value));
            return self.b.store(address, access.bytes, value);
        }
        let scatter = |this: &mut Self| {
            let Features { isa, gathers, .. } = this.kernel.features;
            if isa == Isa::Avx512 && gathers && access.bytes >= 4 && this.b.code.lanes > 1 {
                let (addresses, mask, value) =
                    (this.addresses(access, offset), this.active_lanes(), this.vector(value));
                return this.b.scatter(addresses, mask, value);
            }
            for lane in 0..this.b.code.lanes {
                let (address, value) = (this.masked_address(access, offset, lane), this.lane(value, lane));
                this.b.store(address, access.bytes, value);
            }
        };
        let Some((address, holds)) = self.contiguous(access, offset) else { return scatter(self) };
        let (value, mask) = (self.vector(value), self.access_mask(access));
        let whole = |this: &mut Self| this.b.store_masked(address, access.bytes, mask, value);
        if self.b.code.bits(holds) == Some(1) { whole(self) } else { self.either(holds, whole, scatter) }
    }

    /// Returns the old values, which are meaningless for a store.
    pub(super) fn atomic(&mut self, access: Access, what: AtomicOp, order: Order, inst: &Inst) -> Value {
        let ty = self.kernel.ty(*inst.results.first().unwrap_or_else(|| &inst.args[1]));
        let is_global = *self.kernel.storage(access) == Storage::Global;
        let lane = |this: &mut Self, lane| {
            let address = this.address(access, inst.args[0], lane);
            let mut args = vec![this.b.tidied_address(address)];
            args.extend(inst.args[1..].iter().map(|&arg| this.lane(arg, lane)));
            if is_global {
                return this.b.pinned(Kind::Atomic(what, order), ty, false, &args);
            }
            let address = this.masked_address(access, inst.args[0], lane);
            this.unshared_atomic(address, what, ty, &args[1..])
        };
        if self.b.code.lanes == 1 {
            return lane(self, 0);
        }
        if let (Some(op), [], Some(0), false) =
            (what.combiner(), &inst.results[..], self.stride(access, inst.args[0]), ty.is_float())
        {
            let (address, total) = (self.address(access, inst.args[0], 0), self.total(op, inst.args[1]));
            return match is_global {
                true => self.b.pinned(Kind::Atomic(what, order), ty, false, &[address, total]),
                false => self.unshared_atomic(address, what, ty, &[total]),
            };
        }
        let mut olds = Vec::new();
        for k in 0..self.b.code.lanes {
            let Some(mask) = self.mask.filter(|_| is_global) else {
                olds.push(lane(self, k));
                continue;
            };
            let (is_active, zero) = (self.b.is_active(mask, k), self.b.constant(ty, 0));
            let old = self.b.variable_from(zero);
            self.b.open();
            let value = lane(self, k);
            self.b.set(old, if inst.results.is_empty() { zero } else { value });
            self.b.close_if(is_active);
            olds.push(self.b.get(old));
        }
        self.b.pure(Kind::Pack, ty, true, &olds)
    }

    /// Combines the active lanes' operands into one, so that a single atomic update does the work of all.
    fn total(&mut self, op: Op, operand: ir::Value) -> Value {
        let (ty, mut lanes) = (self.kernel.ty(operand), self.vector(operand));
        let op = if op == Op::Sub { Op::Add } else { op };
        if let (Op::Add, Some(each), Some(mask)) = (op, self.b.code.splatted(lanes), self.mask) {
            let bits = self.b.pure(Kind::Bits, Type::I32, false, &[mask]);
            let count = self.b.op(Op::CountOnes, &[bits]);
            let count = self.b.op_to(if ty == Type::I64 { Op::UExtend } else { Op::Copy }, ty, &[count]);
            return self.b.op(Op::Mul, &[each, count]);
        }
        if let Some(mask) = self.mask {
            let identity = match op {
                Op::And | Op::UMin => ty.mask(),
                Op::SMin => ty.sign_bit() - 1,
                Op::SMax => ty.sign_bit(),
                _ => 0,
            };
            let identity = self.b.like(lanes, identity);
            lanes = self.b.op(Op::Select, &[mask, lanes, identity]);
        }
        let first = self.b.lane(lanes, 0);
        (1..self.b.code.lanes).fold(first, |total, lane| {
            let next = self.b.lane(lanes, lane);
            self.b.op(op, &[total, next])
        })
    }

    /// One thread runs a whole group, so an atomic on its memory is a plain load and store.
    fn unshared_atomic(&mut self, address: Value, what: AtomicOp, ty: Type, args: &[Value]) -> Value {
        let old = self.b.load(address, lane_bytes(ty), ty, false);
        let new = match (what, what.combiner()) {
            (_, Some(op)) => self.b.op(op, &[old, args[0]]),
            (AtomicOp::Load, _) => return old,
            (AtomicOp::CompareSwap, _) => {
                let is_expected = self.b.op(Op::Eq, &[old, args[0]]);
                self.b.op(Op::Select, &[is_expected, args[1], old])
            }
            _ => args[0],
        };
        self.b.store(address, lane_bytes(ty), new);
        old
    }
}
