//! Race detection: the happens-before order of the accesses of one launch.
//!
//! Each work-group has a clock that ticks at every barrier and release. An access happens before a work-item's current
//! step if a barrier that both passed, or a release that the work-item has acquired, has a later tick.

mod clock;
mod shadow;
mod timeline;

use falx_spirv_decode::{Ordering, Scope, Space};

use crate::bytecode::Position;
pub(crate) use shadow::{AccessKind, Shadow};
pub(crate) use timeline::Observer;
use timeline::{Location, Timeline};

/// Which work-item made an access, at which tick and step. The default means no access.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp {
    /// The work-group's index times the size of a group, plus the work-item's index in the group.
    pub item: u32,
    tick: u32,
    pub position: Position,
}

impl Stamp {
    #[inline]
    pub fn is_none(self) -> bool {
        self.tick == 0
    }
}

/// In OpenCL one timeline orders all memory. In Vulkan an ordering applies only to the storage classes that it names,
/// so global and local memory each have their own.
pub(crate) struct Order {
    timelines: Vec<Timeline>,
}

impl Order {
    pub fn new(group_size: u32, sub_group_size: u32, is_vulkan: bool) -> Self {
        let classes = if is_vulkan { &[Some(Space::Global), Some(Space::Local)][..] } else { &[None] };
        Self { timelines: classes.iter().map(|&class| Timeline::new(class, group_size, sub_group_size)).collect() }
    }

    /// The timeline of the accesses to an address space.
    #[inline]
    pub fn of(&self, space: Space) -> &Timeline {
        &self.timelines[if space == Space::Local { self.timelines.len() - 1 } else { 0 }]
    }

    pub fn begin_group(&mut self, group: u32) {
        self.timelines.iter_mut().for_each(|timeline| timeline.begin_group(group));
    }

    /// The reading half of an atomic access.
    pub fn read(&self, observer: &mut Observer, space: Space, location: Location, ordering: Ordering) {
        self.timelines.iter().for_each(|timeline| timeline.read(observer, space, location, ordering));
    }

    /// The writing half of an atomic access. A read-modify-write continues the release sequence.
    pub fn write(&mut self, observer: &Observer, space: Space, location: Location, ordering: Ordering, reads: bool) {
        self.timelines.iter_mut().for_each(|timeline| timeline.write(observer, space, location, ordering, reads));
    }

    pub fn fence(&mut self, observer: &mut Observer, ordering: Ordering) {
        self.timelines.iter_mut().for_each(|timeline| timeline.fence(observer, ordering));
    }

    /// A barrier of a whole work-group or sub-group. With the device's scope it is also a fence.
    pub fn barrier(&mut self, observers: &mut [&mut Observer], scope: Scope, ordering: Ordering) {
        self.timelines.iter_mut().for_each(|timeline| timeline.barrier(observers, scope, ordering));
    }
}
