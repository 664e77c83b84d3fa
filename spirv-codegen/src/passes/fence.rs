//! Keeps Intel's compiler for CPUs (2026.2) from reordering the float arithmetic of a loop.
//!
//! That compiler runs most work-items in the lanes of vectors. For the rest, and for a single task, it vectorises loops
//! instead, and splits a running sum, product or quotient among the lanes whatever the build's options say. It also
//! gets `total -= x` wrong outright, so `fast_math` kernels need this too.
//!
//! A value that may come from an earlier iteration therefore passes through `copysign(x, x)` before any arithmetic.
//! The vectoriser sees a call, which it takes for neither a reduction nor an induction. The call is inlined and folded
//! away only afterwards, so it leaves no instruction behind. But a call in a loop that lanes leave at different times
//! makes its operand wait for their mask, so a recurrence that can be neither is left as it is. The calls also make a short
//! loop look too costly to unroll, so the compiler is asked to unroll it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Builder;
use crate::ir::{Inst, Jump, Kernel, Kind, Op, Region, Value, Values};

/// A loop of constant length is unrolled if that gives at most this many instructions, as it would be without fences.
const UNROLLED_SIZE: u64 = 512;

/// This comes after the last simplification.
pub(crate) fn fence_recurrences(kernel: Kernel) -> Kernel {
    let (b, mut body) = Builder::rewrite(kernel);
    let mut pass = Fence { b, carried: FxHashSet::default() };
    pass.region(&mut body, None);
    let mut kernel = pass.b.finish();
    kernel.body = body;
    kernel
}

/// The roots that a loop stores to.
type Stored = FxHashSet<Value>;

struct Fence {
    b: Builder,
    /// The values that may come from an earlier iteration, with no fence on the way.
    carried: FxHashSet<Value>,
}

/// Returns `None` unless the instruction is a loop that could be vectorised, which one with a barrier cannot.
fn stores_of_loop(inst: &Inst) -> Option<Stored> {
    let (Kind::Loop { .. }, [body]) = (inst.kind, &inst.regions[..]) else { return None };
    let mut stored = Stored::default();
    body.walk(&mut |inner| stored.extend((inner.kind == Kind::Store).then(|| inner.args[0])));
    (!body.contains(&|inner| inner.kind == Kind::Barrier)).then_some(stored)
}

/// For each variable of a loop, whether plain arithmetic makes it depend on its own square, or on another variable that
/// depends on it in turn. No compiler can take such a variable for a reduction or an induction.
fn entangled(body: &Region) -> Vec<bool> {
    /// Two sets of variables, one bit for each: those that a value depends on, and those whose square it depends on.
    #[derive(Clone, Copy, Default)]
    struct Sources {
        plain: u64,
        squared: u64,
    }
    let bit = |index: usize| 1u64.checked_shl(index as u32).unwrap_or(0);
    let mut sources: FxHashMap<Value, Sources> = body
        .params
        .iter()
        .enumerate()
        .map(|(k, &variable)| (variable, Sources { plain: bit(k), squared: 0 }))
        .collect();
    for inst in &body.insts {
        let Kind::Op(op @ (Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Fma | Op::FNeg)) = inst.kind else {
            continue;
        };
        let each: Vec<Sources> = inst.args.iter().map(|arg| sources.get(arg).copied().unwrap_or_default()).collect();
        let squared = if matches!(op, Op::FMul | Op::Fma) { each[0].plain & each[1].plain } else { 0 };
        let union =
            |all: Sources, it: &Sources| Sources { plain: all.plain | it.plain, squared: all.squared | it.squared };
        sources.insert(inst.results[0], each.iter().fold(Sources { plain: 0, squared }, union));
    }
    let next = |k: usize| {
        let value = body.end.args.get(k).filter(|_| body.end.jump == Jump::Yield);
        value.and_then(|value| sources.get(value)).copied().unwrap_or_default()
    };
    let count = body.params.len();
    let is_mutual = |a: usize, b: usize| a != b && next(a).plain & bit(b) != 0 && next(b).plain & bit(a) != 0;
    (0..count).map(|k| next(k).squared & bit(k) != 0 || (0..count.min(64)).any(|other| is_mutual(k, other))).collect()
}

fn is_short_and_fenced(inst: &Inst, values: &Values) -> bool {
    let is_fence = |inner: &Inst| inner.kind == Kind::Op(Op::CopySign) && inner.args[0] == inner.args[1];
    matches!(inst.kind, Kind::Loop { .. })
        && inst.regions[0].contains(&is_fence)
        && unrolled_size(inst, values).is_some_and(|size| size <= UNROLLED_SIZE)
}

/// Returns `None` if the instruction is, or holds, a loop whose length is not constant.
fn unrolled_size(inst: &Inst, values: &Values) -> Option<u64> {
    let mut inside = inst.regions.iter().flat_map(|region| &region.insts);
    let once = inside.try_fold(1u64, |size, inner| size.checked_add(unrolled_size(inner, values)?))?;
    if matches!(inst.kind, Kind::Loop { .. }) { once.checked_mul(trip_count(inst, values)?) } else { Some(once) }
}

/// About how often a loop runs, if it compares a counter that has a constant start and step with a constant.
fn trip_count(inst: &Inst, values: &Values) -> Option<u64> {
    let body = &inst.regions[0];
    let counters = body.params.iter().zip(&inst.args).zip(&body.end.args);
    let count = |((&counter, &first), next): ((&Value, &Value), &Value)| {
        let step = body.insts.iter().find(|it| it.results.first() == Some(next) && it.kind == Kind::Op(Op::Add))?;
        let step = values.bits(step.args[1]).filter(|&bits| bits != 0 && step.args[0] == counter)?;
        let mut tests = body.insts.iter().filter(|it| matches!(it.kind, Kind::Op(op) if op.is_test()));
        let end = tests.find_map(|test| values.bits(test.args[1]).filter(|_| test.args[0] == counter))?;
        Some((end.wrapping_sub(values.bits(first)?) & values.ty(counter).mask()).div_ceil(step))
    };
    counters.filter_map(count).min()
}

impl Fence {
    /// `stored` is that of the outermost loop round the region, since the compiler may unroll those inside it.
    fn region(&mut self, region: &mut Region, stored: Option<&Stored>) {
        for mut inst in std::mem::take(&mut region.insts) {
            let own = if stored.is_none() { stores_of_loop(&inst) } else { None };
            if let (Kind::Loop { .. }, true) = (inst.kind, stored.or(own.as_ref()).is_some()) {
                let body = &inst.regions[0];
                for ((&variable, first), is_entangled) in body.params.iter().zip(&inst.args).zip(entangled(body)) {
                    // An inner loop may be unrolled, and its first value then takes the variable's place.
                    if !is_entangled || self.carried.contains(first) {
                        self.carried.insert(variable);
                    }
                }
            }
            inst.regions.iter_mut().for_each(|inner| self.region(inner, stored.or(own.as_ref())));
            if let (Kind::Loop { label, .. }, true) = (inst.kind, is_short_and_fenced(&inst, &self.b.kernel.values)) {
                self.b.kernel.unrolled.push(label);
            }
            if stored.is_some_and(|stored| self.fence_or_pass_on(&mut inst, stored)) {
                self.carried.extend(&inst.results);
            }
            region.insts.extend(self.b.take_instructions());
            region.insts.push(inst);
        }
    }

    /// Fences the carried operands of float arithmetic. For any other instruction, says whether its results are carried.
    fn fence_or_pass_on(&mut self, inst: &mut Inst, stored: &Stored) -> bool {
        let operands = match inst.kind {
            Kind::Op(Op::FAdd | Op::FSub | Op::FMul | Op::FDiv) => &mut inst.args[..],
            // Under `fast_math` this is emitted as a product and a sum.
            Kind::Op(Op::Fma) if self.b.kernel.fast_math => &mut inst.args[..],
            Kind::Op(Op::SToF | Op::UToF) => return false,
            Kind::Op(_) => return inst.args.iter().any(|arg| self.carried.contains(arg)),
            // The compiler may keep an accumulator in a register although the kernel has it in memory.
            Kind::Load => return stored.contains(&inst.args[0]),
            _ => return !inst.regions.is_empty(),
        };
        for operand in operands.iter_mut().filter(|operand| self.carried.contains(operand)) {
            *operand = self.b.op(Op::CopySign, &[*operand; 2]);
        }
        false
    }
}
