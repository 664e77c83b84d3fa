//! Mapped memory that is handed out in small parts, and taken back all at once.

use std::sync::Arc;

use falx_hal::Result;

use crate::buffer::{Area, Buffer};
use crate::context::Context;
use crate::memory_types::Purpose;
use crate::strided::{Extent, Place, bytes_in};

const BLOCK_BYTES: usize = 64 << 10;
/// Parts start on cache lines of their own, since the host may write one while the device writes the next.
const ALIGNMENT: usize = 64;

pub(crate) struct Arena {
    purpose: Purpose,
    /// Parts come from the last block.
    blocks: Vec<Buffer>,
    used: usize,
}

impl Arena {
    pub fn new(purpose: Purpose) -> Self {
        Self { purpose, blocks: Vec::new(), used: 0 }
    }

    /// Makes room for a box with no gaps, and returns where the device and the host find it.
    pub fn take(&mut self, context: &Arc<Context>, extent: Extent) -> Result<(Area, Place)> {
        let bytes = bytes_in(extent).next_multiple_of(ALIGNMENT);
        if self.blocks.last().is_none_or(|block| self.used + bytes > block.bytes) {
            self.blocks.push(Buffer::new(context, bytes.max(BLOCK_BYTES), self.purpose)?);
            self.used = 0;
        }
        let (block, place) = (&self.blocks[self.blocks.len() - 1], Place::dense(self.used as u64, extent));
        self.used += bytes;
        Ok((block.area(place), block.on_host(place).expect("an arena's memory is mapped")))
    }

    /// Stores some bytes, and returns where the device finds them.
    pub fn store(&mut self, context: &Arc<Context>, bytes: &[u8]) -> Result<Area> {
        let (area, host) = self.take(context, [bytes.len(), 1, 1])?;
        // SAFETY: the part has room for the bytes, and nothing else uses it yet.
        unsafe {
            std::ptr::with_exposed_provenance_mut::<u8>(host.start as usize).copy_from(bytes.as_ptr(), bytes.len())
        };
        Ok(area)
    }

    /// Takes back every part. The work that used them must have ended.
    pub fn clear(&mut self) {
        self.blocks.retain(|block| block.bytes == BLOCK_BYTES);
        self.blocks.truncate(1);
        self.used = 0;
    }
}
