//! Keeps Intel's compiler for CPUs (2026.2) from vectorising a loop across its iterations.
//!
//! That compiler runs most work-items in the lanes of vectors, which this pass leaves alone. For the other work-items,
//! and for a single task, it vectorises loops instead, and gets them wrong. It reorders float sums, products and
//! counters whatever the build's options say, it miscompiles `total -= x`, and it loses updates of `sums[k % 4]`.
//!
//! So each loop that stores or does float arithmetic also updates a dummy variable, as `x = (x * x + 1) & min(0, 0)`.
//! That is neither a reduction nor an induction, so the vectoriser gives up on the loop. It takes `min` for an unknown
//! call. Only afterwards is that call inlined, and then the dummy folds away.

use falx_ir::analysis::{Counter, counters};
use falx_ir::{Builder, Inst, Kernel, Kind, Memory, Op, Region, Signature, Type, Value, Values};

/// The dummy makes a short loop look too costly to unroll. So the compiler is asked to unroll a loop of
/// constant length, if that gives at most this many instructions.
const UNROLLED_SIZE: u64 = 512;

/// This must be the last pass. Any other might fold the dummy away, or hide that it is zero.
pub(super) fn keep_loops_scalar(kernel: Kernel) -> Kernel {
    if !kernel.body.contains(&is_at_risk) {
        return kernel;
    }
    let (mut b, mut body) = Builder::rewrite(kernel);
    let [dummy, unread] = [(); 2].map(|()| b.kernel.add_memory(Memory::Private(Type::I32.into())));
    let mut pass = Dummy { start: b.size(0), zero: b.constant(Type::I32, 0), b, dummy, unread };
    pass.region(&mut body);
    pass.clear();
    body.insts.splice(..0, pass.b.take_instructions());
    pass.consume();
    body.insts.extend(pass.b.take_instructions());
    let mut kernel = pass.b.finish();
    kernel.body = body;
    kernel
}

/// A loop with a barrier is never vectorised, and one that only reads and reduces integers has been found to compile correctly.
fn is_at_risk(repeat: &Inst) -> bool {
    let (Kind::Loop { .. }, [body]) = (repeat.kind, &repeat.regions[..]) else { return false };
    let is_fragile = |inst: &Inst| match inst.kind {
        Kind::Op(op) => matches!(op.signature(), Signature::Float(_) | Signature::FloatTest),
        kind => kind == Kind::Store,
    };
    body.contains(&is_fragile) && !body.contains(&|inst| inst.kind == Kind::Barrier)
}

struct Dummy {
    b: Builder,
    /// The base of the variable, and another base that nothing reads.
    dummy: Value,
    unread: Value,
    start: Value,
    zero: Value,
}

impl Dummy {
    fn region(&mut self, region: &mut Region) {
        for mut inst in std::mem::take(&mut region.insts) {
            let label = inst.kind.label().filter(|_| is_at_risk(&inst));
            let is_short =
                |_: &_| unrolled_size(&inst, &self.b.kernel.values).is_some_and(|size| size <= UNROLLED_SIZE);
            let short = label.filter(is_short);
            self.b.kernel.unrolled.extend(short);
            inst.regions.iter_mut().for_each(|inner| self.region(inner));
            if label.is_some() {
                self.update();
                inst.regions[0].insts.splice(..0, self.b.take_instructions());
            } else if inst.kind == Kind::Barrier {
                // A value that outlives a barrier would be kept in memory, where it cannot be folded.
                self.consume();
                self.clear();
                region.insts.extend(self.b.take_instructions());
            }
            region.insts.push(inst);
        }
    }

    fn clear(&mut self) {
        self.b.store(self.dummy, self.start, self.zero);
    }

    fn update(&mut self) {
        let b = &mut self.b;
        let (old, zero) = (b.load(Type::I32, self.dummy, self.start), b.op(Op::UMin, &[self.zero; 2]));
        let square = b.op(Op::Mul, &[old; 2]);
        let sum = b.op_with(Op::Add, square, 1);
        let new = b.op(Op::And, &[sum, zero]);
        b.store(self.dummy, self.start, new);
    }

    /// Makes the dummy seem to matter: if it were not zero, a volatile load would follow.
    fn consume(&mut self) {
        let b = &mut self.b;
        let value = b.load(Type::I32, self.dummy, self.start);
        let never = b.op(Op::Ne, &[value, self.zero]);
        b.open_if(never);
        b.volatile_load(Type::I32, self.unread, self.start);
        b.close();
    }
}

/// Returns `None` if the instruction is, or holds, a loop whose length is not constant.
fn unrolled_size(inst: &Inst, values: &Values) -> Option<u64> {
    let mut inside = inst.regions.iter().flat_map(|region| &region.insts);
    let once = inside.try_fold(1u64, |size, inner| size.checked_add(unrolled_size(inner, values)?))?;
    if matches!(inst.kind, Kind::Loop { .. }) { once.checked_mul(trip_count(inst, values)?) } else { Some(once) }
}

/// About how often a loop runs, if it compares a counter that has a constant start and step with a constant.
fn trip_count(inst: &Inst, values: &Values) -> Option<u64> {
    let count = |Counter { value, first, step }: Counter| {
        let mut tests = inst.regions[0].insts.iter().filter(|it| matches!(it.kind, Kind::Op(op) if op.is_test()));
        let end = tests.find_map(|test| values.bits(test.args[1]).filter(|_| test.args[0] == value && step != 0))?;
        Some((end.wrapping_sub(values.bits(first)?) & values.ty(value).mask()).div_ceil(step))
    };
    counters(inst, values).filter_map(count).min()
}
