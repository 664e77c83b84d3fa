//! The float functions, against OpenCL's bounds on their error.

use falx::math::{erf, erfc, rsqrt};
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
}

/// `slack` allows for the error of the true value, which is worked out in `f64`.
fn check<T: Float>(slack: f64) {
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
                let binade = f64::from_bits(truth.abs().max(T::MIN_POSITIVE.cast()).to_bits() & !0 << 52);
                let ulps = (found.cast::<f64>() - truth).abs() / (binade * T::EPSILON.cast::<f64>());
                let is_close = found == truth.cast() || (found.is_nan() && truth.is_nan()) || ulps <= bound + slack;
                assert!(is_close, "{name} of {a} and {b} is {found}, which is {ulps} ULPs from {truth}");
            }
        }
        Ok(())
    });
}

#[test]
fn f32_functions_keep_their_bounds() {
    check::<f32>(0.0);
}

#[test]
fn f64_functions_keep_their_bounds() {
    check::<f64>(1.0);
}
