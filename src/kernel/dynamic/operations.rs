//! The operations of a run-time kernel, and the types that they take.

use falx_ir::Op;

use super::Type;
use crate::kernel::trace::{self, Comparison, Operand, Overload, Traced, Tracer};

macro_rules! unary {
    ($($name:ident $method:literal,)*) => {
        /// An operation on one value. The result has the type of that value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Unary {
            /// `-a`, of a float or a signed integer.
            Neg,
            /// `!a`, of an integer or a `bool`.
            Not,
            /// `a.abs()`, of a float or a signed integer.
            Abs,
            $(
                #[doc = concat!("`a.", $method, "()`, of a float.")]
                $name,
            )*
        }

        impl Unary {
            pub(crate) fn trace(self, t: &mut Tracer, a: Operand) -> Traced {
                let (ty, is_float) = (a.ty, t.number(&a)?.1.is_float());
                match self {
                    Self::Neg => t.primitive_unary(trace::Unary::Neg, a),
                    Self::Not => t.primitive_unary(trace::Unary::Not, a),
                    Self::Abs if is_float => t.apply([Op::FAbs; 2], &[a], ty),
                    Self::Abs => Self::Neg.trace(t, a.clone()).and_then(|neg| t.apply([Op::SMax; 2], &[a, neg], ty)),
                    $(Self::$name => t.apply([Op::$name; 2], &[a], ty),)*
                }
            }
        }
    };
}
unary! {
    Floor "floor", Ceil "ceil", Trunc "trunc", Round "round", Sqrt "sqrt", Cbrt "cbrt",
    Exp "exp", Exp2 "exp2", Ln "ln", Log2 "log2", Log10 "log10",
    Sin "sin", Cos "cos", Tan "tan", Asin "asin", Acos "acos", Atan "atan",
    Sinh "sinh", Cosh "cosh", Tanh "tanh",
}

impl Unary {
    pub(crate) fn takes(self, ty: Type) -> bool {
        match self {
            Self::Neg | Self::Abs => ty.has_sign(),
            Self::Not => !ty.is_float(),
            _ => ty.is_float(),
        }
    }
}

/// How the tracer builds an operation on two values.
enum Lowering {
    Operator(trace::Binary),
    Compare(Comparison),
    /// The instruction for floats, for signed integers and for unsigned ones.
    Instruction([Op; 3]),
}

const NUMBERS: fn(Type) -> bool = |ty| ty != Type::Bool;

macro_rules! binary {
    ($($name:ident $doc:literal, $takes:expr, $lowering:ident($how:expr);)*) => {
        /// An operation on two values of one type. A comparison gives a `bool`, and any other gives that type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Binary {
            $(#[doc = $doc] $name,)*
        }

        impl Binary {
            fn row(self) -> (fn(Type) -> bool, Lowering) {
                match self {
                    $(Self::$name => ($takes, Lowering::$lowering($how)),)*
                }
            }
        }
    };
}

binary! {
    Add "`a + b`.", NUMBERS, Operator(trace::Binary::Add);
    Sub "`a - b`.", NUMBERS, Operator(trace::Binary::Sub);
    Mul "`a * b`.", NUMBERS, Operator(trace::Binary::Mul);
    Div "`a / b`. For integers it is checked.", NUMBERS, Operator(trace::Binary::Div);
    Rem "`a % b`. For integers it is checked.", NUMBERS, Operator(trace::Binary::Rem);
    Min "`a.min(b)`.", NUMBERS, Instruction([Op::FMin, Op::SMin, Op::UMin]);
    Max "`a.max(b)`.", NUMBERS, Instruction([Op::FMax, Op::SMax, Op::UMax]);
    Powf "`a.powf(b)`, of floats.", Type::is_float, Instruction([Op::Pow; 3]);
    Atan2 "`a.atan2(b)`, of floats.", Type::is_float, Instruction([Op::Atan2; 3]);
    And "`a & b`, of integers or `bool`s.", |ty| !ty.is_float(), Operator(trace::Binary::BitAnd);
    Or "`a | b`, of integers or `bool`s.", |ty| !ty.is_float(), Operator(trace::Binary::BitOr);
    Xor "`a ^ b`, of integers or `bool`s.", |ty| !ty.is_float(), Operator(trace::Binary::BitXor);
    Shl "`a << b`, of integers.", Type::is_int, Operator(trace::Binary::Shl);
    Shr "`a >> b`, of integers.", Type::is_int, Operator(trace::Binary::Shr);
    Eq "`a == b`.", |_| true, Compare(Comparison::Eq);
    Ne "`a != b`.", |_| true, Compare(Comparison::Ne);
    Lt "`a < b`.", NUMBERS, Compare(Comparison::Lt);
    Le "`a <= b`.", NUMBERS, Compare(Comparison::Le);
    Gt "`a > b`.", NUMBERS, Compare(Comparison::Gt);
    Ge "`a >= b`.", NUMBERS, Compare(Comparison::Ge);
}

impl Binary {
    /// The type of the result, or `None` if the operation does not take operands of type `ty`.
    pub(crate) fn result(self, ty: Type) -> Option<Type> {
        let (takes, lowering) = self.row();
        takes(ty).then_some(if let Lowering::Compare(_) = lowering { Type::Bool } else { ty })
    }

    pub(crate) fn trace(self, t: &mut Tracer, [a, b]: [Operand; 2]) -> Traced {
        let (ty, is_float) = (a.ty, t.number(&a)?.1.is_float());
        match self.row().1 {
            Lowering::Operator(op) => t.primitive(op, a, &b),
            Lowering::Compare(op) => {
                Ok(Operand::value(t.types.of::<bool>(), t.comparison(op, &Overload::Builtin, a, b)?))
            }
            Lowering::Instruction([float, ..]) if is_float => t.apply([float; 2], &[a, b], ty),
            Lowering::Instruction([_, signed, unsigned]) => t.apply([signed, unsigned], &[a, b], ty),
        }
    }
}

/// How a [`Reducer`](crate::dynamic::Reducer) combines its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// As [`Sum`](crate::Sum).
    Sum,
    /// As [`Product`](crate::Product).
    Product,
    /// As [`Min`](crate::Min).
    Min,
    /// As [`Max`](crate::Max).
    Max,
}
