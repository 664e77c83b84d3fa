//! Which accesses of one launch are ordered, and which race.
//!
//! Each work-group has a clock that ticks at every barrier and release. An access is ordered before a work-item if
//! a barrier of their group, or something that the work-item has acquired, has a later tick.

mod knowledge;
mod shadow;

use std::collections::HashMap;

use falx_spirv_decode::{Ordering, Scope, Space};

use crate::bytecode::Position;
use knowledge::{Knowledge, Party};
pub(crate) use shadow::{Kind, Shadow};

/// Who made an access, when and where. The default is no access.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp {
    /// Its work-group's index times the size of a group, plus its index in the group.
    pub item: u32,
    tick: u32,
    pub position: Position,
}

/// One work-item's view of the others.
#[derive(Default)]
pub(crate) struct Observer {
    /// Its index in its work-group.
    pub index: u32,
    acquired: Knowledge,
    /// What its relaxed reads have seen, which a fence would acquire.
    glimpsed: Knowledge,
    /// What its last fence released, which its relaxed writes carry.
    fenced: Knowledge,
}

impl Observer {
    pub fn new(index: u32) -> Self {
        Self { index, ..Self::default() }
    }
}

/// The tick of the last barrier that covered global memory, and local memory.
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
    /// What an acquire of each global location, and of each local one, would get.
    released: [HashMap<Location, Knowledge>; 2],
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
            && self.parties(earlier.item).into_iter().any(|party| earlier.tick < observer.acquired.tick(party))
    }

    fn parties(&self, item: u32) -> [Party; 3] {
        let index = item % self.group_size;
        [Party::Item(item), Party::SubGroup(item - index % self.sub_group_size), Party::Group(item - index)]
    }

    fn next_tick(&mut self) -> u32 {
        self.tick = self.tick.saturating_add(1);
        self.tick
    }

    /// All that is ordered before the observer now.
    fn history(&mut self, observer: &Observer) -> Knowledge {
        let latest = |barriers: Barriers| barriers[0].max(barriers[1]);
        let sub_group = self.sub_group_barriers[(observer.index / self.sub_group_size) as usize];
        let ticks = [self.next_tick(), latest(sub_group), latest(self.barriers)];
        let parties = self.parties(self.first + observer.index).into_iter().zip(ticks);
        parties.fold(observer.acquired.clone(), |known, (party, tick)| known.with(party, tick))
    }

    /// The reading half of an atomic access.
    pub fn read(&self, observer: &mut Observer, space: Space, location: Location, ordering: Ordering) {
        if let Some(released) = self.released[usize::from(space == Space::Local)].get(&location) {
            if ordering.acquire { &mut observer.acquired } else { &mut observer.glimpsed }.add(released);
        }
    }

    /// The writing half of an atomic access. One that also reads passes earlier releases on.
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
            observer.acquired.add(&std::mem::take(&mut observer.glimpsed));
        }
        if ordering.release {
            observer.fenced = self.history(observer);
        }
    }

    /// A barrier of a whole work-group or sub-group. With the device's scope it is also a fence.
    pub fn barrier(&mut self, observers: &mut [&mut Observer], scope: Scope, ordering: Ordering) {
        let (tick, mut shared) = (self.next_tick(), Knowledge::default());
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
                shared.add(&observer.glimpsed);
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
