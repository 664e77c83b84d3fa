//! Chooses among a device's types of memory.

use std::cmp::Reverse;

use ash::vk::{self, MemoryPropertyFlags as Flags};

pub(crate) const MAPPED: Flags = Flags::from_raw(Flags::HOST_VISIBLE.as_raw() | Flags::HOST_COHERENT.as_raw());

/// What a buffer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A memory of the HAL.
    Data,
    /// One that is so small that the host is quicker to reach into the device than to have the device copy it.
    SmallData,
    /// Bytes on their way to or from the host.
    Staging,
    /// Arguments, patterns and tables, which the host writes and many work-items read.
    Constants,
}

impl Purpose {
    /// The purpose of a memory of the HAL.
    pub fn of_data(bytes: usize) -> Self {
        if bytes <= 64 << 10 { Self::SmallData } else { Self::Data }
    }
}

/// For each purpose, the indices of the types that suit it, best first.
pub(crate) struct MemoryTypes {
    data: Vec<usize>,
    small_data: Vec<usize>,
    staging: Vec<usize>,
    constants: Vec<usize>,
    /// Whether the host reads and writes the HAL's memories itself.
    pub maps_data: bool,
    /// Whether it does so with the small ones, at least.
    pub maps_small_data: bool,
}

impl MemoryTypes {
    pub fn new(memory: &vk::PhysicalDeviceMemoryProperties, is_unified: bool, always_stage: bool) -> Self {
        let maps_data = is_unified && !always_stage;
        let types = memory.memory_types_as_slice();
        let ranked = |required: Flags, score: &dyn Fn(Flags) -> [bool; 2]| {
            // The other flags mark memory for images, for protected content and for debuggers.
            let plain = MAPPED | Flags::DEVICE_LOCAL | Flags::HOST_CACHED;
            let suits = |&index: &usize| {
                types[index].property_flags.contains(required) && plain.contains(types[index].property_flags)
            };
            let mut indices: Vec<usize> = (0..types.len()).filter(suits).collect();
            indices.sort_by_key(|&index| Reverse(score(types[index].property_flags)));
            indices
        };
        let (is_local, is_cached) =
            (|it: Flags| it.contains(Flags::DEVICE_LOCAL), |it: Flags| it.contains(Flags::HOST_CACHED));
        let data = if maps_data {
            ranked(MAPPED, &|it| [is_local(it), is_cached(it)])
        } else {
            // A full GPU is an error, since kernels would crawl in the host's memory.
            let mut local = ranked(Flags::DEVICE_LOCAL, &|it| [!it.contains(Flags::HOST_VISIBLE), true]);
            let heap = local.first().map(|&index| types[index].heap_index);
            local.retain(|&index| Some(types[index].heap_index) == heap);
            local
        };
        // A discrete GPU may let the host map all of its memory. A small window is left for other uses.
        let is_mapped = |&index: &usize| !always_stage && types[index].property_flags.contains(MAPPED);
        let (mut small_data, others): (Vec<usize>, Vec<usize>) = data.iter().copied().partition(is_mapped);
        let maps_small_data = !small_data.is_empty();
        small_data.extend(others);
        let staging = ranked(MAPPED, &|it| [is_cached(it), !is_local(it)]);
        Self {
            data,
            small_data,
            staging,
            constants: ranked(MAPPED, &|it| [is_local(it), true]),
            maps_data,
            maps_small_data,
        }
    }

    pub fn suited_to(&self, purpose: Purpose) -> &[usize] {
        match purpose {
            Purpose::Data => &self.data,
            Purpose::SmallData => &self.small_data,
            Purpose::Staging => &self.staging,
            Purpose::Constants => &self.constants,
        }
    }

    /// Whether the host may use a buffer's memory, if that has these flags.
    pub fn is_mapped(&self, purpose: Purpose, flags: Flags) -> bool {
        let is_wanted = match purpose {
            Purpose::Data => self.maps_data,
            Purpose::SmallData => self.maps_small_data,
            Purpose::Staging | Purpose::Constants => true,
        };
        is_wanted && flags.contains(MAPPED)
    }

    /// The size of each heap that may hold data.
    pub fn heap_sizes(&self, memory: &vk::PhysicalDeviceMemoryProperties) -> Vec<u64> {
        let is_used = |heap: u32| self.data.iter().any(|&index| memory.memory_types[index].heap_index == heap);
        (0..).zip(memory.memory_heaps_as_slice()).filter(|&(heap, _)| is_used(heap)).map(|(_, it)| it.size).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A GPU's own memory, the host's, and a small window into the first.
    fn three_heaps() -> vk::PhysicalDeviceMemoryProperties {
        let types = [
            (Flags::empty(), 1),
            (Flags::DEVICE_LOCAL | Flags::DEVICE_COHERENT_AMD, 0),
            (Flags::DEVICE_LOCAL | MAPPED, 2),
            (Flags::DEVICE_LOCAL, 0),
            (MAPPED, 1),
            (MAPPED | Flags::HOST_CACHED, 1),
        ];
        vk::PhysicalDeviceMemoryProperties::default()
            .memory_types(&types.map(|(property_flags, heap_index)| vk::MemoryType { property_flags, heap_index }))
            .memory_heaps(&[800, 1600, 25].map(|size| vk::MemoryHeap::default().size(size)))
    }

    #[test]
    fn a_discrete_gpu_keeps_data_in_its_own_heap_and_stages_through_cached_memory() {
        let types = MemoryTypes::new(&three_heaps(), false, false);
        assert_eq!((&types.data[..], &types.staging[..], types.constants[0]), (&[3][..], &[5, 4, 2][..], 2));
        assert_eq!(types.heap_sizes(&three_heaps()), [800]);
        assert!(!types.maps_small_data);
    }

    #[test]
    fn a_discrete_gpu_maps_small_memories_if_the_host_can_reach_its_whole_heap() {
        let mut memory = three_heaps();
        memory.memory_types[2].heap_index = 0;
        let types = MemoryTypes::new(&memory, false, false);
        assert_eq!((&types.data[..], &types.small_data[..], types.maps_small_data), (&[3, 2][..], &[2, 3][..], true));
        assert!(!MemoryTypes::new(&memory, false, true).maps_small_data);
    }

    #[test]
    fn an_integrated_gpu_uses_every_heap_that_the_host_can_map() {
        let types = MemoryTypes::new(&three_heaps(), true, false);
        assert_eq!(types.data, [2, 5, 4]);
        assert_eq!(types.heap_sizes(&three_heaps()), [1600, 25]);
    }
}
