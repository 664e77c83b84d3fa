//! The words in which the two languages differ.

use falx_hal::Result;
use falx_spirv_decode::{BuiltIn, EntryPoint, Space};

use crate::unsupported;

/// A language to print.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// OpenCL C 1.2, with no sub-groups and no atomics on floats.
    OpenCl {
        /// Whether all barriers become jumps to a single one. PoCL copies the code after each barrier that is in a
        /// branch or a loop, which takes time exponential in their number, and some such kernels it miscompiles.
        one_barrier: bool,
    },
    /// CUDA C++ for NVRTC, which needs `--fmad=false` unless the module allows contraction. A launch has fewer than
    /// 2^32 work-items, and global memory is aligned to 16. A parameter for local memory is a 32-bit offset into the
    /// launch's dynamic shared memory.
    Cuda,
}

impl Dialect {
    pub(crate) fn pick<T>(self, opencl: T, cuda: T) -> T {
        if self == Self::Cuda { cuda } else { opencl }
    }

    pub(crate) fn prelude(self, entry: &EntryPoint) -> String {
        let contraction = if entry.may_contract { "ON" } else { "OFF" };
        match self {
            Self::OpenCl { .. } => format!("#pragma OPENCL FP_CONTRACT {contraction}\n{}", include_str!("prelude.cl")),
            Self::Cuda => include_str!("prelude.cu").into(),
        }
    }

    /// What comes before the kernel's name.
    pub(crate) fn heading(self, entry: &EntryPoint) -> String {
        match (self, entry.group_size) {
            (Self::OpenCl { .. }, None) => "kernel void".into(),
            (Self::OpenCl { .. }, Some([x, y, z])) => {
                format!("kernel __attribute__((reqd_work_group_size({x}, {y}, {z}))) void")
            }
            (Self::Cuda, None) => "extern \"C\" __global__ void".into(),
            (Self::Cuda, Some(size)) => {
                let items = size.iter().fold(1u32, |items, &extent| items.saturating_mul(extent));
                format!("extern \"C\" __global__ void __launch_bounds__({items})")
            }
        }
    }

    /// What qualifies the type that a pointer points to.
    pub(crate) fn qualifier(self, space: Space) -> Result<&'static str> {
        Ok(match space {
            Space::Global => self.pick("global ", ""),
            Space::Local => self.pick("local ", ""),
            Space::Constant => self.pick("constant ", "const "),
            Space::Private => "",
            Space::Generic | Space::Input => return unsupported(space),
        })
    }

    /// A built-in variable of three dimensions, along one.
    pub(crate) fn along(self, name: BuiltIn, axis: u32, entry: &EntryPoint) -> Result<String> {
        let Some(letter) = ["x", "y", "z"].get(axis as usize) else { return unsupported(axis) };
        let size = entry.group_size.map_or(format!("blockDim.{letter}"), |size| format!("{}u", size[axis as usize]));
        let (function, cuda) = match name {
            BuiltIn::GlobalInvocationId => {
                ("get_global_id", format!("blockIdx.{letter} * {size} + threadIdx.{letter}"))
            }
            BuiltIn::LocalInvocationId => ("get_local_id", format!("threadIdx.{letter}")),
            BuiltIn::WorkgroupId => ("get_group_id", format!("blockIdx.{letter}")),
            BuiltIn::WorkgroupSize => ("get_local_size", size),
            BuiltIn::NumWorkgroups => ("get_num_groups", format!("gridDim.{letter}")),
            _ => return unsupported(name),
        };
        Ok(self.pick(format!("{function}({axis})"), cuda))
    }

    /// A built-in variable of sub-groups, which are warps.
    pub(crate) fn of_sub_group(self, name: BuiltIn) -> Result<&'static str> {
        Ok(match (self, name) {
            (Self::Cuda, BuiltIn::SubgroupLocalInvocationId) => "local_index() % 32",
            (Self::Cuda, BuiltIn::SubgroupId) => "local_index() / 32",
            (Self::Cuda, BuiltIn::SubgroupSize) => "warp_items()",
            (Self::Cuda, BuiltIn::SubgroupMaxSize) => "min(32u, group_items())",
            (Self::Cuda, BuiltIn::NumSubgroups) => "(group_items() + 31) / 32",
            _ => return unsupported(name),
        })
    }

    /// The float with the bits of an integer, or the reverse. `to` is the name of the type that it gives.
    pub(crate) fn reinterpret(self, to: &str, value: &str) -> String {
        let function = match to {
            "f32" => self.pick("as_float", "__uint_as_float"),
            "f64" => self.pick("as_double", "__longlong_as_double"),
            "u32" => self.pick("as_uint", "__float_as_uint"),
            _ => self.pick("as_ulong", "(u64)__double_as_longlong"),
        };
        format!("{function}({value})")
    }
}
