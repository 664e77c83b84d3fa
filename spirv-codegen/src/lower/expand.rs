//! Builds the conversions of 16-bit floats and the packed dot products from other operations, where a target lacks them.
//!
//! The code has no branches and works on 32 bits, so that it vectorises. It never computes with a subnormal float.

use falx_ir::{Builder, Half, Kernel, Kind, Op, Payloads, Type, Value};

use crate::Target;

const INFINITY: u32 = f32::INFINITY.to_bits();
const QUIET_BIT: u32 = 1 << 22;

fn is_missing(op: Op, target: &Target) -> bool {
    match op {
        Op::F16ToF32 | Op::F32ToF16 => !target.f16_conversions,
        Op::Bf16ToF32 | Op::F32ToBf16 => !target.bf16_conversions,
        Op::SDot | Op::UDot | Op::SUDot => !target.packed_dot,
        _ => false,
    }
}

pub(crate) fn expand_operations(kernel: Kernel, target: &Target) -> Kernel {
    let mut is_needed = false;
    kernel.body.walk(&mut |inst| is_needed |= matches!(inst.kind, Kind::Op(op) if is_missing(op, target)));
    if !is_needed {
        return kernel;
    }
    let payloads = Payloads::of(&kernel);
    Builder::map(kernel, |b, inst| match inst.kind {
        Kind::Op(op) if is_missing(op, target) => {
            let (args, must_quiet) = (&inst.args[..], payloads.may_be_seen(inst.results[0]));
            let value = match op {
                Op::F16ToF32 => widen_f16(b, args[0], must_quiet),
                Op::F32ToF16 => narrow_f16(b, args[0]),
                Op::Bf16ToF32 => widen_bf16(b, args[0], must_quiet),
                Op::F32ToBf16 => narrow_bf16(b, args[0]),
                Op::SDot => dot(b, args, [Op::SShr, Op::SShr]),
                Op::UDot => dot(b, args, [Op::UShr, Op::UShr]),
                _ => dot(b, args, [Op::SShr, Op::UShr]),
            };
            b.define(inst.results[0], value);
        }
        _ => b.push(inst),
    })
}

/// Applies each operation in turn, with its constant as the second operand.
fn chain(b: &mut Builder, first: Value, steps: &[(Op, u32)]) -> Value {
    steps.iter().fold(first, |value, &(op, bits)| b.op_with(op, value, bits.into()))
}

/// `if magnitude < limit { below } else { otherwise }`. Vector units compare signed integers best.
fn if_below(b: &mut Builder, magnitude: Value, limit: u32, [below, otherwise]: [Value; 2]) -> Value {
    let is_below = b.op_with(Op::SLt, magnitude, limit.into());
    b.op(Op::Select, &[is_below, below, otherwise])
}

/// Drops the low bits, and rounds ties to even, as [`Half::narrow`] does.
fn round(b: &mut Builder, bits: Value, dropped: u32) -> Value {
    let is_odd = chain(b, bits, &[(Op::UShr, dropped), (Op::And, 1)]);
    let sum = b.op(Op::Add, &[bits, is_odd]);
    chain(b, sum, &[(Op::Add, (1 << (dropped - 1)) - 1), (Op::UShr, dropped)])
}

/// The `f32` with these bits. With `must_quiet`, a signalling NaN becomes a quiet one.
fn as_float(b: &mut Builder, mut bits: Value, must_quiet: bool) -> Value {
    if must_quiet {
        let (magnitude, nan) = (chain(b, bits, &[(Op::And, 0x7fff_ffff)]), chain(b, bits, &[(Op::Or, QUIET_BIT)]));
        bits = if_below(b, magnitude, INFINITY + 1, [bits, nan]);
    }
    b.reinterpret(bits, Type::F32)
}

fn widen_f16(b: &mut Builder, half: Value, must_quiet: bool) -> Value {
    let bits = b.resize(half, false, Type::I32);
    let magnitude = chain(b, bits, &[(Op::And, 0x7fff)]);

    let whole = b.convert(Op::SToF, magnitude, Type::F32);
    let subnormal = chain(b, whole, &[(Op::FMul, Half::F16_TINY.to_bits())]);
    let subnormal = b.to_bits(subnormal);
    let normal = chain(b, magnitude, &[(Op::Shl, 13), (Op::Add, Half::F16_REBIAS)]);
    let finite = if_below(b, magnitude, 0x400, [subnormal, normal]);

    let special = chain(b, normal, &[(Op::Or, INFINITY)]);
    let wide = if_below(b, magnitude, 0x7c00, [finite, special]);
    let sign = chain(b, bits, &[(Op::And, 0x8000), (Op::Shl, 16)]);
    let signed = b.op(Op::Or, &[sign, wide]);
    as_float(b, signed, must_quiet)
}

fn narrow_f16(b: &mut Builder, single: Value) -> Value {
    let bits = b.to_bits(single);
    let magnitude = chain(b, bits, &[(Op::And, 0x7fff_ffff)]);

    // The last bit of 0.5 is worth as much as that of a subnormal `f16`, so adding the two does the rounding.
    let (value, one_half) = (b.reinterpret(magnitude, Type::F32), 0.5f32.to_bits());
    let sum = chain(b, value, &[(Op::FAdd, one_half)]);
    let sum = b.to_bits(sum);
    let subnormal = chain(b, sum, &[(Op::Sub, one_half)]);

    let rebiased = chain(b, magnitude, &[(Op::Sub, Half::F16_REBIAS)]);
    let rounded = round(b, rebiased, 13);
    let normal = chain(b, rounded, &[(Op::SMin, 0x7c00)]);
    let number = if_below(b, magnitude, Half::F16.widen(0x400), [subnormal, normal]);

    let nan = chain(b, magnitude, &[(Op::UShr, 13), (Op::And, 0x3ff), (Op::Or, 0x7e00)]);
    let narrow = if_below(b, magnitude, INFINITY + 1, [number, nan]);
    let sign = chain(b, bits, &[(Op::UShr, 16), (Op::And, 0x8000)]);
    let signed = b.op(Op::Or, &[sign, narrow]);
    b.resize(signed, false, Type::I16)
}

fn widen_bf16(b: &mut Builder, half: Value, must_quiet: bool) -> Value {
    let low = b.resize(half, false, Type::I32);
    let bits = chain(b, low, &[(Op::Shl, 16)]);
    as_float(b, bits, must_quiet)
}

fn narrow_bf16(b: &mut Builder, single: Value) -> Value {
    let bits = b.to_bits(single);
    let (magnitude, number) = (chain(b, bits, &[(Op::And, 0x7fff_ffff)]), round(b, bits, 16));
    let nan = chain(b, bits, &[(Op::Or, QUIET_BIT), (Op::UShr, 16)]);
    let narrow = if_below(b, magnitude, INFINITY + 1, [number, nan]);
    b.resize(narrow, false, Type::I16)
}

/// `shifts` has, for each operand, the right shift that extends its bytes.
fn dot(b: &mut Builder, args: &[Value], shifts: [Op; 2]) -> Value {
    (0..4).fold(b.constant(Type::I32, 0), |sum, byte| {
        let factors = [0, 1].map(|side| chain(b, args[side], &[(Op::Shl, 8 * byte), (shifts[side], 24)]));
        let product = b.op(Op::Mul, &factors);
        b.op(Op::Add, &[product, sum])
    })
}
