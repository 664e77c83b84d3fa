//! A buffer with its type erased, from its making to its end.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, Weak};

use falx_hal::trace::__private::is_in_callback;
use falx_scheduler::{BufferId, Initial, Memory, Mode, Region};

use super::context::Pin;
use super::outcome::Failure;
use super::placement::{BORROWED, BufferState, FINAL, Memories, OWNED};
use super::state::Locked;
use super::wait::{Patience, Target};
use super::{HostAddress, HostMemory};
use crate::{Device, Error, ErrorKind, Result};

const MAX_ELEMENT_BYTES: usize = 4096;

/// Where a new buffer's values come from.
pub(crate) enum Origin {
    Zeros,
    Owned(HostMemory),
    /// A slice that may be written.
    Borrowed(HostAddress),
    /// A slice that is only read.
    Source(HostAddress),
    /// Zeros, with a slice that may be written.
    Sink(HostAddress),
}

/// Where the newest data goes when a scope ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    Nowhere,
    /// The slice that the buffer was made with, which may be written.
    Borrowed,
    Other(HostAddress),
}

/// The user's hold on a buffer. Graphs hold the storage too.
pub(crate) struct Handle(Arc<Storage>);

impl Handle {
    /// Whether a graph or a recording names the buffer. Forgotten guards end here.
    pub fn is_shared(&mut self) -> bool {
        Locked::new().end_claims(self.id);
        Arc::strong_count(&self.0) > 1
    }
}

impl Deref for Handle {
    type Target = Storage;

    fn deref(&self) -> &Storage {
        &self.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // A guard borrows its buffer, so any that is left was forgotten.
        Locked::new().end_claims(self.id);
    }
}

/// A buffer, which outlives this until its last command ends.
pub(crate) struct Storage {
    pub id: BufferId,
    this: Weak<Self>,
    /// For the buffer of a scope, whether that has ended. A replay holds it while it submits.
    is_closed: Option<RwLock<bool>>,
    bytes: usize,
    /// What the start of each of its memories is a multiple of.
    pub alignment: usize,
    /// Why it cannot be used, if its size is impossible. It then has no bytes.
    defect: Option<Error>,
}

impl Storage {
    /// Makes a buffer of `shape`, whose elements are laid out as `element`.
    ///
    /// # Safety
    ///
    /// The memory of `origin` holds that many elements. If borrowed, it is the buffer's until [`close`](Self::close)
    /// returns.
    pub unsafe fn create(shape: &[usize], element: std::alloc::Layout, origin: Origin) -> Handle {
        let (bytes, defect) = match size_in_bytes(shape, element.size()) {
            Ok(bytes) => (bytes, None),
            Err(error) => (0, Some(error)),
        };
        let is_closed = (!matches!(origin, Origin::Zeros | Origin::Owned(_))).then(RwLock::default);
        let (initial, source, home, host) = match origin {
            Origin::Zeros => (Initial::Zeros(Some(OWNED)), OWNED, OWNED, None),
            Origin::Owned(memory) => (Initial::Data(OWNED), OWNED, OWNED, Some((OWNED, memory))),
            Origin::Borrowed(start) => (Initial::Data(BORROWED), BORROWED, BORROWED, Some(lent(start))),
            Origin::Source(start) => (Initial::Data(BORROWED), BORROWED, OWNED, Some(lent(start))),
            Origin::Sink(start) => (Initial::Zeros(Some(OWNED)), OWNED, BORROWED, Some(lent(start))),
        };
        let (mut memories, mut alignment) = (Memories::default(), HostMemory::ALIGNMENT.max(element.align()));
        if let Some((memory, host)) = host {
            if bytes > 0 {
                alignment = alignment.min(1 << host.start().0.addr().trailing_zeros());
            }
            memories.hosts[memory.index()] = Some(host);
        }
        let mut state = Locked::new();
        let id = state.scheduler.create_buffer(bytes, initial, home);
        if id.index() >= state.buffers.len() {
            state.buffers.resize_with(id.index() + 1, || None);
        }
        state.buffers[id.index()] = Some(BufferState {
            id,
            bytes,
            alignment: element.align(),
            label: None,
            memories,
            source,
            home,
            written: false,
            dropped_bytes: 0,
            is_charged: false,
            untraced: is_in_callback(),
            claims: BTreeSet::new(),
            recorded: Vec::new(),
        });
        Handle(Arc::new_cyclic(|this| Self { id, this: this.clone(), is_closed, bytes, alignment, defect }))
    }

    /// Keeps the buffer alive.
    pub fn retain(&self) -> Arc<Self> {
        self.this.upgrade().expect("a storage that is borrowed has an owner")
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_scoped(&self) -> bool {
        self.is_closed.is_some()
    }

    /// Keeps the buffer's scope, if it has one, from ending. Several are taken in the order of their ids.
    pub fn hold_open(&self) -> Result<Option<RwLockReadGuard<'_, bool>>> {
        match self.is_closed.as_ref().map(|lock| lock.read().unwrap_or_else(PoisonError::into_inner)) {
            Some(is_closed) if *is_closed => Err(Error::invalid(format!(
                "a graph names {}, whose scope has ended; record and replay it inside the scope",
                self.describe()
            ))),
            guard => Ok(guard),
        }
    }

    /// Refuses a buffer whose size is impossible.
    pub fn check(&self) -> Result<()> {
        self.defect.clone().map_or(Ok(()), Err)
    }

    /// Refuses elements that are too large.
    pub fn check_element(bytes: usize) -> Result<()> {
        if bytes > MAX_ELEMENT_BYTES {
            let message = format!("an element has {bytes} bytes, and the limit is {MAX_ELEMENT_BYTES}");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(())
    }

    pub fn label(&self) -> Option<String> {
        Locked::new().buffer(self.id).label.clone()
    }

    pub fn set_label(&self, label: String) {
        Locked::new().buffer(self.id).label = Some(label);
    }

    /// What messages call it.
    pub fn describe(&self) -> String {
        Locked::new().buffer(self.id).describe()
    }

    /// Page-locks the host copy for the rest of the buffer's life.
    pub fn pin_for(&self, device: &Device) -> Result<()> {
        self.check()?;
        let context = &device.state().context;
        if self.bytes == 0 || context.works_in_place() {
            return Ok(());
        }
        let mut state = Locked::new();
        let buffer = state.buffer(self.id);
        let lent = !buffer.written && buffer.source == BORROWED;
        let start = buffer.host_address(if lent { BORROWED } else { buffer.home })?;
        if !buffer.memories.pins.iter().any(|pin| pin.context.id == context.id && pin.start == start) {
            // SAFETY: the buffer keeps the pin, and drops it before the memory goes.
            let pin = state.unlocked(|| unsafe { Pin::new(context, start, self.bytes) })?;
            state.buffer(self.id).memories.pins.push(pin);
        }
        Ok(())
    }

    /// Says where the data will go, so that a borrowed slice that is not the destination is left untouched. It has
    /// no effect once a writer has been submitted.
    pub fn aim_at(&self, destination: Destination) {
        let mut state = Locked::new();
        let buffer = state.buffer(self.id);
        if !buffer.written {
            let home = if destination == Destination::Borrowed { BORROWED } else { OWNED };
            buffer.home = home;
            state.scheduler.set_relay(self.id, home);
        }
    }

    /// Ends the buffer's guards.
    ///
    /// # Safety
    ///
    /// None of them is used again.
    pub unsafe fn end_forgotten_guards(&self) {
        Locked::new().end_claims(self.id);
    }

    /// Ends all work on a scope's buffer, writes it back and lets go of the borrowed memory. A failure counts as
    /// received only if `report` is set.
    ///
    /// # Safety
    ///
    /// No guard of the buffer is used again, and no command is submitted on it. A destination is as large as the
    /// buffer and may be written.
    pub unsafe fn close(&self, destination: Destination, report: bool) -> Result<()> {
        self.is_closed.iter().for_each(|lock| *lock.write().unwrap_or_else(PoisonError::into_inner) = true);
        let mut state = Locked::new();
        let unrecorded = match destination {
            Destination::Nowhere => Ok(()),
            _ => state.buffer(self.id).check_unrecorded(&Region::span(0..self.bytes), false),
        };
        let memory = match destination {
            Destination::Nowhere => None,
            Destination::Borrowed => Some(BORROWED),
            Destination::Other(start) => {
                state.buffer(self.id).memories.hosts[FINAL.index()] = Some(HostMemory::borrowed(start));
                Some(FINAL)
            }
        };
        let result = match self.gather(&mut state, memory) {
            Ok(failure) => failure,
            Err(deadlock) => Some(self.cancel_unstarted(&mut state, &deadlock)),
        };
        let memories = std::mem::take(&mut state.buffer(self.id).memories);
        drop(state);
        drop(memories);
        result.map_or(unrecorded, |failure| Err(if report { failure.receive() } else { failure.error().clone() }))
    }

    /// Ends all work on a buffer that borrows nothing, and gives its newest data.
    ///
    /// # Safety
    ///
    /// Nothing uses the buffer again.
    pub unsafe fn take_host(&self) -> Result<HostMemory> {
        self.check()?;
        let mut state = Locked::new();
        if self.bytes > 0 {
            state.buffer(self.id).host_address(OWNED)?;
        }
        let failure = self.gather(&mut state, Some(OWNED))?;
        let mut memories = std::mem::take(&mut state.buffer(self.id).memories);
        drop(state);
        let host = memories.hosts[OWNED.index()].take().unwrap_or(HostMemory::borrowed(HostAddress::NOWHERE));
        drop(memories);
        failure.map_or(Ok(host), |failure| Err(failure.receive()))
    }

    /// Waits for every command on the buffer, and brings its data to `memory`. Gives what kept the data from
    /// arriving, or an error if the wait can never end.
    fn gather(&self, state: &mut Locked, memory: Option<Memory>) -> Result<Option<Failure>> {
        state.end_claims(self.id);
        let whole = Region::span(0..self.bytes);
        let modes: &[Mode] = if memory.is_some() { &[Mode::Exclude, Mode::Read] } else { &[Mode::Exclude] };
        let outcome = state.claim(self.id, whole, modes, memory.unwrap_or(OWNED), false);
        let waited = state.wait(&Target::Command(outcome.command), Patience::UnlessDeadlocked);
        state.end_claim(outcome.command);
        let failure = outcome.failure().map(|cause| cause.error.clone());
        state.discard(outcome);
        waited.map(|()| failure)
    }

    /// Cancels the buffer's commands that have not started, and waits until none touches its memory.
    fn cancel_unstarted(&self, state: &mut Locked, deadlock: &Error) -> Failure {
        let message = format!("a scope ended while its work was held back, and cancelled it: {deadlock}");
        let failure = Failure::new(Error::new(ErrorKind::Deadlock, message));
        let blame = state.blame(failure.clone());
        let users = state.scheduler.users(self.id);
        for &user in &users {
            if !state.scheduler.has_started(user) {
                state.scheduler.cancel(user, blame.clone());
                state.publish(user, Some(&falx_scheduler::Cause { origin: user.serial(), error: blame.clone() }));
            }
        }
        for user in users {
            state.wait(&Target::Quiet(user), Patience::Endless).expect("an endless wait does not fail");
        }
        failure
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        Locked::new().release_buffer(self.id);
    }
}

fn lent(start: HostAddress) -> (Memory, HostMemory) {
    (BORROWED, HostMemory::borrowed(start))
}

fn size_in_bytes(shape: &[usize], element_bytes: usize) -> Result<usize> {
    Storage::check_element(element_bytes)?;
    let bytes = crate::shape::element_count(shape).and_then(|count| count.checked_mul(element_bytes));
    bytes.filter(|&bytes| isize::try_from(bytes).is_ok()).ok_or_else(|| {
        let message = format!("no memory can hold a buffer of {shape:?} elements of {element_bytes} bytes");
        Error::new(ErrorKind::OutOfMemory, message)
    })
}
