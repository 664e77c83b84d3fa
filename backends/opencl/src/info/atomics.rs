//! The orderings and scopes that a device's atomics and fences have, in each version of OpenCL.

use falx_hal::Capabilities;

// The bits of `cl_device_atomic_capabilities`.
const ACQ_REL: u64 = 1 << 1;
const SEQ_CST: u64 = 1 << 2;
const DEVICE: u64 = 1 << 5;

/// What atomic instructions and fences have beyond relaxed ordering and work-group scope, as OpenCL 3.0's bits.
#[derive(Clone, Copy)]
pub(super) struct Atomics {
    instructions: u64,
    fences: u64,
}

impl Atomics {
    /// OpenCL 1.x has relaxed atomics across the device, and full fences within a work-group.
    pub const OPENCL_1: Self = Self::listed(DEVICE, SEQ_CST);
    /// OpenCL 2.x requires every ordering and scope.
    pub const OPENCL_2: Self = Self::listed(ACQ_REL | SEQ_CST | DEVICE, ACQ_REL | SEQ_CST | DEVICE);

    /// Takes the answers to `CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES` and `CL_DEVICE_ATOMIC_FENCE_CAPABILITIES`.
    pub const fn listed(instructions: u64, fences: u64) -> Self {
        Self { instructions, fences }
    }

    /// The capabilities of a driver that is given SPIR-V.
    pub fn in_spirv(self) -> Capabilities {
        let offered: [(Capabilities, u64); 6] = [
            (Capabilities::ATOMIC_ACQ_REL, self.instructions & ACQ_REL),
            (Capabilities::ATOMIC_SEQ_CST, self.instructions & SEQ_CST),
            (Capabilities::ATOMIC_DEVICE_SCOPE, self.instructions & DEVICE),
            (Capabilities::FENCE_ACQ_REL, self.fences & ACQ_REL),
            (Capabilities::FENCE_SEQ_CST, self.fences & SEQ_CST),
            (Capabilities::FENCE_DEVICE_SCOPE, self.fences & DEVICE),
        ];
        let listed = offered.into_iter().filter(|&(_, bit)| bit != 0).map(|(capability, _)| capability);
        listed.chain([Capabilities::ATOMIC_RELAXED]).collect()
    }

    /// The capabilities of a driver that is given OpenCL C 1.2, whose atomics are relaxed and reach across the device.
    /// The translator orders an atomic by putting full fences round it, so the device must have those. `has_own_fence`
    /// says that the driver has a full fence outside the OpenCL standard, as NVIDIA's and PoCL do.
    pub fn in_opencl_c(self, has_own_fence: bool) -> Capabilities {
        if has_own_fence || self.fences & (SEQ_CST | DEVICE) == SEQ_CST | DEVICE {
            Capabilities::ATOMIC_ORDERS_AND_SCOPES
        } else {
            Capabilities::ATOMIC_RELAXED | Capabilities::ATOMIC_DEVICE_SCOPE
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The least that OpenCL 3.0 allows, and what Mesa's rusticl answers.
    const LEAST: Atomics = Atomics::listed(0b1_0001, 0b1_0011);

    fn names(capabilities: Capabilities) -> String {
        capabilities.with_implied().iter_names().map(|(name, _)| name).collect::<Vec<&str>>().join(" ")
    }

    #[test]
    fn spirv_may_use_only_what_the_version_or_the_queries_promise() {
        assert_eq!(names(LEAST.in_spirv()), "ATOMIC_RELAXED FENCE_ACQ_REL");
        assert_eq!(names(Atomics::OPENCL_1.in_spirv()), "ATOMIC_RELAXED ATOMIC_DEVICE_SCOPE FENCE_SEQ_CST");
        assert_eq!(Atomics::listed(0b111_0111, 0b111_1111).in_spirv(), Atomics::OPENCL_2.in_spirv());
        assert!(Atomics::OPENCL_2.in_spirv().contains(Capabilities::ATOMIC_ORDERS_AND_SCOPES));
    }

    #[test]
    fn opencl_c_has_ordered_atomics_only_with_a_full_fence_across_the_device() {
        for weak in [LEAST, Atomics::OPENCL_1] {
            assert_eq!(names(weak.in_opencl_c(false)), "ATOMIC_RELAXED ATOMIC_DEVICE_SCOPE");
            assert_eq!(weak.in_opencl_c(true), Capabilities::ATOMIC_ORDERS_AND_SCOPES);
        }
        assert_eq!(Atomics::OPENCL_2.in_opencl_c(false), Capabilities::ATOMIC_ORDERS_AND_SCOPES);
    }
}
