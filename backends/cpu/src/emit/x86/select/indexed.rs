//! Accesses whose lanes each have an index of their own, made of ordinary loads and stores.

use iced_x86::Code::*;
use rustc_hash::FxHashMap;

use super::super::function::{Address, Arg, Base, Reg, Size};
use super::super::opcode::form;
use super::lanes::CHUNK_BYTES;
use super::permutes::bits_where;
use super::{Parts, Selector, by_width};
use crate::code::{Inst, Place, Value};
use crate::frame::lane_bytes;
use falx_ir::{Op, Type};

/// Where the lanes of an access lie.
struct Lanes {
    start: Address,
    indices: Value,
    scale: u8,
    /// The bytes from the start to each lane, if those are constants that fit in an instruction.
    offsets: Option<Vec<isize>>,
}

/// The starts of loads of `register` bytes that cover some lanes, and read nothing before them all, nor after
/// them all unless the memory is padded.
fn windows(offsets: &[isize], bytes: isize, register: isize, is_padded: bool) -> Option<Vec<isize>> {
    let (mut sorted, mut starts) = (offsets.to_vec(), Vec::new());
    sorted.sort_unstable();
    let last_start =
        Some(sorted.last()? + if is_padded { 0 } else { bytes - register }).filter(|&start| start >= sorted[0])?;
    for &offset in &sorted {
        if starts.last().is_none_or(|start| offset + bytes > start + register) {
            starts.push(offset.min(last_start));
        }
    }
    (bytes >= 4 && sorted.iter().all(|offset| (offset - sorted[0]) % 4 == 0)).then_some(starts)
}

impl Selector<'_> {
    fn lanes_of(&mut self, place: Place, scale: u8, access: &Inst) -> Lanes {
        let (indices, ty) = (access.args[1], self.code[access.args[1]].ty);
        let offset = |&index: &u64| {
            (ty.signed(index).unsigned_abs() < 1 << 26).then(|| ty.signed(index) as isize * isize::from(scale))
        };
        let offsets = self.code.constant_lanes(indices).and_then(|lanes| lanes.iter().map(offset).collect());
        Lanes {
            start: Address::new(Base::Reg(self.scalar(access.args[0]).name), place.offset),
            indices,
            scale,
            offsets,
        }
    }

    fn address_of_lane(&mut self, lanes: &Lanes, lane: usize) -> Address {
        if let Some(offsets) = &lanes.offsets {
            return lanes.start.plus(offsets[lane]);
        }
        let code = by_width(self.code[lanes.indices].ty, Movsxd_r64_rm32, Mov_r64_rm64);
        let from = Arg::Memory(self.staged(lanes.indices, lane));
        Address { index: Some((self.define(code, Size::Qword, &[from]), lanes.scale)), ..lanes.start }
    }

    pub(super) fn load_each(&mut self, place: Place, scale: u8, is_padded: bool, inst: &Inst) -> Parts {
        let (lanes, in_part, count) = (self.lanes_of(place, scale, inst), self.lanes_in_part(inst.ty), self.code.lanes);
        let mut made: FxHashMap<&[isize], Reg> = FxHashMap::default();
        let part = |first: usize| {
            let offsets = lanes.offsets.as_ref().map(|offsets| &offsets[first..first + in_part]);
            let known = offsets.and_then(|it| {
                made.get(it).copied().or_else(|| self.load_at(lanes.start, it, place.bytes, inst.ty, is_padded))
            });
            let part = known.map_or_else(|| self.insert_lanes(&lanes, first, place.bytes, inst.ty), Arg::from);
            made.extend(offsets.zip(known));
            part
        };
        (0..count).step_by(in_part).map(part).collect()
    }

    /// Loads one part with far fewer loads than it has lanes, if those lie close together or share addresses.
    fn load_at(&mut self, start: Address, offsets: &[isize], bytes: u8, ty: Type, is_padded: bool) -> Option<Reg> {
        let (size, mut distinct) = (self.width(ty), offsets.to_vec());
        distinct.sort_unstable();
        distinct.dedup();
        let register = size.bytes() as isize;
        let words = offsets
            .iter()
            .flat_map(|&offset| (0..lane_bytes(ty)).step_by(4).map(move |byte| (offset, isize::from(byte))));
        let words: Vec<(isize, isize)> = words.collect();
        let is_few = |starts: &Vec<isize>| starts.len() < distinct.len() && 2 * starts.len() <= offsets.len();
        if let Some(starts) = windows(offsets, bytes.into(), register, is_padded).filter(is_few) {
            let place = |&(offset, byte): &(isize, isize)| {
                let window = starts.partition_point(|&first| first <= offset) - 1;
                (window, (offset + byte - starts[window]) as usize / 4)
            };
            let sources: Vec<Arg> = starts.iter().map(|&first| Arg::Memory(start.plus(first))).collect();
            return Some(self.pick_words(size, &sources, &words.iter().map(place).collect::<Vec<_>>()));
        }
        if 2 * distinct.len() > offsets.len() {
            return None;
        }
        let broadcast = match bytes {
            1 => VEX_Vpbroadcastb_xmm_xmmm8,
            2 => VEX_Vpbroadcastw_xmm_xmmm16,
            _ => by_width(ty, VEX_Vpbroadcastd_xmm_xmmm32, VEX_Vpbroadcastq_xmm_xmmm64),
        };
        let whole = distinct.into_iter().fold(None, |whole: Option<Reg>, offset| {
            let same = self.define(self.packed(broadcast, size), size, &[Arg::Memory(start.plus(offset))]);
            Some(self.overlay(size, whole, bits_where(&words, |word| word.0 == offset), same))
        })?;
        if bytes >= 4 {
            return Some(whole);
        }
        let narrowed = self.with_constant(Op::And, ty, &[whole.into()], (1 << (8 * bytes)) - 1)[0];
        Some(self.held(size, narrowed))
    }

    /// Loads the part that starts at a lane, one lane at a time.
    fn insert_lanes(&mut self, lanes: &Lanes, first: usize, bytes: u8, ty: Type) -> Arg {
        let (float, in_chunk) = (by_width(ty, Type::F32, Type::F64), CHUNK_BYTES / usize::from(lane_bytes(ty)));
        let codes = match bytes {
            1 => [VEX_Vpinsrb_xmm_xmm_r32m8_imm8, EVEX_Vpinsrb_xmm_xmm_r32m8_imm8],
            2 => [VEX_Vpinsrw_xmm_xmm_r32m16_imm8, EVEX_Vpinsrw_xmm_xmm_r32m16_imm8],
            4 => [VEX_Vinsertps_xmm_xmm_xmmm32_imm8, EVEX_Vinsertps_xmm_xmm_xmmm32_imm8],
            _ => [VEX_Vpinsrq_xmm_xmm_rm64_imm8, EVEX_Vpinsrq_xmm_xmm_rm64_imm8],
        };
        let (insert, step) = (codes[usize::from(self.has_avx512())], [4, 2, 16, 1][bytes.ilog2() as usize]);
        let count = self.lanes_in_part(ty);
        let chunk = |first: usize| {
            let from = Arg::Memory(self.address_of_lane(lanes, first));
            let lowest = self.load_scalar(if bytes < 4 { Type::I32 } else { float }, bytes, from);
            (1..in_chunk).fold(self.bitcast(lowest, float), |chunk, k| {
                let from = Arg::Memory(self.address_of_lane(lanes, first + k));
                self.define(insert, Size::Xmm, &[chunk.into(), from, Arg::byte(k as u8 * step)])
            })
        };
        let chunks: Vec<Reg> = (first..first + count).step_by(in_chunk).map(chunk).collect();
        self.join_chunks(ty, chunks)[0]
    }

    pub(super) fn store_each(&mut self, place: Place, scale: u8, inst: &Inst) {
        let (lanes, bits) = (self.lanes_of(place, scale, inst), by_width(inst.ty, Type::I32, Type::I64));
        for lane in 0..self.code.lanes {
            let from = Arg::Memory(self.staged(inst.args[2], lane));
            let (value, to) = (self.load_scalar(bits, lane_bytes(bits), from), self.address_of_lane(&lanes, lane));
            self.store_scalar(to, place.bytes, value);
        }
    }

    /// The lanes whose records fill one part of a row.
    fn lanes_of_row(&self, ty: Type, row: u8, part: usize) -> impl Iterator<Item = usize> + use<> {
        let (in_part, in_chunk) = (self.lanes_in_part(ty), CHUNK_BYTES / usize::from(lane_bytes(ty)));
        (part * in_part..(part + 1) * in_part).skip(row.into()).step_by(in_chunk)
    }

    pub(super) fn load_records(&mut self, place: Place, scale: u8, row: u8, inst: &Inst) -> Parts {
        let (lanes, size, count) = (self.lanes_of(place, scale, inst), self.width(inst.ty), self.part_count(inst.ty));
        let insert = match self.has_avx512() {
            true => form(EVEX_Vinsertf32x4_ymm_k1z_ymm_xmmm128_imm8, usize::from(size == Size::Zmm)),
            false => VEX_Vinsertf128_ymm_ymm_xmmm128_imm8,
        };
        let part = |part: usize| {
            let filled =
                (0u8..).zip(self.lanes_of_row(inst.ty, row, part)).fold(None, |filled: Option<Reg>, (chunk, lane)| {
                    let from = Arg::Memory(self.address_of_lane(&lanes, lane));
                    Some(match filled {
                        None => self.held(Size::Xmm, from),
                        Some(filled) => self.define(insert, size, &[filled.sized(size).into(), from, Arg::byte(chunk)]),
                    })
                });
            Arg::from(filled.expect("a register has chunks"))
        };
        (0..count).map(part).collect()
    }

    pub(super) fn store_records(&mut self, place: Place, scale: u8, row: u8, inst: &Inst) {
        let (lanes, size) = (self.lanes_of(place, scale, inst), self.width(inst.ty));
        let extract = match self.has_avx512() {
            true => form(EVEX_Vextractf32x4_xmmm128_k1z_ymm_imm8, usize::from(size == Size::Zmm)),
            false => VEX_Vextractf128_xmmm128_ymm_imm8,
        };
        for (part, records) in self.registers(inst.args[2]).into_iter().enumerate() {
            for (chunk, lane) in (0u8..).zip(self.lanes_of_row(inst.ty, row, part)) {
                let to = Arg::Memory(self.address_of_lane(&lanes, lane));
                match chunk {
                    0 => self.effect(
                        self.packed(VEX_Vmovups_xmmm128_xmm, Size::Xmm),
                        &[to, records.sized(Size::Xmm).into()],
                    ),
                    _ => self.effect(extract, &[to, records.into(), Arg::byte(chunk)]),
                }
            }
        }
    }
}
