//! The times of an ended job, as its command's profile and as tracers' activity records.

use std::time::Instant;

use falx_hal as hal;
use falx_hal::trace::__private::{report_activity, wants_activity};
use falx_hal::trace::{Activity, ActivityKind};

use super::job::{Job, Subject};
use super::stream::Stream;
use crate::Profile;

/// The event of one step of a job.
pub(super) struct Timed {
    pub event: hal::Event,
    pub kind: ActivityKind,
    pub name: &'static str,
    pub bytes: u64,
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
        if is_watched {
            let Timed { kind, name, bytes, .. } = *timed;
            let mut activity = Activity::new(job.serves(), stream.handle, kind, name, times, timed.issued);
            (activity.bytes, activity.is_transfer) = (bytes, matches!(job.subject, Some(Subject::Transfer(_))));
            report_activity(&stream.context.hal, &activity);
        }
    }
    let (first, ended) = span.unwrap_or_default();
    Some(Profile::new(first.queued, first.started, ended))
}
