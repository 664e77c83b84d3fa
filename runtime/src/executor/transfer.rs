//! Turns the scheduler's transfers into jobs, for a device's transfer lane or for the host pool.

use falx_hal::{self as hal, Capabilities};
use falx_scheduler::{Access, CommandId, Lane, Memory, ReplicaId, Role, Transfer};

use super::State;
use crate::device::HostAddress;
use crate::error::{Failure, Result};
use crate::job::fence::Prefetch;
use crate::job::{ReplicaUse, Step, Subject};
use crate::state::commands::Pending;
use crate::state::host_pool::{HostJob, HostTransfer};
use crate::state::replica::TransferLanes;
use crate::state::waiters::Target;

/// A larger prefetch would delay later kernels by more than the second wait that it saves.
const MAX_PREFETCH_BYTES: usize = 256 << 10;

impl State {
    #[inline(never)]
    pub(super) fn start_transfer(&mut self, transfer: Transfer, wake_worker: bool) {
        let served: Option<CommandId> = transfer.command.map(|command| self.whole_of(command));
        let buffer = &mut self.buffers[transfer.buffer];
        if let Some(graph) = &mut self.task_graph {
            let device = |memory: Memory| Some(buffer.replica(memory.replica()?).context.info.name.as_str());
            graph.add_transfer(&transfer, served, buffer.label.as_deref(), device);
        }
        if let Some(result) = transfer.command.and_then(|it| self.commands[it].take_prefetched(transfer.from)) {
            return self.complete_transfer(transfer, result.map_err(Failure::new));
        }
        let mut address = |memory: Option<Memory>| -> Result<_> {
            memory.filter(|memory| memory.is_host()).map(|memory| buffer.host_address(memory)).transpose()
        };
        let (from, to) = match (address(transfer.from), address(Some(transfer.to))) {
            (Ok(from), Ok(to)) => (from, to),
            (Err(error), _) | (_, Err(error)) => return self.complete_transfer(transfer, Err(Failure::new(error))),
        };
        match (transfer.from.and_then(Memory::replica).or(transfer.to.replica()), to) {
            (Some(replica), _) => self.push_device_transfer(replica, from.or(to), transfer, wake_worker),
            (None, to) => {
                let to: HostAddress = to.expect("a memory with no replica is the host's");
                self.push_host_job(HostJob::Transfer(HostTransfer { transfer, from, to }));
            }
        }
    }

    /// The command that a piece belongs to, or else the command itself.
    fn whole_of(&self, command: CommandId) -> CommandId {
        if let Role::Piece(parent) = self.scheduler.role(command) { parent } else { command }
    }

    /// Starts a transfer on the device of `replica`, which is one of its ends. `host` is the other, if that is the host.
    fn push_device_transfer(&mut self, replica: ReplicaId, host: Option<HostAddress>, transfer: Transfer, wake: bool) {
        let mut job = self.lanes.new_job(transfer.command.is_some_and(|command| self.commands[command].untraced));
        job.serves = transfer.command.map_or(0, |command| self.whole_of(command).serial());
        let buffer = &self.buffers[transfer.buffer];
        let (context, lanes) = (&buffer.replica(replica).context, buffer.replica(replica).transfers.as_ref());
        let TransferLanes { main, write_back } =
            lanes.expect("a device with memory of its own has lanes for transfers");
        let lane: Lane = if transfer.command.is_none() && host.is_some() { write_back.0 } else { main.0 };
        for region in transfer.regions() {
            let (pitch, extent) = (region.pitch(), region.extent());
            let on_device = |replica: ReplicaId| buffer.replica(replica).address(region.offset());
            let side = |memory: Memory| match (memory.replica().map(on_device), host) {
                (Some((handle, offset)), _) => hal::Side::new(hal::Location::Device(handle), offset, pitch),
                (None, host) => {
                    hal::Side::new(hal::Location::Host(host.expect("it is the host's").0), region.offset(), pitch)
                }
            };
            job.steps.push(match (transfer.from, on_device(replica)) {
                (Some(from), _) => Step::Copy(hal::BoxCopy::new(side(from), side(transfer.to), extent)),
                (None, (handle, offset)) => Step::Fill(hal::Fill::new(handle, offset, pitch, extent, &[])),
            });
        }
        // Drivers fill faster with a wide pattern, so use the widest, up to 16 bytes, that divides every region.
        let bits = (transfer.regions()).fold(16, |bits, region| {
            bits | region.offset() | region.extent()[0] | region.pitch()[0] | region.pitch()[1]
        });
        job.pattern.resize(1 << bits.trailing_zeros(), 0);
        if !context.has(Capabilities::CONCURRENT_MEMORY_ACCESS) {
            let ends = [(transfer.from.and_then(Memory::replica), false), (transfer.to.replica(), true)];
            let used = |(replica, writes): (Option<ReplicaId>, bool)| {
                Some(ReplicaUse { buffer: transfer.buffer, replica: replica?, writes })
            };
            job.uses.extend(ends.into_iter().filter_map(used));
        }
        // A thread that waits for the command runs the fence itself, which is quicker than waking the lane's worker.
        let has_waiter = transfer.command.is_some_and(|command| self.waiters.is_awaited(Target::Command(command)));
        if has_waiter {
            self.waiters.note_progress();
        }
        transfer.command.into_iter().for_each(|command| self.commands[command].transfer_lane = Some(lane));
        let is_wanted: bool = transfer.command.is_none() || wake && !has_waiter;
        job.subject = Some(Subject::Transfer(transfer));
        self.push_job(lane, job, is_wanted);
    }

    pub(super) fn complete_transfer(&mut self, transfer: Transfer, result: Result<(), Failure>) {
        if let (None, Err(failure), Some(source)) = (transfer.command, &result, transfer.from.and_then(Memory::replica))
        {
            // No data is lost, so the error matters only to a thread that waits for the room.
            self.buffers[transfer.buffer].replica_mut(source).eviction_error = Some(failure.receive());
        }
        self.scheduler.complete_transfer(transfer, result.map_err(|failure| self.deferred.for_scheduler(failure)));
        self.waiters.note_progress();
    }

    /// Plans a prefetch if the command is a host's guard that waits only for jobs that the lane's next fence covers, and
    /// one of those jobs writes all the data that the guard needs.
    pub(super) fn plan_prefetch(&mut self, guard: CommandId, lane: Lane) -> Option<Prefetch> {
        let lane = &self.lanes[lane];
        let context = &lane.stream.context;
        if context.works_in_place() || !matches!(self.commands[guard].pending, Pending::Guard) {
            return None;
        }
        let &[Access { buffer, region, mode, memory, .. }] = self.scheduler.accesses(guard) else { return None };
        if !memory.is_host() {
            return None;
        }
        let bytes: usize = region.extent().iter().product();
        // A tracer needs the times of every transfer, and only the transfer lane's stream is sure to have them.
        if !mode.needs_data() || !(1..=MAX_PREFETCH_BYTES).contains(&bytes) || context.wants_activity() {
            return None;
        }
        let covers = |it: &&Access| it.buffer == buffer && it.mode.writes() && it.region.surely_contains(&region);
        let mut from = None;
        for blocker in self.scheduler.blockers(guard) {
            if lane.job_in_flight(blocker)?.runs() {
                from = from.or(self.scheduler.accesses(blocker).iter().find(covers).map(|access| access.memory));
            }
        }
        let (from, buffer) = (from?, &mut self.buffers[buffer]);
        let (handle, offset) = buffer.replica(from.replica()?).address(region.offset());
        let source = hal::Side::new(hal::Location::Device(handle), offset, region.pitch());
        let host = hal::Location::Host(buffer.host_address(memory).ok()?.0);
        let copy = hal::BoxCopy::new(source, hal::Side::new(host, region.offset(), region.pitch()), region.extent());
        Some(Prefetch { guard, from, copy, result: Ok(()) })
    }
}
