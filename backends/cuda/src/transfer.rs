//! Chooses the path of a copy. The driver's copies of pageable memory are slow, and block on the stream.

use std::sync::{Arc, Once};

use falx_hal::{BoxCopy, Location, Result};

use crate::pinned::{self, Block};
use crate::pipeline::Pipeline;
use crate::read_back::{Kernel, ReadBack};
use crate::stream::{CopyOut, Staged, Staging, Stream};
use crate::strided::{self, Direction, Extent, Place};

/// A copy up to this size uses one staging block, and a calling thread does the host's part.
const SMALL_BYTES: usize = 2 << 20;

/// `read_back` is given if the copy comes right behind a kernel.
///
/// # Safety
///
/// As for [`falx_hal::Device::copy`]. The context is current.
pub(crate) unsafe fn copy(stream: &Stream, copy: &BoxCopy, read_back: Option<&ReadBack>) -> Result<()> {
    let (from, to, extent) = (Place::of(&copy.from), Place::of(&copy.to), copy.extent);
    let (direction, host, device) = match (copy.from.location, copy.to.location) {
        (Location::Host(_), _) => (Direction::Upload, from, to),
        (_, Location::Host(_)) => (Direction::Download, to, from),
        // SAFETY: the caller's promise.
        _ => return unsafe { strided::copy_in_stream(stream.raw.raw(), from, to, extent) },
    };
    let span = host.span(extent);
    let follows_a_download = stream.order_after_downloads(u64::MAX, &span, stream)?;
    // SAFETY: the caller's promise. An upload reads its source now only if no pending download writes it.
    unsafe {
        if pinned::is_pinned(&span) {
            strided::copy_in_stream(stream.raw.raw(), from, to, extent)?;
        } else if strided::bytes_in(extent) > SMALL_BYTES || (direction == Direction::Upload && follows_a_download) {
            let mut pipeline = stream.pipeline.lock();
            let pipeline = match &mut *pipeline {
                Some(pipeline) => pipeline,
                none => none.insert(Pipeline::new()?),
            };
            pipeline.copy(&stream.context, &stream.raw, direction, [host, device], extent)?;
        } else if direction == Direction::Download
            && let Some(kernel) = read_back.and_then(|read_back| read_back.kernel_for(device, extent))
        {
            return download_with_kernel(stream, &kernel, host, extent);
        } else {
            return copy_through_block(stream, direction, [host, device], extent);
        }
    }
    if direction == Direction::Download {
        stream.hold(Staged { _block: None, written: span, copy_out: None });
    }
    Ok(())
}

/// # Safety
///
/// The device's box is lent until the copy has ended. So is a download's host box; an upload's is readable now.
pub(crate) unsafe fn copy_through_block(
    stream: &Stream,
    direction: Direction,
    [host, device]: [Place; 2],
    extent: Extent,
) -> Result<()> {
    let block = Block::take(strided::bytes_in(extent))?;
    let (staging, raw) = (Place::dense(block.address, extent), stream.raw.raw());
    let mut staged = Staged { _block: Some(block), written: 0..0, copy_out: None };
    // SAFETY: the caller's promise, and the stream holds the block.
    let added = unsafe {
        match direction {
            Direction::Upload => {
                strided::copy_on_host(host, staging, extent);
                strided::copy_in_stream(raw, staging, device, extent)
            }
            Direction::Download => strided::copy_in_stream(raw, device, staging, extent).inspect(|()| {
                staged.written = host.span(extent);
                let from = Staging::Bytes(staging);
                staged.copy_out = Some(Arc::new(CopyOut { from, to: host, extent, done: Once::new() }));
            }),
        }
    };
    stream.hold(staged);
    added
}

/// # Safety
///
/// The kernel was chosen for this extent, and both boxes are lent until the copy has ended.
unsafe fn download_with_kernel(stream: &Stream, kernel: &Kernel, to: Place, extent: Extent) -> Result<()> {
    let block = Block::take(kernel.staging_bytes())?;
    // SAFETY: the caller's promise, and the stream holds the block.
    let from = Staging::Slots(unsafe { kernel.launch(stream.raw.raw(), block.address) }?);
    let copy_out = Some(Arc::new(CopyOut { from, to, extent, done: Once::new() }));
    stream.hold(Staged { _block: Some(block), written: to.span(extent), copy_out });
    Ok(())
}
