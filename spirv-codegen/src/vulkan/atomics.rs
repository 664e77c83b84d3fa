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

pub(super) fn legalize_float_additions(kernel: Kernel) -> Kernel {
    if !kernel.body.contains(&|inst| matches!(inst.kind, Kind::Atomic(AtomicOp::FAdd, _))) {
        return kernel;
    }
    Builder::map(kernel, |b, inst| match inst.kind {
        Kind::Atomic(AtomicOp::FAdd, order) => {
            let (cell, addend) = ([inst.args[0], inst.args[1]], inst.args[2]);
            // A variable has one type, and the other atomic instructions need that to be an integer.
            let add = if b.kernel.is_in(cell[0], Space::Local) { add_in_a_loop } else { add_keeping_subnormals };
            let old: Value = add(b, cell, order, addend);
            b.define(inst.results[0], old);
        }
        _ => b.push(inst),
    })
}

fn add_to_bits(b: &mut Builder, bits: Value, addend: Value) -> Value {
    let old: Value = b.reinterpret(bits, b.ty(addend));
    let sum: Value = b.op(Op::FAdd, &[old, addend]);
    b.to_bits(sum)
}

fn add_in_a_loop(b: &mut Builder, cell: [Value; 2], order: Order, addend: Value) -> Value {
    let ty: Type = b.ty(addend);
    let old: Value = update(b, cell, (ty.as_int(), order), |b, bits| add_to_bits(b, bits, addend));
    b.reinterpret(old, ty)
}

/// The native addition may flush subnormal numbers. That changes no sum unless the addend is tiny.
fn add_keeping_subnormals(b: &mut Builder, cell @ [base, offset]: [Value; 2], order: Order, addend: Value) -> Value {
    let (ty, bits) = (b.ty(addend), b.to_bits(addend));
    let fraction_bits: u64 = if ty == Type::F32 { 23 } else { 52 };
    let [zero, mask, least] =
        [0, ty.sign_bit() - 1, (fraction_bits + 3) << fraction_bits].map(|it| b.constant(ty.as_int(), it));
    let magnitude: Value = b.op(Op::And, &[bits, mask]);
    let is_tiny: Value = b.op(Op::ULt, &[magnitude, least]);
    let natively =
        |b: &mut Builder| b.atomic(AtomicOp::FAdd, order, ty, &[base, offset, addend]).expect("it has a value");
    let exactly = |b: &mut Builder| {
        // Most tiny addends, such as zero, change nothing, and so need not compete in a loop.
        let old: Value = b.atomic(AtomicOp::Add, order, ty.as_int(), &[base, offset, zero]).expect("it has a value");
        let sum: Value = add_to_bits(b, old, addend);
        let is_same: Value = b.op(Op::Eq, &[sum, old]);
        branch(b, is_same, ty, |b| b.reinterpret(old, ty), |b| add_in_a_loop(b, cell, order, addend))
    };
    branch(b, is_tiny, ty, exactly, natively)
}

fn branch(
    b: &mut Builder,
    condition: Value,
    ty: Type,
    then: impl FnOnce(&mut Builder) -> Value,
    otherwise: impl FnOnce(&mut Builder) -> Value,
) -> Value {
    let result: Value = b.kernel.values.fresh(ty);
    b.open(Kind::If, &[condition], &[], &[result]);
    let value: Value = then(b);
    b.end(falx_ir::Jump::Yield, &[value]);
    b.otherwise();
    let value: Value = otherwise(b);
    b.end(falx_ir::Jump::Yield, &[value]);
    b.close();
    result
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
