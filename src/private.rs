//! What only Falx's own macros and tests call. Any of it may change in any release.

use std::sync::Arc;

use crate::Device;

/// A device over any implementation of the HAL.
pub fn device_from_hal(hal: Arc<dyn falx_hal::Device>) -> Device {
    Device::from_hal(hal)
}
