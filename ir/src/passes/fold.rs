//! What an operation gives when its operands are constants, or alike.
//!
//! Only operations with one exact result are evaluated, so a kernel gives the same bits whatever is known of it.

use crate::{Op, Type, Value, Values};

/// A value equal to `op` of `args`, if one is at hand. A constant operand of an operation that commutes comes last.
pub(super) fn fold(values: &mut Values, op: Op, args: &[Value], ty: Type) -> Option<Value> {
    let mut bits = [0; 3];
    if args.iter().zip(&mut bits).all(|(&arg, bits)| values.bits(arg).map(|known| *bits = known).is_some())
        && let Some(result) = evaluate(op, values.ty(args[0]), bits, ty)
    {
        return Some(values.constant(ty, result));
    }
    identity(values, op, args, ty)
}

fn identity(values: &mut Values, op: Op, args: &[Value], ty: Type) -> Option<Value> {
    use Op::*;
    if let (Select, &[condition, a, b]) = (op, args) {
        return match (values.bits(condition), values.bits(a), values.bits(b)) {
            (Some(holds), ..) => Some(if holds != 0 { a } else { b }),
            _ if a == b || values.is_any(b) => Some(a),
            _ if values.is_any(a) => Some(b),
            (_, Some(1), Some(0)) if ty == Type::Bool => Some(condition),
            _ => None,
        };
    }
    let &[a, b] = args else { return None };
    let ones = values.ty(a).mask();
    match (op, values.bits(a), values.bits(b)) {
        (Add | Sub | Or | Xor | Shl | UShr | SShr, _, Some(0)) | (Mul | UDiv | SDiv, _, Some(1)) => Some(a),
        (And, _, Some(bits)) if bits == ones => Some(a),
        (Or, _, Some(bits)) if bits == ones => Some(b),
        (Mul | And | ULt, _, Some(0)) => Some(values.constant(ty, 0)),
        (ULe, Some(0), _) => Some(values.constant(ty, 1)),
        (And | Or | SMin | UMin | SMax | UMax, ..) if a == b => Some(a),
        (Eq | SLe | ULe, ..) if a == b => Some(values.constant(ty, 1)),
        (Ne | SLt | ULt | Sub | Xor, ..) if a == b => Some(values.constant(ty, 0)),
        _ => None,
    }
}

/// The bits of the result, of which those beyond `to` mean nothing.
pub fn evaluate(op: Op, from: Type, [a, b, _]: [u64; 3], to: Type) -> Option<u64> {
    use Op::*;
    let spare = 64 - from.bits();
    let signed = |bits: u64| (bits << spare) as i64 >> spare;
    let (sa, sb) = (signed(a), signed(b));
    // Every f32 is an f64, and rounding twice through f64 gives the right f32 for these operations.
    let float =
        |bits: u64| if from == Type::F32 { f64::from(f32::from_bits(bits as u32)) } else { f64::from_bits(bits) };
    let (fa, fb) = (float(a), float(b));
    let rounded = |x: f64| if to == Type::F32 { u64::from((x as f32).to_bits()) } else { x.to_bits() };
    let in_width = b < u64::from(from.bits());
    Some(match op {
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        SDiv => sa.checked_div(sb)? as u64,
        SRem => sa.checked_rem(sb)? as u64,
        UDiv => a.checked_div(b)?,
        URem => a.checked_rem(b)?,
        Shl if in_width => a << b,
        UShr if in_width => a >> b,
        SShr if in_width => (sa >> b) as u64,
        SMin => sa.min(sb) as u64,
        SMax => sa.max(sb) as u64,
        UMin => a.min(b),
        UMax => a.max(b),
        CountOnes => a.count_ones().into(),
        LeadingZeros => (a.leading_zeros() - spare).into(),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Not => !a,
        Eq => (a == b).into(),
        Ne => (a != b).into(),
        SLt => (sa < sb).into(),
        SLe => (sa <= sb).into(),
        ULt => (a < b).into(),
        ULe => (a <= b).into(),
        FEq => (fa == fb).into(),
        FNe => (fa != fb).into(),
        FLt => (fa < fb).into(),
        FLe => (fa <= fb).into(),
        UExtend | Truncate | Bitcast => a,
        SExtend => sa as u64,
        SToF if to == Type::F32 => (sa as f32).to_bits().into(),
        UToF if to == Type::F32 => (a as f32).to_bits().into(),
        SToF => (sa as f64).to_bits(),
        UToF => (a as f64).to_bits(),
        FToS => (fa as i64).clamp(i64::MIN >> (64 - to.bits()), i64::MAX >> (64 - to.bits())) as u64,
        FToU => (fa as u64).min(to.mask()),
        FConvert => rounded(fa),
        FAdd => rounded(fa + fb),
        FSub => rounded(fa - fb),
        FMul => rounded(fa * fb),
        FDiv => rounded(fa / fb),
        FNeg => a ^ (1 << (from.bits() - 1)),
        _ => return None,
    })
}
