//! What is free to choose about the reference devices that check a case.

use falx::{Capabilities, Device, DeviceInfo, Environment, ReferenceOptions, Workarounds};

/// The seed of the choices.
#[derive(Clone, Copy)]
pub(super) struct Variation(pub u64);

impl Variation {
    /// One of `choices`. Different `question`s get independent answers.
    fn pick<T: Copy>(self, question: u64, choices: &[T]) -> T {
        choices[fastrand::Rng::with_seed(self.0 << 8 | question).usize(..choices.len())]
    }

    /// Whether a module for Vulkan is compiled with the size of its work-groups known.
    pub fn declares_group_size(self) -> bool {
        self.pick(0, &[true, true, true, false])
    }

    /// Whether that size is rounded up to whole sub-groups.
    pub fn fills_sub_groups(self) -> bool {
        self.declares_group_size() && self.pick(1, &[true, true, false])
    }

    /// The size of a device's sub-groups, if they are vectors and the rows of the work-groups are made of whole ones.
    pub fn vector_lanes(self, device: &DeviceInfo) -> Option<usize> {
        device
            .sub_group_size
            .filter(|_| device.capabilities.contains(Capabilities::VECTOR_SUB_GROUPS) && self.fills_sub_groups())
    }

    fn options(self) -> ReferenceOptions {
        let size = [8, 1, 3, 4, 16, 32][self.0 as usize % 6];
        ReferenceOptions::new().seed(self.0).sub_group_size(size).branch_limit(1 << 26)
    }

    pub fn opencl(self) -> Device {
        let (intel, khronos) = (Capabilities::INTEL_SUB_GROUPS, Capabilities::SUB_GROUPS);
        let ballot = if self.0 % 5 < 2 { Capabilities::SUB_GROUP_BALLOT } else { Capabilities::empty() };
        let lacks = [ballot, intel | ballot, intel | khronos, intel | khronos | Capabilities::F64];
        device(self.options().without(lacks[self.0 as usize / 6 % lacks.len()]))
    }

    pub fn vulkan(self) -> Device {
        let optional = [
            Capabilities::F64,
            Capabilities::ATOMIC_64,
            Capabilities::ATOMIC_F32_ADD | Capabilities::ATOMIC_F64_ADD,
            Capabilities::SUB_GROUP_BALLOT,
            Capabilities::PACKED_DOT,
            Capabilities::VECTOR_ACCESS,
            Capabilities::ROUNDING_MODE,
        ];
        let lacks = (8..).zip(optional).filter(|&(question, _)| self.pick(question, &[true, false, false, false]));
        let faults = [
            Workarounds::FLUSHED_F32,
            Workarounds::FLUSHED_F64,
            Workarounds::UNFUSED_F32,
            Workarounds::UNFUSED_F64,
            Workarounds::PEEPHOLES,
            Workarounds::FLUSHED_FMA_F32,
            Workarounds::ROUNDED_DIVISION,
        ];
        let faults = (16..).zip(faults).filter(|&(question, _)| self.pick(question, &[true, false, false]));
        let options = self.options().environment(Environment::Vulkan).without(lacks.map(|it| it.1).collect());
        let options = options.limits(|limits| limits.push_constant_bytes = self.pick(2, &[128, 256, 32]));
        device(options.workarounds(faults.map(|it| it.1).collect()))
    }

    /// A reference device that can run the modules that are compiled for another device.
    pub fn like(self, other: &DeviceInfo) -> Device {
        let (mut options, mut lacks) = (self.options().environment(other.environment), !other.capabilities);
        if let Some(lanes) = self.vector_lanes(other) {
            options = options.sub_group_size(lanes);
            lacks -= Capabilities::SUB_GROUPS | Capabilities::SUB_GROUP_BALLOT;
        }
        options = options.without(lacks);
        if other.environment == Environment::Vulkan {
            options = options.sub_group_size(other.sub_group_size.unwrap_or(1)).workarounds(other.workarounds);
            options = options.limits(|limits| limits.push_constant_bytes = other.limits.push_constant_bytes);
        }
        device(options)
    }
}

fn device(options: ReferenceOptions) -> Device {
    Device::reference_with(options).expect("the limits leave room for a work-item")
}
