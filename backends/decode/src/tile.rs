//! Cooperative matrices, and the imported functions for tiles that the HAL describes.

use spirv::{CooperativeMatrixOperands, CooperativeMatrixUse as Use, Op};

use crate::arithmetic::WRONG_RESULT;
use crate::body::{Body, ResultId};
use crate::declarations::Decoder;
use crate::error::{Result, require, unsupported};
use crate::words::Raw;
use crate::{Factor, Operation, Space, Tile, Type, TypeId, ValueId};

/// The flags that say that all four matrices hold signed integers.
const ALL_SIGNED: u32 = CooperativeMatrixOperands::SATURATING_ACCUMULATION_KHR.bits() - 1;

impl Decoder {
    /// The operands of an `OpTypeCooperativeMatrixKHR`. Only the shapes that the HAL lists are taken.
    pub fn matrix_type(&self, raw: &mut Raw<'_>) -> Result<Type> {
        let component = self.ty(raw)?;
        let mut number = || Ok(self.integer(self.value(raw)?).unwrap_or(u64::MAX));
        let (scope, shape, usage) = (number()?, [number()?, number()?], number()?);
        let depth = 256u64.checked_div(self.module.types.bits(component).into()).unwrap_or(0);
        let is_number = matches!(self.module.types[component], Type::Int(_) | Type::Float(_) | Type::BFloat16);
        let is_listed = [[16, depth], [depth, 8], [16, 8]].get(usage as usize) == Some(&shape);
        match Use::from_u32(usage as u32) {
            Some(usage) if is_number && is_listed && scope == spirv::Scope::Subgroup as u64 => {
                Ok(Type::Matrix(component, (shape[0] * shape[1] / 32) as u32, usage))
            }
            _ => unsupported("such a cooperative matrix"),
        }
    }
}

impl Body<'_> {
    pub fn matrix(&mut self, result_id: ResultId, raw: &mut Raw<'_>) -> Result<Option<Operation>> {
        if raw.op != Op::CooperativeMatrixMulAddKHR {
            return Ok(None);
        }
        let types = self.types();
        let operands = [self.operand(raw)?, self.operand(raw)?, self.operand_of(raw, result_id.ty)?];
        let [
            &Type::Matrix(left, _, Use::MatrixAKHR),
            &Type::Matrix(right, _, Use::MatrixBKHR),
            &Type::Matrix(sum, _, Use::MatrixAccumulatorKHR),
        ] = operands.map(|operand| &types[self.type_of(operand)])
        else {
            return require(false, WRONG_RESULT).map(|()| None);
        };
        let factor = match (&types[left], &types[sum], raw.rest.first().copied().unwrap_or(0)) {
            _ if left != right => return unsupported("a product of matrices of two types"),
            (Type::Float(16), Type::Float(32), 0) => Factor::F16,
            (Type::BFloat16, Type::Float(32), 0) => Factor::Bf16,
            (Type::Float(32), Type::Float(32), 0) => Factor::Tf32,
            (Type::Int(8), Type::Int(32), ALL_SIGNED) => Factor::I8,
            _ => return unsupported("a product of matrices of these types"),
        };
        Ok(Some(Operation::Tile(Tile::Multiply { factor, operands })))
    }

    /// Returns `None` unless a call of the imported function `name` is one that the HAL describes.
    pub fn imported_call(&self, name: &str, arguments: &[ValueId], result: TypeId) -> Option<Tile> {
        let types = self.types();
        let is_words = |ty: TypeId| matches!(types[ty], Type::Vector(lane, 4) if types[lane] == Type::Int(32));
        let points_to = |value: ValueId, space: Space| {
            types.pointer(self.type_of(value)).is_some_and(|(own, pointee)| own == space && is_words(pointee))
        };
        let is_address = |value: ValueId| types[self.type_of(value)] == Type::Int(64);
        let flag = |value: ValueId| self.decoder.integer(value).map(|bits| bits != 0);
        Some(match (name.strip_prefix("__falx_")?, arguments, &types[result]) {
            ("load_blocks", &[row, transposes], _) if points_to(row, Space::Local) && is_words(result) => {
                Tile::LoadBlocks { row, transposes: flag(transposes)? }
            }
            ("copy_async", &[to, from, reads], Type::Void)
                if is_address(to) && points_to(from, Space::Global) && types[self.type_of(reads)] == Type::Bool =>
            {
                Tile::CopyAsync { to, from, reads }
            }
            ("await_copies", &[pending], Type::Void) => {
                Tile::AwaitCopies(self.decoder.integer(pending)?.try_into().ok()?)
            }
            (name, &[left, right, sums, is_bf16, depth, left_flag, right_flag], &Type::Array(sum, count @ ..=128)) => {
                let depth = u16::try_from(self.decoder.integer(depth)?).ok().filter(|&it| it > 0 && it % 16 == 0)?;
                let fits = name == format!("multiply_local_{}", 2 * count)
                    && count % 8 == 0
                    && (&types[sum], self.type_of(sums)) == (&Type::Float(32), result)
                    && [left, right].into_iter().all(is_address);
                let factor = if flag(is_bf16)? { Factor::Bf16 } else { Factor::F16 };
                let is_across = [flag(left_flag)?, flag(right_flag)?];
                fits.then_some(Tile::MultiplyLocal { factor, depth, is_across, addresses: [left, right], sums })?
            }
            _ => return None,
        })
    }
}
