//! The driver's record of one call.

use std::ffi::{CStr, c_void};
use std::fmt;

use falx_hal::trace::Site;

use super::FunctionId;
use super::extension::Record;
use super::function::{Type, prototype};

/// The value of an argument of an OpenCL function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// A handle or a pointer.
    Address(usize),
    /// A size, a count, a flag or an enumeration.
    Number(u64),
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Number(number) => write!(f, "{number}"),
        }
    }
}

/// One call to the driver, at its enter or at its exit.
pub struct Call<'a> {
    function: FunctionId,
    record: &'a Record,
}

impl<'a> Call<'a> {
    /// # Safety
    ///
    /// The record is one that the driver is lending to a callback.
    pub(super) unsafe fn new(function: u32, record: &'a Record) -> Self {
        Self { function: FunctionId::from_raw(function), record }
    }

    /// The function.
    pub fn function(&self) -> FunctionId {
        self.function
    }

    /// The function's name, such as `clSetKernelArg`.
    pub fn name(&self) -> &'a str {
        // SAFETY: the driver gives a C string.
        unsafe { CStr::from_ptr(self.record.name) }.to_str().unwrap_or("?")
    }

    /// Whether the function is about to run, or has run.
    pub fn site(&self) -> Site {
        if self.record.site == 0 { Site::Enter } else { Site::Exit }
    }

    /// The driver's number for the call. It is the same at both sites, and wraps at 2^32.
    pub fn correlation_id(&self) -> u64 {
        self.record.correlation_id.into()
    }

    /// This tracer's own 64 bits, carried from enter to exit. They start at zero.
    pub fn cell(&mut self) -> &mut u64 {
        // SAFETY: the driver keeps a cell for each handle and call, and it was written before the first callback.
        unsafe { &mut *self.record.cell }
    }

    /// The leading arguments, by name. It is empty for a function that Falx does not call.
    pub fn arguments(&self) -> impl Iterator<Item = (&'static str, Argument)> {
        let parameters = prototype(self.name()).map_or(&[][..], |prototype| prototype.parameters);
        parameters.iter().enumerate().map(|(index, &(name, kind))| {
            // SAFETY: the function's prototype has this parameter, with this type.
            let value = unsafe {
                let place = self.argument_ptr(index);
                match kind {
                    Type::Pointer => Argument::Address(place.cast::<*const c_void>().read().expose_provenance()),
                    Type::Size => Argument::Number(place.cast::<usize>().read() as u64),
                    Type::U32 => Argument::Number(place.cast::<u32>().read().into()),
                    Type::U64 => Argument::Number(place.cast::<u64>().read()),
                }
            };
            (name, value)
        })
    }

    /// Where an argument lies. Writing there at enter changes the call.
    ///
    /// # Safety
    ///
    /// The function's C prototype has more than `index` parameters.
    pub unsafe fn argument_ptr(&self, index: usize) -> *mut c_void {
        // SAFETY: the driver gives a pointer for each parameter.
        unsafe { self.record.arguments.add(index).read() }
    }

    /// At exit, the returned status: 0 for success. `None` unless Falx calls the function and it returns a status.
    pub fn status(&self) -> Option<i32> {
        let known = prototype(self.name()).is_some_and(|prototype| prototype.returns_status);
        // SAFETY: the function has returned a `cl_int`.
        (known && !self.record.result.is_null()).then(|| unsafe { self.record.result.cast::<i32>().read() })
    }

    /// Where the result lies, or null at enter. Writing there changes it.
    pub fn result_ptr(&self) -> *mut c_void {
        self.record.result
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("name", &self.name()).field("site", &self.site()).finish_non_exhaustive()
    }
}
