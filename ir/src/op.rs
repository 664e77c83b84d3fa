//! The table of operations: each is named, typed, documented and mapped to SPIR-V here, once.

use spirv::{Op as Core, OpenclStd100Op as CLOp};

/// What a work-item can ask about itself. Dimensions are in SPIR-V's order: 0 varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// Its place in the launch.
    GlobalId(u8),
    /// Its place in its work-group.
    LocalId(u8),
    /// Its work-group's place in the launch.
    GroupId(u8),
    /// The extent of a work-group.
    GroupSize(u8),
    /// The number of work-groups.
    GroupCount(u8),
    /// Its place in its sub-group. This and those below are `I32`; those above are `I64`.
    Lane,
    /// The size of its sub-group.
    SubGroupSize,
    /// The size of the largest sub-group.
    MaxSubGroupSize,
    /// Its sub-group's place in the work-group.
    SubGroupId,
    /// The number of sub-groups in a work-group.
    SubGroupCount,
}

impl Builtin {
    /// The dimension, for those that have one.
    pub fn dimension(self) -> Option<u8> {
        match self {
            Self::GlobalId(d) | Self::LocalId(d) | Self::GroupId(d) | Self::GroupSize(d) | Self::GroupCount(d) => {
                Some(d)
            }
            _ => None,
        }
    }

    pub fn ty(self) -> crate::Type {
        if self.dimension().is_some() { crate::Type::I64 } else { crate::Type::I32 }
    }

    /// Whether a whole work-group sees one value.
    pub fn is_uniform(self) -> bool {
        use Builtin::*;
        matches!(self, GroupId(_) | GroupSize(_) | GroupCount(_) | MaxSubGroupSize | SubGroupCount)
    }
}

/// The types that an operation takes and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    /// This many integers of one type, to that type.
    Int(usize),
    /// The same, or booleans.
    Bits(usize),
    /// This many floats of one type, to that type.
    Float(usize),
    /// Two integers, to a boolean.
    IntTest,
    /// Two integers or two booleans, to a boolean.
    BitsTest,
    /// Two floats, to a boolean.
    FloatTest,
    /// A float and an `I32`, to that float type.
    FloatAndInt,
    /// A boolean and two values of one type, to that type.
    Select,
    /// An integer, to a wider one.
    Widen,
    /// An integer, to a narrower one.
    Narrow,
    IntToFloat,
    FloatToInt,
    /// A float, to the other float type.
    FloatToFloat,
    /// A number, to another type of the same size.
    SameSize,
}

/// The SPIR-V for an operation.
#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    Core(Core),
    Library(CLOp),
}

macro_rules! operations {
    ($($(#[doc = $doc:literal])* $name:ident: $signature:ident $(($arity:literal))? => $set:ident($code:expr),)*) => {
        /// An operation with no effect. Integer arithmetic wraps. Float arithmetic is IEEE's, and the functions keep
        /// OpenCL's bounds on error.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($(#[doc = $doc])* $name,)*
        }

        impl Op {
            pub fn signature(self) -> Signature {
                match self {
                    $(Self::$name => Signature::$signature $(($arity))?,)*
                }
            }

            pub fn instruction(self) -> Instruction {
                match self {
                    $(Self::$name => Instruction::$set($code),)*
                }
            }
        }
    };
}

operations! {
    /** `a + b`. */ Add: Int(2) => Core(Core::IAdd),
    /** `a - b`. */ Sub: Int(2) => Core(Core::ISub),
    /** `a * b`. */ Mul: Int(2) => Core(Core::IMul),
    /** Signed `a / b`. A check rules out zero and `MIN / -1`, as for the next three. */ SDiv: Int(2) => Core(Core::SDiv),
    /** Unsigned `a / b`. */ UDiv: Int(2) => Core(Core::UDiv),
    /** Signed `a % b`, with the sign of `a`. */ SRem: Int(2) => Core(Core::SRem),
    /** Unsigned `a % b`. */ URem: Int(2) => Core(Core::UMod),
    /** `a << b`, where `b` is less than the width, as for the next two. */ Shl: Int(2) => Core(Core::ShiftLeftLogical),
    /** Unsigned `a >> b`. */ UShr: Int(2) => Core(Core::ShiftRightLogical),
    /** Signed `a >> b`. */ SShr: Int(2) => Core(Core::ShiftRightArithmetic),
    /** The signed minimum. */ SMin: Int(2) => Library(CLOp::s_min),
    /** The unsigned minimum. */ UMin: Int(2) => Library(CLOp::u_min),
    /** The signed maximum. */ SMax: Int(2) => Library(CLOp::s_max),
    /** The unsigned maximum. */ UMax: Int(2) => Library(CLOp::u_max),
    /** The high half of the signed product. */ SMulHi: Int(2) => Library(CLOp::s_mul_hi),
    /** The high half of the unsigned product. */ UMulHi: Int(2) => Library(CLOp::u_mul_hi),
    /** The number of set bits. */ CountOnes: Int(1) => Library(CLOp::popcount),
    /** The number of leading zeros. */ LeadingZeros: Int(1) => Library(CLOp::clz),

    /** As an offset, `a` bytes and `b` values of the accessed type. Nothing else may use it. */ Element: Int(2) => Core(Core::InBoundsPtrAccessChain),

    /** `a & b`. */ And: Bits(2) => Core(Core::BitwiseAnd),
    /** `a | b`. */ Or: Bits(2) => Core(Core::BitwiseOr),
    /** `a ^ b`. */ Xor: Bits(2) => Core(Core::BitwiseXor),
    /** `!a`. */ Not: Bits(1) => Core(Core::Not),

    /** `a == b`. */ Eq: BitsTest => Core(Core::IEqual),
    /** `a != b`. */ Ne: BitsTest => Core(Core::INotEqual),
    /** Signed `a < b`. */ SLt: IntTest => Core(Core::SLessThan),
    /** Signed `a <= b`. */ SLe: IntTest => Core(Core::SLessThanEqual),
    /** Unsigned `a < b`. */ ULt: IntTest => Core(Core::ULessThan),
    /** Unsigned `a <= b`. */ ULe: IntTest => Core(Core::ULessThanEqual),
    /** `a == b`: false for NaN. */ FEq: FloatTest => Core(Core::FOrdEqual),
    /** `a != b`: true for NaN. */ FNe: FloatTest => Core(Core::FUnordNotEqual),
    /** `a < b`: false for NaN. */ FLt: FloatTest => Core(Core::FOrdLessThan),
    /** `a <= b`: false for NaN. */ FLe: FloatTest => Core(Core::FOrdLessThanEqual),
    /** `if a { b } else { c }`. */ Select: Select => Core(Core::Select),

    /** Extends with zeros. */ UExtend: Widen => Core(Core::UConvert),
    /** Extends with the sign. */ SExtend: Widen => Core(Core::SConvert),
    /** Keeps the low bits. */ Truncate: Narrow => Core(Core::UConvert),
    /** The float nearest to a signed integer. */ SToF: IntToFloat => Core(Core::ConvertSToF),
    /** The float nearest to an unsigned integer. */ UToF: IntToFloat => Core(Core::ConvertUToF),
    /** Rounds toward zero to a signed integer. It saturates, and NaN gives 0. */ FToS: FloatToInt => Core(Core::ConvertFToS),
    /** The same, to an unsigned integer. */ FToU: FloatToInt => Core(Core::ConvertFToU),
    /** The nearest float of the other width. */ FConvert: FloatToFloat => Core(Core::FConvert),
    /** The same bits. */ Bitcast: SameSize => Core(Core::Bitcast),

    /** `a + b`. */ FAdd: Float(2) => Core(Core::FAdd),
    /** `a - b`. */ FSub: Float(2) => Core(Core::FSub),
    /** `a * b`. */ FMul: Float(2) => Core(Core::FMul),
    /** `a / b`. */ FDiv: Float(2) => Core(Core::FDiv),
    /** `a % b`, exact, with the sign of `a`. `OpFRem` leaves a zero `b` undefined. */ FRem: Float(2) => Library(CLOp::fmod),
    /** `-a`. */ FNeg: Float(1) => Core(Core::FNegate),
    /** `a * b + c`, rounded once. */ Fma: Float(3) => Library(CLOp::fma),
    /** The minimum, passing over NaN. */ FMin: Float(2) => Library(CLOp::fmin),
    /** The maximum, passing over NaN. */ FMax: Float(2) => Library(CLOp::fmax),
    /** The magnitude. */ FAbs: Float(1) => Library(CLOp::fabs),
    /** `a` with the sign of `b`. */ CopySign: Float(2) => Library(CLOp::copysign),
    /** Rounds down. */ Floor: Float(1) => Library(CLOp::floor),
    /** Rounds up. */ Ceil: Float(1) => Library(CLOp::ceil),
    /** Rounds toward zero. */ Trunc: Float(1) => Library(CLOp::trunc),
    /** Rounds, with ties away from zero. */ Round: Float(1) => Library(CLOp::round),
    /** Rounds, with ties to even. */ RoundEven: Float(1) => Library(CLOp::rint),
    /** The square root. */ Sqrt: Float(1) => Library(CLOp::sqrt),
    /** One over the square root. */ Rsqrt: Float(1) => Library(CLOp::rsqrt),
    /** The cube root. */ Cbrt: Float(1) => Library(CLOp::cbrt),
    /** `e` to the `a`. */ Exp: Float(1) => Library(CLOp::exp),
    /** 2 to the `a`. */ Exp2: Float(1) => Library(CLOp::exp2),
    /** `e` to the `a`, less one. */ ExpM1: Float(1) => Library(CLOp::expm1),
    /** The natural logarithm. */ Ln: Float(1) => Library(CLOp::log),
    /** The logarithm to base 2. */ Log2: Float(1) => Library(CLOp::log2),
    /** The logarithm to base 10. */ Log10: Float(1) => Library(CLOp::log10),
    /** The natural logarithm of `1 + a`. */ Ln1p: Float(1) => Library(CLOp::log1p),
    /** `a` to the `b`. */ Pow: Float(2) => Library(CLOp::pow),
    /** `a` to the integer `b`. */ PowInt: FloatAndInt => Library(CLOp::pown),
    /** The length of `(a, b)`. */ Hypot: Float(2) => Library(CLOp::hypot),
    /** The sine. */ Sin: Float(1) => Library(CLOp::sin),
    /** The cosine. */ Cos: Float(1) => Library(CLOp::cos),
    /** The tangent. */ Tan: Float(1) => Library(CLOp::tan),
    /** The inverse sine. */ Asin: Float(1) => Library(CLOp::asin),
    /** The inverse cosine. */ Acos: Float(1) => Library(CLOp::acos),
    /** The inverse tangent. */ Atan: Float(1) => Library(CLOp::atan),
    /** The angle of the point `(b, a)`. */ Atan2: Float(2) => Library(CLOp::atan2),
    /** The hyperbolic sine. */ Sinh: Float(1) => Library(CLOp::sinh),
    /** The hyperbolic cosine. */ Cosh: Float(1) => Library(CLOp::cosh),
    /** The hyperbolic tangent. */ Tanh: Float(1) => Library(CLOp::tanh),
    /** The inverse hyperbolic sine. */ Asinh: Float(1) => Library(CLOp::asinh),
    /** The inverse hyperbolic cosine. */ Acosh: Float(1) => Library(CLOp::acosh),
    /** The inverse hyperbolic tangent. */ Atanh: Float(1) => Library(CLOp::atanh),
    /** The error function. */ Erf: Float(1) => Library(CLOp::erf),
    /** One less the error function. */ Erfc: Float(1) => Library(CLOp::erfc),
}

impl Op {
    /// Whether the order of the two operands makes no difference.
    pub fn commutes(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | And | Or | Xor | Eq | Ne | SMin | UMin | SMax | UMax)
    }

    /// Whether its result is only bounded, so that two right ones may differ.
    pub fn is_inexact(self) -> bool {
        use Op::*;
        let rounds = matches!(self, Floor | Ceil | Trunc | Round | RoundEven);
        let is_exact = rounds || matches!(self, FRem | Fma | FMin | FMax | FAbs | CopySign | Sqrt);
        let is_float = matches!(self.signature(), Signature::Float(_) | Signature::FloatAndInt);
        is_float && matches!(self.instruction(), Instruction::Library(_)) && !is_exact
    }

    /// Whether it gives a boolean, whatever it takes.
    pub fn is_test(self) -> bool {
        matches!(self.signature(), Signature::IntTest | Signature::BitsTest | Signature::FloatTest)
    }
}
