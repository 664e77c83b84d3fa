//! Vulkan's result codes as the HAL's errors.

use ash::prelude::VkResult;
use ash::vk;
use falx_hal::{Error, Result};

/// Converts the result of the Vulkan function with this name.
#[inline]
pub(crate) fn check<T>(function: &str, result: VkResult<T>) -> Result<T> {
    result.map_err(|code| convert(function, code))
}

#[cold]
fn convert(function: &str, code: vk::Result) -> Error {
    let text = format!("{function} gave VK_{code:?}");
    match code {
        vk::Result::ERROR_OUT_OF_HOST_MEMORY
        | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
        | vk::Result::ERROR_TOO_MANY_OBJECTS => Error::OutOfMemory(text),
        vk::Result::ERROR_DEVICE_LOST => {
            Error::Lost(format!("{text}; the system resets a GPU whose kernel runs for more than a few seconds"))
        }
        _ => Error::Driver(text),
    }
}
