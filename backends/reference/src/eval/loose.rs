//! A shader's floats, as inexact as Vulkan allows.
//!
//! | instruction | error | arbitrary bits if |
//! |---|---|---|
//! | division | 2.5 ULPs | the divisor or its reciprocal is not a normal number, zero aside |
//! | `InverseSqrt` | 2 ULPs | |
//! | `Sqrt` | that of a division by `InverseSqrt` | |
//! | `Exp`, `Exp2` | 3 + 2\|x\| ULPs | |
//! | `Log`, `Log2` | 3 ULPs, or 2^-21 from 0.5 to 2 | |
//! | `Sin`, `Cos` | 2^-11 | \|x\| is above pi |
//!
//! All these also give arbitrary bits where the exact result is NaN. An ULP is that of an `f32` even in an `f64`. `NMin`
//! and `NMax` give either of two zeros. Each choice depends only on the operands and on the device's seed.

use std::f64::consts::PI;

use falx_spirv_decode::{FloatOp, Math};

use super::{float, math, narrow, widen};

#[derive(Clone, Copy)]
pub(crate) enum Instruction {
    /// Takes a subnormal number for zero.
    Flush,
    Divide,
    /// A multiply-add that rounds its product.
    Unfused,
    /// One for which [`is_inexact`] holds, `fmin` or `fmax`.
    Function(Math),
}

pub(crate) fn is_inexact(function: Math) -> bool {
    use Math::*;
    matches!(function, sqrt | rsqrt | exp | exp2 | log | log2 | sin | cos)
}

/// With no seed, what Vulkan says may be flushed or rounded always is. With one, it is for half of the operands.
pub(crate) fn evaluate(instruction: Instruction, bits: u8, operands: [u64; 3], seed: Option<u64>) -> Option<u64> {
    let mix = |state: u64, &operand: &u64| fastrand::Rng::with_seed(state ^ operand).u64(..);
    let mut chance = Chance { bits, rng: fastrand::Rng::with_seed(operands.iter().fold(seed.unwrap_or(0), mix)) };
    let ([a, b, c], [x, y, _]) = (operands, operands.map(|operand| widen(operand, bits)));
    let mut happens = || seed.is_none() || chance.rng.bool();
    Some(match instruction {
        Instruction::Flush if x.abs() < least_normal(bits) && happens() => a & 1 << (bits - 1),
        Instruction::Flush => a,
        Instruction::Unfused if happens() => float(FloatOp::Add, bits, float(FloatOp::Mul, bits, a, b)?, c)?,
        Instruction::Unfused => math(Math::fma, bits, false, operands)?,
        Instruction::Divide => chance.quotient(x, y),
        Instruction::Function(Math::fmin | Math::fmax) if x == y => [a, b][usize::from(chance.rng.bool())],
        Instruction::Function(function @ (Math::fmin | Math::fmax)) => math(function, bits, false, operands)?,
        Instruction::Function(function) => chance.function(function, x)?,
    })
}

fn least_normal(bits: u8) -> f64 {
    if bits == 32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
}

/// The arbitrary choices for one result of this many bits.
struct Chance {
    bits: u8,
    rng: fastrand::Rng,
}

impl Chance {
    fn garbage(&mut self) -> u64 {
        self.rng.u64(..) >> (64 - self.bits)
    }

    fn quotient(&mut self, x: f64, y: f64) -> u64 {
        let least = least_normal(self.bits);
        if y == 0.0 || (least..=1.0 / least).contains(&y.abs()) { self.within_ulps(x / y, 2.5) } else { self.garbage() }
    }

    fn function(&mut self, function: Math, x: f64) -> Option<u64> {
        let exact = f64::from_bits(math(function, 64, false, [x.to_bits(); 3])?);
        Some(match function {
            Math::sqrt if x > 0.0 && x.is_finite() => {
                let inverse = widen(self.function(Math::rsqrt, x)?, self.bits);
                self.quotient(1.0, inverse)
            }
            Math::exp | Math::exp2 => self.within_ulps(exact, 3.0 + 2.0 * x.abs()),
            Math::log | Math::log2 if (0.5..=2.0).contains(&x) => self.within(exact, libm::scalbn(0.999, -21)),
            Math::log | Math::log2 => self.within_ulps(exact, 3.0),
            Math::sin | Math::cos if x.abs() <= PI => self.within(exact, libm::scalbn(1.0, -11)),
            Math::sin | Math::cos => self.garbage(),
            _ => self.within_ulps(exact, 2.0),
        })
    }

    fn within_ulps(&mut self, exact: f64, ulps: f64) -> u64 {
        let nearest = narrow(exact, self.bits);
        match widen(nearest, self.bits) {
            rounded if rounded.is_nan() => self.garbage(),
            rounded if rounded == 0.0 || rounded.is_infinite() => nearest,
            // The ULP of a power of two is the step below it.
            _ => {
                let exponent = libm::ilogb(exact.abs().next_down().max(least_normal(self.bits)));
                self.within(exact, libm::scalbn(ulps, exponent - 23))
            }
        }
    }

    /// A number no further than `bound` from `exact`. Half of the results are as far as they may be.
    fn within(&mut self, exact: f64, bound: f64) -> u64 {
        let share = (f64::from(self.rng.i32(-2000..=2000)) / 1000.0).clamp(-1.0, 1.0);
        let result = narrow(exact + share * bound, self.bits);
        let rounded = widen(result, self.bits);
        match (rounded - exact).abs() > bound {
            true if rounded.abs() > exact.abs() || rounded * exact < 0.0 => result - 1,
            true => result + 1,
            false => result,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The least and the greatest error over many `f32` inputs from 1 to 2.
    fn errors(instruction: Instruction, exact: fn(f64) -> f64) -> (f64, f64) {
        let error = |step: u32| {
            let x = 1.0 + step as f32 / 997.0;
            let found = evaluate(instruction, 32, [x, 0.75, 0.0].map(|it| it.to_bits().into()), None).unwrap();
            widen(found, 32) - exact(x.into())
        };
        (1..490).map(error).fold((0.0, 0.0), |(least, greatest), error| (error.min(least), error.max(greatest)))
    }

    #[test]
    fn errors_come_near_to_vulkan_s_bounds_and_keep_within_them() {
        let ulp = f64::from(f32::EPSILON);
        for ((least, greatest), bound) in [
            (errors(Instruction::Divide, |x| x / 0.75), 2.5 * ulp),
            (errors(Instruction::Function(Math::rsqrt), |x| 1.0 / x.sqrt()), ulp),
            (errors(Instruction::Function(Math::exp2), f64::exp2), 12.0 * ulp),
            (errors(Instruction::Function(Math::log), f64::ln), 0.5f64.powi(21)),
            (errors(Instruction::Function(Math::cos), f64::cos), 0.5f64.powi(11)),
        ] {
            for worst in [-least, greatest] {
                assert!((0.8 * bound..=bound).contains(&worst), "{worst} against {bound}");
            }
        }
    }
}
