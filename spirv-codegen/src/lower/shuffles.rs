//! Lowers group operations: builds shuffles from local memory and barriers, and emulates sub-groups where the target
//! has none.

use crate::{SubGroups, Target};
use falx_ir::{Builder, Builtin, Inst, Kernel, Kind, Memory, Op, Purpose, Scope, Type, Value};

/// The size of an emulated sub-group. The last one of a work-group may be smaller.
const LANES: u64 = 32;

/// Afterwards the only shuffles left are of 32-bit integers, within sub-groups that the target has.
pub(super) fn lower_shuffles(kernel: Kernel, target: &Target) -> Kernel {
    let emulated = target.sub_groups == SubGroups::Emulated;
    let through_memory = |inst: &Inst| match inst.kind {
        Kind::Shuffle(scope) => emulated || scope == Scope::Group,
        _ => false,
    };
    let asks_of_sub_groups = |inst: &Inst| matches!(inst.kind, Kind::Builtin(builtin) if builtin.dimension().is_none());
    if !kernel.body.contains(&|inst| matches!(inst.kind, Kind::Shuffle(_)) || asks_of_sub_groups(inst)) {
        return kernel;
    }
    let mut slot = 0;
    kernel.body.walk(&mut |inst| {
        if through_memory(inst) {
            slot = slot.max(kernel.values.ty(inst.args[0]).bytes());
        }
    });

    let (mut b, body) = Builder::rewrite(kernel);
    let slots = b.memory_parameter("shuffle", Memory::LocalParameter, Purpose::Shuffle(slot));
    let end = b.replay(body, &mut |b, inst| {
        let value = match inst.kind {
            Kind::Shuffle(scope) if through_memory(&inst) => pass_through(b, (slots, slot), scope, &inst.args),
            Kind::Shuffle(_) => shuffle_words(b, inst.args[0], inst.args[1]),
            Kind::Builtin(builtin) if emulated && asks_of_sub_groups(&inst) => emulate(b, builtin),
            _ => return b.push(inst),
        };
        b.define(inst.results[0], value);
    });
    b.end(end.jump, &end.args);
    b.finish()
}

fn pass_through(b: &mut Builder, (slots, slot): (Value, u64), scope: Scope, args: &[Value]) -> Value {
    let (index, _) = b.local_index_and_size();
    let first = b.op_with(Op::And, index, if scope == Scope::Group { 0 } else { !(LANES - 1) });
    let source = b.op(Op::Add, &[first, args[1]]);
    let (mine, theirs) = (b.op_with(Op::Mul, index, slot), b.op_with(Op::Mul, source, slot));
    b.store(slots, mine, args[0]);
    b.barrier();
    let value = b.load(b.ty(args[0]), slots, theirs);
    b.barrier();
    value
}

/// Drivers differ in the types that they can shuffle. All have 32-bit integers.
fn shuffle_words(b: &mut Builder, value: Value, source: Value) -> Value {
    let (ty, bits) = (b.ty(value), b.to_bits(value));
    let low = b.resize(bits, false, Type::I32);
    let mut bits_there = b.shuffle(Scope::SubGroup, low, source);
    if ty.bytes() == 8 {
        let high = b.op_with(Op::UShr, bits, 32);
        let high = b.resize(high, false, Type::I32);
        let high = b.shuffle(Scope::SubGroup, high, source);
        let (low, high) = (b.resize(bits_there, false, Type::I64), b.resize(high, false, Type::I64));
        let high = b.op_with(Op::Shl, high, 32);
        bits_there = b.op(Op::Or, &[low, high]);
    }
    b.reinterpret(bits_there, ty)
}

fn emulate(b: &mut Builder, builtin: Builtin) -> Value {
    let (index, size) = b.local_index_and_size();
    let value = match builtin {
        Builtin::Lane => b.op_with(Op::URem, index, LANES),
        Builtin::SubGroupId => b.op_with(Op::UDiv, index, LANES),
        Builtin::MaxSubGroupSize => b.op_with(Op::UMin, size, LANES),
        Builtin::SubGroupCount => {
            let padded = b.op_with(Op::Add, size, LANES - 1);
            b.op_with(Op::UDiv, padded, LANES)
        }
        _ => {
            let first = b.op_with(Op::And, index, !(LANES - 1));
            let left = b.op(Op::Sub, &[size, first]);
            b.op_with(Op::UMin, left, LANES)
        }
    };
    b.resize(value, false, Type::I32)
}
