//! The built-in variables.

use std::ops::RangeInclusive;

use spirv::BuiltIn;

use crate::Type;

/// What a work-item can ask about itself. Dimensions are in SPIR-V's order: 0 varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// Its place in the launch.
    GlobalId(u8),
    /// Its place in its work-group.
    LocalId(u8),
    /// Its work-group's place in the launch.
    GroupId(u8),
    /// The extent of a work-group.
    GroupSize(u8),
    /// The number of work-groups.
    GroupCount(u8),
    /// Its place in its sub-group.
    Lane,
    /// The size of its sub-group.
    SubGroupSize,
    /// The size of the largest sub-group.
    MaxSubGroupSize,
    /// Its sub-group's place in the work-group.
    SubGroupId,
    /// The number of sub-groups in a work-group.
    SubGroupCount,
}

impl Builtin {
    /// The dimension, for those that have one.
    pub fn dimension(self) -> Option<u8> {
        use Builtin::*;
        if let GlobalId(d) | LocalId(d) | GroupId(d) | GroupSize(d) | GroupCount(d) = self { Some(d) } else { None }
    }

    /// `I64` for those that have a dimension, and `I32` for those of sub-groups.
    pub fn ty(self) -> Type {
        if self.dimension().is_some() { Type::I64 } else { Type::I32 }
    }

    /// Whether a whole work-group sees one value.
    pub fn is_uniform(self) -> bool {
        use Builtin::*;
        matches!(self, GroupId(_) | GroupSize(_) | GroupCount(_) | MaxSubGroupSize | SubGroupCount)
    }

    /// The values that one of sub-groups takes in a work-group of `items`, whose full sub-groups have `lanes`.
    pub fn range_in_group(self, items: u64, lanes: u64) -> Option<RangeInclusive<u64>> {
        let (widest, count) = (lanes.min(items), items.div_ceil(lanes));
        Some(match self {
            Self::Lane => 0..=widest - 1,
            Self::SubGroupSize => items - (count - 1) * lanes..=widest,
            Self::MaxSubGroupSize => widest..=widest,
            Self::SubGroupId => 0..=count - 1,
            Self::SubGroupCount => count..=count,
            _ => return None,
        })
    }

    /// Each built-in variable along one dimension, with its name in SPIR-V.
    pub fn table(dimension: u8) -> [(Self, BuiltIn); 10] {
        [
            (Self::GlobalId(dimension), BuiltIn::GlobalInvocationId),
            (Self::LocalId(dimension), BuiltIn::LocalInvocationId),
            (Self::GroupId(dimension), BuiltIn::WorkgroupId),
            (Self::GroupSize(dimension), BuiltIn::WorkgroupSize),
            (Self::GroupCount(dimension), BuiltIn::NumWorkgroups),
            (Self::Lane, BuiltIn::SubgroupLocalInvocationId),
            (Self::SubGroupSize, BuiltIn::SubgroupSize),
            (Self::MaxSubGroupSize, BuiltIn::SubgroupMaxSize),
            (Self::SubGroupId, BuiltIn::SubgroupId),
            (Self::SubGroupCount, BuiltIn::NumSubgroups),
        ]
    }
}
