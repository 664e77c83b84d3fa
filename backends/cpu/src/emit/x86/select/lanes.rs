//! Moves lanes: between scalars and vectors, and between vectors whose lanes differ in width.

use iced_x86::Code::*;
use smallvec::smallvec;

use super::super::function::{Address, Arg, Reg, Size};
use super::super::opcode::form;
use super::{Parts, Reused, Selector, by_width};
use crate::code::{Value, ramp};
use crate::frame::lane_bytes;
use falx_ir::{Op, Type};

/// The size of the pieces that lanes are moved through.
pub(super) const CHUNK_BYTES: usize = 16;

impl Selector<'_> {
    pub(super) fn repeated(&mut self, ty: Type, bits: u64) -> Parts {
        self.constant_ramp(ty, bits, 0)
    }

    pub(super) fn constant_ramp(&mut self, ty: Type, first: u64, stride: i64) -> Parts {
        if self.part_size(ty) == Size::Mask {
            return smallvec![self.mask_register(first * self.full_part()).into(); self.part_count(ty)];
        }
        let first = if ty == Type::Bool { first.wrapping_neg() } else { first };
        self.constant_vector(ty, &ramp(Type::I64, first, stride, self.code.lanes))
    }

    pub(super) fn constant_vector(&mut self, ty: Type, lanes: &[u64]) -> Parts {
        let bytes: Vec<u8> =
            lanes.iter().flat_map(|it| it.to_le_bytes().into_iter().take(lane_bytes(ty).into())).collect();
        bytes.chunks(self.width(ty).bytes()).map(|part| self.pooled(part.into())).collect()
    }

    /// A constant vector of 32-bit lanes.
    pub(super) fn words(&mut self, size: Size, word: impl Fn(usize) -> usize) -> Reg {
        let constant = self.pooled((0..size.bytes() / 4).flat_map(|k| (word(k) as u32).to_le_bytes()).collect());
        self.held(size, constant)
    }

    /// `last_load` is the instruction before, if that was a load.
    pub(super) fn ramp(&mut self, first: Value, stride: i64, last_load: Option<(Value, Address)>) -> Parts {
        let (ty, float) = (self.code[first].ty, by_width(self.code[first].ty, Type::F32, Type::F64));
        // A racing write could make two loads differ, so a load moves into the broadcast only if nothing else uses it.
        let mut source = match last_load.filter(|&(load, _)| load == first && self.uses[first.0] == 1) {
            Some((_, address)) => Arg::Memory(address),
            None => self.operand(first),
        };
        if ty == Type::Bool {
            let truth = self.in_register(ty, source);
            let mask = self.modify(Neg_rm32, truth, &[]);
            if self.has_avx512() {
                let bits = self.arithmetic_with(Op::And, mask, self.full_part());
                return smallvec![self.define(VEX_Kmovw_kr_r32, Size::Mask, &[bits.into()]).into(); self.part_count(ty)];
            }
            source = mask.into();
        }
        if let Arg::Use(reg) = source {
            source = self.bitcast(reg, float).into();
        }
        let (size, code) = (self.width(ty), by_width(ty, VEX_Vpbroadcastd_xmm_xmmm32, VEX_Vpbroadcastq_xmm_xmmm64));
        let same: Parts = smallvec![self.define(self.packed(code, size), size, &[source]).into(); self.part_count(ty)];
        if stride == 0 {
            return same;
        }
        let steps = self.constant_ramp(ty, 0, stride);
        self.binary(Op::Add, ty, &same, &steps)
    }

    /// The `index`th 16 bytes of a register.
    fn chunk(&mut self, part: Reg, index: usize) -> Reg {
        if index == 0 {
            return part.sized(Size::Xmm);
        }
        if let Some(&chunk) = self.recent.get(&Reused::Chunk(part, index)) {
            return chunk;
        }
        let code = match self.has_avx512() {
            true => form(EVEX_Vextractf32x4_xmmm128_k1z_ymm_imm8, part.size.rank() - 1),
            false => VEX_Vextractf128_xmmm128_ymm_imm8,
        };
        let chunk = self.define(code, Size::Xmm, &[part.into(), Arg::byte(index as u8)]);
        self.recent.insert(Reused::Chunk(part, index), chunk);
        chunk
    }

    fn upper_half(&mut self, part: Reg) -> Reg {
        match part.size {
            Size::Zmm => {
                self.define(EVEX_Vextractf32x8_ymmm256_k1z_zmm_imm8, Size::Ymm, &[part.into(), Arg::byte(1u8)])
            }
            _ => self.chunk(part, 1),
        }
    }

    /// A register of twice the size.
    fn concatenate(&mut self, low: Reg, high: Reg) -> Reg {
        let (size, code) = match low.size {
            Size::Ymm => (Size::Zmm, EVEX_Vinsertf32x8_zmm_k1z_zmm_ymmm256_imm8),
            _ if self.has_avx512() => (Size::Ymm, EVEX_Vinsertf32x4_ymm_k1z_ymm_xmmm128_imm8),
            _ => (Size::Ymm, VEX_Vinsertf128_ymm_ymm_xmmm128_imm8),
        };
        self.define(code, size, &[low.sized(size).into(), high.into(), Arg::byte(1u8)])
    }

    /// Splits a vector of 32-bit lanes into one register for each part of a vector of 64-bit lanes.
    pub(super) fn halves(&mut self, parts: &[Arg]) -> Vec<Reg> {
        let size = self.width(Type::I32);
        let parts: Vec<Reg> = parts.iter().map(|&part| self.held(size, part)).collect();
        if self.part_count(Type::I64) == 1 {
            return parts;
        }
        parts
            .into_iter()
            .flat_map(|part| [part.sized(Size::of_vector(size.bytes() / 2)), self.upper_half(part)])
            .collect()
    }

    pub(super) fn join_halves(&mut self, halves: &[Reg]) -> Parts {
        if let &[whole] = halves {
            return smallvec![whole.into()];
        }
        halves.chunks(2).map(|pair| self.concatenate(pair[0], pair[1]).into()).collect()
    }

    /// The low halves of 64-bit lanes.
    pub(super) fn low_words(&mut self, parts: &[Arg]) -> Parts {
        let (wide, size) = (self.width(Type::I64), self.width(Type::I32));
        let (even_words, shuffle) = (Arg::byte(0b10_00_10_00u8), self.packed(VEX_Vshufps_xmm_xmm_xmmm128_imm8, size));
        let narrow = |pair: &[Arg]| {
            let first = self.held(wide, pair[0]);
            Arg::from(match (pair.get(1), self.has_avx512()) {
                (None, true) => self.define(form(EVEX_Vpmovqd_xmmm64_k1z_xmm, wide.rank()), size, &[first.into()]),
                (None, false) => {
                    let high = self.upper_half(first);
                    self.define(shuffle, size, &[first.sized(size).into(), high.into(), even_words])
                }
                (Some(&second), true) => {
                    let picks = self.words(size, |k| 2 * k);
                    self.modify(EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32, picks, &[first.into(), second])
                }
                // The shuffle works within each half of a register, which leaves the middle quarters swapped.
                (Some(&second), false) => {
                    let mixed = self.define(shuffle, size, &[first.into(), second, even_words]);
                    self.define(VEX_Vpermq_ymm_ymmm256_imm8, size, &[mixed.into(), Arg::byte(0b11_01_10_00u8)])
                }
            })
        };
        parts.chunks(2).map(narrow).collect()
    }

    /// Packs 32-bit lanes that fit in one or two bytes.
    pub(super) fn narrow_part(&mut self, size: Size, part: Arg, bytes: u8) -> Reg {
        let part = self.held(size, part);
        if self.has_avx512() {
            let code = if bytes == 1 { EVEX_Vpmovdb_xmmm32_k1z_xmm } else { EVEX_Vpmovdw_xmmm64_k1z_xmm };
            let packed = Size::of_vector(size.bytes() / 4 * usize::from(bytes));
            return self.define(form(code, size.rank()), packed, &[part.into()]);
        }
        let (low, high) = (self.chunk(part, 0), self.chunk(part, size.rank()));
        let pairs = self.define(VEX_Vpackusdw_xmm_xmm_xmmm128, Size::Xmm, &[low.into(), high.into()]);
        if bytes == 2 { pairs } else { self.define(VEX_Vpackuswb_xmm_xmm_xmmm128, Size::Xmm, &[pairs.into(); 2]) }
    }

    pub(super) fn lane(&mut self, vector: Value, lane: usize) -> Reg {
        let ty = self.code[vector].ty;
        if let Some(scalar) = self.code.splatted(vector) {
            return self.scalar(scalar);
        }
        if ty == Type::Bool {
            let bits = self.bits(vector);
            let bits = self.shift(Op::UShr, bits, Arg::byte(lane as u8));
            return self.arithmetic_with(Op::And, bits, 1);
        }
        let (size, byte) = (self.width(ty), lane * usize::from(lane_bytes(ty)));
        let part = self.parts(vector)[byte / size.bytes()];
        let part = self.held(size, part);
        let (chunk, word) = (self.chunk(part, byte % size.bytes() / CHUNK_BYTES), (byte % CHUNK_BYTES / 4) as u8);
        match ty {
            _ if word == 0 => self.bitcast(chunk, ty),
            Type::I32 => {
                self.define(self.single([VEX_Vpextrd_rm32_xmm_imm8; 2]), Size::Dword, &[chunk.into(), Arg::byte(word)])
            }
            Type::I64 => {
                self.define(self.single([VEX_Vpextrq_rm64_xmm_imm8; 2]), Size::Qword, &[chunk.into(), Arg::byte(1u8)])
            }
            _ => {
                let (code, picks) =
                    (self.packed(VEX_Vpshufd_xmm_xmmm128_imm8, Size::Xmm), word | ((word + 1) % 4) << 2);
                self.define(code, Size::Xmm, &[chunk.into(), Arg::byte(picks)])
            }
        }
    }

    pub(super) fn pack(&mut self, ty: Type, lanes: &[Reg]) -> Parts {
        let chunk = |lanes: &[Reg]| {
            let first = self.bitcast(lanes[0], by_width(ty, Type::F32, Type::F64));
            (1..lanes.len() as u8).fold(first, |chunk, k| {
                let (code, place) = match ty {
                    Type::F32 => (self.single([VEX_Vinsertps_xmm_xmm_xmmm32_imm8; 2]), k << 4),
                    Type::F64 => (self.packed(VEX_Vshufpd_xmm_xmm_xmmm128_imm8, Size::Xmm), 0),
                    Type::I64 => (self.single([VEX_Vpinsrq_xmm_xmm_rm64_imm8; 2]), k),
                    _ => (self.single([VEX_Vpinsrd_xmm_xmm_rm32_imm8; 2]), k),
                };
                self.define(code, Size::Xmm, &[chunk.into(), lanes[usize::from(k)].into(), Arg::byte(place)])
            })
        };
        let chunks: Vec<Reg> = lanes.chunks(CHUNK_BYTES / usize::from(lane_bytes(ty))).map(chunk).collect();
        self.join_chunks(ty, chunks)
    }

    pub(super) fn join_chunks(&mut self, ty: Type, mut pieces: Vec<Reg>) -> Parts {
        while pieces[0].size < self.width(ty) {
            pieces = pieces.chunks(2).map(|pair| self.concatenate(pair[0], pair[1])).collect();
        }
        pieces.into_iter().map(Arg::from).collect()
    }
}
