//! In-order streams.
//!
//! No thread belongs to a stream. Whoever ends one command starts the next, and asks the pool for help with it; a
//! thread that waits for the stream does the same if it gets there first. So no thread waits for another in between.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use falx_hal::{Failure, Result, Submission, Timestamps};

use crate::pool::{Pool, lock};
use crate::work::{Shared, Work};

fn now() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

/// The moment at which the first `position` commands of a stream have ended.
#[derive(Clone)]
pub(crate) struct Event {
    stream: Arc<Stream>,
    position: u64,
    times: Option<Arc<OnceLock<Timestamps>>>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every step is work")]
pub(crate) enum Step {
    Work(Work),
    After(Event),
    Marker,
}

/// What is needed to end a command.
#[derive(Clone)]
struct Receipt {
    number: u64,
    times: Option<(Timestamps, Arc<OnceLock<Timestamps>>)>,
}

impl Receipt {
    fn start(&mut self) {
        if let Some((times, _)) = &mut self.times {
            times.started = now();
        }
    }

    fn end(&self) {
        if let Some((mut times, cell)) = self.times.clone() {
            times.ended = now();
            cell.get_or_init(|| times);
        }
    }
}

#[derive(Default)]
struct State {
    /// The commands that have not started.
    queue: VecDeque<(Step, Receipt)>,
    /// How many commands have been queued, and how many of those have ended. One that ran in its submit is not counted.
    added: u64,
    ended: u64,
    /// Whether the pool already has a job that will start the next command.
    is_scheduled: bool,
    /// The earliest position that a sleeping thread waits for.
    wake_at: Option<u64>,
    /// The streams whose running command ends when this one has passed a position.
    followers: Vec<(u64, Arc<Stream>)>,
    failures: Vec<Failure>,
}

impl State {
    fn can_start(&self) -> bool {
        !self.queue.is_empty() && self.ended + self.queue.len() as u64 == self.added
    }
}

pub(crate) struct Stream {
    pool: Arc<Pool>,
    has_timestamps: bool,
    state: Mutex<State>,
    progress: Condvar,
}

impl Stream {
    pub fn new(pool: Arc<Pool>, has_timestamps: bool) -> Self {
        Self { pool, has_timestamps, state: Mutex::default(), progress: Condvar::new() }
    }

    /// Only one thread at a time calls this, so a stream that it finds idle stays so.
    pub fn add(self: &Arc<Self>, submission: &Submission, step: Step) -> Result<Option<Event>> {
        let cell = (submission.event && self.has_timestamps).then(Arc::<OnceLock<_>>::default);
        let times = cell.clone().map(|cell| {
            let mut times = Timestamps::default();
            times.queued = now();
            times.submitted = times.queued;
            (times, cell)
        });
        let mut receipt = Receipt { number: submission.command, times };
        let is_tiny = match &step {
            Step::Work(work) => work.is_tiny(),
            Step::After(event) => event.has_ended(),
            Step::Marker => true,
        };
        let mut state = lock(&self.state);
        let mut position = state.added;
        if is_tiny && state.ended == position {
            drop(state);
            receipt.start();
            if let Step::Work(work) = &step {
                work.run_alone()?;
            }
            receipt.end();
        } else {
            self.pool.start()?;
            position += 1;
            state.added = position;
            state.queue.push_back((step, receipt));
            self.schedule(state);
        }
        Ok(submission.event.then(|| Event { stream: Arc::clone(self), position, times: cell }))
    }

    /// Makes sure that the pool starts the next command, if that can start.
    fn schedule(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        if state.can_start() && !std::mem::replace(&mut state.is_scheduled, true) {
            drop(state);
            let stream = Arc::clone(self);
            self.pool.spawn(move || {
                lock(&stream.state).is_scheduled = false;
                stream.advance(None);
            });
        }
    }

    /// Runs commands in order, until another thread is the last to finish its share of one and so takes over. A thread
    /// from outside the pool passes the position that it waits for, and stops there.
    fn advance(self: &Arc<Self>, guest_until: Option<u64>) {
        loop {
            let mut state = lock(&self.state);
            let is_deep = matches!(state.queue.front(), Some((Step::Work(work), _)) if !work.is_shallow());
            if !state.can_start() || guest_until.is_some_and(|position| is_deep || state.ended >= position) {
                return self.schedule(state);
            }
            let Some((step, mut receipt)) = state.queue.pop_front() else { return };
            drop(state);
            receipt.start();
            match step {
                Step::Marker => self.end(&receipt, None),
                Step::After(event) => {
                    let mut other = lock(&event.stream.state);
                    if other.ended < event.position {
                        return other.followers.push((event.position, Arc::clone(self)));
                    }
                    drop(other);
                    self.end(&receipt, None);
                }
                Step::Work(work) => {
                    let shared = Arc::new(Shared::new(work, self.pool.threads));
                    for _ in 1..shared.threads() {
                        let (stream, shared, receipt) = (Arc::clone(self), Arc::clone(&shared), receipt.clone());
                        self.pool.spawn(move || {
                            if stream.help(shared, &receipt) {
                                stream.advance(None);
                            }
                        });
                    }
                    if !self.help(shared, &receipt) {
                        return;
                    }
                }
            }
        }
    }

    /// Runs parts of a command. Returns whether this thread finished last, and so ended it.
    fn help(&self, shared: Arc<Shared>, receipt: &Receipt) -> bool {
        let is_last = shared.help();
        let failure = shared.failure.get().cloned();
        drop(shared);
        if is_last {
            self.end(receipt, failure.map(|error| Failure::new(receipt.number, error)));
        }
        is_last
    }

    fn end(&self, receipt: &Receipt, failure: Option<Failure>) {
        receipt.end();
        let mut state = lock(&self.state);
        state.failures.extend(failure);
        self.pass(state);
    }

    /// Counts the running command as ended, and wakes the threads and streams that were waiting for it.
    fn pass(&self, mut state: MutexGuard<'_, State>) {
        state.ended += 1;
        let ended = state.ended;
        let followers: Vec<_> = state.followers.extract_if(.., |follower| follower.0 <= ended).collect();
        let wakes = state.wake_at.is_some_and(|position| position <= ended);
        if wakes {
            state.wake_at = None;
        }
        drop(state);
        if wakes {
            self.progress.notify_all();
        }
        for (_, follower) in followers {
            self.pool.spawn(move || {
                follower.pass(lock(&follower.state));
                follower.advance(None);
            });
        }
    }

    fn wait_for(self: &Arc<Self>, position: u64) {
        if lock(&self.state).ended >= position {
            return;
        }
        self.advance(Some(position));
        let mut state = lock(&self.state);
        while state.ended < position {
            state.wake_at = Some(state.wake_at.map_or(position, |other| other.min(position)));
            state = self.progress.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    pub fn finish(self: &Arc<Self>) {
        let added = lock(&self.state).added;
        self.wait_for(added);
    }

    pub fn take_failures(&self) -> Vec<Failure> {
        std::mem::take(&mut lock(&self.state).failures)
    }
}

impl Event {
    pub fn has_ended(&self) -> bool {
        lock(&self.stream.state).ended >= self.position
    }

    pub fn wait(&self) {
        self.stream.wait_for(self.position);
    }

    pub fn times(&self) -> Option<Timestamps> {
        self.times.as_ref()?.get().copied()
    }
}
