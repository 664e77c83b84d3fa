//! Adds the HAL's commands to a stream, and decides when a batch is full.

use std::sync::Arc;

use falx_hal::{BoxCopy, Fill, Launch, Location, Result, Side, Submission};
use parking_lot::MutexGuard;

use crate::batch::{Batch, CopyOut, MAX_COMMANDS};
use crate::buffer::Buffer;
use crate::clock::{SharedStopwatch, Stopwatch};
use crate::copy_kernel::Move;
use crate::handle::from_handle;
use crate::queues::Queue;
use crate::sequence::{MAX_WORK_ITEMS, Sequence, work_items};
use crate::steps::{State, Task};
use crate::stream::Stream;
use crate::strided::{self, Place};
use crate::transfer::{Copier, Direction, Transfer};
use crate::uncached;

/// The first batch after a flush is short, so that the device starts soon. Each later one is twice as long.
const FIRST_BATCH: usize = 8;
/// The calling thread does the host's part of a copy up to this size.
const SMALL_BYTES: usize = 2 << 20;
/// A smaller copy is staged even if its memory is pinned, which saves looking for the pin.
const PINNED_BYTES: usize = 4096;
/// With this much staging memory in use, small copies take turns in the backlog too.
const MAX_STAGED_BYTES: usize = 64 << 20;

/// The HAL's event: a position in a stream.
#[derive(Clone)]
pub(crate) struct Mark {
    pub stream: Arc<Stream>,
    pub position: u64,
    pub stopwatch: Option<SharedStopwatch>,
}

impl Mark {
    /// Marks the end of all the work in the stream, and sends that work on its way.
    pub fn at_end(stream: &Arc<Stream>) -> Result<Self> {
        let mut state = stream.state.lock();
        state.full_batches = 0;
        let position = state.end();
        stream.flush(&mut state).map(|()| Self { stream: Arc::clone(stream), position, stopwatch: None })
    }

    /// Locks the stream, once the marked step is no longer open.
    fn flush(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = self.stream.state.lock();
        if self.position > state.last {
            self.stream.flush(&mut state)?;
        }
        Ok(state)
    }

    pub fn wait(&self) -> Result<()> {
        self.stream.prepare(&mut *self.flush()?);
        self.stream.wait_until(self.position)
    }

    pub fn has_ended(&self) -> Result<bool> {
        self.stream.poll(&mut *self.flush()?, self.position)
    }

    /// Makes the later work of another stream wait for the mark.
    pub fn precede(&self, later: &Arc<Stream>) -> Result<()> {
        if self.has_ended()? {
            return Ok(());
        }
        let mark = self.clone();
        // The other stream's downloads may write anywhere. The wait can fail only by a loss.
        later.add_task(
            &mut later.state.lock(),
            Task { command: 0, work: Box::new(move |_, _| mark.wait()) },
            Some(0..u64::MAX),
        )
    }
}

/// One call that adds a command. Each method has the contract of the HAL's, and gives an event if one was asked for.
pub(crate) struct Adder<'a> {
    stream: &'a Arc<Stream>,
    state: MutexGuard<'a, State>,
    submission: &'a Submission,
    stopwatch: Option<SharedStopwatch>,
}

impl<'a> Adder<'a> {
    #[inline]
    pub fn new(stream: &'a Arc<Stream>, submission: &'a Submission) -> Self {
        let stopwatch = (submission.event && stream.is_timed).then(Stopwatch::start);
        Self { stream, state: stream.state.lock(), submission, stopwatch }
    }

    #[inline]
    fn record(&mut self, record: impl FnOnce(&mut Batch) -> Result<()>) -> Result<()> {
        if self.state.open.as_ref().is_some_and(|batch| batch.len() >= MAX_COMMANDS) {
            self.stream.flush(&mut self.state)?;
        }
        // SAFETY: the open batch is recording, and has room.
        unsafe { self.stream.open(&mut self.state)?.add(self.submission, self.stopwatch.as_ref(), record) }
    }

    /// Ends the call, which has added this many launches and work-items, and sends the batch off if it is full.
    #[inline]
    fn finish(mut self, launches: usize, work_items: u64) -> Result<Option<Mark>> {
        let (position, state) = (self.state.end(), &mut self.state);
        state.open_work = state.open_work.saturating_add(work_items);
        let room = (FIRST_BATCH << state.full_batches).min(MAX_COMMANDS);
        if state.open.as_ref().is_some_and(|it| it.len().max(launches) >= room || state.open_work >= MAX_WORK_ITEMS) {
            state.full_batches += u32::from(room < MAX_COMMANDS);
            self.stream.flush(state)?;
        }
        Ok(self.submission.event.then(|| Mark { stream: Arc::clone(self.stream), position, stopwatch: self.stopwatch }))
    }

    #[inline]
    pub unsafe fn launch(mut self, launch: &Launch) -> Result<Option<Mark>> {
        // SAFETY: the caller's promise.
        self.record(|batch| unsafe { batch.encoder.launch(launch) })?;
        self.finish(1, work_items(launch))
    }

    pub unsafe fn replay(mut self, sequence: &Sequence) -> Result<Option<Mark>> {
        self.record(|batch| {
            // SAFETY: the caller's promise.
            unsafe { batch.encoder.execute(&sequence.encoder) };
            Ok(())
        })?;
        self.finish(sequence.launches, sequence.work_items)
    }

    pub unsafe fn fill(mut self, fill: &Fill<'_>) -> Result<Option<Mark>> {
        let kernels = &self.stream.copier.kernels;
        // SAFETY: the caller's promise.
        self.record(|batch| unsafe { batch.encoder.fill(kernels, fill) })?;
        self.finish(0, 0)
    }

    pub unsafe fn copy(mut self, copy: &BoxCopy) -> Result<Option<Mark>> {
        // SAFETY: the caller's promise.
        let buffer = |memory: falx_hal::Memory| unsafe { from_handle::<Buffer>(memory.raw()) };
        let transfer = |direction, host: Place, buffer: &Buffer, side: &Side| {
            let ([host, device], extent) = strided::simplify([host, Place::of(side, 0)], copy.extent);
            let is_quick =
                buffer.is_cached || direction == Direction::Upload || strided::bytes_in(extent) <= uncached::MAX_BYTES;
            let mapped = buffer.on_host(device).filter(|_| is_quick);
            Transfer { direction, host, device: buffer.area(device), mapped, extent }
        };
        let on_host = |side, start: *mut u8| Place::of(side, start.expose_provenance() as u64);
        let (BoxCopy { from, to, .. }, kernels) = (copy, &self.stream.copier.kernels);
        // SAFETY: the caller's promise.
        unsafe {
            match (from.location, to.location) {
                (Location::Device(source), Location::Device(target)) => {
                    let [from, to] =
                        [(source, from), (target, to)].map(|(it, side)| buffer(it).area(Place::of(side, 0)));
                    self.record(|batch| {
                        batch.encoder.copy(kernels, Move { is_local: true, ..Move::copy(from, to, copy.extent) })
                    })
                }
                (Location::Host(start), Location::Device(memory)) => {
                    self.transfer(transfer(Direction::Upload, on_host(from, start), buffer(memory), to))
                }
                (Location::Device(memory), Location::Host(start)) => {
                    self.transfer(transfer(Direction::Download, on_host(to, start), buffer(memory), from))
                }
                (Location::Host(_), Location::Host(_)) => unreachable!("one side of a copy is on the device"),
            }
        }?;
        self.finish(0, 0)
    }

    /// # Safety
    ///
    /// Both boxes are lent until the copy has ended.
    unsafe fn transfer(&mut self, transfer: Transfer) -> Result<()> {
        let (stream, Transfer { direction, host, extent, .. }) = (self.stream, transfer);
        let (bytes, span, end) = (strided::bytes_in(extent), host.span(extent), self.state.end());
        if let Some(mapped) = transfer.mapped.filter(|_| bytes <= SMALL_BYTES)
            && stream.poll(&mut self.state, end)?
        {
            // SAFETY: the caller's promise, and all the earlier work in the stream has ended.
            Stopwatch::time(self.stopwatch.as_ref(), || unsafe { transfer.on_host(mapped) });
            return Ok(());
        }
        let is_written = self.state.may_write(&span);
        let can_be_left = direction == Direction::Download && self.submission.is_leaf && self.stopwatch.is_none();
        if let Some(from) = transfer.mapped.filter(|_| bytes <= SMALL_BYTES && can_be_left && !is_written) {
            self.state.reads.push_back((end, CopyOut { from, to: host, extent }));
            self.state.note_write(span);
            return Ok(());
        }
        // A small upload reads its source at once, so no earlier download may be about to write it.
        let must_wait = direction == Direction::Upload && is_written;
        if bytes > SMALL_BYTES || must_wait || self.state.staged_bytes > MAX_STAGED_BYTES {
            let stopwatch = self.stopwatch.clone();
            let work = move |copier: &Copier, queue: &Queue| {
                // SAFETY: the caller's promise, and a task runs when the earlier steps have ended.
                Stopwatch::time(stopwatch.as_ref(), || unsafe { copier.run(&transfer, queue) })
            };
            let task = Task { command: self.submission.command, work: Box::new(work) };
            return stream.add_task(&mut self.state, task, (direction == Direction::Download).then_some(span));
        }
        // A download to pinned memory must not overtake the host's part of an earlier one.
        let pinned = (bytes >= PINNED_BYTES && !is_written).then(|| stream.copier.pins.find(host, extent)).flatten();
        // SAFETY: the caller's promise, and the batch keeps its staging memory until it has been completed.
        self.record(|batch| unsafe {
            batch.is_read_by_host |= direction == Direction::Download;
            if let Some(pinned) = pinned {
                return batch.encoder.copy(&stream.copier.kernels, transfer.on_device(pinned));
            }
            let (on_device, on_host) = batch.staging.take(&stream.context, extent)?;
            batch.encoder.copy(&stream.copier.kernels, transfer.on_device(on_device))?;
            match direction {
                Direction::Upload => transfer.on_host(on_host),
                Direction::Download => batch.copy_outs.push(CopyOut { from: on_host, to: host, extent }),
            }
            batch.staged_bytes += bytes;
            Ok(())
        })?;
        self.state.staged_bytes += if pinned.is_some() { 0 } else { bytes };
        if direction == Direction::Download {
            self.state.note_write(span);
        }
        Ok(())
    }
}
