//! The operations with one right result, against the host's.

use falx_ir::{Inst, Kind, Op, Type};
use falx_math::{Batch, Machine, Subnormals, Unit};

use crate::arguments::{cases, count, draw, fraction_bits};
use crate::evaluator::{Operand, Program, machines};

const FLOATS: [Type; 2] = [Type::F32, Type::F64];

/// `constant` replaces the second operand.
fn check(op: Op, from: Type, to: Type, constant: Option<u64>, cases: &[[u64; 3]]) {
    let mut operands = vec![Operand::Any(from); op.signature().arity()];
    if let Some(bits) = constant {
        operands[1] = Operand::Constant(from, bits);
    }
    let has_both_types = |machine: &Machine| to != Type::F64 || !matches!(machine, Machine::Vulkan { f64: None, .. });
    for machine in machines(from).into_iter().filter(has_both_types) {
        let mut program = Program::new(machine, op, &operands, to);
        for &[a, b, c] in cases {
            let args = [a, constant.unwrap_or(b), c];
            let (found, truth) = (program.run(&args), op.evaluate(from, args, to).unwrap());
            let are_both = |test: fn(f64) -> bool| to.is_float() && test(to.float(found)) && test(to.float(truth));
            let may_differ = are_both(f64::is_nan) || matches!(op, Op::FMin | Op::FMax) && are_both(|it| it == 0.0);
            assert!(
                found == truth || may_differ,
                "{op:?} of {from} {args:x?} is {found:x}, not {truth:x}, on {machine:?}"
            );
        }
    }
}

#[test]
fn arithmetic_and_rounding_match_the_host() {
    use Op::*;
    let ops = [FAdd, FSub, FMul, FDiv, FRem, Fma, Sqrt, FNeg, FAbs, CopySign, FMin, FMax];
    for ty in FLOATS {
        for op in ops.into_iter().chain([Floor, Ceil, Trunc, Round, RoundEven, FLt, FLe, FEq, FNe]) {
            let to = if op.is_test() { Type::Bool } else { ty };
            check(op, ty, to, None, &cases(ty, op.signature().arity(), count(1500)));
        }
    }
}

#[test]
fn a_constant_operand_changes_nothing() {
    for ty in FLOATS {
        let cases = cases(ty, 1, count(300));
        for constant in [0.0, 1e-40, 1e-310, 0.25, -3.0, 0.1, 36.0, 1e38, 2f64.powi(127), f64::INFINITY] {
            for op in [Op::FAdd, Op::FMul, Op::FDiv, Op::FRem, Op::FLt] {
                check(op, ty, if op.is_test() { Type::Bool } else { ty }, Some(ty.float_bits(constant)), &cases);
            }
        }
    }
}

#[test]
fn conversions_saturate_and_keep_subnormals() {
    for (from, other) in [(Type::F32, Type::F64), (Type::F64, Type::F32)] {
        let mut cases = cases(from, 1, count(500));
        for to in [Type::I8, Type::I16, Type::I32, Type::I64] {
            check(Op::FToS, from, to, None, &cases);
            check(Op::FToU, from, to, None, &cases);
        }
        let quarters = (0..64).chain((1 << 25) - 32..(1 << 25) + 32).map(|k| f64::from(k) * 2f64.powi(-151));
        cases.extend(quarters.map(|it| [from.float_bits(it); 3]));
        check(Op::FConvert, from, other, None, &cases);
    }
}

#[test]
fn long_integers_round_to_the_nearest_f64() {
    let mut rng = fastrand::Rng::with_seed(2);
    let cases: Vec<_> = (0..count(1000)).map(|_| [(rng.i64(..) >> rng.u32(..64) << rng.u32(..12)) as u64; 3]).collect();
    check(Op::SToF, Type::I64, Type::F64, None, &cases);
    check(Op::UToF, Type::I64, Type::F64, None, &cases);
}

/// The inverse of an odd number, modulo `2^64`.
fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |it, _| it.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(it))))
}

#[test]
fn quotients_and_roots_that_are_almost_ties_round_correctly() {
    let mut rng = fastrand::Rng::with_seed(3);
    for ty in FLOATS {
        let digits = fraction_bits(ty) + 1;
        let (mask, mut quotients, mut squares) = ((2 << digits) - 1, Vec::new(), Vec::new());
        // A midpoint is an odd number with one digit too many. Its product with the divisor is made to end in zeros,
        // but for a small remainder.
        for _ in 0..count(3000) {
            let (divisor, rest) = (rng.u64(1 << (digits - 1)..1 << digits) | 1, 2 * rng.i64(-2..2) + 1);
            let midpoint = inverse(divisor).wrapping_mul(rest as u64) & mask;
            let dividend = (i128::from(midpoint) * i128::from(divisor) - i128::from(rest)) as f64;
            quotients.push([ty.float_bits(dividend), ty.float_bits(divisor as f64), 0]);
        }
        // The same for a midpoint's square, whose root is found bit by bit.
        for rest in (-(count(300) as i64)..200).map(|k| 8 * k + 1) {
            let is_wrong = |root: u64, bit: u32| root.wrapping_mul(root).wrapping_sub(rest as u64) >> bit & 1;
            let root = (3..=digits + 1).fold(1, |root, bit| root | is_wrong(root, bit) << (bit - 1));
            for midpoint in [root | 1 << digits, root.wrapping_neg() & mask] {
                squares.push([ty.float_bits((i128::from(midpoint).pow(2) - i128::from(rest)) as f64); 3]);
            }
        }
        check(Op::FDiv, ty, ty, None, &quotients);
        check(Op::Sqrt, ty, ty, None, &squares);
    }
}

#[test]
fn multiply_adds_that_cancel_or_tie_round_once() {
    let mut rng = fastrand::Rng::with_seed(5);
    for ty in FLOATS {
        let mut case = |_| {
            let half = fraction_bits(ty) / 2 + rng.u32(..2);
            let [a, b] = [(); 2]
                .map(|()| if rng.bool() { draw(&mut rng, ty) } else { (draw(&mut rng, ty) >> half | 1) << half });
            let product = ty.float(a) * ty.float(b);
            let c = match rng.u8(..4) {
                0 => ty.float_bits(-product) ^ rng.u64(..4),
                1 => rng.u64(..4) | rng.u64(..) & ty.sign_bit(),
                _ => {
                    ty.float_bits(product * 2f64.powi(rng.i32(-120..60))) & !0 << rng.u32(..=fraction_bits(ty))
                        ^ rng.u64(..) & ty.sign_bit()
                }
            };
            [a, b, c]
        };
        check(Op::Fma, ty, ty, None, &(0..count(5000)).map(&mut case).collect::<Vec<_>>());
    }
}

/// Operations whose operands are indices among four inputs and the results before them.
type Steps = Vec<(Op, [usize; 3])>;

fn batch_of(steps: &Steps, ty: Type, subnormals: Subnormals) -> Program {
    let unit = Unit { fuses: true, divides: false, subnormals };
    let machine = Machine::Vulkan { f32: unit, f64: Some(unit) };
    Program::of(machine, &[Operand::Any(ty); 4], |b, inputs| {
        let (mut batch, mut values) = (Batch::new(machine), inputs.to_vec());
        for &(op, operands) in steps {
            let result = b.kernel.values.fresh(ty);
            let inst = Inst::new(Kind::Op(op), &operands.map(|k| values[k])[..op.signature().arity()], &[result]);
            assert!(batch.suits(&inst, &b.kernel.values) && batch.has_room_for(&inst, &b.kernel.values));
            batch.push(inst);
            values.push(result);
        }
        batch.expand(b);
        values[values.len() - 1]
    })
}

#[test]
fn a_batch_gives_what_its_operations_do_one_by_one() {
    use Op::*;
    let mut rng = fastrand::Rng::with_seed(9);
    for (round, ty) in (0..count(300)).zip(FLOATS.into_iter().cycle()) {
        let (subnormals, ops) = match round % 3 {
            0 => (Subnormals::FlushedByFma, &[Fma, Fma, FNeg][..]),
            1 => (Subnormals::Flushed, &[FAdd, FSub, FNeg][..]),
            _ => (Subnormals::Flushed, &[FAdd, FSub, FMul, FMul, Fma, FNeg][..]),
        };
        let step = |known: usize| match ops[rng.usize(..ops.len() - usize::from(known == 4))] {
            FNeg => (FNeg, [known - 1; 3]),
            op => (op, [rng.usize(known - 2..known), rng.usize(..known), rng.usize(..known)]),
        };
        let steps: Steps = (4..5 + round % 7).map(step).collect();
        let mut program = batch_of(&steps, ty, subnormals);
        for _ in 0..40 {
            // Inputs of one size cancel, and their products pass through every size on the way to zero.
            let size = ty.float(1).powf(rng.f64());
            let mut input =
                |_| if rng.bool() { draw(&mut rng, ty) } else { ty.float_bits(size * f64::from(rng.i8(-3..4))) };
            let mut values: Vec<u64> = (0..4).map(&mut input).collect();
            let found = program.run(&values);
            steps
                .iter()
                .for_each(|&(op, operands)| values.push(op.evaluate(ty, operands.map(|k| values[k]), ty).unwrap()));
            let truth = values[values.len() - 1];
            assert!(
                found == truth || ty.float(found).is_nan() && ty.float(truth).is_nan(),
                "{steps:?} {values:x?}: {found:x}"
            );
        }
    }
}
