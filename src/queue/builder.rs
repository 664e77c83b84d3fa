//! The options of a queue, and the choice of its devices.

use std::sync::Arc;

use falx_runtime::invalid;
use falx_runtime::settings::settings;

use super::Shared;
use crate::device::discovery;
use crate::{Capabilities, Device, Error, Queue, Result};

const DEVICE_VARIABLE: &str = "FALX_DEVICE";

/// The options of a [`Queue`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct QueueBuilder {
    shares: Option<Vec<(Device, u32)>>,
    in_order: bool,
    profiling: bool,
    capabilities: Capabilities,
}

impl QueueBuilder {
    /// Uses this device, whatever `FALX_DEVICE` says.
    pub fn device(self, device: &Device) -> Self {
        self.shares([(device, 1)])
    }

    /// Shares each kernel among these devices, as [`Queue::over`] does, in proportion to their weights.
    pub fn shares<'d>(self, shares: impl IntoIterator<Item = (&'d Device, u32)>) -> Self {
        Self { shares: Some(shares.into_iter().map(|(device, weight)| (device.clone(), weight)).collect()), ..self }
    }

    /// Makes each command follow the one before, even if they share no data. A failure does not spread that way.
    pub fn in_order(self, in_order: bool) -> Self {
        Self { in_order, ..self }
    }

    /// Times each command, for [`Event::profile`](crate::Event::profile). It costs a driver event for each.
    pub fn profiling(self, profiling: bool) -> Self {
        Self { profiling, ..self }
    }

    /// Skips devices that lack any of these capabilities.
    pub fn require(self, capabilities: Capabilities) -> Self {
        Self { capabilities: self.capabilities | capabilities, ..self }
    }

    /// Makes the queue.
    ///
    /// # Errors
    ///
    /// [`NoDevice`](crate::ErrorKind::NoDevice) if `FALX_DEVICE` matches none, and
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if no eligible device has the required capabilities.
    /// [`Invalid`](crate::ErrorKind::Invalid) if the shares name no device, name one twice, or have a weight of zero.
    pub fn build(self) -> Result<Queue> {
        let timestamps = if self.profiling { Capabilities::TIMESTAMPS } else { Capabilities::empty() };
        let needed = self.capabilities | timestamps;
        let shares: Vec<(Device, u32)> = self.shares.map_or_else(|| best(needed).map(|it| vec![(it, 1)]), Ok)?;
        if shares.is_empty() {
            return Err(invalid("a queue needs at least one device"));
        }
        for (index, (device, weight)) in shares.iter().enumerate() {
            if !device.info().capabilities.contains(needed) {
                return Err(discovery::lacks(device, needed));
            } else if *weight == 0 {
                return Err(invalid(format!("{device} has a weight of zero; leave it out, or give it at least 1")));
            } else if shares[..index].iter().any(|(other, _)| other == device) {
                return Err(invalid(format!("{device} comes twice among a queue's devices; give it a larger weight")));
            }
        }
        let (devices, weights): (Vec<Device>, Vec<u32>) = shares.into_iter().unzip();
        let runtimes = devices.iter().map(|it| falx_runtime::Queue::new(it.runtime(), self.in_order, self.profiling));
        let shared = Shared { runtimes: runtimes.collect::<Result<_>>()?, devices, weights };
        Ok(Queue { shared: Arc::new(shared), recorder: None })
    }
}

fn best(needed: Capabilities) -> Result<Device> {
    match settings().variable(DEVICE_VARIABLE) {
        Some(selector) => discovery::select(Some(&selector.to_string_lossy()), needed)
            .map_err(|error| Error::new(error.kind(), format!("{DEVICE_VARIABLE}: {error}"))),
        None => discovery::select(None, needed),
    }
}
