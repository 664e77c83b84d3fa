//! Builds the integer operations that Vulkan lacks, has only for 32 bits, or leaves undefined for negative numbers.

use falx_ir::passes::{Facts, tidy};
use falx_ir::{Builder, Jump, Kernel, Kind, Op, Type, Value};

/// Afterwards there is no high product, bits are counted only in an `I32`, and the only remainders are unsigned ones by
/// constants.
pub(super) fn legalize_integers(kernel: Kernel) -> Kernel {
    let mut kernel = build_operations(kernel);
    if !kernel.body.contains(&|inst| matches!(inst.kind, Kind::Op(Op::UDiv | Op::SDiv))) {
        return kernel;
    }
    // A remainder now shares its division with the quotient of the same numbers.
    tidy(&mut kernel, Facts::Use);
    bypass_wide_divisions(kernel)
}

/// A GPU divides 64-bit integers in a long routine, and most of them fit in 32 bits.
fn bypass_wide_divisions(kernel: Kernel) -> Kernel {
    Builder::map(kernel, |b, inst| {
        let (Kind::Op(op @ (Op::UDiv | Op::SDiv)), args) = (inst.kind, &inst.args[..]) else { return b.push(inst) };
        if b.ty(args[0]) != Type::I64 || b.kernel.values.bits(args[1]).is_some() {
            return b.push(inst);
        }
        let both = b.op(Op::Or, args);
        let fits = b.op_with(Op::ULt, both, 1 << 32);
        b.open(Kind::If, &[fits], &[], &inst.results);
        let words = [args[0], args[1]].map(|it| b.resize(it, false, Type::I32));
        let quotient = b.op(Op::UDiv, &words);
        let quotient = b.resize(quotient, false, Type::I64);
        b.end(Jump::Yield, &[quotient]);
        b.otherwise();
        let quotient = b.op(op, args);
        b.end(Jump::Yield, &[quotient]);
        b.close();
    })
}

fn build_operations(kernel: Kernel) -> Kernel {
    Builder::map(kernel, |b, inst| {
        let (Kind::Op(op), args) = (inst.kind, &inst.args[..]) else { return b.push(inst) };
        let value = match op {
            Op::SRem | Op::URem if op == Op::SRem || b.kernel.values.bits(args[1]).is_none() => {
                let quotient = b.op(if op == Op::SRem { Op::SDiv } else { Op::UDiv }, args);
                let whole = b.op(Op::Mul, &[quotient, args[1]]);
                b.op(Op::Sub, &[args[0], whole])
            }
            Op::SMulHi | Op::UMulHi => high_product(b, [args[0], args[1]], op == Op::SMulHi),
            Op::CountOnes | Op::LeadingZeros if b.ty(args[0]) != Type::I32 => count_bits(b, op, args[0]),
            _ => return b.push(inst),
        };
        b.define(inst.results[0], value);
    })
}

/// The low and the high word of an `I64`.
fn words(b: &mut Builder, value: Value) -> [Value; 2] {
    let high = b.op_with(Op::UShr, value, 32);
    [value, high].map(|it| b.resize(it, false, Type::I32))
}

fn high_product(b: &mut Builder, factors: [Value; 2], is_signed: bool) -> Value {
    let ty = b.ty(factors[0]);
    if ty != Type::I64 {
        let wide = factors.map(|it| b.resize(it, is_signed, if ty == Type::I32 { Type::I64 } else { Type::I32 }));
        let product = b.op(Op::Mul, &wide);
        let high = b.op_with(Op::UShr, product, ty.bits().into());
        return b.resize(high, false, ty);
    }
    let [x, y] = factors.map(|it| words(b, it).map(|word| b.resize(word, false, Type::I64)));
    // A product of two words, plus the high word of `carried`, cannot overflow.
    let add_high = |b: &mut Builder, sum: Value, carried: Value| {
        let high = b.op_with(Op::UShr, carried, 32);
        b.op(Op::Add, &[sum, high])
    };
    let [low, first, second, high] = [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(i, j)| b.op(Op::Mul, &[x[i], y[j]]));
    let first = add_high(b, first, low);
    let rest = b.op_with(Op::And, first, u32::MAX.into());
    let second = b.op(Op::Add, &[second, rest]);
    let mut high = [first, second].into_iter().fold(high, |sum, carried| add_high(b, sum, carried));
    if is_signed {
        // Read as unsigned, a negative factor is too large by 2^64, which adds the other factor to the high half.
        for [factor, other] in [factors, [factors[1], factors[0]]] {
            let mask = b.op_with(Op::SShr, factor, 63);
            let excess = b.op(Op::And, &[mask, other]);
            high = b.op(Op::Sub, &[high, excess]);
        }
    }
    high
}

fn count_bits(b: &mut Builder, op: Op, value: Value) -> Value {
    let ty = b.ty(value);
    let count = if ty == Type::I64 {
        let [low, high] = words(b, value).map(|word| b.op(op, &[word]));
        let both = b.op(Op::Add, &[low, high]);
        let high_is_zero = b.op_with(Op::Eq, high, 32);
        if op == Op::CountOnes { both } else { b.op(Op::Select, &[high_is_zero, both, high]) }
    } else {
        let word = b.resize(value, false, Type::I32);
        let count = b.op(op, &[word]);
        if op == Op::CountOnes { count } else { b.op_with(Op::Sub, count, (32 - ty.bits()).into()) }
    };
    b.resize(count, false, ty)
}
