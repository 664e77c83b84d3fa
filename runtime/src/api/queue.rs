//! A queue: checks a command, finds memory for it and hands it to the scheduler.

use std::cell::LazyCell;
use std::time::Instant;

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{Access, BufferId, Cause, CommandId, Mode, Region, Request};
use smallvec::SmallVec;

use super::plan::{Place, Plan};
use super::{Device, Event, Requirement, Work, check_operands, check_submitted, realign};
use crate::device::pages;
use crate::device::stream::{PRINT_BYTES, Readback, Stream};
use crate::error::{Error, ErrorKind, Result, invalid};
use crate::executor::{LaneHandle, Locked, State, WaitLimit, locked};
use crate::job::{Needs, Subject};
use crate::state::buffer::OWNED;
use crate::state::buffers::LOW_WATER;
use crate::state::commands::Pending;
use crate::state::waiters::Target;
use crate::trace::{Submitted, tools};

/// How many commands may wait to start.
const MAX_HELD: usize = 1 << 20;

/// A lane on a device that takes commands.
pub struct Queue {
    lane: LaneHandle,
    pub(super) device: Device,
    /// Whether each command follows the one before.
    pub in_order: bool,
    pub profiling: bool,
}

impl Queue {
    pub fn new(device: &Device, in_order: bool, profiling: bool) -> Result<Self> {
        device.open_transfer_lane()?;
        let lane = LaneHandle::new(Stream::for_commands(device.context(), profiling)?);
        Ok(Self { lane, device: device.clone(), in_order, profiling })
    }

    /// Waits for the commands submitted so far, and returns the oldest error that nobody has received.
    pub fn wait(&self) -> Result<()> {
        let lane = self.lane.id;
        locked(|state| {
            if let Some(last) = state.commands.last_in_queue(lane) {
                state.wait(Target::Queue { lane, last }, WaitLimit::Deadlock)?;
            }
            while let Some(failure) = state.commands.pop_oldest_failure(lane) {
                let error = failure.receive_first();
                state.deferred.drop_later(failure);
                error.map_or(Ok(()), Err)?;
            }
            Ok(())
        })
    }

    /// Submits a command, which is ordered by its `operands` and by what else is `required`. If it is refused, nothing
    /// has changed.
    ///
    /// # Safety
    ///
    /// Each requirement lies within its buffer, and no buffer has been closed. The work was made for this queue's
    /// device and these operands. It touches only their bytes, in their modes.
    pub unsafe fn submit(
        &self,
        work: Work<'_>,
        operands: &[Requirement<'_>],
        required: &[Requirement<'_>],
        depends_on: &[Event],
    ) -> Result<Event> {
        required.iter().chain(operands).try_for_each(|requirement| requirement.storage.check())?;
        depends_on.iter().try_for_each(check_submitted)?;
        if !matches!(work, Work::Replay(_)) {
            check_operands(|| work.describe(), operands)?;
        }
        let describe = |timeline| (timeline, Instant::now(), work.name(), !matches!(work, Work::UpdateHost));
        let timed = tools().timeline.as_ref().map(describe);
        // Refused work may own programs or the user's closure, so it stays out here and is dropped after the lock.
        let mut work = Some(work);
        let mut plan = Plan::EMPTY;
        let event = locked(|state| {
            if state.buffers.needs_reclaim() {
                state.reclaim_dropped(LOW_WATER);
            }
            let unsubmitted = work.as_ref().expect("it is taken below");
            if matches!(unsubmitted, Work::Kernel(..) | Work::Replay(_)) && self.device.context().works_in_place() {
                realign::before_kernel(state, operands);
            }
            while !self.try_plan(state, unsubmitted, [operands, required], &mut plan)? {}
            Result::<_>::Ok(self.enqueue(state, work.take().expect("it is taken once"), &plan, operands, depends_on))
        })?;
        if let Some((timeline, began, name, runs)) = timed {
            timeline.submit(name, event.id(), began, runs);
        }
        Ok(event)
    }

    /// Gives a planned command to the scheduler.
    #[inline]
    fn enqueue(
        &self,
        state: &mut State,
        work: Work<'_>,
        plan: &Plan,
        operands: &[Requirement<'_>],
        depends_on: &[Event],
    ) -> Event {
        let (lane, mut inherited, mut named) = (self.lane.id, None, Vec::new());
        for event in depends_on {
            named.push(event.0.command);
            if let Some(&Cause { origin, ref error }) = event.0.failure() {
                Cause { origin, error: state.deferred.for_scheduler(error.clone()) }.merge_into(&mut inherited);
            }
        }
        let depends_on: &[CommandId] = &named;
        let after = state.commands.last_in_queue(lane).filter(|_| self.in_order);
        let request = Request::new(work.is_in_lane().then_some(lane), &plan.accesses);
        let command = state.scheduler.submit(Request { after, depends_on, inherited, ..request });
        state.trace_command(command, || Submitted {
            name: work.name(),
            details: if let Work::Replay(commands) = &work { &commands.explanation } else { "" },
            device: work.is_on_device().then_some(&self.device.context().info.name),
            accesses: &plan.accesses,
            depends_on,
            in_order: self.in_order.then_some(lane),
        });
        for access in plan.accesses.iter().filter(|access| access.mode.writes() && !access.region.is_empty()) {
            state.buffers[access.buffer].mark_written();
        }
        let pending = match work {
            Work::UpdateHost => Pending::Nothing,
            Work::Task(body) => Pending::Task(plan.host_task(body, operands.len())),
            Work::Native(body) => Pending::Task(plan.native_task(body, operands.len(), &self.device)),
            work => {
                let mut job = state.lanes.new_job(is_in_callback());
                job.subject = Some(Subject::Command(command));
                plan.write_job(&mut job, work, operands, &state.lanes[lane]);
                Pending::Job(lane, job)
            }
        };
        let outcome = state.commands.insert(command, pending, self.profiling);
        state.commands.join_queue(command, lane);
        state.lanes[lane].add_user();
        Event(outcome)
    }

    /// Chooses a memory for each requirement. Returns `false` if it had to release the lock to get something that was
    /// missing, so that the plan must be made again.
    fn try_plan(
        &self,
        state: &mut Locked,
        work: &Work<'_>,
        requirements: [&[Requirement<'_>]; 2],
        plan: &mut Plan,
    ) -> Result<bool> {
        let (context, on_device) = (self.device.context(), work.is_on_device());
        if let Some(lost) = context.lost().filter(|_| on_device) {
            return Err(lost.receive());
        }
        if state.scheduler.unstarted() >= MAX_HELD {
            let message =
                format!("{MAX_HELD} commands are held back, which is the limit; wait for some, or drop a guard");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        if on_device && let Some(position) = state.lanes[self.lane.id].full_until() {
            state.wait(Target::Retired(self.lane.id, position), WaitLimit::None)?;
            return Ok(false);
        }
        if !state.lanes[self.lane.id].is_equipped_for(work.needs()) {
            self.equip_lane(state, work.needs())?;
            return Ok(false);
        }
        let in_callback = is_in_callback();
        plan.accesses.clear();
        plan.places.clear();
        let all = || requirements.iter().copied().flatten();
        let written = LazyCell::new(|| {
            let mut written = SmallVec::<[BufferId; 8]>::new();
            all().filter(|it| it.writes() && !it.is_empty()).for_each(|it| written.push(it.storage.id));
            written.sort_unstable();
            written
        });
        // One pass adds every missing replica, and the next makes the plan, however many buffers there are.
        let mut is_complete = true;
        for requirement in all() {
            let (id, region) = (requirement.storage.id, requirement.region());
            let buffer = &mut state.buffers[id];
            // This only chooses between the buffer's host memories, and most buffers leave no choice.
            let writes: bool = buffer.is_settled() || written.binary_search(&id).is_ok();
            // The scope's end has to wait for the command, and a wait in a callback may be impossible.
            if in_callback && buffer.borrows_from_scope() {
                let message = format!("{} belongs to a scope, which a tracer's callback cannot use", buffer.describe());
                return Err(invalid(message));
            }
            let (memory, place) = if region.is_empty() {
                (OWNED, Place::Empty)
            } else if !on_device {
                let memory = buffer.host_memory(writes);
                (memory, Place::Host(buffer.host_address(memory)?.offset(region.offset())))
            } else if let Some((index, replica)) = buffer.replica_on(context, writes) {
                let address = (replica.allocation.handle, replica.allocation.offset + region.offset());
                (replica.memory, Place::Device { address, replica: index })
            } else {
                self.add_replica(state, requirement, writes)?;
                is_complete = false;
                continue;
            };
            plan.accesses.push(Access { buffer: id, region, mode: requirement.mode, memory });
            plan.places.push(place);
        }
        Ok(is_complete)
    }

    #[cold]
    pub(super) fn add_replica(&self, state: &mut Locked, requirement: &Requirement<'_>, writes: bool) -> Result<()> {
        let storage = requirement.storage;
        let (context, buffer) = (self.device.context(), &mut state.buffers[storage.id]);
        let host = context.works_in_place().then(|| buffer.host_memory(writes));
        let allocation = if let Some(host) = host {
            let start = buffer.host_address(host)?;
            let is_whole = requirement.region().surely_contains(&Region::span(0..storage.bytes()));
            state.unlocked(|| {
                if host == OWNED && requirement.mode == Mode::Overwrite && is_whole {
                    pages::prefer_huge(start, storage.bytes());
                }
                // SAFETY: the buffer keeps the import, and drops it before the host memory.
                unsafe { context.import(start, storage.bytes()) }
            })
        } else {
            buffer.next_device_memory()?;
            state.unlocked(|| context.allocate(storage.bytes()))
        }?;
        if let Some(spare) = state.buffers[storage.id].add_replica(host, allocation, || self.device.transfer_lane()) {
            state.unlocked(|| drop(spare));
        }
        Ok(())
    }

    /// Allocates the scratch memory or the print buffer that the lane lacks, with the lock released.
    #[cold]
    fn equip_lane(&self, state: &mut Locked, needs: Needs) -> Result<()> {
        let (context, lane) = (self.device.context(), &state.lanes[self.lane.id]);
        if needs.scratch_bytes > lane.scratch_bytes() {
            let memory = state.unlocked(|| context.allocate(needs.scratch_bytes))?;
            let old = state.lanes[self.lane.id].replace_scratch(needs.scratch_bytes, memory);
            state.deferred.drop_later(old);
        } else {
            let print = state.unlocked(|| Readback::new(context, PRINT_BYTES))?;
            let old = state.lanes[self.lane.id].replace_print_buffer(print);
            state.deferred.drop_later(old);
        }
        Ok(())
    }
}
