//! Arithmetic on vectors, a part at a time.

use iced_x86::Code::{self as Opcode, *};

use super::super::function::{Arg, Reg};
use super::super::opcode::form;
use super::floats::{MultiplyAdd, rounding_mode};
use super::{Parts, Selector, by_width};
use crate::code::{Kind, Value};
use falx_ir::{Op, Type};

impl Selector<'_> {
    /// Applies an instruction to each part. Only its last operand before `rest` may be in memory.
    pub(super) fn map(&mut self, code: Opcode, ty: Type, parts: &[Arg], rest: &[Arg]) -> Parts {
        let size = self.width(ty);
        parts.iter().map(|&part| self.define(code, size, &[&[part], rest].concat()).into()).collect()
    }

    pub(super) fn zip(&mut self, code: Opcode, ty: Type, a: &[Arg], b: &[Arg]) -> Parts {
        let size = self.part_size(ty);
        let combine = |(&a, &b): (&Arg, &Arg)| {
            let a = self.held(size, a);
            self.define(code, size, &[a.into(), b]).into()
        };
        a.iter().zip(b).map(combine).collect()
    }

    pub(super) fn with_constant(&mut self, op: Op, ty: Type, a: &[Arg], bits: u64) -> Parts {
        let b = self.repeated(ty, bits);
        self.binary(op, ty, a, &b)
    }

    pub(super) fn vector_operation(&mut self, op: Op, value: Value) -> Parts {
        let (ty, args) = (self.code[value].ty, &self.code[value].args[..]);
        let (from, last) = (self.code[args[0]].ty, args[args.len() - 1]);
        if self.code.goes_lane_by_lane(value) {
            let count = self.code.lanes;
            let lane = |lane: usize| {
                let operands: Vec<Reg> = args.iter().map(|&arg| self.lane(arg, lane)).collect();
                self.on_registers(op, [from, ty], &operands)
            };
            let lanes: Vec<Reg> = (0..count).map(lane).collect();
            return self.pack(ty, &lanes);
        }
        match op {
            Op::Select => return self.vector_select(ty, [args[0], args[1], args[2]]),
            Op::Fma => return self.vector_multiply_add(value),
            _ if from == Type::Bool => return self.mask_operation(op, args),
            _ => {}
        }
        let (a, b, size) = (self.parts(args[0]), self.parts(last), self.width(ty));
        match (op, rounding_mode(op)) {
            _ if op.is_test() => self.compare(op, from, &a, &b),
            _ if from != ty => self.convert_vector(op, [from, ty], &a),
            (_, Some(mode)) => {
                let avx2 = by_width(ty, VEX_Vroundps_xmm_xmmm128_imm8, VEX_Vroundpd_xmm_xmmm128_imm8);
                let avx512 =
                    by_width(ty, EVEX_Vrndscaleps_xmm_k1z_xmmm128b32_imm8, EVEX_Vrndscalepd_xmm_k1z_xmmm128b64_imm8);
                self.map(self.either(avx2, avx512, size), ty, &a, &[mode])
            }
            (Op::Sqrt, _) => {
                self.map(self.packed(by_width(ty, VEX_Vsqrtps_xmm_xmmm128, VEX_Vsqrtpd_xmm_xmmm128), size), ty, &a, &[])
            }
            (Op::LeadingZeros, _) => {
                let code = by_width(ty, EVEX_Vplzcntd_xmm_k1z_xmmm128b32, EVEX_Vplzcntq_xmm_k1z_xmmm128b64);
                self.map(form(code, size.rank()), ty, &a, &[])
            }
            (Op::Not, _) => self.with_constant(Op::Xor, ty, &a, ty.mask()),
            (Op::FNeg, _) => self.with_constant(Op::Xor, ty, &a, ty.sign_bit()),
            (Op::FAbs, _) => self.with_constant(Op::And, ty, &a, ty.sign_bit() - 1),
            (Op::CopySign, _) => {
                let magnitude = self.with_constant(Op::And, ty, &a, ty.sign_bit() - 1);
                let sign = self.with_constant(Op::And, ty, &b, ty.sign_bit());
                self.binary(Op::Or, ty, &magnitude, &sign)
            }
            (Op::Shl | Op::UShr | Op::SShr, _) if let Some(count) = self.code.bits(last) => {
                self.shift_by(op, ty, &a, (count % u64::from(ty.bits())) as u8)
            }
            (Op::Mul, _) if ty == Type::I64 && args.iter().all(|&arg| self.is_word(arg)) => {
                self.zip(self.packed(VEX_Vpmuludq_xmm_xmm_xmmm128, size), ty, &a, &b)
            }
            (Op::FAdd | Op::FMul, _) if self.code.bits(args[0]).is_some() => self.binary(op, ty, &b, &a),
            _ => self.binary(op, ty, &a, &b),
        }
    }

    /// Whether 64-bit lanes are known to fit in 32 bits.
    fn is_word(&self, value: Value) -> bool {
        let value = self.code.splatted(value).unwrap_or(value);
        self.code[value].kind == Kind::Op(Op::UExtend) || self.code.bits(value).is_some_and(|bits| bits >> 32 == 0)
    }

    /// `FMin` and `FMax` stand for x86's instructions here, which give `b` if either is a NaN.
    pub(super) fn binary(&mut self, op: Op, ty: Type, a: &[Arg], b: &[Arg]) -> Parts {
        let (size, is_wide) = (self.width(ty), by_width(ty, false, true));
        let both = |narrow: Opcode, wide: Opcode| self.packed(by_width(ty, narrow, wide), size);
        // The wide form is one that only AVX-512 has.
        let newer =
            |narrow: Opcode, wide: Opcode| if is_wide { form(wide, size.rank()) } else { self.packed(narrow, size) };
        let code = match op {
            Op::Mul | Op::SShr | Op::UMin | Op::SMin | Op::UMax | Op::SMax if is_wide && !self.has_avx512() => {
                return self.wide_binary_under_avx2(op, a, b);
            }
            Op::UMulHi | Op::SMulHi => return self.high_products(op, a, b),
            Op::And => self.either(VEX_Vpand_xmm_xmm_xmmm128, EVEX_Vpandd_xmm_k1z_xmm_xmmm128b32, size),
            Op::Or => self.either(VEX_Vpor_xmm_xmm_xmmm128, EVEX_Vpord_xmm_k1z_xmm_xmmm128b32, size),
            Op::Xor => self.either(VEX_Vpxor_xmm_xmm_xmmm128, EVEX_Vpxord_xmm_k1z_xmm_xmmm128b32, size),
            Op::Add => both(VEX_Vpaddd_xmm_xmm_xmmm128, VEX_Vpaddq_xmm_xmm_xmmm128),
            Op::Sub => both(VEX_Vpsubd_xmm_xmm_xmmm128, VEX_Vpsubq_xmm_xmm_xmmm128),
            Op::Shl => both(VEX_Vpsllvd_xmm_xmm_xmmm128, VEX_Vpsllvq_xmm_xmm_xmmm128),
            Op::UShr => both(VEX_Vpsrlvd_xmm_xmm_xmmm128, VEX_Vpsrlvq_xmm_xmm_xmmm128),
            Op::SShr => newer(VEX_Vpsravd_xmm_xmm_xmmm128, EVEX_Vpsravq_xmm_k1z_xmm_xmmm128b64),
            Op::Mul => newer(VEX_Vpmulld_xmm_xmm_xmmm128, EVEX_Vpmullq_xmm_k1z_xmm_xmmm128b64),
            Op::UMin => newer(VEX_Vpminud_xmm_xmm_xmmm128, EVEX_Vpminuq_xmm_k1z_xmm_xmmm128b64),
            Op::SMin => newer(VEX_Vpminsd_xmm_xmm_xmmm128, EVEX_Vpminsq_xmm_k1z_xmm_xmmm128b64),
            Op::UMax => newer(VEX_Vpmaxud_xmm_xmm_xmmm128, EVEX_Vpmaxuq_xmm_k1z_xmm_xmmm128b64),
            Op::SMax => newer(VEX_Vpmaxsd_xmm_xmm_xmmm128, EVEX_Vpmaxsq_xmm_k1z_xmm_xmmm128b64),
            Op::FAdd => both(VEX_Vaddps_xmm_xmm_xmmm128, VEX_Vaddpd_xmm_xmm_xmmm128),
            Op::FSub => both(VEX_Vsubps_xmm_xmm_xmmm128, VEX_Vsubpd_xmm_xmm_xmmm128),
            Op::FMul => both(VEX_Vmulps_xmm_xmm_xmmm128, VEX_Vmulpd_xmm_xmm_xmmm128),
            Op::FDiv => both(VEX_Vdivps_xmm_xmm_xmmm128, VEX_Vdivpd_xmm_xmm_xmmm128),
            Op::FMin => both(VEX_Vminps_xmm_xmm_xmmm128, VEX_Vminpd_xmm_xmm_xmmm128),
            Op::FMax => both(VEX_Vmaxps_xmm_xmm_xmmm128, VEX_Vmaxpd_xmm_xmm_xmmm128),
            _ => unreachable!("{op:?} needs a case here or in `legalize`"),
        };
        self.zip(code, by_width(ty, Type::I32, Type::I64), a, b)
    }

    pub(super) fn shift_by(&mut self, op: Op, ty: Type, a: &[Arg], count: u8) -> Parts {
        let size = self.width(ty);
        let code = match (op, ty) {
            (Op::Shl, _) => self.packed(by_width(ty, VEX_Vpslld_xmm_xmm_imm8, VEX_Vpsllq_xmm_xmm_imm8), size),
            (Op::UShr, _) => self.packed(by_width(ty, VEX_Vpsrld_xmm_xmm_imm8, VEX_Vpsrlq_xmm_xmm_imm8), size),
            (_, Type::I64) => return self.with_constant(op, ty, a, count.into()),
            _ => self.packed(VEX_Vpsrad_xmm_xmm_imm8, size),
        };
        let a: Parts = a.iter().map(|&part| self.held(size, part).into()).collect();
        self.map(code, ty, &a, &[Arg::byte(count)])
    }

    fn wide_binary_under_avx2(&mut self, op: Op, a: &[Arg], b: &[Arg]) -> Parts {
        let (ty, size) = (Type::I64, self.width(Type::I64));
        match op {
            Op::Mul => {
                let code = self.packed(VEX_Vpmuludq_xmm_xmm_xmmm128, size);
                let [high_a, high_b] = [a, b].map(|it| self.shift_by(Op::UShr, ty, it, 32));
                let [low, first, second] =
                    [(a, b), (&high_a[..], b), (&high_b[..], a)].map(|it| self.zip(code, ty, it.0, it.1));
                let high = self.binary(Op::Add, ty, &first, &second);
                let high = self.shift_by(Op::Shl, ty, &high, 32);
                self.binary(Op::Add, ty, &low, &high)
            }
            Op::SShr => {
                let sign = self.repeated(ty, ty.sign_bit());
                let [shifted, sign] = [a, &sign].map(|it| self.binary(Op::UShr, ty, it, b));
                let flipped = self.binary(Op::Xor, ty, &shifted, &sign);
                self.binary(Op::Sub, ty, &flipped, &sign)
            }
            _ => {
                let test = if matches!(op, Op::UMin | Op::UMax) { Op::ULt } else { Op::SLt };
                let is_less = self.compare_parts(test, ty, a, b);
                let [yes, no] = if matches!(op, Op::UMin | Op::SMin) { [a, b] } else { [b, a] };
                self.blend_parts(ty, &is_less, yes, no)
            }
        }
    }

    /// Of 32-bit lanes. The instruction multiplies every other lane into 64 bits, so it is applied twice.
    fn high_products(&mut self, op: Op, a: &[Arg], b: &[Arg]) -> Parts {
        let (ty, size) = (Type::I32, self.width(Type::I32));
        let code = if op == Op::UMulHi { VEX_Vpmuludq_xmm_xmm_xmmm128 } else { VEX_Vpmuldq_xmm_xmm_xmmm128 };
        let (code, odd_lanes) = (self.packed(code, size), self.packed(VEX_Vmovshdup_xmm_xmmm128, size));
        let [odd_a, odd_b] = [a, b].map(|it| self.map(odd_lanes, ty, it, &[]));
        let (even, odd) = (self.zip(code, ty, a, b), self.zip(code, ty, &odd_a, &odd_b));
        let even = self.map(odd_lanes, ty, &even, &[]);
        even.iter().zip(&odd).map(|(&even, &odd)| self.merge_words(size, even, 0xaaaa, odd).into()).collect()
    }

    fn vector_multiply_add(&mut self, value: Value) -> Parts {
        let MultiplyAdd { operands: [first, second, third], packed, .. } = self.multiply_add(value);
        let code = self.packed(packed, self.width(self.code[value].ty));
        let (first, second, third) = (self.registers(first), self.registers(second), self.parts(third));
        (0..first.len()).map(|k| self.modify(code, first[k], &[second[k].into(), third[k]]).into()).collect()
    }
}
