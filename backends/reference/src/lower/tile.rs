//! Lowers the instructions for tiles.

use falx_hal::{Capabilities, Result};
use falx_spirv_decode::{Scope, Tile, ValueId};

use super::Lowering;
use crate::bytecode::{RendezvousOp, Step, TileStep};

impl Lowering<'_> {
    pub(super) fn tile(&mut self, tile: Tile, result: ValueId) -> Result<()> {
        let (needed, what) = match tile {
            Tile::Multiply { .. } | Tile::LoadBlocks { .. } => (Capabilities::COOPERATIVE_MATRIX, "tensor cores"),
            Tile::CopyAsync { .. } | Tile::AwaitCopies(_) => (Capabilities::ASYNC_COPIES, "asynchronous copies"),
            Tile::MultiplyLocal { .. } => (Capabilities::LOCAL_PRODUCTS, "products in local memory"),
        };
        self.need(needed, what)?;
        let to = self.register(result)?;
        let (scope, step) = match tile {
            Tile::CopyAsync { to, from, reads } => {
                let step = Step::CopyAsync {
                    to: self.register(to)?,
                    from: self.register(from)?,
                    reads: self.register(reads)?,
                };
                self.emit(step);
                return Ok(());
            }
            Tile::AwaitCopies(pending) => {
                self.emit(Step::AwaitCopies(pending));
                return Ok(());
            }
            Tile::Multiply { factor, operands: [left, right, sums] } => {
                let operands = [self.register(left)?, self.register(right)?, self.register(sums)?];
                (Scope::SubGroup, TileStep::Multiply { factor, to, operands })
            }
            Tile::LoadBlocks { row, transposes } => {
                (Scope::SubGroup, TileStep::LoadBlocks { to, row: self.register(row)?, transposes })
            }
            Tile::MultiplyLocal { factor, depth, is_across, addresses: [left, right], sums } => {
                let (addresses, count) = ([self.register(left)?, self.register(right)?], self.scalars(sums));
                let sums = self.register(sums)?;
                (Scope::WorkGroup, TileStep::MultiplyLocal { factor, depth, is_across, addresses, sums, count, to })
            }
        };
        self.rendezvous(scope, true, RendezvousOp::Tile(step))
    }
}
