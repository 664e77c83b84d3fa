//! Does in 32 bits the 64-bit operations whose operands are known to fit.
//!
//! A GPU has only 32-bit integers, and a CPU's vectors have few 64-bit instructions. Sums stay wide unless something
//! narrow needs them, so that a driver can still fold them into addresses.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{LaunchRanges, Ranges, Sign, extremes};
use crate::{Builder, Inst, Kernel, Kind, Op, Type, Value};

/// How deeply the operands of a narrowed operation are computed anew in 32 bits.
const MAX_DEPTH: usize = 4;

/// The kernel's checks must have been lowered to branches.
pub fn narrow(kernel: Kernel, given: &LaunchRanges) -> Kernel {
    let (ranges, mut counting) = (Ranges::of(&kernel, given), FxHashSet::<Value>::default());
    kernel.body.walk(&mut |inst| {
        if inst.kind.is_loop() {
            counting.extend(&inst.regions[0].params);
        } else if matches!(inst.kind, Kind::Op(Op::Add | Op::Sub | Op::Mul))
            && inst.args.iter().any(|arg| counting.contains(arg))
        {
            counting.insert(inst.results[0]);
        }
    });
    let mut pass = Narrow { ranges, counting, definitions: FxHashMap::default() };
    Builder::map(kernel, |b, inst| pass.inst(b, inst))
}

struct Narrow {
    ranges: Ranges,
    /// The variables of loops, and the sums and products of those. A driver follows them better if they stay wide.
    counting: FxHashSet<Value>,
    definitions: FxHashMap<Value, (Op, Value, Value)>,
}

impl Narrow {
    fn fits(&self, b: &Builder, value: Value, sign: Sign) -> bool {
        let (range, room) = (self.ranges.get(value, &b.kernel.values).bounds(sign), extremes(Type::I32, sign));
        range.0 >= room.0 && range.1 <= room.1
    }

    /// The low 32 bits of a value.
    fn low(&self, b: &mut Builder, value: Value, depth: usize) -> Value {
        match self.definitions.get(&value).copied().filter(|_| depth < MAX_DEPTH) {
            Some((op @ (Op::UExtend | Op::SExtend), from, _)) => b.resize(from, op == Op::SExtend, Type::I32),
            Some((op @ (Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor), x, y)) => {
                let args = [x, y].map(|it| self.low(b, it, depth + 1));
                b.op(op, &args)
            }
            _ => b.resize(value, false, Type::I32),
        }
    }

    fn push(&mut self, b: &mut Builder, inst: Inst) {
        if let (Kind::Op(op), &[x, .., y] | &[x @ y]) = (inst.kind, &inst.args[..]) {
            self.definitions.insert(inst.results[0], (op, x, y));
        }
        b.push(inst);
    }

    fn inst(&mut self, b: &mut Builder, mut inst: Inst) {
        if let (Kind::Op(op @ (Op::UToF | Op::SToF)), &[x]) = (inst.kind, &inst.args[..])
            && b.ty(x) == Type::I64
            && self.fits(b, x, Sign::Signed)
            && (op == Op::SToF || self.fits(b, x, Sign::Unsigned))
        {
            (inst.kind, inst.args[0]) = (Kind::Op(Op::SToF), self.low(b, x, 0));
        }
        let (Kind::Op(op), &[x, y]) = (inst.kind, &inst.args[..]) else { return self.push(b, inst) };
        if b.ty(x) != Type::I64 {
            return self.push(b, inst);
        }
        let [unsigned, signed] = [Sign::Unsigned, Sign::Signed].map(|it| self.fits(b, x, it) && self.fits(b, y, it));
        let counts = self.counting.contains(&x) || self.counting.contains(&y);
        let has_constant = b.kernel.values.bits(x).or(b.kernel.values.bits(y)).is_some();
        let (narrowed, is_signed) = match op {
            Op::UMin | Op::UMax | Op::UDiv | Op::URem if unsigned => (op, false),
            Op::SDiv if unsigned => (Op::UDiv, false),
            Op::SRem if unsigned => (Op::URem, false),
            Op::SMin | Op::SMax if signed => (op, true),
            Op::ULt | Op::ULe | Op::Eq | Op::Ne if unsigned && !counts => (op, false),
            Op::SLt | Op::SLe | Op::Eq | Op::Ne if signed && !counts => (op, true),
            // A device multiplies two 32-bit numbers into a 64-bit one with a single instruction.
            Op::Mul if (unsigned || signed) && !counts && !has_constant => {
                for arg in &mut inst.args {
                    let low = self.low(b, *arg, 0);
                    *arg = b.resize(low, !unsigned, Type::I64);
                }
                return self.push(b, inst);
            }
            _ => return self.push(b, inst),
        };
        let args = [x, y].map(|it| self.low(b, it, 0));
        let narrow = b.op(narrowed, &args);
        let widen = if op.is_test() {
            Op::Copy
        } else if is_signed {
            Op::SExtend
        } else {
            Op::UExtend
        };
        self.push(b, Inst { kind: Kind::Op(widen), args: [narrow][..].into(), ..inst });
    }
}
