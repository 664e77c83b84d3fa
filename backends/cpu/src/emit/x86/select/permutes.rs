//! Moves 32-bit words between the lanes of vectors.

use iced_x86::Code::*;
use rustc_hash::FxHashMap;

use super::super::function::{Arg, Reg, Size};
use super::super::opcode::form;
use super::{Parts, Selector, by_width};
use crate::code::{Inst, Value};
use falx_ir::{Op, Type};

/// A bit for each of the items that passes a test.
pub(super) fn bits_where<T>(items: &[T], test: impl Fn(&T) -> bool) -> u16 {
    items.iter().rev().fold(0, |bits, item| bits << 1 | u16::from(test(item)))
}

impl Selector<'_> {
    /// Gives each word of a register the word of `from` that `picks` names.
    fn permute_part(&mut self, size: Size, picks: Reg, from: Arg) -> Reg {
        if size == Size::Xmm {
            let from = self.held(size, from);
            return self.define(self.packed(VEX_Vpermilps_xmm_xmm_xmmm128, size), size, &[from.into(), picks.into()]);
        }
        let code = form(VEX_Vpermps_ymm_ymm_ymmm256, size.rank() - usize::from(!self.has_avx512()));
        self.define(code, size, &[picks.into(), from])
    }

    /// Fills a register. For each of its words, `wanted` has an index into `sources` and the word to take from there.
    pub(super) fn pick_words(&mut self, size: Size, sources: &[Arg], wanted: &[(usize, usize)]) -> Reg {
        let used: Vec<usize> = (0..sources.len()).filter(|&source| wanted.iter().any(|it| it.0 == source)).collect();
        if let (&[first, second], Size::Zmm) = (&used[..], size) {
            let picks =
                self.words(size, |word| wanted[word].1 + if wanted[word].0 == second { wanted.len() } else { 0 });
            let first = self.held(size, sources[first]);
            return self.modify(EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32, picks, &[first.into(), sources[second]]);
        }
        let (picks, mut whole) = (self.words(size, |word| wanted[word].1), None);
        for source in used {
            let stays = wanted.iter().enumerate().all(|(word, it)| it.0 != source || it.1 == word);
            let moved =
                if stays { self.held(size, sources[source]) } else { self.permute_part(size, picks, sources[source]) };
            whole = Some(self.overlay(size, whole, bits_where(wanted, |it| it.0 == source), moved));
        }
        whole.expect("a register has words")
    }

    /// Puts the `picked` words of `part` into a register that is being filled.
    pub(super) fn overlay(&mut self, size: Size, so_far: Option<Reg>, picked: u16, part: Reg) -> Reg {
        so_far.map_or(part, |so_far| self.merge_words(size, so_far.into(), picked, part.into()))
    }

    pub(super) fn permute(&mut self, vector: Value, lanes: Value) -> Parts {
        let (size, words, sources) = (self.width(Type::I32), self.lanes_in_part(Type::I32), self.parts(vector));
        let Some(lanes) = self.code.constant_lanes(lanes) else {
            return self.registers(lanes).into_iter().map(|picks| self.permute_by(&sources, picks)).collect();
        };
        let wanted: Vec<(usize, usize)> =
            lanes.iter().map(|&it| (it as usize / words % sources.len(), it as usize % words)).collect();
        let mut made: FxHashMap<&[(usize, usize)], Reg> = FxHashMap::default();
        let part = |wanted| Arg::from(*made.entry(wanted).or_insert_with(|| self.pick_words(size, &sources, wanted)));
        wanted.chunks(words).map(part).collect()
    }

    /// One part of a permutation that is known only at run time.
    fn permute_by(&mut self, sources: &[Arg], picks: Reg) -> Arg {
        match (sources, picks.size) {
            (&[only], size) => self.permute_part(size, picks, only).into(),
            (&[first, second], Size::Zmm) => {
                let first = self.held(Size::Zmm, first);
                self.modify(EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32, picks, &[first.into(), second]).into()
            }
            // Under AVX2 a blend goes by the sign, so the bit that tells the halves apart is shifted there.
            _ => {
                let (lower, upper) = sources.split_at(sources.len() / 2);
                let [lower, upper, bit] = [self.permute_by(lower, picks), self.permute_by(upper, picks), picks.into()];
                let shift = 31 - (sources.len() / 2 * self.lanes_in_part(Type::I32)).ilog2();
                let is_upper = self.shift_by(Op::Shl, Type::I32, &[bit], shift as u8);
                self.blend_parts(Type::I32, &is_upper, &[upper], &[lower])[0]
            }
        }
    }

    pub(super) fn interleave(&mut self, is_upper: bool, inst: &Inst) -> Parts {
        let narrow = [VEX_Vunpcklps_xmm_xmm_xmmm128, VEX_Vunpckhps_xmm_xmm_xmmm128];
        let codes = by_width(inst.ty, narrow, [VEX_Vunpcklpd_xmm_xmm_xmmm128, VEX_Vunpckhpd_xmm_xmm_xmmm128]);
        let (a, b) = (self.parts(inst.args[0]), self.parts(inst.args[1]));
        self.zip(self.packed(codes[usize::from(is_upper)], self.width(inst.ty)), inst.ty, &a, &b)
    }
}
