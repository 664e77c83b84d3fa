//! The memories that a kernel can reach.

use crate::{DataType, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// Seen by the whole launch.
    Global,
    /// Seen by one work-group.
    Local,
    /// Seen by one work-item.
    Private,
    /// Part of the module.
    Constant,
}

/// A buffer, a variable or a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Global memory that a parameter points to.
    Global {
        /// Whether the bytes that the kernel reaches through it stay unchanged while the kernel runs.
        read_only: bool,
    },
    /// Local memory that a parameter points to.
    LocalParameter,
    Local(DataType),
    Private(DataType),
    Constant {
        bytes: u64,
        /// Constants at their offsets, in rising order.
        cells: Vec<(u64, Value)>,
    },
}

impl Memory {
    pub fn space(&self) -> Space {
        match self {
            Self::Global { .. } => Space::Global,
            Self::LocalParameter | Self::Local(_) => Space::Local,
            Self::Private(_) => Space::Private,
            Self::Constant { .. } => Space::Constant,
        }
    }

    /// Its size, or `None` if a parameter points to it.
    pub fn bytes(&self) -> Option<u64> {
        match self {
            Self::Local(ty) | Self::Private(ty) => Some(ty.bytes()),
            Self::Constant { bytes, .. } => Some(*bytes),
            Self::Global { .. } | Self::LocalParameter => None,
        }
    }

    /// Whether nothing writes it while the kernel runs.
    pub fn is_immutable(&self) -> bool {
        matches!(self, Self::Global { read_only: true } | Self::Constant { .. })
    }
}
