//! `num_complex::Complex` as an element. The operators round as that crate's do, so results agree bit for bit.

use std::mem::offset_of;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use falx_macros::library;
use num_complex::Complex;

use super::trace::{Overload, Packed, Ty, Types};
use super::{Combine, DeviceType, Element, Float, Product, Sum, device, operators};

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

impl<T: operators::PartialEq> operators::PartialEq for Complex<T> {
    fn overload() -> Overload {
        Overload::Parts(vec![T::overload(), T::overload()])
    }
}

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
        operator!($ty: Mul mul MulAssign mul_assign * Complex<$ty>, |a, b| {
            Complex { re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re }
        });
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
