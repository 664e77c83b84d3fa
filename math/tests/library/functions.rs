//! The inexact functions, against `pxfm`, which works in higher precision and rounds to the nearest `f64`.

use falx_ir::{Op, Type};
use falx_math::{Machine, Subnormals, Unit};

use crate::arguments::{cases, count, fraction_bits};
use crate::evaluator::{Operand, Program, machines};

type Truth = fn(f64, f64) -> f64;

fn pow(a: f64, b: f64) -> f64 {
    if a == 1.0 || b == 0.0 { 1.0 } else { pxfm::f_pow(a, b) }
}

/// Each function with its documented bound. A few rows correct `pxfm` at special values and at extremes.
const FUNCTIONS: &[(Op, f64, Truth)] = &[
    (Op::Cbrt, 2.0, |a, _| pxfm::f_cbrt(a)),
    (Op::Ln1p, 2.0, |a, _| pxfm::f_log1p(a)),
    (Op::Rsqrt, 2.0, |a, _| pxfm::f_rsqrt(a)),
    (Op::Exp, 3.0, |a, _| pxfm::f_exp(a)),
    (Op::Exp2, 3.0, |a, _| pxfm::f_exp2(a)),
    (Op::ExpM1, 3.0, |a, _| pxfm::f_expm1(a)),
    (Op::Ln, 3.0, |a, _| pxfm::f_log(a)),
    (Op::Log2, 3.0, |a, _| pxfm::f_log2(a)),
    (Op::Log10, 3.0, |a, _| pxfm::f_log10(a)),
    (Op::Sin, 4.0, |a, _| pxfm::f_sin(a)),
    (Op::Cos, 4.0, |a, _| pxfm::f_cos(a)),
    (Op::Asin, 4.0, |a, _| pxfm::f_asin(a)),
    (Op::Acos, 4.0, |a, _| pxfm::f_acos(a)),
    (Op::Sinh, 4.0, |a, _| pxfm::f_sinh(a).copysign(a)),
    (Op::Cosh, 4.0, |a, _| pxfm::f_cosh(a)),
    (Op::Asinh, 4.0, |a, _| pxfm::f_asinh(a)),
    (Op::Acosh, 4.0, |a, _| pxfm::f_acosh(a)),
    (Op::Hypot, 4.0, pxfm::f_hypot),
    (Op::Tan, 5.0, |a, _| pxfm::f_tan(a)),
    (Op::Atan, 5.0, |a, _| pxfm::f_atan(a)),
    (Op::Tanh, 5.0, |a, _| pxfm::f_tanh(a)),
    (Op::Atanh, 5.0, |a, _| pxfm::f_atanh(a)),
    (Op::Atan2, 6.0, |a, b| pxfm::f_atan2(a, b).copysign(a)),
    (Op::Pow, 16.0, pow),
    (Op::PowInt, 16.0, pow),
    (Op::Erf, 16.0, |a, _| pxfm::f_erf(a)),
    (Op::Erfc, 16.0, |a, _| pxfm::f_erfc(a)),
    (Op::Gamma, 16.0, |a, _| if a == 0.0 { 1.0 / a } else { pxfm::f_tgamma(a) }),
    (Op::LnGamma, 16.0, |a, _| if a > 1e100 { a * (a.ln() - 1.0) } else { pxfm::f_lgamma(a) }),
];

fn operands(op: Op, ty: Type) -> Vec<Operand> {
    [ty, if op == Op::PowInt { Type::I32 } else { ty }].map(Operand::Any)[..op.signature().arity()].into()
}

/// The error in ULPs of the truth, or of `floor` if that is larger. A wrong sign or special value is infinitely wrong.
fn ulps(ty: Type, found: f64, truth: f64, floor: f64) -> f64 {
    let (nearest, least) = (ty.float(ty.float_bits(truth)), ty.float(1 << fraction_bits(ty)));
    if found.is_nan() && truth.is_nan() || found.to_bits() == nearest.to_bits() && !found.is_normal() {
        return 0.0;
    }
    let binade = f64::from_bits(truth.abs().max(least).max(floor).to_bits() & !0 << 52);
    let error = (found - truth).abs() / binade * f64::from(fraction_bits(ty)).exp2();
    let has_sign = floor > 0.0 || found.is_sign_negative() == truth.is_sign_negative();
    if has_sign && !error.is_nan() && (truth != 0.0 || floor > 0.0 || error <= 1.0) { error } else { f64::INFINITY }
}

/// The cases of a function: the bits of its operands, their values, and the true result.
fn truths(op: Op, ty: Type, truth: Truth) -> Vec<([u64; 2], [f64; 2], f64)> {
    let mut rng = fastrand::Rng::with_seed(11);
    let case = |[a, b, _]: [u64; 3]| {
        let (x, mut y) = (ty.float(a), ty.float(b));
        if matches!(op, Op::Pow | Op::PowInt) && x.abs().ln().is_normal() && y.is_normal() && rng.bool() {
            // The error of the logarithm counts most in a power that is huge or tiny.
            y = ty.float(ty.float_bits(ty.float(1).ln() * (2.0 * rng.f64() - 1.0) / x.abs().ln()));
        }
        let (b, y) =
            if op == Op::PowInt { (u64::from(y as i32 as u32), f64::from(y as i32)) } else { (ty.float_bits(y), y) };
        ([a, b], [x, y], truth(x, y))
    };
    cases(ty, op.signature().arity(), count(1500)).into_iter().map(case).collect()
}

/// With `--nocapture` it lists the largest errors on a machine that fuses, and on one that does not.
fn check(ty: Type) {
    let (mut failures, error_of_truth) = (Vec::new(), if ty == Type::F64 { 0.5 } else { 0.0 });
    for &(op, bound, truth) in FUNCTIONS {
        let (cases, mut largest) = (truths(op, ty, truth), [0.0f64; 2]);
        for machine in machines(ty) {
            let (mut program, mut worst) = (Program::new(machine, op, &operands(op, ty), ty), (0.0, [0.0; 4]));
            for &(bits, [x, y], truth) in &cases {
                let found = ty.float(program.run(&bits[..op.signature().arity()]));
                let error = ulps(ty, found, truth, if op == Op::LnGamma && x < 0.0 { 16.0 } else { 0.0 });
                if error > worst.0 {
                    worst = (error, [x, y, found, truth]);
                }
            }
            let (Machine::Cpu { fuses } | Machine::Vulkan { f32: Unit { fuses, .. }, .. }) = machine;
            largest[usize::from(!fuses)] = largest[usize::from(!fuses)].max(worst.0);
            if let (error, [x, y, found, truth]) = worst
                && error + error_of_truth > bound
            {
                failures.push(format!("{op:?} of {x:e} and {y:e} is {found:e}, not {truth:e}, on {machine:?}"));
                break;
            }
        }
        println!("{ty} {op:?}: {:.2} and {:.2} ULPs", largest[0], largest[1]);
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn f32_functions_keep_their_bounds() {
    check(Type::F32);
}

#[test]
fn f64_functions_keep_their_bounds() {
    check(Type::F64);
}

#[test]
fn familiar_results_are_exact() {
    use Op::*;
    let mut cases =
        vec![(Exp, [0.0, 0.0], 1.0), (Cos, [0.0, 0.0], 1.0), (Cosh, [0.0, 0.0], 1.0), (Erfc, [0.0, 0.0], 1.0)];
    cases.extend([
        (Erf, [9.0, 0.0], 1.0),
        (Tanh, [40.0, 0.0], 1.0),
        (Hypot, [3.0, 4.0], 5.0),
        (LnGamma, [2.0, 0.0], 0.0),
    ]);
    for k in 1..=9 {
        let (n, power) = (f64::from(k), 2f64.powi(k));
        cases.extend([(Exp2, [n, 0.0], power), (Log2, [power, 0.0], n), (Cbrt, [n * n * n, 0.0], n)]);
        cases.extend([(Pow, [2.0, n], power), (Pow, [-n, 3.0], -n * n * n), (Pow, [10.0, n], 10f64.powi(k))]);
        cases.extend([(Log10, [10f64.powi(k), 0.0], n), (Gamma, [n + 1.0, 0.0], (1..=k).map(f64::from).product())]);
    }
    for ty in [Type::F32, Type::F64] {
        for machine in machines(ty) {
            for &(op, args, truth) in &cases {
                let bits = &args.map(|it| ty.float_bits(it))[..op.signature().arity()];
                let found = ty.float(Program::new(machine, op, &operands(op, ty), ty).run(bits));
                assert_eq!(found, truth, "{op:?} of {ty} {args:?} on {machine:?}");
            }
        }
    }
}

#[test]
fn ordinary_operands_take_a_short_path() {
    use Op::*;
    let (ty, unit) = (Type::F32, Unit { fuses: true, divides: false, subnormals: Subnormals::Kept });
    let budgets = [(FAdd, 1), (Fma, 1), (FDiv, 12), (Sqrt, 9), (Rsqrt, 4), (Exp, 14), (Ln, 22), (Sin, 24), (Cos, 23)];
    for (op, budget) in budgets.into_iter().chain([(Erf, 27), (Erfc, 42), (Pow, 63)]) {
        let operands = vec![Operand::Any(ty); op.signature().arity()];
        let mut program = Program::new(Machine::Vulkan { f32: unit, f64: None }, op, &operands, ty);
        program.run(&[2.7, 1.3, 0.4].map(|it| ty.float_bits(it))[..operands.len()]);
        println!("{op:?}: {} operations", program.steps());
        assert!(program.steps() <= budget, "{op:?} takes {} operations", program.steps());
    }
}
