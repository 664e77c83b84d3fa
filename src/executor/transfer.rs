//! Carrying out the scheduler's transfers.

use falx_hal::{self as hal, Capabilities};
use falx_scheduler::{Memory, Region, Transfer};

use super::HostAddress;
use super::host_pool::HostJob;
use super::job::{Step, Subject, Use};
use super::outcome::Failure;
use super::state::State;
use super::wait::Target;
use crate::Result;

/// A transfer that no device takes part in.
pub(super) struct HostTransfer {
    pub transfer: Transfer,
    from: Option<HostAddress>,
    to: HostAddress,
}

impl HostTransfer {
    pub fn run(&self) {
        for row in self.transfer.regions().flat_map(Region::rows) {
            let to = self.to.offset(row.start).0;
            // SAFETY: the row lies in two distinct memories of the buffer, which live until the transfer is
            // completed. The scheduler keeps writers off the source and everyone off the destination.
            unsafe {
                match self.from {
                    Some(from) => to.copy_from_nonoverlapping(from.offset(row.start).0, row.len()),
                    None => to.write_bytes(0, row.len()),
                }
            }
        }
    }
}

impl State {
    /// With `hasten` off no worker is woken for it.
    pub(super) fn start_transfer(&mut self, transfer: Transfer, hasten: bool) {
        if self.observer.is_some() {
            self.observe_transfer(&transfer);
        }
        if let Some((_, result)) = self.command(transfer.command).prefetched.take_if(|it| Some(it.0) == transfer.from) {
            return self.complete_transfer(transfer, result.map_err(Failure::new));
        }
        let buffer = self.buffer(transfer.buffer);
        let mut address = |memory: Option<Memory>| -> Result<_> {
            memory.filter(|memory| memory.is_host()).map(|memory| buffer.host_address(memory)).transpose()
        };
        let (from, to) = match (address(transfer.from), address(Some(transfer.to))) {
            (Ok(from), Ok(to)) => (from, to),
            (Err(error), _) | (_, Err(error)) => return self.complete_transfer(transfer, Err(Failure::new(error))),
        };
        match (transfer.from.filter(|from| !from.is_host()), to) {
            (None, Some(to)) => self.push_host_job(HostJob::Transfer(HostTransfer { transfer, from, to })),
            (Some(device), _) => self.push_device_transfer(transfer, device, to, hasten),
            (None, None) => {
                let device = transfer.to;
                self.push_device_transfer(transfer, device, from, hasten);
            }
        }
    }

    /// Starts a transfer between a device's memory and `host`, or a fill of the former with zeros.
    fn push_device_transfer(&mut self, transfer: Transfer, memory: Memory, host: Option<HostAddress>, hasten: bool) {
        let untraced = self.record(transfer.command).untraced;
        let mut job = self.new_job(untraced);
        let replicas = &self.buffer(transfer.buffer).memories.replicas;
        let index = replicas.iter().position(|replica| replica.memory == memory).expect("a submit made the replica");
        let (device, handle) = (replicas[index].device.state(), replicas[index].allocation.handle);
        let upload = transfer.to == memory;
        for region in transfer.regions() {
            let (offset, pitch, extent) = (region.offset(), region.pitch(), region.extent());
            let on_device = hal::Side::new(hal::Location::Device(handle), offset, pitch);
            job.steps.push(match host.map(|host| hal::Side::new(hal::Location::Host(host.0), offset, pitch)) {
                Some(on_host) if upload => Step::Copy(hal::BoxCopy::new(on_host, on_device, extent)),
                Some(on_host) => Step::Copy(hal::BoxCopy::new(on_device, on_host, extent)),
                None => Step::Fill(hal::Fill::new(handle, offset, pitch, extent, &[])),
            });
        }
        // Drivers fill faster with a wide pattern.
        let bits = (transfer.regions()).fold(16, |bits, region| {
            bits | region.offset() | region.extent()[0] | region.pitch()[0] | region.pitch()[1]
        });
        job.pattern.resize(1 << bits.trailing_zeros(), 0);
        if !device.info().capabilities.contains(Capabilities::CONCURRENT_MEMORY_ACCESS) {
            job.uses.push(Use { buffer: transfer.buffer, replica: index, writes: upload });
        }
        let lane = device.transfers.get().expect("the first queue made the lane").id;
        // A thread that waits for the command runs the fence itself, which is quicker than waking the lane's.
        let command = transfer.command;
        let has_waiter =
            self.blocked.iter().any(|it| matches!(it.target, Target::Command(target) if target == command));
        self.progressed |= has_waiter;
        self.command(command).transfer_lane = Some(lane);
        job.subject = Some(Subject::Transfer(transfer));
        self.push_job(lane, job, hasten && !has_waiter);
    }

    pub(super) fn complete_transfer(&mut self, transfer: Transfer, result: Result<(), Failure>) {
        let result = result.map_err(|failure| self.blame(failure));
        self.scheduler.complete_transfer(transfer, result);
        self.progressed = true;
    }
}
