//! Turns the scheduler's transfers into jobs, for a device's transfer lane or for the host pool.

use falx_hal::{self as hal, Capabilities};
use falx_scheduler::{Access, CommandId, Lane, Memory, Transfer};

use super::State;
use crate::device::HostAddress;
use crate::error::{Failure, Result};
use crate::job::fence::Prefetch;
use crate::job::{ReplicaUse, Step, Subject};
use crate::state::commands::Pending;
use crate::state::host_pool::{HostJob, HostTransfer};
use crate::state::waiters::Target;

/// A larger prefetch would delay later kernels by more than the second wait that it saves.
const MAX_PREFETCH_BYTES: usize = 256 << 10;

impl State {
    #[inline(never)]
    pub(super) fn start_transfer(&mut self, transfer: Transfer, wake_worker: bool) {
        let buffer = &mut self.buffers[transfer.buffer];
        if let Some(graph) = &mut self.task_graph {
            let replica = |memory: Memory| buffer.replica_of(memory).filter(|_| !memory.is_host());
            graph.add_transfer(&transfer, buffer.label.as_deref(), |it| {
                Some(&replica(it)?.1.allocation.context.info.name)
            });
        }
        if let Some(result) = self.commands[transfer.command].take_prefetched(transfer.from) {
            return self.complete_transfer(transfer, result.map_err(Failure::new));
        }
        let mut address = |memory: Option<Memory>| -> Result<_> {
            memory.filter(|memory| memory.is_host()).map(|memory| buffer.host_address(memory)).transpose()
        };
        let (from, to) = match (address(transfer.from), address(Some(transfer.to))) {
            (Ok(from), Ok(to)) => (from, to),
            (Err(error), _) | (_, Err(error)) => return self.complete_transfer(transfer, Err(Failure::new(error))),
        };
        match (transfer.from.filter(|from| !from.is_host()), to) {
            (None, Some(to)) => self.push_host_job(HostJob::Transfer(HostTransfer { transfer, from, to })),
            (Some(device), _) => self.push_device_transfer(device, to, transfer, wake_worker),
            (None, None) => self.push_device_transfer(transfer.to, from, transfer, wake_worker),
        }
    }

    /// Starts a transfer between a device's memory and `host`. With no `host`, it fills the device's memory with zeros.
    fn push_device_transfer(&mut self, memory: Memory, host: Option<HostAddress>, transfer: Transfer, wake: bool) {
        let command = &mut self.commands[transfer.command];
        let mut job = self.lanes.new_job(command.untraced);
        let (index, replica) = self.buffers[transfer.buffer].replica_of(memory).expect("a submit made the replica");
        let (lane, handle, upload) = (replica.transfer_lane(), replica.allocation.handle, transfer.to == memory);
        for region in transfer.regions() {
            let (offset, pitch, extent) = (region.offset(), region.pitch(), region.extent());
            let on_device = hal::Side::new(hal::Location::Device(handle), offset, pitch);
            job.steps.push(match host.map(|host| hal::Side::new(hal::Location::Host(host.0), offset, pitch)) {
                Some(on_host) if upload => Step::Copy(hal::BoxCopy::new(on_host, on_device, extent)),
                Some(on_host) => Step::Copy(hal::BoxCopy::new(on_device, on_host, extent)),
                None => Step::Fill(hal::Fill::new(handle, offset, pitch, extent, &[])),
            });
        }
        // Drivers fill faster with a wide pattern, so use the widest, up to 16 bytes, that divides every region.
        let bits = (transfer.regions()).fold(16, |bits, region| {
            bits | region.offset() | region.extent()[0] | region.pitch()[0] | region.pitch()[1]
        });
        job.pattern.resize(1 << bits.trailing_zeros(), 0);
        if !replica.allocation.context.has(Capabilities::CONCURRENT_MEMORY_ACCESS) {
            job.uses.push(ReplicaUse { buffer: transfer.buffer, replica: index, writes: upload });
        }
        // A thread that waits for the command runs the fence itself, which is quicker than waking the lane's worker.
        let has_waiter = self.waiters.is_awaited(Target::Command(transfer.command));
        if has_waiter {
            self.waiters.note_progress();
        }
        command.transfer_lane = Some(lane);
        job.subject = Some(Subject::Transfer(transfer));
        self.push_job(lane, job, wake && !has_waiter);
    }

    pub(super) fn complete_transfer(&mut self, transfer: Transfer, result: Result<(), Failure>) {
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
        let &[Access { buffer, region, mode, memory }] = self.scheduler.accesses(guard) else { return None };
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
        let source = hal::Location::Device(buffer.replica_of(from)?.1.allocation.handle);
        let destination = hal::Location::Host(buffer.host_address(memory).ok()?.0);
        let side = |location| hal::Side::new(location, region.offset(), region.pitch());
        let copy = hal::BoxCopy::new(side(source), side(destination), region.extent());
        Some(Prefetch { guard, from, copy, result: Ok(()) })
    }
}
