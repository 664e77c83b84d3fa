//! Steers the vectoriser of a CPU's driver, which runs neighbouring work-items in the lanes of a vector.

use falx_ir::{Builder, Inst, Kernel, Kind, Op, Region, Value};

/// A gather costs about as much as this many other instructions would without vectors.
const GATHER_COST: usize = 12;

/// How a value differs between neighbouring work-items.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spread {
    None,
    /// It follows their ids.
    Regular,
    /// It follows data that each has loaded.
    Scattered,
}

struct Survey {
    spreads: Vec<Spread>,
    /// Of the instructions in loops: how many there are, and how many are accesses at scattered addresses.
    in_loops: usize,
    gathers: usize,
}

impl Survey {
    fn widest(&self, values: &[Value]) -> Spread {
        values.iter().map(|value| self.spreads[value.index()]).max().unwrap_or(Spread::None)
    }

    /// This is a guess, and follows neither control flow nor a loop's later turns.
    fn walk(&mut self, region: &Region, is_in_loop: bool) {
        for inst in &region.insts {
            for inner in &inst.regions {
                inner
                    .params
                    .iter()
                    .zip(&inst.args)
                    .for_each(|(own, first)| self.spreads[own.index()] = self.spreads[first.index()]);
                self.walk(inner, is_in_loop || matches!(inst.kind, Kind::Loop { .. }));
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

/// Asks for scalar code where loops do little but gather, as a sparse product does. And spells out each minimum and
/// maximum that a group shares: Intel's takes a call for divergent, and masks any loop whose end depends on it.
pub(crate) fn steer_vectorizer(mut kernel: Kernel) -> Kernel {
    let mut survey = Survey { spreads: vec![Spread::None; kernel.values.len()], in_loops: 0, gathers: 0 };
    survey.walk(&kernel.body, false);
    kernel.prefers_scalar = survey.gathers * GATHER_COST > survey.in_loops && !kernel.has_collectives();

    let (mut b, body) = Builder::rewrite(kernel);
    let end = b.replay(body, &mut |b, inst| match (inst.kind, &inst.args[..]) {
        (Kind::Op(op @ (Op::UMin | Op::SMin | Op::UMax | Op::SMax)), &[x, y])
            if survey.widest(&[x, y]) == Spread::None =>
        {
            let is_less = b.op(if matches!(op, Op::UMin | Op::UMax) { Op::ULt } else { Op::SLt }, &[x, y]);
            let args = if matches!(op, Op::UMin | Op::SMin) { [is_less, x, y] } else { [is_less, y, x] };
            b.push(Inst { kind: Kind::Op(Op::Select), args: args[..].into(), ..inst });
        }
        _ => b.push(inst),
    });
    b.end(end.jump, &end.args);
    b.finish()
}
