//! Moves the test of a loop that counts from zero from its end to its start, where the other passes look for it.
//!
//! A loop over an iterator leaves after the item at its last position. Once rotated it leaves before the next one. A
//! loop of 2^64 iterations loses the last of them, which no device would reach.

use crate::analysis::counters;
use crate::{Builder, Inst, Jump, Kernel, Kind, Op, Region, Type, Value, Values};

pub(super) fn rotate_loops(kernel: Kernel) -> Kernel {
    Builder::edit_regions(kernel, |b, region| {
        for mut inst in std::mem::take(&mut region.insts) {
            if let Some(test) = FinalTest::of(&inst, &b.kernel.values) {
                let last = b.op_with(Op::UMin, test.last, u64::MAX - 1);
                let count = b.op_with(Op::Add, last, 1);
                region.insts.extend(b.take_instructions());
                rotate(b, &mut inst, test, count);
            }
            region.insts.push(inst);
        }
    })
}

/// An `If` that ends each iteration, and leaves when the counter equals a value from outside the loop.
#[derive(Clone, Copy)]
struct FinalTest {
    index: usize,
    counter: Value,
    last: Value,
}

impl FinalTest {
    fn of(repeat: &Inst, values: &Values) -> Option<Self> {
        let body = repeat.regions.first().filter(|_| repeat.kind.is_loop())?;
        let index = body.insts.iter().rposition(|inst| inst.kind != Kind::Op(Op::Add))?;
        let (branch, [leaves, stays]) = (&body.insts[index], &body.insts[index].regions[..]) else { return None };
        let is_bare = leaves.insts.is_empty() && stays.insts.is_empty() && branch.results.is_empty();
        if !is_bare || !matches!((leaves.end.jump, stays.end.jump), (Jump::Exit(_), Jump::Yield)) {
            return None;
        }
        let test = body.insts.iter().find(|inst| inst.kind == Kind::Op(Op::Eq) && inst.results == branch.args)?;
        let counter = counters(repeat, values)
            .filter(|it| it.step == 1 && values.ty(it.value) == Type::I64 && values.bits(it.first) == Some(0))
            .find(|it| test.args.contains(&it.value))?;
        let last = test.args.iter().copied().find(|&arg| !defines(body, arg))?;
        Some(Self { index, counter: counter.value, last })
    }
}

fn defines(body: &Region, value: Value) -> bool {
    body.params.contains(&value) || body.insts.iter().any(|inst| inst.results.contains(&value))
}

fn rotate(b: &mut Builder, repeat: &mut Inst, test: FinalTest, count: Value) {
    let body = &mut repeat.regions[0];
    let mut branch = body.insts.remove(test.index);
    // What the exit passed is now carried into the next iteration, and leaves from there.
    for result in &mut branch.regions[0].end.args {
        if defines(body, *result) {
            let place = body.end.args.iter().position(|next| next == result).unwrap_or_else(|| {
                let ty = b.ty(*result);
                repeat.args.push(b.kernel.values.any(ty));
                body.params.push(b.kernel.values.fresh(ty));
                body.end.args.push(*result);
                body.params.len() - 1
            });
            *result = body.params[place];
        }
    }
    let goes_on = b.op(Op::ULt, &[test.counter, count]);
    branch.args[0] = b.op(Op::Not, &[goes_on]);
    body.insts.splice(..0, b.take_instructions().into_iter().chain([branch]));
}
