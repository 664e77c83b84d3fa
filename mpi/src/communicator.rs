//! The public commands: send, receive and all-reduce.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use falx::{Combine, Element, Error, ErrorKind, Event, Queue, Result, Status, View};
use parking_lot::Mutex;

use crate::all_reduce::{AllReduce, combine_bytes};
use crate::mailbox::Mailbox;
use crate::packet::{Channel, Size};
use crate::packing::Bytes;

/// The ranks of a job, as [`run`](crate::run) lends them. Any thread may use it, with any queue.
///
/// Each command takes `&buffer` or a view, of one to three dimensions and strided or not. It is a host task on the
/// given queue, ordered like any other command by the elements that it names. Submitting it does not block.
pub struct Communicator {
    mailbox: Arc<Mailbox>,
    /// The commands that may not have ended, and the first that failed, in the order of submission.
    events: Mutex<Vec<Event>>,
}

// `parking_lot`'s locks opt out of these, but a panic leaves the communicator usable.
impl UnwindSafe for Communicator {}
impl RefUnwindSafe for Communicator {}

impl Communicator {
    pub(crate) fn new(mailbox: Arc<Mailbox>) -> Self {
        mailbox.add_submitter();
        Self { mailbox, events: Mutex::default() }
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.mailbox.rank
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.mailbox.size
    }

    /// Sends the elements of `data` to the rank `to`, which may be this one. The command ends once it has copied them.
    /// It waits for the receiver only while a full window of earlier messages, at most 64 MiB, is unreceived. If the
    /// send fails, as it does for poisoned data, the matching receive fails too.
    ///
    /// # Errors
    ///
    /// [`Invalid`](ErrorKind::Invalid) if there is no such rank or the queue is recording; the call then has no effect.
    /// If the queue refuses the command for lack of room, that counts as a failed send.
    pub fn send<'a, T: Element, const D: usize>(
        &self,
        queue: &Queue,
        data: impl Into<View<'a, T, D>>,
        to: usize,
        tag: u32,
    ) -> Result<Event> {
        let (bytes, size) = self.validate(queue, data.into(), to)?;
        let message = self.mailbox.outgoing(to, Channel::Tag(tag));
        bytes.read(queue, move |copy| message.send(size, copy)).map(|event| self.track(event))
    }

    /// Replaces the elements of `data` with a message from the rank `from`, and clears their poison.
    ///
    /// The `n`th receive from a rank with a tag matches the `n`th send that the rank submitted to this one with that
    /// tag, in whatever order the commands run. The shapes may differ; the number and size of the elements may not.
    ///
    /// The command fails, and poisons `data`, if the sizes differ, if the send fails, if that rank ends without
    /// submitting the send, or if ranks wait for each other in a cycle ([`Deadlock`](ErrorKind::Deadlock)).
    ///
    /// ```
    /// # use falx::prelude::*;
    /// falx_mpi::run(|world| {
    ///     let (queue, me) = (Queue::new()?, world.rank());
    ///     let grid = Buffer::from_vec([2, 2], vec![1, 2, 3, 4])?;
    ///     world.send(&queue, grid.slice((.., 1..))?, me, 7)?;
    ///     world.receive(&queue, grid.slice((..1, ..))?, me, 7)?;
    ///     assert_eq!(grid.to_vec()?, [2, 4, 3, 4]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send).
    pub fn receive<'a, T: Element, const D: usize>(
        &self,
        queue: &Queue,
        data: impl Into<View<'a, T, D>>,
        from: usize,
        tag: u32,
    ) -> Result<Event> {
        let (bytes, size) = self.validate(queue, data.into(), from)?;
        let message = self.mailbox.incoming(from, Channel::Tag(tag));
        bytes.write(queue, move || message.wait(size)).map(|event| self.track(event))
    }

    /// Replaces each element of `data` with its combination over all the ranks. Every rank must submit its all-reduces
    /// in the same order, with the same operation.
    ///
    /// The host combines the values, in an order that depends only on the number of ranks, and every rank gets the same
    /// bits. If one rank's data is poisoned, has another size or is never submitted, the command fails on every rank.
    ///
    /// ```
    /// # use falx::prelude::*;
    /// falx_mpi::run(|world| {
    ///     let counts = Buffer::from(vec![1, 10]);
    ///     world.all_reduce(&Queue::new()?, &counts, Sum)?;
    ///     assert_eq!(counts.into_vec()?, [world.size(), 10 * world.size()]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send).
    pub fn all_reduce<'a, T: Element, const D: usize, Op: Combine<T>>(
        &self,
        queue: &Queue,
        data: impl Into<View<'a, T, D>>,
        _operation: Op,
    ) -> Result<Event> {
        let (bytes, size) = self.validate(queue, data.into(), self.rank())?;
        // A function pointer is `'static` even if `Op` is not.
        let combine: fn(&mut [u8], &[u8]) = combine_bytes::<T, Op>;
        let share = AllReduce::new(&self.mailbox);
        bytes.update(queue, move |mine| share.run(size, mine, combine)).map(|event| self.track(event))
    }

    /// Validates a command before its messages are numbered, so that a refusal has no effect.
    fn validate<'a, T: Element, const D: usize>(
        &self,
        queue: &Queue,
        data: View<'a, T, D>,
        rank: usize,
    ) -> Result<(Bytes<'a>, Size)> {
        if rank >= self.size() {
            let message = format!("there is no rank {rank}: the last is {}", self.size() - 1);
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        if queue.is_recording() {
            return Err(Error::new(ErrorKind::Invalid, "a message cannot be recorded; submit it between replays"));
        }
        self.mailbox.add_submitter();
        Ok((Bytes::of(data)?, Size::of::<T>(data.len())))
    }

    fn track(&self, event: Event) -> Event {
        let mut events = self.events.lock();
        if events.len() == events.capacity() {
            let mut has_failed = false;
            events.retain(|event| match event.status() {
                Status::Complete => false,
                Status::Failed => !std::mem::replace(&mut has_failed, true),
                _ => true,
            });
            // Doubling the capacity makes the sweep cost amortised constant time.
            let kept = events.len();
            events.reserve(kept);
        }
        events.push(event.clone());
        event
    }

    /// Waits for every command, and returns the first failure.
    pub(crate) fn wait_for_commands(self) -> Result<()> {
        let mut first = Ok(());
        for event in self.events.into_inner() {
            let result = event.wait();
            if result.is_err() && event.status() != Status::Failed {
                // A host guard holds the command back, and other ranks may be waiting for its message.
                self.mailbox.give_up_all();
            }
            first = first.and(result);
        }
        first
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Communicator").field("rank", &self.rank()).field("size", &self.size()).finish()
    }
}
