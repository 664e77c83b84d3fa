//! Intel's own tracer, which shows the driver's calls beneath Falx's.

use std::fmt;

use falx_opencl::tracing::{self, TracerError};
pub use falx_opencl::tracing::{Argument, Call, FunctionId};
use falx_runtime::hal_error;

pub use crate::trace::Site;
use crate::{Device, Error, ErrorKind, Result};

/// A handle of Intel's tracing extension. It starts off, with no point set. Dropping it disables it.
///
/// It sees every call to its driver, on any device and from any library in the process. A call made inside a callback
/// is not traced, and a panic there is caught and logged. Outside a callback, [`enable`](Self::enable),
/// [`disable`](Self::disable), [`is_enabled`](Self::is_enabled) and the destructor wait until the driver has no traced
/// call in flight.
///
/// ```no_run
/// use falx::opencl::trace::{FunctionId, Tracer};
///
/// let device = falx::Device::find("opencl:intel")?;
/// let tracer = Tracer::new(&device, |call| println!("{:?} {}", call.site(), call.name()))?;
/// tracer.set_tracing_point(FunctionId::SET_KERNEL_ARG, true)?;
/// tracer.enable()?;
/// # Ok::<(), falx::Error>(())
/// ```
#[must_use = "dropping a tracer disables it"]
pub struct Tracer {
    native: tracing::Tracer,
    device_name: String,
}

impl Tracer {
    /// `clCreateTracingHandleINTEL`.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](ErrorKind::Unsupported) if the device is not OpenCL's, or its driver lacks the extension.
    pub fn new(device: &Device, callback: impl Fn(&mut Call<'_>) + Send + Sync + 'static) -> Result<Self> {
        let (device, callback) = (device.runtime().traced(), Box::new(callback));
        let device_name = device.inner().info().name.clone();
        let native = tracing::Tracer::new(device.inner(), callback).map_err(|error| convert(error, &device_name))?;
        Ok(Self { native, device_name })
    }

    /// `clSetTracingPointINTEL`: selects a function, or stops selecting it, whether the tracer is on or off.
    ///
    /// # Errors
    ///
    /// [`Invalid`](ErrorKind::Invalid) if the driver has no such point.
    pub fn set_tracing_point(&self, function: FunctionId, selected: bool) -> Result<()> {
        self.check(self.native.set_tracing_point(function, selected))
    }

    /// Selects every function that the driver can trace, or none.
    pub fn set_all_tracing_points(&self, selected: bool) -> Result<()> {
        self.check(self.native.set_all_tracing_points(selected))
    }

    /// `clEnableTracingINTEL`.
    ///
    /// # Errors
    ///
    /// [`Invalid`](ErrorKind::Invalid) if it is on already, [`Limit`](ErrorKind::Limit) if 16 others are, and
    /// [`Deadlock`](ErrorKind::Deadlock) inside the callback of any tracer of this type.
    pub fn enable(&self) -> Result<()> {
        self.check(self.native.enable())
    }

    /// `clDisableTracingINTEL`. Inside a callback it does not wait: no new enter fires, and the exits that are due
    /// still do.
    ///
    /// # Errors
    ///
    /// [`Invalid`](ErrorKind::Invalid) if it is off.
    pub fn disable(&self) -> Result<()> {
        self.check(self.native.disable())
    }

    /// `clGetTracingStateINTEL`.
    pub fn is_enabled(&self) -> bool {
        self.native.is_enabled()
    }

    fn check(&self, result: Result<(), TracerError>) -> Result<()> {
        result.map_err(|error| convert(error, &self.device_name))
    }
}

fn convert(error: TracerError, device_name: &str) -> Error {
    let kind = match &error {
        TracerError::Misuse(_) | TracerError::NoSuchPoint(_) => ErrorKind::Invalid,
        TracerError::InCallback => ErrorKind::Deadlock,
        TracerError::TooMany => ErrorKind::Limit,
        TracerError::Device(error) => return hal_error(error, device_name),
    };
    Error::new(kind, error.to_string())
}

impl fmt::Debug for Tracer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracer").field("device", &self.device_name).finish_non_exhaustive()
    }
}
