//! Operations on scalar integers and booleans.

use iced_x86::Code::{self as Opcode, *};

use super::super::function::{Address, Arg, Base, RAX, RDX, Reg, Size, step};
use super::super::opcode::{Condition, form};
use super::conditions::Test;
use super::{Selector, scalar_size};
use crate::code::{Isa, Value};
use falx_ir::{Op, Type};

impl Selector<'_> {
    /// An integer as the last operand of an instruction that also takes a constant.
    pub(super) fn integer_operand(&mut self, value: Value) -> Arg {
        let constant = self.code.bits(value).and_then(|bits| Arg::number(scalar_size(self.code[value].ty), bits));
        constant.unwrap_or_else(|| self.operand(value))
    }

    /// Selects any operation on scalars but a comparison.
    pub(super) fn scalar_operation(&mut self, op: Op, value: Value) -> Reg {
        let (ty, args) = (self.code[value].ty, &self.code[value].args[..]);
        let last = args[args.len() - 1];
        match op {
            Op::Select => self.scalar_select(ty, [args[0], args[1], args[2]]),
            Op::Fma if self.function.isa != Isa::Sse2 => self.scalar_multiply_add(value),
            Op::Add if self.code.bits(last).is_some() || !matches!(self.operand(last), Arg::Memory(_)) => {
                let (size, sum) = (scalar_size(ty), self.sum(value));
                self.define(form(Lea_r32_m, size.rank()), size, &[Arg::Memory(sum)])
            }
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => {
                let (a, b) = (self.scalar(args[0]), self.integer_operand(last));
                self.arithmetic(op, a, b)
            }
            Op::Shl | Op::UShr | Op::SShr if let Some(count) = self.code.bits(last) => {
                let a = self.scalar(args[0]);
                self.shift(op, a, Arg::byte(count % u64::from(ty.bits())))
            }
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv => {
                let (a, b) = (self.scalar(args[0]), self.operand(last));
                self.float_arithmetic(op, ty, a, b)
            }
            _ => {
                let registers: Vec<Reg> = args.iter().map(|&arg| self.scalar(arg)).collect();
                self.on_registers(op, [self.code[args[0]].ty, ty], &registers)
            }
        }
    }

    /// An operation from one type to another, with its operands in registers.
    pub(super) fn on_registers(&mut self, op: Op, [from, to]: [Type; 2], args: &[Reg]) -> Reg {
        let (a, b) = (args[0], args[args.len() - 1]);
        let sized = |code: Opcode| form(code, a.size.rank());
        match op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => self.arithmetic(op, a, b.into()),
            Op::Not if to == Type::Bool => self.arithmetic_with(Op::Xor, a, 1),
            Op::Not => self.modify(sized(Not_rm32), a, &[]),
            Op::Shl | Op::UShr | Op::SShr => self.shift(op, a, Arg::Count(b.name)),
            Op::UMin | Op::SMin | Op::UMax | Op::SMax => {
                let prefers_b = match op {
                    Op::UMin => Condition::Above,
                    Op::SMin => Condition::Greater,
                    Op::UMax => Condition::Below,
                    _ => Condition::Less,
                };
                self.choose(Test::of_integers(a, prefers_b, b.into()), b.into(), a)
            }
            Op::UMulHi => self.in_rax_and_rdx(sized(Mul_rm32), a, None, b)[1],
            Op::SMulHi => self.in_rax_and_rdx(sized(Imul_rm32), a, None, b)[1],
            Op::UDiv | Op::URem => {
                let high = self.integer(a.size, 0);
                self.in_rax_and_rdx(sized(Div_rm32), a, Some(high), b)[usize::from(op == Op::URem)]
            }
            Op::SDiv | Op::SRem => {
                let high = self.shift(Op::SShr, a, Arg::byte(from.bits() - 1));
                self.in_rax_and_rdx(sized(Idiv_rm32), a, Some(high), b)[usize::from(op == Op::SRem)]
            }
            Op::CountOnes | Op::LeadingZeros if self.function.isa == Isa::Sse2 => self.evaluate_on_host(op, to, args),
            Op::CountOnes => self.define(sized(Popcnt_r32_rm32), a.size, &[a.into()]),
            Op::LeadingZeros => self.define(sized(Lzcnt_r32_rm32), a.size, &[a.into()]),
            Op::Copy => a,
            _ if from != to => self.convert_scalar(op, [from, to], a),
            _ => self.float_operation(op, to, args),
        }
    }

    /// `b` is a register, memory or a constant.
    pub(super) fn arithmetic(&mut self, op: Op, a: Reg, b: Arg) -> Reg {
        let is_constant = matches!(b, Arg::Immediate(..));
        let codes = match op {
            Op::Mul if is_constant => {
                return self.define(form(Imul_r32_rm32_imm32, a.size.rank()), a.size, &[a.into(), b]);
            }
            Op::Mul => [Imul_r32_rm32; 2],
            Op::Add => [Add_r32_rm32, Add_rm32_imm32],
            Op::Sub => [Sub_r32_rm32, Sub_rm32_imm32],
            Op::And => [And_r32_rm32, And_rm32_imm32],
            Op::Or => [Or_r32_rm32, Or_rm32_imm32],
            _ => [Xor_r32_rm32, Xor_rm32_imm32],
        };
        self.modify(form(codes[usize::from(is_constant)], a.size.rank()), a, &[b])
    }

    pub(super) fn arithmetic_with(&mut self, op: Op, a: Reg, bits: u64) -> Reg {
        let b = Arg::number(a.size, bits).unwrap_or_else(|| self.integer(a.size, bits).into());
        self.arithmetic(op, a, b)
    }

    pub(super) fn shift(&mut self, op: Op, a: Reg, count: Arg) -> Reg {
        let codes = match op {
            Op::Shl => [Shl_rm32_imm8, Shl_rm32_CL],
            Op::UShr => [Shr_rm32_imm8, Shr_rm32_CL],
            _ => [Sar_rm32_imm8, Sar_rm32_CL],
        };
        self.modify(form(codes[usize::from(matches!(count, Arg::Count(_)))], a.size.rank()), a, &[count])
    }

    /// A wide product or a division. Returns the low half and the high, or the quotient and the remainder.
    fn in_rax_and_rdx(&mut self, code: Opcode, low: Reg, high: Option<Reg>, operand: Reg) -> [Reg; 2] {
        let results = [self.fresh(low.size), self.fresh(low.size)];
        let mut args = vec![operand.into(), Arg::FixedUse(low.name, RAX)];
        args.extend(high.map(|high| Arg::FixedUse(high.name, RDX)));
        args.extend([Arg::FixedDef(results[0].name, RAX), Arg::FixedDef(results[1].name, RDX)]);
        self.push(false, [step(code, &args)]);
        results
    }

    /// An `Add` as an address: a base and a constant, or a base and an index that may be scaled.
    pub(super) fn sum(&mut self, sum: Value) -> Address {
        let (ty, [a, b]) = (self.code[sum].ty, [0, 1].map(|k| self.code[sum].args[k]));
        if let Some(offset) = self.code.bits(b).map(|bits| ty.signed(bits)).filter(|it| it.unsigned_abs() < 1 << 24) {
            return Address::new(Base::Reg(self.scalar(a).name), offset as i32);
        }
        let scaled = |term: Value| match *self.fusible(term, Op::Shl)? {
            [index, by] => self.code.bits(by).filter(|&by| by <= 3).map(|by| (index, 1 << by)),
            _ => None,
        };
        let (base, (index, scale)) = match (scaled(a), scaled(b)) {
            (_, Some(index)) => (a, index),
            (Some(index), None) => (b, index),
            (None, None) => (a, (b, 1)),
        };
        let index = Some((self.scalar(index).sized(Size::Qword), scale));
        Address { base: Base::Reg(self.scalar(base).name), index, offset: 0 }
    }
}
