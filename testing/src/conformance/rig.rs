//! A test fixture that keeps part of the HAL's contract: it releases handles once, and keeps host memory alive.
//!
//! The checks of this suite keep the other rules: no size is zero, every box lies within its memory, and unordered
//! work shares no bytes.

use std::cell::RefCell;
use std::ptr::NonNull;
use std::sync::Arc;

use falx_hal::{
    Allocate, BoxCopy, Build, Capabilities, CreateStream, Device, Event, Fill, Location, Memory, Program, Side, Stream,
    Submission,
};

use crate::{Compare, Tolerance};

/// The outcome of a check.
pub(super) type Checked<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub(super) fn ensure(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

pub(super) fn ensure_equal<T: Compare>(expected: &[T], found: &[T], what: impl std::fmt::Display) -> Checked {
    expected.difference(found, Tolerance::EXACT).map_or(Ok(()), |it| {
        Err(format!("{what}: index {:?} is {}, and should be {}", it.index(), it.found(), it.expected()).into())
    })
}

/// Random bytes, seeded by `salt`.
pub(super) fn noise(bytes: usize, salt: u64) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(salt).fill(&mut noise);
    noise
}

/// A copy of contiguous bytes.
pub(super) fn plain(from: Location, to: Location, bytes: usize) -> BoxCopy {
    BoxCopy::new(Side::new(from, 0, [0; 2]), Side::new(to, 0, [0; 2]), [bytes, 1, 1])
}

/// Host memory that lasts as long as its rig.
#[derive(Clone, Copy)]
pub(super) struct Host(NonNull<[u8]>);

impl Host {
    pub fn start(self) -> *mut u8 {
        self.0.as_ptr().cast()
    }

    pub fn location(self) -> Location {
        Location::Host(self.start())
    }
}

/// A resource that the rig releases when it is dropped.
pub(super) enum Owned {
    Stream(Stream),
    Memory(Memory),
    Program(Program),
    Event(Event),
    Sequence(falx_hal::Sequence),
    Pin(falx_hal::HostRange),
    Host(Host),
}

pub(super) struct Rig {
    pub device: Arc<dyn Device>,
    pub stream: Stream,
    owned: RefCell<Vec<Owned>>,
}

impl Rig {
    pub fn new(device: &Arc<dyn Device>) -> Checked<Self> {
        let mut rig = Self { device: Arc::clone(device), stream: Stream::from_raw(0), owned: RefCell::default() };
        rig.stream = rig.new_stream(false)?;
        Ok(rig)
    }

    pub fn has(&self, capability: Capabilities) -> bool {
        self.device.info().capabilities.contains(capability)
    }

    pub fn own(&self, owned: Owned) {
        self.owned.borrow_mut().push(owned);
    }

    pub fn new_stream(&self, timestamps: bool) -> Checked<Stream> {
        let mut request = CreateStream::default();
        request.timestamps = timestamps;
        // SAFETY: timestamps are asked only of a device that has them.
        let stream = unsafe { self.device.create_stream(&request) }?;
        self.own(Owned::Stream(stream));
        Ok(stream)
    }

    pub fn allocate(&self, bytes: usize) -> Checked<Memory> {
        ensure(bytes as u64 <= self.device.info().limits.max_allocation_bytes, "the check needs a larger allocation")?;
        // SAFETY: the size is within the limit.
        let memory = unsafe { self.device.allocate(&Allocate::new(bytes)) }?;
        self.own(Owned::Memory(memory));
        Ok(memory)
    }

    pub fn host(&self, bytes: &[u8]) -> Host {
        let host = Host(NonNull::from(Box::leak(Box::<[u8]>::from(bytes))));
        self.own(Owned::Host(host));
        host
    }

    /// Copies `host`'s bytes. No unfinished work may be writing them.
    pub fn read(&self, host: Host) -> Vec<u8> {
        // SAFETY: the rig owns the bytes, and nothing else is writing them.
        unsafe { host.0.as_ref() }.to_vec()
    }

    pub fn build(&self, request: &Build<'_>) -> Checked<falx_hal::Built> {
        // SAFETY: the suite's modules come from Falx's compiler, for this device, and its binaries from the device.
        let built = unsafe { self.device.build(request) }?;
        self.own(Owned::Program(built.program));
        Ok(built)
    }

    /// Adds work through `add`, and returns the event if one was asked for.
    pub fn submit(
        &self,
        (stream, wants_event): (Stream, bool),
        add: impl FnOnce(&Submission) -> falx_hal::Result<Option<Event>>,
    ) -> Checked<Option<Event>> {
        let mut submission = Submission::new(stream, 0);
        submission.event = wants_event;
        let event = add(&submission)?;
        event.into_iter().for_each(|event| self.own(Owned::Event(event)));
        ensure(event.is_some() == wants_event, "a command must give an event exactly when one is asked for")?;
        Ok(event)
    }

    pub fn copy(&self, stream: Stream, copy: &BoxCopy) -> Checked {
        // SAFETY: see the top of this file.
        self.submit((stream, false), |it| unsafe { self.device.copy(it, copy) }).map(drop)
    }

    pub fn fill(&self, to: (Stream, bool), fill: &Fill<'_>) -> Checked<Option<Event>> {
        // SAFETY: see the top of this file.
        self.submit(to, |it| unsafe { self.device.fill(it, fill) })
    }

    pub fn marker(&self, stream: Stream) -> Checked<Event> {
        // SAFETY: the stream is this device's.
        let event = unsafe { self.device.marker(stream) }?;
        self.own(Owned::Event(event));
        Ok(event)
    }

    pub fn finish(&self, stream: Stream) -> Checked {
        // SAFETY: the stream is this device's.
        let failures = unsafe { self.device.finish(stream).map(|()| self.device.take_failures(stream)) }?;
        failures.into_iter().next().map_or(Ok(()), |failure| Err(failure.error.into()))
    }

    pub fn upload(&self, bytes: &[u8]) -> Checked<Memory> {
        let memory = self.allocate(bytes.len())?;
        self.copy(self.stream, &plain(self.host(bytes).location(), Location::Device(memory), bytes.len()))?;
        Ok(memory)
    }

    pub fn download(&self, memory: Memory, bytes: usize) -> Checked<Vec<u8>> {
        let host = self.host(&vec![0; bytes]);
        self.copy(self.stream, &plain(Location::Device(memory), host.location(), bytes))?;
        self.finish(self.stream)?;
        Ok(self.read(host))
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let owned = self.owned.take();
        // SAFETY: the streams are this device's.
        let has_ended = |it: &Owned| !matches!(*it, Owned::Stream(it) if unsafe { self.device.finish(it) }.is_err());
        // If work may still be running, leak everything that it might use.
        if std::thread::panicking() || !owned.iter().all(has_ended) {
            return;
        }
        for owned in owned.into_iter().rev() {
            // SAFETY: all work has ended, each resource is listed once, and host memory is freed after its imports.
            unsafe {
                match owned {
                    Owned::Stream(stream) => self.device.release_stream(stream),
                    Owned::Memory(memory) => self.device.release_memory(memory),
                    Owned::Program(program) => self.device.release_program(program),
                    Owned::Event(event) => self.device.release_event(event),
                    Owned::Sequence(sequence) => self.device.release_sequence(sequence),
                    Owned::Pin(range) => self.device.unpin(&range),
                    Owned::Host(host) => drop(Box::from_raw(host.0.as_ptr())),
                }
            }
        }
    }
}
