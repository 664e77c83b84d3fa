//! `num_complex::Complex` as an element. The operators round as that crate's do, so results agree bit for bit.

use std::mem::offset_of;

use falx_macros::library;
use num_complex::Complex;

use super::library::Summed;
use super::trace::{Overload, Packed, Ty, Types};
use super::{Combine, DeviceType, Element, Float, Product, Sum, device, mirrors};

// SAFETY: it is `repr(C)`, with two fields of one type.
unsafe impl<T: Element> Element for Complex<T> {
    const __HAS_BOOL: bool = T::__HAS_BOOL;
}

impl<T: Element> DeviceType for Complex<T> {
    const __PACKED: usize = 2 * T::__PACKED;

    fn __describe(types: &mut Types) -> Ty {
        types.element(
            "Complex",
            &[("re", offset_of!(Self, re), Types::of::<T>), ("im", offset_of!(Self, im), Types::of::<T>)],
        )
    }

    fn __pack(&self, out: &mut Packed) {
        [self.re, self.im].__pack(out);
    }

    fn __unpack(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self { re: T::__unpack(bytes)?, im: T::__unpack(bytes)? })
    }
}

impl<T: mirrors::PartialEq> mirrors::PartialEq for Complex<T> {
    fn overload() -> Overload {
        Overload::Parts(vec![T::overload(), T::overload()])
    }
}

impl<T: mirrors::Default> mirrors::Default for Complex<T> {}
impl<T: Float> Summed for Complex<T> {}

#[library]
impl<T: Float> ComplexMethods<T> for Complex<T> {
    fn new(re: T, im: T) -> Complex<T> {
        Complex { re, im }
    }

    #[on_host(IfArithmetic<Self>)]
    fn i() -> Complex<T> {
        Complex { re: T::ZERO, im: T::ONE }
    }

    #[on_host(IfArithmetic<Self>)]
    fn from_polar(r: T, theta: T) -> Complex<T> {
        Complex { re: r * theta.cos(), im: r * theta.sin() }
    }

    #[on_host(IfArithmetic<Self>)]
    fn cis(phase: T) -> Complex<T> {
        Complex { re: phase.cos(), im: phase.sin() }
    }

    #[on_host(IfArithmetic<Self>)]
    fn conj(&self) -> Complex<T> {
        Complex { re: self.re, im: -self.im }
    }

    #[on_host(IfArithmetic<Self>)]
    fn norm_sqr(&self) -> T {
        self.re * self.re + self.im * self.im
    }

    #[on_host(IfArithmetic<Self>)]
    fn norm(self) -> T {
        self.re.hypot(self.im)
    }

    #[on_host(IfArithmetic<Self>)]
    fn arg(self) -> T {
        self.im.atan2(self.re)
    }

    #[on_host(IfArithmetic<Self>)]
    fn scale(&self, factor: T) -> Complex<T> {
        Complex { re: self.re * factor, im: self.im * factor }
    }

    #[on_host(IfArithmetic<Self>)]
    fn unscale(&self, divisor: T) -> Complex<T> {
        Complex { re: self.re / divisor, im: self.im / divisor }
    }

    #[on_host(IfArithmetic<Self>)]
    fn inv(&self) -> Complex<T> {
        self.conj().unscale(self.norm_sqr())
    }

    #[on_host(IfArithmetic<Self>)]
    fn l1_norm(&self) -> T {
        self.re.abs() + self.im.abs()
    }

    #[on_host(IfArithmetic<Self>)]
    fn to_polar(self) -> (T, T) {
        (self.norm(), self.arg())
    }

    #[on_host(IfArithmetic<Self>)]
    fn is_nan(self) -> bool {
        self.re.is_nan() | self.im.is_nan()
    }

    #[on_host(IfArithmetic<Self>)]
    fn is_finite(self) -> bool {
        self.re.is_finite() & self.im.is_finite()
    }

    #[on_host(IfArithmetic<Self>)]
    fn is_infinite(self) -> bool {
        !self.is_nan() & !self.is_finite()
    }

    #[on_host(IfArithmetic<Self>)]
    fn exp(self) -> Complex<T> {
        let (is_real, has_angle) = (self.im == T::ZERO, self.im.is_finite());
        if self.re == T::NEG_INFINITY && !has_angle {
            Complex { re: T::ZERO, im: T::ZERO }
        } else if self.re == T::INFINITY && !has_angle {
            Complex { re: self.re, im: T::NAN }
        } else if is_real && !(self.re < T::INFINITY) {
            self
        } else {
            Self::from_polar(self.re.exp(), self.im)
        }
    }

    #[on_host(IfArithmetic<Self>)]
    fn ln(self) -> Complex<T> {
        Complex { re: self.norm().ln(), im: self.arg() }
    }

    #[on_host(IfArithmetic<Self>)]
    fn log(self, base: T) -> Complex<T> {
        Complex { re: self.norm().log(base), im: self.arg() / base.ln() }
    }

    /// On the axes it is exact where the real root is.
    #[on_host(IfArithmetic<Self>)]
    fn sqrt(self) -> Complex<T> {
        let two = T::ONE + T::ONE;
        if self.im == T::ZERO {
            let root = self.re.abs().sqrt();
            if self.re.is_sign_positive() {
                Complex { re: root, im: self.im }
            } else {
                Complex { re: T::ZERO, im: root.copysign(self.im) }
            }
        } else if self.re == T::ZERO {
            let root = (self.im.abs() / two).sqrt();
            Complex { re: root, im: root.copysign(self.im) }
        } else {
            Self::from_polar(self.norm().sqrt(), self.arg() / two)
        }
    }

    #[on_host(IfArithmetic<Self>)]
    fn powu(&self, mut exponent: u32) -> Complex<T> {
        let (mut square, mut power): (_, Option<Complex<T>>) = (*self, None);
        while exponent > 0 {
            if exponent & 1 == 1 {
                power = Some(power.map_or(square, |power| power.__times(square)));
            }
            (square, exponent) = (square.__times(square), exponent >> 1);
        }
        power.unwrap_or(Complex { re: T::ONE, im: T::ZERO })
    }

    #[on_host(IfArithmetic<Self>)]
    fn powi(&self, exponent: i32) -> Complex<T> {
        (if exponent < 0 { self.inv() } else { *self }).powu(exponent.unsigned_abs())
    }

    #[on_host(IfArithmetic<Self>)]
    fn powf(self, exponent: T) -> Complex<T> {
        if exponent == T::ZERO {
            self.powu(0)
        } else {
            Self::from_polar(self.norm().powf(exponent), self.arg() * exponent)
        }
    }

    #[on_host(IfArithmetic<Self>)]
    fn powc(self, exponent: Complex<T>) -> Complex<T> {
        if exponent.re == T::ZERO && exponent.im == T::ZERO { self.powu(0) } else { exponent.__times(self.ln()).exp() }
    }

    #[on_host(IfArithmetic<Self>)]
    fn sin(self) -> Complex<T> {
        Complex { re: self.re.sin() * self.im.cosh(), im: self.re.cos() * self.im.sinh() }
    }

    #[on_host(IfArithmetic<Self>)]
    fn cos(self) -> Complex<T> {
        Complex { re: self.re.cos() * self.im.cosh(), im: -self.re.sin() * self.im.sinh() }
    }

    #[on_host(IfArithmetic<Self>)]
    fn tan(self) -> Complex<T> {
        let (re, im) = (self.re + self.re, self.im + self.im);
        Complex { re: re.sin(), im: im.sinh() }.unscale(re.cos() + im.cosh())
    }

    #[on_host(IfArithmetic<Self>)]
    fn sinh(self) -> Complex<T> {
        Complex { re: self.re.sinh() * self.im.cos(), im: self.re.cosh() * self.im.sin() }
    }

    #[on_host(IfArithmetic<Self>)]
    fn cosh(self) -> Complex<T> {
        Complex { re: self.re.cosh() * self.im.cos(), im: self.re.sinh() * self.im.sin() }
    }

    #[on_host(IfArithmetic<Self>)]
    fn tanh(self) -> Complex<T> {
        let (re, im) = (self.re + self.re, self.im + self.im);
        Complex { re: re.sinh(), im: im.sin() }.unscale(re.cosh() + im.cos())
    }

    fn __times(self, other: Complex<T>) -> Complex<T> {
        Complex { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }
}

macro_rules! operator {
    ($ty:ty: $name:ident $method:ident $assign:ident $assign_method:ident $op:tt $right:ty, |$a:ident, $b:ident| $body:expr) => {
        #[library]
        impl $name<$right> for Complex<$ty> {
            fn $method(self, $b: $right) -> Complex<$ty> {
                let $a = self;
                $body
            }
        }

        #[library]
        impl<'a> $name<$right> for &'a Complex<$ty> {
            fn $method(self, other: $right) -> Complex<$ty> {
                *self $op other
            }
        }

        #[library]
        impl<'a> $name<&'a $right> for Complex<$ty> {
            fn $method(self, other: &'a $right) -> Complex<$ty> {
                self $op *other
            }
        }

        #[library]
        impl<'a, 'b> $name<&'b $right> for &'a Complex<$ty> {
            fn $method(self, other: &'b $right) -> Complex<$ty> {
                *self $op *other
            }
        }

        #[library]
        impl<'a> $assign<&'a $right> for Complex<$ty> {
            fn $assign_method(&mut self, other: &'a $right) {
                *self = *self $op *other;
            }
        }

        #[library]
        impl $assign<$right> for Complex<$ty> {
            fn $assign_method(&mut self, other: $right) {
                *self = *self $op other;
            }
        }
    };
}

macro_rules! arithmetic {
    ($($ty:ident)*) => {$(
        operator!($ty: Add add AddAssign add_assign + Complex<$ty>, |a, b| Complex { re: a.re + b.re, im: a.im + b.im });
        operator!($ty: Sub sub SubAssign sub_assign - Complex<$ty>, |a, b| Complex { re: a.re - b.re, im: a.im - b.im });
        operator!($ty: Mul mul MulAssign mul_assign * Complex<$ty>, |a, b| a.__times(b));
        operator!($ty: Div div DivAssign div_assign / Complex<$ty>, |a, b| {
            Complex { re: a.re * b.re + a.im * b.im, im: a.im * b.re - a.re * b.im }.unscale(b.norm_sqr())
        });
        operator!($ty: Add add AddAssign add_assign + $ty, |a, b| Complex { re: a.re + b, im: a.im });
        operator!($ty: Sub sub SubAssign sub_assign - $ty, |a, b| Complex { re: a.re - b, im: a.im });
        operator!($ty: Mul mul MulAssign mul_assign * $ty, |a, b| a.scale(b));
        operator!($ty: Div div DivAssign div_assign / $ty, |a, b| a.unscale(b));

        #[library]
        impl Mul<Complex<$ty>> for $ty {
            fn mul(self, other: Complex<$ty>) -> Complex<$ty> {
                other.scale(self)
            }
        }

        #[library]
        impl Add<Complex<$ty>> for $ty {
            fn add(self, other: Complex<$ty>) -> Complex<$ty> {
                other + self
            }
        }

        #[library]
        impl Sub<Complex<$ty>> for $ty {
            fn sub(self, other: Complex<$ty>) -> Complex<$ty> {
                Complex { re: self - other.re, im: 0.0 - other.im }
            }
        }

        #[library]
        impl From<$ty> for Complex<$ty> {
            fn from(re: $ty) -> Complex<$ty> {
                Complex { re, im: 0.0 }
            }
        }

        #[library]
        impl Neg for Complex<$ty> {
            fn neg(self) -> Complex<$ty> {
                Complex { re: -self.re, im: -self.im }
            }
        }

        #[device(library)]
        impl Combine<Complex<$ty>> for Sum {
            const IDENTITY: Complex<$ty> = Complex { re: 0.0, im: 0.0 };

            fn combine(a: Complex<$ty>, b: Complex<$ty>) -> Complex<$ty> {
                a + b
            }
        }

        #[device(library)]
        impl Combine<Complex<$ty>> for Product {
            const IDENTITY: Complex<$ty> = Complex { re: 1.0, im: 0.0 };

            fn combine(a: Complex<$ty>, b: Complex<$ty>) -> Complex<$ty> {
                a * b
            }
        }
    )*};
}
arithmetic!(f32 f64);
