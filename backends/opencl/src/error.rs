//! OpenCL's status codes as the HAL's errors.

use falx_hal::Error;
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, ClError, error_text,
};

/// A status code, in either of the forms that the bindings give.
pub(crate) trait Status {
    fn code(self) -> i32;
}

impl Status for i32 {
    fn code(self) -> i32 {
        self
    }
}

impl Status for ClError {
    fn code(self) -> i32 {
        self.0
    }
}

pub(crate) fn describe(call: &str, code: i32) -> String {
    format!("{call} gave {} ({code})", error_text(code))
}

/// Makes a `map_err` adapter for the OpenCL function `call`.
pub(crate) fn failed<S: Status>(call: &'static str) -> impl Fn(S) -> Error {
    move |status| match status.code() {
        code @ (CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE) => {
            Error::OutOfMemory(describe(call, code))
        }
        code => Error::Driver(describe(call, code)),
    }
}

/// As [`failed`], for a wait. OpenCL promises nothing of a context in which a command has ended abnormally.
pub(crate) fn lost(call: &'static str) -> impl Fn(i32) -> Error {
    move |code| Error::Lost(describe(call, code))
}
