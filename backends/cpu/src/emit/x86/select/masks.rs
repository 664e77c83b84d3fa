//! Masks: the comparisons that make them, their logic, and the choices and tests that use them.

use iced_x86::Code::*;
use smallvec::smallvec;

use super::super::function::{Arg, Reg, Size, step};
use super::super::opcode::{Condition, form};
use super::conditions::Test;
use super::{Parts, Selector, by_width};
use crate::code::Value;
use falx_ir::{Op, Type};

impl Selector<'_> {
    /// A bit for each lane of one part of a mask.
    pub(super) fn full_part(&self) -> u64 {
        (1 << self.lanes_in_part(Type::Bool)) - 1
    }

    pub(super) fn mask_register(&mut self, bits: u64) -> Reg {
        let constant = self.pooled((bits as u16).to_le_bytes().into());
        self.held(Size::Mask, constant)
    }

    /// Gives one result for each part of the operands, which under AVX2 has lanes as wide as theirs.
    pub(super) fn compare_parts(&mut self, op: Op, ty: Type, a: &[Arg], b: &[Arg]) -> Parts {
        let size = self.width(ty);
        let (code, predicate) = match op {
            Op::FEq | Op::FLt | Op::FLe => {
                let code = by_width(ty, VEX_Vcmpps_xmm_xmm_xmmm128_imm8, VEX_Vcmppd_xmm_xmm_xmmm128_imm8);
                (self.packed(code, size), if op == Op::FEq { 0u8 } else { 1 + u8::from(op == Op::FLe) })
            }
            _ if self.has_avx512() => {
                let signed = by_width(ty, EVEX_Vpcmpd_kr_k1_xmm_xmmm128b32_imm8, EVEX_Vpcmpq_kr_k1_xmm_xmmm128b64_imm8);
                let unsigned =
                    by_width(ty, EVEX_Vpcmpud_kr_k1_xmm_xmmm128b32_imm8, EVEX_Vpcmpuq_kr_k1_xmm_xmmm128b64_imm8);
                (form(if op == Op::ULt { unsigned } else { signed }, size.rank()), u8::from(op != Op::Eq))
            }
            Op::ULt => {
                let [a, b] = [a, b].map(|it| self.with_constant(Op::Xor, ty, it, ty.sign_bit()));
                return self.compare_parts(Op::SLt, ty, &a, &b);
            }
            _ => {
                let equal = by_width(ty, VEX_Vpcmpeqd_xmm_xmm_xmmm128, VEX_Vpcmpeqq_xmm_xmm_xmmm128);
                let greater = by_width(ty, VEX_Vpcmpgtd_xmm_xmm_xmmm128, VEX_Vpcmpgtq_xmm_xmm_xmmm128);
                return self.zip(form(if op == Op::Eq { equal } else { greater }, size.rank()), ty, b, a);
            }
        };
        let result = if self.has_avx512() { Size::Mask } else { size };
        let compare = |(&a, &b): (&Arg, &Arg)| {
            let a = self.held(size, a);
            self.define(code, result, &[a.into(), b, Arg::byte(predicate)]).into()
        };
        a.iter().zip(b).map(compare).collect()
    }

    pub(super) fn compare(&mut self, op: Op, ty: Type, a: &[Arg], b: &[Arg]) -> Parts {
        let parts = self.compare_parts(op, ty, a, b);
        match (by_width(ty, false, true), self.has_avx512()) {
            (true, false) => self.low_words(&parts),
            (true, true) if parts.len() > 1 => parts
                .chunks(2)
                .map(|pair| self.define(VEX_Kunpckbw_kr_kr_kr, Size::Mask, &[pair[1], pair[0]]).into())
                .collect(),
            _ => parts,
        }
    }

    /// A mask with one part for each part of a vector of this type.
    pub(super) fn mask_for(&mut self, ty: Type, mask: &[Arg]) -> Parts {
        match (by_width(ty, false, true), self.has_avx512()) {
            (true, false) => self.convert_vector(Op::SExtend, [Type::I32, Type::I64], mask),
            (true, true) if self.part_count(ty) > 1 => {
                let both =
                    |&low: &Arg| [low, self.define(VEX_Kshiftrw_kr_kr_imm8, Size::Mask, &[low, Arg::byte(8u8)]).into()];
                mask.iter().flat_map(both).collect()
            }
            _ => mask.into(),
        }
    }

    pub(super) fn mask_operation(&mut self, op: Op, args: &[Value]) -> Parts {
        let a = self.parts(args[0]);
        if op == Op::Not {
            return self.invert(&a);
        }
        for [kept, other] in [[0, 1], [1, 0]].map(|it| it.map(|k| args[k])) {
            if let Some(&[cleared]) = self.fusible(other, Op::Not).filter(|_| op == Op::And) {
                let (cleared, kept) = (self.parts(cleared), self.parts(kept));
                return self.unless(&cleared, &kept);
            }
        }
        let b = self.parts(args[1]);
        self.combine(op, &a, &b)
    }

    fn invert(&mut self, mask: &[Arg]) -> Parts {
        if self.has_avx512() && self.full_part() == 0xffff {
            return mask.iter().map(|&part| self.define(VEX_Knotw_kr_kr, Size::Mask, &[part]).into()).collect();
        }
        let all = self.repeated(Type::Bool, 1);
        self.combine(Op::Xor, mask, &all)
    }

    /// The lanes of `kept` that are not in `cleared`.
    fn unless(&mut self, cleared: &[Arg], kept: &[Arg]) -> Parts {
        let avx2 = form(VEX_Vpandn_xmm_xmm_xmmm128, self.width(Type::Bool).rank().min(1));
        self.zip(if self.has_avx512() { VEX_Kandnw_kr_kr_kr } else { avx2 }, Type::Bool, cleared, kept)
    }

    fn combine(&mut self, op: Op, a: &[Arg], b: &[Arg]) -> Parts {
        let code = match op {
            _ if !self.has_avx512() => return self.binary(op, Type::I32, a, b),
            Op::And => VEX_Kandw_kr_kr_kr,
            Op::Or => VEX_Korw_kr_kr_kr,
            _ => VEX_Kxorw_kr_kr_kr,
        };
        self.zip(code, Type::Bool, a, b)
    }

    pub(super) fn vector_select(&mut self, ty: Type, [condition, yes, no]: [Value; 3]) -> Parts {
        let (a, b) = (self.parts(yes), self.parts(no));
        if let Some(op) = self.extreme([condition, yes, no]) {
            return self.binary(op, ty, &a, &b);
        }
        let mask = if self.code[condition].is_vector { self.parts(condition) } else { self.ramp(condition, 0, None) };
        if ty != Type::Bool {
            return self.blend(ty, &mask, &a, &b);
        }
        let (a, b) = (self.combine(Op::And, &mask, &a), self.unless(&mask, &b));
        self.combine(Op::Or, &a, &b)
    }

    pub(super) fn blend(&mut self, ty: Type, mask: &[Arg], yes: &[Arg], no: &[Arg]) -> Parts {
        let mask = self.mask_for(ty, mask);
        self.blend_parts(ty, &mask, yes, no)
    }

    /// The mask has one part for each of theirs.
    pub(super) fn blend_parts(&mut self, ty: Type, mask: &[Arg], yes: &[Arg], no: &[Arg]) -> Parts {
        let size = self.width(ty);
        let avx512 = by_width(ty, EVEX_Vblendmps_xmm_k1z_xmm_xmmm128b32, EVEX_Vblendmpd_xmm_k1z_xmm_xmmm128b64);
        let code = self.either(VEX_Vblendvps_xmm_xmm_xmmm128_xmm, avx512, size);
        let blend = |k: usize| {
            let (no, mask) = (self.held(size, no[k]), self.mask_operand(size, mask[k]));
            self.define(code, size, &[no.into(), yes[k], mask]).into()
        };
        (0..mask.len()).map(blend).collect()
    }

    /// A part of a mask, as an instruction on vectors of this size takes it.
    pub(super) fn mask_operand(&mut self, size: Size, part: Arg) -> Arg {
        if self.has_avx512() { Arg::Masked(self.held(Size::Mask, part).name) } else { self.held(size, part).into() }
    }

    /// Takes from `b` the 32-bit lanes that have a bit in `picked`, and the others from `a`.
    pub(super) fn merge_words(&mut self, size: Size, a: Arg, picked: u16, b: Arg) -> Reg {
        let choice = match self.has_avx512() {
            true => Arg::Masked(self.mask_register(picked.into()).name),
            false => Arg::byte(picked as u8),
        };
        let (a, code) = (self.held(size, a), VEX_Vblendps_xmm_xmm_xmmm128_imm8);
        self.define(self.either(code, EVEX_Vblendmps_xmm_k1z_xmm_xmmm128b32, size), size, &[a.into(), b, choice])
    }

    /// The parts of a mask, combined into one.
    fn folded(&mut self, op: Op, mask: Value) -> Reg {
        let parts = self.parts(mask);
        let whole =
            parts[1..].iter().fold(smallvec![parts[0]], |whole: Parts, &part| self.combine(op, &whole, &[part]));
        self.held(self.part_size(Type::Bool), whole[0])
    }

    pub(super) fn has_any(&mut self, mask: Value) -> Test {
        if let Some(&[inverse]) = self.fusible(mask, Op::Not) {
            return self.has_all(inverse).opposite();
        }
        let any = self.folded(Op::Or, mask);
        let code = if self.has_avx512() { VEX_Kortestw_kr_kr } else { form(VEX_Vtestps_xmm_xmmm128, any.size.rank()) };
        Test { step: step(code, &[any.into(); 2]), condition: Condition::NotEqual }
    }

    pub(super) fn has_all(&mut self, mask: Value) -> Test {
        let all = self.folded(Op::And, mask);
        if self.has_avx512() && self.full_part() == 0xffff {
            return Test { step: step(VEX_Kortestw_kr_kr, &[all.into(); 2]), condition: Condition::Below };
        }
        let full = Arg::number(Size::Dword, self.full_part()).expect("any 32 bits can be encoded");
        Test::of_integers(self.bits_of_part(all), Condition::Equal, full)
    }

    fn bits_of_part(&mut self, part: Reg) -> Reg {
        let code = match part.size {
            Size::Mask => VEX_Kmovw_r32_kr,
            Size::Xmm => VEX_Vmovmskps_r32_xmm,
            _ => VEX_Vmovmskps_r32_ymm,
        };
        self.define(code, Size::Dword, &[part.into()])
    }

    /// A mask as an integer, with the first lane lowest.
    pub(super) fn bits(&mut self, mask: Value) -> Reg {
        let (parts, lanes) = (self.registers(mask), self.lanes_in_part(Type::Bool));
        let first = self.bits_of_part(parts[0]);
        (1..parts.len()).fold(first, |bits, k| {
            let more = self.bits_of_part(parts[k]);
            let more = self.shift(Op::Shl, more, Arg::byte((k * lanes) as u8));
            self.arithmetic(Op::Or, bits, more.into())
        })
    }
}
