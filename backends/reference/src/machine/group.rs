//! Takes the work-items of one work-group in turns.

use std::ops::Range;

use falx_hal::Error;
use falx_spirv_decode::Scope;

use super::execute::Pause;
use super::{Halt, Item, Machine};
use crate::bytecode::{Meeting, Word};
use crate::race::Observer;
use crate::storage::Storage;

/// The most that the waiting work-items of a group may hold.
const MAX_STATE_BYTES: usize = 8 << 30;

enum Seat {
    NotStarted,
    Ready(Box<Item>),
    Waiting(Box<Item>, Meeting),
    Ended,
}

impl Seat {
    fn can_run(&self) -> bool {
        matches!(self, Self::NotStarted | Self::Ready(_))
    }

    fn waiter(&self) -> Option<(&Item, Meeting)> {
        match self {
            Self::Waiting(item, meeting) => Some((item, *meeting)),
            _ => None,
        }
    }
}

/// The work-items of a group. One has a state only from its start to its end, so a kernel that never waits needs one.
pub(super) struct Roster {
    seats: Vec<Seat>,
    turns: Vec<u32>,
    #[expect(clippy::vec_box, reason = "states move between here and the seats")]
    spare: Vec<Box<Item>>,
    states: usize,
}

impl Roster {
    pub fn new(items: u32) -> Self {
        let seats = (0..items).map(|_| Seat::Ended).collect();
        Self { seats, turns: (0..items).collect(), spare: Vec::new(), states: 0 }
    }
}

impl Machine<'_> {
    pub(super) fn run_group(&mut self, group: u32, roster: &mut Roster) -> Result<(), Halt> {
        self.group = (group, self.geometry.group_id(group));
        self.order.begin_group(group);
        self.memories[0].storage.written.fill(false);
        self.memories[0].shadow.clear();
        roster.seats.fill_with(|| Seat::NotStarted);

        let (items, width) = (roster.seats.len(), self.geometry.sub_group_size as usize);
        loop {
            self.take_turns(roster)?;
            if roster.seats.iter().all(|seat| matches!(seat, Seat::Ended)) {
                return Ok(());
            }
            for start in (0..items).step_by(width) {
                self.convene(&mut roster.seats, start..items.min(start + width), Scope::SubGroup)?;
            }
            self.convene(&mut roster.seats, 0..items, Scope::WorkGroup)?;
        }
    }

    fn take_turns(&mut self, roster: &mut Roster) -> Result<(), Halt> {
        if let Some(rng) = &mut self.shuffle {
            rng.shuffle(&mut roster.turns);
        }
        for turn in 0..roster.turns.len() {
            let index = roster.turns[turn];
            let mut item = match std::mem::replace(&mut roster.seats[index as usize], Seat::Ended) {
                Seat::NotStarted => self.start(index, roster)?,
                Seat::Ready(item) => item,
                seat => {
                    roster.seats[index as usize] = seat;
                    continue;
                }
            };
            match self.execute(&mut item)? {
                Pause::Ended => roster.spare.push(item),
                Pause::Yielded => roster.seats[index as usize] = Seat::Ready(item),
                Pause::Waiting(meeting) => roster.seats[index as usize] = Seat::Waiting(item, meeting),
            }
        }
        Ok(())
    }

    /// A spare state needs no clearing: a register is written before it is read, and so is a variable forgotten.
    fn start(&self, index: u32, roster: &mut Roster) -> Result<Box<Item>, Halt> {
        let mut item = match roster.spare.pop() {
            Some(item) => item,
            None => {
                roster.states += 1;
                if roster.states * (size_of_val(self.registers) + 2 * self.kernel.private_bytes) > MAX_STATE_BYTES {
                    let name = &self.kernel.name;
                    let why =
                        format!("a work-group of kernel `{name}` holds more than {MAX_STATE_BYTES} bytes of values");
                    return Err(Error::OutOfMemory(why).into());
                }
                let (registers, private) = (self.registers.to_vec(), Storage::new(self.kernel.private_bytes)?);
                Box::new(Item { observer: Observer::default(), position: 0, returns: Vec::new(), registers, private })
            }
        };
        (item.observer, item.position) = (Observer::new(index), 0);
        for &(name, first) in &self.kernel.built_ins {
            let values = self.geometry.built_in(name, self.group.1, index);
            item.registers[first as usize..][..3].copy_from_slice(&values.map(|value| Word::new(value as u64)));
        }
        Ok(item)
    }

    /// Holds one meeting of `scope` among `members`, if none of them can run.
    fn convene(&mut self, seats: &mut [Seat], members: Range<usize>, scope: Scope) -> Result<(), Halt> {
        let first_index = members.start as u32;
        let seats = &mut seats[members];
        if seats.iter().any(Seat::can_run) {
            return Ok(());
        }
        // Those that need not wait for all go first, the earliest in the code first: others may wait for them later.
        let waiters = seats.iter().filter_map(Seat::waiter).filter(|(_, meeting)| meeting.scope == scope);
        let Some((host, meeting)) = waiters.min_by_key(|(item, meeting)| (meeting.is_uniform, item.position)) else {
            return Ok(());
        };
        let is_there = |seat: &Seat| {
            seat.waiter().is_some_and(|(item, _)| item.position == host.position && item.returns == host.returns)
        };
        let attendance: Vec<bool> = seats.iter().map(is_there).collect();
        if let Some(absent) = attendance.iter().position(|&is_there| !is_there).filter(|_| meeting.is_uniform) {
            let elsewhere = seats[absent].waiter().map(|(item, _)| item);
            return Err(self.divergence(host, meeting, first_index + absent as u32, elsewhere));
        }

        let mut party: Vec<Option<&mut Item>> = Vec::with_capacity(seats.len());
        for (seat, is_there) in seats.iter_mut().zip(attendance) {
            if is_there && let Seat::Waiting(item, _) = std::mem::replace(seat, Seat::Ended) {
                *seat = Seat::Ready(item);
            }
            party.push(if let Seat::Ready(item) = seat { Some(item) } else { None });
        }
        self.meet(meeting, &mut party)?;
        party.into_iter().flatten().for_each(|item| item.position += 1);
        Ok(())
    }
}
