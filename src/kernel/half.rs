//! `half::f16` as an element. Like `half`, kernels compute in `f32` and round the result, so it works on any device.

use std::cmp::Ordering;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign};

use falx_macros::library;
use half::f16;

use super::combine::Rounding;
use super::trace::typing::{Val, like, never};
use super::trace::{Function, Packed, Ty, Types};
use super::{Combine, DeviceType, Element, Max, Min, Sum, device};

// SAFETY: it is a transparent `u16`.
unsafe impl Element for f16 {}

impl DeviceType for f16 {
    const __PACKED: usize = 2;

    fn __describe(types: &mut Types) -> Ty {
        types.structure("f16", &[("bits", Types::of::<u16>)])
    }

    fn __pack(&self, out: &mut Packed) {
        self.to_bits().__pack(out);
    }

    fn __unpack(bytes: &mut &[u8]) -> Option<Self> {
        u16::__unpack(bytes).map(Self::from_bits)
    }
}

/// The value of the last bit of a subnormal `f16`.
const TINY: f32 = 1.0 / (1 << 24) as f32;
/// Converts the exponent bias of an `f16` to that of an `f32`, once the bits have been shifted into place.
const REBIAS: u32 = (127 - 15) << 23;

#[library]
impl HalfMethods for f16 {
    fn from_bits(bits: u16) -> f16 {
        native!(|t, args, ty| t.assemble(ty, args.iter().cloned()), bits)
    }

    fn to_bits(self) -> u16 {
        native!(|t, args, _| t.part(args[0].clone(), 0).and_then(|bits| t.snapshot(bits)), self)
    }

    fn from_f32(value: f32) -> f16 {
        let (sign, bits) = ((value.to_bits() >> 16) & 0x8000, value.abs().to_bits());
        let magnitude = if value.is_nan() {
            0x7e00 | (bits >> 13) & 0x3ff
        } else if value.abs() < 1024.0 * TINY {
            (value.abs() * (1.0 / TINY)).round_ties_even() as u32
        } else {
            // Adding just under half a ULP, plus 1 if the last kept bit is odd, rounds ties to even.
            ((bits - REBIAS + 0xfff + (bits >> 13 & 1)) >> 13).min(0x7c00)
        };
        f16::from_bits((sign | magnitude) as u16)
    }

    fn to_f32(self) -> f32 {
        let (sign, bits) = (self.to_bits() as u32 & 0x8000, self.to_bits() as u32 & 0x7fff);
        let magnitude = match bits {
            ..0x400 => (bits as f32 * TINY).to_bits(),
            0x400..0x7c00 => (bits << 13) + REBIAS,
            0x7c00 => 0x7f80_0000,
            _ => 0x7fc0_0000 | bits << 13,
        };
        f32::from_bits(sign << 16 | magnitude)
    }

    fn to_f64(self) -> f64 {
        self.to_f32() as f64
    }

    fn is_nan(self) -> bool {
        self.to_bits() & 0x7fff > 0x7c00
    }

    fn is_infinite(self) -> bool {
        self.to_bits() & 0x7fff == 0x7c00
    }

    fn is_finite(self) -> bool {
        self.to_bits() & 0x7fff < 0x7c00
    }

    fn min(self, other: f16) -> f16 {
        if self.is_nan() || other < self { other } else { self }
    }

    fn max(self, other: f16) -> f16 {
        if self.is_nan() || other > self { other } else { self }
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident $assign:ident $assign_method:ident $op:tt,)*) => {$(
        #[library]
        impl $name for f16 {
            fn $method(self, other: f16) -> f16 {
                f16::from_f32(self.to_f32() $op other.to_f32())
            }
        }

        #[library]
        impl $assign for f16 {
            fn $assign_method(&mut self, other: f16) {
                *self = *self $op other;
            }
        }
    )*};
}
arithmetic! {
    Add add AddAssign add_assign +,
    Sub sub SubAssign sub_assign -,
    Mul mul MulAssign mul_assign *,
    Div div DivAssign div_assign /,
    Rem rem RemAssign rem_assign %,
}

#[library]
impl Neg for f16 {
    fn neg(self) -> f16 {
        f16::from_bits(self.to_bits() ^ 0x8000)
    }
}

#[library]
impl PartialEq for f16 {
    fn eq(&self, other: &f16) -> bool {
        self.to_f32() == other.to_f32()
    }
}

#[library]
impl PartialOrd for f16 {
    fn partial_cmp(&self, other: &f16) -> Option<Ordering> {
        self.to_f32().partial_cmp(&other.to_f32())
    }
}

/// The traced versions of `to_f32` and `from_f32`.
#[expect(unreachable_code, reason = "the calls are there for their types alone")]
fn conversions() -> [&'static Function; 2] {
    let widen = if false { like(&f16::device_version_of_to_f32(never())) } else { Val::NONE };
    let narrow = if false { like(&f16::device_version_of_from_f32(never())) } else { Val::NONE };
    [widen.function(), narrow.function()]
}

macro_rules! reductions {
    ($($name:ident: $identity:ident, $rounding:expr, $method:expr;)*) => {$(
        #[device(library)]
        impl Combine<f16> for $name {
            const IDENTITY: f16 = f16::$identity;
            const __ROUNDING: Rounding<f16> = $rounding;

            #[allow(clippy::redundant_closure_call, reason = "the macro takes the operation as a closure")]
            fn combine(a: f16, b: f16) -> f16 {
                ($method)(a, b)
            }
        }
    )*};
}
reductions! {
    Sum: ZERO, Rounding::SumInF32 { widen: f16::to_f32, narrow: f16::from_f32, versions: conversions }, |a: f16, b: f16| a + b;
    Min: INFINITY, Rounding::Exact, |a: f16, b: f16| a.min(b);
    Max: NEG_INFINITY, Rounding::Exact, |a: f16, b: f16| a.max(b);
}
