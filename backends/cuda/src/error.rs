//! The driver's status codes as the HAL's errors.

use cudarc::driver::sys::CUresult;
use falx_hal::{Error, Result};

/// Calls a function of the driver, in the caller's `unsafe` block.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::error::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}
pub(crate) use call;

pub(crate) fn check(function: &str, status: CUresult) -> Result<()> {
    use CUresult::*;
    let text = || format!("{function} gave {status:?}");
    match status {
        CUDA_SUCCESS => Ok(()),
        CUDA_ERROR_OUT_OF_MEMORY => Err(Error::OutOfMemory(text())),
        // After each of these, every call in the context fails.
        CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUDA_ERROR_MISALIGNED_ADDRESS
        | CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUDA_ERROR_INVALID_PC
        | CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUDA_ERROR_ASSERT
        | CUDA_ERROR_LAUNCH_FAILED
        | CUDA_ERROR_LAUNCH_TIMEOUT
        | CUDA_ERROR_ECC_UNCORRECTABLE
        | CUDA_ERROR_NVLINK_UNCORRECTABLE
        | CUDA_ERROR_CONTEXT_IS_DESTROYED
        | CUDA_ERROR_DEINITIALIZED => Err(Error::Lost(text())),
        _ => Err(Error::Driver(text())),
    }
}

/// Logs the failure of a release, which cannot return an error. A lost context has been reported already.
pub(crate) fn log_failure(result: Result<()>) {
    match result {
        Ok(()) | Err(Error::Lost(_)) => {}
        Err(error) => log::warn!("{error}"),
    }
}
