//! The result of a ballot.

use std::ops::{BitAnd, BitOr, BitXor};

use super::device;

/// A set of the members of a sub-group, by their indices, as [`ballot`](crate::SubGroup::ballot) gives it. It has room
/// for 128 members. `&`, `|` and `^` combine two sets.
///
/// ```
/// let odd = falx::SubGroupMask::from_bits([0b1010_1010, 0]);
/// assert_eq!((odd.count(), odd.first(), odd.last()), (4, Some(1), Some(7)));
/// assert_eq!(odd.below(5).count(), 2);
/// ```
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SubGroupMask {
    low: u64,
    high: u64,
}

#[device]
impl SubGroupMask {
    /// The set with no members.
    pub const EMPTY: Self = Self { low: 0, high: 0 };

    /// The set that has member `k` if bit `k % 64` of `bits[k / 64]` is set.
    pub fn from_bits(bits: [u64; 2]) -> Self {
        Self { low: bits[0], high: bits[1] }
    }

    /// The inverse of [`from_bits`](Self::from_bits).
    pub fn to_bits(self) -> [u64; 2] {
        [self.low, self.high]
    }

    /// The number of members.
    pub fn count(self) -> usize {
        (self.low.count_ones() + self.high.count_ones()) as usize
    }

    /// Whether it has no members.
    pub fn is_empty(self) -> bool {
        self.low | self.high == 0
    }

    /// Whether it has the member at `index`.
    pub fn contains(self, index: usize) -> bool {
        !(self & Self::only(index)).is_empty()
    }

    /// The lowest index.
    pub fn first(self) -> Option<usize> {
        let index = if self.low != 0 { self.low.trailing_zeros() } else { 64 + self.high.trailing_zeros() };
        if self.is_empty() { None } else { Some(index as usize) }
    }

    /// The highest index.
    pub fn last(self) -> Option<usize> {
        let above = if self.high != 0 { self.high.leading_zeros() } else { 64 + self.low.leading_zeros() };
        if self.is_empty() { None } else { Some(127 - above as usize) }
    }

    /// The members before `index`. So `below(sub_group.index()).count()` is a work-item's rank among those that voted.
    pub fn below(self, index: usize) -> Self {
        let lower = (1u64 << (index & 63)) - 1;
        if index < 64 {
            Self { low: self.low & lower, high: 0 }
        } else if index < 128 {
            Self { low: self.low, high: self.high & lower }
        } else {
            self
        }
    }

    /// The members other than the one at `index`.
    pub fn without(self, index: usize) -> Self {
        self ^ (self & Self::only(index))
    }

    fn only(index: usize) -> Self {
        let bit = 1u64 << (index & 63);
        Self { low: if index >> 6 == 0 { bit } else { 0 }, high: if index >> 6 == 1 { bit } else { 0 } }
    }
}

#[device]
impl BitAnd for SubGroupMask {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self { low: self.low & other.low, high: self.high & other.high }
    }
}

#[device]
impl BitOr for SubGroupMask {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { low: self.low | other.low, high: self.high | other.high }
    }
}

#[device]
impl BitXor for SubGroupMask {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        Self { low: self.low ^ other.low, high: self.high ^ other.high }
    }
}
