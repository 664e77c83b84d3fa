//! The passes that take a lowered kernel to what Vulkan's dialect of SPIR-V can express, one to a file.

mod atomics;
mod exits;
mod floats;
mod group;
mod integers;
mod speculation;
mod variables;

use falx_ir::Kernel;

pub(crate) use self::exits::structure_exits;
pub use self::group::Group;
pub(crate) use self::group::fix_group;
pub(crate) use self::variables::has_address;
use crate::Target;

/// Replaces the operations and the accesses that Vulkan lacks.
pub(crate) fn legalize(mut kernel: Kernel, target: &Target) -> Kernel {
    kernel = atomics::legalize_float_additions(kernel);
    kernel = atomics::fence_sequential_atomics(kernel);
    kernel = floats::legalize_floats(kernel, target);
    kernel = integers::legalize_integers(kernel);
    variables::type_variables(kernel)
}
