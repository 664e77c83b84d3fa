//! Cooperative matrices, block loads and asynchronous copies, as the HAL's page on tiles defines them.

use std::collections::VecDeque;

use falx_spirv_decode::Factor;

use super::{Halt, Item, Machine};
use crate::bytecode::{Origin, Position, Register, TileStep, Word, address};
use crate::eval::half::{BF16, F16};
use crate::race::AccessKind;

/// The copies that a work-item has started and not waited for.
#[derive(Default)]
pub(super) struct Copies {
    open: Vec<Copy>,
    batches: VecDeque<Vec<Copy>>,
}

struct Copy {
    started_at: Position,
    to: u64,
    halves: [u64; 2],
}

/// Adds products to a sum. Floats are added exactly, or nearly so, and rounded once.
fn dot(factor: Factor, sum: Word, pairs: &[[Word; 2]]) -> Word {
    let origin = pairs.iter().flatten().fold(sum.origin, |origin, word| origin.max(word.origin));
    let number = |word: Word| match factor {
        Factor::F16 => F16.widen(word.bits),
        Factor::Bf16 => BF16.widen(word.bits),
        Factor::Tf32 => f32::from_bits(word.bits as u32 & !0x1fff).into(),
        Factor::I8 => (word.bits as i8).into(),
    };
    let products: f64 = pairs.iter().map(|&[a, b]| number(a) * number(b)).sum();
    let bits = match factor {
        Factor::I8 => (sum.bits as u32).wrapping_add_signed(products as i32),
        _ => ((f64::from(f32::from_bits(sum.bits as u32)) + products) as f32).to_bits(),
    };
    Word { bits: bits.into(), origin }
}

/// The row and the column of a component of the sums.
fn position_of_sum(lane: u32, component: u32) -> [u32; 2] {
    [lane / 4 + component / 2 % 2 * 8, component / 4 * 8 + lane % 4 * 2 + component % 2]
}

impl Machine<'_> {
    fn pointer(&self, item: &Item, register: Register) -> Result<u64, Halt> {
        self.defined(item, item.position, item.get(register), "uses as an address")
    }

    fn read_at(&mut self, item: &Item, pointer: u64, (offset, bytes): (u32, u64), align: u32) -> Result<Word, Halt> {
        let place = self.locate(item, item.position, pointer, (offset, bytes), align, AccessKind::Read)?;
        self.record_access(item, item.position, place, AccessKind::Read);
        Ok(self.read(item, item.position, place, false))
    }

    /// A copy may write at any time from its start to the wait. So it counts as a write at both, and its bytes are
    /// unwritten in between.
    fn write_copy(&mut self, item: &mut Item, copy: &Copy, has_arrived: bool) -> Result<(), Halt> {
        for (offset, bits) in [0, 8].into_iter().zip(copy.halves) {
            let place = self.locate(item, copy.started_at, copy.to, (offset, 8), 16, AccessKind::Write)?;
            self.record_access(item, copy.started_at, place, AccessKind::Write);
            self.storage_mut(item, place).store(place.at, 8, bits, has_arrived);
        }
        Ok(())
    }

    pub(super) fn start_copy(&mut self, item: &mut Item, [to, from, reads]: [Register; 3]) -> Result<(), Halt> {
        let mut copy = Copy { started_at: item.position, to: self.pointer(item, to)?, halves: [0; 2] };
        if self.defined(item, item.position, item.get(reads), "branches on")? != 0 {
            let from = self.pointer(item, from)?;
            copy.halves = [self.read_at(item, from, (0, 8), 16)?.bits, self.read_at(item, from, (8, 8), 16)?.bits];
        }
        self.write_copy(item, &copy, false)?;
        item.copies.open.push(copy);
        Ok(())
    }

    pub(super) fn await_copies(&mut self, item: &mut Item, pending: u8) -> Result<(), Halt> {
        let Copies { open, batches } = &mut item.copies;
        batches.push_back(std::mem::take(open));
        let ended: Vec<Copy> = batches.drain(..batches.len().saturating_sub(pending.into())).flatten().collect();
        ended.iter().try_for_each(|copy| self.write_copy(item, copy, true))
    }

    /// Carries out a step that all of `members` have reached.
    pub(super) fn tile(&mut self, step: TileStep, members: &mut [&mut Item]) -> Result<(), Halt> {
        let is_local_product = matches!(step, TileStep::MultiplyLocal { .. });
        if !members.len().is_multiple_of(if is_local_product { 128 } else { 32 }) {
            let what = format!("works on a tile in a group of {} work-items", members.len());
            return Err(self.undefined_behaviour(members[0], members[0].position, &what));
        }
        match step {
            TileStep::Multiply { factor, to, operands } => multiply(factor, to, operands, members),
            TileStep::LoadBlocks { to, row, transposes } => {
                let mut rows = Vec::with_capacity(members.len());
                for item in members.iter() {
                    rows.push(self.pointer(item, row)?);
                }
                for (lane, item) in (0u32..).zip(members) {
                    for block in 0..4 {
                        let mut word = 0;
                        for k in 0..2 {
                            let at = [lane / 4, lane % 4 * 2 + k];
                            let [row, column] = if transposes { [at[1], at[0]] } else { at };
                            let pointer = rows[(8 * block + row) as usize];
                            word |= self.read_at(item, pointer, (2 * column, 2), 16)?.bits << (16 * k);
                        }
                        item.set(to + block, Word::new(word));
                    }
                }
            }
            TileStep::MultiplyLocal { factor, depth, is_across, addresses, sums, count, to } => {
                let extents = [members.len() as u32 / 2, 2 * count];
                let [left, right] = [0, 1].map(|side| {
                    self.local_matrix(members, addresses[side], [extents[side], depth.into()], is_across[side])
                });
                let (left, right) = (left?, right?);
                for (index, item) in (0u32..).zip(members) {
                    for component in 0..count {
                        let [row, column] = position_of_sum(index % 32, component);
                        let pairs = left[(index / 32 * 16 + row) as usize].iter().zip(&right[column as usize]);
                        let pairs: Vec<[Word; 2]> = pairs.map(|(&a, &b)| [a, b]).collect();
                        item.set(to + component, dot(factor, item.get(sums + component), &pairs));
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads a swizzled matrix, as `extent` vectors that run along the depth.
    fn local_matrix(
        &mut self,
        members: &[&mut Item],
        address: Register,
        [extent, depth]: [u32; 2],
        is_across: bool,
    ) -> Result<Vec<Vec<Word>>, Halt> {
        let start = self.pointer(members[0], address)?;
        let differs =
            |item: &&&mut Item| (item.get(address).bits, item.get(address).origin) != (start, Origin::DEFINED);
        if let Some(item) = members.iter().find(differs).or((address::offset(start) % 1024 != 0).then(|| &members[0])) {
            let what = "multiplies a matrix whose address is not uniform, or is no multiple of 1,024";
            return Err(self.undefined_behaviour(item, item.position, what));
        }
        let mut element = |outer: u32, k: u32| {
            let (line, lines, byte) = if is_across { (k, depth, 2 * outer) } else { (outer, extent, 2 * k) };
            let offset = byte / 128 * lines * 128 + line * 128 + ((byte % 128) ^ (line % 8 * 16));
            self.read_at(members[(outer + k) as usize % members.len()], start, (offset, 2), 1024)
        };
        (0..extent).map(|outer| (0..depth).map(|k| element(outer, k)).collect()).collect()
    }
}

fn multiply(factor: Factor, to: Register, [left, right, sums]: [Register; 3], members: &mut [&mut Item]) {
    let per_word = match factor {
        Factor::Tf32 => 1,
        Factor::F16 | Factor::Bf16 => 2,
        Factor::I8 => 4,
    };
    // Finds element `k` along the depth, given the lanes that hold its row or column and its first register.
    let element = |members: &[&mut Item], lanes: u32, first: Register, words_per_half: u32, k: u32| {
        let (half, lane, within) = (k / (4 * per_word), 4 * lanes + k / per_word % 4, k % per_word);
        members[lane as usize].get(first + half * words_per_half * per_word + within)
    };
    for (lane, component) in (0..32).flat_map(|lane| (0..4).map(move |component| (lane, component))) {
        let [row, column] = position_of_sum(lane, component);
        let pair =
            |k| [element(members, row % 8, left + row / 8 * per_word, 2, k), element(members, column, right, 1, k)];
        let pairs: Vec<[Word; 2]> = (0..8 * per_word).map(pair).collect();
        let item = &mut members[lane as usize];
        item.set(to + component, dot(factor, item.get(sums + component), &pairs));
    }
}
