//! Loop interchange: makes a group take the iterations of a loop together, if each iteration reads one row.
//!
//! A bundle that runs such a loop alone walks down a narrow column of memory, which defeats the caches. With a barrier
//! in each iteration, the group goes through one whole row after another.

use falx_ir::{Jump, Op, Value};
use rustc_hash::FxHashMap;

use super::{Across, Inst, Kernel, Kind, Region, Shape, Shapes, Storage, effect};

/// The fewest work-items in a row that repay a barrier.
const WIDE: u32 = 64;
/// The fewest bytes between the addresses of two iterations that count as a column.
const FAR: u64 = 256;
/// The value that is assumed for a factor which is known only at run time.
const PITCH: i64 = 1 << 10;

pub(crate) fn interchange_loops(kernel: &mut Kernel, body: &mut Region) {
    if body.contains(&|inst| inst.kind.is_loop()) && kernel.ir.group_size.is_some_and(|[row, ..]| row >= WIDE) {
        let [group, bundle] = [Across::Group, Across::Bundle].map(|across| Shapes::of(kernel, body, across));
        kernel.has_barriers |= Interchange { kernel, group, bundle }.region(body);
    }
}

struct Interchange<'k> {
    kernel: &'k Kernel,
    group: Shapes,
    bundle: Shapes,
}

impl Interchange<'_> {
    /// The whole group must run the region. Returns whether a barrier was added.
    fn region(&self, region: &mut Region) -> bool {
        let mut has_added = false;
        for inst in &mut region.insts {
            match inst.kind.label() {
                Some(label) if self.group.flow(label).gathers => {}
                Some(_) if self.walks_down_columns(inst) => {
                    inst.regions[0].insts.push(effect(Kind::Barrier, &[]));
                    has_added = true;
                }
                _ => inst.regions.iter_mut().for_each(|inner| has_added |= self.region(inner)),
            }
        }
        has_added
    }

    fn walks_down_columns(&self, repeat: &Inst) -> bool {
        let body = &repeat.regions[0];
        if body.end.jump != Jump::Yield {
            return false;
        }
        // How much each value grows in an iteration. A value from outside the loop is absent, and does not grow.
        let mut steps: FxHashMap<Value, Option<i64>> = body.params.iter().map(|&it| (it, None)).collect();
        body.walk(&mut |inst| {
            if let (Kind::Op(Op::Add), &[variable, by]) = (inst.kind, &inst.args[..])
                && body.params.iter().zip(&body.end.args).any(|pair| pair == (&variable, &inst.results[0]))
            {
                steps.insert(variable, Some(self.factor(by)));
            }
        });
        let (mut has_column, mut is_innermost) = (false, true);
        body.walk(&mut |inst| {
            let step = |k: usize| inst.args.get(k).and_then(|arg| steps.get(arg).copied()).unwrap_or(Some(0));
            is_innermost &= inst.kind != Kind::Barrier && !inst.kind.is_loop();
            if let Kind::Load(access) | Kind::Store(access) = inst.kind {
                has_column |= *self.kernel.storage(access) == Storage::Global
                    && self.bundle.value(inst.args[0]) == Shape::Linear(access.bytes.into())
                    && step(0).is_some_and(|step| step.unsigned_abs() >= FAR);
            }
            let grows = match (inst.kind, step(0), step(1)) {
                (kind, Some(0), Some(0)) if kind.is_pure() => step(2).filter(|&step| step == 0),
                (Kind::Op(Op::UExtend | Op::SExtend | Op::Truncate), step, _) => step,
                (Kind::Op(Op::Add), Some(a), Some(b)) => a.checked_add(b),
                (Kind::Op(Op::Sub), Some(a), Some(b)) => a.checked_sub(b),
                (Kind::Op(Op::Mul), Some(a), Some(0)) => a.checked_mul(self.factor(inst.args[1])),
                (Kind::Op(Op::Mul), Some(0), Some(b)) => b.checked_mul(self.factor(inst.args[0])),
                (Kind::Op(Op::Shl), Some(a), _) => self.kernel.bits(inst.args[1]).map(|by| a << (by % 64)),
                _ => None,
            };
            steps.extend(inst.results.iter().map(|&result| (result, grows)));
        });
        has_column && is_innermost
    }

    fn factor(&self, value: Value) -> i64 {
        self.kernel.bits(value).map_or(PITCH, |bits| self.kernel.ty(value).signed(bits))
    }
}
