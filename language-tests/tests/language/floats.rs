//! The float operations that agree with the host bit for bit, over edge values.

use falx::prelude::*;
use falx_language_tests::oracle::pairs;
use falx_test_harness::on_every_device;

macro_rules! floats {
    ($($ty:ident)*) => {$(
        cases!($ty: $ty, {
            let magnitudes = [
                0.0, 0.1, 0.5, 0.5 - $ty::EPSILON / 4.0, 1.0, 1.0 + $ty::EPSILON, 1.5, 2.5, 3.0, 127.9, 255.5, 65536.5, 2147483648.0,
                4294967296.0, 9.223372036854775807e18, 1.9e19, $ty::MAX, $ty::MIN_POSITIVE, $ty::from_bits(3), $ty::INFINITY,
            ];
            pairs(&[&magnitudes[..], &magnitudes.map(|x| -x), &[$ty::NAN]].concat())
        }, |a, b| {
            a + b; a - b; a * b; a / b; a % b; -a; a * b + a; a * a - b * b; a + b - a; a.mul_add(b, -a); a.sqrt(); a.recip();
            [a == b, a != b, a < b, a <= b, a > b, a >= b, !(a < b)]; a.partial_cmp(&b); a.total_cmp(&b);
            { let mut x = a; x += b; x *= b; x -= a; x /= b; x %= a; x };
            a as i8; a as i16; a as i32; a as i64; a as isize; a as u8; a as u16; a as u32; a as u64; a as usize;
            a as f32; a as f64; a.to_bits(); $ty::from_bits(a.to_bits() ^ 1);
            a.abs(); a.signum(); a.copysign(b); a.floor(); a.ceil(); a.trunc(); a.round(); a.round_ties_even(); a.fract();
            // Rust lets the minimum of two zeros have either sign.
            a.min(b) + 0.0; a.max(b) + 0.0; a.clamp(b, 3.0); a.div_euclid(b); a.rem_euclid(b); a.to_degrees(); a.to_radians();
            a.powi(2);
            [a.is_nan(), a.is_infinite(), a.is_finite(), a.is_normal(), a.is_subnormal(), a.is_sign_positive(), a.is_sign_negative()];
            // The compiler folds these.
            (0.1 as $ty + 0.2) * 3.0 / 7.0; (300.7 as $ty * 2.0) as u8; (-1.0 as $ty / 0.0) as i16; (u64::MAX - 1) as $ty;
        });
    )*};
}
floats!(f32 f64);

#[kernel]
fn exact(it: Item, x: &mut [f32]) {
    x[it.index()] = x[it.index()] * x[it.index()] / 3.0 + 1.0;
}

#[kernel(fast_math)]
fn fast(it: Item, x: &mut [f32]) {
    x[it.index()] = x[it.index()] * x[it.index()] / 3.0 + 1.0;
}

#[test]
fn fast_math_stays_close() {
    on_every_device(|queue| {
        let x = Buffer::from(vec![0.3, 3.0, 30.0]);
        queue.parallel_for(3, fast(&x))?;
        assert!(x.to_vec()?.iter().zip([1.03, 4.0, 301.0]).all(|(x, y)| (x / y - 1.0).abs() < 1e-5));
        Ok(())
    });
}

/// The tested drivers give the same results with or without `fast_math`, so this test inspects the SPIR-V.
#[test]
fn only_fast_math_allows_contraction() {
    const EXECUTION_MODE: u32 = 3 << 16 | 16;
    const CONTRACTION_OFF: u32 = 31;
    let (x, device) = (Buffer::new(1), Device::reference());
    for (launch, forbids) in [(exact(&x), true), (fast(&x), false)] {
        let words = falx::__private::spirv(&launch, 1, &device).unwrap();
        assert_eq!(words.windows(3).any(|it| it[0] == EXECUTION_MODE && it[2] == CONTRACTION_OFF), forbids);
    }
}
