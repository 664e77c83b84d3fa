//! In-order streams, and the one thread that runs a device's commands while it has any.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use falx_hal::{Error, Event, Failure, Result, Stream, Submission, Timestamps};

/// How long the thread waits for more work before it ends.
const LINGER: Duration = Duration::from_millis(20);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

type Work = Box<dyn FnOnce() -> Result<()> + Send>;

/// Set when a command has ended.
type Completion = Arc<OnceLock<Timestamps>>;

struct Command {
    number: u64,
    /// Its place among all the commands of the device.
    position: u64,
    queued: u64,
    after: Option<Completion>,
    work: Work,
    completion: Completion,
}

#[derive(Default)]
struct Lane {
    waiting: VecDeque<Command>,
    last: Option<Completion>,
    failures: Vec<Failure>,
}

#[derive(Default)]
struct State {
    lanes: BTreeMap<u64, Lane>,
    events: HashMap<Event, Completion>,
    next: u64,
    has_thread: bool,
    shuffle: Option<fastrand::Rng>,
}

impl State {
    fn fresh_number(&mut self) -> u64 {
        self.next += 1;
        self.next
    }

    fn lane(&mut self, stream: Stream) -> Result<&mut Lane> {
        self.lanes.get_mut(&stream.raw()).ok_or_else(|| Error::Driver(format!("{stream:?} does not exist")))
    }

    fn completion(&self, event: Event) -> Result<Completion> {
        self.events.get(&event).cloned().ok_or_else(|| Error::Driver(format!("{event:?} does not exist")))
    }

    /// The oldest command that can run or, with a seed, any of them.
    fn take_ready(&mut self) -> Option<(u64, Command)> {
        let ready = self.lanes.iter().filter_map(|(&stream, lane)| {
            let head = lane.waiting.front()?;
            head.after.as_ref().is_none_or(|after| after.get().is_some()).then_some((head.position, stream))
        });
        let (_, stream) = match &mut self.shuffle {
            Some(rng) => rng.choice(ready.collect::<Vec<_>>()),
            None => ready.min(),
        }?;
        Some((stream, self.lanes.get_mut(&stream)?.waiting.pop_front()?))
    }
}

pub(crate) struct Streams {
    state: Mutex<State>,
    flushed: Condvar,
    ended: Condvar,
    origin: Instant,
}

impl Streams {
    pub fn new(seed: Option<u64>) -> Arc<Self> {
        let state = Mutex::new(State { shuffle: seed.map(fastrand::Rng::with_seed), ..State::default() });
        Arc::new(Self { state, flushed: Condvar::new(), ended: Condvar::new(), origin: Instant::now() })
    }

    fn now(&self) -> u64 {
        self.origin.elapsed().as_nanos() as u64
    }

    pub fn create(&self) -> Stream {
        let mut state = lock(&self.state);
        let number = state.fresh_number();
        state.lanes.insert(number, Lane::default());
        Stream::from_raw(number)
    }

    pub fn release(&self, stream: Stream) {
        lock(&self.state).lanes.remove(&stream.raw());
    }

    pub fn add(
        &self,
        submission: &Submission,
        after: Option<Event>,
        work: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<Option<Event>> {
        let mut state = lock(&self.state);
        let after = after.map(|event| state.completion(event)).transpose()?;
        let position = state.fresh_number();
        let completion = Completion::default();
        let lane = state.lane(submission.stream)?;
        lane.last = Some(completion.clone());
        lane.waiting.push_back(Command {
            number: submission.command,
            position,
            queued: self.now(),
            after,
            work: Box::new(work),
            completion: completion.clone(),
        });
        Ok(submission.event.then(|| {
            state.events.insert(Event::from_raw(position), completion);
            Event::from_raw(position)
        }))
    }

    /// Starts the work of every stream.
    pub fn flush(self: &Arc<Self>) -> Result<()> {
        let mut state = lock(&self.state);
        if state.lanes.values().all(|lane| lane.waiting.is_empty()) {
            return Ok(());
        }
        if !state.has_thread {
            let streams = self.clone();
            std::thread::Builder::new()
                .name("falx-reference".into())
                .spawn(move || streams.serve())
                .map_err(|error| Error::OutOfMemory(format!("the reference device got no thread: {error}")))?;
            state.has_thread = true;
        }
        self.flushed.notify_one();
        Ok(())
    }

    fn serve(&self) {
        let mut state = lock(&self.state);
        let mut has_lingered = false;
        loop {
            let Some((stream, command)) = state.take_ready() else {
                if has_lingered {
                    state.has_thread = false;
                    return;
                }
                let (guard, wait) = self.flushed.wait_timeout(state, LINGER).unwrap_or_else(PoisonError::into_inner);
                (state, has_lingered) = (guard, wait.timed_out());
                continue;
            };
            has_lingered = false;
            drop(state);

            let mut times = Timestamps::default();
            times.queued = command.queued;
            times.submitted = self.now();
            times.started = times.submitted;
            let outcome = catch_unwind(AssertUnwindSafe(command.work))
                .unwrap_or_else(|_| Err(Error::Driver("a command broke the reference device's own checks".into())));
            times.ended = self.now();

            state = lock(&self.state);
            if let (Err(error), Some(lane)) = (outcome, state.lanes.get_mut(&stream)) {
                lane.failures.push(Failure::new(command.number, error));
            }
            command.completion.get_or_init(|| times);
            self.ended.notify_all();
        }
    }

    fn block_on(self: &Arc<Self>, completion: &Completion) -> Result<()> {
        self.flush()?;
        drop(self.ended.wait_while(lock(&self.state), |_| completion.get().is_none()));
        Ok(())
    }

    pub fn finish(self: &Arc<Self>, stream: Stream) -> Result<()> {
        let last = lock(&self.state).lane(stream)?.last.clone();
        last.map_or(Ok(()), |last| self.block_on(&last))
    }

    pub fn wait(self: &Arc<Self>, event: Event) -> Result<()> {
        let completion = lock(&self.state).completion(event)?;
        self.block_on(&completion)
    }

    /// When the event's command ran, if it has ended.
    pub fn times(&self, event: Event) -> Result<Option<Timestamps>> {
        Ok(lock(&self.state).completion(event)?.get().copied())
    }

    pub fn take_failures(&self, stream: Stream) -> Vec<Failure> {
        lock(&self.state).lane(stream).map(|lane| std::mem::take(&mut lane.failures)).unwrap_or_default()
    }

    pub fn release_event(&self, event: Event) {
        lock(&self.state).events.remove(&event);
    }
}
