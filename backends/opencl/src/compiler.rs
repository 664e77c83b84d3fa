//! The options that a build passes to the driver's compiler.

/// What a device's compiler accepts.
#[derive(Clone, Copy)]
pub(crate) struct Compiler {
    /// Otherwise the compiler gets OpenCL C 1.2, which every driver takes, with warnings off since PoCL prints them.
    pub takes_spirv: bool,
    /// PoCL needs kernels with a single barrier. It also compiles again, on a thread of its own, at the first launch of
    /// each shape.
    pub is_pocl: bool,
    /// NVIDIA's driver reports a largest work-group of 256, even for a kernel that it has compiled for more.
    pub understates_groups: bool,
    /// Whether the compiler takes the option for correctly rounded division and square root.
    pub rounds_on_request: bool,
    /// Whether a launch's last work-group may be smaller than the others.
    pub has_partial_groups: bool,
    /// The major version of OpenCL that the device supports.
    pub version: u32,
}

impl Compiler {
    /// No option lets the driver assume that floats are finite, which would change what casts and comparisons mean.
    pub fn options(self, fast_math: bool) -> String {
        // With no standard named, Intel's CPU runtime turns SPIR-V's atomics into those of OpenCL 1.2, which lose
        // their acquire and release orderings and take no generic pointers.
        let mut options = match self.version {
            _ if !self.takes_spirv => vec!["-w"],
            ..2 => vec![],
            2 => vec!["-cl-std=CL2.0"],
            3.. => vec!["-cl-std=CL3.0"],
        };
        if self.takes_spirv && self.version >= 2 && !self.has_partial_groups {
            options.push("-cl-uniform-work-group-size");
        }
        if fast_math {
            options.extend(["-cl-mad-enable", "-cl-unsafe-math-optimizations"]);
        } else if self.rounds_on_request {
            options.push("-cl-fp32-correctly-rounded-divide-sqrt");
        }
        options.join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_exact_build_asks_for_correct_rounding_and_only_where_the_driver_has_it() {
        let options = |rounds_on_request, fast_math| {
            Compiler {
                takes_spirv: true,
                is_pocl: false,
                understates_groups: false,
                rounds_on_request,
                has_partial_groups: false,
                version: 1,
            }
            .options(fast_math)
        };
        assert_eq!(options(true, false), "-cl-fp32-correctly-rounded-divide-sqrt");
        assert_eq!(options(false, false), "");
        assert_eq!(options(true, true), "-cl-mad-enable -cl-unsafe-math-optimizations");
    }
}
