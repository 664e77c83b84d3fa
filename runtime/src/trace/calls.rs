//! `calls`: a line at the enter and at the exit of each call.

use std::fmt::{self, Display};
use std::time::Duration;

use falx_hal::trace::{Arguments, Call, Site, Value};
use falx_hal::{Argument, Code, Location, Side, Submission};

use super::escape::plain;
use super::output::Output;
use super::threads;
use super::watch::DriverCall;

pub(super) struct CallLog(pub Output);

impl CallLog {
    /// `at` is the time since the tools started.
    fn line(&self, at: Duration, text: fmt::Arguments<'_>) {
        self.0.write(format_args!("falx {:11.6} t{:<2} {text}\n", at.as_secs_f64(), threads::current()));
    }

    /// `took` is used only at the exit of a call.
    pub fn call(&self, at: Duration, device: &str, call: &Call<'_>, took: Duration) {
        let (name, id) = (call.name(), call.correlation_id());
        match call.result() {
            None => self.line(at, format_args!("{device} > {id} {name}({})", arguments(call.arguments()))),
            Some(Ok(result)) => self.line(at, format_args!("{device} < {id} {name} = {} in {took:.1?}", value(result))),
            Some(Err(error)) => {
                let error = plain(&error.to_string());
                self.line(at, format_args!("{device} < {id} {name} failed in {took:.1?}: {error}"));
            }
        }
    }

    pub fn driver_call(&self, at: Duration, call: &DriverCall<'_>, took: Duration) {
        let (name, details) = (call.name, (call.details)());
        if call.site == Site::Enter {
            self.line(at, format_args!("    > {name}({details})"));
        } else {
            self.line(at, format_args!("    < {name}{details} in {took:.1?}"));
        }
    }
}

fn arguments(arguments: &Arguments<'_>) -> impl Display {
    use Arguments::*;
    fmt::from_fn(move |f| match arguments {
        Allocate(request) => write!(f, "{} bytes", request.bytes),
        Import(range) | Pin(range) | Unpin(range) => write!(f, "host {:p}, {} bytes", range.start, range.bytes),
        ReleaseMemory(memory) => write!(f, "memory {:#x}", memory.raw()),
        Build(request) => {
            write!(f, "{:?}, ", request.entry_point)?;
            match request.code {
                Code::Spirv(words) => write!(f, "{} words of SPIR-V, ", words.len())?,
                Code::Binary(bytes) => write!(f, "a binary of {} bytes, ", bytes.len())?,
                _ => {}
            }
            write!(f, "fast_math: {}", request.fast_math)
        }
        ProgramBinary(program) | ReleaseProgram(program) => write!(f, "program {:#x}", program.raw()),
        CreateStream(request) => write!(f, "timestamps: {}", request.timestamps),
        Launch(to, launch) => {
            let (program, count, size) = (launch.program.raw(), launch.group_count, launch.group_size);
            write!(f, "{}, program {program:#x}, {count:?} groups of {size:?}", submission(to))?;
            launch.arguments.iter().try_for_each(|argument| match *argument {
                Argument::Memory(memory) => write!(f, ", memory {:#x}", memory.raw()),
                Argument::Local(bytes) => write!(f, ", local {bytes} bytes"),
                Argument::Scalar { bits, bytes } => write!(f, ", {bits:#x}_u{}", u32::from(bytes) * 8),
            })
        }
        Copy(to, copy) => {
            write!(f, "{}, from {}, to {}, {}", submission(to), side(copy.from), side(copy.to), extent(copy.extent))
        }
        Fill(to, fill) => {
            let place = side(Side::new(Location::Device(fill.memory), fill.offset, fill.pitch));
            let (shown, more) = fill.pattern.split_at(fill.pattern.len().min(16));
            let more = if more.is_empty() { "" } else { "..." };
            write!(f, "{}, {place}, {}, pattern {shown:02x?}{more}", submission(to), extent(fill.extent))
        }
        Record(request) => write!(f, "stream {:#x}, {} launches", request.stream.raw(), request.launches.len()),
        Replay(to, sequence) => write!(f, "{}, sequence {:#x}", submission(to), sequence.raw()),
        ReleaseSequence(sequence) => write!(f, "sequence {:#x}", sequence.raw()),
        Discard(stream, discard) => {
            let place = side(Side::new(Location::Device(discard.memory), discard.offset, discard.pitch));
            write!(f, "stream {:#x}, {place}, {}", stream.raw(), extent(discard.extent))
        }
        OrderAfter(stream, event) => write!(f, "stream {:#x}, event {:#x}", stream.raw(), event.raw()),
        ReleaseStream(stream) | Marker(stream) | Flush(stream) | Finish(stream) | TakeFailures(stream) => {
            write!(f, "stream {:#x}", stream.raw())
        }
        Wait(event) | HasEnded(event) | Timestamps(event) | ReleaseEvent(event) => {
            write!(f, "event {:#x}", event.raw())
        }
        other => write!(f, "{other:?}"),
    })
}

fn submission(submission: &Submission) -> impl Display {
    fmt::from_fn(move |f| {
        if submission.serves != 0 {
            write!(f, "command {}, ", submission.serves)?;
        }
        write!(f, "stream {:#x}", submission.stream.raw())
    })
}

fn side(side: Side) -> impl Display {
    fmt::from_fn(move |f| {
        match side.location {
            Location::Host(start) => write!(f, "host {start:p}+{}", side.offset),
            Location::Device(memory) => write!(f, "memory {:#x}+{}", memory.raw(), side.offset),
        }?;
        if side.pitch == [0, 0] { Ok(()) } else { write!(f, " pitch {:?}", side.pitch) }
    })
}

fn extent(extent: [usize; 3]) -> impl Display {
    fmt::from_fn(move |f| match extent {
        [bytes, 1, 1] => write!(f, "{bytes} bytes"),
        [bytes, rows, planes] => write!(f, "{planes} x {rows} x {bytes} bytes"),
    })
}

fn value(value: &Value) -> impl Display {
    fmt::from_fn(move |f| match value {
        Value::Nothing | Value::Added(None) => f.write_str("ok"),
        Value::Memory(memory) => write!(f, "memory {:#x}", memory.raw()),
        Value::Built(built) => write!(f, "program {:#x}", built.program.raw()),
        Value::Binary(binary) => write!(f, "{} bytes", binary.as_ref().map_or(0, Vec::len)),
        Value::Stream(stream) => write!(f, "stream {:#x}", stream.raw()),
        Value::Added(Some(event)) | Value::Event(event) => write!(f, "event {:#x}", event.raw()),
        Value::Sequence(sequence) => write!(f, "sequence {:#x}", sequence.raw()),
        Value::HasEnded(ended) => write!(f, "{ended}"),
        Value::Failures(failures) => write!(f, "{failures:?}"),
        Value::Timestamps(times) => write!(f, "{times:?}"),
        other => write!(f, "{other:?}"),
    })
}
