//! What a device's own float instructions promise.

use falx_ir::Type;

/// The instructions of one float type. Sums, differences, products and conversions always round to even.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit {
    /// Whether `Fma` rounds only once.
    pub fuses: bool,
    /// Whether `FDiv` is correctly rounded for every operand. If not, it is an estimate for normal numbers alone.
    pub divides: bool,
    pub subnormals: Subnormals,
}

/// Which instructions may take a subnormal operand or result for zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subnormals {
    Kept,
    FlushedByFma,
    Flushed,
}

/// The device that code is built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    /// A processor that follows IEEE 754, and runs work-items in the lanes of its vectors.
    Cpu {
        /// Whether `Fma` is an instruction. If not, it is exact but slow.
        fuses: bool,
    },
    /// A device whose estimates are good to about 22 bits, and that has no `Sqrt` to rely on.
    Vulkan {
        f32: Unit,
        /// `None` if it lacks the type.
        f64: Option<Unit>,
    },
}

impl Machine {
    pub(crate) fn is_cpu(self) -> bool {
        matches!(self, Self::Cpu { .. })
    }

    pub(crate) fn has_f64(self) -> bool {
        !matches!(self, Self::Vulkan { f64: None, .. })
    }

    pub(crate) fn unit(self, ty: Type) -> Unit {
        match self {
            Self::Cpu { fuses } => Unit { fuses, divides: true, subnormals: Subnormals::Kept },
            Self::Vulkan { f64: Some(unit), .. } if ty.bytes() == 8 => unit,
            Self::Vulkan { f32, .. } => f32,
        }
    }
}
