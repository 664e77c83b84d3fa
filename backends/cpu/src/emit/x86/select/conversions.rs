//! Conversions between types, of scalars and of vectors.

use iced_x86::Code::{self as Opcode, *};

use super::super::function::{Arg, Reg, Size, step};
use super::super::opcode::{Condition, form};
use super::conditions::Test;
use super::{Parts, Selector, by_width, scalar_size};
use crate::code::Isa;
use crate::frame::lane_bytes;
use falx_ir::{Op, Type};

/// The bits of 2 to a power, as a float.
fn power_of_two(ty: Type, power: u32) -> u64 {
    ty.float_bits(2f64.powi(power as i32))
}

impl Selector<'_> {
    /// Moves a scalar's bits to the kind of register that holds a `to`.
    pub(super) fn bitcast(&mut self, a: Reg, to: Type) -> Reg {
        let codes = match (a.size == Size::Xmm, to.is_float()) {
            (false, true) => by_width(to, [Movd_xmm_rm32, VEX_Vmovd_xmm_rm32], [Movq_xmm_rm64, VEX_Vmovq_xmm_rm64]),
            (true, false) => by_width(to, [Movd_rm32_xmm, VEX_Vmovd_rm32_xmm], [Movq_rm64_xmm, VEX_Vmovq_rm64_xmm]),
            _ => return a,
        };
        self.define(self.single(codes), scalar_size(to), &[a.into()])
    }

    /// The form of a conversion between a float and an integer of some size.
    fn for_integer(&self, [sse, avx]: [Opcode; 2], size: Size) -> Opcode {
        if self.function.isa == Isa::Sse2 { form(sse, size.rank()) } else { self.packed(avx, size) }
    }

    pub(super) fn convert_scalar(&mut self, op: Op, [from, to]: [Type; 2], a: Reg) -> Reg {
        match op {
            Op::Bitcast => self.bitcast(a, to),
            Op::UExtend => a.sized(Size::Qword),
            Op::SExtend => self.define(Movsxd_r64_rm32, Size::Qword, &[a.into()]),
            Op::Truncate => self.define(Mov_r32_rm32, Size::Dword, &[a.sized(Size::Dword).into()]),
            Op::FConvert => {
                let narrowing = [Cvtsd2ss_xmm_xmmm64, VEX_Vcvtsd2ss_xmm_xmm_xmmm64];
                let code = self.single(by_width(to, narrowing, [Cvtss2sd_xmm_xmmm32, VEX_Vcvtss2sd_xmm_xmm_xmmm32]));
                self.float_binary(code, a, a.into())
            }
            Op::F16ToF32 => {
                let bits = self.bitcast(a, Type::F32);
                self.define(self.packed(VEX_Vcvtph2ps_xmm_xmmm64, Size::Xmm), Size::Xmm, &[bits.into()])
            }
            Op::F32ToF16 => {
                let code = self.packed(VEX_Vcvtps2ph_xmmm64_xmm_imm8, Size::Xmm);
                let halves = self.define(code, Size::Xmm, &[a.into(), Arg::byte(0u8)]);
                let bits = self.bitcast(halves, Type::I32);
                self.arithmetic_with(Op::And, bits, 0xffff)
            }
            Op::SToF => self.signed_to_float(a, to),
            Op::UToF if from == Type::I32 => self.signed_to_float(a.sized(Size::Qword), to),
            Op::UToF => {
                // A number with its top bit set is halved first. Keeping its lowest bit keeps the rounding right.
                let (half, odd) = (self.shift(Op::UShr, a, Arg::byte(1u8)), self.arithmetic_with(Op::And, a, 1));
                let half = self.arithmetic(Op::Or, half, odd.into());
                let [large, small] = [half, a].map(|it| self.signed_to_float(it, to));
                let large = self.float_arithmetic(Op::FAdd, to, large, large.into());
                self.choose_float(to, Test { condition: Condition::Less, ..Test::is_set(a) }, [large, small])
            }
            Op::FToS => {
                let whole = self.truncate_float(from, a, scalar_size(to));
                let whole = self.saturate(from, a, to.bits() - 1, whole);
                let (zero, is_nan) =
                    (self.integer(whole.size, 0), self.compare_floats(from, a, Condition::Unordered, a.into()));
                self.choose(is_nan, zero.into(), whole)
            }
            Op::FToU => self.float_to_unsigned([from, to], a),
            _ => unreachable!("{op:?} needs a case here or in `legalize`"),
        }
    }

    fn signed_to_float(&mut self, a: Reg, to: Type) -> Reg {
        let narrow = [Cvtsi2ss_xmm_rm32, VEX_Vcvtsi2ss_xmm_xmm_rm32];
        let code = self.for_integer(by_width(to, narrow, [Cvtsi2sd_xmm_rm32, VEX_Vcvtsi2sd_xmm_xmm_rm32]), a.size);
        // The conversion keeps the rest of its register, so clearing that first saves waiting for its last writer.
        let result = self.fresh(Size::Xmm);
        let (new, again) = (Arg::Def(result), Arg::Again(result));
        let steps = match self.function.isa {
            Isa::Sse2 => [step(Xorps_xmm_xmmm128, &[new, again]), step(code, &[again, a.into()])],
            _ => [
                step(self.packed(VEX_Vxorps_xmm_xmm_xmmm128, Size::Xmm), &[new, again, again]),
                step(code, &[again, again, a.into()]),
            ],
        };
        self.push(false, steps);
        result
    }

    /// Gives the least signed integer for a float that is out of range.
    fn truncate_float(&mut self, ty: Type, a: Reg, size: Size) -> Reg {
        let narrow = [Cvttss2si_r32_xmmm32, VEX_Vcvttss2si_r32_xmmm32];
        let codes = by_width(ty, narrow, [Cvttsd2si_r32_xmmm64, VEX_Vcvttsd2si_r32_xmmm64]);
        self.define(self.for_integer(codes, size), size, &[a.into()])
    }

    /// Replaces `whole` by the greatest number of so many bits, if the float is greater than that.
    fn saturate(&mut self, ty: Type, float: Reg, bits: u32, whole: Reg) -> Reg {
        let (limit, most) = (self.float_constant(power_of_two(ty, bits)), self.integer(whole.size, !0 >> (64 - bits)));
        let is_too_large = self.compare_floats(ty, float, Condition::AboveOrEqual, limit);
        self.choose(is_too_large, most.into(), whole)
    }

    fn float_to_unsigned(&mut self, [from, to]: [Type; 2], a: Reg) -> Reg {
        let zero = self.float_constant(0);
        let a = self.float_arithmetic(Op::FMax, from, a, zero);
        let mut whole = self.truncate_float(from, a, Size::Qword);
        if to == Type::I64 {
            let top_bit = self.float_constant(power_of_two(from, 63));
            let rest = self.float_arithmetic(Op::FSub, from, a, top_bit);
            let (rest, is_large) =
                (self.truncate_float(from, rest, Size::Qword), self.shift(Op::SShr, whole, Arg::byte(63u8)));
            let rest = self.arithmetic(Op::And, rest, is_large.into());
            whole = self.arithmetic(Op::Or, whole, rest.into());
        }
        self.saturate(from, a, to.bits(), whole).sized(scalar_size(to))
    }

    /// Applies an instruction, whose form goes by the size of the wider side, to all of a vector.
    fn convert_parts(&mut self, code: Opcode, [from, to]: [Type; 2], parts: &[Arg]) -> Parts {
        let wide = self.width(Type::I64);
        match lane_bytes(from).cmp(&lane_bytes(to)) {
            std::cmp::Ordering::Equal => self.map(code, to, parts, &[]),
            std::cmp::Ordering::Less => {
                self.halves(parts).into_iter().map(|half| self.define(code, wide, &[half.into()]).into()).collect()
            }
            std::cmp::Ordering::Greater => {
                let half = Size::of_vector(wide.bytes() / 2);
                let halves: Vec<Reg> = parts.iter().map(|&part| self.define(code, half, &[part])).collect();
                self.join_halves(&halves)
            }
        }
    }

    /// The conversions that `Code::goes_lane_by_lane` leaves to vector instructions.
    pub(super) fn convert_vector(&mut self, op: Op, types @ [from, to]: [Type; 2], a: &[Arg]) -> Parts {
        use Type::{F32, F64, I32, I64};
        let size = self.width(from).max(self.width(to));
        let (both, avx512) = (|code| self.packed(code, size), |code| form(code, size.rank()));
        let code = match (op, from, to) {
            (Op::Bitcast, ..) => return a.into(),
            (Op::Truncate, ..) => return self.low_words(a),
            (Op::F16ToF32, ..) => {
                let code = both(VEX_Vcvtph2ps_xmm_xmmm64);
                let widen = |&part: &Arg| {
                    let halves = self.narrow_part(size, part, 2);
                    self.define(code, size, &[halves.into()]).into()
                };
                return a.iter().map(widen).collect();
            }
            (Op::F32ToF16, ..) => {
                let [narrow, spread] = [VEX_Vcvtps2ph_xmmm64_xmm_imm8, VEX_Vpmovzxwd_xmm_xmmm64].map(both);
                let convert = |&part: &Arg| {
                    let part = self.held(size, part);
                    let halves = self.define(narrow, Size::of_vector(size.bytes() / 2), &[part.into(), Arg::byte(0u8)]);
                    self.define(spread, size, &[halves.into()]).into()
                };
                return a.iter().map(convert).collect();
            }
            (Op::UToF, ..) if !self.has_avx512() => return self.unsigned_words_to_floats(to, a),
            (Op::FToU, ..) if !self.has_avx512() => return self.floats_to_unsigned_words(a),
            (Op::UExtend, ..) => both(VEX_Vpmovzxdq_xmm_xmmm64),
            (Op::SExtend, ..) => both(VEX_Vpmovsxdq_xmm_xmmm64),
            (Op::FConvert, F32, _) => both(VEX_Vcvtps2pd_xmm_xmmm64),
            (Op::FConvert, ..) => both(VEX_Vcvtpd2ps_xmm_xmmm128),
            (Op::SToF, I32, F32) => both(VEX_Vcvtdq2ps_xmm_xmmm128),
            (Op::SToF, I32, F64) => both(VEX_Vcvtdq2pd_xmm_xmmm64),
            (Op::SToF, I64, F32) => avx512(EVEX_Vcvtqq2ps_xmm_k1z_xmmm128b64),
            (Op::SToF, I64, F64) => avx512(EVEX_Vcvtqq2pd_xmm_k1z_xmmm128b64),
            (Op::UToF, I32, F32) => avx512(EVEX_Vcvtudq2ps_xmm_k1z_xmmm128b32),
            (Op::UToF, I32, F64) => avx512(EVEX_Vcvtudq2pd_xmm_k1z_xmmm64b32),
            (Op::UToF, I64, F32) => avx512(EVEX_Vcvtuqq2ps_xmm_k1z_xmmm128b64),
            (Op::UToF, I64, F64) => avx512(EVEX_Vcvtuqq2pd_xmm_k1z_xmmm128b64),
            (Op::FToS, F32, I32) => both(VEX_Vcvttps2dq_xmm_xmmm128),
            (Op::FToS, F64, I32) => both(VEX_Vcvttpd2dq_xmm_xmmm128),
            (Op::FToS, F32, I64) => avx512(EVEX_Vcvttps2qq_xmm_k1z_xmmm64b32),
            (Op::FToS, F64, I64) => avx512(EVEX_Vcvttpd2qq_xmm_k1z_xmmm128b64),
            (Op::FToU, F32, I32) => avx512(EVEX_Vcvttps2udq_xmm_k1z_xmmm128b32),
            (Op::FToU, F64, I32) => avx512(EVEX_Vcvttpd2udq_xmm_k1z_xmmm128b64),
            (Op::FToU, F32, I64) => avx512(EVEX_Vcvttps2uqq_xmm_k1z_xmmm64b32),
            (Op::FToU, F64, I64) => avx512(EVEX_Vcvttpd2uqq_xmm_k1z_xmmm128b64),
            _ => unreachable!("{op:?} needs a case here or in `legalize`"),
        };
        match op {
            // The instruction gives the greatest integer for any float that is out of range.
            Op::FToU => {
                let positive = self.with_constant(Op::FMax, from, a, 0);
                self.convert_parts(code, types, &positive)
            }
            // This one gives the least.
            Op::FToS => {
                let (whole, limit) =
                    (self.convert_parts(code, types, a), self.repeated(from, power_of_two(from, to.bits() - 1)));
                let (is_too_large, is_number) =
                    (self.compare(Op::FLe, from, &limit, a), self.compare(Op::FEq, from, a, a));
                let (most, zero) = (self.repeated(to, to.sign_bit() - 1), self.repeated(to, 0));
                let whole = self.blend(to, &is_too_large, &most, &whole);
                self.blend(to, &is_number, &whole, &zero)
            }
            _ => self.convert_parts(code, types, a),
        }
    }

    /// Converts the two halves of each lane exactly, so that only their sum rounds.
    fn unsigned_words_to_floats(&mut self, to: Type, a: &[Arg]) -> Parts {
        let halves = [self.shift_by(Op::UShr, Type::I32, a, 16), self.with_constant(Op::And, Type::I32, a, 0xffff)];
        let [high, low] = halves.map(|half| self.convert_vector(Op::SToF, [Type::I32, to], &half));
        let high = self.with_constant(Op::FMul, to, &high, power_of_two(to, 16));
        self.binary(Op::FAdd, to, &high, &low)
    }

    /// From `F32`, under AVX2.
    fn floats_to_unsigned_words(&mut self, a: &[Arg]) -> Parts {
        let (ty, code) = (Type::F32, self.packed(VEX_Vcvttps2dq_xmm_xmmm128, self.width(Type::F32)));
        let a = self.with_constant(Op::FMax, ty, a, 0);
        let (rest, limit) =
            (self.with_constant(Op::FSub, ty, &a, power_of_two(ty, 31)), self.repeated(ty, power_of_two(ty, 32)));
        let [whole, rest] = [&a, &rest].map(|floats| self.map(code, ty, floats, &[]));
        let (is_large, is_too_large) =
            (self.shift_by(Op::SShr, Type::I32, &whole, 31), self.compare(Op::FLe, ty, &limit, &a));
        let rest = self.binary(Op::And, ty, &rest, &is_large);
        let whole = self.binary(Op::Or, ty, &whole, &rest);
        self.binary(Op::Or, ty, &whole, &is_too_large)
    }
}
