//! Commands that get their memory only when their turn comes: launches in pieces, and whatever has to wait for room.
//!
//! Such a command *delegates*. It takes its place in the order like a host task, and holds no memory while it waits. A
//! thread of the host pool then places and submits its pieces, a few at a time.
//!
//! A command that had its memory early could keep an earlier one from getting any. So while a device has a *backlog* of
//! delegating commands, every later command for it delegates too.

use std::collections::VecDeque;
use std::sync::Arc;

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{Access, BufferId, CommandId, Eviction, Fit, Mode, Region, ReplicaId, Request, Role};

use super::placement::{Placed, Policy, clusters, least_windows};
use super::plan::Plan;
use super::queue::check_held;
use super::work::KeptWork;
use super::{Event, Queue, Requirement, check_operands, check_submitted};
use crate::error::{Error, Result};
use crate::executor::{Locked, State, WaitLimit, locked};
use crate::job::{LaunchList, Profile};
use crate::state::buffer::OWNED;
use crate::state::commands::{Outcome, Pending};
use crate::state::host_pool::Task;
use crate::state::waiters::Target;

/// How many pieces a device has at once: one each to upload, to run and to download, and one to fill any gap.
pub const PIECES_IN_FLIGHT: usize = 4;

/// What a piece does to one buffer.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub buffer: BufferId,
    /// The size of the whole buffer.
    pub buffer_bytes: usize,
    pub region: Region,
    pub mode: Mode,
    /// The byte of the buffer that the kernel is given as the operand's start. It may lie before the region.
    pub origin: usize,
}

impl Part {
    /// A region within a view.
    pub fn of(view: &Requirement<'_>, region: Region, mode: Mode) -> Self {
        Self { buffer: view.storage.id, buffer_bytes: view.storage.bytes(), region, mode, origin: view.offset() }
    }
}

/// Some of the work-items of a launch.
pub struct Piece {
    /// The index of the queue that runs it.
    pub queue: usize,
    pub list: Arc<LaunchList>,
    /// One for each of the list's operands, and then any others.
    pub parts: Vec<Part>,
    /// Whether its data has to leave the device after it, to make room for later pieces.
    pub is_transient: bool,
}

/// One command of those that a delegating command submits.
pub(super) struct Child {
    pub queue: usize,
    pub work: KeptWork,
    pub plan: Plan,
    pub policy: Policy,
}

impl Queue {
    /// The most bytes that one command's data can take on the queue's device.
    pub fn room(&self) -> usize {
        self.device.context().room()
    }

    /// Whether the room is less than the limits allow, because the driver has refused memory.
    pub fn is_short_of_room(&self) -> bool {
        self.room() < self.device.context().known_room()
    }

    /// Whether running in pieces could help a command that was refused for lack of memory.
    pub fn can_stream<'r>(&self, requirements: impl Iterator<Item = &'r Requirement<'r>>) -> bool {
        let (context, mut plan) = (self.device.context(), Plan::new());
        plan.require(&requirements.copied().collect::<Vec<Requirement<'_>>>(), &[]);
        let clusters = clusters(&plan.accesses, context, false);
        // A tracer's callback cannot wait for pieces.
        !is_in_callback()
            && locked(|state| context.check_room(least_windows(state, &clusters), context.room()).is_err())
    }

    /// The bytes that a piece takes on the queue's device, or `None` if a part is too large for one allocation.
    pub fn bytes_for(&self, parts: &[Part]) -> Option<usize> {
        let (context, plan) = (self.device.context(), Plan::of_parts(parts));
        let clusters = clusters(&plan.accesses, context, true);
        let window = |it: &super::placement::Cluster| {
            falx_scheduler::least_window(&it.bytes, parts[it.members[0]].buffer_bytes).len()
        };
        clusters.iter().map(window).map(|bytes| context.check_size(bytes).ok().map(|()| bytes)).sum()
    }

    /// Gives the queue the scratch memory and the print buffer that the launches need. That can leave less room.
    pub fn equip_for(&self, list: &LaunchList) -> Result<()> {
        locked(|state| {
            while !self.is_ready_for(state, list.needs)? {}
            Ok(())
        })
    }

    /// Submits a launch as one command that runs in pieces, which follow each other where their parts conflict. It is
    /// ordered on the first queue. If it is refused, nothing has changed.
    ///
    /// # Safety
    ///
    /// As for [`submit`](Self::submit), with each piece in the place of the work and its parts in that of the operands.
    /// Each part lies within one of the `operands` or of what is `required`, and writes only if that does.
    pub unsafe fn submit_in_pieces(
        queues: &[Self],
        pieces: Vec<Piece>,
        words: &[u64],
        [operands, required]: [&[Requirement<'_>]; 2],
        depends_on: &[Event],
    ) -> Result<Event> {
        let name: &'static str = pieces[0].list.name;
        required.iter().chain(operands).try_for_each(|requirement| requirement.storage.check())?;
        depends_on.iter().try_for_each(check_submitted)?;
        check_operands(|| format!("kernel `{name}`"), operands)?;
        for piece in pieces.iter().filter(|piece| piece.is_transient) {
            queues[piece.queue].device.open_write_back_lane()?;
        }
        let words: Arc<[u64]> = words.into();
        let child = |Piece { queue, list, parts, is_transient }: Piece| {
            let policy =
                Policy { fit: if is_transient { Fit::Exact } else { Fit::Padded }, separates: true, reuses_in: None };
            Child { queue, work: KeptWork::Kernel(list, Arc::clone(&words)), plan: Plan::of_parts(&parts), policy }
        };
        // Refused pieces own programs, so they stay out here and are dropped after the lock.
        let (mut children, mut plan) = (pieces.into_iter().map(child).collect::<Vec<Child>>(), Plan::new());
        plan.require(operands, required);
        locked(|state| {
            state.reclaim_if_needed();
            for child in &children {
                while !queues[child.queue].is_ready_for(state, child.work.needs())? {}
            }
            check_held(state)?;
            // A lack of host memory for what the pieces write is a refusal now, and would be a failure later.
            let leaves = |child: &Child| child.policy.fit == Fit::Exact;
            for access in plan.accesses.iter().filter(|it| it.mode.writes() && !it.region.is_empty()) {
                if children.iter().any(leaves) {
                    let buffer = &mut state.buffers[access.buffer];
                    buffer.host_address(buffer.host_memory(true))?;
                }
            }
            Ok(delegate(state, queues, name, &mut plan, std::mem::take(&mut children), depends_on))
        })
    }
}

/// Submits a command with the plan's accesses, which runs the children when its turn comes.
pub(super) fn delegate(
    state: &mut State,
    queues: &[Queue],
    name: &'static str,
    plan: &mut Plan,
    children: Vec<Child>,
    depends_on: &[Event],
) -> Event {
    plan.accesses.iter_mut().for_each(|access| (access.memory, access.replica) = (OWNED, None));
    let command: CommandId = queues[0].schedule(state, (name, "", true), Role::Delegating, None, plan, depends_on);
    let mut feeder =
        Feeder { command, backlog: Backlog::new(state, queues, &children), children: children.into(), failure: None };
    let body = move |_: &[crate::HostAddress]| locked(|state| feeder.run(state));
    let task = Task { body: Box::new(body), operands: Vec::new(), submitted: Profile::now(), context: None };
    queues[0].register(state, command, Pending::Task(task))
}

/// Counts a command in the backlog of each queue's device, and keeps the room that its largest piece there needs.
struct Backlog {
    queues: Vec<Queue>,
    promised: Vec<usize>,
}

impl Backlog {
    fn new(state: &State, queues: &[Queue], children: &[Child]) -> Self {
        let mut promised: Vec<usize> = vec![0; queues.len()];
        for Child { queue, plan, policy, .. } in children {
            let clusters = clusters(&plan.accesses, queues[*queue].device.context(), policy.separates);
            promised[*queue] = promised[*queue].max(least_windows(state, &clusters).sum());
        }
        for (queue, &bytes) in queues.iter().zip(&promised) {
            queue.device.context().join_backlog(bytes);
        }
        Self { queues: queues.to_vec(), promised }
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        for (queue, &bytes) in self.queues.iter().zip(&self.promised) {
            queue.device.context().leave_backlog(bytes);
        }
    }
}

/// A piece that has been submitted, with the replicas that leave after it.
struct Flight {
    outcome: Arc<Outcome>,
    evictions: Vec<Eviction>,
}

struct Feeder {
    command: CommandId,
    backlog: Backlog,
    children: VecDeque<Child>,
    /// The error of the first piece that has failed, with that piece's id.
    failure: Option<(CommandId, Error)>,
}

impl Feeder {
    fn run(&mut self, state: &mut Locked) -> Result<()> {
        let mut flights: Vec<VecDeque<Flight>> = self.backlog.queues.iter().map(|_| VecDeque::new()).collect();
        let (is_alone, fed) = (self.children.len() == 1, self.feed(state, &mut flights));
        flights.into_iter().flatten().for_each(|flight| self.land(state, flight, is_alone));
        self.failure.take().map_or(fed, |(_, error)| Err(error))
    }

    /// Submits pieces until there are none left, or the command has failed.
    fn feed(&mut self, state: &mut Locked, flights: &mut [VecDeque<Flight>]) -> Result<()> {
        while let Some(queue) = self.children.front().map(|child| child.queue) {
            if flights[queue].len() == PIECES_IN_FLIGHT {
                flights[queue].pop_front().into_iter().for_each(|flight| self.land(state, flight, false));
            }
            if self.failure.is_some() || !self.place_next(state)? {
                break;
            }
            let child: Child = self.children.pop_front().expect("it has just been placed");
            flights[queue].push_back(self.submit(state, child));
        }
        Ok(())
    }

    /// Finds memory for the next piece. Returns `false` if the command has been cancelled.
    fn place_next(&mut self, state: &mut Locked) -> Result<bool> {
        let Child { queue, work, plan, policy } = &mut self.children[0];
        let queue: &Queue = &self.backlog.queues[*queue];
        while !state.scheduler.has_failed(self.command) {
            if queue.is_ready_for(state, work.needs())? {
                match queue.device.place(state, plan, *policy)? {
                    Placed::Done => return Ok(true),
                    Placed::Stale => {}
                    Placed::Pinned(pinner) => {
                        state.wait(Target::Ended { command: pinner, waiter: Some(self.command) }, WaitLimit::None)?
                    }
                    Placed::TooLarge(error) => return Err(error),
                }
            }
        }
        Ok(false)
    }

    fn submit(&self, state: &mut State, Child { queue: index, work, plan, policy }: Child) -> Flight {
        let queue: &Queue = &self.backlog.queues[index];
        let outcome: Arc<Outcome> = work.lend(|work| {
            let request = Request::new(work.is_in_lane().then_some(queue.lane()), &plan.accesses);
            let piece: CommandId = state.scheduler.submit(Request { role: Role::Piece(self.command), ..request });
            let pending: Pending = queue.pending(state, work, &plan, piece, self.command);
            state.commands.insert(piece, pending, queue.profiling)
        });
        state.apply_actions();
        // What the next piece on this device uses too, such as a table that all of them read, stays for it.
        let next: Option<&Child> = self.children.iter().find(|next| next.queue == index);
        let is_needed = |state: &State, buffer: BufferId, replica: ReplicaId| {
            let needs_it = |it: &Access| it.buffer == buffer && state.scheduler.holds(buffer, replica, &it.region);
            next.is_some_and(|next| next.plan.accesses.iter().any(needs_it))
        };
        let mut evictions: Vec<Eviction> = Vec::new();
        for access in plan.accesses.iter().filter(|_| policy.fit == Fit::Exact) {
            let leaves =
                |&replica: &ReplicaId| !is_needed(state, access.buffer, replica) && !is_whole(state, access, replica);
            let leaving: Option<ReplicaId> = access.replica.filter(leaves);
            evictions.extend(leaving.map(|replica| state.scheduler.evict(access.buffer, replica)));
        }
        state.apply_actions();
        Flight { outcome, evictions }
    }

    fn land(&mut self, state: &mut Locked, Flight { outcome, evictions }: Flight, is_alone: bool) {
        state.wait(Target::Command(outcome.command), WaitLimit::None).expect("a wait with no limit does not fail");
        // A replica whose data cannot be saved now keeps it, and that fails a later piece only if it needs the room.
        evictions.into_iter().for_each(|eviction| drop(state.wait_for_eviction(eviction)));
        if let Some(Err(error)) = outcome.receive()
            && self.failure.as_ref().is_none_or(|(first, _)| outcome.command < *first)
        {
            self.failure = Some((outcome.command, error));
        }
        outcome.profile().filter(|_| is_alone).into_iter().for_each(|it| state.commands[self.command].set_profile(it));
        state.deferred.drop_later(outcome);
    }
}

/// A buffer that the device holds in full is not one of those that pass through it.
fn is_whole(state: &State, access: &Access, replica: ReplicaId) -> bool {
    state.scheduler.holds(access.buffer, replica, &Region::span(0..state.buffers[access.buffer].bytes()))
}
