//! The float operations that agree with the host bit for bit, over edge values.

use falx::prelude::*;
use falx::{Environment, ReferenceOptions, Workarounds};
use falx_language_tests::oracle::pairs;
use falx_test_harness::on_every_device;

macro_rules! floats {
    ($($ty:ident)*) => {$(
        cases!($ty: $ty, {
            let magnitudes = [
                0.0, 0.1, 0.5, 0.5 - $ty::EPSILON / 4.0, 1.0, 1.0 + $ty::EPSILON, 1.5, 2.5, 3.0, 127.9, 255.5, 65536.5, 2147483648.0,
                4294967296.0, 9.223372036854775807e18, 1.9e19, $ty::MAX, $ty::MIN_POSITIVE, $ty::MIN_POSITIVE / 2.0,
                $ty::from_bits(3), $ty::INFINITY,
            ];
            pairs(&[&magnitudes[..], &magnitudes.map(|x| -x), &[$ty::NAN]].concat())
        }, |a, b| {
            a + b; a - b; a * b; a / b; a % b; -a; a * b + a; a * a - b * b; a + b - a; a.mul_add(b, -a); a.sqrt(); a.recip();
            [a == b, a != b, a < b, a <= b, a > b, a >= b, !(a < b)]; a.partial_cmp(&b); a.total_cmp(&b);
            { let mut x = a; x += b; x *= b; x -= a; x /= b; x %= a; x };
            a as i8; a as i16; a as i32; a as i64; a as isize; a as u8; a as u16; a as u32; a as u64; a as usize;
            // A driver must not skip the rounding in the middle.
            a as f32 as f64; a.to_bits() as f32 as f64; a.to_bits() as i32 as f32 as f64; a.to_bits() as f32 as u64; a as i32 as $ty;
            (a.to_bits() as u64 ^ (b.to_bits() as u64) << 29) as f64 as f32; (a.to_bits() as u64 ^ (b.to_bits() as u64) << 29) as f32;
            a as f32; a as f64; a.to_bits(); $ty::from_bits(a.to_bits() ^ 1);
            a.abs(); a.signum(); a.copysign(b); a.floor(); a.ceil(); a.trunc(); a.round(); a.round_ties_even(); a.fract();
            // Rust lets the minimum of two zeros have either sign.
            a.min(b) + 0.0; a.max(b) + 0.0; a.clamp(b, 3.0); a.div_euclid(b); a.rem_euclid(b); a.to_degrees(); a.to_radians();
            a.powi(2);
            [a.is_nan(), a.is_infinite(), a.is_finite(), a.is_normal(), a.is_subnormal(), a.is_sign_positive(), a.is_sign_negative()];
            { let q = a / b; q >= $ty::MIN_POSITIVE && q < $ty::INFINITY }; [(a / b).is_normal(), (a * b).is_subnormal()];
            // A division by a power of two becomes a product, unless the reciprocal is not a normal number.
            [a / 4.0, a / -0.125, a / $ty::MIN_POSITIVE, a / (0.25 * $ty::MIN_POSITIVE), a / (2.0 / $ty::MIN_POSITIVE), a / 3.0];
            // The compiler folds these.
            (0.1 as $ty + 0.2) * 3.0 / 7.0; (300.7 as $ty * 2.0) as u8; (-1.0 as $ty / 0.0) as i16; (u64::MAX - 1) as $ty;
        });
    )*};
}
floats!(f32 f64);

/// Where a multiply-add flushes subnormal numbers, Falx runs such loops without tests first, and again if need be.
#[test]
fn multiply_adds_in_loops_keep_subnormal_numbers() {
    #[kernel]
    fn loops(it: Item, inputs: &[[f32; 3]], turns: u32, out: &mut [[f32; 3]]) {
        let [a, b, c] = inputs[it.index()];
        let (mut sum, mut factor, mut shrinking, mut mixed) = (c, a, a, 1.0f32);
        for _ in 0..turns {
            sum = factor.mul_add(b, sum);
            factor *= 0.5;
        }
        for _ in 0..turns {
            mixed = mixed.mul_add(b, c * factor.mul_add(factor, 1.0));
        }
        // This never ends if its last steps are flushed.
        while shrinking.is_finite() && !shrinking.is_subnormal() {
            shrinking = shrinking.mul_add(0.25, f32::from_bits(1));
        }
        out[it.index()] = [sum, mixed, shrinking];
    }

    let values = [0.0, 1.5, -0.3, 1e-11, 1e-20, -3e-38, 1e-42, 1e30];
    let inputs: Vec<[f32; 3]> =
        values.iter().flat_map(|&a| pairs(&values).into_iter().map(move |[b, c]| [a, b, c])).collect();
    let mut expected = vec![[0.0; 3]; inputs.len()];
    (0..inputs.len()).for_each(|k| loops::host(Item::new([k], [inputs.len()]), &inputs, 5, &mut expected));
    let check = |queue: &Queue| {
        let out = Buffer::new(inputs.len());
        queue.parallel_for(inputs.len(), loops(&Buffer::from(inputs.clone()), 5, &out))?;
        for ((found, expected), input) in out.to_vec()?.iter().zip(&expected).zip(&inputs) {
            let bits = |it: f32| (!it.is_nan()).then(|| it.to_bits());
            assert_eq!(found.map(bits), expected.map(bits), "for {input:?}");
        }
        Ok(())
    };
    on_every_device(check);
    let options = ReferenceOptions::new().environment(Environment::Vulkan).workarounds(Workarounds::FLUSHED_FMA_F32);
    check(&Queue::on(&Device::reference_with(options).unwrap()).unwrap()).unwrap();
}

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

/// Where a function is Falx's own code, reordering its arithmetic would ruin it.
#[test]
fn functions_stay_close_under_fast_math() {
    #[kernel(fast_math)]
    fn mixed(it: Item, inputs: &[f32], out: &mut [[f32; 6]]) {
        let x = inputs[it.index()];
        out[it.index()] =
            [x.exp() * x - 1.5, 2.0 - x * x.log10(), x.sin() + x.cos(), x.tanh(), x.powf(1.5), x.sqrt() % 0.75];
    }

    let inputs = vec![0.3, 1.7, 10.0, 20.5];
    on_every_device(|queue| {
        let out = Buffer::new(inputs.len());
        queue.parallel_for(inputs.len(), mixed(&Buffer::from(inputs.clone()), &out))?;
        for (&x, found) in inputs.iter().zip(out.to_vec()?) {
            let mut expected = [[0.0; 6]];
            mixed::host(Item::new([0], [1]), &[x], &mut expected);
            let is_close = |(a, b): (&f32, &f32)| (a - b).abs() < 2e-3 * b.abs().max(1.0);
            assert!(found.iter().zip(&expected[0]).all(is_close), "{x} gave {found:?}, not {expected:?}");
        }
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
