//! The value that each parameter of a module has at a launch.

use falx_hal as hal;
use falx_ir::Purpose;
use falx_runtime::{DispatchArgument, Slot};

use super::argument::{Argument, Kind};
use super::geometry::Piece;
use super::range::Space;
use super::reduction::STORES_PARTIAL;
use super::variants::VariantKey;
use crate::kernel::trace::{Input, Packed, Resource};

impl From<Resource> for Slot {
    fn from(resource: Resource) -> Self {
        match resource {
            Resource::Operand(index) => Self::Operand(index),
            Resource::Scratch => Self::Scratch,
            Resource::Fault => Self::Fault,
            Resource::Print => Self::Print,
        }
    }
}

impl Input {
    pub(super) fn of(purpose: Purpose, declared: &[Self]) -> Self {
        match purpose {
            Purpose::Declared(index) => declared[index as usize],
            Purpose::FaultMemory => Self::Memory(Resource::Fault),
            Purpose::FaultOffset => Self::Offset(Resource::Fault),
            Purpose::FirstSite => Self::FirstNumber,
            Purpose::Shuffle(bytes) => Self::Shuffle(bytes as usize),
        }
    }

    /// The size of the parameter among a launch's arguments.
    pub(super) fn bytes(self) -> usize {
        if let Self::Word { bytes, .. } = self { bytes.into() } else { 8 }
    }

    /// The size of a local-memory parameter, for work-groups of `group_size`. Returns `None` for any other parameter.
    pub(super) fn local_bytes(self, arguments: &[Argument<'_>], group_size: usize) -> Option<usize> {
        let bytes = match self {
            Self::Shuffle(each) => each.saturating_mul(group_size),
            Self::Local { argument } => arguments[argument].stride_before(0),
            _ => return None,
        };
        Some(bytes.max(1).checked_next_multiple_of(16).unwrap_or(usize::MAX))
    }

    /// The value of a scalar parameter that depends on neither the layout nor where the buffers are, or else `None`.
    pub(super) fn fixed(self, arguments: &[Argument<'_>], space: &Space) -> Option<u64> {
        let size = match self {
            Self::Word { argument, word, .. } => return Some(arguments[argument].packed()?.word(word)),
            Self::Extent { argument, dimension } => arguments[argument].shape()[dimension],
            Self::Stride { argument, dimension } => arguments[argument].stride_before(dimension + 1),
            Self::KeepsOld { .. } if space.section.is_some() => STORES_PARTIAL,
            Self::KeepsOld { argument } => arguments[argument].requirement().is_some_and(|it| !it.is_no_init()).into(),
            Self::Range(dimension) => space.global[dimension],
            Self::GroupRange(dimension) => space.global[dimension] / space.unit(dimension),
            Self::Origin(dimension) => space.origin(dimension),
            Self::SectionRange(dimension) => space.launched()[dimension],
            Self::GroupOrigin(dimension) => space.origin(dimension) / space.unit(dimension),
            Self::SectionGroupRange(dimension) => space.launched()[dimension] / space.unit(dimension),
            _ => return None,
        };
        Some(size as u64)
    }

    /// The value of a parameter that is the same in every launch of a variant, or else `None`.
    pub(super) fn constant(self, key: &VariantKey, arguments: &[Argument<'_>], space: &Space) -> Option<u64> {
        match self {
            // The last piece of a reduction finds its records in a buffer.
            Self::Offset(Resource::Scratch) if !key.is_section => Some(0),
            Self::Offset(Resource::Print) => Some(0),
            Self::Offset(Resource::Operand(_)) if key.starts_buffers => Some(0),
            Self::FirstGroup(_) if !key.layout.is_split => Some(0),
            Self::Extent { argument, .. } | Self::Stride { argument, .. }
                if !key.local_extents.is_empty() && matches!(arguments[argument].0, Kind::Local(..)) =>
            {
                self.fixed(arguments, space)
            }
            _ => None,
        }
    }

    pub(super) fn value(self, arguments: &[Argument<'_>], space: &Space, piece: &Piece) -> DispatchArgument {
        let bits = match self {
            Self::Memory(resource) => return DispatchArgument::Memory(resource.into()),
            Self::Offset(resource) => return DispatchArgument::Offset(resource.into()),
            Self::Word { argument, word, bytes } => {
                return DispatchArgument::Word { index: first_word(arguments, argument) + word, bytes };
            }
            Self::FirstNumber => return DispatchArgument::FirstNumber,
            Self::Local { .. } | Self::Shuffle(_) => {
                let bytes = self.local_bytes(arguments, piece.size.iter().product()).unwrap_or_default();
                return DispatchArgument::Plain(hal::Argument::Local(bytes));
            }
            Self::FirstGroup(dimension) => piece.first[space.global.len() - 1 - dimension] as u64,
            Self::Count => piece.count as u64,
            Self::Rows => space.launched().iter().product::<usize>().div_ceil(piece.size[0]) as u64,
            _ => self.fixed(arguments, space).unwrap_or_default(),
        };
        DispatchArgument::Plain(hal::Argument::Scalar { bits, bytes: self.bytes() as u8 })
    }
}

/// The index of an argument's first word, among the words of all the values.
pub(super) fn first_word(arguments: &[Argument<'_>], position: usize) -> usize {
    arguments[..position].iter().filter_map(Argument::packed).map(|packed| packed.words().len()).sum()
}

impl<'a> Argument<'a> {
    pub(super) fn packed(&self) -> Option<&Packed> {
        if let Kind::Value { packed, .. } = &self.0 { Some(packed) } else { None }
    }

    pub(super) fn requirement(&self) -> Option<&falx_runtime::Requirement<'a>> {
        match &self.0 {
            Kind::View(requirement) | Kind::Reducer(requirement, _) => Some(requirement),
            _ => None,
        }
    }

    pub(super) fn shape(&self) -> &[usize] {
        match &self.0 {
            Kind::View(requirement) | Kind::Reducer(requirement, _) => requirement.shape(),
            Kind::Local(shape, _) => shape,
            _ => &[],
        }
    }

    /// The stride of the dimension before `dimension`. For local memory, `stride_before(0)` is the total size.
    fn stride_before(&self, dimension: usize) -> usize {
        match &self.0 {
            Kind::Local(shape, element) => {
                shape[dimension..].iter().fold(*element, |bytes, &n| bytes.saturating_mul(n))
            }
            _ => self.requirement().map_or(0, |requirement| requirement.strides()[dimension - 1]),
        }
    }
}
