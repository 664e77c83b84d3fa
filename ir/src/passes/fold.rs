//! Constant folding and algebraic identities.
//!
//! Only exact operations are folded, so a kernel gives the same bits whichever of its inputs are constants.

use crate::{Op, Type, Value, Values};

/// Returns a constant or an operand that equals `op` of `args`. If `op` commutes, a constant operand comes last.
pub(super) fn fold(values: &mut Values, op: Op, args: &[Value], ty: Type) -> Option<Value> {
    let mut bits = [0; 3];
    let are_constant = args.iter().zip(&mut bits).all(|(&arg, bits)| values.bits(arg).map(|it| *bits = it).is_some());
    // These two pass an operand on, which may be `any` and must stay so.
    let is_folded = are_constant && !matches!(op, Op::Copy | Op::Select);
    match is_folded.then(|| op.evaluate(values.ty(args[0]), bits, ty)).flatten() {
        Some(result) => Some(values.constant(ty, result)),
        None => identity(values, op, args, ty),
    }
}

/// The reciprocal of a constant power of two, if both are normal. A product with it rounds just as the quotient does.
pub(super) fn exact_reciprocal(values: &mut Values, divisor: Value) -> Option<Value> {
    let (ty, bits) = (values.ty(divisor), values.bits(divisor)?);
    let (fraction_bits, bias): (u32, u64) = match ty {
        Type::F32 => (23, 127),
        Type::F64 => (52, 1023),
        _ => return None,
    };
    let (sign, exponent) = (bits & ty.sign_bit(), (bits & !ty.sign_bit()) >> fraction_bits);
    let is_exact = bits.trailing_zeros() >= fraction_bits && (1..2 * bias).contains(&exponent);
    is_exact.then(|| values.constant(ty, sign | (2 * bias - exponent) << fraction_bits))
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
    let &[a, b] = args else { return (op == Copy).then_some(args[0]) };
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
