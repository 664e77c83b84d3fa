//! The names and forms that differ between OpenCL C and CUDA C++.

use falx_hal::Result;
use falx_ir::{Builtin, Kernel, Space, Type};

use crate::unsupported;

/// A language to print.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// OpenCL C 1.2, with no sub-groups and no atomics on floats.
    OpenCl {
        /// Whether all barriers become jumps to a single one. PoCL copies the code after each barrier that is in a
        /// branch or a loop, which takes time exponential in their number, and it miscompiles some such kernels.
        one_barrier: bool,
    },
    /// CUDA C++ for NVRTC, which needs `--fmad=false` unless the module allows contraction. A launch has fewer than
    /// 2^32 work-items, and global memory is aligned to 16. A parameter for local memory is a 32-bit offset into the
    /// launch's dynamic shared memory, past [`Translation::dynamic_bytes`](crate::Translation::dynamic_bytes).
    Cuda,
}

impl Dialect {
    pub(crate) fn pick<T>(self, opencl: T, cuda: T) -> T {
        if self == Self::Cuda { cuda } else { opencl }
    }

    pub(crate) fn prelude(self, kernel: &Kernel) -> String {
        let contraction = if kernel.fast_math { "ON" } else { "OFF" };
        match self {
            Self::OpenCl { .. } => format!("#pragma OPENCL FP_CONTRACT {contraction}\n{}", include_str!("prelude.cl")),
            Self::Cuda => {
                let [x, y, z] = (kernel.group_size.map(|size| size.map(|extent| format!("{extent}u"))))
                    .unwrap_or(["blockDim.x", "blockDim.y", "blockDim.z"].map(String::from));
                format!("#define GROUP_X {x}\n#define GROUP_Y {y}\n#define GROUP_Z {z}\n{}", include_str!("prelude.cu"))
            }
        }
    }

    /// What comes before the kernel's name.
    pub(crate) fn heading(self, kernel: &Kernel) -> String {
        match (self, kernel.group_size) {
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

    pub(crate) fn type_name(self, ty: Type) -> String {
        match ty {
            Type::Vector(lane, lanes) => {
                let long = self.pick("ulong", "ulonglong");
                format!("{}{lanes}", ["uchar", "ushort", "uint", long, "float", "double"][lane as usize])
            }
            _ if ty.is_int() => format!("u{}", ty.bits()),
            _ => ty.to_string(),
        }
    }

    /// The qualifier of the type that a pointer into `space` points to.
    pub(crate) fn qualifier(self, space: Space) -> &'static str {
        match space {
            Space::Global => self.pick("global ", ""),
            Space::Local => self.pick("local ", ""),
            Space::Constant => self.pick("constant ", "const "),
            Space::Private => "",
        }
    }

    /// The expression for a built-in variable. In CUDA a sub-group is a warp.
    pub(crate) fn builtin(self, builtin: Builtin) -> Result<String> {
        let axis = usize::from(builtin.dimension().unwrap_or(0));
        let letter = ["x", "y", "z"][axis];
        let size = format!("GROUP_{}", letter.to_uppercase());
        let (function, cuda) = match builtin {
            Builtin::GlobalId(_) => ("get_global_id", format!("blockIdx.{letter} * {size} + threadIdx.{letter}")),
            Builtin::LocalId(_) => ("get_local_id", format!("threadIdx.{letter}")),
            Builtin::GroupId(_) => ("get_group_id", format!("blockIdx.{letter}")),
            Builtin::GroupSize(_) => ("get_local_size", size),
            Builtin::GroupCount(_) => ("get_num_groups", format!("gridDim.{letter}")),
            _ if self != Self::Cuda => return unsupported(builtin),
            Builtin::Lane => ("", "local_index() % 32".into()),
            Builtin::SubGroupId => ("", "local_index() / 32".into()),
            Builtin::SubGroupSize => ("", "warp_items()".into()),
            Builtin::MaxSubGroupSize => ("", "min(32u, group_items())".into()),
            Builtin::SubGroupCount => ("", "(group_items() + 31) / 32".into()),
        };
        Ok(self.pick(format!("{function}({axis})"), cuda))
    }

    /// Reinterprets the bits of an integer as the float type `to`, or the bits of a float as the integer type `to`.
    pub(crate) fn reinterpret(self, to: Type, value: &str) -> String {
        let function = match to {
            Type::F32 => self.pick("as_float", "__uint_as_float"),
            Type::F64 => self.pick("as_double", "__longlong_as_double"),
            Type::I32 => self.pick("as_uint", "__float_as_uint"),
            _ => self.pick("as_ulong", "(u64)__double_as_longlong"),
        };
        format!("{function}({value})")
    }
}
