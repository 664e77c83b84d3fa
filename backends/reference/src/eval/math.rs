//! The `OpenCL.std` functions on scalars.
//!
//! Floats are worked out as `f64` by `libm`, so results are the same on every host. The `native` and `half` forms
//! are as exact as the others.

use std::f64::consts::PI;

use falx_spirv_decode::Math;

use super::{integer, mask, narrow, range, widen};

/// `bits` is the width of the first operand. `stored` selects the result that is returned through a pointer.
pub(crate) fn math(function: Math, bits: u8, stored: bool, operands: [u64; 3]) -> Option<u64> {
    use Math::*;
    let [a, b, c] = operands;
    let sign_bit = 1 << (bits - 1);
    let single = |value| f32::from_bits(value as u32);
    Some(match function {
        fabs => a & !sign_bit,
        copysign => a & !sign_bit | b & sign_bit,
        bitselect => a & !c | b & c,
        select if c & sign_bit != 0 => b,
        select => a,
        nan => narrow(f64::NAN, bits),
        fma if bits == 32 => libm::fmaf(single(a), single(b), single(c)).to_bits().into(),
        nextafter if bits == 32 => libm::nextafterf(single(a), single(b)).to_bits().into(),
        ilogb if widen(a, bits).is_nan() => i32::MAX as u64,
        ilogb => (libm::ilogb(widen(a, bits)) as u32).into(),
        frexp if stored => (libm::frexp(widen(a, bits)).1 as u32).into(),
        lgamma_r if stored => (libm::lgamma_r(widen(a, bits)).1 as u32).into(),
        _ if function as u32 >= s_abs as u32 => on_integers(function, bits, operands)?,
        _ => narrow(on_floats(function, bits, stored, operands)?, bits),
    })
}

fn on_floats(function: Math, bits: u8, stored: bool, operands: [u64; 3]) -> Option<f64> {
    use Math::*;
    let [x, y, z] = operands.map(|operand| widen(operand, bits));
    let n = operands[1] as i32;
    Some(match function {
        acos => libm::acos(x),
        acosh => libm::acosh(x),
        acospi => libm::acos(x) / PI,
        asin => libm::asin(x),
        asinh => libm::asinh(x),
        asinpi => libm::asin(x) / PI,
        atan => libm::atan(x),
        atan2 => libm::atan2(x, y),
        atan2pi => libm::atan2(x, y) / PI,
        atanh => libm::atanh(x),
        atanpi => libm::atan(x) / PI,
        cos | half_cos | native_cos => libm::cos(x),
        sincos if stored => libm::cos(x),
        sin | half_sin | native_sin | sincos => libm::sin(x),
        tan | half_tan | native_tan => libm::tan(x),
        cospi => cos_pi(x),
        sinpi => sin_pi(x),
        tanpi => sin_pi(x) / cos_pi(x),
        cosh => libm::cosh(x),
        sinh => libm::sinh(x),
        tanh => libm::tanh(x),
        degrees => x.to_degrees(),
        radians => x.to_radians(),

        exp | half_exp | native_exp => libm::exp(x),
        exp2 | half_exp2 | native_exp2 => libm::exp2(x),
        exp10 | half_exp10 | native_exp10 => libm::pow(10.0, x),
        expm1 => libm::expm1(x),
        log | half_log | native_log => libm::log(x),
        log2 | half_log2 | native_log2 => libm::log2(x),
        log10 | half_log10 | native_log10 => libm::log10(x),
        log1p => libm::log1p(x),
        pow => libm::pow(x, y),
        pown => libm::pow(x, n.into()),
        powr | half_powr | native_powr if x > 0.0 && x.is_finite() && y.is_finite() => libm::pow(x, y),
        powr | half_powr | native_powr => libm::exp(y * libm::log(x)),
        rootn if n == 0 || x < 0.0 && n % 2 == 0 => f64::NAN,
        rootn => libm::pow(x.abs(), 1.0 / f64::from(n)).copysign(if n % 2 == 0 { 1.0 } else { x }),
        sqrt | half_sqrt | native_sqrt => x.sqrt(),
        rsqrt | half_rsqrt | native_rsqrt => 1.0 / x.sqrt(),
        cbrt => libm::cbrt(x),
        hypot => libm::hypot(x, y),
        erf => libm::erf(x),
        erfc => libm::erfc(x),
        lgamma | lgamma_r => libm::lgamma(x),
        tgamma => libm::tgamma(x),

        ceil => x.ceil(),
        floor => x.floor(),
        trunc => x.trunc(),
        round => x.round(),
        rint => x.round_ties_even(),
        fract if stored => x.floor(),
        fract if x.is_infinite() || x == 0.0 => 0f64.copysign(x),
        fract if x.is_nan() => x,
        fract => (x - x.floor()).min(widen(narrow(1.0, bits) - 1, bits)),
        modf if stored => x.trunc(),
        modf => libm::modf(x).0,
        frexp => libm::frexp(x).0,
        ldexp => libm::scalbn(x, n),
        logb if x == 0.0 => f64::NEG_INFINITY,
        logb if !x.is_finite() => x.abs(),
        logb => libm::ilogb(x).into(),
        nextafter => libm::nextafter(x, y),
        fmod => x % y,
        remainder => libm::remainder(x, y),

        fma | mad => libm::fma(x, y, z),
        half_divide | native_divide => x / y,
        half_recip | native_recip => 1.0 / x,
        // The second operand is the vector's length.
        normalize | fast_normalize if y == 0.0 => x,
        normalize | fast_normalize => x / y,
        fdim => libm::fdim(x, y),
        maxmag if x.abs() != y.abs() && !x.is_nan() && !y.is_nan() => [y, x][usize::from(x.abs() > y.abs())],
        minmag if x.abs() != y.abs() && !x.is_nan() && !y.is_nan() => [y, x][usize::from(x.abs() < y.abs())],
        fmax | fmax_common | maxmag => libm::fmax(x, y),
        fmin | fmin_common | minmag => libm::fmin(x, y),
        fclamp if y > z => return None,
        fclamp => libm::fmin(libm::fmax(x, y), z),
        mix => x + (y - x) * z,
        step => f64::from(u8::from(y.partial_cmp(&x).is_none_or(|order| order.is_ge()))),
        smoothstep if x >= y => return None,
        smoothstep => {
            let t = ((z - x) / (y - x)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        }
        sign if x.is_nan() => 0.0,
        sign if x == 0.0 => x,
        sign => x.signum(),
        _ => return None,
    })
}

/// The argument reduction is exact, so that integers give exactly zero.
fn sin_pi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0);
    let folded = if turn.abs() > 0.5 { turn.signum() - turn } else { turn };
    if folded == 0.0 { 0f64.copysign(x) } else { libm::sin(PI * folded) }
}

fn cos_pi(x: f64) -> f64 {
    libm::sin(PI * (0.5 - libm::remainder(x, 2.0).abs()))
}

fn on_integers(function: Math, bits: u8, operands: [u64; 3]) -> Option<u64> {
    use Math::*;
    let is_signed = matches!(function, s_abs | s_abs_diff | s_add_sat | s_sub_sat | s_hadd | s_rhadd | s_clamp)
        || matches!(function, s_max | s_min | s_mul_hi | s_mad_hi | s_mad_sat);
    let ([a, b, _], [x, y, z]) = (operands, operands.map(|operand| integer(operand, bits, is_signed)));
    let (least, greatest) = range(bits, is_signed);
    // The product of two `u64` may wrap an `i128`, but its bits are right.
    let high = x.wrapping_mul(y) >> bits;
    let result = match function {
        s_upsample | u_upsample => return Some(a << bits | b),
        s_abs | u_abs => x.abs(),
        s_abs_diff | u_abs_diff => (x - y).abs(),
        s_add_sat | u_add_sat => (x + y).clamp(least, greatest),
        s_sub_sat | u_sub_sat => (x - y).clamp(least, greatest),
        s_mad_sat | u_mad_sat => x.saturating_mul(y).saturating_add(z).clamp(least, greatest),
        s_hadd | u_hadd => (x + y) >> 1,
        s_rhadd | u_rhadd => (x + y + 1) >> 1,
        s_clamp | u_clamp if y > z => return None,
        s_clamp | u_clamp => x.clamp(y, z),
        s_max | u_max => x.max(y),
        s_min | u_min => x.min(y),
        s_mul_hi | u_mul_hi => high,
        s_mad_hi | u_mad_hi => high + z,
        s_mul24 | u_mul24 => x.wrapping_mul(y),
        s_mad24 | u_mad24 => x.wrapping_mul(y).wrapping_add(z),
        clz => i128::from(a.leading_zeros()) - i128::from(64 - bits),
        ctz => a.trailing_zeros().min(bits.into()).into(),
        popcount => a.count_ones().into(),
        rotate => {
            let shifted = x << (b % u64::from(bits));
            shifted | shifted >> bits
        }
        _ => return None,
    };
    Some(result as u64 & mask(bits))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No available driver computes this function correctly, so there is none to compare with.
    #[test]
    fn mad_sat_saturates_only_its_final_sum() {
        let signed = |operands: [i32; 3]| math(Math::s_mad_sat, 32, false, operands.map(|n| (n as u32).into()));
        assert_eq!(signed([0, 0, -1]), Some(0xffff_ffff));
        assert_eq!(signed([1 << 16, 1 << 15, -1 << 31]), Some(0));
        assert_eq!(signed([1 << 16, -1 << 16, 5]), Some(0x8000_0000));
        assert_eq!(math(Math::u_mad_sat, 64, false, [u64::MAX; 3]), Some(u64::MAX));
    }
}
