//! Downloads a small result right behind the work that writes it, so that a guard waits for the device once.

use falx_hal as hal;
use falx_hal::trace::__private::wants_activity;
use falx_scheduler::{Access, CommandId, Lane, Memory};

use super::job::{Subject, TRANSFER};
use super::state::{Pending, State};
use super::stream::Stream;
use crate::Result;

/// A larger download would keep later kernels waiting for longer than the second wait takes.
const MAX_BYTES: usize = 256 << 10;

/// The download that the scheduler will ask for on behalf of a guard, once the fence is over.
pub(super) struct Prefetch {
    claim: CommandId,
    from: Memory,
    copy: hal::BoxCopy,
    pub result: Result<()>,
}

// SAFETY: the host memory that its copy names is stale, and no command can use it until the fence is over.
unsafe impl Send for Prefetch {}

impl Prefetch {
    /// Its [`hal::Submission::command`]. A stream has one prefetch at a time.
    pub const NUMBER: u64 = TRANSFER;

    /// Adds it to the stream, to which no other thread is adding.
    pub fn issue(&mut self, stream: &Stream) {
        let mut submission = hal::Submission::new(stream.handle, Self::NUMBER);
        submission.serves = self.claim.serial();
        // SAFETY: the writer keeps both memories alive until this fence retires it, and holds all others off the bytes.
        self.result = stream.context.call(|hal| unsafe { hal.copy(&submission, &self.copy) }).map(drop);
    }
}

impl State {
    /// The prefetch for a command, if it is a guard that waits only for the jobs that the lane's next fence covers, and
    /// one of those writes all that it needs.
    pub(super) fn plan_prefetch(&mut self, claim: CommandId, lane: Lane) -> Option<Prefetch> {
        let lane = &self.lanes[lane.0];
        let context = &lane.stream.context;
        if context.works_in_place() || !matches!(self.record(claim).pending, Pending::Claim) {
            return None;
        }
        let &[Access { buffer, region, mode, memory }] = self.scheduler.accesses(claim) else { return None };
        let bytes: usize = region.extent().iter().product();
        // The stream for transfers times its work for tracers, and this one may be unable to.
        if !mode.needs_data() || !(1..=MAX_BYTES).contains(&bytes) || wants_activity(&context.hal) {
            return None;
        }
        let mut from = None;
        for blocker in self.scheduler.blockers(claim) {
            let job =
                lane.in_flight.iter().rfind(|it| matches!(it.subject, Some(Subject::Command(id)) if id == blocker))?;
            let covers = |it: &&Access| it.buffer == buffer && it.mode.writes() && it.region.surely_contains(&region);
            from = from.or(self
                .scheduler
                .accesses(blocker)
                .iter()
                .find(covers)
                .filter(|_| job.runs())
                .map(|it| it.memory));
        }
        let (from, buffer) = (from?, self.buffer(buffer));
        let handle = buffer.memories.replicas.iter().find(|replica| replica.memory == from)?.allocation.handle;
        let side = |location| hal::Side::new(location, region.offset(), region.pitch());
        let to = hal::Location::Host(buffer.host_address(memory).ok()?.0);
        let copy = hal::BoxCopy::new(side(hal::Location::Device(handle)), side(to), region.extent());
        Some(Prefetch { claim, from, copy, result: Ok(()) })
    }

    /// Keeps the result for the transfer that it stands for.
    pub(super) fn end_prefetch(&mut self, Prefetch { claim, from, result, .. }: Prefetch) {
        if self.scheduler.is_unfinished(claim) {
            self.command(claim).prefetched = Some((from, result));
        }
    }
}
