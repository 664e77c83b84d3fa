//! Prefetches what a loop round a barrier will load in its next turn.
//!
//! Such a loop loads a tile, waits, and computes. Its loads then overlap none of its arithmetic, and the rows of a tile
//! lie too far apart for the processor to foresee.

use falx_ir::{Op, Value, ValueList};
use rustc_hash::FxHashMap;

use super::{Inst, Kernel, Kind, Region, Storage, effect};

/// The most instructions that are repeated for one address.
const BUDGET: usize = 32;
/// A segment with more loads than this has enough of them in flight.
const MAX_LOADS: usize = 16;

pub(crate) fn prefetch_next_turn(kernel: &mut Kernel, segment: &mut Region) {
    let is_global = |inst: &Inst| matches!(inst.kind, Kind::Load(it) if *kernel.storage(it) == Storage::Global);
    if kernel.carried.is_empty() || !(1..=MAX_LOADS).contains(&segment.count(is_global)) {
        return;
    }
    let (mut definitions, mut next) = (FxHashMap::<Value, Inst>::default(), FxHashMap::<usize, Value>::default());
    segment.walk(&mut |inst| match inst.kind {
        Kind::Op(op) if op.divides() => {}
        Kind::SetWord(word) if kernel.carried.contains(&(word - 1)) => _ = next.insert(word - 1, inst.args[0]),
        kind if kind.is_pure() => _ = definitions.insert(inst.results[0], inst.clone()),
        _ => {}
    });
    // Only a counter is worth following. A word that is just set anew is not one.
    let is_counter = |value: &Value| {
        let sources = std::iter::successors(definitions.get(value), |copy| definitions.get(copy.args.first()?));
        sources
            .map(|it| it.kind)
            .find(|&kind| kind != Kind::Op(Op::Copy))
            .is_some_and(|kind| matches!(kind, Kind::Op(Op::Add | Op::Sub)))
    };
    next.retain(|_, value| is_counter(value));
    Prefetcher { kernel, definitions, next, budget: 0 }.region(segment);
}

struct Prefetcher<'k> {
    kernel: &'k mut Kernel,
    /// The instructions that may be repeated anywhere.
    definitions: FxHashMap<Value, Inst>,
    /// The value that each counter's word will have in the next turn.
    next: FxHashMap<usize, Value>,
    budget: usize,
}

impl Prefetcher<'_> {
    fn region(&mut self, region: &mut Region) {
        for mut inst in std::mem::take(&mut region.insts) {
            inst.regions.iter_mut().filter(|_| !inst.kind.is_loop()).for_each(|inner| self.region(inner));
            if let Kind::Load(access) = inst.kind
                && *self.kernel.storage(access) == Storage::Global
            {
                let mut insts: Vec<Inst> = Vec::new();
                self.budget = BUDGET;
                if let Some(offset) = self.in_next_turn(inst.args[0], &mut insts).filter(|&it| it != inst.args[0]) {
                    region.insts.extend(insts.into_iter().chain([effect(Kind::Prefetch(access), &[offset])]));
                }
            }
            region.insts.push(inst);
        }
    }

    /// The same value, or else a new one that `insts` computes with each counter advanced.
    fn in_next_turn(&mut self, value: Value, insts: &mut Vec<Inst>) -> Option<Value> {
        let Some(Inst { kind, args, .. }) = self.definitions.get(&value).cloned() else { return Some(value) };
        self.budget = self.budget.checked_sub(1)?;
        if let Kind::Word(word) = kind {
            return self.next.get(&word).copied().map_or(Some(value), |next| self.repeat(next, insts));
        }
        let advanced: ValueList = args.iter().map(|&arg| self.in_next_turn(arg, insts)).collect::<Option<_>>()?;
        Some(if advanced == args { value } else { self.kernel.define(insts, kind, self.kernel.ty(value), &advanced) })
    }

    /// Computes a value again from the frame, since its own instructions may come later.
    fn repeat(&mut self, value: Value, insts: &mut Vec<Inst>) -> Option<Value> {
        if self.kernel.bits(value).is_some() {
            return Some(value);
        }
        let Inst { kind, args, .. } = self.definitions.get(&value).cloned()?;
        self.budget = self.budget.checked_sub(1)?;
        let args: ValueList = args.iter().map(|&arg| self.repeat(arg, insts)).collect::<Option<_>>()?;
        Some(self.kernel.define(insts, kind, self.kernel.ty(value), &args))
    }
}

#[cfg(test)]
mod tests {
    use falx_ir::{Builder, Builtin, Jump, Line, Memory, Purpose, Type, Verified};

    use super::*;
    use crate::kernel::{lower, split_at_barriers};

    #[test]
    fn each_turn_of_a_loop_round_a_barrier_prefetches_for_the_next() {
        let mut b = Builder::new(falx_ir::Kernel::new("tiles", Line { file: "", line: 0, column: 0 }));
        let data = b.memory_parameter("data", Memory::Global { read_only: false }, Purpose::Declared(0));
        let (id, start, label) = (b.builtin(Builtin::LocalId(0)), b.size(0), b.kernel.add_label());
        let turn = b.kernel.values.fresh(Type::I64);
        b.open(falx_ir::Kind::Loop { label, bounded: true }, &[start], &[turn], &[]);
        let (goes_on, offset) = (b.op_with(Op::ULt, turn, 4096), b.op(Op::Add, &[turn, id]));
        b.exit_unless(goes_on, label);
        let value = b.load(Type::I8, data, offset);
        b.barrier();
        b.store(data, id, value);
        let next = b.op_with(Op::Add, turn, 256);
        b.end(Jump::Yield, &[next]);
        b.close();

        let (mut kernel, body) = lower(Verified::new(b.finish()).unwrap(), Default::default(), false).unwrap();
        let mut segments = split_at_barriers(&mut kernel, body).unwrap();
        prefetch_next_turn(&mut kernel, &mut segments[1]);
        assert_eq!(segments[1].count(|inst| matches!(inst.kind, Kind::Prefetch(_))), 1);
    }
}
