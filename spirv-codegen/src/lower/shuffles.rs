//! Lowers shuffles: those of a work-group to local memory and barriers, and those of a sub-group to 32-bit words.

use falx_ir::{Builder, Kernel, Kind, Memory, Op, Purpose, Scope, Type, Value};

/// Afterwards the only shuffles left are of 32-bit integers, within sub-groups.
pub(super) fn lower_shuffles(kernel: Kernel) -> Kernel {
    if !kernel.body.contains(&|inst| matches!(inst.kind, Kind::Shuffle(_))) {
        return kernel;
    }
    let mut slot = 0;
    kernel.body.walk(&mut |inst| {
        if inst.kind == Kind::Shuffle(Scope::Group) {
            slot = slot.max(kernel.values.ty(inst.args[0]).bytes());
        }
    });

    let (mut b, body) = Builder::rewrite(kernel);
    let slots = b.memory_parameter("shuffle", Memory::LocalParameter, Purpose::Shuffle(slot));
    let end = b.replay(body, &mut |b, inst| {
        let value = match inst.kind {
            Kind::Shuffle(Scope::Group) => pass_through(b, (slots, slot), inst.args[0], inst.args[1]),
            Kind::Shuffle(Scope::SubGroup) => shuffle_words(b, inst.args[0], inst.args[1]),
            _ => return b.push(inst),
        };
        b.define(inst.results[0], value);
    });
    b.end(end.jump, &end.args);
    b.finish()
}

fn pass_through(b: &mut Builder, (slots, slot): (Value, u64), value: Value, source: Value) -> Value {
    let (index, _) = b.local_index_and_size();
    let (mine, theirs) = (b.op_with(Op::Mul, index, slot), b.op_with(Op::Mul, source, slot));
    b.store(slots, mine, value);
    b.barrier();
    let value = b.load(b.ty(value), slots, theirs);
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
        bits_there = b.join_words(bits_there, high);
    }
    b.reinterpret(bits_there, ty)
}
