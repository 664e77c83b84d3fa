//! Race detection: the happens-before order of the accesses of one launch.
//!
//! Each work-group has a clock that ticks at every barrier and release. An access happens before a work-item's current
//! step if a barrier that both passed, or a release that the work-item has acquired, has a later tick.

mod clock;
mod shadow;

use std::collections::HashMap;

use falx_spirv_decode::{Ordering, Scope, Space};

use crate::bytecode::Position;
use clock::{Agent, VectorClock};
pub(crate) use shadow::{AccessKind, Shadow};

/// Which work-item made an access, at which tick and step. The default means no access.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp {
    /// The work-group's index times the size of a group, plus the work-item's index in the group.
    pub item: u32,
    tick: u32,
    pub position: Position,
}

/// One work-item's vector clocks.
#[derive(Default)]
pub(crate) struct Observer {
    /// Its index in its work-group.
    pub index: u32,
    acquired: VectorClock,
    /// The releases that its relaxed reads have seen, which an acquire fence would acquire.
    observed: VectorClock,
    /// What its last release fence released. Its later relaxed writes carry this.
    fenced: VectorClock,
}

impl Observer {
    pub fn new(index: u32) -> Self {
        Self { index, ..Self::default() }
    }
}

/// The ticks of the last barriers that covered global memory and local memory.
type Barriers = [u32; 2];

/// An atomic location: a memory of the launch, and a byte in it.
pub(crate) type Location = (usize, usize);

pub(crate) struct Order {
    group_size: u32,
    sub_group_size: u32,
    /// The running group's first work-item.
    first: u32,
    tick: u32,
    barriers: Barriers,
    sub_group_barriers: Vec<Barriers>,
    /// The clock that an acquire of each location would get, for global and for local memory.
    released: [HashMap<Location, VectorClock>; 2],
}

impl Order {
    pub fn new(group_size: u32, sub_group_size: u32) -> Self {
        let sub_group_barriers = vec![[0; 2]; group_size.div_ceil(sub_group_size) as usize];
        let (first, tick, barriers, released) = Default::default();
        Self { group_size, sub_group_size, first, tick, barriers, sub_group_barriers, released }
    }

    pub fn begin_group(&mut self, group: u32) {
        (self.first, self.tick, self.barriers) = (group * self.group_size, 1, [0; 2]);
        self.sub_group_barriers.fill([0; 2]);
        self.released[1].clear();
    }

    #[inline]
    pub fn stamp(&self, observer: &Observer, position: Position) -> Stamp {
        Stamp { item: self.first + observer.index, tick: self.tick, position }
    }

    /// Whether an earlier access is ordered before what the observer does now.
    #[inline]
    pub fn precedes(&self, earlier: Stamp, observer: &Observer, space: Space) -> bool {
        let (index, space) = (earlier.item.wrapping_sub(self.first), usize::from(space == Space::Local));
        if earlier.tick == 0 || index == observer.index {
            return true;
        }
        if index < self.group_size {
            let sub_group = observer.index / self.sub_group_size;
            if earlier.tick < self.barriers[space]
                || earlier.tick < self.sub_group_barriers[sub_group as usize][space]
                    && index / self.sub_group_size == sub_group
            {
                return true;
            }
        }
        !observer.acquired.is_empty()
            && self.agents(earlier.item).into_iter().any(|agent| earlier.tick < observer.acquired.tick(agent))
    }

    fn agents(&self, item: u32) -> [Agent; 3] {
        let index = item % self.group_size;
        [Agent::Item(item), Agent::SubGroup(item - index % self.sub_group_size), Agent::Group(item - index)]
    }

    fn next_tick(&mut self) -> u32 {
        self.tick = self.tick.saturating_add(1);
        self.tick
    }

    /// The clock that a release by the observer would publish now.
    fn history(&mut self, observer: &Observer) -> VectorClock {
        let latest = |barriers: Barriers| barriers[0].max(barriers[1]);
        let sub_group = self.sub_group_barriers[(observer.index / self.sub_group_size) as usize];
        let ticks = [self.next_tick(), latest(sub_group), latest(self.barriers)];
        let agents = self.agents(self.first + observer.index).into_iter().zip(ticks);
        agents.fold(observer.acquired.clone(), |known, (agent, tick)| known.with(agent, tick))
    }

    /// The reading half of an atomic access.
    pub fn read(&self, observer: &mut Observer, space: Space, location: Location, ordering: Ordering) {
        if let Some(released) = self.released[usize::from(space == Space::Local)].get(&location) {
            if ordering.acquire { &mut observer.acquired } else { &mut observer.observed }.add(released);
        }
    }

    /// The writing half of an atomic access. A read-modify-write continues the release sequence.
    pub fn write(&mut self, observer: &Observer, space: Space, location: Location, ordering: Ordering, reads: bool) {
        let mut carried = if ordering.release { self.history(observer) } else { observer.fenced.clone() };
        let released = &mut self.released[usize::from(space == Space::Local)];
        if let Some(earlier) = released.remove(&location).filter(|_| reads) {
            carried.add(&earlier);
        }
        if !carried.is_empty() {
            released.insert(location, carried);
        }
    }

    pub fn fence(&mut self, observer: &mut Observer, ordering: Ordering) {
        if ordering.acquire {
            observer.acquired.add(&std::mem::take(&mut observer.observed));
        }
        if ordering.release {
            observer.fenced = self.history(observer);
        }
    }

    /// A barrier of a whole work-group or sub-group. With the device's scope it is also a fence.
    pub fn barrier(&mut self, observers: &mut [&mut Observer], scope: Scope, ordering: Ordering) {
        let (tick, mut shared) = (self.next_tick(), VectorClock::default());
        let barriers = match (scope, observers.first()) {
            (Scope::SubGroup, Some(one)) => &mut self.sub_group_barriers[(one.index / self.sub_group_size) as usize],
            _ => &mut self.barriers,
        };
        for (barrier, covered) in barriers.iter_mut().zip([ordering.global, ordering.local]) {
            *barrier = if covered { tick } else { *barrier };
        }
        if !ordering.global && !ordering.local {
            return;
        }
        let is_fence = ordering.scope == Scope::Device;
        for observer in observers.iter() {
            shared.add(&observer.acquired);
            if is_fence && ordering.acquire {
                shared.add(&observer.observed);
            }
        }
        for observer in observers {
            observer.acquired = shared.clone();
            if is_fence {
                self.fence(observer, ordering);
            }
        }
    }
}
