//! A thread that makes the driver's calls for a long run of launches. A call takes several times as long as the rest of
//! a submit, so this overlaps them. Call [`LaunchThread::drain`] before adding anything else to the stream.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use cudarc::driver::sys::CUstream;
use falx_hal::Failure;
use parking_lot::{Condvar, Mutex};

use crate::context::{Context, Handle};
use crate::program::PackedLaunch;

/// How many launches in a row the caller makes itself. A shorter run would not repay waking the thread.
const DIRECT_LAUNCHES: usize = 16;
/// When idle, the thread spins for `SPIN`, sleeps for `LINGER`, and then exits.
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
type Numbered = (u64, PackedLaunch);

#[derive(Default)]
struct Backlog {
    launches: Vec<Numbered>,
    /// The number of launches since the last drain. Up to `DIRECT_LAUNCHES`, none is queued or in the driver.
    run: usize,
    thread: Thread,
    failures: Vec<Failure>,
}

pub(crate) struct LaunchThread {
    context: Arc<Context>,
    stream: Handle<CUstream>,
    backlog: Mutex<Backlog>,
    /// A hint that the backlog has launches, which the idle thread spins on.
    has_work: AtomicBool,
    wake: Condvar,
    /// The launches being issued. Only the holder of this lock issues launches, which keeps them in order.
    batch: Mutex<Vec<Numbered>>,
}

impl LaunchThread {
    pub fn new(context: Arc<Context>, stream: CUstream) -> Arc<Self> {
        let (backlog, has_work, wake, batch) = Default::default();
        Arc::new(Self { context, stream: Handle(stream), backlog, has_work, wake, batch })
    }

    /// Queues a launch for the thread. Returns false if the caller should issue the launch itself.
    ///
    /// # Safety
    ///
    /// As for [`PackedLaunch::launch`], until the next drain has ended.
    pub unsafe fn offer(self: &Arc<Self>, command: u64, packed: impl FnOnce() -> PackedLaunch) -> bool {
        let mut backlog = self.backlog.lock();
        backlog.run += 1;
        if backlog.run <= DIRECT_LAUNCHES || !*HAS_SPARE_CORE {
            return false;
        }
        match backlog.thread {
            Thread::Awake => {}
            Thread::Asleep => _ = self.wake.notify_one(),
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
        backlog.launches.push((command, packed()));
        self.has_work.store(true, Relaxed);
        true
    }

    /// Returns once every queued launch has been passed to the driver.
    pub fn drain(&self) {
        self.issue(|backlog| backlog.run = 0);
    }

    pub fn take_failures(&self) -> Vec<Failure> {
        std::mem::take(&mut self.backlog.lock().failures)
    }

    /// Issues launches until the backlog is empty, and then calls `at_end` with the backlog still locked.
    fn issue(&self, at_end: impl FnOnce(&mut Backlog)) {
        let mut batch = self.batch.lock();
        loop {
            let mut backlog = self.backlog.lock();
            self.has_work.store(false, Relaxed);
            if backlog.launches.is_empty() {
                return at_end(&mut backlog);
            }
            std::mem::swap(&mut *batch, &mut backlog.launches);
            drop(backlog);
            for (command, mut packed) in batch.drain(..) {
                // SAFETY: the caller of `offer` promised it.
                if let Err(error) = self.context.enter(|| unsafe { packed.launch(self.stream.0) }) {
                    self.backlog.lock().failures.push(Failure::new(command, error));
                }
            }
        }
    }

    fn work(&self) {
        // With the context current throughout, no launch has to switch to it and back.
        let entered = self.context.enter(|| {
            self.issue_until_idle();
            Ok(())
        });
        if entered.is_err() {
            // Each launch then reports the failure.
            self.issue_until_idle();
        }
    }

    fn issue_until_idle(&self) {
        loop {
            self.issue(|_| {});
            let idle_since = Instant::now();
            while !self.has_work.load(Relaxed) && idle_since.elapsed() < SPIN {
                std::hint::spin_loop();
            }
            let mut backlog = self.backlog.lock();
            if backlog.launches.is_empty() {
                backlog.thread = Thread::Asleep;
                self.wake.wait_while_for(&mut backlog, |it| it.thread == Thread::Asleep, LINGER);
                if backlog.thread == Thread::Asleep {
                    return backlog.thread = Thread::Absent;
                }
            }
        }
    }
}
