//! Tracers, and the registry of the enabled ones.
//!
//! Each `enable` makes a [`Session`]. A call holds the sessions that it reports to from before its enter until after
//! its exit, so the two always pair, and no callback of a tracer runs once its sessions are gone.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};

use super::callback::{is_in_callback, run_callback};
use super::layer::Traced;
use super::{Activity, Call, FunctionId, Misuse};

/// The tracing point for activity records. The lower bits are the functions' points.
pub(super) const ACTIVITY: u64 = 1 << 63;
const _: () = assert!(FunctionId::ALL.len() < 63);

/// How many correlation ids a device reserves at a time, which saves each call an atomic operation.
const RESERVED_IDS: u64 = 10_000;

pub(super) enum Callback {
    Calls(Box<dyn Fn(&mut Call<'_>) + Send + Sync>),
    Activity(Box<dyn Fn(&Activity<'_>) + Send + Sync>),
}

pub(super) struct Listener {
    pub callback: Callback,
    /// This and `enabled` change only under the registry's lock.
    points: AtomicU64,
    enabled: AtomicBool,
}

/// The numbers of a tracer's sessions that still exist, in order.
#[derive(Default)]
struct LiveSessions {
    numbers: Mutex<Vec<u64>>,
    ended: Condvar,
}

/// The time from one `enable` to its `disable`. `listener` is dropped before `guard`, so that the thread that waits for
/// the session holds the last reference, and drops the user's callback.
pub(super) struct Session {
    pub listener: Arc<Listener>,
    pub open: AtomicBool,
    guard: SessionGuard,
}

struct SessionGuard {
    number: u64,
    live: Arc<LiveSessions>,
}

impl Drop for SessionGuard {
    fn drop(&mut self) {
        self.live.numbers.lock().retain(|&number| number != self.number);
        self.live.ended.notify_all();
    }
}

/// A session's state during one call.
pub(super) struct Subscriber {
    pub session: Arc<Session>,
    pub cell: u64,
    pub has_entered: bool,
}

/// The sessions that one call reports to, in order. A single session needs no allocation.
#[derive(Default)]
pub(super) struct Subscribers {
    first: Option<Subscriber>,
    rest: Vec<Subscriber>,
}

impl Subscribers {
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut(&mut Subscriber)) {
        if let Some(first) = &mut self.first {
            visit(first);
            self.rest.iter_mut().for_each(visit);
        }
    }

    /// Releases the sessions. If a tracer was dropped in a callback, this drops the user's closure.
    #[inline(always)]
    pub fn release(self) {
        run_callback(|| drop(self));
    }
}

/// The enabled tracers of one device, in the order of enabling.
#[derive(Default)]
pub(super) struct Registry {
    /// The union of their tracing points.
    points: AtomicU64,
    /// The open sessions, and the correlation ids that the device has reserved.
    sessions: Mutex<(Vec<Arc<Session>>, Range<u64>)>,
}

impl Registry {
    #[inline]
    pub fn wants(&self, point: u64) -> bool {
        self.points.load(Relaxed) & point != 0
    }

    /// Collects the sessions that have set `point`, and returns a new correlation id. In a callback it returns 0.
    #[inline(always)]
    pub fn gather(&self, point: u64, subscribers: &mut Subscribers) -> u64 {
        static UNRESERVED: AtomicU64 = AtomicU64::new(1);
        if is_in_callback() {
            return 0;
        }
        let (sessions, ids) = &mut *self.sessions.lock();
        for session in sessions.iter().filter(|it| it.listener.points.load(Relaxed) & point != 0) {
            let subscriber = Subscriber { session: Arc::clone(session), cell: 0, has_entered: false };
            match subscribers.first {
                None => subscribers.first = Some(subscriber),
                Some(_) => subscribers.rest.push(subscriber),
            }
        }
        ids.next().unwrap_or_else(|| {
            let first = UNRESERVED.fetch_add(RESERVED_IDS, Relaxed);
            *ids = first + 1..first + RESERVED_IDS;
            first
        })
    }

    fn change<R>(&self, change: impl FnOnce(&mut Vec<Arc<Session>>) -> R) -> R {
        let (sessions, _) = &mut *self.sessions.lock();
        let result = change(sessions);
        let points = sessions.iter().fold(0, |points, session| points | session.listener.points.load(Relaxed));
        self.points.store(points, Relaxed);
        result
    }
}

/// A callback on one [`Traced`] device. It starts disabled, with no point set. Dropping it disables it.
pub struct Tracer {
    registry: Arc<Registry>,
    listener: Arc<Listener>,
    live: Arc<LiveSessions>,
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
        Self { registry: Arc::clone(&device.registry), listener, live: Arc::default() }
    }

    /// Selects a function, or stops selecting it, whether the tracer is on or off.
    pub fn set_tracing_point(&self, function: FunctionId, selected: bool) {
        if let Callback::Calls(_) = self.listener.callback {
            let (points, bit) = (&self.listener.points, function.bit());
            self.registry
                .change(|_| if selected { points.fetch_or(bit, Relaxed) } else { points.fetch_and(!bit, Relaxed) });
        }
    }

    /// Enables the tracer. It is called after the tracers that are already enabled.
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
            let guard = SessionGuard { number: NUMBERS.fetch_add(1, Relaxed), live: Arc::clone(&self.live) };
            self.live.numbers.lock().push(guard.number);
            sessions.push(Arc::new(Session { listener: Arc::clone(&self.listener), open: true.into(), guard }));
            Ok(())
        })
    }

    /// Disables the tracer, and waits for the exit of each call whose enter it saw. In a callback it does not wait.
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
            Some(session.guard.number)
        });
        self.wait_for_sessions(last.ok_or(Misuse::NotEnabled)?);
        Ok(())
    }

    /// Whether the tracer is enabled. This never blocks.
    pub fn is_enabled(&self) -> bool {
        self.listener.enabled.load(Relaxed)
    }

    /// Waits for the sessions up to `last` to end, except in a callback, where this thread may hold one of them.
    fn wait_for_sessions(&self, last: u64) {
        if !is_in_callback() {
            let is_live = |numbers: &mut Vec<u64>| numbers.first().is_some_and(|&oldest| oldest <= last);
            self.live.ended.wait_while(&mut self.live.numbers.lock(), is_live);
        }
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        if self.disable().is_err() {
            self.wait_for_sessions(u64::MAX);
        }
    }
}

impl fmt::Debug for Tracer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracer").field("enabled", &self.is_enabled()).finish_non_exhaustive()
    }
}
