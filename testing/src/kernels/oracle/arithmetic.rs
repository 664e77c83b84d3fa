//! The IR's exact operations, as Rust's own.

use falx_ir::{AtomicOp, Op, Type};

macro_rules! on_integers {
    ($signed:ty, $unsigned:ty, $op:expr, $a:expr, $b:expr, $to:expr) => {{
        let (a, b, x, y) = ($a as $unsigned, $b as $unsigned, $a as $signed, $b as $signed);
        match $op {
            Op::Add => a.wrapping_add(b).into(),
            Op::Sub => a.wrapping_sub(b).into(),
            Op::Mul => a.wrapping_mul(b).into(),
            Op::SDiv => (x / y) as u64,
            Op::SRem => (x % y) as u64,
            Op::UDiv => (a / b).into(),
            Op::URem => (a % b).into(),
            Op::Shl => (a << b).into(),
            Op::UShr => (a >> b).into(),
            Op::SShr => (x >> b) as u64,
            Op::SMin => x.min(y) as u64,
            Op::SMax => x.max(y) as u64,
            Op::UMin => a.min(b).into(),
            Op::UMax => a.max(b).into(),
            Op::SMulHi => ((i128::from(x) * i128::from(y)) >> <$signed>::BITS) as u64,
            Op::UMulHi => ((u128::from(a) * u128::from(b)) >> <$signed>::BITS) as u64,
            Op::CountOnes => a.count_ones().into(),
            Op::LeadingZeros => a.leading_zeros().into(),
            Op::And => (a & b).into(),
            Op::Or => (a | b).into(),
            Op::Xor => (a ^ b).into(),
            Op::Not => (!a).into(),
            Op::Eq => (a == b).into(),
            Op::Ne => (a != b).into(),
            Op::SLt => (x < y).into(),
            Op::SLe => (x <= y).into(),
            Op::ULt => (a < b).into(),
            Op::ULe => (a <= b).into(),
            Op::UExtend | Op::Truncate | Op::Bitcast => a.into(),
            Op::SExtend => x as u64,
            Op::SToF if $to == Type::F32 => (x as f32).to_bits().into(),
            Op::UToF if $to == Type::F32 => (a as f32).to_bits().into(),
            Op::SToF => (x as f64).to_bits(),
            Op::UToF => (a as f64).to_bits(),
            op => unreachable!("the generator makes no {op:?} of integers"),
        }
    }};
}

macro_rules! on_floats {
    ($float:ty, $op:expr, $args:expr, $to:expr) => {{
        let [a, b, c] = $args.map(|bits| <$float>::from_bits(bits as _));
        let float: $float = match ($op, $to) {
            (Op::FEq, _) => return (a == b).into(),
            (Op::FNe, _) => return (a != b).into(),
            (Op::FLt, _) => return (a < b).into(),
            (Op::FLe, _) => return (a <= b).into(),
            (Op::FToS, Type::I8) => return a as i8 as u64,
            (Op::FToS, Type::I16) => return a as i16 as u64,
            (Op::FToS, Type::I32) => return a as i32 as u64,
            (Op::FToS, _) => return a as i64 as u64,
            (Op::FToU, Type::I8) => return (a as u8).into(),
            (Op::FToU, Type::I16) => return (a as u16).into(),
            (Op::FToU, Type::I32) => return (a as u32).into(),
            (Op::FToU, _) => return a as u64,
            (Op::FConvert, Type::F32) => return (a as f32).to_bits().into(),
            (Op::FConvert, _) => return (a as f64).to_bits(),
            (Op::Bitcast, _) => a,
            (Op::FAdd, _) => a + b,
            (Op::FSub, _) => a - b,
            (Op::FMul, _) => a * b,
            (Op::FDiv, _) => a / b,
            (Op::FRem, _) => a % b,
            (Op::FNeg, _) => -a,
            (Op::Fma, _) => a.mul_add(b, c),
            (Op::FMin, _) => a.min(b),
            (Op::FMax, _) => a.max(b),
            (Op::FAbs, _) => a.abs(),
            (Op::CopySign, _) => a.copysign(b),
            (Op::Floor, _) => a.floor(),
            (Op::Ceil, _) => a.ceil(),
            (Op::Trunc, _) => a.trunc(),
            (Op::Round, _) => a.round(),
            (Op::RoundEven, _) => a.round_ties_even(),
            (Op::Sqrt, _) => a.sqrt(),
            (op, _) => unreachable!("the generator makes no {op:?} of floats"),
        };
        float.to_bits().into()
    }};
}

/// The result of `op`, whose first operand is a `from`. Bits above the width of `to` are arbitrary.
pub(super) fn evaluate(op: Op, from: Type, args @ [a, b, c]: [u64; 3], to: Type) -> u64 {
    match from {
        _ if op == Op::Select => [c, b][a as usize],
        Type::Bool | Type::I8 => on_integers!(i8, u8, op, a, b, to),
        Type::I16 => on_integers!(i16, u16, op, a, b, to),
        Type::I32 | Type::Base => on_integers!(i32, u32, op, a, b, to),
        Type::I64 => on_integers!(i64, u64, op, a, b, to),
        Type::F32 => on_floats!(f32, op, args, to),
        Type::F64 => on_floats!(f64, op, args, to),
    }
}

/// What an atomic leaves in memory.
pub(super) fn update(op: AtomicOp, ty: Type, old: u64, [a, b]: [u64; 2]) -> u64 {
    let op = match op {
        AtomicOp::Load => return old,
        AtomicOp::Store | AtomicOp::Swap => return a,
        AtomicOp::CompareSwap => return if old == a { b } else { old },
        AtomicOp::Add => Op::Add,
        AtomicOp::Sub => Op::Sub,
        AtomicOp::And => Op::And,
        AtomicOp::Or => Op::Or,
        AtomicOp::Xor => Op::Xor,
        AtomicOp::SMin => Op::SMin,
        AtomicOp::UMin => Op::UMin,
        AtomicOp::SMax => Op::SMax,
        AtomicOp::UMax => Op::UMax,
        AtomicOp::FAdd => Op::FAdd,
    };
    evaluate(op, ty, [old, a, 0], ty)
}
