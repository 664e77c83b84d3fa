//! The float functions in scalar and vector code, against OpenCL's bounds, over many more arguments than the language's
//! tests.

use falx::prelude::*;

use crate::queue;

macro_rules! functions {
    (|$a:ident, $b:ident| $($case:expr, $ulps:literal, $truth:expr;)*) => {
        #[expect(unused_variables, reason = "most functions take one operand")]
        const FUNCTIONS: &[(&str, f64, fn(f64, f64) -> f64)] =
            &[$((stringify!($case), $ulps as f64, |$a, $b| $truth)),*];

        #[kernel]
        fn evaluate<T: Float>(it: Item, first: &[T], second: &[T], out: &mut Grid<T, 2>) {
            let ($a, $b, mut row) = (first[it.index()], second[it.index()], 0);
            $(
                out[[row, it.index()]] = $case;
                row += 1;
            )*
        }
    };
}

functions! {
    |a, b|
    a.cbrt(), 2, libm::cbrt(a);
    a.ln_1p(), 2, a.ln_1p();
    a.exp(), 3, a.exp();
    a.exp2(), 3, a.exp2();
    a.exp_m1(), 3, a.exp_m1();
    a.ln(), 3, a.ln();
    a.log2(), 3, a.log2();
    a.log10(), 3, libm::log10(a);
    a.sin(), 4, a.sin();
    a.cos(), 4, a.cos();
    a.asin(), 4, a.asin();
    a.acos(), 4, a.acos();
    a.sinh(), 4, a.sinh();
    a.cosh(), 4, a.cosh();
    a.asinh(), 4, libm::asinh(a);
    a.acosh(), 4, if a < 1.0 { f64::NAN } else { libm::acosh(a) };
    a.hypot(b), 4, a.hypot(b);
    a.tan(), 5, a.tan();
    a.atan(), 5, a.atan();
    a.tanh(), 5, a.tanh();
    a.atanh(), 5, libm::atanh(a);
    a.atan2(b), 6, a.atan2(b);
    a.powf(b), 16, a.powf(b);
    a.powi(7), 16, a.powf(7.0);
    a.powi(-11), 16, a.powf(-11.0);
    falx::math::erf(a), 16, libm::erf(a);
    falx::math::erfc(a), 16, libm::erfc(a);
    falx::math::tgamma(a), 16, libm::tgamma(a);
    falx::math::lgamma(a.abs()), 16, libm::lgamma(a.abs());
    a % b, 0, a % b;
}

/// Numbers of every size, more of the usual sizes, and those near the places where a series changes or cancels.
fn arguments<T: Float>(count: usize, seed: u64) -> Vec<T> {
    let (mut rng, largest) = (fastrand::Rng::with_seed(seed), T::MAX.cast::<f64>().log2());
    let special = [0.0, 1.0, 0.5, 2.0, f64::INFINITY, f64::NAN, T::MAX.cast(), T::MIN_POSITIVE.cast()];
    let mut draw = |k: usize| {
        let magnitude = match k % 8 {
            _ if k < 256 => special[rng.usize(..special.len())],
            0 => (largest * (2.3 * rng.f64() - 1.25)).exp2(),
            1 => largest * 1.1 * rng.f64(),
            2 => std::f64::consts::FRAC_PI_2 * (32.0 * rng.f64()).exp2().floor(),
            3 => 1.0 + (rng.f64() - 0.5) * (-40.0 * rng.f64()).exp2(),
            4 => (40.0 * rng.f64() - 20.0).exp2(),
            5 => 8.0 * rng.f64(),
            _ => rng.f64(),
        };
        if rng.bool() { magnitude } else { -magnitude }
    };
    (0..count).map(|k| draw(k).cast()).collect()
}

/// `slack` allows for the error of the true value, which is worked out in `f64`.
fn check<T: Float>(count: usize, slack: f64) {
    let (first, second) = (arguments::<T>(count, 1), arguments::<T>(count, 2));
    let [scalar, vector] = [1, 16].map(|lanes| {
        let (out, first, second) = (Buffer::new([FUNCTIONS.len(), count]), first.clone().into(), second.clone().into());
        queue((None, Some(lanes)))
            .parallel_for(count, evaluate::<T>(&first as &Buffer<T>, &second as &Buffer<T>, &out))
            .unwrap();
        out.into_vec().unwrap().into_iter().map(T::cast).collect::<Vec<f64>>()
    });
    let are_same = |x: f64, y: f64| x.to_bits() == y.to_bits() || x.is_nan() && y.is_nan();
    for (row, (name, bound, truth)) in FUNCTIONS.iter().enumerate() {
        let mut worst = 0.0f64;
        for (k, (a, b)) in first.iter().zip(&second).enumerate() {
            let (found, truth) = (vector[row * count + k], truth(a.cast(), b.cast()));
            assert!(are_same(found, scalar[row * count + k]), "{name} of {a} and {b} depends on the lanes");
            let binade = f64::from_bits(truth.abs().max(T::MIN_POSITIVE.cast()).to_bits() & !0 << 52);
            let ulps = (found - truth).abs() / (binade * T::EPSILON.cast::<f64>());
            let is_close = ulps <= bound + slack && found.is_sign_negative() == truth.is_sign_negative();
            assert!(
                is_close || are_same(found, truth.cast::<T>().cast()),
                "{name} of {a} and {b} is {found}, not {truth}"
            );
            worst = worst.max(if is_close { ulps } else { 0.0 });
        }
        println!("{name}: {worst:.2} ULPs");
    }
}

#[test]
fn f32_functions_keep_their_bounds() {
    check::<f32>(40_000, 0.0);
}

#[test]
fn f64_functions_keep_their_bounds() {
    check::<f64>(40_000, 1.0);
}

#[test]
#[ignore = "it takes half a minute; with --nocapture it lists the largest errors"]
fn millions_of_arguments_keep_the_bounds() {
    check::<f32>(4_000_000, 0.0);
    check::<f64>(4_000_000, 1.0);
}
