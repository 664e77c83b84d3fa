//! Checking a command, finding memory for it and handing it to the scheduler.

use std::sync::Arc;
use std::time::Instant;

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{Access, BufferId, Cause, CommandId, Request};
use smallvec::SmallVec;

use super::backpressure::LOW_WATER;
use super::host_pool::Task;
use super::job::Subject;
use super::observer::Submitted;
use super::placement::{BORROWED, OWNED};
use super::plan::{Place, Plan};
use super::state::{Locked, Pending};
use super::stream::{Mailbox, PRINT_HEADER_BYTES, PRINT_ROOM_BYTES, WINDOW};
use super::{HostAddress, Outcome, QueueState, Work};
use crate::requirement::Requirement;
use crate::{Error, ErrorKind, Event, Profile, Result};

/// How many commands may wait to start.
const MAX_HELD: usize = 1 << 20;

impl QueueState {
    /// Submits a command. If it is refused, nothing has changed.
    pub fn submit(
        &self,
        work: Work<'_>,
        operands: &[Requirement<'_>],
        required: &[Requirement<'_>],
        depends_on: &[Event],
    ) -> Result<Arc<Outcome>> {
        required.iter().chain(operands).try_for_each(|requirement| requirement.storage.check())?;
        depends_on.iter().try_for_each(|event| event.outcome().check_submitted())?;
        if !matches!(work, Work::Replay(_)) {
            check_operands(|| work.describe(), operands)?;
        }
        let mut state = Locked::new();
        let traced =
            state.timeline.map(|timeline| (timeline, Instant::now(), work.name(), !matches!(work, Work::UpdateHost)));
        if state.dropped.is_over_limit() {
            state.reclaim_dropped(LOW_WATER);
        }
        let mut plan = Plan::default();
        while !self.prepare(&mut state, &work, [operands, required], &mut plan)? {}

        let lane = self.lane.id;
        let mut inherited = None;
        for cause in depends_on.iter().filter_map(|event| event.outcome().failure()) {
            Cause { origin: cause.origin, error: state.blame(cause.error.clone()) }.merge_into(&mut inherited);
        }
        let depends_on: Vec<CommandId> = depends_on.iter().map(|event| event.outcome().command).collect();
        let after = state.lanes[lane.0].members.last.filter(|_| self.in_order);
        let request = Request::new(work.is_in_lane().then_some(lane), &plan.accesses);
        let command = state.scheduler.submit(Request { after, depends_on: &depends_on, inherited, ..request });
        if state.observer.is_some() {
            let (device, in_order) =
                (work.is_on_device().then_some(&*self.device.info().name), self.in_order.then_some(lane));
            let (accesses, depends_on) = (&*plan.accesses, &*depends_on);
            let details = if let Work::Replay(script) = work { &script.explanation } else { "" };
            state.observe(&Submitted { command, name: work.name(), details, device, accesses, depends_on, in_order });
        }
        for access in plan.accesses.iter().filter(|access| access.mode.writes() && !access.region.is_empty()) {
            state.buffer(access.buffer).written = true;
        }
        let pending = match work {
            Work::UpdateHost => Pending::Nothing,
            Work::Task(body) => {
                let address =
                    |place: &Place| if let Place::Host(start) = *place { start } else { HostAddress::NOWHERE };
                let operands = plan.places[..operands.len()].iter().map(address).collect();
                Pending::Task(Task { body, operands, submitted: Profile::now(), context: None })
            }
            Work::Native(body) => Pending::Task(Task::native(body, &self.device, &plan.places[..operands.len()])),
            work => {
                let mut job = state.new_job(is_in_callback());
                job.subject = Some(Subject::Command(command));
                plan.write_job(&mut job, work, operands, &state.lanes[lane.0]);
                Pending::Job(lane, job)
            }
        };
        let outcome = state.enrol(command, pending, self.profiling);
        state.join_queue(command, lane);
        if let Some((timeline, began, name, runs)) = traced {
            // The slice then holds the calls that the submit makes.
            state.settle();
            state.unlocked(|| timeline.submit(name, command.serial(), began, runs));
        }
        Ok(outcome)
    }

    /// Fills in the plan, or gives `false` if it had to let the lock go to get something that was missing.
    fn prepare(
        &self,
        state: &mut Locked,
        work: &Work<'_>,
        requirements: [&[Requirement<'_>]; 2],
        plan: &mut Plan,
    ) -> Result<bool> {
        let (context, on_device) = (&self.device.state().context, work.is_on_device());
        if let Some(lost) = context.lost.get().filter(|_| on_device) {
            return Err(lost.receive());
        }
        if state.scheduler.unstarted() >= MAX_HELD {
            let message =
                format!("{MAX_HELD} commands are held back, which is the limit; wait for some, or drop a guard");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let lane = &state.lanes[self.lane.id.0];
        if on_device && lane.is_full() {
            let position = lane.pushed + 1 - WINDOW as u64;
            state.wait_for_device(self.lane.id, position)?;
            return Ok(false);
        }
        if !self.provide_for(state, work.needs())? {
            return Ok(false);
        }
        let in_callback = is_in_callback();
        plan.accesses.clear();
        plan.places.clear();
        let all = || requirements.iter().copied().flatten();
        let mut written = SmallVec::<[BufferId; 8]>::new();
        all().filter(|it| it.writes() && !it.is_empty()).for_each(|it| written.push(it.storage.id));
        written.sort_unstable();
        // One pass adds every missing replica, and the next makes the plan, however many buffers there are.
        let mut is_complete = true;
        for requirement in all() {
            let (id, region) = (requirement.storage.id, requirement.region());
            let writes = written.binary_search(&id).is_ok();
            let buffer = state.buffer(id);
            // The scope's end has to wait for the command, and a wait in a callback may be impossible.
            if in_callback && buffer.memories.hosts[BORROWED.index()].is_some() {
                let message = format!("{} belongs to a scope, which a tracer's callback cannot use", buffer.describe());
                return Err(Error::invalid(message));
            }
            let (memory, place) = if region.is_empty() {
                (OWNED, Place::Nowhere)
            } else if !on_device {
                let memory = buffer.host_memory(writes);
                (memory, Place::Host(buffer.host_address(memory)?.offset(region.offset())))
            } else if let Some(index) = buffer.find_replica(context, writes) {
                let replica = &buffer.memories.replicas[index];
                let (handle, offset) = (replica.allocation.handle, replica.allocation.offset + region.offset());
                (replica.memory, Place::Device { handle, offset, replica: index })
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

    fn add_replica(&self, state: &mut Locked, requirement: &Requirement<'_>, writes: bool) -> Result<()> {
        let (context, id) = (&self.device.state().context, requirement.storage.id);
        let buffer = state.buffer(id);
        let (bytes, host) = (buffer.bytes, context.works_in_place().then(|| buffer.host_memory(writes)));
        let allocation = if let Some(host) = host {
            let start = buffer.host_address(host)?;
            // SAFETY: the buffer keeps the import, and drops it before the memory goes.
            state.unlocked(|| unsafe { context.import(start, bytes) })
        } else {
            buffer.next_device_memory()?;
            state.unlocked(|| context.allocate(bytes))
        }?;
        if let Some(spare) = state.buffer(id).add_replica(&self.device, host, allocation) {
            state.unlocked(|| drop(spare));
        }
        Ok(())
    }

    /// Whether the lane has the scratch memory and the print area that some work needs. If not, gets one of them.
    fn provide_for(&self, state: &mut Locked, (scratch_bytes, prints): (usize, bool)) -> Result<bool> {
        let (context, index) = (&self.device.state().context, self.lane.id.0);
        if scratch_bytes > state.lanes[index].scratch.as_ref().map_or(0, |scratch| scratch.0) {
            let memory = state.unlocked(|| context.allocate(scratch_bytes))?;
            let old = state.lanes[index].scratch.replace((scratch_bytes, Arc::new(memory)));
            state.discard(old);
            return Ok(false);
        }
        if state.lanes[index].print.is_none() && prints {
            let area = state.unlocked(|| Mailbox::new(context, PRINT_HEADER_BYTES + PRINT_ROOM_BYTES))?;
            let old = state.lanes[index].print.replace(Arc::new(area));
            state.discard(old);
            return Ok(false);
        }
        Ok(true)
    }
}

/// Refuses operands that Rust's references could not be.
pub(crate) fn check_operands(command: impl Fn() -> String, operands: &[Requirement<'_>]) -> Result<()> {
    let refuse = |operand: &Requirement<'_>, problem: &str| {
        let message = format!("{} was given {} {problem}", command(), operand.storage.describe());
        Err(Error::new(ErrorKind::Invalid, message))
    };
    for (index, operand) in operands.iter().enumerate() {
        if operand.is_no_init() && !operand.writable {
            return refuse(operand, "with `no_init` for an argument that it can only read; remove `no_init`");
        }
        let clashes = |other: &Requirement<'_>| (other.writes() || operand.writes()) && other.overlaps(operand);
        if operands[..index].iter().any(clashes) {
            return refuse(operand, "twice, in parts that overlap, and may write one; pass disjoint slices, or a copy");
        }
    }
    Ok(())
}
