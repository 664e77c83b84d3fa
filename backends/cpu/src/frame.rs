//! The frame: the words through which a launch talks to its compiled code. The constants are indices of 64-bit words.

use falx_ir::Type;

/// Three words each, the fastest dimension first.
pub(crate) const GROUP_ID: usize = 0;
pub(crate) const GROUP_SIZE: usize = 3;
pub(crate) const GROUP_COUNT: usize = 6;
/// The local ids that one call runs: a first and an end along x, the same along y, and one z. No range is empty.
pub(crate) const COLUMNS: usize = 9;
pub(crate) const ROWS: usize = 11;
pub(crate) const PLANE: usize = 13;
/// Where vector code writes the x and the y of the first work-item of a bundle that it gives up.
pub(crate) const GIVEN_UP: usize = 14;
/// The checkpoint that the bundle goes on from, counting from 1. It stays 0 for the start of the segment.
pub(crate) const RESTART: usize = 16;
/// The segment that the group runs next. It stays 0 if the group has ended.
pub(crate) const NEXT_SEGMENT: usize = 17;
/// Whether a work-item of the group has taken a rare path. From its next barrier on, the group runs scalar code.
pub(crate) const IS_UNUSUAL: usize = 18;
/// The word that an inactive lane loads from and stores to.
pub(crate) const SINK: usize = 19;
/// The bits that must be clear in an address for a store to bypass the caches. All are set if none should.
pub(crate) const STREAM_MASK: usize = 20;
/// One word for each parameter. The words that a kernel adds for itself follow.
pub(crate) const ARGUMENTS: usize = 21;

/// The most work-items in a bundle. A bundle is the work-items that vector code runs at once, one in each lane.
pub(crate) const MAX_LANES: usize = 32;
/// The work-items of a sub-group. It is the same with every instruction set, so that results are too.
pub(crate) const SUB_GROUP_SIZE: usize = MAX_LANES;
pub(crate) const CACHE_LINE: usize = 64;

/// The frame through which compiled code calls the routine for a float function.
pub(crate) mod call {
    use super::MAX_LANES;

    /// The lanes of each operand, side by side. The results replace the first operands.
    pub(crate) const OPERANDS: [usize; 2] = [0, MAX_LANES];
    /// The number of lanes, which is at least one.
    pub(crate) const LANES: usize = 2 * MAX_LANES;
    pub(crate) const WORDS: usize = LANES + 1;
}

/// The size of one lane of a vector of this type. A mask has 32 bits for each lane.
pub(crate) fn lane_bytes(ty: Type) -> u8 {
    ty.bytes().max(4) as u8
}
