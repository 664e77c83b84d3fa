//! A tracing handle that guards against the hangs, recursion and dangling pointers of the driver's handles.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use falx_hal::trace::__private::run_callback;
use falx_hal::trace::{Misuse, Site};
use falx_hal::{Device, Error};
use opencl3::error_codes::{CL_INVALID_VALUE, CL_OUT_OF_RESOURCES, CL_SUCCESS};
use parking_lot::Mutex;

use super::extension::{Extension, Handle, Record};
use super::{Call, FunctionId};
use crate::device::OpenClDevice;
use crate::error::failed;
use crate::reentry::IN_DRIVER;

/// More tracing points than any driver has.
const MAX_POINTS: u32 = 1024;

thread_local! {
    /// The listener, function and correlation id of each call that this thread has entered and not yet exited.
    static ENTERED: RefCell<Vec<(usize, u32, u32)>> = const { RefCell::new(Vec::new()) };
}

/// Why an operation on a [`Tracer`] failed.
#[derive(Debug, thiserror::Error)]
pub enum TracerError {
    /// A misuse that the HAL's tracer also refuses.
    #[error(transparent)]
    Misuse(#[from] Misuse),
    /// The driver has no such point.
    #[error("the driver has no tracing point {0}")]
    NoSuchPoint(u32),
    /// A tracer was enabled inside a callback, which would hang.
    #[error("Intel's tracer cannot be enabled inside a callback, where the driver would wait for itself")]
    InCallback,
    /// The driver's table is full.
    #[error("the driver has no room for another enabled tracer; Intel's take 16")]
    TooMany,
    /// The extension is missing, or the driver failed.
    #[error(transparent)]
    Device(#[from] Error),
}

fn check(call: &'static str, status: i32) -> Result<(), TracerError> {
    if status == CL_SUCCESS { Ok(()) } else { Err(failed(call)(status).into()) }
}

/// What the driver's `user_data` points at.
struct Listener {
    callback: Box<dyn Fn(&mut Call<'_>) + Send + Sync>,
    /// Whether new calls are reported. A `disable` inside a callback clears this, but leaves the driver's handle on.
    open: AtomicBool,
}

/// # Safety
///
/// The record is the driver's, and `user_data` is a listener that outlives its handle.
unsafe extern "system" fn on_call(function: u32, record: *mut Record, user_data: *mut c_void) {
    // The driver also traces the calls that a callback makes, which would recurse for ever.
    if IN_DRIVER.replace(true) {
        return;
    }
    // SAFETY: the caller's promise.
    let (listener, record) = unsafe { (&*user_data.cast::<Listener>(), &*record) };
    // SAFETY: as above.
    let mut call = unsafe { Call::new(function, record) };
    let key = (user_data.addr(), function, record.correlation_id);
    let fires = ENTERED.try_with(|entered| {
        let mut entered = entered.borrow_mut();
        let was_entered = entered.contains(&key);
        entered.retain(|other| (other.0, other.1) != (key.0, key.1));
        let enters = call.site() == Site::Enter && listener.open.load(SeqCst);
        if enters {
            entered.push(key);
            // SAFETY: the cell is this handle's for the call. The driver leaves it uninitialised.
            unsafe { record.cell.write(0) };
        }
        enters || was_entered && call.site() == Site::Exit
    });
    if fires == Ok(true) {
        run_callback(|| (listener.callback)(&mut call));
    }
    IN_DRIVER.set(false);
}

/// The driver's handle. It is never dropped inside a callback.
struct Native {
    extension: Extension,
    handle: Handle,
    listener: Arc<Listener>,
    /// Whether the handle is enabled. The lock is held while the driver waits for callbacks, so they must not take it.
    is_on: Mutex<bool>,
}

// SAFETY: the extension's functions take a handle on any thread, and the driver locks its own tables.
unsafe impl Send for Native {}
// SAFETY: as above.
unsafe impl Sync for Native {}

impl Native {
    fn turn_off(&self, is_on: &mut bool) -> Result<(), TracerError> {
        if *is_on {
            // SAFETY: the handle is alive.
            check("clDisableTracingINTEL", unsafe { (self.extension.disable)(self.handle) })?;
            *is_on = false;
        }
        Ok(())
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        // Destroying a handle that is on leaves the GPU runtime with a dangling pointer.
        let off = self.turn_off(&mut self.is_on.lock());
        // SAFETY: the handle is alive and off, and is not used again.
        let destroy = |()| check("clDestroyTracingHandleINTEL", unsafe { (self.extension.destroy)(self.handle) });
        if let Err(error) = off.and_then(destroy) {
            std::mem::forget(Arc::clone(&self.listener));
            log::warn!("{error}");
        }
    }
}

/// One of Intel's tracing handles. `falx::opencl::trace::Tracer` documents it.
pub struct Tracer(Option<Native>);

impl Tracer {
    /// `clCreateTracingHandleINTEL`.
    pub fn new(device: &dyn Device, callback: Box<dyn Fn(&mut Call<'_>) + Send + Sync>) -> Result<Self, TracerError> {
        let unsupported = |why| Error::Unsupported(format!("Intel's tracing extension, as {why}"));
        let own = (device as &dyn Any).downcast_ref::<OpenClDevice>();
        let device = own.ok_or_else(|| unsupported("this is not an OpenCL device".to_owned()))?.native();
        let extension = Extension::of(device.platform().map_err(failed("clGetDeviceInfo"))?)
            .map_err(|missing| unsupported(format!("the driver lacks {}", missing.to_string_lossy())))?;
        let (listener, mut handle) = (Arc::new(Listener { callback, open: false.into() }), null_mut());
        let user_data = Arc::as_ptr(&listener).cast_mut().cast();
        // SAFETY: the device is the platform's, and the listener outlives the handle.
        let status = unsafe { (extension.create)(device.id(), on_call, user_data, &raw mut handle) };
        check("clCreateTracingHandleINTEL", status)?;
        Ok(Self(Some(Native { extension, handle, listener, is_on: false.into() })))
    }

    fn native(&self) -> &Native {
        self.0.as_ref().expect("only the destructor takes it")
    }

    /// `clSetTracingPointINTEL`.
    pub fn set_tracing_point(&self, function: FunctionId, selected: bool) -> Result<(), TracerError> {
        let Native { extension, handle, .. } = self.native();
        // SAFETY: the handle is alive, and the driver checks the number.
        match unsafe { (extension.set_point)(*handle, function.raw(), selected.into()) } {
            CL_INVALID_VALUE => Err(TracerError::NoSuchPoint(function.raw())),
            status => check("clSetTracingPointINTEL", status),
        }
    }

    /// Sets every point that the driver has.
    pub fn set_all_tracing_points(&self, selected: bool) -> Result<(), TracerError> {
        for number in 0..MAX_POINTS {
            match self.set_tracing_point(FunctionId::from_raw(number), selected) {
                Err(TracerError::NoSuchPoint(1..)) => break,
                result => result?,
            }
        }
        Ok(())
    }

    /// `clEnableTracingINTEL`.
    pub fn enable(&self) -> Result<(), TracerError> {
        let native = self.native();
        let is_open = || native.listener.open.load(SeqCst);
        if IN_DRIVER.get() {
            return Err(if is_open() { Misuse::AlreadyEnabled.into() } else { TracerError::InCallback });
        }
        let mut is_on = native.is_on.lock();
        if !is_open() {
            native.turn_off(&mut is_on)?;
        }
        // SAFETY: the handle is alive.
        match unsafe { (native.extension.enable)(native.handle) } {
            CL_INVALID_VALUE => return Err(Misuse::AlreadyEnabled.into()),
            CL_OUT_OF_RESOURCES => return Err(TracerError::TooMany),
            status => check("clEnableTracingINTEL", status)?,
        }
        *is_on = true;
        native.listener.open.store(true, SeqCst);
        Ok(())
    }

    /// `clDisableTracingINTEL`. Inside a callback the driver's call is deferred to the next operation outside one.
    pub fn disable(&self) -> Result<(), TracerError> {
        let native = self.native();
        let is_on = (!IN_DRIVER.get()).then(|| native.is_on.lock());
        let was_open = native.listener.open.swap(false, SeqCst);
        is_on.map_or(Ok(()), |mut is_on| native.turn_off(&mut is_on))?;
        if was_open { Ok(()) } else { Err(Misuse::NotEnabled.into()) }
    }

    /// `clGetTracingStateINTEL`. Inside a callback it answers without asking the driver.
    pub fn is_enabled(&self) -> bool {
        let (Native { extension, handle, listener, .. }, mut state) = (self.native(), 0);
        // SAFETY: the handle is alive.
        let mut ask = || unsafe { (extension.get_state)(*handle, &raw mut state) } == CL_SUCCESS && state != 0;
        listener.open.load(SeqCst) && (IN_DRIVER.get() || ask())
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.native().listener.open.store(false, SeqCst);
        if IN_DRIVER.get() {
            // Destroying the handle waits for this call, so another thread does it. If none starts, the handle leaks.
            let native = std::mem::ManuallyDrop::new(self.0.take());
            let destroy = move || drop(std::mem::ManuallyDrop::into_inner(native));
            if let Err(error) = std::thread::Builder::new().name("falx-tracer".into()).spawn(destroy) {
                log::warn!("no thread could be started to destroy a tracer: {error}");
            }
        }
    }
}
