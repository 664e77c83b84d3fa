//! Operations on scalar floats, and the choice among the forms of a multiply-add.

use iced_x86::Code::{self as Opcode, *};

use super::super::function::{Arg, Reg, Size};
use super::super::opcode::form;
use super::{Selector, by_width};
use crate::code::{Isa, Kind, Value};
use falx_ir::{Op, Type};

/// A multiply-add, with its operands in the order of the instruction. The first is overwritten.
pub(super) struct MultiplyAdd {
    pub operands: [Value; 3],
    /// The instruction for scalars, and its first form for vectors.
    pub single: Opcode,
    pub packed: Opcode,
}

/// The operand of the instructions that round. It also turns their exception off.
pub(super) fn rounding_mode(op: Op) -> Option<Arg> {
    let mode = [Op::RoundEven, Op::Floor, Op::Ceil, Op::Trunc].iter().position(|&it| it == op)?;
    Some(Arg::byte(8 | mode as u8))
}

impl Selector<'_> {
    /// The form of an instruction on one number, from those for SSE and for AVX.
    pub(super) fn single(&self, [sse, avx]: [Opcode; 2]) -> Opcode {
        if self.function.isa == Isa::Sse2 { sse } else { form(avx, self.has_avx512().into()) }
    }

    /// A float in memory. It takes a whole aligned register, as the bitwise instructions want.
    pub(super) fn float_constant(&mut self, bits: u64) -> Arg {
        self.pooled(u128::from(bits).to_le_bytes().into())
    }

    /// An instruction with two operands, which under SSE overwrites the first.
    pub(super) fn float_binary(&mut self, code: Opcode, a: Reg, b: Arg) -> Reg {
        match self.function.isa {
            Isa::Sse2 => self.modify(code, a, &[b]),
            _ => self.define(code, Size::Xmm, &[a.into(), b]),
        }
    }

    /// `FMin` and `FMax` stand for x86's instructions here, which give `b` if either is a NaN.
    pub(super) fn float_arithmetic(&mut self, op: Op, ty: Type, a: Reg, b: Arg) -> Reg {
        let [narrow, wide] = match op {
            Op::FAdd => [[Addss_xmm_xmmm32, VEX_Vaddss_xmm_xmm_xmmm32], [Addsd_xmm_xmmm64, VEX_Vaddsd_xmm_xmm_xmmm64]],
            Op::FSub => [[Subss_xmm_xmmm32, VEX_Vsubss_xmm_xmm_xmmm32], [Subsd_xmm_xmmm64, VEX_Vsubsd_xmm_xmm_xmmm64]],
            Op::FMul => [[Mulss_xmm_xmmm32, VEX_Vmulss_xmm_xmm_xmmm32], [Mulsd_xmm_xmmm64, VEX_Vmulsd_xmm_xmm_xmmm64]],
            Op::FDiv => [[Divss_xmm_xmmm32, VEX_Vdivss_xmm_xmm_xmmm32], [Divsd_xmm_xmmm64, VEX_Vdivsd_xmm_xmm_xmmm64]],
            Op::FMin => [[Minss_xmm_xmmm32, VEX_Vminss_xmm_xmm_xmmm32], [Minsd_xmm_xmmm64, VEX_Vminsd_xmm_xmm_xmmm64]],
            Op::FMax => [[Maxss_xmm_xmmm32, VEX_Vmaxss_xmm_xmm_xmmm32], [Maxsd_xmm_xmmm64, VEX_Vmaxsd_xmm_xmm_xmmm64]],
            Op::Sqrt => {
                [[Sqrtss_xmm_xmmm32, VEX_Vsqrtss_xmm_xmm_xmmm32], [Sqrtsd_xmm_xmmm64, VEX_Vsqrtsd_xmm_xmm_xmmm64]]
            }
            _ => unreachable!("{op:?} needs a case here or in `legalize`"),
        };
        self.float_binary(self.single(by_width(ty, narrow, wide)), a, b)
    }

    fn float_bitwise(&mut self, op: Op, a: Reg, b: Arg) -> Reg {
        let [sse, avx] = match op {
            Op::And => [Andps_xmm_xmmm128, VEX_Vandps_xmm_xmm_xmmm128],
            Op::Or => [Orps_xmm_xmmm128, VEX_Vorps_xmm_xmm_xmmm128],
            _ => [Xorps_xmm_xmmm128, VEX_Vxorps_xmm_xmm_xmmm128],
        };
        self.float_binary(if self.function.isa == Isa::Sse2 { sse } else { self.packed(avx, Size::Xmm) }, a, b)
    }

    pub(super) fn float_operation(&mut self, op: Op, ty: Type, args: &[Reg]) -> Reg {
        let (a, b) = (args[0], args[args.len() - 1]);
        let [sign, magnitude] = [ty.sign_bit(), ty.sign_bit() - 1];
        match (op, rounding_mode(op)) {
            (Op::Fma, _) | (_, Some(_)) if self.function.isa == Isa::Sse2 => self.evaluate_on_host(op, ty, args),
            (_, Some(mode)) => {
                let avx2 = by_width(ty, VEX_Vroundss_xmm_xmm_xmmm32_imm8, VEX_Vroundsd_xmm_xmm_xmmm64_imm8);
                let avx512 = by_width(
                    ty,
                    EVEX_Vrndscaless_xmm_k1z_xmm_xmmm32_imm8_sae,
                    EVEX_Vrndscalesd_xmm_k1z_xmm_xmmm64_imm8_sae,
                );
                self.define(self.either(avx2, avx512, Size::Xmm), Size::Xmm, &[a.into(), a.into(), mode])
            }
            (Op::FNeg | Op::FAbs, _) => {
                let (op, bits) = if op == Op::FNeg { (Op::Xor, sign) } else { (Op::And, magnitude) };
                let bits = self.float_constant(bits);
                self.float_bitwise(op, a, bits)
            }
            (Op::CopySign, _) => {
                let [a, b] = [(a, magnitude), (b, sign)].map(|(operand, bits)| {
                    let bits = self.float_constant(bits);
                    self.float_bitwise(Op::And, operand, bits)
                });
                self.float_bitwise(Op::Or, a, b.into())
            }
            _ => self.float_arithmetic(op, ty, a, b.into()),
        }
    }

    /// Chooses the form that overwrites an operand which is not needed again, and that reads any constant from memory.
    pub(super) fn multiply_add(&self, value: Value) -> MultiplyAdd {
        let (ty, [mut a, mut b, c]) = (self.code[value].ty, [0, 1, 2].map(|k| self.code[value].args[k]));
        let mut is_negated = false;
        for factor in [&mut a, &mut b] {
            if self.code[*factor].kind == Kind::Op(Op::FNeg) && self.is_near(*factor) {
                (*factor, is_negated) = (self.code[*factor].args[0], !is_negated);
            }
        }
        let is_constant = |it: Value| self.code.bits(it).is_some();
        let dies = |it: Value| !is_constant(it) && self.uses[it.0] == 1 && self.is_near(it);
        if is_constant(a) || dies(b) && !dies(a) {
            (a, b) = (b, a);
        }
        let keeps_sum = is_constant(c) || !dies(c) && dies(a) && !is_constant(b);
        let [narrow, wide] = match (keeps_sum, is_negated) {
            (true, false) => [
                [VEX_Vfmadd213ss_xmm_xmm_xmmm32, VEX_Vfmadd213ps_xmm_xmm_xmmm128],
                [VEX_Vfmadd213sd_xmm_xmm_xmmm64, VEX_Vfmadd213pd_xmm_xmm_xmmm128],
            ],
            (true, true) => [
                [VEX_Vfnmadd213ss_xmm_xmm_xmmm32, VEX_Vfnmadd213ps_xmm_xmm_xmmm128],
                [VEX_Vfnmadd213sd_xmm_xmm_xmmm64, VEX_Vfnmadd213pd_xmm_xmm_xmmm128],
            ],
            (false, false) => [
                [VEX_Vfmadd231ss_xmm_xmm_xmmm32, VEX_Vfmadd231ps_xmm_xmm_xmmm128],
                [VEX_Vfmadd231sd_xmm_xmm_xmmm64, VEX_Vfmadd231pd_xmm_xmm_xmmm128],
            ],
            (false, true) => [
                [VEX_Vfnmadd231ss_xmm_xmm_xmmm32, VEX_Vfnmadd231ps_xmm_xmm_xmmm128],
                [VEX_Vfnmadd231sd_xmm_xmm_xmmm64, VEX_Vfnmadd231pd_xmm_xmm_xmmm128],
            ],
        };
        let operands = match keeps_sum {
            true if is_constant(b) => [b, a, c],
            true => [a, b, c],
            false => [c, a, b],
        };
        let [single, packed] = by_width(ty, narrow, wide);
        MultiplyAdd { operands, single, packed }
    }

    pub(super) fn scalar_multiply_add(&mut self, value: Value) -> Reg {
        let MultiplyAdd { operands: [first, second, third], single, .. } = self.multiply_add(value);
        let (first, rest) = (self.scalar(first), [self.scalar(second).into(), self.operand(third)]);
        self.modify(self.single([single; 2]), first, &rest)
    }
}
