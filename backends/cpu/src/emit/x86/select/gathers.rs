//! The instructions that gather and scatter.

use iced_x86::Code::*;

use super::super::function::{Address, Arg, Base, Reg, Size, step};
use super::super::opcode::form;
use super::{Parts, Selector, by_width};
use crate::code::{Inst, Place, Value};
use falx_ir::Type;

/// What one gather or scatter instruction takes.
struct Piece {
    address: Arg,
    mask: Arg,
    /// The size of its data.
    size: Size,
}

impl Selector<'_> {
    /// Splits an access of `ty` by the parts of its data or of its indices, whichever have wider lanes. Also returns the
    /// size of those parts.
    fn pieces(&mut self, ty: Type, place: Place, scale: u8, [base, indices, mask]: [Value; 3]) -> (Vec<Piece>, Size) {
        let wide = by_width(ty, self.code[indices].ty, ty);
        let (base, mask, is_halved) = (Base::Reg(self.scalar(base).name), self.parts(mask), ty.bytes() < wide.bytes());
        let indices = if self.code[indices].ty.bytes() < wide.bytes() {
            let parts = self.parts(indices);
            self.halves(&parts)
        } else {
            self.registers(indices).into_vec()
        };
        let masks: Parts = match is_halved && !self.has_avx512() {
            true => self.halves(&mask).into_iter().map(Arg::from).collect(),
            false => self.mask_for(wide, &mask),
        };
        let size = Size::of_vector(self.width(wide).bytes() >> u8::from(is_halved));
        let piece = |(index, mask): (Reg, Arg)| Piece {
            address: Arg::Memory(Address { base, index: Some((index, scale)), offset: place.offset }),
            mask,
            size,
        };
        (indices.into_iter().zip(masks).map(piece).collect(), self.width(wide))
    }

    pub(super) fn gather(&mut self, place: Place, scale: u8, inst: &Inst) -> Parts {
        let (pieces, wide) = self.pieces(inst.ty, place, scale, [inst.args[0], inst.args[1], inst.args[2]]);
        let by_words = by_width(inst.ty, VEX_Vgatherdps_xmm_vm32x_xmm, VEX_Vgatherdpd_xmm_vm32x_xmm);
        let by_wide_indices = by_width(inst.ty, VEX_Vgatherqps_xmm_vm64x_xmm, VEX_Vgatherqpd_xmm_vm64x_xmm);
        let code = self.packed(by_width(self.code[inst.args[1]].ty, by_words, by_wide_indices), wide);
        // The instruction clears its mask, so it gets a copy. Clearing its result saves waiting for that register.
        let gather = |Piece { address, mask, size }: Piece| {
            let (result, copy) = (self.fresh(size), self.fresh(if self.has_avx512() { Size::Mask } else { size }));
            let (copying, masked) = match self.has_avx512() {
                true => (VEX_Kmovw_kr_km16, Arg::MaskedAgain(copy.name)),
                false => (self.packed(VEX_Vmovups_xmm_xmmm128, size), Arg::Again(copy)),
            };
            let (clear, again) = (self.packed(VEX_Vxorps_xmm_xmm_xmmm128, size), Arg::Again(result));
            let steps = [
                step(copying, &[Arg::EarlyDef(copy), mask]),
                step(clear, &[Arg::EarlyDef(result), again, again]),
                step(code, &[again, address, masked]),
            ];
            self.push(false, steps);
            result
        };
        let results: Vec<Reg> = pieces.into_iter().map(gather).collect();
        if results[0].size < wide { self.join_halves(&results) } else { results.into_iter().map(Arg::from).collect() }
    }

    pub(super) fn scatter(&mut self, place: Place, scale: u8, inst: &Inst) {
        let (pieces, wide) = self.pieces(inst.ty, place, scale, [inst.args[0], inst.args[1], inst.args[2]]);
        let by_words = by_width(inst.ty, EVEX_Vscatterdps_vm32x_k1_xmm, EVEX_Vscatterdpd_vm32x_k1_xmm);
        let by_wide_indices = by_width(inst.ty, EVEX_Vscatterqps_vm64x_k1_xmm, EVEX_Vscatterqpd_vm64x_k1_xmm);
        let code = form(by_width(self.code[inst.args[1]].ty, by_words, by_wide_indices), wide.rank());
        let data = if pieces[0].size < wide {
            let parts = self.parts(inst.args[3]);
            self.halves(&parts)
        } else {
            self.registers(inst.args[3]).into_vec()
        };
        for (Piece { address, mask, .. }, data) in pieces.into_iter().zip(data) {
            let copy = self.fresh(Size::Mask);
            let copying = step(VEX_Kmovw_kr_km16, &[Arg::EarlyDef(copy), mask]);
            self.push(true, [copying, step(code, &[address, data.into(), Arg::MaskedAgain(copy.name)])]);
        }
    }
}
