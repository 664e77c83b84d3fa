//! SPIR-V's arithmetic in a kernel's fewer operations and types.

use falx_hal::Result;
use falx_spirv_decode::{Comparison, Conversion, FloatOp, IntOp, Math, Number, Operation, Rounding, UnaryOp, ValueId};

use super::import::{Importer, foreign};
use super::{Kind, Value};
use crate::math::Function;
use crate::op::{Op, Type};

/// The highest power that is multiplied out. Each product adds half an ULP of error, and 16 are allowed.
const MULTIPLIED_POWER: u64 = 8;

impl Importer<'_> {
    /// An operation that gives a truth value, or the type of its last operand.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = if op.is_test() { Type::Bool } else { self.kernel.ty(args[args.len() - 1]) };
        self.define(Kind::Op(op), ty, args)
    }

    pub fn op_with(&mut self, op: Op, value: Value, bits: u64) -> Value {
        if matches!((op, bits), (Op::Add, 0) | (Op::Mul, 1)) {
            return value;
        }
        let constant = self.kernel.constant(self.kernel.ty(value), bits);
        self.op(op, &[value, constant])
    }

    fn float(&mut self, ty: Type, number: f64) -> Value {
        self.kernel.constant(ty, ty.float_bits(number))
    }

    /// An integer as another type, through `extension` if that is wider.
    pub fn resize(&mut self, value: Value, extension: Op, to: Type) -> Value {
        match self.kernel.ty(value) {
            from if from == to => value,
            Type::I64 => self.define(Kind::Op(Op::Truncate), to, &[value]),
            _ => self.define(Kind::Op(extension), to, &[value]),
        }
    }

    /// An integer whose sign fills the bits above its width.
    pub fn signed(&mut self, id: ValueId) -> Result<Value> {
        let (value, width) = (self.value(id)?, u64::from(self.width(id)));
        if !matches!(width, 8 | 16) {
            return Ok(value);
        }
        let high = self.op_with(Op::Shl, value, 32 - width);
        Ok(self.op_with(Op::SShr, high, 32 - width))
    }

    /// Clears the bits above a width.
    fn wrapped(&mut self, value: Value, width: u32) -> Value {
        if matches!(width, 8 | 16) { self.op_with(Op::And, value, (1 << width) - 1) } else { value }
    }

    fn pair(&mut self, [a, b]: [ValueId; 2], is_signed: bool) -> Result<[Value; 2]> {
        Ok(if is_signed { [self.signed(a)?, self.signed(b)?] } else { [self.value(a)?, self.value(b)?] })
    }

    pub fn operation(&mut self, operation: &Operation, result: ValueId) -> Result<Value> {
        let (ty, width) = (self.type_of(result)?, self.width(result));
        Ok(match *operation {
            Operation::Bitcast(id) => {
                let value = self.value(id)?;
                if self.kernel.ty(value) == ty { value } else { self.define(Kind::Op(Op::Bitcast), ty, &[value]) }
            }
            Operation::Unary(op @ (UnaryOp::Not | UnaryOp::FNegate), id) => {
                let value = self.value(id)?;
                let value = self.op(if op == UnaryOp::Not { Op::Not } else { Op::FNeg }, &[value]);
                self.wrapped(value, width)
            }
            Operation::Int { op, operands, .. } => self.integer(op, operands, width)?,
            Operation::Float(op, operands) => {
                let operands = self.pair(operands, false)?;
                self.arithmetic(op, operands)?
            }
            Operation::Compare(comparison, operands) => self.compare(comparison, operands)?,
            Operation::Convert(conversion, id) => self.convert(conversion, id, ty, width)?,
            Operation::Select { condition, operands: [yes, no] } => {
                let args = self.values(&[condition, yes, no])?;
                self.op(Op::Select, &args)
            }
            Operation::Math(function, ref operands) if ty.is_float() => {
                let args = self.values(operands)?;
                self.float_function(function, &args, ty)?
            }
            Operation::Math(function, ref operands) => self.integer_function(function, operands, width)?,
            _ => return Err(foreign(format_args!("{operation:?}"))),
        })
    }

    fn integer(&mut self, op: IntOp, operands: [ValueId; 2], width: u32) -> Result<Value> {
        let op = match op {
            IntOp::Add => Op::Add,
            IntOp::Sub => Op::Sub,
            IntOp::Mul => Op::Mul,
            IntOp::UDiv => Op::UDiv,
            IntOp::SDiv => Op::SDiv,
            IntOp::UMod => Op::URem,
            IntOp::SRem => Op::SRem,
            IntOp::And => Op::And,
            IntOp::Or => Op::Or,
            IntOp::Xor => Op::Xor,
            IntOp::ShiftLeft => Op::Shl,
            IntOp::ShiftRightLogical => Op::UShr,
            IntOp::ShiftRightArithmetic => Op::SShr,
            IntOp::SMod => return Err(foreign("OpSMod")),
        };
        let a = if matches!(op, Op::SDiv | Op::SRem | Op::SShr) { Self::signed } else { Self::value };
        let b = if matches!(op, Op::SDiv | Op::SRem) { Self::signed } else { Self::value };
        let (a, b) = (a(self, operands[0])?, b(self, operands[1])?);
        let b = self.resize(b, Op::UExtend, self.kernel.ty(a));
        let value = self.op(op, &[a, b]);
        let stays_narrow = matches!(op, Op::UDiv | Op::URem | Op::And | Op::Or | Op::Xor | Op::UShr);
        Ok(if stays_narrow { value } else { self.wrapped(value, width) })
    }

    fn arithmetic(&mut self, op: FloatOp, [a, b]: [Value; 2]) -> Result<Value> {
        Ok(match (op, self.products.get(&a).copied(), self.products.get(&b).copied()) {
            (FloatOp::Add, Some([x, y]), _) => self.op(Op::Fma, &[x, y, b]),
            (FloatOp::Add, _, Some([x, y])) => self.op(Op::Fma, &[x, y, a]),
            (FloatOp::Sub, _, Some([x, y])) => {
                let x = self.op(Op::FNeg, &[x]);
                self.op(Op::Fma, &[x, y, a])
            }
            (FloatOp::Add, ..) => self.op(Op::FAdd, &[a, b]),
            (FloatOp::Sub, ..) => self.op(Op::FSub, &[a, b]),
            (FloatOp::Div, ..) => self.op(Op::FDiv, &[a, b]),
            (FloatOp::Mul, ..) => {
                let product = self.op(Op::FMul, &[a, b]);
                self.products.extend(self.contracts.then_some((product, [a, b])));
                product
            }
            (FloatOp::Rem | FloatOp::Mod, ..) => return Err(foreign("OpFRem or OpFMod")),
        })
    }

    fn compare(&mut self, comparison: Comparison, operands: [ValueId; 2]) -> Result<Value> {
        let Comparison { number, less, equal, greater, unordered } = comparison;
        let [a, b] = self.pair(operands, number == Number::Signed)?;
        // What holds for NaN, or for two of the three orders of integers, is the opposite of a simpler test.
        let is_opposite = match number {
            Number::Float => unordered,
            _ => u8::from(less) + u8::from(equal) + u8::from(greater) == 2,
        };
        let [less, equal, greater] = [less, equal, greater].map(|outcome| outcome != is_opposite);
        let op = match (number, less != greater, equal) {
            _ if self.kernel.ty(a) == Type::Bool => {
                let differ = self.op(Op::Xor, &[a, b]);
                return Ok(if is_opposite { differ } else { self.op(Op::Not, &[differ]) });
            }
            (Number::Float, true, false) => Op::FLt,
            (Number::Float, true, true) => Op::FLe,
            (Number::Float, false, true) if !less => Op::FEq,
            (Number::Float, ..) => return Err(foreign(format_args!("{comparison:?}"))),
            (_, false, _) => Op::Eq,
            (Number::Signed, ..) => Op::SLt,
            (Number::Unsigned, ..) => Op::ULt,
        };
        let test = self.op(op, &if greater { [b, a] } else { [a, b] });
        Ok(if is_opposite { self.op(Op::Not, &[test]) } else { test })
    }

    fn convert(&mut self, conversion: Conversion, id: ValueId, ty: Type, width: u32) -> Result<Value> {
        use Number::{Float, Signed, Unsigned};
        let Conversion { from, to, saturated, rounding } = conversion;
        if rounding != (if to == Float { Rounding::RTE } else { Rounding::RTZ }) || saturated && from != Float {
            return Err(foreign(format_args!("{conversion:?}")));
        }
        let value = if from == Signed { self.signed(id)? } else { self.value(id)? };
        let (is_narrow, was_narrow) = (width < 32, self.width(id) < 32);
        let op = match (from, to) {
            (Float, Float) => Op::FConvert,
            (Float, Unsigned) if !is_narrow => Op::FToU,
            (Float, _) => Op::FToS,
            (Unsigned, Float) if !was_narrow => Op::UToF,
            (_, Float) => Op::SToF,
            _ => {
                let value = self.resize(value, if from == Signed { Op::SExtend } else { Op::UExtend }, ty);
                return Ok(self.wrapped(value, width));
            }
        };
        let value = self.define(Kind::Op(op), ty, &[value]);
        if !is_narrow {
            return Ok(value);
        }
        let most = (1 << (width - u32::from(to == Signed))) - 1;
        let value = self.op_with(Op::SMin, value, most);
        let value = self.op_with(Op::SMax, value, if to == Signed { !most } else { 0 });
        Ok(self.wrapped(value, width))
    }

    fn integer_function(&mut self, function: Math, operands: &[ValueId], width: u32) -> Result<Value> {
        let (op, is_signed) = match function {
            Math::u_min => (Op::UMin, false),
            Math::s_min => (Op::SMin, true),
            Math::u_max => (Op::UMax, false),
            Math::s_max => (Op::SMax, true),
            Math::u_mul_hi => (Op::UMulHi, false),
            Math::s_mul_hi => (Op::SMulHi, true),
            Math::popcount | Math::clz => {
                let value = self.value(operands[0])?;
                if function == Math::popcount {
                    return Ok(self.op(Op::CountOnes, &[value]));
                }
                let zeros = self.op(Op::LeadingZeros, &[value]);
                return Ok(self.op_with(Op::Sub, zeros, 32u32.saturating_sub(width).into()));
            }
            _ => return Err(foreign(format_args!("the function {function:?}"))),
        };
        let args = self.pair([operands[0], operands[1]], is_signed)?;
        let value = if width < 32 && matches!(op, Op::UMulHi | Op::SMulHi) {
            let product = self.op(Op::Mul, &args);
            self.op_with(Op::UShr, product, width.into())
        } else {
            self.op(op, &args)
        };
        Ok(self.wrapped(value, width))
    }

    fn float_function(&mut self, function: Math, args: &[Value], ty: Type) -> Result<Value> {
        let a = args[0];
        Ok(match function {
            Math::fma => self.op(Op::Fma, args),
            Math::fabs => self.op(Op::FAbs, args),
            Math::copysign => self.op(Op::CopySign, args),
            Math::floor => self.op(Op::Floor, args),
            Math::ceil => self.op(Op::Ceil, args),
            Math::trunc => self.op(Op::Trunc, args),
            Math::rint => self.op(Op::RoundEven, args),
            Math::sqrt => self.op(Op::Sqrt, args),
            Math::fmin | Math::fmax => {
                let b = args[1];
                let prefers_b = self.op(Op::FLt, &if function == Math::fmin { [b, a] } else { [a, b] });
                let (chosen, is_number) = (self.op(Op::Select, &[prefers_b, b, a]), self.op(Op::FEq, &[a, a]));
                self.op(Op::Select, &[is_number, chosen, b])
            }
            Math::round => {
                // With a half itself, the sum would round the float just below a half up to one.
                let almost_half = self.kernel.constant(ty, ty.float_bits(0.5) - 1);
                let outward = self.op(Op::CopySign, &[almost_half, a]);
                let moved = self.op(Op::FAdd, &[a, outward]);
                self.op(Op::Trunc, &[moved])
            }
            Math::rsqrt => {
                let args = [self.float(ty, 1.0), self.op(Op::Sqrt, args)];
                self.op(Op::FDiv, &args)
            }
            Math::pown => self.integer_power(a, args[1], ty),
            _ => {
                let known = Function::of(function).ok_or_else(|| foreign(format_args!("the function {function:?}")))?;
                self.define(Kind::Math(known), ty, args)
            }
        })
    }

    fn integer_power(&mut self, base: Value, power: Value, ty: Type) -> Value {
        if let Some(power @ 1..=MULTIPLIED_POWER) = self.kernel.bits(power) {
            return (1..power).fold(base, |product, _| self.op(Op::FMul, &[product, base]));
        }
        // Only an `f64` holds every power exactly.
        let convert = |this: &mut Self, value, to| match ty {
            Type::F32 => this.define(Kind::Op(Op::FConvert), to, &[value]),
            _ => value,
        };
        let args = [convert(self, base, Type::F64), self.define(Kind::Op(Op::SToF), Type::F64, &[power])];
        let value = self.define(Kind::Math(Function::Pow), Type::F64, &args);
        convert(self, value, ty)
    }
}
