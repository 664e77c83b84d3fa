//! Expressions, with all that devices may do differently taken out: NaN's bits, and the sign of `fmin`'s zero.

use falx_ir::{Op, Signature, Site, Type, Value};

use super::{Address, Lowering, TABLE};
use crate::kernels::data::Array;
use crate::kernels::syntax::{CELLS, Expression, Form, Guard, INPUT_WORDS, Memory, VARIABLES};

impl Lowering<'_> {
    /// The expression, converted to `ty`.
    pub(super) fn typed(&mut self, expression: &Expression, ty: Type) -> Value {
        let value = self.expression(expression);
        self.cast(value, ty, false)
    }

    fn expression(&mut self, Expression { form, operands }: &Expression) -> Value {
        match *form {
            Form::Constant(ty, bits) if self.shared.available(ty) == ty => self.b.constant(ty, bits),
            Form::Constant(ty, bits) => self.b.constant(ty.as_int(), bits),
            Form::Variable(index) => self.variable(index),
            Form::Argument => self.shared.argument,
            Form::Builtin(builtin) => self.b.builtin(builtin),
            Form::Turn(name) => self.turns.iter().find(|turn| turn.0 == name).map_or(self.size, |turn| turn.1),
            Form::Op(op, ty) => self.operation(op, ty, operands),
            Form::Divide(op, ty, guard) => self.divide(op, ty, guard, operands),
            Form::Cast { to, signed } => {
                let value = self.expression(&operands[0]);
                self.cast(value, to, signed)
            }
            Form::Bits(ty) => {
                let value = self.expression(&operands[0]);
                let bits = self.bits(value);
                let value = self.b.reinterpret(bits, self.shared.available(ty));
                self.quiet(value)
            }
            Form::Input(ty, guard) => {
                let ty = self.shared.available(ty);
                let index = self.index(&operands[0], 8 * INPUT_WORDS as u64 / ty.bytes(), guard);
                self.input(ty, index)
            }
            Form::Table(guard) => {
                let (index, start) = (self.index(&operands[0], TABLE.len() as u64, guard), self.b.size(0));
                let address = self.indexed((self.shared.table, start), index, 4);
                self.word(address)
            }
            Form::Cell(memory, guard) => {
                let address = self.cell(memory, guard, &operands[0]);
                self.word(address)
            }
            Form::Either => {
                let (condition, start) = (self.typed(&operands[0], Type::Bool), self.b.size(0));
                let (base, offset) = self.shared.arrays[Array::Input as usize];
                let base = self.b.op(Op::Select, &[condition, base, self.shared.table]);
                let offset = self.b.op(Op::Select, &[condition, offset, start]);
                let index = self.index(&operands[1], TABLE.len() as u64, Guard::Wrap);
                let address = self.indexed((base, offset), index, 4);
                self.word(address)
            }
            Form::Peer(memory) => {
                let (peer, index) =
                    (self.member(&operands[0], self.size), self.index(&operands[1], CELLS, Guard::Wrap));
                let first = self.cells(memory, peer);
                let address = self.indexed(first, index, 4);
                self.word(address)
            }
        }
    }

    fn word(&mut self, (base, offset): Address) -> Value {
        self.b.load(Type::I32, base, offset)
    }

    pub(super) fn variable(&mut self, index: usize) -> Value {
        let start = self.b.size(0);
        self.b.load(self.shared.available(VARIABLES[index]), self.variables[index], start)
    }

    pub(super) fn input(&mut self, ty: Type, index: Value) -> Value {
        let (base, offset) = self.element(Array::Input, index, ty.bytes());
        let bits = self.b.load(if ty == Type::Bool { Type::I8 } else { ty }, base, offset);
        let value = self.cast(bits, ty, false);
        self.quiet(value)
    }

    /// The value, with one NaN for all.
    fn quiet(&mut self, value: Value) -> Value {
        let nan = match self.b.ty(value) {
            Type::F32 => self.b.constant(Type::F32, f32::NAN.to_bits().into()),
            Type::F64 => self.b.constant(Type::F64, f64::NAN.to_bits()),
            _ => return value,
        };
        let is_nan = self.b.op(Op::FNe, &[value, value]);
        self.b.op(Op::Select, &[is_nan, nan, value])
    }

    /// The bits of a value, with all ones for NaN. A compiler may put one NaN for another, so none is left to chance.
    pub(super) fn bits(&mut self, value: Value) -> Value {
        let bits = self.b.to_bits(value);
        if !self.b.ty(value).is_float() {
            return bits;
        }
        let (is_nan, ones) = (self.b.op(Op::FNe, &[value, value]), self.b.constant(self.b.ty(bits), u64::MAX));
        self.b.op(Op::Select, &[is_nan, ones, bits])
    }

    pub(super) fn cast(&mut self, value: Value, to: Type, signed: bool) -> Value {
        let (from, to) = (self.b.ty(value), self.shared.available(to));
        match (from.is_float(), to.is_float()) {
            _ if from == to => value,
            _ if to == Type::Bool => {
                let bits = self.bits(value);
                let lowest = self.b.op_with(Op::And, bits, 1);
                self.b.op_with(Op::Ne, lowest, 0)
            }
            (true, true) => self.b.convert(Op::FConvert, value, to),
            (true, false) => self.b.convert(if signed { Op::FToS } else { Op::FToU }, value, to),
            (false, true) => {
                let value = self.b.resize(value, false, from.as_int());
                self.b.convert(if signed { Op::SToF } else { Op::UToF }, value, to)
            }
            (false, false) => self.b.resize(value, signed, to),
        }
    }

    fn operation(&mut self, op: Op, ty: Type, operands: &[Expression]) -> Value {
        let wanted = |k| if op == Op::Select && k == 0 { Type::Bool } else { ty };
        let mut args: Vec<Value> = operands.iter().enumerate().map(|(k, it)| self.typed(it, wanted(k))).collect();
        match op {
            _ if op != Op::Select && ty.is_float() && !self.shared.available(ty).is_float() => return args[0],
            _ if op.signature() == Signature::Shift => {
                args[1] = self.b.op_with(Op::And, args[1], u64::from(ty.bits() - 1))
            }
            _ if op.signature() == Signature::FromHalf => return self.b.convert(op, args[0], Type::F32),
            _ if op.signature() == Signature::ToHalf => {
                let (bits, ones) = (self.b.convert(op, args[0], Type::I16), self.b.constant(Type::I16, u64::MAX));
                let is_nan = self.b.op(Op::FNe, &[args[0], args[0]]);
                return self.b.op(Op::Select, &[is_nan, ones, bits]);
            }
            Op::CopySign => {
                let is_nan = self.b.op(Op::FNe, &[args[1], args[1]]);
                args[1] = self.b.op(Op::Select, &[is_nan, args[0], args[1]]);
            }
            _ => {}
        }
        let value = self.b.op(op, &args);
        if matches!(op, Op::FMin | Op::FMax) { self.b.op_with(Op::FAdd, value, 0) } else { value }
    }

    fn divide(&mut self, op: Op, ty: Type, guard: Guard, operands: &[Expression]) -> Value {
        let (dividend, mut divisor) = (self.typed(&operands[0], ty), self.typed(&operands[1], ty));
        let is_defined = |this: &mut Self, divisor| {
            let is_not_zero = this.b.op_with(Op::Ne, divisor, 0);
            if matches!(op, Op::UDiv | Op::URem) {
                return is_not_zero;
            }
            let fits = [this.b.op_with(Op::Ne, dividend, 1 << (ty.bits() - 1)), this.b.op_with(Op::Ne, divisor, !0)];
            let fits = this.b.op(Op::Or, &fits);
            this.b.op(Op::And, &[is_not_zero, fits])
        };
        if guard != Guard::Check {
            let (condition, three) = (is_defined(self, divisor), self.b.constant(ty, 3));
            divisor = self.b.op(Op::Select, &[condition, divisor, three]);
        }
        if guard != Guard::Wrap {
            let condition = is_defined(self, divisor);
            divisor = self.check(condition, divisor);
        }
        self.b.op(op, &[dividend, divisor])
    }

    /// A fault's details are the work-item and the value.
    pub(super) fn check(&mut self, condition: Value, value: Value) -> Value {
        let detail = self.b.resize(value, false, Type::I64);
        self.b.check(Site(self.b.line().line), condition, value, &[self.item, detail])
    }

    /// An index below `length`.
    pub(super) fn index(&mut self, index: &Expression, length: u64, guard: Guard) -> Value {
        let index = self.typed(index, Type::I64);
        let mut index = self.b.op_with(Op::URem, index, length + u64::from(guard == Guard::Check));
        if guard != Guard::Wrap {
            let is_inside = self.b.op_with(Op::ULt, index, length);
            index = self.check(is_inside, index);
        }
        index
    }

    /// The number of one of `count` work-items.
    pub(super) fn member(&mut self, number: &Expression, count: Value) -> Value {
        let number = self.typed(number, Type::I64);
        self.b.op(Op::URem, &[number, count])
    }

    pub(super) fn cell(&mut self, memory: Memory, guard: Guard, index: &Expression) -> Address {
        let (index, first) = (self.index(index, CELLS, guard), self.cells(memory, self.rank));
        self.indexed(first, index, 4)
    }
}
