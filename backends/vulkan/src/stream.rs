//! A stream: steps that end in order, each of which raises a timeline semaphore by one.
//!
//! A step is a batch for the device, or a task for the host, such as a large copy. While a task is unfinished, later
//! steps wait in a backlog, which a thread works through. So the device is never given work that waits for the host,
//! and streams that share a queue cannot block one another for good.

use std::ops::Range;
use std::sync::Arc;

use falx_hal::exit::CallGuard;
use falx_hal::{Error, Failure, Result};
use parking_lot::{Mutex, MutexGuard};

use crate::batch::Batch;
use crate::context::Context;
use crate::queues::Queue;
use crate::steps::{State, Step, Task};
use crate::timeline::Timeline;
use crate::transfer::Copier;

pub(crate) struct Stream {
    pub context: Arc<Context>,
    pub copier: Arc<Copier>,
    pub queue: Arc<Queue>,
    pub timeline: Timeline,
    pub is_timed: bool,
    pub state: Mutex<State>,
}

impl Stream {
    pub fn new(copier: &Arc<Copier>, is_timed: bool) -> Result<Arc<Self>> {
        let (context, copier) = (Arc::clone(&copier.context), Arc::clone(copier));
        let (queue, timeline) = (context.queues.least_used(), Timeline::new(&context)?);
        Ok(Arc::new(Self { context, copier, queue, timeline, is_timed, state: Mutex::default() }))
    }

    /// The open batch, which is begun if there is none.
    #[inline]
    pub fn open<'a>(&self, state: &'a mut State) -> Result<&'a mut Batch> {
        let batch = state.open.take().map_or_else(|| self.begin(state), Ok)?;
        Ok(state.open.insert(batch))
    }

    fn begin(&self, state: &mut State) -> Result<Box<Batch>> {
        let mut batch = state.ready.take().map_or_else(|| self.start_recording(state), Ok)?;
        batch.place(state.last + 1, state.ended < state.last);
        Ok(batch)
    }

    fn start_recording(&self, state: &mut State) -> Result<Box<Batch>> {
        if let Some(oldest) = state.submitted.front().map(|batch| batch.position).filter(|_| state.spare.is_empty()) {
            self.poll(state, oldest)?;
        }
        let mut batch = state.spare.pop().map_or_else(|| Batch::new(&self.context, &self.queue), Ok)?;
        // SAFETY: a spare batch has ended.
        unsafe { batch.encoder.begin() }.map(|()| batch)
    }

    /// Begins the next batch's command buffer, for a thread that is about to wait anyway.
    pub fn prepare(&self, state: &mut State) {
        if state.ready.is_none() {
            state.ready = self.start_recording(state).ok();
        }
    }

    /// Sends the open batch on its way. The only error is a loss.
    pub fn flush(self: &Arc<Self>, state: &mut MutexGuard<'_, State>) -> Result<()> {
        let Some(batch) = state.open.take() else { return Ok(()) };
        (state.last, state.open_work) = (batch.position, 0);
        if state.is_working {
            state.backlog.push_back(Step::Batch(batch));
        } else {
            self.submit(state, batch)?;
            self.start_worker(state);
        }
        Ok(())
    }

    /// Submits a batch whose turn it is. If the driver refuses it, its commands fail and the stream goes on.
    fn submit(&self, state: &mut State, mut batch: Box<Batch>) -> Result<()> {
        // SAFETY: the batch is recording, and it is its turn.
        match unsafe { batch.submit(&self.queue, self.timeline.raw) } {
            Ok(()) => state.submitted.push_back(batch),
            Err(error @ Error::Lost(_)) => return Err(self.context.lose(error)),
            Err(error) => {
                state.failures.extend(batch.commands.iter().map(|&command| Failure::new(command, error.clone())));
                state.backlog.push_front(Step::Task(batch.position, None));
                state.recycle(batch);
            }
        }
        Ok(())
    }

    /// Adds a task, which may write this range of the host's memory.
    pub fn add_task(
        self: &Arc<Self>,
        state: &mut MutexGuard<'_, State>,
        task: Task,
        writes: Option<Range<u64>>,
    ) -> Result<()> {
        self.flush(state)?;
        state.last += 1;
        let step = Step::Task(state.last, Some(task));
        state.backlog.push_back(step);
        writes.into_iter().for_each(|span| state.note_write(span));
        self.start_worker(state);
        Ok(())
    }

    fn start_worker(self: &Arc<Self>, state: &mut MutexGuard<'_, State>) {
        if state.is_working || state.backlog.is_empty() {
            return;
        }
        state.is_working = true;
        // The last worker has nothing left to do but to exit.
        state.worker.take().into_iter().for_each(|worker| drop(worker.join()));
        let stream = Arc::clone(self);
        let work = move || {
            let _call = CallGuard::begin();
            falx_hal::abort_on_panic(|| stream.work(&mut stream.state.lock()));
        };
        match std::thread::Builder::new().name("falx-vulkan".into()).spawn(work) {
            Ok(worker) => state.worker = Some(worker),
            Err(_) => self.work(state),
        }
    }

    /// Works through the backlog. After a loss it only empties it.
    fn work(&self, state: &mut MutexGuard<'_, State>) {
        while let Some(step) = state.backlog.pop_front() {
            let _ = self.context.unless_lost(|| match step {
                Step::Batch(batch) => self.submit(state, batch),
                Step::Task(position, task) => MutexGuard::unlocked(state, || self.run(position, task)),
            });
        }
        state.is_working = false;
    }

    fn run(&self, position: u64, task: Option<Task>) -> Result<()> {
        self.wait_until(position - 1)?;
        if let Some(Task { command, work }) = task {
            match work(&self.copier, &self.queue) {
                Ok(()) => {}
                Err(lost @ Error::Lost(_)) => return Err(self.context.lose(lost)),
                Err(error) => self.state.lock().failures.push(Failure::new(command, error)),
            }
        }
        // SAFETY: the earlier steps have ended, and the later ones are in the backlog.
        unsafe { self.timeline.signal(position) }
    }

    /// Completes the batches up to a position that the timeline has reached.
    fn retire(&self, state: &mut State, position: u64) -> Result<()> {
        while let Some(mut batch) = state.submitted.pop_front_if(|batch| batch.position <= position) {
            // SAFETY: the batch has run, and the caller learns of that only from `ended`.
            unsafe { batch.complete() }?;
            state.recycle(batch);
        }
        while let Some((_, read)) = state.reads.pop_front_if(|(at, _)| *at <= position) {
            // SAFETY: the work that writes the source has run, and the caller learns of that only from `ended`.
            unsafe { read.run(&self.context) }?;
        }
        while state.writes.pop_front_if(|(at, _)| *at <= position).is_some() {}
        state.ended = state.ended.max(position);
        self.context.check_alive()
    }

    /// Whether the steps up to a position have ended.
    pub fn poll(&self, state: &mut State, position: u64) -> Result<bool> {
        if state.ended < position && position <= state.last && self.timeline.has_reached(position)? {
            self.retire(state, position)?;
        }
        Ok(state.ended >= position)
    }

    /// Waits for a step that is no longer open.
    pub fn wait_until(&self, position: u64) -> Result<()> {
        self.timeline.wait(position)?;
        self.retire(&mut self.state.lock(), position)
    }

    pub fn take_failures(&self) -> Vec<Failure> {
        std::mem::take(&mut self.state.lock().failures)
    }

    /// Waits for the worker to exit, and frees what a stream whose work has ended still holds.
    pub fn close(&self) {
        let worker = self.state.lock().worker.take();
        worker.into_iter().for_each(|worker| drop(worker.join()));
        let _call = CallGuard::begin();
        // A call that failed may have left an empty batch behind, which the caller has had no reason to wait for.
        let last = self.state.lock().last;
        let _ = self.context.check_alive().and_then(|()| self.wait_until(last));
        let mut state = self.state.lock();
        (state.open, state.ready, state.spare) = (None, None, Vec::new());
    }
}
