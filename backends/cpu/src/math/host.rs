//! The host's version of each float function.

use falx_ir::{Op, Type};

mod library {
    pub use libm::*;

    // `libm`'s versions return a number, not NaN, for some negative arguments.
    pub fn acoshf(x: f32) -> f32 {
        if x < 1.0 { f32::NAN } else { libm::acoshf(x) }
    }

    pub fn acosh(x: f64) -> f64 {
        if x < 1.0 { f64::NAN } else { libm::acosh(x) }
    }
}

macro_rules! functions {
    ($($name:ident($($operand:ident),*) => $single:ident, $double:ident;)*) => {
        /// The address of a C function that applies `function` to `count` lanes in memory. It takes the address of
        /// `count` first operands, which any second operands follow, and `count`. The results replace the first operands.
        pub(crate) fn host_address(function: Op, ty: Type) -> usize {
            match (function, ty) {
                $(
                    (Op::$name, Type::F32) => functions!(@entry f32, $single, $($operand),*),
                    (Op::$name, _) => functions!(@entry f64, $double, $($operand),*),
                )*
                _ => unreachable!("{function:?} needs a row here"),
            }
        }
    };
    (@entry $float:ty, $function:ident, $($operand:ident),*) => {{
        unsafe extern "C" fn entry(operands: *mut $float, count: usize) {
            const ARITY: usize = [$(stringify!($operand)),*].len();
            // SAFETY: the code passes a slot of its own stack, with `count` values for each operand.
            let operands = unsafe { std::slice::from_raw_parts_mut(operands, ARITY * count) };
            for lane in 0..count {
                let [$($operand),*]: [$float; ARITY] = std::array::from_fn(|k| operands[k * count + lane]);
                operands[lane] = library::$function($($operand),*);
            }
        }
        entry as *const () as usize
    }};
}

functions! {
    Exp(x) => expf, exp;
    Exp2(x) => exp2f, exp2;
    ExpM1(x) => expm1f, expm1;
    Ln(x) => logf, log;
    Log2(x) => log2f, log2;
    Log10(x) => log10f, log10;
    Ln1p(x) => log1pf, log1p;
    Pow(x, y) => powf, pow;
    Cbrt(x) => cbrtf, cbrt;
    Hypot(x, y) => hypotf, hypot;
    Sin(x) => sinf, sin;
    Cos(x) => cosf, cos;
    Tan(x) => tanf, tan;
    Asin(x) => asinf, asin;
    Acos(x) => acosf, acos;
    Atan(x) => atanf, atan;
    Atan2(y, x) => atan2f, atan2;
    Sinh(x) => sinhf, sinh;
    Cosh(x) => coshf, cosh;
    Tanh(x) => tanhf, tanh;
    Asinh(x) => asinhf, asinh;
    Acosh(x) => acoshf, acosh;
    Atanh(x) => atanhf, atanh;
    Erf(x) => erff, erf;
    Erfc(x) => erfcf, erfc;
    Gamma(x) => tgammaf, tgamma;
    LnGamma(x) => lgammaf, lgamma;
    FRem(x, y) => fmodf, fmod;
}
