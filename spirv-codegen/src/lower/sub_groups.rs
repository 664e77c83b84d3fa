//! Emulates sub-groups on a target that has none, with the collective instructions of the work-group.

use super::predication::predicate;
use crate::{Refusal, SubGroups, Target};
use falx_ir::passes::{Facts, optimize};
use falx_ir::{Builder, Builtin, Inst, Kernel, Kind, Memory, Op, Purpose, Scope, Type, Value};

/// The bytes that each work-item has for ballots: a word for its vote, and one for the result if it is the first lane.
const BALLOT_BYTES: u64 = 8;

/// Afterwards a kernel for such a target has no instruction and no built-in variable of sub-groups. The checks stay.
pub(crate) fn emulate_sub_groups(kernel: Kernel, target: &Target) -> Result<Kernel, Refusal> {
    let is_of_sub_groups = |inst: &Inst| match inst.kind {
        Kind::Builtin(builtin) => builtin.dimension().is_none(),
        kind => kind.scope() == Some(Scope::SubGroup),
    };
    if target.sub_groups != SubGroups::Emulated || !kernel.body.contains(&is_of_sub_groups) {
        return Ok(kernel);
    }
    let lanes = u64::from(target.lanes().expect("emulated sub-groups have a known size"));
    let (mut b, body) = Builder::rewrite(predicate(kernel)?);
    let votes = b.memory_parameter("ballot", Memory::LocalParameter, Purpose::Shuffle(BALLOT_BYTES));
    let end = b.replay(body, &mut |b, inst| {
        let value = match inst.kind {
            _ if !is_of_sub_groups(&inst) => return b.push(inst),
            Kind::Builtin(builtin) => emulate(b, lanes, builtin),
            Kind::Shuffle(_) => {
                let first = first_of_sub_group(b, lanes);
                let source = b.op(Op::Add, &[first, inst.args[1]]);
                b.shuffle(Scope::Group, inst.args[0], source)
            }
            Kind::Any(_) => {
                let bits = ballot(b, lanes, votes, inst.args[0]);
                b.op_with(Op::Ne, bits, 0)
            }
            Kind::Ballot => {
                let zero = b.constant(Type::I32, 0);
                inst.results[1..].iter().for_each(|&word| b.define(word, zero));
                ballot(b, lanes, votes, inst.args[0])
            }
            Kind::SubGroupBarrier => return b.barrier(),
            kind => unreachable!("{kind:?} is no instruction of sub-groups"),
        };
        b.define(inst.results[0], value);
    });
    b.end(end.jump, &end.args);
    let mut kernel = b.finish();
    optimize(&mut kernel, Facts::Ignore);
    Ok(kernel)
}

/// The index in the work-group of the sub-group's first lane.
fn first_of_sub_group(b: &mut Builder, lanes: u64) -> Value {
    let (index, _) = b.local_index_and_size();
    b.op_with(Op::And, index, !(lanes - 1))
}

/// Each lane writes its own bit, and the first lane gathers them.
fn ballot(b: &mut Builder, lanes: u64, votes: Value, condition: Value) -> Value {
    let ((index, _), first) = (b.local_index_and_size(), first_of_sub_group(b, lanes));
    let (lane, vote) = (emulate(b, lanes, Builtin::Lane), b.resize(condition, false, Type::I32));
    let (bit, mine) = (b.op(Op::Shl, &[vote, lane]), b.op_with(Op::Mul, index, BALLOT_BYTES));
    b.store(votes, mine, bit);
    b.barrier();

    let (leads, result) = (b.op_with(Op::Eq, lane, 0), b.op_with(Op::Mul, first, BALLOT_BYTES));
    let result = b.offset(result, 4);
    b.open_if(leads);
    let size = emulate(b, lanes, Builtin::SubGroupSize);
    let size = b.resize(size, false, Type::I64);
    let (bits, count, start, one) = (b.variable(Type::I32), b.variable(Type::I64), b.size(0), b.size(1));
    b.store(bits, start, bit);
    b.store(count, start, one);
    let label = b.open_loop(true);
    let (so_far, next) = (b.load(Type::I32, bits, start), b.load(Type::I64, count, start));
    let goes_on = b.op(Op::ULt, &[next, size]);
    b.exit_unless(goes_on, label);
    let step = b.op_with(Op::Mul, next, BALLOT_BYTES);
    let theirs = b.op(Op::Add, &[mine, step]);
    let theirs = b.load(Type::I32, votes, theirs);
    let (so_far, next) = (b.op(Op::Or, &[so_far, theirs]), b.op_with(Op::Add, next, 1));
    b.store(bits, start, so_far);
    b.store(count, start, next);
    b.close();
    let all = b.load(Type::I32, bits, start);
    b.store(votes, result, all);
    b.close();
    b.barrier();
    b.load(Type::I32, votes, result)
}

fn emulate(b: &mut Builder, lanes: u64, builtin: Builtin) -> Value {
    let (index, size) = b.local_index_and_size();
    let value = match builtin {
        Builtin::Lane => b.op_with(Op::URem, index, lanes),
        Builtin::SubGroupId => b.op_with(Op::UDiv, index, lanes),
        Builtin::MaxSubGroupSize => b.op_with(Op::UMin, size, lanes),
        Builtin::SubGroupCount => {
            let padded = b.op_with(Op::Add, size, lanes - 1);
            b.op_with(Op::UDiv, padded, lanes)
        }
        _ => {
            let first = first_of_sub_group(b, lanes);
            let left = b.op(Op::Sub, &[size, first]);
            b.op_with(Op::UMin, left, lanes)
        }
    };
    b.resize(value, false, Type::I32)
}
