//! Statements.

use falx::Capabilities;
use falx_ir::{AtomicOp, Builtin, Op, Order, Scope, Type, Value};

use super::{Lowering, line};
use crate::kernels::data::Array;
use crate::kernels::syntax::{COUNTERS, Expression, Guard, Name, Statement, VARIABLES};

impl Lowering<'_> {
    pub(super) fn statements(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    pub(super) fn statement(&mut self, statement: &Statement) {
        *self.statements += 1;
        self.b.at(line(*self.statements));
        match statement {
            Statement::Assign(to, value) => {
                let value = self.typed(value, VARIABLES[*to]);
                self.assign(*to, value);
            }
            Statement::Store(cell, value) => {
                let value = self.typed(value, Type::I32);
                let (base, offset) = self.cell(cell.memory, cell.guard, &cell.index);
                self.b.store(base, offset, value);
            }
            Statement::Point(memory) => self.point(*memory),
            Statement::Atomic { op, order, cell, operands, old } => {
                let count = usize::from(*op != AtomicOp::Load) + usize::from(*op == AtomicOp::CompareSwap);
                let mut args = <[Value; 2]>::from(self.cell(cell.memory, cell.guard, &cell.index)).to_vec();
                args.extend(operands[..count].iter().map(|operand| self.typed(operand, Type::I32)));
                if let Some(value) = self.b.atomic(*op, self.available_order(*order), Type::I32, &args) {
                    self.assign(*old, value);
                }
            }
            Statement::Count { op, order, is_local, is_wide, operand } => {
                self.count(*op, *order, *is_local && self.is_collective, *is_wide, operand)
            }
            Statement::Array { elements, index, to } => self.array(elements, index, *to),
            Statement::If(condition, yes, no) => {
                let condition = self.typed(condition, Type::Bool);
                self.b.open_if(condition);
                self.statements(yes);
                self.b.otherwise();
                self.statements(no);
                self.b.close();
            }
            Statement::Block(name, body) => {
                self.labels.push((*name, self.b.open_block()));
                self.statements(body);
                self.labels.pop();
                self.b.close();
            }
            Statement::Loop { name, turns, bounded, body } => self.repeat(*name, turns, *bounded, body),
            Statement::Accumulate { to, op, turns, places, seed } => {
                self.accumulate(*to, *op, *turns, *places, seed);
            }
            Statement::Idiom(idiom, seed) => self.idiom(*idiom, *seed),
            Statement::Exit(name) => {
                if let Some(&(_, label)) = self.labels.iter().find(|label| label.0 == *name) {
                    self.b.exit(label);
                }
            }
            Statement::Assert(condition) => {
                let condition = self.typed(condition, Type::Bool);
                self.check(condition, condition);
            }
            Statement::Panic => {
                let never = self.b.constant(Type::Bool, 0);
                self.check(never, never);
                self.b.never();
            }
            Statement::Barrier => self.b.barrier(),
            Statement::Share(body) => {
                self.b.barrier();
                self.statements(body);
                self.b.barrier();
            }
            Statement::Exchange { to, value, source } => {
                let (value, source) = (self.typed(value, VARIABLES[*to]), self.member(source, self.size));
                let value = self.b.shuffle(Scope::Group, value, source);
                self.assign(*to, value);
            }
            Statement::Shuffle { to, value, source } => self.shuffle(*to, value, source),
            Statement::Detour { shape, steering, operand, body } => self.detour(*shape, *steering, operand, body),
            Statement::Compare { subject, to, value, source } => self.compare(*subject, *to, value, source),
        }
    }

    pub(super) fn assign(&mut self, to: usize, value: Value) {
        self.uses.assigned[to] = true;
        let (value, start) = (self.cast(value, VARIABLES[to], true), self.b.size(0));
        self.b.store(self.variables[to], start, value);
    }

    fn available_order(&self, order: Order) -> Order {
        if self.shared.capabilities.contains(Capabilities::ATOMIC_ORDERS_AND_SCOPES) { order } else { Order::Relaxed }
    }

    fn count(&mut self, op: AtomicOp, order: Order, is_local: bool, is_wide: bool, operand: &Expression) {
        let (ty, needs) = match (op, is_wide) {
            (AtomicOp::FAdd, false) => (Type::F32, Capabilities::ATOMIC_F32_ADD),
            (AtomicOp::FAdd, true) => (Type::F64, Capabilities::ATOMIC_F64_ADD | Capabilities::ATOMIC_64),
            (_, false) => (Type::I32, Capabilities::empty()),
            (_, true) => (Type::I64, Capabilities::ATOMIC_64),
        };
        if !self.shared.capabilities.contains(needs) || self.shared.available(ty) != ty {
            return;
        }
        // Floats that are small whole numbers add up exactly, in any order.
        let operand = if ty.is_float() { self.index(operand, 4, Guard::Wrap) } else { self.typed(operand, ty) };
        let operand = self.cast(operand, ty, false);
        let local = (self.shared.counters, self.b.size(0));
        let (base, first) = if is_local { local } else { self.shared.arrays[Array::Counters as usize] };
        let counter = COUNTERS.iter().position(|ops| ops.contains(&op)).expect("the operation has a counter");
        let word = 2 * counter as u64 + u64::from(is_wide);
        self.uses.local_counters.extend(is_local.then_some(word));
        let offset = self.b.offset(first, 8 * word);
        self.b.atomic(op, self.available_order(order), ty, &[base, offset, operand]);
    }

    fn array(&mut self, elements: &[Expression; 2], index: &Expression, to: usize) {
        let ty = self.shared.available(VARIABLES[to]);
        let (array, start) = (self.b.variable(ty.array(2)), self.b.size(0));
        for (position, element) in (0..).zip(elements) {
            let (value, at) = (self.typed(element, ty), self.b.size(position * ty.bytes()));
            self.b.store(array, at, value);
        }
        let index = self.index(index, 2, Guard::Recheck);
        let (base, offset) = self.indexed((array, start), index, ty.bytes());
        let value = self.b.load(ty, base, offset);
        self.assign(to, value);
    }

    fn repeat(&mut self, name: Name, turns: &Expression, bounded: bool, body: &[Statement]) {
        let (turns, counter, zero) = (self.index(turns, 5, Guard::Wrap), self.b.variable(Type::I64), self.b.size(0));
        self.b.store(counter, zero, zero);
        let label = self.b.open_loop(bounded);
        let turn = self.b.load(Type::I64, counter, zero);
        let (goes_on, next) = (self.b.op(Op::ULt, &[turn, turns]), self.b.op_with(Op::Add, turn, 1));
        self.b.exit_unless(goes_on, label);
        self.b.store(counter, zero, next);
        self.labels.push((name, label));
        self.turns.push((name, turn));
        self.statements(body);
        self.labels.pop();
        self.turns.pop();
        self.b.close();
    }

    /// The terms of a sum have mixed signs and sizes, and those of a product lie near 1, so another order gives other bits.
    fn accumulate(&mut self, to: usize, op: Op, turns: u64, places: u64, seed: &Expression) {
        let ty = self.shared.available(VARIABLES[to]);
        if !ty.is_float() {
            return;
        }
        let float = |this: &mut Self, value: f32| this.b.constant(ty, ty.float_bits(value.into()));
        let (seed, zero, one) = (self.typed(seed, Type::I32), self.b.size(0), float(self, 1.0));
        let (totals, counter) = (self.b.variable(ty.array(places)), self.b.variable(Type::I64));
        let more = self.b.op_with(Op::And, self.shared.argument, 7);
        let turns = self.b.op_with(Op::Add, more, turns);
        let place = |this: &mut Self, number: Value| {
            let index = this.b.op_with(Op::And, number, places - 1);
            this.b.op_with(Op::Mul, index, ty.bytes())
        };
        for number in 0..places {
            let at = self.b.size(number * ty.bytes());
            self.b.store(totals, at, one);
        }
        self.b.store(counter, zero, zero);

        let label = self.b.open_loop(false);
        let turn = self.b.load(Type::I64, counter, zero);
        let (goes_on, next) = (self.b.op(Op::ULt, &[turn, turns]), self.b.op_with(Op::Add, turn, 1));
        self.b.exit_unless(goes_on, label);
        self.b.store(counter, zero, next);
        let bits = self.b.resize(turn, false, Type::I32);
        let bits = self.b.op(Op::Xor, &[bits, seed]);
        let bits = self.b.op_with(Op::Mul, bits, 0x9e37_79b9);
        let factors = [self.b.convert(Op::SToF, bits, ty), float(self, 1.1e-11)];
        let mut term = self.b.op(Op::FMul, &factors);
        if matches!(op, Op::FMul | Op::FDiv) {
            term = self.b.op(Op::FAdd, &[term, one]);
        }
        let slot = place(self, turn);
        let so_far = self.b.load(ty, totals, slot);
        let so_far = self.b.op(op, &[so_far, term]);
        self.b.store(totals, slot, so_far);
        self.b.close();

        let slot = place(self, more);
        let value = self.b.load(ty, totals, slot);
        self.assign(to, value);
    }

    /// Makes two shuffles whose results do not depend on the sub-group's size. The first reads the source's lane number,
    /// which must equal the source. The second reads the value from the work-item's own lane.
    fn shuffle(&mut self, to: usize, value: &Expression, source: &Expression) {
        let value = self.typed(value, VARIABLES[to]);
        let (lane, size) = (self.b.builtin(Builtin::Lane), self.b.sub_group_size());
        let lane = self.b.resize(lane, false, Type::I64);
        let source = self.member(source, size);
        let theirs = self.b.shuffle(Scope::SubGroup, lane, source);
        let is_right = self.b.op(Op::Eq, &[theirs, source]);
        let mine = self.b.shuffle(Scope::SubGroup, value, lane);
        let wrong = self.b.constant(self.b.ty(value), 0x5555_5555_5555_5555);
        let value = self.b.op(Op::Select, &[is_right, mine, wrong]);
        self.assign(to, value);
    }
}
