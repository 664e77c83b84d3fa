//! Arithmetic, comparisons and conversions.

use spirv::{Decoration, Op, PackedVectorFormat};

use crate::body::{Body, ResultId};
use crate::error::{Result, require, unsupported};
use crate::words::Raw;
use crate::{Comparison, Conversion, FloatOp, IntOp, Number, Operation, Rounding, Type, UnaryOp};

/// A set of scalar types.
pub(crate) type Class = fn(&Type) -> bool;

pub(crate) const BOOL: Class = |ty| *ty == Type::Bool;
pub(crate) const INT: Class = |ty| matches!(ty, Type::Int(_));
pub(crate) const FLOAT: Class = |ty| matches!(ty, Type::Float(_));
pub(crate) const NUMBER: Class = |ty| INT(ty) || FLOAT(ty);
pub(crate) const INT_32: Class = |ty| *ty == Type::Int(32);
const INT_16: Class = |ty| *ty == Type::Int(16);
pub(crate) const FLOAT_32: Class = |ty| *ty == Type::Float(32);
const POINTER: Class = |ty| matches!(ty, Type::Pointer(..));

pub(crate) const WRONG_RESULT: &str = "the result has the wrong type";

/// The operator, and the type classes of its operand and its result.
fn unary(op: Op) -> Option<(UnaryOp, Class, Class)> {
    Some(match op {
        Op::SNegate => (UnaryOp::SNegate, INT, INT),
        Op::FNegate => (UnaryOp::FNegate, FLOAT, FLOAT),
        Op::Not => (UnaryOp::Not, INT, INT),
        Op::LogicalNot => (UnaryOp::Not, BOOL, BOOL),
        Op::BitCount => (UnaryOp::BitCount, INT, INT),
        Op::IsNan => (UnaryOp::IsNan, FLOAT, BOOL),
        Op::IsInf => (UnaryOp::IsInf, FLOAT, BOOL),
        Op::IsFinite => (UnaryOp::IsFinite, FLOAT, BOOL),
        Op::IsNormal => (UnaryOp::IsNormal, FLOAT, BOOL),
        Op::SignBitSet => (UnaryOp::SignBitSet, FLOAT, BOOL),
        _ => return None,
    })
}

fn integer(op: Op) -> Option<(IntOp, Class)> {
    Some(match op {
        Op::IAdd => (IntOp::Add, INT),
        Op::ISub => (IntOp::Sub, INT),
        Op::IMul => (IntOp::Mul, INT),
        Op::UDiv => (IntOp::UDiv, INT),
        Op::SDiv => (IntOp::SDiv, INT),
        Op::UMod => (IntOp::UMod, INT),
        Op::SRem => (IntOp::SRem, INT),
        Op::SMod => (IntOp::SMod, INT),
        Op::BitwiseAnd => (IntOp::And, INT),
        Op::BitwiseOr => (IntOp::Or, INT),
        Op::BitwiseXor => (IntOp::Xor, INT),
        Op::LogicalAnd => (IntOp::And, BOOL),
        Op::LogicalOr => (IntOp::Or, BOOL),
        Op::ShiftLeftLogical => (IntOp::ShiftLeft, INT),
        Op::ShiftRightLogical => (IntOp::ShiftRightLogical, INT),
        Op::ShiftRightArithmetic => (IntOp::ShiftRightArithmetic, INT),
        _ => return None,
    })
}

fn float(op: Op) -> Option<FloatOp> {
    Some(match op {
        Op::FAdd => FloatOp::Add,
        Op::FSub => FloatOp::Sub,
        Op::FMul | Op::VectorTimesScalar => FloatOp::Mul,
        Op::FDiv => FloatOp::Div,
        Op::FRem => FloatOp::Rem,
        Op::FMod => FloatOp::Mod,
        _ => return None,
    })
}

fn comparison(op: Op) -> Option<(Comparison, Class)> {
    use Number::{Float, Signed, Unsigned};
    // `?` stands for unordered.
    let (number, class, outcomes) = match op {
        Op::LogicalEqual => (Unsigned, BOOL, "="),
        Op::LogicalNotEqual => (Unsigned, BOOL, "<>"),
        Op::PtrEqual => (Unsigned, POINTER, "="),
        Op::PtrNotEqual => (Unsigned, POINTER, "<>"),
        Op::IEqual => (Unsigned, INT, "="),
        Op::INotEqual => (Unsigned, INT, "<>"),
        Op::ULessThan => (Unsigned, INT, "<"),
        Op::ULessThanEqual => (Unsigned, INT, "<="),
        Op::UGreaterThan => (Unsigned, INT, ">"),
        Op::UGreaterThanEqual => (Unsigned, INT, ">="),
        Op::SLessThan => (Signed, INT, "<"),
        Op::SLessThanEqual => (Signed, INT, "<="),
        Op::SGreaterThan => (Signed, INT, ">"),
        Op::SGreaterThanEqual => (Signed, INT, ">="),
        Op::FOrdEqual => (Float, FLOAT, "="),
        Op::FOrdNotEqual | Op::LessOrGreater => (Float, FLOAT, "<>"),
        Op::FOrdLessThan => (Float, FLOAT, "<"),
        Op::FOrdLessThanEqual => (Float, FLOAT, "<="),
        Op::FOrdGreaterThan => (Float, FLOAT, ">"),
        Op::FOrdGreaterThanEqual => (Float, FLOAT, ">="),
        Op::Ordered => (Float, FLOAT, "<=>"),
        Op::FUnordEqual => (Float, FLOAT, "?="),
        Op::FUnordNotEqual => (Float, FLOAT, "?<>"),
        Op::FUnordLessThan => (Float, FLOAT, "?<"),
        Op::FUnordLessThanEqual => (Float, FLOAT, "?<="),
        Op::FUnordGreaterThan => (Float, FLOAT, "?>"),
        Op::FUnordGreaterThanEqual => (Float, FLOAT, "?>="),
        Op::Unordered => (Float, FLOAT, "?"),
        _ => return None,
    };
    let [less, equal, greater, unordered] = ['<', '=', '>', '?'].map(|outcome| outcomes.contains(outcome));
    Some((Comparison { number, less, equal, greater, unordered }, class))
}

impl Body<'_> {
    pub fn arithmetic(&mut self, result_id: ResultId, raw: &mut Raw<'_>) -> Result<Option<Operation>> {
        let (types, result) = (self.types(), result_id.ty);
        let (result_lane, lanes) = types.lanes(result);
        let same_lanes = |class: Class| move |ty| class(types.lane(ty)) && types.lanes(ty).1 == lanes;
        let gives = |class: Class| require(class(types.lane(result)), WRONG_RESULT);

        let operation = if let Some((op, from, to)) = unary(raw.op) {
            gives(to)?;
            let from: Class = if op == UnaryOp::BitCount && self.decoder.is_shader { INT_32 } else { from };
            let keeps_type = matches!(op, UnaryOp::SNegate | UnaryOp::FNegate | UnaryOp::Not);
            Operation::Unary(op, self.operand_where(raw, |ty| same_lanes(from)(ty) && (ty == result || !keeps_type))?)
        } else if let Some((op, class)) = integer(raw.op) {
            gives(class)?;
            let is_shift = matches!(op, IntOp::ShiftLeft | IntOp::ShiftRightLogical | IntOp::ShiftRightArithmetic);
            let first = self.operand_of(raw, result)?;
            let second = self.operand_where(raw, |ty| ty == result || is_shift && same_lanes(INT)(ty))?;
            let [no_signed_wrap, no_unsigned_wrap] = [Decoration::NoSignedWrap, Decoration::NoUnsignedWrap]
                .map(|kind| self.decoder.decoration(result_id.id, kind).is_some());
            Operation::Int { op, operands: [first, second], no_signed_wrap, no_unsigned_wrap }
        } else if let Some(op) = float(raw.op) {
            gives(FLOAT)?;
            let second = if raw.op == Op::VectorTimesScalar { result_lane } else { result };
            Operation::Float(op, [self.operand_of(raw, result)?, self.operand_of(raw, second)?])
        } else if let Some((comparison, class)) = comparison(raw.op) {
            gives(BOOL)?;
            let first = self.operand_where(raw, same_lanes(class))?;
            Operation::Compare(comparison, [first, self.operand_of(raw, self.type_of(first))?])
        } else if raw.op == Op::Select {
            let condition = self.operand_where(raw, |ty| types[ty] == Type::Bool || same_lanes(BOOL)(ty))?;
            Operation::Select { condition, operands: [self.operand_of(raw, result)?, self.operand_of(raw, result)?] }
        } else if matches!(raw.op, Op::Any | Op::All) {
            require(types[result] == Type::Bool, WRONG_RESULT)?;
            let op = if raw.op == Op::Any { IntOp::Or } else { IntOp::And };
            Operation::Fold(op, self.operand_where(raw, |ty| BOOL(types.lane(ty)))?)
        } else if matches!(raw.op, Op::SDot | Op::UDot | Op::SUDot) {
            let operands = [self.operand(raw)?, self.operand(raw)?];
            if types[result] != Type::Int(32) || operands.iter().any(|&operand| self.type_of(operand) != result) {
                return unsupported("a dot product of integers other than four bytes that are packed in 32 bits");
            }
            raw.named("packed vector format", PackedVectorFormat::from_u32)?;
            let op = IntOp::Dot([raw.op != Op::UDot, raw.op == Op::SDot]);
            Operation::Int { op, operands, no_signed_wrap: false, no_unsigned_wrap: false }
        } else if matches!(raw.op, Op::SMulExtended | Op::UMulExtended) {
            let first = self.operand_where(raw, |ty| INT(&types[ty]))?;
            let half = self.type_of(first);
            require(matches!(&types[result], Type::Struct(halves, _) if *halves == [half; 2]), WRONG_RESULT)?;
            let operands = [first, self.operand_of(raw, half)?];
            Operation::WideProduct { is_signed: raw.op == Op::SMulExtended, operands }
        } else if raw.op == Op::Dot {
            require(FLOAT(&types[result]), WRONG_RESULT)?;
            let first = self.operand_where(raw, |ty| types.lanes(ty).0 == result)?;
            Operation::Dot([first, self.operand_of(raw, self.type_of(first))?])
        } else {
            return Ok(None);
        };
        Ok(Some(operation))
    }

    pub fn conversion(&mut self, result_id: ResultId, raw: &mut Raw<'_>) -> Result<Option<Operation>> {
        use Number::{BFloat16, Float, Signed, Unsigned};
        let (types, result) = (self.types(), result_id.ty);
        let ((from, from_class), (to, to_class)) = match raw.op {
            Op::CopyObject => return Ok(Some(Operation::Copy(self.operand_of(raw, result)?))),
            Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::Bitcast if POINTER(&types[result]) => {
                let value = self.operand_where(raw, |ty| POINTER(&types[ty]) || types[ty] == Type::Int(64))?;
                let is_pointer = POINTER(&types[self.type_of(value)]);
                return Ok(Some(if is_pointer { Operation::Copy(value) } else { Operation::Bitcast(value) }));
            }
            Op::Bitcast => {
                let size = |ty| u32::from(types.bits(ty)) * types.lanes(ty).1;
                require(NUMBER(types.lane(result)) || types[result] == Type::BFloat16, WRONG_RESULT)?;
                let value = self.operand_where(raw, |ty| types.bits(ty) >= 8 && size(ty) == size(result))?;
                return Ok(Some(Operation::Bitcast(value)));
            }
            Op::UConvert => ((Unsigned, INT), (Unsigned, INT)),
            Op::SConvert => ((Signed, INT), (Signed, INT)),
            Op::SatConvertSToU => ((Signed, INT), (Unsigned, INT)),
            Op::SatConvertUToS => ((Unsigned, INT), (Signed, INT)),
            Op::FConvert => ((Float, FLOAT), (Float, FLOAT)),
            Op::ConvertFToBF16INTEL => ((Float, FLOAT_32), (BFloat16, INT_16)),
            Op::ConvertBF16ToFINTEL => ((BFloat16, INT_16), (Float, FLOAT_32)),
            Op::ConvertFToU => ((Float, FLOAT), (Unsigned, INT)),
            Op::ConvertFToS => ((Float, FLOAT), (Signed, INT)),
            Op::ConvertUToF => ((Unsigned, INT), (Float, FLOAT)),
            Op::ConvertSToF => ((Signed, INT), (Float, FLOAT)),
            Op::ConvertPtrToU => ((Unsigned, POINTER), (Unsigned, INT)),
            Op::ConvertUToPtr => ((Unsigned, INT), (Unsigned, POINTER)),
            _ => return Ok(None),
        };
        require(to_class(types.lane(result)), WRONG_RESULT)?;
        let value =
            self.operand_where(raw, |ty| from_class(types.lane(ty)) && types.lanes(ty).1 == types.lanes(result).1)?;
        let saturated = matches!(raw.op, Op::SatConvertSToU | Op::SatConvertUToS)
            || self.decoder.decoration(result_id.id, Decoration::SaturatedConversion).is_some();
        let chosen = self.decoder.decoration(result_id.id, Decoration::FPRoundingMode).and_then(Rounding::from_u32);
        let rounding = chosen.unwrap_or(if matches!(to, Float | BFloat16) { Rounding::RTE } else { Rounding::RTZ });
        Ok(Some(Operation::Convert(Conversion { from, to, saturated, rounding }, value)))
    }
}
