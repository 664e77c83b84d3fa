//! Sequences of launches, as secondary command buffers.

use std::sync::Arc;

use ash::vk;
use falx_hal::{Error, Launch, Result};

use crate::context::Context;
use crate::encoder::Encoder;

/// A system's watchdog times a whole submission, so launches share one only up to this many work-items.
pub(crate) const MAX_WORK_ITEMS: u64 = 1 << 27;

#[inline]
pub(crate) fn work_items(launch: &Launch) -> u64 {
    launch
        .group_count
        .iter()
        .chain(&launch.group_size)
        .fold(1, |product, &factor| product.saturating_mul(factor as u64))
}

pub(crate) struct Sequence {
    pub encoder: Encoder,
    pub launches: usize,
    pub work_items: u64,
}

impl Sequence {
    /// # Safety
    ///
    /// As for [`falx_hal::Device::record`].
    pub unsafe fn record(context: &Arc<Context>, family: u32, launches: &[Launch]) -> Result<Self> {
        let work_items = launches.iter().map(work_items).fold(0, u64::saturating_add);
        // Launches this large gain nothing from being recorded.
        if work_items > MAX_WORK_ITEMS {
            return Err(Error::Unsupported("the launches are too large for one submission".into()));
        }
        let mut encoder = Encoder::new(context, family, vk::CommandBufferLevel::SECONDARY)?;
        // SAFETY: the caller's promise, and the encoder is new.
        unsafe {
            encoder.begin()?;
            for (index, launch) in launches.iter().enumerate() {
                if index > 0 {
                    encoder.barrier();
                }
                encoder.launch(launch)?;
            }
            encoder.commands.end()?;
        }
        Ok(Self { encoder, launches: launches.len(), work_items })
    }
}
