//! Scalar conditions: as flags for a branch or a choice, and as values.

use iced_x86::Code::*;

use super::super::function::{Arg, Reg, Size, Step, step};
use super::super::opcode::{Condition, form};
use super::{Selector, by_width, scalar_size};
use crate::code::{Kind, Value};
use falx_ir::{Op, Type};

/// An instruction that sets the flags, and what they then satisfy if a condition holds.
pub(super) struct Test {
    pub step: Step,
    pub condition: Condition,
}

impl Test {
    pub fn opposite(self) -> Self {
        Self { condition: self.condition.opposite(), ..self }
    }

    pub fn is_set(reg: Reg) -> Self {
        Self { step: step(form(Test_rm32_r32, reg.size.rank()), &[reg.into(); 2]), condition: Condition::NotEqual }
    }

    pub fn of_integers(a: Reg, condition: Condition, b: Arg) -> Self {
        let code = if let Arg::Immediate(..) = b { Cmp_rm32_imm32 } else { Cmp_r32_rm32 };
        Self { step: step(form(code, a.size.rank()), &[a.into(), b]), condition }
    }
}

impl Selector<'_> {
    /// Prepares a test of a boolean, from its own operands where that is cheaper.
    pub(super) fn test(&mut self, condition: Value) -> Test {
        if let Some(&[inner]) = self.fusible(condition, Op::Not) {
            return self.test(inner).opposite();
        }
        let fused = self.is_near(condition).then(|| self.comparison(condition)).flatten();
        fused.unwrap_or_else(|| Test::is_set(self.scalar(condition)))
    }

    /// The test that a value stands for, if one instruction makes it.
    fn comparison(&mut self, condition: Value) -> Option<Test> {
        let inst = &self.code[condition];
        let op = match inst.kind {
            Kind::Any => return Some(self.has_any(inst.args[0])),
            Kind::All => return Some(self.has_all(inst.args[0])),
            Kind::Op(op) if op.is_test() => op,
            _ => return None,
        };
        let (a, b) = (inst.args[0], inst.args[1]);
        let [condition, swapped] = match op {
            Op::Eq => [Condition::Equal; 2],
            Op::ULt => [Condition::Below, Condition::Above],
            Op::SLt => [Condition::Less, Condition::Greater],
            // An unordered comparison sets the flags as if the first operand were below the second.
            Op::FLt | Op::FLe => {
                let (ty, b, a) = (self.code[a].ty, self.scalar(b), self.operand(a));
                let condition = if op == Op::FLt { Condition::Above } else { Condition::AboveOrEqual };
                return Some(self.compare_floats(ty, b, condition, a));
            }
            _ => return None,
        };
        let (a, condition, b) = if self.code.bits(a).is_some() { (b, swapped, a) } else { (a, condition, b) };
        Some(Test::of_integers(self.scalar(a), condition, self.integer_operand(b)))
    }

    pub(super) fn compare_floats(&mut self, ty: Type, a: Reg, condition: Condition, b: Arg) -> Test {
        let codes =
            by_width(ty, [Ucomiss_xmm_xmmm32, VEX_Vucomiss_xmm_xmmm32], [Ucomisd_xmm_xmmm64, VEX_Vucomisd_xmm_xmmm64]);
        Test { step: step(self.single(codes), &[a.into(), b]), condition }
    }

    /// Makes a value of a comparison.
    pub(super) fn truth(&mut self, condition: Value) -> Reg {
        if let Some(test) = self.comparison(condition) {
            return self.flag(test);
        }
        // Two floats are equal if they are ordered too.
        let inst = &self.code[condition];
        let (ty, a, b) = (self.code[inst.args[0]].ty, self.scalar(inst.args[0]), self.operand(inst.args[1]));
        let [equal, ordered] = [Condition::Equal, Condition::Ordered].map(|condition| {
            let test = self.compare_floats(ty, a, condition, b);
            self.flag(test)
        });
        self.modify(And_r32_rm32, equal, &[ordered.into()])
    }

    pub(super) fn flag(&mut self, test: Test) -> Reg {
        let result = self.fresh(Size::Dword);
        let clear = step(Xor_r32_rm32, &[Arg::EarlyDef(result), Arg::Again(result)]);
        self.push(false, [clear, test.step, step(test.condition.uses().set, &[Arg::Again(result.sized(Size::Byte))])]);
        result
    }

    /// Chooses between two integers.
    pub(super) fn choose(&mut self, test: Test, yes: Arg, no: Reg) -> Reg {
        let (result, code) = (self.fresh(no.size), form(test.condition.uses().move_if, no.size.rank()));
        self.push(false, [test.step, step(code, &[Arg::Modify(result, no.name), yes])]);
        result
    }

    pub(super) fn choose_float(&mut self, ty: Type, test: Test, arms: [Reg; 2]) -> Reg {
        let [yes, no] = arms.map(|arm| self.bitcast(arm, ty.as_int()));
        let chosen = self.choose(test, yes.into(), no);
        self.bitcast(chosen, ty)
    }

    pub(super) fn scalar_select(&mut self, ty: Type, [condition, yes, no]: [Value; 3]) -> Reg {
        if scalar_size(ty) != Size::Xmm {
            let (yes, no, test) = (self.operand(yes), self.scalar(no), self.test(condition));
            return self.choose(test, yes, no);
        }
        if let Some(op) = self.extreme([condition, yes, no]) {
            let (yes, no) = (self.scalar(yes), self.operand(no));
            return self.float_arithmetic(op, ty, yes, no);
        }
        let (arms, test) = ([self.scalar(yes), self.scalar(no)], self.test(condition));
        self.choose_float(ty, test, arms)
    }

    /// `FMin` or `FMax`, if a choice is x86's instruction for that: it gives the second operand unless the first wins.
    pub(super) fn extreme(&self, [condition, yes, no]: [Value; 3]) -> Option<Op> {
        match (self.code[condition].kind, &self.code[condition].args[..]) {
            (Kind::Op(Op::FLt), compared) if compared == [yes, no] => Some(Op::FMin),
            (Kind::Op(Op::FLt), compared) if compared == [no, yes] => Some(Op::FMax),
            _ => None,
        }
    }
}
