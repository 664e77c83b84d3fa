//! The times of a finished job, as its command's profile and as tracers' activity records.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use falx_hal as hal;
use falx_hal::trace::__private::report_activity;
use falx_hal::trace::Activity;

use super::issuer::TimedStep;
use super::{Job, Subject};
use crate::device::stream::Stream;

/// When a command passed each stage, on the clock of what ran it: the device, or the host for a host task. All three
/// times are zero for a command that gave its device nothing to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile {
    queued: Duration,
    started: Duration,
    ended: Duration,
}

impl Profile {
    /// Makes a profile from times in nanoseconds.
    pub(crate) fn new(queued: u64, started: u64, ended: u64) -> Self {
        let [queued, started, ended] = [queued, started, ended].map(Duration::from_nanos);
        Self { queued, started, ended }
    }

    /// The host's clock, in nanoseconds.
    pub(crate) fn now() -> u64 {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        EPOCH.elapsed().as_nanos() as u64
    }

    /// When the command was handed over to be run.
    pub fn queued(&self) -> Duration {
        self.queued
    }

    /// When the command began to run.
    pub fn started(&self) -> Duration {
        self.started
    }

    /// When the command ended.
    pub fn ended(&self) -> Duration {
        self.ended
    }

    /// How long the command ran. The transfers that it needed are not included.
    pub fn duration(&self) -> Duration {
        self.ended.saturating_sub(self.started)
    }
}

/// Reports each timed step of a finished job to tracers. Returns the job's profile, unless the driver has no times.
pub(super) fn read_times(stream: &Stream, job: &Job) -> Option<Profile> {
    let is_watched = !job.untraced && stream.context.wants_activity();
    let mut span: Option<(hal::Timestamps, u64)> = None;
    for &TimedStep { event, kind, name, bytes, issued } in &job.timed {
        // SAFETY: the event has ended, and its stream has timestamps.
        let times = stream.context.call(|hal| unsafe { hal.timestamps(event) }).ok()?;
        span = Some((span.map_or(times, |(first, _)| first), times.ended));
        if is_watched {
            let mut activity = Activity::new(job.serves, stream.handle, kind, name, times, issued);
            (activity.bytes, activity.is_transfer) = (bytes, matches!(job.subject, Some(Subject::Transfer(_))));
            report_activity(stream.context.hal(), &activity);
        }
    }
    let (first, ended) = span.unwrap_or_default();
    Some(Profile::new(first.queued, first.started, ended))
}
