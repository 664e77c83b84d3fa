//! A buffer with its type erased, from its creation to its end.

use std::alloc::Layout;
use std::ops::Deref;
use std::panic::RefUnwindSafe;
use std::sync::{Arc, Weak};

use falx_scheduler::{Access, BufferId, Initial, Memory, Mode, Region, Request, Role};
use parking_lot::{RwLock, RwLockReadGuard};

use super::{Device, realign};
use crate::device::{HostAddress, HostMemory, Pin};
use crate::error::{Error, ErrorKind, Failure, Result, invalid};
use crate::executor::{Locked, WaitLimit, locked};
use crate::state::buffer::{BORROWED, Buffer, FINAL, Misaligned, OWNED};
use crate::state::commands::Pending;
use crate::state::waiters::Target;

const MAX_ELEMENT_BYTES: usize = 4096;

/// Where a new buffer's values come from.
pub enum Origin {
    Zeros,
    /// The buffer takes this memory over.
    Owned(HostMemory),
    /// The buffer takes this memory over, and never writes it.
    ReadOnly(HostMemory),
    /// The buffer starts with a slice's values, and may write the slice.
    Borrowed(HostAddress),
    /// The buffer starts with a slice's values, and never writes the slice.
    Source(HostAddress),
    /// The buffer starts as zeros, and may write the slice.
    Sink(HostAddress),
}

/// Where a buffer's newest data goes when its scope ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Nowhere,
    /// To the writable slice that the buffer was made with.
    Borrowed,
    /// To another slice.
    Other(HostAddress),
}

/// The user's own reference to a [`Storage`]. Graphs and recordings hold the other references.
pub struct StorageHandle(Arc<Storage>);

impl StorageHandle {
    /// Ends any forgotten guards, and returns whether a graph or a recording uses the buffer.
    pub fn is_shared(&mut self) -> bool {
        locked(|state| state.end_all_guards(self.id));
        Arc::strong_count(&self.0) > 1
    }
}

impl Deref for StorageHandle {
    type Target = Storage;

    #[inline]
    fn deref(&self) -> &Storage {
        &self.0
    }
}

impl Drop for StorageHandle {
    fn drop(&mut self) {
        // A guard borrows its buffer, so any guard that is left was forgotten.
        locked(|state| state.end_all_guards(self.id));
    }
}

/// A buffer of bytes. After this is dropped, the buffer's memory stays until its last command ends.
pub struct Storage {
    pub id: BufferId,
    /// The alignment that the start of every memory of the buffer has.
    pub alignment: usize,
    this: Weak<Self>,
    /// For the buffer of a scope, whether the scope has ended. A replay holds a read lock while it submits.
    is_closed: Option<RwLock<bool>>,
    bytes: usize,
    /// The error that every use returns, if the buffer's size is impossible. Such a buffer has no bytes.
    size_error: Option<Error>,
}

impl RefUnwindSafe for Storage {}

impl Storage {
    /// Makes a buffer of `shape`, whose elements are laid out as `element`.
    ///
    /// # Safety
    ///
    /// The memory of `origin` holds that many elements. If it is borrowed, only the buffer uses it until
    /// [`close`](Self::close) returns.
    pub unsafe fn create(shape: &[usize], element: Layout, origin: Origin) -> StorageHandle {
        let size = size_in_bytes(shape, element.size());
        let bytes = *size.as_ref().unwrap_or(&0);
        let is_closed =
            (!matches!(origin, Origin::Zeros | Origin::Owned(_) | Origin::ReadOnly(_))).then(RwLock::default);
        let lent = |start| Some((BORROWED, HostMemory::borrowed(start)));
        let (initial, source, home, host) = match origin {
            Origin::Zeros => (Initial::Zeros(Some(OWNED)), OWNED, OWNED, None),
            Origin::Owned(memory) => (Initial::Data(OWNED), OWNED, OWNED, Some((OWNED, memory))),
            Origin::ReadOnly(memory) => (Initial::Data(BORROWED), BORROWED, OWNED, Some((BORROWED, memory))),
            Origin::Borrowed(start) => (Initial::Data(BORROWED), BORROWED, BORROWED, lent(start)),
            Origin::Source(start) => (Initial::Data(BORROWED), BORROWED, OWNED, lent(start)),
            Origin::Sink(start) => (Initial::Zeros(Some(OWNED)), OWNED, BORROWED, lent(start)),
        };
        let mut buffer = Buffer::new(bytes, element, source, home);
        let mut alignment = HostMemory::ALIGNMENT.max(element.align());
        if let Some((memory, host)) = host {
            if bytes > 0 {
                alignment = alignment.min(1 << host.start().0.addr().trailing_zeros());
            }
            if memory == OWNED && !host.has_owner() && realign::is_worth_moving(host.start(), bytes) {
                buffer.misaligned = Some(Misaligned::default());
            }
            buffer.set_host(memory, host);
        }
        let id = locked(|state| {
            let id = state.scheduler.create_buffer(bytes, initial, home);
            state.buffers.insert(id, buffer);
            id
        });
        let size_error = size.err();
        StorageHandle(Arc::new_cyclic(|this| Self { id, alignment, this: this.clone(), is_closed, bytes, size_error }))
    }

    /// Returns a reference that keeps the buffer alive.
    pub fn retain(&self) -> Arc<Self> {
        self.this.upgrade().expect("a storage that is borrowed has an owner")
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn is_scoped(&self) -> bool {
        self.is_closed.is_some()
    }

    /// Whether its values matter to nothing but the commands that name it.
    pub fn is_private(&self) -> bool {
        !self.is_scoped() && !locked(|state| state.buffers[self.id].has_writable_owner())
    }

    pub fn element_alignment(&self) -> usize {
        locked(|state| state.buffers[self.id].element_alignment())
    }

    /// Keeps the buffer's scope, if it has one, from ending. Several buffers must be held in the order of their ids.
    pub fn hold_open(&self) -> Result<Option<RwLockReadGuard<'_, bool>>> {
        match self.is_closed.as_ref().map(RwLock::read) {
            Some(is_closed) if *is_closed => Err(invalid(format!(
                "a graph names {}, whose scope has ended; record and replay it inside the scope",
                self.describe()
            ))),
            guard => Ok(guard),
        }
    }

    /// Refuses a buffer whose size is impossible.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.size_error.as_ref().map_or(Ok(()), |error| Err(error.clone()))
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
        locked(|state| state.buffers[self.id].label.clone())
    }

    pub fn set_label(&self, label: String) {
        locked(|state| state.buffers[self.id].label = Some(label));
    }

    /// The buffer's name in messages: its label, or else its size.
    pub fn describe(&self) -> String {
        locked(|state| state.buffers[self.id].describe())
    }

    /// Page-locks the host copy for the rest of the buffer's life.
    pub fn pin_for(&self, device: &Device) -> Result<()> {
        self.check()?;
        let context = device.context();
        if self.bytes == 0 || context.works_in_place() {
            return Ok(());
        }
        if let Some(start) = locked(|state| state.buffers[self.id].address_to_pin(context))? {
            // SAFETY: the buffer keeps the pin, and drops it before the host memory.
            let pin = unsafe { Pin::new(context, start, self.bytes) }?;
            locked(|state| state.buffers[self.id].add_pin(pin));
        }
        Ok(())
    }

    /// Says ahead of time where the data will go, so that a borrowed slice that is not the destination is left
    /// untouched. It has no effect once a writer has been submitted.
    pub fn set_destination(&self, destination: Destination) {
        let home = if destination == Destination::Borrowed { BORROWED } else { OWNED };
        locked(|state| {
            if state.buffers[self.id].set_home(home) {
                state.scheduler.set_relay(self.id, home);
            }
        });
    }

    /// Ends the buffer's guards.
    ///
    /// # Safety
    ///
    /// None of the guards is used again.
    pub unsafe fn end_forgotten_guards(&self) {
        locked(|state| state.end_all_guards(self.id));
    }

    /// Ends all work on a scope's buffer, writes its data back and releases the borrowed memory. A failure counts as
    /// received by the user only if `report` is set.
    ///
    /// # Safety
    ///
    /// No guard of the buffer is used again, and no command is submitted on it. The destination is as large as the
    /// buffer and may be written.
    pub unsafe fn close(&self, destination: Destination, report: bool) -> Result<()> {
        self.is_closed.iter().for_each(|lock| *lock.write() = true);
        let (unrecorded, failure, memories) = locked(|state| {
            let buffer = &mut state.buffers[self.id];
            let memory = match destination {
                Destination::Nowhere => None,
                Destination::Borrowed => Some(BORROWED),
                Destination::Other(start) => {
                    buffer.set_host(FINAL, HostMemory::borrowed(start));
                    Some(FINAL)
                }
            };
            let unrecorded = memory.map_or(Ok(()), |_| buffer.check_unrecorded(&Region::span(0..self.bytes), false));
            let failure = self.finish(state, memory).unwrap_or_else(|deadlock| Some(self.cancel(state, &deadlock)));
            (unrecorded, failure, state.take_memories(self.id))
        });
        drop(memories);
        failure.map_or(unrecorded, |failure| Err(if report { failure.receive() } else { failure.error().clone() }))
    }

    /// Ends all work on a buffer that borrows nothing, and returns its newest data.
    ///
    /// # Safety
    ///
    /// Nothing uses the buffer again.
    pub unsafe fn take_host(&self) -> Result<HostMemory> {
        self.check()?;
        let (failure, memories) = locked(|state| {
            state.buffers[self.id].allocate_as_vec()?;
            Result::<_>::Ok((self.finish(state, Some(OWNED))?, state.take_memories(self.id)?))
        })?;
        let host = memories.into_owned().unwrap_or(HostMemory::borrowed(HostAddress::NULL));
        failure.map_or(Ok(host), |failure| Err(failure.receive()))
    }

    /// Waits for every command on the buffer, and brings its data to `memory`. Returns the failure that kept the data
    /// from arriving, if there is one, or an error if the wait can never end.
    pub(super) fn finish(&self, state: &mut Locked, memory: Option<Memory>) -> Result<Option<Failure>> {
        state.end_all_guards(self.id);
        let region = Region::span(0..self.bytes);
        let access = |mode| Access::on_host(self.id, region, mode, memory.unwrap_or(OWNED));
        let accesses = [Mode::Exclude, Mode::Read].map(access);
        let outcome = state.request_guard(if memory.is_some() { &accesses } else { &accesses[..1] }, false);
        let waited = state.wait(Target::Command(outcome.command), WaitLimit::Deadlock);
        state.end_guard(outcome.command);
        let failure = outcome.failure().map(|cause| cause.error.clone());
        state.deferred.drop_later(outcome);
        waited.map(|()| failure)
    }

    /// Cancels the buffer's commands that have not started, and waits until no command touches its memory.
    fn cancel(&self, state: &mut Locked, deadlock: &Error) -> Failure {
        let message = format!("a scope ended while its work was held back, and cancelled it: {deadlock}");
        let failure = Failure::new(Error::new(ErrorKind::Deadlock, message));
        let users = state.scheduler.users(self.id);
        for &user in &users {
            match state.scheduler.role(user) {
                // Its parent is among the users too, and waits for it.
                Role::Piece(_) => {}
                role if role == Role::Delegating || !state.scheduler.has_started(user) => state.cancel(user, &failure),
                _ => {}
            }
        }
        for user in users {
            state.wait(Target::Quiescent(user), WaitLimit::None).expect("a wait with no limit does not fail");
        }
        failure
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        locked(|state| {
            if state.buffers[self.id].owes_write_back() {
                let access = [Access::on_host(self.id, Region::span(0..self.bytes), Mode::Read, OWNED)];
                let command = state.scheduler.submit(Request::new(None, &access));
                state.commands.insert(command, Pending::Nothing, false);
            }
            state.buffers.mark_dropped(self.id);
            state.scheduler.release_buffer(self.id);
        });
    }
}

fn size_in_bytes(shape: &[usize], element_bytes: usize) -> Result<usize> {
    Storage::check_element(element_bytes)?;
    let product =
        || shape.iter().try_fold(1usize, |count, &extent| count.checked_mul(extent))?.checked_mul(element_bytes);
    let bytes = if shape.contains(&0) { Some(0) } else { product() };
    bytes.filter(|&bytes| isize::try_from(bytes).is_ok()).ok_or_else(|| {
        let message = format!("no memory can hold a buffer of {shape:?} elements of {element_bytes} bytes");
        Error::new(ErrorKind::OutOfMemory, message)
    })
}
