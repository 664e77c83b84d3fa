//! Cooperative matrices and the other instructions for tiles. A matrix is read as the list of a lane's components.

use falx_hal::Result;
use falx_ir::{Factor, Half, LocalProduct, TileOp, Type, ValueList};
use falx_spirv_decode::{self as spirv, Tile, ValueId};

use crate::value::Meaning;
use crate::{Reader, foreign};

impl Reader<'_> {
    /// The components of a matrix or an array.
    pub fn parts(&mut self, id: ValueId) -> Result<ValueList> {
        let module = self.module;
        if let (spirv::ValueKind::Null, &spirv::Type::Matrix(component, count, _)) =
            (&module[id].kind, &module.types[module[id].ty])
        {
            let ty = self.convert(component).ok_or_else(|| foreign("a matrix of such numbers"))?;
            return Ok(ValueList::from_elem(self.b.constant(ty, 0), count as usize));
        }
        let Meaning::Parts(number) = self.meaning(id)? else { return Err(foreign("such a composite")) };
        Ok(self.composites[number].clone())
    }

    pub fn composite(&mut self, parts: ValueList) -> Meaning {
        self.composites.push(parts);
        Meaning::Parts(self.composites.len() - 1)
    }

    /// Returns the meaning of the instruction's result, if it has one.
    pub fn tile(&mut self, tile: Tile) -> Result<Option<Meaning>> {
        let half = |factor: spirv::Factor| if factor == spirv::Factor::Bf16 { Half::Bf16 } else { Half::F16 };
        let (op, args, sum, count) = match tile {
            Tile::Multiply { factor, operands: [left, right, sums] } => {
                let factor = match factor {
                    spirv::Factor::I8 => Factor::I8,
                    spirv::Factor::Tf32 => Factor::Tf32,
                    _ => Factor::Half(half(factor)),
                };
                let args = [self.parts(left)?, self.parts(right)?, self.parts(sums)?].concat();
                (TileOp::Multiply(factor), args, factor.sum(), 4)
            }
            Tile::MultiplyLocal { factor, depth, is_across, addresses, sums } => {
                let (op, sums) = (LocalProduct { half: half(factor), depth, is_across }, self.parts(sums)?);
                let count = sums.len();
                (TileOp::MultiplyLocal(op), [self.values(&addresses)?, sums].concat(), Type::F32, count)
            }
            Tile::LoadBlocks { row, transposes } => {
                let address = self.address(row, Type::WORDS)?;
                return Ok(Some(Meaning::Value(
                    self.b.tile(TileOp::LoadBlocks { transposes }, &address, Type::WORDS, 1)[0],
                )));
            }
            Tile::CopyAsync { to, from, reads } => {
                let [base, offset] = self.address(from, Type::WORDS)?;
                let args = [base, offset, self.value(to)?, self.value(reads)?];
                self.b.tile_effect(TileOp::CopyAsync, &args);
                return Ok(None);
            }
            Tile::AwaitCopies(pending) => {
                self.b.tile_effect(TileOp::AwaitCopies(pending), &[]);
                return Ok(None);
            }
        };
        let sums = self.b.tile(op, &args, sum, count);
        Ok(Some(self.composite(sums)))
    }
}
