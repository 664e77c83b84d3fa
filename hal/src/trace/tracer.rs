//! Tracers, and the list of those that are on.
//!
//! Each enabling makes a [`Session`]. A call holds the sessions that it will report to from before its enter until
//! after its exit, so the two always pair, and a tracer is quiet once its sessions are gone.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::callback::{is_in_callback, run_callback};
use super::layer::Traced;
use super::{Activity, Call, FunctionId, Misuse};

/// The point of activity records, beside those of the functions.
pub(super) const ACTIVITY: u64 = 1 << 63;
const _: () = assert!(FunctionId::ALL.len() < 63);

/// How many correlation ids a device takes at a time, which saves each call an atomic operation.
const RESERVED_IDS: u64 = 10_000;

#[inline]
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) enum Callback {
    Calls(Box<dyn Fn(&mut Call<'_>) + Send + Sync>),
    Activity(Box<dyn Fn(&Activity<'_>) + Send + Sync>),
}

pub(super) struct Listener {
    pub callback: Callback,
    /// Both change only under the registry's lock.
    points: AtomicU64,
    enabled: AtomicBool,
}

/// The numbers of a tracer's sessions that still exist, in order.
#[derive(Default)]
struct Living {
    numbers: Mutex<Vec<u64>>,
    ended: Condvar,
}

/// One stretch from `enable` to `disable`. The listener drops before the life, so whoever waited for the session
/// is the one to drop the callback.
pub(super) struct Session {
    pub listener: Arc<Listener>,
    pub open: AtomicBool,
    life: Life,
}

struct Life {
    number: u64,
    living: Arc<Living>,
}

impl Drop for Life {
    fn drop(&mut self) {
        lock(&self.living.numbers).retain(|&number| number != self.number);
        self.living.ended.notify_all();
    }
}

/// A session's part in one call.
pub(super) struct Member {
    pub session: Arc<Session>,
    pub cell: u64,
    pub has_entered: bool,
}

/// The sessions that one call reports to, in order. One alone takes no allocation.
#[derive(Default)]
pub(super) struct Audience {
    first: Option<Member>,
    rest: Vec<Member>,
}

impl Audience {
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut(&mut Member)) {
        if let Some(first) = &mut self.first {
            visit(first);
            self.rest.iter_mut().for_each(visit);
        }
    }

    /// Lets the sessions go. If a tracer was dropped in a callback, this drops the user's closure.
    #[inline(always)]
    pub fn dismiss(self) {
        run_callback(|| drop(self));
    }
}

/// The tracers of one device that are on, in the order of enabling.
#[derive(Default)]
pub(super) struct Registry {
    /// The points that any of them has set.
    points: AtomicU64,
    /// With the correlation ids that the device has reserved.
    sessions: Mutex<(Vec<Arc<Session>>, Range<u64>)>,
}

impl Registry {
    #[inline]
    pub fn wants(&self, point: u64) -> bool {
        self.points.load(Relaxed) & point != 0
    }

    /// Adds the sessions that have set the point, and gives a new correlation id. Inside a callback it does neither.
    #[inline(always)]
    pub fn gather(&self, point: u64, audience: &mut Audience) -> u64 {
        static UNRESERVED: AtomicU64 = AtomicU64::new(1);
        if is_in_callback() {
            return 0;
        }
        let (sessions, ids) = &mut *lock(&self.sessions);
        for session in sessions.iter().filter(|it| it.listener.points.load(Relaxed) & point != 0) {
            let member = Member { session: Arc::clone(session), cell: 0, has_entered: false };
            match audience.first {
                None => audience.first = Some(member),
                Some(_) => audience.rest.push(member),
            }
        }
        ids.next().unwrap_or_else(|| {
            let first = UNRESERVED.fetch_add(RESERVED_IDS, Relaxed);
            *ids = first + 1..first + RESERVED_IDS;
            first
        })
    }

    fn change<R>(&self, change: impl FnOnce(&mut Vec<Arc<Session>>) -> R) -> R {
        let (sessions, _) = &mut *lock(&self.sessions);
        let result = change(sessions);
        let points = sessions.iter().fold(0, |points, session| points | session.listener.points.load(Relaxed));
        self.points.store(points, Relaxed);
        result
    }
}

/// A callback on one [`Traced`] device. It starts off, with no point set. Dropping it disables it.
pub struct Tracer {
    registry: Arc<Registry>,
    listener: Arc<Listener>,
    living: Arc<Living>,
}

impl Tracer {
    /// A tracer whose callback runs at enter and at exit of each selected function, on the thread that calls it.
    pub fn new(device: &Traced, callback: impl Fn(&mut Call<'_>) + Send + Sync + 'static) -> Self {
        Self::with(device, Callback::Calls(Box::new(callback)), 0)
    }

    /// A tracer whose callback is given the device's activity records. It has no tracing points.
    pub fn for_activity(device: &Traced, callback: impl Fn(&Activity<'_>) + Send + Sync + 'static) -> Self {
        Self::with(device, Callback::Activity(Box::new(callback)), ACTIVITY)
    }

    fn with(device: &Traced, callback: Callback, points: u64) -> Self {
        let listener = Arc::new(Listener { callback, points: points.into(), enabled: false.into() });
        Self { registry: Arc::clone(&device.registry), listener, living: Arc::default() }
    }

    /// Selects a function, or stops selecting it, whether the tracer is on or off.
    pub fn set_tracing_point(&self, function: FunctionId, selected: bool) {
        if let Callback::Calls(_) = self.listener.callback {
            let (points, bit) = (&self.listener.points, function.bit());
            self.registry
                .change(|_| if selected { points.fetch_or(bit, Relaxed) } else { points.fetch_and(!bit, Relaxed) });
        }
    }

    /// Turns it on, after the tracers that are on already.
    ///
    /// # Errors
    ///
    /// [`Misuse::AlreadyEnabled`].
    pub fn enable(&self) -> Result<(), Misuse> {
        static NUMBERS: AtomicU64 = AtomicU64::new(0);
        self.registry.change(|sessions| {
            if self.listener.enabled.swap(true, Relaxed) {
                return Err(Misuse::AlreadyEnabled);
            }
            let life = Life { number: NUMBERS.fetch_add(1, Relaxed), living: Arc::clone(&self.living) };
            lock(&self.living.numbers).push(life.number);
            sessions.push(Arc::new(Session { listener: Arc::clone(&self.listener), open: true.into(), life }));
            Ok(())
        })
    }

    /// Turns it off, and waits for the exit of each call whose enter it saw. Inside any callback it does not wait.
    ///
    /// # Errors
    ///
    /// [`Misuse::NotEnabled`].
    pub fn disable(&self) -> Result<(), Misuse> {
        let last = self.registry.change(|sessions| {
            let own = sessions.iter().position(|session| Arc::ptr_eq(&session.listener, &self.listener))?;
            let session = sessions.remove(own);
            session.open.store(false, Relaxed);
            self.listener.enabled.store(false, Relaxed);
            Some(session.life.number)
        });
        self.outlast(last.ok_or(Misuse::NotEnabled)?);
        Ok(())
    }

    /// Whether it is on. It never blocks.
    pub fn is_enabled(&self) -> bool {
        self.listener.enabled.load(Relaxed)
    }

    /// Waits for its sessions up to `last`, unless this thread may be holding one of them.
    fn outlast(&self, last: u64) {
        if !is_in_callback() {
            let is_living = |numbers: &mut Vec<u64>| numbers.first().is_some_and(|&oldest| oldest <= last);
            drop(self.living.ended.wait_while(lock(&self.living.numbers), is_living));
        }
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        if self.disable().is_err() {
            self.outlast(u64::MAX);
        }
    }
}

impl fmt::Debug for Tracer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracer").field("enabled", &self.is_enabled()).finish_non_exhaustive()
    }
}
