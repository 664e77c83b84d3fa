//! Values with operators, so that the code for a formula reads as the formula.
//!
//! Each operator is one instruction of the machine, with whatever that instruction does to subnormal numbers.

use std::cell::RefCell;

use falx_ir::{Builder, Kernel, Op, Type, Value};

use crate::machine::{Machine, Subnormals};

/// A float, an integer or a truth value of the kernel that is being built.
#[derive(Clone, Copy)]
pub(crate) struct Expr<'b> {
    pub builder: &'b RefCell<Builder>,
    pub machine: Machine,
    pub value: Value,
}

/// The coefficients for each float type, the constant one first.
pub(crate) struct Polynomial {
    pub single: &'static [f32],
    pub double: &'static [f64],
}

/// An expression, or a number that takes the type of the other operand.
pub(crate) trait Operand<'b>: Copy {
    fn beside(self, other: Expr<'b>) -> Expr<'b>;
}

impl<'b> Operand<'b> for Expr<'b> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'b> Operand<'b> for f64 {
    fn beside(self, other: Expr<'b>) -> Expr<'b> {
        other.number(self)
    }
}

impl<'b> Operand<'b> for i64 {
    fn beside(self, other: Expr<'b>) -> Expr<'b> {
        other.integer(self)
    }
}

impl<'b> Expr<'b> {
    /// Lends the builder to the expression for `value`, and to all those that `build` makes from it.
    pub fn with<T>(b: &mut Builder, machine: Machine, value: Value, build: impl FnOnce(Expr<'_>) -> T) -> T {
        let builder = RefCell::new(std::mem::replace(b, Builder::new(Kernel::new("", b.line()))));
        let built = build(Expr { builder: &builder, machine, value });
        *b = builder.into_inner();
        built
    }

    pub fn made(self, make: impl FnOnce(&mut Builder) -> Value) -> Self {
        Self { value: make(&mut self.builder.borrow_mut()), ..self }
    }

    pub fn ty(self) -> Type {
        self.builder.borrow().ty(self.value)
    }

    /// Its bits, if it is a constant.
    pub fn known_bits(self) -> Option<u64> {
        self.builder.borrow().kernel.values.bits(self.value)
    }

    /// Its value, if it is a constant float.
    pub fn known(self) -> Option<f64> {
        self.known_bits().map(|bits| self.ty().float(bits))
    }

    /// Returns the first argument for a value of 32 bits, and the second for one of 64.
    pub fn pick<T>(self, single: T, double: T) -> T {
        if self.ty().bytes() == 4 { single } else { double }
    }

    pub fn float_type(self) -> Type {
        self.pick(Type::F32, Type::F64)
    }

    pub fn fuses(self) -> bool {
        self.machine.unit(self.ty()).fuses
    }

    pub fn divides(self) -> bool {
        self.machine.unit(self.ty()).divides
    }

    pub fn flushes(self) -> bool {
        self.machine.unit(self.ty()).subnormals == Subnormals::Flushed
    }

    pub fn fma_flushes(self) -> bool {
        self.machine.unit(self.ty()).subnormals != Subnormals::Kept
    }

    /// A float constant of the same width.
    pub fn number(self, number: f64) -> Self {
        let ty = self.float_type();
        self.made(|b| b.constant(ty, ty.float_bits(number)))
    }

    /// An integer constant of the same width.
    pub fn integer(self, integer: i64) -> Self {
        let ty = self.ty().as_int();
        self.made(|b| b.constant(ty, integer as u64))
    }

    pub fn unary(self, op: Op) -> Self {
        self.made(|b| b.op(op, &[self.value]))
    }

    pub fn binary(self, op: Op, other: impl Operand<'b>) -> Self {
        let other = other.beside(self);
        self.made(|b| b.op(op, &[self.value, other.value]))
    }

    pub fn convert(self, op: Op, to: Type) -> Self {
        self.made(|b| b.convert(op, self.value, to))
    }

    pub fn to_bits(self) -> Self {
        self.convert(Op::Bitcast, self.ty().as_int())
    }

    /// The float that has these bits.
    pub fn to_float(self) -> Self {
        self.convert(Op::Bitcast, self.float_type())
    }

    /// Rounds once if the machine [`fuses`](Self::fuses), and otherwise twice.
    pub fn mul_add(self, factor: impl Operand<'b>, term: impl Operand<'b>) -> Self {
        let args = [self, factor.beside(self), term.beside(self)].map(|it| it.value);
        if self.fuses() { self.made(|b| b.op(Op::Fma, &args)) } else { self * factor + term }
    }

    pub fn abs(self) -> Self {
        self.unary(Op::FAbs)
    }

    fn by_kind(self, float: Op, integer: Op) -> Op {
        if self.ty().is_float() { float } else { integer }
    }

    /// Integers are signed, here and in the next comparisons. Each is false for NaN.
    pub fn is_below(self, other: impl Operand<'b>) -> Self {
        self.binary(self.by_kind(Op::FLt, Op::SLt), other)
    }

    pub fn is_above(self, other: impl Operand<'b>) -> Self {
        other.beside(self).is_below(self)
    }

    pub fn is(self, other: impl Operand<'b>) -> Self {
        self.binary(self.by_kind(Op::FEq, Op::Eq), other)
    }

    /// Whether a float is at least `least`.
    pub fn reaches(self, least: impl Operand<'b>) -> Self {
        least.beside(self).binary(Op::FLe, self)
    }

    pub fn select(self, yes: Self, no: impl Operand<'b>) -> Self {
        let no = no.beside(yes);
        self.made(|b| b.op(Op::Select, &[self.value, yes.value, no.value]))
    }

    /// This value, or `other` where the condition holds.
    pub fn unless(self, condition: Self, other: impl Operand<'b>) -> Self {
        condition.select(other.beside(self), self)
    }

    /// NaN stays NaN, here and in `at_least`.
    pub fn at_most(self, most: impl Operand<'b>) -> Self {
        if self.ty().is_float() { self.unless(self.is_above(most), most) } else { self.binary(Op::SMin, most) }
    }

    pub fn at_least(self, least: impl Operand<'b>) -> Self {
        if self.ty().is_float() { self.unless(self.is_below(least), least) } else { self.binary(Op::SMax, least) }
    }

    /// Evaluates a polynomial by Horner's rule.
    pub fn polynomial(self, polynomial: &Polynomial) -> Self {
        let single = polynomial.single.iter().map(|&it| f64::from(it)).collect();
        let coefficients: Vec<f64> = self.pick(single, polynomial.double.into());
        let terms = coefficients.into_iter().rev().map(|it| self.number(it));
        terms.reduce(|sum, term| sum.mul_add(self, term)).expect("a polynomial has coefficients")
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $float:ident $integer:ident,)*) => {$(
        impl<'b, T: Operand<'b>> std::ops::$trait<T> for Expr<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(self.by_kind(Op::$float, Op::$integer), other)
            }
        }
    )*};
}

operators! {
    Add add FAdd Add,
    Sub sub FSub Sub,
    Mul mul FMul Mul,
    BitAnd bitand And And,
    BitOr bitor Or Or,
    BitXor bitxor Xor Xor,
    Shl shl Shl Shl,
    Shr shr UShr UShr,
}

impl std::ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty().is_float() { self.unary(Op::FNeg) } else { self.integer(0) - self }
    }
}

impl std::ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Op::Not)
    }
}
