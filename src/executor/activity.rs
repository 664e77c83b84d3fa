//! The times of an ended job, as its command's profile and as tracers' activity records.

use std::time::Instant;

use falx_hal as hal;
use falx_hal::trace::__private::{report_activity, wants_activity};
use falx_hal::trace::{Activity, ActivityKind};

use super::job::{Job, Step, Subject};
use super::stream::Stream;
use crate::Profile;

/// The event of one step of a job.
pub(super) struct Timed {
    pub event: hal::Event,
    /// The index of the step.
    pub step: usize,
    pub issued: Instant,
}

/// Reports each timed step of a job that has ended, and gives its profile unless the driver has no times.
pub(super) fn read_times(stream: &Stream, job: &Job) -> Option<Profile> {
    let is_watched = !job.untraced && wants_activity(&stream.context.hal);
    let mut span: Option<(hal::Timestamps, u64)> = None;
    for timed in &job.events {
        // SAFETY: the event has ended, on a stream with timestamps.
        let times = stream.context.call(|hal| unsafe { hal.timestamps(timed.event) }).ok()?;
        span = Some((span.map_or(times, |(first, _)| first), times.ended));
        if is_watched && let Some((kind, name, bytes)) = describe(&job.steps[timed.step], job.kernel) {
            let mut activity = Activity::new(job.serves(), stream.handle, kind, name, times, timed.issued);
            (activity.bytes, activity.is_transfer) = (bytes, matches!(job.subject, Some(Subject::Transfer(_))));
            report_activity(&stream.context.hal, &activity);
        }
    }
    let (first, ended) = span.unwrap_or_default();
    Some(Profile::new(first.queued, first.started, ended))
}

fn describe(step: &Step, kernel: &'static str) -> Option<(ActivityKind, &'static str, u64)> {
    let bytes = |extent: [usize; 3]| extent.iter().product::<usize>() as u64;
    Some(match step {
        Step::Launch { .. } => (ActivityKind::Kernel, kernel, 0),
        Step::Copy(copy) => match (copy.from.location, copy.to.location) {
            (hal::Location::Host(_), _) => (ActivityKind::Upload, "upload", bytes(copy.extent)),
            (_, hal::Location::Host(_)) => (ActivityKind::Download, "download", bytes(copy.extent)),
            _ => (ActivityKind::Copy, "copy", bytes(copy.extent)),
        },
        Step::Fill(fill) => (ActivityKind::Fill, "fill", bytes(fill.extent)),
        Step::Discard(_) => return None,
    })
}
