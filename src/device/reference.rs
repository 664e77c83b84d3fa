//! Reference devices that imitate other devices, or run their work in another order.

use falx_runtime::invalid;

use crate::{Capabilities, Device, DeviceKind, Environment, Limits, Result, Workarounds};

/// How to make a reference device with [`Device::reference_with`]. The default gives [`Device::reference`].
///
/// ```
/// use falx::{Capabilities, Device, ReferenceOptions};
///
/// let options = ReferenceOptions::new().seed(7).without(Capabilities::F64).sub_group_size(3);
/// let device = Device::reference_with(options.limits(|limits| limits.memory_bytes = 1 << 20))?;
/// assert_eq!(device.info().limits.memory_bytes, 1 << 20);
/// # falx::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ReferenceOptions(falx_reference::Options);

impl ReferenceOptions {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Shuffles the order of work-items, of work-groups, and of commands that nothing orders. One seed always gives
    /// one order of work-items and work-groups. With no seed they run in ascending order.
    pub fn seed(mut self, seed: u64) -> Self {
        self.0.seed = Some(seed);
        self
    }

    /// Makes the device claim to be of this kind, so that code which chooses its kernels by the kind can be checked. Plain
    /// ranges are then mapped as on such a device, and a work-item in a report may stand for several items of the range.
    pub fn kind(mut self, kind: DeviceKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Sets the dialect of SPIR-V that the device runs, which is OpenCL's by default. With Vulkan's, its floats and its
    /// memory ordering are as loose as Vulkan allows. It then has no tensor cores, takes no foreign SPIR-V, and has
    /// sub-groups only if their size is a power of two up to 32.
    pub fn environment(mut self, environment: Environment) -> Self {
        self.0.environment = environment;
        self
    }

    /// Makes the device claim these faults, so that Falx compiles round them. For Vulkan it really has those that flush
    /// subnormal numbers and round the product of a multiply-add: always, or for half of the operands if it has a seed.
    pub fn workarounds(mut self, workarounds: Workarounds) -> Self {
        self.0.workarounds = workarounds;
        self
    }

    /// Takes capabilities away. By default the device has all but
    /// [`SHARED_HOST_MEMORY`](Capabilities::SHARED_HOST_MEMORY).
    pub fn without(mut self, capabilities: Capabilities) -> Self {
        self.0.capabilities -= capabilities;
        self
    }

    /// Changes the limits. By default the device has 8 GiB of memory, which it takes from the host as it is used.
    pub fn limits(mut self, change: impl FnOnce(&mut Limits)) -> Self {
        change(&mut self.0.limits);
        self
    }

    /// Sets the number of work-items in a sub-group, which is 8 by default. It need not be a power of two.
    pub fn sub_group_size(mut self, size: usize) -> Self {
        self.0.sub_group_size = size;
        self
    }

    /// Fails a launch whose work-items take more than this many branches in all, with the line that was running. By
    /// default a kernel that never ends runs for ever.
    pub fn branch_limit(mut self, branches: u64) -> Self {
        self.0.branch_limit = Some(branches);
        self
    }

    fn check(&self) -> Result<()> {
        let limits = &self.0.limits;
        let zeros = [
            ("sub_group_size", self.0.sub_group_size == 0),
            ("max_group_size", limits.max_group_size == 0),
            ("max_group_extent", limits.max_group_extent.contains(&0)),
            ("max_group_count", limits.max_group_count.contains(&0)),
            ("max_launch_size", limits.max_launch_size == 0),
        ];
        if self.0.environment == Environment::Vulkan && limits.push_constant_bytes < size_of::<u64>() {
            return Err(invalid("a reference device for Vulkan needs a `push_constant_bytes` of at least 8"));
        }
        match zeros.into_iter().find(|&(_, is_zero)| is_zero) {
            Some((name, _)) => Err(invalid(format!("a reference device needs a `{name}` of at least 1"))),
            None => Ok(()),
        }
    }
}

impl Device {
    /// A new reference device with a seed, or with chosen limits and capabilities.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if the options leave no room for a single work-item.
    pub fn reference_with(options: ReferenceOptions) -> Result<Self> {
        options.check()?;
        Ok(Self::from_hal(falx_reference::device(options.0)))
    }
}
