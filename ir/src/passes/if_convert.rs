//! If-conversion: a short branch that only computes runs on both sides, and selects its results.
//!
//! The lanes of a vector run both sides in any case. With the branch gone, a driver no longer sinks loads into it, where
//! they would be masked.

use crate::{Builder, Inst, Jump, Kernel, Kind, Op, Region, Value, Values};

const MAX_SIZE: usize = 32;

/// Converts the branches whose condition `may_diverge`.
pub fn if_convert(kernel: Kernel, may_diverge: impl Fn(Value) -> bool) -> Kernel {
    convert(kernel, |branch, _| may_diverge(branch.args[0]))
}

/// Converts the branches that choose a variant of an enum. Only one side gives each payload, so it needs no selection,
/// and a device can see how an index in it steps from lane to lane.
pub fn flatten_enums(kernel: Kernel) -> Kernel {
    convert(kernel, |branch, values| branch.regions.iter().flat_map(|side| &side.end.args).any(|&it| values.is_any(it)))
}

fn convert(kernel: Kernel, is_wanted: impl Fn(&Inst, &Values) -> bool) -> Kernel {
    let is_cheap = |inst: &Inst| matches!(inst.kind, Kind::Op(op) if op.is_exact() && !op.divides() && op != Op::FRem);
    let is_pure = |side: &Region| side.end.jump == Jump::Yield && side.insts.iter().all(is_cheap);
    Builder::edit_regions(kernel, |b, region| {
        for inst in std::mem::take(&mut region.insts) {
            match &inst.regions[..] {
                [yes, no]
                    if is_pure(yes)
                        && is_pure(no)
                        && yes.size() + no.size() <= MAX_SIZE
                        && is_wanted(&inst, &b.kernel.values) =>
                {
                    yes.insts.iter().chain(&no.insts).for_each(|inner| b.push(inner.clone()));
                    for ((&result, &yes), &no) in inst.results.iter().zip(&yes.end.args).zip(&no.end.args) {
                        b.push(Inst::new(Kind::Op(Op::Select), &[inst.args[0], yes, no], &[result]));
                    }
                }
                _ => b.push(inst),
            }
        }
        region.insts = b.take_instructions();
    })
}
