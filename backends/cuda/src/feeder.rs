//! A thread that makes the driver's calls for a long run of launches. A call takes several times as long as the rest
//! of a submit, so the two overlap. Anything else that is added to the stream comes after [`Feeder::drain`].

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use cudarc::driver::sys::CUstream;
use falx_hal::Failure;

use crate::context::{Context, Handle, lock};
use crate::program::Packet;

/// How many launches in a row the caller makes itself. A shorter run would not repay waking the thread.
const DIRECT_LAUNCHES: usize = 16;
/// With nothing to do, the thread spins, then sleeps, and then leaves.
const SPIN: Duration = Duration::from_micros(200);
const LINGER: Duration = Duration::from_secs(1);

static HAS_SPARE_CORE: LazyLock<bool> =
    LazyLock::new(|| std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 2));

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Thread {
    #[default]
    Absent,
    Awake,
    Asleep,
}

/// A launch, with its command's number.
type Numbered = (u64, Packet);

#[derive(Default)]
struct Backlog {
    launches: Vec<Numbered>,
    /// Launches since the last drain. While there are few, none is waiting or being made.
    run: usize,
    thread: Thread,
    failures: Vec<Failure>,
}

pub(crate) struct Feeder {
    context: Arc<Context>,
    stream: Handle<CUstream>,
    backlog: Mutex<Backlog>,
    /// A hint that the backlog has launches, to spin on.
    has_work: AtomicBool,
    bell: Condvar,
    /// Those being made. Whoever holds it is the one to make them, so they stay in order.
    batch: Mutex<Vec<Numbered>>,
}

impl Feeder {
    pub fn new(context: Arc<Context>, stream: CUstream) -> Arc<Self> {
        let (backlog, has_work, bell, batch) = Default::default();
        Arc::new(Self { context, stream: Handle(stream), backlog, has_work, bell, batch })
    }

    /// Takes a launch, unless the caller should make it.
    ///
    /// # Safety
    ///
    /// As for [`Packet::launch`], until the next drain has ended.
    pub unsafe fn offer(self: &Arc<Self>, command: u64, packet: impl FnOnce() -> Packet) -> bool {
        let mut backlog = lock(&self.backlog);
        backlog.run += 1;
        if backlog.run <= DIRECT_LAUNCHES || !*HAS_SPARE_CORE {
            return false;
        }
        match backlog.thread {
            Thread::Awake => {}
            Thread::Asleep => self.bell.notify_one(),
            Thread::Absent => {
                let own = Arc::clone(self);
                if std::thread::Builder::new().name("falx-cuda-feeder".into()).spawn(move || own.work()).is_err() {
                    drop(backlog);
                    self.drain();
                    return false;
                }
            }
        }
        backlog.thread = Thread::Awake;
        backlog.launches.push((command, packet()));
        self.has_work.store(true, Relaxed);
        true
    }

    /// Returns once the driver has every launch that was taken.
    pub fn drain(&self) {
        self.feed(|backlog| backlog.run = 0);
    }

    pub fn take_failures(&self) -> Vec<Failure> {
        std::mem::take(&mut lock(&self.backlog).failures)
    }

    /// Makes launches until none is left, and calls `at_end` before another can come.
    fn feed(&self, at_end: impl FnOnce(&mut Backlog)) {
        let mut batch = lock(&self.batch);
        loop {
            let mut backlog = lock(&self.backlog);
            self.has_work.store(false, Relaxed);
            if backlog.launches.is_empty() {
                return at_end(&mut backlog);
            }
            std::mem::swap(&mut *batch, &mut backlog.launches);
            drop(backlog);
            for (command, mut packet) in batch.drain(..) {
                // SAFETY: the promise of whoever offered it.
                if let Err(error) = self.context.enter(|| unsafe { packet.launch(self.stream.0) }) {
                    lock(&self.backlog).failures.push(Failure::new(command, error));
                }
            }
        }
    }

    fn work(&self) {
        // With the context current throughout, no launch has to switch to it and back.
        let entered = self.context.enter(|| {
            self.feed_until_idle();
            Ok(())
        });
        if entered.is_err() {
            // Each launch then reports the failure.
            self.feed_until_idle();
        }
    }

    fn feed_until_idle(&self) {
        loop {
            self.feed(|_| {});
            let idle_since = Instant::now();
            while !self.has_work.load(Relaxed) && idle_since.elapsed() < SPIN {
                std::hint::spin_loop();
            }
            let mut backlog = lock(&self.backlog);
            if backlog.launches.is_empty() {
                backlog.thread = Thread::Asleep;
                let woken = self.bell.wait_timeout_while(backlog, LINGER, |it| it.thread == Thread::Asleep);
                let (mut backlog, sleep) = woken.unwrap_or_else(PoisonError::into_inner);
                if sleep.timed_out() {
                    return backlog.thread = Thread::Absent;
                }
            }
        }
    }
}
