//! Avoids slow code from the vectoriser of a CPU's driver, which runs neighbouring work-items in the lanes of a vector.

use falx_ir::{Builder, Inst, Kernel, Kind, Op, Region, Value};

/// A gather costs about as much as this many other instructions would without vectors.
const GATHER_COST: usize = 12;

/// How a value differs between neighbouring work-items.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spread {
    None,
    /// It is computed from their ids.
    Regular,
    /// It is computed from data that each has loaded.
    Scattered,
}

struct Scan {
    spreads: Vec<Spread>,
    /// The number of instructions in loops.
    in_loops: usize,
    /// How many of those are loads from scattered addresses.
    gathers: usize,
}

impl Scan {
    fn widest(&self, values: &[Value]) -> Spread {
        values.iter().map(|value| self.spreads[value.index()]).max().unwrap_or(Spread::None)
    }

    /// This is a heuristic. It ignores control flow, and the later iterations of a loop.
    fn walk(&mut self, region: &Region, is_in_loop: bool) {
        for inst in &region.insts {
            for inner in &inst.regions {
                inner
                    .params
                    .iter()
                    .zip(&inst.args)
                    .for_each(|(own, first)| self.spreads[own.index()] = self.spreads[first.index()]);
                self.walk(inner, is_in_loop || inst.kind.is_loop());
            }
            let spread = match (inst.kind, self.widest(&inst.args)) {
                (Kind::Builtin(builtin), _) if !builtin.is_uniform() => Spread::Regular,
                (Kind::Op(_) | Kind::Builtin(_), spread) | (Kind::Load, spread @ Spread::None) => spread,
                (Kind::Load | Kind::VolatileLoad | Kind::Atomic(..), _) => Spread::Scattered,
                _ => Spread::Regular,
            };
            inst.results.iter().for_each(|result| self.spreads[result.index()] = spread);
            if is_in_loop {
                self.in_loops += 1;
                let is_load = matches!(inst.kind, Kind::Load | Kind::VolatileLoad);
                self.gathers += usize::from(is_load && self.widest(&inst.args) == Spread::Scattered);
            }
        }
    }
}

/// Asks for scalar code if the kernel's loops do little but gather, as in a sparse product.
///
/// It also turns each uniform minimum and maximum into a select. Intel's vectoriser takes the result of a call to be
/// divergent, and masks any loop whose exit depends on it.
pub(super) fn avoid_slow_vector_code(mut kernel: Kernel) -> Kernel {
    let mut scan = Scan { spreads: vec![Spread::None; kernel.values.len()], in_loops: 0, gathers: 0 };
    scan.walk(&kernel.body, false);
    kernel.prefers_scalar = scan.gathers * GATHER_COST > scan.in_loops && !kernel.has_collectives();

    Builder::map(kernel, |b, inst| match (inst.kind, &inst.args[..]) {
        (Kind::Op(op @ (Op::UMin | Op::SMin | Op::UMax | Op::SMax)), &[x, y])
            if scan.widest(&[x, y]) == Spread::None =>
        {
            let is_less = b.op(if matches!(op, Op::UMin | Op::UMax) { Op::ULt } else { Op::SLt }, &[x, y]);
            let args = if matches!(op, Op::UMin | Op::SMin) { [is_less, x, y] } else { [is_less, y, x] };
            b.push(Inst { kind: Kind::Op(Op::Select), args: args[..].into(), ..inst });
        }
        _ => b.push(inst),
    })
}
