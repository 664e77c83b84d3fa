//! Schedules the work-items of one work-group.

use std::ops::Range;

use falx_hal::Error;
use falx_spirv_decode::Scope;

use super::execute::Pause;
use super::{Halt, Item, Machine};
use crate::bytecode::{Rendezvous, Word};
use crate::race::Observer;
use crate::storage::Storage;

/// The limit on the registers and private memory of a group's suspended work-items.
const MAX_STATE_BYTES: usize = 8 << 30;

enum Slot {
    NotStarted,
    Ready(Box<Item>),
    Waiting(Box<Item>, Rendezvous),
    Ended,
}

impl Slot {
    fn can_run(&self) -> bool {
        matches!(self, Self::NotStarted | Self::Ready(_))
    }

    fn waiter(&self) -> Option<(&Item, Rendezvous)> {
        match self {
            Self::Waiting(item, rendezvous) => Some((item, *rendezvous)),
            _ => None,
        }
    }
}

/// The work-items of a group. An `Item` is reused after its end, so a kernel that never waits allocates only one.
pub(super) struct WorkItems {
    slots: Vec<Slot>,
    turns: Vec<u32>,
    #[expect(clippy::vec_box, reason = "the boxes move between here and the slots")]
    spare: Vec<Box<Item>>,
    states: usize,
}

impl WorkItems {
    pub fn new(items: u32) -> Self {
        let slots = (0..items).map(|_| Slot::Ended).collect();
        Self { slots, turns: (0..items).collect(), spare: Vec::new(), states: 0 }
    }
}

impl Machine<'_> {
    pub(super) fn run_group(&mut self, group: u32, work_items: &mut WorkItems) -> Result<(), Halt> {
        self.group = (group, self.geometry.group_id(group));
        self.order.begin_group(group);
        self.memories[0].storage.written.fill(false);
        self.memories[0].shadow.clear();
        work_items.slots.fill_with(|| Slot::NotStarted);

        let (items, width) = (work_items.slots.len(), self.geometry.sub_group_size as usize);
        loop {
            self.take_turns(work_items)?;
            if work_items.slots.iter().all(|slot| matches!(slot, Slot::Ended)) {
                return Ok(());
            }
            for start in (0..items).step_by(width) {
                self.try_rendezvous(&mut work_items.slots, start..items.min(start + width), Scope::SubGroup)?;
            }
            self.try_rendezvous(&mut work_items.slots, 0..items, Scope::WorkGroup)?;
        }
    }

    fn take_turns(&mut self, work_items: &mut WorkItems) -> Result<(), Halt> {
        if let Some(rng) = &mut self.shuffle {
            rng.shuffle(&mut work_items.turns);
        }
        for turn in 0..work_items.turns.len() {
            let index = work_items.turns[turn];
            let mut item = match std::mem::replace(&mut work_items.slots[index as usize], Slot::Ended) {
                Slot::NotStarted => self.start(index, work_items)?,
                Slot::Ready(item) => item,
                slot => {
                    work_items.slots[index as usize] = slot;
                    continue;
                }
            };
            match self.execute(&mut item)? {
                Pause::Ended => work_items.spare.push(item),
                Pause::Yielded => work_items.slots[index as usize] = Slot::Ready(item),
                Pause::Waiting(rendezvous) => work_items.slots[index as usize] = Slot::Waiting(item, rendezvous),
            }
        }
        Ok(())
    }

    /// A reused `Item` needs no clearing: registers are written, and variables marked unwritten, before any read.
    fn start(&self, index: u32, work_items: &mut WorkItems) -> Result<Box<Item>, Halt> {
        let mut item = match work_items.spare.pop() {
            Some(item) => item,
            None => {
                work_items.states += 1;
                if work_items.states * (size_of_val(self.registers) + 2 * self.kernel.private_bytes) > MAX_STATE_BYTES {
                    let name = &self.kernel.name;
                    let why =
                        format!("a work-group of kernel `{name}` holds more than {MAX_STATE_BYTES} bytes of values");
                    return Err(Error::OutOfMemory(why).into());
                }
                let (registers, private) = (self.registers.to_vec(), Storage::new(self.kernel.private_bytes)?);
                let (observer, returns, copies) = Default::default();
                Box::new(Item { observer, position: 0, returns, registers, private, copies })
            }
        };
        (item.observer, item.position, item.copies) = (Observer::new(index), 0, Default::default());
        for &(name, first) in &self.kernel.built_ins {
            let values = self.geometry.built_in(name, self.group.1, index);
            item.registers[first as usize..][..3].copy_from_slice(&values.map(|value| Word::new(value as u64)));
        }
        Ok(item)
    }

    /// If none of `members` can run, completes one rendezvous of `scope` that some of them wait at.
    fn try_rendezvous(&mut self, slots: &mut [Slot], members: Range<usize>, scope: Scope) -> Result<(), Halt> {
        let first_index = members.start as u32;
        let slots = &mut slots[members];
        if slots.iter().any(Slot::can_run) {
            return Ok(());
        }
        // Non-uniform operations go first, earliest in the code first, since a uniform one may await their members.
        let waiters = slots.iter().filter_map(Slot::waiter).filter(|(_, rendezvous)| rendezvous.scope == scope);
        let Some((waiter, rendezvous)) = waiters.min_by_key(|(item, at)| (at.is_uniform, item.position)) else {
            return Ok(());
        };
        let has_arrived = |slot: &Slot| {
            slot.waiter().is_some_and(|(item, _)| item.position == waiter.position && item.returns == waiter.returns)
        };
        let arrived: Vec<bool> = slots.iter().map(has_arrived).collect();
        if let Some(absent) = arrived.iter().position(|&has_arrived| !has_arrived).filter(|_| rendezvous.is_uniform) {
            let elsewhere = slots[absent].waiter().map(|(item, _)| item);
            return Err(self.divergence(waiter, rendezvous, first_index + absent as u32, elsewhere));
        }

        let mut members: Vec<Option<&mut Item>> = Vec::with_capacity(slots.len());
        for (slot, has_arrived) in slots.iter_mut().zip(arrived) {
            if has_arrived && let Slot::Waiting(item, _) = std::mem::replace(slot, Slot::Ended) {
                *slot = Slot::Ready(item);
            }
            members.push(if let Slot::Ready(item) = slot { Some(item) } else { None });
        }
        self.rendezvous(rendezvous, &mut members)?;
        members.into_iter().flatten().for_each(|item| item.position += 1);
        Ok(())
    }
}
