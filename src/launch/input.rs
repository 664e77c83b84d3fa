//! The parameters of a module: what each is for when it is declared, and its value at a launch.

use falx_hal as hal;
use falx_ir::{Memory, Purpose, Type, Value};

use super::argument::{Argument, Kind};
use super::geometry::Piece;
use super::range::Space;
use super::variants::Form;
use crate::executor::{DispatchArgument, Slot};
use crate::kernel::trace::{Packed, Tracer};

/// Where the value of a parameter comes from. An `argument` is an index into the launch's, and a dimension counts
/// from the slowest.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Input {
    Memory(Slot),
    Offset(Slot),
    /// `bytes` of a packed value, from its word `word`.
    Word {
        argument: usize,
        word: usize,
        bytes: u8,
    },
    Extent {
        argument: usize,
        dimension: usize,
    },
    /// In bytes.
    Stride {
        argument: usize,
        dimension: usize,
    },
    Local {
        argument: usize,
    },
    /// 1 if a reducer includes its old value, else 0.
    KeepsOld {
        argument: usize,
    },
    /// Local memory of this many bytes for each work-item of a group.
    Exchange(usize),
    Range(usize),
    GroupRange(usize),
    /// The first work-group of this piece of a launch.
    FirstGroup(usize),
    /// How many indices each work-item of a reduction takes; or, when it is finished, how many partial results there are.
    Count,
    /// How many times a group's width goes into the range of a reduction, rounded up.
    Rows,
    /// See [`DispatchArgument::FirstNumber`].
    FirstNumber,
}

impl Tracer {
    fn declare(&mut self, input: Input) -> Purpose {
        self.inputs.push(input);
        Purpose::Declared(self.inputs.len() as u32 - 1)
    }

    pub(crate) fn scalar_input(&mut self, name: impl Into<String>, ty: Type, input: Input) -> Value {
        let purpose = self.declare(input);
        self.b.scalar_parameter(name, ty, purpose)
    }

    pub(super) fn size_input(&mut self, name: impl Into<String>, input: Input) -> Value {
        self.scalar_input(name, Type::I64, input)
    }

    pub(super) fn local_input(&mut self, name: &str, argument: usize) -> Value {
        let purpose = self.declare(Input::Local { argument });
        self.b.memory_parameter(name, Memory::LocalParameter, purpose)
    }

    /// The root and the offset of a slot.
    pub(crate) fn global_memory(&mut self, name: &str, slot: Slot, read_only: bool) -> (Value, Value) {
        (self.memory_input(name, slot, read_only), self.offset_input(name, slot))
    }

    pub(super) fn memory_input(&mut self, name: &str, slot: Slot, read_only: bool) -> Value {
        let purpose = self.declare(Input::Memory(slot));
        self.b.memory_parameter(name, Memory::Global { read_only }, purpose)
    }

    pub(super) fn offset_input(&mut self, name: &str, slot: Slot) -> Value {
        self.size_input(format!("{name}_offset"), Input::Offset(slot))
    }
}

impl Input {
    pub(super) fn of(purpose: Purpose, declared: &[Self]) -> Self {
        match purpose {
            Purpose::Declared(index) => declared[index as usize],
            Purpose::FaultMemory => Self::Memory(Slot::Fault),
            Purpose::FaultOffset => Self::Offset(Slot::Fault),
            Purpose::FirstSite => Self::FirstNumber,
            Purpose::Shuffle(bytes) => Self::Exchange(bytes as usize),
        }
    }

    /// The bytes that it takes among a launch's arguments.
    pub(super) fn bytes(self) -> usize {
        if let Self::Word { bytes, .. } = self { bytes.into() } else { 8 }
    }

    /// The local memory that it brings, for work-groups of `group_size`.
    pub(super) fn local_bytes(self, arguments: &[Argument<'_>], group_size: usize) -> Option<usize> {
        let bytes = match self {
            Self::Exchange(each) => each.saturating_mul(group_size),
            Self::Local { argument } => arguments[argument].stride_before(0),
            _ => return None,
        };
        Some(bytes.max(1).checked_next_multiple_of(16).unwrap_or(usize::MAX))
    }

    /// Its bits, if it is a scalar that does not depend on how the range is laid out or where the buffers are.
    pub(super) fn fixed(self, arguments: &[Argument<'_>], space: &Space) -> Option<u64> {
        let size = match self {
            Self::Word { argument, word, .. } => return Some(arguments[argument].packed()?.word(word)),
            Self::Extent { argument, dimension } => arguments[argument].shape()[dimension],
            Self::Stride { argument, dimension } => arguments[argument].stride_before(dimension + 1),
            Self::KeepsOld { argument } => arguments[argument].requirement().is_some_and(|it| !it.is_no_init()).into(),
            Self::Range(dimension) => space.global[dimension],
            Self::GroupRange(dimension) => space.global[dimension] / space.local.as_ref().map_or(1, |it| it[dimension]),
            _ => return None,
        };
        Some(size as u64)
    }

    /// Its bits, if they are the same in every launch of a variant.
    pub(super) fn constant(self, form: &Form, arguments: &[Argument<'_>], space: &Space) -> Option<u64> {
        match self {
            Self::Offset(Slot::Scratch | Slot::Print) => Some(0),
            Self::Offset(Slot::Operand(_)) if form.starts_buffers => Some(0),
            Self::FirstGroup(_) if !form.layout.is_split => Some(0),
            Self::Extent { argument, .. } | Self::Stride { argument, .. }
                if !form.local_extents.is_empty() && matches!(arguments[argument].0, Kind::Local(..)) =>
            {
                self.fixed(arguments, space)
            }
            _ => None,
        }
    }

    pub(super) fn value(self, arguments: &[Argument<'_>], space: &Space, piece: &Piece) -> DispatchArgument {
        let bits = match self {
            Self::Memory(slot) => return DispatchArgument::Memory(slot),
            Self::Offset(slot) => return DispatchArgument::Offset(slot),
            Self::Word { argument, word, bytes } => {
                return DispatchArgument::Word { index: first_word(arguments, argument) + word, bytes };
            }
            Self::FirstNumber => return DispatchArgument::FirstNumber,
            Self::Local { .. } | Self::Exchange(_) => {
                let bytes = self.local_bytes(arguments, piece.size.iter().product()).unwrap_or_default();
                return DispatchArgument::Plain(hal::Argument::Local(bytes));
            }
            Self::FirstGroup(dimension) => piece.first[space.global.len() - 1 - dimension] as u64,
            Self::Count => piece.count as u64,
            Self::Rows => space.global.iter().product::<usize>().div_ceil(piece.size[0]) as u64,
            _ => self.fixed(arguments, space).unwrap_or_default(),
        };
        DispatchArgument::Plain(hal::Argument::Scalar { bits, bytes: self.bytes() as u8 })
    }
}

/// Where the argument at a position starts among the words of all the values.
pub(super) fn first_word(arguments: &[Argument<'_>], position: usize) -> usize {
    arguments[..position].iter().filter_map(Argument::packed).map(|packed| packed.words().len()).sum()
}

impl<'a> Argument<'a> {
    pub(super) fn packed(&self) -> Option<&Packed> {
        if let Kind::Value { packed, .. } = &self.0 { Some(packed) } else { None }
    }

    pub(super) fn requirement(&self) -> Option<&crate::requirement::Requirement<'a>> {
        match &self.0 {
            Kind::View(requirement) | Kind::Reducer(requirement, _) => Some(requirement),
            Kind::Value { .. } | Kind::Local(..) => None,
        }
    }

    pub(super) fn shape(&self) -> &[usize] {
        match &self.0 {
            Kind::View(requirement) | Kind::Reducer(requirement, _) => requirement.shape(),
            Kind::Local(shape, _) => shape,
            Kind::Value { .. } => &[],
        }
    }

    /// The stride of the dimension before `dimension`. For local memory, that before the first is its size.
    fn stride_before(&self, dimension: usize) -> usize {
        match &self.0 {
            Kind::Local(shape, element) => {
                shape[dimension..].iter().fold(*element, |bytes, &n| bytes.saturating_mul(n))
            }
            _ => self.requirement().map_or(0, |requirement| requirement.strides()[dimension - 1]),
        }
    }
}
