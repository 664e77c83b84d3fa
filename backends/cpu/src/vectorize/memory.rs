//! Loads and stores. A bundle makes one vector access if its lanes are contiguous, and else gathers or scatters them.

use super::Vectorizer;
use super::guess::BUDGET;
use crate::code::{Kind, Node, Value, ramp};
use crate::frame::{self, CACHE_LINE};
use crate::kernel::{Access, Inst, Shape, Storage};
use falx_ir::{self as ir, Op, Type};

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

    pub(super) fn lane(&mut self, value: ir::Value, lane: usize) -> Value {
        let lanes = self.vector(value);
        self.b.lane(lanes, lane)
    }

    pub(super) fn address(&mut self, access: Access, offset: ir::Value, lane: usize) -> Value {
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
    pub(super) fn stride(&self, access: Access, offset: ir::Value) -> Option<i64> {
        match (self.kernel.storage(access), self.shapes.value(offset)) {
            _ if self.b.code.lanes == 1 => Some(0),
            (&Storage::Private { cell, .. }, Shape::UNIFORM) => cell.map(i64::from),
            (Storage::Private { .. }, _) => None,
            (_, Shape::Linear(stride)) => Some(stride),
            _ => None,
        }
    }

    /// The address of one lane, or a harmless address if the lane is inactive. A select costs less than a branch.
    pub(super) fn masked_address(&mut self, access: Access, offset: ir::Value, lane: usize) -> Value {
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
                let guess = self.guess(offsets, &mut { BUDGET }).filter(|it| it.stride == i64::from(access.bytes));
                let (first, holds) = guess.map(|it| (it.first, it.holds)).or_else(|| {
                    let side_by_side = ramp(Type::I64, 0, access.bytes.into(), self.b.code.lanes);
                    self.pattern(offsets).filter(|it| it.steps == side_by_side).map(|it| (it.base, it.holds))
                })?;
                let start = self.b.word(memory.word, Type::I64);
                (self.b.op(Op::Add, &[start, first]), holds)
            }
            _ => return None,
        };
        let is_full = self.mask.filter(|_| self.access_mask(access).is_none()).map(|mask| self.b.all(mask));
        Some((address, self.b.within(is_full, holds)))
    }

    /// Runs `usual` if a scalar is true, and else `rare`.
    fn either(&mut self, condition: Value, usual: impl FnOnce(&mut Self), rare: impl FnOnce(&mut Self)) {
        if self.b.code.bits(condition) == Some(1) {
            return usual(self);
        }
        self.b.open();
        usual(self);
        let first = self.b.close();
        self.b.open();
        self.b.push(Node::Rare);
        rare(self);
        let second = self.b.close();
        self.b.push(Node::If(condition, [first, second]));
    }

    /// The same for two ways to make a vector.
    fn either_vector(
        &mut self,
        condition: Value,
        ty: Type,
        usual: impl FnOnce(&mut Self) -> Value,
        rare: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if self.b.code.bits(condition) == Some(1) {
            return usual(self);
        }
        let result = self.b.variable(ty, true);
        let keep = |this: &mut Self, value: Value| this.b.set(result, value);
        self.either(
            condition,
            |this| {
                let value = usual(this);
                keep(this, value)
            },
            |this| {
                let value = rare(this);
                keep(this, value)
            },
        );
        self.b.get(result)
    }

    /// The same addresses with constant offsets, and a scalar that is true if they are right.
    fn at_constant_offsets(&mut self, [start, offsets]: [Value; 2]) -> Option<([Value; 2], Value)> {
        let pattern = self.mask.is_none().then(|| self.pattern(offsets))??;
        Some((
            [self.b.op(Op::Add, &[start, pattern.base]), self.b.constant_vector(Type::I64, &pattern.steps)],
            pattern.holds,
        ))
    }

    fn gather(&mut self, access: Access, offset: ir::Value, ty: Type) -> Value {
        if self.kernel.features.isa.is_wide() {
            let (addresses, is_padded) = (self.addresses(access, offset), self.kernel.storage(access).is_padded());
            let from = |addresses: [Value; 2]| {
                move |this: &mut Self| this.b.gather(addresses, this.mask, access.bytes, ty, is_padded)
            };
            return match self.at_constant_offsets(addresses) {
                Some((constant, holds)) => self.either_vector(holds, ty, from(constant), from(addresses)),
                None => from(addresses)(self),
            };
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
        let whole = |this: &mut Self| {
            let loaded = this.b.load_masked(address, access.bytes, ty, mask);
            this.b.repeatable.extend((mask.is_none() && this.kernel.usage.is_unchanged(access)).then_some(loaded));
            loaded
        };
        self.either_vector(holds, ty, whole, |this| this.gather(access, offset, ty))
    }

    pub(super) fn load_records(&mut self, access: Access, load: &Inst) {
        let ty = self.kernel.ty(load.results[0]);
        if !self.is_vector(load.results[0]) {
            // Every lane reads the same record, as when the varying terms of its index cancel.
            let start = self.address(access, load.args[0], 0);
            let bytes = access.bytes / load.results.len() as u8;
            for (k, &result) in (0..).zip(load.results.iter()) {
                let address = self.b.op_with(Op::Add, start, k * u64::from(bytes));
                let field = self.b.load(address, bytes, ty, false);
                self.values.insert(result, field);
            }
            return;
        }
        let addresses = self.addresses(access, load.args[0]);
        let fields = self.b.gather_records(addresses, self.mask, ty);
        self.values.extend(load.results.iter().copied().zip(fields));
    }

    pub(super) fn store_records(&mut self, access: Access, store: &Inst) {
        let addresses = self.addresses(access, store.args[0]);
        let fields: Vec<Value> = store.args[1..].iter().map(|&field| self.vector(field)).collect();
        self.b.scatter_records(addresses, self.mask, &fields);
    }

    fn scatter(&mut self, access: Access, offset: ir::Value, value: ir::Value) {
        if self.kernel.features.isa.is_wide() && self.b.code.lanes > 1 {
            let (addresses, value) = (self.addresses(access, offset), self.vector(value));
            let to = |addresses: [Value; 2]| {
                move |this: &mut Self| this.b.scatter(addresses, this.mask, access.bytes, value)
            };
            return match self.at_constant_offsets(addresses) {
                Some((constant, holds)) => self.either(holds, to(constant), to(addresses)),
                None => to(addresses)(self),
            };
        }
        for lane in 0..self.b.code.lanes {
            let (address, value) = (self.masked_address(access, offset, lane), self.lane(value, lane));
            self.b.store(address, access.bytes, value);
        }
    }

    /// Stores lanes that lie side by side, past the caches if the launch asks for that and they fill whole lines.
    fn store_whole(&mut self, access: Access, address: Value, value: Value) {
        let (mask, bytes) = (self.access_mask(access), usize::from(access.bytes));
        if !self.kernel.streams.contains(access)
            || mask.is_some()
            || bytes < 4
            || bytes * self.b.code.lanes < CACHE_LINE
        {
            return self.b.store_masked(address, access.bytes, mask, value);
        }
        let args = [self.b.tidied_address(address), self.b.word(frame::STREAM_MASK, Type::I64)];
        let excess = self.b.op(Op::And, &args);
        let streams = self.b.op_with(Op::Eq, excess, 0);
        let arms = [true, false].map(|streams| {
            self.b.open();
            if streams {
                self.b.stream(address, value)
            } else {
                self.b.store(address, access.bytes, value)
            }
            self.b.close()
        });
        self.b.push(Node::If(streams, arms));
    }

    pub(super) fn store(&mut self, access: Access, offset: ir::Value, value: ir::Value) {
        if self.stride(access, offset) == Some(0) && self.shapes.value(value) == Shape::UNIFORM {
            let (address, value) = (self.address(access, offset, 0), self.held(value));
            return self.b.store(address, access.bytes, value);
        }
        let Some((address, holds)) = self.contiguous(access, offset) else {
            return self.scatter(access, offset, value);
        };
        let lanes = self.vector(value);
        self.either(holds, |this| this.store_whole(access, address, lanes), |this| this.scatter(access, offset, value));
    }
}
