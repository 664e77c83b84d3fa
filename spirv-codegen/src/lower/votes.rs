//! Lowers the votes that a target has no instruction for: `Any` in a work-group, and `Ballot` in some sub-groups.

use crate::Target;
use falx_ir::{AtomicOp, Builder, Builtin, Kernel, Kind, Memory, Op, Order, Scope, Type, Value};

/// The number of flags that a work-group's votes take turns to use.
const FLAGS: u64 = 3;

/// Afterwards the only votes left are those that the target's sub-groups have.
pub(super) fn lower_votes(mut kernel: Kernel, target: &Target) -> Kernel {
    if kernel.body.contains(&|inst| inst.kind == Kind::Any(Scope::Group)) {
        kernel = vote_through_flags(kernel);
    }
    if target.ballot || !kernel.body.contains(&|inst| inst.kind == Kind::Ballot) {
        return kernel;
    }
    Builder::map(kernel, |b, inst| {
        if inst.kind != Kind::Ballot {
            return b.push(inst);
        }
        for (word, &result) in (0..).zip(&inst.results) {
            let bits = ballot_by_shuffles(b, inst.args[0], word);
            b.define(result, bits);
        }
    })
}

/// Each vote raises one flag in local memory, and lowers the flag of the next vote. The third flag is that of the last
/// vote, which a slower work-item may still be reading. So a vote needs only one barrier.
fn vote_through_flags(kernel: Kernel) -> Kernel {
    let (mut b, body) = Builder::rewrite(kernel);
    let flags = b.kernel.add_memory(Memory::Local(Type::I32.array(FLAGS)));
    let (start, lowered, raised) = (b.size(0), b.constant(Type::I32, 0), b.constant(Type::I32, 1));
    let (turn, (index, _)) = (b.variable(Type::I64), b.local_index_and_size());
    let leads = b.op_with(Op::Eq, index, 0);
    let lower = |b: &mut Builder, flag: Value| {
        b.open_if(leads);
        b.store(flags, flag, lowered);
        b.close();
        b.store(turn, start, flag);
    };
    lower(&mut b, start);
    b.barrier();

    let end = b.replay(body, &mut |b, inst| {
        if inst.kind != Kind::Any(Scope::Group) {
            return b.push(inst);
        }
        let flag = b.load(Type::I64, turn, start);
        b.open_if(inst.args[0]);
        b.atomic(AtomicOp::Store, Order::Relaxed, Type::I32, &[flags, flag, raised]);
        b.close();
        let (is_last, next) = (b.op_with(Op::Eq, flag, 4 * (FLAGS - 1)), b.op_with(Op::Add, flag, 4));
        let next = b.op(Op::Select, &[is_last, start, next]);
        lower(b, next);
        b.barrier();
        let found = b.load(Type::I32, flags, flag);
        let any = b.op(Op::Ne, &[found, lowered]);
        b.define(inst.results[0], any);
    });
    b.end(end.jump, &end.args);
    b.finish()
}

/// One word of a ballot. Each lane starts with its own bit, and takes in those of the lane 1, 2, 4 and so on after it,
/// counting round the sub-group.
fn ballot_by_shuffles(b: &mut Builder, condition: Value, word: u64) -> Value {
    let (lane, size) = (b.builtin(Builtin::Lane), b.sub_group_size());
    let (own_word, place) = (b.op_with(Op::UShr, lane, 5), b.op_with(Op::And, lane, 31));
    let is_in_word = b.op_with(Op::Eq, own_word, word);
    let is_set = b.op(Op::And, &[condition, is_in_word]);
    let bit = b.resize(is_set, false, Type::I32);
    let (bit, lane) = (b.op(Op::Shl, &[bit, place]), b.resize(lane, false, Type::I64));

    let (bits, distance, start, one) = (b.variable(Type::I32), b.variable(Type::I64), b.size(0), b.size(1));
    b.store(bits, start, bit);
    b.store(distance, start, one);
    let first_lane = b.size(32 * word);
    let has_lanes = b.op(Op::ULt, &[first_lane, size]);
    b.open_if(has_lanes);
    let label = b.open_loop(true);
    let (mine, step) = (b.load(Type::I32, bits, start), b.load(Type::I64, distance, start));
    let goes_on = b.op(Op::ULt, &[step, size]);
    b.exit_unless(goes_on, label);
    let ahead = b.op(Op::Add, &[lane, step]);
    let wrapped = b.op(Op::Sub, &[ahead, size]);
    let source = b.op(Op::UMin, &[ahead, wrapped]);
    let theirs = b.shuffle(Scope::SubGroup, mine, source);
    let (both, step) = (b.op(Op::Or, &[mine, theirs]), b.op_with(Op::Shl, step, 1));
    b.store(bits, start, both);
    b.store(distance, start, step);
    b.close();
    b.close();
    b.load(Type::I32, bits, start)
}
