//! Chooses how a copy travels. The driver's own copies of pageable memory are slow, and wait for the stream.

use std::sync::{Arc, Once};

use falx_hal::{BoxCopy, Location, Result};

use crate::boxes::{self, Extent, Place};
use crate::context::lock;
use crate::pinned::{self, Block};
use crate::pipeline::Pipeline;
use crate::stream::{Delivery, Staged, Stream};

/// Up to this size a copy takes one block, and a thread that is in the backend anyway does the host's part.
const SMALL_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Upload,
    Download,
}

/// # Safety
///
/// As for [`falx_hal::Device::copy`]. The context is current.
pub(crate) unsafe fn copy(stream: &Stream, copy: &BoxCopy) -> Result<()> {
    let (from, to, extent) = (Place::of(&copy.from), Place::of(&copy.to), copy.extent);
    let (direction, host, device) = match (copy.from.location, copy.to.location) {
        (Location::Host(_), _) => (Direction::Upload, from, to),
        (_, Location::Host(_)) => (Direction::Download, to, from),
        // SAFETY: the caller's promise.
        _ => return unsafe { boxes::copy_in_stream(stream.raw.raw(), from, to, extent) },
    };
    let span = host.span(extent);
    let follows_a_download = stream.hand_over(u64::MAX, &span, stream)?;
    // SAFETY: the caller's promise. An upload reads at once only what nothing in the stream has yet to write.
    unsafe {
        if pinned::is_pinned(&span) {
            boxes::copy_in_stream(stream.raw.raw(), from, to, extent)?;
        } else if boxes::bytes_in(extent) > SMALL_BYTES || (direction == Direction::Upload && follows_a_download) {
            let mut pipeline = lock(&stream.pipeline);
            let pipeline = match &mut *pipeline {
                Some(pipeline) => pipeline,
                none => none.insert(Pipeline::new()?),
            };
            pipeline.copy(&stream.context, &stream.raw, direction, [host, device], extent)?;
        } else {
            return through_a_block(stream, direction, [host, device], extent);
        }
    }
    if direction == Direction::Download {
        stream.hold(Staged { _block: None, written: span, delivery: None });
    }
    Ok(())
}

/// # Safety
///
/// The device's box is lent until the copy has ended. So is the host's for a download; for an upload it can be read now.
pub(crate) unsafe fn through_a_block(
    stream: &Stream,
    direction: Direction,
    [host, device]: [Place; 2],
    extent: Extent,
) -> Result<()> {
    let block = Block::take(boxes::bytes_in(extent))?;
    let (staging, raw) = (Place::dense(block.address, extent), stream.raw.raw());
    let mut staged = Staged { _block: Some(block), written: 0..0, delivery: None };
    // SAFETY: the caller's promise, and the stream holds the block.
    let added = unsafe {
        match direction {
            Direction::Upload => {
                boxes::copy_on_host(host, staging, extent);
                boxes::copy_in_stream(raw, staging, device, extent)
            }
            Direction::Download => boxes::copy_in_stream(raw, device, staging, extent).inspect(|()| {
                staged.written = host.span(extent);
                staged.delivery = Some(Arc::new(Delivery { sides: [staging, host], extent, done: Once::new() }));
            }),
        }
    };
    stream.hold(staged);
    added
}
