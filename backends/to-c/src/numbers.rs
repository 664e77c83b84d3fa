//! Operations on numbers and truth values, as expressions. The variable that takes one cuts it to its width.

use falx_hal::Result;
use falx_spirv_decode::{Comparison, Conversion, FloatOp, IntOp, Math, Number, Operation, Rounding, UnaryOp, ValueId};

use crate::printer::Printer;
use crate::{Dialect, unsupported};

impl Printer<'_> {
    fn read_as(&self, number: Number, value: ValueId) -> Result<String> {
        let text = self.value(value)?;
        Ok(match (number, self.bits(value)) {
            (Number::Signed, bits) => format!("(i{bits}){text}"),
            // C would make an `int` of it, and that can overflow.
            (Number::Unsigned, 8 | 16) => format!("(u32){text}"),
            _ => text,
        })
    }

    fn infix(&self, number: Number, symbol: &str, [a, b]: [ValueId; 2]) -> Result<String> {
        Ok(format!("{} {symbol} {}", self.read_as(number, a)?, self.read_as(number, b)?))
    }

    fn float_bits(&self, value: ValueId) -> Result<String> {
        Ok(self.dialect.reinterpret(&format!("u{}", self.bits(value)), &self.value(value)?))
    }

    /// Changes the sign of a float through its bits. NVIDIA's instructions for that change a NaN's payload too.
    fn with_sign(&self, value: ValueId, change: impl FnOnce(String, String) -> Result<String>) -> Result<String> {
        let bits = self.bits(value);
        let changed = change(self.float_bits(value)?, self.literal(&format!("u{bits}"), 1 << (bits - 1)))?;
        Ok(self.dialect.reinterpret(self.type_of(value)?, &changed))
    }

    pub fn arithmetic(&self, operation: &Operation, result: ValueId) -> Result<String> {
        let ty = self.type_of(result)?;
        match *operation {
            Operation::Copy(value) | Operation::Bitcast(value) if self.type_of(value)? == ty => self.value(value),
            Operation::Bitcast(value) => Ok(self.dialect.reinterpret(ty, &self.value(value)?)),
            Operation::Unary(UnaryOp::Not, value) if ty == "bool" => Ok(format!("!{}", self.value(value)?)),
            Operation::Unary(UnaryOp::Not, value) => Ok(format!("~{}", self.read_as(Number::Unsigned, value)?)),
            Operation::Unary(UnaryOp::FNegate, value) => {
                self.with_sign(value, |bits, sign| Ok(format!("{bits} ^ {sign}")))
            }
            Operation::Math(Math::fabs, ref operands) => {
                self.with_sign(operands[0], |bits, sign| Ok(format!("{bits} & ~{sign}")))
            }
            Operation::Math(Math::copysign, ref operands) => self.with_sign(operands[0], |bits, sign| {
                Ok(format!("({bits} & ~{sign}) | ({} & {sign})", self.float_bits(operands[1])?))
            }),
            Operation::Int { op: op @ (IntOp::Add | IntOp::Sub | IntOp::Mul), operands, .. } if ty == "u16" => {
                let symbol = match op {
                    IntOp::Add => "+",
                    IntOp::Sub => "-",
                    _ => "*",
                };
                Ok(format!("in_32_bits({})", self.infix(Number::Unsigned, symbol, operands)?))
            }
            Operation::Int { op, operands, .. } => {
                let (number, symbol) = match op {
                    IntOp::Add => (Number::Unsigned, "+"),
                    IntOp::Sub => (Number::Unsigned, "-"),
                    IntOp::Mul => (Number::Unsigned, "*"),
                    IntOp::UDiv => (Number::Unsigned, "/"),
                    IntOp::UMod => (Number::Unsigned, "%"),
                    IntOp::And => (Number::Unsigned, "&"),
                    IntOp::Or => (Number::Unsigned, "|"),
                    IntOp::Xor => (Number::Unsigned, "^"),
                    IntOp::ShiftLeft => (Number::Unsigned, "<<"),
                    IntOp::ShiftRightLogical => (Number::Unsigned, ">>"),
                    IntOp::SDiv => (Number::Signed, "/"),
                    IntOp::SRem => (Number::Signed, "%"),
                    IntOp::ShiftRightArithmetic => (Number::Signed, ">>"),
                    IntOp::SMod => return unsupported(op),
                };
                self.infix(number, symbol, operands)
            }
            Operation::Float(FloatOp::Add, operands) => self.infix(Number::Float, "+", operands),
            Operation::Float(FloatOp::Sub, operands) => self.infix(Number::Float, "-", operands),
            Operation::Float(FloatOp::Mul, operands) => self.infix(Number::Float, "*", operands),
            Operation::Float(FloatOp::Div, operands) => self.infix(Number::Float, "/", operands),
            Operation::Compare(comparison, operands) => self.compare(comparison, operands),
            Operation::Convert(conversion, value) => self.convert(conversion, value, result),
            Operation::Select { condition, operands: [a, b] } => {
                Ok(format!("{} ? {} : {}", self.value(condition)?, self.value(a)?, self.value(b)?))
            }
            Operation::Math(function, ref operands) if ty.starts_with('f') => {
                self.float_function(function, operands, ty)
            }
            Operation::Math(function, ref operands) => self.integer_function(function, operands),
            _ => unsupported(operation),
        }
    }

    fn compare(&self, comparison: Comparison, operands: [ValueId; 2]) -> Result<String> {
        let Comparison { number, less, equal, greater, unordered } = comparison;
        // Of C's operators only `!=` holds for NaN.
        let symbol = match (less, equal, greater) {
            _ if number == Number::Float && unordered != (less && greater) => return unsupported(comparison),
            (true, false, false) => "<",
            (true, true, false) => "<=",
            (false, true, false) => "==",
            (false, true, true) => ">=",
            (false, false, true) => ">",
            (true, false, true) => "!=",
            _ => return unsupported(comparison),
        };
        self.infix(number, symbol, operands)
    }

    fn convert(&self, conversion: Conversion, value: ValueId, result: ValueId) -> Result<String> {
        let (text, bits) = (self.read_as(conversion.from, value)?, self.bits(result));
        match conversion {
            Conversion {
                from: Number::Float,
                to: to @ (Number::Signed | Number::Unsigned),
                rounding: Rounding::RTZ,
                ..
            } => {
                let (from, ty, all) = (self.type_of(value)?, self.type_of(result)?, u64::MAX >> (64 - bits));
                let (letter, least, greatest) =
                    if to == Number::Signed { ('i', all / 2 + 1, all / 2) } else { ('u', 0, all) };
                // Both are zero or a power of two, and so exact.
                let [low, high] = [0.0 - least as f64, (u128::from(greatest) + 1) as f64].map(|bound| {
                    self.literal(from, if from == "f32" { (bound as f32).to_bits().into() } else { bound.to_bits() })
                });
                let [least, greatest, zero] = [least, greatest, 0].map(|bits| self.literal(ty, bits));
                Ok(format!(
                    "{text} >= {high} ? {greatest} : {text} > {low} ? ({ty})({letter}{bits}){text} : {text} <= {low} ? {least} : {zero}"
                ))
            }
            Conversion { to: Number::Float, rounding: Rounding::RTE, .. }
            | Conversion {
                from: Number::Signed | Number::Unsigned,
                to: Number::Signed | Number::Unsigned,
                saturated: false,
                ..
            } => Ok(format!("({}){text}", self.type_of(result)?)),
            _ => unsupported(conversion),
        }
    }

    fn integer_function(&self, function: Math, operands: &[ValueId]) -> Result<String> {
        let is_signed = matches!(function, Math::s_min | Math::s_max | Math::s_mul_hi);
        let (number, letter) = if is_signed { (Number::Signed, 'i') } else { (Number::Unsigned, 'u') };
        let texts: Vec<String> = operands.iter().map(|&it| self.read_as(number, it)).collect::<Result<_>>()?;
        let (bits, pick) =
            (self.bits(operands[0]), |opencl: &'static str, cuda: &'static str| self.dialect.pick(opencl, cuda));
        Ok(match (function, &texts[..]) {
            (Math::s_min | Math::u_min, [a, b]) => format!("{a} < {b} ? {a} : {b}"),
            (Math::s_max | Math::u_max, [a, b]) => format!("{a} < {b} ? {b} : {a}"),
            (Math::s_mul_hi, [a, b]) if bits == 64 => format!("{}({a}, {b})", pick("mul_hi", "__mul64hi")),
            (Math::u_mul_hi, [a, b]) if bits == 64 => format!("{}({a}, {b})", pick("mul_hi", "__umul64hi")),
            (Math::s_mul_hi | Math::u_mul_hi, [a, b]) => format!("({letter}64){a} * {b} >> {bits}"),
            (Math::popcount, [a]) if bits == 64 => format!("{}({a})", pick("popcount", "__popcll")),
            (Math::popcount, [a]) => format!("{}({a})", pick("popcount", "__popc")),
            (Math::clz, [a]) if bits == 64 => format!("{}({a})", pick("clz", "__clzll")),
            (Math::clz, [a]) => format!("{}({a}) - {}", pick("clz", "__clz"), 32 - bits),
            _ => return unsupported(function),
        })
    }

    fn float_function(&self, function: Math, operands: &[ValueId], ty: &str) -> Result<String> {
        use Math::*;
        let texts: Vec<String> = operands.iter().map(|&it| self.value(it)).collect::<Result<_>>()?;
        Ok(match (function, &texts[..]) {
            (pown, [a, n]) if self.dialect != Dialect::Cuda => format!("pown({a}, (i32){n})"),
            // Floats this large are whole already. PoCL drops the code that follows its `rint` of such a constant.
            (floor | ceil | trunc | round | rint, [a]) if self.dialect != Dialect::Cuda => {
                format!(
                    "fabs({a}) < {} ? {function:?}({a}) : {a}",
                    if ty == "f32" { "8388608.0f" } else { "4503599627370496.0" }
                )
            }
            // An `f32` cannot hold every exponent, and CUDA's own power of an integer is a loose product.
            (pown, [a, n]) => format!("({ty})pow((f64){a}, (f64)(i32){n})"),
            (
                fmod | fma | fmin | fmax | floor | ceil | trunc | round | rint | sqrt | rsqrt | cbrt | exp | exp2
                | expm1 | log | log2 | log10 | log1p | pow | hypot | sin | cos | tan | asin | acos | atan | atan2
                | sinh | cosh | tanh | asinh | acosh | atanh | erf | erfc,
                _,
            ) => format!(
                "{function:?}{}({})",
                self.dialect.pick("", if ty == "f32" { "f" } else { "" }),
                texts.join(", ")
            ),
            _ => return unsupported(function),
        })
    }
}
