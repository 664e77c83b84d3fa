//! The happens-before order of the accesses to one storage class, or to all of them.

use std::collections::HashMap;

use falx_spirv_decode::{Ordering, Scope, Space};

use super::Stamp;
use super::clock::{Agent, VectorClock};
use crate::bytecode::Position;

/// One work-item's vector clocks, for each timeline.
#[derive(Default)]
pub(crate) struct Observer {
    /// Its index in its work-group.
    pub index: u32,
    clocks: [Clocks; 2],
}

impl Observer {
    pub fn new(index: u32) -> Self {
        Self { index, ..Self::default() }
    }
}

/// The pairs are for atomic locations in global and in local memory.
#[derive(Default)]
struct Clocks {
    acquired: VectorClock,
    /// The releases that the work-item's relaxed reads have seen, which an acquire fence would acquire.
    observed: [VectorClock; 2],
    /// What its last release fence released. Its later relaxed writes carry this.
    fenced: [VectorClock; 2],
}

/// The index into a pair for global and local memory.
fn side(space: Space) -> usize {
    usize::from(space == Space::Local)
}

/// The ticks of the last barriers that covered global memory and local memory.
type Barriers = [u32; 2];

/// An atomic location: a memory of the launch, and a byte in it.
pub(crate) type Location = (usize, usize);

pub(crate) struct Timeline {
    /// The storage class that it orders, for Vulkan.
    class: Option<Space>,
    /// Which of an observer's clocks are this timeline's.
    own: usize,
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

impl Timeline {
    pub fn new(class: Option<Space>, group_size: u32, sub_group_size: u32) -> Self {
        let sub_group_barriers = vec![[0; 2]; group_size.div_ceil(sub_group_size) as usize];
        let (first, tick, barriers, released) = Default::default();
        Self {
            class,
            own: class.map_or(0, side),
            group_size,
            sub_group_size,
            first,
            tick,
            barriers,
            sub_group_barriers,
            released,
        }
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

    /// Whether an earlier access by another work-item is ordered before what the observer does now.
    #[inline]
    pub fn precedes(&self, earlier: Stamp, observer: &Observer, space: Space) -> bool {
        let (index, space) = (earlier.item.wrapping_sub(self.first), side(space));
        if index < self.group_size {
            let sub_group = observer.index / self.sub_group_size;
            if earlier.tick < self.barriers[space]
                || earlier.tick < self.sub_group_barriers[sub_group as usize][space]
                    && index / self.sub_group_size == sub_group
            {
                return true;
            }
        }
        let acquired = &observer.clocks[self.own].acquired;
        !acquired.is_empty() && self.agents(earlier.item).into_iter().any(|agent| earlier.tick < acquired.tick(agent))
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
        agents.fold(observer.clocks[self.own].acquired.clone(), |known, (agent, tick)| known.with(agent, tick))
    }

    /// The part of an ordering that bears on this timeline.
    fn narrow(&self, ordering: Ordering) -> Ordering {
        let Some(class) = self.class else { return ordering };
        let (global, local) = (ordering.global && class == Space::Global, ordering.local && class == Space::Local);
        let (acquire, release) = (ordering.acquire && (global || local), ordering.release && (global || local));
        Ordering { acquire, release, global, local, ..ordering }
    }

    pub fn read(&self, observer: &mut Observer, space: Space, location: Location, ordering: Ordering) {
        if let Some(released) = self.released[side(space)].get(&location) {
            let Clocks { acquired, observed, .. } = &mut observer.clocks[self.own];
            if self.narrow(ordering).acquire { acquired } else { &mut observed[side(space)] }.add(released);
        }
    }

    pub fn write(&mut self, observer: &Observer, space: Space, location: Location, ordering: Ordering, reads: bool) {
        let fenced = &observer.clocks[self.own].fenced[side(space)];
        let mut carried = if self.narrow(ordering).release { self.history(observer) } else { fenced.clone() };
        let released = &mut self.released[side(space)];
        if let Some(earlier) = released.remove(&location).filter(|_| reads) {
            carried.add(&earlier);
        }
        if !carried.is_empty() {
            released.insert(location, carried);
        }
    }

    pub fn fence(&mut self, observer: &mut Observer, ordering: Ordering) {
        let ordering = self.narrow(ordering);
        // In Vulkan, a fence of less than the device's scope works only with the atomics of local memory.
        let first = usize::from(self.class.is_some() && ordering.scope < Scope::Device);
        if ordering.acquire {
            let Clocks { acquired, observed, .. } = &mut observer.clocks[self.own];
            observed[first..].iter_mut().for_each(|observed| acquired.add(&std::mem::take(observed)));
        }
        if ordering.release {
            let history = self.history(observer);
            observer.clocks[self.own].fenced[first..].fill(history);
        }
    }

    pub fn barrier(&mut self, observers: &mut [&mut Observer], scope: Scope, ordering: Ordering) {
        let ordering = self.narrow(ordering);
        let orders_all = self.class.is_none() || ordering.acquire && ordering.release && ordering.scope >= scope;
        if !(orders_all && (ordering.global || ordering.local)) {
            return;
        }
        let (tick, mut shared) = (self.next_tick(), VectorClock::default());
        let barriers = match (scope, observers.first()) {
            (Scope::SubGroup, Some(one)) => &mut self.sub_group_barriers[(one.index / self.sub_group_size) as usize],
            _ => &mut self.barriers,
        };
        for (barrier, covered) in barriers.iter_mut().zip([ordering.global, ordering.local]) {
            *barrier = if covered { tick } else { *barrier };
        }
        let is_fence = ordering.scope == Scope::Device;
        for clocks in observers.iter().map(|observer| &observer.clocks[self.own]) {
            shared.add(&clocks.acquired);
            if is_fence && ordering.acquire {
                clocks.observed.iter().for_each(|observed| shared.add(observed));
            }
        }
        for observer in observers {
            observer.clocks[self.own].acquired = shared.clone();
            if is_fence {
                self.fence(observer, ordering);
            }
        }
    }
}
