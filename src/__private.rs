//! What only Falx's own macros and tests call. Any of it may change in any release.

use std::sync::Arc;

use crate::Device;
#[cfg(feature = "glam")]
pub use crate::kernel::glam::constructors as glam_constructors;
pub use crate::kernel::hiding::HasMethods;
pub use crate::kernel::library::*;
pub use crate::kernel::mirrors::{AnyTotal, IndexMutOr, NotImplemented, Operands, Probe, overloads};
pub use crate::kernel::trace::typing::*;
pub use crate::kernel::trace::{
    Binary, Bound, Comparison, Describe, Escape, Id, Overload, Packed, Ty, Types, Unary, Use,
};
pub use crate::kernel::{Definition, DeviceType, hiding};
pub use crate::launch::argument::*;
pub use crate::launch::composite::*;
pub use crate::launch::named::*;
pub use crate::launch::raw::{RawArgument, RawKernel};
pub use crate::launch::{launch, spirv, target};

/// The traits that find the traced versions of the traits of `std`.
pub mod mirrors {
    pub use crate::kernel::mirrors::*;
}

/// A device over any implementation of the HAL.
pub fn device_from_hal(hal: Arc<dyn falx_hal::Device>) -> Device {
    Device::from_hal(hal)
}

/// The traits that give glam's vectors their swizzles on the host.
pub mod glam_swizzles {
    #[cfg(feature = "glam")]
    pub use glam::{Vec2Swizzles as _, Vec3Swizzles as _, Vec4Swizzles as _};
}
