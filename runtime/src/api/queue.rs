//! A queue: checks a command, finds memory for it and hands it to the scheduler.

use std::sync::Arc;
use std::time::Instant;

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{Cause, CommandId, Lane, Request, Role};

use super::pieces::{Child, delegate};
use super::placement::{Placed, Policy, clusters, least_windows};
use super::plan::Plan;
use super::{Device, Event, Requirement, Work, check_operands, check_submitted, host_work, realign};
use crate::device::stream::{PRINT_BYTES, Readback, Stream};
use crate::error::{Error, ErrorKind, Result, invalid};
use crate::executor::{LaneHandle, Locked, State, WaitLimit, locked};
use crate::job::{Needs, Subject};
use crate::state::commands::Pending;
use crate::state::waiters::Target;
use crate::trace::{Submitted, tools};

/// How many commands may wait to start.
const MAX_HELD: usize = 1 << 20;

/// Where a command gets its memory.
enum Route {
    /// It has it.
    Now,
    /// On the device, when its turn comes.
    Later,
    /// On the host. It is a copy or a fill that is too large for the device.
    Host,
}

/// A lane on a device that takes commands. Clones are the same queue.
#[derive(Clone)]
pub struct Queue {
    lane: Arc<LaneHandle>,
    pub(super) device: Device,
    /// Whether each command follows the one before.
    pub in_order: bool,
    pub profiling: bool,
}

impl Queue {
    pub fn new(device: &Device, in_order: bool, profiling: bool) -> Result<Self> {
        device.open_transfer_lane()?;
        let lane = Arc::new(LaneHandle::new(Stream::for_commands(device.context(), profiling)?));
        Ok(Self { lane, device: device.clone(), in_order, profiling })
    }

    pub(super) fn lane(&self) -> Lane {
        self.lane.id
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
        let mut work: Option<Work<'_>> = Some(work);
        let mut plan = Plan::new();
        plan.require(operands, required);
        if let Some(Work::Copy) = work {
            plan.copy = Some(operands[0].copy_shape(&operands[1]));
        }
        let event = locked(|state| {
            state.reclaim_if_needed();
            let unsubmitted = work.as_ref().expect("it is taken below");
            if matches!(unsubmitted, Work::Kernel(..) | Work::Replay(_)) && self.device.context().works_in_place() {
                realign::before_kernel(state, operands);
            }
            let route: Route = self.find_memory(state, unsubmitted, &mut plan)?;
            Result::<_>::Ok(match (route, work.take().expect("it is taken once")) {
                (Route::Now, work) => self.enqueue(state, work, &plan, depends_on),
                (route, work) => self.enqueue_indirectly(state, route, work, &mut plan, depends_on),
            })
        })?;
        if let Some((timeline, began, name, runs)) = timed {
            timeline.submit(name, event.id(), began, runs);
        }
        Ok(event)
    }

    /// Gives a command that has its memory to the scheduler.
    #[inline(always)]
    fn enqueue(&self, state: &mut State, work: Work<'_>, plan: &Plan, depends_on: &[Event]) -> Event {
        let details: &str = if let Work::Replay(commands) = &work { &commands.explanation } else { "" };
        let (label, lane) = ((work.name(), details, work.is_on_device()), work.is_in_lane().then_some(self.lane.id));
        let command: CommandId = self.schedule(state, label, Role::Plain, lane, plan, depends_on);
        let pending: Pending = self.pending(state, work, plan, command, command);
        self.register(state, command, pending)
    }

    #[cold]
    fn enqueue_indirectly(
        &self,
        state: &mut State,
        route: Route,
        work: Work<'_>,
        plan: &mut Plan,
        depends_on: &[Event],
    ) -> Event {
        let task = match (route, work) {
            (Route::Host, Work::Fill(pattern)) => host_work::fill(plan.accesses[0].region, pattern.into()),
            (Route::Host, _) => host_work::copy(plan.copy.expect("a copy has a shape")),
            (_, work) => {
                let (name, child) =
                    (work.name(), Child { queue: 0, work: work.keep(), plan: plan.clone(), policy: Policy::USUAL });
                return delegate(state, std::slice::from_ref(self), name, plan, vec![child], depends_on);
            }
        };
        self.enqueue(state, Work::Task(task), plan, depends_on)
    }

    /// Takes a place in the order. `label` has the command's name and details in traces, and whether it is for the device.
    #[inline(always)]
    pub(super) fn schedule(
        &self,
        state: &mut State,
        (name, details, is_on_device): (&str, &str, bool),
        role: Role,
        lane: Option<Lane>,
        plan: &Plan,
        depends_on: &[Event],
    ) -> CommandId {
        let (mut inherited, mut named) = (None, Vec::new());
        for event in depends_on {
            named.push(event.0.command);
            if let Some(&Cause { origin, ref error }) = event.0.failure() {
                Cause { origin, error: state.deferred.for_scheduler(error.clone()) }.merge_into(&mut inherited);
            }
        }
        let (accesses, donors, depends_on) = (&plan.accesses[..], &plan.donors[..], &named[..]);
        let after = state.commands.last_in_queue(self.lane.id).filter(|_| self.in_order);
        let command = state.scheduler.submit(Request { lane, accesses, after, depends_on, inherited, donors, role });
        state.trace_command(command, || Submitted {
            name,
            details,
            device: is_on_device.then_some(&self.device.context().info.name),
            accesses,
            depends_on,
            in_order: self.in_order.then_some(self.lane.id),
        });
        for access in accesses.iter().filter(|access| access.mode.writes() && !access.region.is_empty()) {
            state.buffers[access.buffer].mark_written();
        }
        command
    }

    /// What a command has to do once it starts. Tracers attribute that to `serves`.
    #[inline(always)]
    pub(super) fn pending(
        &self,
        state: &mut State,
        work: Work<'_>,
        plan: &Plan,
        command: CommandId,
        serves: CommandId,
    ) -> Pending {
        match work {
            Work::UpdateHost => Pending::Nothing,
            Work::Task(body) => Pending::Task(plan.host_task(body)),
            Work::Native(body) => Pending::Task(plan.native_task(body, &self.device)),
            work => {
                let mut job = state.lanes.new_job(is_in_callback());
                (job.subject, job.serves) = (Some(Subject::Command(command)), serves.serial());
                plan.write_job(&mut job, work, &state.lanes[self.lane.id]);
                Pending::Job(self.lane.id, job)
            }
        }
    }

    /// Adds a command to those that the queue waits for.
    #[inline(always)]
    pub(super) fn register(&self, state: &mut State, command: CommandId, pending: Pending) -> Event {
        let outcome = state.commands.insert(command, pending, self.profiling);
        state.commands.join_queue(command, self.lane.id);
        state.lanes[self.lane.id].add_user();
        Event(outcome)
    }

    /// Chooses a memory for each access, or says why that is left for later. It may release the lock, but not after it
    /// has chosen.
    #[inline]
    fn find_memory(&self, state: &mut Locked, work: &Work<'_>, plan: &mut Plan) -> Result<Route> {
        let (context, in_callback) = (self.device.context(), is_in_callback());
        // The scope's end has to wait for the command, and a wait in a callback may be impossible.
        if let Some(access) =
            plan.accesses.iter().find(|it| in_callback && state.buffers[it.buffer].borrows_from_scope())
        {
            let name: String = state.buffers[access.buffer].describe();
            return Err(invalid(format!("{name} belongs to a scope, which a tracer's callback cannot use")));
        }
        let policy = Policy { reuses_in: work.is_in_lane().then_some(self.lane.id), ..Policy::USUAL };
        let refusal: Error = loop {
            check_held(state)?;
            if !work.is_on_device() {
                return plan.place_on_host(state).map(|()| Route::Now);
            } else if !self.is_ready_for(state, work.needs())? {
                continue;
            } else if context.has_backlog() && !in_callback {
                let clusters = clusters(&plan.accesses, context, false);
                let Err(error) = context.check_room(least_windows(state, &clusters), context.room()) else {
                    return Ok(Route::Later);
                };
                break error;
            }
            match self.device.place(state, plan, policy)? {
                Placed::Done => return Ok(Route::Now),
                Placed::Stale => {}
                Placed::Pinned(_) if in_callback => {
                    let message =
                        format!("{}: out of memory, and a tracer's callback cannot wait for more", context.info.name);
                    break Error::new(ErrorKind::OutOfMemory, message);
                }
                Placed::Pinned(_) => return Ok(Route::Later),
                Placed::TooLarge(error) => break error,
            }
        };
        match work {
            Work::Copy | Work::Fill(_) => plan.place_on_host(state).map(|()| Route::Host),
            Work::Replay(_) if refusal.kind() == ErrorKind::OutOfMemory => {
                let advice = "a graph does not run in pieces, but its kernels can if they are submitted one by one";
                Err(Error::new(ErrorKind::OutOfMemory, format!("{refusal}; {advice}")))
            }
            _ => Err(refusal),
        }
    }

    /// Whether the lane can take work with these needs. If not, the lock has been released to get what was missing.
    #[inline]
    pub(super) fn is_ready_for(&self, state: &mut Locked, needs: Needs) -> Result<bool> {
        if let Some(lost) = self.device.context().lost() {
            return Err(lost.receive());
        }
        if let Some(position) = state.lanes[self.lane.id].full_until() {
            return state.wait(Target::Retired(self.lane.id, position), WaitLimit::None).map(|()| false);
        }
        if !state.lanes[self.lane.id].is_equipped_for(needs) {
            return self.equip_lane(state, needs).map(|()| false);
        }
        Ok(true)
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

#[inline]
pub(super) fn check_held(state: &State) -> Result<()> {
    if state.scheduler.unstarted() >= MAX_HELD {
        let message = format!("{MAX_HELD} commands are held back, which is the limit; wait for some, or drop a guard");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(())
}
