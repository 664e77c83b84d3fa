//! Records of what a device did, and when.

use std::time::Instant;

use crate::{Stream, Timestamps};

/// The sort of work behind an [`Activity`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ActivityKind {
    /// A launch.
    Kernel,
    /// A copy from the host.
    Upload,
    /// A copy to the host.
    Download,
    /// A copy within the device.
    Copy,
    /// A fill.
    Fill,
}

/// One launch, copy or fill that has ended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Activity<'a> {
    /// The id of the command that the work was for, as in [`Call::command`](super::Call::command).
    pub command: u64,
    /// Whether the work moved data for that command, as opposed to being the command itself.
    pub is_transfer: bool,
    /// The stream that ran it.
    pub stream: Stream,
    /// The sort of work.
    pub kind: ActivityKind,
    /// The kernel's name, or else `upload`, `download`, `copy` or `fill`.
    pub name: &'a str,
    /// The bytes that a copy or a fill wrote.
    pub bytes: u64,
    /// When it was queued, submitted, started and ended, on the device's clock.
    pub times: Timestamps,
    /// The host's clock just before it was queued, which ties the two clocks together.
    pub issued: Instant,
}

impl<'a> Activity<'a> {
    /// Makes a record with `is_transfer` false and `bytes` zero.
    #[doc(hidden)]
    pub fn new(
        command: u64,
        stream: Stream,
        kind: ActivityKind,
        name: &'a str,
        times: Timestamps,
        issued: Instant,
    ) -> Self {
        Self { command, is_transfer: false, stream, kind, name, bytes: 0, times, issued }
    }
}
