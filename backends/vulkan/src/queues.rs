//! A device's queues, and the choice of their families.

use std::sync::Arc;

use ash::vk::{self, QueueFlags};
use parking_lot::Mutex;

/// How many queues streams are spread over. Each costs time when the device is opened.
const MAX_COMPUTE_QUEUES: u32 = 3;

/// Which queues Falx asks a device of its own for.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    pub compute_family: u32,
    pub compute_queues: u32,
    /// The family of the copy engines, if they have one.
    pub transfer_family: Option<u32>,
}

impl Plan {
    /// Some family must have compute shaders. One without graphics is preferred, since it does not hold up the desktop.
    pub fn new(families: &[vk::QueueFamilyProperties]) -> Self {
        let find = |with: QueueFlags, without: QueueFlags| {
            families.iter().position(|it| it.queue_flags.contains(with) && !it.queue_flags.intersects(without))
        };
        let compute =
            find(QueueFlags::COMPUTE, QueueFlags::GRAPHICS).or(find(QueueFlags::COMPUTE, QueueFlags::empty()));
        let compute = compute.unwrap_or(0);
        let transfer = find(QueueFlags::TRANSFER, !(QueueFlags::TRANSFER | QueueFlags::SPARSE_BINDING));
        Self {
            compute_family: compute as u32,
            compute_queues: families[compute].queue_count.min(MAX_COMPUTE_QUEUES),
            transfer_family: transfer.map(|family| family as u32),
        }
    }
}

pub(crate) struct Queue {
    pub family: u32,
    /// Vulkan lets one thread at a time use a queue.
    pub raw: Mutex<vk::Queue>,
}

impl Queue {
    pub fn new(family: u32, raw: vk::Queue) -> Arc<Self> {
        Arc::new(Self { family, raw: Mutex::new(raw) })
    }
}

pub(crate) struct Queues {
    /// At least one, all of one family.
    pub compute: Vec<Arc<Queue>>,
    pub transfer: Option<Arc<Queue>>,
    /// Every family that may use a buffer, each once.
    pub families: Vec<u32>,
}

impl Queues {
    pub fn new(compute: Vec<Arc<Queue>>, transfer: Option<Arc<Queue>>) -> Self {
        let mut families: Vec<u32> = compute.iter().chain(&transfer).map(|queue| queue.family).collect();
        families.sort_unstable();
        families.dedup();
        Self { compute, transfer, families }
    }

    /// The compute queue that the fewest streams hold.
    pub fn least_used(&self) -> Arc<Queue> {
        Arc::clone(self.compute.iter().min_by_key(|queue| Arc::strong_count(queue)).unwrap_or(&self.compute[0]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_avoid_the_graphics_family_and_copies_avoid_the_video_engines() {
        let family = |flags, count| vk::QueueFamilyProperties::default().queue_flags(flags).queue_count(count);
        let (transfer, compute) = (QueueFlags::TRANSFER, QueueFlags::TRANSFER | QueueFlags::COMPUTE);
        let families = [
            family(compute | QueueFlags::GRAPHICS, 1),
            family(transfer | QueueFlags::VIDEO_DECODE_KHR, 1),
            family(transfer | QueueFlags::SPARSE_BINDING, 2),
            family(compute, 8),
        ];
        assert_eq!(Plan::new(&families), Plan { compute_family: 3, compute_queues: 3, transfer_family: Some(2) });
        assert_eq!(Plan::new(&families[..2]), Plan { compute_family: 0, compute_queues: 1, transfer_family: None });
    }
}
