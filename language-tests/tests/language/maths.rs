//! The float functions, against OpenCL's bounds on their error.

use falx::math::{erf, erfc, lgamma, rsqrt, tgamma};
use falx::prelude::*;
use falx_language_tests::oracle::pairs;
use falx_test_harness::on_every_device;

macro_rules! functions {
    (|$a:ident, $b:ident| $($case:expr, $ulps:literal, $truth:expr;)*) => {
        const FUNCTIONS: &[(&str, f64, fn(f64, f64) -> f64)] = &[$((stringify!($case), $ulps as f64, |$a, $b| $truth)),*];

        #[kernel]
        fn evaluate<T: Float>(it: Item, inputs: &[[T; 2]], out: &mut Grid<T, 2>) {
            let ([$a, $b], mut column) = (inputs[it.index()], 0);
            $(
                out[[it.index(), column]] = $case;
                column += 1;
            )*
        }
    };
}

functions! {
    |a, b|
    a.cbrt(), 2, libm::cbrt(a);
    a.ln_1p(), 2, a.ln_1p();
    rsqrt(a), 2, 1.0 / a.sqrt();
    a.exp(), 3, a.exp();
    a.exp2(), 3, a.exp2();
    a.exp_m1(), 3, a.exp_m1();
    a.ln(), 3, a.ln();
    a.log2(), 3, a.log2();
    a.log10(), 3, a.log10();
    a.log(b), 9, a.log(b);
    a.sin(), 4, a.sin();
    a.cos(), 4, a.cos();
    a.sin_cos().0, 4, a.sin();
    a.sin_cos().1, 4, a.cos();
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
    a.powi(b.cast::<i8>().into()), 16, a.powf((b as i8).into());
    erf(a), 16, libm::erf(a);
    erfc(a), 16, libm::erfc(a);
    tgamma(a), 16, libm::tgamma(a);
    lgamma(a.abs()), 16, libm::lgamma(a.abs());
}

/// The error of `found`, in ULPs of a `T` of the size of `truth` or of `least`, whichever is larger.
fn ulps<T: Float>(found: T, truth: f64, least: f64) -> f64 {
    if found == truth.cast() || (found.is_nan() && truth.is_nan()) {
        return 0.0;
    }
    let binade = f64::from_bits(truth.abs().max(least).max(T::MIN_POSITIVE.cast()).to_bits() & !0 << 52);
    (found.cast::<f64>() - truth).abs() / (binade * T::EPSILON.cast::<f64>())
}

/// `allowed` turns a bound of the table into the one for `T`.
fn check<T: Float>(allowed: fn(f64) -> f64) {
    let magnitudes =
        [0.0, 1e-30, 1e-5, 0.1, 0.5, 0.999, 1.0, 1.001, 1.5707964, 2.0, 3.1415927, 9.5, 80.0, 1e4, 1e20, f64::INFINITY];
    let values: Vec<T> = magnitudes.iter().flat_map(|&x| [x, -x]).chain([f64::NAN]).map(Scalar::cast).collect();
    let inputs = pairs(&values);
    on_every_device(|queue| {
        let out = Buffer::<T, 2>::new([inputs.len(), FUNCTIONS.len()]);
        queue.parallel_for(inputs.len(), evaluate(&Buffer::from(inputs.clone()), &out))?;
        for (row, [a, b]) in out.to_vec()?.chunks(FUNCTIONS.len()).zip(&inputs) {
            for (&found, (name, bound, truth)) in row.iter().zip(FUNCTIONS) {
                let truth = truth(a.cast(), b.cast());
                let ulps = ulps(found, truth, 0.0);
                assert!(ulps <= allowed(*bound), "{name} of {a} and {b} is {found}, which is {ulps} ULPs from {truth}");
            }
        }
        Ok(())
    });
}

#[test]
fn f32_functions_keep_their_bounds() {
    check::<f32>(|bound| bound);
}

#[test]
fn f64_functions_keep_their_bounds() {
    // The true value is worked out in `f64`, and has an error of its own.
    check::<f64>(|bound| bound + 1.0);
}

#[test]
fn functions_of_16_bits_are_within_one_ulp() {
    check::<half::f16>(|_| 1.0);
    check::<half::bf16>(|_| 1.0);
}

#[kernel]
fn gammas<T: Float>(it: Item, inputs: &[T], out: &mut [[T; 2]]) {
    out[it.index()] = [tgamma(inputs[it.index()]), lgamma(inputs[it.index()])];
}

/// Each case is an argument, its gamma, and the logarithm of that. `slack` allows for the error of those two.
fn check_gammas<T: Float>(cases: &[(T, f64, f64)], slack: f64) {
    let check = |found: Vec<[T; 2]>| {
        for (&[gamma, logarithm], &(x, true_gamma, true_logarithm)) in found.iter().zip(cases) {
            let least = if x < T::ZERO { 16.0 } else { 0.0 };
            let errors = [ulps(gamma, true_gamma, 0.0), ulps(logarithm, true_logarithm, least)];
            assert!(
                errors.iter().all(|&it| it <= 16.0 + slack),
                "{x} gave {gamma} and {logarithm}, {errors:?} ULPs off"
            );
        }
    };
    check(cases.iter().map(|&(x, ..)| [tgamma(x), lgamma(x)]).collect());
    on_every_device(|queue| {
        let out = Buffer::new(cases.len());
        queue.parallel_for(cases.len(), gammas(&Buffer::from_iter(cases.iter().map(|case| case.0)), &out))?;
        out.into_vec().map(check)
    });
}

#[test]
fn the_gamma_functions_keep_their_bounds_in_f32() {
    let near_whole = (-40..4).flat_map(|n| [-1e-3, -1e-5, 0.0, 1e-5, 1e-3].map(|step| n as f32 + step));
    let all = (-4000..4000).map(|k| k as f32 * 0.0107).chain(near_whole);
    check_gammas(&all.map(|x| (x, libm::tgamma(x.into()), libm::lgamma(x.into()))).collect::<Vec<_>>(), 0.0);
}

#[test]
fn the_gamma_functions_give_factorials_in_f64() {
    let mut cases = vec![(0.0, f64::INFINITY, f64::INFINITY), (-3.0, f64::NAN, f64::INFINITY)];
    let mut add = |x: f64, gamma: f64| cases.push((x, gamma, gamma.abs().ln()));
    for n in 1..30u8 {
        add(n.into(), (1..n).map(u128::from).product::<u128>() as f64);
    }
    for n in 3..25u8 {
        let ratio = (0..n).map(|k| 2 * u128::from(k) + 1).product::<u128>() as f64 / 2f64.powi(n.into());
        add(0.5 + f64::from(n), std::f64::consts::PI.sqrt() * ratio);
        add(0.5 - f64::from(n), std::f64::consts::PI.sqrt() / ratio * (-1f64).powi(n.into()));
    }
    check_gammas(&cases, 3.0);
    // Here the result is about to underflow.
    let near_poles = (-185..-165).flat_map(|n| [-1e-12, 1e-12, 0.5].map(|step| f64::from(n) + step));
    check_gammas(&near_poles.map(|x| (x, libm::tgamma(x), libm::lgamma(x))).collect::<Vec<_>>(), 8.0);
}

/// Long rows and a costly function make Falx ask a CPU's driver for its widest vectors.
#[test]
fn a_function_of_floats_is_cast_to_an_integer_in_long_rows() {
    #[kernel]
    fn brightness(it: Item, x: &[f32], out: &mut [u8]) {
        out[it.index()] = (x[it.index()].exp() * 100.5) as u8;
    }

    falx_test_harness::on_every_device(|queue| {
        let (x, out) = (Buffer::from([0.0, 9.0, -9.0, f32::NAN].repeat(64)), Buffer::new(256));
        queue.parallel_for(256, brightness(&x, &out))?;
        assert_eq!(out.to_vec()?, [100, 255, 0, 0].repeat(64));
        Ok(())
    });
}
