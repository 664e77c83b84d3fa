//! Lowers one instruction to steps, a scalar at a time.

use falx_hal::{Capabilities, Error, Result};
use falx_spirv_decode::{
    Atomic, AtomicOp, BuiltIn, Collective, Combine, Conversion, Group, Instruction, IntOp, Math, Number, Operation,
    Rounding, Scope, Space, Type, ValueId,
};

use super::values::accesses;
use super::{Lowering, capabilities};
use crate::bytecode::{Access, AtomicStep, Register, Rendezvous, RendezvousOp, Step};

const RESIZE: Conversion =
    Conversion { from: Number::Unsigned, to: Number::Unsigned, saturated: false, rounding: Rounding::RTZ };

impl Lowering<'_> {
    /// Emits one step for each scalar of `result`. A scalar operand is broadcast.
    pub(super) fn each<const N: usize>(
        &mut self,
        result: ValueId,
        operands: [ValueId; N],
        step: impl Fn(Register, [Register; N]) -> Step,
    ) -> Result<()> {
        let mut firsts = [0; N];
        for (first, operand) in firsts.iter_mut().zip(operands) {
            *first = self.register(operand)?;
        }
        let (to, counts) = (self.register(result)?, operands.map(|operand| self.scalars(operand)));
        for lane in 0..self.scalars(result) {
            self.emit(step(to + lane, std::array::from_fn(|n| firsts[n] + if counts[n] > 1 { lane } else { 0 })));
        }
        Ok(())
    }

    /// Makes `result` an alias of `value`'s registers. Blocks are lowered after their dominators, so `result` has no
    /// registers yet, and whenever `value` is recomputed, `result` is redefined before its next use.
    fn alias(&mut self, result: ValueId, value: ValueId, first_scalar: u32) -> Result<()> {
        self.registers_of[result.0] = Some(self.register(value)? + first_scalar);
        Ok(())
    }

    pub(super) fn need(&self, any: Capabilities, what: &str) -> Result<()> {
        capabilities::need(self.device, &self.kernel.name, any, what)
    }

    pub(super) fn instruction(&mut self, instruction: &Instruction) -> Result<()> {
        capabilities::check_halves(self.module, instruction)?;
        match (&instruction.operation, instruction.result) {
            (&Operation::Store { pointer, value, align, is_private }, _) => {
                let (from, pointer) = (self.register(value)?, self.register(pointer)?);
                for (from, access) in (from..).zip(accesses(&self.module.types, self.module[value].ty, pointer, align))
                {
                    self.emit(Step::Store { from, access: Access { is_private, ..access } });
                }
            }
            (&Operation::CopyMemory { target, source, count, bytes }, _) => {
                let (target, source) = (self.register(target)?, self.register(source)?);
                let count = self.register_or(count, 1)?;
                self.emit(Step::CopyMemory { target, source, count, bytes });
            }
            (&Operation::Atomic(atomic), result) => self.atomic(atomic, result)?,
            (&Operation::Fence(ordering), _) => self.emit(Step::Fence(ordering)),
            (&Operation::Barrier(scope, ordering), _) => {
                self.rendezvous(scope, true, RendezvousOp::Barrier(ordering))?
            }
            (operation, Some(result)) => {
                if !(self.kernel.shader.is_some() && self.shader_floats(operation, result)?) {
                    self.computation(operation, result)?;
                }
            }
            (_, None) => {}
        }
        Ok(())
    }

    fn register_or(&mut self, value: Option<ValueId>, otherwise: u64) -> Result<Register> {
        match value {
            Some(value) => self.register(value),
            None => self.literal(otherwise),
        }
    }

    fn computation(&mut self, operation: &Operation, result: ValueId) -> Result<()> {
        let (module, to_bits) = (self.module, self.bits(result));
        match *operation {
            Operation::Copy(value) => self.alias(result, value, 0)?,
            Operation::Bitcast(value) => self.bitcast(result, value)?,
            Operation::Extract { composite, first_scalar } => self.alias(result, composite, first_scalar)?,
            Operation::Unary(op, value) => {
                let bits = self.bits(value);
                self.each(result, [value], |to, [a]| Step::Unary { op, bits, to, a })?;
            }
            Operation::Int { op, operands, no_signed_wrap, no_unsigned_wrap } => {
                let bits = to_bits;
                self.each(result, operands, |to, [a, b]| Step::Int { op, bits, to, a, b })?;
                let is_remainder = self.kernel.shader.is_some() && matches!(op, IntOp::SRem | IntOp::SMod);
                for (signed, _) in [(true, no_signed_wrap || is_remainder), (false, no_unsigned_wrap)]
                    .into_iter()
                    .filter(|flag| flag.1)
                {
                    self.each(result, operands, |to, [a, b]| Step::NoWrap { op, bits, signed, to, a, b })?;
                }
            }
            Operation::Float(op, operands) => {
                self.each(result, operands, |to, [a, b]| Step::Float { op, bits: to_bits, to, a, b })?;
            }
            Operation::Compare(comparison, operands) => {
                let bits = self.bits(operands[0]);
                self.each(result, operands, |to, [a, b]| Step::Compare { comparison, bits, to, a, b })?;
            }
            Operation::Convert(conversion, value) => {
                let bits = self.bits(value);
                if conversion == RESIZE && bits <= to_bits {
                    return self.alias(result, value, 0);
                }
                self.each(result, [value], |to, [a]| Step::Convert { conversion, bits, to_bits, to, a })?;
            }
            Operation::Select { condition, operands: [a, b] } => {
                self.each(result, [condition, a, b], |to, [condition, a, b]| Step::Select { to, condition, a, b })?;
            }
            Operation::Fold(op, value) => {
                let first = self.register(value)?;
                let mut a = first;
                for b in first + 1..first + self.scalars(value) {
                    a = self.temporary(|to| Step::Int { op, bits: 1, to, a, b })?;
                }
                self.registers_of[result.0] = Some(a);
            }
            Operation::Dot(operands) => self.dot(result, operands)?,
            Operation::WideProduct { is_signed, operands: [x, y] } => {
                let (bits, to, a, b) = (self.bits(x), self.register(result)?, self.register(x)?, self.register(y)?);
                let function = if is_signed { Math::s_mul_hi } else { Math::u_mul_hi };
                self.emit(Step::Int { op: IntOp::Mul, bits, to, a, b });
                self.emit(Step::Math { function, bits, stored: false, to: to + 1, operands: [a, b, b] });
            }
            Operation::Math(function, ref operands) => self.math(function, result, operands)?,

            Operation::Insert { part, composite, first_scalar } => {
                let (to, whole, from) = (self.register(result)?, self.register(composite)?, self.register(part)?);
                self.moves(to, whole, self.scalars(result))?;
                self.moves(to + first_scalar, from, self.scalars(part))?;
            }
            Operation::Construct(ref parts) => {
                let mut to = self.register(result)?;
                for &part in parts {
                    let from = self.register(part)?;
                    self.moves(to, from, self.scalars(part))?;
                    to += self.scalars(part);
                }
            }
            Operation::Shuffle(ref elements) => {
                for (to, element) in (self.register(result)?..).zip(elements) {
                    if let Some((vector, index)) = *element {
                        let from = self.register(vector)? + index;
                        self.emit(Step::Move { to, from });
                    }
                }
            }
            Operation::ExtractDynamic { vector, index } => {
                let (to, first, index) = (self.register(result)?, self.register(vector)?, self.register(index)?);
                self.emit(Step::ExtractElement { to, first, count: self.scalars(vector), index });
            }
            Operation::InsertDynamic { vector, element, index } => {
                let (first, whole, count) = (self.register(result)?, self.register(vector)?, self.scalars(vector));
                let (from, index) = (self.register(element)?, self.register(index)?);
                self.moves(first, whole, count)?;
                self.emit(Step::InsertElement { from, first, count, index });
            }

            Operation::Variable => self.enter_variable(result)?,
            Operation::BuiltIn(name) => self.built_in(name, result)?,
            Operation::Offset { base, bytes, ref strides } => {
                let mut base = self.register(base)?;
                if bytes != 0 {
                    let index = self.literal(bytes)?;
                    base = self.temporary(|to| Step::Offset { to, base, index, bits: 64, stride: 1 })?;
                }
                for stride in strides {
                    let (index, bits) = (self.register(stride.index)?, self.bits(stride.index));
                    base = self.temporary(|to| Step::Offset { to, base, index, bits, stride: stride.bytes })?;
                }
                self.registers_of[result.0] = Some(base);
            }
            Operation::Load { pointer, align, is_private, .. } => {
                let (to, pointer) = (self.register(result)?, self.register(pointer)?);
                for (to, access) in (to..).zip(accesses(&module.types, module[result].ty, pointer, align)) {
                    self.emit(Step::Load { to, access: Access { is_private, ..access } });
                }
            }
            Operation::Call(function, ref arguments) => {
                for (&parameter, &argument) in module.functions[function.0].parameters.iter().zip(arguments) {
                    let (to, from) = (self.register(parameter)?, self.register(argument)?);
                    self.moves(to, from, self.scalars(argument))?;
                }
                let (callee, to) = (self.callee(function)?, self.register(result)?);
                self.emit(Step::Call(callee.start));
                self.moves(to, callee.result, self.scalars(result))?;
            }
            Operation::Group(group) => self.group(group, result)?,
            Operation::Tile(tile) => self.tile(tile, result)?,
            Operation::Store { .. }
            | Operation::CopyMemory { .. }
            | Operation::Atomic(_)
            | Operation::Fence(_)
            | Operation::Barrier(..) => {}
        }
        Ok(())
    }

    fn bitcast(&mut self, result: ValueId, value: ValueId) -> Result<()> {
        let (bits, to_bits) = (self.bits(value), self.bits(result));
        if bits == to_bits {
            return self.alias(result, value, 0);
        }
        let (first, target) = (self.register(value)?, self.register(result)?);
        let ratio = u32::from(bits.max(to_bits) / bits.min(to_bits));
        for lane in 0..self.scalars(result) {
            if bits > to_bits {
                let (a, b) = (first + lane / ratio, self.literal(u64::from(lane % ratio) * u64::from(to_bits))?);
                let a = self.temporary(|to| Step::Int { op: IntOp::ShiftRightLogical, bits, to, a, b })?;
                self.emit(Step::Convert { conversion: RESIZE, bits, to_bits, to: target + lane, a });
                continue;
            }
            let (to, width) = (target + lane, self.literal(bits.into())?);
            self.emit(Step::Move { to, from: first + lane * ratio + ratio - 1 });
            for b in (first + lane * ratio..first + (lane + 1) * ratio - 1).rev() {
                self.emit(Step::Int { op: IntOp::ShiftLeft, bits: to_bits, to, a: to, b: width });
                self.emit(Step::Int { op: IntOp::Or, bits: to_bits, to, a: to, b });
            }
        }
        Ok(())
    }

    fn built_in(&mut self, name: BuiltIn, result: ValueId) -> Result<()> {
        if (BuiltIn::SubgroupSize as u32..=BuiltIn::SubgroupLocalInvocationId as u32).contains(&(name as u32)) {
            self.need(capabilities::ANY_SUB_GROUPS, "sub-groups")?;
        }
        let known = self.kernel.built_ins.iter().find(|built_in| built_in.0 == name).map(|built_in| built_in.1);
        let first = known.map_or_else(|| self.fresh(3), Ok)?;
        if known.is_none() {
            self.kernel.built_ins.push((name, first));
        }
        self.registers_of[result.0] = Some(first);
        Ok(())
    }

    fn atomic(&mut self, atomic: Atomic, result: Option<ValueId>) -> Result<()> {
        let (Atomic { op, ordering, .. }, module) = (atomic, self.module);
        let Some(ty) = result.or(atomic.value).map(|value| module[value].ty) else { return Ok(()) };
        match (op, &module.types[ty]) {
            (AtomicOp::Combine(Combine::FAdd), Type::Float(32)) => {
                self.need(Capabilities::ATOMIC_F32_ADD, "atomic addition of f32")?;
            }
            (AtomicOp::Combine(Combine::FAdd), _) => {
                self.need(Capabilities::ATOMIC_F64_ADD, "atomic addition of f64")?
            }
            (_, Type::Int(64) | Type::Float(64)) => self.need(Capabilities::ATOMIC_64, "64-bit atomics")?,
            _ => {}
        }
        let is_global = matches!(module.types.pointer(module[atomic.pointer].ty), Some((Space::Global, _)));
        if self.kernel.shader.is_some() && ordering.scope < if is_global { Scope::Device } else { Scope::WorkGroup } {
            return Err(Error::Unsupported("an atomic access whose scope is smaller than that of its memory".into()));
        }
        let access = accesses(&module.types, ty, self.register(atomic.pointer)?, module.types.layout(ty).align)[0];
        let to = match result {
            Some(result) => self.register(result)?,
            None => self.fresh(1)?,
        };
        let value = self.register_or(atomic.value, 1)?;
        let comparator = self.register_or(atomic.comparator.map(|(value, _)| value), 0)?;
        let unequal = atomic.comparator.map_or(ordering, |(_, unequal)| unequal);
        self.emit(Step::Atomic(self.kernel.atomics.len() as u32));
        self.kernel.atomics.push(AtomicStep { op, access, to, value, comparator, ordering, unequal });
        Ok(())
    }

    pub(super) fn rendezvous(&mut self, scope: Scope, is_uniform: bool, operation: RendezvousOp) -> Result<()> {
        if scope == Scope::SubGroup {
            self.need(capabilities::ANY_SUB_GROUPS, "sub-groups")?;
        }
        self.emit(Step::Rendezvous(self.kernel.rendezvous.len() as u32));
        let is_uniform = is_uniform || scope != Scope::SubGroup || self.has_whole_sub_groups;
        self.kernel.rendezvous.push(Rendezvous { scope, is_uniform, operation });
        Ok(())
    }

    fn group(&mut self, group: Group, result: ValueId) -> Result<()> {
        let (first, target, bits) = (self.register(group.value)?, self.register(result)?, self.bits(result));
        for lane in 0..self.scalars(group.value) {
            let (to, value) = (target + lane, first + lane);
            let operation = match group.collective {
                Collective::Ballot => {
                    self.need(falx_hal::Capabilities::SUB_GROUP_BALLOT, "ballots")?;
                    RendezvousOp::Ballot { to, value }
                }
                Collective::Combine(op, scan) => RendezvousOp::Combine { op, scan, bits, to, value },
                Collective::Fetch(route, index) => {
                    let (dimensions, index) = (self.scalars(index), self.register(index)?);
                    RendezvousOp::Fetch { route, to, value, index, dimensions }
                }
            };
            self.rendezvous(group.scope, group.is_uniform, operation)?;
        }
        Ok(())
    }
}
