//! Work that must wait until the lock is released, because it calls a driver or the user's code.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use falx_hal::trace::__private::is_in_callback;
use parking_lot::Mutex;

use crate::device::untraced_if;
use crate::error::Failure;
use crate::sync::catch_panic;

/// A failure as the scheduler holds it. The scheduler drops these under the lock, and dropping a failure can call the
/// user's logger. So this passes the failure on to [`Deferred`] when it is dropped.
pub struct SchedulerFailure {
    pub failure: Failure,
    released: Arc<Released>,
}

/// The failures that the scheduler has dropped.
#[derive(Default)]
struct Released {
    has_any: AtomicBool,
    failures: Mutex<Vec<Failure>>,
}

impl Drop for SchedulerFailure {
    fn drop(&mut self) {
        self.released.failures.lock().push(self.failure.clone());
        self.released.has_any.store(true, Ordering::Release);
    }
}

/// A value to drop, and whether its destructor is untraced.
type Garbage = (Box<dyn Send>, bool);

#[derive(Default)]
pub struct Deferred {
    /// Buffers and replicas to free. They are apart from `garbage`, so that a thread that is out of memory can wait for them.
    buffers: Vec<Box<dyn Send>>,
    /// How many threads are freeing buffers now.
    freeing: usize,
    garbage: Vec<Garbage>,
    wakers: Vec<Waker>,
    released: Arc<Released>,
}

impl Deferred {
    #[inline]
    pub fn is_empty(&self) -> bool {
        let has_failures = self.released.has_any.load(Ordering::Relaxed);
        self.buffers.is_empty() && self.garbage.is_empty() && self.wakers.is_empty() && !has_failures
    }

    pub fn drop_later(&mut self, value: impl Send + 'static) {
        self.garbage.push((Box::new(value), is_in_callback()));
    }

    pub fn free_later(&mut self, memory: impl Send + 'static, untraced: bool) {
        if untraced || is_in_callback() {
            self.garbage.push((Box::new(memory), true));
        } else {
            self.buffers.push(Box::new(memory));
        }
    }

    #[inline]
    pub fn wake_later(&mut self, wakers: &mut Vec<Waker>) {
        self.wakers.append(wakers);
    }

    pub fn for_scheduler(&self, failure: Failure) -> Arc<SchedulerFailure> {
        Arc::new(SchedulerFailure { failure, released: Arc::clone(&self.released) })
    }

    /// Takes the buffers that this thread should free. After freeing them it calls [`end_freeing`](Self::end_freeing).
    pub fn begin_freeing(&mut self) -> Option<Vec<Box<dyn Send>>> {
        (!self.buffers.is_empty() && !is_in_callback()).then(|| {
            self.freeing += 1;
            std::mem::take(&mut self.buffers)
        })
    }

    pub fn end_freeing(&mut self) {
        self.freeing -= 1;
    }

    pub fn is_freeing(&self) -> bool {
        self.freeing > 0
    }

    /// Takes the destructors and wakers that this thread should run, as one closure. A thread in a tracer's callback
    /// leaves the traced destructors to other threads.
    #[inline(never)]
    pub fn take_cleanup(&mut self) -> Option<impl FnOnce() + use<>> {
        let has_any = &self.released.has_any;
        if has_any.load(Ordering::Relaxed) && has_any.swap(false, Ordering::Acquire) {
            let failures = std::mem::take(&mut *self.released.failures.lock());
            self.drop_later(failures);
        }
        let is_own = |(_, untraced): &Garbage| *untraced || !is_in_callback();
        if !self.garbage.iter().any(is_own) && self.wakers.is_empty() {
            return None;
        }
        let (garbage, left): (Vec<_>, _) = std::mem::take(&mut self.garbage).into_iter().partition(is_own);
        self.garbage = left;
        let wakers = std::mem::take(&mut self.wakers);
        Some(|| {
            for (value, untraced) in garbage {
                let _ = catch_panic(|| untraced_if(untraced, || drop(value)));
            }
            wakers.into_iter().for_each(|waker| drop(catch_panic(|| waker.wake())));
        })
    }
}
