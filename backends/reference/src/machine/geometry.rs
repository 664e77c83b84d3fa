//! The shape of a launch, and the built-in variables that follow from it.

use falx_hal::Launch;
use falx_spirv_decode::BuiltIn;

use crate::Options;
use crate::bytecode::Kernel;

/// The first dimension varies fastest.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    group_count: [usize; 3],
    pub group_size: [usize; 3],
    /// The shape that the built-in variables give a group. A shader's may be one row.
    local_size: [usize; 3],
    /// Whether the local ids of a sub-group's work-items are scattered over the group.
    scatters_sub_groups: bool,
    pub groups: u64,
    /// Work-items in a group.
    pub items: u32,
    pub sub_group_size: u32,
}

fn split(index: usize, extent: [usize; 3]) -> [usize; 3] {
    [index % extent[0], index / extent[0] % extent[1], index / extent[0] / extent[1]]
}

impl Geometry {
    pub fn new(launch: &Launch, options: &Options, kernel: &Kernel) -> Result<Self, String> {
        let (group_count, group_size, limits) = (launch.group_count, launch.group_size, &options.limits);
        let volume = |extent: [usize; 3]| extent.iter().fold(1u64, |product, &n| product.saturating_mul(n as u64));
        let fits = |extent: [usize; 3], limit: [usize; 3]| (0..3).all(|axis| (1..=limit[axis]).contains(&extent[axis]));
        let (groups, items) = (volume(group_count), volume(group_size));
        if !fits(group_size, limits.max_group_extent) || items > (limits.max_group_size as u64).min(u32::MAX.into()) {
            return Err(format!("a work-group of {group_size:?} is beyond the device's limits"));
        }
        if !fits(group_count, limits.max_group_count) || groups.saturating_mul(items) > limits.max_launch_size {
            return Err(format!("{group_count:?} work-groups of {group_size:?} are beyond the device's limits"));
        }
        let local_size = kernel.group_size.map_or(group_size, |required| required.map(|n| n as usize));
        let is_row = kernel.shader.is_some() && local_size == [items as usize, 1, 1];
        if local_size != group_size && !is_row {
            return Err(format!("it was compiled for work-groups of {local_size:?}, not {group_size:?}"));
        }
        let scatters_sub_groups = kernel.shader.as_ref().is_some_and(|shader| shader.has_sub_groups);
        let (items, sub_group_size) = (items as u32, options.sub_group_size as u32);
        Ok(Self { group_count, group_size, local_size, scatters_sub_groups, groups, items, sub_group_size })
    }

    pub fn group_id(&self, group: u32) -> [usize; 3] {
        split(group as usize, self.group_count)
    }

    fn global_size(&self) -> [usize; 3] {
        std::array::from_fn(|axis| self.group_count[axis] * self.group_size[axis])
    }

    fn global_id(&self, group_id: [usize; 3], index: u32) -> [usize; 3] {
        let local = split(index as usize, self.group_size);
        std::array::from_fn(|axis| group_id[axis] * self.group_size[axis] + local[axis])
    }

    /// A work-item's global id as Falx prints it: slowest dimension first, omitting leading dimensions of size one.
    pub fn name(&self, group: u32, index: u32) -> String {
        let rank = self.global_size().iter().rposition(|&size| size > 1).map_or(1, |axis| axis + 1);
        let id = self.global_id(self.group_id(group), index);
        format!("work-item {:?}", id[..rank].iter().rev().collect::<Vec<_>>())
    }

    /// The value of a built-in variable. A scalar is repeated three times.
    pub fn built_in(&self, name: BuiltIn, group_id: [usize; 3], index: u32) -> [usize; 3] {
        let (items, width) = (self.items as usize, self.sub_group_size as usize);
        let position = index as usize;
        let scattered = || items - 1 - (position % width * (items / width) + position / width);
        let local_index = if self.scatters_sub_groups { scattered() } else { position };
        let local_id = split(local_index, self.local_size);
        match name {
            BuiltIn::GlobalInvocationId => {
                std::array::from_fn(|axis| group_id[axis] * self.local_size[axis] + local_id[axis])
            }
            BuiltIn::LocalInvocationId => local_id,
            BuiltIn::WorkgroupId => group_id,
            BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize => self.local_size,
            BuiltIn::NumWorkgroups => self.group_count,
            BuiltIn::GlobalSize => self.global_size(),
            BuiltIn::GlobalLinearId => {
                let (id, size) = (self.global_id(group_id, index), self.global_size());
                [id[0] + size[0] * (id[1] + size[1] * id[2]); 3]
            }
            BuiltIn::LocalInvocationIndex => [local_index; 3],
            BuiltIn::WorkDim => [3; 3],
            BuiltIn::SubgroupSize => [width.min(items - position / width * width); 3],
            BuiltIn::SubgroupMaxSize => [width; 3],
            BuiltIn::SubgroupId => [position / width; 3],
            BuiltIn::SubgroupLocalInvocationId => [position % width; 3],
            BuiltIn::NumSubgroups | BuiltIn::NumEnqueuedSubgroups => [items.div_ceil(width); 3],
            _ => [0; 3],
        }
    }
}
