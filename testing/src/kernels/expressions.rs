//! Random expressions, over every operation that has one exact result.

use falx_ir::{Builtin, Half, Op, Signature, Type};

use super::generate::{Context, Generator};
use super::syntax::{Expression, Form, Memory, VARIABLES, VARYING};
use crate::choices::Choices;
use crate::edges::Sealed;

const INTEGERS: [Type; 6] = [Type::I32, Type::I64, Type::I8, Type::I16, Type::I32, Type::I64];
const NUMBERS: [Type; 7] = [Type::I32, Type::I64, Type::F32, Type::F64, Type::I8, Type::I16, Type::F32];

/// The operations with one exact result, and no risk of a trap, whose signature passes `test`.
fn operations(test: impl Fn(Signature) -> bool) -> Vec<Op> {
    Op::ALL.iter().copied().filter(|op| op.is_exact() && !op.divides() && test(op.signature())).collect()
}

/// The bits of a small number, an edge value, or any value.
pub(super) fn constant(choices: &mut Choices<'_>, ty: Type) -> u64 {
    fn of<T: Sealed + Copy>(choices: &mut Choices<'_>) -> T {
        match choices.below(5) {
            0 => T::ordinary(choices.below(9) as i16),
            1 => T::ordinary(choices.below(256) as i16 - 128),
            2 | 3 => choices.pick(&T::edges()),
            _ => T::from_low_bits(choices.bits()),
        }
    }
    let bits = match ty {
        Type::F32 => of::<f32>(choices).to_bits().into(),
        Type::F64 => of::<f64>(choices).to_bits(),
        Type::I8 => of::<i8>(choices) as u64,
        Type::I16 => of::<i16>(choices) as u64,
        Type::I32 => of::<i32>(choices) as u64,
        _ => of::<i64>(choices) as u64,
    };
    bits & ty.mask()
}

impl Generator<'_, '_> {
    /// An expression, of type `ty` as a rule. One that `is_uniform` has one value for a whole work-group.
    pub fn expression(&mut self, context: &Context, ty: Type, is_uniform: bool, depth: usize) -> Expression {
        use Op::*;
        if depth == 0 || ty != Type::Bool && self.choices.below(5) == 0 {
            return Expression::leaf(self.leaf(context, ty, is_uniform));
        }
        let other = self.choices.pick(&NUMBERS);
        let apply = |op: Op, ty| (Form::Op(op, ty), vec![ty; op.signature().arity()]);
        let (form, types) = match (self.choices.below(16), ty) {
            (15, _) => (Form::Op(Select, ty), vec![Type::Bool, ty, ty]),
            (12.., Type::Bool) => apply(self.choices.pick(&[And, Or, Xor, Not, Eq, Ne]), ty),
            (_, Type::Bool) if other.is_float() => {
                apply(self.choices.pick(&operations(|it| it == Signature::FloatTest)), other)
            }
            (_, Type::Bool) => apply(self.choices.pick(&[SLt, SLe, ULt, ULe, SLt, ULt, Eq, Ne]), other),
            (13 | 14, _) => (Form::Cast { to: ty, signed: self.choices.one_in(2) }, vec![other]),
            (12, _) => (Form::Bits(ty), vec![other]),
            (11, _) => (Form::Input(ty, self.guard()), vec![Type::I32]),
            (10, Type::F32) => apply(self.choices.pick(&Half::ALL).widening(), Type::I16),
            (6, Type::I16) => apply(self.choices.pick(&Half::ALL).narrowing(), Type::F32),
            (7, Type::I16) => return self.half_arithmetic(context, is_uniform, depth),
            (7, Type::I32) => apply(self.choices.pick(&operations(|it| it == Signature::PackedDot)), ty),
            (_, Type::F32 | Type::F64) => {
                apply(self.choices.pick(&operations(|it| matches!(it, Signature::Float(_)))), ty)
            }
            (10, _) => (Form::Divide(self.choices.pick(&[SDiv, UDiv, SRem, URem]), ty, self.guard()), vec![ty; 2]),
            (8 | 9, _) => self.load(context, is_uniform),
            _ => {
                let mut ops = operations(|it| matches!(it, Signature::Int(_) | Signature::Bits(_) | Signature::Shift));
                // These keep all the bits of their operands, so a wrong operand shows in the result.
                ops.extend([Add, Add, Xor]);
                apply(self.choices.pick(&ops), ty)
            }
        };
        let operands = types.into_iter().map(|ty| self.expression(context, ty, is_uniform, depth - 1)).collect();
        Expression { form, operands }
    }

    /// An operation on two floats of 16 bits, in the form that a device may turn into one instruction.
    fn half_arithmetic(&mut self, context: &Context, is_uniform: bool, depth: usize) -> Expression {
        let (half, op) = (self.choices.pick(&Half::ALL), self.choices.pick(&[Op::FAdd, Op::FSub, Op::FMul, Op::FDiv]));
        let apply = |op, ty, operands| Expression { form: Form::Op(op, ty), operands };
        let widened =
            |_| apply(half.widening(), Type::I16, vec![self.expression(context, Type::I16, is_uniform, depth - 1)]);
        let result = apply(op, Type::F32, (0..2).map(widened).collect());
        apply(half.narrowing(), Type::F32, vec![result])
    }

    /// A condition that holds for most work-items.
    pub fn likely(&mut self, context: &Context) -> Expression {
        let (ty, is_uniform) = (self.choices.pick(&INTEGERS), self.choices.one_in(4));
        let rare = Expression::leaf(Form::Constant(ty, self.choices.below(8) as u64));
        Expression { form: Form::Op(Op::Ne, ty), operands: vec![self.expression(context, ty, is_uniform, 1), rare] }
    }

    fn load(&mut self, context: &Context, is_uniform: bool) -> (Form, Vec<Type>) {
        let memories = [Memory::Global, Memory::Local, Memory::Private, Memory::Reference];
        match self.choices.below(if is_uniform { 1 } else { 6 }) {
            0 => (Form::Table(self.guard()), vec![Type::I32]),
            1 => (Form::Either, vec![Type::Bool, Type::I32]),
            2 | 3 if context.is_sharing => (Form::Peer(self.choices.pick(&memories[..2])), vec![Type::I32; 2]),
            _ => (Form::Cell(self.choices.pick(&memories), self.guard()), vec![Type::I32]),
        }
    }

    fn leaf(&mut self, context: &Context, ty: Type, is_uniform: bool) -> Form {
        let axis = self.choices.pick(&[0, 0, 0, 1, 2]);
        let builtins = [Builtin::GroupId, Builtin::GroupSize, Builtin::GroupCount, Builtin::LocalId, Builtin::GlobalId];
        match self.choices.below(10) {
            0 | 1 => Form::Constant(ty, constant(self.choices, ty)),
            2 => Form::Builtin(self.choices.pick(&builtins[..if is_uniform { 3 } else { 5 }])(axis)),
            3 if !context.loops.is_empty() && !is_uniform => Form::Turn(self.choices.pick(&context.loops)),
            3 => Form::Argument,
            _ if is_uniform => Form::Variable(VARYING + self.choices.below(VARIABLES.len() - VARYING)),
            _ => {
                let alike: Vec<usize> = (0..VARIABLES.len()).filter(|&index| VARIABLES[index] == ty).collect();
                Form::Variable(self.choices.pick(&alike))
            }
        }
    }
}
