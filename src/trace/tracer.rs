//! The HAL's tracer, on Falx's devices and with Falx's errors.

use falx_hal::trace::__private;

use super::{Activity, Call, FunctionId};
use crate::{Device, Result};

/// A callback on one device. It starts off, with no point set. Dropping it disables it.
///
/// Any number can be on at once, and they are called in the order of enabling, at enter and at exit alike. A panic in
/// a callback is caught and logged. A callback may use Falx, and what it submits is not traced. If it waits for work
/// that is behind its own call, the wait fails with [`Deadlock`](crate::ErrorKind::Deadlock).
#[derive(Debug)]
#[must_use = "dropping a tracer disables it"]
pub struct Tracer(__private::Tracer);

impl Tracer {
    /// A tracer whose callback runs at enter and at exit of each selected function, on the thread that calls it.
    /// That is the submitting thread, or one of Falx's own.
    pub fn new(device: &Device, callback: impl Fn(&mut Call<'_>) + Send + Sync + 'static) -> Self {
        Self(__private::Tracer::new(device.runtime().traced(), callback))
    }

    /// A tracer whose callback is given a record of each launch, copy and fill, after it has ended and before its
    /// command's event has. It has no tracing points.
    ///
    /// Only a timed stream gives records. A queue's stream is timed if the queue was built with
    /// [`profiling`](crate::QueueBuilder::profiling), or while such a tracer was on. The stream for a device's
    /// transfers is always timed. A device without [`TIMESTAMPS`](crate::Capabilities::TIMESTAMPS) gives none.
    pub fn for_activity(device: &Device, callback: impl Fn(&Activity<'_>) + Send + Sync + 'static) -> Self {
        Self(__private::Tracer::for_activity(device.runtime().traced(), callback))
    }

    /// Selects a function, or stops selecting it, whether the tracer is on or off.
    pub fn set_tracing_point(&self, function: FunctionId, selected: bool) {
        self.0.set_tracing_point(function, selected);
    }

    /// Selects every function, or none.
    pub fn set_all_tracing_points(&self, selected: bool) {
        FunctionId::ALL.iter().for_each(|&function| self.set_tracing_point(function, selected));
    }

    /// Turns the tracer on.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if it is on already.
    pub fn enable(&self) -> Result<()> {
        Ok(self.0.enable()?)
    }

    /// Turns the tracer off, and waits for the exit of each call whose enter it saw, so no callback runs afterwards.
    /// Inside a callback it does not wait: no new enter fires, and the exits that are due still do.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if it is off.
    pub fn disable(&self) -> Result<()> {
        Ok(self.0.disable()?)
    }

    /// Whether the tracer is on. It never blocks.
    pub fn is_enabled(&self) -> bool {
        self.0.is_enabled()
    }
}
