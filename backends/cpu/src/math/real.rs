//! Values with operators, so that code for a formula reads as the formula.

use std::cell::RefCell;

use crate::code::{Builder, Value};
use falx_ir::{Op, Type};

/// A float, or else the bits of one or a truth value, in any number of lanes.
#[derive(Clone, Copy)]
pub(super) struct Real<'b> {
    builder: &'b RefCell<Builder>,
    pub value: Value,
}

impl<'b> Real<'b> {
    pub fn new(builder: &'b RefCell<Builder>, value: Value) -> Self {
        Self { builder, value }
    }

    fn made(self, make: impl FnOnce(&mut Builder) -> Value) -> Self {
        Self { value: make(&mut self.builder.borrow_mut()), ..self }
    }

    pub fn ty(self) -> Type {
        self.builder.borrow().code[self.value].ty
    }

    /// Returns the first argument for an `f32`, and the second for an `f64`.
    pub fn pick<T>(self, single: T, double: T) -> T {
        if self.ty().bytes() == 4 { single } else { double }
    }

    /// The bits of a float below its exponent.
    pub fn fraction_bits(self) -> u64 {
        self.pick(23, 52)
    }

    pub fn bias(self) -> u64 {
        self.pick(127, 1023)
    }

    /// A constant of the same type.
    pub fn number(self, number: f64) -> Self {
        let bits = self.ty().float_bits(number);
        self.made(|b| b.like(self.value, bits))
    }

    /// A constant that is the sum of `parts`, as `N` floats of this type, each holding what those before it miss.
    pub fn split<const N: usize>(self, parts: [f64; N]) -> [Self; N] {
        let mut rest = parts[0];
        std::array::from_fn(|k| {
            let single = f64::from(rest as f32);
            rest = (rest - single) + if k == 0 { parts[1] } else { 0.0 };
            self.number(self.pick(single, parts[k]))
        })
    }

    pub fn unary(self, op: Op) -> Self {
        self.made(|b| b.op(op, &[self.value]))
    }

    pub fn binary(self, op: Op, other: Self) -> Self {
        self.made(|b| b.op(op, &[self.value, other.value]))
    }

    /// An operation on an integer and a constant.
    pub fn with(self, op: Op, bits: u64) -> Self {
        self.made(|b| b.op_with(op, self.value, bits))
    }

    pub fn convert(self, op: Op, to: Type) -> Self {
        self.made(|b| b.op_to(op, to, &[self.value]))
    }

    pub fn to_bits(self) -> Self {
        self.convert(Op::Bitcast, self.ty().as_int())
    }

    pub fn to_float(self) -> Self {
        self.convert(Op::Bitcast, self.pick(Type::F32, Type::F64))
    }

    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        self.made(|b| b.op(Op::Fma, &[self.value, factor.value, term.value]))
    }

    pub fn abs(self) -> Self {
        self.unary(Op::FAbs)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Op::Sqrt)
    }

    pub fn copysign(self, sign: Self) -> Self {
        self.binary(Op::CopySign, sign)
    }

    pub fn is_less(self, other: Self) -> Self {
        self.binary(Op::FLt, other)
    }

    pub fn is_below(self, number: f64) -> Self {
        self.is_less(self.number(number))
    }

    pub fn is_above(self, number: f64) -> Self {
        self.number(number).is_less(self)
    }

    pub fn and(self, other: Self) -> Self {
        self.binary(Op::And, other)
    }

    pub fn select(self, yes: Self, no: Self) -> Self {
        self.made(|b| b.op(Op::Select, &[self.value, yes.value, no.value]))
    }

    /// NaN stays NaN, here and in `at_least`.
    pub fn at_most(self, number: f64) -> Self {
        self.is_above(number).select(self.number(number), self)
    }

    pub fn at_least(self, number: f64) -> Self {
        self.is_below(number).select(self.number(number), self)
    }

    /// Rounds `self * factor`, which must be small. Returns the result as a float, and in the low bits of an integer.
    pub fn times_rounded(self, factor: f64) -> (Self, Self) {
        // Floats of this size are one apart, so adding it rounds to an integer.
        let shift = 1.5 * (1u64 << self.fraction_bits()) as f64;
        let shifted = self.mul_add(self.number(factor), self.number(shift));
        (shifted - shift, shifted.to_bits())
    }

    /// The polynomial with `count` coefficients, the constant one first.
    pub fn polynomial(self, count: u32, coefficient: impl Fn(u32) -> f64) -> Self {
        let highest = self.number(coefficient(count - 1));
        (0..count - 1).rev().fold(highest, |sum, k| sum.mul_add(self, self.number(coefficient(k))))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident,)*) => {$(
        impl std::ops::$trait for Real<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary(Op::$op, other)
            }
        }

        impl std::ops::$trait<f64> for Real<'_> {
            type Output = Self;

            fn $method(self, other: f64) -> Self {
                self.binary(Op::$op, self.number(other))
            }
        }
    )*};
}

operators! {
    Add add FAdd,
    Sub sub FSub,
    Mul mul FMul,
    Div div FDiv,
}

pub(super) fn factorial(n: u32) -> f64 {
    (1..=n).map(f64::from).product()
}
