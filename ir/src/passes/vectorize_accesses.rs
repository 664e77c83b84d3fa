//! The load-store vectoriser: merges accesses to neighbouring, aligned numbers in global memory into one access.
//!
//! A GPU moves a struct of four floats in one instruction, but only if its compiler can see the alignment. The pass
//! works on straight-line code, so no access moves past the branch that guards it. It reads and writes exactly the
//! bytes that the kernel did, each as often as before.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Definitions, Polynomial, counters};
use crate::{Builder, Inst, Kernel, Kind, Op, Region, Space, Type, Value};

/// The widest access, and the alignment that is assumed for the start of each global memory.
pub const VECTOR_BYTES: u64 = 16;
/// How many later accesses are searched for the neighbours of one.
const WINDOW: usize = 64;

/// `aligned` lists the parameters that are multiples of [`VECTOR_BYTES`]. Also returns the bases of the merged accesses.
pub fn vectorize_accesses(kernel: Kernel, aligned: &[Value]) -> (Kernel, FxHashSet<Value>) {
    let offsets = offsets(&kernel, aligned);
    let (b, mut body) = Builder::rewrite(kernel);
    let mut pass = Vectorizer { b, offsets, merged: FxHashSet::default() };
    pass.region(&mut body);
    let mut kernel = pass.b.finish();
    kernel.body = body;
    (kernel, pass.merged)
}

/// An offset, taken apart.
#[derive(Clone)]
struct Offset {
    /// Its terms other than the constant.
    terms: Polynomial,
    constant: u64,
    /// The power of two that divides the sum of `terms`.
    alignment: u64,
}

/// The offset of each access to global memory.
fn offsets(kernel: &Kernel, aligned: &[Value]) -> FxHashMap<Value, Offset> {
    let (definitions, mut offsets) = (Definitions::of(kernel), FxHashMap::default());
    // For each value, how many of its low bits are known to be zero.
    let mut known = vec![0; kernel.values.len()];
    aligned.iter().for_each(|value| known[value.index()] = VECTOR_BYTES.ilog2());
    let zeros =
        |known: &[u32], it: Value| kernel.values.bits(it).map_or_else(|| known[it.index()], u64::trailing_zeros);
    kernel.body.walk(&mut |inst| match (inst.kind, &inst.args[..]) {
        (Kind::Loop { .. }, _) => {
            for counter in counters(inst, &kernel.values) {
                known[counter.value.index()] = zeros(&known, counter.first).min(counter.step.trailing_zeros());
            }
        }
        (Kind::Op(op), &[a, .., b] | &[a @ b]) => {
            known[inst.results[0].index()] = match op {
                Op::Add | Op::Sub | Op::Or | Op::Xor => zeros(&known, a).min(zeros(&known, b)),
                Op::Mul => (zeros(&known, a) + zeros(&known, b)).min(64),
                Op::Shl => (zeros(&known, a) + kernel.values.bits(b).map_or(0, |count| count.min(64) as u32)).min(64),
                Op::And => zeros(&known, a).max(zeros(&known, b)),
                Op::UExtend | Op::SExtend | Op::Truncate => zeros(&known, a),
                _ => 0,
            };
        }
        (Kind::Load | Kind::Store, &[base, offset, ..]) if kernel.is_in(base, Space::Global) => {
            let mut terms = Polynomial::of(offset, &definitions).sorted();
            let constant = terms.constant_term();
            terms.0.retain(|term| !term.0.is_empty());
            let each = terms.0.iter().map(|(factors, times)| {
                times.trailing_zeros() + factors.iter().map(|&factor| zeros(&known, factor)).sum::<u32>()
            });
            let alignment = 1 << each.fold(VECTOR_BYTES.ilog2(), u32::min);
            offsets.insert(offset, Offset { terms, constant, alignment });
        }
        _ => {}
    });
    offsets
}

/// The vector that moves `lanes` values of type `ty`. More than four small integers are packed into words.
fn carrier(ty: Type, lanes: u8) -> Option<Type> {
    let words = u64::from(lanes) * ty.bytes() / 4;
    ty.vector(lanes).or_else(|| Type::I32.vector(words as u8).filter(|_| matches!(ty, Type::I8 | Type::I16)))
}

/// A plain load or store of global memory.
struct Access {
    /// Its index among the instructions of its region.
    index: usize,
    is_store: bool,
    base: Value,
    offset: Offset,
    ty: Type,
}

struct Vectorizer {
    b: Builder,
    offsets: FxHashMap<Value, Offset>,
    merged: FxHashSet<Value>,
}

impl Vectorizer {
    fn region(&mut self, region: &mut Region) {
        let (mut run, mut replacements) = (Vec::new(), FxHashMap::<usize, Vec<Inst>>::default());
        region.insts.iter_mut().flat_map(|inst| &mut inst.regions).for_each(|inner| self.region(inner));
        for (index, inst) in region.insts.iter().enumerate() {
            match inst.kind {
                Kind::Load | Kind::Store if self.b.kernel.is_in(inst.args[0], Space::Global) => {
                    run.push(self.access(index, inst));
                }
                Kind::Op(_) | Kind::Builtin(_) | Kind::Declare | Kind::Load | Kind::Store => {}
                _ => self.merge_run(std::mem::take(&mut run), &region.insts, &mut replacements),
            }
        }
        self.merge_run(run, &region.insts, &mut replacements);
        if !replacements.is_empty() {
            let insts = std::mem::take(&mut region.insts).into_iter().enumerate();
            region.insts = insts.flat_map(|(index, inst)| replacements.remove(&index).unwrap_or(vec![inst])).collect();
        }
    }

    fn access(&self, index: usize, inst: &Inst) -> Access {
        let (is_store, ty) = (inst.kind == Kind::Store, self.b.kernel.accessed_type(inst));
        Access { index, is_store, base: inst.args[0], offset: self.offsets[&inst.args[1]].clone(), ty }
    }

    /// Whether the order of two accesses may matter.
    fn conflict(&self, a: &Access, b: &Access) -> bool {
        let starts_within = |a: &Access, b: &Access| a.offset.constant.wrapping_sub(b.offset.constant) < b.ty.bytes();
        let may_overlap = match a.base == b.base {
            true => a.offset.terms != b.offset.terms || starts_within(a, b) || starts_within(b, a),
            false => !self.b.kernel.is_unaliased,
        };
        (a.is_store || b.is_store) && may_overlap
    }

    /// Merges among accesses that have only instructions without effects between them.
    fn merge_run(&mut self, run: Vec<Access>, insts: &[Inst], replacements: &mut FxHashMap<usize, Vec<Inst>>) {
        for lanes in [16, 8, 4, 2] {
            for first in 0..run.len() {
                let window = &run[first..run.len().min(first + WINDOW)];
                if let Some(group) = self.group(window, lanes, replacements) {
                    self.merge(&group, insts, replacements);
                }
            }
        }
    }

    /// The accesses, by lane, that fill the aligned vector in which the first access of `window` lies.
    fn group<'a>(
        &self,
        window: &'a [Access],
        lanes: u8,
        taken: &FxHashMap<usize, Vec<Inst>>,
    ) -> Option<Vec<&'a Access>> {
        let first = &window[0];
        let bytes = carrier(first.ty, lanes).map(Type::bytes).filter(|&bytes| bytes <= first.offset.alignment)?;
        let position = |lane: u64| {
            let constant = (first.offset.constant & !(bytes - 1)) + lane * first.ty.bytes();
            window.iter().position(|it| {
                (it.is_store, it.base, it.ty, it.offset.constant) == (first.is_store, first.base, first.ty, constant)
                    && it.offset.terms == first.offset.terms
                    && !taken.contains_key(&it.index)
            })
        };
        let positions: Vec<usize> = (0..lanes.into()).map(position).collect::<Option<_>>()?;
        let (span, group) = (&window[..=*positions.iter().max()?], positions.iter().map(|&at| &window[at]));
        // Loads move up to the first and stores down to the last. Other groups move too, so nothing between the two
        // may conflict with any member, whichever side of that member it is on.
        let mut others = span.iter().enumerate().filter(|(at, _)| !positions.contains(at));
        let is_free = others.all(|(_, other)| group.clone().all(|member| !self.conflict(member, other)));
        (is_free && positions.contains(&0)).then(|| group.collect())
    }

    fn merge(&mut self, group: &[&Access], insts: &[Inst], replacements: &mut FxHashMap<usize, Vec<Inst>>) {
        let (b, members) = (&mut self.b, group.iter());
        let place =
            if group[0].is_store { members.max_by_key(|it| it.index) } else { members.min_by_key(|it| it.index) };
        let place = place.expect("a group has members");
        let ty = carrier(place.ty, group.len() as u8).expect("the group was chosen to fill a vector");
        b.at_location(insts[place.index].location);
        let offset = b.offset(insts[place.index].args[1], group[0].offset.constant.wrapping_sub(place.offset.constant));
        let mut vector = if place.is_store { b.kernel.values.any(ty) } else { b.load(ty, place.base, offset) };
        for (lane, members) in (0..).zip(group.chunks((ty.lane().bytes() / place.ty.bytes()) as usize)) {
            let (lane, members) = (b.constant(Type::I32, lane), members.iter().map(|it| &insts[it.index]));
            if place.is_store {
                let word = pack(b, members.map(|store| store.args[2]).collect(), ty.lane());
                vector = b.op(Op::Insert, &[vector, word, lane]);
            } else {
                let word = b.op(Op::Extract, &[vector, lane]);
                unpack(b, word, members.map(|load| load.results[0]));
            }
        }
        replacements.extend(group.iter().map(|member| (member.index, Vec::new())));
        if place.is_store {
            b.store(place.base, offset, vector);
        }
        replacements.insert(place.index, b.take_instructions());
        self.merged.insert(place.base);
    }
}

/// Puts values side by side in one of type `word`, the first in its low bits.
fn pack(b: &mut Builder, parts: Vec<Value>, word: Type) -> Value {
    let (width, first) = (b.ty(parts[0]).bits(), b.resize(parts[0], false, word));
    (1..).zip(&parts[1..]).fold(first, |packed, (k, &part)| {
        let part = b.resize(part, false, word);
        let part = b.op_with(Op::Shl, part, k * u64::from(width));
        b.op(Op::Or, &[packed, part])
    })
}

/// Defines `parts` as the values that [`pack`] made `word` of.
fn unpack(b: &mut Builder, word: Value, parts: impl Iterator<Item = Value>) {
    for (k, part) in (0..).zip(parts) {
        let shifted = if k == 0 { word } else { b.op_with(Op::UShr, word, k * u64::from(b.ty(part).bits())) };
        let value = b.resize(shifted, false, b.ty(part));
        b.define(part, value);
    }
}
