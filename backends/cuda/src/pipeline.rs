//! Copies pageable memory through pinned blocks, so that the host fills one while the device empties another.

use std::sync::Arc;

use falx_hal::Result;

use crate::context::Context;
use crate::event::RawEvent;
use crate::pinned::Block;
use crate::raw_stream::RawStream;
use crate::strided::{self, Direction, Extent, Place};

const BLOCK_BYTES: usize = 16 << 20;
const STAGES: usize = 3;

/// Each block has a stream of its own, which orders the host's and the device's use of the block.
pub(crate) struct Pipeline(Vec<(RawStream, Block)>);

impl Pipeline {
    pub fn new() -> Result<Self> {
        (0..STAGES).map(|_| Ok((RawStream::new()?, Block::take(BLOCK_BYTES)?))).collect::<Result<_>>().map(Self)
    }

    /// Adds a copy to `stream` without waiting. Host memory is touched in stream order, not during this call.
    ///
    /// # Safety
    ///
    /// Both boxes are lent until the copy has ended, and so is the pipeline. The context is current.
    pub unsafe fn copy(
        &self,
        context: &Arc<Context>,
        stream: &RawStream,
        direction: Direction,
        [host, device]: [Place; 2],
        extent: Extent,
    ) -> Result<()> {
        let start = RawEvent::record(stream.raw(), false)?;
        self.0.iter().try_for_each(|(stage, _)| start.precede(stage.raw()))?;
        let mut pieces = strided::pieces(extent, BLOCK_BYTES).zip(self.0.iter().cycle());
        let added = pieces.try_for_each(|((corner, extent), (stage, block))| {
            let (host, device, block) = (host.moved(corner), device.moved(corner), Place::dense(block.address, extent));
            let on_host = |from: Place, to: Place| {
                let context = Arc::clone(context);
                // SAFETY: the caller's promise, and the stage's order keeps the device off the block meanwhile.
                stage.add_host_work(move || context.unless_lost(|| unsafe { strided::copy_on_host(from, to, extent) }))
            };
            // SAFETY: the caller's promise, and the block is pinned.
            let on_device = |from: Place, to: Place| unsafe { strided::copy_in_stream(stage.raw(), from, to, extent) };
            match direction {
                Direction::Upload => on_host(host, block).and_then(|()| on_device(block, device)),
                Direction::Download => on_device(device, block).and_then(|()| on_host(block, host)),
            }
        });
        // Even after an error, a wait for the stream must cover the work already in the stages.
        self.0.iter().try_for_each(|(stage, _)| RawEvent::record(stage.raw(), false)?.precede(stream.raw()))?;
        added
    }
}
