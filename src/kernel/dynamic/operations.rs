//! The operations of a run-time kernel, and the types that they take.

use falx_ir::Op;

use super::Type;

macro_rules! unary {
    ($($name:ident $method:literal $op:ident,)*) => {
        /// An operation on one value, which gives its type.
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
            pub(crate) fn on_floats(self) -> Option<Op> {
                match self {
                    Self::Neg => Some(Op::FNeg),
                    Self::Not => None,
                    Self::Abs => Some(Op::FAbs),
                    $(Self::$name => Some(Op::$op),)*
                }
            }
        }
    };
}
unary! {
    Floor "floor" Floor, Ceil "ceil" Ceil, Trunc "trunc" Trunc, Round "round" Round, Sqrt "sqrt" Sqrt, Cbrt "cbrt" Cbrt,
    Exp "exp" Exp, Exp2 "exp2" Exp2, Ln "ln" Ln, Log2 "log2" Log2, Log10 "log10" Log10,
    Sin "sin" Sin, Cos "cos" Cos, Tan "tan" Tan, Asin "asin" Asin, Acos "acos" Acos, Atan "atan" Atan,
    Sinh "sinh" Sinh, Cosh "cosh" Cosh, Tanh "tanh" Tanh,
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

/// An operation on two values of one type. A comparison gives a `bool`, and any other gives that type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Binary {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`. For integers it is checked.
    Div,
    /// `a % b`. For integers it is checked.
    Rem,
    /// `a.min(b)`.
    Min,
    /// `a.max(b)`.
    Max,
    /// `a.powf(b)`, of floats.
    Powf,
    /// `a.atan2(b)`, of floats.
    Atan2,
    /// `a & b`, of integers or `bool`s.
    And,
    /// `a | b`, of the same.
    Or,
    /// `a ^ b`, of the same.
    Xor,
    /// `a << b`, of integers.
    Shl,
    /// `a >> b`, of integers.
    Shr,
    /// `a == b`.
    Eq,
    /// `a != b`.
    Ne,
    /// `a < b`.
    Lt,
    /// `a <= b`.
    Le,
    /// `a > b`.
    Gt,
    /// `a >= b`.
    Ge,
}

impl Binary {
    /// The type that it gives, if it takes this one.
    pub(crate) fn result(self, ty: Type) -> Option<Type> {
        use Binary::*;
        let takes = match self {
            Eq | Ne => true,
            Powf | Atan2 => ty.is_float(),
            And | Or | Xor => !ty.is_float(),
            Shl | Shr => ty.is_int(),
            _ => ty != Type::Bool,
        };
        takes.then_some(if matches!(self, Eq | Ne | Lt | Le | Gt | Ge) { Type::Bool } else { ty })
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
