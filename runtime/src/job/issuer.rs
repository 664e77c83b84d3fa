//! Makes the HAL calls of one job, and keeps their events if it is timed.

use std::time::Instant;

use falx_hal::trace::ActivityKind;
use falx_hal::{self as hal, Device};

/// The event of one step of a job, with what an activity record says of the step.
pub(super) struct TimedStep {
    pub event: hal::Event,
    pub kind: ActivityKind,
    pub name: &'static str,
    pub bytes: u64,
    pub issued: Instant,
}

/// Each `unsafe` method has the safety contract of the HAL method with the same name.
pub(super) struct Issuer<'a> {
    pub hal: &'a dyn Device,
    pub submission: hal::Submission,
    pub timed: &'a mut Vec<TimedStep>,
}

fn bytes(extent: [usize; 3]) -> u64 {
    extent.iter().product::<usize>() as u64
}

impl Issuer<'_> {
    pub fn is_timing(&self) -> bool {
        self.submission.event
    }

    /// The submission for the job's next call. Each call after the first follows the one before.
    #[inline]
    fn next_submission(&mut self) -> hal::Submission {
        let next = self.submission;
        self.submission.follows = u64::MAX;
        next
    }

    #[inline]
    fn step(
        &mut self,
        (kind, name, bytes): (ActivityKind, &'static str, u64),
        add: impl FnOnce(&dyn Device, &hal::Submission) -> hal::Result<Option<hal::Event>>,
    ) -> hal::Result<()> {
        let issued = self.is_timing().then(Instant::now);
        if let (Some(event), Some(issued)) = (add(self.hal, &self.next_submission())?, issued) {
            self.timed.push(TimedStep { event, kind, name, bytes, issued });
        }
        Ok(())
    }

    /// Adds work that is never timed, such as the clearing of a fault record.
    pub fn untimed(
        &mut self,
        add: impl FnOnce(&dyn Device, &hal::Submission) -> hal::Result<Option<hal::Event>>,
    ) -> hal::Result<()> {
        let mut untimed = self.next_submission();
        untimed.event = false;
        add(self.hal, &untimed).map(drop)
    }

    #[inline]
    pub unsafe fn launch(&mut self, name: &'static str, launch: &hal::Launch) -> hal::Result<()> {
        // SAFETY: the caller's promise.
        self.step((ActivityKind::Kernel, name, 0), |hal, to| unsafe { hal.launch(to, launch) })
    }

    pub unsafe fn copy(&mut self, copy: &hal::BoxCopy) -> hal::Result<()> {
        let (kind, name) = match (copy.from.location, copy.to.location) {
            (hal::Location::Host(_), _) => (ActivityKind::Upload, "upload"),
            (_, hal::Location::Host(_)) => (ActivityKind::Download, "download"),
            _ => (ActivityKind::Copy, "copy"),
        };
        // SAFETY: the caller's promise.
        self.step((kind, name, bytes(copy.extent)), |hal, to| unsafe { hal.copy(to, copy) })
    }

    pub unsafe fn fill(&mut self, fill: &hal::Fill<'_>) -> hal::Result<()> {
        // SAFETY: the caller's promise.
        self.step((ActivityKind::Fill, "fill", bytes(fill.extent)), |hal, to| unsafe { hal.fill(to, fill) })
    }

    pub unsafe fn discard(&self, discard: &hal::Discard) -> hal::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.hal.discard(self.submission.stream, discard) }
    }
}
