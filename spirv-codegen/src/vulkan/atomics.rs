//! Builds the atomic operations that Vulkan lacks from those that it has.

use falx_ir::{AtomicOp, Builder, Inst, Kernel, Kind, Memory, Op, Order, Purpose, Space, Type, Value};

/// The offset in the fault record of four bytes that nothing else uses.
const FENCE_WORD: u64 = 4;

/// Replaces the integer at a base and an offset by what `change` makes of it, atomically. Returns the old value.
pub(super) fn update(
    b: &mut Builder,
    [base, offset]: [Value; 2],
    (ty, order): (Type, Order),
    change: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let first = b.atomic(AtomicOp::Load, Order::Relaxed, ty, &[base, offset]).expect("a load gives a value");
    let (label, [expected, old]) = (b.kernel.add_label(), [(); 2].map(|()| b.kernel.values.fresh(ty)));
    b.open(Kind::Loop { label, bounded: true }, &[first], &[expected], &[old]);
    let new = change(b, expected);
    let found = b.atomic(AtomicOp::CompareSwap, order, ty, &[base, offset, expected, new]);
    let found = found.expect("a swap gives the old value");
    let has_swapped = b.op(Op::Eq, &[found, expected]);
    b.open_if(has_swapped);
    b.end(falx_ir::Jump::Exit(label), &[found]);
    b.close();
    b.end(falx_ir::Jump::Yield, &[found]);
    b.close();
    old
}

/// A variable has one type, and the other atomic instructions need that to be an integer.
pub(super) fn add_local_floats_in_loops(kernel: Kernel) -> Kernel {
    if !kernel.body.contains(&|inst| matches!(inst.kind, Kind::Atomic(AtomicOp::FAdd, _))) {
        return kernel;
    }
    Builder::map(kernel, |b, inst| match inst.kind {
        Kind::Atomic(AtomicOp::FAdd, order) if b.kernel.is_in(inst.args[0], Space::Local) => {
            let ty = b.ty(inst.args[2]);
            let old = update(b, [inst.args[0], inst.args[1]], (ty.as_int(), order), |b, bits| {
                let old = b.reinterpret(bits, ty);
                let sum = b.op(Op::FAdd, &[old, inst.args[2]]);
                b.to_bits(sum)
            });
            let old = b.reinterpret(old, ty);
            b.define(inst.results[0], old);
        }
        _ => b.push(inst),
    })
}

/// Vulkan's memory model has no sequential consistency. A fence ahead of each such instruction gives it, and an
/// acquire-release update of one word that the whole launch shares is such a fence.
pub(super) fn fence_sequential_atomics(kernel: Kernel) -> Kernel {
    let is_sequential = |inst: &Inst| matches!(inst.kind, Kind::Atomic(_, Order::SeqCst));
    if !kernel.body.contains(&is_sequential) {
        return kernel;
    }
    let (mut b, body) = Builder::rewrite(kernel);
    let known = |b: &Builder, purpose| b.kernel.parameters.iter().find(|it| it.purpose == purpose).map(|it| it.value);
    let record = known(&b, Purpose::FaultMemory)
        .unwrap_or_else(|| b.memory_parameter("fault", Memory::Global { read_only: false }, Purpose::FaultMemory));
    let start = known(&b, Purpose::FaultOffset)
        .unwrap_or_else(|| b.scalar_parameter("fault_offset", Type::I64, Purpose::FaultOffset));
    let (word, zero) = (b.offset(start, FENCE_WORD), b.constant(Type::I32, 0));
    let end = b.replay(body, &mut |b, mut inst| {
        if let Kind::Atomic(op, Order::SeqCst) = inst.kind {
            b.atomic(AtomicOp::Add, Order::AcqRel, Type::I32, &[record, word, zero]);
            inst.kind = Kind::Atomic(op, Order::AcqRel);
        }
        b.push(inst);
    });
    b.end(end.jump, &end.args);
    b.finish()
}
