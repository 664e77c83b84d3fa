//! A HAL call as data: what goes in, and what comes out.

use std::borrow::Cow;

use crate::{
    Allocate, BoxCopy, Build, Built, CreateStream, Device, Discard, Event, Failure, Fill, HostRange, Launch, Memory,
    Program, Record, Result, Sequence, Stream, Submission, Timestamps,
};

/// The arguments of a call, in the order of its method of [`Device`].
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "it lives on the stack for one call, and a box would allocate")]
pub enum Arguments<'a> {
    /// The request for memory.
    Allocate(Allocate),
    /// The host memory to work on in place.
    Import(HostRange),
    /// The memory to free.
    ReleaseMemory(Memory),
    /// The host memory to page-lock.
    Pin(HostRange),
    /// The host memory to unlock.
    Unpin(HostRange),
    /// The module to build.
    Build(Build<'a>),
    /// The program whose binary is wanted.
    ProgramBinary(Program),
    /// The program to free.
    ReleaseProgram(Program),
    /// The request for a stream.
    CreateStream(CreateStream),
    /// The stream to free.
    ReleaseStream(Stream),
    /// Where the launch goes, and the launch. [`Cow::to_mut`] makes a copy to change.
    Launch(Submission, Cow<'a, Launch>),
    /// Where the copy goes, and the copy.
    Copy(Submission, BoxCopy),
    /// Where the fill goes, and the fill.
    Fill(Submission, Fill<'a>),
    /// The launches to prepare.
    Record(Record<'a>),
    /// Where the sequence goes, and the sequence.
    Replay(Submission, Sequence),
    /// The sequence to free.
    ReleaseSequence(Sequence),
    /// The stream, and the bytes to mark as uninitialised.
    Discard(Stream, Discard),
    /// The stream to mark.
    Marker(Stream),
    /// The stream to hold back, and the event that it waits for.
    OrderAfter(Stream, Event),
    /// The stream to start.
    Flush(Stream),
    /// The stream to wait for.
    Finish(Stream),
    /// The event to wait for.
    Wait(Event),
    /// The event to look at.
    HasEnded(Event),
    /// The stream whose failures are wanted.
    TakeFailures(Stream),
    /// The event whose times are wanted.
    Timestamps(Event),
    /// The event to free.
    ReleaseEvent(Event),
}

/// The result of a call that succeeded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// From a function that returns `()`.
    Nothing,
    /// From `allocate` and `import`.
    Memory(Memory),
    /// From `build`.
    Built(Built),
    /// From `program_binary`.
    Binary(Option<Vec<u8>>),
    /// From `create_stream`.
    Stream(Stream),
    /// From `record`.
    Sequence(Sequence),
    /// From `launch`, `copy`, `fill` and `replay`, with an event if one was asked for.
    Added(Option<Event>),
    /// From `marker`.
    Event(Event),
    /// From `has_ended`.
    HasEnded(bool),
    /// From `take_failures`.
    Failures(Vec<Failure>),
    /// From `timestamps`.
    Timestamps(Timestamps),
}

impl Arguments<'_> {
    /// Makes the call.
    ///
    /// # Safety
    ///
    /// As for the method of [`Device`].
    #[inline]
    #[expect(clippy::unit_arg, reason = "a release gives nothing, and cannot fail")]
    pub(super) unsafe fn call(&self, device: &dyn Device) -> Result<Value> {
        let nothing = |()| Value::Nothing;
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Allocate(request) => device.allocate(request).map(Value::Memory),
                Self::Import(range) => device.import(range).map(Value::Memory),
                Self::ReleaseMemory(memory) => Ok(nothing(device.release_memory(*memory))),
                Self::Pin(range) => device.pin(range).map(nothing),
                Self::Unpin(range) => Ok(nothing(device.unpin(range))),
                Self::Build(request) => device.build(request).map(Value::Built),
                Self::ProgramBinary(program) => device.program_binary(*program).map(Value::Binary),
                Self::ReleaseProgram(program) => Ok(nothing(device.release_program(*program))),
                Self::CreateStream(request) => device.create_stream(request).map(Value::Stream),
                Self::ReleaseStream(stream) => Ok(nothing(device.release_stream(*stream))),
                Self::Launch(submission, launch) => device.launch(submission, launch).map(Value::Added),
                Self::Copy(submission, copy) => device.copy(submission, copy).map(Value::Added),
                Self::Fill(submission, fill) => device.fill(submission, fill).map(Value::Added),
                Self::Record(request) => device.record(request).map(Value::Sequence),
                Self::Replay(submission, sequence) => device.replay(submission, *sequence).map(Value::Added),
                Self::ReleaseSequence(sequence) => Ok(nothing(device.release_sequence(*sequence))),
                Self::Discard(stream, discard) => device.discard(*stream, discard).map(nothing),
                Self::Marker(stream) => device.marker(*stream).map(Value::Event),
                Self::OrderAfter(stream, event) => device.order_after(*stream, *event).map(nothing),
                Self::Flush(stream) => device.flush(*stream).map(nothing),
                Self::Finish(stream) => device.finish(*stream).map(nothing),
                Self::Wait(event) => device.wait(*event).map(nothing),
                Self::HasEnded(event) => device.has_ended(*event).map(Value::HasEnded),
                Self::TakeFailures(stream) => Ok(Value::Failures(device.take_failures(*stream))),
                Self::Timestamps(event) => device.timestamps(*event).map(Value::Timestamps),
                Self::ReleaseEvent(event) => Ok(nothing(device.release_event(*event))),
            }
        }
    }
}
