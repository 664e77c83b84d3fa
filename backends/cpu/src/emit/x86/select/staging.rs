//! Reads the lanes of a vector from a copy on the stack. A load is much cheaper than moving a lane out of a register.

use iced_x86::Code::*;

use super::super::function::{Address, Arg, Base, Size};
use super::{Parts, Selector, by_width};
use crate::code::Value;
use crate::frame::{MAX_LANES, lane_bytes};
use falx_ir::Op;

pub(super) const SCRATCH: Address = Address { base: Base::Scratch, index: None, offset: 0 };

/// The vectors that the two halves of the scratch area hold.
#[derive(Default)]
pub(super) struct Stage {
    vectors: [Option<Value>; 2],
    /// The half that was used last.
    last: usize,
}

impl Stage {
    pub fn clear(&mut self) {
        self.vectors = [None; 2];
    }
}

impl Selector<'_> {
    /// Where a lane lies in a copy of a vector. That lasts until two other vectors have been staged.
    pub(super) fn staged(&mut self, vector: Value, lane: usize) -> Address {
        let (found, bytes) =
            (self.stage.vectors.iter().position(|&it| it == Some(vector)), lane_bytes(self.code[vector].ty));
        let half = found.unwrap_or(1 - self.stage.last);
        let start = SCRATCH.plus((half * 8 * MAX_LANES) as isize);
        if found.is_none() {
            self.store_in_halves(start, vector);
        }
        (self.stage.vectors[half], self.stage.last, self.function.uses_scratch) = (Some(vector), half, true);
        start.plus(lane as isize * isize::from(bytes))
    }

    /// Intel's processors are slow to forward the upper half of a 64-byte store to a load.
    fn store_in_halves(&mut self, start: Address, vector: Value) {
        let ty = self.code[vector].ty;
        if self.width(ty) != Size::Zmm {
            return self.store_vector(lane_bytes(ty), start, None, vector);
        }
        for (part, offset) in self.registers(vector).into_iter().zip((0..).step_by(Size::Zmm.bytes())) {
            let [lower, upper] = [0, 32].map(|half| Arg::Memory(start.plus(offset + half)));
            self.effect(EVEX_Vmovups_ymmm256_k1z_ymm, &[lower, part.sized(Size::Ymm).into()]);
            self.effect(EVEX_Vextractf32x8_ymmm256_k1z_zmm_imm8, &[upper, part.into(), Arg::byte(1u8)]);
        }
    }

    pub(super) fn refill(&mut self, mask: Value, vector: Value) -> Parts {
        let (ty, bits) = (self.code[vector].ty, self.bits(mask));
        // The lowest bit is set so that an empty mask, which hoisted code may meet, also names a lane.
        let bits = self.arithmetic_with(Op::Or, bits, 1);
        let above = self.define(Lzcnt_r32_rm32, Size::Dword, &[bits.into()]);
        let last = self.arithmetic_with(Op::Xor, above, 31).sized(Size::Qword);
        let from = Address { index: Some((last, lane_bytes(ty))), ..self.staged(vector, 0) };
        let (size, code) = (self.width(ty), by_width(ty, VEX_Vpbroadcastd_xmm_xmmm32, VEX_Vpbroadcastq_xmm_xmmm64));
        let filler = Arg::from(self.define(self.packed(code, size), size, &[Arg::Memory(from)]));
        let (mask, kept) = (self.parts(mask), self.parts(vector));
        self.blend(ty, &mask, &kept, &vec![filler; kept.len()])
    }
}
