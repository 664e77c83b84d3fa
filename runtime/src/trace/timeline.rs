//! `timeline=FILE`: a trace in Chrome's JSON format, written as it happens.
//!
//! The host is one process with a track for each thread, and each device is one with a track for each stream.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt::{self, Display};
use std::time::{Duration, Instant};

use falx_hal::Stream;
use falx_hal::trace::{Activity, ActivityKind};
use parking_lot::Mutex;

use super::escape::json;
use super::output::Output;
use super::threads;

const HOST: u64 = 0;

/// A process and a thread, in Chrome's format.
type Track = (u64, u64);

#[derive(Clone, Copy)]
struct StreamTrack {
    track: Track,
    /// The end of the stream's last slice.
    busy_until: Duration,
    /// The last command whose arrow ends on this track.
    last_command: u64,
}

pub(crate) struct Timeline {
    output: Output,
    epoch: Instant,
    /// The track of each live stream, by device and handle.
    streams: Mutex<HashMap<(u64, Stream), StreamTrack>>,
}

fn microseconds(time: Duration) -> impl Display {
    fmt::from_fn(move |f| write!(f, "{}.{:03}", time.as_micros(), time.subsec_nanos() % 1000))
}

impl Timeline {
    pub(super) fn new(output: Output, epoch: Instant) -> Self {
        output.write(format_args!(
            "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n\
             {{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":1,\"tid\":0,\"args\":{{\"name\":\"host\"}}}}"
        ));
        Self { output, epoch, streams: Mutex::default() }
    }

    pub(super) fn close(&self) {
        self.output.close("\n]}\n");
    }

    fn event(&self, phase: char, name: &str, (process, thread): Track, rest: fmt::Arguments<'_>) {
        let (name, pid) = (json(name), process + 1);
        self.output
            .write(format_args!(",\n{{\"ph\":\"{phase}\",\"name\":{name},\"pid\":{pid},\"tid\":{thread},{rest}}}"));
    }

    fn name(&self, what: &str, track: Track, name: &str) {
        self.event('M', what, track, format_args!("\"args\":{{\"name\":{}}}", json(name)));
    }

    fn slice(&self, track: Track, category: &str, name: &str, (start, length): (Duration, Duration), args: &str) {
        let (start, length) = (microseconds(start), microseconds(length));
        let rest = format_args!("\"cat\":\"{category}\",\"ts\":{start},\"dur\":{length},\"args\":{{{args}}}");
        self.event('X', name, track, rest);
    }

    /// Adds one end of a command's arrow, which binds to the slice that holds `at`.
    fn arrow(&self, phase: char, track: Track, at: Duration, command: u64) {
        let at = microseconds(at);
        self.event(phase, "run", track, format_args!("\"cat\":\"command\",\"id\":{command},\"bp\":\"e\",\"ts\":{at}"));
    }

    fn this_thread(&self) -> Track {
        thread_local!(static IS_NAMED: Cell<bool> = const { Cell::new(false) });
        let track = (HOST, threads::current());
        if !IS_NAMED.replace(true) {
            self.name("thread_name", track, std::thread::current().name().unwrap_or("unnamed"));
        }
        track
    }

    /// The start and the length of a slice from `began` until now.
    fn since(&self, began: Instant) -> (Duration, Duration) {
        (began.saturating_duration_since(self.epoch), began.elapsed())
    }

    /// Adds a call that has just ended on this thread.
    pub(super) fn call(&self, category: &str, name: &str, span: (Duration, Duration), command: Option<u64>) {
        let args = command.map(|command| format!("\"command\":{command}")).unwrap_or_default();
        self.slice(self.this_thread(), category, name, span, &args);
    }

    /// Adds a submit that has just ended on this thread. If its command `runs` anything, an arrow starts here.
    pub fn submit(&self, name: &str, command: u64, began: Instant, runs: bool) {
        let span = self.since(began);
        self.call("submit", &format!("submit {name}"), span, Some(command));
        if runs {
            self.arrow('s', self.this_thread(), span.0, command);
        }
    }

    /// Adds a host task that has just ended on this thread.
    pub fn host_task(&self, command: u64, began: Instant) {
        let span = self.since(began);
        self.call("host task", "host task", span, Some(command));
        self.arrow('f', self.this_thread(), span.0, command);
    }

    pub(super) fn activity(&self, device: u64, device_name: &str, activity: &Activity<'_>) {
        let (times, mut streams) = (activity.times, self.streams.lock());
        let stream = streams.entry((device, activity.stream)).or_insert_with(|| {
            let track = (HOST + 1 + device, threads::new_track());
            self.name("process_name", track, device_name);
            self.name("thread_name", track, if activity.is_transfer { "transfer stream" } else { "queue stream" });
            StreamTrack { track, busy_until: Duration::ZERO, last_command: 0 }
        });
        // The work was queued no earlier than it was issued, and started no earlier than the work before it ended.
        // Each record aligns the device's clock with the host's again, so they cannot drift apart.
        let waited = Duration::from_nanos(times.started.saturating_sub(times.queued));
        let start = (activity.issued.saturating_duration_since(self.epoch) + waited).max(stream.busy_until);
        let length = Duration::from_nanos(times.ended.saturating_sub(times.started));
        stream.busy_until = start + length;
        let mut args = format!("\"command\":{},\"queued_for_ns\":{}", activity.command, waited.as_nanos());
        if activity.kind != ActivityKind::Kernel {
            args += &format!(",\"bytes\":{}", activity.bytes);
        }
        let category = if activity.is_transfer { "transfer" } else { "device" };
        self.slice(stream.track, category, activity.name, (start, length), &args);
        if !activity.is_transfer && std::mem::replace(&mut stream.last_command, activity.command) != activity.command {
            self.arrow('f', stream.track, start, activity.command);
        }
    }

    pub(super) fn forget_stream(&self, device: u64, stream: Stream) {
        self.streams.lock().remove(&(device, stream));
    }
}
