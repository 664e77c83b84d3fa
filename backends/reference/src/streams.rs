//! In-order streams, and the thread that runs a device's commands. The thread exits when idle.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use falx_hal::{Error, Event, Failure, Result, Stream, Submission, Timestamps};
use parking_lot::{Condvar, Mutex};

/// How long the thread waits for more work before it ends.
const LINGER: Duration = Duration::from_millis(20);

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
struct Queue {
    waiting: VecDeque<Command>,
    last: Option<Completion>,
    failures: Vec<Failure>,
}

#[derive(Default)]
struct State {
    queues: BTreeMap<u64, Queue>,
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

    fn queue(&mut self, stream: Stream) -> Result<&mut Queue> {
        self.queues.get_mut(&stream.raw()).ok_or_else(|| Error::Driver(format!("{stream:?} does not exist")))
    }

    fn completion(&self, event: Event) -> Result<Completion> {
        self.events.get(&event).cloned().ok_or_else(|| Error::Driver(format!("{event:?} does not exist")))
    }

    /// Takes the oldest command that can run or, with a seed, a random one.
    fn take_ready(&mut self) -> Option<(u64, Command)> {
        let ready = self.queues.iter().filter_map(|(&stream, queue)| {
            let head = queue.waiting.front()?;
            head.after.as_ref().is_none_or(|after| after.get().is_some()).then_some((head.position, stream))
        });
        let (_, stream) = match &mut self.shuffle {
            Some(rng) => rng.choice(ready.collect::<Vec<_>>()),
            None => ready.min(),
        }?;
        Some((stream, self.queues.get_mut(&stream)?.waiting.pop_front()?))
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
        let mut state = self.state.lock();
        let number = state.fresh_number();
        state.queues.insert(number, Queue::default());
        Stream::from_raw(number)
    }

    pub fn release(&self, stream: Stream) {
        self.state.lock().queues.remove(&stream.raw());
    }

    pub fn add(
        &self,
        submission: &Submission,
        after: Option<Event>,
        work: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<Option<Event>> {
        let mut state = self.state.lock();
        let after = after.map(|event| state.completion(event)).transpose()?;
        let position = state.fresh_number();
        let completion = Completion::default();
        let queue = state.queue(submission.stream)?;
        queue.last = Some(completion.clone());
        queue.waiting.push_back(Command {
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
        let mut state = self.state.lock();
        if state.queues.values().all(|queue| queue.waiting.is_empty()) {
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
        let mut state = self.state.lock();
        let mut has_lingered = false;
        loop {
            let Some((stream, command)) = state.take_ready() else {
                if has_lingered {
                    state.has_thread = false;
                    return;
                }
                has_lingered = self.flushed.wait_for(&mut state, LINGER).timed_out();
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

            state = self.state.lock();
            if let (Err(error), Some(queue)) = (outcome, state.queues.get_mut(&stream)) {
                queue.failures.push(Failure::new(command.number, error));
            }
            command.completion.get_or_init(|| times);
            self.ended.notify_all();
        }
    }

    fn block_on(self: &Arc<Self>, completion: &Completion) -> Result<()> {
        self.flush()?;
        self.ended.wait_while(&mut self.state.lock(), |_| completion.get().is_none());
        Ok(())
    }

    pub fn finish(self: &Arc<Self>, stream: Stream) -> Result<()> {
        let last = self.state.lock().queue(stream)?.last.clone();
        last.map_or(Ok(()), |last| self.block_on(&last))
    }

    pub fn wait(self: &Arc<Self>, event: Event) -> Result<()> {
        let completion = self.state.lock().completion(event)?;
        self.block_on(&completion)
    }

    /// When the event's command ran, if it has ended.
    pub fn times(&self, event: Event) -> Result<Option<Timestamps>> {
        Ok(self.state.lock().completion(event)?.get().copied())
    }

    pub fn take_failures(&self, stream: Stream) -> Vec<Failure> {
        self.state.lock().queue(stream).map(|queue| std::mem::take(&mut queue.failures)).unwrap_or_default()
    }

    pub fn release_event(&self, event: Event) {
        self.state.lock().events.remove(&event);
    }
}
