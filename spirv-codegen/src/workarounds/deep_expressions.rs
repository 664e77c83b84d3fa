//! Cuts long chains of integer arithmetic, over which a driver's compiler would take exponential time.
//!
//! NVRTC 13.0 walks an expression as a tree. If each step uses the last result twice, as `k + (k >> 1)` and `k % n` do,
//! it never finishes 50 steps. It does not look through an XOR, so one with a zero that it cannot see cuts the chain.

use falx_ir::{Builder, Builtin, Inst, Kernel, Kind, Op};

/// The most nodes that an expression may have, counting each as often as it is used.
const MAX_NODES: u32 = 512;

/// Whether the compiler looks through an operation.
fn is_analysed(op: Op) -> bool {
    use Op::*;
    op.divides()
        || matches!(op, Add | Sub | Mul | Shl | UShr | And | Not | UMin | UMax | SMin | SMax | Select)
        || matches!(op, UExtend | SExtend | Truncate)
}

pub(super) fn cut_chains(kernel: Kernel) -> Kernel {
    let mut nodes = vec![1; kernel.values.len()];
    Builder::map(kernel, |b, inst| {
        let Kind::Op(op) = inst.kind else { return b.push(inst) };
        let (result, ty) = (inst.results[0], b.ty(inst.results[0]));
        if !ty.is_int() || !is_analysed(op) {
            return b.push(inst);
        }
        // A remainder is analysed as `a - a / b * b`.
        let uses = if matches!(op, Op::URem | Op::SRem) { 2 } else { 1 };
        let count = 1 + uses * inst.args.iter().map(|arg| nodes[arg.index()]).sum::<u32>();
        if count <= MAX_NODES {
            nodes[result.index()] = count;
            return b.push(inst);
        }
        let plain = b.kernel.values.fresh(ty);
        b.push(Inst { results: [plain][..].into(), ..inst });
        // A compiler knows the range of each of these, but not that one is below the other.
        let ids = [Builtin::GroupId(2), Builtin::GroupCount(2)].map(|it| b.builtin(it));
        let never = b.op(Op::Eq, &ids);
        // Every bit must be in doubt. If only the lowest were, a shift to the right would go round the cut.
        let (ones, zeros) = (b.constant(ty, ty.mask()), b.constant(ty, 0));
        let zero = b.op(Op::Select, &[never, ones, zeros]);
        b.push(Inst::new(Kind::Op(Op::Xor), &[plain, zero], &[result]));
    })
}
