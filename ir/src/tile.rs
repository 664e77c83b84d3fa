//! The instructions of tensor cores and of asynchronous copies. A kernel has one only if its device does.
//!
//! The HAL's page on tiles says what each computes, and how matrices lie among lanes and in local memory.

use crate::{Half, Type};

/// The size of a sub-group in a kernel that has tiles.
pub const TILE_LANES: u32 = 32;

/// The type of the two matrices that a tensor core multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Factor {
    Half(Half),
    /// Signed bytes, which are summed in `I32`.
    I8,
    /// An `F32` whose low 13 bits are zero.
    Tf32,
}

impl Factor {
    pub fn ty(self) -> Type {
        match self {
            Self::Half(_) => Type::I16,
            Self::I8 => Type::I8,
            Self::Tf32 => Type::F32,
        }
    }

    pub fn sum(self) -> Type {
        if self == Self::I8 { Type::I32 } else { Type::F32 }
    }

    /// How many components fill a 32-bit register.
    pub fn per_word(self) -> usize {
        4 / self.ty().bytes() as usize
    }

    /// The columns of the left matrix of a [`TileOp::Multiply`], and the rows of the right one.
    pub fn depth(self) -> usize {
        8 * self.per_word()
    }

    /// Splits the operands of a [`TileOp::Multiply`] into the components of its left, right and sum matrices.
    pub fn split<T>(self, operands: &[T]) -> [&[T]; 3] {
        let (left, rest) = operands.split_at(4 * self.per_word());
        let (right, sums) = rest.split_at(2 * self.per_word());
        [left, right, sums]
    }
}

/// A product of two matrices in local memory. The left one has 16 rows for each sub-group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalProduct {
    pub half: Half,
    /// The columns of the left matrix, and the rows of the right one.
    pub depth: u16,
    /// For each matrix, whether the rows that are stored run across the depth and not along it.
    pub is_across: [bool; 2],
}

/// Each is described as `operands -> results`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TileOp {
    /// `left, right, sums -> sums`, each as this lane's components: the sub-group adds a product to 16 x 8 sums.
    Multiply(Factor),
    /// `base, offset -> I32x4`: the sub-group loads four blocks of 8 rows of 16 bytes. Each lane names one row.
    LoadBlocks { transposes: bool },
    /// `base, offset -> I64`: an address in local memory, for those below.
    Address,
    /// `address, address`: does nothing, but the whole work-group must reach it with the same operands. It marks a product
    /// of local tiles on every device, so that all refuse the same kernels, and goes once that has been checked.
    Agree,
    /// `left address, right address, sums -> sums`. The addresses are uniform in the work-group.
    MultiplyLocal(LocalProduct),
    /// `base, offset, address, condition`: copies 16 bytes to the address, by the time that an `AwaitCopies` covers it.
    /// If the condition is false it reads nothing, and writes zeros.
    CopyAsync,
    /// Makes a batch of the copies since the last one, and waits for all but this many of the latest batches.
    AwaitCopies(u8),
}

impl TileOp {
    /// Whether operands and results of these types fit it.
    pub(crate) fn fits(self, args: &[Type], results: &[Type]) -> bool {
        use Type::{Base, F32, I64};
        match (self, args, results) {
            (Self::Multiply(factor), ..) => {
                let (factors, sums) = args.split_at(args.len().min(6 * factor.per_word()));
                factors.iter().all(|&ty| ty == factor.ty()) && sums == [factor.sum(); 4] && sums == results
            }
            (Self::LoadBlocks { .. }, [Base, I64], &[ty]) => ty == Type::WORDS,
            (Self::MultiplyLocal(_), [I64, I64, sums @ ..], _) => sums == results && sums.iter().all(|&ty| ty == F32),
            (Self::Address, [Base, I64], [I64])
            | (Self::CopyAsync, [Base, I64, I64, Type::Bool], [])
            | (Self::Agree, [I64, I64], [])
            | (Self::AwaitCopies(_), [], []) => true,
            _ => false,
        }
    }
}
