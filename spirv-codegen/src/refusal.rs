//! The errors of compilation.

use falx_ir::{Invalid, Line, Order};

/// Why a kernel cannot be compiled for a target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it uses f64, which this device lacks; use f32 or another device")]
    LacksF64,
    #[error("it uses a 64-bit atomic at {0}, which this device lacks; use a 32-bit one or another device")]
    LacksAtomic64(Line),
    /// The target's atomics lack an ordering.
    #[error(
        "it uses an atomic with {0:?} ordering at {1}, which this device lacks for that memory; use a relaxed one or \
         another device"
    )]
    LacksOrder(Order, Line),
    /// Some work-items might skip a barrier or a group operation.
    #[error(
        "some work-items of a group might skip the {what} at {at}, because of the branch at {cause}; move it out of \
         that branch, or branch on what the whole group shares: an argument, the group's index, or the result of \
         `it.group().any(..)`"
    )]
    Divergent {
        /// "barrier" or "group operation".
        what: &'static str,
        at: Line,
        /// The branch that work-items may take differently.
        cause: Line,
    },
    /// Some work-items of a sub-group might skip one of its barriers or operations.
    #[error(
        "some work-items of a sub-group might skip the sub-group {what} at {at}, because of the branch at {cause}; move \
         it out of that branch, or branch on what the whole sub-group shares: an argument, its `group_index()`, or the \
         result of its `any`, `ballot`, `reduce` or `broadcast`"
    )]
    DivergentSubGroup {
        /// "barrier" or "operation".
        what: &'static str,
        at: Line,
        /// The branch that the work-items of a sub-group may take differently.
        cause: Line,
    },
    #[error(
        "the work-items of a group might name different local tiles in the product at {0}; choose them by what the \
         whole group shares"
    )]
    DivergentTiles(Line),
    /// A reference chooses its address space at run time, and the target does not allow that.
    #[error(
        "the reference used at {0} chooses between address spaces at run time, which needs the `full-feature-set` \
         feature of falx; turn that on, or choose between the values instead"
    )]
    GenericAddressSpace(Line),
    /// Too much private memory.
    #[error(
        "it needs {bytes} bytes of private memory for each work-item, and the limit is {limit}; the largest array is at \
         {largest}; keep it in a buffer or in local memory"
    )]
    PrivateMemory {
        bytes: u64,
        limit: u64,
        /// The first use of the largest variable.
        largest: Line,
    },
    /// Too much constant data.
    #[error(
        "it reads {bytes} bytes of statics and constant tables, and the limit is {limit}; pass a large one in a buffer"
    )]
    ConstantMemory { bytes: u64, limit: u64 },
    /// A pass went wrong.
    #[error("Falx made a malformed kernel, which is a bug in Falx: {0}")]
    Invalid(#[from] Invalid),
}
