//! Makes a work-group leave, all together, at the first barrier after one of its work-items has faulted.
//!
//! A work-item that has faulted raises a flag in local memory before the barrier, and all read the flag after it.
//! Successive barriers alternate between two flags, so a flag is never raised while a slower work-item is still reading
//! it, and no extra barrier is needed.

use falx_ir::{AtomicOp, Builder, Kernel, Kind, Memory, Op, Order, Type, Value};

/// `dead` is the base of the private boolean that says whether the work-item has faulted.
pub(super) fn exit_after_faults(kernel: Kernel, dead: Value) -> Kernel {
    if !kernel.body.contains(&|inst| inst.kind == Kind::Barrier) {
        return kernel;
    }
    let (mut b, body) = Builder::rewrite(kernel);
    let flags = b.kernel.add_memory(Memory::Local(Type::I32.array(2)));
    let (first, second) = (b.size(0), b.size(4));
    let (lowered, raised) = (b.constant(Type::I32, 0), b.constant(Type::I32, 1));

    let turn = b.variable(Type::I64);
    b.store(turn, first, first);
    let (index, _) = b.local_index_and_size();
    let leads = b.op_with(Op::Eq, index, 0);
    b.open_if(leads);
    b.store(flags, first, lowered);
    b.store(flags, second, lowered);
    b.close();
    b.barrier();

    let leave = b.open_block();
    let end = b.replay(body, &mut |b, inst| {
        if inst.kind != Kind::Barrier {
            return b.push(inst);
        }
        let (flag, is_dead) = (b.load(Type::I64, turn, first), b.load(Type::Bool, dead, first));
        b.open_if(is_dead);
        b.atomic(AtomicOp::Store, Order::Relaxed, Type::I32, &[flags, flag, raised]);
        b.close();
        b.push(inst);
        let vote = b.load(Type::I32, flags, flag);
        let lost = b.op(Op::Ne, &[vote, lowered]);
        b.exit_if(lost, leave);

        // No work-item that gets here has faulted. Storing that lets the guards that follow fold away.
        let (other, no) = (b.op(Op::Xor, &[flag, second]), b.constant(Type::Bool, 0));
        b.store(turn, first, other);
        b.store(dead, first, no);
    });
    b.end(end.jump, &end.args);
    b.close();
    b.finish()
}
