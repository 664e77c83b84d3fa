//! The gateway to one HAL device.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use falx_hal::trace::__private::{Traced, Tracer, Untraced, wants_activity};
use falx_hal::{self as hal, Capabilities};
use falx_scheduler::{DeviceId, Memory, Placement};

use super::memory::Allocator;
use crate::error::{Error, ErrorKind, Failure, Result, hal_error};
use crate::sync;
use crate::trace::tools;

/// The two things that a device needs from the executor above it.
pub struct Hooks {
    /// Calls [`Context::mark_lost`] under the executor's lock, and poisons the data that only this device had.
    pub on_loss: fn(&Context, Error),
    /// Frees about this many bytes. Returns `false` once a further call would free nothing.
    pub on_out_of_memory: fn(&Context, usize) -> bool,
}

/// A HAL device. Each of its resources keeps it alive.
pub struct Context {
    pub id: u64,
    pub info: hal::DeviceInfo,
    hal: Traced,
    lost: OnceLock<Failure>,
    pub(super) allocator: Allocator,
    pub(super) hooks: Hooks,
    /// Held by the thread that evicts replicas for a command. It is taken before the executor's lock.
    pub turn_to_evict: sync::Mutex<()>,
    /// How many threads have that turn, or wait for it. It changes only under the executor's lock.
    pub evictors: AtomicUsize,
    /// How many replicas have taken room and are not yet known to the scheduler. It changes under the same lock.
    pub arrivals: AtomicUsize,
    /// The tracers that `FALX_TRACE` has put on the device.
    _tools: Vec<Tracer>,
}

impl Context {
    pub fn new(hal: Arc<dyn hal::Device>, hooks: Hooks) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (id, info, hal) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), hal.info().clone(), Traced::new(hal));
        let _tools = tools().watch(id, &hal);
        let (lost, allocator, turn_to_evict, evictors, arrivals) = Default::default();
        Self { id, info, hal, lost, allocator, hooks, turn_to_evict, evictors, arrivals, _tools }
    }

    #[inline]
    pub fn device_id(&self) -> DeviceId {
        DeviceId(self.id)
    }

    /// Where the device keeps data that would otherwise be in the host memory `host`.
    #[inline]
    pub fn placement(&self, host: Memory) -> Placement {
        Placement { device: self.device_id(), host: self.works_in_place().then_some(host) }
    }

    /// The HAL device. Every driver call comes through here, so this is where the rule of the lock is checked.
    #[inline]
    pub fn hal(&self) -> &Traced {
        debug_assert!(!sync::holds_executor_lock(), "a driver was called under the executor's lock");
        &self.hal
    }

    pub fn has(&self, capability: Capabilities) -> bool {
        self.info.capabilities.contains(capability)
    }

    /// Whether the device works directly on host memory, and so needs no transfers.
    pub fn works_in_place(&self) -> bool {
        self.has(Capabilities::SHARED_HOST_MEMORY)
    }

    pub fn wants_activity(&self) -> bool {
        wants_activity(&self.hal)
    }

    /// Why the device was lost, if it has been.
    pub fn lost(&self) -> Option<&Failure> {
        self.lost.get()
    }

    pub fn mark_lost(&self, error: Error) -> &Failure {
        self.lost.get_or_init(|| Failure::new(error))
    }

    /// Makes a HAL call, unless the device is lost.
    #[inline]
    pub fn call<R>(&self, call: impl FnOnce(&dyn hal::Device) -> hal::Result<R>) -> Result<R> {
        if let Some(lost) = self.lost() {
            return Err(lost.error().clone());
        }
        call(self.hal()).map_err(|error| self.handle_error(error))
    }

    /// Converts a HAL error. If it says that the device is lost, tells the executor.
    pub fn handle_error(&self, error: hal::Error) -> Error {
        let error = hal_error(&error, &self.info.name);
        if error.kind() == ErrorKind::DeviceLost {
            (self.hooks.on_loss)(self, error.clone());
        }
        error
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.trim_pool(0);
    }
}

/// Runs `body`, and hides its HAL calls from tracers if `untraced` is set.
#[inline(always)]
pub fn untraced_if<R>(untraced: bool, body: impl FnOnce() -> R) -> R {
    let _untraced = untraced.then(Untraced::begin);
    body()
}
