//! Internal to Falx, with no promise of stability: the float operations of the IR, built from primitive ones.
//!
//! The code keeps the IR's meaning for every operand: exact operations are correctly rounded, and functions are within
//! OpenCL's bounds. It serves Vulkan, whose instructions promise less, and the `cpu` device, which has no functions.
//!
//! - Code for an `f32` needs no `f64`.
//! - Ordinary operands take a straight line of instructions. Every `If` that is left is a rare path: its first region
//!   seldom runs, and its second only passes on the usual values. Loops occur only within rare paths.
//! - The code may compute nonsense that it then discards, but never shifts too far or converts a float that does
//!   not fit.
//! - Its float arithmetic must not be contracted or reordered.
#![forbid(unsafe_code)]

mod arithmetic;
mod batch;
mod bits;
mod circular;
mod coefficients;
mod control;
mod conversion;
mod division;
mod erf;
mod exponential;
mod expr;
mod gamma;
mod logarithm;
mod machine;
mod newton;
mod power;
mod quadrant;
mod wide;

use falx_ir::{Builder, Op, Type, Value, Values};

pub use self::batch::Batch;
use self::expr::Expr;
pub use self::machine::{Machine, Subnormals, Unit};

/// Adds code for `op` of `args`, whose result has the type `ty`, and returns the result.
///
/// Returns `None`, and adds nothing, if the machine's own instruction is right as it is.
pub fn expand(b: &mut Builder, machine: Machine, op: Op, args: &[Value], ty: Type) -> Option<Value> {
    if !b.ty(args[0]).is_float() && !matches!(op, Op::SToF | Op::UToF) {
        return None;
    }
    Expr::with(b, machine, args[0], |first| {
        let operands = std::array::from_fn(|k| args.get(k).map_or(first, |&value| Expr { value, ..first }));
        function(op, operands).or_else(|| exact(op, operands, ty)).map(|it| it.value)
    })
}

/// Whether the code for `op` on a processor is only a few instructions, with no rare path.
pub fn is_short(op: Op, args: &[Value], values: &Values) -> bool {
    match op {
        Op::PowInt => matches!(values.bits(args[1]), Some(1..=power::MULTIPLIED_POWER)),
        _ => matches!(op, Op::Round | Op::Rsqrt),
    }
}

/// The operations that no machine has.
fn function(op: Op, [x, y, _]: [Expr<'_>; 3]) -> Option<Expr<'_>> {
    Some(match op {
        Op::FRem => division::remainder(x, y),
        Op::Round => conversion::round(x),
        Op::Rsqrt => division::rsqrt(x),
        Op::Exp => exponential::exp(x),
        Op::Exp2 => exponential::exp2(x),
        Op::ExpM1 => exponential::exp_m1(x),
        Op::Sinh => exponential::sinh(x),
        Op::Cosh => exponential::cosh(x),
        Op::Tanh => exponential::tanh(x),
        Op::Ln => logarithm::ln(x),
        Op::Log2 => logarithm::log2(x),
        Op::Log10 => logarithm::log10(x),
        Op::Ln1p => logarithm::ln_1p(x),
        Op::Asinh => logarithm::asinh(x),
        Op::Acosh => logarithm::acosh(x),
        Op::Atanh => logarithm::atanh(x),
        Op::Pow => power::pow(x, y),
        Op::PowInt => power::pow_int(x, y),
        Op::Cbrt => power::cbrt(x),
        Op::Hypot => power::hypot(x, y),
        Op::Sin => circular::sin(x),
        Op::Cos => circular::cos(x),
        Op::Tan => circular::tan(x),
        Op::Asin => circular::asin(x),
        Op::Acos => circular::acos(x),
        Op::Atan => circular::atan(x),
        Op::Atan2 => circular::atan2(x, y),
        Op::Erf => erf::erf(x),
        Op::Erfc => erf::erfc(x),
        Op::Gamma => gamma::gamma(x),
        Op::LnGamma => gamma::ln_gamma(x),
        _ => return None,
    })
}

/// The operations that a processor has, and that Vulkan does loosely.
fn exact(op: Op, [x, y, z]: [Expr<'_>; 3], ty: Type) -> Option<Expr<'_>> {
    Some(match op {
        _ if x.machine.is_cpu() => return None,
        Op::FAdd | Op::FSub => arithmetic::add(op, x, y),
        Op::FMul => arithmetic::multiply(x, y),
        Op::Fma => arithmetic::fma(x, y, z),
        Op::FLt | Op::FLe | Op::FEq | Op::FNe => arithmetic::compare(op, x, y),
        Op::FMin | Op::FMax => arithmetic::extreme(op, x, y),
        Op::FNeg => arithmetic::negate(x),
        Op::FAbs => x.exact_abs(),
        Op::CopySign => x.copysign(y),
        Op::FDiv => division::divide(x, y),
        Op::Sqrt => division::sqrt(x),
        Op::Floor | Op::Ceil | Op::Trunc | Op::RoundEven => conversion::to_whole(op, x),
        Op::FToS | Op::FToU => conversion::to_integer(op, x, ty),
        Op::SToF | Op::UToF if (x.ty(), ty) == (Type::I64, Type::F64) => conversion::long_to_f64(op, x),
        Op::FConvert if ty == Type::F64 => conversion::widen(x),
        Op::FConvert => conversion::narrow(x),
        _ => return None,
    })
}
