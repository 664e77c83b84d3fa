//! The list of functions, with the host's version of each.

use falx_spirv_decode::Math;

use crate::op::Type;

mod library {
    pub use libm::*;

    // Those of `libm` give a number for some negative arguments.
    pub fn acoshf(x: f32) -> f32 {
        if x < 1.0 { f32::NAN } else { libm::acoshf(x) }
    }

    pub fn acosh(x: f64) -> f64 {
        if x < 1.0 { f64::NAN } else { libm::acosh(x) }
    }
}

macro_rules! functions {
    ($($name:ident: $spirv:ident($($operand:ident),*) => $single:ident, $double:ident;)*) => {
        /// A function of one or two floats.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Function {
            $($name,)*
        }

        impl Function {
            pub fn of(function: Math) -> Option<Self> {
                match function {
                    $(Math::$spirv => Some(Self::$name),)*
                    _ => None,
                }
            }

            /// The address of a C function that takes an address and a count. There lie that many first operands,
            /// and then any second ones. The results replace the first.
            pub fn host_address(self, ty: Type) -> usize {
                match (self, ty) {
                    $(
                        (Self::$name, Type::F32) => functions!(@entry f32, $single, $($operand),*),
                        (Self::$name, _) => functions!(@entry f64, $double, $($operand),*),
                    )*
                }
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
    Exp: exp(x) => expf, exp;
    Exp2: exp2(x) => exp2f, exp2;
    ExpM1: expm1(x) => expm1f, expm1;
    Ln: log(x) => logf, log;
    Log2: log2(x) => log2f, log2;
    Log10: log10(x) => log10f, log10;
    Ln1p: log1p(x) => log1pf, log1p;
    Pow: pow(x, y) => powf, pow;
    Cbrt: cbrt(x) => cbrtf, cbrt;
    Hypot: hypot(x, y) => hypotf, hypot;
    Sin: sin(x) => sinf, sin;
    Cos: cos(x) => cosf, cos;
    Tan: tan(x) => tanf, tan;
    Asin: asin(x) => asinf, asin;
    Acos: acos(x) => acosf, acos;
    Atan: atan(x) => atanf, atan;
    Atan2: atan2(y, x) => atan2f, atan2;
    Sinh: sinh(x) => sinhf, sinh;
    Cosh: cosh(x) => coshf, cosh;
    Tanh: tanh(x) => tanhf, tanh;
    Asinh: asinh(x) => asinhf, asinh;
    Acosh: acosh(x) => acoshf, acosh;
    Atanh: atanh(x) => atanhf, atanh;
    Erf: erf(x) => erff, erf;
    Erfc: erfc(x) => erfcf, erfc;
    Remainder: fmod(x, y) => fmodf, fmod;
}
