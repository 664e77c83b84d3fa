//! The table of operations. The verifier, the text form, constant folding, the SPIR-V emitter and reader, and the
//! kernel fuzzer all take an operation from its row here.

use spirv::{Op as Core, OpenclStd100Op as Library};

use crate::{Half, Type};

macro_rules! operations {
    ($(
        $(#[doc = $doc:literal])*
        $name:ident: $signature:ident $(($arity:literal))?, $property:ident,
        $set:ident::$code:ident $(or $on_booleans:ident)? $(, $fold:expr)?;
    )*) => {
        /// An operation with no side effect, on operands `a`, `b` and `c`. Integer arithmetic wraps. Float arithmetic
        /// follows IEEE 754, and the float functions keep OpenCL's bounds on error.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($(#[doc = $doc])* $name,)*
        }

        impl Op {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            const ROWS: &[Row] = &[$(Row {
                signature: Signature::$signature $(($arity))?,
                property: Property::$property,
                spirv: Spirv::$set($set::$code),
                on_booleans: operations!(@option $(Core::$on_booleans)?),
                fold: operations!(@option $(|constants| constants.apply($fold))?),
            }),*];
        }
    };
    (@option) => { None };
    (@option $value:expr) => { Some($value) };
}

// A row has the name, the signature, the property, the SPIR-V instruction (`or` the one for booleans), and how to
// fold constants. Only an operation with one exact result has a fold.
operations! {
    /** `a`. */ Copy: Any, Plain, Core::CopyObject, |k| k.a;
    /** `if a { b } else { c }`. */ Select: Select, Plain, Core::Select, |k| if k.a != 0 { k.b } else { k.c };

    /** `a + b`. */ Add: Int(2), Commutes, Core::IAdd, |k| k.a.wrapping_add(k.b);
    /** `a - b`. */ Sub: Int(2), Plain, Core::ISub, |k| k.a.wrapping_sub(k.b);
    /** `a * b`. */ Mul: Int(2), Commutes, Core::IMul, |k| k.a.wrapping_mul(k.b);
    /** Signed `a / b`. */ SDiv: Int(2), Divides, Core::SDiv, |k| k.sa.checked_div(k.sb);
    /** Unsigned `a / b`. */ UDiv: Int(2), Divides, Core::UDiv, |k| k.a.checked_div(k.b);
    /** Signed `a % b`, with the sign of `a`. */ SRem: Int(2), Divides, Core::SRem, |k| k.sa.checked_rem(k.sb);
    /** Unsigned `a % b`. */ URem: Int(2), Divides, Core::UMod, |k| k.a.checked_rem(k.b);
    /** `a ^ b`. */ Xor: Bits(2), Commutes, Core::BitwiseXor or LogicalNotEqual, |k| k.a ^ k.b;
    /** `a & b`. */ And: Bits(2), Commutes, Core::BitwiseAnd or LogicalAnd, |k| k.a & k.b;
    /** `a | b`. */ Or: Bits(2), Commutes, Core::BitwiseOr or LogicalOr, |k| k.a | k.b;
    /** `!a`. */ Not: Bits(1), Plain, Core::Not or LogicalNot, |k| !k.a;
    /** `a << b`. */ Shl: Shift, Plain, Core::ShiftLeftLogical, |k| k.count().map(|count| k.a << count);
    /** Unsigned `a >> b`. */ UShr: Shift, Plain, Core::ShiftRightLogical, |k| k.count().map(|count| k.a >> count);
    /** Signed `a >> b`. */ SShr: Shift, Plain, Core::ShiftRightArithmetic, |k| k.count().map(|count| k.sa >> count);
    /** The signed minimum. */ SMin: Int(2), Commutes, Library::s_min, |k| k.sa.min(k.sb);
    /** The unsigned minimum. */ UMin: Int(2), Commutes, Library::u_min, |k| k.a.min(k.b);
    /** The signed maximum. */ SMax: Int(2), Commutes, Library::s_max, |k| k.sa.max(k.sb);
    /** The unsigned maximum. */ UMax: Int(2), Commutes, Library::u_max, |k| k.a.max(k.b);
    /** The high half of the signed product. */
    SMulHi: Int(2), Plain, Library::s_mul_hi, |k| ((i128::from(k.sa) * i128::from(k.sb)) >> k.from.bits()) as u64;
    /** The high half of the unsigned product. */
    UMulHi: Int(2), Plain, Library::u_mul_hi, |k| ((u128::from(k.a) * u128::from(k.b)) >> k.from.bits()) as u64;
    /** The number of set bits. */ CountOnes: Int(1), Plain, Library::popcount, |k| k.a.count_ones();
    /** The number of leading zeros. */
    LeadingZeros: Int(1), Plain, Library::clz, |k| k.a.leading_zeros() + k.from.bits() - 64;
    /** The sum of the four products of the signed bytes of `a` and `b`. */
    SDot: PackedDot, Commutes, Core::SDot, |k| k.dot([true, true]);
    /** The same for unsigned bytes. */ UDot: PackedDot, Commutes, Core::UDot, |k| k.dot([false, false]);
    /** The same for the signed bytes of `a` and the unsigned bytes of `b`. */
    SUDot: PackedDot, Plain, Core::SUDot, |k| k.dot([true, false]);
    /** The offset of `a` bytes plus `b` values of the accessed type. Only an access may use it. */
    Element: Int(2), Plain, Core::InBoundsPtrAccessChain;

    /** `a == b`. */ Eq: BitsTest, Commutes, Core::IEqual or LogicalEqual, |k| k.a == k.b;
    /** `a != b`. */ Ne: BitsTest, Commutes, Core::INotEqual or LogicalNotEqual, |k| k.a != k.b;
    /** Signed `a < b`. */ SLt: IntTest, Plain, Core::SLessThan, |k| k.sa < k.sb;
    /** Signed `a <= b`. */ SLe: IntTest, Plain, Core::SLessThanEqual, |k| k.sa <= k.sb;
    /** Unsigned `a < b`. */ ULt: IntTest, Plain, Core::ULessThan, |k| k.a < k.b;
    /** Unsigned `a <= b`. */ ULe: IntTest, Plain, Core::ULessThanEqual, |k| k.a <= k.b;
    /** `a < b`: false for NaN. */ FLt: FloatTest, Plain, Core::FOrdLessThan, |k| k.fa < k.fb;
    /** `a <= b`: false for NaN. */ FLe: FloatTest, Plain, Core::FOrdLessThanEqual, |k| k.fa <= k.fb;
    /** `a == b`: false for NaN. */ FEq: FloatTest, Plain, Core::FOrdEqual, |k| k.fa == k.fb;
    /** `a != b`: true for NaN. */ FNe: FloatTest, Plain, Core::FUnordNotEqual, |k| k.fa != k.fb;

    /** Extends with zeros. */ UExtend: Widen, Plain, Core::UConvert, |k| k.a;
    /** Extends with the sign. */ SExtend: Widen, Plain, Core::SConvert, |k| k.sa;
    /** Keeps the low bits. */ Truncate: Narrow, Plain, Core::UConvert, |k| k.a;
    /** The float nearest to a signed integer. */
    SToF: IntToFloat, Plain, Core::ConvertSToF, |k| k.by_width(k.sa as f32, k.sa as f64);
    /** The float nearest to an unsigned integer. */
    UToF: IntToFloat, Plain, Core::ConvertUToF, |k| k.by_width(k.a as f32, k.a as f64);
    /** Rounds toward zero to a signed integer. It saturates, and NaN gives 0. */
    FToS: FloatToInt, Plain, Core::ConvertFToS, |k| (k.fa as i64).clamp(!k.greatest_signed(), k.greatest_signed());
    /** Rounds toward zero to an unsigned integer. It saturates, and NaN gives 0. */
    FToU: FloatToInt, Plain, Core::ConvertFToU, |k| (k.fa as u64).min(k.to.mask());
    /** The nearest float of the other width. */ FConvert: FloatToFloat, Plain, Core::FConvert, |k| k.fa;
    /** The value of an `f16`. */ F16ToF32: FromHalf, Plain, Core::FConvert, |k| Half::F16.widen(k.a as u16);
    /** The nearest `f16`. */ F32ToF16: ToHalf, Plain, Core::FConvert, |k| Half::F16.narrow(k.a as u32);
    /** The value of a `bf16`. */
    Bf16ToF32: FromHalf, Plain, Core::ConvertBF16ToFINTEL, |k| Half::Bf16.widen(k.a as u16);
    /** The nearest `bf16`. */ F32ToBf16: ToHalf, Plain, Core::ConvertFToBF16INTEL, |k| Half::Bf16.narrow(k.a as u32);
    /** The same bits as another type. */ Bitcast: SameSize, Plain, Core::Bitcast, |k| k.a;

    /** Lane `b` of the vector `a`. */ Extract: Extract, Plain, Core::VectorExtractDynamic;
    /** The vector `a` with `b` in lane `c`. */ Insert: Insert, Plain, Core::VectorInsertDynamic;

    /** `a + b`. */ FAdd: Float(2), Plain, Core::FAdd, |k| k.fa + k.fb;
    /** `a - b`. */ FSub: Float(2), Plain, Core::FSub, |k| k.fa - k.fb;
    /** `a * b`. */ FMul: Float(2), Plain, Core::FMul, |k| k.fa * k.fb;
    /** `a / b`. */ FDiv: Float(2), Plain, Core::FDiv, |k| k.fa / k.fb;
    /** `a % b`, with the sign of `a`. It is not `OpFRem`, which is undefined for a zero `b`. */
    FRem: Float(2), Plain, Library::fmod, |k| k.fa % k.fb;
    /** `-a`. */ FNeg: Float(1), Plain, Core::FNegate, |k| k.a ^ k.to.sign_bit();
    /** `a * b + c`, rounded once. */
    Fma: Float(3), Plain, Library::fma,
        |k| k.by_width((k.fa as f32).mul_add(k.fb as f32, k.fc as f32), k.fa.mul_add(k.fb, k.fc));
    /** The minimum, which ignores a NaN. */ FMin: Float(2), Plain, Library::fmin, |k| k.fa.min(k.fb);
    /** The maximum, which ignores a NaN. */ FMax: Float(2), Plain, Library::fmax, |k| k.fa.max(k.fb);
    /** The magnitude. */ FAbs: Float(1), Plain, Library::fabs, |k| k.a & !k.to.sign_bit();
    /** `a` with the sign of `b`. */
    CopySign: Float(2), Plain, Library::copysign, |k| k.a & !k.to.sign_bit() | k.b & k.to.sign_bit();
    /** Rounds down. */ Floor: Float(1), Plain, Library::floor, |k| k.fa.floor();
    /** Rounds up. */ Ceil: Float(1), Plain, Library::ceil, |k| k.fa.ceil();
    /** Rounds toward zero. */ Trunc: Float(1), Plain, Library::trunc, |k| k.fa.trunc();
    /** Rounds, with ties away from zero. */ Round: Float(1), Plain, Library::round, |k| k.fa.round();
    /** Rounds, with ties to even. */ RoundEven: Float(1), Plain, Library::rint, |k| k.fa.round_ties_even();
    /** The square root. */ Sqrt: Float(1), Plain, Library::sqrt, |k| k.fa.sqrt();

    /** One over the square root. */ Rsqrt: Float(1), Plain, Library::rsqrt;
    /** The cube root. */ Cbrt: Float(1), Plain, Library::cbrt;
    /** `e` to the `a`. */ Exp: Float(1), Plain, Library::exp;
    /** 2 to the `a`. */ Exp2: Float(1), Plain, Library::exp2;
    /** `e` to the `a`, less one. */ ExpM1: Float(1), Plain, Library::expm1;
    /** The natural logarithm. */ Ln: Float(1), Plain, Library::log;
    /** The logarithm to base 2. */ Log2: Float(1), Plain, Library::log2;
    /** The logarithm to base 10. */ Log10: Float(1), Plain, Library::log10;
    /** The natural logarithm of `1 + a`. */ Ln1p: Float(1), Plain, Library::log1p;
    /** `a` to the `b`. */ Pow: Float(2), Plain, Library::pow;
    /** `a` to the integer `b`. */ PowInt: FloatAndInt, Plain, Library::pown;
    /** The length of `(a, b)`. */ Hypot: Float(2), Plain, Library::hypot;
    /** The sine. */ Sin: Float(1), Plain, Library::sin;
    /** The cosine. */ Cos: Float(1), Plain, Library::cos;
    /** The tangent. */ Tan: Float(1), Plain, Library::tan;
    /** The inverse sine. */ Asin: Float(1), Plain, Library::asin;
    /** The inverse cosine. */ Acos: Float(1), Plain, Library::acos;
    /** The inverse tangent. */ Atan: Float(1), Plain, Library::atan;
    /** The angle of the point `(b, a)`. */ Atan2: Float(2), Plain, Library::atan2;
    /** The hyperbolic sine. */ Sinh: Float(1), Plain, Library::sinh;
    /** The hyperbolic cosine. */ Cosh: Float(1), Plain, Library::cosh;
    /** The hyperbolic tangent. */ Tanh: Float(1), Plain, Library::tanh;
    /** The inverse hyperbolic sine. */ Asinh: Float(1), Plain, Library::asinh;
    /** The inverse hyperbolic cosine. */ Acosh: Float(1), Plain, Library::acosh;
    /** The inverse hyperbolic tangent. */ Atanh: Float(1), Plain, Library::atanh;
    /** The error function. */ Erf: Float(1), Plain, Library::erf;
    /** One less the error function. */ Erfc: Float(1), Plain, Library::erfc;
    /** The gamma function. */ Gamma: Float(1), Plain, Library::tgamma;
    /** The natural logarithm of the gamma function's magnitude. */ LnGamma: Float(1), Plain, Library::lgamma;
}

struct Row {
    signature: Signature,
    property: Property,
    spirv: Spirv,
    on_booleans: Option<Core>,
    fold: Option<fn(&Constants) -> Option<u64>>,
}

/// The types that an operation takes and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    /// One value, to its own type.
    Any,
    /// A boolean and two values of one type, to that type.
    Select,
    /// This many integers of one type, to that type.
    Int(usize),
    /// This many integers or booleans of one type, to that type.
    Bits(usize),
    /// Two integers of one type, to that type. The second must be less than the width.
    Shift,
    /// This many floats of one type, to that type.
    Float(usize),
    /// A float and an `I32`, to that float type.
    FloatAndInt,
    /// Two integers of one type, to a boolean.
    IntTest,
    /// Two integers of one type or two booleans, to a boolean.
    BitsTest,
    /// Two floats of one type, to a boolean.
    FloatTest,
    /// An integer, to a wider one.
    Widen,
    /// An integer, to a narrower one.
    Narrow,
    /// An integer, to a float.
    IntToFloat,
    /// A float, to an integer.
    FloatToInt,
    /// A float, to the other float type.
    FloatToFloat,
    /// The bits of a [`Half`] in an `I16`, to an `F32`.
    FromHalf,
    /// An `F32`, to the bits of a [`Half`] in an `I16`.
    ToHalf,
    /// Two `I32`s that each hold four bytes, to an `I32`.
    PackedDot,
    /// A number, to another number type of the same size.
    SameSize,
    /// A vector and a constant `I32`, to the type of a lane.
    Extract,
    /// A vector, a value for one lane and a constant `I32`, to that vector type.
    Insert,
}

impl Signature {
    pub fn arity(self) -> usize {
        match self {
            Self::Int(count) | Self::Bits(count) | Self::Float(count) => count,
            Self::Select | Self::Insert => 3,
            Self::Shift | Self::FloatAndInt | Self::IntTest | Self::BitsTest | Self::FloatTest | Self::Extract => 2,
            Self::PackedDot => 2,
            _ => 1,
        }
    }

    /// Whether operands and a result of these types fit it.
    pub fn fits(self, args: &[Type], result: Type) -> bool {
        let are_alike = args.len() == self.arity() && args.iter().all(|&ty| ty == result);
        let is_bits = |ty: Type| ty.is_int() || ty == Type::Bool;
        let is_number = |ty: Type| ty.is_int() || ty.is_float();
        match (self, args) {
            (Self::Any, _) => are_alike,
            (Self::Select, &[Type::Bool, a, b]) => a == result && b == result && !result.is_vector(),
            (Self::Int(_) | Self::Shift, _) => are_alike && result.is_int(),
            (Self::Bits(_), _) => are_alike && is_bits(result),
            (Self::Float(_), _) => are_alike && result.is_float(),
            (Self::FloatAndInt, &[a, Type::I32]) => a == result && a.is_float(),
            (Self::IntTest, &[a, b]) => a == b && a.is_int() && result == Type::Bool,
            (Self::BitsTest, &[a, b]) => a == b && is_bits(a) && result == Type::Bool,
            (Self::FloatTest, &[a, b]) => a == b && a.is_float() && result == Type::Bool,
            (Self::Widen, &[a]) => a.is_int() && result.is_int() && a < result,
            (Self::Narrow, &[a]) => a.is_int() && result.is_int() && a > result,
            (Self::IntToFloat, &[a]) => a.is_int() && result.is_float(),
            (Self::FloatToInt, &[a]) => a.is_float() && result.is_int(),
            (Self::FloatToFloat, &[a]) => a.is_float() && result.is_float() && a != result,
            (Self::FromHalf, &[Type::I16]) => result == Type::F32,
            (Self::ToHalf, &[Type::F32]) => result == Type::I16,
            (Self::PackedDot, _) => are_alike && result == Type::I32,
            (Self::SameSize, &[a]) => is_number(a) && is_number(result) && a != result && a.bytes() == result.bytes(),
            (Self::Extract, &[a, Type::I32]) => a.is_vector() && a.lane() == result,
            (Self::Insert, &[a, b, Type::I32]) => a.is_vector() && a.lane() == b && a == result,
            _ => false,
        }
    }
}

/// What a pass may or may not do with an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Property {
    Plain,
    Commutes,
    Divides,
}

/// The SPIR-V instruction of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spirv {
    Core(Core),
    /// A function of `OpenCL.std`.
    Library(Library),
}

impl Op {
    fn row(self) -> &'static Row {
        &Self::ROWS[self as usize]
    }

    pub fn signature(self) -> Signature {
        self.row().signature
    }

    /// Its SPIR-V instruction, where its first operand has this type.
    pub fn spirv(self, operand: Type) -> Spirv {
        self.row().on_booleans.filter(|_| operand == Type::Bool).map_or(self.row().spirv, Spirv::Core)
    }

    /// The operation that a SPIR-V instruction with operands and a result of these types stands for.
    pub fn from_spirv(spirv: Spirv, args: &[Type], result: Type) -> Option<Self> {
        let first = *args.first()?;
        Self::ALL.iter().copied().rfind(|op| op.spirv(first) == spirv && op.signature().fits(args, result))
    }

    pub fn commutes(self) -> bool {
        self.row().property == Property::Commutes
    }

    /// Whether it is an integer division or remainder. One may trap on zero and on `MIN / -1`, so it must stay behind
    /// the check that rules those out.
    pub fn divides(self) -> bool {
        self.row().property == Property::Divides
    }

    /// Whether it is a comparison.
    pub fn is_test(self) -> bool {
        matches!(self.signature(), Signature::IntTest | Signature::BitsTest | Signature::FloatTest)
    }

    /// Whether it has a fold, and so one exact result.
    pub fn is_exact(self) -> bool {
        self.row().fold.is_some()
    }

    /// Whether it is a float function that only keeps a bound on its error, so that two right results may differ.
    pub fn is_inexact(self) -> bool {
        !self.is_exact() && matches!(self.signature(), Signature::Float(_) | Signature::FloatAndInt)
    }

    /// Folds constant operands, the first of which has type `from`, into the bits of a constant of type `to`.
    ///
    /// Returns `None` if the operation has no fold, or is undefined for these operands.
    pub fn evaluate(self, from: Type, [a, b, c]: [u64; 3], to: Type) -> Option<u64> {
        let fold = self.row().fold.filter(|_| !from.is_vector())?;
        let [sa, sb] = [a, b].map(|bits| from.signed(bits));
        let [fa, fb, fc] = [a, b, c].map(|bits| from.float(bits));
        Some(fold(&Constants { from, to, a, b, c, sa, sb, fa, fb, fc })? & to.mask())
    }
}

impl Half {
    /// The operation that converts it to an `F32`.
    pub fn widening(self) -> Op {
        [Op::F16ToF32, Op::Bf16ToF32][self as usize]
    }

    /// The operation that rounds an `F32` to it.
    pub fn narrowing(self) -> Op {
        [Op::F32ToF16, Op::F32ToBf16][self as usize]
    }

    /// The format that `op` converts from or to, if any.
    pub fn converted_by(op: Op) -> Option<Self> {
        Self::ALL.into_iter().find(|half| op == half.widening() || op == half.narrowing())
    }
}

/// The operands of a fold: as unsigned bits, as signed integers, and as floats.
///
/// An `f32` is widened to `f64`, and an `f64` result is rounded to the result's type. Rounding twice in this way gives
/// the correctly rounded `f32` for sums, products, quotients and square roots.
struct Constants {
    from: Type,
    to: Type,
    a: u64,
    b: u64,
    c: u64,
    sa: i64,
    sb: i64,
    fa: f64,
    fb: f64,
    fc: f64,
}

impl Constants {
    fn apply<R: Folded>(&self, fold: impl Fn(&Self) -> R) -> Option<u64> {
        fold(self).bits(self.to)
    }

    /// The count of a shift, if it is less than the width.
    fn count(&self) -> Option<u64> {
        (self.b < self.from.bits().into()).then_some(self.b)
    }

    /// The dot product of the four low bytes of `a` and of `b`, each of which is signed or not.
    fn dot(&self, [a_is_signed, b_is_signed]: [bool; 2]) -> i64 {
        let byte = |word: u64, k: u32, is_signed: bool| {
            if is_signed { Type::I8.signed(word >> (8 * k)) } else { (word >> (8 * k) & 0xff) as i64 }
        };
        (0..4).map(|k| byte(self.a, k, a_is_signed) * byte(self.b, k, b_is_signed)).sum()
    }

    fn greatest_signed(&self) -> i64 {
        (self.to.mask() / 2) as i64
    }

    /// Picks the result that was computed in the result's own type, where rounding twice would be wrong.
    fn by_width(&self, single: f32, double: f64) -> f64 {
        if self.to == Type::F32 { single.into() } else { double }
    }
}

/// What a fold may return.
trait Folded {
    fn bits(self, ty: Type) -> Option<u64>;
}

macro_rules! integers_are_folded {
    ($($integer:ty),*) => {$(
        impl Folded for $integer {
            fn bits(self, _: Type) -> Option<u64> {
                Some(self as u64)
            }
        }
    )*};
}

integers_are_folded!(bool, u16, u32, u64, i64);

impl Folded for f64 {
    fn bits(self, ty: Type) -> Option<u64> {
        Some(ty.float_bits(self))
    }
}

impl<R: Folded> Folded for Option<R> {
    fn bits(self, ty: Type) -> Option<u64> {
        self?.bits(ty)
    }
}
